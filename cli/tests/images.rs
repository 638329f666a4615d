//! ROM images: their formats as other tools read them, and cutting them into chips.

mod support;

use fastrand::Rng;
use support::Scratch;

/// Blocks of random bytes and runs, with gaps between, from `start` on.
fn scattered(scratch: &Scratch, seed: u64, start: u32) {
    let (mut rng, mut source, mut address) = (Rng::with_seed(seed), String::new(), start);
    for _ in 0..rng.u32(1..6) {
        let bytes: Vec<String> = (0..rng.u32(1..200)).map(|_| rng.u8(..).to_string()).collect();
        source += &format!(" .org {address}\n .byte {}\n .ds 40, {}\n", bytes.join(","), rng.u8(..));
        address += bytes.len() as u32 + 40 + rng.u32(..300);
    }
    scratch.write("rom.s", source);
    scratch.write("wide.toml", "schema = 1\nname = 'wide'\naddress_bits = 32\n");
}

#[test]
#[ignore = "needs srecord"]
fn srecord_reads_the_same_image_back() {
    for (seed, start) in [(1, 0), (2, 0x8000), (3, 0xff90), (4, 0xff_ffc0), (5, 0x2000_0000)] {
        let scratch = Scratch::new();
        scattered(&scratch, seed, start);
        let expected = scratch.run("wes -a wide.toml -x vasm rom.s");
        for (format, reader, offset) in [
            ("ihex", "-intel", start),
            ("srec", "-motorola", start),
            ("logisim", "-logisim", 0),
            ("readmemh", "-vmem", 0),
        ] {
            scratch.run(&format!("wes -a wide.toml -x vasm rom.s -f {format} -o rom.txt"));
            scratch.run(&format!("srec_cat rom.txt {reader} -offset -{offset} -o back.bin -binary"));
            assert!(scratch.read("back.bin") == expected, "{format} from {start:#x}");
        }
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_c_compiler_takes_the_array_whatever_the_file_is_called() {
    let scratch = Scratch::new();
    scattered(&scratch, 7, 0x8000);
    for (file, name) in [("rom.h", "rom"), ("2 a-b*.h", "rom2_a_b_"), ("int.h", "int")] {
        scratch.run(&format!("wes -x vasm rom.s -f c -o '{file}'"));
        let body = format!(
            "return fwrite({name}_data, 1, {name}_size, stdout) != sizeof {name}_data || {name}_base != 0x8000;"
        );
        scratch.write("main.c", format!("#include <stdio.h>\n#include \"{file}\"\nint main(void) {{ {body} }}\n"));
        scratch.run("cc -std=c89 -pedantic -Wall -Werror main.c -o main");
        assert!(scratch.run(&scratch.path("main").display().to_string()) == scratch.run("wes -x vasm rom.s"));
    }
}

#[test]
fn lanes_and_chips_are_numbered_by_address_and_then_by_lane() {
    let scratch = Scratch::new();
    scratch.write("rom.asm", "0, 1, 2, 3, 4, 5, 6");
    let parts = |options: &str, count: usize| {
        scratch.run(&format!("wes rom.asm --fill 0xff {options} -o part.bin"));
        (0..count).map(|index| scratch.read(&format!("part.{index}.bin"))).collect::<Vec<_>>()
    };
    assert_eq!(parts("--lanes 2", 2), [[0, 2, 4, 6], [1, 3, 5, 0xff]]);
    assert_eq!(parts("--chip-size 3", 3), [[0, 1, 2], [3, 4, 5], [6, 0xff, 0xff]]);
    assert_eq!(parts("--lanes 2 --chip-size 2", 4), [[0, 2], [1, 3], [4, 6], [5, 0xff]]);
    assert!(!scratch.path("part.bin").exists() && !scratch.path("part.4.bin").exists());
}

#[test]
#[ignore = "needs make"]
fn make_follows_a_rule_whose_names_are_awkward() {
    let (scratch, name) = (Scratch::new(), "a b#$(x)%:c.inc");
    scratch.write("rom.asm", format!(".include \"{name}\"\n"));
    scratch.write(name, "1\n");
    scratch.write("Makefile", "rom.bin:\n\ttouch $@\n-include rom.d\n");
    scratch.run("wes rom.asm -o rom.bin --create-dep rom.d");
    assert!(scratch.attempt("make -q rom.bin").status.success());
    scratch.run(&format!("touch -d tomorrow '{name}'"));
    assert_eq!(scratch.attempt("make -q rom.bin").status.code(), Some(1));
    std::fs::remove_file(scratch.path(name)).unwrap();
    scratch.run("make rom.bin");
}
