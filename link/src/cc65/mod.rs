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
    Some(Declared::from_attributes(object.symbols[symbol].attributes).address_bytes)
        .filter(|&bytes| bytes != 0)
        .unwrap_or(2)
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
