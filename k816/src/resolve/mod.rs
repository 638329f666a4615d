//! Resolution: what every name means.
//!
//! The declarations of all units are read first, in source order, which also decides each `#if` and runs each bracket
//! that assigns. Bodies are lowered afterwards, so they see labels and sections that come later; a compile-time value
//! is refused above its definition by position. An imported unit is read only as far as a name is needed, so imports
//! may form a cycle as long as the values do not.

mod budget;
mod conditional;
mod declare;
pub mod expression;
mod headers;
mod layout;
mod names;
mod operators;
mod storage;

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Diagnostic, Diagnostics, Fallible, Files, IdVec, Name, NameMap, Sources, Span, error};

use self::budget::Budget;
pub use self::headers::{too_many_parameters, widths, widths_from};
pub use self::layout::{Layout, Var};
use crate::Settings;
use crate::effects::Set;
use crate::evaluator::{Datum, Function};
use crate::ir::{LabelId, Op, Pools, SectionId, SymbolId, Widths};
use crate::load::Loaded;
use crate::syntax::{Node, NodeKey, UnitId};
use crate::widths::Summary;

/// The unit that is being compiled.
pub const ROOT: UnitId = UnitId(0);

/// What a top-level name stands for.
#[derive(Clone)]
pub enum Meaning {
    /// `size` may be [`UNSTATED`](crate::sizes::UNSTATED).
    Const {
        value: i32,
        size: u8,
    },
    /// What a bracket assigned.
    Evaluated(Datum),
    /// By number of arguments.
    Functions(Vec<Rc<Function>>),
    Var(Rc<Var>),
    ExternConst {
        label: LabelId,
        size: u8,
    },
    Label(LabelId),
    Section(SectionId),
    /// Its definition has an error, and its uses need no other.
    Broken,
}

pub struct Symbol<'a> {
    /// Its name, where that is declared.
    pub node: Node<'a>,
    /// For a compile-time value, the offset from which it is known in its own file.
    pub known_from: usize,
    pub meaning: Meaning,
    pub is_extern: bool,
    /// The previous symbol of this name, which is in another unit.
    namesake: Option<SymbolId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Func,
    Naked,
    Inline,
    Extern,
    Data,
    /// An allocated var.
    Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// By its letter.
    Register(u8),
    /// With its size, or 0.
    Value(Name, u8),
    Place(Name),
}

/// What a section states between its name and its body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub is_far: bool,
    pub entry: Widths,
    pub exit: Widths,
    /// Whether it has parentheses, or outputs.
    pub has_contract: bool,
    pub parameters: Vec<Parameter>,
    /// The letters of the registers and flags after `->`.
    pub outputs: Vec<u8>,
}

impl Header {
    pub fn output_set(&self) -> Set {
        self.outputs.iter().fold(0, |set, &letter| set | crate::effects::of_letter(letter))
    }
}

pub struct Section<'a> {
    pub kind: SectionKind,
    /// The whole declaration.
    pub node: Node<'a>,
    pub name: Name,
    /// The label that its name stands for.
    pub label: LabelId,
    pub header: Rc<Header>,
    pub segment: Name,
    pub address: Option<(u32, Span)>,
    /// Control starts here in the state of `--entry`.
    pub is_entry_point: bool,
    pub ops: Vec<Op>,
    /// How many width blocks it has.
    pub blocks: u32,
    pub is_lowered: bool,
    /// Set by the width analysis.
    pub summary: Option<Summary>,
    /// Of a data block that the evaluator has read.
    pub bytes: Option<Rc<[u8]>>,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        matches!(self.kind, SectionKind::Func | SectionKind::Naked)
    }
}

/// One compilation. Each phase adds its methods in its own module, and keeps what only it needs in a type of its own:
/// `Progress`, `Lowering`, `Flows`, `Optimizer` and `Emitter`.
pub struct Program<'a> {
    // The input, which no phase changes.
    pub loaded: &'a Loaded,
    pub settings: &'a Settings,
    pub files: &'a dyn Files,
    /// The values from `-D`.
    defines: NameMap<i32>,

    // What every phase adds to.
    pub sources: Sources,
    pub diagnostics: Diagnostics,
    pub budget: Budget,

    // What resolution finds.
    /// How far each unit has been read.
    units: IdVec<UnitId, declare::Progress<'a>>,
    pub symbols: IdVec<SymbolId, Symbol<'a>>,
    /// The newest symbol of each name, in any unit. [`Symbol::namesake`] leads to the others.
    latest: NameMap<SymbolId>,
    /// Those of the root, in order of first mention.
    pub segments: Vec<Name>,
    /// The values of the brackets that assign, which run only once. `None` after an error.
    pub settled: HashMap<NodeKey, Option<Datum>>,
    /// An imported file has a syntax error, so names may be missing.
    pub has_unsound_import: bool,

    // What resolution declares, lowering fills, and the later phases rewrite.
    /// In source order within each unit.
    pub sections: IdVec<SectionId, Section<'a>>,
    pub pools: Pools,
}

/// An error that breaks a rule which has a code.
#[cold]
pub fn violation(code: &'static str, span: Span, message: impl Into<String>) -> Box<Diagnostic> {
    error(span, message).code(code)
}

/// The code of an error that [`Program::report`] drops.
const ALREADY_REPORTED: &str = "already reported";

/// Ends some work because of an error that has been reported.
#[cold]
pub fn already_reported() -> Box<Diagnostic> {
    error(None, "").code(ALREADY_REPORTED)
}

impl<'a> Program<'a> {
    pub fn new(loaded: &'a Loaded, settings: &'a Settings, files: &'a dyn Files, sources: Sources) -> Self {
        let mut defines = NameMap::default();
        for (name, value) in &settings.defines {
            // A name that no file mentions needs no entry.
            if let Some(name) = loaded.names.find(name.as_bytes()) {
                defines.insert(name, *value as i32);
            }
        }
        Program {
            units: loaded.files.iter().map(|file| declare::Progress::new(file.tree.root(), loaded.code)).collect(),
            loaded,
            settings,
            files,
            sources,
            diagnostics: Diagnostics::default(),
            symbols: IdVec::default(),
            sections: IdVec::default(),
            pools: Pools::default(),
            segments: vec![loaded.code],
            latest: NameMap::default(),
            defines,
            settled: HashMap::new(),
            has_unsound_import: false,
            budget: Budget::default(),
        }
    }

    pub fn show(&self, name: Name) -> std::borrow::Cow<'a, str> {
        self.loaded.names.show(name)
    }

    /// Reports the error, if there is one.
    pub fn check<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|diagnostic| self.report(diagnostic)).ok()
    }

    #[cold]
    pub fn report(&mut self, diagnostic: Box<Diagnostic>) {
        if diagnostic.code != Some(ALREADY_REPORTED) {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Does some work whose messages belong to another compilation, and says whether it had errors.
    /// Only a fatal message is kept.
    pub fn quietly(&mut self, work: impl FnOnce(&mut Self)) -> bool {
        let kept = std::mem::take(&mut self.diagnostics);
        work(self);
        let hidden = std::mem::replace(&mut self.diagnostics, kept);
        let has_errors = hidden.has_errors();
        for diagnostic in hidden.into_vec() {
            if diagnostic.level == wes_core::Level::Fatal {
                self.report(Box::new(diagnostic));
            }
        }
        has_errors
    }
}
