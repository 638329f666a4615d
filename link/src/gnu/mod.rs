//! Placement of ELF sections by GNU linker scripts. `docs/linker-scripts.md` is the reference.
//!
//! Input sections are given to the script's rules, unused ones are dropped and equal strings merged. Then the script is
//! run until its values settle, and again whenever the [`Backend`] has added something. The script's symbols and whatever
//! else the linker makes form an object of their own, which is linked last.

mod backend;
mod checks;
mod collect;
mod expression;
mod gather;
mod grammar;
mod layout;
mod matcher;
mod merge;
mod omissions;
mod order;
mod orphans;
mod pattern;
mod publish;
mod read;
mod script;
mod section;
mod symbols;
mod thread_local;

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use wes_core::text::nearest;
use wes_core::{Binding, Definition, Diagnostic, Object, Span, error};
use wes_elf::{SHF_ALLOC, SHF_LINK_ORDER};

pub use self::backend::{Backend, Conventions, Insertion};
use self::checks::Checker;
use self::collect::Live;
pub use self::collect::{linked_section, section_facts};
use self::expression::{Expression, Query};
use self::layout::{Layout, Originals};
pub use self::script::Script;
use self::script::{OutputKind, Statement, Strength};
use self::symbols::Edges;
use crate::linker::{Definer, GlobalId, ObjectId, Placement, Program, SectionRef};

/// What the command line adds to a script.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// Where `.` starts.
    pub origin: i64,
    /// Values for symbols that no object of the command line defines.
    pub fallbacks: &'a [(String, i64)],
    /// In place of the script's.
    pub entry: Option<&'a str>,
    /// Names that libraries must supply, and that are in use.
    pub undefined: &'a [String],
    /// A reference to one of these means `__wrap_NAME`, and `__real_NAME` means the name itself.
    pub wrapped: &'a [String],
    pub collects_garbage: bool,
    pub keeps_debug_sections: bool,
}

/// The placement that follows a script.
pub struct Gnu<'a> {
    script: Script,
    settings: Settings<'a>,
    backend: &'a mut dyn Backend,
    /// Holds the script's symbols, and whatever else the linker makes.
    linker_object: ObjectId,
    /// The signatures of the COMDAT groups that the objects so far have.
    groups: HashSet<Vec<u8>>,
    defined: Vec<publish::ScriptSymbol>,
    layout: Layout,
}

impl<'a> Gnu<'a> {
    pub fn new(mut script: Script, settings: Settings<'a>, backend: &'a mut dyn Backend) -> Self {
        let written = std::mem::take(&mut script.statements);
        script.statements.push(Statement::Move(Expression::number(settings.origin)));
        for (name, value) in settings.fallbacks {
            let name = script.names.intern(name.as_bytes());
            let assignment = script.add_assignment(name, Span::NONE, Expression::number(*value), Strength::Given);
            script.statements.push(assignment);
        }
        script.statements.extend(written);
        script.find_located();
        if let Some(name) = settings.entry {
            script.entry = Some((script.names.intern(name.as_bytes()), Span::NONE));
        }
        script.externs.extend(settings.undefined.iter().map(|name| script.names.intern(name.as_bytes())));
        Self {
            script,
            settings,
            backend,
            linker_object: ObjectId::default(),
            groups: HashSet::new(),
            defined: Vec::new(),
            layout: Layout::default(),
        }
    }

    /// Records messages about the script, and says whether the link can go on.
    fn report(&self, program: &mut Program, diagnostics: impl IntoIterator<Item = Diagnostic>) -> bool {
        for diagnostic in diagnostics {
            program.diagnostics.push(Box::new(self.script.sources.report(diagnostic)));
        }
        !program.diagnostics.has_errors()
    }

    fn entry(&self, program: &Program) -> Option<GlobalId> {
        let name = self.script.entry.map_or(&b"_start"[..], |(name, _)| self.script.names.bytes(name));
        program.find_global(name).filter(|&global| program.globals[global].definer != Definer::Nothing)
    }

    fn missing_entry(&self, program: &Program) -> Option<Box<Diagnostic>> {
        let (name, span) = self.script.entry?;
        if self.entry(program).is_some() {
            return None;
        }
        let defined = program.globals.iter().filter(|global| global.definer != Definer::Nothing);
        let missing = error(span, format!("the entry symbol `{}` is not defined", self.script.names.show(name)))
            .suggest(nearest(self.script.names.bytes(name), defined.map(|global| program.names.bytes(global.name))))
            .help("export it with `.global`");
        let is_needed =
            self.settings.entry.is_some() || self.settings.collects_garbage && !self.has_other_roots(program);
        Some(if is_needed { missing } else { missing.warning() })
    }

    /// Whether something besides the entry tells the collector what is in use, as a vector table does.
    fn has_other_roots(&self, program: &Program) -> bool {
        self.script.rules.iter().any(|rule| {
            let is_root = |at| self.script.kept.contains(&at) || self.backend.is_vital(program, at);
            rule.sections.iter().any(|&at| is_root(at) && !program.section(at).relocations.is_empty())
        })
    }

    /// Fills the script's rules. Returns the output sections that it has had to add.
    fn gather(&mut self, program: &mut Program) -> Range<usize> {
        let is_wanted = |&at: &SectionRef| {
            collect::is_candidate(program, at)
                && (self.settings.keeps_debug_sections || !program.section_name(at).starts_with(b".debug"))
        };
        let candidates: Vec<_> = program.sections().filter(is_wanted).collect();
        let mut orphans = self.script.take(program, &candidates);
        self.report(program, self.script.missing_files(program));
        for rule in &mut self.script.rules {
            if self.script.outputs[rule.output].kind == OutputKind::Discard {
                rule.sections.clear();
            }
        }
        let used = self.script.activate(program);
        if self.settings.collects_garbage {
            let live = self.live_sections(program, used, &candidates);
            self.retain_sections(&mut orphans, |at| live.contains(at));
        }
        self.drop_stray_descriptions(program, &mut orphans);
        let added = self.script.adopt(program, &orphans);
        self.script.inherit_load_regions();
        added
    }

    fn retain_sections(&mut self, orphans: &mut Vec<SectionRef>, is_wanted: impl Fn(SectionRef) -> bool) {
        for rule in &mut self.script.rules {
            rule.sections.retain(|&at| is_wanted(at));
        }
        orphans.retain(|&at| is_wanted(at));
    }

    /// Drops each section that describes one which is left out, such as the unwind table of unused code.
    fn drop_stray_descriptions(&mut self, program: &Program, orphans: &mut Vec<SectionRef>) {
        let taken = || self.script.taken_sections().chain(orphans.iter().copied());
        let described: HashSet<_> = taken().filter_map(|at| described_section(program, at)).collect();
        let present: HashSet<_> = taken().filter(|at| described.contains(at)).collect();
        self.retain_sections(orphans, |at| described_section(program, at).is_none_or(|code| present.contains(&code)));
    }

    /// `names` are the globals that the script's expressions use.
    fn live_sections(&self, program: &Program, mut names: Vec<GlobalId>, candidates: &[SectionRef]) -> Live {
        let script = &self.script;
        names.extend(script.externs.iter().filter_map(|&name| program.find_global(script.names.bytes(name))));
        names.extend(self.entry(program));
        names.extend([b"_init", b"_fini"].into_iter().filter_map(|name| program.find_global(name)));
        let mut roots: Vec<_> = script.taken_sections().filter(|at| script.kept.contains(at)).collect();
        let has_no_root = self.entry(program).is_none() && roots.is_empty();
        roots.extend(candidates.iter().filter(|&&at| self.backend.is_vital(program, at)));
        if script.outputs.is_empty() || has_no_root {
            // With nothing else to go by, execution starts at the first section.
            let mut in_order = script.taken_sections().chain(candidates.iter().copied());
            roots.extend(in_order.find(|&at| program.has_flag(at, SHF_ALLOC) && program.section(at).size > 0));
        }
        Live::find(program, &roots, &names)
    }

    /// The objects' definitions of the names that the script asks about.
    fn originals(&self, program: &Program) -> Originals {
        let script = &self.script;
        let mut originals = Originals::default();
        for name in
            script.expressions().flat_map(|value| value.names(Query::Symbol).chain(value.names(Query::IsDefined)))
        {
            let global = program.find_global(script.names.bytes(name));
            if let Some(Definer::Object(object, symbol)) = global.map(|global| program.globals[global].definer) {
                originals.insert(name, (object, symbol));
            }
        }
        originals
    }

    /// Puts the sections that describe others into the order of those. Says whether there are any.
    fn sort_linked_sections(&mut self, program: &Program) -> bool {
        let key = |at| {
            let code = described_section(program, at)?;
            Some((program.run_address(code)?, program.section(code).size))
        };
        let mut has_any = false;
        for output in 0..self.script.outputs.len() {
            let mut sorted: Vec<_> = self.script.sections_of(output).filter(|&at| key(at).is_some()).collect();
            sorted.sort_by_key(|&at| key(at));
            has_any |= !sorted.is_empty();
            let mut sorted = sorted.into_iter();
            for rule in self.script.rules_of(output).collect::<Vec<_>>() {
                let slots = self.script.rules[rule].sections.iter_mut().filter(|at| key(**at).is_some());
                for (slot, at) in slots.zip(&mut sorted) {
                    *slot = at;
                }
            }
        }
        has_any
    }

    fn insert(&mut self, insertions: &[Insertion]) {
        if insertions.is_empty() {
            return;
        }
        let followers: HashMap<_, _> =
            insertions.iter().map(|insertion| (insertion.after, insertion.section)).collect();
        for rule in &mut self.script.rules {
            for at in std::mem::take(&mut rule.sections) {
                rule.sections.push(at);
                rule.sections.extend(followers.get(&at));
            }
        }
    }

    fn add_linker_object(&mut self, program: &mut Program) {
        let path = self.script.sources.files().next().unwrap_or("<linker>".as_ref());
        let mut object = Object::new(path, program.cpu.clone());
        object.sources = self.script.sources.clone();
        self.linker_object = program.objects.next_id();
        program.add_object(object);
    }

    /// Runs the script until the backend has nothing more to change. Returns the errors of the last run.
    fn lay_out(&mut self, program: &mut Program, originals: &Originals) -> Vec<Diagnostic> {
        let mut faults = self.script.lay_out(program, originals, &mut self.layout);
        if self.sort_linked_sections(program) {
            faults = self.script.lay_out(program, originals, &mut self.layout);
        }
        loop {
            self.publish(program);
            let mut insertions = Vec::new();
            let has_changed = self.backend.adjust(program, &mut insertions);
            self.insert(&insertions);
            if !has_changed {
                return faults;
            }
            faults = self.script.lay_out(program, originals, &mut self.layout);
        }
    }
}

/// The section whose order this one must follow, as an unwind table follows that of its code.
fn described_section(program: &Program, at: SectionRef) -> Option<SectionRef> {
    if !program.has_flag(at, SHF_LINK_ORDER) {
        return None;
    }
    let section = linked_section(program.object(at.object), at.section)?;
    Some(SectionRef { section, ..at })
}

impl Placement for Gnu<'_> {
    fn prepare(&mut self, program: &mut Program) {
        let script = &self.script;
        let used = script.unconditional_expressions().flat_map(|value| value.names(Query::Symbol));
        for name in script.externs.iter().copied().chain(script.entry.map(|(name, _)| name)).chain(used) {
            program.require(script.names.bytes(name));
        }
        for assignment in script.assignments.iter().filter(|assignment| assignment.strength != Strength::Provided) {
            program.promise(script.names.bytes(assignment.name));
        }
    }

    fn admit(&mut self, object: &mut Object) {
        let imports = object.symbols.all.iter_mut().filter(|symbol| symbol.definition == Definition::Undefined);
        for symbol in imports.filter(|symbol| symbol.binding != Binding::Local) {
            // `.global name` alone brings a member in from a library.
            symbol.is_referenced = true;
            let name = object.names.bytes(symbol.name);
            let is_wrapped = |name: &[u8]| self.settings.wrapped.iter().any(|wrapped| wrapped.as_bytes() == name);
            let renamed = match name.strip_prefix(b"__real_") {
                _ if is_wrapped(name) => [b"__wrap_", name].concat(),
                Some(real) if is_wrapped(real) => real.into(),
                _ => continue,
            };
            symbol.name = object.names.intern(&renamed);
        }
        collect::drop_duplicate_groups(object, &mut self.groups);
    }

    fn searches_libraries_again(&self) -> bool {
        true
    }

    fn place(&mut self, program: &mut Program) {
        self.add_linker_object(program);
        symbols::allocate_commons(program);
        self.backend.begin(program, self.linker_object);
        let has_sections = !self.script.outputs.is_empty() || !self.script.regions.is_empty();
        let orphans = self.gather(program);
        let expected = if has_sections { Edges::OfSections } else { Edges::AlsoForNewlib };
        self.script.define_edges(program, expected);
        merge::merge(&self.script, program);
        collect::redirect_duplicates(program);
        let originals = self.originals(program);
        self.declare_symbols(program);
        if !self.report(program, self.missing_entry(program).map(|missing| *missing)) {
            return;
        }

        let mut faults = self.lay_out(program, &originals);
        if !has_sections {
            program.check_memory();
        }
        let checker = Checker { script: &self.script, layout: &self.layout, program };
        if !program.diagnostics.has_errors() {
            faults.extend(checker.check(&orphans));
            faults.extend(self.check_thread_local(program).map(|fault| *fault));
        }
        program.regions = checker.regions();
        self.check_omissions(program);
        if self.report(program, faults) {
            self.fill_in(program);
            publish::bury_dead_references(program);
            let entry = self.entry(program);
            self.backend.finish(program, entry);
        }
    }
}
