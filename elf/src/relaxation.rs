//! How GNU as picks between the narrow and the wide form of an instruction.

use wes_core::{Binding, Choice, Expr, Node, Role, SizePolicy, Symbol, Term};

use crate::{VISIBILITY, is_function, label_behind};

/// More than a branch's own size and the distance by which the program counter reads ahead.
const REACH_MARGIN: i64 = 8;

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
    let field = &asm.fields()[fixup.field];
    let mut expr = fixup.expr;
    if let Term::Node(node) = expr.term
        && let Node::Alias(inner) = asm.exprs.nodes[node]
    {
        expr = inner.plus(expr.addend);
    }
    if let Expr { term: Term::Symbol(id), .. } = expr
        && needs_wide_form(&asm.symbols[id], field.role)
    {
        return false;
    }
    let label = label_behind(asm, expr).map(|label| label.location);
    let label_ahead = label.filter(|&location| choice.is_ahead(location));
    let reach = field.max + i64::from(asm.header(choice.location().section).align) + REACH_MARGIN;
    let Ok(mut target) = choice.value(expr) else { return false };
    if let Some(location) = label_ahead {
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

/// A linker may put another definition in the symbol's place, or the address of a function may be odd.
#[inline]
fn needs_wide_form(target: &Symbol, role: Role) -> bool {
    match (target.binding, role) {
        (Binding::Weak, _) => true,
        (binding, Role::Branch) => binding == Binding::Global && target.attributes & VISIBILITY == 0,
        _ => is_function(target),
    }
}
