//! The kinds of operands: sets of registers, and numbers with their ranges.

use std::ops::{Range, RangeInclusive};

use wes_core::{Diagnostics, Fallible, Field, Role, error};

use super::Layer;
use super::rows::identifier;
use crate::schema::{Anchor, At, Named, OperandKind, OperandType, Sign};

const OPERAND_BITS: RangeInclusive<u8> = 1..=63;

/// What `{name:type}` may name.
#[derive(Clone)]
pub enum Type {
    Words(Vec<Register>),
    Number(Box<Number>),
}

/// A member of a set, or a fixed word.
#[derive(Clone, PartialEq)]
pub struct Register {
    /// In lower case.
    pub name: String,
    pub number: i64,
}

#[derive(Clone)]
pub struct Number {
    /// Without slices, and not yet relative.
    pub field: Field,
    /// For a relative operand.
    pub counts_from: Option<CountsFrom>,
    /// An encoding need not store all of its bits.
    pub partial: bool,
}

#[derive(Clone, Copy)]
pub struct CountsFrom {
    pub anchor: Anchor,
    /// In addresses.
    pub ahead: i8,
}

impl Type {
    pub fn of_registers(layer: &Layer, members: &Named<At<i64>>, diagnostics: &mut Diagnostics) -> Type {
        Type::Words(
            members.iter().filter_map(|(name, number)| diagnostics.check(register(layer, name, number))).collect(),
        )
    }

    pub fn of_number(layer: &Layer, operand: &OperandType, diagnostics: &mut Diagnostics) -> Option<Type> {
        let field = diagnostics.check(field(layer, operand))?;
        let counts_from = counts_from(layer, operand, diagnostics);
        Some(Type::Number(Box::new(Number { field, counts_from, partial: operand.partial })))
    }

    /// The bits of an operand that are not always zero.
    pub fn stored_bits(&self) -> Range<u32> {
        match self {
            Type::Words(members) => {
                let largest = members.iter().map(|member| member.number).max().unwrap_or(0);
                0..i64::BITS - largest.leading_zeros()
            }
            Type::Number(number) => number.field.step.ilog2()..number.field.bits.into(),
        }
    }
}

fn register(layer: &Layer, name: &At<String>, written: &At<i64>) -> Fallible<Register> {
    let number = *written.get_ref();
    if u32::try_from(number).is_err() {
        return Err(error(layer.span(written), format!("a register's number is 0 to {}, not {number}", u32::MAX)));
    }
    Ok(Register { name: identifier(layer.quoted(name), "_")?, number })
}

fn counts_from(layer: &Layer, operand: &OperandType, diagnostics: &mut Diagnostics) -> Option<CountsFrom> {
    if operand.kind == OperandKind::Relative {
        let anchor = operand.from.as_ref().map(|anchor| *anchor.get_ref()).unwrap_or_default();
        let ahead = operand.ahead.as_ref().map_or(0, |ahead| *ahead.get_ref());
        return Some(CountsFrom { anchor, ahead });
    }
    let from = operand.from.as_ref().map(|from| layer.span(from));
    if let Some(span) = from.or(operand.ahead.as_ref().map(|ahead| layer.span(ahead))) {
        let unused = error(span, "`from` and `ahead` have no effect, because this operand is not relative");
        diagnostics.push(unused.help("add `kind = \"relative\"` to store a distance, or remove them").warning());
    }
    None
}

fn field(layer: &Layer, operand: &OperandType) -> Fallible<Field> {
    let bits = *operand.bits.get_ref();
    if !OPERAND_BITS.contains(&bits) {
        let message = format!("`bits` is {bits}; the range is {} to {}", OPERAND_BITS.start(), OPERAND_BITS.end());
        return Err(error(layer.span(&operand.bits), message));
    }
    let (role, usual_sign) = match operand.kind {
        OperandKind::Immediate => (Role::Immediate, Sign::Either),
        OperandKind::Address => (Role::Address, Sign::Unsigned),
        OperandKind::Relative => (Role::Branch, Sign::Signed),
    };
    let mut field = Field::new(role, bits);
    match operand.sign.unwrap_or(usual_sign) {
        Sign::Signed => field.max = -(field.min + 1),
        Sign::Unsigned => field.min = 0,
        Sign::Either => {}
    }
    if let Some(step) = &operand.step {
        field.step = *step.get_ref();
        if !field.step.is_power_of_two() || field.step.ilog2() >= bits.into() {
            return Err(error(layer.span(step), format!("`step` must be a power of two that fits in {bits} bits")));
        }
        field.max -= field.max % i64::from(field.step);
    }
    field.offset = operand.offset;
    field.min = field.min.saturating_sub(operand.offset.into());
    field.max = field.max.saturating_sub(operand.offset.into());
    if let Some(min) = &operand.min {
        field.min = bound(layer, min, &field)?;
    }
    if let Some(max) = &operand.max {
        field.max = bound(layer, max, &field)?;
    }
    Ok(field)
}

/// A `min` or a `max`, which can only narrow a field's range.
fn bound(layer: &Layer, written: &At<i64>, &Field { min, max, .. }: &Field) -> Fallible<i64> {
    let value = *written.get_ref();
    if !(min..=max).contains(&value) {
        return Err(error(
            layer.span(written),
            format!("{value} does not fit this operand; the range is {min} to {max}"),
        ));
    }
    Ok(value)
}
