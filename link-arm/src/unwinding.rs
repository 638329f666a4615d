//! The unwind index, `.ARM.exidx`. An entry holds until the next, so code that has none must end the one before it, and
//! an entry that repeats the one before it can go.

use hashbrown::HashMap;
use wes_core::{Expr, FieldId, Fixup, Id, RangeRule, Span, Term};
use wes_elf::{SHF_EXECINSTR, SHF_LINK_ORDER};
use wes_link::gnu::{linked_section, section_facts};
use wes_link::linker::{Program, SectionRef};

use crate::object::{PREL31, SHT_ARM_EXIDX};
use crate::{Settings, loaded_sections};

/// An entry is two words: the distance to its code, and the action.
const ENTRY_BYTES: usize = 8;
const WORD_BYTES: u32 = 4;
const CANNOT_UNWIND: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    /// The entry's second word, if that is all there is to it.
    Inline(u32),
    /// The second word refers to an entry of `.ARM.extab`.
    Table,
}

/// Ends an index section with an entry that forbids unwinding from the end of its code on.
fn close(program: &mut Program, code: SectionRef, index: SectionRef) {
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
fn thin(program: &mut Program, index: SectionRef, mut last: Option<Action>, settings: &Settings) -> Option<Action> {
    let section = program.section_mut(index);
    let bytes = std::mem::take(&mut section.bytes);
    let relocations = std::mem::take(&mut section.relocations);
    let mut rest = &relocations[..];
    for (entry, start) in bytes.as_chunks::<ENTRY_BYTES>().0.iter().zip((0..).step_by(ENTRY_BYTES)) {
        let count = rest.partition_point(|fixup| fixup.offset < start + ENTRY_BYTES as u32);
        let fixups = rest.split_off(..count).unwrap_or_default().iter().filter(|fixup| fixup.offset % WORD_BYTES == 0);
        let action = if fixups.clone().any(|fixup| fixup.offset == start + WORD_BYTES) {
            Action::Table
        } else {
            Action::Inline(u32::from_le_bytes([entry[4], entry[5], entry[6], entry[7]]))
        };
        let is_kept_anyway = settings.keeps_repeated_unwind_entries && action != Action::Inline(CANNOT_UNWIND);
        if action == Action::Table || last != Some(action) || is_kept_anyway {
            let shift = start - section.bytes.len() as u32;
            section.relocations.extend(fixups.map(|&fixup| Fixup { offset: fixup.offset - shift, ..fixup }));
            section.bytes.extend(entry);
        }
        last = Some(action);
    }
    section.size = section.bytes.len() as u32;
    section.gaps = Vec::new();
    section.padding = Vec::new();
    last
}

/// The code that a section is the unwind index of.
fn indexed_code(program: &Program, at: SectionRef) -> Option<SectionRef> {
    let object = program.object(at.object);
    if !program.has_flag(at, SHF_LINK_ORDER) || section_facts(object, at.section)?.kind != SHT_ARM_EXIDX {
        return None;
    }
    Some(SectionRef { section: linked_section(object, at.section)?, ..at })
}

/// The address from which the first entry of an index section holds.
fn first_address(program: &mut Program, index: SectionRef) -> Option<i64> {
    let fields = &program.object(index.object).fields;
    let mut relocations = program.section(index).relocations.iter();
    let first = relocations.find(|fixup| u32::from(fields[fixup.field].relocation) == PREL31)?;
    program.evaluate(index.object, first.expr).ok()
}

/// Makes the index right for all code. Says whether the program has an index.
pub fn cover(program: &mut Program, settings: &Settings) -> bool {
    let mut sections = loaded_sections(program);
    let indices: HashMap<_, _> = sections.iter().filter_map(|&at| Some((indexed_code(program, at)?, at))).collect();
    if indices.is_empty() {
        return false;
    }
    sections.retain(|&at| program.has_flag(at, SHF_EXECINSTR));
    sections.sort_by_key(|&at| program.run_address(at));
    // The code and the index whose last entry allows unwinding, and would hold for whatever follows.
    let mut open = None;
    let mut last = None;
    for code in sections {
        let index = indices.get(&code).copied();
        let first = index.and_then(|index| first_address(program, index));
        let is_covered = program.section(code).size == 0 || first == program.run_address(code);
        if !is_covered && let Some((earlier_code, earlier_index)) = open.take() {
            close(program, earlier_code, earlier_index);
            last = Some(Action::Inline(CANNOT_UNWIND));
        }
        if let Some(index) = index {
            last = thin(program, index, last, settings);
            open = match last {
                None | Some(Action::Inline(CANNOT_UNWIND)) => None,
                Some(_) => Some((code, index)),
            };
        }
    }
    if let Some((code, index)) = open {
        close(program, code, index);
    }
    true
}
