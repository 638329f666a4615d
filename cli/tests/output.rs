//! Writing files safely.

mod support;

use std::fs;
use std::process::Stdio;

use support::{Scratch, stderr};

fn names(scratch: &Scratch) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn refused(scratch: &Scratch, line: &str, status: i32, message: &str) {
    let (before, output) = (names(scratch), scratch.attempt(line));
    assert!(
        output.status.code() == Some(status) && stderr(&output).contains(message),
        "{line}: {}\n{}",
        output.status,
        stderr(&output)
    );
    assert_eq!(names(scratch), before, "{line}");
}

#[test]
fn a_failure_leaves_every_earlier_file_as_it_was() {
    let scratch = Scratch::new();
    scratch.write("good.asm", "nop");
    scratch.write("bad.asm", "lda 256");
    scratch.write("rom.bin", "old");
    refused(&scratch, "wes bad.asm -o rom.bin -l rom.lst", 1, "does not fit");
    refused(&scratch, "wes good.asm -o rom.bin -l missing/rom.lst", 1, "its folder does not exist");
    refused(&scratch, "wes good.asm -o rom.bin -m .", 1, "it is a folder");
    refused(&scratch, "wes good.asm -o rom.bin -m ./rom.bin", 2, "two outputs");
    assert_eq!(scratch.text("rom.bin"), "old");
}

#[test]
fn no_input_is_overwritten_under_any_name() {
    let scratch = Scratch::new();
    let files = [
        ("main.asm", ".include \"part.inc\"\n.incbin \"font.bin\""),
        ("part.inc", "nop"),
        ("font.bin", "ab"),
        ("cpu.toml", "schema = 1\nname = 'x'\nextends = '6502'"),
    ];
    files.iter().for_each(|(name, text)| scratch.write(name, text));
    fs::hard_link(scratch.path("main.asm"), scratch.path("twin.asm")).unwrap();
    for output in ["-o main.asm", "-o ./part.inc", "-o x -l font.bin", "-o twin.asm", "-o x -m cpu.toml"] {
        refused(&scratch, &format!("wes -a cpu.toml main.asm {output}"), 2, "is an input");
    }
    refused(&scratch, "wes disasm font.bin -o font.bin", 2, "is an input");
    let redirected =
        scratch.command("wes -o part.inc").stdin(fs::File::open(scratch.path("part.inc")).unwrap()).output().unwrap();
    assert!(stderr(&redirected).contains("is an input"));
    files.iter().for_each(|(name, text)| assert_eq!(scratch.text(name), *text));
}

#[test]
fn a_closed_pipe_is_reported_plainly() {
    let scratch = Scratch::new();
    scratch.write("rom.asm", ".fill 60000, 1");
    let mut child =
        scratch.command("wes rom.asm -f binary_text").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(1) && stderr(&output).contains("closed the pipe"), "{}", stderr(&output));
}

#[test]
#[cfg(target_os = "linux")]
fn devices_are_written_to_and_not_replaced() {
    let scratch = Scratch::new();
    scratch.write("rom.asm", "nop");
    assert_eq!(scratch.run("wes rom.asm -o /dev/stdout"), [0xea]);
    refused(&scratch, "wes rom.asm -o /dev/full -l rom.lst", 1, "the disk is full");
}

#[test]
#[cfg(unix)]
fn a_replaced_file_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new();
    scratch.write("rom.asm", "nop");
    scratch.write("real/rom.bin", "old");
    fs::set_permissions(scratch.path("real/rom.bin"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real/rom.bin", scratch.path("link.bin")).unwrap();
    scratch.run("wes rom.asm -o link.bin");
    assert!(scratch.path("link.bin").is_symlink());
    assert_eq!(scratch.read("real/rom.bin"), [0xea]);
    assert_eq!(fs::metadata(scratch.path("real/rom.bin")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(unix)]
fn shims_stand_in_for_a_tool_and_replace_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("rom.s", " .org $8000\n stz 1\n");
    scratch.run("wes shims bin");
    scratch.run("wes shims bin");
    scratch.run(&format!("'{}' -Fbin -dotdir -c02 rom.s", scratch.path("bin/vasm6502_oldstyle").display()));
    assert_eq!(scratch.read("a.out"), [0x64, 1]);
    scratch.write("other/vasm6502_oldstyle", "the real one");
    refused(&scratch, "wes shims other", 1, "is not a link to wes");
    assert_eq!(scratch.text("other/vasm6502_oldstyle"), "the real one");
}

#[test]
fn json_messages_hold_any_text() {
    let scratch = Scratch::new();
    scratch.write("a \"b\".asm", ".macro m\n.error \"x\\\"\\n\\\\\"\n.endmacro\n m\n ldaa 1\n");
    let said = stderr(&scratch.attempt("wes --message-format json 'a \"b\".asm'"));
    let messages: Vec<serde_json::Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&messages[0]["message"], &messages[0]["file"]), (&"x\"\n\\".into(), &"a \"b\".asm".into()));
    assert_eq!((&messages[0]["line"], &messages[0]["calls"][0]["line"]), (&2.into(), &4.into()));
    assert_eq!((&messages[1]["fix"]["replacement"], &messages[1]["fix"]["column"]), (&"lda".into(), &2.into()));
}
