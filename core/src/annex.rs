//! What a unit may tell an object format or a placement besides its sections and symbols. Each type but
//! [`Declared`] is one of [`crate::Object::annexes`].

use std::ops::Range;
use std::path::PathBuf;

use crate::{Expr, ScopeId, SectionId, Span, SymbolId};

/// [`crate::Symbol::attributes`] or [`crate::SectionHeader::attributes`], where addresses come in several widths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Declared {
    /// How many bytes the address takes, 1 to 4; 0 if the source does not say.
    pub address_bytes: u8,
    /// The symbol names a place, even if it is defined by a value.
    pub is_label: bool,
}

impl Declared {
    pub fn from_attributes(attributes: u32) -> Self {
        Self { address_bytes: (attributes & 7) as u8, is_label: attributes & 8 != 0 }
    }

    pub fn attributes(self) -> u32 {
        u32::from(self.address_bytes & 7) | u32::from(self.is_label) << 3
    }
}

/// What a unit asks of the linker.
#[derive(Clone, Debug, Default)]
pub struct LinkRequests {
    pub table_entries: Vec<TableEntry>,
    /// Undefined symbols that each stand for the bank of the memory that holds some address. In the order of their ids.
    pub banks: Vec<(SymbolId, Expr)>,
}

/// Asks for a symbol's address in a table that the linker builds, such as that of the constructors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableEntry {
    pub symbol: SymbolId,
    pub table: u8,
    pub priority: u8,
}

/// Some bytes of a section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    pub section: SectionId,
    pub bytes: Range<u32>,
}

/// What a debugger wants to know that [`crate::Symbols`] and the line records do not say.
#[derive(Clone, Debug, Default)]
pub struct DebugNotes {
    pub files: Vec<FileNote>,
    /// The scopes that the source opened, each after its parent. Any other holds the local labels of its `owner`.
    pub scopes: Vec<ScopeNote>,
    pub local_owners: Vec<(ScopeId, SymbolId)>,
    /// How many bytes a symbol names.
    pub sizes: Vec<(SymbolId, u32)>,
    /// Every use of a symbol, after scopes have been resolved.
    pub references: Vec<(SymbolId, Span)>,
    /// Arrays that directives laid down, each with the type of an element as the debug format encodes it.
    pub arrays: Vec<(Stretch, &'static [u8])>,
    /// The lines of the source from which a compiler made this one.
    pub compiled_lines: Vec<CompiledLine>,
    pub compiled_symbols: Vec<CompiledSymbol>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileNote {
    pub path: PathBuf,
    pub size: u32,
    /// In seconds since 1970, if the source says; otherwise 0.
    pub modified: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    File,
    Block,
    Structure,
    Enumeration,
}

#[derive(Clone, Debug)]
pub struct ScopeNote {
    pub id: ScopeId,
    pub kind: ScopeKind,
    /// The label of a procedure.
    pub label: Option<SymbolId>,
    pub size: Option<u32>,
    pub contents: Vec<Stretch>,
}

#[derive(Clone, Debug)]
pub struct CompiledLine {
    /// In [`DebugNotes::files`].
    pub file: usize,
    pub line: u32,
    pub contents: Vec<Stretch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Automatic,
    Register,
    Static,
    External,
}

/// A function or variable of the compiled source.
#[derive(Clone, Debug)]
pub struct CompiledSymbol {
    pub name: Vec<u8>,
    pub is_function: bool,
    pub storage: Storage,
    /// As the debug format encodes it.
    pub kind: Vec<u8>,
    pub symbol: Option<SymbolId>,
    /// From the stack frame or the register bank.
    pub offset: i32,
    pub scope: ScopeId,
}
