//! K816's own command line, its examples, and its agreement with ca65 and ld65.

mod support;

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use serde::Deserialize;
use support::{Scratch, repository, stderr};
use wes::k816::analysis::{SymbolKind, analyze};
use wes::k816::{Product, Reader, Settings};
use wes::{Destination, MemoryFiles, SourceFile};

#[derive(Deserialize)]
struct Cases {
    #[serde(default)]
    args: String,
    case: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    args: Option<String>,
    file: String,
    source: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    hex: Option<String>,
}

fn cases() -> Vec<Case> {
    let read = |name| {
        let Cases { args, case } =
            toml::from_str(&fs::read_to_string(repository(&format!("cli/tests/cases/{name}.toml"))).unwrap()).unwrap();
        case.into_iter().map(move |case| Case { args: case.args.clone().or(Some(args.clone())), ..case })
    };
    ["k816", "k816-extensions"].into_iter().flat_map(read).collect()
}

fn monitor() -> Scratch {
    let scratch = Scratch::new();
    for entry in fs::read_dir(repository("examples/k816/monitor")).unwrap().map(Result::unwrap) {
        scratch.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    scratch
}

fn printed(scratch: &Scratch, line: &str) -> String {
    String::from_utf8(scratch.run(line)).unwrap()
}

const FLAT: &str = "MEMORY { ZP: start = 0, size = $100; ROM: start = $8000, size = $8000, file = %O; }
SEGMENTS { ZEROPAGE: load = ZP, type = zp; CODE: load = ROM, type = ro, align = $100; }";

/// `prefix` is what goes before `ca65` and `ld65`.
fn compiled_cases_give_their_bytes(prefix: &str) {
    let is_one_segment = |case: &Case| {
        !case.source.contains("segment")
            && !case.args.as_ref().is_some_and(|args| args.contains("0x8001") || args.contains(".s"))
    };
    for case in cases().iter().filter(|case| case.hex.is_some() && is_one_segment(case)) {
        let scratch = Scratch::new();
        case.files.iter().chain([(&case.file, &case.source)]).for_each(|(name, text)| scratch.write(name, text));
        scratch.write("flat.cfg", FLAT);
        let options = case.args.as_ref().unwrap().split("--org 0x8000").last().unwrap();
        scratch.run(&format!("wes k816 compile {options} -o out.s {}", case.file));
        for line in ["ca65 -g out.s -o out.o", "ld65 -C flat.cfg out.o -o out.bin"] {
            let output = scratch.attempt(&format!("{prefix} {line}"));
            assert!(
                output.status.success() && output.stderr.is_empty(),
                "{}: {}{}",
                case.name,
                stderr(&output),
                scratch.text("out.s")
            );
        }
        assert_eq!(Some(support::hex(&scratch.read("out.bin"))), case.hex, "{}", case.name);
    }
}

#[test]
fn compiled_source_gives_the_one_step_image() {
    compiled_cases_give_their_bytes("wes");
}

#[test]
#[ignore = "needs ca65 and ld65"]
fn the_real_tools_agree() {
    compiled_cases_give_their_bytes("");
    let scratch = monitor();
    for unit in ["main", "serial"] {
        scratch.run(&format!("wes k816 compile {unit}.k816"));
    }
    ["main", "serial", "startup"].iter().for_each(|unit| drop(scratch.run(&format!("ca65 --cpu 65816 {unit}.s"))));
    scratch.run("ld65 -C map.cfg main.o serial.o startup.o -o ld65.bin");
    assert!(scratch.read("ld65.bin") == scratch.run("wes main.k816 serial.k816 startup.s -C map.cfg"));
}

#[test]
fn the_examples_build_without_a_word_and_are_formatted() {
    let scratch = monitor();
    let whole = scratch.run("wes --deny-warnings main.k816 serial.k816 startup.s -C map.cfg");
    scratch.run("wes -c -g main.k816 serial.k816 startup.s");
    assert!(whole == scratch.run("wes main.o serial.o startup.o -C map.cfg --dbgfile out.dbg"));
    assert!(scratch.text("out.dbg").contains("name=\"serial.k816\""));
    for name in ["hello", "tables"] {
        scratch.write(&format!("{name}.k816"), fs::read(repository(&format!("examples/k816/{name}.k816"))).unwrap());
        scratch.run(&format!("wes --deny-warnings {name}.k816 --org 0x8000"));
    }
    scratch.run("wes k816 fmt --check main.k816 serial.k816 board.k816 hello.k816 tables.k816");
}

#[test]
fn the_make_rule_names_imports_and_binary_files() {
    let scratch = Scratch::new();
    scratch.write("main.k816", "import \"lib/one.k816\"\nbinary font = \"font.bin\"\n");
    scratch.write("lib/one.k816", "import \"two.k816\"\n");
    scratch.write("lib/two.k816", "import \"../main.k816\"\n");
    scratch.write("font.bin", "");
    scratch.run("wes k816 compile main.k816 --create-dep a.d --create-full-dep b.d --dep-target main.o");
    assert!(scratch.text("a.d").starts_with("main.o: main.k816 font.bin lib/one.k816 lib/two.k816\n"));
    assert_eq!(scratch.text("a.d"), scratch.text("b.d"));
    assert!(scratch.text("main.s").contains(".setcpu \"65816\""));
}

#[test]
fn a_failed_compilation_writes_nothing_and_speaks_the_chosen_format() {
    let scratch = Scratch::new();
    scratch.write("bad.k816", "func g { a = 1 }\n");
    let compact = scratch.attempt("wes k816 compile --message-format compact bad.k816");
    assert!(compact.status.code() == Some(1) && stderr(&compact).starts_with("bad.k816:1:10: error[K816-E0104]: "));
    let json: serde_json::Value =
        serde_json::from_slice(&scratch.attempt("wes k816 emit-ir --message-format json bad.k816").stderr).unwrap();
    assert_eq!(json["code"], "K816-E0104");
    assert!(!scratch.path("bad.s").exists());
}

#[test]
fn the_listing_and_link_errors_show_k816_lines() {
    let scratch = Scratch::new();
    scratch.write("main.k816", "// Note\nmain {\n    x = a = 1;\n    * 20\n}\n");
    let listing = printed(&scratch, "wes main.k816 --org 0x8000 -o out -l -");
    assert!(
        listing.contains("1  // Note")
            && listing.lines().any(|line| line.contains("a9 01") && line.ends_with("3      x = a = 1;")),
        "{listing}"
    );
    scratch.write("small.cfg", FLAT.replace("size = $8000", "size = 8"));
    let overflow = stderr(&scratch.attempt("wes main.k816 -C small.cfg -o out"));
    assert!(overflow.contains("main.k816:4"), "{overflow}");
}

#[test]
fn formatting_changes_only_the_margins() {
    let before = "\u{feff}const A1 = 1,\r\nB1  = 2  \r\n  var t[\r\n.a // one\r\n   // two\r\n]\r\nmain {\r\n\tif c {\r\n/* as\r\n  is */\r\n} else { nop }\r\n\r\n  }\r\n\r\n";
    let after = "\u{feff}const A1 = 1,\r\n      B1  = 2\r\nvar t[\r\n    .a // one\r\n       // two\r\n]\r\nmain {\r\n    if c {\r\n        /* as\r\n  is */\r\n    } else { nop }\r\n\r\n}\r\n";
    assert_eq!(String::from_utf8(wes::k816::format(before.as_bytes()).unwrap()).unwrap(), after);
    let scratch = Scratch::new();
    scratch.write("open.k816", "  main {");
    assert_eq!(scratch.attempt("wes k816 fmt open.k816").status.code(), Some(1));
    assert_eq!(scratch.text("open.k816"), "  main {");
    for case in cases() {
        let Some(once) = wes::k816::format(case.source.as_bytes()) else { continue };
        assert_eq!(wes::k816::format(&once).as_ref(), Some(&once), "{}", case.name);
        assert!(
            str::from_utf8(&once).unwrap().lines().map(str::trim).eq(case.source.trim_end().lines().map(str::trim)),
            "{}",
            case.name
        );
    }
}

#[test]
fn names_are_found_by_scope_in_half_typed_source() {
    let text =
        "import \"lib.k816\"\nfunc one { .top: a = foes[1].life; goto .top }\nfunc two { .top: goto .top\n a = \n";
    let mut files = MemoryFiles::default();
    files.insert("lib.k816", "var foes[ .pos :word, .life ] * 2 = $0200\n");
    let analysis = analyze(
        &SourceFile { path: "main.k816".into(), text: text.as_bytes().to_vec().into() },
        &files,
        &Settings::default(),
    );
    let at = |offset: usize| {
        analysis.occurrences.iter().find(|one| one.file == 0 && one.range.start == offset).unwrap().symbol
    };
    let tops: Vec<_> = text.match_indices("top").map(|(offset, _)| at(offset)).collect();
    assert!(tops[0] == tops[1] && tops[2] == tops[3] && tops[0] != tops[2]);
    let life = &analysis.symbols[at(text.find("life").unwrap())];
    assert_eq!((life.kind, life.file, &*life.description), (SymbolKind::Field, 1, ".life, 1 byte at offset 2"));
}

#[test]
fn damaged_source_never_panics() {
    let cases = cases();
    let mut rng = Rng::with_seed(1);
    let sources: Vec<_> = cases
        .iter()
        .map(|case| case.source.as_bytes())
        .filter(|source| !source.windows(5).any(|word| word == b"65536" || word == b"while"))
        .collect();
    for _ in 0..std::env::var("SEEDS").map_or(4_000, |count| count.parse().unwrap()) {
        let mut text = sources[rng.usize(..sources.len())].to_vec();
        for _ in 0..rng.usize(1..4) {
            let other = sources[rng.usize(..sources.len())];
            let at = rng.usize(..=text.len());
            let from = rng.usize(..other.len());
            text.splice(
                at..text.len().min(at + rng.usize(..4)),
                other[from..other.len().min(from + rng.usize(..12))].iter().copied(),
            );
        }
        let source =
            SourceFile { path: ["in.k816", "in.k65"][usize::from(rng.u8(..8) == 0)].into(), text: text.into() };
        let outcome = std::panic::catch_unwind(|| {
            let files = MemoryFiles::default();
            let settings = Settings::default();
            analyze(&source, &files, &settings);
            wes::k816::format(&source.text);
            let failure = wes::k816::compile(
                &source,
                &settings,
                Product::Source(Reader::File),
                Destination::StandardOutput,
                &files,
            )
            .err();
            assert!(failure.is_none_or(|failure| {
                failure.reports().iter().any(|report| report.is_error() && report.place.is_some())
            }));
            let _ = wes::build(std::slice::from_ref(&source), &wes::Options::default(), &files);
        });
        assert!(outcome.is_ok(), "{}", String::from_utf8_lossy(&source.text));
    }
}

const HARDWARE: &str = ".struct Sprite\n  xpos .word\n  tile .byte\n.endstruct
.struct Uart\n  .org $5000\n  status .byte\n  rate .word\n.endstruct
PORT = $6000 ; the lamps\nMASK = %1010 | 1
.macro store16 value, place\n  lda #value\n  sta place\n.endmacro\n";

const FIRST: &str = ".p816\n.include \"hardware.inc\"\n.import wait, table\n.importzp SPEED\n.export start
.zeropage\ncount: .res 2\n.code
; Where it all begins.
.proc start\n  rep #$30\n  .a16\n  .i16\n  store16 $1234, PORT\n  store16 MASK, count\n  ldx #Sprite::tile
@again:\n  lda f:table,x\n  beq :+\n  jsl wait\n: dex\n  bne @again\n  plp\n  .a8\n  lda #<table\n  tax\n  ldy #SPEED\n  mvn #1,#2
loop: jmp loop\n.endproc\nirq:\n  .a16\n  lda #1\n  rti\n";

const SECOND: &str = ".p816\n.include \"hardware.inc\"\n.export wait, table, spare\n.exportzp SPEED = 3\n.import start
.a8\nwait: lda a:$12\nloop: bit PORT\n  bpl loop\n  rtl\nspare: bcc :+\n  inx\n  jmp :++\n: dex\n: sep #$20\n  lda #1\n  rep #$20\n  inc a\n  sep #$20\n  nop\n  rep #$20\n  rts
.rodata\ntable: .word start, table+2\n  .asciiz \"a\\b\"\n  .byte >start, MASK\n  .faraddr wait\n";

fn two_modules() -> Scratch {
    let scratch = monitor();
    [("hardware.inc", HARDWARE), ("first.s", FIRST), ("second.s", SECOND)]
        .iter()
        .for_each(|(name, text)| scratch.write(name, text));
    scratch.write("map.cfg", scratch.text("map.cfg").replace("start = $FFFC", "optional = yes"));
    scratch
}

#[test]
fn converted_modules_give_the_same_bytes() {
    let scratch = two_modules();
    scratch.run("wes k816 convert --check --out-dir new first.s second.s");
    let first = scratch.text("new/first.kk");
    let hardware = scratch.text("new/hardware.kk");
    let converted = scratch.run("wes --no-opt --deny-warnings new/first.kk new/second.kk -C map.cfg");
    assert!(scratch.run("wes -a 65816 first.s second.s -C map.cfg") == converted, "{first}");
    for text in [
        "import \"hardware.kk\"",
        "extern far func wait",
        "var dp count[2]",
        "// Where it all begins.",
        "store16 #MASK, #count",
        "loop {",
        "if != {",
        "#Sprite.tile:offsetof",
        "#&<table",
    ] {
        assert!(first.contains(text), "`{text}` is not in:\n{first}");
    }
    assert!(
        hardware.contains("var PORT = $6000")
            && hardware.contains("// the lamps")
            && hardware.contains("const MASK = %1010 | 1"),
        "{hardware}"
    );
    let second = scratch.text("new/second.kk");
    assert!(second.contains("} else {") && second.contains("@a8 {\n        nop\n    }"), "{second}");
    assert!(stderr(&scratch.attempt("wes k816 convert --out-dir new first.s")).contains("--force"));
}

#[test]
fn what_cannot_be_converted_is_noted_and_stops_the_build() {
    let scratch = Scratch::new();
    scratch.write("odd.s", ".import size\n.word size / 3\n");
    let output = scratch.attempt("wes k816 convert --check odd.s");
    assert!(output.status.code() == Some(1) && stderr(&output).starts_with("odd.s:2: note: "), "{}", stderr(&output));
    assert!(scratch.text("odd.kk").contains("// .word size / 3"));
}

#[test]
fn bind_declares_what_modules_share() {
    let scratch = two_modules();
    scratch.write("lib.k816", "func helper { }\n");
    scratch.write("third.s", ".import helper\njsr helper\n");
    scratch.run("wes -a 65816 first.s second.s third.s lib.k816 -C map.cfg -o out --dbgfile out.dbg");
    let bind = |options: &str| printed(&scratch, &format!("wes k816 bind {options} out.dbg"));
    let all = bind("");
    for line in [
        "import \"lib.k816\"",
        "extern func start",
        "extern func wait // nearby: .a8",
        "extern var table",
        "extern const SPEED:byte",
    ] {
        assert!(all.contains(line), "`{line}` is not in:\n{all}");
    }
    assert!(!all.contains("spare") && bind("--all").contains("extern func spare"), "{}", bind("--all"));
    assert!(bind("--for second.s").contains("start") && !bind("--for second.s").contains("wait"));
    let layouts = bind("--layouts");
    assert!(
        layouts.contains("abstract var Sprite[\n    .xpos :word\n    .tile :byte\n]")
            && layouts.contains(".rate :word\n] = $5000"),
        "{layouts}"
    );
    assert!(bind("--layouts --flat").contains("var Uart_rate:word = $5001"));
    scratch.write("bound.k816", all + &layouts);
    scratch.run("wes k816 compile bound.k816");
}

#[test]
fn extension_in_capitals_implies_k816() {
    let scratch = Scratch::new();
    scratch.write("A.K816", "main { x++ }\n");
    scratch.write("b.k816", "main { x++ }\n");
    assert_eq!(scratch.run("wes A.K816"), scratch.run("wes b.k816"));
}
