//! ELF objects and archives as input, and what a link makes of them. These need no other tool.

mod support;

use support::elf::{archive, objects, refusal, words};
use support::{Scratch, hex, repository, stderr};

#[test]
fn an_object_links_to_the_same_bytes_as_its_source() {
    let user = ".syntax unified
        bl f; b.w f; beq.w f; b.n f; beq.n f
        movw r0, #:lower16:f; movt r0, #:upper16:f; movw r1, #:lower16:v-4; movt r1, #:upper16:v-4
        movw r2, #:lower16:f-.; movt r2, #:upper16:v-.
        movs r0, #:lower0_7:f; movs r0, #:lower8_15:v+3; movs r0, #:upper0_7:v; movs r0, #:upper8_15:v
        .word f, f + 1, v - 8, v - ., f - ., f(target1), f(target2), v(GOT), v(GOT_PREL), v(GOTOFF), v(sbrel)
        .short small - 1; .byte small + 1, 0";
    let definer = ".global f, v, small\n.thumb_func\nf: bx lr\n.set small, 100\n.data\n.word 0\nv: .word 1";
    let scratch = Scratch::new();
    objects(&scratch, "-a thumb2", &[("user.s", user), ("definer.s", definer)]);
    scratch.write(
        "map.ld",
        "SECTIONS { .text 0x8001000 : { *(.text) } .data 0x2034fffc : AT(0x8001100) { *(.data .got*) } }",
    );
    let link = |files: &str| hex(&scratch.run(&format!("wes -a thumb2 -T map.ld {files}")));
    assert_eq!(link("user.o definer.o"), link("user.s definer.s"));
    assert_eq!(link("user.o definer.s"), link("user.s definer.o"));
}

#[test]
fn libraries_give_what_is_needed_in_any_order() {
    let scratch = Scratch::new();
    let sources = [
        ("main.s", ".weak optional\n.comm shared, 4\n.word first, optional, assigned"),
        ("a.s", ".global first\nfirst: .word 0xa, second"),
        ("b.s", ".global second\nsecond: .word 0xb"),
        ("c.s", ".global optional, assigned\noptional: assigned: .word 0xc"),
        ("d.s", ".global shared\nshared: .word 0xd"),
    ];
    objects(&scratch, "-a thumb2", &sources);
    archive(&scratch, "lib/libone.a", &["a.o", "c.o"]);
    archive(&scratch, "lib/libtwo.a", &["b.o", "d.o"]);
    scratch.write(
        "map.ld",
        "assigned = 7; SECTIONS { .text : { main.o(.text) *libone.a:(.text) *:b.o(.text) *(.text) } }",
    );
    scratch.write("group.ld", "SEARCH_DIR(lib) GROUP(-lone libtwo.a)");
    for inputs in ["main.o lib/libone.a lib/libtwo.a", "-L lib libtwo.a libone.a main.s", "main.o -T group.ld"] {
        assert_eq!(words(&scratch.run(&format!("wes -T map.ld {inputs}"))), [12, 0, 7, 0xa, 20, 0xb, 0xd], "{inputs}");
    }
    assert_eq!(words(&scratch.run("wes --undefined second -T group.ld -a thumb2")), [0xb]);
}

#[test]
fn an_undefined_symbol_in_an_object_is_reported_at_its_source_line() {
    let scratch = Scratch::new();
    let compiled = ".file 1 \"src/main.c\"\n.loc 1 7\nnop\n.loc 1 9\nbl uart_int\n.loc 1 10\nnop";
    objects(&scratch, "-a thumb2", &[("main.s", compiled), ("uart.s", ".global uart_init\nuart_init: bx lr")]);
    let said = refusal(&scratch, "wes main.o uart.o");
    assert!(said.contains("src/main.c:9") && said.contains("did you mean `uart_init`?"), "{said}");
}

#[test]
fn files_that_cannot_be_linked_are_named() {
    let scratch = Scratch::new();
    objects(&scratch, "-a thumb2", &[("a.s", ".word b")]);
    let changed = |at: usize, byte: u8| {
        let mut bytes = scratch.read("a.o");
        bytes[at] = byte;
        bytes
    };
    let files = [
        (changed(18, 62), "not for 32-bit little-endian Arm"),
        (changed(16, 2), "linked already"),
        (scratch.read("a.o")[..100].into(), "damaged"),
    ];
    for (bytes, cause) in files {
        scratch.write("bad.o", bytes);
        let said = refusal(&scratch, "wes bad.o");
        assert!(said.contains("bad.o") && said.contains(cause), "{said}");
    }
}

#[test]
fn an_executable_loads_its_data_behind_its_code() {
    let scratch = Scratch::new();
    let examples = repository("examples/cortex-m");
    let inputs = format!("-L '{0}' -T mps2-an505.ld '{0}/start.s' '{0}/hello.s'", examples.display());
    let image = scratch.run(&format!("wes {inputs}"));
    let file = scratch.run(&format!("wes {inputs} -f elf -o -"));
    let header = words(&file[..52]);
    assert_eq!((header[4], header[6]), (40 << 16 | 2, words(&image)[1]), "type, machine and entry");
    let segments: Vec<_> =
        file[header[7] as usize..].chunks(32).take(header[11] as usize & 0xffff).map(words).collect();
    assert_eq!(segments.iter().map(|segment| segment[2]).collect::<Vec<_>>(), [0x1000_0000, 0x3800_0000]);
    for segment in segments {
        let [offset, load, size] = [1, 3, 4].map(|index| segment[index] as usize);
        assert_eq!(file[offset..][..size], image[load - 0x1000_0000..][..size]);
    }
}

#[test]
fn an_executable_needs_no_script() {
    let scratch = Scratch::new();
    scratch.write("a.s", "nop\n.global _start\n.thumb_func\n_start: b _start");
    scratch.run("wes -a thumb2 --org 0x8000 -f elf a.s");
    assert_eq!(words(&scratch.read("a.out"))[6], 0x8003);
}

#[test]
fn without_a_script_the_symbols_of_newlib_are_provided() {
    let scratch = Scratch::new();
    let source = ".word __init_array_start, __init_array_end, __bss_start__, end\n.bss\n.space 4
        .section .init_array\n.word 3\n.section .init_array.200\n.word 2\n.section .init_array.30\n.word 1";
    scratch.write("a.s", source);
    assert_eq!(words(&scratch.run("wes -a thumb2 a.s")), [16, 28, 28, 32, 1, 2, 3]);
}

#[test]
fn uf2_has_whole_pages_and_sectors_and_the_family_of_the_core() {
    let scratch = Scratch::new();
    scratch.write("a.s", ".word 1\n.data\n.word 2");
    scratch.write("map.ld", "SECTIONS { .text 0x10000004 : { *(.text) } .data 0x10002100 : { *(.data) } }");
    let choices = [("--mcpu cortex-m0plus", 0x56), ("--mcpu cortex-m33", 0x59), ("--uf2-family rp2350-arm-ns", 0x5b)];
    for (flag, family) in choices {
        let file = scratch.run(&format!("wes -a thumb2 -T map.ld -f uf2 {flag} a.s"));
        let blocks: Vec<_> = file.chunks(512).map(words).collect();
        assert_eq!(blocks.len(), 18);
        assert_eq!(
            blocks[0][..10],
            [0x0a32_4655, 0x9e5d_5157, 0x2000, 0x1000_0000, 256, 0, 18, 0xe48b_ff00 + family, 0, 1]
        );
        assert_eq!([3, 5, 8, 127].map(|index| blocks[17][index]), [0x1000_2100, 17, 2, 0x0ab1_6f30]);
    }
    assert!(refusal(&scratch, "wes -a thumb2 -T map.ld -f uf2 a.s").contains("--uf2-family"));
    assert!(refusal(&scratch, "wes -a thumb2 --mcpu cortex-m33 -f uf2 a.s").contains("0x10000000"));
    assert_eq!(scratch.run("wes -a thumb2 -T map.ld -f uf2 --uf2-family 0x57755a57 a.s").len(), 1024);
}

#[test]
fn llvm_mos_objects_link_as_those_of_ca65_do() {
    let user = ".p816\n.import routine, text\n.importzp pointer
        lda (pointer),y\nlda pointer+1\nlda #<(text+1)\nldx #>text\nldy #^text\njsr routine\nbrl routine
        lda f:text\n.dword text\n.bss\nspare: .res 3\n.data\n.addr spare";
    let definer = ".export routine, text\n.exportzp pointer\nroutine: rts\n.rodata\ntext: .byte 1, 2
        .zeropage\n.res 1\npointer: .res 2";
    let config =
        "MEMORY { ZP: start = $10, size = $10; RAM: start = $200, size = $10; ROM: start = $80f0, size = $100; }
        SEGMENTS { ZEROPAGE: load = ZP, type = zp; CODE: load = ROM; RODATA: load = ROM; DATA: load = ROM;
            BSS: load = RAM, type = bss; }";
    let scratch = Scratch::new();
    scratch.write("map.cfg", config);
    objects(&scratch, "-a 65816 -f elf", &[("user.s", user), ("definer.s", definer)]);
    archive(&scratch, "lib.a", &["definer.o"]);
    let link = |files: &str| hex(&scratch.run(&format!("wes -a 65816 -C map.cfg --deny-warnings {files}")));
    for files in ["user.o definer.o", "user.s definer.o", "user.o definer.s", "user.o lib.a"] {
        assert_eq!(link(files), link("user.s definer.s"), "{files}");
    }
}

/// Assembles `a.o` from `.inst` lines that end in a word `target`, and moves that word's relocation to the first
/// instruction, as one of another type.
fn object_with_relocation(scratch: &Scratch, instruction: &str, relocation: u8) {
    objects(scratch, "-a thumb2 --mcpu cortex-m4", &[("a.s", &format!("nop\n{instruction}\n.balign 8\n.word target"))]);
    let mut bytes = scratch.read("a.o");
    let table = words(&bytes[..52])[8] as usize;
    let headers: Vec<_> = bytes[table..].chunks(40).map(words).collect();
    let entry = headers.iter().find(|header| header[1] == 9).expect("a section of type SHT_REL")[4] as usize;
    bytes[entry] = 2;
    bytes[entry + 4] = relocation;
    scratch.write("a.o", bytes);
}

/// The four bytes at address 2, where an instruction has a relocation against `target`. `Err` has the message.
fn relocated(instruction: &str, relocation: u8, definition: &str) -> Result<String, String> {
    let scratch = Scratch::new();
    object_with_relocation(&scratch, instruction, relocation);
    scratch.write("b.s", format!(".global target\n{definition}"));
    let output = scratch.attempt("wes -a thumb2 --mcpu cortex-m4 a.o b.s");
    if output.status.success() { Ok(hex(&output.stdout[2..6])) } else { Err(stderr(&output)) }
}

/// A function at address 12.
const FUNCTION: &str = ".thumb_func\ntarget: bx lr";

#[test]
fn blx_in_an_object_becomes_bl() {
    assert_eq!(relocated(".inst.w 0xf7ffeffe", 10, FUNCTION).unwrap(), "00 f0 03 f8");
    assert_eq!(relocated(".inst.w 0xf7ffeffe", 10, "target: bx lr").unwrap(), "00 f0 03 f8");
}

#[test]
fn thm_pc12_relocation_links() {
    let load = ".inst.w 0xf85f0004";
    assert_eq!(relocated(load, 54, "target: .word 7").unwrap(), "df f8 08 00");
    assert_eq!(relocated(load, 54, "target = 1").unwrap(), "5f f8 03 00");
    assert_eq!(relocated(load, 54, "target = 4099").unwrap(), "df f8 ff 0f");
    assert!(relocated(load, 54, "target = 4100").unwrap_err().contains("the limit is 4095"));
}

#[test]
fn the_relocations_of_other_assemblers_link() {
    let variable = ".data\n.space 0x12344\ntarget: .word 7";
    let rows = [
        // ldr r0, [r1, #target]
        (7, ".inst.n 0x6808, 0", "target = 124", Some("c8 6f 00 00")),
        (7, ".inst.n 0x6808, 0", "target = 128", None),
        // ldr.n r0, target
        (11, ".inst.n 0x48ff, 0", "target: .word 7", Some("02 48 00 00")),
        (11, ".inst.n 0x48ff, 0", "target = 1024", Some("ff 48 00 00")),
        (11, ".inst.n 0x48ff, 0", "target = 1028", None),
        (11, ".inst.n 0x48ff, 0", "target = 14", None),
        // cbz r0, target
        (52, ".inst.n 0xb3f0, 0", FUNCTION, Some("18 b1 00 00")),
        (52, ".inst.n 0xb3f0, 0", "target = 132", Some("f8 b3 00 00")),
        (52, ".inst.n 0xb3f0, 0", "target = 134", None),
        // adr.w r0, target
        (53, ".inst.w 0xf2af0004", FUNCTION, Some("0f f2 09 00")),
        (53, ".inst.w 0xf2af0004", "target = 1", Some("af f2 03 00")),
        (53, ".inst.w 0xf2af0004", "target = 4099", Some("0f f6 ff 70")),
        (53, ".inst.w 0xf2af0004", "target = 4100", None),
        // Words without the Thumb bit.
        (55, ".word 2", FUNCTION, Some("0e 00 00 00")),
        (56, ".word 0", FUNCTION, Some("0a 00 00 00")),
        // movw and movt, from the static base.
        (87, ".inst.w 0xf2400001", variable, Some("42 f2 45 30")),
        (88, ".inst.w 0xf2c00000", variable, Some("c0 f2 01 00")),
        (89, ".inst.w 0xf2400000", ".data\n.space 0xffff\ntarget: .byte 7", Some("4f f6 ff 70")),
        (89, ".inst.w 0xf2400000", variable, None),
    ];
    for (relocation, instruction, definition, expected) in rows {
        let found = relocated(instruction, relocation, definition);
        assert_eq!(found.as_deref().ok(), expected, "type {relocation} with `{definition}`: {found:?}");
    }
}

#[test]
fn incompatible_attributes_are_reported() {
    // A tag, its values in two objects, and what the link says.
    let rows = [
        (18, 2, 4, "warning: the objects disagree on the size of wchar_t"),
        (18, 0, 4, ""),
        (26, 1, 2, "warning: the objects disagree on the size of enums"),
        (26, 1, 3, ""),
        (38, 1, 2, "error: the objects disagree on the format of 16-bit"),
        (38, 1, 0, ""),
        (14, 1, 2, "error: the objects disagree on the use of r9"),
        (14, 0, 1, "warning: the objects disagree on the use of r9"),
        (14, 3, 1, ""),
        (7, 77, 65, "warning: the objects disagree on the profile"),
        (6, 16, 13, "warning: a.o is for the ARMv8-M baseline"),
        (6, 12, 13, ""),
    ];
    let scratch = Scratch::new();
    for (tag, first, second, expected) in rows {
        let [first, second] = [first, second].map(|value| format!(".eabi_attribute {tag}, {value}\nnop"));
        objects(&scratch, "-a thumb2 --mcpu cortex-m4", &[("a.s", &first), ("b.s", &second)]);
        let said = stderr(&scratch.attempt("wes a.o b.o -o out"));
        assert!(said.starts_with(expected) && said.is_empty() == expected.is_empty(), "{first}, {second}: {said}");
    }
}

#[test]
fn a_symbol_from_the_command_line_wins_over_a_library_member() {
    let scratch = Scratch::new();
    let sources = [
        ("one.s", ".word limit"),
        ("both.s", ".word limit, other"),
        ("member.s", ".global limit, other\nlimit: other: .word 0xd"),
    ];
    objects(&scratch, "-a thumb2", &sources);
    archive(&scratch, "lib.a", &["member.o"]);
    assert_eq!(words(&scratch.run("wes -D limit=7 one.o lib.a")), [7]);
    assert_eq!(words(&scratch.run("wes -D limit=7 both.o lib.a")), [7, 8, 0xd]);
    assert_eq!(words(&scratch.run("wes -D limit=7 one.o member.o")), [4, 0xd]);
}

#[test]
fn an_object_may_not_lose_code_or_used_data() {
    let scratch = Scratch::new();
    let rows = [
        (".section .boot\nnop\n.text\nbx lr", "has code"),
        (".section .vectors\n.word 0x20001000, 1\n.text\nbx lr", "is needed by the CPU"),
        (".section .table\nsine: .word 5\n.text\nldr r0, =sine", "has data that the program uses"),
    ];
    for (source, cause) in rows {
        objects(&scratch, "-a thumb2", &[("a.s", source)]);
        let said = refusal(&scratch, "wes a.o");
        assert!(said.contains(cause) && said.contains("after the name in its `.section`"), "{said}");
    }
}

/// Links a word at each of some addresses.
fn uf2_of(family: &str, addresses: &[u32]) -> std::process::Output {
    let scratch = Scratch::new();
    let outputs: String = addresses.iter().map(|at| format!(".at{at:x} {at:#x} : {{ LONG(1) }}\n")).collect();
    scratch.write("map.ld", format!("SECTIONS {{ {outputs} }}"));
    scratch.attempt(&format!("wes -a thumb2 -T map.ld -f uf2 --uf2-family {family}"))
}

#[test]
fn uf2_with_both_flash_and_ram_is_refused() {
    for (family, ram) in [("rp2040", 0x2000_0000), ("rp2040", 0x1500_0000), ("rp2350-arm-s", 0x13ff_c000)] {
        assert!(stderr(&uf2_of(family, &[0x1000_0000, ram])).contains("loads only one"), "{family} {ram:#x}");
    }
    assert!(uf2_of("0x57755a57", &[0x1000_0000, 0x2000_0000]).status.success());
}

#[test]
fn uf2_stays_within_the_memories_of_its_chip() {
    let rows: [(&str, &[u32], bool); 13] = [
        ("rp2040", &[0x10ff_fffc], true),
        ("rp2040", &[0x1100_0000], false),
        ("rp2040", &[0x2004_1ffc], true),
        ("rp2040", &[0x2004_2000], false),
        ("rp2040", &[0x1500_3ffc, 0x2000_0000], true),
        ("rp2040", &[0x1500_4000, 0x2000_0000], false),
        ("rp2040", &[0x1500_0000], false),
        ("rp2040", &[], false),
        ("rp2350-arm-s", &[0x11ff_fffc], true),
        ("rp2350-arm-s", &[0x1200_0000], false),
        ("rp2350-arm-s", &[0x13ff_c000, 0x2008_1ffc], true),
        ("rp2350-arm-s", &[0x1500_0000], false),
        ("rp2350-arm-s", &[0x2008_2000], false),
    ];
    for (family, addresses, is_valid) in rows {
        let output = uf2_of(family, addresses);
        assert_eq!(output.status.code(), Some(i32::from(!is_valid)), "{family} {addresses:x?}: {}", stderr(&output));
    }
}

#[test]
fn uf2_for_the_ram_of_an_rp2040_starts_with_its_entry() {
    let scratch = Scratch::new();
    scratch.write("a.s", ".global first, _start\nfirst: b _start\n_start: b _start");
    let line = "wes -a thumb2 --mcpu cortex-m0plus --org 0x20000000 -f uf2 a.s";
    assert!(refusal(&scratch, line).contains("--entry-symbol"));
    assert_eq!(scratch.run(&format!("{line} --entry-symbol first")).len(), 512);
}

#[test]
fn linker_script_with_a_rule_for_each_function() {
    const FUNCTIONS: u32 = 5000;
    let scratch = Scratch::new();
    let rules: String = (0..FUNCTIONS).rev().map(|it| format!("*(.text.f{it} .text.f{it}.*)\n")).collect();
    scratch.write("map.ld", format!("SECTIONS {{ .text : {{ {rules} }} }}"));
    scratch.write("a.s", (0..FUNCTIONS).map(|it| format!(".section .text.f{it}\n.word {it}\n")).collect::<String>());
    assert!(words(&scratch.run("wes -a thumb2 -T map.ld a.s")).into_iter().eq((0..FUNCTIONS).rev()));
}

#[test]
fn a_declared_segment_holds_data_and_then_zeros() {
    let scratch = Scratch::new();
    scratch.write("in.s", ".data\n.word 1\n.bss\n.word 0, 0");
    scratch.write("map.ld", "PHDRS { ram PT_LOAD; } SECTIONS { .data 0x100 : { *(.data) } :ram .bss : { *(.bss) } }");
    let file = words(&scratch.run("wes -a thumb2 -T map.ld in.s -f elf -o -"));
    let [kind, offset, run, load, stored, size] = file[13..19] else { unreachable!() };
    assert_eq!([kind, run, load, stored, size, file[offset as usize / 4]], [1, 0x100, 0x100, 4, 12, 1]);
}
