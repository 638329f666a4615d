//! Which output section each input section goes to, by the script's rules.

use hashbrown::HashSet;
use wes_core::text::{brief, nearest};
use wes_core::{Diagnostic, Id, SectionKind, error, parallel};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE};

use super::matcher::Matcher;
use super::order::{Match, arrange};
use super::pattern::FileNames;
use super::script::traits::*;
use super::script::{Condition, InputRule, Output, Script, Statement, Strength};
use crate::linker::{Program, SectionRef};

pub fn traits_of(program: &Program, at: SectionRef) -> u8 {
    let header = &program.section(at).header;
    let has = |flag| header.attributes & flag != 0;
    let has_contents = header.kind != SectionKind::Reserved;
    let traits = [
        (has(SHF_ALLOC), ALLOCATED),
        (has_contents, CONTENTS),
        (!has(SHF_WRITE), READ_ONLY),
        (has(SHF_EXECINSTR), CODE),
        (has(SHF_ALLOC) && has_contents && !has(SHF_EXECINSTR), DATA),
        (has(SHF_TLS), THREAD_LOCAL),
    ];
    traits.into_iter().filter(|&(is_so, _)| is_so).map(|(_, bit)| bit).sum()
}

/// The traits of two sections together: those of either, but read-only only if both are.
pub fn combine_traits(first: u8, second: u8) -> u8 {
    let of_either = (first | second) & !READ_ONLY;
    let of_both = first & second & READ_ONLY;
    of_either | of_both
}

/// What the rules make of some sections. The numbers are those of rules.
#[derive(Default)]
struct Claims<'a> {
    unsorted: Vec<(usize, SectionRef)>,
    /// A rule that sorts needs to know more of each section.
    sorted: Vec<(usize, Match<'a>)>,
    kept: Vec<SectionRef>,
    orphans: Vec<SectionRef>,
}

impl Script {
    /// The traits of an output section, from its kind and its inputs. 0 if it has no inputs and no data.
    pub(super) fn traits(&self, program: &Program, index: usize) -> u8 {
        self.traits_with(index, self.sections_of(index).map(|at| traits_of(program, at)))
    }

    /// The same, for a caller that knows the traits of the inputs.
    pub(super) fn traits_with(&self, index: usize, inputs: impl Iterator<Item = u8>) -> u8 {
        let output = &self.outputs[index];
        let has_data = output.body.iter().any(|statement| matches!(statement, Statement::Datum(..)));
        let inputs = inputs.chain(output.placeholder).reduce(combine_traits);
        // Data alone are read-only only if no assignment comes before them.
        let first = output.body.iter().find(|statement| !matches!(statement, Statement::Inputs(_)));
        let held = match inputs {
            Some(traits) if has_data => traits | ALLOCATED | CONTENTS,
            Some(traits) => traits,
            None if matches!(first, Some(Statement::Datum(..))) => ALLOCATED | CONTENTS | READ_ONLY,
            None if has_data => ALLOCATED | CONTENTS,
            None => return 0,
        };
        output.kind.apply(held)
    }

    /// Gives each section to the first rule that matches it, and returns the rest. Any rule that matches can keep it.
    pub(super) fn take(&mut self, program: &Program, sections: &[SectionRef]) -> Vec<SectionRef> {
        let mut orphans = self.match_rules(program, sections);
        for index in self.all_outputs().collect::<Vec<_>>() {
            let Some(condition) = self.outputs[index].condition else { continue };
            let has_writable = self.sections_of(index).any(|at| program.has_flag(at, SHF_WRITE));
            if has_writable == (condition == Condition::AnyWritable) {
                continue;
            }
            let has_taken = self.sections_of(index).next().is_some();
            self.remove_output(index);
            if has_taken {
                orphans = self.match_rules(program, sections);
            }
        }
        orphans
    }

    /// Empties an output section and takes its name away. It still parts its neighbours, and passes its regions on.
    fn remove_output(&mut self, index: usize) {
        let Output { name, span, region, load_region, .. } = self.outputs[index];
        let remains = Output { name: self.names.intern(b""), span, region, load_region, ..Output::default() };
        for statement in std::mem::replace(&mut self.outputs[index], remains).body {
            match statement {
                Statement::Assign(assignment) => self.assignments[assignment].strength = Strength::Withdrawn,
                Statement::Inputs(rule) => self.rules[rule].sections.clear(),
                _ => {}
            }
        }
        for assignment in self.assignments.iter_mut().filter(|assignment| assignment.strength == Strength::Withdrawn) {
            assignment.is_active = false;
        }
        self.output_names.remove(name);
        let namesake = self.all_outputs().find(|&other| self.outputs[other].name == name);
        if let Some(namesake) = namesake {
            self.output_names.insert(name, namesake);
        }
    }

    fn match_rules(&mut self, program: &Program, sections: &[SectionRef]) -> Vec<SectionRef> {
        let files: Vec<_> = program.objects.iter().map(|linked| FileNames::of(&linked.object)).collect();
        let ranked: Vec<_> = self.all_outputs().flat_map(|index| self.rules_of(index)).collect();
        let matcher = Matcher::new(&self.rules, &ranked);
        let sorts: Vec<bool> = self.rules.iter().map(InputRule::sorts_sections).collect();
        let parts = parallel::map_chunks(sections, |part| self.claim(program, part, &matcher, &files, &sorts));
        let mut orphans = Vec::new();
        let mut kept = Vec::new();
        let mut lists: Vec<Vec<SectionRef>> = self.rules.iter().map(|_| Vec::new()).collect();
        let mut members: Vec<Vec<Match>> = self.rules.iter().map(|_| Vec::new()).collect();
        for claims in parts {
            orphans.extend(claims.orphans);
            kept.extend(claims.kept);
            for (rule, at) in claims.unsorted {
                lists[rule].push(at);
            }
            for (rule, member) in claims.sorted {
                members[rule].push(member);
            }
        }
        for ((rule, list), members) in self.rules.iter().zip(&mut lists).zip(members) {
            rule.order(list, members, &files);
        }
        for (rule, list) in self.rules.iter_mut().zip(lists) {
            rule.sections = list;
        }
        self.kept.extend(kept);
        orphans
    }

    /// `sorts` says of each rule whether it sorts its sections.
    fn claim<'a>(
        &'a self,
        program: &'a Program,
        sections: &[SectionRef],
        matcher: &Matcher<'a>,
        files: &[FileNames],
        sorts: &[bool],
    ) -> Claims<'a> {
        let mut claims = Claims::default();
        let mut search = matcher.search();
        for &at in sections {
            let name = program.section_name(at);
            let header = &program.section(at).header;
            let mut owner = None;
            for (index, selector) in search.matches(name, at.object, &files[at.object.index()]) {
                let rule = &self.rules[index];
                if header.attributes & (rule.needed_flags | rule.barred_flags) != rule.needed_flags {
                    continue;
                }
                if rule.is_kept {
                    claims.kept.push(at);
                }
                if sorts[index] {
                    // A sorted list has a place for every match, even of a section that an earlier pattern has taken.
                    let is_taken = *owner.get_or_insert(index) == index;
                    let member = Match { section: at, name, align: header.align, sorts: &selector.sorts, is_taken };
                    claims.sorted.push((index, member));
                } else if owner.is_none() {
                    owner = Some(index);
                    claims.unsorted.push((index, at));
                }
            }
            if owner.is_none() {
                claims.orphans.push(at);
            }
        }
        claims
    }

    /// The errors for rules that name a file which is not there. A library may well have given no member.
    pub(super) fn missing_files(&self, program: &Program) -> Vec<Diagnostic> {
        const KEYWORDS: [&str; 8] = ["KEEP", "FILL", "LONG", "SHORT", "BYTE", "QUAD", "PROVIDE", "SORT"];
        let mut errors = Vec::new();
        let rules = self.all_outputs().flat_map(|index| self.rules_of(index)).map(|rule| &self.rules[rule]);
        for rule in rules.filter(|rule| rule.sections.is_empty()) {
            let Some(name) = rule.files.plain_name() else { continue };
            if name.ends_with(b".a")
                || program.objects.iter().any(|linked| rule.files.selects(&FileNames::of(&linked.object)))
            {
                continue;
            }
            // A misspelled keyword reads as the name of a file.
            let help = match nearest(name, KEYWORDS) {
                Some(word) => format!("did you mean `{word}`?"),
                None => "name it on the command line; for a section of every file, write `*(.name)`".into(),
            };
            errors.push(*error(rule.span, format!("`{}` is not one of the input files", brief(name))).help(help));
        }
        errors
    }

    /// A section that names the same region as the one before it is loaded where that one is.
    pub(super) fn inherit_load_regions(&mut self) {
        let order: Vec<_> = self.all_outputs().collect();
        for pair in order.windows(2) {
            let region = |index: usize| self.outputs[index].region.and_then(|(name, _)| self.region_names.get(name));
            let is_same = region(pair[0]) == region(pair[1]);
            let inherited = self.outputs[pair[0]].load_region;
            let output = &mut self.outputs[pair[1]];
            if is_same && output.load_address.is_none() && output.address.is_none() {
                output.load_region = output.load_region.or(inherited);
            }
        }
    }
}

impl InputRule {
    fn sorts_sections(&self) -> bool {
        self.selectors.iter().any(|selector| !selector.sorts.is_empty())
    }

    /// Puts the sections that the rule takes into `list`, in the order of placement. Either that or `members` has them
    /// in the order of the inputs.
    fn order(&self, list: &mut Vec<SectionRef>, mut members: Vec<Match>, files: &[FileNames]) {
        let file = |at: SectionRef| self.sorts_files.then(|| files[at.object.index()].sort_key());
        if self.sorts_files {
            list.sort_by_key(|&at| file(at));
            members.sort_by_key(|member| file(member.section));
        }
        let mut seen = HashSet::new();
        let sorted = members.chunk_by(|left, right| file(left.section) == file(right.section)).flat_map(arrange);
        list.extend(
            sorted.filter(|member| member.is_taken && seen.insert(member.section)).map(|member| member.section),
        );
    }
}
