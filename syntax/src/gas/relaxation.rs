//! How GNU as picks between the narrow and the wide form of an instruction.

use wes_core::elf::{VISIBILITY, is_function};
use wes_core::{Binding, Choice, Expr, Node, Role, SizePolicy, Term};

use super::expression::label_behind;

/// Everything starts narrow, and may grow or shrink in each sweep. A wide form that the sweep has not pushed up stays.
pub struct Relaxation;

impl SizePolicy for Relaxation {
    fn first_guess(&mut self, _: &mut Choice) -> usize {
        0
    }

    #[inline]
    fn choose(&mut self, choice: &mut Choice) -> usize {
        if fits_narrow(choice) {
            return 0;
        }
        choice.frozen = choice.drift() <= 0;
        choice.widest()
    }
}

#[inline]
fn fits_narrow(choice: &mut Choice) -> bool {
    // A narrow form with no fixup is one that a constant has ruled out.
    let Some(&fixup) = choice.fixups(0).first() else { return false };
    let asm = choice.assembler();
    let (field, mut expr) = (&asm.fields()[fixup.field], fixup.expr);
    if let Term::Node(node) = expr.term
        && let Node::Alias(inner) = asm.exprs.nodes[node]
    {
        expr = inner.plus(expr.addend);
    }
    if let Expr { term: Term::Symbol(id), .. } = expr {
        let symbol = &asm.symbols[id];
        let may_be_replaced = symbol.binding == Binding::Global && symbol.attributes & VISIBILITY == 0;
        if symbol.binding == Binding::Weak
            || if field.role == Role::Branch { may_be_replaced } else { is_function(symbol) }
        {
            return false;
        }
    }
    let ahead = label_behind(asm, expr).map(|(_, location, _)| location).filter(|&location| choice.is_ahead(location));
    let reach = field.max + i64::from(asm.header(choice.location().section).align) + 8;
    let Ok(mut target) = choice.value(expr) else { return false };
    if let Some(location) = ahead {
        // The label is taken to move as far as this instruction has, less what alignment on the way would absorb.
        let drift = choice.drift();
        if target.offset.saturating_add(drift).saturating_sub(choice.address().offset) > reach {
            return false;
        }
        let coarsest = if drift == 0 { None } else { choice.boundaries_before(location).max() };
        target = target.plus(drift - drift % i64::from(coarsest.unwrap_or(1)));
    }
    choice.reaches(&fixup, target)
}
