//! 32-bit little-endian ELF, for any machine.
//!
//! An [`Object`] for these modules is in the terms of [`wes_elf`]: its sections' attributes are their `sh_flags`,
//! and its symbols' hold their types. A symbol's value is its plain address, without any bit that marks a function.

pub mod executable;
pub mod mos;
pub mod read;
mod write;

use wes_core::{
    Base, BinaryOp, Binding, Definition, Evaluator, Expr, Field, Node, Object, Symbol, SymbolId, Term, Value,
};
use wes_elf::TEMPORARY;

pub use self::write::write_object;

/// What differs between machines.
pub trait Machine {
    /// `e_machine` and `e_flags`.
    fn identity(&self) -> (u16, u32);

    /// Whether addends are in the relocations (`.rela`) and not in the fields that they patch (`.rel`).
    fn has_explicit_addends(&self) -> bool;

    /// Takes off an expression what only the type of its relocation can say, such as a byte selector, and gives that
    /// type. `None` leaves the choice to [`Machine::relocation`].
    fn selector(
        &self,
        _object: &Object,
        _field: &Field,
        _expr: Expr,
        _evaluator: &mut Evaluator,
    ) -> Option<(u32, Expr)> {
        None
    }

    /// The type of relocation that fills a field with a symbol's address or, if `is_distance`, with that less the
    /// field's own. The latter is asked only for a field that is not relative by itself.
    fn relocation(&self, field: &Field, symbol: &[u8], is_distance: bool) -> Option<u32>;

    /// Whether a relocation of this type must name a local symbol, and not its section.
    fn needs_symbol(&self, _relocation: u32) -> bool {
        false
    }

    /// The least and the greatest addend that the field of a relocation can hold, where that is not its own range.
    fn addend_range(&self, _relocation: u32) -> Option<(i64, i64)> {
        None
    }

    /// The bits of `st_other` that are the machine's own.
    fn symbol_other(&self, _symbol: &Symbol) -> u8 {
        0
    }

    /// The `st_value` of a symbol at `address`.
    fn symbol_value(&self, _symbol: &Symbol, address: u32) -> u32 {
        address
    }
}

/// An expression in the form that a relocation can hold: `target + addend - origin`.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// A symbol, a section or nothing.
    pub target: Term,
    pub addend: i64,
    pub origin: Option<Value>,
}

impl Reference {
    /// The target is the first symbol on the way that is more than a temporary name for another or for an import.
    pub fn of(mut expr: Expr, object: &Object, evaluator: &mut Evaluator) -> Option<Reference> {
        let mut origin = None;
        // Without a circle, no node or symbol is met twice.
        for _ in 0..=object.exprs.nodes.len() + object.symbols.all.len() {
            let inner = match expr.term {
                Term::Symbol(id) => match object.symbols[id].definition {
                    Definition::Expr(inner @ Expr { term: Term::Symbol(_) | Term::Node(_), .. }) => {
                        let is_hidden = |id: SymbolId| {
                            object.symbols[id].binding == Binding::Local
                                && object.symbols[id].attributes & TEMPORARY != 0
                        };
                        let is_named = !is_hidden(id) || matches!(inner.term, Term::Symbol(other) if is_hidden(other));
                        let has_place =
                            evaluator.evaluate(inner, object).is_ok_and(|value| !matches!(value.base, Base::Symbol(_)));
                        (!is_named || !has_place).then_some(inner)
                    }
                    _ => None,
                },
                Term::Node(node) => {
                    Some(match (object.exprs.nodes[node], evaluator.evaluate(Expr { addend: 0, ..expr }, object)) {
                        (Node::Alias(inner), _) => inner,
                        (Node::Binary(BinaryOp::Subtract, left, right, _), _) if origin.is_none() => {
                            let right = evaluator.evaluate(right, object).ok()?;
                            origin = Some(right).filter(|right| right.base != Base::Absolute);
                            left.plus(right.as_absolute().unwrap_or(0).wrapping_neg())
                        }
                        (_, Ok(Value { base: Base::Absolute, offset })) => Expr::number(offset),
                        (Node::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), left, right, _), _) => {
                            let mut number = |expr| evaluator.evaluate(expr, object).ok()?.as_absolute();
                            match (op, number(right)) {
                                (BinaryOp::Add, Some(right)) => left.plus(right),
                                (BinaryOp::Add, None) => right.plus(number(left)?),
                                (_, right) => left.plus(right?.wrapping_neg()),
                            }
                        }
                        _ => return None,
                    })
                }
                Term::None | Term::Section(_) => None,
            };
            let Some(inner) = inner else { return Some(Reference { target: expr.term, addend: expr.addend, origin }) };
            expr = inner.plus(expr.addend);
        }
        None
    }
}
