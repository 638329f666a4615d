//! What each instruction reads and writes, and where it goes on.

use crate::ir::{Author, Axis, Instruction};
use crate::isa::{Addressing, Form, Mnemonic};
use crate::sizes::{NARROW, WIDE};

/// A set of registers and flags. The low byte is laid out as the status register is.
pub type Set = u16;

pub const CARRY: Set = 0x01;
pub const ZERO: Set = 0x02;
pub const INTERRUPT: Set = 0x04;
pub const DECIMAL: Set = 0x08;
pub const X_WIDTH: Set = 0x10;
pub const M_WIDTH: Set = 0x20;
pub const OVERFLOW: Set = 0x40;
pub const NEGATIVE: Set = 0x80;
pub const A_LOW: Set = 0x100;
pub const A_HIGH: Set = 0x200;
pub const X: Set = 0x400;
pub const Y: Set = 0x800;
pub const A: Set = A_LOW | A_HIGH;
pub const WIDTHS: Set = M_WIDTH | X_WIDTH;
pub const STATUS: Set = 0xff;
pub const EVERYTHING: Set = STATUS | A | X | Y;

/// The register or flag that a letter names in a contract.
pub fn of_letter(letter: u8) -> Set {
    match letter {
        b'a' => A,
        b'x' => X,
        b'y' => Y,
        b'c' => CARRY,
        b'z' => ZERO,
        b'i' => INTERRUPT,
        b'd' => DECIMAL,
        b'v' => OVERFLOW,
        b'n' => NEGATIVE,
        _ => 0,
    }
}

/// The registers and flags that a contract must list for `body`, if each of `users` is the code after one call of it.
pub fn outputs_needed(body: &[Form], users: impl Iterator<Item = Vec<Form>>) -> Vec<&'static str> {
    let effects = |form: &Form| Instruction::new(*form, 0.into(), Author::User).effects();
    let changed = body.iter().fold(0, |set, form| set | effects(form).changes);
    let mut needed = 0;
    for user in users {
        // What still holds the body's values.
        let mut left = changed;
        for instruction in user.iter().map(effects) {
            needed |= instruction.reads & left;
            left &= !instruction.changes;
            if instruction.flow != Flow::Next {
                break;
            }
        }
    }
    let letters = ["a", "x", "y", "c", "z", "n", "v"];
    letters.into_iter().filter(|letter| of_letter(letter.as_bytes()[0]) & needed != 0).collect()
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    Branch,
    Jump,
    Call,
    Return,
    /// Through code that nobody can see, to the next instruction.
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    pub reads: Set,
    /// What is certainly overwritten.
    pub writes: Set,
    /// What may change. It includes `writes`.
    pub changes: Set,
    pub flow: Flow,
    /// It does nothing besides `changes`.
    pub is_pure: bool,
}

/// The effects with any operand, and with 16-bit registers.
pub fn of_mnemonic(mnemonic: Mnemonic) -> Effects {
    let (reads, writes, purity) = register_effects(mnemonic);
    Effects { reads, writes, changes: writes, flow: flow_of(mnemonic), is_pure: purity == Purity::Pure }
}

/// See [`Effects::is_pure`].
#[derive(PartialEq, Eq)]
enum Purity {
    Pure,
    Impure,
}

/// What an instruction reads, what it writes, and whether that is all that it does.
fn register_effects(mnemonic: Mnemonic) -> (Set, Set, Purity) {
    use Purity::{Impure, Pure};
    const NZ: Set = NEGATIVE | ZERO;
    const M: Set = M_WIDTH;
    const W: Set = X_WIDTH;
    match &mnemonic.0 {
        b"lda" => (M, A | NZ, Pure),
        b"ldx" | b"tsx" => (W, X | NZ, Pure),
        b"ldy" => (W, Y | NZ, Pure),
        b"sta" | b"pha" => (M | A, 0, Impure),
        b"stx" | b"phx" => (W | X, 0, Impure),
        b"sty" | b"phy" => (W | Y, 0, Impure),
        b"stz" => (M, 0, Impure),
        b"adc" | b"sbc" => (M | A | CARRY | DECIMAL, A | NZ | CARRY | OVERFLOW, Pure),
        b"and" | b"ora" | b"eor" | b"inc" | b"dec" => (M | A, A | NZ, Pure),
        b"asl" | b"lsr" => (M | A, A | NZ | CARRY, Pure),
        b"rol" | b"ror" => (M | A | CARRY, A | NZ | CARRY, Pure),
        b"cmp" => (M | A, NZ | CARRY, Pure),
        b"cpx" => (W | X, NZ | CARRY, Pure),
        b"cpy" => (W | Y, NZ | CARRY, Pure),
        b"bit" => (M | A, NZ | OVERFLOW, Pure),
        b"tsb" | b"trb" => (M | A, ZERO, Impure),
        b"inx" | b"dex" => (W | X, X | NZ, Pure),
        b"iny" | b"dey" => (W | Y, Y | NZ, Pure),
        b"tax" => (W | A, X | NZ, Pure),
        b"tay" => (W | A, Y | NZ, Pure),
        b"txa" => (M | X, A | NZ, Pure),
        b"tya" => (M | Y, A | NZ, Pure),
        b"txy" => (W | X, Y | NZ, Pure),
        b"tyx" => (W | Y, X | NZ, Pure),
        b"txs" => (W | X, 0, Impure),
        b"tcs" => (A, 0, Impure),
        b"tcd" => (A, NZ, Impure),
        b"tsc" | b"tdc" => (0, A | NZ, Pure),
        b"xba" => (A, A | NZ, Pure),
        b"pla" => (M, A | NZ, Impure),
        b"plx" => (W, X | NZ, Impure),
        b"ply" => (W, Y | NZ, Impure),
        b"plb" | b"pld" => (0, NZ, Impure),
        b"php" => (STATUS, 0, Impure),
        b"plp" => (0, STATUS, Impure),
        b"mvn" | b"mvp" => (W | A | X | Y, A | X | Y, Impure),
        b"clc" | b"sec" => (0, CARRY, Pure),
        b"cld" | b"sed" => (0, DECIMAL, Pure),
        b"clv" => (0, OVERFLOW, Pure),
        // An interrupt may come between `cli` and `sei`, so neither is ever dead.
        b"cli" | b"sei" => (0, INTERRUPT, Impure),
        b"bcc" | b"bcs" => (CARRY, 0, Impure),
        b"bne" | b"beq" => (ZERO, 0, Impure),
        b"bpl" | b"bmi" => (NEGATIVE, 0, Impure),
        b"bvc" | b"bvs" => (OVERFLOW, 0, Impure),
        _ => (0, 0, Impure),
    }
}

fn flow_of(mnemonic: Mnemonic) -> Flow {
    match &mnemonic.0 {
        b"jmp" | b"jml" | b"bra" | b"brl" => Flow::Jump,
        b"jsr" | b"jsl" => Flow::Call,
        b"rts" | b"rtl" | b"rti" => Flow::Return,
        b"brk" | b"cop" | b"wdm" | b"wai" | b"stp" | b"xce" => Flow::Trap,
        _ if mnemonic.opposite().is_some() => Flow::Branch,
        _ => Flow::Next,
    }
}

/// What `rep`, `sep`, `clc` and their kin do to the status register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct StatusChange {
    pub mask: Set,
    /// It sets these bits, as `sep` does. Otherwise it clears them.
    pub sets: bool,
}

impl Instruction {
    pub fn flow(&self) -> Flow {
        self.mnemonic.effects().flow
    }

    /// For a `rep` or `sep` whose operand is known.
    pub fn status_change(&self) -> Option<StatusChange> {
        if !self.is(b"rep") && !self.is(b"sep") {
            return None;
        }
        Some(StatusChange { mask: self.value.number()? as Set & STATUS, sets: self.is(b"sep") })
    }

    /// At the widths that the analysis found.
    pub fn effects(&self) -> Effects {
        let mut effects = self.mnemonic.effects();
        let is_memory = !matches!(self.addressing, Addressing::Implied | Addressing::Immediate);
        match &self.mnemonic.0 {
            b"inc" | b"dec" | b"asl" | b"lsr" | b"rol" | b"ror" if is_memory => {
                effects.reads &= !A;
                effects.writes &= !A;
            }
            b"bit" if !is_memory => effects.writes = ZERO,
            b"rep" | b"sep" => match self.status_change() {
                Some(change) if !self.is_patched => effects.writes = change.mask,
                _ => effects.flow = Flow::Trap,
            },
            _ => {}
        }
        effects.changes = effects.writes;
        // Of the instructions that depend on a width, only block moves use all of A whatever that is.
        if effects.reads & WIDTHS != 0 && self.addressing != Addressing::Move {
            let axis = if effects.reads & M_WIDTH != 0 { Axis::M } else { Axis::X };
            if self.widths.get(axis) != Some(WIDE) {
                effects.writes &= !A_HIGH;
            }
            if self.widths.get(axis) == Some(NARROW) {
                effects.reads &= !A_HIGH;
                effects.changes &= !A_HIGH;
            }
        }
        effects.reads |= match self.addressing {
            Addressing::PlainX | Addressing::IndirectX => X | X_WIDTH,
            Addressing::PlainY | Addressing::IndirectY | Addressing::LongY | Addressing::StackY => Y | X_WIDTH,
            _ => 0,
        };
        effects.is_pure &= !is_memory;
        effects
    }
}
