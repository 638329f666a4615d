//! Drafting the unit of one input again and again, until it links to the original's bytes.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use wes_core::{Files, Level, Object, Place, Report, SourceFile, Text, error};
use wes_driver::trial::{Lines, Linking, Trial};
use wes_driver::{Context, Failure, Options, Registry};
use wes_k816::Settings;
use wes_link::comparison::{Difference, FormerNames, SectionKey, Snapshot};

use super::declarations::Declarations;
use super::draft::{Draft, Lost};
use super::module::Module;
use super::repair::{Fault, refusals};

/// How often the inlines that fail are taken out before all macros are written out instead.
const INLINE_ROUNDS: usize = 8;

/// The units of the included files, as imports will find them once they are written.
pub struct Unwritten<'a> {
    /// By their canonical paths.
    pub units: HashMap<PathBuf, Text>,
    pub disk: &'a dyn Files,
}

impl Files for Unwritten<'_> {
    fn read(&self, path: &Path) -> io::Result<Text> {
        self.units.get(&self.canonical(path)).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn canonical(&self, path: &Path) -> PathBuf {
        self.disk.canonical(path)
    }
}

/// Builds K816 units as `wes -c --no-opt` does.
pub struct Compiler<'a> {
    pub registry: &'a Registry,
    pub files: &'a Unwritten<'a>,
    pub former_names: &'a FormerNames,
}

impl Compiler<'_> {
    pub fn compile(&self, units: &[SourceFile]) -> Result<Trial, Failure> {
        let mut options = Options { syntax: Some("k816".into()), objects_only: true, ..Options::default() };
        options.settings.set(Settings { no_optimizer: true, ..Settings::default() });
        let context = Context { registry: self.registry, options: &options, files: self.files };
        Trial::run(units, context, Linking::Never, Lines::Recorded)
    }

    pub fn differences(&self, original: &Snapshot, compiled: Vec<Object>) -> Vec<Difference> {
        original.differences(&Snapshot::probe(compiled, self.former_names))
    }
}

pub struct Unit<'a> {
    pub path: &'a Path,
    /// The input, linked alone.
    pub original: Snapshot,
    pub compiler: &'a Compiler<'a>,
    /// The path that imports an included file, if that has a unit.
    pub import: &'a dyn Fn(&Path) -> Option<PathBuf>,
}

/// A draft, and how it compares with the original.
pub struct Attempt {
    pub draft: Draft,
    pub compiles: bool,
    pub differences: Vec<Difference>,
    faults: Vec<Fault>,
    warnings: usize,
}

impl Unit<'_> {
    /// Returns the last attempt. In its draft, filler stands for the statements that could not be converted.
    pub fn settle(&self, module: &mut Module, declarations: &mut Declarations) -> Result<Attempt, Failure> {
        module.split_at_unexplained_widths();
        let mut attempt = self.attempt(module, declarations)?;
        while module.repair(&attempt.draft, &attempt.faults) || module.give_up(&attempt.faults) {
            attempt = self.attempt(module, declarations)?;
        }
        if attempt.compiles {
            module.inlines = module.possible_inlines(declarations);
            attempt = self.keep_sound_inlines(module, declarations, attempt.warnings)?.unwrap_or(attempt);
        }
        Ok(attempt)
    }

    fn attempt(&self, module: &Module, declarations: &Declarations) -> Result<Attempt, Failure> {
        let draft = module.draft(declarations, self.import, Lost::AsFiller);
        let source = SourceFile { path: self.path.to_owned(), text: draft.text.clone().into_bytes().into() };
        let Trial { result, reports, is_laid_out, .. } = self.compiler.compile(&[source])?;
        let objects = result.into_objects();
        let mut faults = refusals(&draft, &reports, self.path);
        if faults.is_empty() && is_laid_out {
            faults = module.size_faults(&draft, &objects[0]);
        }
        let compiles = !reports.iter().any(Report::is_error);
        let mut differences = Vec::new();
        if compiles {
            differences = self.compiler.differences(&self.original, objects);
            // An export may have moved to the unit of an included file, so only the whole program can tell.
            differences.retain(|difference| !matches!(difference, Difference::Export(_)));
        }
        if faults.is_empty() {
            faults = module.byte_faults(&differences);
        }
        let warnings = reports.iter().filter(|report| report.level == Level::Warning).count();
        Ok(Attempt { draft, compiles, differences, faults, warnings })
    }

    /// Tries all of a module's inlines at once, and takes out those that have a fault. `None` if none is left.
    fn keep_sound_inlines(
        &self,
        module: &mut Module,
        declarations: &Declarations,
        warnings_without: usize,
    ) -> Result<Option<Attempt>, Failure> {
        for _ in 0..INLINE_ROUNDS {
            let count = module.inlines.len();
            if count == 0 {
                break;
            }
            let attempt = self.attempt(module, declarations)?;
            let is_same = attempt.differences.iter().all(|difference| module.has_noted(difference, declarations));
            if attempt.compiles && is_same && attempt.warnings <= warnings_without {
                return Ok(Some(attempt));
            }
            let faulty: HashSet<usize> = attempt.faults.iter().map(|fault| fault.statement).collect();
            module.inlines.retain(|inline| !inline.statements().any(|statement| faulty.contains(&statement)));
            if module.inlines.len() == count {
                break;
            }
        }
        module.inlines.clear();
        Ok(None)
    }
}

impl Module<'_> {
    /// Whether the user is told of a difference in this module's unit, or it has no effect.
    pub fn has_noted(&self, difference: &Difference, declarations: &Declarations) -> bool {
        match difference {
            // K816 spells expressions in its own way.
            Difference::Operands => true,
            Difference::Bytes(section, range) => {
                let statements = self.statements_in(section, range);
                !statements.is_empty() && statements.iter().all(|&index| self.statements[index].is_lost)
            }
            Difference::Alignment(section) => self.section_of(section).is_some_and(|id| self.has_odd_alignment(id)),
            Difference::Export(name) => declarations.is_export_lost(name),
            Difference::Clash(_) | Difference::Size(..) | Difference::Address(_) | Difference::Entry => false,
        }
    }

    /// The line of the original that made a byte.
    fn place_of(&self, key: &SectionKey, offset: u32) -> Option<Place> {
        self.object.sources.place(self.object.span_at(self.section_of(key)?, offset))
    }

    /// The error for a difference that has no note.
    pub fn explain(&self, difference: &Difference) -> Report {
        let place = match difference {
            Difference::Size(key, offset) => self.place_of(key, *offset),
            Difference::Bytes(key, range) => self.place_of(key, range.start),
            _ => None,
        };
        let input = self.object.path.display();
        *error(place, format!("{input} cannot be converted faithfully: in K816, {difference}"))
            .help("leave this file in ca65: wes links ca65 and K816 units together")
    }
}
