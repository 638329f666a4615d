//! The Cortex-M examples under QEMU, in gdb, and beside GNU ld.

mod support;

use std::collections::BTreeSet;

use support::elf::{assert_qemu_prints, example};
use support::{Scratch, stderr};

const HARD_M4: &str = "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16";
const ORBIT: &str = "One orbit takes 92.578 minutes: 5681 a year\n";

fn text(scratch: &Scratch, line: &str) -> String {
    String::from_utf8(scratch.run(line)).unwrap()
}

/// Compiles `orbit.o`, and returns the libraries that it needs.
fn compile(scratch: &Scratch, flags: &str) -> String {
    scratch.run(&format!("arm-none-eabi-gcc -mthumb {flags} -O2 -g -ffunction-sections -c orbit.c"));
    let path = |name| text(scratch, &format!("arm-none-eabi-gcc -mthumb {flags} -print-file-name=lib{name}.a"));
    ["c", "m", "nosys", "gcc"].map(path).concat()
}

fn assert_prints(scratch: &Scratch, board: &str, expected: &str) {
    assert_qemu_prints(scratch, &format!("-M {board} -kernel app.elf"), expected);
}

#[test]
#[ignore = "needs QEMU"]
fn assembly_runs_on_every_board() {
    let scratch = example("cortex-m");
    for board in ["microbit", "mps2-an386", "mps2-an505"] {
        scratch.run(&format!("wes -T {board}.ld --deny-warnings -f elf -o app.elf start.s hello.s"));
        assert_prints(&scratch, board, "Hello from RAM\n");
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc, newlib and QEMU"]
fn c_runs_with_either_float_abi() {
    let builds = [
        ("microbit", "-mcpu=cortex-m0"),
        ("mps2-an386", "-mcpu=cortex-m4 -mpure-code -gz=zlib"),
        ("mps2-an386", HARD_M4),
        ("mps2-an505", "-mcpu=cortex-m33 -mfloat-abi=softfp -funwind-tables -g3"),
        ("mps2-an505", "-mcpu=cortex-m33 -mfloat-abi=hard"),
    ];
    for (board, flags) in builds {
        let scratch = example("cortex-m");
        let libraries = compile(&scratch, flags);
        scratch.run(&format!("wes -T {board}.ld --gc-sections -f elf -o app.elf start.s orbit.o {libraries}"));
        assert_prints(&scratch, board, ORBIT);
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc, newlib and gdb-multiarch"]
fn gdb_shows_the_lines_of_c_and_of_assembly() {
    let scratch = example("cortex-m");
    let libraries = compile(&scratch, HARD_M4);
    scratch.run(&format!("wes -T mps2-an386.ld --gc-sections -g -f elf -o app.elf start.s orbit.o {libraries}"));
    let said =
        text(&scratch, "gdb-multiarch -batch -ex 'list *reset' -ex 'list *period' -ex 'info line printf' app.elf");
    for part in ["start.s:", "ldr r0, =CPACR", "orbit.c:", "return 2 * M_PI", "stdio/printf.c"] {
        assert!(said.contains(part), "{said}");
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc, newlib and GNU ld"]
fn symbols_land_where_gnu_ld_puts_them() {
    for (flags, option) in [("-mcpu=cortex-m0 -funwind-tables", ""), (HARD_M4, "--gc-sections")] {
        let scratch = example("cortex-m");
        let libraries = compile(&scratch, flags);
        scratch.run(&format!("arm-none-eabi-gcc -mthumb {flags} -c start.s"));
        let inputs = format!("{option} -T mps2-an386.ld start.o orbit.o");
        scratch.run(&format!("wes -f elf -o wes.elf {inputs} {libraries}"));
        scratch.run(&format!("arm-none-eabi-ld -o gnu.elf {inputs} --start-group {libraries} --end-group"));
        let without_class = |line: &str| line.split(' ').filter(|word| word.len() > 1).collect::<Vec<_>>().join(" ");
        let symbols = |file: &str| -> BTreeSet<String> {
            let table = text(&scratch, &format!("arm-none-eabi-nm --defined-only --print-size {file}"));
            table.lines().map(without_class).collect()
        };
        let own = symbols("wes.elf");
        let gnu = symbols("gnu.elf");
        assert!(own.len() > 200 && own == gnu, "{:#?}", own.symmetric_difference(&gnu).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs arm-none-eabi-gcc and newlib"]
fn the_wrong_libraries_are_refused() {
    let scratch = example("cortex-m");
    let soft = compile(&scratch, "-mcpu=cortex-m4");
    let a32 = text(&scratch, "arm-none-eabi-gcc -print-file-name=libc.a");
    compile(&scratch, HARD_M4);
    for (libraries, cause) in [(soft, "float ABIs differ"), (a32, "runs only Thumb")] {
        let output = scratch.attempt(&format!("wes -T mps2-an386.ld -o app.bin start.s orbit.o {libraries}"));
        assert!(output.status.code() == Some(1) && stderr(&output).contains(cause), "{}", stderr(&output));
    }
}
