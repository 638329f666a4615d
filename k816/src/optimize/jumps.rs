//! The passes over jumps, branches and returns.

use super::Optimizer;
use crate::effects::Flow;
use crate::ir::{Author, Instruction, Operation};
use crate::isa::Shape;

pub const SHORTEN: &str = "shorten";

impl Optimizer<'_, '_> {
    /// Pass 7.
    pub(super) fn drop_unreachable(&mut self) {
        let mut is_reached = vec![false; self.ops.len()];
        let is_entry = |&position: &usize| match self.ops[position].operation {
            Operation::Label(label) => self.program.pools.labels[label].is_exposed(),
            _ => false,
        };
        let mut pending: Vec<usize> = (0..self.ops.len()).filter(is_entry).collect();
        while let Some(start) = pending.pop() {
            for (op, is_reached) in self.ops[start..].iter().zip(&mut is_reached[start..]) {
                if std::mem::replace(is_reached, true) {
                    break;
                }
                if let Some(instruction) = op.instruction() {
                    pending.extend(self.target(instruction));
                    if !Self::falls_through(instruction) && !instruction.is_patched {
                        break;
                    }
                }
            }
        }
        for position in (0..self.ops.len()).filter(|&position| !is_reached[position]) {
            if self.free(position).is_some_and(|instruction| instruction.author == Author::Compiler) {
                self.replace(&[position], &[], "unreachable", "the compiler made it, and nothing reaches it");
            }
        }
    }

    /// Pass 8. It goes backward, since dropping one jump may bring another next to its target.
    pub(super) fn drop_jumps_to_next(&mut self) {
        let mut next_bytes = self.ops.len();
        for position in (0..self.ops.len()).rev() {
            let jump = self.free(position).filter(|jump| jump.author == Author::Compiler);
            if jump.and_then(|jump| self.target(&jump)).is_some_and(|target| (position..next_bytes).contains(&target)) {
                self.replace(&[position], &[], "jump to next", "its target is the very next instruction");
            } else if self.ops[position].size() > 0 || matches!(self.ops[position].operation, Operation::Align(_)) {
                next_bytes = position;
            }
        }
        self.find_edges();
    }

    /// Pass 9.
    pub(super) fn drop_repeated_returns(&mut self) {
        let mut follows_return = false;
        for position in 0..self.ops.len() {
            let is_return = self.free(position).is_some_and(|instruction| instruction.flow() == Flow::Return);
            if is_return && follows_return {
                self.replace(&[position], &[], "repeated return", "a return comes directly before it");
            } else if !matches!(self.ops[position].operation, Operation::Nothing) {
                follows_return = is_return;
            }
        }
    }

    /// Pass 10. It proposes the short forms, and relaxation puts back those that do not reach.
    pub(super) fn shorten(&mut self) {
        let head = self.program.sections[self.section].label;
        for position in (0..self.ops.len()).rev() {
            let Some(own) = self.free(position) else { continue };
            let is_inside = self.target(&own).is_some() || own.value == head.into();
            if own.is(b"jmp") && own.shape == Shape::Plain && own.author != Author::User && is_inside {
                let short = Instruction::of(b"bra", Shape::Relative, own.value, own.author);
                self.replace(&[position], &[short], SHORTEN, "the target is in reach of a branch");
            } else if let (Some(opposite), Some(over)) = (own.mnemonic.opposite(), self.target(&own)) {
                let next = self.next(position);
                let Some(jump) = self.free(next).filter(|jump| jump.is(b"bra") && jump.author != Author::User) else {
                    continue;
                };
                if over > next
                    && self.ops[next + 1..over]
                        .iter()
                        .all(|op| matches!(op.operation, Operation::Label(_) | Operation::Nothing))
                {
                    let direct = Instruction { mnemonic: opposite, ..jump };
                    self.replace(&[position, next], &[direct], SHORTEN, "a branch over a jump is the opposite branch");
                }
            }
        }
    }
}
