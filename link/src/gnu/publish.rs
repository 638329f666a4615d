//! From a layout to the program's own terms: output sections, symbols, and the bytes that the script supplies.

use wes_core::{Definition, Expr, SectionKind, SymbolId, Term};
use wes_elf::{SHF_ALLOC, SHF_WRITE, STV_HIDDEN};

use super::Gnu;
use super::expression::Base;
use super::layout::Placed;
use super::script::{OutputKind, traits};
use crate::linker::{Addresses, OutputSection, Program, SectionRef};

/// A symbol of the script. Its place is an empty section, which can go into any output section.
pub struct Defined {
    assignment: usize,
    symbol: SymbolId,
    anchor: SectionRef,
}

fn kind(placed: &Placed) -> SectionKind {
    match (placed.traits & traits::ALLOCATED != 0, placed.traits & traits::CONTENTS != 0) {
        (true, true) => SectionKind::Contents,
        (true, false) => SectionKind::Reserved,
        (false, true) => SectionKind::Metadata,
        (false, false) => SectionKind::Offsets,
    }
}

impl Gnu<'_> {
    pub(super) fn declare_symbols(&mut self, program: &mut Program) {
        let mut is_declared = wes_core::NameMap::default();
        for (index, assignment) in self.script.assignments.iter().enumerate().rev().filter(|(_, it)| it.is_active) {
            is_declared.get_or_insert_with(assignment.name, || {
                let name = self.script.names.bytes(assignment.name);
                let symbol = program.add_symbol(self.own, name, assignment.span);
                let global = program.global(name);
                program.redefine(global, self.own, symbol);
                let anchor = program.add_section(self.own, b"", SectionKind::Offsets, 0);
                self.defined.push(Defined { assignment: index, symbol, anchor });
            });
        }
        self.defined.reverse();
    }

    /// Returns for each output of the script the one of the program that holds it.
    pub(super) fn publish(&self, program: &mut Program) -> Vec<Option<usize>> {
        let script = &self.script;
        let layout = &self.layout;
        let mut hosts = vec![None; script.outputs.len()];
        let mut last_in_memory = None;
        program.outputs.clear();
        for index in script.order() {
            let placed = &layout.outputs[index];
            hosts[index] = if placed.is_present { Some(program.outputs.len()) } else { last_in_memory };
            if placed.is_present {
                let name = String::from_utf8_lossy(script.names.bytes(script.outputs[index].name)).into_owned();
                let addresses = Addresses { run: placed.run, load: placed.load };
                let size = placed.size;
                program.outputs.push(OutputSection { name, kind: kind(placed), addresses, size, inputs: Vec::new() });
                program.outputs.iter_mut().rev().take(1).for_each(|it| it.inputs.extend(script.sections_of(index)));
                last_in_memory = hosts[index].filter(|_| placed.is_in_memory()).or(last_in_memory);
            }
        }
        for &Defined { assignment, symbol, anchor } in &self.defined {
            let assignment = &script.assignments[assignment];
            let Some(value) = layout.symbols.get(assignment.name) else { continue };
            let start = if let Base::Output(output) = value.base { Some(layout.outputs[output].run) } else { None };
            let address = i64::from(value.offset.wrapping_add(start.unwrap_or(0)) as u32);
            program.set_addresses(anchor, Addresses { run: address, load: address });
            let symbol = &mut program.objects[self.own].object.symbols[symbol];
            symbol.section = start.map(|_| anchor.section);
            let in_section = |section| Expr { term: Term::Section(section), addend: 0 };
            symbol.definition = Definition::Expr(symbol.section.map_or(Expr::number(address), in_section));
            symbol.attributes = value.symbol_type | if assignment.is_hidden { STV_HIDDEN } else { 0 };
        }
        program.forget_values();
        hosts
    }

    /// Makes every input section of its output section's kind, and adds what lies between them.
    pub(super) fn fill_in(&self, program: &mut Program) {
        let script = &self.script;
        let layout = &self.layout;
        let hosts = self.publish(program);
        let first = (!program.outputs.is_empty()).then_some(0);
        for index in script.order() {
            let kind = kind(&layout.outputs[index]);
            for at in script.sections_of(index) {
                let section = program.section_mut(at);
                match kind {
                    SectionKind::Contents | SectionKind::Metadata => section.bytes.resize(section.size as usize, 0),
                    _ => (section.bytes, section.relocations, section.gaps) = Default::default(),
                }
                section.header.kind = kind;
                if script.outputs[index].kind == OutputKind::ReadOnly {
                    section.header.attributes &= !SHF_WRITE;
                }
                if let Some(host) = hosts[index].or(first).filter(|_| !layout.outputs[index].is_present) {
                    section.header.attributes = 0;
                    section.header.kind = SectionKind::Offsets;
                    section.header.align = 1;
                    program.outputs[host].inputs.push(at);
                }
            }
        }
        // The thread pointer's distance from its variables depends on their alignment, which the script may have raised.
        for index in script.order().filter(|&index| layout.outputs[index].traits & traits::THREAD_LOCAL != 0) {
            if let Some(first) = script.sections_of(index).next() {
                program.section_mut(first).header.align = layout.outputs[index].align.min(1 << 31) as u32;
            }
        }
        for piece in &layout.pieces {
            let placed = &layout.outputs[piece.output];
            let Some(host) = hosts[piece.output].filter(|_| placed.traits & traits::CONTENTS != 0) else { continue };
            let at = program.add_section(self.own, b"*fill*", kind(placed), SHF_ALLOC);
            program.set_addresses(at, Addresses { run: placed.run + piece.offset, load: placed.load + piece.offset });
            let section = program.section_mut(at);
            section.bytes = piece.pattern.iter().copied().cycle().take(piece.size as usize).collect();
            section.bytes.resize(piece.size as usize, 0);
            section.size = piece.size as u32;
            section.header.span = piece.span;
            if !piece.pattern.is_empty() {
                program.outputs[host].inputs.push(at);
            }
        }
        for defined in &self.defined {
            if let Some(Base::Output(output)) =
                layout.symbols.get(script.assignments[defined.assignment].name).map(|it| it.base)
                && let Some(host) = hosts[output].or(first)
            {
                program.outputs[host].inputs.push(defined.anchor);
            }
        }
        let mut outputs = std::mem::take(&mut program.outputs);
        for output in &mut outputs {
            output.inputs.sort_by_key(|&at| (program.addresses(at).map(|it| it.run), program.section(at).size > 0));
        }
        program.outputs = outputs;
    }
}

/// Gives references from debug information to what the program leaves out a value that marks them as dead.
pub fn bury_dead_references(program: &mut Program) {
    // Where code starts at 0, a debugger would take that address for a real one.
    let has_zero = program.outputs.iter().any(|it| it.kind == SectionKind::Contents && it.addresses.run == 0);
    for at in program.sections().collect::<Vec<_>>() {
        let name = program.section_name(at);
        if !name.starts_with(b".debug") || program.addresses(at).is_none() {
            continue;
        }
        // In these two, a pair of zeros ends a list.
        let dead = match name {
            b".debug_ranges" | b".debug_loc" => 1,
            _ if has_zero => 0xffff_fffe,
            _ => 0,
        };
        for index in 0..program.section(at).relocations.len() {
            let expr = program.section(at).relocations[index].expr;
            let is_dead = match expr.term {
                Term::Section(section) => program.objects[at.object].addresses[section].is_none(),
                _ => program.evaluate(at.object, expr).is_err(),
            };
            if is_dead {
                let relocation = &mut program.section_mut(at).relocations[index];
                relocation.expr = Expr::number(dead);
                relocation.rule = wes_core::RangeRule::Truncate;
            }
        }
    }
}
