//! `wes gas` and its objects, alone and beside GNU as, gcc and clang.

mod support;

use std::fs;

use fastrand::Rng;
use support::{Scratch, repository, stderr};

const CORE: &str = "-mcpu=cortex-m33 -mfpu=fpv5-sp-d16";

fn fixture(name: &str) -> String {
    format!("'{}'", repository("cli/tests/gas").join(name).display())
}

fn has(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn several_sources_are_one_text_and_the_object_is_a_out() {
    let scratch = Scratch::new();
    scratch.write("first.s", ".macro emit\n.word SEED\n.endm\n.print \"read\"\n");
    scratch.write("second.s", "emit\n.include \"third.s\"\n");
    scratch.write("more/third.s", ".Lkept: .word 0x55667788\n");
    assert_eq!(
        scratch.run("wes gas -EL -meabi=5 -mthumb --defsym SEED=0x11223344 -Imore -L first.s second.s"),
        b"read\n"
    );
    let object = scratch.read("a.out");
    assert!(object.starts_with(b"\x7fELF\x01\x01") && object[16..20] == [1, 0, 40, 0]);
    assert!(has(&object, b"\x44\x33\x22\x11\x88\x77\x66\x55") && has(&object, b".Lkept\0"));
}

#[test]
fn flags_that_wes_lacks_are_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("in.s", "nop\n");
    for (flag, said) in
        [("-EB", "-EB"), ("--gstabs", "--gstabs"), ("-mcpu=cortex-a7", "A32"), ("-march=armv8-a", "armv8-a")]
    {
        let output = scratch.attempt(&format!("wes gas {flag} in.s"));
        assert!(output.status.code() == Some(2) && stderr(&output).contains(said), "{flag}: {}", stderr(&output));
    }
}

#[test]
fn warnings_can_be_hidden_or_fatal() {
    let scratch = Scratch::new();
    scratch.write("in.s", ".warning \"careful\"\n");
    assert!(stderr(&scratch.attempt("wes gas in.s")).contains("careful"));
    assert_eq!(stderr(&scratch.attempt("wes gas -W in.s")), "");
    assert_eq!(scratch.attempt("wes gas --fatal-warnings in.s").status.code(), Some(1));
}

#[test]
fn debug_information_names_the_remapped_folder() {
    let scratch = Scratch::new();
    scratch.write("in.s", "nop\n");
    let folder = fs::canonicalize(scratch.path("")).unwrap();
    scratch.run(&format!("wes gas -g --debug-prefix-map '{}=/elsewhere' in.s", folder.display()));
    assert!(has(&scratch.read("a.out"), b"in.s\0/elsewhere\0"));
}

/// The disassembler takes the decoder's word for each instruction, so that word is checked here.
#[test]
fn every_halfword_and_random_pairs_come_back_from_their_disassembly() {
    let mut rng = Rng::with_seed(2);
    let mut halfwords: Vec<u16> = (0..0xe800).collect();
    for index in 0..200_000 {
        // Fields of all zeros or all ones are where the rows differ.
        let second = (0..4).fold(0, |bits, _| bits << 4 | [0, 15, rng.u16(..16), rng.u16(..16)][rng.usize(..4)]);
        halfwords.extend([rng.u16(0xe800..), second]);
        halfwords.extend((index % 4 == 0).then(|| [rng.u16(0xbf00..0xc000), rng.u16(..0xe800)]).into_iter().flatten());
    }
    let mut image: Vec<u8> = halfwords.into_iter().flat_map(u16::to_le_bytes).collect();
    image.push(7);
    for (origin, image) in [(0x0800_0000, &image[..]), (2, &image[..60_000])] {
        let options = wes::Options { arch: Some("thumb2".into()), origin: Some(origin), ..Default::default() };
        let file = wes::SourceFile { path: "image.bin".into(), text: image.to_vec().into() };
        let text = wes::disassemble(&file, &options, &wes::Disk).unwrap();
        assert!(wes::assemble(text, &options).unwrap_or_else(|failure| panic!("{failure}")) == image, "at {origin}");
    }
}

/// What an object holds, leaving out what is free to differ: places in the file, and how DWARF's tables are packed.
fn summary(scratch: &Scratch, object: &str) -> Vec<String> {
    fs::copy(scratch.path(object), scratch.path("same-name.o")).unwrap();
    let run = |command: &str| {
        String::from_utf8_lossy(&scratch.run(&format!("arm-none-eabi-{command} same-name.o"))).into_owned()
    };
    let mut lines: Vec<String> = run("readelf -W -A --debug-dump=decodedline").lines().map(String::from).collect();
    let made_by_assembler = has(&scratch.read(object), b"GNU AS 2") || has(&scratch.read(object), b"\0wes ");
    let counts = |heading: &str| {
        let is_made_up = made_by_assembler && heading.contains(".debug_") && !heading.contains("_loc");
        !(heading.contains(".debug_line") || is_made_up)
    };
    let mut blocks: Vec<String> = run("objdump -s").split("Contents of section").skip(1).map(String::from).collect();
    blocks.extend(run("objdump -r").split("RELOCATION RECORDS").skip(1).map(|block| {
        let mut lines: Vec<&str> = block.trim().lines().collect();
        lines[1..].sort_unstable();
        lines.join("\n")
    }));
    blocks.retain(|block| counts(block.lines().next().unwrap()));
    for header in run("objdump -hw").lines().skip(4).filter(|line| counts(line) && !line.contains(".group")) {
        let columns: Vec<&str> = header.split_whitespace().collect();
        let align = columns.iter().position(|column| column.starts_with("2**")).unwrap_or(2);
        blocks.push([&columns[1..align - 1], &columns[align..]].concat().join(" "));
    }
    blocks.extend(
        run("objdump -t").lines().filter(|line| !line.contains(" d ") && !line.contains(" df ")).map(String::from),
    );
    blocks.sort();
    lines.extend(blocks.iter().flat_map(|block| block.lines().map(String::from)));
    lines
}

fn assert_same(scratch: &Scratch, what: &str) {
    let [theirs, ours] = ["gnu.o", "wes.o"].map(|object| summary(scratch, object));
    if let Some(at) = (0..theirs.len().max(ours.len())).find(|&at| theirs.get(at) != ours.get(at)) {
        let around =
            |lines: &[String]| lines[at.saturating_sub(2).min(lines.len())..lines.len().min(at + 4)].join("\n");
        panic!("{what}\nGNU as:\n{}\nwes:\n{}", around(&theirs), around(&ours));
    }
}

fn assert_assembles_alike(scratch: &Scratch, arguments: &str) {
    scratch.run(&format!("arm-none-eabi-as {arguments} -o gnu.o"));
    scratch.run(&format!("wes gas {arguments} -o wes.o"));
    assert_same(scratch, arguments);
}

#[test]
#[ignore = "needs binutils-arm-none-eabi"]
fn handwritten_source_gives_the_objects_of_gnu_as() {
    let scratch = Scratch::new();
    for name in ["symbols.s", "sections.s", "frames.s", "lines.s"] {
        assert_assembles_alike(&scratch, &format!("{CORE} {}", fixture(name)));
    }
    for flag in ["-g", "--gdwarf-4", "--gdwarf-5", "-g --compress-debug-sections --noexecstack"] {
        assert_assembles_alike(&scratch, &format!("{CORE} {flag} {}", fixture("macros.s")));
        scratch.run("llvm-dwarfdump --verify wes.o");
    }
}

#[test]
#[ignore = "needs binutils-arm-none-eabi"]
fn random_branches_and_loads_relax_as_with_gnu_as() {
    let scratch = Scratch::new();
    let mut rng = Rng::with_seed(3);
    let mut text = String::from(".syntax unified\n.thumb\n");
    for label in 0..20_000usize {
        let section = label / 50;
        if label % 50 == 0 {
            text += &format!(".section .text.{section}, \"ax\"\n");
        }
        text += &match rng.u8(..40) {
            0 => format!(".global l{label}\n"),
            1 => ".thumb_func\n".into(),
            _ => String::new(),
        };
        text += &format!("l{label}:\n");
        for _ in 0..rng.u8(1..6) {
            let target = (label + rng.usize(..16)).saturating_sub(6).clamp(50 * section, 50 * section + 49);
            text += &match rng.u8(..16) {
                0..4 => format!("{} l{target}\n", ["b", "bne", "bgt", "it eq; beq"][rng.usize(..4)]),
                4..7 => format!("{} r1, l{target}\n", ["ldr", "adr"][rng.usize(..2)]),
                7 => format!("ldr r2, ={}\n", rng.u32(..)),
                8 | 9 => format!(".space {}\n", 2 * rng.u8(1..70)),
                10 => format!(".balign {}\n", 4 << rng.u8(..3)),
                11 => format!("movs r0, #(. - l{label}) & 255\n"),
                12 => format!(".word l{target} - .\n"),
                _ => ["nop\n", "movs r0, #1\n", "movs r0, #300\n", "ldr r0, [r1, #400]\n", ".ltorg\n"][rng.usize(..5)]
                    .into(),
            };
        }
        text += if label % 10 == 9 { ".ltorg\n" } else { "" };
    }
    scratch.write("in.s", text);
    assert_assembles_alike(&scratch, "-mcpu=cortex-m4 in.s");
}

#[cfg(unix)]
#[test]
#[ignore = "needs gcc-arm-none-eabi"]
fn gcc_builds_the_same_objects_through_the_shim() {
    let scratch = Scratch::new();
    scratch.run("wes shims bin");
    assert!(has(&scratch.run("arm-none-eabi-gcc -B bin/ -Wa,--version -c -x assembler /dev/null"), b"wes"));
    let settings = [
        "-mcpu=cortex-m0 -O0 -g -fcommon",
        "-mcpu=cortex-m0plus -O2 -pipe -funwind-tables",
        "-mcpu=cortex-m23 -Os -fpic -gdwarf-4",
        "-mcpu=cortex-m4 -mfloat-abi=hard -O2 -g3 -ffunction-sections -fdata-sections",
        "-mcpu=cortex-m7 -mfloat-abi=hard -O2 -mpure-code",
        "-mcpu=cortex-m33 -mfloat-abi=softfp -O3 -g -fverbose-asm -fpie",
    ];
    for (flags, name) in settings.iter().flat_map(|flags| ["program.c", "exceptions.cpp"].map(|name| (flags, name))) {
        // Thread-local data needs a literal pool, which pure code cannot have.
        let command = format!(
            "arm-none-eabi-gcc -mthumb {flags} {} -c {}",
            if flags.contains("pure") { "-D__thread=" } else { "" },
            fixture(name)
        );
        scratch.run(&format!("{command} -o gnu.o"));
        scratch.run(&format!("{command} -B bin/ -o wes.o"));
        assert_same(&scratch, &command);
    }
}

#[test]
#[ignore = "needs clang and binutils-arm-none-eabi"]
fn the_output_of_clang_assembles_as_with_gnu_as() {
    let scratch = Scratch::new();
    for flags in ["-mcpu=cortex-m0 -O0 -g", "-mcpu=cortex-m33 -O2 -g -ffunction-sections", "-mcpu=cortex-m4 -Oz -fpic"]
    {
        for name in ["program.c", "exceptions.cpp"] {
            let command = format!("clang --target=arm-none-eabi -mthumb {flags} -S {} -o in.s", fixture(name));
            scratch.run(&format!("{command} -faddrsig"));
            scratch.run("wes gas in.s");
            scratch.run(&format!("{command} -fno-addrsig"));
            assert_assembles_alike(&scratch, "in.s");
        }
    }
}
