//! The contract between a syntax and a CPU.
//!
//! The syntax supplies tokens and reads expressions; the CPU owns the shapes of operands, such as `(zp),y`.

use std::any::Any;
use std::borrow::Cow;

use crate::{Assembler, Cursor, Diagnostic, Expr, Fallible, Field, Kind, RangeRule, Role, Span, SymbolId, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The number that up to eight bytes make.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
        if self == ByteOrder::Big { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }
}

/// What the core and the linker need to know of a CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub name: Cow<'static, str>,
    pub address_bits: u32,
    /// How many bits one address holds. In the output they take up whole bytes.
    pub unit_bits: u32,
    pub byte_order: ByteOrder,
}

impl Cpu {
    /// The number of addresses that some bytes take up.
    #[inline]
    pub fn units(&self, bytes: u32) -> i64 {
        i64::from(if self.unit_bits <= 8 { bytes } else { bytes / self.unit_bytes() })
    }

    #[inline]
    pub fn unit_bytes(&self) -> u32 {
        self.unit_bits.div_ceil(8)
    }

    /// Where bit `bit` of a word of `units` addresses goes, counting through the output bytes from the first one's
    /// lowest bit.
    pub fn bit_position(&self, units: u32, bit: u32) -> u32 {
        let ordered =
            |index: u32, count: u32| if self.byte_order == ByteOrder::Big { count - 1 - index } else { index };
        let unit = ordered(bit / self.unit_bits, units);
        let bit = bit % self.unit_bits;
        (unit * self.unit_bytes() + ordered(bit / 8, self.unit_bytes())) * 8 + bit % 8
    }

    /// The field for a signed or unsigned datum of at least `bits` bits, which takes up whole addresses.
    pub fn data_field(&self, bits: u32) -> Field {
        let units = bits.div_ceil(self.unit_bits);
        let bits = (units * self.unit_bits).min(64);
        let mut field = Field::new(Role::Data, bits as u8);
        field.size = (units * self.unit_bytes()) as u8;
        for bit in 0..bits {
            field.place_bit(bit as u8, self.bit_position(units, bit) as u8);
        }
        field
    }

    pub fn unit_name(&self) -> &'static str {
        if self.unit_bits == 8 { "byte" } else { "word" }
    }

    /// One past the highest address.
    pub fn memory_size(&self) -> i64 {
        1 << self.address_bits
    }
}

/// An encoder's own number for a mnemonic or directive. It stays valid, so a syntax may cache it by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mnemonic(pub u32);

/// An instruction or a register, for a syntax in which these are typed symbols that a program can copy and compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keyword {
    pub name: &'static str,
    /// Its type, by the number that the CPU's object format gives it.
    pub class: u8,
    /// Its opcode, or the register's number.
    pub value: u32,
}

/// The spellings of operands that differ between syntaxes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notation {
    /// Memory operands are written in square brackets, where the CPU's table gives that spelling.
    pub brackets: bool,
    /// Registers must be written as the table spells them.
    pub case_sensitive: bool,
    /// Operators that bind more loosely than `+`. An expression that has one cannot be followed by `+ register`.
    pub looser_than_sum: &'static [Kind],
}

impl Notation {
    /// Operands are written as the CPU's table has them, in any case.
    pub const PLAIN: Notation = Notation { brackets: false, case_sensitive: false, looser_than_sum: &[] };
}

/// How the width of an operand's field is picked, in bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    /// The narrowest that holds the final value; layout decides if that is not known yet.
    #[default]
    ByValue,
    /// Exactly this, or an error.
    Forced(u8),
    /// The narrowest of at least this, or an error.
    Needs(u8),
    /// The narrowest of at least this, or else the widest.
    Prefers(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub expr: Expr,
    pub span: Span,
    pub width: Width,
    pub rule: RangeRule,
}

/// The part of a syntax that an encoder calls back.
pub trait OperandReader {
    fn notation(&self) -> Notation;

    /// Reads one expression, with any size prefix or byte selector that the syntax allows for `role`.
    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, role: Role) -> Fallible<Operand>;

    /// Appends the operand that makes up all of `tokens`. Through `dyn`, this saves copying it, which is measurable.
    #[inline]
    fn whole_operand(&mut self, asm: &mut Assembler, tokens: &[Token], role: Role, out: &mut Vec<Operand>) -> Fallible {
        let mut cursor = Cursor::new(tokens, Span::NONE);
        out.push(self.operand(asm, &mut cursor, role)?);
        if cursor.at_end() {
            Ok(())
        } else {
            Err(cursor.unexpected("an operator or the end of the operand", &asm.names))
        }
    }

    /// Where registers are [`Keyword`]s: whether the last expression was one. `None` if only a later line will tell.
    fn was_register(&self) -> Option<bool> {
        Some(false)
    }
}

/// One CPU, with the mode state of one unit.
pub trait Encoder {
    fn cpu(&self) -> Cpu;

    /// Finds an instruction. A syntax that ignores case passes the name in lower case.
    fn lookup(&self, name: &[u8]) -> Option<Mnemonic>;

    /// The instructions and registers as typed values, if the CPU can encode from those.
    fn keywords(&self) -> Vec<Keyword> {
        Vec::new()
    }

    /// The instruction that has this opcode and the operands of a [`Keyword::class`], whether or not it has a name.
    fn mnemonic_of(&self, _class: u8, _opcode: u32) -> Option<Mnemonic> {
        None
    }

    /// Reads all of an instruction's operands and emits it. `span` is the mnemonic's.
    fn instruction(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible;

    /// The error for a name that [`Encoder::lookup`] lacks, if there is more to say than that: which CPU has it.
    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>>;

    /// Every mnemonic, for suggestions.
    fn mnemonics(&self) -> Vec<&str>;

    /// Carries out a directive of the CPU's own. `name` is in lower case, without a dot. Returns false if there is none.
    fn directive(
        &mut self,
        _asm: &mut Assembler,
        _name: &[u8],
        _span: Span,
        _operands: &mut Cursor,
        _reader: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        Ok(false)
    }

    /// Hears that a label has just been defined, from a syntax whose objects tell code from data.
    fn label(&mut self, _asm: &mut Assembler, _symbol: SymbolId) {}

    /// Hears that data comes next, from a syntax whose objects tell code from data.
    fn begin_data(&mut self, _asm: &mut Assembler) {}

    /// Emits what is pending and belongs to the source's own bytes, such as literal pools.
    fn flush(&mut self, _asm: &mut Assembler) {}

    /// Does whatever is left at the end of the source. Every syntax calls it before [`Assembler::finish`].
    fn finish(&mut self, _asm: &mut Assembler) {}

    /// The same encoder behind a wider trait, if it has one. A syntax that needs that trait downcasts this to a box of it.
    fn extension(self: Box<Self>) -> Option<Box<dyn Any>> {
        None
    }
}
