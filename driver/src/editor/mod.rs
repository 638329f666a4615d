//! What an editor asks of a build: messages, where names are defined and used, renaming and formatting.
//!
//! A [`Workspace`] runs the same pipeline as [`crate::build`], with open buffers in place of their files. Every offset
//! counts bytes in a file's text as [`IndexedFile::text`] has it.

mod describe;
mod format;
mod index;
mod k816;
mod lexical;
mod neighbours;
mod outcome;
mod rename;
mod resolved;
mod workspace;

pub use wes_core::outline::{Class, Piece};

pub use self::describe::Completion;
pub use self::index::{Entity, EntityKind, Index, IndexedFile, Occurrence, Spot};
pub use self::workspace::{Checked, Workspace};

/// Whether a file is a unit of its own even where another names it, as a K816 import is.
pub fn is_unit(file: &std::path::Path) -> bool {
    crate::registry::syntax_of_extension(file).is_some()
}
