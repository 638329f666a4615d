//! The width analysis. It finds the widths at every instruction of a section, turns switches into `rep` and `sep`,
//! sizes and checks the operands, and sums the section up for its callers.

mod flow;
mod operands;
mod state;
mod summary;
mod transfers;

use wes_core::Span;

use self::flow::Flows;
pub use self::operands::misfit;
use self::state::State;
pub use self::summary::{Summary, written_by};
use crate::effects::{self, A, Flow, Set};
use crate::ir::{Author, Instruction, Op, Operation, SectionId, Widths};
use crate::isa::Addressing;
use crate::resolve::{Program, violation};
use crate::sizes::WIDE;

/// Room for a few `rep` and `sep`, so that the list of operations seldom has to grow.
const SPARE_OPS: usize = 8;

/// The registers and flags that a call has changed without listing them as outputs, and that nothing has set since.
#[derive(Clone, Copy)]
struct Clobbered {
    callee: SectionId,
    set: Set,
}

impl Program<'_> {
    pub fn settle_widths(&mut self, id: SectionId) {
        let lowered = std::mem::take(&mut self.sections[id].ops);
        self.pools.index(&lowered);
        let flows = Flows::solve(self, id, &lowered);
        let ops = self.apply_widths(&lowered, &flows);
        self.pools.index(&ops);
        self.sections[id].summary = Some(self.summarize(id, &ops, &flows));
        self.sections[id].ops = ops;
    }

    /// Gives the operations with every switch made into instructions, and every instruction sized and checked.
    fn apply_widths(&mut self, lowered: &[Op], flows: &Flows) -> Vec<Op> {
        let mut ops = Vec::with_capacity(lowered.len() + SPARE_OPS);
        let mut carried = State::UNKNOWN;
        let mut clobbered = None;
        for (position, op) in lowered.iter().enumerate() {
            // Code that nothing reaches is sized by the text above it, and gets no switch.
            let reached = flows.before(position);
            let state = reached.unwrap_or(carried);
            let wanted = flows.switch_at(self, lowered, position);
            if reached.is_some() {
                self.add_switch(state, wanted, op.span, &mut ops);
            }
            carried = flows.after(self, lowered, position, state);
            match op.operation {
                Operation::Instruction(mut instruction) => {
                    instruction.widths = state.switched(wanted).widths();
                    self.check(operands::size_and_check(&mut instruction, op.span));
                    clobbered = clobbered.and_then(|clobbered| self.check_clobbered(clobbered, &instruction, op.span));
                    if instruction.flow() == Flow::Call {
                        self.check_call(&instruction, lowered, position);
                    } else if reached.is_some() {
                        self.check_jump(&instruction, op.span);
                    }
                    ops.push(Op { operation: Operation::Instruction(instruction), span: op.span });
                }
                Operation::Returned { callee, listed, written } if self.sections[callee].header.has_contract => {
                    let changed = written | self.summary(Some(callee)).writes;
                    clobbered = Some(Clobbered { callee, set: changed & !listed });
                }
                Operation::Returned { .. } => clobbered = None,
                Operation::Expect(promised) if reached.is_some() => self.check_exit(promised, state, op.span),
                Operation::Label(_) => {
                    clobbered = None;
                    ops.push(op.clone());
                }
                Operation::Switch(_)
                | Operation::Enter(..)
                | Operation::Leave(..)
                | Operation::Expect(_)
                | Operation::Code => {}
                _ => ops.push(op.clone()),
            }
        }
        ops
    }

    /// Adds a `rep` or `sep` for each wanted width that is not known to hold.
    fn add_switch(&mut self, state: State, wanted: Widths, span: Span, ops: &mut Vec<Op>) {
        for (axis, bytes) in wanted.named() {
            if state.widths().get(axis) == Some(bytes) {
                continue;
            }
            if bytes == WIDE && state.is_emulating() {
                let message = format!("this needs `{}`, but the CPU is in emulation mode", axis.spell(WIDE));
                self.report(
                    violation("K816-E0163", span, message).help("enter native mode first, with `c-` and `xce`"),
                );
            }
            let mnemonic = if bytes == WIDE { b"rep" } else { b"sep" };
            let switch = Instruction::of(mnemonic, Addressing::Immediate, i32::from(axis.mask()), Author::Compiler);
            ops.push(Op { operation: Operation::Instruction(switch), span });
        }
    }

    /// Warns if an instruction reads what is clobbered. Returns what is still clobbered after it.
    fn check_clobbered(&mut self, clobbered: Clobbered, instruction: &Instruction, span: Span) -> Option<Clobbered> {
        let effects = instruction.effects();
        // `php` saves every flag, and uses none.
        let read = if instruction.is(b"php") { 0 } else { effects.reads & clobbered.set };
        if let Some(letter) = "axyczvn".chars().find(|&letter| effects::of_letter(letter as u8) & read != 0) {
            let name = self.show(self.sections[clobbered.callee].name);
            let message = format!("this reads `{letter}`, which `{name}` changes but does not list as an output");
            let help = format!("add `{letter}` after its `->`, or set it again after the call");
            self.report(violation("K816-W0123", span, message).help(help).warning());
        }
        if effects.flow != Flow::Next {
            return None;
        }
        // What has been read has had its warning. One byte of the accumulator counts for both.
        let mut settled = read | effects.changes;
        if settled & A != 0 {
            settled |= A;
        }
        Some(Clobbered { set: clobbered.set & !settled, ..clobbered })
    }

    fn check_exit(&mut self, promised: Widths, state: State, span: Span) {
        let unkept = promised.named().find(|&(axis, bytes)| state.actual(axis) != Some(bytes));
        let Some((axis, bytes)) = unkept else { return };
        let wanted = axis.spell(bytes);
        let found = match state.actual(axis) {
            Some(other) => format!("`{}`", axis.spell(other)),
            None => "an unknown width".to_owned(),
        };
        let message = format!("the header promises `-> {wanted}`, but this leaves at {found}");
        let help = format!("`->` switches nothing: write `{wanted}` before this");
        self.report(violation("K816-E0120", span, message).help(help));
    }
}
