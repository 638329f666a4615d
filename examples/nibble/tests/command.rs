//! The added CPU and syntax, through the command and together with the built-in ones.

use std::fs;
use std::process::{Command, Output};

fn run(arguments: &str, source: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.s"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wes-example"));
    command.args(arguments.split(' ')).arg("a.s").current_dir(folder.path()).output().unwrap()
}

fn bytes(arguments: &str, source: &str) -> Vec<u8> {
    let output = run(arguments, source);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn an_operand_gets_the_prefixes_that_it_needs() {
    let cases: [(&str, &[u8]); 5] = [
        ("15 load", &[0x0f]),
        ("16 load", &[0xd1, 0x00]),
        ("0x123 load", &[0xd1, 0xd2, 0x03]),
        ("-1 add", &[0xe0, 0x1f]),
        ("-257 add", &[0xd1, 0xe0, 0x1f]),
    ];
    for (source, expected) in cases {
        assert_eq!(bytes("-a nibble -x postfix", source), expected, "{source}");
    }
}

#[test]
fn a_branch_counts_from_its_own_end() {
    assert_eq!(bytes("-a nibble -x postfix", "again: -1 add again jnz"), [0xe0, 0x1f, 0xe0, 0x4c]);
    let over = |count| bytes("-a nibble -x postfix", &format!("end jump {} end:", "halt ".repeat(count)));
    assert_eq!(over(15)[..2], [0x3f, 0xf0]);
    assert_eq!(over(16)[..3], [0xd1, 0x30, 0xf0]);
}

#[test]
fn each_works_with_what_is_built_in() {
    assert_eq!(bytes("-a nibble", "again: add -1\njnz again\n"), [0xe0, 0x1f, 0xe0, 0x4c]);
    assert_eq!(bytes("-a sap1 -x postfix -D n=3", "n ldi out hlt"), [0x53, 0xe0, 0xf0]);
    assert!(bytes("-a nibble -x postfix -f ihex", "halt").starts_with(b":01000000F00F"));
}

#[test]
fn an_error_is_shown_at_its_place() {
    let output = run("-a nibble -x postfix --message-format compact", "halt\n  nowhere jump");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("a.s:2:3: error: `nowhere` is not defined"));
}
