//! What a compiler tells an editor about the names in a source.

use std::path::PathBuf;

/// Where each name of one unit is defined and used.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The source, then the files that it brings in.
    pub files: Vec<PathBuf>,
    /// Everything that a name stands for.
    pub symbols: Vec<Symbol>,
    /// Every definition and use.
    pub mentions: Vec<Mention>,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntityKind {
    /// An address.
    Label,
    /// A value that is given once.
    Constant,
    /// A value that may change, or a place in memory for one.
    Variable,
    /// Something that is expanded where it is used.
    Macro,
    /// A macro's parameter.
    Parameter,
    /// Something that holds other names.
    Scope,
    /// It is imported, or not defined at all.
    Unknown,
}

impl EntityKind {
    /// What a hover calls it.
    pub fn name(self) -> &'static str {
        match self {
            EntityKind::Label => "label",
            EntityKind::Constant => "constant",
            EntityKind::Variable => "variable",
            EntityKind::Macro => "macro",
            EntityKind::Parameter => "parameter",
            EntityKind::Scope => "scope",
            EntityKind::Unknown => "symbol",
        }
    }
}

/// Whether the linker sees a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// It does not.
    Private,
    /// Other units may use it.
    Exported,
    /// Another unit defines it.
    Extern,
}

/// Something that has a name.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// As it is written.
    pub name: String,
    /// The names of its scopes, as they would stand before its own.
    pub prefix: String,
    /// What it is.
    pub kind: EntityKind,
    /// Whether the linker sees it.
    pub linkage: Linkage,
    /// One line, for a hover.
    pub description: String,
    /// The name in its definition.
    pub definition: NameEnd,
}

/// One place where a symbol's name is written.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    /// In [`Analysis::symbols`].
    pub symbol: usize,
    /// Where it is.
    pub name: NameEnd,
    /// The symbol gets its meaning here.
    pub is_definition: bool,
}

/// Finds a name in a file by its end.
#[derive(Clone, Copy, Debug)]
pub struct NameEnd {
    /// In [`Analysis::files`].
    pub file: usize,
    /// In the file's bytes as they were read, so with any byte-order mark.
    pub offset: usize,
}
