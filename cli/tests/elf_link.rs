//! ELF objects and archives as input, and what a link makes of them. These need no other tool.

mod support;

use support::{Scratch, hex, repository, stderr};

/// An archive without an index.
fn archive(scratch: &Scratch, name: &str, members: &[&str]) {
    let mut bytes = b"!<arch>\n".to_vec();
    for member in members {
        let contents = scratch.read(member);
        bytes.extend(format!("{:16}{:32}{:<10}`\n", format!("{member}/"), "", contents.len()).bytes());
        bytes.extend(contents);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    scratch.write(name, bytes);
}

fn objects(scratch: &Scratch, flags: &str, sources: &[(&str, &str)]) {
    for (name, text) in sources {
        scratch.write(name, text);
        scratch.run(&format!("wes {flags} -c {name}"));
    }
}

fn refusal(scratch: &Scratch, line: &str) -> String {
    let output = scratch.attempt(line);
    assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
    stderr(&output)
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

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
        (b"!<thin>\n".into(), "thin archives"),
    ];
    for (bytes, cause) in files {
        scratch.write("bad.o", bytes);
        let said = refusal(&scratch, "wes bad.o");
        assert!(said.contains("bad.o") && said.contains(cause), "{said}");
    }
}

#[test]
fn an_executable_loads_its_data_behind_its_code() {
    let (scratch, examples) = (Scratch::new(), repository("examples/cortex-m"));
    let inputs = format!("-L '{0}' -T mps2-an505.ld '{0}/start.s' '{0}/hello.s'", examples.display());
    let (image, file) = (scratch.run(&format!("wes {inputs}")), scratch.run(&format!("wes {inputs} -f elf -o -")));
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
