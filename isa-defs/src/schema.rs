//! The TOML form of a CPU, as written. The doc comments here are its reference.

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

/// The version of the schema that this build reads.
pub const VERSION: u32 = 1;

/// A TOML table whose keys are names, in the order written.
pub type Named<T> = IndexMap<Spanned<String>, T>;

/// One CPU.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The version of this format: 1.
    pub schema: Spanned<u32>,
    /// The CPU's short name, as messages show it.
    pub name: String,
    /// One line about the CPU.
    #[serde(default)]
    pub description: String,
    /// A built-in CPU to start from. What this file names again replaces the original.
    pub extends: Option<Spanned<String>>,
    /// Mnemonics of the extended CPU that this one lacks.
    #[serde(default)]
    pub removes: Vec<Spanned<String>>,
    /// The width of an address, 1 to 32. Required unless the CPU extends another.
    pub address_bits: Option<Spanned<u32>>,
    /// The bits at one address, 8 (the default) to 64.
    pub unit_bits: Option<Spanned<u32>>,
    /// The order in which the parts of a word lie in memory; little by default.
    pub byte_order: Option<Order>,
    /// Conditions that a mode may depend on, each with its value at the start of a source.
    #[serde(default)]
    pub flags: Named<bool>,
    /// Sets of named operands, such as registers or conditions: each name with its number.
    #[serde(default)]
    pub registers: Named<Named<Spanned<i64>>>,
    /// Kinds of numeric operands.
    #[serde(default)]
    pub operands: Named<OperandType>,
    /// Addressing modes or instruction formats, which many instructions share.
    #[serde(default)]
    pub modes: Named<Mode>,
    /// For each mnemonic, its opcode in each of its modes.
    #[serde(default)]
    pub instructions: Named<Named<Spanned<Opcode>>>,
    /// Other spellings of instructions, in the same form. A disassembly never uses them.
    #[serde(default)]
    pub aliases: Named<Named<Spanned<Opcode>>>,
    /// Instructions that have a format of their own.
    #[serde(default)]
    pub forms: Vec<OwnForm>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Little,
    Big,
}

/// A kind of numeric operand.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperandType {
    /// The width of the value, 1 to 63, counting any low bits that `step` keeps zero.
    pub bits: Spanned<u8>,
    #[serde(default)]
    pub kind: OperandKind,
    /// By default an immediate is `either`, an address `unsigned` and a relative operand `signed`.
    pub sign: Option<Sign>,
    /// Narrows the range that `bits` and `sign` give.
    pub min: Option<Spanned<i64>>,
    pub max: Option<Spanned<i64>>,
    /// The value must be a multiple of this power of two; its low bits are not stored.
    pub step: Option<Spanned<u16>>,
    /// Added to the value before it is stored: -1 for a count of 1 to 8 that is stored as 0 to 7.
    #[serde(default)]
    pub offset: i32,
    /// Where a relative operand counts from.
    #[serde(default)]
    pub from: Anchor,
    /// Addresses to add to that point: 4 where the program counter reads four ahead of `this`.
    #[serde(default)]
    pub ahead: i8,
    /// An encoding may store only some of the bits, such as the bank of an address.
    #[serde(default)]
    pub partial: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum OperandKind {
    /// A number.
    #[default]
    Immediate,
    /// An address.
    Address,
    /// Written as an address, stored as a distance.
    Relative,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sign {
    Signed,
    Unsigned,
    /// Both -1 and its unsigned equivalent are accepted.
    Either,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Anchor {
    /// The address of the next instruction.
    #[default]
    Next,
    /// The address of the instruction itself.
    This,
}

/// How operands are written and where their bits go.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mode {
    /// What the data sheet calls the mode.
    pub title: Option<String>,
    /// The operands: punctuation, words, and `{name:type}` for each register or number. Empty if left out.
    pub syntax: Option<Spanned<String>>,
    /// The operands in the wes syntax, where they differ.
    pub brackets: Option<Spanned<String>>,
    /// Words, separated by commas; each is its bits from the highest down. `op` stands for the opcode.
    pub encoding: Spanned<String>,
    /// Flags that must be set; `!name` for one that must be clear.
    #[serde(default)]
    pub when: Vec<Spanned<String>>,
}

/// An opcode, `[opcode, cycles]`, or `[opcode, fewest cycles, most cycles]`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected an opcode, `[opcode, cycles]` or `[opcode, fewest cycles, most cycles]`")]
pub enum Opcode {
    Plain(u64),
    Timed(u64, u8),
    Varying(u64, u8, u8),
}

/// An instruction that has a format of its own.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnForm {
    /// The mnemonic, then the operands as in a mode.
    pub syntax: Spanned<String>,
    /// The bits, as in a mode but without `op`.
    pub encoding: Spanned<String>,
    pub cycles: Option<Timing>,
    /// It is another spelling of some instruction. A disassembly never uses it.
    #[serde(default)]
    pub alias: bool,
}

/// A number of cycles, or `[fewest, most]`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number of cycles, or `[fewest, most]`")]
pub enum Timing {
    Fixed(u8),
    Varying(u8, u8),
}
