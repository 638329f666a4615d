//! What registers and flags are known to hold, and the passes that use it.

use super::Optimizer;
use crate::effects::{
    A, A_HIGH, A_LOW, CARRY, DECIMAL, Flow, INTERRUPT, NEGATIVE, OVERFLOW, STATUS, Set, WIDTHS, X, X_WIDTH, Y, ZERO,
};
use crate::ir::{Axis, Instruction, Operation};
use crate::isa::Mnemonic;

/// The status register, A, X and Y as the bits of one number, of which some are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Known {
    mask: u64,
    bits: u64,
}

/// Where a register starts in [`Known`], by its letter.
fn shift(register: u8) -> u32 {
    match register {
        b'a' => 8,
        b'x' => 24,
        _ => 40,
    }
}

fn axis(register: u8) -> Axis {
    if register == b'a' { Axis::M } else { Axis::X }
}

fn ones(bytes: u8) -> u64 {
    (1 << (8 * bytes)) - 1
}

/// The flag that `clc` or one of its kin writes, and whether it sets it.
fn flag_change(instruction: &Instruction) -> Option<(Set, bool)> {
    let flag = match &instruction.mnemonic.0 {
        b"clc" | b"sec" => CARRY,
        b"cld" | b"sed" => DECIMAL,
        b"cli" | b"sei" => INTERRUPT,
        b"clv" => OVERFLOW,
        _ => return None,
    };
    Some((flag, instruction.mnemonic.0[0] == b's'))
}

/// The register, width and value of an immediate load.
fn load(instruction: &Instruction) -> Option<(u8, u8, u64)> {
    let ([b'l', b'd', register], crate::isa::Shape::Immediate) = (instruction.mnemonic.0, instruction.shape) else {
        return None;
    };
    Some((register, instruction.size, instruction.value.number()? as u64 & ones(instruction.size)))
}

impl Known {
    fn get(self, register: u8, bytes: u8) -> Option<u64> {
        (self.mask >> shift(register) & ones(bytes) == ones(bytes))
            .then_some(self.bits >> shift(register) & ones(bytes))
    }

    fn with(self, mask: u64, bits: u64) -> Known {
        Known { mask: self.mask | mask, bits: self.bits & !mask | bits & mask }
    }

    fn without(self, set: Set) -> Known {
        let parts = [(A_LOW, 0xff << 8), (A_HIGH, 0xff << 16), (X, 0xffff << 24), (Y, 0xffff << 40)];
        let lost = parts
            .iter()
            .filter(|(part, _)| set & part != 0)
            .fold(u64::from(set & STATUS), |lost, (_, bits)| lost | bits);
        Known { mask: self.mask & !lost, bits: self.bits & !lost }
    }

    fn meet(self, other: Known) -> Known {
        let mask = self.mask & other.mask & !(self.bits ^ other.bits);
        Known { mask, bits: self.bits & mask }
    }

    fn loaded(self, register: u8, bytes: u8, value: u64) -> Known {
        // A narrow index register has a high byte of zero, and a narrow accumulator keeps its own.
        let whole = if register == b'a' { ones(bytes) } else { ones(2) };
        let flags = if value == 0 { ZERO } else { 0 } | if value >> (8 * bytes - 1) != 0 { NEGATIVE } else { 0 };
        self.with(whole << shift(register), value << shift(register)).with((ZERO | NEGATIVE).into(), flags.into())
    }

    fn after(self, instruction: &Instruction) -> Known {
        let effects = instruction.effects();
        if instruction.is_patched || matches!(effects.flow, Flow::Call | Flow::Trap) {
            return Known::default();
        }
        let rest = self.without(effects.changes);
        if let Some((register, bytes, value)) = load(instruction) {
            return rest.loaded(register, bytes, value);
        }
        if let Some((mask, sets)) = flag_change(instruction).or(instruction.status_change()) {
            let high_bytes = if sets && mask & X_WIDTH != 0 { 0xff << 32 | 0xff << 48 } else { 0 };
            return rest.with((mask & !WIDTHS).into(), if sets { u64::MAX } else { 0 }).with(high_bytes, 0);
        }
        match instruction.mnemonic.0 {
            [b't', from @ (b'a' | b'x' | b'y'), to @ (b'a' | b'x' | b'y')] => {
                let copied = instruction.widths.get(axis(to)).and_then(|bytes| Some((bytes, self.get(from, bytes)?)));
                copied.map_or(rest, |(bytes, value)| rest.loaded(to, bytes, value))
            }
            [b'x', b'b', b'a'] => {
                let rest = self.get(b'a', 1).map_or(rest, |low| rest.with(0xff << 16, low << 16));
                if self.mask >> 16 & 0xff == 0xff { rest.loaded(b'a', 1, self.bits >> 16 & 0xff) } else { rest }
            }
            [b'p', b'l', b'p'] => rest.without(X | Y),
            _ => rest,
        }
    }
}

impl Optimizer<'_, '_> {
    /// What is known before each operation that can be reached.
    fn knowledge(&self) -> Vec<Option<Known>> {
        let mut known = vec![None::<Known>; self.ops.len() + 1];
        let mut pending = Vec::new();
        let is_entry = |&position: &usize| matches!(self.ops[position].operation, Operation::Label(label) if self.program.pools.labels[label].is_exposed());
        pending.extend((0..self.ops.len()).rev().filter(is_entry).map(|position| (position, Known::default())));
        while let Some((start, mut state)) = pending.pop() {
            for (op, known) in self.ops[start..].iter().zip(&mut known[start..]) {
                state = known.map_or(state, |earlier| state.meet(earlier));
                if known.replace(state) == Some(state) {
                    break;
                }
                match &op.operation {
                    Operation::Instruction(instruction) => {
                        state = state.after(instruction);
                        pending.extend(self.target(instruction).map(|target| (target, state)));
                        if !Self::falls_through(instruction) && !instruction.is_patched {
                            break;
                        }
                    }
                    Operation::Bytes(_) | Operation::Datum(..) => state = state.without(STATUS | A | X | Y),
                    _ => {}
                }
            }
        }
        known
    }

    /// Passes 4, 5 and 6, none of which changes what is known. Says whether a store has stopped needing its register.
    pub(super) fn use_known_values(&mut self, sure_of_m: &[bool]) -> bool {
        let mut has_freed_a_register = false;
        for (position, known) in self.knowledge().into_iter().enumerate() {
            let (Some(known), Some(instruction)) = (known, self.free(position)) else { continue };
            if load(&instruction).is_some() && known.after(&instruction) == known {
                self.replace(&[position], &[], "repeated loads", "the register, N and Z already hold that");
            } else if flag_change(&instruction).is_some() && known.after(&instruction) == known {
                self.replace(&[position], &[], "repeated flags", "the flag already has that value");
            } else if let [b's', b't', register @ (b'a' | b'x' | b'y')] = instruction.mnemonic.0 {
                let bytes = instruction.widths.get(axis(register));
                let zero = Mnemonic(*b"stz");
                let has_same_width = register == b'a'
                    || bytes.is_some() && bytes == instruction.widths.get(Axis::M) && sure_of_m[position];
                if has_same_width
                    && known.get(register, bytes.unwrap_or(2)) == Some(0)
                    && zero.forms(instruction.shape).any(|form| form.size == instruction.size)
                {
                    self.replace(
                        &[position],
                        &[Instruction { mnemonic: zero, ..instruction }],
                        "zero stores",
                        "the register is known to be zero",
                    );
                    has_freed_a_register = true;
                }
            }
        }
        has_freed_a_register
    }
}
