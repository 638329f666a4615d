//! The symbols that a script defines, and space for commons.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use wes_core::{Definition, Expr, Id, Name, SectionKind, Span, SymbolId, Term};
use wes_elf::{SHF_ALLOC, SHF_WRITE};

use super::expression::{Edge, Expression, Query};
use super::script::traits::{ALLOCATED, CONTENTS, THREAD_LOCAL};
use super::script::{Assignment, Script, Strength};
use super::{CommonOrder, walk_order};
use crate::ar::Member;
use crate::linker::{Definer, GlobalId, ObjectId, Program};

/// Which symbols for the ends of output sections the linker offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edges {
    /// `__start_NAME` and `__stop_NAME`.
    OfSections,
    /// Also those that newlib expects of a script, for a link that has none.
    AlsoForNewlib,
}

/// Sorting does not tell larger alignments of commons apart.
const LARGEST_SORTED_ALIGNMENT: u32 = 16;

/// A common, with the declaration that gets its space.
struct Common {
    global: GlobalId,
    object: ObjectId,
    symbol: SymbolId,
    size: u32,
    align: u32,
}

struct EdgeSymbol {
    name: Vec<u8>,
    output: usize,
    edge: Edge,
}

/// Gives each common its space, in a section `COMMON` of the first object that declares it at its full size.
pub fn allocate_commons(program: &mut Program, order: CommonOrder) {
    if !program.has_commons() {
        return;
    }
    let mut declarations = HashMap::new();
    for (object, linked) in program.objects.entries() {
        for (symbol, declared) in linked.object.symbols.all.entries() {
            if let Definition::Common { size: declared, .. } = declared.definition
                && let Some(global) = linked.globals[symbol]
                && let Definer::Common { size, align } = program.globals[global].definer
                && declared == size
            {
                declarations.entry(global).or_insert(Common { global, object, symbol, size, align });
            }
        }
    }
    let walked = walk_order(program.globals.iter().map(|global| program.names.bytes(global.name)));
    let mut commons: Vec<_> =
        walked.into_iter().filter_map(|index| declarations.remove(&GlobalId::from_index(index))).collect();
    match order {
        CommonOrder::Unsorted => {}
        CommonOrder::Ascending => commons.sort_by_key(|common| common.align.min(2 * LARGEST_SORTED_ALIGNMENT)),
        CommonOrder::Descending => commons.sort_by_key(|common| Reverse(common.align.min(LARGEST_SORTED_ALIGNMENT))),
    }

    let mut homes = HashMap::new();
    for Common { global, object, symbol, size, align } in commons {
        let add = || program.add_section(object, b"COMMON", SectionKind::Reserved, SHF_ALLOC | SHF_WRITE);
        let at = *homes.entry(object).or_insert_with(add);
        let section = program.section_mut(at);
        let offset = section.size.checked_next_multiple_of(align.max(1)).unwrap_or(u32::MAX);
        section.size = offset.saturating_add(size);
        section.header.align = section.header.align.max(align);
        let common = &mut program.objects[object].object.symbols[symbol];
        common.definition = Definition::Expr(Expr { term: Term::Section(at.section), addend: offset.into() });
        common.section = Some(at.section);
        program.elf_facts(object).sizes.insert(symbol, size);
        program.redefine(global, object, symbol);
    }
}

impl Script {
    /// The names that the script or the command line may define, each with the index of its assignment.
    fn offers(&self, program: &Program) -> HashMap<Name, usize> {
        let mut offers = HashMap::new();
        // The script's first offer counts, unless the command line makes one.
        let (given, written): (Vec<_>, Vec<_>) =
            self.assignments.iter().enumerate().partition(|(_, assignment)| assignment.strength == Strength::Given);
        for (index, assignment) in written.into_iter().rev().chain(given) {
            if self.may_define(program, assignment) {
                offers.insert(assignment.name, index);
            }
        }
        offers
    }

    fn may_define(&self, program: &Program, assignment: &Assignment) -> bool {
        if assignment.strength == Strength::Withdrawn {
            return false;
        }
        let Some(global) = program.find_global(self.names.bytes(assignment.name)) else { return true };
        match program.globals[global].definer {
            Definer::Nothing => true,
            Definer::Object(object, _) => {
                let is_from_library = program.object(object).annex::<Member>().is_some();
                is_from_library && assignment.strength == Strength::Given
            }
            Definer::Common { .. } | Definer::Placement => false,
        }
    }

    /// Decides which `PROVIDE`s take effect. Returns the objects' globals that the script uses.
    pub(super) fn activate(&mut self, program: &Program) -> Vec<GlobalId> {
        let offers = self.offers(program);
        let is_given =
            |name: &Name| offers.get(name).is_some_and(|&index| self.assignments[index].strength == Strength::Given);
        let mut pending: Vec<Name> =
            self.unconditional_expressions().flat_map(|value| value.names(Query::Symbol)).collect();
        pending.extend(self.expressions().flat_map(|value| value.names(Query::IsDefined)).filter(is_given));
        for &Assignment { name, .. } in &self.assignments {
            if offers.contains_key(&name) && program.find_global(self.names.bytes(name)).is_some() {
                pending.push(name);
            }
        }
        let mut used = Vec::new();
        let mut seen = HashSet::new();
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            used.extend(program.find_global(self.names.bytes(name)));
            if let Some(&index) = offers.get(&name) {
                self.assignments[index].is_active = true;
                pending.extend(self.assignments[index].value.names(Query::Symbol));
            }
        }
        used
    }

    /// Defines those symbols for the ends of output sections that the objects use and nothing else defines.
    pub(super) fn define_edges(&mut self, program: &Program, edges: Edges) {
        let mut assigned: HashSet<_> = self.assignments.iter().map(|assignment| assignment.name).collect();
        for EdgeSymbol { name, output, edge } in self.edge_symbols(program, edges) {
            if program.find_global(&name).is_some_and(|global| program.globals[global].definer == Definer::Nothing)
                && let name = self.names.intern(&name)
                && assigned.insert(name)
            {
                let assignment = self.add_assignment(name, Span::NONE, Expression::edge(output, edge), Strength::Plain);
                self.statements.push(assignment);
            }
        }
    }

    fn edge_symbols(&self, program: &Program, edges: Edges) -> Vec<EdgeSymbol> {
        let mut symbols = Vec::new();
        let mut add = |parts: &[&[u8]], output, edge| symbols.push(EdgeSymbol { name: parts.concat(), output, edge });
        for output in self.order() {
            let name = self.names.bytes(self.outputs[output].name);
            add(&[b"__start_", name], output, Edge::Start);
            add(&[b"__stop_", name], output, Edge::End);
            let is_table = matches!(name, b".preinit_array" | b".init_array" | b".fini_array")
                || self.conventions.unwind_index.is_some_and(|index| index.as_bytes() == name);
            if edges == Edges::AlsoForNewlib && is_table {
                let stem = name.rsplit(|&byte| byte == b'.').next().unwrap_or(name);
                add(&[b"__", stem, b"_start"], output, Edge::Start);
                add(&[b"__", stem, b"_end"], output, Edge::End);
            }
        }
        let allocated = || self.order().filter(|&output| self.traits(program, output) & ALLOCATED != 0);
        if edges == Edges::AlsoForNewlib
            && let Some(last) = allocated().last()
        {
            match allocated().find(|&output| self.traits(program, output) & (CONTENTS | THREAD_LOCAL) == 0) {
                Some(zeros) => add(&[b"__bss_start__"], zeros, Edge::Start),
                None => add(&[b"__bss_start__"], last, Edge::End),
            }
            for name in ["__bss_end__", "__end__", "_end", "end"] {
                add(&[name.as_bytes()], last, Edge::End);
            }
        }
        symbols
    }
}
