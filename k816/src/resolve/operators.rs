//! The operators of expressions outside brackets. What cannot be computed now becomes a formula for the linker.

use wes_core::{Fallible, error};

use super::Program;
use super::expression::{Root, Term};
use crate::ir::{Base, Formula, Value};
use crate::limits;
use crate::sizes::{BYTE, FAR, WORD};
use crate::syntax::Node;

/// The precedence of `+` and `-`.
pub const SUM: u8 = 4;

/// A higher number binds tighter.
pub fn precedence(operator: Node) -> u8 {
    match operator.letter() {
        b'*' => 5,
        b'+' | b'-' => SUM,
        b'<' | b'>' => 3,
        b'&' => 2,
        b'^' => 1,
        _ => 0,
    }
}

fn ca65_spelling(operator: Node) -> &'static str {
    match operator.letter() {
        b'+' => "+",
        b'-' => "-",
        b'*' => "*",
        b'<' => "<<",
        b'>' => ">>",
        b'&' => "&",
        b'^' => "^",
        _ => "|",
    }
}

/// A result as 32 bits, if it fits them signed or unsigned.
pub fn narrow(number: i64, at: Node) -> Fallible<i32> {
    if !(i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&number) {
        return Err(
            error(at.span(), "the result does not fit in 32 bits").help("use smaller numbers, or the evaluator")
        );
    }
    Ok(number as i32)
}

fn compute(left: i64, operator: Node, right: i64) -> Fallible<i32> {
    let result = match operator.letter() {
        b'+' => left + right,
        b'-' => left - right,
        b'*' => left * right,
        b'<' => left << right,
        b'>' => left >> right,
        b'&' => left & right,
        b'^' => left ^ right,
        _ => left | right,
    };
    narrow(result, operator)
}

impl Program<'_> {
    pub fn formula(&mut self, formula: Formula, at: Node) -> Fallible<Value> {
        let operators_in = |value: Value| match value.base {
            Base::Formula(id) => self.pools.formulas[id].1,
            _ => 0,
        };
        let inner_operators = match formula {
            Formula::Part { value, .. } => operators_in(value),
            Formula::Binary(left, _, right) | Formula::Pair(left, right) => operators_in(left) + operators_in(right),
        };
        let operators = inner_operators + 1;
        if operators > limits::LINK_OPERATORS {
            let limit = limits::LINK_OPERATORS;
            let message = format!("the limit is {limit} operators in an expression that is left to the linker");
            return Err(error(at.span(), message));
        }
        let id = self.pools.formulas.push((formula, operators));
        Ok(Value { base: Base::Formula(id), offset: 0 })
    }

    pub(super) fn unary(&mut self, operator: Node, inner: Term) -> Fallible<Term> {
        match operator.text() {
            b"&<" => self.address_part(inner.value, 0, BYTE, operator),
            b"&>" => self.address_part(inner.value, 1, BYTE, operator),
            b"&&" => self.address_part(inner.value, 0, WORD, operator),
            b"&&&" => self.address_part(inner.value, 0, FAR, operator),
            // In two's complement, `~n` is `-1 - n`.
            b"~" => self.subtract_from(-1, inner, operator),
            _ => self.subtract_from(0, inner, operator),
        }
    }

    fn subtract_from(&mut self, minuend: i32, term: Term, operator: Node) -> Fallible<Term> {
        let value = match term.value.number() {
            Some(number) => minuend.wrapping_sub(number).into(),
            None => self.formula(Formula::Binary(minuend.into(), "-", term.value), operator)?,
        };
        Ok(Term { value, root: term.root, ..Term::default() })
    }

    /// `size` bytes of a value, from its byte `skip` on.
    fn address_part(&mut self, whole: Value, skip: u8, size: u8, operator: Node) -> Fallible<Term> {
        let mask = (1 << (8 * size)) - 1;
        let value = match whole.number() {
            Some(number) => Value::from((number >> (8 * skip)) & mask),
            None => self.formula(Formula::Part { value: whole, skip, size }, operator)?,
        };
        Ok(Term { value, root: Root::AddressPart, datum: size, ..Term::default() })
    }

    pub(super) fn combine(&mut self, left: Term, operator: Node, right: Term) -> Fallible<Term> {
        let left_offset = i64::from(left.value.offset);
        let right_offset = i64::from(right.value.offset);
        let is_known = |term: &Term| term.value.number().is_some();
        let is_displacement = |term: &Term| is_known(term) && !term.is_place();
        let root = left.root.max(right.root);
        // A place that is moved by a number keeps its sizes.
        let displaced = |term: Term| {
            let value = Value { offset: compute(left_offset, operator, right_offset)?, ..term.value };
            let stays_a_place = root == Root::Place && term.is_place();
            Ok(if stays_a_place { Term { value, ..term } } else { Term { value, root, ..Term::default() } })
        };
        let value = match operator.letter() {
            b'+' | b'-' if is_displacement(&right) => return displaced(left),
            b'+' if is_displacement(&left) => return displaced(right),
            b'-' if left.value.base == right.value.base => compute(left_offset, operator, right_offset)?.into(),
            b'<' | b'>' if is_known(&right) && !(0..i64::from(i32::BITS)).contains(&right_offset) => {
                return Err(error(operator.span(), format!("cannot shift by {right_offset} bits"))
                    .help("a number has 32 bits, so the count runs from 0 to 31"));
            }
            _ if is_known(&left) && is_known(&right) => compute(left_offset, operator, right_offset)?.into(),
            _ => self.formula(Formula::Binary(left.value, ca65_spelling(operator), right.value), operator)?,
        };
        Ok(Term { value, root, ..Term::default() })
    }
}
