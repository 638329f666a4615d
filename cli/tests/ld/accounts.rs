//! What the linker says about a link.

use crate::support::elf::{archive, refusal};
use crate::support::{Scratch, stderr};
use crate::{assert_has, printed, project};

const LINK: &str = "wes ld -T link.ld --gc-sections main.o libx.a";

fn firmware() -> Scratch {
    let function = |name, body| format!(".section .text.{name}\n.global {name}\n.thumb_func\n{name}: {body}\n");
    let main = function("start", "bl print") + &function("idle", "bx lr");
    let print = function("print", "b.w allocate");
    let heap = function("allocate", "bx lr") + ".section .gnu.warning.allocate\n.asciz \"the heap is tiny\"";
    let scratch =
        project(&[("main", &main), ("print", &print), ("heap", &heap), ("big", ".global big\nbig: .space 100")]);
    archive(&scratch, "libx.a", &["print.o", "heap.o"]);
    scratch
}

#[test]
fn the_map_has_members_discarded_sections_and_inputs() {
    let scratch = firmware();
    scratch.run(&format!("{LINK} -Map app.map --cref"));
    let squeezed = scratch.text("app.map").split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &squeezed,
        &[
            "libx.a(heap.o) libx.a(print.o) (allocate)",
            ".text.idle 0x00000000 0x2 main.o",
            "FLASH 0x00001000 0x00000040",
            ".text.print 0x00001004 0x4 libx.a(print.o) 0x00001004 print",
            "Cross Reference Table",
            "print libx.a(print.o) main.o",
        ],
    );
}

#[test]
fn the_map_is_written_after_an_overflow() {
    let scratch = firmware();
    assert_has(&refusal(&scratch, &format!("{LINK} big.o -u big -Map app.map")), &["FLASH"]);
    assert_has(&scratch.text("app.map"), &["0x64 big.o"]);
    assert!(!scratch.path("a.out").exists());
}

#[test]
fn why_gives_the_chain_that_keeps_a_symbol() {
    let scratch = firmware();
    let expected = "\
`allocate` is in `.text.allocate` of libx.a(heap.o)
  `allocate` is used by `.text.print` of libx.a(print.o)
  `print` is used by `.text.start` of main.o
  `start` is the entry
";
    assert_eq!(printed(&scratch, &format!("{LINK} --why allocate")), expected);
    assert_has(&printed(&scratch, &format!("{LINK} --why idle")), &["so it is dropped"]);
    assert_has(&stderr(&scratch.attempt(&format!("{LINK} --why prin"))), &["did you mean `print`"]);
}

#[test]
fn the_use_of_memory_is_printed() {
    let usage = printed(&firmware(), &format!("{LINK} --print-memory-usage"));
    assert_has(&usage.split_whitespace().collect::<Vec<_>>().join(" "), &["FLASH: 10 B 64 B 15.62%"]);
}

#[test]
fn a_warning_of_an_object_is_given_where_the_symbol_is_used() {
    assert_has(&stderr(&firmware().attempt(LINK)), &["the heap is tiny", "libx.a(print.o) uses `allocate`"]);
}

#[test]
fn data_that_a_word_copy_cannot_fetch_gets_a_warning() {
    let warnings = |code_bytes: u32, placement: &str| {
        let scratch = project(&[("main", &format!(".global start\nstart: .space {code_bytes}\n.data\n.word 1, 2"))]);
        let script = scratch.text("link.ld").replace(": { *(.data) } > RAM AT> FLASH", placement);
        scratch.write("link.ld", script);
        let output = scratch.attempt("wes ld -T link.ld main.o");
        assert!(output.status.success());
        stderr(&output)
    };
    let behind_code = ": AT(0x1000 + SIZEOF(.text)) { *(.data) } > RAM";
    assert_has(&warnings(6, behind_code), &["0x1006", "no multiple of 4"]);
    assert_has(&warnings(60, behind_code), &["4 bytes past the end of `FLASH`"]);
    assert_eq!(warnings(56, behind_code), "");
    assert_has(&warnings(6, ": { *(.data) } > RAM AT> FLASH"), &["put `ALIGN(4)` behind the colon"]);
    assert_eq!(warnings(6, ": ALIGN(4) { *(.data) } > RAM AT> FLASH"), "");
}
