//! Sources that tempt an assembler to quadratic work, each at one size and at ten times that.

use std::fs;
use std::path::Path;

use crate::race::{Entrant, Workload};

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "growth: symbols", prepare: |folder| pair(folder, "-a 65816 -x wes", symbols) },
        Workload { name: "growth: sections", prepare: |folder| pair(folder, "-a thumb2 -c", sections) },
        Workload { name: "growth: scopes", prepare: |folder| pair(folder, "-a 65816", scopes) },
        Workload { name: "growth: one line", prepare: |folder| pair(folder, "-a 65816 -x vasm", line) },
        Workload { name: "growth: forward constants", prepare: |folder| pair(folder, "-a 65816 -x wes", constants) },
        Workload { name: "growth: cascading branches", prepare: |folder| pair(folder, "-a thumb2", branches) },
    ]
}

fn pair(folder: &Path, options: &str, source: fn(usize) -> String) -> Vec<Entrant> {
    let entrant = |count: usize| {
        fs::write(folder.join(format!("{count}.s")), source(count)).unwrap();
        Entrant::alone(&format!("wes, {},000", count / 1000), &format!("wes {options} {count}.s -o out"))
    };
    vec![entrant(8_000), entrant(80_000)]
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn symbols(count: usize) -> String {
    each(count, |n| format!("label_{n}: .long label_{}\n", n * 7919 % count))
}

fn sections(count: usize) -> String {
    each(count / 4, |n| format!(".section .text.f{n},\"ax\"\nf{n}: bl f{}\n", n / 2))
}

fn scopes(count: usize) -> String {
    "outer = 1\n".to_owned() + &each(count, |n| format!(".proc p{n}\nloop: lda #outer\n bne loop\n.endproc\n"))
}

fn line(count: usize) -> String {
    format!(" .byte {}0\nlater = 1\n", "later + 1, ".repeat(count))
}

fn constants(count: usize) -> String {
    each(count, |n| format!("c{n} = c{} + 1\n lda [c0]\n", n + 1)) + &format!("c{count} = end\nend:\n")
}

/// Each branch just reaches over the next, until that one grows. The last is out of reach from the start.
fn branches(count: usize) -> String {
    let link = |n: usize| format!(" beq l{n}\n .space 64\nl{}:\n .space 126\n", n.wrapping_sub(1));
    format!(".syntax unified\n.cpu cortex-m3\n{} .space 200\nl{}:\n", each(count, link), count - 1)
}
