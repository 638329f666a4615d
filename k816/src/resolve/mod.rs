//! Resolution: what every name means.
//!
//! The declarations of all units are read first, in source order, which also decides each `#if` and runs each bracket
//! that assigns. Bodies are lowered afterwards, so they see labels and sections that come later; a compile-time value
//! is refused above its definition by position. An imported unit is read only as far as a name is needed, so imports
//! may form a cycle as long as the values do not.

mod declare;
pub mod expression;
mod headers;
mod layout;
mod names;
mod storage;

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Diagnostic, Diagnostics, Fallible, Files, IdVec, Name, NameMap, Sources, Span, error};

pub use self::headers::{too_many_parameters, widths};
pub use self::layout::{Layout, Var};
use crate::effects::Set;
use crate::evaluator::{Datum, Function};
use crate::ir::{LabelId, Op, Pools, SectionId, SymbolId, Widths};
use crate::load::Loaded;
use crate::syntax::{Node, UnitId};
use crate::widths::Summary;
use crate::{Settings, limits};

/// The unit that is being compiled.
pub const ROOT: UnitId = UnitId(0);

#[derive(Clone)]
pub enum Meaning {
    /// `size` is 0 if none is stated.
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
    Register(u8),
    /// With its size, or 0.
    Value(Name, u8),
    Place(Name),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub is_far: bool,
    pub entry: Widths,
    pub exit: Widths,
    /// Whether it has parentheses, or outputs.
    pub has_contract: bool,
    pub parameters: Vec<Parameter>,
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
    pub summary: Option<Summary>,
    /// Of a data block that the evaluator has read.
    pub bytes: Option<Rc<[u8]>>,
}

impl Section<'_> {
    pub fn is_code(&self) -> bool {
        matches!(self.kind, SectionKind::Func | SectionKind::Naked)
    }
}

pub struct Program<'a> {
    pub loaded: &'a Loaded,
    pub settings: &'a Settings,
    pub files: &'a dyn Files,
    pub sources: Sources,
    pub diagnostics: Diagnostics,
    pub symbols: IdVec<SymbolId, Symbol<'a>>,
    /// In source order within each unit.
    pub sections: IdVec<SectionId, Section<'a>>,
    pub pools: Pools,
    /// Those of the root, in order of first mention.
    pub segments: Vec<Name>,
    units: IdVec<UnitId, declare::Progress<'a>>,
    latest: NameMap<SymbolId>,
    defines: NameMap<i32>,
    /// The values of the brackets that assign, which run only once.
    pub settled: HashMap<(UnitId, u32), Option<Datum>>,
    /// An imported file has a syntax error, so names may be missing.
    pub has_unsound_import: bool,
    nesting: usize,
    expansion: u32,
    pub evaluator_steps: u64,
}

/// An error that breaks a rule which has a code.
#[cold]
pub fn broken(code: &'static str, span: Span, message: impl Into<String>) -> Box<Diagnostic> {
    error(span, message).code(code)
}

/// Ends some work because of an error that has been reported.
#[cold]
pub fn already_reported() -> Box<Diagnostic> {
    error(None, "")
}

impl<'a> Program<'a> {
    pub fn new(loaded: &'a Loaded, settings: &'a Settings, files: &'a dyn Files, sources: Sources) -> Self {
        let mut defines = NameMap::default();
        for (name, value) in &settings.defines {
            loaded.names.find(name.as_bytes()).into_iter().for_each(|name| defines.insert(name, *value as i32));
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
            nesting: 0,
            expansion: 0,
            evaluator_steps: 0,
        }
    }

    pub fn show(&self, name: Name) -> std::borrow::Cow<'a, str> {
        self.loaded.names.show(name)
    }

    pub fn check<T>(&mut self, result: Fallible<T>) -> Option<T> {
        result.map_err(|diagnostic| self.report(diagnostic)).ok()
    }

    #[cold]
    pub fn report(&mut self, diagnostic: Box<Diagnostic>) {
        if !diagnostic.message.is_empty() {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Does some work whose messages belong to another compilation, and says whether it had errors.
    pub fn quietly(&mut self, work: impl FnOnce(&mut Self)) -> bool {
        let own = std::mem::take(&mut self.diagnostics);
        work(self);
        let others = std::mem::replace(&mut self.diagnostics, own);
        let has_errors = others.has_errors();
        let fatal = others.into_vec().into_iter().filter(|diagnostic| diagnostic.level == wes_core::Level::Fatal);
        fatal.for_each(|diagnostic| self.report(Box::new(diagnostic)));
        has_errors
    }

    /// Keeps recursion within the stack.
    pub fn deeper(&mut self, span: Span) -> Fallible {
        self.nesting += 1;
        if self.nesting <= limits::NESTING {
            return Ok(());
        }
        self.nesting -= 1;
        Err(error(span, format!("blocks, inlines and imports nest deeper than the limit of {}", limits::NESTING))
            .fatal())
    }

    pub fn shallower(&mut self) {
        self.nesting -= 1;
    }

    /// Counts statements or entries against their limit.
    pub fn expand(&mut self, count: u32, node: Node) -> Fallible {
        self.expansion = self.expansion.saturating_add(count);
        if self.expansion <= limits::EXPANSION {
            return Ok(());
        }
        let message =
            format!("the unit expands to more than the limit of {} statements and entries", limits::EXPANSION);
        Err(error(node.head(), message).fatal())
    }
}
