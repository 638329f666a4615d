//! What a configuration says.

use std::path::PathBuf;

use wes_core::{Expr, Span, SymbolId};

/// The value of an attribute: an expression of the configuration's own object, and where it is written.
#[derive(Clone, Copy)]
pub struct Setting {
    pub expr: Expr,
    pub span: Span,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum FileName {
    /// `%O`
    Main,
    /// `""`
    Discarded,
    Other(PathBuf),
}

/// An entry of `MEMORY`.
pub struct Area {
    pub name: String,
    pub span: Span,
    pub start: Setting,
    pub size: Setting,
    pub bank: Option<Setting>,
    pub fill_value: Option<Setting>,
    pub file: FileName,
    pub is_filled: bool,
    pub is_read_only: bool,
    /// `define = yes`
    pub has_symbols: bool,
    /// What an Atari runs once it has loaded the area.
    pub initializer: Option<SymbolId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    ReadOnly,
    Writable,
    /// `bss` and `zp`
    Reserved,
    Overwrite,
}

#[derive(Clone, Copy)]
pub enum Position {
    Next,
    Aligned(Setting),
    Offset(Setting),
    Start(Setting),
}

/// An entry of `SEGMENTS`.
pub struct Segment {
    pub name: String,
    pub span: Span,
    /// In [`Config::areas`].
    pub load: usize,
    pub run: usize,
    pub kind: Kind,
    pub position: Position,
    pub load_alignment: Option<Setting>,
    pub fill_value: Option<Setting>,
    /// `define = yes`
    pub has_symbols: bool,
    pub is_optional: bool,
}

/// A table of `CONDES`.
pub struct Table {
    pub number: u8,
    pub segment: String,
    pub label: String,
    pub count: Option<String>,
    /// What an object with an entry in the table also needs.
    pub import: Option<String>,
    pub is_decreasing: bool,
}

#[derive(Default)]
pub struct Config {
    pub areas: Vec<Area>,
    pub segments: Vec<Segment>,
    pub tables: Vec<Table>,
    /// Definitions that count only if no object has one.
    pub weak: Vec<(SymbolId, Expr)>,
    pub atari_files: Vec<FileName>,
    /// Where an Atari starts the program.
    pub entry: Option<SymbolId>,
}
