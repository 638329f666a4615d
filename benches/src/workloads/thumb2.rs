//! Cortex-M source as a compiler writes it and as people do, beside GNU as.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "thumb2, compiled, 200 lines", prepare: |folder| prepare(folder, &compiled(2, false)) },
        Workload {
            name: "thumb2, compiled, 240,000 lines",
            prepare: |folder| prepare(folder, &compiled(2_500, false)),
        },
        Workload {
            name: "thumb2, compiled with -g, 1.3 million lines",
            prepare: |folder| prepare(folder, &compiled(2_500, true)),
        },
        Workload { name: "thumb2, 20,000 macro calls", prepare: |folder| prepare(folder, &handwritten(2_000)) },
        Workload { name: "thumb2, disassembly of 1 MB", prepare: disassembly },
    ]
}

const HEADING: &str = "\t.syntax unified\n\t.cpu cortex-m33\n\t.thumb\n\t.text\n.Ltext0:\n";

fn prepare(folder: &Path, source: &str) -> Vec<Entrant> {
    fs::write(folder.join("thumb.s"), source).unwrap();
    let entrant = |name: &str, command: &str| {
        let kept = "-j .text -j .debug_loclists --set-section-flags .debug_loclists=alloc,load --change-section-lma .debug_loclists=0x200000";
        Entrant::new(name, &format!("{command} thumb.s -o thumb.o"), "thumb.bin")
            .afterwards(&format!("arm-none-eabi-objcopy -O binary {kept} thumb.o thumb.bin"))
    };
    vec![entrant("wes", "wes gas"), entrant("GNU as", "arm-none-eabi-as")]
}

/// The two texts cannot be compared, so the image stands for the output.
fn disassembly(folder: &Path) -> Vec<Entrant> {
    let mut rng = Rng::with_seed(1);
    fs::write(folder.join("image.bin"), (0..1 << 20).map(|_| rng.u8(..)).collect::<Vec<_>>()).unwrap();
    vec![
        Entrant::new("wes", "wes disasm -a thumb2 image.bin", "again.bin")
            .afterwards("wes disasm -a thumb2 image.bin -o image.s")
            .afterwards("wes image.s -o again.bin"),
        Entrant::new("objdump", "arm-none-eabi-objdump -D -b binary -m arm -M force-thumb image.bin", "again.bin")
            .afterwards("cp image.bin again.bin"),
    ]
}

/// Each function has 12 blocks of 6 instructions. Debug information adds a row and a location for most of them.
fn compiled(functions: usize, has_debug_info: bool) -> String {
    let mut text = format!("{HEADING}\t.file 1 \"large.c\"\n");
    let mut locations = String::new();
    let mut rng = Rng::with_seed(1);
    let mut views = 0;
    for function in 0..functions {
        let _ = writeln!(text, "\t.align\t1\n\t.p2align 2,,3\n\t.global\tfunction_{function}\n\t.thumb_func");
        let _ = writeln!(text, "\t.type\tfunction_{function}, %function\nfunction_{function}:");
        if has_debug_info {
            let _ = writeln!(text, "\t.loc 1 {} 1 view -0", function * 40 + 1);
        }
        text += "\tpush\t{r4, r5, r6, lr}\n";
        for block in 0..12 {
            let _ = writeln!(text, ".L{}:", function * 13 + block);
            for _ in 0..6 {
                if has_debug_info && rng.u8(..4) != 0 {
                    views += 1;
                    let _ = writeln!(
                        text,
                        ".LVL{views}:\n\t.loc 1 {} {} view .LVU{views}",
                        function * 40 + block + 1,
                        rng.u8(1..40)
                    );
                    let start = rng.usize(views.max(9) - 8..=views);
                    let _ = writeln!(locations, "\t.uleb128 .LVU{start}\n\t.byte\t0x4\n\t.uleb128 .LVL{start}-.Ltext0");
                    let _ = writeln!(
                        locations,
                        "\t.uleb128 .LVL{views}-.Ltext0\n\t.uleb128 0x1\n\t.byte\t{:#x}",
                        rng.u8(0x50..0x5c)
                    );
                }
                let first = rng.u8(..10);
                let second = rng.u8(..8);
                let label = function * 13 + rng.usize(..12);
                let _ = match rng.u8(..12) {
                    0..3 => writeln!(text, "\tldr\tr{first}, [r{second}, #{}]", 4 * rng.u8(..40)),
                    3 => writeln!(text, "\tstr\tr{first}, [sp, #{}]", 4 * rng.u8(..40)),
                    4 | 5 => writeln!(text, "\tmov\tr{first}, r{second}"),
                    6 => writeln!(text, "\tcmp\tr{first}, #{}", rng.u8(..)),
                    7 => writeln!(text, "\tadds\tr{second}, r{second}, #{}", rng.u8(..)),
                    8 => writeln!(text, "\tbl\tfunction_{}", rng.usize(..functions)),
                    9 => writeln!(text, "\tldr\tr{first}, .L{}", function * 13 + 12),
                    _ => writeln!(text, "\t{}\t.L{label}", ["b", "beq", "bne"][rng.usize(..3)]),
                };
            }
        }
        let _ = writeln!(
            text,
            "\tpop\t{{r4, r5, r6, pc}}\n\t.align\t2\n.L{}:\n\t.word\t{}",
            function * 13 + 12,
            rng.i32(..)
        );
        let _ = writeln!(text, "\t.size\tfunction_{function}, .-function_{function}");
    }
    format!("{text}\t.section\t.debug_loclists,\"\",%progbits\n{locations}")
}

fn handwritten(routines: usize) -> String {
    let mut text = String::from(HEADING);
    let mut rng = Rng::with_seed(1);
    text += "\t.equ GPIO, 0x48000000\n\t.macro pulse pin, wait=3\n\tldr r0, =GPIO + 0x400 * (\\pin / 16) @ the port\n\
             \tmov r1, #1 << (\\pin % 16)\n\tstr r1, [r0, #0x18]\n\t.if \\wait\n\tmovs r2, #\\wait\n1:\tsubs r2, #1\n\tbne 1b\n\t.endif\n\t.endm\n";
    for routine in 0..routines {
        let _ = writeln!(text, "/* Routine {routine}. */\n\t.thumb_func\nroutine{routine}:");
        for _ in 0..10 {
            let _ = writeln!(text, "\tpulse {}, {}", rng.u8(..80), rng.u8(..4));
        }
        text += "\tbx lr\n\t.ltorg\n";
    }
    text
}
