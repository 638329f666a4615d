//! The files that an editor has open, over those on disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use wes_core::{Files, Report, SourceFile, Text, error};
use wes_driver::trial::{Lines, Linking, Trial};
use wes_driver::{Context, Failure, FileCache, Options, Registry};

use crate::index::Index;
use crate::neighbours::Neighbour;

/// Some folders of sources, as an editor sees them: each open buffer stands in for its file.
#[derive(Clone)]
pub struct Workspace<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) disk: &'a dyn Files,
    /// Relative paths start from the first. All are searched for the other files of a program.
    pub folders: Vec<PathBuf>,
    /// What every program is built with.
    pub options: Options,
    /// The inputs of the whole program, if the user has named them.
    pub units: Vec<PathBuf>,
    pub(crate) buffers: BTreeMap<PathBuf, Text>,
    pub(crate) neighbours: OnceLock<Vec<Neighbour>>,
}

/// What a build of one program says.
pub struct Checked {
    /// Its errors, warnings and notes, in any of its files.
    pub reports: Vec<Report>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

impl Files for Workspace<'_> {
    fn read(&self, path: &Path) -> io::Result<Text> {
        let path = self.resolve(path);
        match self.buffers.get(&path) {
            Some(text) => Ok(text.clone()),
            None => self.disk.read(&path),
        }
    }

    fn canonical(&self, path: &Path) -> PathBuf {
        self.disk.canonical(&self.resolve(path))
    }
}

impl<'a> Workspace<'a> {
    /// Starts with default options and no open buffer. Nothing is read until it is needed.
    pub fn new(registry: &'a Registry, disk: &'a dyn Files, folders: Vec<PathBuf>) -> Self {
        Self {
            registry,
            disk,
            folders,
            options: Options::default(),
            units: Vec::new(),
            buffers: BTreeMap::new(),
            neighbours: OnceLock::new(),
        }
    }

    /// Whether a file is a unit of its own even where another names it, as in a language that has imports.
    pub fn is_unit(&self, file: &Path) -> bool {
        self.registry.syntax_of_extension(file).is_some()
    }

    /// Names the inputs of the whole program, so that they need not be guessed.
    pub fn with_units(self, units: &[PathBuf]) -> Self {
        Self { units: units.to_vec(), ..self }
    }

    /// The one spelling of a path that this workspace uses.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.disk.simplify(&self.folders.first().map_or(path.to_owned(), |folder| folder.join(path)))
    }

    /// The text that stands in for a file. It starts empty.
    pub fn buffer(&mut self, path: &Path) -> &mut Text {
        self.buffers.entry(self.resolve(path)).or_default()
    }

    /// Drops a file's buffer, so that the file on disk counts again.
    pub fn close(&mut self, path: &Path) {
        self.buffers.remove(&self.resolve(path));
    }

    /// Call this when files may have changed on disk.
    pub fn forget_disk(&mut self) {
        self.neighbours.take();
    }

    /// A file whose extension names a syntax is in that syntax, whatever the options say of the others.
    pub(crate) fn options_for(&self, inputs: &[PathBuf]) -> Options {
        match inputs {
            [file] if self.is_unit(file) => Options { arch: None, syntax: None, ..self.options.clone() },
            _ => self.options.clone(),
        }
    }

    pub(crate) fn source(&self, path: &Path) -> Result<SourceFile, Failure> {
        let unreadable = |cause| Failure::input(error(None, format!("cannot read {}: {cause}", path.display())));
        Ok(SourceFile { path: path.to_owned(), text: self.read(path).map_err(unreadable)? })
    }

    /// Returns the files that were read, too.
    pub(crate) fn trial(
        &self,
        inputs: &[PathBuf],
        linking: Linking,
        lines: Lines,
    ) -> Result<(Trial, Vec<PathBuf>), Failure> {
        let sources = inputs.iter().map(|path| self.source(path)).collect::<Result<Vec<_>, _>>()?;
        let options = &self.options_for(inputs);
        let files = FileCache::new(self);
        let trial = Trial::run(&sources, Context { registry: self.registry, options, files: &files }, linking, lines)?;
        Ok((trial, inputs.iter().chain(&files.into_paths()).map(|path| self.resolve(path)).collect()))
    }

    /// Builds a program for its messages, and writes nothing. `inputs` are what [`Workspace::program_of`] gave.
    pub fn check(&self, inputs: &[PathBuf]) -> Checked {
        match self.trial(inputs, Linking::IfWhole, Lines::Skipped) {
            Ok((trial, files)) => Checked { reports: trial.reports, files },
            Err(failure) => Checked { reports: failure.reports().to_vec(), files: inputs.to_vec() },
        }
    }

    /// Builds a program and finds all its names. The index is empty if the options or the `wes:` line are wrong.
    pub fn index(&self, inputs: &[PathBuf]) -> Index {
        match self.trial(inputs, Linking::IfWhole, Lines::Recorded) {
            Ok((trial, _)) => Index::new(self, inputs, trial),
            Err(_) => Index::default(),
        }
    }
}
