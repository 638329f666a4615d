//! K816 programs, built in one step, beside ca65 and ld65 on the source that `wes k816 compile` makes of them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

/// No routine may straddle two banks, since a branch cannot leave its bank.
const ROUTINES_PER_BANK: usize = 400;

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "k816, 200 lines", prepare: |folder| prepare(folder, 8) },
        Workload { name: "k816, 10,000 lines", prepare: |folder| prepare(folder, 400) },
        Workload { name: "k816, 100,000 lines", prepare: |folder| prepare(folder, 4_000) },
    ]
}

fn prepare(folder: &Path, routines: usize) -> Vec<Entrant> {
    let source = wes::SourceFile { path: "main.k816".into(), text: program(routines).into_bytes().into() };
    let product = wes::k816::Product::Source(wes::k816::Reader::File);
    let compiled =
        wes::k816::compile(&source, &Default::default(), product, wes::Destination::StandardOutput, &wes::Disk)
            .unwrap();
    fs::write(folder.join("main.k816"), &*source.text).unwrap();
    fs::write(folder.join("main.s"), &compiled.artifacts[0].bytes).unwrap();
    fs::write(folder.join("map.cfg"), config(routines.div_ceil(ROUTINES_PER_BANK))).unwrap();
    vec![
        Entrant::new("wes", "wes main.k816 -C map.cfg -o wes.bin", "wes.bin"),
        Entrant::new("ca65 + ld65, compiled already", "ca65 main.s -o main.o", "ld65.bin")
            .then("ld65 -C map.cfg main.o -o ld65.bin"),
    ]
}

/// A memory area and a segment for each bank.
fn config(banks: usize) -> String {
    let mut areas = String::from("ZP: start = 0, size = $100;\n");
    let mut segments = String::from("ZEROPAGE: load = ZP, type = zp;\n");
    for bank in 0..banks {
        let _ = writeln!(areas, "ROM{bank}: start = ${:X}0000, size = $10000, file = %O;", bank + 1);
        let _ = writeln!(segments, "BANK{bank}: load = ROM{bank}, type = ro;");
    }
    format!("MEMORY {{ {areas} }}\nSEGMENTS {{ {segments} }}\n")
}

/// Each routine is 25 lines.
fn program(routines: usize) -> String {
    let mut rng = Rng::with_seed(1);
    let mut text = String::from(
        "var dp ptr:word, dp count, dp total:word\nvar foes[ .pos :word, .life :byte ] * 8 = $0200\nvar buffer = $0400\nconst LIMIT = 40\n",
    );
    text.push_str("inline plus (a, #amount) -> a { c- a+amount }\n");
    for index in 0..routines {
        if index % ROUTINES_PER_BANK == 0 {
            let _ = writeln!(text, "segment BANK{}", index / ROUTINES_PER_BANK);
        }
        let _ = writeln!(
            text,
            "// Routine {index}, which uses all of the registers\nfar func routine{index} @a8 @i8 {{\n    x = {}",
            rng.u8(1..40)
        );
        for block in ["loop {", "if a?LIMIT < {"] {
            let _ = writeln!(text, "    {block}");
            for _ in 0..8 {
                let _ = match rng.u8(..10) {
                    0 | 1 => writeln!(text, "        a = buffer+{},x", rng.u8(..)),
                    2 => writeln!(text, "        foes[{}].life = a    // keep it for later", rng.u8(..8)),
                    3 => writeln!(text, "        count = a = {}", rng.u8(..)),
                    4 => writeln!(text, "        lda (ptr),y"),
                    5 => writeln!(text, "        plus a, #{} -> a", rng.u8(..)),
                    6 => writeln!(text, "        call far routine{}", rng.usize(..routines)),
                    7 => writeln!(text, "        @a16 {{ total = a = {} }}", rng.u16(..)),
                    8 => writeln!(text, "        if a?3 == {{ y++ }}"),
                    _ => writeln!(text, "        a&${:02X}", rng.u8(..)),
                };
            }
            text.push_str(if block == "loop {" { "    } while x--\n" } else { "    }\n" });
        }
        text.push_str("}\n\n");
    }
    text
}
