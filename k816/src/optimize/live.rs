//! Liveness, and the passes that drop what nothing reads.

use super::{Optimizer, Pass};
use crate::effects::{EVERYTHING, Flow, M_WIDTH, Set, WIDTHS, X, X_WIDTH, Y};
use crate::ir::{Instruction, Op, Operation};

/// Whether what a dead instruction reads counts as live. It must, unless the instruction is about to be dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DeadReads {
    Counted,
    Ignored,
}

impl Optimizer<'_, '_> {
    fn is_dead(instruction: &Instruction, live_after: Set) -> bool {
        let effects = instruction.effects();
        effects.is_pure && !instruction.is_patched && effects.changes & live_after == 0
    }

    fn live_before(&self, position: usize, live: &[Set], dead_reads: DeadReads) -> Set {
        let next = live[position + 1];
        let instruction = match &self.ops[position].operation {
            Operation::Instruction(instruction) if !instruction.is_patched => instruction,
            Operation::Label(_) | Operation::Mark(_) | Operation::SamePage(..) | Operation::Nothing => return next,
            _ => return EVERYTHING,
        };
        let effects = instruction.effects();
        let at_target = || self.target(instruction).map_or(EVERYTHING, |target| live[target]);
        match effects.flow {
            Flow::Next if dead_reads == DeadReads::Ignored && effects.is_pure && effects.changes & next == 0 => next,
            Flow::Next => (next & !effects.writes) | effects.reads,
            Flow::Branch => next | at_target() | effects.reads,
            Flow::Jump => at_target(),
            Flow::Call => {
                let callee = self.program.summary(self.program.callee(instruction));
                (EVERYTHING & !WIDTHS) | next | callee.reads
            }
            Flow::Return => {
                let section = &self.program.sections[self.section];
                // No K816 code runs after this return, so none counts on the widths.
                let is_last = section.is_entry_point
                    && self.program.pools.labels[section.label].arrivals == 0
                    && (instruction.is(b"rti") || !self.has_side_entry);
                if is_last { EVERYTHING & !WIDTHS } else { EVERYTHING }
            }
            Flow::Trap => EVERYTHING,
        }
    }

    /// What is live before each operation, and at the end.
    fn liveness(&self, dead_reads: DeadReads) -> Vec<Set> {
        let mut live = vec![0; self.ops.len()];
        live.push(EVERYTHING);
        for position in (0..self.ops.len()).rev() {
            live[position] = self.live_before(position, &live, dead_reads);
        }
        // One sweep from the end settles all but the loops.
        let backward = self.edges.iter().filter(|edge| edge.to < edge.from);
        let mut pending: Vec<usize> = backward.map(|edge| edge.from).collect();
        while let Some(start) = pending.pop() {
            for position in (0..=start).rev() {
                let before = self.live_before(position, &live, dead_reads);
                if live[position] == before {
                    break;
                }
                live[position] = before;
                if matches!(self.ops[position].operation, Operation::Label(_)) {
                    pending.extend(self.jumps_to(position).iter().map(|edge| edge.from));
                }
            }
        }
        live
    }

    /// Says for each position whether the accumulator still has the width that the analysis found there.
    pub(super) fn drop_dead_widths(&mut self) -> Vec<bool> {
        let has_switch =
            self.ops.iter().filter_map(Op::instruction).any(|instruction| instruction.status_change().is_some());
        if !has_switch {
            return vec![true; self.ops.len()];
        }
        let live = self.liveness(DeadReads::Counted);
        let mut dropped = 0;
        for position in 0..self.ops.len() {
            let Some((switch, change)) = self.changeable_switch(position) else { continue };
            let live_after = live[position + 1];
            let mut needed = live_after | !WIDTHS;
            // Narrowing the index registers also clears their high bytes.
            if change.sets && live_after & (X | Y) != 0 {
                needed |= X_WIDTH;
            }
            let kept = change.mask & needed;
            let reason = "nothing reads that width before it is next set";
            if kept == 0 {
                self.replace(&[position], &[], Pass::DeadWidths, reason);
            } else if kept != change.mask {
                let reduced = Instruction { value: i32::from(kept).into(), ..switch };
                self.replace(&[position], &[reduced], Pass::DeadWidths, reason);
            }
            dropped |= change.mask & !kept;
        }
        live.iter().map(|live| dropped & M_WIDTH == 0 || live & M_WIDTH != 0).collect()
    }

    /// `pass` is the one that the changes are put down to.
    pub(super) fn drop_dead_writes(&mut self, pass: Pass) {
        let live = self.liveness(DeadReads::Ignored);
        for position in 0..self.ops.len() {
            let instruction = self.ops[position].instruction();
            if instruction.is_some_and(|instruction| Self::is_dead(instruction, live[position + 1])) {
                self.replace(&[position], &[], pass, "all that it sets is overwritten before it is read");
            }
        }
    }
}
