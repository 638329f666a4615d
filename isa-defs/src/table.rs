//! A compiled instruction set.
//!
//! Rows refer to one another by index, so a built-in table is constant data with no pointers to relocate at start-up.
//! The `Debug` form of every row is valid Rust, which is how [`crate::codegen`] writes them.

use std::borrow::Cow;
use std::ops::Range;

pub use wes_core::{BinaryOp, ByteOrder, Cycles, Field, Relative, Role, Slice, UnaryOp};
use wes_core::{Cpu, Mnemonic};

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
    /// The pattern for people, as in `(zp),y`, with [`Spelling::BREAK`] between its pieces.
    pub display: Run,
    /// In `word_slots`, one for each [`Piece::Word`].
    pub words: Run,
    /// In `value_slots`.
    pub values: Run,
}

impl Spelling {
    pub const BREAK: char = '\t';
}

/// A register or a fixed word.
#[derive(Clone, Copy, Debug)]
pub struct WordRow {
    pub text: Run,
    /// Words of one class may stand in the same places. No class is the [`wes_core::Kind`] of a token.
    pub class: u8,
}

impl WordRow {
    pub const FIRST_CLASS: u8 = 200;
    /// For the words of a table that has more classes than a byte can number.
    pub const UNCLASSED: u8 = 255;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WordSlot {
    /// In `members`, sorted by word: the words that may stand here.
    pub members: Run,
    /// In `fields`: where the word's number goes, from the start of the instruction.
    pub field: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub word: u16,
    /// Its place in the set as written. Of several names for one number, the first is the usual one.
    pub rank: u16,
    pub number: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueSlot {
    /// Which [`Piece::Value`] of the pattern it takes, unless it has a formula.
    pub operand: u8,
    /// In `formulas`: how a pseudo-instruction works the value out.
    pub formula: Run,
    pub field: u16,
    /// Of the field's first byte in the instruction.
    pub offset: u8,
}

/// One step of a formula, in postfix order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Constant(i64),
    /// The [`Piece::Value`] of this number.
    Operand(u8),
    /// The address of the instruction.
    Here,
    Unary(UnaryOp),
    Binary(BinaryOp),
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

impl FormRow {
    #[inline]
    pub fn is_available(&self, flags: u32) -> bool {
        self.when_set & !flags | self.when_clear & flags == 0
    }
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
    pub longest_mnemonic: usize,
    /// All the text that rows name by a [`Run`].
    pub text: Cow<'static, str>,
    pub flags: Cow<'static, [Run]>,
    /// Sorted by name.
    pub mnemonics: Cow<'static, [MnemonicRow]>,
    /// Every register and fixed word, sorted.
    pub words: Cow<'static, [WordRow]>,
    /// Mnemonics and words are kept in lower case. These are the other spellings that the description has, sorted.
    pub capitalized: Cow<'static, [Run]>,
    pub shapes: Cow<'static, [Shape]>,
    pub pieces: Cow<'static, [Piece]>,
    pub spellings: Cow<'static, [Spelling]>,
    pub word_slots: Cow<'static, [WordSlot]>,
    pub members: Cow<'static, [Member]>,
    pub value_slots: Cow<'static, [ValueSlot]>,
    pub formulas: Cow<'static, [Step]>,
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

    /// Searches rows that are sorted by their lower-case names. Where case counts, `name` must be in lower case too, or
    /// as the description spells it.
    fn search<T>(&self, rows: &[T], name_of: impl Fn(&T) -> Run, name: &[u8], case_sensitive: bool) -> Option<usize> {
        let lower = || name.iter().map(u8::to_ascii_lowercase);
        let index =
            rows.binary_search_by(|row| name_of(row).of(self.text.as_bytes()).iter().copied().cmp(lower())).ok()?;
        let is_accepted = !case_sensitive
            || !name.iter().any(u8::is_ascii_uppercase)
            || self.capitalized.binary_search_by(|&word| self.text(word).as_bytes().cmp(name)).is_ok();
        is_accepted.then_some(index)
    }

    pub fn find_mnemonic(&self, name: &[u8]) -> Option<usize> {
        // Most names that are asked about are symbols, and longer than any mnemonic.
        (name.len() <= self.longest_mnemonic).then(|| self.search(&self.mnemonics, |row| row.name, name, true))?
    }

    /// The encoder's number for a mnemonic.
    pub fn mnemonic(&self, name: &[u8]) -> Option<Mnemonic> {
        self.find_mnemonic(name).map(|index| Mnemonic(index as u32))
    }

    pub fn find_word(&self, name: &[u8], case_sensitive: bool) -> Option<u16> {
        self.search(&self.words, |word| word.text, name, case_sensitive).map(|index| index as u16)
    }

    #[inline]
    pub fn member(&self, members: Run, word: u16) -> Option<&Member> {
        let members = members.of(&self.members);
        members.binary_search_by_key(&word, |member| member.word).ok().map(|index| &members[index])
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

    /// How each form is written in one notation, in the order of the forms.
    pub fn spellings_by_form(&self, brackets: bool) -> Vec<&Spelling> {
        let all = (0..self.mnemonics.len()).flat_map(|mnemonic| self.spellings_of(mnemonic, brackets));
        let mut spellings: Vec<_> = all.map(|(_, spelling)| spelling).collect();
        spellings.sort_by_key(|spelling| spelling.form);
        spellings
    }

    /// A form for people, as in `lda (zp),y`.
    pub fn display(&self, spelling: &Spelling) -> String {
        let operands = self.text(spelling.display).replace(Spelling::BREAK, "");
        format!("{} {operands}", self.mnemonic_name(self.form(spelling).mnemonic as usize)).trim_end().to_owned()
    }

    #[inline]
    pub fn form(&self, spelling: &Spelling) -> &FormRow {
        &self.forms[spelling.form as usize]
    }
}
