//! The object format of ca65 and the library format of ar65.
//!
//! Everything is little-endian, and most numbers are unsigned LEB128. An object is a header and eleven tables, and
//! carries whole expressions for the linker to finish.

mod bytes;
pub mod debug;
mod debug_format;
mod expression;
mod library;
mod read;
mod write;

use wes_core::annex::Declared;
use wes_core::{Object, SymbolId};

pub use self::library::read_library;
pub use self::read::read_object;
pub use self::write::write_object;

pub const OBJECT_MAGIC: &[u8] = b"Uzna";
pub const LIBRARY_MAGIC: &[u8] = b"naUz";
const OBJECT_VERSION: u16 = 17;
const HEADER_BYTES: usize = 96;
/// The low byte of the header's flags, and its bit for an object that has debug information.
const FLAGS_OFFSET: usize = 6;
const HAS_DEBUG_INFO: u8 = 1;
/// From here on, the header has the offset and the size of each table.
const DIRECTORY_OFFSET: usize = 8;
const DIRECTORY_ENTRY_BYTES: usize = 8;
const TABLES: usize = Table::Spans as usize + 1;
/// An export's entry in a table of constructors is one byte: the table above these bits, and in them its priority less 1.
const PRIORITY_BITS: u32 = 5;
/// The longest name that is taken from an object.
const LONGEST_NAME: usize = 4096;

/// The usual address size.
pub const ABSOLUTE_BYTES: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugInfo {
    With,
    Without,
}

/// In the order of the header.
#[derive(Clone, Copy)]
enum Table {
    Options,
    Files,
    Segments,
    Imports,
    Exports,
    DebugSymbols,
    Lines,
    Strings,
    Assertions,
    Scopes,
    Spans,
}

/// The kinds of fragment. That of an expression adds its size.
mod fragment {
    pub const LITERAL: u8 = 0x00;
    pub const UNSIGNED: u8 = 0x08;
    pub const SIGNED: u8 = 0x10;
    pub const FILL: u8 = 0x20;
    pub const SIZE_MASK: u8 = 0x07;
    pub const LARGEST_SIZE: u8 = 4;
}

/// The flags of an export or a debug symbol.
mod flag {
    pub const TABLE_COUNT: u32 = 0x07;
    pub const HAS_SIZE: u32 = 0x08;
    pub const EXPRESSION: u32 = 0x10;
    pub const LABEL: u32 = 0x20;
    pub const CHEAP: u32 = 0x40;
    pub const EXPORT: u32 = 0x80;
    pub const IMPORT: u32 = 0x100;
}

/// The address size of a symbol, in bytes. It is 2 where the syntax has none.
pub fn address_bytes(object: &Object, symbol: SymbolId) -> u8 {
    declared_address_bytes(object.symbols[symbol].attributes)
}

/// From the attributes of a symbol or a section.
fn declared_address_bytes(attributes: u32) -> u8 {
    match Declared::from_attributes(attributes).address_bytes {
        0 => ABSOLUTE_BYTES,
        bytes => bytes,
    }
}

fn flag_if(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

pub fn is_label(object: &Object, symbol: SymbolId) -> bool {
    object.symbols[symbol].section.is_some() || Declared::from_attributes(object.symbols[symbol].attributes).is_label
}

/// What cc65's tools call an address size.
pub fn size_name(bytes: u8) -> &'static str {
    match bytes {
        1 => "zeropage",
        3 => "far",
        4 => "long",
        _ => "absolute",
    }
}
