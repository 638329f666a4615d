//! `wes ld`: its flags, its accounts of a link, TrustZone, and the compilers that call it.

mod accounts;
mod compilers;
mod flags;
#[path = "../support/mod.rs"]
mod support;
mod trustzone;

use support::Scratch;
use support::elf::objects;

const SCRIPT: &str = "
ENTRY(start)
MEMORY { FLASH (rx) : ORIGIN = 0x1000, LENGTH = 64  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64 }
SECTIONS {
  .text : { *(.text .text.*) } > FLASH
  .data : { *(.data) } > RAM AT> FLASH
}";

/// A folder with `link.ld`, and an object for each source. A source is named without its extension.
fn project(sources: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("link.ld", SCRIPT);
    for (name, text) in sources {
        let text = format!(".syntax unified\n.thumb\n{text}\n");
        objects(&scratch, "-a thumb2 --mcpu cortex-m33", &[(&format!("{name}.s"), &text)]);
    }
    scratch
}

fn printed(scratch: &Scratch, line: &str) -> String {
    String::from_utf8(scratch.run(line)).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
}
