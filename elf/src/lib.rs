//! Making an object that is to become an ELF file.
//!
//! A [`Streamer`] takes sections, symbols, data and debug information as calls with values. The gas syntax makes those
//! calls for the directives that it reads, and a compiler can make them with no text in between.
//!
//! The rest of this crate is what the streamer, an [`ElfEncoder`] and the linker tell one another. A section's
//! `attributes` are its `sh_flags`, a symbol's are described in [`symbol`], and all else is in the [`Facts`] annex.
//!
//! `inline(always)` marks the path of an ordinary line. Without it here and in the encoders, a large source takes 1% to
//! 3% more instructions.

#![warn(missing_docs)]

mod abi;
mod dwarf;
mod encoder;
mod facts;
mod leb128;
mod relaxation;
mod streamer;
pub mod symbol;

pub use abi::*;
pub use dwarf::{Cfi, FrameSections, FrameStart, LineFile, LineMarks, Loc, Pointer, View};
pub use encoder::{DwarfTraits, ElfEncoder, Padding, constant, elf_encoder};
pub use facts::{ElfSections, Facts, Group, SectionFacts, SectionKey, dependency};
pub use leb128::{sleb128, uleb128};
pub use streamer::{CommonKind, DATA_RULE, SectionRequest, Settings, Streamer, SymbolType, Visibility};
pub use symbol::*;
