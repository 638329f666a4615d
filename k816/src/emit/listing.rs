//! The operations and the optimizer's rewrites as text, for `emit-ir`.

use std::fmt::Write;

use wes_core::Span;

use super::spelling::{Speller, push_hex};
use crate::ir::{Author, Instruction, Operation, SectionId};
use crate::optimize::Rewrite;
use crate::resolve::{Program, Section, SectionKind};
use crate::sizes::BYTE;

fn place(program: &Program, span: Span) -> String {
    program.sources.line(span.start).map(|(path, line)| format!("{}:{line}", super::quoted(path))).unwrap_or_default()
}

fn heading(program: &Program, section: &Section) -> String {
    let kind = match section.kind {
        SectionKind::Data => "data",
        SectionKind::Storage => "var",
        SectionKind::Naked => "naked",
        _ => "func",
    };
    let far = if section.header.is_far { "far " } else { "" };
    format!("{far}{kind} {} in {}", program.show(section.name), program.show(section.segment))
}

fn spell_instruction(speller: &Speller, instruction: &Instruction) -> String {
    let mut text = String::new();
    speller.instruction(&mut text, instruction, &mut Vec::new());
    text
}

/// `None` for an operation that has no row.
fn spell_operation(speller: &Speller, operation: &Operation) -> Option<String> {
    Some(match operation {
        Operation::Instruction(instruction) => spell_instruction(speller, instruction),
        Operation::Bytes(range) => {
            let mut text = String::from("bytes");
            for &byte in speller.program.pools.bytes_in(range) {
                text.push(' ');
                push_hex(&mut text, byte.into(), BYTE);
            }
            text
        }
        &Operation::Datum(value, size) => {
            let mut text = String::from(["", "byte ", "word ", "far "][usize::from(size)]);
            speller.value(&mut text, value);
            text
        }
        Operation::Reserve(size) => format!("reserve {size}"),
        Operation::Align(boundary) => format!("align {boundary}"),
        Operation::Mark(_) => "nocross mark".to_owned(),
        _ => return None,
    })
}

pub fn operations(program: &Program, sections: &[SectionId]) -> String {
    let speller = Speller::new(program);
    let mut out = String::new();
    for section in sections.iter().map(|&id| &program.sections[id]) {
        if !out.is_empty() {
            out.push('\n');
        }
        let _ = writeln!(out, "{}", heading(program, section));
        for op in &section.ops {
            if let Operation::Label(id) = op.operation {
                let label = &program.pools.labels[id];
                if !label.is_head && !label.is_unused() {
                    out.push_str("  ");
                    speller.label(&mut out, id);
                    out.push_str(":\n");
                }
            } else if let Some(text) = spell_operation(&speller, &op.operation) {
                let instruction = op.instruction();
                let widths = instruction.map(|instruction| instruction.widths.to_string()).unwrap_or_default();
                let is_added = instruction.is_some_and(|instruction| instruction.author == Author::Compiler);
                let remark = if is_added { "  added" } else { "" };
                let _ = writeln!(out, "    {text:24} {widths:9}  {}{remark}", place(program, op.span));
            }
        }
    }
    out
}

pub fn rewrites(program: &Program, rewrites: &[Rewrite]) -> String {
    let speller = Speller::new(program);
    let mut out = format!("\n{}\n", wes_core::text::count(rewrites.len() as u64, "rewrite"));
    let spell = |instructions: &[Instruction]| {
        let texts: Vec<_> = instructions.iter().map(|instruction| spell_instruction(&speller, instruction)).collect();
        if texts.is_empty() { "nothing".to_owned() } else { texts.join("; ") }
    };
    for Rewrite { pass, section, span, before, after, reason, .. } in rewrites {
        let name = program.show(program.sections[*section].name);
        let pass = pass.name();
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
