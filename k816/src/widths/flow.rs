//! The dataflow: which widths each operation of a section can be reached at.
//!
//! What is known of an axis is a set of possibilities, and paths meet by union, so the fixed point is reached after a
//! bounded number of visits to each operation.

use wes_core::Span;

use super::state::State;
use crate::effects::Flow;
use crate::ir::{Author, Instruction, Op, Operation, SectionId, Widths};
use crate::resolve::{Program, SectionKind};
use crate::sizes::UNSTATED;

#[derive(Clone, Default)]
struct WidthBlock {
    /// The state at its start.
    saved: State,
    /// The positions at which it is left.
    ends: Vec<usize>,
}

/// Whether a call of a label in the section carries the state to that label.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LocalCalls {
    Ignored,
    Followed,
}

/// A return, or a jump to a section that returns in this one's place.
pub struct Exit {
    pub state: State,
    pub span: Span,
    pub is_return: bool,
}

/// The states throughout one section.
pub struct Flows {
    section: SectionId,
    /// Before each operation, and at the end.
    states: Vec<State>,
    blocks: Vec<WidthBlock>,
    /// The positions whose state has grown since they were last visited.
    pending: Vec<usize>,
    pub exits: Vec<Exit>,
}

impl Flows {
    pub fn before(&self, position: usize) -> Option<State> {
        Some(self.states[position]).filter(|state| state.is_reached())
    }

    /// Whether control can run past the last operation.
    pub fn reaches_end(&self) -> bool {
        self.states.last().is_some_and(|state| state.is_reached())
    }

    /// The widths that are switched to at an operation, or in front of it.
    pub fn switch_at(&self, program: &Program, ops: &[Op], position: usize) -> Widths {
        match ops[position].operation {
            Operation::Switch(widths) | Operation::Enter(_, widths) => widths,
            Operation::Leave(block, named) => {
                let saved = self.blocks[block as usize].saved.widths();
                Widths::from_fn(|axis| named.get(axis).and(saved.get(axis)).unwrap_or(UNSTATED))
            }
            Operation::Instruction(Instruction { guards_next: true, .. }) => self.switch_at(program, ops, position + 1),
            Operation::Instruction(ref jump) => match jump.target().and_then(|target| target.label()) {
                Some(label) if jump.flow() != Flow::Call || jump.author == Author::Goto => {
                    program.pools.labels[label].entry
                }
                _ => Widths::default(),
            },
            _ => Widths::default(),
        }
    }

    pub fn after(&self, program: &Program, ops: &[Op], position: usize, before: State) -> State {
        match ops[position].operation {
            Operation::Leave(block, named) => before.restored(self.blocks[block as usize].saved, named),
            Operation::Instruction(ref instruction) => {
                before.switched(self.switch_at(program, ops, position)).after(program, instruction)
            }
            Operation::Returned { callee, .. } if program.sections[callee].kind == SectionKind::Naked => {
                before.opaque()
            }
            Operation::Switch(widths) | Operation::Enter(_, widths) => before.switched(widths),
            _ => before,
        }
    }

    fn arrive(&mut self, position: usize, state: State) {
        let joined = self.states[position].join(state);
        if self.states[position] != joined {
            self.states[position] = joined;
            self.pending.push(position);
        }
    }

    fn propagate(&mut self, program: &Program, ops: &[Op], local_calls: LocalCalls) {
        while let Some(position) = self.pending.pop() {
            let (Some(op), Some(before)) = (ops.get(position), self.before(position)) else { continue };
            let after = self.after(program, ops, position, before);
            match &op.operation {
                Operation::Enter(block, _) => {
                    let block = &mut self.blocks[*block as usize];
                    block.saved = before;
                    self.pending.extend(&block.ends);
                }
                Operation::Instruction(instruction) => {
                    let flow = instruction.flow();
                    let target =
                        instruction.target().and_then(|target| program.pools.position_in(self.section, target));
                    let is_followed = flow != Flow::Call || local_calls == LocalCalls::Followed;
                    if is_followed && let Some(target) = target {
                        self.arrive(target, after);
                    }
                    if matches!(flow, Flow::Jump | Flow::Return) {
                        continue;
                    }
                }
                _ => {}
            }
            // In a data block, each `code` entry starts afresh.
            let is_apart = !program.sections[self.section].is_code()
                && matches!(ops.get(position + 1), Some(Op { operation: Operation::Code, .. }));
            if !is_apart {
                self.arrive(position + 1, after);
            }
        }
    }

    pub fn solve(program: &Program, id: SectionId, ops: &[Op]) -> Flows {
        let section = &program.sections[id];

        let blocks = vec![WidthBlock::default(); section.blocks as usize];
        let mut flows = Flows {
            section: id,
            states: vec![State::default(); ops.len() + 1],
            blocks,
            pending: Vec::new(),
            exits: Vec::new(),
        };
        let start = State::at_start(section, program.settings.entry);
        flows.arrive(0, start);
        let has_indirect_jump =
            ops.iter().filter_map(Op::instruction).any(|jump| jump.flow() == Flow::Jump && jump.target().is_none());
        for (position, op) in ops.iter().enumerate() {
            match op.operation {
                Operation::Leave(block, _) => flows.blocks[block as usize].ends.push(position),
                Operation::Code if !section.is_code() => flows.arrive(position, start),
                // An indirect jump may go to any label whose address is known.
                Operation::Label(label)
                    if has_indirect_jump && program.pools.labels[label].is_exposed() && label != section.label =>
                {
                    flows.arrive(position, start.opaque().switched(program.pools.labels[label].entry))
                }
                _ => {}
            }
        }
        flows.pending.reverse();
        flows.propagate(program, ops, LocalCalls::Ignored);
        flows.note_exits(program, ops);
        flows.add_side_entries(program, ops, start);
        flows
    }

    fn note_exits(&mut self, program: &Program, ops: &[Op]) {
        for (position, op) in ops.iter().enumerate() {
            let (Some(instruction), Some(state)) = (op.instruction(), self.before(position)) else { continue };
            let is_tail_call = program
                .callee(instruction)
                .is_some_and(|callee| callee != self.section && program.sections[callee].kind != SectionKind::Naked);
            match instruction.flow() {
                Flow::Return if !instruction.is(b"rti") => {
                    self.exits.push(Exit { state, span: op.span, is_return: true })
                }
                Flow::Jump | Flow::Branch if is_tail_call => {
                    let state = state.after_call(program, instruction);
                    self.exits.push(Exit { state, span: op.span, is_return: false });
                }
                _ => {}
            }
        }
    }

    /// Local subroutines, and labels that only other code can go to. Their returns are not the section's.
    fn add_side_entries(&mut self, program: &Program, ops: &[Op], mut carried: State) {
        let is_call = |&position: &usize| ops[position].instruction().is_some_and(|call| call.flow() == Flow::Call);
        self.pending.extend((0..ops.len()).filter(is_call));
        self.propagate(program, ops, LocalCalls::Followed);
        if self.states[..ops.len()].iter().all(|state| state.is_reached()) {
            return;
        }
        for (position, op) in ops.iter().enumerate() {
            let is_entry = match op.operation {
                Operation::Label(label) => program.pools.labels[label].is_exposed(),
                _ => matches!(op.operation, Operation::Code),
            };
            if is_entry && self.before(position).is_none() {
                self.arrive(position, carried);
                self.propagate(program, ops, LocalCalls::Followed);
            }
            carried = self.after(program, ops, position, self.before(position).unwrap_or(carried));
        }
    }
}
