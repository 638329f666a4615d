//! Placement of ELF sections by GNU linker scripts. `docs/linker-scripts.md` is the reference.
//!
//! Input sections are given to the script's rules, unused ones are dropped and equal strings merged. Then the script is
//! run until its values settle, and again whenever the [`Target`] has added something. The script's symbols and whatever
//! else the linker makes form an object of their own, which is linked last.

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
mod symbols;
mod thread_local;

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use wes_core::text::nearest;
use wes_core::{Binding, Definition, Diagnostic, Object, Span, error};
use wes_elf::{SHF_ALLOC, SHF_LINK_ORDER};

use self::checks::Checker;
use self::collect::Live;
pub use self::collect::linked_section;
use self::expression::{Expression, Query};
use self::layout::{Layout, Originals};
pub use self::script::Script;
use self::script::{OutputKind, Statement, Strength};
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

/// A CPU's part in a link. `own` is the object for what the linker makes.
pub trait Target {
    /// Runs once all objects are loaded. The script places any section that this adds.
    fn begin(&mut self, program: &mut Program, own: ObjectId);

    /// Whether the CPU itself uses a section, though nothing may refer to it.
    fn is_vital(&self, program: &Program, section: SectionRef) -> bool;

    /// Whether a section holds instructions, whatever its flags say.
    fn has_code(&self, program: &Program, section: SectionRef) -> bool;

    /// Runs after each layout, and says whether it has changed any size. Each of `insertions` is a section, and a new one
    /// to go after it.
    fn adjust(&mut self, program: &mut Program, insertions: &mut Vec<(SectionRef, SectionRef)>) -> bool;

    /// Runs when every address is final. `entry` is the symbol at which execution starts.
    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>);
}

pub struct Gnu<'a> {
    script: Script,
    settings: Settings<'a>,
    target: &'a mut dyn Target,
    own: ObjectId,
    groups: HashSet<Vec<u8>>,
    defined: Vec<publish::Defined>,
    layout: Layout,
}

impl<'a> Gnu<'a> {
    pub fn new(mut script: Script, settings: Settings<'a>, target: &'a mut dyn Target) -> Self {
        let written = std::mem::take(&mut script.statements);
        script.statements.push(Statement::Move(Expression::number(settings.origin)));
        for (name, value) in settings.fallbacks {
            let name = script.names.intern(name.as_bytes());
            let assignment = script.add_assignment(name, Span::NONE, Expression::number(*value), Strength::Given);
            script.statements.push(assignment);
        }
        script.statements.extend(written);
        script.find_located();
        script.entry = settings.entry.map(|name| (script.names.intern(name.as_bytes()), Span::NONE)).or(script.entry);
        script.externs.extend(settings.undefined.iter().map(|name| script.names.intern(name.as_bytes())));
        let (own, groups, defined, layout) = Default::default();
        Self { script, settings, target, own, groups, defined, layout }
    }

    /// Records messages about the script, and says whether the link can go on.
    fn report(&self, program: &mut Program, diagnostics: impl IntoIterator<Item = Diagnostic>) -> bool {
        diagnostics.into_iter().for_each(|it| program.diagnostics.push(Box::new(self.script.sources.report(it))));
        !program.diagnostics.has_errors()
    }

    fn entry(&self, program: &Program) -> Option<GlobalId> {
        let name = self.script.entry.map_or(&b"_start"[..], |(name, _)| self.script.names.bytes(name));
        program.find_global(name).filter(|&global| program.globals[global].definer != Definer::Nothing)
    }

    fn missing_entry(&self, program: &Program) -> Option<Box<Diagnostic>> {
        let (name, span) = self.script.entry.filter(|_| self.entry(program).is_none())?;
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
            let is_root = |at| self.script.kept.contains(&at) || self.target.is_vital(program, at);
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
            let lists = self.script.rules.iter_mut().map(|rule| &mut rule.sections).chain([&mut orphans]);
            lists.for_each(|sections| sections.retain(|&at| live.contains(at)));
        }
        // An unwind table goes with its code.
        let taken = || self.script.rules.iter().flat_map(|rule| &rule.sections).chain(&orphans).copied();
        let subject = |at| link_order(program, at);
        let subjects: HashSet<_> = taken().filter_map(subject).collect();
        let present: HashSet<_> = taken().filter(|at| subjects.contains(at)).collect();
        for sections in self.script.rules.iter_mut().map(|rule| &mut rule.sections).chain([&mut orphans]) {
            sections.retain(|&at| subject(at).is_none_or(|code| present.contains(&code)));
        }
        let added = self.script.adopt(program, &orphans);
        self.script.inherit_load_regions();
        added
    }

    fn live_sections(&self, program: &Program, mut names: Vec<GlobalId>, candidates: &[SectionRef]) -> Live {
        let script = &self.script;
        names.extend(script.externs.iter().filter_map(|&name| program.find_global(script.names.bytes(name))));
        names.extend(self.entry(program));
        names.extend([b"_init", b"_fini"].into_iter().filter_map(|name| program.find_global(name)));
        let kept = script.rules.iter().flat_map(|rule| &rule.sections).filter(|at| script.kept.contains(*at));
        let vital = candidates.iter().filter(|&&at| self.target.is_vital(program, at));
        // With nothing else to go by, execution starts at the start.
        let is_allocated = |at: &&SectionRef| program.section(**at).header.attributes & SHF_ALLOC != 0;
        let in_order = script.rules.iter().flat_map(|rule| &rule.sections).chain(candidates);
        let first = in_order.filter(is_allocated).find(|&&at| program.section(at).size > 0);
        let first =
            first.filter(|_| script.outputs.is_empty() || self.entry(program).is_none() && kept.clone().count() == 0);
        Live::find(program, kept.chain(vital).chain(first).copied(), &names)
    }

    /// The objects' definitions of the names that the script asks about.
    fn originals(&self, program: &Program) -> Originals {
        let script = &self.script;
        let mut originals = Originals::default();
        let expressions = script.other_expressions().chain(script.assignments.iter().map(|it| &it.value));
        for name in expressions.flat_map(|it| it.names(Query::Symbol).chain(it.names(Query::IsDefined))) {
            let global = program.find_global(script.names.bytes(name));
            if let Some(Definer::Object(object, symbol)) = global.map(|global| program.globals[global].definer) {
                originals.insert(name, (object, symbol));
            }
        }
        originals
    }

    /// Puts the sections that describe others into the order of those. Says whether there are any.
    fn sort_linked_sections(&mut self, program: &Program) -> bool {
        let key = |at| program.addresses(link_order(program, at)?).map(|it| it.run);
        let mut has_any = false;
        for output in 0..self.script.outputs.len() {
            let mut sorted: Vec<_> = self.script.sections_of(output).filter_map(|at| Some((key(at)?, at))).collect();
            sorted.sort_by_key(|&(address, at)| {
                (address, link_order(program, at).map(|code| program.section(code).size))
            });
            has_any |= !sorted.is_empty();
            let mut sorted = sorted.into_iter();
            for rule in self.script.rules_of(output).collect::<Vec<_>>() {
                let slots = self.script.rules[rule].sections.iter_mut().filter(|at| key(**at).is_some());
                slots.zip(&mut sorted).for_each(|(slot, (_, at))| *slot = at);
            }
        }
        has_any
    }

    fn insert(&mut self, insertions: Vec<(SectionRef, SectionRef)>) {
        let followers: HashMap<_, _> = insertions.into_iter().collect();
        for rule in self.script.rules.iter_mut().filter(|_| !followers.is_empty()) {
            rule.sections =
                rule.sections.iter().flat_map(|at| [Some(at), followers.get(at)]).flatten().copied().collect();
        }
    }
}

fn link_order(program: &Program, at: SectionRef) -> Option<SectionRef> {
    let is_linked = program.section(at).header.attributes & SHF_LINK_ORDER != 0;
    let section = is_linked.then(|| linked_section(&program.objects[at.object].object, at.section))??;
    Some(SectionRef { section, ..at })
}

impl Placement for Gnu<'_> {
    fn prepare(&mut self, program: &mut Program) {
        let script = &self.script;
        let plain = || script.assignments.iter().filter(|assignment| assignment.strength == Strength::Plain);
        let used = script.other_expressions().chain(plain().map(|it| &it.value)).flat_map(|it| it.names(Query::Symbol));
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
        let path = self.script.sources.files().next().unwrap_or("<linker>".as_ref());
        let mut own = Object::new(path, program.cpu.clone());
        own.sources = self.script.sources.clone();
        self.own = program.objects.next_id();
        program.add_object(own);
        symbols::allocate_commons(program);
        self.target.begin(program, self.own);
        let has_sections = !self.script.outputs.is_empty() || !self.script.regions.is_empty();
        let orphans = self.gather(program);
        self.script.define_edges(program, has_sections);
        merge::merge(&self.script, program);
        collect::redirect_duplicates(program);
        let originals = self.originals(program);
        self.declare_symbols(program);
        if !self.report(program, self.missing_entry(program).map(|missing| *missing)) {
            return;
        }

        let mut faults = self.script.lay_out(program, &originals, &mut self.layout);
        let mut is_stale = self.sort_linked_sections(program);
        loop {
            if is_stale {
                faults = self.script.lay_out(program, &originals, &mut self.layout);
            }
            self.publish(program);
            let mut insertions = Vec::new();
            is_stale = self.target.adjust(program, &mut insertions);
            self.insert(insertions);
            if !is_stale {
                break;
            }
        }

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
            self.target.finish(program, entry);
        }
    }
}
