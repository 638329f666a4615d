//! What registers and flags are known to hold, and the passes that use it.

use super::{Optimizer, Pass};
use crate::effects::{
    A_HIGH, A_LOW, CARRY, DECIMAL, Flow, INTERRUPT, NEGATIVE, OVERFLOW, STATUS, Set, StatusChange, WIDTHS, X, X_WIDTH,
    Y, ZERO,
};
use crate::ir::{Axis, Instruction, Operation};
use crate::isa::{Addressing, Mnemonic};
use crate::sizes::{NARROW, WIDE};

/// The status register, A, X and Y as the bits of one number, of which some are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Known {
    /// Which bits are known.
    mask: u64,
    /// Zero outside the mask.
    bits: u64,
}

/// Each has the number of the bit at which it starts in [`Known`]. The status register is below them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Register {
    A = 8,
    /// The high byte of A.
    B = 16,
    X = 24,
    Y = 40,
}

const fn ones(bytes: u8) -> u64 {
    (1 << (8 * bytes)) - 1
}

impl Register {
    /// From its letter in a mnemonic.
    fn of(letter: u8) -> Option<Register> {
        match letter {
            b'a' => Some(Register::A),
            b'x' => Some(Register::X),
            b'y' => Some(Register::Y),
            _ => None,
        }
    }

    fn axis(self) -> Axis {
        if self == Register::A { Axis::M } else { Axis::X }
    }

    /// A value of this register as bits of a [`Known`].
    const fn place(self, value: u64) -> u64 {
        value << self as u32
    }

    /// The mask of its low bytes.
    const fn mask(self, bytes: u8) -> u64 {
        self.place(ones(bytes))
    }
}

const INDEX_HIGH_BYTES: u64 = Register::X.place(0xff00) | Register::Y.place(0xff00);

/// For `clc` and its kin.
fn flag_change(instruction: &Instruction) -> Option<StatusChange> {
    let mask = match &instruction.mnemonic.0 {
        b"clc" | b"sec" => CARRY,
        b"cld" | b"sed" => DECIMAL,
        b"cli" | b"sei" => INTERRUPT,
        b"clv" => OVERFLOW,
        _ => return None,
    };
    Some(StatusChange { mask, sets: instruction.mnemonic.0.starts_with(b"se") })
}

/// A known value going into a register.
struct Load {
    register: Register,
    bytes: u8,
    value: u64,
}

fn immediate_load(instruction: &Instruction) -> Option<Load> {
    let [b'l', b'd', letter] = instruction.mnemonic.0 else { return None };
    if instruction.addressing != Addressing::Immediate {
        return None;
    }
    let bytes = instruction.size;
    let value = instruction.value.number()? as u64 & ones(bytes);
    Some(Load { register: Register::of(letter)?, bytes, value })
}

impl Known {
    fn get(self, register: Register, bytes: u8) -> Option<u64> {
        let wanted = register.mask(bytes);
        if self.mask & wanted != wanted {
            return None;
        }
        Some((self.bits & wanted) >> register as u32)
    }

    fn with(self, mask: u64, bits: u64) -> Known {
        Known { mask: self.mask | mask, bits: (self.bits & !mask) | (bits & mask) }
    }

    fn without(self, set: Set) -> Known {
        const PARTS: [(Set, u64); 4] = [
            (A_LOW, Register::A.mask(NARROW)),
            (A_HIGH, Register::B.mask(NARROW)),
            (X, Register::X.mask(WIDE)),
            (Y, Register::Y.mask(WIDE)),
        ];
        let mut lost = u64::from(set & STATUS);
        for (part, mask) in PARTS {
            if set & part != 0 {
                lost |= mask;
            }
        }
        Known { mask: self.mask & !lost, bits: self.bits & !lost }
    }

    /// What two paths agree on.
    fn meet(self, other: Known) -> Known {
        let differing = self.bits ^ other.bits;
        let mask = self.mask & other.mask & !differing;
        Known { mask, bits: self.bits & mask }
    }

    fn loaded(self, Load { register, bytes, value }: Load) -> Known {
        // A narrow index register has a high byte of zero, and a narrow accumulator keeps its own.
        let written = if register == Register::A { bytes } else { WIDE };
        let sign_bit = 1 << (8 * bytes - 1);
        let flags = match value {
            0 => ZERO,
            _ if value & sign_bit != 0 => NEGATIVE,
            _ => 0,
        };
        self.with(register.mask(written), register.place(value)).with((ZERO | NEGATIVE).into(), flags.into())
    }

    fn with_status(self, StatusChange { mask, sets }: StatusChange) -> Known {
        let flags = u64::from(mask & !WIDTHS);
        let known = self.with(flags, if sets { flags } else { 0 });
        if sets && mask & X_WIDTH != 0 { known.with(INDEX_HIGH_BYTES, 0) } else { known }
    }

    /// For a transfer among A, X and Y whose value is known.
    fn transferred(self, instruction: &Instruction) -> Option<Load> {
        let [b't', from, to] = instruction.mnemonic.0 else { return None };
        let register = Register::of(to)?;
        let bytes = instruction.widths.get(register.axis())?;
        Some(Load { register, bytes, value: self.get(Register::of(from)?, bytes)? })
    }

    fn after(self, instruction: &Instruction) -> Known {
        let effects = instruction.effects();
        if instruction.is_patched || matches!(effects.flow, Flow::Call | Flow::Trap) {
            return Known::default();
        }
        let mut known = self.without(effects.changes);
        if let Some(load) = immediate_load(instruction).or_else(|| self.transferred(instruction)) {
            return known.loaded(load);
        }
        if let Some(change) = flag_change(instruction).or(instruction.status_change()) {
            return known.with_status(change);
        }
        if instruction.is(b"xba") {
            if let Some(low) = self.get(Register::A, NARROW) {
                known = known.with(Register::B.mask(NARROW), Register::B.place(low));
            }
            if let Some(high) = self.get(Register::B, NARROW) {
                known = known.loaded(Load { register: Register::A, bytes: NARROW, value: high });
            }
        } else if instruction.is(b"plp") {
            // It may narrow the index registers.
            known = known.without(X | Y);
        }
        known
    }
}

/// The `stz` that does what a store of a register does, if the register is known to be zero.
/// `stz` goes by the accumulator's width, so for X or Y that must be known to be the same.
fn zero_store(store: &Instruction, known: Known, m_width: Option<u8>) -> Option<Instruction> {
    let [b's', b't', letter] = store.mnemonic.0 else { return None };
    let register = Register::of(letter)?;
    let bytes = store.widths.get(register.axis());
    let has_same_width = register == Register::A || (bytes.is_some() && bytes == m_width);
    if !has_same_width || known.get(register, bytes.unwrap_or(WIDE)) != Some(0) {
        return None;
    }
    let mnemonic = Mnemonic(*b"stz");
    let has_form = mnemonic.forms(store.addressing).any(|form| form.size == store.size);
    has_form.then_some(Instruction { mnemonic, ..*store })
}

impl Optimizer<'_, '_> {
    /// What is known before each operation that can be reached.
    fn knowledge(&self) -> Vec<Option<Known>> {
        let mut known = vec![None::<Known>; self.ops.len() + 1];
        let mut pending: Vec<_> = self.entries().rev().map(|position| (position, Known::default())).collect();
        while let Some((start, mut state)) = pending.pop() {
            for (op, known) in self.ops[start..].iter().zip(&mut known[start..]) {
                if let Some(earlier) = *known {
                    state = state.meet(earlier);
                    if state == earlier {
                        break;
                    }
                }
                *known = Some(state);
                match &op.operation {
                    Operation::Instruction(instruction) => {
                        state = state.after(instruction);
                        if let Some(target) = self.target(instruction) {
                            pending.push((target, state));
                        }
                        if !Self::falls_through(instruction) {
                            break;
                        }
                    }
                    // Bytes among code may be any instructions.
                    Operation::Bytes(_) | Operation::Datum(..) => state = Known::default(),
                    _ => {}
                }
            }
        }
        known
    }

    /// Runs three passes, none of which changes what is known. Says whether a store has stopped needing its register.
    pub(super) fn use_known_values(&mut self, sure_of_m: &[bool]) -> bool {
        let mut has_freed_a_register = false;
        for (position, known) in self.knowledge().into_iter().enumerate() {
            let Some(known) = known else { continue };
            let Some(instruction) = self.changeable(position) else { continue };
            let changes_nothing = || known.after(&instruction) == known;
            let m_width = if sure_of_m[position] { instruction.widths.get(Axis::M) } else { None };
            if immediate_load(&instruction).is_some() && changes_nothing() {
                self.replace(&[position], &[], Pass::RepeatedLoads, "the register, N and Z already hold that");
            } else if flag_change(&instruction).is_some() && changes_nothing() {
                self.replace(&[position], &[], Pass::RepeatedFlags, "the flag already has that value");
            } else if let Some(stz) = zero_store(&instruction, known, m_width) {
                self.replace(&[position], &[stz], Pass::ZeroStores, "the register is known to be zero");
                has_freed_a_register = true;
            }
        }
        has_freed_a_register
    }
}
