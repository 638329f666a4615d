//! The optimizer: ten passes over a section's instructions, each run once. It never removes a memory access or a `nop`.
//!
//! A pass replaces what it drops with [`Operation::Nothing`], so positions hold throughout.

mod fold;
mod jumps;
mod known;
mod live;

use wes_core::Span;

use crate::effects::{Flow, StatusChange};
use crate::ir::{Instruction, Op, Operation, SectionId};

use crate::resolve::Program;

/// What made a change. The passes are listed in the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    DeadWidths,
    Fold,
    DeadWrites,
    RepeatedLoads,
    RepeatedFlags,
    ZeroStores,
    Unreachable,
    JumpToNext,
    RepeatedReturn,
    Shorten,
}

impl Pass {
    pub fn name(self) -> &'static str {
        match self {
            Pass::DeadWidths => "dead widths",
            Pass::Fold => "fold",
            Pass::DeadWrites => "dead writes",
            Pass::RepeatedLoads => "repeated loads",
            Pass::RepeatedFlags => "repeated flags",
            Pass::ZeroStores => "zero stores",
            Pass::Unreachable => "unreachable",
            Pass::JumpToNext => "jump to next",
            Pass::RepeatedReturn => "repeated return",
            Pass::Shorten => "shorten",
        }
    }
}

/// A branch, jump or call to a label inside the section, by the positions of both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    to: usize,
    from: usize,
}

/// One change, for `--explain`.
pub struct Rewrite {
    pub pass: Pass,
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
    /// Sorted by target.
    edges: Vec<Edge>,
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
        optimizer.drop_dead_writes(Pass::DeadWrites);
        if optimizer.use_known_values(&sure_of_m) {
            optimizer.drop_dead_writes(Pass::ZeroStores);
        }
        optimizer.drop_unreachable();
        optimizer.drop_jumps_to_next();
        optimizer.drop_repeated_returns();
        optimizer.shorten();
        let ops = optimizer.ops;
        // A store that has become `stz` now depends on the accumulator's width.
        let reads = self.widths_read(section, &ops);
        if let Some(summary) = &mut self.sections[section].summary {
            summary.reads |= reads;
        }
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
            if patched > 0
                && let Some(instruction) = op.instruction_mut()
            {
                instruction.is_patched = true;
            }
            patched = patched.saturating_sub(op.size());
        }
        self.find_edges();
    }

    /// Finds the edges, and removes each label of the compiler's that has none.
    fn find_edges(&mut self) {
        self.edges.clear();
        for (from, op) in self.ops.iter().enumerate() {
            if let Some(to) = op.instruction().and_then(|instruction| self.target(instruction)) {
                self.edges.push(Edge { to, from });
            }
        }
        self.edges.sort_unstable();
        for position in 0..self.ops.len() {
            let Operation::Label(label) = self.ops[position].operation else { continue };
            let label = &self.program.pools.labels[label];
            if !label.is_exposed() && label.name.is_none() && self.jumps_to(position).is_empty() {
                self.ops[position].operation = Operation::Nothing;
            }
        }
    }

    fn jumps_to(&self, position: usize) -> &[Edge] {
        let start = self.edges.partition_point(|edge| edge.to < position);
        let end = self.edges.partition_point(|edge| edge.to <= position);
        &self.edges[start..end]
    }

    /// The positions at which control may come from outside.
    fn entries(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.ops.len()).filter(|&position| match self.ops[position].operation {
            Operation::Label(label) => self.program.pools.labels[label].is_exposed(),
            _ => false,
        })
    }

    /// Where in this section an instruction goes.
    fn target(&self, instruction: &Instruction) -> Option<usize> {
        self.program.pools.position_in(self.section, instruction.target()?)
    }

    /// An instruction that may be changed.
    fn changeable(&self, position: usize) -> Option<Instruction> {
        self.ops.get(position)?.instruction().filter(|instruction| !instruction.is_patched).copied()
    }

    /// A `rep` or `sep` that may be changed, and what it does.
    fn changeable_switch(&self, position: usize) -> Option<(Instruction, StatusChange)> {
        let switch = self.changeable(position)?;
        Some((switch, switch.status_change()?))
    }

    /// The position of the next operation that has not been removed.
    fn next(&self, position: usize) -> usize {
        (position + 1..self.ops.len())
            .find(|&next| !matches!(self.ops[next].operation, Operation::Nothing))
            .unwrap_or(self.ops.len())
    }

    /// Puts some instructions in the place of those at `positions`, which are at least as many.
    fn replace(&mut self, positions: &[usize], after: &[Instruction], pass: Pass, reason: &'static str) {
        if let Some(rewrites) = &mut self.rewrites {
            let before = positions.iter().filter_map(|&position| self.ops[position].instruction().copied()).collect();
            let position = positions[0];
            rewrites.push(Rewrite {
                pass,
                section: self.section,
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

    /// Whether control can go from an instruction to the next operation. A patched jump may become anything.
    fn falls_through(instruction: &Instruction) -> bool {
        instruction.is_patched || !matches!(instruction.flow(), Flow::Jump | Flow::Return)
    }
}
