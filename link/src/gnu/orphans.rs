//! Places for orphans: the input sections that no rule of the script takes.
//!
//! An orphan joins an output section of its name. Failing that it gets its own, behind the last orphan of its class or,
//! if it is the first, behind the output section that it resembles. The choices are those of GNU ld, since start-up code
//! comes to depend on them.

use hashbrown::{HashMap, HashSet};
use wes_core::{Name, SectionKind};
use wes_elf::{SHF_GROUP, SHT_NOBITS, SHT_NOTE, SHT_PROGBITS};

use super::Conventions;
use super::gather::{combine_traits, traits_of};
use super::order::priority;
use super::pattern::matches;
use super::script::traits::*;
use super::script::{InputRule, Output, OutputKind, Script, Statement};
use super::splice::{Follower, MOVES_AT_START, end_of_output};
use super::{Goal, section_facts};
use crate::linker::{Program, SectionRef};

const EVERY_TRAIT: u8 = LOADED | READ_ONLY | CODE | THREAD_LOCAL;

/// Whether sections that are alike must also have the same `sh_type`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TypeMatch {
    Same,
    Any,
}

/// The kinds of orphan that stay together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Code,
    Constants,
    ThreadLocal,
    Data,
    Zeros,
    Notes,
    Relocations,
}

/// The output section that a class of orphans customarily follows.
struct CustomaryHome {
    name: &'static [u8],
    /// The traits that it counts as having while it is empty.
    traits: u8,
}

/// In the order of [`Class`].
const HOMES: [CustomaryHome; 7] = [
    CustomaryHome { name: b".text", traits: LOADED | READ_ONLY | CODE },
    CustomaryHome { name: b".rodata", traits: LOADED | READ_ONLY },
    CustomaryHome { name: b".tdata", traits: LOADED | THREAD_LOCAL },
    CustomaryHome { name: b".data", traits: LOADED },
    CustomaryHome { name: b".bss", traits: ALLOCATED },
    CustomaryHome { name: b".interp", traits: LOADED | READ_ONLY },
    CustomaryHome { name: b".rel.dyn", traits: LOADED | READ_ONLY },
];

const SHT_REL: u32 = object::elf::SHT_REL.0;
const SHT_INIT_ARRAY: u32 = object::elf::SHT_INIT_ARRAY.0;
const SHT_FINI_ARRAY: u32 = object::elf::SHT_FINI_ARRAY.0;

/// The types that ELF gives output sections by their names.
const NAMED_TYPES: [(&[u8], u32); 8] = [
    (b".text", SHT_PROGBITS),
    (b".rodata", SHT_PROGBITS),
    (b".data", SHT_PROGBITS),
    (b".tdata", SHT_PROGBITS),
    (b".bss", SHT_NOBITS),
    (b".tbss", SHT_NOBITS),
    (b".init_array", SHT_INIT_ARRAY),
    (b".fini_array", SHT_FINI_ARRAY),
];

/// What decides where a section goes.
#[derive(Clone, Copy, Default)]
struct Likeness {
    traits: u8,
    /// `sh_type`. `None` is like no input's.
    section_type: Option<u32>,
}

impl Likeness {
    fn of(program: &Program, at: SectionRef) -> Likeness {
        let section_type = match section_facts(program.object(at.object), at.section) {
            _ if is_common(program, at) => None,
            Some(facts) => Some(facts.kind),
            None if program.section(at).header.kind == SectionKind::Reserved => Some(SHT_NOBITS),
            None => Some(SHT_PROGBITS),
        };
        Likeness { traits: traits_of(program, at), section_type }
    }

    fn class(self) -> Class {
        match self.traits {
            _ if self.section_type == Some(SHT_NOTE) => Class::Notes,
            _ if self.section_type == Some(SHT_REL) => Class::Relocations,
            traits if traits & THREAD_LOCAL != 0 => Class::ThreadLocal,
            traits if traits & CONTENTS == 0 => Class::Zeros,
            traits if traits & READ_ONLY == 0 => Class::Data,
            traits if traits & CODE == 0 => Class::Constants,
            _ => Class::Code,
        }
    }
}

enum EntryKind {
    /// An index into the script's statements.
    Written(usize),
    /// An index into its outputs.
    Made(usize),
    Start,
}

/// A statement, in a list that takes insertions.
struct Entry {
    kind: EntryKind,
    next: Option<usize>,
    /// `None` unless it is an output section.
    likeness: Option<Likeness>,
    /// An index into the script's outputs.
    output: Option<usize>,
    has_inputs: bool,
}

impl Entry {
    fn made(output: usize, likeness: Likeness) -> Entry {
        Entry {
            kind: EntryKind::Made(output),
            next: None,
            likeness: Some(likeness),
            output: Some(output),
            has_inputs: true,
        }
    }
}

/// The first entry, which comes before the script's own.
const START: usize = 0;

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The entry of the output section that the class belongs with, once that is certain.
    home: Option<usize>,
    /// The entry of the class's latest orphan.
    last: Option<usize>,
}

struct Adopter<'a> {
    script: &'a mut Script,
    program: &'a Program,
    entries: Vec<Entry>,
    /// The entries of the output sections of each name.
    named: HashMap<Name, Vec<usize>>,
    /// By class.
    progress: [Progress; HOMES.len()],
    /// The outputs that take up no memory, which go last.
    unallocated: Vec<usize>,
    /// Each member of a group gets an output section of its own.
    keeps_groups: bool,
    goal: Goal,
}

/// Commons join any `.bss`, or else make one at the end of the script.
fn is_common(program: &Program, at: SectionRef) -> bool {
    program.section_name(at) == b"COMMON"
}

/// The name of the output section for an orphan.
fn output_name<'a>(program: &'a Program, at: SectionRef, conventions: &Conventions) -> &'a [u8] {
    let name = program.section_name(at);
    match conventions.unwind_index {
        _ if is_common(program, at) => b".bss",
        Some(index) if name.starts_with(index.as_bytes()) => index.as_bytes(),
        _ => name,
    }
}

impl Script {
    /// Finds places for the sections that no rule takes. Returns the outputs that it makes for them.
    pub(super) fn adopt(
        &mut self,
        program: &Program,
        orphans: &[SectionRef],
        keeps_groups: bool,
        goal: Goal,
    ) -> std::ops::Range<usize> {
        let written = self.outputs.len();
        if self.order().next().is_none() {
            self.adopt_in_sequence(program, orphans);
        } else {
            Adopter { keeps_groups, goal, ..Adopter::new(self, program) }.adopt(orphans);
        }
        written..self.outputs.len()
    }

    /// Adds a section at the end of an output section.
    fn append(&mut self, output: usize, section: SectionRef) {
        if let Some(&Statement::Inputs(rule)) = self.outputs[output].body.last()
            && self.rules[rule].selectors.is_empty()
        {
            self.rules[rule].sections.push(section);
            return;
        }
        self.outputs[output].body.push(Statement::Inputs(self.rules.len()));
        self.rules.push(InputRule { output, sections: vec![section], ..InputRule::default() });
    }

    /// Adds a section that the linker has made behind all else in an output section. Symbols that follow the last rule
    /// are meant to mark the end, so they stay behind it.
    pub(super) fn add_at_end(&mut self, output: usize, section: SectionRef) {
        let body = &mut self.outputs[output].body;
        let has_rule = body.iter().any(|statement| matches!(statement, Statement::Inputs(_)));
        let symbols =
            body.iter().rev().take_while(|statement| has_rule && matches!(statement, Statement::Assign(_))).count();
        body.insert(body.len() - symbols, Statement::Inputs(self.rules.len()));
        self.rules.push(InputRule { output, sections: vec![section], ..InputRule::default() });
    }

    /// Without output sections in the script: contents first, then variables, then what takes up no memory.
    fn adopt_in_sequence(&mut self, program: &Program, orphans: &[SectionRef]) {
        let conventions = self.conventions;
        let name_of = |at| -> &[u8] {
            match output_name(program, at, &conventions) {
                name if name.starts_with(b".init_array.") => b".init_array",
                name if name.starts_with(b".fini_array.") => b".fini_array",
                name => name,
            }
        };
        let mut families: Vec<Vec<SectionRef>> = Vec::new();
        let mut by_name = HashMap::new();
        for &at in orphans {
            let index = *by_name.entry((name_of(at), traits_of(program, at) & LOADED)).or_insert(families.len());
            if index == families.len() {
                families.push(Vec::new());
            }
            families[index].push(at);
        }
        families.sort_by_key(|sections| {
            let traits = traits_of(program, sections[0]);
            // Thread-local variables with contents and those without must meet.
            let is_late = (traits & THREAD_LOCAL != 0) == (traits & CONTENTS != 0);
            (traits & ALLOCATED == 0, traits & CONTENTS == 0, is_late)
        });
        for mut sections in families {
            let name = name_of(sections[0]);
            if name.ends_with(b"_array") {
                sections.sort_by_key(|&at| priority(program.section_name(at)).unwrap_or(i64::MAX));
            }
            let name = self.names.intern(name);
            let output = self.add_output(Output { name, ..Output::default() });
            self.statements.push(Statement::Output(output));
            for at in sections {
                self.append(output, at);
            }
        }
    }

    fn likeness(&self, program: &Program, index: usize) -> Likeness {
        let output = &self.outputs[index];
        let first = self.sections_of(index).next().map(|at| Likeness::of(program, at));
        let name = self.names.bytes(output.name);
        let is_kin = |stem: &[u8]| name.strip_prefix(stem).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
        let customary = NAMED_TYPES.iter().find(|(stem, _)| is_kin(stem)).map(|&(_, section_type)| section_type);
        let takes_input = |statement: &Statement| matches!(*statement, Statement::Inputs(rule) if !self.rules[rule].sections.is_empty());
        let mut before_inputs = output.body.iter().take_while(|statement| !takes_input(statement));
        let starts_with_data = before_inputs.any(|statement| matches!(statement, Statement::Datum(..)));
        let section_type = match first {
            None if output.placeholder.is_some() => None,
            None => customary,
            Some(_) if matches!(customary, Some(SHT_INIT_ARRAY | SHT_FINI_ARRAY)) => customary,
            // The first input passes its type on, unless the script changes its traits.
            Some(first) if output.kind == OutputKind::NoLoad || starts_with_data && first.traits & LOADED != LOADED => {
                None
            }
            Some(first) if output.kind.apply(first.traits) == first.traits => first.section_type,
            Some(_) => None,
        };
        Likeness { traits: self.traits(program, index), section_type }
    }
}

impl<'a> Adopter<'a> {
    fn new(script: &'a mut Script, program: &'a Program) -> Self {
        let start = Entry { kind: EntryKind::Start, next: None, likeness: None, output: None, has_inputs: false };
        let mut entries = vec![start];
        let mut named: HashMap<Name, Vec<usize>> = HashMap::new();
        for (position, statement) in script.statements.iter().enumerate() {
            let mut entry = Entry {
                kind: EntryKind::Written(position),
                next: None,
                likeness: None,
                output: None,
                has_inputs: false,
            };
            if let Statement::Output(index) = *statement {
                entry.likeness = Some(script.likeness(program, index));
                entry.output = Some(index);
                entry.has_inputs = script.sections_of(index).next().is_some();
                named.entry(script.outputs[index].name).or_default().push(entries.len());
            }
            entries[position].next = Some(position + 1);
            entries.push(entry);
        }
        Self {
            script,
            program,
            entries,
            named,
            progress: Default::default(),
            unallocated: Vec::new(),
            keeps_groups: false,
            goal: Goal::Program,
        }
    }

    fn adopt(mut self, orphans: &[SectionRef]) {
        // Orphans of one name count as writable if any of them is.

        let program = self.program;
        let key = |at| (program.section_name(at), Likeness::of(program, at).section_type);
        let is_writable = |&at: &SectionRef| traits_of(program, at) & READ_ONLY == 0;
        let writable: HashSet<_> = orphans.iter().copied().filter(is_writable).map(key).collect();
        let family_of = |at| {
            let mut family = Likeness::of(program, at);
            if writable.contains(&key(at)) {
                family.traits &= !READ_ONLY;
            }
            family
        };

        if self.goal == Goal::Object {
            for &at in orphans {
                self.place(at, family_of(at));
            }
            return self.rewrite_statements();
        }
        // GNU ld adds empty sections of its own, which claim the places of their classes: the stubs before all inputs,
        // and three behind the first object that has relocations. Its note for the build comes with the stubs.
        for name in self.script.conventions.stub_sections {
            self.add_placeholder(name.as_bytes(), Likeness { traits: LOADED | READ_ONLY | CODE, section_type: None });
        }
        let is_own_note = |&at: &SectionRef| {
            at.object == program.objects.ids().next_back().unwrap_or_default()
                && Likeness::of(program, at).class() == Class::Notes
        };
        let (own_notes, orphans): (Vec<_>, Vec<_>) = orphans.iter().copied().partition(is_own_note);
        for at in own_notes {
            self.place(at, family_of(at));
        }
        let first_relocated = program.sections().find(|&at| !program.section(at).relocations.is_empty());
        let early = orphans.partition_point(|at| first_relocated.is_none_or(|first| at.object <= first.object));
        for &at in &orphans[..early] {
            self.place(at, family_of(at));
        }
        if first_relocated.is_some() {
            self.add_placeholder(b".iplt", Likeness { traits: LOADED | READ_ONLY | CODE, section_type: None });
            self.add_placeholder(b".rel.iplt", Likeness { traits: LOADED | READ_ONLY, section_type: Some(SHT_REL) });
            self.add_placeholder(b".igot.plt", Likeness { traits: LOADED, section_type: None });
        }
        for &at in &orphans[early..] {
            self.place(at, family_of(at));
        }
        self.rewrite_statements();
    }

    /// Gives the script its statements in the order of the entries.
    fn rewrite_statements(self) {
        let mut written: Vec<_> = std::mem::take(&mut self.script.statements).into_iter().map(Some).collect();
        let mut statements = Vec::new();
        for entry in self.following(START) {
            match self.entries[entry].kind {
                EntryKind::Written(position) => statements.extend(written[position].take()),
                EntryKind::Made(output) => statements.push(Statement::Output(output)),
                EntryKind::Start => {}
            }
        }
        statements.extend(self.unallocated.into_iter().map(Statement::Output));
        self.script.statements = statements;
    }

    /// The entries behind one, in the order of the script.
    fn following(&self, entry: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.entries[entry].next, |&entry| self.entries[entry].next)
    }

    /// Takes account of one of GNU ld's own sections, which is empty but aligned.
    fn add_placeholder(&mut self, name: &[u8], likeness: Likeness) {
        let script = &*self.script;
        let takes_it =
            |rule: usize| script.rules[rule].selectors.iter().any(|selector| matches(&selector.pattern, name));
        let taker = script.all_outputs().find(|&output| script.rules_of(output).any(takes_it));
        if let Some(output) = taker {
            self.script.outputs[output].placeholder = Some(likeness.traits);
            if let Some(entry) = self.entries.iter_mut().find(|entry| entry.output == Some(output)) {
                entry.likeness = Some(self.script.likeness(self.program, output));
            }
            return;
        }
        let name = self.script.names.intern(name);
        let output = self.script.add_output(Output { name, placeholder: Some(likeness.traits), ..Output::default() });
        self.insert(output, likeness, likeness);
    }

    /// `family` is the likeness of all orphans of this name.
    fn place(&mut self, at: SectionRef, family: Likeness) {
        let orphan = Likeness::of(self.program, at);
        let name = match self.goal {
            Goal::Object if !is_common(self.program, at) => self.program.section_name(at),
            _ => output_name(self.program, at, &self.script.conventions),
        };
        let name = self.script.names.intern(name);
        let stays_apart = self.keeps_groups && self.program.has_flag(at, SHF_GROUP);
        if !stays_apart && let Some(entry) = self.namesake(name, at, orphan) {
            let Entry { likeness: Some(likeness), output: Some(output), has_inputs, .. } = &mut self.entries[entry]
            else {
                unreachable!("only output sections have names");
            };
            self.script.append(*output, at);
            if *has_inputs {
                likeness.traits =
                    self.script.outputs[*output].kind.apply(combine_traits(likeness.traits, orphan.traits));
            } else {
                *likeness = self.script.likeness(self.program, *output);
                *has_inputs = true;
            }
            return;
        }

        let output = self.script.add_output(Output { name, ..Output::default() });
        self.script.append(output, at);
        let index = self.entries.len();
        if orphan.traits & ALLOCATED == 0 {
            self.unallocated.push(output);
            self.entries.push(Entry::made(output, orphan));
        } else if is_common(self.program, at)
            && (self.script.regions.is_empty() || self.script.suitable_region(orphan.traits).is_some())
        {
            let last = self.following(START).last().unwrap_or(START);
            self.entries[last].next = Some(index);
            self.entries.push(Entry::made(output, orphan));
        } else {
            self.insert(output, orphan, family);
        }
        if !stays_apart {
            self.named.entry(name).or_default().push(index);
        }
    }

    /// The entry of an output section of this name that can take an orphan.
    fn namesake(&self, name: Name, at: SectionRef, orphan: Likeness) -> Option<usize> {
        let suits = |&entry: &usize| {
            let Likeness { traits, section_type } = self.entries[entry].likeness.unwrap_or_default();
            is_common(self.program, at)
                || traits == 0
                || (traits ^ orphan.traits) & LOADED == 0 && section_type == orphan.section_type
        };
        self.named.get(&name)?.iter().copied().find(suits)
    }

    /// The first output section of this name.
    fn find(&self, name: &[u8]) -> Option<usize> {
        self.named.get(&self.script.names.find(name)?).map(|entries| entries[0])
    }

    /// The entry of the output section that an orphan resembles, and takes its regions from.
    fn model(&mut self, orphan: Likeness) -> usize {
        let class = orphan.class() as usize;
        let mut home = self.progress[class].home.or_else(|| self.find(HOMES[class].name));
        if orphan.class() == Class::Relocations {
            home = home.or_else(|| self.last_alike(orphan, ALLOCATED | READ_ONLY, TypeMatch::Any));
            home = home.or_else(|| self.last_alike(orphan, ALLOCATED, TypeMatch::Any));
        }
        self.progress[class].home = home.or_else(|| self.last_alike(orphan, EVERY_TRAIT, TypeMatch::Same));
        let resembling = || {
            self.resembling(orphan, TypeMatch::Same)
                .or_else(|| self.last_alike(orphan, EVERY_TRAIT, TypeMatch::Any))
                .or_else(|| self.resembling(orphan, TypeMatch::Any))
        };
        self.progress[class].home.or_else(resembling).unwrap_or(START)
    }

    fn resembling(&self, orphan: Likeness, types: TypeMatch) -> Option<usize> {
        match orphan.traits {
            traits if traits & CODE != 0 => self.last_alike(orphan, LOADED | CODE | THREAD_LOCAL, types),
            traits if traits & READ_ONLY != 0 => self.last_alike(orphan, LOADED | READ_ONLY, types),
            traits if traits & THREAD_LOCAL != 0 => self.before_thread_local(orphan),
            traits if traits & CONTENTS != 0 => self.last_alike(orphan, LOADED | THREAD_LOCAL, types),
            _ => self.last_alike(orphan, ALLOCATED, types),
        }
    }

    /// The output sections in order.
    fn outputs(&self) -> impl Iterator<Item = (usize, Likeness)> {
        self.following(START).filter_map(|entry| Some((entry, self.entries[entry].likeness?)))
    }

    /// The traits that an output section has by its name, if it does not exist yet.
    fn presumed_traits(&self, entry: usize) -> Option<u8> {
        let index = self.entries[entry].output?;
        if self.entries[entry].has_inputs
            || self.script.exists(index)
            || self.script.outputs[index].kind == OutputKind::NoLoad
        {
            return None;
        }
        let output = &self.script.outputs[index];
        HOMES.iter().find(|home| home.name == self.script.names.bytes(output.name)).map(|home| home.traits)
    }

    /// The last output section that agrees with an orphan in the traits of `compared`.
    fn last_alike(&self, orphan: Likeness, compared: u8, types: TypeMatch) -> Option<usize> {
        let is_alike = |&(entry, other): &(usize, Likeness)| match self.presumed_traits(entry) {
            Some(traits) => (traits ^ orphan.traits) & compared == 0,
            None => {
                (other.traits ^ orphan.traits) & compared == 0
                    && (types == TypeMatch::Any || other.section_type == orphan.section_type)
            }
        };
        self.outputs().filter(is_alike).last().map(|(entry, _)| entry)
    }

    /// Thread-local variables form one block, contents first. It follows the last section that has contents.
    fn before_thread_local(&self, orphan: Likeness) -> Option<usize> {
        let mut found = None;
        let mut is_in_block = false;
        for (entry, other) in self.outputs() {
            let traits = self.presumed_traits(entry).unwrap_or(other.traits);
            if traits & (THREAD_LOCAL | ALLOCATED) == THREAD_LOCAL | ALLOCATED {
                if traits & CONTENTS == 0 && orphan.traits & CONTENTS != 0 {
                    break;
                }
                found = Some(entry);
                is_in_block = true;
            } else if is_in_block {
                break;
            } else if traits & LOADED == LOADED {
                found = Some(entry);
            }
        }
        found
    }

    /// Gives a new output section its place and its regions. `family` is the likeness of all orphans of its name.
    fn insert(&mut self, output: usize, orphan: Likeness, family: Likeness) {
        let model = self.model(family);
        if let Some(model) = self.entries[model].output {
            let Output { region, load_region, .. } = self.script.outputs[model];
            self.script.outputs[output].region = region.or(load_region);
            self.script.outputs[output].load_region = load_region;
        }
        let class = family.class();
        let before = self.progress[class as usize].last.unwrap_or_else(|| self.end_of(model));
        let index = self.entries.len();
        let mut entry = Entry::made(output, orphan);
        entry.next = self.entries[before].next.replace(index);
        self.entries.push(entry);
        self.progress[class as usize].last = Some(index);
    }

    /// The last entry that belongs with an output section.
    fn end_of(&self, output: usize) -> usize {
        let follower = |entry: usize| match &self.entries[entry] {
            Entry { likeness: Some(next), has_inputs, .. } => {
                Follower::Output { is_in_memory: !has_inputs || next.traits & ALLOCATED != 0 }
            }
            &Entry { kind: EntryKind::Written(position), .. }
                if matches!(self.script.statements[position], Statement::Move(_)) =>
            {
                Follower::Move
            }
            _ => Follower::Other,
        };
        let moves_to_pass = if output == START { MOVES_AT_START } else { 0 };
        end_of_output(output, self.following(output).map(|entry| (entry, follower(entry))), moves_to_pass)
    }
}
