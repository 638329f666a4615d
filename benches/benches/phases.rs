//! `cargo bench --bench phases` times each phase of a build within one process.

use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use wes_benches::workloads::rom6502::{Dialect, program};
use wes_core::{MemoryFiles, Names, Object, SourceFile, Span, Syntax, Unit};
use wes_link::image::Image;
use wes_link::image::formats::{FORMATS, Style};
use wes_link::linker::{Input, Program, link};
use wes_link::sequential::Sequential;
use wes_syntax::shared::scanner::Scanner;
use wes_syntax::wes::{Lexer, Wes};

const LINES: usize = 31_000;

fn assemble(source: &SourceFile) -> Object {
    let unit = Unit {
        sources: std::slice::from_ref(source),
        files: &MemoryFiles::default(),
        include_paths: &[],
        defines: &[],
        cpus: &|_| None,
        origin: Some(0),
        is_whole_program: true,
        record_lines: false,
        debug_info: false,
        message_limit: wes_core::limits::MESSAGES,
    };
    let cpu = wes_isa_6502::CPUS.iter().find(|cpu| cpu.table.name == "w65c02s").unwrap();
    Wes.assemble(&unit, Box::new(wes_isa_defs::TableEncoder::<wes_isa_6502::PageWrap>::new(cpu.table.clone().into())))
        .object
}

fn place(object: Object) -> Program {
    link(object.cpu.clone(), vec![Input::Object(Box::new(object))], &mut Sequential::default())
}

fn phases(criterion: &mut Criterion) {
    let text = program(Dialect::Wes, LINES, 1);
    let source = SourceFile { path: "rom.s".into(), text: text.clone().into_bytes().into() };
    let mut group = criterion.benchmark_group("rom");
    group.throughput(Throughput::Elements(LINES as u64));
    group.bench_function("scan", |bencher| {
        bencher.iter(|| {
            let mut names = Names::default();
            let mut tokens = Vec::new();
            for line in text.lines() {
                tokens.clear();
                Scanner::new(line.as_bytes(), Span::NONE).tokens(&Lexer, &mut names, &mut tokens);
                black_box(&tokens);
            }
        });
    });
    group.bench_function("assemble", |bencher| bencher.iter(|| assemble(&source)));
    group.bench_function("link", |bencher| bencher.iter_batched(|| assemble(&source), place, BatchSize::PerIteration));
    let image = Image::of(&place(assemble(&source)), 0);
    for format in FORMATS {
        group.bench_function(format!("write {}", format.name), |bencher| {
            bencher.iter(|| (format.write)(&image, &Style::default()).unwrap())
        });
    }
    group.bench_function("library call", |bencher| {
        bencher.iter(|| wes::assemble(text.as_str(), &wes::Options::default()).unwrap())
    });
    group.finish();

    let small = program(Dialect::Wes, 200, 1);
    criterion.bench_function("small/library call", |bencher| {
        bencher.iter(|| wes::assemble(small.as_str(), &wes::Options::default()).unwrap())
    });
}

criterion_group!(benches, phases);
criterion_main!(benches);
