//! One target for each parser and binary reader. A target may fail to build its input, but must not panic or hang.
//!
//! An input's length picks among the ways to use it, so that the input itself needs no header.

mod seeds;

use std::path::{Path, PathBuf};

use wes::cortex_m::{Accounts, Arm, Ld};
use wes::editor::Workspace;
use wes::mos::Ld65;
use wes::{Colors, Description, MemoryFiles, MessageFormat, Options, SourceFile, Views, built_in};

use self::seeds::{Seeds, companions, outputs, sources};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Seeds,
}

const CA65: &[&str] = &["ca65", "65816", "-C "];
const GAS: &[&str] = &["gas", "thumb2"];
const V7: &[&str] = &["pdp11", "v7"];

pub static TARGETS: &[Target] = &[
    Target {
        name: "wes",
        run: |input| source(input, "wes", &["w65c02s", "sap1", "65816"]),
        seeds: || sources(&["wes", "sap1"]),
    },
    Target {
        name: "vasm",
        run: |input| source(input, "vasm", &["w65c02s", "6502x", "65816"]),
        seeds: || sources(&["vasm"]),
    },
    Target {
        name: "ca65",
        run: |input| source(input, "ca65", &["w65c02s", "65816", "45gs02"]),
        seeds: || sources(CA65),
    },
    Target { name: "v7", run: |input| source(input, "v7", &["pdp11"]), seeds: || sources(V7) },
    Target { name: "gas", run: |input| source(input, "gas", &["thumb2"]), seeds: || sources(GAS) },
    Target { name: "k816", run: k816, seeds: || sources(&["k816", ".k65", ".kk"]) },
    Target { name: "description", run: description, seeds: || companions("toml") },
    Target { name: "ld65-config", run: configuration, seeds: || companions("cfg") },
    Target { name: "linker-script", run: script, seeds: || companions("ld") },
    Target {
        name: "ca65-object",
        run: |input| object(input, "ca65", "65816", ".import main\n.word main"),
        seeds: || objects(CA65, "ca65", "65816", seeds::ar65),
    },
    Target {
        name: "aout",
        run: |input| object(input, "v7", "pdp11", ".globl main\nmain"),
        seeds: || objects(V7, "v7", "pdp11", seeds::v7_archive),
    },
    Target {
        name: "elf",
        run: |input| object(input, "gas", "thumb2", ".word main"),
        seeds: || objects(GAS, "gas", "thumb2", seeds::ar),
    },
    Target { name: "wes-object", run: own_object, seeds: own_objects },
    Target { name: "dialects", run: dialect, seeds: || sources(&["{examples}", "z80", "68000", "avr"]) },
    Target { name: "customasm", run: rules, seeds: || sources(&["-a cpu.toml"]) },
    Target {
        name: "disasm",
        run: image,
        seeds: || outputs(sources(&["vasm"]), &Options { format: Some("ihex".into()), ..options("vasm", "w65c02s") }),
    },
];

fn options(syntax: &str, arch: &str) -> Options {
    let mut options = Options { syntax: Some(syntax.into()), arch: Some(arch.into()), ..Options::default() };
    if arch == "thumb2" {
        options.settings.get_mut::<Arm>().cpu = Some("cortex-m33".into());
    }
    options
}

fn pick<T: Copy>(input: &[u8], stride: usize, choices: &[T]) -> T {
    choices[input.len() / stride % choices.len()]
}

fn file(name: &str, bytes: &[u8]) -> SourceFile {
    SourceFile { path: name.into(), text: bytes.to_vec().into() }
}

fn every_view() -> Views {
    let path = || Some(PathBuf::from("-"));
    Views { listing: path(), symbols: path(), vice_labels: path(), map: path(), usage: true, dependencies: None }
}

/// Builds, and words the messages.
fn build(inputs: &[SourceFile], options: &Options, files: &MemoryFiles) {
    let reports =
        wes::build(inputs, options, files).map_or_else(|failure| failure.reports().to_vec(), |built| built.reports);
    for format in [MessageFormat::Human, MessageFormat::Json] {
        wes::render(&reports[..reports.len().min(3)], format, Colors::Off);
    }
}

fn source(input: &[u8], syntax: &str, cpus: &[&str]) {
    source_named("self", input, options(syntax, pick(input, 5, cpus)));
}

fn source_named(name: &str, input: &[u8], mut options: Options) {
    let mut files = MemoryFiles::default();
    files.insert(name, input);
    match input.len() % 5 {
        0 => (options.objects_only, options.debug_info) = (true, true),
        1 => options.views = every_view(),
        2 => options.format = Some(pick(input, 5, built_in().formats()).name.into()),
        3 => return edit(name.as_ref(), &files, options),
        _ => {}
    }
    build(&[file(name, input)], &options, &files);
}

fn k816(input: &[u8]) {
    source_named(pick(input, 5, &["self.k816", "self.k816", "self.k65"]), input, options("k816", "65816"));
}

fn edit(path: &Path, files: &MemoryFiles, options: Options) {
    let mut workspace = Workspace::new(built_in(), files, Vec::new());
    workspace.options = options;
    let index = workspace.index(&[path.into()]);
    for file in &index.files {
        for offset in (0..=file.text.len()).step_by(file.text.len() / 3 + 1) {
            index.hover(file, offset);
            index.completions(file, offset);
        }
    }
    if let Ok(formatted) = workspace.format(path) {
        *workspace.buffer(path) = formatted.clone().into();
        let again = workspace.format(path).unwrap_or_else(|failure| panic!("{failure}"));
        assert!(again == formatted, "formatting again changes:\n{}", String::from_utf8_lossy(&formatted));
    }
}

fn description(input: &[u8]) {
    let mut files = MemoryFiles::default();
    files.insert("cpu.toml", input);
    let Ok(description) = Description::load(built_in(), "cpu.toml", &files) else { return };
    let options = Options { output: Some("out".into()), ..options("wes", "cpu.toml") };
    match input.len() % 3 {
        0 => drop((description.summary(), description.microcode(built_in(), &options))),
        1 => drop(built_in().reference("cpu.toml", None, &files)),
        _ => drop(wes::disassemble(&file("rom", &input[input.len().saturating_sub(16)..]), &options, &files)),
    }
}

fn ld65_settings() -> Ld65 {
    Ld65 { config: Some("map.cfg".into()), debug_file: Some("dbg".into()), ..Ld65::default() }
}

fn configuration(input: &[u8]) {
    let mut options = options("ca65", "65816");
    let mut files = MemoryFiles::default();
    files.insert("map.cfg", input);
    options.settings.set(Ld65 { map: Some("map".into()), ..ld65_settings() });
    options.output = Some("out".into());
    options.views = every_view();
    options.debug_info = true;
    let programs: [&[u8]; 2] =
        [b"main: jmp main", b".constructor main\nmain: .byte <.bank(main)\n.data\n.word 1\n.bss\n.res 2"];
    build(&[file("main.s", pick(input, 1, &programs))], &options, &files);
}

fn script(input: &[u8]) {
    let mut options = options("gas", "thumb2");
    let mut files = MemoryFiles::default();
    files.insert("map.ld", input);
    let ld = options.settings.get_mut::<Ld>();
    ld.link.arguments = vec![wes::link::gnu::Argument::Script("map.ld".into())];
    ld.link.collects_garbage = input.len() % 2 == 1;
    ld.link.questions = vec!["far".into()];
    ld.accounts = Accounts { map: Some("gnu.map".into()), memory_usage: true, ..Accounts::default() };
    options.format = Some(pick(input, 2, &["elf", "ihex", "uf2"]).into());
    options.views = every_view();
    let program = b".global reset\n.thumb_func\nreset: .fnstart\nbl far\n.fnend\n.comm shared, 4\n.bss\n.space 2\n\
                    .section .vectors, \"a\"\n.word 0, reset\n.data\n.thumb_func\nfar: bx lr";
    build(&[file("main.s", program)], &options, &files);
}

fn objects(words: &[&str], syntax: &str, arch: &str, archive: fn(&[u8]) -> Vec<u8>) -> Seeds {
    let made = outputs(sources(words), &Options { objects_only: true, debug_info: true, ..options(syntax, arch) });
    made.iter().step_by(8).map(|object| archive(object)).chain(made.clone()).collect()
}

fn object(input: &[u8], syntax: &str, arch: &str, user: &str) {
    let mut options = options(syntax, arch);
    let mut files = MemoryFiles::default();
    let inputs = [file("user.s", user.as_bytes()), file("input.o", input)];
    match (input.len() / 4 % 4, syntax) {
        (0, "ca65") => {
            files.insert(
                "map.cfg",
                "MEMORY { M: start = 0, size = 4096; } SEGMENTS { CODE: load = M; DATA: load = M; }",
            );
            options.settings.set(ld65_settings());
        }
        (0, _) => options.format = Some(if syntax == "v7" { "aout" } else { "elf" }.into()),
        (1, "v7" | "gas") => drop(wes::disassemble(&inputs[1], &options, &files)),
        _ => options.views = every_view(),
    }
    let is_library = input.starts_with(b"naUz") || input.starts_with(b"\x65\xff") || input.starts_with(b"!<arch>");
    build(&inputs[usize::from(!is_library)..], &options, &files);
}

/// The magic number and the version of wes's own objects. A checksum follows, which mutations would only break.
const OBJECT_START: &[u8] = b"\x7fWES\x01";

fn own_objects() -> Seeds {
    let of_cpu = |cpu| outputs(sources(&[cpu]), &Options { objects_only: true, ..options("wes", cpu) });
    let objects = ["z80", "8051", "avr", "68000", "rv32imc"].into_iter().flat_map(of_cpu);
    let all = objects.chain(seeds::files("cli/tests/objects", "o"));
    all.map(|object| object[OBJECT_START.len() + size_of::<u32>()..].to_vec()).collect()
}

fn own_object(contents: &[u8]) {
    let object = [OBJECT_START, &crc32fast::hash(contents).to_le_bytes(), contents].concat();
    let options = Options { output: Some("out".into()), views: every_view(), ..Options::default() };
    build(&[file("input.o", &object)], &options, &MemoryFiles::default());
}

fn dialect(input: &[u8]) {
    let described = [
        include_str!("../../examples/cpus/chip8.toml"),
        include_str!("../../examples/cpus/hack.toml"),
        include_str!("../../examples/cpus/lc3.toml"),
        include_str!("../../examples/cpus/pdp8.toml"),
    ];
    let mut files = MemoryFiles::default();
    files.insert("cpu.toml", pick(input, 1, &described));
    let cpu = pick(input, described.len(), &["cpu.toml", "z80", "cpu.toml", "68000", "cpu.toml", "avr"]);
    build(&[file("self", input)], &Options { views: every_view(), ..options("wes", cpu) }, &files);
}

/// Imports a source's rules, and then assembles it.
fn rules(input: &[u8]) {
    let sources = [file("self", input)];
    let mut files = MemoryFiles::default();
    let request = wes::import::Request { name: "cpu", sources: &sources, include_folders: &[] };
    let Ok(imported) = wes::import::import(&request, &files) else { return };
    files.insert("cpu.toml", imported.toml);
    build(&sources, &options("wes", "cpu.toml"), &files);
}

fn image(input: &[u8]) {
    let targets = [("wes", "w65c02s"), ("vasm", "6502x"), ("ca65", "65816"), ("v7", "pdp11"), ("gas", "thumb2")];
    let (syntax, arch) = pick(input, 2, &targets);
    drop(wes::disassemble(&file("rom", input), &options(syntax, arch), &MemoryFiles::default()));
}
