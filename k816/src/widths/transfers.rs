//! Checks on calls and jumps that the compiler does not bridge: those to another section, written natively.
//!
//! Where the program cannot work the mismatch is an error. Where the author may be up to something, it is a warning.

use wes_core::Span;

use crate::effects::Flow;
use crate::ir::{Axis, Instruction, Op, Operation};
use crate::resolve::{Program, Section, SectionKind, violation};

/// Whether a section, entered at the widths of its header, uses one of them before it sets that itself.
fn relies_on(section: &Section, axis: Axis) -> bool {
    if section.kind == SectionKind::Extern {
        return true;
    }
    let entry = section.header.entry.get(axis);
    for op in &section.ops {
        match &op.operation {
            Operation::Switch(widths) | Operation::Enter(_, widths) if ![None, entry].contains(&widths.get(axis)) => {
                return false;
            }
            Operation::Instruction(instruction) if !instruction.is(b"php") => {
                let effects = instruction.effects();
                if effects.reads & axis.mask() != 0 {
                    return true;
                }
                if effects.changes & axis.mask() != 0 || !matches!(effects.flow, Flow::Next | Flow::Branch) {
                    return false;
                }
            }
            _ => {}
        }
    }
    false
}

impl Program<'_> {
    /// `jump` has its widths.
    pub(super) fn check_jump(&mut self, jump: &Instruction, span: Span) {
        let Some(section) = self.callee(jump).map(|callee| &self.sections[callee]) else { return };
        let mut mismatches: Vec<(Axis, u8, u8)> = Vec::new();
        for (axis, expected) in section.header.entry.named() {
            if let Some(actual) = jump.widths.get(axis).filter(|&actual| actual != expected) {
                mismatches.push((axis, expected, actual));
            }
        }
        let fatal = mismatches.iter().find(|(axis, ..)| relies_on(section, *axis));
        let Some(&(axis, expected, actual)) = fatal.or(mismatches.first()) else { return };
        let name = self.show(section.name);
        let message =
            format!("`{name}` expects `{}`, and this arrives at `{}`", axis.spell(expected), axis.spell(actual));
        let help = format!("a jump gets no bridge: write `{}` before it", axis.spell(expected));
        self.report(match fatal {
            Some(_) => violation("K816-E0125", span, message).help(help),
            None => violation("K816-W0125", span, message).help(help).warning(),
        });
    }

    /// `jsr` pushes two bytes and `jsl` three, which the callee's `rts` or `rtl` must pull.
    pub(super) fn check_call(&mut self, call: &Instruction, ops: &[Op], position: usize) {
        let Some(id) = self.callee(call) else { return };
        let callee = &self.sections[id];
        let is_far = callee.header.is_far;
        if !matches!(callee.kind, SectionKind::Func | SectionKind::Extern) || is_far == call.is(b"jsl") {
            return;
        }
        let previous = ops[..position].iter().rev().find_map(Op::instruction);
        let next = ops[position + 1..].iter().find_map(Op::instruction);
        // With the program bank pushed first, a `jsr` leaves what a `jsl` would.
        if is_far && previous.is_some_and(|previous| previous.is(b"phk")) {
            return;
        }
        let may_be_balanced = if is_far {
            previous.is_some_and(|previous| previous.mnemonic.as_str().starts_with("ph"))
        } else {
            next.is_some_and(|next| next.mnemonic.as_str().starts_with("pl"))
        };
        let name = self.show(callee.name);
        let [right_call, its_return] = if is_far { ["jsl", "rtl"] } else { ["jsr", "rts"] };
        let message = format!("`{name}` returns with `{its_return}`, which does not match `{}`", call.mnemonic);
        let mismatch =
            violation("K816-E0138", ops[position].span, message).help(format!("write `{right_call} {name}`"));
        let is_harmless = may_be_balanced || self.summary(Some(id)).never_returns;
        self.report(if is_harmless { mismatch.warning() } else { mismatch });
    }
}
