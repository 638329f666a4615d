//! wes beside an installed cc65: each tool reads what the other writes, and both make the same bytes.
#![cfg(unix)]

mod support;

use std::path::{Path, PathBuf};
use std::{env, fs};

use fastrand::Rng;
use support::{Scratch, repository, stderr};

const C_PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
static int compare(const void* left, const void* right) { return *(const int*)left - *(const int*)right; }
int main(void) {
    static int numbers[] = { 30, 10, 20 };
    register int index;
    qsort(numbers, 3, sizeof(int), compare);
    for (index = 0; index < 3; ++index) printf("%ld ", numbers[index] * 100000L);
    return 0;
}
"#;

/// One of the folders of the installation.
fn installed(kind: &str) -> PathBuf {
    let printed = String::from_utf8(Scratch::new().run("cl65 --print-target-path")).unwrap();
    Path::new(printed.trim()).with_file_name(kind)
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
#[ignore = "needs cc65"]
fn cl65_builds_the_same_programs_through_the_shims() {
    let scratch = Scratch::new();
    scratch.write("main.c", C_PROGRAM);
    scratch.run("wes shims bin");
    let folders =
        [scratch.path("bin")].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    let path = env::join_paths(folders).unwrap();
    for target in ["apple2enh", "atari", "atarixl", "c128", "c64", "cx16", "plus4", "sim65c02", "sim6502"] {
        scratch.run(&format!("cl65 -t {target} -g -Or main.c -o theirs -Ln theirs.lbl"));
        let mut command = scratch.command(&format!("cl65 -t {target} -g -Or main.c -o ours -Ln ours.lbl"));
        let output = command.env("PATH", &path).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{target}: {}", stderr(&output));
        assert!(scratch.read("ours") == scratch.read("theirs"), "{target}");
        assert_eq!(sorted_lines(&scratch.text("ours.lbl")), sorted_lines(&scratch.text("theirs.lbl")), "{target}");
    }
    assert_eq!(scratch.run("sim65 ours"), b"1000000 2000000 3000000 ");
    // Only wes's linker words the error so, which shows that cl65 did run it.
    let output = scratch.command("cl65 -C missing.cfg main.c").env("PATH", &path).output().unwrap();
    assert!(stderr(&output).contains("cannot find the configuration"), "{}", stderr(&output));
}

#[test]
#[ignore = "needs cc65"]
fn each_linker_takes_the_other_assemblers_objects_and_libraries() {
    let scratch = Scratch::new();
    for name in ["hello.s", "lcd.s", "breadboard.cfg"] {
        scratch.write(name, fs::read(repository(&format!("examples/ca65/{name}"))).unwrap());
    }
    let rom = scratch.run("wes -C breadboard.cfg hello.s lcd.s");
    for (assembler, linker) in [("ca65", "ld65"), ("wes ca65", "ld65"), ("ca65", "wes ld65")] {
        scratch.run(&format!("{assembler} -g --cpu 65c02 hello.s"));
        scratch.run(&format!("{assembler} -g --cpu 65c02 lcd.s"));
        scratch.run("ar65 a lcd.lib lcd.o");
        scratch.run(&format!("{linker} -C breadboard.cfg hello.o lcd.lib -o rom.bin --dbgfile rom.dbg"));
        assert!(scratch.read("rom.bin") == rom, "{assembler}, {linker}");
        assert!(
            scratch.text("rom.dbg").contains("name=\"lcd_start\",mod=1,type=scope,size=25"),
            "{assembler}, {linker}"
        );
    }
}

#[test]
#[ignore = "needs cc65"]
fn every_installed_configuration_gives_the_same_file() {
    let mut linked = 0;
    for path in fs::read_dir(installed("cfg")).unwrap().map(|entry| entry.unwrap().path()) {
        let scratch = Scratch::new();
        let text = fs::read_to_string(&path).unwrap();
        let mut source = String::new();
        for (name, attributes) in text.lines().filter_map(|line| line.split('#').next()?.trim().split_once(':')) {
            let has = |attribute: &str| attributes.replace(' ', "").contains(attribute);
            if has("type=import") {
                source += &format!(".export {name}: abs = 1\n");
            } else if has("load=") && !has("type=bss") && !has("type=zp") {
                source += &format!(".segment \"{name}\"\n.byte <*\n");
            }
        }
        scratch.write("a.s", source);
        scratch.run("ca65 a.s");
        let link = |linker: &str, output: &str| format!("{linker} -C '{}' a.o -o {output}", path.display());
        if !text.contains("o65") && scratch.attempt(&link("ld65", "theirs")).status.success() {
            scratch.run(&link("wes ld65", "ours"));
            assert!(fs::read(scratch.path("ours")).ok() == fs::read(scratch.path("theirs")).ok(), "{}", path.display());
            linked += 1;
        }
    }
    assert!(linked > 50, "{linked}");
}

#[test]
#[ignore = "needs cc65"]
fn every_installed_include_defines_the_same_values() {
    let scratch = Scratch::new();
    let mut compared = 0;
    for path in fs::read_dir(installed("asminc")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let names =
            text.lines().filter_map(|line| Some(line.split_once('=')?.0.trim_end_matches([' ', ':']))).filter(is_name);
        let uses: String = names.map(|name| format!(".ifdef {name}\n.word .loword({name})\n.endif\n")).collect();
        scratch.write("a.s", format!(".include \"{}\"\n{uses}", path.display()));
        if !path.ends_with("cpu.mac") && scratch.attempt("cl65 -t none a.s -o theirs").status.success() {
            assert!(scratch.run("wes -t none -C none.cfg a.s") == scratch.read("theirs"), "{}", path.display());
            compared += 1;
        }
    }
    assert!(compared > 40, "{compared}");
}

#[test]
#[ignore = "needs cc65"]
fn ca65_assembles_a_disassembly_back() {
    let scratch = Scratch::new();
    let mut rng = Rng::with_seed(6);
    let bytes: Vec<u8> = (0..20_000).map(|_| rng.u8(..)).collect();
    scratch.write("in.bin", &bytes);
    for arch in ["6502", "65sc02", "65c02", "65816"] {
        scratch.run(&format!("wes disasm -a {arch} -x ca65 --org 0x8000 in.bin -o out.s"));
        scratch.run("cl65 -t none out.s -o out.bin");
        assert!(scratch.read("out.bin") == bytes, "{arch}");
    }
}
