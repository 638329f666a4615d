//! ca65's objects, ar65's libraries, and the command lines of ca65 and ld65.

mod support;

use std::fs;

use fastrand::Rng;
use support::{Scratch, hex, repository, stderr};
use wes::{MemoryFiles, Options, SourceFile};

const CONFIG: &str = "MEMORY { ROM: start = $8000, size = $100; }\nSEGMENTS { CODE: load = ROM, type = ro; }\n";

fn options() -> Options {
    Options { arch: Some("65c02".into()), syntax: Some("ca65".into()), ..Options::default() }
}

fn object(source: &str) -> Vec<u8> {
    wes::assemble(source, &Options { objects_only: true, debug_info: true, ..options() }).unwrap()
}

fn library(sources: &[&str]) -> Vec<u8> {
    let mut members = Vec::new();
    let mut index = vec![sources.len() as u8];
    for (source, name) in sources.iter().zip(b'a'..) {
        let member = object(source);
        index.extend([1, name, 0, 0, 0, 0, 0, 0]);
        index.extend([12 + members.len(), member.len()].map(|number| (number as u32).to_le_bytes()).concat());
        members.extend(member);
    }
    [b"naUz\x0d\0\0\0", &(12 + members.len() as u32).to_le_bytes()[..], &members, &index].concat()
}

fn example(name: &str) -> Vec<u8> {
    fs::read(repository(&format!("examples/ca65/{name}"))).unwrap()
}

fn with_examples() -> Scratch {
    let scratch = Scratch::new();
    ["hello.s", "lcd.s", "breadboard.cfg"].into_iter().for_each(|name| scratch.write(name, example(name)));
    scratch
}

#[test]
fn sources_link_as_their_objects_do() {
    let scratch = with_examples();
    scratch.run("wes -c hello.s lcd.s");
    let rom = scratch.run("wes -C breadboard.cfg hello.s lcd.s");
    assert_eq!(hex(&rom[..6]), "a2 ff 9a 20 13 80");
    assert_eq!(hex(&rom[0x7ff9..]), "ff 00 80 00 80 00 80");
    assert!(scratch.run("wes -C breadboard.cfg hello.o lcd.o") == rom);
}

#[test]
fn every_operator_survives_an_object() {
    let operators = "+ - * / .mod & | ^ << >> = <> < > <= >= && || .xor".split(' ');
    let binary = operators.map(|op| format!(".word .loword(i {op} j)\n"));
    let unary = "- ~ ! < > ^ .hiword".split(' ').map(|op| format!(".word .loword({op}(i))\n"));
    let uses = binary.chain(unary).collect::<String>() + ".word .min(i, j), .loword(.max(i, j))\n";
    let scratch = Scratch::new();
    scratch.write("uses.o", object(&format!(".import i, j\n{uses}")));
    scratch.write("values.o", object(".export i: abs = $12345, j: abs = 3"));
    assert_eq!(
        scratch.run("wes uses.o values.o"),
        wes::assemble(format!("i = $12345\nj = 3\n{uses}"), &options()).unwrap()
    );
}

#[test]
fn a_library_serves_the_files_before_it_in_its_own_order() {
    let scratch = Scratch::new();
    scratch.write("link.cfg", CONFIG);
    scratch.write("main.o", object(".import late\n.word late"));
    let members = [
        ".export early\nearly: .byte 1",
        ".export unused\nunused: .byte 2",
        ".export late\n.import early\nlate: .word early",
    ];
    scratch.write("x.lib", library(&members));
    for inputs in ["main.o x.lib", "--start-group x.lib main.o --end-group"] {
        assert_eq!(hex(&scratch.run(&format!("wes ld65 -C link.cfg {inputs} -o -"))), "03 80 01 02 80");
    }
    assert!(
        stderr(&scratch.attempt("wes ld65 -C link.cfg x.lib main.o")).contains("name that library after the files")
    );
    assert_eq!(hex(&scratch.run("wes ld65 -C link.cfg -u unused x.lib -o -")), "02");
}

#[test]
fn the_map_labels_and_debug_file_have_final_addresses() {
    let scratch = Scratch::new();
    scratch.write("link.cfg", CONFIG);
    scratch.write(
        "a.s",
        ".macro m\n.local start\nstart: nop\n.endmacro\n.export start\nm\n.proc start\n@loop: jmp @loop\n.endproc\n",
    );
    scratch.run("wes ca65 -g a.s");
    scratch.run("wes ld65 -C link.cfg a.o -vm -m a.map -Ln a.lbl --dbgfile a.dbg");
    assert!(scratch.text("a.map").contains("\nCODE                  008000  008003  000004  00001\n"));
    let labels = "al 008001 .start\nal 008001 .start\nal 008000 .LOCAL_MACRO_SYMBOL_0000\nal 008001 .@loop\n";
    assert_eq!(scratch.text("a.lbl"), labels);
    let debug = scratch.text("a.dbg");
    for record in
        ["name=\"CODE\",start=0x008000,size=0x0004", "name=\"start\",mod=0,type=scope,size=3", "line=3,type=2,count=1"]
    {
        assert!(debug.contains(record), "{record}:\n{debug}");
    }
}

#[test]
fn the_flags_of_ca65_change_the_bytes_as_its_do() {
    let scratch = Scratch::new();
    scratch.write("link.cfg", CONFIG);
    scratch.write("inc/k.inc", "k = 7");
    for (flags, source, expected) in [
        ("-D one -Dtwo=$10 -D three=010", ".byte one, two, three", "00 10 08"),
        ("-t c64", ".byte \"aA\", __C64__", "41 c1 01"),
        ("-i -Iinc", ".include \"k.inc\"\n.byte K", "07"),
        ("--cpu 65816 -s", "rep #$20\nlda #1", "c2 20 a9 01 00"),
        ("--feature force_range", ".byte -1", "ff"),
        ("-U", ".word outside", "34 12"),
    ] {
        scratch.write("a.s", source);
        scratch.run(&format!("wes ca65 {flags} a.s"));
        assert_eq!(hex(&scratch.run("wes ld65 -C link.cfg -D outside=0x1234 a.o -o -")), expected, "{flags}");
    }
    for command in ["wes ca65 --nonsense a.s", "wes ca65 -t c46 a.s", "wes ld65 --module-id 1 a.o", "wes ld65 a.o"] {
        assert_eq!(scratch.attempt(command).status.code(), Some(2), "{command}");
    }
}

#[test]
fn editors_leave_the_bytes_alone() {
    let clean = with_examples();
    let marked = with_examples();
    for (name, comment) in [("hello.s", b';'), ("lcd.s", b';'), ("breadboard.cfg", b'#')] {
        let text = clean.text(name).trim_end().replace('\n', "\r\n");
        marked.write(name, [b"\xef\xbb\xbf", &[comment][..], b" caf\xe9\r\n", text.as_bytes(), b"\x1a"].concat());
    }
    let command = "wes -C breadboard.cfg hello.s lcd.s";
    assert!(clean.run(command) == marked.run(command));
}

#[test]
fn damaged_inputs_give_a_result_or_an_error() {
    const PIECES: &str = ":: : :+ @a = := ( ) { } , * - ; $ffffffff 0 .proc .endproc .macro .endmacro .define .repeat \
        .endrepeat .if .endif .struct .enum .org .res .align .left( .sizeof( .exitmacro .p816 .set %O %S \" \n";
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    let lcd = library(&[&String::from_utf8(example("lcd.s")).unwrap()]);
    let files = [example("hello.s"), example("lcd.s"), example("breadboard.cfg"), lcd];
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let mut files = files.clone();
        let victim = rng.usize(..4);
        for _ in 0..rng.usize(1..4) {
            let file = &mut files[victim];
            let piece = pieces[rng.usize(..pieces.len())];
            let at = rng.usize(6..file.len());
            match victim {
                3 => file[at] = rng.u8(..),
                _ => drop(file.splice(at..(at + rng.usize(..6)).min(file.len()), piece.bytes())),
            }
        }
        let [hello, source, config, library] = files;
        let mut options = options();
        let mut disk = MemoryFiles::default();
        disk.insert("link.cfg", config);
        options.debug_info = true;
        options.settings.set(wes::mos::Ld65 {
            config: Some("link.cfg".into()),
            debug_file: Some("debug".into()),
            map: Some("map".into()),
            labels: Some("labels".into()),
            ..Default::default()
        });
        let inputs = [hello, if victim == 3 { library } else { source }];
        let inputs = inputs.map(|text| SourceFile { path: "input".into(), text: text.into() });
        let failure = wes::build(&inputs, &options, &disk).err();
        assert!(failure.is_none_or(|failure| failure.reports().iter().any(|report| report.is_error())), "seed {seed}");
    }
}

#[test]
fn ca65_takes_a_response_file() {
    let scratch = Scratch::new();
    scratch.write("a b.s", ".byte LEVEL\n");
    scratch.write("c.cfg", CONFIG);
    scratch.write("flags", "\u{feff}-D\r\n  LEVEL=7 \r\n\r\na b.s");
    scratch.write("objects", "-C\nc.cfg\na b.o\n");
    scratch.run("wes ca65 @flags");
    scratch.run("wes ld65 @objects -o out");
    assert_eq!(scratch.read("out"), [7]);
    assert!(stderr(&scratch.attempt("wes ld65 @missing")).contains("cannot read missing"));
}

#[test]
fn incbin_of_many_files() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..=u8::MAX).cycle().take(7000).collect();
    let mut source = String::new();
    for (index, &byte) in bytes.iter().enumerate() {
        scratch.write(&format!("t/{index}"), [byte]);
        source += &format!(".incbin \"t/{index}\"\n");
    }
    scratch.write("a.s", source);
    assert_eq!(scratch.run("wes -x ca65 a.s"), bytes);
}

#[test]
fn warning_level_2_names_unused_symbols() {
    let scratch = Scratch::new();
    scratch.write("a.s", ".import needed, spare\n.export start\nstart: jsr needed\nidle: rts\nkept = 1\n.refto kept\n");
    assert_eq!(stderr(&scratch.attempt("wes ca65 a.s")), "");
    let said = stderr(&scratch.attempt("wes ca65 -W2 a.s"));
    let warnings: Vec<_> = said.lines().filter(|line| line.starts_with("warning")).collect();
    assert_eq!(
        warnings,
        ["warning: `spare` is imported, but never used", "warning: `idle` is defined, but never used"]
    );
}

/// Links a 65816 module that calls and branches to another with `linker`, in one bank and then in two.
fn check_banks_with(linker: &str) {
    let scratch = Scratch::new();
    scratch.write("a.s", ".import tune\njsr tune\nbrl tune\n");
    scratch.write("b.s", ".export tune\n.rodata\ntune: rts\n");
    scratch.run("wes -a 65816 -x ca65 -c a.s b.s");
    let link = |start: &str| {
        let memory = format!("MEMORY {{ ONE: start = $010000, size = $100; TWO: start = {start}, size = $100; }}");
        scratch.write("c.cfg", memory + "SEGMENTS { CODE: load = ONE; RODATA: load = TWO; }");
        scratch.attempt(&format!("{linker} -C c.cfg a.o b.o -o out"))
    };
    assert!(link("$01f000").status.success());
    assert_eq!(hex(&scratch.read("out")), "20 00 f0 82 fa ef 60");
    let refused = link("$02f000");
    assert!(!refused.status.success() && stderr(&refused).contains("another bank"));
}

/// Links a branch whose target is in its own segment, at addresses on both sides of a bank's end.
fn check_near_branches_with(linker: &str) {
    let scratch = Scratch::new();
    // In both, the instruction and its target are two bytes apart.
    for source in ["again: dex\ndey\nbne again\n", "bra next\nnext: rts\n"] {
        scratch.write("a.s", source);
        scratch.run("wes -a 65816 -x ca65 -c a.s");
        for (start, is_in_one_bank) in [(0x1fffd, true), (0x1fffe, false), (0x1ffff, false), (0x20000, true)] {
            let memory = format!("MEMORY {{ ROM: start = {start}, size = $100; }}");
            scratch.write("c.cfg", memory + "SEGMENTS { CODE: load = ROM; }");
            let link = scratch.attempt(&format!("{linker} -C c.cfg a.o -o out"));
            assert_eq!(link.status.success(), is_in_one_bank, "{source} at {start:#x}");
            assert_eq!(stderr(&link).contains("another bank"), !is_in_one_bank);
        }
    }
}

#[test]
fn objects_carry_the_checks_of_banks() {
    check_banks_with("wes ld65");
    check_near_branches_with("wes ld65");
}

#[test]
#[ignore = "needs cc65"]
fn the_real_ld65_checks_the_banks_too() {
    check_banks_with("ld65");
    check_near_branches_with("ld65");
}
