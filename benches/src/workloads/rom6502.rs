//! A W65C02S ROM shaped like handwritten code, in the spelling of each assembler.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Wes,
    Vasm,
    Ca65,
    Tass,
    Acme,
    Xa,
}

pub const ORIGIN: u32 = 0x0800;
const VARIABLES: usize = 96;
const PORTS: usize = 16;
const LINES_PER_ROUTINE: usize = 40;

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "6502, 200 lines", prepare: |folder| prepare(folder, 200) },
        Workload { name: "6502, 31,000 lines", prepare: |folder| prepare(folder, 31_000) },
    ]
}

fn prepare(folder: &Path, lines: usize) -> Vec<Entrant> {
    use Dialect::*;
    for (name, dialect) in [("wes", Wes), ("vasm", Vasm), ("ca65", Ca65), ("tass", Tass), ("acme", Acme), ("xa", Xa)] {
        fs::write(folder.join(format!("{name}.s")), program(dialect, lines, 1)).unwrap();
    }
    let mut entrants = vec![
        Entrant::new("wes", "wes wes.s -o wes.bin", "wes.bin"),
        Entrant::new("wes -x vasm", "wes -x vasm vasm.s -o vasm.bin", "vasm.bin"),
        Entrant::new("64tass", "64tass -q -b --mw65c02 tass.s -o tass.bin", "tass.bin"),
        Entrant::new("acme", "acme --cpu w65c02 -f plain -o acme.bin acme.s", "acme.bin"),
        Entrant::new("ca65", "ca65 --cpu 65c02 ca65.s -o ca65.o", "ca65.bin")
            .afterwards("ld65 -t none -S 0x800 -D __STACKSTART__=0xffff -D __STACKSIZE__=0 ca65.o -o ca65.bin"),
    ];
    // xa runs out of memory on the large program.
    entrants.extend((lines < 1000).then(|| Entrant::new("xa", "xa xa.s -o xa.bin", "xa.bin")));
    entrants
}

struct Writer {
    dialect: Dialect,
    text: String,
    rng: Rng,
    routines: usize,
}

/// About `lines` lines. The same seed gives the same bytes in every dialect.
pub fn program(dialect: Dialect, lines: usize, seed: u64) -> String {
    let routines = (lines.saturating_sub(VARIABLES + PORTS) / LINES_PER_ROUTINE).max(1);
    let mut writer = Writer { dialect, text: String::new(), rng: Rng::with_seed(seed), routines };
    for index in 0..VARIABLES {
        writer.line(format_args!("var_{index} = {}", hex(dialect, 2 * index as u32)));
    }
    for index in 0..PORTS {
        writer.line(format_args!("PORT_{index} = {}", hex(dialect, 0x0400 + index as u32)));
    }
    let origin = hex(dialect, ORIGIN);
    match dialect {
        Dialect::Wes => writer.line(format_args!("{origin}:")),
        Dialect::Vasm | Dialect::Ca65 => writer.line(format_args!("  .org {origin}")),
        Dialect::Tass | Dialect::Acme | Dialect::Xa => writer.line(format_args!("  * = {origin}")),
    }
    for index in 0..routines {
        writer.routine(index);
    }
    writer.text
}

fn hex(dialect: Dialect, value: u32) -> String {
    format!("{}{value:02x}", if dialect == Dialect::Wes { "0x" } else { "$" })
}

impl Writer {
    fn line(&mut self, text: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{text}");
    }

    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        words.split(' ').nth(self.rng.usize(..words.split(' ').count())).unwrap_or_default()
    }

    fn label(&mut self, name: &str) {
        let colon = if self.dialect == Dialect::Xa { "" } else { ":" };
        self.line(format_args!("{name}{colon}"));
    }

    fn routine(&mut self, index: usize) {
        self.line(format_args!("; Routine {index}, which uses all of the registers"));
        self.label(&format!("routine_{index}"));
        for block in 0..3 {
            for _ in 0..10 {
                self.instruction(index);
            }
            self.label(&format!("step_{index}_{block}"));
            let branch = self.pick("bne beq bcc bcs bmi bpl bra");
            let target = self.rng.usize(..3);
            self.line(format_args!("  {branch} step_{index}_{target}"));
        }
        self.label(&format!("table_{index}"));
        let values: Vec<String> = (0..self.rng.usize(4..12)).map(|_| hex(self.dialect, self.rng.u32(..256))).collect();
        let directive = if self.dialect == Dialect::Acme { "!byte" } else { ".byte" };
        self.line(format_args!("  {directive} {}", values.join(", ")));
    }

    fn instruction(&mut self, routine: usize) {
        let variable = format!("var_{}", self.rng.usize(..VARIABLES));
        let near = (routine + self.rng.usize(..9)).saturating_sub(4).min(self.routines - 1);
        // The mnemonics, the operand, and its spelling in brackets and without.
        let (mnemonics, value, brackets, plain) = match self.rng.u8(..100) {
            0..20 => ("inx dey tax tya clc sec pha pla phx ply rts", String::new(), "@", "@"),
            20..38 => ("lda ldx ldy cmp and ora adc cpx", hex(self.dialect, self.rng.u32(..256)), "@", "#@"),
            38..58 => ("lda sta stx ldy inc dec stz bit asl", variable, "[@]", "@"),
            58..64 => ("lda sta adc sbc", variable + "+1", "[@]", "@"),
            64..69 => ("lda sta", variable, "[[@] + y]", "(@),y"),
            69..73 => ("lda sta eor", variable, "[@ + x]", "@,x"),
            73..80 => ("lda sta bit", format!("PORT_{}", self.rng.usize(..PORTS)), "[@]", "@"),
            80..87 => ("lda cmp ora", format!("table_{near}"), "[@ + x]", "@,x"),
            87..90 => ("lda ldx", format!("table_{near}"), ".lo(@)", "#<@"),
            _ => ("jsr jsr jmp", format!("routine_{}", self.rng.usize(..self.routines)), "@", "@"),
        };
        let operand = if self.dialect == Dialect::Wes { brackets } else { plain }.replace('@', &value);
        let mnemonic = self.pick(mnemonics);
        let comment = if self.rng.u8(..8) == 0 { "    ; keep it for later" } else { "" };
        self.line(format_args!("{}{comment}", format!("  {mnemonic} {operand}").trim_end()));
    }
}
