//! K816, a high-level assembler for the 65816, as a compiler to ca65 source. `docs/k816.md` is the language's manual.
//!
//! The phases, each in its module: `syntax` parses, `resolve` finds what names mean, `lower` makes operations, `widths`
//! sizes and checks them, `optimize` rewrites them, `relax` sizes the branches, and `emit` writes the source.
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
mod relax;
mod resolve;
mod settings;
mod syntax;
mod widths;

use wes_core::{Files, Report, SourceFile, Sources};

pub use self::effects::outputs_needed;
pub use self::emit::{Output, Piece, Reader, is_compiler_output};
pub use self::format::{format, syntax_errors};
pub use self::ir::Axis;
use self::ir::{Op, SectionId};
use self::load::Loaded;
use self::optimize::Rewrite;
pub use self::outline::outline;
use self::resolve::{Program, ROOT, SectionKind};
pub use self::settings::{Entry, Settings};
pub use self::syntax::lexer::reserved_as;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Source(Reader),
    /// The operations, as text for people.
    Operations,
    /// What the optimizer did and why, likewise.
    Rewrites,
}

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

impl Program<'_> {
    fn compile(&mut self, product: Product) -> Option<Output> {
        self.check_syntax(ROOT)
            .then(|| self.declare_all())
            .filter(|()| !self.has_unsound_import && !self.diagnostics.stopped())?;
        let has_bytes = |section: &resolve::Section| !matches!(section.kind, SectionKind::Inline | SectionKind::Extern);
        let own: Vec<_> = self
            .sections
            .entries()
            .filter(|(_, section)| section.node.unit() == ROOT && has_bytes(section))
            .map(|(id, _)| id)
            .collect();
        own.iter().for_each(|&section| self.lower(section));
        if self.diagnostics.stopped() {
            return None;
        }
        let mut rewrites = (product == Product::Rewrites).then(Vec::new);
        self.finish_sections(&own, &mut rewrites);
        let long = if self.diagnostics.has_errors() { return None } else { self.relax(&own) };
        let text = match product {
            _ if self.diagnostics.has_errors() => return None,
            Product::Source(reader) => return Some(emit::emit(self, &own, reader)),
            Product::Operations => emit::listing::operations(self, &own),
            Product::Rewrites => {
                let mut rewrites = rewrites?;
                rewrites.retain(|rewrite| {
                    rewrite.pass != optimize::SHORTEN || !long.contains(&(rewrite.section, rewrite.position))
                });
                rewrites.sort_by_key(|rewrite| rewrite.section);
                emit::listing::rewrites(self, &rewrites)
            }
        };
        Some(Output { text, ..Output::default() })
    }

    /// Settles the widths of each section and optimizes it, after all that it calls, in any unit.
    fn finish_sections(&mut self, own: &[SectionId], rewrites: &mut Option<Vec<Rewrite>>) {
        let mut is_started = vec![false; self.sections.len()];
        let mut pending: Vec<_> = own.iter().rev().map(|&section| (section, false)).collect();
        while let Some((id, is_ready)) = pending.pop().filter(|_| !self.diagnostics.stopped()) {
            let is_own = self.sections[id].node.unit() == ROOT;
            if is_ready && is_own {
                self.finish_section(id, rewrites.as_mut());
            } else if is_ready {
                self.quietly(|program| program.finish_section(id, None));
            } else if !std::mem::replace(&mut is_started[id.0 as usize], true) {
                self.quietly(|program| program.lower(id));
                pending.push((id, true));
                let callees = self.sections[id]
                    .ops
                    .iter()
                    .filter_map(Op::instruction)
                    .filter_map(|instruction| self.callee(instruction));
                pending.extend(callees.filter(|&callee| self.sections[callee].is_code()).map(|callee| (callee, false)));
            }
        }
    }

    fn finish_section(&mut self, id: SectionId, rewrites: Option<&mut Vec<Rewrite>>) {
        if self.sections[id].kind != SectionKind::Storage {
            self.settle_widths(id);
        }
        if self.sections[id].is_code() && !self.settings.no_optimizer && !self.diagnostics.has_errors() {
            self.optimize(id, rewrites);
        }
    }
}

/// What the names of K816's sources end in.
pub const EXTENSIONS: &[&str] = &["k816", "kk", "k65"];
