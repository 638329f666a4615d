//! Values and instructions as ca65 spells them.
//!
//! ca65 judges an expression by the address sizes of its symbols and not by its value. So whatever is not plainly
//! narrow enough is cut to size here, and the emitter adds an assertion that nothing was cut off.

use std::fmt::Write;

use wes_core::Id;

use crate::ir::{Base, Formula, Instruction, LabelId, Value};
use crate::isa::Shape;
use crate::resolve::{Meaning, Program, ROOT};

pub struct Speller<'p, 'a> {
    pub program: &'p Program<'a>,
    /// Starts each name that the compiler makes, and none of the user's.
    pub prefix: String,
}

pub fn push_hex(out: &mut String, number: u32, bytes: u8) {
    out.push('$');
    let digits = (2 * u32::from(bytes)).max((32 - number.leading_zeros()).div_ceil(4));
    out.extend((0..digits).rev().map(|digit| char::from(b"0123456789ABCDEF"[(number >> (4 * digit) & 15) as usize])));
}

pub fn push_number(out: &mut String, number: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(number));
}

pub fn push_word(out: &mut String, word: &[u8]) {
    out.push_str(str::from_utf8(word).unwrap_or_default());
}

impl<'p, 'a> Speller<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Self {
        let underscores = |word: &[u8]| {
            word.strip_prefix(b"L").map_or(0, |rest| rest.iter().take_while(|&&byte| byte == b'_').count())
        };
        let most = program.symbols.iter().map(|symbol| underscores(symbol.node.word())).max().unwrap_or(0);
        Speller { program, prefix: format!("L{}", "_".repeat(most + 1)) }
    }

    pub fn label(&self, out: &mut String, id: LabelId) {
        let label = &self.program.pools.labels[id];
        if let Some(symbol) = label.symbol {
            return push_word(out, self.program.symbols[symbol].node.word());
        }
        out.push_str(&self.prefix);
        push_number(out, id.index());
        if let Some(name) = label.name {
            out.push('_');
            push_word(out, self.program.loaded.names.bytes(name));
        }
    }

    /// With all its bits. It never starts with a parenthesis unless it is a formula.
    pub fn value(&self, out: &mut String, value: Value) {
        match value.base {
            Base::Number | Base::Pinned(_) if value.offset < 0 => return push_number(out, value.offset),
            Base::Number | Base::Pinned(_) => return push_hex(out, value.offset as u32, 1),
            Base::Label(label) => self.label(out, label),
            Base::Formula(formula) => match self.program.pools.formulas[formula].0 {
                Formula::Part { value, skip, size } => {
                    out.push('(');
                    self.part(out, value, skip, size);
                    out.push(')');
                }
                Formula::Binary(left, operator, right) => {
                    out.push_str("((");
                    self.value(out, left);
                    let _ = write!(out, ") {operator} (");
                    self.value(out, right);
                    out.push_str("))");
                }
                Formula::Pair(..) => {}
            },
        }
        push_offset(out, value.offset);
    }

    fn part(&self, out: &mut String, value: Value, skip: u8, size: u8) {
        out.push_str(match (skip, size) {
            (0, 1) => ".lobyte(",
            (_, 1) => ".hibyte(",
            _ => ".loword(",
        });
        self.value(out, value);
        out.push(')');
        if size == 3 {
            out.push_str(" | .bankbyte(");
            self.value(out, value);
            out.push_str(") << 16");
        }
    }

    fn is_extern_const(&self, label: LabelId) -> bool {
        self.program.pools.labels[label]
            .symbol
            .is_some_and(|symbol| matches!(self.program.symbols[symbol].meaning, Meaning::ExternConst { .. }))
    }

    /// Writes a value for `size` bytes. Returns whether the linker must be asked to check that it fits.
    pub fn sized(&self, out: &mut String, value: Value, size: u8, is_address: bool) -> bool {
        if let (Base::Formula(formula), 0) = (value.base, value.offset)
            && let Formula::Part { value: inner, skip, size: own } = self.program.pools.formulas[formula].0
            && own <= size
            && !(is_address && own == 1)
        {
            self.part(out, inner, skip, own);
            return false;
        }
        let is_small = value.offset.unsigned_abs() < 1 << (8 * size);
        match value.base {
            Base::Pinned(symbol) if is_address && self.program.symbols[symbol].node.unit() == ROOT => {
                let symbol = &self.program.symbols[symbol];
                let own =
                    if let Meaning::Var(var) = &symbol.meaning { var.address.unwrap_or_default().offset } else { 0 };
                if own < 1 << (8 * size) {
                    push_word(out, symbol.node.word());
                    push_offset(out, value.offset.wrapping_sub(own));
                } else {
                    push_hex(out, value.offset as u32, size);
                }
            }
            Base::Number | Base::Pinned(_) => push_hex(out, value.offset as u32 & ((1 << (8 * size)) - 1), size),
            Base::Label(label)
                if is_small
                    && self.program.pools.labels[label].address_size <= size
                    && !self.is_extern_const(label) =>
            {
                self.value(out, value)
            }
            // ca65 warns of `<label` as an address, taking it for a forgotten `#`.
            _ if size == 1 && is_address => {
                out.push_str(".lobyte($FF & (");
                self.value(out, value);
                out.push_str("))");
                return true;
            }
            base => {
                self.part(out, value, 0, size);
                // A far func in an absolute operand loses its bank, as every other label does.
                return !(is_address
                    && size == 2
                    && matches!(base, Base::Label(label) if self.program.pools.labels[label].section.is_some()));
            }
        }
        false
    }

    /// Calls `check` with each value that the linker must find to fit, its size, and whether it is an address.
    pub fn instruction(&self, out: &mut String, instruction: &Instruction, mut check: impl FnMut(Value, u8, bool)) {
        let Instruction { mnemonic, shape, size, value, .. } = *instruction;
        let mut sized = |out: &mut String, value, size, is_address| {
            if self.sized(out, value, size, is_address) {
                check(value, size, is_address);
            }
        };
        out.push_str(mnemonic.as_str());
        match (shape, value.base) {
            (Shape::Implied, _) => {}
            (Shape::Relative, _) => {
                out.push_str(if matches!(value.base, Base::Formula(_)) { " 0+" } else { " " });
                self.value(out, value);
            }
            (Shape::Move, Base::Formula(banks)) => {
                if let Formula::Pair(from, to) = self.program.pools.formulas[banks].0 {
                    out.push_str(" #");
                    sized(out, from, 1, false);
                    out.push_str(",#");
                    sized(out, to, 1, false);
                }
            }
            // Every release of ca65 takes these without `#`, and older ones only so.
            (Shape::Immediate, _) if matches!(&mnemonic.0, b"brk" | b"cop" | b"wdm" | b"pea") => {
                out.push(' ');
                sized(out, value, size, size == 1 && value.number().is_none());
            }
            _ => {
                let (before, after) = shape.affixes();
                out.push(' ');
                out.push_str(before);
                if matches!(shape, Shape::Plain | Shape::PlainX | Shape::PlainY) {
                    out.push_str(["", "z:", "a:", "f:"][usize::from(size)]);
                }
                sized(out, value, size, shape != Shape::Immediate);
                out.push_str(after);
            }
        }
    }
}

fn push_offset(out: &mut String, offset: i32) {
    if offset > 0 {
        out.push('+');
    }
    if offset != 0 {
        push_number(out, offset);
    }
}
