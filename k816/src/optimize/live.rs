//! Liveness, and the passes that drop what nothing reads.

use super::Optimizer;
use crate::effects::{EVERYTHING, Flow, M_WIDTH, Set, WIDTHS, X, X_WIDTH, Y};
use crate::ir::{Instruction, Operation};

impl Optimizer<'_, '_> {
    fn is_dead(instruction: &Instruction, live_after: Set) -> bool {
        let effects = instruction.effects();
        effects.is_pure && !instruction.is_patched && effects.changes & live_after == 0
    }

    fn live_before(&self, position: usize, live: &[Set], skips_dead: bool) -> Set {
        let next = live[position + 1];
        let instruction = match &self.ops[position].operation {
            Operation::Instruction(instruction) if !instruction.is_patched => instruction,
            Operation::Label(_) | Operation::Mark(_) | Operation::SamePage(..) | Operation::Nothing => return next,
            _ => return EVERYTHING,
        };
        let effects = instruction.effects();
        let at_target = || self.target(instruction).map_or(EVERYTHING, |target| live[target]);
        match effects.flow {
            Flow::Next if skips_dead && effects.is_pure && effects.changes & next == 0 => next,
            Flow::Next => next & !effects.writes | effects.reads,
            Flow::Branch => next | at_target() | effects.reads,
            Flow::Jump => at_target(),
            Flow::Call => EVERYTHING & !WIDTHS | next | self.program.summary(self.program.callee(instruction)).reads,
            Flow::Return => {
                let section = &self.program.sections[self.section];
                let is_last = section.is_entry_point
                    && self.program.pools.labels[section.label].arrivals == 0
                    && (instruction.is(b"rti") || !self.has_side_entry);
                if is_last { EVERYTHING & !WIDTHS } else { EVERYTHING }
            }
            Flow::Trap => EVERYTHING,
        }
    }

    /// What is live before each operation, and at the end. With `skips_dead`, what a dead instruction reads is not.
    fn liveness(&self, skips_dead: bool) -> Vec<Set> {
        let mut live = vec![0; self.ops.len()];
        live.push(EVERYTHING);
        for position in (0..self.ops.len()).rev() {
            live[position] = self.live_before(position, &live, skips_dead);
        }
        let mut pending: Vec<usize> = self.edges.iter().filter(|(to, from)| to < from).map(|&(_, from)| from).collect();
        while let Some(start) = pending.pop() {
            for position in (0..=start).rev() {
                let before = self.live_before(position, &live, skips_dead);
                if std::mem::replace(&mut live[position], before) == before {
                    break;
                }
                if matches!(self.ops[position].operation, Operation::Label(_)) {
                    pending.extend(self.jumps_to(position).iter().map(|&(_, from)| from));
                }
            }
        }
        live
    }

    /// Pass 1. Says for each position whether the accumulator still has the width that the analysis found there.
    pub(super) fn drop_dead_widths(&mut self) -> Vec<bool> {
        if !self.ops.iter().filter_map(|op| op.instruction()).any(|instruction| instruction.status_change().is_some()) {
            return vec![true; self.ops.len()];
        }
        let live = self.liveness(false);
        let mut dropped = 0;
        for position in 0..self.ops.len() {
            let Some((switch, (mask, sets))) =
                self.free(position).and_then(|switch| Some((switch, switch.status_change()?)))
            else {
                continue;
            };
            let after = live[position + 1];
            let kept = mask & (!WIDTHS | after | if sets && after & (X | Y) != 0 { X_WIDTH } else { 0 });
            if kept != mask || mask == 0 {
                let narrowed = [Instruction { value: i32::from(kept).into(), ..switch }];
                self.replace(
                    &[position],
                    &narrowed[..usize::from(kept != 0)],
                    "dead widths",
                    "nothing reads that width before it is next set",
                );
                dropped |= mask & !kept;
            }
        }
        live.iter().map(|live| dropped & M_WIDTH == 0 || live & M_WIDTH != 0).collect()
    }

    /// Pass 3.
    pub(super) fn drop_dead_writes(&mut self, pass: &'static str) {
        let live = self.liveness(true);
        for position in 0..self.ops.len() {
            if self.ops[position]
                .instruction()
                .is_some_and(|instruction| Self::is_dead(instruction, live[position + 1]))
            {
                self.replace(&[position], &[], pass, "all that it sets is overwritten before it is read");
            }
        }
    }
}
