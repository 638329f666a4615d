//! Bringing an expression into the form that a relocation can hold.

use wes_core::{Base, BinaryOp, Binding, Definition, Evaluator, Expr, Node, NodeId, Object, SymbolId, Term, Value};
use wes_elf::TEMPORARY;

/// `target + addend - origin`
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
                Term::Symbol(id) => look_through_symbol(id, object, evaluator),
                Term::Node(node) => Some(look_through_node(node, object, evaluator, &mut origin)?),
                Term::None | Term::Section(_) => None,
            };
            let Some(inner) = inner else { return Some(Reference { target: expr.term, addend: expr.addend, origin }) };
            expr = inner.plus(expr.addend);
        }
        None
    }
}

/// The definition of a symbol that only stands for something else. `None` if the symbol itself is the target.
#[inline]
fn look_through_symbol(id: SymbolId, object: &Object, evaluator: &mut Evaluator) -> Option<Expr> {
    let Definition::Expr(inner @ Expr { term: Term::Symbol(_) | Term::Node(_), .. }) = object.symbols[id].definition
    else {
        return None;
    };
    let is_temporary =
        |id: SymbolId| object.symbols[id].binding == Binding::Local && object.symbols[id].attributes & TEMPORARY != 0;
    let is_best_name = !is_temporary(id) || matches!(inner.term, Term::Symbol(other) if is_temporary(other));
    let has_place = evaluator.evaluate(inner, object).is_ok_and(|value| !matches!(value.base, Base::Symbol(_)));
    if is_best_name && has_place { None } else { Some(inner) }
}

/// The operand that leads to the target, with any number folded in. The first address that is subtracted becomes the
/// `origin`. `None` if a relocation cannot hold the operation.
fn look_through_node(
    node: NodeId,
    object: &Object,
    evaluator: &mut Evaluator,
    origin: &mut Option<Value>,
) -> Option<Expr> {
    match object.exprs.nodes[node] {
        Node::Alias(inner) => return Some(inner),
        Node::Binary(BinaryOp::Subtract, left, right, _) if origin.is_none() => {
            let right = evaluator.evaluate(right, object).ok()?;
            if right.base == Base::Absolute {
                return Some(left.plus(right.offset.wrapping_neg()));
            }
            *origin = Some(right);
            return Some(left);
        }
        _ => {}
    }
    let mut constant = |expr| evaluator.evaluate(expr, object).ok()?.as_absolute();
    if let Some(whole) = constant(Expr { term: Term::Node(node), addend: 0 }) {
        return Some(Expr::number(whole));
    }
    match object.exprs.nodes[node] {
        Node::Binary(BinaryOp::Add, left, right, _) => match constant(right) {
            Some(number) => Some(left.plus(number)),
            None => Some(right.plus(constant(left)?)),
        },
        Node::Binary(BinaryOp::Subtract, left, right, _) => Some(left.plus(constant(right)?.wrapping_neg())),
        _ => None,
    }
}
