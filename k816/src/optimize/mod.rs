//! The optimizer: ten passes over a section's instructions, each run once. It never removes a memory access or a `nop`.
//!
//! A pass replaces what it drops with [`Operation::Nothing`], so positions hold throughout.

mod jumps;
mod known;
mod live;

use wes_core::Span;

pub use self::jumps::SHORTEN;
use crate::effects::{Flow, Set, X_WIDTH};
use crate::ir::{Author, Instruction, Op, Operation, SectionId};
use crate::isa::Shape;
use crate::resolve::Program;

/// One change, for `--explain`.
pub struct Rewrite {
    pub pass: &'static str,
    pub section: SectionId,
    pub position: usize,
    pub span: Span,
    pub before: Vec<Instruction>,
    pub after: Vec<Instruction>,
    pub reason: &'static str,
}

struct Optimizer<'p, 'a> {
    program: &'p Program<'a>,
    section: SectionId,
    ops: Vec<Op>,
    rewrites: Option<&'p mut Vec<Rewrite>>,
    /// Positions of each label inside the section and of a branch or jump to it, sorted.
    edges: Vec<(usize, usize)>,
    /// A label inside it may be called, so an `rts` need not be the section's own.
    has_side_entry: bool,
}

impl Program<'_> {
    pub fn optimize(&mut self, section: SectionId, rewrites: Option<&mut Vec<Rewrite>>) {
        let ops = std::mem::take(&mut self.sections[section].ops);
        let mut optimizer =
            Optimizer { program: self, section, ops, rewrites, edges: Vec::new(), has_side_entry: false };
        optimizer.prepare();
        let sure_of_m = optimizer.drop_dead_widths();
        optimizer.fold_switches();
        optimizer.drop_dead_writes("dead writes");
        if optimizer.use_known_values(&sure_of_m) {
            optimizer.drop_dead_writes("zero stores");
        }
        optimizer.drop_unreachable();
        optimizer.drop_jumps_to_next();
        optimizer.drop_repeated_returns();
        optimizer.shorten();
        let ops = optimizer.ops;
        // A store that has become `stz` now depends on the accumulator's width.
        let (reads, _) = self.reach_of(section, &ops);
        self.sections[section].summary.iter_mut().for_each(|summary| summary.reads |= reads);
        self.sections[section].ops = ops;
    }
}

impl Optimizer<'_, '_> {
    /// Protects patched instructions, and removes the compiler's unused labels.
    fn prepare(&mut self) {
        let mut patched = 0u32;
        for op in &mut self.ops {
            if let Operation::Label(label) = op.operation {
                let label = &self.program.pools.labels[label];
                patched = patched.max(label.patched_bytes);
                self.has_side_entry |= label.is_exposed() && !label.is_head;
            }
            op.instruction_mut().into_iter().for_each(|instruction| instruction.is_patched |= patched > 0);
            patched = patched.saturating_sub(op.size());
        }
        self.find_edges();
    }

    fn find_edges(&mut self) {
        self.edges =
            (0..self.ops.len()).filter_map(|from| Some((self.target(self.ops[from].instruction()?)?, from))).collect();
        self.edges.sort_unstable();
        for position in 0..self.ops.len() {
            if let Operation::Label(label) = self.ops[position].operation
                && let label = &self.program.pools.labels[label]
                && !label.is_exposed()
                && label.name.is_none()
                && self.jumps_to(position).is_empty()
            {
                self.ops[position].operation = Operation::Nothing;
            }
        }
    }

    fn jumps_to(&self, position: usize) -> &[(usize, usize)] {
        let rest = &self.edges[self.edges.partition_point(|&(to, _)| to < position)..];
        &rest[..rest.partition_point(|&(to, _)| to == position)]
    }

    /// Where in this section an instruction goes.
    fn target(&self, instruction: &Instruction) -> Option<usize> {
        self.program.pools.position_in(self.section, instruction.target()?)
    }

    /// An instruction that may be changed.
    fn free(&self, position: usize) -> Option<Instruction> {
        self.ops.get(position)?.instruction().filter(|instruction| !instruction.is_patched).copied()
    }

    /// The first operation after one that is anything at all.
    fn next(&self, position: usize) -> usize {
        (position + 1..self.ops.len())
            .find(|&next| !matches!(self.ops[next].operation, Operation::Nothing))
            .unwrap_or(self.ops.len())
    }

    /// Puts some instructions in the place of those at `positions`, which are at least as many.
    fn replace(&mut self, positions: &[usize], after: &[Instruction], pass: &'static str, reason: &'static str) {
        if let Some(rewrites) = &mut self.rewrites {
            let before = positions.iter().filter_map(|&position| self.ops[position].instruction().copied()).collect();
            let position = positions[0];
            let section = self.section;
            rewrites.push(Rewrite {
                pass,
                section,
                position,
                span: self.ops[position].span,
                before,
                after: after.to_vec(),
                reason,
            });
        }
        for (index, &position) in positions.iter().enumerate() {
            self.ops[position].operation =
                after.get(index).map_or(Operation::Nothing, |&new| Operation::Instruction(new));
        }
    }

    /// Pass 2.
    fn fold_switches(&mut self) {
        let mut position = 0;
        let mut run = Vec::new();
        while position < self.ops.len() {
            let (mut masks, mut author): ([Set; 2], _) = ([0; 2], Author::Compiler);
            run.clear();
            while let Some((switch, (mask, sets))) =
                self.free(position).and_then(|switch| Some((switch, switch.status_change()?)))
            {
                // A `sep #$10` that the first pass has left is there to clear the high bytes of X and Y.
                if !sets && mask & masks[1] & X_WIDTH != 0 {
                    break;
                }
                masks = masks.map(|earlier| earlier & !mask);
                masks[usize::from(sets)] |= mask;
                author = if switch.author == Author::User { Author::User } else { author };
                run.push(position);
                position = self.next(position);
            }
            if run.len() > 1 {
                let folded = [b"rep", b"sep"].into_iter().zip(masks).filter(|(_, mask)| *mask != 0);
                let folded: Vec<_> = folded
                    .map(|(mnemonic, mask)| Instruction::of(mnemonic, Shape::Immediate, i32::from(mask), author))
                    .collect();
                if !run
                    .iter()
                    .filter_map(|&at| self.free(at)?.status_change())
                    .eq(folded.iter().filter_map(Instruction::status_change))
                {
                    self.replace(&run, &folded, "fold", "for each bit the last writer wins");
                }
            }
            position += usize::from(run.is_empty());
        }
    }

    /// Whether control can go from an instruction to the next operation.
    fn falls_through(instruction: &Instruction) -> bool {
        !matches!(instruction.flow(), Flow::Jump | Flow::Return)
    }
}
