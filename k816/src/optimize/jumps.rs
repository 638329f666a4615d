//! The passes over jumps, branches and returns.

use super::{Optimizer, Pass};
use crate::effects::Flow;
use crate::ir::{Author, Instruction, Operation};
use crate::isa::Addressing;

impl Optimizer<'_, '_> {
    /// Drops only what the compiler made.
    pub(super) fn drop_unreachable(&mut self) {
        for (position, is_reached) in self.reached().into_iter().enumerate() {
            if !is_reached
                && self.changeable(position).is_some_and(|instruction| instruction.author == Author::Compiler)
            {
                self.replace(&[position], &[], Pass::Unreachable, "the compiler made it, and nothing reaches it");
            }
        }
    }

    /// For each operation, whether control can come to it.
    fn reached(&self) -> Vec<bool> {
        let mut is_reached = vec![false; self.ops.len()];
        let mut pending: Vec<usize> = self.entries().collect();
        while let Some(start) = pending.pop() {
            for (op, is_reached) in self.ops[start..].iter().zip(&mut is_reached[start..]) {
                if *is_reached {
                    break;
                }
                *is_reached = true;
                let Some(instruction) = op.instruction() else { continue };
                pending.extend(self.target(instruction));
                if !Self::falls_through(instruction) {
                    break;
                }
            }
        }
        is_reached
    }

    /// This goes backward, since dropping one jump may bring another next to its target.
    pub(super) fn drop_jumps_to_next(&mut self) {
        let mut next_bytes = self.ops.len();
        for position in (0..self.ops.len()).rev() {
            let jump = self.changeable(position).filter(|jump| jump.author == Author::Compiler);
            let target = jump.and_then(|jump| self.target(&jump));
            if target.is_some_and(|target| (position..next_bytes).contains(&target)) {
                self.replace(&[position], &[], Pass::JumpToNext, "its target is the very next instruction");
            } else if self.ops[position].size() > 0 || matches!(self.ops[position].operation, Operation::Align(_)) {
                next_bytes = position;
            }
        }
        self.find_edges();
    }

    pub(super) fn drop_repeated_returns(&mut self) {
        let mut follows_return = false;
        for position in 0..self.ops.len() {
            let is_return = self.changeable(position).is_some_and(|instruction| instruction.flow() == Flow::Return);
            if is_return && follows_return {
                self.replace(&[position], &[], Pass::RepeatedReturn, "a return comes directly before it");
            } else if !matches!(self.ops[position].operation, Operation::Nothing) {
                follows_return = is_return;
            }
        }
    }

    /// This proposes the short forms, and relaxation puts back those that do not reach.
    pub(super) fn shorten(&mut self) {
        let head = self.program.sections[self.section].label;
        for position in (0..self.ops.len()).rev() {
            let Some(jump) = self.changeable(position) else { continue };
            let is_compilers_choice =
                jump.is(b"jmp") && jump.addressing == Addressing::Plain && jump.author != Author::User;
            let is_inside = self.target(&jump).is_some() || jump.value == head.into();
            if is_compilers_choice && is_inside {
                let short = Instruction::of(b"bra", Addressing::Relative, jump.value, jump.author);
                self.replace(&[position], &[short], Pass::Shorten, "the target is in reach of a branch");
            } else {
                self.invert_branch_over_jump(position, &jump);
            }
        }
    }

    /// Makes `bne far` of `beq over; bra far; over:`.
    fn invert_branch_over_jump(&mut self, position: usize, branch: &Instruction) {
        let Some(opposite) = branch.mnemonic.opposite() else { return };
        let Some(over) = self.target(branch) else { return };
        let next = self.next(position);
        let Some(jump) = self.changeable(next) else { return };
        if !jump.is(b"bra") || jump.author == Author::User || over <= next {
            return;
        }
        let skipped = &self.ops[next + 1..over];
        if skipped.iter().all(|op| matches!(op.operation, Operation::Label(_) | Operation::Nothing)) {
            let direct = Instruction { mnemonic: opposite, ..jump };
            self.replace(&[position, next], &[direct], Pass::Shorten, "a branch over a jump is the opposite branch");
        }
    }
}
