//! Folding a run of `rep` and `sep` into at most one of each.

use super::{Optimizer, Pass};
use crate::effects::{Set, StatusChange, X_WIDTH};
use crate::ir::{Author, Instruction};
use crate::isa::Addressing;

/// What a run does in all.
struct Net {
    cleared: Set,
    set: Set,
    /// The user, if any instruction of the run is the user's.
    author: Author,
}

impl Net {
    fn add(&mut self, change: StatusChange, author: Author) {
        if change.sets {
            self.set |= change.mask;
            self.cleared &= !change.mask;
        } else {
            self.cleared |= change.mask;
            self.set &= !change.mask;
        }
        if author == Author::User {
            self.author = author;
        }
    }

    fn instructions(&self) -> Vec<Instruction> {
        let mut instructions = Vec::new();
        for (mnemonic, mask) in [(b"rep", self.cleared), (b"sep", self.set)] {
            if mask != 0 {
                instructions.push(Instruction::of(mnemonic, Addressing::Immediate, i32::from(mask), self.author));
            }
        }
        instructions
    }
}

impl Optimizer<'_, '_> {
    pub(super) fn fold_switches(&mut self) {
        let mut position = 0;
        let mut run = Vec::new();
        while position < self.ops.len() {
            let mut net = Net { cleared: 0, set: 0, author: Author::Compiler };
            run.clear();
            while let Some((switch, change)) = self.changeable_switch(position) {
                // A `sep #$10` that the first pass has left is there to clear the high bytes of X and Y.
                if !change.sets && change.mask & net.set & X_WIDTH != 0 {
                    break;
                }
                net.add(change, switch.author);
                run.push(position);
                position = self.next(position);
            }
            match run.len() {
                0 => position += 1,
                1 => {}
                _ => self.fold(&run, &net.instructions()),
            }
        }
    }

    fn fold(&mut self, run: &[usize], folded: &[Instruction]) {
        let before = run.iter().filter_map(|&position| self.changeable(position)?.status_change());
        let after = folded.iter().filter_map(Instruction::status_change);
        if !before.eq(after) {
            self.replace(run, folded, Pass::Fold, "for each bit the last writer wins");
        }
    }
}
