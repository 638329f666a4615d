//! The dataflow: which widths each operation of a section can be reached at.
//!
//! What is known of an axis is a set of possibilities, and paths meet by union, so the fixed point is reached after a
//! bounded number of visits to each operation.

use wes_core::Span;

use crate::effects::Flow;
use crate::ir::{Author, Axis, Instruction, Op, Operation, SectionId, Widths};
use crate::resolve::{Program, SectionKind};

// For a width, the first two are its number of bytes.
const NARROW: u8 = 1;
const WIDE: u8 = 2;
/// Whatever the caller had.
const INHERITED: u8 = 4;
/// After `plp` or `xce`.
const OPAQUE: u8 = 8;
/// A block has ended with nothing to switch back to. The source may not count on the width that it left.
const UNRESTORED: u8 = 16;
/// Something besides a finished block has set it.
const CHANGED: u8 = 32;

const NATIVE: u8 = 1;
const EMULATION: u8 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    axes: [u8; 2],
    /// 0 where nothing arrives.
    mode: u8,
}

impl State {
    pub const UNKNOWN: State = State { axes: [OPAQUE; 2], mode: NATIVE | EMULATION };

    pub fn widths(self) -> Widths {
        Widths(self.axes.map(|axis| axis & !CHANGED).map(|axis| if axis <= WIDE { axis } else { 0 }))
    }

    /// The width that the CPU has, even if the source may not count on it.
    pub fn actual(self, axis: Axis) -> Option<u8> {
        Some(self.axes[axis as usize] & !(CHANGED | UNRESTORED)).filter(|&bytes| bytes == NARROW || bytes == WIDE)
    }

    /// The widths that the axis is known to have on some path, each as the bit of its number of bytes.
    pub fn possible_widths(self, axis: Axis) -> u8 {
        self.axes[axis as usize] & (NARROW | WIDE)
    }

    pub fn is_changed(self, axis: Axis) -> bool {
        self.axes[axis as usize] & CHANGED != 0
    }

    pub fn is_opaque(self, axis: Axis) -> bool {
        self.axes[axis as usize] & OPAQUE != 0
    }

    pub fn is_emulating(self) -> bool {
        self.mode == EMULATION
    }

    pub fn switched(mut self, widths: Widths) -> State {
        widths.named().for_each(|(axis, bytes)| self.axes[axis as usize] = bytes | CHANGED);
        self
    }

    fn opaque(self) -> State {
        if self.is_emulating() { self } else { State { axes: [OPAQUE | CHANGED; 2], ..self } }
    }

    fn join(self, other: State) -> State {
        State { axes: [0, 1].map(|axis| self.axes[axis] | other.axes[axis]), mode: self.mode | other.mode }
    }

    fn after_call(mut self, program: &Program, call: &Instruction) -> State {
        let summary = program.summary(program.callee(call));
        if summary.switches_mode {
            // No change of mode widens a register, but one may narrow it.
            let axes = self.axes.map(|axis| if axis & !CHANGED == NARROW { axis } else { OPAQUE | CHANGED });
            self = State { axes, ..State::UNKNOWN };
        }
        for (axis, widths) in self.axes.iter_mut().zip(summary.partial_exit) {
            if widths & !*axis != 0 {
                *axis |= widths | CHANGED;
            }
        }
        self.switched(summary.exit)
    }

    fn after(mut self, program: &Program, instruction: &Instruction) -> State {
        match (&instruction.mnemonic.0, instruction.status_change()) {
            (_, Some((mask, sets))) => {
                for axis in Axis::BOTH.into_iter().filter(|axis| mask & axis.mask() != 0) {
                    self.axes[axis as usize] = CHANGED
                        | match self.mode {
                            _ if sets => NARROW,
                            EMULATION => NARROW,
                            NATIVE => WIDE,
                            _ if self.widths().get(axis) == Some(WIDE) => WIDE,
                            _ => OPAQUE,
                        };
                }
                self
            }
            (b"plp" | b"rep" | b"sep", _) => self.opaque(),
            (b"xce", _) => State { axes: [OPAQUE | CHANGED; 2], ..State::UNKNOWN },
            (b"jsr" | b"jsl", _) => self.after_call(program, instruction),
            _ => self,
        }
    }
}

/// A return, or a jump to a section that returns in this one's place.
pub struct Exit {
    pub state: State,
    pub span: Span,
    pub is_return: bool,
}

pub struct Flows {
    section: SectionId,
    /// Before each operation, and at the end.
    states: Vec<State>,
    /// For each width block, the state at its start and the positions of its ends.
    blocks: Vec<(State, Vec<usize>)>,
    pending: Vec<usize>,
    pub exits: Vec<Exit>,
}

impl Flows {
    pub fn before(&self, position: usize) -> Option<State> {
        Some(self.states[position]).filter(|state| state.mode != 0)
    }

    /// The widths that are switched to at an operation, or in front of it.
    pub fn switch_at(&self, program: &Program, ops: &[Op], position: usize) -> Widths {
        match ops[position].operation {
            Operation::Switch(widths) | Operation::Enter(_, widths) => widths,
            Operation::Leave(block, named) => {
                let saved = self.blocks[block as usize].0.widths();
                Widths([0, 1].map(|axis| if named.0[axis] == 0 { 0 } else { saved.0[axis] }))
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
            Operation::Leave(block, named) => {
                let saved = self.blocks[block as usize].0;
                let mut state = before;
                for (axis, _) in named.named() {
                    let own = &mut state.axes[axis as usize];
                    *own =
                        if saved.widths().get(axis).is_some() { saved.axes[axis as usize] } else { *own | UNRESTORED };
                }
                state
            }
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
        if std::mem::replace(&mut self.states[position], joined) != joined {
            self.pending.push(position);
        }
    }

    fn propagate(&mut self, program: &Program, ops: &[Op], follows_calls: bool) {
        while let Some(position) = self.pending.pop() {
            let (Some(op), Some(before)) = (ops.get(position), self.before(position)) else { continue };
            let after = self.after(program, ops, position, before);
            match &op.operation {
                Operation::Enter(block, _) => {
                    let (saved, ends) = &mut self.blocks[*block as usize];
                    *saved = before;
                    self.pending.extend(&*ends);
                }
                Operation::Instruction(instruction) => {
                    let flow = instruction.flow();
                    let target =
                        instruction.target().and_then(|target| program.pools.position_in(self.section, target));
                    if let Some(target) = target.filter(|_| flow != Flow::Call || follows_calls) {
                        self.arrive(target, after);
                    }
                    if matches!(flow, Flow::Jump | Flow::Return) {
                        continue;
                    }
                }
                _ => {}
            }
            let is_apart = !program.sections[self.section].is_code()
                && matches!(ops.get(position + 1), Some(Op { operation: Operation::Code, .. }));
            if !is_apart {
                self.arrive(position + 1, after);
            }
        }
    }

    pub fn solve(program: &Program, id: SectionId, ops: &[Op]) -> Flows {
        let section = &program.sections[id];
        let entry = program.settings.entry;
        let blocks = vec![Default::default(); section.blocks as usize];
        let mut flows = Flows {
            section: id,
            states: vec![State::default(); ops.len() + 1],
            blocks,
            pending: Vec::new(),
            exits: Vec::new(),
        };
        let (widths, mode) = match (section.is_entry_point, entry.is_emulation) {
            (true, is_emulation) => (entry.widths(), if is_emulation { EMULATION } else { NATIVE }),
            (false, is_emulation) => (section.header.entry, if is_emulation { NATIVE | EMULATION } else { NATIVE }),
        };
        let start = State { axes: widths.0.map(|bytes| if bytes == 0 { INHERITED } else { bytes }), mode };
        flows.arrive(0, start);
        let has_indirect_jump =
            ops.iter().filter_map(Op::instruction).any(|jump| jump.flow() == Flow::Jump && jump.target().is_none());
        for (position, op) in ops.iter().enumerate() {
            match op.operation {
                Operation::Leave(block, _) => flows.blocks[block as usize].1.push(position),
                Operation::Code if !section.is_code() => flows.arrive(position, start),
                Operation::Label(label)
                    if has_indirect_jump && program.pools.labels[label].is_exposed() && label != section.label =>
                {
                    flows.arrive(position, start.opaque().switched(program.pools.labels[label].entry))
                }
                _ => {}
            }
        }
        flows.pending.reverse();
        flows.propagate(program, ops, false);
        flows.note_exits(program, ops);
        flows.add_side_entries(program, ops, start);
        flows
    }

    fn note_exits(&mut self, program: &Program, ops: &[Op]) {
        for (position, op) in ops.iter().enumerate() {
            let (Some(instruction), Some(state)) = (op.instruction(), self.before(position)) else { continue };
            let callee = program.callee(instruction).filter(|&callee| callee != self.section);
            match instruction.flow() {
                Flow::Return if !instruction.is(b"rti") => {
                    self.exits.push(Exit { state, span: op.span, is_return: true })
                }
                Flow::Jump | Flow::Branch
                    if callee.is_some_and(|callee| program.sections[callee].kind != SectionKind::Naked) =>
                {
                    self.exits.push(Exit {
                        state: state.after_call(program, instruction),
                        span: op.span,
                        is_return: false,
                    })
                }
                _ => {}
            }
        }
    }

    /// Local subroutines, and labels that only other code can go to. Their returns are not the section's.
    fn add_side_entries(&mut self, program: &Program, ops: &[Op], mut carried: State) {
        let is_call = |&position: &usize| ops[position].instruction().is_some_and(|call| call.flow() == Flow::Call);
        self.pending.extend((0..ops.len()).filter(is_call));
        self.propagate(program, ops, true);
        if self.states[..ops.len()].iter().all(|state| state.mode != 0) {
            return;
        }
        for (position, op) in ops.iter().enumerate() {
            let is_entry = match op.operation {
                Operation::Label(label) => program.pools.labels[label].is_exposed(),
                _ => matches!(op.operation, Operation::Code),
            };
            if is_entry && self.before(position).is_none() {
                self.arrive(position, carried);
                self.propagate(program, ops, true);
            }
            carried = self.after(program, ops, position, self.before(position).unwrap_or(carried));
        }
    }
}
