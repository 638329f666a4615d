//! Placement of ELF sections by GNU linker scripts. `docs/linker-scripts.md` is the reference.
//!
//! Input sections are given to the script's rules, unused ones are dropped and equal strings merged. Then the script is
//! run until its values settle, and again whenever the [`Backend`] has added something. The script's symbols and whatever
//! else the linker makes form an object of their own, which is linked last.

mod backend;
mod build_id;
mod checks;
mod collect;
mod copies;
mod expression;
mod fuse;
mod gather;
mod grammar;
mod hash_order;
mod inputs;
mod layout;
mod live;
mod map;
mod matcher;
mod merge;
mod numbering;
mod omissions;
mod order;
mod orphans;
mod pattern;
mod publish;
mod read;
mod references;
mod script;
mod section;
mod segments;
mod select;
mod settings;
mod setup;
mod shapes;
mod splice;
mod symbols;
mod tables;
mod thread_local;
mod why;

use hashbrown::{HashMap, HashSet};
use wes_core::text::nearest;
use wes_core::{Binding, Cpu, Definition, Diagnostic, Fallible, Files, Object, Place, SourceFile, error};

pub use self::backend::{Backend, Conventions, Insertion, InsertionPlace};
use self::checks::Checker;
use self::collect::described_section;
pub use self::collect::{linked_section, section_facts};
use self::expression::Query;
pub use self::expression::constant;
pub use self::hash_order::walk_order;
use self::layout::{Layout, Originals};
pub use self::numbering::{SectionNumbers, symbol_number};
use self::script::{Script, Strength};
pub use self::settings::*;
use self::symbols::Edges;
use crate::linker::{self, Definer, GlobalId, Input, ObjectId, Placement, Program, SectionRef};

/// The placement that follows a script. After the link, it gives accounts of it.
pub struct Gnu<'a> {
    script: Script,
    settings: &'a Settings,
    backend: Box<dyn Backend + 'a>,
    /// How many statements the link has put before those of the scripts.
    own_statements: usize,
    /// Holds the script's symbols, and whatever else the linker makes.
    linker_object: ObjectId,
    /// The signatures of the COMDAT groups that the objects so far have.
    groups: HashSet<Vec<u8>>,
    defined: Vec<publish::ScriptSymbol>,
    layout: Layout,
    is_laid_out: bool,
    build_id: Option<SectionRef>,
    answers: Vec<String>,
}

/// Links `inputs` and the files that the settings name. Errors in them are in [`Program::diagnostics`].
pub fn link<'a>(
    cpu: Cpu,
    inputs: Vec<Input>,
    settings: &'a Settings,
    backend: Box<dyn Backend + 'a>,
    files: &dyn Files,
) -> Fallible<(Program, Gnu<'a>), Place> {
    let (mut script, inputs) = inputs::open(inputs, settings, &cpu, backend.as_ref(), files)?;
    let mut placement = Gnu {
        own_statements: script.apply(settings),
        script,
        settings,
        backend,
        linker_object: ObjectId::default(),
        groups: HashSet::new(),
        defined: Vec::new(),
        layout: Layout::default(),
        is_laid_out: false,
        build_id: None,
        answers: Vec::new(),
    };
    Ok((linker::link(cpu, inputs, &mut placement), placement))
}

/// A symbol's name for a message.
fn spelling(name: &[u8]) -> String {
    wes_core::text::brief(demangle(name).as_bytes()).into_owned()
}

/// A name of C++ or Rust as its source has it.
fn demangle(name: &[u8]) -> String {
    let plain = String::from_utf8_lossy(name);
    let of_rust = rustc_demangle::try_demangle(&plain).ok().filter(|_| name.starts_with(b"_"));
    // Rust's older scheme is part of that of C++, but for the hash at the end.
    if let Some(symbol) =
        of_rust.filter(|symbol| format!("{symbol:#}") != symbol.to_string() || name.starts_with(b"_R"))
    {
        return format!("{symbol:#}");
    }
    let of_cpp = if name.starts_with(b"_Z") { cpp_demangle::Symbol::new(name).ok() } else { None };
    of_cpp.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| plain.into_owned())
}

impl Gnu<'_> {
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

    /// The entry, if the command line gives it as a number.
    fn entry_address(&self) -> Option<i64> {
        constant(self.settings.entry.as_deref()?)
    }

    fn missing_entry(&self, program: &Program) -> Option<Box<Diagnostic>> {
        let (name, span) = self.script.entry?;
        if self.entry(program).is_some() || self.entry_address().is_some() || self.settings.goal == Goal::Object {
            return None;
        }
        let defined = program.globals.iter().filter(|global| global.definer != Definer::Nothing);
        let missing = error(span, format!("the entry symbol `{}` is not defined", self.script.names.show(name)))
            .suggest(nearest(self.script.names.bytes(name), defined.map(|global| program.names.bytes(global.name))))
            .help("export it with `.global`");
        // Build systems try the compiler on programs that have no entry.
        let is_demanded = self.settings.entry.is_some() && self.settings.rules == Rules::Wes;
        let is_only_root = self.settings.collects_garbage && !self.script.is_built_in && !self.has_other_roots(program);
        Some(if is_demanded || is_only_root { missing } else { missing.warning() })
    }

    fn missing_names(&self, program: &Program) -> Vec<Diagnostic> {
        let is_missing = |name: &&String| {
            program
                .find_global(name.as_bytes())
                .is_none_or(|global| program.globals[global].definer == Definer::Nothing)
        };
        let complaint = |name| {
            *error(None, format!("`{name}` is required by the command line, but not defined"))
                .help("define it, or add the file that does")
        };
        self.settings.required.iter().filter(is_missing).map(complaint).collect()
    }

    /// Whether something besides the entry tells the collector what is in use, as a vector table does.
    fn has_other_roots(&self, program: &Program) -> bool {
        self.script.rules.iter().any(|rule| {
            let is_root = |at| self.script.kept.contains(&at) || (self.script.conventions.is_vital)(program, at);
            rule.sections.iter().any(|&at| is_root(at) && !program.section(at).relocations.is_empty())
        })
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
            if sorted.is_empty() {
                continue;
            }
            has_any = true;
            sorted.sort_by_cached_key(|&at| key(at));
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

    fn insert(&mut self, insertions: &[Insertion]) -> Fallible {
        let mut followers = HashMap::new();
        for &Insertion { section, place } in insertions {
            match place {
                InsertionPlace::After(leader) => followers.extend([(leader, section)]),
                InsertionPlace::EndOf(name, help) => {
                    let output =
                        self.script.names.find(name.as_bytes()).and_then(|name| self.script.output_names.get(name));
                    let missing =
                        || error(None, format!("the program needs the section `{name}`, which has no address"));
                    self.script.add_at_end(output.ok_or_else(|| missing().help(help))?, section);
                }
            }
        }
        if !followers.is_empty() {
            for rule in &mut self.script.rules {
                for at in std::mem::take(&mut rule.sections) {
                    rule.sections.push(at);
                    rule.sections.extend(followers.get(&at));
                }
            }
        }
        Ok(())
    }

    fn add_linker_object(&mut self, program: &mut Program) {
        let is_file = |path: &&std::path::Path| !path.as_os_str().as_encoded_bytes().starts_with(b"--");
        let path = self.script.sources.files().find(is_file).unwrap_or("<linker>".as_ref());
        let mut object = Object::new(path, program.cpu.clone());
        object.sources = self.script.sources.clone();
        self.linker_object = program.add_object(object);
    }

    /// Runs the script until the backend has nothing more to change. Returns the messages of the last run.
    fn lay_out(&mut self, program: &mut Program, originals: &Originals, numbers: &SectionNumbers) -> Vec<Diagnostic> {
        let goal = self.settings.goal;
        let mut faults = self.script.lay_out(program, originals, goal, &mut self.layout);
        if self.sort_linked_sections(program) {
            faults = self.script.lay_out(program, originals, goal, &mut self.layout);
        }
        loop {
            self.publish(program);
            let mut insertions = Vec::new();
            if goal == Goal::Object || !self.backend.adjust(program, numbers, &mut insertions) {
                return faults;
            }
            if let Err(homeless) = self.insert(&insertions) {
                return vec![*homeless];
            }
            faults = self.script.lay_out(program, originals, goal, &mut self.layout);
        }
    }

    /// `orphans` are the outputs that the script does not have.
    fn check_layout(&self, program: &mut Program, orphans: &std::ops::Range<usize>) -> Vec<Diagnostic> {
        if !self.script.places_sections {
            program.check_memory();
        }
        let allows_overlaps = self.settings.allows_overlaps;
        let checker = Checker { script: &self.script, layout: &self.layout, program, allows_overlaps };
        let mut faults = Vec::new();
        if !program.diagnostics.has_errors() {
            faults = checker.check();
        }
        let overflows = faults.iter().any(Diagnostic::is_error);
        if !overflows && !program.diagnostics.has_errors() {
            faults.extend(checker.check_copies(orphans));
            faults.extend(self.script.check_segments(&self.layout));
            faults.extend(self.check_thread_local(program).map(|fault| *fault));
        }
        program.regions = checker.regions();
        program.overflows = overflows || self.layout.has_failed_assertion();
        self.check_omissions(program);
        faults
    }

    /// Makes libraries supply what some assignments use, and keeps them from supplying what those define.
    fn announce(&self, program: &mut Program, assignments: std::ops::Range<usize>) {
        let names = &self.script.names;
        for assignment in &self.script.assignments[assignments] {
            let name = names.bytes(assignment.name);
            if assignment.strength == Strength::Provided && program.lacking(name).is_none() {
                continue;
            }
            program.promise(name);
            for used in assignment.value.names(Query::Symbol) {
                program.require(names.bytes(used));
            }
        }
    }
}

impl Placement for Gnu<'_> {
    fn prepare(&mut self, program: &mut Program) {
        program.keeps_first_definition = self.settings.allows_duplicates;
        if !self.settings.keeps_names_mangled {
            program.spelling = spelling;
        }
        let script = &self.script;
        if self.settings.rules == Rules::Wes {
            self.announce(program, 0..script.assignments.len());
            for name in script.other_expressions().flat_map(|value| value.names(Query::Symbol)) {
                program.require(script.names.bytes(name));
            }
        }
        let entry = script.entry.map(|(name, _)| name).filter(|_| self.entry_address().is_none());
        for name in script.externs.iter().copied().chain(entry) {
            program.require(script.names.bytes(name));
        }
    }

    fn admit(&mut self, object: &mut Object) {
        let imports = object.symbols.all.iter_mut().filter(|symbol| symbol.definition == Definition::Undefined);
        for symbol in imports.filter(|symbol| symbol.binding != Binding::Local) {
            // `.global name` alone brings a member in from a library.
            symbol.is_referenced = true;
            if self.settings.wrapped.is_empty() {
                continue;
            }
            let name = object.names.bytes(symbol.name);
            let is_wrapped = |name: &[u8]| self.settings.wrapped.iter().any(|wrapped| wrapped.as_bytes() == name);
            let renamed = match name.strip_prefix(b"__real_") {
                _ if is_wrapped(name) => [b"__wrap_", name].concat(),
                Some(real) if is_wrapped(real) => real.into(),
                _ => continue,
            };
            symbol.name = object.names.intern(&renamed);
        }
        collect::drop_duplicates(object, &mut self.groups);
    }

    fn reach_script(&mut self, program: &mut Program, _: &SourceFile) {
        if let Some(assignments) = self.script.arrivals.pop_front() {
            self.announce(program, assignments);
        }
    }

    fn searches_libraries_again(&self) -> bool {
        self.settings.rules == Rules::Wes
    }

    fn place(&mut self, program: &mut Program) {
        let settings = self.settings;
        let numbers = SectionNumbers::new(program, self.script.conventions.stub_sections.len(), settings.has_plugin);
        self.add_linker_object(program);
        if settings.goal == Goal::Program || settings.allocates_commons || self.script.allocates_commons {
            symbols::allocate_commons(program, settings.common_order);
        }
        self.build_id = settings.build_id.as_ref().map(|id| build_id::add(program, self.linker_object, id));
        self.backend.begin(program, self.linker_object, settings.goal);
        let orphans = match self.select(program) {
            Ok(orphans) => orphans,
            Err(fault) => {
                self.report(program, [*fault]);
                return;
            }
        };
        collect::redirect_duplicates(program);
        if settings.goal == Goal::Program {
            let edges = if self.script.places_sections { Edges::OfSections } else { Edges::AlsoForNewlib };
            self.script.define_edges(program, edges);
            merge::merge(&self.script, program);
        }
        let originals = self.originals(program);
        self.declare_symbols(program);
        let missing =
            self.missing_names(program).into_iter().chain(self.missing_entry(program).map(|missing| *missing));
        if !self.report(program, missing) {
            return;
        }

        let mut faults = self.lay_out(program, &originals, &numbers);
        self.is_laid_out = true;
        if settings.goal == Goal::Program {
            faults.extend(self.check_layout(program, &orphans));
        }
        if !self.report(program, faults) {
            return;
        }
        self.fill_in(program);
        self.script.check_barriers(program);
        if settings.goal == Goal::Program {
            publish::bury_dead_references(program);
            let entry = self.entry(program);
            self.backend.finish(program, entry);
            program.entry = self.entry_address().or(program.entry);
        }
    }

    fn is_final(&self) -> bool {
        self.settings.goal == Goal::Program
    }

    fn seal(&mut self, program: &mut Program) {
        if let Some((note, id)) = self.build_id.zip(self.settings.build_id.as_ref()) {
            build_id::fill(program, note, id);
        }
    }
}
