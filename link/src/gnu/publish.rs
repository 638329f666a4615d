//! From a layout to the program's own terms: output sections, symbols, and the bytes that the script supplies.

use wes_core::{Binding, Definition, Expr, ObjectSection, SectionKind, SymbolId, Term, parallel};
use wes_elf::{SHF_ALLOC, SHF_WRITE, STV_HIDDEN};

use super::expression::Anchor;
use super::layout::{Fill, Placed};
use super::script::{OutputKind, traits};
use super::{Gnu, Goal};
use crate::linker::{Addresses, OutputSection, Program, SectionRef};

/// The greatest alignment that a section's header can hold.
const LARGEST_ALIGNMENT: i64 = 1 << 31;
/// Marks a dead reference where 0 is the address of real code.
const DEAD_HIGH_ADDRESS: i64 = 0xffff_fffe;

/// A symbol of the script. Its place is an empty section, which can go into any output section.
pub struct ScriptSymbol {
    assignment: usize,
    symbol: SymbolId,
    marker: SectionRef,
}

fn kind(placed: &Placed) -> SectionKind {
    let has_contents = placed.traits & traits::CONTENTS != 0;
    if placed.traits & traits::ALLOCATED != 0 {
        if has_contents { SectionKind::Contents } else { SectionKind::Reserved }
    } else if has_contents {
        SectionKind::Metadata
    } else {
        SectionKind::Offsets
    }
}

impl Gnu<'_> {
    /// Makes a symbol for each name that the script assigns, at its last assignment.
    pub(super) fn declare_symbols(&mut self, program: &mut Program) {
        let mut declared = hashbrown::HashSet::new();
        for (index, assignment) in self.script.assignments.iter().enumerate().rev() {
            if !assignment.is_active || !declared.insert(assignment.name) {
                continue;
            }
            let name = self.script.names.bytes(assignment.name);
            let symbol = program.add_symbol(self.linker_object, name, assignment.span);
            let global = program.global(name);
            program.redefine(global, self.linker_object, symbol);
            let marker = program.add_section(self.linker_object, b"", SectionKind::Offsets, 0);
            self.defined.push(ScriptSymbol { assignment: index, symbol, marker });
        }
        self.defined.reverse();
    }

    /// The host of each output of the script: the index of the program's output section that stands for it. An output
    /// that is not present is hosted by the last one before it that is in memory, or else by the first.
    fn hosts(&self) -> Vec<Option<usize>> {
        let has_any = self.script.order().any(|index| self.layout.outputs[index].is_present);
        let mut last_in_memory = has_any.then_some(0);
        let mut hosts = vec![last_in_memory; self.script.outputs.len()];
        let mut present = 0..;
        for index in self.script.order() {
            let placed = &self.layout.outputs[index];
            hosts[index] = if placed.is_present { present.next() } else { last_in_memory };
            if placed.is_present && placed.is_in_memory() {
                last_in_memory = hosts[index];
            }
        }
        hosts
    }

    /// Gives the program its output sections and the script's symbols their values.
    pub(super) fn publish(&self, program: &mut Program) {
        let script = &self.script;
        program.outputs.clear();
        for index in script.order().filter(|&index| self.layout.outputs[index].is_present) {
            let placed = &self.layout.outputs[index];
            program.outputs.push(OutputSection {
                name: String::from_utf8_lossy(script.names.bytes(script.outputs[index].name)).into_owned(),
                kind: kind(placed),
                addresses: Addresses { run: placed.run, load: placed.load },
                size: placed.size,
                inputs: script.sections_of(index).collect(),
            });
        }
        for defined in &self.defined {
            self.publish_symbol(program, defined);
        }
        program.forget_values();
    }

    fn publish_symbol(&self, program: &mut Program, defined: &ScriptSymbol) {
        let assignment = &self.script.assignments[defined.assignment];
        let Some(value) = self.layout.symbols.get(assignment.name) else { return };
        let (section, start) = match value.base {
            Anchor::Output(output) => (Some(defined.marker.section), self.layout.outputs[output].run),
            Anchor::Number | Anchor::Absolute => (None, 0),
        };
        let address = i64::from(value.offset.wrapping_add(start) as u32);
        program.set_addresses(defined.marker, Addresses { run: address, load: address });
        let symbol = &mut program.objects[self.linker_object].object.symbols[defined.symbol];
        symbol.section = section;
        symbol.definition = Definition::Expr(match section {
            Some(section) => Expr { term: Term::Section(section), addend: 0 },
            None => Expr::number(address),
        });
        symbol.attributes = value.symbol_type;
        if assignment.is_hidden {
            symbol.attributes |= STV_HIDDEN;
            if self.settings.goal == Goal::Program {
                symbol.binding = Binding::Local;
            }
        }
    }

    /// Makes every input section of its output section's kind, and adds what lies between them.
    pub(super) fn fill_in(&self, program: &mut Program) {
        let hosts = self.hosts();
        for index in self.script.order() {
            self.conform_inputs(program, index, hosts[index]);
        }
        for fill in &self.layout.fills {
            if let Some(host) = hosts[fill.output]
                && self.layout.outputs[fill.output].traits & traits::CONTENTS != 0
            {
                self.add_fill(program, fill, host);
            }
        }
        for defined in &self.defined {
            if let Some(value) = self.layout.symbols.get(self.script.assignments[defined.assignment].name)
                && let Anchor::Output(output) = value.base
                && let Some(host) = hosts[output]
            {
                program.outputs[host].inputs.push(defined.marker);
            }
        }
        let directions = self.script.directions(&self.layout, &hosts);
        program.objects[self.linker_object].object.annexes.push(Box::new(directions));
        let mut outputs = std::mem::take(&mut program.outputs);
        for output in &mut outputs {
            // Of several at one address, only the last has any size.
            output.inputs.sort_by(|&left, &right| {
                let has_size = |at| program.section(at).size > 0;
                program
                    .run_address(left)
                    .cmp(&program.run_address(right))
                    .then_with(|| has_size(left).cmp(&has_size(right)))
            });
        }
        program.outputs = outputs;
    }

    /// Makes the inputs of an output section agree with it. If it is not present, they go to its host as mere places.
    fn conform_inputs(&self, program: &mut Program, index: usize, host: Option<usize>) {
        let placed = &self.layout.outputs[index];
        let kind = kind(placed);
        let is_read_only = self.script.outputs[index].kind == OutputKind::ReadOnly;
        let agrees = |section: &ObjectSection| {
            section.header.kind == kind && (!kind.has_bytes() || section.bytes.len() == section.size as usize)
        };
        let inputs: Vec<_> = self.script.sections_of(index).collect();
        for at in parallel::filter(&inputs, |at| is_read_only || !placed.is_present || !agrees(program.section(at))) {
            let section = program.section_mut(at);
            if matches!(kind, SectionKind::Contents | SectionKind::Metadata) {
                section.bytes.resize(section.size as usize, 0);
            } else {
                section.bytes = Vec::new();
                section.relocations = Vec::new();
                section.gaps = Vec::new();
            }
            section.header.kind = kind;
            if is_read_only {
                section.header.attributes &= !SHF_WRITE;
            }
            if let Some(host) = host
                && !placed.is_present
            {
                section.header.attributes = 0;
                section.header.kind = SectionKind::Offsets;
                section.header.align = 1;
                program.outputs[host].inputs.push(at);
            }
        }
        // The thread pointer's distance from its variables depends on their alignment, which the script may have raised.
        if placed.traits & traits::THREAD_LOCAL != 0
            && let Some(first) = self.script.sections_of(index).next()
        {
            program.section_mut(first).header.align = placed.align.min(LARGEST_ALIGNMENT) as u32;
        }
    }

    fn add_fill(&self, program: &mut Program, fill: &Fill, host: usize) {
        let placed = &self.layout.outputs[fill.output];
        let at = program.add_section(self.linker_object, b"*fill*", kind(placed), SHF_ALLOC);
        program.set_addresses(at, Addresses { run: placed.run + fill.offset, load: placed.load + fill.offset });
        let section = program.section_mut(at);
        section.bytes = fill.pattern.iter().copied().cycle().take(fill.size as usize).collect();
        section.bytes.resize(fill.size as usize, 0);
        section.size = fill.size as u32;
        section.header.span = fill.span;
        if !fill.pattern.is_empty() {
            program.outputs[host].inputs.push(at);
        }
    }
}

/// Gives references from debug information to what the program leaves out a value that marks them as dead.
pub fn bury_dead_references(program: &mut Program) {
    // Where code starts at 0, a debugger would take that address for a real one.
    let has_zero =
        program.outputs.iter().any(|output| output.kind == SectionKind::Contents && output.addresses.run == 0);
    let for_tools = program.outputs.iter().filter(|output| output.kind == SectionKind::Metadata);
    if for_tools.flat_map(|output| &output.inputs).all(|&at| program.section(at).relocations.is_empty()) {
        return;
    }
    for (at, index) in program.find_relocations(|_| true, |site| site.target().is_none()) {
        let name = program.section_name(at);
        if !name.starts_with(b".debug") {
            continue;
        }
        // In these two, a pair of zeros ends a list.
        let dead = match name {
            b".debug_ranges" | b".debug_loc" => 1,
            _ if has_zero => DEAD_HIGH_ADDRESS,
            _ => 0,
        };
        let expr = program.section(at).relocations[index].expr;
        if matches!(expr.term, Term::Section(_)) || program.evaluate(at.object, expr).is_err() {
            let relocation = &mut program.section_mut(at).relocations[index];
            relocation.expr = Expr::number(dead);
            relocation.rule = wes_core::RangeRule::Truncate;
        }
    }
}
