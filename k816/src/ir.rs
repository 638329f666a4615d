//! The operation stream: what lowering makes of a section, and what every later phase rewrites.

use std::fmt;
use std::ops::Range;

use wes_core::{IdVec, Name, Span, id_type};

use crate::effects::{Flow, M_WIDTH, Set, X_WIDTH};
use crate::isa::{Addressing, Form, Mnemonic};
use crate::sizes::{ABSOLUTE, UNSTATED, WIDE};

id_type! {
    /// Anything whose value only the linker knows.
    LabelId
}
id_type! {
    /// A func, a data block or anything else that has operations.
    SectionId
}
id_type!(SymbolId);
id_type!(FormulaId);

/// One of the 65816's two register widths, named for its flag: M for the accumulator, X for the index registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    M,
    X,
}

impl Axis {
    pub const BOTH: [Axis; 2] = [Axis::M, Axis::X];

    /// Its bit in the status register.
    pub fn mask(self) -> Set {
        if self == Axis::M { M_WIDTH } else { X_WIDTH }
    }

    pub fn registers(self) -> &'static str {
        if self == Axis::M { "the accumulator" } else { "the index registers" }
    }

    /// A width in bytes as the source writes it.
    pub fn spell(self, bytes: u8) -> &'static str {
        match (self, bytes) {
            (Axis::M, WIDE) => "@a16",
            (Axis::M, _) => "@a8",
            (Axis::X, WIDE) => "@i16",
            (Axis::X, _) => "@i8",
        }
    }
}

/// For each axis, its width in bytes if that is stated or known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Widths([u8; 2]);

impl Widths {
    /// Takes each width from `bytes_of`, which gives [`UNSTATED`] for none.
    pub fn from_fn(bytes_of: impl FnMut(Axis) -> u8) -> Widths {
        Widths(Axis::BOTH.map(bytes_of))
    }

    pub fn get(self, axis: Axis) -> Option<u8> {
        match self.0[axis as usize] {
            UNSTATED => None,
            bytes => Some(bytes),
        }
    }

    pub fn set(&mut self, axis: Axis, bytes: u8) {
        self.0[axis as usize] = bytes;
    }

    /// The axes that have a width, each with it.
    pub fn named(self) -> impl Iterator<Item = (Axis, u8)> {
        Axis::BOTH.into_iter().filter_map(move |axis| Some((axis, self.get(axis)?)))
    }

    /// These widths, and `other`'s for an axis that has none here.
    pub fn or(self, other: Widths) -> Widths {
        Widths::from_fn(|axis| self.get(axis).or(other.get(axis)).unwrap_or(UNSTATED))
    }
}

impl fmt::Display for Widths {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let words: Vec<_> = self.named().map(|(axis, bytes)| axis.spell(bytes)).collect();
        formatter.write_str(&words.join(" "))
    }
}

/// What the offset of a [`Value`] is added to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Base {
    #[default]
    Number,
    /// A number too, which reads best in terms of this pinned var.
    Pinned(SymbolId),
    Label(LabelId),
    Formula(FormulaId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    pub base: Base,
    /// All of a number; otherwise what is added to the base.
    pub offset: i32,
}

impl Value {
    pub fn number(self) -> Option<i32> {
        matches!(self.base, Base::Number | Base::Pinned(_)).then_some(self.offset)
    }

    /// The label, if the value is one with no offset.
    pub fn label(self) -> Option<LabelId> {
        if let (Base::Label(label), 0) = (self.base, self.offset) { Some(label) } else { None }
    }
}

impl From<i32> for Value {
    fn from(offset: i32) -> Value {
        Value { base: Base::Number, offset }
    }
}

impl From<LabelId> for Value {
    fn from(label: LabelId) -> Value {
        Value { base: Base::Label(label), offset: 0 }
    }
}

/// Whether `size` bytes hold a number, signed or unsigned: for one byte, from -128 to 255.
pub fn fits(number: i32, size: u8) -> bool {
    let bits = 8 * size;
    let least = -(1i64 << (bits - 1));
    let end = 1i64 << bits;
    (least..end).contains(&number.into())
}

/// Part of an expression that is left to the linker.
#[derive(Clone, Copy, Debug)]
pub enum Formula {
    /// `size` bytes of a value, from its byte `skip` on.
    Part { value: Value, skip: u8, size: u8 },
    /// The operator is spelled as in ca65.
    Binary(Value, &'static str, Value),
    /// The banks of a block move.
    Pair(Value, Value),
}

/// Who chose an instruction, which decides whether the compiler may change its form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Written as an instruction, or as a statement that is one.
    User,
    /// A `goto`, whose form the compiler chooses.
    Goto,
    Compiler,
}

/// Whether a jump or call may leave its bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Near,
    Far,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub mnemonic: Mnemonic,
    pub addressing: Addressing,
    /// The bytes of the operand. The width analysis sets this for an immediate that goes by a register's width.
    pub size: u8,
    pub value: Value,
    pub author: Author,
    /// The size that the operand's datum is declared with, or [`UNSTATED`].
    pub datum: u8,
    /// What the width analysis found to hold when it runs.
    pub widths: Widths,
    /// For a branch, whether its long form is a `jmp` or a `jml`.
    pub reach: Reach,
    /// The first of the two branches of `>`: a switch for the second goes in front of it.
    pub guards_next: bool,
    /// The program may change its bytes or count on them, so the optimizer neither trusts nor touches it.
    pub is_patched: bool,
}

impl Instruction {
    pub fn new(Form { mnemonic, addressing, size }: Form, value: Value, author: Author) -> Instruction {
        let widths = Widths::default();
        Instruction {
            mnemonic,
            addressing,
            size,
            value,
            author,
            datum: UNSTATED,
            widths,
            reach: Reach::Near,
            guards_next: false,
            is_patched: false,
        }
    }

    /// The narrowest form of an instruction that the compiler knows to take such an operand.
    pub fn of(mnemonic: &[u8; 3], addressing: Addressing, value: impl Into<Value>, author: Author) -> Instruction {
        let form =
            Mnemonic(*mnemonic).forms(addressing).next().expect("the table has every form that the compiler makes");
        Instruction::new(form, value.into(), author)
    }

    /// A `jml` or a `jmp`, whichever reaches.
    pub fn jump(reach: Reach, target: Value, author: Author) -> Instruction {
        let mnemonic = match reach {
            Reach::Near => b"jmp",
            Reach::Far => b"jml",
        };
        Instruction::of(mnemonic, Addressing::Plain, target, author)
    }

    pub fn is(&self, mnemonic: &[u8; 3]) -> bool {
        self.mnemonic.0 == *mnemonic
    }

    /// Where a branch, jump or call goes, unless it goes through a pointer.
    pub fn target(&self) -> Option<Value> {
        let is_direct = matches!(self.addressing, Addressing::Plain | Addressing::Relative);
        (is_direct && matches!(self.flow(), Flow::Branch | Flow::Jump | Flow::Call)).then_some(self.value)
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    Instruction(Instruction),
    Label(LabelId),
    /// A label that nothing goes to.
    Mark(LabelId),
    /// A range of [`Pools::bytes`].
    Bytes(Range<u32>),
    /// A value that only the linker knows, and its size.
    Datum(Value, u8),
    Reserve(u32),
    Align(u32),
    /// The bytes from one mark to the other must be in one page.
    SamePage(LabelId, LabelId),
    /// What the optimizer has removed.
    Nothing,
    // The rest are for the width analysis, which replaces them with instructions or with nothing.
    Switch(Widths),
    /// Remembers the widths for the section's block of this number, and switches.
    Enter(u32, Widths),
    /// Switches those axes back.
    Leave(u32, Widths),
    /// The end of an inline that promises these widths.
    Expect(Widths),
    /// The end of a checked call, with what the contract lists and what is known here to be written.
    Returned {
        callee: SectionId,
        listed: Set,
        written: Set,
    },
    /// The start of a `code` entry.
    Code,
}

/// An operation and the source that it comes from.
#[derive(Clone, Debug)]
pub struct Op {
    pub operation: Operation,
    pub span: Span,
}

impl Op {
    pub fn instruction(&self) -> Option<&Instruction> {
        if let Operation::Instruction(instruction) = &self.operation { Some(instruction) } else { None }
    }

    pub fn instruction_mut(&mut self) -> Option<&mut Instruction> {
        if let Operation::Instruction(instruction) = &mut self.operation { Some(instruction) } else { None }
    }

    /// The operand or datum.
    pub fn value(&self) -> Option<Value> {
        match self.operation {
            Operation::Instruction(Instruction { value, .. }) | Operation::Datum(value, _) => Some(value),
            _ => None,
        }
    }

    /// In bytes, without the padding of an alignment.
    pub fn size(&self) -> u32 {
        match &self.operation {
            Operation::Instruction(instruction) => 1 + u32::from(instruction.size),
            Operation::Bytes(range) => range.end - range.start,
            Operation::Datum(_, size) => (*size).into(),
            Operation::Reserve(size) => *size,
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The symbol of a global label.
    pub symbol: Option<SymbolId>,
    /// The name of a local label that the user wrote.
    pub name: Option<Name>,
    pub section: Option<SectionId>,
    /// Among the operations of its section, once it has been placed.
    pub position: Option<u32>,
    /// It is the section's own name.
    pub is_head: bool,
    /// The size of its address, as exports and imports declare it.
    pub address_size: u8,
    /// The widths that are stated directly before it. Each jump to it switches to them.
    pub entry: Widths,
    /// Something other than a branch or jump names it.
    pub is_taken: bool,
    /// How many branches, jumps and calls name it.
    pub arrivals: u32,
    /// How many of the bytes from here on the program reads, writes or counts.
    pub patched_bytes: u32,
}

impl Label {
    /// Whether the compiler made it, and nothing names it.
    pub fn is_unused(&self) -> bool {
        self.arrivals == 0 && !self.is_exposed() && self.name.is_none()
    }

    /// Whether control may arrive by a way that the section does not show.
    pub fn is_exposed(&self) -> bool {
        self.symbol.is_some() || self.is_taken
    }
}

/// What the operations of all sections refer to.
#[derive(Default)]
pub struct Pools {
    pub labels: IdVec<LabelId, Label>,
    /// Each with its number of operators.
    pub formulas: IdVec<FormulaId, (Formula, u32)>,
    pub bytes: Vec<u8>,
}

impl Pools {
    pub fn new_label(&mut self, section: SectionId) -> LabelId {
        self.labels.push(Label { section: Some(section), address_size: ABSOLUTE, ..Label::default() })
    }

    /// Where a value is among the operations of a section, if it is a label inside that.
    pub fn position_in(&self, section: SectionId, value: Value) -> Option<usize> {
        let label = &self.labels[value.label()?];
        if label.section != Some(section) || label.is_head {
            return None;
        }
        label.position.map(|position| position as usize)
    }

    /// The section whose name a value is.
    pub fn section_named(&self, value: Value) -> Option<SectionId> {
        let label = &self.labels[value.label()?];
        if label.is_head { label.section } else { None }
    }

    pub fn each_label(&self, value: Value, visit: &mut impl FnMut(LabelId)) {
        match value.base {
            Base::Number | Base::Pinned(_) => {}
            Base::Label(label) => visit(label),
            Base::Formula(formula) => match self.formulas[formula].0 {
                Formula::Part { value, .. } => self.each_label(value, visit),
                Formula::Binary(left, _, right) | Formula::Pair(left, right) => {
                    self.each_label(left, visit);
                    self.each_label(right, visit);
                }
            },
        }
    }

    /// Sets [`Label::is_taken`] for each label in a value.
    pub fn mark_taken(&mut self, value: Value) {
        match value.base {
            Base::Number | Base::Pinned(_) => {}
            Base::Label(label) => self.labels[label].is_taken = true,
            Base::Formula(formula) => match self.formulas[formula].0 {
                Formula::Part { value, .. } => self.mark_taken(value),
                Formula::Binary(left, _, right) | Formula::Pair(left, right) => {
                    self.mark_taken(left);
                    self.mark_taken(right);
                }
            },
        }
    }

    pub fn bytes_in(&self, range: &Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }

    /// Records where the labels among some operations are.
    pub fn index(&mut self, ops: &[Op]) {
        for (position, op) in ops.iter().enumerate() {
            if let Operation::Label(label) | Operation::Mark(label) = op.operation {
                self.labels[label].position = Some(position as u32);
            }
        }
    }
}
