//! The numbers that GNU ld gives sections and symbols. They are part of its names for veneers, and so decide their order.

use hashbrown::HashSet;
use wes_core::{Binding, Definition, Id, IdVec, Object, SectionKind, Symbol, SymbolId};
use wes_elf::{Facts, TEMPORARY};

use crate::elf::read::FilePositions;
use crate::linker::{ObjectId, Program, SectionRef};

/// GNU ld keeps the numbers below this for itself.
const FIRST_NUMBER: u32 = 16;

/// The number of the first section of each object.
#[derive(Default)]
pub struct SectionNumbers(IdVec<ObjectId, u32>);

/// How many sections that only list others come before one of an object's sections, or before its end.
fn lists_before(object: &Object, section: usize) -> u32 {
    if let Some(positions) = object.annex::<FilePositions>() {
        return positions.lists.partition_point(|&position| position as usize <= section) as u32;
    }
    // An assembler writes the groups first.
    let facts = object.annex::<Facts>().into_iter().flat_map(|facts| facts.sections.values());
    facts.filter_map(|facts| facts.key.group).collect::<HashSet<_>>().len() as u32
}

/// The number that a local symbol has in its object's file, or would have in that of GNU as.
pub fn symbol_number(object: &Object, symbol: SymbolId) -> u32 {
    if let Some(positions) = object.annex::<FilePositions>() {
        return symbol.0 + positions.markers.partition_point(|&position| position <= symbol.0) as u32;
    }
    let Some(facts) = object.annex::<Facts>() else { return symbol.0 };
    let is_written = |earlier: &&Symbol| {
        earlier.binding == Binding::Local && earlier.is_defined() && earlier.attributes & TEMPORARY == 0
    };
    let locals = object.symbols.all.iter().take(symbol.index()).filter(is_written).count();
    let sections = object.sections.ids().take_while(|&section| facts.comes_before(section, symbol)).count();
    // Number 0 is the null symbol.
    (1 + facts.files.len() + sections + locals) as u32
}

impl SectionNumbers {
    /// `own_sections` is how many GNU ld makes before it reads any input. The linker has added none to the objects yet.
    pub(super) fn new(program: &Program, own_sections: usize, has_plugin: bool) -> Self {
        let mut next = FIRST_NUMBER + own_sections as u32;
        let mut firsts = IdVec::default();
        for linked in program.objects.iter() {
            let object = &linked.object;
            firsts.push(next);
            next += object.sections.iter().filter(|section| section.header.kind != SectionKind::Offsets).count() as u32;
            next += lists_before(object, usize::MAX);
            // The plugin is offered each object under a dummy that has one section.
            next += u32::from(has_plugin);
            let is_common = |symbol: &Symbol| matches!(symbol.definition, Definition::Common { .. });
            next += u32::from(program.has_commons() && object.symbols.all.iter().any(is_common));
        }
        Self(firsts)
    }

    pub fn of(&self, program: &Program, at: SectionRef) -> u32 {
        let first = self.0.get(at.object.index()).copied().unwrap_or(0);
        first + at.section.0 + lists_before(program.object(at.object), at.section.index())
    }
}
