//! llvm-mos objects, as LLVM's own reader sees them.

mod support;

use support::{Scratch, stderr};

const SOURCE: &str = ".p816
.import outside, unused
.importzp pointer
.export start, count
.zeropage
count: .res 2
.code
start: lda count+1
lda (pointer),y
lda #<(text+1)
high = >outside
ldx #high
ldy #^outside
jsr outside+2
brl outside
lda f:outside
.rodata
nop
text: .dword start
.org $1234
fixed: .word fixed
";

fn object(scratch: &Scratch) -> Vec<u8> {
    scratch.write("a.s", SOURCE);
    scratch.run("wes -a 65816 -c -f elf a.s");
    scratch.read("a.o")
}

/// The given columns of the rows of a table that start with a digit.
fn rows(scratch: &Scratch, flag: &str, columns: impl Fn(&[&str]) -> String) -> Vec<String> {
    let text = String::from_utf8(scratch.run(&format!("llvm-readelf {flag} a.o"))).unwrap();
    let is_row = |line: &&str| line.trim_start().starts_with(|first: char| first.is_ascii_digit());
    text.lines().filter(is_row).map(|line| columns(&line.split_whitespace().collect::<Vec<_>>())).collect()
}

#[test]
fn the_header_names_the_machine_and_the_cpu() {
    let bytes = object(&Scratch::new());
    assert_eq!(
        (&bytes[..6], &bytes[16..20], &bytes[36..40]),
        (&b"\x7fELF\x01\x01"[..], &[1, 0, 0x66, 0x19][..], &[0x2b, 1, 0, 0][..])
    );
}

#[test]
fn what_elf_cannot_carry_is_refused_at_its_line() {
    let scratch = Scratch::new();
    let lines = [
        ".word i + j",
        ".word i - j",
        ".word i - here",
        ".byte <(i - here)",
        ".word i * 2",
        ".word i >> 8",
        ".byte <i + 1",
        ".word .hiword(i)",
        ".dbyt i",
        ".word .bank(here)",
        ".assert i = 1, error",
        ".export alias = i",
        ".export sum = i + j",
        "first: .constructor first",
    ];
    for line in lines {
        scratch.write("a.s", format!(".import i, j\nhere: jmp (i)\n{line}\n"));
        let output = scratch.attempt("wes -a 6502 -x ca65 -c -f elf a.s");
        assert!(output.status.code() == Some(1) && stderr(&output).contains("a.s:3"), "{line}: {}", stderr(&output));
        scratch.run("wes -a 6502 -x ca65 -c a.s");
    }
}

#[test]
#[ignore = "needs llvm"]
fn relocations_and_symbols_are_those_of_the_specification() {
    let scratch = Scratch::new();
    object(&scratch);
    // The offset, the type, the target and the addend.
    let relocations = rows(&scratch, "-r", |row| format!("{} {} {}", &row[0][6..], &row[1][6..], row[4..].concat()));
    let expected = [
        "01 02 .zp+1",
        "03 02 pointer+0",
        "05 04 .rodata+2",
        "07 05 outside+0",
        "09 08 outside+0",
        "0b 03 outside+2",
        "0e 0c outside+0",
        "11 07 outside+0",
        "01 0d start+0",
    ];
    assert_eq!(relocations.iter().map(|row| row.replace("count", ".zp")).collect::<Vec<_>>(), expected);
    let symbols = rows(&scratch, "-s", |row| format!("{} {}", &row[1][4..], row[4..].join(" ")));
    for symbol in [
        "1234 LOCAL DEFAULT ABS fixed",
        "0000 GLOBAL DEFAULT [<other: 0x20>] UND pointer",
        "0000 GLOBAL DEFAULT 1 start",
    ] {
        assert!(symbols.iter().any(|row| row == symbol), "{symbol}: {symbols:?}");
    }
    assert!(symbols.iter().all(|row| !row.contains("unused") && !row.contains("CPU_")), "{symbols:?}");
    // Unlike ca65's, vasm's syntax lets a branch go to an import.
    scratch.write("a.s", " xref outside\n bne outside\n");
    scratch.run("wes -x vasm -c -f elf a.s");
    assert_eq!(rows(&scratch, "-r", |row| format!("{} {}", &row[1][6..], row[4..].concat())), ["06 outside+0"]);
}

const FLAT: &str = "MEMORY { R: start = 0, size = $100; } SEGMENTS { CODE: load = R; DATA: load = R; BSS: load = R; }";

#[test]
fn llvm_mos_object_asks_for_its_data_and_bss() {
    let scratch = Scratch::new();
    scratch.write("map.cfg", FLAT);
    let rows: [(&str, &[&str]); 6] = [
        (".data\n.byte 5\n.bss\n.res 1", &["copy_data", "zero_bss"]),
        (".data\n.bss\n.code\nnop", &[]),
        (" section .zp.data\n byte 5", &["copy_zp_data"]),
        (" section .zp.bss\n ds 1", &["zero_zp_bss"]),
        (" section .init_array\n word 5", &["init_array"]),
        (".importzp __rc0\nlda __rc0", &["init_stack"]),
    ];
    for (source, expected) in rows {
        scratch.write("a.s", source);
        let syntax = if source.starts_with(" section") { "vasm" } else { "ca65" };
        scratch.run(&format!("wes -x {syntax} -c -f elf a.s"));
        let text = scratch.text("a.o");
        let mut steps: Vec<_> = text.split('\0').filter_map(|name| name.strip_prefix("__do_")).collect();
        steps.sort_unstable();
        assert_eq!(steps, expected, "{source}");
    }
    // A link by a configuration does without them.
    scratch.write("a.s", ".data\n.byte 5");
    scratch.run("wes -x ca65 -c -f elf a.s");
    assert_eq!(scratch.run("wes -C map.cfg a.o"), [5]);
}

#[test]
fn llvm_mos_zero_page_of_the_huc6280() {
    let scratch = Scratch::new();
    scratch.write("a.s", ".importzp cell\nlda cell");
    let rows = [
        ("huc6280", 0x2010, Some(0x10)),
        ("huc6280", 0xf8_20ff, Some(0xff)),
        ("huc6280", 0x10, Some(0x10)),
        ("huc6280", 0x1fff, None),
        ("huc6280", 0x2100, None),
        ("6502", 0x1_00ff, Some(0xff)),
        ("6502", 0x100, None),
        ("6502", 0x2010, None),
    ];
    for (cpu, address, expected) in rows {
        scratch
            .write("map.cfg", format!("{FLAT} SYMBOLS {{ cell: type = export, value = {address}, addrsize = zp; }}"));
        scratch.run(&format!("wes -a {cpu} -x ca65 -c -f elf a.s"));
        let output = scratch.attempt("wes -C map.cfg a.o");
        assert_eq!(output.stdout.get(1).copied(), expected, "{cpu} {address:#x}: {}", stderr(&output));
    }
}
