//! The files that show a build's result: listing, symbols, map, usage and the make rule.

use std::path::{Path, PathBuf};

use wes_core::{Fallible, Object, Place, SourceFile, error};
use wes_link::image::Rom;
use wes_link::linker::Program;
use wes_link::report::{Located, Numerals, listing, make_rule, map, symbols, usage};

use crate::{Artifact, Built, Destination, Radix};

/// Which of them to make, and where. The path `-` means standard output.
#[derive(Clone, Debug, Default)]
pub struct Views {
    /// Every line with its address and its bytes.
    pub listing: Option<PathBuf>,
    /// The symbols by value.
    pub symbols: Option<PathBuf>,
    /// The symbols as labels for VICE and other emulators.
    pub vice_labels: Option<PathBuf>,
    /// Memory regions, sections and labels.
    pub map: Option<PathBuf>,
    /// A make rule for the main output.
    pub dependencies: Option<PathBuf>,
    /// A bar for each memory region, on standard error.
    pub usage: bool,
}

/// The view that `write` makes, if it has a path.
fn view(path: &Option<PathBuf>, write: impl FnOnce() -> Vec<u8>) -> Option<Artifact> {
    path.as_ref().map(|path| Artifact::text(Destination::of(Some(path)), write()))
}

impl Views {
    /// Whether some view is of the lines or the symbols.
    pub(crate) fn need_lines(&self) -> bool {
        self.listing.is_some() || self.symbols.is_some() || self.vice_labels.is_some()
    }

    fn of_objects(&self, objects: &[Located], numerals: Numerals, memory_size: i64) -> Vec<Artifact> {
        let listing = view(&self.listing, || listing::write(objects, numerals));
        let symbols = view(&self.symbols, || symbols::plain(&symbols::entries(objects), numerals));
        let labels = view(&self.vice_labels, || symbols::vice(&symbols::entries(objects), memory_size));
        [listing, symbols, labels].into_iter().flatten().collect()
    }

    pub(crate) fn of_object(&self, object: &Object, radix: Radix) -> Vec<Artifact> {
        if !self.need_lines() {
            return Vec::new();
        }
        let numerals = Numerals::new(&object.cpu, radix as u32);
        self.of_objects(&[Located::unlinked(object)], numerals, object.cpu.memory_size())
    }

    pub(crate) fn of_program(&self, program: &mut Program, rom: &Rom, radix: Radix) -> Vec<Artifact> {
        if !self.need_lines() && self.map.is_none() && !self.usage {
            return Vec::new();
        }
        let numerals = Numerals::new(&program.cpu, radix as u32);
        let memory_size = program.cpu.memory_size();
        let areas = usage::areas(program, rom);
        let outputs = program.outputs.clone();
        let causes = if self.map.is_some() { map::causes(program) } else { String::new() };
        let objects = Located::all(program);
        let mut artifacts = self.of_objects(&objects, numerals, memory_size);
        artifacts.extend(view(&self.map, || (map::write(&outputs, &objects, &areas, numerals) + &causes).into()));
        if self.usage {
            artifacts.push(Artifact::text(Destination::StandardError, usage::write(&areas, numerals)));
        }
        artifacts
    }

    /// The rule that makes a build's outputs, but for these views, depend on all that it read.
    pub(crate) fn make_rule(&self, inputs: &[SourceFile], built: &Built) -> Fallible<Option<Artifact>, Place> {
        if self.dependencies.is_none() {
            return Ok(None);
        }
        let views = [&self.listing, &self.symbols, &self.vice_labels, &self.map].map(Option::as_deref);
        let files = built.artifacts.iter().filter_map(|artifact| artifact.destination.path());
        let targets: Vec<&Path> = files.filter(|&path| !views.contains(&Some(path))).collect();
        if targets.is_empty() {
            return Err(error(None, "a make rule needs a file as its target").help("name the output with -o"));
        }
        let named = inputs.iter().map(|input| input.path.as_path()).filter(|path| *path != Path::new("<stdin>"));
        let prerequisites: Vec<&Path> = named.chain(built.dependencies.iter().map(PathBuf::as_path)).collect();
        let rule = make_rule::write(&targets, &prerequisites)?;
        Ok(view(&self.dependencies, || rule))
    }
}
