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

const ADDRESS_BYTES_MASK: u32 = 0b0111;
const LABEL_BIT: u32 = 0b1000;

impl Declared {
    /// Unpacks what [`Declared::attributes`] has packed.
    pub fn from_attributes(attributes: u32) -> Self {
        Self { address_bytes: (attributes & ADDRESS_BYTES_MASK) as u8, is_label: attributes & LABEL_BIT != 0 }
    }

    /// Packs it for a symbol or a section.
    pub fn attributes(self) -> u32 {
        let label = if self.is_label { LABEL_BIT } else { 0 };
        u32::from(self.address_bytes) & ADDRESS_BYTES_MASK | label
    }
}

/// What a unit asks of the linker.
#[derive(Clone, Debug, Default)]
pub struct LinkRequests {
    /// In the order of the source.
    pub table_entries: Vec<TableEntry>,
    /// Undefined symbols that each stand for the bank of the memory that holds some address. In the order of their ids.
    pub banks: Vec<(SymbolId, Expr)>,
}

/// Asks for a symbol's address in a table that the linker builds, such as that of the constructors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableEntry {
    /// Whose address goes into the table.
    pub symbol: SymbolId,
    /// The table's number, as the placement knows it.
    pub table: u8,
    /// Decides the order in the table.
    pub priority: u8,
}

/// Some bytes of a section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    /// The section that holds them.
    pub section: SectionId,
    /// Their offsets.
    pub bytes: Range<u32>,
}

/// What a debugger wants to know that [`crate::Symbols`] and the line records do not say.
#[derive(Clone, Debug, Default)]
pub struct DebugNotes {
    /// The source files, both those assembled and those that a compiler read.
    pub files: Vec<FileNote>,
    /// The scopes that the source opened, each after its parent. Any other holds the local labels of its `owner`.
    pub scopes: Vec<ScopeNote>,
    /// Each scope of local labels, with the label that they follow.
    pub local_owners: Vec<(ScopeId, SymbolId)>,
    /// How many bytes a symbol names.
    pub sizes: Vec<(SymbolId, u32)>,
    /// Every use of a symbol, after scopes have been resolved.
    pub references: Vec<(SymbolId, Span)>,
    /// Arrays that directives laid down, each with the type of an element as the debug format encodes it.
    pub arrays: Vec<(Stretch, &'static [u8])>,
    /// The lines of the source from which a compiler made this one.
    pub compiled_lines: Vec<CompiledLine>,
    /// The functions and variables of that source.
    pub compiled_symbols: Vec<CompiledSymbol>,
}

/// A source file, with what a debugger needs to see whether it has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileNote {
    /// As the source or the command line names it.
    pub path: PathBuf,
    /// In bytes.
    pub size: u32,
    /// In seconds since 1970, if the source says; otherwise 0.
    pub modified: u32,
}

/// What opened a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    /// The unit itself.
    File,
    /// A procedure or another block of code.
    Block,
    /// A structure or a union.
    Structure,
    /// A list of constants.
    Enumeration,
}

/// A scope that the source opened.
#[derive(Clone, Debug)]
pub struct ScopeNote {
    /// Its place in [`crate::Symbols::scopes`].
    pub id: ScopeId,
    /// What opened it.
    pub kind: ScopeKind,
    /// The label of a procedure.
    pub label: Option<SymbolId>,
    /// In bytes, if it has one.
    pub size: Option<u32>,
    /// The bytes that were emitted inside it.
    pub contents: Vec<Stretch>,
}

/// A line that a compiler read.
#[derive(Clone, Debug)]
pub struct CompiledLine {
    /// In [`DebugNotes::files`].
    pub file: usize,
    /// Counted from 1.
    pub line: u32,
    /// The bytes that were made from it.
    pub contents: Vec<Stretch>,
}

/// Where a compiled variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In the stack frame.
    Automatic,
    /// In the register bank.
    Register,
    /// At an address that only its unit knows.
    Static,
    /// At an address that all units know.
    External,
}

/// A function or variable of the compiled source.
#[derive(Clone, Debug)]
pub struct CompiledSymbol {
    /// As the compiled source spells it.
    pub name: Vec<u8>,
    /// Otherwise it is a variable.
    pub is_function: bool,
    /// Where it lives.
    pub storage: Storage,
    /// As the debug format encodes it.
    pub kind: Vec<u8>,
    /// The assembler's symbol for it, if it has an address.
    pub symbol: Option<SymbolId>,
    /// From the stack frame or the register bank.
    pub offset: i32,
    /// The assembler's scope that it was declared in.
    pub scope: ScopeId,
}
