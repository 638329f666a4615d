//! Linking Cortex-M firmware, beside GNU ld.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

const FLAGS: [&str; 4] = ["-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"];

/// No function is in RAM, because the two linkers order their veneers differently.
const PRINTF: &str = r#"
#include <math.h>
#include <stdio.h>
volatile double radius = 6779;
int main(void) { return printf("%.3f\n", sqrt(pow(radius, 3))); }
"#;

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "firmware, printf from newlib", prepare: printf },
        Workload { name: "firmware, 200 objects with 20,000 sections", prepare: |folder| modules(folder, 200, 50) },
    ]
}

fn gcc(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new("arm-none-eabi-gcc").args(FLAGS).args(arguments).current_dir(folder).output();
    let output = output.expect("arm-none-eabi-gcc is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

fn entrants(folder: &Path, objects: &str, libraries: &str) -> Vec<Entrant> {
    let files = [
        ("board.ld", include_str!("../../../examples/cortex-m/mps2-an386.ld")),
        ("sections.ld", include_str!("../../../examples/cortex-m/sections.ld")),
        ("start.s", include_str!("../../../examples/cortex-m/start.s")),
    ];
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
    }
    gcc(folder, &["-c", "start.s"]);
    let entrant = |name: &str, command: &str, libraries: &str| {
        let command = format!("{command} -T board.ld --gc-sections -o app.elf start.o {objects} {libraries}");
        Entrant::new(name, &command, "app.elf").afterwards("arm-none-eabi-objcopy -O binary app.elf")
    };
    vec![
        entrant("wes", "wes -f elf", libraries),
        entrant("GNU ld", "arm-none-eabi-ld", &format!("--start-group {libraries} --end-group")),
    ]
}

fn printf(folder: &Path) -> Vec<Entrant> {
    fs::write(folder.join("main.c"), PRINTF).unwrap();
    gcc(folder, &["-O2", "-g", "-c", "main.c"]);
    let libraries = ["c", "m", "nosys", "gcc"].map(|name| gcc(folder, &[&format!("-print-file-name=lib{name}.a")]));
    entrants(folder, "main.o", &libraries.join(" "))
}

/// Each function and each variable has a section of its own, as with `-ffunction-sections -fdata-sections`.
fn modules(folder: &Path, count: usize, functions: usize) -> Vec<Entrant> {
    let mut rng = Rng::with_seed(1);
    let mut objects = String::new();
    for module in 0..count {
        let mut text = ".syntax unified\n.cpu cortex-m4\n.thumb\n".to_owned();
        for function in 0..functions {
            let name = if (module, function) == (0, 0) { "main".into() } else { format!("f{module}_{function}") };
            let _ = writeln!(text, ".section .data.v{function}\nv{function}: .word {module}");
            let _ = writeln!(text, ".section .text.{name}\n.global {name}\n.thumb_func\n{name}: ldr r0, =v{function}");
            for _ in 0..4 {
                let _ = writeln!(text, "adds r0, #1\nbl f{}_{}", rng.usize(..count), rng.usize(1..functions));
            }
        }
        let options = wes::Options { arch: Some("thumb2".into()), objects_only: true, ..Default::default() };
        fs::write(folder.join(format!("m{module}.o")), wes::assemble(text, &options).unwrap()).unwrap();
        let _ = write!(objects, " m{module}.o");
    }
    entrants(folder, &objects, "")
}
