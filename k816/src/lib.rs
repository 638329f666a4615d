//! K816, a high-level assembler for the 65816, as a compiler to ca65 source. `docs/k816.md` is the language's manual.
//!
//! The phases, each in its module: `syntax` parses, `resolve` finds what names mean, `lower` makes operations, `widths`
//! sizes and checks them, `optimize` rewrites them, `relax` sizes the branches, and `emit` writes the source.
//! `phases` runs them in order on one `Program`.
//!
//! ```
//! use wes_core::{MemoryFiles, SourceFile};
//! use wes_k816::{Product, Reader, Settings, compile};
//!
//! let source = SourceFile { path: "main.k816".into(), text: b"main { a = 7 }".to_vec().into() };
//! let compiled = compile(&source, &MemoryFiles::default(), &Settings::default(), Product::Source(Reader::File));
//! assert!(compiled.output.unwrap().text.contains("lda #$07"));
//! ```

pub mod analysis;
mod effects;
mod emit;
mod evaluator;
mod format;
mod ir;
pub mod isa;
pub mod limits;
mod load;
mod lower;
mod optimize;
mod outline;
mod phases;
mod relax;
mod resolve;
mod settings;
pub mod sizes;
mod syntax;
mod widths;

use wes_core::{Files, Report, SourceFile, Sources};

pub use self::effects::outputs_needed;
pub use self::emit::{Output, Reader, SegmentPart, is_compiler_output};
pub use self::format::{format, syntax_errors};
pub use self::ir::Axis;
use self::load::Loaded;
pub use self::outline::outline;
use self::resolve::Program;
pub use self::settings::{Entry, Settings};
pub use self::syntax::lexer::reserved_as;

/// What a compilation writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// ca65 source.
    Source(Reader),
    /// The operations, as text for people.
    Operations,
    /// What the optimizer did and why, likewise.
    Rewrites,
}

/// The result of [`compile`].
pub struct Compiled {
    /// `None` after an error.
    pub output: Option<Output>,
    pub reports: Vec<Report>,
    /// What the output's spans refer to.
    pub sources: Sources,
}

/// Compiles one unit. `files` supplies its imports and `binary` files.
pub fn compile(source: &SourceFile, files: &dyn Files, settings: &Settings, product: Product) -> Compiled {
    let mut sources = Sources::default();
    let loaded = match Loaded::read(source, files, &mut sources) {
        Ok(loaded) => loaded,
        Err(unreadable) => return Compiled { output: None, reports: vec![sources.report(*unreadable)], sources },
    };
    let mut program = Program::new(&loaded, settings, files, sources);
    let output = program.compile(product);
    let Program { diagnostics, sources, .. } = program;
    Compiled { output, reports: diagnostics.into_reports(&sources), sources }
}

/// What the names of K816's sources end in.
pub const EXTENSIONS: &[&str] = &["k816", "kk", "k65"];
