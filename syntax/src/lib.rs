//! The source languages: one module each, built from the parts in `shared`. None of them names a CPU.

pub mod ca65;
pub mod gas;
pub mod shared;
pub mod v7;
pub mod vasm;
pub mod wes;
