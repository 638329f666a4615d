//! What each instruction reads and writes, and where it goes on.

use crate::ir::{Author, Axis, Instruction};
use crate::isa::{Form, Mnemonic, Shape};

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

/// With any operand, and with 16-bit registers.
pub fn of_mnemonic(mnemonic: Mnemonic) -> Effects {
    const NZ: Set = NEGATIVE | ZERO;
    const M: Set = M_WIDTH;
    const W: Set = X_WIDTH;
    let (reads, writes, is_pure) = match &mnemonic.0 {
        b"lda" => (M, A | NZ, true),
        b"ldx" | b"tsx" => (W, X | NZ, true),
        b"ldy" => (W, Y | NZ, true),
        b"sta" | b"pha" => (M | A, 0, false),
        b"stx" | b"phx" => (W | X, 0, false),
        b"sty" | b"phy" => (W | Y, 0, false),
        b"stz" => (M, 0, false),
        b"adc" | b"sbc" => (M | A | CARRY | DECIMAL, A | NZ | CARRY | OVERFLOW, true),
        b"and" | b"ora" | b"eor" | b"inc" | b"dec" => (M | A, A | NZ, true),
        b"asl" | b"lsr" => (M | A, A | NZ | CARRY, true),
        b"rol" | b"ror" => (M | A | CARRY, A | NZ | CARRY, true),
        b"cmp" => (M | A, NZ | CARRY, true),
        b"cpx" => (W | X, NZ | CARRY, true),
        b"cpy" => (W | Y, NZ | CARRY, true),
        b"bit" => (M | A, NZ | OVERFLOW, true),
        b"tsb" | b"trb" => (M | A, ZERO, false),
        b"inx" | b"dex" => (W | X, X | NZ, true),
        b"iny" | b"dey" => (W | Y, Y | NZ, true),
        b"tax" => (W | A, X | NZ, true),
        b"tay" => (W | A, Y | NZ, true),
        b"txa" => (M | X, A | NZ, true),
        b"tya" => (M | Y, A | NZ, true),
        b"txy" => (W | X, Y | NZ, true),
        b"tyx" => (W | Y, X | NZ, true),
        b"txs" => (W | X, 0, false),
        b"tcs" => (A, 0, false),
        b"tcd" => (A, NZ, false),
        b"tsc" | b"tdc" => (0, A | NZ, true),
        b"xba" => (A, A | NZ, true),
        b"pla" => (M, A | NZ, false),
        b"plx" => (W, X | NZ, false),
        b"ply" => (W, Y | NZ, false),
        b"plb" | b"pld" => (0, NZ, false),
        b"php" => (STATUS, 0, false),
        b"plp" => (0, STATUS, false),
        b"mvn" | b"mvp" => (W | A | X | Y, A | X | Y, false),
        b"clc" | b"sec" => (0, CARRY, true),
        b"cld" | b"sed" => (0, DECIMAL, true),
        b"clv" => (0, OVERFLOW, true),
        // An interrupt may come between `cli` and `sei`, so neither is ever dead.
        b"cli" | b"sei" => (0, INTERRUPT, false),
        b"bcc" | b"bcs" => (CARRY, 0, false),
        b"bne" | b"beq" => (ZERO, 0, false),
        b"bpl" | b"bmi" => (NEGATIVE, 0, false),
        b"bvc" | b"bvs" => (OVERFLOW, 0, false),
        _ => (0, 0, false),
    };
    let flow = match &mnemonic.0 {
        b"jmp" | b"jml" | b"bra" | b"brl" => Flow::Jump,
        b"jsr" | b"jsl" => Flow::Call,
        b"rts" | b"rtl" | b"rti" => Flow::Return,
        b"brk" | b"cop" | b"wdm" | b"wai" | b"stp" | b"xce" => Flow::Trap,
        _ if mnemonic.opposite().is_some() => Flow::Branch,
        _ => Flow::Next,
    };
    Effects { reads, writes, changes: writes, flow, is_pure }
}

impl Instruction {
    pub fn flow(&self) -> Flow {
        self.mnemonic.effects().flow
    }

    /// The bits that a `rep` or `sep` names, if they are known, and whether it sets them.
    pub fn status_change(&self) -> Option<(Set, bool)> {
        let sets = self.is(b"sep");
        (sets || self.is(b"rep")).then(|| Some((self.value.number()? as Set & STATUS, sets)))?
    }

    /// At the widths that the analysis found.
    pub fn effects(&self) -> Effects {
        let mut effects = self.mnemonic.effects();
        let is_memory = !matches!(self.shape, Shape::Implied | Shape::Immediate);
        match &self.mnemonic.0 {
            b"inc" | b"dec" | b"asl" | b"lsr" | b"rol" | b"ror" if is_memory => {
                (effects.reads, effects.writes) = (effects.reads & !A, effects.writes & !A)
            }
            b"bit" if !is_memory => effects.writes = ZERO,
            b"rep" | b"sep" => match self.status_change().filter(|_| !self.is_patched) {
                Some((mask, _)) => effects.writes = mask,
                None => effects.flow = Flow::Trap,
            },
            _ => {}
        }
        effects.changes = effects.writes;
        // Of the instructions that depend on a width, only block moves use all of A whatever that is.
        if effects.reads & WIDTHS != 0 && self.shape != Shape::Move {
            let axis = if effects.reads & M_WIDTH != 0 { Axis::M } else { Axis::X };
            if self.widths.get(axis) != Some(2) {
                effects.writes &= !A_HIGH;
            }
            if self.widths.get(axis) == Some(1) {
                (effects.reads, effects.changes) = (effects.reads & !A_HIGH, effects.changes & !A_HIGH);
            }
        }
        effects.reads |= match self.shape {
            Shape::PlainX | Shape::IndirectX => X | X_WIDTH,
            Shape::PlainY | Shape::IndirectY | Shape::LongY | Shape::StackY => Y | X_WIDTH,
            _ => 0,
        };
        effects.is_pure &= !is_memory;
        effects
    }
}
