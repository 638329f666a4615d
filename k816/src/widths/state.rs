//! What is known of the widths and the emulation flag at one point of a section.
//!
//! Each is a set of possibilities, one bit for each, so that paths meet by union.

use crate::effects::StatusChange;
use crate::ir::{Axis, Instruction, Widths};
use crate::resolve::{Program, Section};
use crate::settings::Entry;
use crate::sizes::{NARROW, UNSTATED, WIDE};

// The possibilities of an axis. The first two are the widths `NARROW` and `WIDE`, whose sizes are single bits.
/// Whatever the caller had.
const INHERITED: u8 = 4;
/// After `plp` or `xce`.
const OPAQUE: u8 = 8;
/// A block has ended with nothing to switch back to. The source may not count on the width that it left.
const UNRESTORED: u8 = 16;
/// Something besides a finished block has set it.
const CHANGED: u8 = 32;

// The possibilities of the emulation flag.
const NATIVE: u8 = 1;
const EMULATION: u8 = 2;

/// The default has no possibilities, and is the state where nothing arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// Indexed by [`Axis`].
    axes: [u8; 2],
    mode: u8,
}

/// The width, if it is the only possibility.
fn only_width(possibilities: u8) -> Option<u8> {
    matches!(possibilities, NARROW | WIDE).then_some(possibilities)
}

impl State {
    pub const UNKNOWN: State = State { axes: [OPAQUE; 2], mode: NATIVE | EMULATION };

    pub fn at_start(section: &Section, entry: Entry) -> State {
        let widths = if section.is_entry_point { entry.widths() } else { section.header.entry };
        let mode = if !entry.is_emulation {
            NATIVE
        } else if section.is_entry_point {
            EMULATION
        } else {
            NATIVE | EMULATION
        };
        State { axes: Axis::BOTH.map(|axis| widths.get(axis).unwrap_or(INHERITED)), mode }
    }

    pub fn is_reached(self) -> bool {
        self.mode != 0
    }

    /// The widths that the source may count on.
    pub fn widths(self) -> Widths {
        Widths::from_fn(|axis| only_width(self.axes[axis as usize] & !CHANGED).unwrap_or(UNSTATED))
    }

    /// The width that the CPU has, even if the source may not count on it.
    pub fn actual(self, axis: Axis) -> Option<u8> {
        only_width(self.axes[axis as usize] & !(CHANGED | UNRESTORED))
    }

    /// The widths that the axis is known to have on some path: [`NARROW`], [`WIDE`], both or neither.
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
        for (axis, bytes) in widths.named() {
            self.axes[axis as usize] = bytes | CHANGED;
        }
        self
    }

    /// After a width block that names some widths, and was entered in the state `saved`.
    pub fn restored(mut self, saved: State, named: Widths) -> State {
        for (axis, _) in named.named() {
            if saved.widths().get(axis).is_some() {
                self.axes[axis as usize] = saved.axes[axis as usize];
            } else {
                self.axes[axis as usize] |= UNRESTORED;
            }
        }
        self
    }

    /// After something that may set any widths. In emulation mode they stay narrow.
    pub fn opaque(self) -> State {
        if self.is_emulating() { self } else { State { axes: [OPAQUE | CHANGED; 2], ..self } }
    }

    pub fn join(self, other: State) -> State {
        let axes = Axis::BOTH.map(|axis| self.axes[axis as usize] | other.axes[axis as usize]);
        State { axes, mode: self.mode | other.mode }
    }

    pub fn after_call(mut self, program: &Program, call: &Instruction) -> State {
        let summary = program.summary(program.callee(call));
        if summary.switches_mode {
            // No change of mode widens a register, but one may narrow it.
            let axes = self.axes.map(|axis| if axis & !CHANGED == NARROW { axis } else { OPAQUE | CHANGED });
            self = State { axes, ..State::UNKNOWN };
        }
        for (axis, widths) in self.axes.iter_mut().zip(summary.partial_exit) {
            let adds_a_width = widths & !*axis != 0;
            if adds_a_width {
                *axis |= widths | CHANGED;
            }
        }
        self.switched(summary.exit)
    }

    fn after_status_change(mut self, change: StatusChange) -> State {
        for axis in Axis::BOTH {
            if change.mask & axis.mask() == 0 {
                continue;
            }
            // In emulation mode `rep` widens nothing.
            let width = if change.sets || self.is_emulating() {
                NARROW
            } else if self.mode == NATIVE || self.widths().get(axis) == Some(WIDE) {
                WIDE
            } else {
                OPAQUE
            };
            self.axes[axis as usize] = width | CHANGED;
        }
        self
    }

    pub fn after(self, program: &Program, instruction: &Instruction) -> State {
        if let Some(change) = instruction.status_change() {
            return self.after_status_change(change);
        }
        match &instruction.mnemonic.0 {
            b"plp" | b"rep" | b"sep" => self.opaque(),
            b"xce" => State { axes: [OPAQUE | CHANGED; 2], ..State::UNKNOWN },
            b"jsr" | b"jsl" => self.after_call(program, instruction),
            _ => self,
        }
    }
}
