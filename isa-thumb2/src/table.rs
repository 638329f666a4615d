//! What the code knows of `tables/thumb2.toml`: its flags, its tags, and an entry for each mnemonic.

use wes_isa_defs::table::{FormRow, Rule, Table, When};

pub use crate::shape::{Class, MOST_OPERANDS, NARROW_SIZE, WIDE_SIZE};

include!(concat!(env!("OUT_DIR"), "/entries.rs"));

pub static TABLE: &Table = &crate::CPUS[0].table;

/// What a core can do, and what state the assembler is in: a set of the table's flags.
pub type Features = u32;

/// What ARMv8-M baseline took from ARMv7-M.
pub const BASE: Features = 1 << 0;
/// All of Thumb-2: ARMv7-M and ARMv8-M mainline.
pub const MAIN: Features = 1 << 1;
pub const V8: Features = 1 << 2;
pub const DSP: Features = 1 << 3;
pub const FP: Features = 1 << 4;
pub const FP3: Features = 1 << 5;
pub const FP4: Features = 1 << 6;
pub const FP5: Features = 1 << 7;
/// Double precision.
pub const DP: Features = 1 << 8;
/// `nop` and padding use the hint encodings.
pub const HINTS: Features = 1 << 9;
pub const UNIFIED: Features = 1 << 10;
pub const IN_IT: Features = 1 << 11;
/// A 16-bit form that can set the flags is written without `s`: in an IT block, and in divided syntax.
pub const QUIET: Features = 1 << 12;
/// The instruction has a condition that no IT block supplies.
pub const CONDITIONAL: Features = 1 << 13;
/// A 16-bit form is asked for, or is all that the core or the syntax has for most instructions.
pub const NARROW: Features = 1 << 14;
/// A 32-bit form is asked for.
pub const WIDE: Features = 1 << 15;
/// The registers of floating point, with their moves, loads and stores. Helium has them too.
pub const FP_REGISTERS: Features = 1 << 16;
/// Conversions to and from half precision.
pub const HALVES: Features = 1 << 17;
/// Arithmetic in half precision.
pub const FP16: Features = 1 << 18;
pub const V8_1: Features = 1 << 19;
/// Helium.
pub const MVE: Features = 1 << 20;
pub const PACBTI: Features = 1 << 21;
/// Helium's floating point. No form needs it, so the table has no flag for it.
pub const MVE_FP: Features = 1 << 22;

/// A mnemonic, with any `s` or data type but no width.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// In the table, and in [`ENTRIES`].
    pub mnemonic: u16,
    /// For `beq`, that of `b`. Otherwise its own.
    pub stem: u16,
    /// It is the stem of others.
    pub holds_condition: bool,
    /// It has a 16-bit form in divided syntax.
    pub has_narrow: bool,
    /// Its list is of registers to clear.
    pub clears: bool,
    /// For each position, one bit for each class that some form has there.
    pub expects: [u16; MOST_OPERANDS],
}

/// The entries that are no other with a condition.
pub fn stems() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().filter(|entry| entry.stem == entry.mnemonic)
}

impl Entry {
    pub fn find(name: &str) -> Option<&'static Entry> {
        TABLE.find_mnemonic(name.as_bytes()).map(|mnemonic| &ENTRIES[mnemonic])
    }

    #[inline]
    pub fn name(&self) -> &'static str {
        TABLE.mnemonic_name(self.mnemonic.into())
    }

    #[inline]
    pub fn forms(&self) -> impl Iterator<Item = Form> + use<> {
        TABLE.mnemonics[usize::from(self.mnemonic)].forms.numbers().map(Form)
    }
}

/// One of the table's forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form(pub u32);

impl Form {
    #[inline]
    pub fn row(self) -> &'static FormRow {
        TABLE.form(self.0)
    }

    #[inline]
    pub fn rule(self) -> &'static Rule {
        TABLE.rule(self.row().rule)
    }

    /// Whether it has any of some tags.
    #[inline]
    pub fn is(self, tags: u32) -> bool {
        self.rule().tags & tags != 0
    }

    #[inline]
    pub fn needs(self) -> Features {
        self.row().when.set
    }

    pub fn entry(self) -> &'static Entry {
        &ENTRIES[self.row().mnemonic as usize]
    }

    /// The flags that it depends on, if it has this size. `has_literal` says that it is `ldr r0, =1` or the like.
    ///
    /// Divided syntax has only the 16-bit forms of a mnemonic that has any, but for calls and literals.
    pub fn when(self, size: u8, has_literal: bool) -> When {
        let is_only_unified = self.entry().has_narrow && size == WIDE_SIZE && !self.is(TAG_CALL) && !has_literal;
        let when = self.row().when;
        When { set: when.set | if is_only_unified { UNIFIED } else { 0 }, ..when }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_are_the_flags_of_the_table() {
        let features =
            [BASE, MAIN, V8, DSP, FP, FP3, FP4, FP5, DP, HINTS, UNIFIED, IN_IT, QUIET, CONDITIONAL, NARROW, WIDE];
        let names = "base main v8 dsp fp fp3 fp4 fp5 dp hints unified it quiet conditional narrow wide";
        assert!(names.split(' ').map(|name| TABLE.flag(name)).eq(features));
        let names = "fpregs halves fp16 v8_1 mve pacbti";
        assert!(names.split(' ').map(|name| TABLE.flag(name)).eq([FP_REGISTERS, HALVES, FP16, V8_1, MVE, PACBTI]));
    }

    #[test]
    fn every_word_has_a_class_for_signatures() {
        assert!(TABLE.words.iter().all(|word| word.class != wes_isa_defs::table::WordRow::UNCLASSED));
    }
}
