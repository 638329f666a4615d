//! 32-bit little-endian ELF, for any machine.
//!
//! An [`Object`] for these modules is in the terms of [`wes_elf`]: its sections' attributes are their `sh_flags`,
//! and its symbols' hold their types. A symbol's value is its plain address, without any bit that marks a function.

pub mod executable;
pub mod mos;
pub mod read;
mod reference;
pub mod substitutes;
mod symbol_table;
mod write;

use wes_core::{Evaluator, Expr, Field, Object, Symbol};

pub use self::reference::Reference;
pub use self::write::{DebugSections, write_object};

/// The alignment of the file's own tables.
const WORD_ALIGNMENT: u64 = 4;
/// The most that a section is aligned in the file. A larger alignment is for its address, and would only waste room.
const LARGEST_FILE_ALIGNMENT: u64 = 16;

/// What a relocation puts into its field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// The address of a symbol, or whatever a relative field makes of that by itself.
    Address,
    /// That address less the field's own, in a field that is not relative by itself.
    Distance,
}

/// A type of section for which an executable has a program header of its own, such as an unwind index.
#[derive(Clone, Copy)]
pub struct SpecialSegment {
    /// `sh_type`
    pub section_type: u32,
    /// `p_type`
    pub segment_type: u32,
}

/// What differs between machines.
pub trait Machine: Sync {
    /// `e_machine` and `e_flags`.
    fn identity(&self) -> (u16, u32);

    fn special_segment(&self) -> Option<SpecialSegment> {
        None
    }

    /// Whether addends are in the relocations (`.rela`) and not in the fields that they patch (`.rel`).
    fn has_explicit_addends(&self) -> bool;

    /// Takes off an expression what only the type of its relocation can say, such as a byte selector, and gives that
    /// type. `None` leaves the choice to [`Machine::relocation`].
    fn selector(
        &self,
        _object: &Object,
        _field: &Field,
        _expr: Expr,
        _evaluator: &mut Evaluator,
    ) -> Option<(u32, Expr)> {
        None
    }

    /// The type of relocation for a field, if there is one.
    fn relocation(&self, field: &Field, symbol: &[u8], measure: Measure) -> Option<u32>;

    /// Whether a relocation of this type must name a local symbol, and not its section.
    fn needs_symbol(&self, _relocation: u32) -> bool {
        false
    }

    /// The least and the greatest addend that the field of a relocation can hold, where that is not its own range.
    fn addend_range(&self, _relocation: u32) -> Option<(i64, i64)> {
        None
    }

    /// The bits of `st_other` that are the machine's own.
    fn symbol_other(&self, _symbol: &Symbol) -> u8 {
        0
    }

    /// The `st_value` of a symbol at `address`.
    fn symbol_value(&self, _symbol: &Symbol, address: u32) -> u32 {
        address
    }
}
