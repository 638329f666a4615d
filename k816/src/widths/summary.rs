//! Summing a section up for its callers.

use super::flow::{Exit, Flows};
use crate::effects::{self, Flow, Set, WIDTHS};
use crate::ir::{Axis, Instruction, Op, SectionId, Widths};
use crate::resolve::{Program, SectionKind, violation};
use crate::sizes::{NARROW, WIDE};

/// What a caller needs to know of a section.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// An axis that is not named stays as it was.
    pub exit: Widths,
    /// By [`Axis`], for one that `exit` does not name: the widths that some paths set, as `NARROW | WIDE` or less.
    pub partial_exit: [u8; 2],
    /// No path leaves the section, except by `rti`.
    pub never_returns: bool,
    /// It may leave the emulation flag changed.
    pub switches_mode: bool,
    /// The width flags that it or its callees depend on.
    pub reads: Set,
    /// The registers and flags that it or its callees are seen to change.
    pub writes: Set,
}

/// What some operations change, but for the registers that they both push and pull.
pub fn written_by(ops: &[Op]) -> Set {
    let mut written = 0;
    let mut pushed = 0;
    let mut pulled = 0;
    for instruction in ops.iter().filter_map(Op::instruction) {
        let effects = instruction.effects();
        match instruction.mnemonic.0 {
            [b'p', b'h', _] => pushed |= effects.reads,
            [b'p', b'l', b'p'] => pulled |= effects.changes,
            [b'p', b'l', _] => pulled |= effects.changes & !effects::STATUS,
            _ => {}
        }
        written |= effects.changes;
    }
    let preserved = pushed & pulled;
    written & !preserved & !WIDTHS
}

impl Program<'_> {
    /// The section that an instruction calls or jumps to by name.
    pub fn callee(&self, instruction: &Instruction) -> Option<SectionId> {
        self.pools.section_named(instruction.target()?)
    }

    /// For a section that is not done yet, as in a recursion, only what its header says.
    pub fn summary(&self, section: Option<SectionId>) -> Summary {
        let unknown = Summary { reads: WIDTHS, ..Summary::default() };
        let Some(id) = section else { return unknown };
        let section = &self.sections[id];
        section.summary.unwrap_or(Summary { exit: section.header.exit, ..unknown })
    }

    /// Whether an instruction goes to a label inside a section.
    fn stays_in(&self, section: SectionId, instruction: &Instruction) -> bool {
        instruction.target().is_some_and(|target| self.pools.position_in(section, target).is_some())
    }

    /// The width flags that a section's operations or their callees depend on.
    pub fn widths_read(&self, section: SectionId, ops: &[Op]) -> Set {
        let mut reads = 0;
        for instruction in ops.iter().filter_map(Op::instruction) {
            let effects = instruction.effects();
            reads |= match effects.flow {
                Flow::Call | Flow::Jump | Flow::Branch if !self.stays_in(section, instruction) => {
                    self.summary(self.callee(instruction)).reads
                }
                Flow::Trap => WIDTHS,
                _ => effects.reads,
            };
        }
        reads & WIDTHS
    }

    /// `ops` are the section's operations with their widths settled.
    pub(super) fn summarize(&mut self, id: SectionId, ops: &[Op], flows: &Flows) -> Summary {
        let mut summary = Summary { writes: written_by(ops), ..Summary::default() };
        let mut jumps_out = false;
        for instruction in ops.iter().filter_map(Op::instruction) {
            let callee = self.summary(self.callee(instruction));
            summary.writes |= callee.writes;
            summary.switches_mode |= instruction.is(b"xce") || callee.switches_mode;
            jumps_out |= matches!(instruction.flow(), Flow::Jump | Flow::Branch) && !self.stays_in(id, instruction);
        }
        // Code that runs past its end goes on in whatever the linker puts there.
        let is_closed = self.sections[id].is_code() && !flows.reaches_end();
        summary.never_returns = is_closed && flows.exits.is_empty() && !jumps_out;
        summary.reads = if is_closed { self.widths_read(id, ops) } else { WIDTHS };

        let promised = self.sections[id].header.exit;
        for exit in flows.exits.iter().filter(|exit| exit.is_return) {
            self.check_exit(promised, exit.state, exit.span);
        }
        summary.exit = promised;
        for axis in Axis::BOTH {
            if promised.get(axis).is_none() && flows.exits.iter().any(|exit| exit.state.is_changed(axis)) {
                self.infer_exit(id, axis, &flows.exits, &mut summary);
            }
        }
        summary
    }

    /// Sets `exit` or `partial_exit` for an axis that the section changes, and of which its header promises nothing.
    fn infer_exit(&mut self, id: SectionId, axis: Axis, exits: &[Exit], summary: &mut Summary) {
        let section = &self.sections[id];
        let name = self.show(section.name);
        let is_called = self.pools.labels[section.label].arrivals > 0;
        let has_callers = section.kind == SectionKind::Func && (is_called || !section.is_entry_point);
        let return_at =
            |bytes| exits.iter().find(|exit| exit.is_return && exit.state.widths().get(axis) == Some(bytes));
        if has_callers
            && let Some(narrow) = return_at(NARROW)
            && let Some(wide) = return_at(WIDE)
        {
            let (earlier, later) = if narrow.span.start < wide.span.start { (narrow, wide) } else { (wide, narrow) };
            let message = format!("`{name}` returns at both `{}` and `{}`", axis.spell(NARROW), axis.spell(WIDE));
            let conflict = violation("K816-E0120", later.span, message)
                .label(earlier.span, "this return has the other width")
                .help("its callers need one: switch before one of the returns");
            self.report(conflict);
        } else if let Some(bytes) = exits[0].state.actual(axis)
            && exits.iter().all(|exit| exit.state.actual(axis) == Some(bytes))
        {
            summary.exit.set(axis, bytes);
        } else if has_callers && !exits.iter().any(|exit| exit.state.is_opaque(axis)) {
            for exit in exits {
                summary.partial_exit[axis as usize] |= exit.state.possible_widths(axis);
            }
            let registers = axis.registers();
            let message = format!(
                "`{name}` changes the width of {registers} on some paths only, so its callers cannot count on it"
            );
            let warning = violation("K816-W0120", exits[0].span, message)
                .help("state the width in its header and change it in a block, or switch before it returns");
            self.report(warning.warning());
        }
    }
}
