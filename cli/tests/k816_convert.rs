//! `wes k816 convert` keeps the bytes of a program, and no K816 command replaces what a person wrote.

mod support;

use fastrand::Rng;
use support::{Scratch, hex, stderr};

/// The code starts just below a page boundary, so that a wrong high byte shows.
const CONFIG: &str = "MEMORY { ZP: start = $10, size = $f0; ROM: start = $80f0, size = $100000, fillval = $ee; }
SEGMENTS { ZEROPAGE: load = ZP, type = zp, optional = yes; CODE: load = ROM, align = 48;
           RODATA: load = ROM, align = 16, optional = yes; }";

/// Converts the modules `m0.s`, `m1.s` and so on, and checks that they link as before, without a warning.
fn convert_and_compare(modules: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("link.cfg", CONFIG);
    let names = |extension| (0..modules.len()).map(|index| format!("m{index}.{extension} ")).collect::<String>();
    for (index, source) in modules.iter().enumerate() {
        scratch.write(&format!("m{index}.s"), source);
    }
    let before = scratch.run(&format!("wes -a 6502 -x ca65 -C link.cfg {}", names("s")));
    scratch.run(&format!("wes k816 convert --check {}", names("s")));
    let after = scratch.run(&format!("wes --no-opt --deny-warnings -C link.cfg {}", names("kk")));
    assert_eq!(hex(&after), hex(&before), "{modules:?} became:\n{}", scratch.text("m0.kk"));
    scratch
}

#[test]
fn convert_keeps_an_odd_alignment() {
    let scratch = convert_and_compare(&[".byte 1\n.align 6\n.byte 2\n"]);
    let notes = stderr(&scratch.attempt("wes k816 convert --force m0.s"));
    assert!(notes.starts_with("m0.s:2: note: K816 aligns only to powers of two"), "{notes}");
}

#[test]
fn convert_keeps_an_alignment_that_has_a_fill_or_no_padding() {
    for aligned in
        [".align 8\n.byte 2\n", ".byte 2\n.align 8, $55\n.byte 3\n", ".word 1, 2\nlast: .align 4\n.word last\n"]
    {
        convert_and_compare(&[".byte 1\n", aligned]);
    }
}

#[test]
fn convert_keeps_a_low_byte_address() {
    let source = "cell = $20\n.proc one\nlda #1\nadc <cell\nrts\n.endproc\n.proc two\nldx <cell\nrts\n.endproc\n";
    convert_and_compare(&[source]);
    convert_and_compare(&["cell = $1234\nlda <cell\nldx >cell\nsta <(cell+1),x\nlda (<cell),y\nhere: lda <here\n"]);
}

#[test]
fn convert_takes_a_macro_named_as_a_65816_mnemonic() {
    convert_and_compare(&[".macro phx\ntxa\npha\n.endmacro\nphx\nrts\n"]);
}

#[test]
fn convert_finds_the_cpu_or_takes_it_from_the_command_line() {
    let scratch = Scratch::new();
    scratch.write("native.s", ".a16\nlda #$1234\nrtl\n");
    scratch.write("named.s", "; wes: -a w65c02s -x ca65\nsmb3 $12\n");
    scratch.write("either.s", ".ifp816\n.byte 16\n.else\n.byte 2\n.endif\n");
    scratch.run("wes k816 convert native.s");
    assert_eq!(hex(&scratch.run("wes --no-opt native.kk")), "a9 34 12 6b");
    scratch.run("wes k816 convert named.s");
    assert_eq!(hex(&scratch.run("wes --no-opt named.kk")), "b7 12");
    assert!(stderr(&scratch.attempt("wes k816 convert either.s")).contains("--cpu 65816"));
    assert_eq!(scratch.run("wes either.kk"), [2]);
    scratch.run("wes k816 convert --force --cpu 65816 either.s");
    assert_eq!(scratch.run("wes either.kk"), [16]);
}

#[test]
fn convert_lists_the_outputs_of_an_inline() {
    let source = ".macro plus n\nclc\nadc #n\n.endmacro\n.proc go\nlda #1\nplus 2\ntax\nrts\n.endproc\n";
    let unit = convert_and_compare(&[source]).text("m0.kk");
    assert!(unit.contains("inline plus (#n_1) -> a {") && unit.contains("plus #2 -> a"), "{unit}");
}

#[test]
fn convert_keeps_a_near_call_of_a_far_routine() {
    let routine = ".p816\n.export both\nboth: rtl\nuser: phk\njsr both\njsl both\nrts\n";
    convert_and_compare(&[routine, ".p816\n.import both\nphk\njsr both\njsl both\nrts\n"]);
}

#[test]
fn convert_keeps_space_that_is_reserved_among_the_code() {
    convert_and_compare(&["one: .res 1\nsta one\nsta two\nrts\ntwo: .res 2\n.res 1\n.rodata\n.byte 1\n.res 1\n"]);
}

#[test]
fn convert_keeps_a_jump_that_seems_to_arrive_at_another_width() {
    let source = ".p816\n.proc narrow\nlda #1\nrts\n.endproc\n.proc wide\nrep #$20\njmp narrow\n.endproc\n";
    assert!(convert_and_compare(&[source]).text("m0.kk").contains("jmp narrow"));
}

#[test]
fn convert_keeps_the_order_of_bytes_in_an_address() {
    convert_and_compare(&["here: .word 1\n.dbyt here, $1234, here + 1\n.dword here\n.faraddr here\n"]);
}

#[test]
fn convert_takes_a_routine_that_switches_on_one_path() {
    convert_and_compare(&[
        ".p816\n.proc some\nbcc :+\nrep #$20\n: rts\n.endproc\n.proc user\njsr some\nlda #1\nrts\n.endproc\n",
    ]);
}

#[test]
fn convert_of_many_macros() {
    let routine = |index| format!(".macro m{index} v\nlda #v\n.endmacro\n.proc p{index}\nm{index} 1\nrts\n.endproc\n");
    let unit = convert_and_compare(&[&(0..1_000).map(routine).collect::<String>()]).text("m0.kk");
    assert_eq!(unit.matches("inline m").count(), 1_000);
}

#[test]
fn convert_of_many_widths_that_nothing_explains() {
    convert_and_compare(&[&format!(".p816\n{}", "plp\n.a16\nlda #1\n.a8\nlda #2\n".repeat(1_000))]);
}

#[test]
fn the_rest_of_a_unit_with_an_error_is_right() {
    let scratch = Scratch::new();
    scratch.write(
        "a.s",
        "start: lda #1\nlda #<(start .mod 3)\ncell = 2 + 3 << 1\nldx #2 + 3 << 1\n.byte 7\n.byte <(start / 3)\n",
    );
    let notes = stderr(&scratch.attempt("wes k816 convert a.s"));
    assert_eq!(
        notes.lines().filter_map(|line| Some(line.split_once(": note:")?.0)).collect::<Vec<_>>(),
        ["a.s:2", "a.s:6"]
    );
    let mark = "#error \"not converted\"";
    scratch.write("a.kk", scratch.text("a.kk").replacen(mark, "lda #0", 1).replacen(mark, "0", 1));
    assert_eq!(hex(&scratch.run("wes --no-opt a.kk")), "a9 01 a9 00 a2 08 07 00");
}

#[test]
fn a_difference_without_a_note_fails_and_writes_nothing() {
    let scratch = Scratch::new();
    scratch.write("a.s", ".export huge\nhuge = 1 << 40 | 5\n");
    let output = scratch.attempt("wes k816 convert a.s");
    assert!(stderr(&output).contains("`huge` would not be exported with the same value"), "{}", stderr(&output));
    assert!(output.status.code() == Some(1) && !scratch.path("a.kk").exists());
}

fn random_expression(rng: &mut Rng, depth: u32) -> String {
    let leaves = ["start", "table", "other", "cell", "PORT", "3", "$101"];
    if depth == 0 {
        return rng.choice(leaves).unwrap().to_owned();
    }
    let inner = random_expression(rng, depth - 1);
    match rng.u8(..5) {
        0 => format!("{} {inner}", rng.choice(["<", ">", "^", "~", "-"]).unwrap()),
        1 => format!("({inner} {} {})", rng.choice(["<<", ">>", "/"]).unwrap(), rng.choice([1, 2, 4]).unwrap()),
        2 => format!(".{}({inner})", rng.choice(["lobyte", "hibyte", "loword"]).unwrap()),
        _ => format!("{inner} {} {}", rng.choice(["+", "-", "*", "&", "|", "^"]).unwrap(), rng.choice(leaves).unwrap()),
    }
}

#[test]
fn random_expressions_keep_their_values() {
    let shapes = [
        "lda #<(E)",
        "ldx #>(E)",
        "lda <(E)",
        "sta a:.loword(E),x",
        "jmp .loword(E)",
        ".byte ^(E)",
        ".word .loword(E)",
    ];
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut source = "PORT = $d020\n.import other\n.zeropage\ncell: .res 2\n.code\nstart:\n".to_owned();
        for _ in 0..30 {
            let depth = rng.u32(..4);
            source += &rng.choice(shapes).unwrap().replace('E', &random_expression(&mut rng, depth));
            source.push('\n');
        }
        source += ".rodata\ntable: .byte 1\n";
        convert_and_compare(&[&source, ".export other\nother: rts\n"]);
    }
}

#[test]
fn k816_compile_spares_the_source_that_was_converted() {
    let scratch = Scratch::new();
    let source = "; by hand\n.proc p\n  lda #1\n  rts\n.endproc\n";
    scratch.write("a.s", source);
    scratch.run("wes k816 convert a.s");
    let refusal = scratch.attempt("wes k816 compile a.kk --create-dep a.d");
    assert!(refusal.status.code() == Some(1) && stderr(&refusal).contains("-o a.s"), "{}", stderr(&refusal));
    assert!(scratch.text("a.s") == source && !scratch.path("a.d").exists());

    scratch.run("wes k816 compile a.kk -o a.s");
    scratch.write("a.kk", "func rebuilt { }\n");
    scratch.run("wes k816 compile a.kk");
    assert!(scratch.text("a.s").contains("rebuilt:"));
}

#[test]
fn bind_of_many_exports() {
    const COUNT: usize = 2_000;
    let scratch = Scratch::new();
    let exporter = |index| format!(".export e{index}\ne{index}: rts\n.struct s{index}\nfield .word\n.endstruct\n");
    scratch.write("a.s", (0..COUNT).map(exporter).collect::<String>());
    scratch.write("b.s", (0..COUNT).map(|index| format!(".import e{index}\n.dword e{index}\n")).collect::<String>());
    scratch.write("link.cfg", CONFIG);
    scratch.run("wes -x ca65 -g -C link.cfg --dbgfile dbg -o out a.s b.s");
    let bind = |line| String::from_utf8(scratch.run(line)).unwrap();
    assert_eq!(bind("wes k816 bind dbg").matches("\nextern func e").count(), COUNT);
    assert_eq!(bind("wes k816 bind --layouts dbg").matches(".field :word").count(), COUNT);
}

#[cfg(unix)]
fn linked_folder() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("real/src/keep", "");
    std::os::unix::fs::symlink("real/src", scratch.path("src")).unwrap();
    scratch
}

#[test]
#[cfg(unix)]
fn k816_import_follows_a_linked_folder() {
    let scratch = linked_folder();
    scratch.write("real/board.k816", "import \"src/m.k816\"\nconst K = 1\n");
    scratch.write("real/font.bin", [3]);
    scratch.write("board.k816", "const K = 2\n");
    scratch.write("font.bin", [4]);
    scratch.write("real/src/m.k816", "import \"../board.k816\"\nmain { a = K }\nbinary font = \"../font.bin\"\n");
    assert_eq!(hex(&scratch.run("wes src/m.k816")), "a9 01 60 03");
}

#[test]
#[cfg(unix)]
fn a_unit_converted_in_a_linked_folder_finds_its_imports() {
    let scratch = linked_folder();
    scratch.write("real/board.inc", "K = 1\n");
    scratch.write("real/src/m.s", ".include \"../board.inc\"\nlda #K\n");
    scratch.run("wes k816 convert src/m.s");
    assert_eq!(hex(&scratch.run("wes --no-opt src/m.kk")), "a9 01");
}

#[test]
#[cfg(unix)]
fn notes_escape_control_characters() {
    let scratch = Scratch::new();
    scratch.write("m\x1b.s", ".macro m\nnop\n.endmacro\nm\n");
    let notes = stderr(&scratch.attempt("wes k816 convert m\x1b.s"));
    assert!(notes.contains("note:") && !notes.contains('\x1b'), "{notes:?}");
}
