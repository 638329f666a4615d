//! The PDP-11: linking, hostile input, and running programs in simh.

mod support;

use std::fs;

use fastrand::Rng;
use support::{Scratch, repository, stderr};
use wes::{MemoryFiles, Options, SourceFile};

fn options(format: &str) -> Options {
    Options { arch: Some("pdp11".into()), format: Some(format.into()), ..Options::default() }
}

fn object(source: &str) -> Vec<u8> {
    wes::assemble(source, &Options { objects_only: true, ..options("aout") }).unwrap()
}

fn words(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word)).collect()
}

fn archive(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = 0o177545u16.to_le_bytes().to_vec();
    for (name, contents) in members {
        bytes.extend(name.bytes().chain([0; 24]).take(24));
        bytes.extend((contents.len() as u16).to_le_bytes());
        bytes.extend(contents);
    }
    bytes
}

fn link(files: &[&[u8]], options: &Options) -> Result<Vec<u8>, wes::Failure> {
    let file = |(index, bytes): (usize, &&[u8])| SourceFile {
        path: format!("f{index}.o").into(),
        text: bytes.to_vec().into(),
    };
    let inputs: Vec<_> = files.iter().enumerate().map(file).collect();
    Ok(wes::build(&inputs, options, &MemoryFiles::default())?.artifacts.remove(0).bytes)
}

const MAIN: &str = ".globl f,_end; .comm c,3; jsr pc,f; clr 100; .data; d: c; b; _end; .bss; b: .=.+2";
const CALLEE: &str = ".globl f; f: mov v,r0; .data; v: f";

#[test]
fn links_text_data_commons_and_bss_in_that_order() {
    let scratch = Scratch::new();
    scratch.write("a.o", object(MAIN));
    scratch.write("b.o", object(CALLEE));
    // Each with its header, then where data starts.
    for (magic, text_size, data) in [(0o407, 12, 12), (0o410, 64, 0o20000), (0o411, 64, 0)] {
        let program = words(&scratch.run(&format!("wes -f aout --magic {magic:o} --strip a.o b.o -o -")));
        assert_eq!(program[..8], [magic, text_size, 8, 6, 0, 0, 0, 1]);
        assert_eq!(program[8..14], [0o4767, 4, 0o5067, 0o70, 0o16700, u16::wrapping_sub(data + 6, 12)]);
        assert_eq!(program[8 + usize::from(text_size) / 2..], [data + 8, data + 12, data + 14, 8]);
    }
}

#[test]
fn lists_each_files_locals_and_then_the_globals() {
    let program = link(&[&object(MAIN), &object(CALLEE)], &options("aout")).unwrap();
    let show = |entry: &[u8]| {
        let name = String::from_utf8_lossy(&entry[..8]).replace('\0', "");
        format!("{name} {:o} {:o}", words(entry)[4], words(entry)[5])
    };
    let symbols: Vec<String> = program[16 + 12 + 8..].chunks(12).map(show).collect();
    assert_eq!(symbols, ["f0.o 37 0", "d 3 14", "b 4 30", "f1.o 37 10", "v 3 22", "f 42 10", "_end 44 32", "c 44 24"]);
}

#[test]
fn a_source_links_as_its_object_does() {
    let main = MAIN.replace('f', "long_name");
    let callee = object(&CALLEE.replace('f', "long_name"));
    let options = Options { origin: Some(0o1000), ..options("do") };
    assert_eq!(
        link(&[main.as_bytes(), &callee], &options).unwrap(),
        link(&[&object(&main), &callee], &options).unwrap()
    );
}

#[test]
fn an_archive_is_searched_once_unless_it_has_an_index() {
    let main = object(".globl f; f");
    let mut members =
        vec![("g.o", object(".globl g; g: 7")), ("u.o", object(".globl u; u: 5")), ("f.o", object(".globl f,g; f: g"))];
    let failure = link(&[&main, &archive(&members)], &options("binary")).unwrap_err().to_string();
    assert!(failure.contains("`g` is not defined, but f1.o(f.o) uses it"), "{failure}");
    members.insert(0, ("__.SYMDEF", Vec::new()));
    assert_eq!(words(&link(&[&main, &archive(&members)], &options("binary")).unwrap()), [2, 4, 7]);
}

#[test]
fn a_common_draws_in_data_but_not_text() {
    let members = [("t.o", object(".globl c; c: 5")), ("d.o", object(".globl c; .data; c: 7"))];
    assert_eq!(words(&link(&[&object(".comm c,2; c"), &archive(&members)], &options("binary")).unwrap()), [2, 7]);
}

#[test]
fn a_finished_program_is_not_an_object() {
    let scratch = Scratch::new();
    scratch.write("program", wes::assemble("0", &options("aout")).unwrap());
    assert!(stderr(&scratch.attempt("wes program")).contains("program has no relocation words"));
}

#[test]
fn a_long_segment_takes_several_blocks() {
    let tape = wes::assemble("1; .=.+31000.", &options("load")).unwrap();
    let (first, rest) = tape.split_at(31_007);
    assert_eq!(words(&first[..8]), [1, 31_006, 0, 1]);
    assert_eq!(first.iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte)), 0);
    assert_eq!(words(&rest[..8]), [1, 8, 31_000, 0]);
}

#[test]
fn every_jump_arrives_at_its_label() {
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let targets: Vec<usize> = (0..30).map(|_| rng.usize(..30)).collect();
        let line =
            |(index, target)| format!("l{index}: jbr l{target}; .=.+{}.; .data; l{index}; .text\n", 2 * rng.u8(..40));
        let source: String = targets.iter().enumerate().map(line).collect();
        let image = words(&wes::assemble(source, &options("binary")).unwrap());
        let labels = &image[image.len() - 30..];
        for (&address, &target) in labels.iter().zip(&targets) {
            let reached = match image[usize::from(address) / 2..] {
                [0o137, absolute, ..] => absolute,
                [branch, ..] => (address + 2).wrapping_add_signed(2 * i16::from(branch as i8)),
                [] => unreachable!(),
            };
            assert_eq!(reached, labels[target], "seed {seed}");
        }
    }
}

#[test]
fn editors_leave_the_bytes_alone() {
    let clean = fs::read_to_string(repository("examples/pdp11/primes.s")).unwrap();
    let marked = [b"\xef\xbb\xbf/ caf\xe9\r\n", clean.trim_end().replace('\n', "\r\n").as_bytes()].concat();
    assert_eq!(wes::assemble(marked, &options("do")).unwrap(), wes::assemble(clean, &options("do")).unwrap());
}

#[test]
fn damaged_inputs_give_a_result_or_an_error() {
    const PIECES: &str = ". .. = : ; ^ [ ] 1f 1b 1: .if .endif .bss .data .org .boundary .comm .globl .byte jbr sob \
        r1 177776 ~ ' < \\/ 0 - * $ ( ) , start putc .=.+ \n";
    let pieces: Vec<&str> = PIECES.split(' ').collect();
    let source = fs::read(repository("examples/pdp11/primes.s")).unwrap();
    let main = object(MAIN);
    let library = archive(&[("f.o", object(CALLEE))]);
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let mut source = source.clone();
        let mut binaries = [main.clone(), library.clone()];
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..source.len());
            let piece = pieces[rng.usize(..pieces.len())];
            source.splice(at..(at + rng.usize(..6)).min(source.len()), piece.bytes());
            let binary = &mut binaries[rng.usize(..2)];
            let at = rng.usize(2..binary.len());
            if rng.u8(..8) == 0 { binary.truncate(at + 1) } else { binary[at] = rng.u8(..) }
        }
        let options = options(["do", "load", "407", "aout"][rng.usize(..4)]);
        for result in [wes::assemble(source, &options), link(&[&binaries[0], &binaries[1]], &options)] {
            assert!(
                result.err().is_none_or(|failure| failure.reports().iter().any(|report| report.is_error())),
                "seed {seed}"
            );
        }
    }
}

#[test]
#[ignore = "needs simh"]
fn the_examples_run_in_simh() {
    let primes = "2 3 5 7 11 13 17 19 23 29 31 37 41 43 47 53 59 61 67 71 73 79 83 89 97 \r\n";
    for (example, expected) in [("hello", "Hello, world!\r\n"), ("primes", primes)] {
        for format in ["do", "load"] {
            let scratch = Scratch::new();
            scratch.write("program.s", fs::read(repository(&format!("examples/pdp11/{example}.s"))).unwrap());
            scratch.run(&format!("wes -f {format} program.s -o program"));
            scratch.write("run.ini", format!("{format} program\ngo 1000\nquit\n"));
            let console = String::from_utf8_lossy(&scratch.run("pdp11 run.ini")).into_owned();
            assert!(
                console.contains(expected) && console.contains("HALT instruction"),
                "{example}, {format}: {console}"
            );
        }
    }
}
