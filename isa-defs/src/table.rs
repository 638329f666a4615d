//! A compiled instruction set.
//!
//! Rows refer to one another by index, so a built-in table is constant data with no pointers to relocate at start-up.
//! The `Debug` form of every row is valid Rust, which is how [`crate::codegen`] writes them.

use std::borrow::Cow;
use std::ops::Range;

use wes_core::Cpu;
pub use wes_core::{ByteOrder, Cycles, Field, Relative, Role, Slice};

/// Consecutive items of one of the table's lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run(pub u32, pub u32);

impl Run {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }

    #[inline]
    pub fn of<T>(self, list: &[T]) -> &[T] {
        &list[self.range()]
    }
}

/// One item of an operand pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Piece {
    /// A token of this [`wes_core::Kind`].
    Mark(u8),
    Number(i64),
    /// A register or a fixed word. Each form says which ones it takes.
    Word,
    /// An expression.
    Value,
}

#[derive(Clone, Copy, Debug)]
pub struct MnemonicRow {
    pub name: Run,
    /// In `shapes`, most specific first: for the plain notation, then for brackets.
    pub shapes: [Run; 2],
}

/// A pattern of operands, and the forms of one mnemonic that have it.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub pieces: Run,
    /// The kinds of token that the operands must start and end with; [`Shape::ANY`] for an expression.
    pub first: u8,
    pub last: u8,
    /// In `spellings`, narrowest first. None: only other mnemonics have this mode, so it is not to be read as another.
    pub spellings: Run,
}

impl Shape {
    pub const ANY: u8 = 255;
}

/// How one form is written in one notation.
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    pub form: u32,
    /// The pattern for people, as in `(zp),y`.
    pub display: Run,
    /// In `word_slots`, one for each [`Piece::Word`].
    pub words: Run,
    /// In `value_slots`.
    pub values: Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WordSlot {
    /// In `members`: the words that may stand here.
    pub members: Run,
    /// In `fields`: where the word's number goes, from the start of the instruction.
    pub field: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub word: u16,
    pub number: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueSlot {
    /// Which [`Piece::Value`] of the pattern it takes.
    pub operand: u8,
    pub field: u16,
    /// Of the field's first byte in the instruction.
    pub offset: u8,
}

/// One encoding of one mnemonic.
#[derive(Clone, Copy, Debug)]
pub struct FormRow {
    pub mnemonic: u32,
    /// The mode's key and title; empty for a form with a format of its own.
    pub mode: Run,
    pub title: Run,
    /// In bytes.
    pub size: u8,
    /// The bytes with every operand zero, and which of their bits are fixed, as little-endian numbers.
    pub bits: u128,
    pub mask: u128,
    /// Flags that must be set, and flags that must be clear.
    pub when_set: u32,
    pub when_clear: u32,
    pub cycles: Cycles,
    pub is_alias: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub name: Cow<'static, str>,
    pub description: Cow<'static, str>,
    pub address_bits: u32,
    pub unit_bits: u32,
    pub byte_order: ByteOrder,
    /// Bit `n` is the flag `flags[n]`.
    pub initial_flags: u32,
    /// All the text that rows name by a [`Run`].
    pub text: Cow<'static, str>,
    pub flags: Cow<'static, [Run]>,
    /// Sorted by name.
    pub mnemonics: Cow<'static, [MnemonicRow]>,
    /// Every register and fixed word, sorted.
    pub words: Cow<'static, [Run]>,
    pub shapes: Cow<'static, [Shape]>,
    pub pieces: Cow<'static, [Piece]>,
    pub spellings: Cow<'static, [Spelling]>,
    pub word_slots: Cow<'static, [WordSlot]>,
    pub members: Cow<'static, [Member]>,
    pub value_slots: Cow<'static, [ValueSlot]>,
    /// In the order written.
    pub forms: Cow<'static, [FormRow]>,
    pub fields: Cow<'static, [Field]>,
}

impl Table {
    pub fn cpu(&self) -> Cpu {
        Cpu {
            name: self.name.clone(),
            address_bits: self.address_bits,
            unit_bits: self.unit_bits,
            byte_order: self.byte_order,
        }
    }

    #[inline]
    pub fn text(&self, run: Run) -> &str {
        &self.text[run.range()]
    }

    pub fn find_mnemonic(&self, name: &[u8]) -> Option<usize> {
        self.mnemonics.binary_search_by(|row| row.name.of(self.text.as_bytes()).cmp(name)).ok()
    }

    pub fn find_word(&self, name: &[u8]) -> Option<u16> {
        self.words.binary_search_by(|word| word.of(self.text.as_bytes()).cmp(name)).ok().map(|index| index as u16)
    }

    /// The bit of a flag, or 0 if the table has no such flag.
    pub fn flag(&self, name: &str) -> u32 {
        self.flags.iter().position(|&flag| self.text(flag) == name).map_or(0, |index| 1 << index)
    }

    pub fn mnemonic_name(&self, mnemonic: usize) -> &str {
        self.text(self.mnemonics[mnemonic].name)
    }

    /// Every way to write a mnemonic in one notation.
    pub fn spellings_of(&self, mnemonic: usize, brackets: bool) -> impl Iterator<Item = (&Shape, &Spelling)> {
        let shapes = self.mnemonics[mnemonic].shapes[usize::from(brackets)].of(&self.shapes);
        shapes
            .iter()
            .flat_map(|shape| shape.spellings.of(&self.spellings).iter().map(move |spelling| (shape, spelling)))
    }

    #[inline]
    pub fn form(&self, spelling: &Spelling) -> &FormRow {
        &self.forms[spelling.form as usize]
    }
}
