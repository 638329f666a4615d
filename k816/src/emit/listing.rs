//! The operations and the optimizer's rewrites as text, for `emit-ir`.

use std::fmt::Write;

use wes_core::Span;

use super::spelling::{Speller, push_hex};
use crate::ir::{Author, Instruction, Operation, SectionId};
use crate::optimize::Rewrite;
use crate::resolve::{Program, SectionKind};

fn place(program: &Program, span: Span) -> String {
    program.sources.line(span.start).map(|(path, line)| format!("{}:{line}", super::quoted(path))).unwrap_or_default()
}

pub fn operations(program: &Program, sections: &[SectionId]) -> String {
    let speller = Speller::new(program);
    let mut out = String::new();
    for section in sections.iter().map(|&id| &program.sections[id]) {
        let kind = match section.kind {
            SectionKind::Data => "data",
            SectionKind::Storage => "var",
            SectionKind::Naked => "naked",
            _ => "func",
        };
        let far = if section.header.is_far { "far " } else { "" };
        let gap = if out.is_empty() { "" } else { "\n" };
        let _ = writeln!(out, "{gap}{far}{kind} {} in {}", program.show(section.name), program.show(section.segment));
        for op in &section.ops {
            let mut text = String::new();
            let mut widths = String::new();
            let mut author = "";
            match &op.operation {
                Operation::Instruction(instruction) => {
                    speller.instruction(&mut text, instruction, |_, _, _| ());
                    widths = instruction.widths.to_string();
                    author = if instruction.author == Author::Compiler { "  added" } else { "" };
                }
                &Operation::Label(id) => {
                    let label = &program.pools.labels[id];
                    if !label.is_head && (label.arrivals > 0 || label.is_exposed() || label.name.is_some()) {
                        out.push_str("  ");
                        speller.label(&mut out, id);
                        out.push_str(":\n");
                    }
                    continue;
                }
                Operation::Bytes(range) => {
                    text.push_str("bytes");
                    for &byte in &program.pools.bytes[range.start as usize..range.end as usize] {
                        text.push(' ');
                        push_hex(&mut text, byte.into(), 1);
                    }
                }
                &Operation::Datum(value, size) => {
                    text.push_str(["", "byte ", "word ", "far "][usize::from(size)]);
                    speller.value(&mut text, value);
                }
                Operation::Reserve(size) => text = format!("reserve {size}"),
                Operation::Align(boundary) => text = format!("align {boundary}"),
                Operation::Mark(_) => text.push_str("nocross mark"),
                _ => continue,
            }
            let _ = writeln!(out, "    {text:24} {widths:9}  {}{author}", place(program, op.span));
        }
    }
    out
}

pub fn rewrites(program: &Program, rewrites: &[Rewrite]) -> String {
    let speller = Speller::new(program);
    let mut out = format!("\n{}\n", wes_core::text::count(rewrites.len() as u64, "rewrite"));
    let spell = |instructions: &[Instruction]| {
        let one = |instruction| {
            let mut text = String::new();
            speller.instruction(&mut text, instruction, |_, _, _| ());
            text
        };
        if instructions.is_empty() {
            "nothing".into()
        } else {
            instructions.iter().map(one).collect::<Vec<_>>().join("; ")
        }
    };
    for Rewrite { pass, section, span, before, after, reason, .. } in rewrites {
        let name = program.show(program.sections[*section].name);
        let _ = writeln!(
            out,
            "    {pass}, in {name} at {}: {} => {}, since {reason}",
            place(program, *span),
            spell(before),
            spell(after)
        );
    }
    out
}
