//! Secure gateways and import libraries.

use crate::support::elf::{assert_qemu_prints, example, refusal, words};
use crate::support::{Scratch, hex, stderr};
use crate::{assert_has, project};

const SCRIPT: &str = "SECTIONS { .text 0x100 : { *(.text) } .gnu.sgstubs 0x120 : { *(.gnu.sgstubs*) } }";

fn entry(name: &str) -> String {
    [name.to_owned(), format!("__acle_se_{name}")]
        .map(|label| format!(".global {label}\n.type {label}, %function\n{label}:\n"))
        .concat()
        + "bxns lr\n"
}

fn secure_project() -> Scratch {
    let scratch = project(&[("old", &entry("get")), ("new", &(entry("put") + &entry("ask"))), ("user", ".word get")]);
    scratch.write("link.ld", SCRIPT);
    scratch
}

/// The address of `get` in a program that is linked with an import library.
fn imported(scratch: &Scratch, library: &str) -> u32 {
    scratch.run(&format!("wes ld -e 0 user.o {library} --oformat binary -o user.bin"));
    words(&scratch.read("user.bin"))[0]
}

#[test]
fn an_entry_gets_a_gateway() {
    let scratch = secure_project();
    scratch.run("wes ld -T link.ld old.o --cmse-implib --out-implib first.o --oformat binary -o secure.bin");
    assert_eq!(hex(&scratch.read("secure.bin")[0x20..][..8]), "7f e9 7f e9 ff f7 ec bf");
    assert_eq!(imported(&scratch, "first.o"), 0x121);
}

#[test]
fn gateways_keep_their_addresses_in_a_later_build() {
    let scratch = secure_project();
    scratch.run("wes ld -T link.ld old.o --cmse-implib --out-implib first.o");
    let later = "wes ld -T link.ld --cmse-implib --out-implib second.o";
    scratch.run(&format!("{later} new.o old.o"));
    assert_ne!(imported(&scratch, "second.o"), 0x121);
    scratch.run(&format!("{later} new.o old.o --in-implib first.o"));
    assert_eq!(imported(&scratch, "second.o"), 0x121);
    assert_has(&stderr(&scratch.attempt(&format!("{later} new.o --in-implib first.o"))), &["`get` of first.o is gone"]);
}

#[test]
fn gateways_need_a_place() {
    let scratch = project(&[("old", &entry("start"))]);
    assert_has(&refusal(&scratch, "wes ld -T link.ld old.o"), &[".gnu.sgstubs : {"]);
}

#[test]
#[ignore = "needs QEMU"]
fn the_two_halves_call_each_other() {
    let scratch = example("trustzone");
    scratch.run("wes -T secure.ld --out-implib gateways.o -f elf -o secure.elf secure.s");
    scratch.run("wes -T open.ld -f elf -o open.elf open.s gateways.o");
    let expected = "Called from the non-secure side\nBack on the secure side\n";
    assert_qemu_prints(&scratch, "-M mps2-an505 -kernel secure.elf -device loader,file=open.elf", expected);
}
