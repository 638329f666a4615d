//! The options of a link that are Arm's own.

use std::path::PathBuf;

/// The default is what GNU ld does on bare metal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// `R_ARM_TARGET1`, as in the table of constructors, is a distance and not an address.
    pub target1_is_relative: bool,
    /// What `R_ARM_TARGET2` is, by which the tables for exceptions name types.
    pub target2: Target2,
    /// Veneers work wherever the program is moved to.
    pub has_movable_veneers: bool,
    /// An entry of the unwind index stays even if it has the action of the one before it.
    pub keeps_repeated_unwind_entries: bool,
    /// The import library of an earlier build, whose secure gateways keep their addresses.
    pub earlier_gateways: Option<PathBuf>,
    /// The differences between objects that are not reported.
    pub tolerated: Vec<Mismatch>,
}

/// What `R_ARM_TARGET2` stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target2 {
    /// The distance to the target.
    #[default]
    Relative,
    /// Its address.
    Absolute,
    /// The distance to its word in the global offset table.
    InOffsetTable,
}

/// Something on which objects may disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// The size of `wchar_t`.
    WideCharacters,
    /// The size of enums.
    Enums,
    /// Anything at all.
    Any,
}
