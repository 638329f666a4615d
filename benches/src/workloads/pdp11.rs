//! PDP-11 programs in the v7 syntax that fill the address space. No other tool at hand reads them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "pdp11, 200 lines", prepare: |folder| prepare(folder, &program(10)) },
        Workload { name: "pdp11, 21,000 lines", prepare: |folder| prepare(folder, &program(1_050)) },
        Workload { name: "pdp11, 10,000 jumps", prepare: |folder| prepare(folder, &jumps(10_000)) },
    ]
}

fn prepare(folder: &Path, source: &str) -> Vec<Entrant> {
    fs::write(folder.join("pdp11.s"), source).unwrap();
    vec![Entrant::new("wes", "wes -a pdp11 pdp11.s -o wes.do", "wes.do")]
}

/// Each routine is 20 lines.
fn program(routines: usize) -> String {
    let mut text = String::new();
    let mut rng = Rng::with_seed(1);
    for index in 0..routines {
        let _ = writeln!(text, "/ Routine {index}, which uses all of the registers\nsub{index}:");
        for _ in 0..14 {
            let register = rng.u8(..6);
            let other = rng.usize(..routines);
            let _ = match rng.u8(..10) {
                0..2 => writeln!(text, "\tmov\tr{register},-(sp)"),
                2 => writeln!(text, "\tmovb\t(r{register})+,r0\t/ keep it for later"),
                3 => writeln!(text, "\tcmp\tr{register},${:o}", rng.u16(..)),
                4 => writeln!(text, "\tadd\t{:o}(r5),r{register}", 2 * rng.u8(..20)),
                5 => writeln!(text, "\tinc\tvar{other}"),
                6 => writeln!(text, "\tjsr\tpc,sub{other}"),
                7 => writeln!(text, "\tclr\tr{register}"),
                8 => writeln!(text, "\tbeq\t1f"),
                _ => writeln!(text, "\tjne\t1f"),
            };
        }
        let _ = writeln!(text, "1:\trts\tpc\n\t.data\nvar{index}:\tsub{index}+2\n\t.text");
    }
    text
}

fn jumps(count: usize) -> String {
    let mut rng = Rng::with_seed(1);
    let line =
        |index: usize| format!("l{index}:\tjne\tl{}\n", (index + rng.usize(..80)).saturating_sub(40).min(count - 1));
    (0..count).map(line).collect()
}
