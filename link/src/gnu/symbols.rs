//! The symbols that a script defines, and space for commons.

use hashbrown::{HashMap, HashSet};
use wes_core::{Definition, Expr, Name, SectionKind, Span, Term};
use wes_elf::{SHF_ALLOC, SHF_WRITE};

use super::expression::{Expression, Query};
use super::script::traits::{ALLOCATED, CONTENTS, THREAD_LOCAL};
use super::script::{Script, Strength};
use crate::ar::Member;
use crate::linker::{Definer, GlobalId, Program};

/// Gives each object a section `COMMON` for the commons that it is the first to declare at their full size.
pub fn allocate_commons(program: &mut Program) {
    for object in program.objects.ids() {
        let mut home = None;
        for symbol in program.objects[object].globals.ids() {
            if let Definition::Common { size: own, .. } = program.objects[object].object.symbols[symbol].definition
                && let Some(global) = program.objects[object].globals[symbol]
                && let Definer::Common { size, align } = program.globals[global].definer
                && own == size
            {
                let flags = SHF_ALLOC | SHF_WRITE;
                let at =
                    *home.get_or_insert_with(|| program.add_section(object, b"COMMON", SectionKind::Reserved, flags));
                let section = program.section_mut(at);
                let offset = section.size.checked_next_multiple_of(align.max(1)).unwrap_or(u32::MAX);
                (section.size, section.header.align) = (offset.saturating_add(size), section.header.align.max(align));
                let own = &mut program.objects[object].object.symbols[symbol];
                own.definition = Definition::Expr(Expr { term: Term::Section(at.section), addend: offset.into() });
                own.section = Some(at.section);
                program.elf_facts(object).sizes.insert(symbol, size);
                program.redefine(global, object, symbol);
            }
        }
    }
}

impl Script {
    /// Decides which `PROVIDE`s take effect. Returns the objects' globals that the script uses.
    pub(super) fn activate(&mut self, program: &Program) -> Vec<GlobalId> {
        let global = |name: Name| program.find_global(self.names.bytes(name));
        let mut offers = HashMap::new();
        // The script's first offer counts, unless the command line makes one.
        let (given, written): (Vec<_>, Vec<_>) =
            self.assignments.iter().enumerate().partition(|(_, assignment)| assignment.strength == Strength::Given);
        for (index, assignment) in written.into_iter().rev().chain(given) {
            let is_open = match global(assignment.name).map(|global| program.globals[global].definer) {
                None | Some(Definer::Nothing) => true,
                Some(Definer::Object(object, _)) => {
                    let is_member = program.objects[object].object.annex::<Member>().is_some();
                    is_member && assignment.strength == Strength::Given
                }
                Some(_) => false,
            };
            if is_open {
                offers.insert(assignment.name, index);
            }
        }
        let plain = || self.assignments.iter().filter(|assignment| assignment.strength == Strength::Plain);
        let all = || self.other_expressions().chain(self.assignments.iter().map(|assignment| &assignment.value));
        let is_given =
            |name: &Name| offers.get(name).is_some_and(|&it| self.assignments[it].strength == Strength::Given);
        let certain = self.other_expressions().chain(plain().map(|assignment| &assignment.value));
        let mut work: Vec<Name> = (certain.flat_map(|expression| expression.names(Query::Symbol)))
            .chain(all().flat_map(|expression| expression.names(Query::IsDefined)).filter(is_given))
            .chain(
                self.assignments
                    .iter()
                    .map(|it| it.name)
                    .filter(|&name| offers.contains_key(&name) && global(name).is_some()),
            )
            .collect();
        let mut used = Vec::new();
        let mut seen = HashSet::new();
        let mut active = Vec::new();
        while let Some(name) = work.pop() {
            if seen.insert(name) {
                used.extend(global(name));
                if let Some(&index) = offers.get(&name) {
                    active.push(index);
                    work.extend(self.assignments[index].value.names(Query::Symbol));
                }
            }
        }
        active.into_iter().for_each(|index| self.assignments[index].is_active = true);
        used
    }

    /// Defines the symbols for the ends of output sections that are wanted: `__start_NAME` and `__stop_NAME`, and
    /// without a script those that newlib expects of one.
    pub(super) fn define_edges(&mut self, program: &Program, has_sections: bool) {
        let mut edges = Vec::new();
        let allocated: Vec<_> = self
            .order()
            .map(|index| (index, self.traits(program, index)))
            .filter(|(_, it)| it & ALLOCATED != 0)
            .collect();
        for index in self.order() {
            let name = self.names.bytes(self.outputs[index].name);
            edges.extend([([b"__start_", name].concat(), index, false), ([b"__stop_", name].concat(), index, true)]);
            if let (false, b".preinit_array" | b".init_array" | b".fini_array" | b".ARM.exidx") = (has_sections, name) {
                let stem = name.rsplit(|&byte| byte == b'.').next().unwrap_or(name);
                edges.extend([
                    ([b"__", stem, b"_start"].concat(), index, false),
                    ([b"__", stem, b"_end"].concat(), index, true),
                ]);
            }
        }
        if let Some(&(last, _)) = allocated.last().filter(|_| !has_sections) {
            let zeros = allocated.iter().find(|(_, traits)| traits & (CONTENTS | THREAD_LOCAL) == 0);
            edges.push((b"__bss_start__".into(), zeros.map_or(last, |&(index, _)| index), zeros.is_none()));
            edges.extend(["__bss_end__", "__end__", "_end", "end"].map(|name| (name.into(), last, true)));
        }
        let mut assigned: HashSet<_> = self.assignments.iter().map(|assignment| assignment.name).collect();
        for (name, output, is_end) in edges {
            if program.find_global(&name).is_some_and(|global| program.globals[global].definer == Definer::Nothing)
                && let name = self.names.intern(&name)
                && assigned.insert(name)
            {
                let assignment =
                    self.add_assignment(name, Span::NONE, Expression::edge(output, is_end), Strength::Plain);
                self.statements.push(assignment);
            }
        }
    }
}
