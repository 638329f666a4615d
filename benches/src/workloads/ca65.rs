//! Programs in the ca65 syntax, to objects and through the linker, beside cc65's own tools.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::rom6502::{Dialect, program};
use crate::race::{Entrant, Workload};

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "ca65, 31,000 lines", prepare: |folder| one(folder, &program(Dialect::Ca65, 31_000, 1)) },
        Workload { name: "ca65, 31,000 lines in procs", prepare: |folder| one(folder, &procedures(31_000)) },
        Workload { name: "ca65, 500,000 lines in procs", prepare: huge },
        Workload { name: "ca65, 6,000 macro calls", prepare: |folder| one(folder, &macro_calls(6_000)) },
        Workload { name: "ca65, tables by .repeat", prepare: |folder| one(folder, TABLES) },
        Workload { name: "ca65, 250 files", prepare: |folder| many(folder, 250) },
        Workload { name: "ld65, a C program and its library", prepare: c_program },
    ]
}

/// With room for a program in banks.
const CONFIG: &str = "MEMORY { ZP: start = 0, size = $100, file = \"\"; ROM: start = $800, size = $1000000; }
SEGMENTS { ZEROPAGE: load = ZP, type = zp; CODE: load = ROM; RODATA: load = ROM; }\n";

fn one(folder: &Path, source: &str) -> Vec<Entrant> {
    fs::write(folder.join("main.s"), source).unwrap();
    fs::write(folder.join("rom.cfg"), CONFIG).unwrap();
    let entrant = |tool: &str, name: &str| {
        Entrant::new(name, &format!("{tool} --cpu 65c02 main.s -o {name}.o"), &format!("{name}.bin"))
            .afterwards(&format!("ld65 -C rom.cfg {name}.o -o {name}.bin"))
    };
    vec![entrant("wes ca65", "wes"), entrant("ca65", "ca65")]
}

/// Without ca65, which takes half a minute a run.
fn huge(folder: &Path) -> Vec<Entrant> {
    one(folder, &procedures(500_000)).into_iter().take(1).collect()
}

fn variables() -> String {
    let reserved: String = (0..64).map(|index| format!("var_{index}: .res 2\n")).collect();
    format!(".zeropage\n{reserved}.code\n")
}

/// A procedure of 30 lines, which may call those before it from `first` on.
fn procedure(text: &mut String, rng: &mut Rng, first: usize, index: usize) {
    let _ = writeln!(text, "; Uses all of the registers\n.proc routine_{index}\n  count = {}", rng.u8(1..));
    for block in ["again", "@skip", ""] {
        for _ in 0..6 {
            let variable = rng.u8(..64);
            let _ = match rng.u8(..10) {
                0..2 => writeln!(text, "  lda var_{variable}"),
                2 => writeln!(text, "  sta var_{variable}+1    ; keep it for later"),
                3 => writeln!(text, "  lda (var_{variable}),y"),
                4 => writeln!(text, "  ldx #count"),
                5 => writeln!(text, "  and #${:02x}", rng.u8(..)),
                6 => writeln!(text, "  lda table,x"),
                7 => writeln!(text, "  jsr routine_{}", rng.usize(first..=index)),
                _ => writeln!(text, "  inx"),
            };
        }
        let _ = writeln!(text, "{block}:\n  bne {}", if block.is_empty() { ":-" } else { block });
    }
    let _ = writeln!(text, "  rts\ntable: .byte 1, 2, ${:02x}, <table\n.endproc", rng.u8(..));
}

/// Relocatable while it fits the address space, and beyond that in banks.
fn procedures(lines: usize) -> String {
    const BANK: usize = 1_050;
    let mut text = variables();
    let mut rng = Rng::with_seed(1);
    for index in 0..lines / 30 {
        if index > 0 && index % BANK == 0 {
            text += ".org $0800\n";
        }
        procedure(&mut text, &mut rng, index - index % BANK, index);
    }
    text
}

const MACROS: &str = r#"
.define LOW(value) <(value)
.struct Sprite
  xpos .byte
  ypos .byte
  tile .word
.endstruct
.macro load16 source
  .if .match(.left(1, {source}), #)
    lda #<(.right(.tcount({source}) - 1, {source}))
    ldx #>(.right(.tcount({source}) - 1, {source}))
  .else
    lda source
    ldx source+1
  .endif
.endmacro
.macro move16 source, target
  load16 {source}
  sta target
  stx target+1
.endmacro
.macro inc16 word
  .local done
  inc word
  bne done
  inc word+1
done:
.endmacro
.macro push first, second, third
  .ifnblank first
    lda first
    pha
    push second, third
  .endif
.endmacro
.macro shift count
  .repeat count
    asl a
  .endrepeat
.endmacro
.macro entry number
  .ident(.sprintf("entry_%d", number)):
  .byte LOW {number * .sizeof(Sprite) + Sprite::tile}
.endmacro
"#;

fn macro_call(text: &mut String, rng: &mut Rng, index: usize) {
    let first = rng.u8(..64);
    let second = rng.u8(..64);
    let _ = match rng.u8(..7) {
        0 => writeln!(text, "  move16 #${:04x}, var_{first}", rng.u16(..)),
        1 => writeln!(text, "  move16 var_{first}, var_{second}"),
        2 | 3 => writeln!(text, "  inc16 var_{first}"),
        4 => writeln!(text, "  push var_{first}, #{second}"),
        5 => writeln!(text, "  shift {}", first % 6),
        _ => writeln!(text, "  entry {index}"),
    };
}

fn macro_calls(count: usize) -> String {
    let mut text = variables() + MACROS;
    let mut rng = Rng::with_seed(1);
    for index in 0..count {
        macro_call(&mut text, &mut rng, index);
    }
    text
}

const TABLES: &str = "
sum .set 0
.repeat 128, row
  .repeat 128, column
    .byte <(row * column / 4)
    sum .set (sum + row ^ column) & $ffff
    .if column .mod 16 = 0
      .word sum
    .endif
  .endrepeat
.endrepeat
";

/// Small modules, each of which includes the same definitions.
fn many(folder: &Path, count: usize) -> Vec<Entrant> {
    let registers: String =
        (0..400).map(|index| format!("REG_{index} = ${:04x}    ; a register\n", 0xd000 + index)).collect();
    let variables: String = (0..64).map(|index| format!("var_{index} = {}\n", 2 * index)).collect();
    fs::write(folder.join("system.inc"), registers + &variables).unwrap();
    fs::write(folder.join("macros.inc"), MACROS).unwrap();
    fs::write(folder.join("rom.cfg"), CONFIG).unwrap();
    let mut rng = Rng::with_seed(1);
    for module in 0..count {
        let mut text = String::from(".include \"system.inc\"\n.include \"macros.inc\"\n");
        for index in 0..3 {
            procedure(&mut text, &mut rng, 0, index);
        }
        for index in 0..4 {
            macro_call(&mut text, &mut rng, index);
        }
        fs::write(folder.join(format!("m{module}.s")), text).unwrap();
    }
    let names = |extension: &str| (0..count).map(|module| format!("m{module}.{extension} ")).collect::<String>();
    fs::write(folder.join("Makefile"), format!("all: {}\n%.obj: %.s\n\tca65 $< -o $@\n", names("obj"))).unwrap();
    vec![
        Entrant::new("wes", &format!("wes -x ca65 -a 6502 -c {}", names("s")), "wes.bin")
            .afterwards(&format!("ld65 -C rom.cfg -o wes.bin {}", names("o"))),
        Entrant::new("make -j2, ca65", "make -j2 -B -r -s", "ca65.bin")
            .afterwards(&format!("ld65 -C rom.cfg -o ca65.bin {}", names("obj"))),
    ]
}

const C_PROGRAM: &str = r#"#include <conio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
int compare(const void* left, const void* right) { return strcmp(left, right); }
int main(void) {
    char* lines = calloc(20, 40);
    FILE* file = fopen("names", "r");
    time_t now = time(0);
    int count = 0;
    while (count < 20 && fscanf(file, "%39s", lines + 40 * count) == 1) ++count;
    qsort(lines, count, 40, compare);
    clrscr();
    while (count--) printf("%ld %s %s\n", strtol(lines, 0, 10) / count, lines + 40 * count, ctime(&now));
    return fclose(file);
}
"#;

fn c_program(folder: &Path) -> Vec<Entrant> {
    fs::write(folder.join("main.c"), C_PROGRAM).unwrap();
    let compiled = Command::new("cl65").args(["-t", "c64", "-O", "-c", "main.c"]).current_dir(folder).status();
    assert!(compiled.expect("cc65 is installed").success());
    vec![
        Entrant::new("wes", "wes ld65 -t c64 main.o c64.lib -o wes.prg", "wes.prg"),
        Entrant::new("ld65", "ld65 -t c64 main.o c64.lib -o ld65.prg", "ld65.prg"),
    ]
}
