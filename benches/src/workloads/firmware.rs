//! Linking Cortex-M firmware, beside GNU ld and lld.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use crate::race::{Entrant, Workload};

const FLAGS: [&str; 4] = ["-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"];

const PRINTF: &str = r#"
#include <math.h>
#include <stdio.h>
volatile double radius = 6779;
int main(void) { return printf("%.3f\n", sqrt(pow(radius, 3))); }
"#;

const IOSTREAM: &str = r#"
#include <iostream>
void *__dso_handle;
extern "C" void _fini() {}
int main() { std::cout << 6779.5 << std::endl; }
"#;

pub fn workloads() -> Vec<Workload> {
    vec![
        Workload { name: "firmware, printf from newlib", prepare: printf },
        Workload { name: "firmware, 300 objects with 48,000 sections", prepare: |folder| modules(folder, 300, 80) },
        Workload { name: "firmware, 60 files of C with -g3", prepare: debug_build },
        Workload { name: "firmware, C++ with iostream and -g", prepare: iostream },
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
    let path = |name| gcc(folder, &[&format!("-print-file-name=lib{name}.a")]);
    let libraries: Vec<_> = libraries.split_whitespace().map(path).collect();
    let inputs =
        format!("-T board.ld --gc-sections start.o {objects} --start-group {} --end-group", libraries.join(" "));
    let entrant = |name: &str, command: &str| {
        Entrant::new(name, &format!("{command} {inputs} -o app.elf"), "app.elf")
            .afterwards("arm-none-eabi-objcopy -O binary app.elf")
    };
    // lld pads and orders in its own way, so its image is not compared.
    let lld = Entrant::alone("lld", &format!("ld.lld {inputs} -o out"));
    vec![entrant("wes", "wes ld"), entrant("GNU ld", "arm-none-eabi-ld"), lld]
}

fn printf(folder: &Path) -> Vec<Entrant> {
    fs::write(folder.join("main.c"), PRINTF).unwrap();
    gcc(folder, &["-O2", "-g", "-c", "main.c"]);
    entrants(folder, "main.o", "c m nosys gcc")
}

/// Each file has the macros of the same headers, as the files of a project with a vendor's headers have.
fn debug_build(folder: &Path) -> Vec<Entrant> {
    const FILES: usize = 60;
    const HEADERS: &str = "elf errno fcntl inttypes limits math signal stdio stdlib string time unistd wchar";
    let mut objects = String::new();
    for file in 0..FILES {
        let mut text: String = HEADERS.split(' ').map(|header| format!("#include <{header}.h>\n")).collect();
        let _ = writeln!(text, "int f{}_0(int);", (file + 1) % FILES);
        for function in (0..40).rev() {
            let next =
                if function == 39 { format!("f{}_0", (file + 1) % FILES) } else { format!("f{file}_{}", function + 1) };
            let _ = writeln!(
                text,
                "int f{file}_{function}(int n) {{ printf(\"{function} %d\", n); return n ? {next}(n - 1) : 0; }}"
            );
        }
        if file == 0 {
            text += "int main(void) { return f0_0(9); }\n";
        }
        let name = format!("m{file}.c");
        fs::write(folder.join(&name), text).unwrap();
        gcc(folder, &["-Og", "-g3", "-ffunction-sections", "-fdata-sections", "-c", &name]);
        let _ = write!(objects, " m{file}.o");
    }
    entrants(folder, &objects, "c nosys gcc")
}

/// Nearly all of it is the debug information of libstdc++.
fn iostream(folder: &Path) -> Vec<Entrant> {
    fs::write(folder.join("main.cpp"), IOSTREAM).unwrap();
    gcc(folder, &["-g", "-ffunction-sections", "-c", "main.cpp"]);
    entrants(folder, "main.o", "stdc++ c m nosys gcc")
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
