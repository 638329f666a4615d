//! The files that show a build's result: listing, symbols, map, usage and the make rule.

use std::path::{Path, PathBuf};

use wes_core::{Fallible, Object, Place, SourceFile};
use wes_link::linker::Program;
use wes_link::report::{Located, Numerals, listing, make_rule, map, symbols, usage};

use crate::{Artifact, Built, Destination, Failure, Rom};

/// Which of them to make, and where. The path `-` means standard output.
#[derive(Clone, Debug, Default)]
pub struct Views {
    pub listing: Option<PathBuf>,
    pub symbols: Option<PathBuf>,
    pub vice_labels: Option<PathBuf>,
    pub map: Option<PathBuf>,
    /// A make rule for the main output.
    pub dependencies: Option<PathBuf>,
    /// Bars on standard error.
    pub usage: bool,
}

fn text(path: Option<&PathBuf>, write: impl FnOnce() -> Vec<u8>) -> Option<Artifact> {
    path.map(|path| Artifact { destination: Destination::of(Some(path)), bytes: write(), is_text: true })
}

/// A file name as a make rule must spell it.
pub fn make_name(path: &Path, is_target: bool) -> Result<Vec<u8>, Failure> {
    make_rule::escape(path, is_target).map_err(Failure::input)
}

impl Views {
    /// Whether some view is of the lines or the symbols.
    pub(crate) fn need_lines(&self) -> bool {
        self.listing.is_some() || self.symbols.is_some() || self.vice_labels.is_some()
    }

    fn of_objects(&self, objects: &[Located], numerals: Numerals, memory_size: i64) -> impl Iterator<Item = Artifact> {
        let listing = text(self.listing.as_ref(), || listing::write(objects, numerals));
        let symbols = text(self.symbols.as_ref(), || symbols::plain(&symbols::entries(objects), numerals));
        let labels = text(self.vice_labels.as_ref(), || symbols::vice(&symbols::entries(objects), memory_size));
        [listing, symbols, labels].into_iter().flatten()
    }

    pub(crate) fn of_object(&self, object: &Object, radix: u32) -> Vec<Artifact> {
        if !self.need_lines() {
            return Vec::new();
        }
        self.of_objects(&[Located::unlinked(object)], Numerals::new(&object.cpu, radix), object.cpu.memory_size())
            .collect()
    }

    pub(crate) fn of_program(&self, program: &mut Program, rom: &Rom, radix: u32) -> Vec<Artifact> {
        if !self.need_lines() && self.map.is_none() && !self.usage {
            return Vec::new();
        }
        let (numerals, memory_size) = (Numerals::new(&program.cpu, radix), program.cpu.memory_size());
        let (areas, outputs) = (usage::areas(program, rom), program.outputs.clone());
        let objects = Located::all(program);
        let map = text(self.map.as_ref(), || map::write(&outputs, &objects, &areas, numerals));
        let usage = self.usage.then(|| Artifact {
            destination: Destination::StandardError,
            bytes: usage::write(&areas, numerals),
            is_text: true,
        });
        self.of_objects(&objects, numerals, memory_size).chain(map).chain(usage).collect()
    }

    /// The rule that makes a build's outputs, but for these views, depend on all that it read.
    pub(crate) fn make_rule(&self, inputs: &[SourceFile], built: &Built) -> Fallible<Option<Artifact>, Place> {
        let Some(path) = &self.dependencies else { return Ok(None) };
        let file = |artifact: &'_ Artifact| {
            if let Destination::File(path) = &artifact.destination { Some(path.clone()) } else { None }
        };
        let views = [&self.listing, &self.symbols, &self.vice_labels, &self.map].map(Option::as_ref);
        let targets: Vec<PathBuf> =
            built.artifacts.iter().filter_map(file).filter(|path| !views.contains(&Some(path))).collect();
        if targets.is_empty() {
            return Err(wes_core::error(None, "a make rule needs a file as its target").help("name the output with -o"));
        }
        let named = inputs.iter().map(|input| input.path.as_path()).filter(|path| *path != Path::new("<stdin>"));
        let prerequisites: Vec<&Path> = named.chain(built.dependencies.iter().map(PathBuf::as_path)).collect();
        let rule = make_rule::write(&targets.iter().map(PathBuf::as_path).collect::<Vec<_>>(), &prerequisites)?;
        Ok(text(Some(path), || rule))
    }
}
