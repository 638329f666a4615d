//! From an operand's value to the bits that a form stores for it. Each function gives `None` if the type refuses it.

use crate::data::WORDS;
use crate::immediate::{float, modified};
use crate::operands::{Detail, LSL, ROR, RRX, SHIFT_AMOUNT_BITS};
use crate::table::{Class, Features, Store, Type};

/// The width of a register, and also how many floating-point registers there are.
pub const WORD_BITS: i64 = 32;
/// See [`Store::SignMagnitude`].
pub const POSITIVE_BIT: u32 = 1 << 12;
/// See [`Store::FirstAndCount`].
pub const COUNT_BITS: u32 = 8;

/// A number as a register holds it, if it is no wider than that.
#[inline]
pub fn as_word(value: i64) -> Option<i32> {
    (-(1 << WORD_BITS)..1 << WORD_BITS).contains(&value).then_some(value as i32)
}

impl Type {
    #[inline]
    fn is_in_range(&self, value: i32) -> bool {
        (self.min..=self.max).contains(&value) && value & (i32::from(self.step) - 1) == 0
    }

    /// For a register's number, or a kind of shift.
    #[inline]
    pub fn allows(&self, number: i64) -> bool {
        number < WORD_BITS && self.allow >> number & 1 != 0
    }
}

/// `previous` is the value of the operand before, if that is known.
#[inline]
pub fn store(kind: &Type, value: i64, detail: Detail, previous: Option<i64>, state: Features) -> Option<u32> {
    match (kind.class, detail) {
        (Class::Single | Class::Double, _) => {
            let is_in_order = kind.store != Store::Successor || previous == Some(value - 1);
            (kind.allows(value) && is_in_order).then_some(value as u32)
        }
        (Class::List | Class::SingleList | Class::DoubleList, _) => store_list(kind, value as u32),
        (Class::Word, Detail::Word(text)) => {
            let word = WORDS[kind.words.range()].iter().find(|word| word.text == text && word.needs & !state == 0)?;
            Some(word.bits.into())
        }
        (Class::Word, _) => None,
        (Class::ShiftRegister, Detail::Shift(shift)) => {
            // For this class the range is that of the kinds of shift.
            let fits = kind.allows(value) && kind.is_in_range(shift.into());
            fits.then_some(u32::from(shift) << SHIFT_AMOUNT_BITS | value as u32)
        }
        (_, Detail::Shift(shift)) => store_shift(kind, shift, as_word(value)?),
        (_, Detail::Float) => match kind.store {
            Store::Float => float(f64::from_bits(value as u64)),
            Store::FloatZero => (value == 0).then_some(0),
            _ => None,
        },
        _ if kind.store == Store::DoubleBits => float(f64::from_bits(value as u64)),
        _ => store_integer(kind, as_word(value)?, detail, previous.unwrap_or(0)),
    }
}

#[inline]
fn store_list(kind: &Type, members: u32) -> Option<u32> {
    let first = members.trailing_zeros();
    let count = members.count_ones();
    if members & !kind.allow != 0 || !kind.is_in_range(count as i32) {
        return None;
    }
    match kind.store {
        Store::OnlyMember => Some(first),
        Store::FirstAndCount => {
            let is_consecutive = (members >> first).trailing_ones() == count;
            is_consecutive.then_some(first << COUNT_BITS | count)
        }
        _ => Some(members),
    }
}

#[inline]
fn store_shift(kind: &Type, shift: u8, amount: i32) -> Option<u32> {
    if !kind.is_in_range(amount) || !kind.allows(shift.into()) {
        return None;
    }
    // An amount of 0 in the bits means 32 for a shift right, and `rrx` for a rotation.
    let (shift, amount) = match (shift, amount) {
        (RRX, _) => (ROR, 0),
        (LSL | ROR, 32) => return None,
        (_, 0) => (LSL, 0),
        (_, 32) => (shift, 0),
        _ => (shift, amount as u32),
    };
    Some(u32::from(shift) << SHIFT_AMOUNT_BITS | amount)
}

#[inline]
fn store_integer(kind: &Type, value: i32, detail: Detail, previous: i64) -> Option<u32> {
    if !kind.is_in_range(value) {
        return None;
    }
    let field_end = previous + i64::from(value);
    match kind.store {
        Store::Negated => Some(value.unsigned_abs()),
        Store::LessOne => Some(value as u32 - 1),
        Store::SignedZero if detail == Detail::MinusZero => Some(0),
        Store::SignMagnitude | Store::SignedZero if value < 0 => Some(value.unsigned_abs()),
        Store::SignMagnitude | Store::SignedZero => Some(POSITIVE_BIT | value as u32),
        Store::BelowLimit => Some((kind.max - value) as u32),
        Store::FieldWidth | Store::FieldEnd if field_end > WORD_BITS => None,
        Store::FieldWidth => Some(value as u32 - 1),
        Store::FieldEnd => Some(field_end as u32 - 1),
        Store::Modified => modified(value as u32),
        Store::ModifiedNegated => modified(value.wrapping_neg() as u32),
        Store::ModifiedInverted => modified(!value as u32),
        Store::Float => float(value.into()).or_else(|| float(f32::from_bits(value as u32).into())),
        Store::SingleBits => float(f32::from_bits(value as u32).into()),
        _ => Some(value as u32),
    }
}
