//! Placement by an ld65 configuration, and the files that ld65 writes. `docs/ld65.md` is the reference.
//!
//! The configuration's symbols and expressions form an object of their own, which is linked first.

mod checks;
mod config;
mod debug_file;
mod files;
mod grammar;
mod inputs;
mod map;
mod placement;
mod read;
mod symbols;

use std::path::Path;

use wes_core::{Cpu, Definition, Expr, Fallible, Object, Place, SourceFile, Span};

use self::config::Config;
pub use self::config::FileName;
pub use self::inputs::group;
pub use self::map::Detail;
use self::placement::{PlacedArea, PlacedSegment};
use self::read::ConfigReader;
use crate::linker::{self, Input, ObjectId, Program};

/// The object of the configuration.
const CONFIG: ObjectId = ObjectId(0);

/// What the command line adds to a configuration.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// `%O`, if the main output is a file.
    pub output: Option<&'a Path>,
    /// `%S`
    pub start: Option<i64>,
    /// Symbols that no object may export too.
    pub exports: &'a [(String, i64)],
    /// Values for symbols that nothing else defines, ahead of the configuration's weak ones.
    pub fallbacks: &'a [(String, i64)],
    /// Names that libraries must supply.
    pub imports: &'a [String],
    /// Of two exports with one name, the first counts.
    pub allows_duplicates: bool,
}

/// A configuration, and after [`Ld65::link`] where it has put everything.
pub struct Ld65 {
    config: Config,
    object: Option<Object>,
    allows_duplicates: bool,
    /// As in the configuration.
    areas: Vec<PlacedArea>,
    /// In the order first met in the objects.
    segments: Vec<PlacedSegment>,
}

impl Ld65 {
    pub fn new(file: &SourceFile, cpu: &Cpu, settings: Settings) -> Fallible<Self, Place> {
        let mut object = Object::new(&file.path, cpu.clone());
        match Self::read(file, &mut object, settings) {
            Ok(config) => Ok(Self {
                config,
                object: Some(object),
                allows_duplicates: settings.allows_duplicates,
                areas: Vec::new(),
                segments: Vec::new(),
            }),
            Err(diagnostic) => Err(Box::new(object.sources.report(*diagnostic))),
        }
    }

    fn read(file: &SourceFile, object: &mut Object, settings: Settings) -> Fallible<Config> {
        for (name, value) in settings.exports {
            let symbol = grammar::shared_symbol(object, name, Span::NONE);
            object.symbols[symbol].definition = Definition::Expr(Expr::number(*value));
        }
        for name in settings.imports {
            grammar::required_symbol(object, name, Span::NONE);
        }
        let fallback =
            |(name, value): &(String, i64)| (grammar::shared_symbol(object, name, Span::NONE), Expr::number(*value));
        let weak = settings.fallbacks.iter().rev().map(fallback).collect();
        let (bytes, span) = object.sources.add_file(&file.path, file.text.clone(), None)?;
        let document = grammar::document(&bytes, span);
        let mut reader = ConfigReader::new(object, settings.output, settings.start);
        reader.config.weak = weak;
        for block in grammar::blocks(&document)? {
            reader.block(&block)?;
        }
        Ok(reader.config)
    }

    /// Links the inputs, in order. Errors are in [`Program::diagnostics`].
    pub fn link(&mut self, cpu: Cpu, inputs: Vec<Input>) -> Program {
        let config = self.object.take().map(|object| Input::Object(Box::new(object)));
        let inputs = config.into_iter().chain(inputs.into_iter().map(|input| self.adapt(input))).collect();
        let mut program = linker::link(cpu, inputs, self);
        if !program.diagnostics.has_errors() {
            checks::check_imports(&mut program);
            self.settle_contents(&mut program);
        }
        program
    }
}
