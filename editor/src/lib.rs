//! What an editor asks of a build: messages, where names are defined and used, renaming and formatting.
//!
//! A [`Workspace`] runs the same pipeline as a build, with open buffers in place of their files. Every offset
//! counts bytes in a file's text as [`IndexedFile::text`] has it.

#![warn(missing_docs)]

mod analyzed;
mod complete;
mod describe;
mod format;
mod index;
mod lexical;
mod neighbours;
mod outcome;
mod rename;
mod resolved;
mod workspace;

pub use wes_core::outline::{Class, Piece};
pub use wes_driver::analysis::EntityKind;

pub use self::complete::Completion;
pub use self::index::{Entity, Index, IndexedFile, Occurrence, Reference, Spot};
pub use self::rename::Renaming;
pub use self::workspace::{Checked, Workspace};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How many bytes at the start of a file on disk its [`IndexedFile::text`] is without.
fn byte_order_mark_length(text: &[u8]) -> usize {
    if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
}
