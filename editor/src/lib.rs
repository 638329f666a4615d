//! What an editor asks of a build: messages, where names are defined and used, renaming and formatting.
//!
//! A [`Workspace`] runs the same pipeline as a build, with open buffers in place of their files. Every offset
//! counts bytes in a file's text as [`IndexedFile::text`] has it.

mod analyzed;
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

pub use self::describe::Completion;
pub use self::index::{Entity, Index, IndexedFile, Occurrence, Spot};
pub use self::workspace::{Checked, Workspace};
