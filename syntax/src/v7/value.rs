//! Typed values, and what the operators make of them.

use wes_core::{BinaryOp, Integer};

use super::segments::{BSS, DATA, TEXT};

/// The type of a value, numbered as in an a.out symbol table. The numbers not named here are the CPU's instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type(pub u8);

impl Type {
    pub const UNDEFINED: Type = Type(0);
    pub const ABSOLUTE: Type = Type(1);
    pub const TEXT: Type = Type(2);
    pub const DATA: Type = Type(3);
    pub const BSS: Type = Type(4);
    pub const BYTE: Type = Type(0o16);
    pub const ORG: Type = Type(0o17);
    pub const EVEN: Type = Type(0o20);
    pub const IF: Type = Type(0o21);
    pub const ENDIF: Type = Type(0o22);
    pub const GLOBL: Type = Type(0o23);
    pub const REGISTER: Type = Type(0o24);
    pub const TO_TEXT: Type = Type(0o25);
    pub const TO_DATA: Type = Type(0o26);
    pub const TO_BSS: Type = Type(0o27);
    pub const COMM: Type = Type(0o32);
    /// A label that the second sweep has not reached yet.
    pub const ESTIMATED_TEXT: Type = Type(0o33);
    pub const ESTIMATED_DATA: Type = Type(0o34);
    pub const JUMP: Type = Type(0o35);
    pub const JUMP_IF: Type = Type(0o36);
    pub const BOUNDARY: Type = Type(0o37);
    /// Undefined and global. The same bit marks a global of any other type.
    pub const EXTERNAL: Type = Type(0o40);

    pub fn of_segment(segment: usize) -> Type {
        Type(Type::TEXT.0 + segment as u8)
    }

    /// The number of the segment that it is an address in.
    #[inline]
    pub fn segment(self) -> Option<usize> {
        match self.local() {
            Type::TEXT => Some(TEXT),
            Type::DATA => Some(DATA),
            Type::BSS => Some(BSS),
            _ => None,
        }
    }

    /// Whether it may be the type of an instruction, a directive or a register: it is past those of plain values.
    #[inline]
    pub fn is_keyword(self) -> bool {
        self > Type::BSS
    }

    #[inline]
    pub fn local(self) -> Type {
        Type(self.0 & !Type::EXTERNAL.0)
    }

    #[inline]
    pub fn is_global(self) -> bool {
        self != self.local()
    }

    /// This type, global if `other` is too.
    #[inline]
    pub fn exported_like(self, other: Type) -> Type {
        Type(self.0 | (other.0 & Type::EXTERNAL.0))
    }

    #[inline]
    pub fn is_estimate(self) -> bool {
        matches!(self.local(), Type::ESTIMATED_TEXT | Type::ESTIMATED_DATA)
    }

    /// Whether its value is up to the linker.
    #[inline]
    pub fn is_relocatable(self) -> bool {
        self == Type::EXTERNAL || self.segment().is_some()
    }

    /// The type of a result while addresses are open: the greater one, with no check.
    #[inline]
    pub fn loosely(self, operator: Operator, right: Type) -> Type {
        let combined = match (self.local(), right.local()) {
            (Type::UNDEFINED, _) | (_, Type::UNDEFINED) => Type::UNDEFINED,
            (left, right) if left == right && operator == Operator::Subtract => Type::ABSOLUTE,
            (left, right) => left.max(right),
        };
        combined.exported_like(self).exported_like(right)
    }

    /// The type of a result in the last sweep, if the linker can relocate it.
    #[inline]
    pub fn strictly(self, operator: Operator, right: Type) -> Option<Type> {
        let plain = |kind: Type| if kind == Type::EXTERNAL { kind } else { kind.local() };
        if !self.is_relocatable() && !right.is_relocatable() {
            return Some(self.local().max(right.local()));
        }
        match operator {
            Operator::Add | Operator::Subtract if !right.is_relocatable() => Some(plain(self)),
            Operator::Add if !self.is_relocatable() => Some(plain(right)),
            Operator::Subtract if self.segment().is_some() && self.segment() == right.segment() => Some(Type::ABSOLUTE),
            _ => None,
        }
    }

    pub fn describe(self) -> &'static str {
        match self.segment() {
            Some(segment) => ["a text address", "a data address", "a bss address"][segment],
            None if self == Type::EXTERNAL => "an external name",
            None => "a plain number",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Typed {
    pub kind: Type,
    pub value: u16,
}

impl Typed {
    #[inline]
    pub const fn absolute(value: u16) -> Typed {
        Typed { kind: Type::ABSOLUTE, value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    ShiftLeft,
    ShiftRight,
    AddComplement,
    /// The left value with the right type.
    Retype,
}

impl Operator {
    /// Puts the operation in terms of the core's arithmetic, which fails only on division by zero.
    #[inline]
    pub fn apply(self, left: u16, right: u16) -> Result<u16, &'static str> {
        let unsigned = i64::from(left);
        let signed = i64::from(right.cast_signed());
        let (op, left, right) = match self {
            Operator::Add => (BinaryOp::Add, unsigned, signed),
            Operator::Subtract => (BinaryOp::Subtract, unsigned, signed),
            Operator::Multiply => (BinaryOp::Multiply, unsigned, signed),
            Operator::Divide => (BinaryOp::Divide, unsigned, signed),
            Operator::Remainder => (BinaryOp::Remainder, unsigned, signed),
            Operator::And => (BinaryOp::And, unsigned, signed),
            Operator::Or => (BinaryOp::Or, unsigned, signed),
            Operator::AddComplement => (BinaryOp::Add, unsigned, !signed),
            Operator::ShiftLeft => like_ash(left, signed),
            // One logical step clears the sign, so that the rest can be arithmetic.
            Operator::ShiftRight if right != 0 => like_ash(left >> 1, 1 - signed),
            Operator::ShiftRight | Operator::Retype => return Ok(left),
        };
        Integer::Wrapping(16).binary(op, left, right).map(|value| value as u16)
    }
}

/// A shift as the `ash` instruction does it: by a signed count of six bits.
fn like_ash(value: u16, count: i64) -> (BinaryOp, i64, i64) {
    const UNUSED_BITS: u32 = i64::BITS - 6;
    let count = (count << UNUSED_BITS) >> UNUSED_BITS;
    let op = if count < 0 { BinaryOp::ShiftRight } else { BinaryOp::ShiftLeft };
    (op, value.cast_signed().into(), count.abs())
}
