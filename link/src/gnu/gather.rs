//! Which output section each input section goes to: by the script's rules, or as an orphan beside its like.

use std::cmp::Ordering;

use hashbrown::HashMap;
use wes_core::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};
use wes_core::text::{brief, nearest};
use wes_core::{Diagnostic, Id, SectionKind, error};

use super::pattern::{FileNames, Sort, matches};
use super::script::traits::*;
use super::script::{InputRule, Output, OutputKind, Script, Statement};
use crate::linker::{Program, SectionRef};

pub fn traits_of(program: &Program, at: SectionRef) -> u8 {
    let header = &program.section(at).header;
    let (has, has_contents) = (|flag| header.attributes & flag != 0, header.kind != SectionKind::Reserved);
    let traits = [
        (has(SHF_ALLOC), ALLOCATED),
        (has_contents, CONTENTS),
        (!has(SHF_WRITE), READ_ONLY),
        (has(SHF_EXECINSTR), CODE),
        (has(SHF_ALLOC) && has_contents && !has(SHF_EXECINSTR), DATA),
        (has(SHF_TLS), THREAD_LOCAL),
    ];
    traits.into_iter().filter_map(|(is_so, bit)| is_so.then_some(bit)).sum()
}

/// The name of the output section for an orphan.
fn orphan_name(program: &Program, at: SectionRef, is_in_sequence: bool) -> &[u8] {
    match program.section_name(at) {
        b"COMMON" => b".bss",
        // An unwinder searches one table.
        name if name.starts_with(b".ARM.exidx") => b".ARM.exidx",
        name if is_in_sequence && (name.starts_with(b".init_array.") || name.starts_with(b".fini_array.")) => {
            &name[..11]
        }
        name => name,
    }
}

/// The customary name for the output section that an orphan with these traits follows.
fn customary_neighbour(traits: u8) -> &'static [u8] {
    match traits {
        _ if traits & (CONTENTS | THREAD_LOCAL) == 0 => b".bss",
        _ if traits & THREAD_LOCAL != 0 => b".tdata",
        _ if traits & READ_ONLY == 0 => b".data",
        _ if traits & CODE == 0 => b".rodata",
        _ => b".text",
    }
}

impl Script {
    /// The traits of an output section, from its kind and its inputs. 0 if it has no inputs and no data.
    pub(super) fn traits(&self, program: &Program, index: usize) -> u8 {
        let output = &self.outputs[index];
        let has_data = output.body.iter().any(|statement| matches!(statement, Statement::Datum(..)));
        let each = self.sections_of(index).map(|at| traits_of(program, at));
        let traits = (each.chain(has_data.then_some(ALLOCATED | CONTENTS | READ_ONLY)))
            .reduce(|all, own| (all | own) & (all & own | !READ_ONLY))
            .unwrap_or(0);
        match output.kind {
            OutputKind::NoLoad => traits & !CONTENTS,
            OutputKind::Unallocated => traits & !ALLOCATED,
            OutputKind::ReadOnly if traits != 0 => traits | READ_ONLY,
            _ => traits,
        }
    }

    /// Gives each section to the first rule that matches it, and returns the rest.
    pub(super) fn take(&mut self, program: &Program, sections: &[SectionRef]) -> Vec<SectionRef> {
        let files: Vec<_> = program.objects.iter().map(|linked| FileNames::of(&linked.object)).collect();
        let (mut orphans, mut by_name) = (Vec::new(), HashMap::new());
        let mut taken = vec![Vec::new(); self.rules.len()];
        for &at in sections {
            let (name, file) = (program.section_name(at), &files[at.object.index()]);
            let candidates: &mut Vec<_> = by_name.entry(name).or_insert_with(|| {
                let selectors = self
                    .rules
                    .iter()
                    .enumerate()
                    .flat_map(|(index, rule)| rule.selectors.iter().map(move |selector| (index, rule, selector)));
                selectors.filter(|(_, _, selector)| matches(&selector.pattern, name)).collect()
            });
            let chosen = candidates.iter().find(|(_, rule, selector)| {
                rule.files.selects(file) && !rule.excluded.iter().chain(&selector.excluded).any(|it| it.excludes(file))
            });
            match chosen {
                Some((index, _, selector)) => taken[*index].push((at, &selector.sorts[..])),
                None => orphans.push(at),
            }
        }
        let key = |at: SectionRef| (program.section_name(at), program.section(at).header.align);
        let mut sorted = Vec::new();
        for (rule, mut taken) in self.rules.iter().zip(taken) {
            let file = |at: SectionRef| rule.sorts_files.then(|| files[at.object.index()].sort_key());
            taken.sort_by_key(|&(at, _)| file(at));
            // Sections whose pattern asks for an order trade places among themselves.
            let mut movable: Vec<_> = taken.iter().filter(|(_, sorts)| !sorts.is_empty()).collect();
            let sorts = movable.first().map_or(&[][..], |(_, sorts)| sorts);
            movable.sort_by(|(left, _), (right, _)| {
                let by_keys = sorts.iter().map(|sort| sort.compare(key(*left), key(*right)));
                by_keys.fold(file(*left).cmp(&file(*right)), Ordering::then)
            });
            let mut movable = movable.into_iter();
            let place =
                |own: &(SectionRef, &[_])| if own.1.is_empty() { own.0 } else { movable.next().unwrap_or(own).0 };
            sorted.push(taken.iter().map(place).collect());
        }
        drop(by_name);
        self.rules.iter_mut().zip(sorted).for_each(|(rule, sections)| rule.sections = sections);
        orphans
    }

    /// The errors for rules that name a file which is not there. A library that gave no member is none.
    pub(super) fn missing_files(&self, program: &Program) -> Vec<Diagnostic> {
        let missing = |rule: &InputRule| {
            let name = rule.files.plain_name().filter(|name| rule.sections.is_empty() && !name.ends_with(b".a"))?;
            program.objects.iter().all(|linked| !rule.files.selects(&FileNames::of(&linked.object))).then(|| {
                let missing = error(rule.span, format!("`{}` is not one of the input files", brief(name)));
                match nearest(name, ["KEEP", "FILL", "LONG", "SHORT", "BYTE", "QUAD", "PROVIDE", "SORT"]) {
                    Some(word) => missing.help(format!("did you mean `{word}`?")),
                    None => missing.help("name it on the command line; for a section of every file, write `*(.name)`"),
                }
            })
        };
        self.rules.iter().filter_map(missing).map(|diagnostic| *diagnostic).collect()
    }

    /// Adds a rule at the end of an output section, for sections that the script does not name.
    fn add_rule(&mut self, output: usize, sections: Vec<SectionRef>) {
        self.outputs[output].body.push(Statement::Inputs(self.rules.len()));
        self.rules.push(InputRule { output, sections, ..InputRule::default() });
    }

    /// Finds places for the sections that no rule takes. Returns the outputs that it makes for them.
    pub(super) fn adopt(&mut self, program: &Program, orphans: &[SectionRef]) -> Vec<usize> {
        let written: Vec<_> = self.order().map(|index| (index, self.traits(program, index))).collect();
        let name_of = |at| orphan_name(program, at, written.is_empty());
        let (mut families, mut by_name) = (Vec::<(u8, Vec<SectionRef>)>::new(), HashMap::new());
        for &at in orphans {
            let kind = traits_of(program, at) & (ALLOCATED | CONTENTS);
            let index = *by_name.entry((name_of(at), kind)).or_insert(families.len());
            families.resize(families.len().max(index + 1), (kind, Vec::new()));
            families[index].1.push(at);
        }
        // Thread-local variables with contents and those without must meet.
        families.sort_by_key(|(kind, sections)| {
            let is_local = traits_of(program, sections[0]) & THREAD_LOCAL != 0;
            (kind & ALLOCATED == 0, kind & CONTENTS == 0, is_local == (kind & CONTENTS != 0))
        });
        let (mut made, mut insertions, mut points) = (Vec::new(), Vec::new(), HashMap::new());
        for (kind, mut sections) in families {
            if name_of(sections[0]).ends_with(b"_array") {
                sections.sort_by(|&left, &right| {
                    Sort::Priority.compare((program.section_name(left), 0), (program.section_name(right), 0))
                });
            }
            let (name, traits) = (self.names.intern(name_of(sections[0])), traits_of(program, sections[0]));
            let namesake = written.iter().find(|&&(index, own)| {
                self.outputs[index].name == name && (own == 0 || own & (ALLOCATED | CONTENTS) == kind)
            });
            if let Some(&(index, _)) = namesake {
                self.add_rule(index, sections);
                continue;
            }
            let class = customary_neighbour(traits);
            let (point, after) = match kind & ALLOCATED {
                0 => (self.statements.len(), None),
                _ => *points.entry(class).or_insert_with(|| self.insertion_point(&written, class, traits)),
            };
            let (region, load_region) =
                after.map_or((None, None), |after| (self.outputs[after].region, self.outputs[after].load_region));
            let index = self.add_output(Output { name, region, load_region, ..Output::default() });
            self.add_rule(index, sections);
            insertions.push((point, index));
            made.push(index);
        }
        insertions.sort_by_key(|&(point, _)| point);
        let (mut insertions, old) = (insertions.into_iter().peekable(), std::mem::take(&mut self.statements));
        for (position, statement) in old.into_iter().map(Some).chain([None]).enumerate() {
            let here = std::iter::from_fn(|| insertions.next_if(|&(point, _)| point == position));
            self.statements.extend(here.map(|(_, index)| Statement::Output(index)).chain(statement));
        }
        made
    }

    /// Where among the statements orphans of one class go, and the output section that they follow there.
    fn insertion_point(&self, written: &[(usize, u8)], class: &[u8], traits: u8) -> (usize, Option<usize>) {
        let named = written.iter().find(|(index, _)| self.names.bytes(self.outputs[*index].name) == class);
        let traits = if traits & THREAD_LOCAL != 0 { traits | CONTENTS } else { traits };
        let loosened = if traits & CODE != 0 { READ_ONLY } else { CODE };
        let ignored = [0, loosened, READ_ONLY | CODE | THREAD_LOCAL, !ALLOCATED];
        let alike = |ignored: u8| written.iter().rfind(|(_, own)| (own ^ traits) & !(ignored | DATA) == 0);
        let after = named.or_else(|| ignored.into_iter().find_map(alike)).map(|&(index, _)| index);
        let is_after = |statement: &Statement| matches!(statement, Statement::Output(index) if Some(*index) == after);
        let Some(start) = self.statements.iter().position(is_after) else { return (self.statements.len(), None) };
        // Symbols that mark the end of that section stay with it, and an assignment to `.` stays with the next.
        let rest = &self.statements[start + 1..];
        let next = rest.iter().position(|statement| matches!(statement, Statement::Output(_)));
        let moved = rest[..next.unwrap_or(0)].iter().position(|statement| matches!(statement, Statement::Move(_)));
        (start + 1 + moved.or(next).unwrap_or(rest.len()), after)
    }

    /// A section that names the same region as the one before it is loaded where that one is.
    pub(super) fn inherit_load_regions(&mut self) {
        let order: Vec<_> = self.order().collect();
        for pair in order.windows(2) {
            let region = |index: usize| self.outputs[index].region.and_then(|(name, _)| self.region_names.get(name));
            let (is_same, inherited) = (region(pair[0]) == region(pair[1]), self.outputs[pair[0]].load_region);
            let output = &mut self.outputs[pair[1]];
            if is_same && output.load_address.is_none() && output.address.is_none() {
                output.load_region = output.load_region.or(inherited);
            }
        }
    }
}
