//! The compiled instruction table's types. The build script fills them from `tables/`, so it includes this file too.
//!
//! They refer to one another by index, which keeps the table free of relocations.

use std::ops::Range;

/// What a core can do, and what state the assembler is in: a set of the constants below.
pub type Features = u16;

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

/// The names by which the tables know them, from the lowest bit up.
pub const FEATURES: &str = "base main v8 dsp fp fp3 fp4 fp5 dp hints unified it quiet conditional narrow wide";

/// The most operands that an instruction has, counting `[`, `]` and `!`.
pub const MOST_OPERANDS: usize = 8;

/// The sizes of instructions, in bytes.
pub const NARROW_SIZE: u8 = 2;
pub const WIDE_SIZE: u8 = 4;

/// A [`Form::shape`] has this many bits for each operand's class.
const CLASS_BITS: usize = 4;

/// A shape's bits for an operand of this class at a position.
#[inline]
pub const fn shape_of(class: Class, position: usize) -> u32 {
    (class as u32) << (CLASS_BITS * position)
}

/// The number of the class that a shape has at a position; 0 past its end.
#[inline]
pub const fn class_at(shape: u32, position: usize) -> u32 {
    shape >> (CLASS_BITS * position) & !(u32::MAX << CLASS_BITS)
}

/// A shape without its operands from a position on.
#[inline]
pub const fn shape_before(shape: u32, position: usize) -> u32 {
    shape & !(u32::MAX << (CLASS_BITS * position))
}

/// How an operand is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Core = 1,
    Single,
    Double,
    Value,
    /// `=value`
    Literal,
    /// `lsl #2`
    Shift,
    /// `lsl r2`
    ShiftRegister,
    Word,
    List,
    SingleList,
    DoubleList,
    /// `{7}`
    Option,
    Open,
    Close,
    Writeback,
}

/// How a value becomes the bits that an encoding places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Plain,
    Negated,
    LessOne,
    /// The magnitude, with bit 12 set unless the value is negative.
    SignMagnitude,
    /// Likewise, but `-0` is negative.
    SignedZero,
    /// The top of the range less the value.
    BelowLimit,
    /// The width of a bit field that starts at the previous operand, less one.
    FieldWidth,
    /// That bit field's highest bit.
    FieldEnd,
    /// Nothing: it must be the register after the previous operand.
    Successor,
    /// The 12 bits of a modified immediate.
    Modified,
    ModifiedNegated,
    ModifiedInverted,
    /// The 8 bits of a floating-point constant, written as a number or as the bits of either precision.
    Float,
    SingleBits,
    DoubleBits,
    /// Nothing: it must be 0 or 0.0.
    FloatZero,
    /// The number of a list's one register.
    OnlyMember,
    /// A list's first register from bit 8 up, and its length below.
    FirstAndCount,
    /// Bits 23 and 22 are inverted unless the distance is negative.
    LongBranch,
    /// The magnitude, with bit 12 set if the distance is negative.
    AddOrSubtract,
    /// As it is, but a branch to the next instruction becomes `nop`.
    Skip,
}

/// What an instruction does with a label that is its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelUse {
    Branch,
    Data,
}

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump,
    Call,
    It,
    /// It takes a place in an IT block, but no condition.
    Always,
}

/// Some consecutive items of one of the table's arrays, or bytes of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run(pub u16, pub u16);

impl Run {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.0.into()..self.1.into()
    }
}

/// A kind of operand, as `operands.toml` declares it.
#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub class: Class,
    pub store: Store,
    /// One bit for each register or kind of shift.
    pub allow: u32,
    pub min: i32,
    pub max: i32,
    pub step: u8,
    pub jumps: bool,
    pub target: Option<LabelUse>,
    pub relocation: u8,
    pub preemptible: bool,
    pub words: Run,
}

/// A name that an operand may be, such as a condition or a special register.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub text: Run,
    pub bits: u16,
    pub needs: Features,
}

/// Bits `from..from + width` of a stored value go to bit `to` of the instruction's bytes, as a little-endian number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placing {
    pub from: u8,
    pub width: u8,
    pub to: u8,
}

/// Where a piece gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The operand at this position.
    Operand(u8),
    /// It was left out, and is the first operand's register plus this.
    First(u8),
}

/// One operand of a form. The code calls it a piece, to tell it from the operand that the source has there.
#[derive(Clone, Copy, Debug)]
pub struct FormOperand {
    /// Its name in the row.
    pub letter: u8,
    pub kind: u8,
    pub source: Source,
    pub placings: Run,
}

/// A condition on two pieces of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// They have a register in common.
    Share(u8, u8),
    Differ(u8, u8),
    /// The first is not in the second, which is a list, or is its lowest register.
    Lead(u8, u8),
}

/// A row, for one of its mnemonics and one choice of its optional operands.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The class of each operand, in four bits, the first lowest.
    pub shape: u32,
    /// The bits that no operand changes, and which those are.
    pub bits: u32,
    pub mask: u32,
    pub needs: Features,
    pub unless: Features,
    pub pieces: Run,
    pub rules: Run,
    /// If not empty, why the form is an error or deserves a warning.
    pub objection: Run,
    pub is_refused: bool,
    pub mnemonic: u16,
    /// Its row's place among all rows, then its mnemonic's in the row.
    pub row: u16,
    pub spelling: u8,
    /// In bytes.
    pub size: u8,
    /// The lowest bit of the condition, if it holds one.
    pub condition_at: Option<u8>,
    pub flow: Flow,
    pub relaxes: bool,
    pub is_alias: bool,
}

/// The forms of a mnemonic that have one [`Form::shape`].
#[derive(Clone, Copy, Debug)]
pub struct FormGroup {
    pub classes: u32,
    pub forms: Run,
}

/// A mnemonic, with any `s` or data type but no condition or width.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub text: Run,
    pub forms: Run,
    pub shapes: Run,
    /// For each position, one bit for each class that some form has there.
    pub expects: [u16; MOST_OPERANDS],
}
