//! What the flags do to the bytes.

use crate::support::elf::{archive, refusal, words};
use crate::support::{Scratch, hex, stderr};
use crate::{assert_has, project};

const START: (&str, &str) = ("main", ".global start\nstart: .word value");
const MEMBERS: [(&str, &str); 2] =
    [("used", ".global value\nvalue: .word 1"), ("spare", ".global spare\nspare: .word 2")];

fn image(scratch: &Scratch, arguments: &str) -> Vec<u32> {
    scratch.run(&format!("wes ld {arguments} --oformat binary -o image.bin"));
    words(&scratch.read("image.bin"))
}

fn with_library() -> Scratch {
    let scratch = project(&[START, MEMBERS[0], MEMBERS[1]]);
    archive(&scratch, "lib/libx.a", &["used.o", "spare.o"]);
    scratch
}

#[test]
fn libraries_give_what_the_flags_ask_for() {
    let scratch = with_library();
    scratch.write("both.ld", "GROUP(-lx main.o)");
    scratch.write("flags.txt", "main.o\n'-L' lib \"-lx\"");
    let needed = [0x1004, 1];
    let all = [0x1004, 1, 2];
    let links: [(&str, &[u32]); 8] = [
        ("main.o -Llib -lx", &needed),
        ("main.o -L lib -l:libx.a", &needed),
        ("-Llib --start-group -lx main.o --end-group", &needed),
        ("-Llib both.ld", &needed),
        ("@flags.txt", &needed),
        ("main.o --whole-archive lib/libx.a --no-whole-archive", &all),
        ("main.o -u spare lib/libx.a", &all),
        ("main.o --push-state --whole-archive --pop-state lib/libx.a", &needed),
    ];
    for (arguments, expected) in links {
        assert_eq!(image(&scratch, &format!("-T link.ld {arguments}")), expected, "{arguments}");
    }
}

#[test]
fn a_library_in_the_wrong_place_is_named() {
    let said = refusal(&with_library(), "wes ld -T link.ld lib/libx.a main.o");
    assert_has(&said, &["`value` is not defined", "libx.a(used.o) defines it"]);
}

#[test]
fn a_thin_archive_finds_its_members_beside_itself() {
    let scratch = project(&[START, MEMBERS[0]]);
    let size = scratch.read("used.o").len();
    let header = |name: &str, size: usize| format!("{name:16}{:32}{size:<10}`\n", "");
    scratch.write("lib/thin.a", format!("!<thin>\n{}../used.o/\n\n{}", header("//", 12), header("/0", size)));
    assert_eq!(image(&scratch, "-T link.ld main.o lib/thin.a"), [0x1004, 1]);
    std::fs::remove_file(scratch.path("used.o")).unwrap();
    assert_has(&refusal(&scratch, "wes ld -T link.ld main.o lib/thin.a"), &["used.o", "thin.a"]);
}

#[test]
fn symbols_and_addresses_come_from_the_command_line() {
    let scratch = project(&[START, MEMBERS[0]]);
    assert_eq!(image(&scratch, "-T link.ld main.o --defsym value=start+2*4K"), [0x3000]);
    assert_eq!(image(&scratch, "-e start -Ttext 400 main.o used.o"), [0x404, 1]);
    assert_eq!(image(&scratch, "-e start --section-start .text=0x800 main.o used.o"), [0x804, 1]);
    assert_eq!(image(&scratch, "-T link.ld main.o --wrap value --defsym __wrap_value=9"), [9]);
    assert_has(&refusal(&scratch, "wes ld -T link.ld main.o used.o --require-defined other"), &["`other`"]);
}

#[test]
fn an_object_made_of_others_links_as_they_do() {
    let scratch = project(&[START, MEMBERS[0], ("caller", "bl start\nbl later\n.data\n.word .")]);
    scratch.run("wes ld -r main.o caller.o -o whole.o");
    let rest = "used.o -T link.ld --defsym later=0x1101";
    assert_eq!(image(&scratch, &format!("whole.o {rest}")), image(&scratch, &format!("main.o caller.o {rest}")));
}

#[test]
fn orphans_are_handled_as_asked() {
    let scratch = project(&[("main", ".global start\nstart: .word 1\n.section .odd, \"a\"\n.word 2")]);
    assert_eq!(image(&scratch, "-T link.ld main.o"), [1, 2]);
    assert_eq!(image(&scratch, "-T link.ld main.o --orphan-handling=discard"), [1]);
    assert_has(&refusal(&scratch, "wes ld -T link.ld main.o --orphan-handling=error"), &["`.odd` of main.o"]);
    refusal(&scratch, "wes ld -T link.ld main.o --orphan-handling=warn --fatal-warnings");
}

#[test]
fn a_build_id_follows_the_contents() {
    let scratch = project(&[START]);
    let id = |flags: &str| {
        scratch.run(&format!("wes ld -T link.ld main.o {flags} --oformat binary -o image.bin"));
        let bytes = scratch.read("image.bin");
        let name = bytes.windows(4).position(|word| word == b"GNU\0").unwrap();
        let size = words(&bytes[name - 8..])[0] as usize;
        hex(&bytes[name + 4..][..size])
    };
    assert_eq!(id("--defsym value=1 --build-id=0xc0ffee00"), "c0 ff ee 00");
    assert_eq!(id("--defsym value=1 --build-id"), id("--defsym value=1 --build-id=sha1"));
    assert_ne!(id("--defsym value=1 --build-id"), id("--defsym value=2 --build-id"));
    assert_eq!(id("--defsym value=1 --build-id=md5").split(' ').count(), 16);
}

#[test]
fn raw_files_become_data() {
    let scratch = project(&[("main", ".global start\nstart: .word _binary_font_bin_start, _binary_font_bin_size")]);
    scratch.write("font.bin", [7, 0, 0, 0]);
    assert_eq!(image(&scratch, "-T link.ld main.o -b binary font.bin"), [0x2000_0000, 4, 7]);
}

#[test]
fn flags_without_effect_pass_and_others_are_refused_by_name() {
    let scratch = project(&[START, MEMBERS[0]]);
    let harmless = "-plugin lto.so -plugin-opt=-pass-through=-lc -X -EL -z noexecstack --as-needed -Bstatic -O1";
    assert_eq!(image(&scratch, &format!("-T link.ld main.o used.o {harmless}")), [0x1004, 1]);
    let refused =
        [("-shared", "static"), ("-EB", "little-endian"), ("--gc-section", "--gc-sections"), ("-z odd", "odd")];
    for (flag, said) in refused {
        let output = scratch.attempt(&format!("wes ld -T link.ld main.o used.o {flag}"));
        assert!(output.status.code() == Some(2) && stderr(&output).contains(said), "{flag}: {}", stderr(&output));
    }
}

#[test]
fn a_failed_link_leaves_the_old_program() {
    let scratch = project(&[START]);
    scratch.write("a.out", "old");
    refusal(&scratch, "wes ld -T link.ld main.o");
    assert_eq!(scratch.text("a.out"), "old");
}
