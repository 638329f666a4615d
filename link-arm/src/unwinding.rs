//! The unwind index, `.ARM.exidx`. An entry holds until the next, so code that has none must end the one before it, and
//! an entry that repeats the one before it can go.

use hashbrown::HashMap;
use wes_core::{Expr, FieldId, Fixup, Id, RangeRule, Span, Term};
use wes_elf::{Facts, SHF_EXECINSTR};
use wes_link::gnu::linked_section;
use wes_link::linker::{Program, SectionRef};

use crate::loaded_sections;
use crate::object::PREL31;

const SHT_ARM_EXIDX: u32 = 0x7000_0001;
const ENTRY_BYTES: usize = 8;
const CANNOT_UNWIND: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    /// The entry's second word, if that is all there is to it.
    Inline(u32),
    Table,
}

/// Ends an index section with an entry that forbids unwinding from the end of its code on.
fn close(program: &mut Program, (code, index): (SectionRef, SectionRef)) {
    let end = Expr { term: Term::Section(code.section), addend: program.section_size(code) };
    let fields = &mut program.objects[index.object].object.fields;
    let known = fields.iter().position(|field| u32::from(field.relocation) == PREL31).map(FieldId::from_index);
    let Some(field) = known.or_else(|| Some(fields.push(wes_isa_thumb2::of_relocation(PREL31 as u16)?))) else {
        return;
    };
    let section = program.section_mut(index);
    section.relocations.push(Fixup {
        expr: end,
        span: Span::NONE,
        offset: section.size,
        field,
        rule: RangeRule::AsField,
    });
    section.bytes.extend([0, CANNOT_UNWIND].map(u32::to_le_bytes).as_flattened());
    section.size = section.bytes.len() as u32;
}

/// Drops the entries that say nothing new, and returns the action in force after the last.
fn thin(program: &mut Program, index: SectionRef, mut last: Option<Action>) -> Option<Action> {
    let section = program.section_mut(index);
    let bytes = std::mem::take(&mut section.bytes);
    let relocations = std::mem::take(&mut section.relocations);
    let mut rest = &relocations[..];
    for (entry, start) in bytes.as_chunks::<ENTRY_BYTES>().0.iter().zip((0..).step_by(ENTRY_BYTES)) {
        let own = rest.split_off(..rest.partition_point(|it| it.offset < start + 8)).unwrap_or_default();
        let own = own.iter().filter(|it| it.offset % 4 == 0);
        let word = u32::from_le_bytes([entry[4], entry[5], entry[6], entry[7]]);
        let action = if own.clone().any(|it| it.offset == start + 4) { Action::Table } else { Action::Inline(word) };
        if action == Action::Table || last != Some(action) {
            let shift = start - section.bytes.len() as u32;
            section.relocations.extend(own.map(|&it| Fixup { offset: it.offset - shift, ..it }));
            section.bytes.extend(entry);
        }
        last = Some(action);
    }
    section.size = section.bytes.len() as u32;
    section.gaps = Vec::new();
    section.padding = Vec::new();
    last
}

/// Says whether the program has an index.
pub fn cover(program: &mut Program) -> bool {
    let mut sections = loaded_sections(program);
    let code_of = |&at: &SectionRef| {
        let object = &program.objects[at.object].object;
        let facts = object.annex::<Facts>()?.sections.get(&at.section)?;
        let section = linked_section(object, at.section).filter(|_| facts.kind == SHT_ARM_EXIDX)?;
        Some((SectionRef { section, ..at }, at))
    };
    let indices: HashMap<_, _> = sections.iter().filter_map(code_of).collect();
    if indices.is_empty() {
        return false;
    }
    sections.retain(|&at| program.section(at).header.attributes & SHF_EXECINSTR != 0);
    sections.sort_by_key(|&at| program.addresses(at).map(|addresses| addresses.run));
    let mut open = None;
    let mut last = None;
    for code in sections {
        let index = indices.get(&code).copied();
        let first = index.and_then(|index| {
            program
                .section(index)
                .relocations
                .iter()
                .find(|it| u32::from(program.objects[index.object].object.fields[it.field].relocation) == PREL31)
        });
        let first = first.map(|relocation| relocation.expr).and_then(|expr| program.evaluate(code.object, expr).ok());
        let is_covered = program.section(code).size == 0 || first == program.addresses(code).map(|it| it.run);
        if let Some(ended) = open.take_if(|_| !is_covered) {
            close(program, ended);
            last = Some(Action::Inline(CANNOT_UNWIND));
        }
        if let Some(index) = index {
            last = thin(program, index, last);
            open = Some((code, index)).filter(|_| last.is_some_and(|action| action != Action::Inline(CANNOT_UNWIND)));
        }
    }
    open.into_iter().for_each(|ended| close(program, ended));
    true
}
