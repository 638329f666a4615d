//! Values and instructions as ca65 spells them.
//!
//! ca65 judges an expression by the address sizes of its symbols and not by its value. So whatever is not plainly
//! narrow enough is cut to size here, and the emitter adds an assertion that nothing was cut off.

use std::fmt::Write;

use wes_core::Id;

use crate::ir::{Base, Formula, Instruction, LabelId, SymbolId, Value};
use crate::isa::Addressing;
use crate::resolve::{Meaning, Program, ROOT};
use crate::sizes::{ABSOLUTE, BYTE, DIRECT, FAR};

pub struct Speller<'p, 'a> {
    pub program: &'p Program<'a>,
    /// Starts each name that the compiler makes: `L`, and more underscores than follow an `L` in any user's name.
    pub prefix: String,
}

/// What an operand's bytes are, which decides whether they may be negative.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Address,
    Value,
}

/// A value that was cut to `size` bytes. The linker must check that it lost nothing.
pub struct Cut {
    pub value: Value,
    pub size: u8,
    pub role: Role,
}

/// With two digits for each of `bytes`, or more if the number needs them.
pub fn push_hex(out: &mut String, number: u32, bytes: u8) {
    out.push('$');
    let needed = (u32::BITS - number.leading_zeros()).div_ceil(4);
    let digits = needed.max(2 * u32::from(bytes));
    for digit in (0..digits).rev() {
        let nibble = (number >> (4 * digit)) & 0xf;
        out.push(char::from(b"0123456789ABCDEF"[nibble as usize]));
    }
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
            Base::Number | Base::Pinned(_) => return push_hex(out, value.offset as u32, BYTE),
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
            (0, BYTE) => ".lobyte(",
            (_, BYTE) => ".hibyte(",
            _ => ".loword(",
        });
        self.value(out, value);
        out.push(')');
        if size == FAR {
            out.push_str(" | .bankbyte(");
            self.value(out, value);
            out.push_str(") << 16");
        }
    }

    /// Writes an address in terms of the root's pinned var, if the var's own address fits in `size` bytes.
    fn pinned_address(&self, out: &mut String, symbol: SymbolId, address: i32, size: u8) {
        let symbol = &self.program.symbols[symbol];
        let start = match &symbol.meaning {
            Meaning::Var(var) => var.address.unwrap_or_default().offset,
            _ => 0,
        };
        if start < 1 << (8 * size) {
            push_word(out, symbol.node.word());
            push_offset(out, address.wrapping_sub(start));
        } else {
            push_hex(out, address as u32, size);
        }
    }

    /// Whether ca65 takes a label plus an offset for `size` bytes as it is.
    fn is_narrow(&self, label: LabelId, offset: i32, size: u8) -> bool {
        offset.unsigned_abs() < 1 << (8 * size)
            && self.program.pools.labels[label].address_size <= size
            && !self.program.is_extern_const(label)
    }

    /// Writes a value for `size` bytes.
    pub fn sized(&self, out: &mut String, value: Value, size: u8, role: Role, cuts: &mut Vec<Cut>) {
        let is_address = role == Role::Address;
        if let Base::Formula(formula) = value.base
            && value.offset == 0
            && let Formula::Part { value: whole, skip, size: part_size } = self.program.pools.formulas[formula].0
            && part_size <= size
            && !(is_address && part_size == BYTE)
        {
            return self.part(out, whole, skip, part_size);
        }
        match value.base {
            Base::Pinned(symbol) if is_address && self.program.symbols[symbol].node.unit() == ROOT => {
                self.pinned_address(out, symbol, value.offset, size)
            }
            Base::Number | Base::Pinned(_) => {
                let mask = (1 << (8 * size)) - 1;
                push_hex(out, value.offset as u32 & mask, size);
            }
            Base::Label(label) if self.is_narrow(label, value.offset, size) => self.value(out, value),
            // ca65 warns of `<label` as an address, taking it for a forgotten `#`.
            _ if size == DIRECT && is_address => {
                out.push_str(".lobyte($FF & (");
                self.value(out, value);
                out.push_str("))");
                cuts.push(Cut { value, size, role });
            }
            base => {
                self.part(out, value, 0, size);
                // A far func in an absolute operand loses its bank, as every other label does.
                let is_in_section =
                    matches!(base, Base::Label(label) if self.program.pools.labels[label].section.is_some());
                let may_lose_bank = is_address && size == ABSOLUTE && is_in_section;
                if !may_lose_bank {
                    cuts.push(Cut { value, size, role });
                }
            }
        }
    }

    pub fn instruction(&self, out: &mut String, instruction: &Instruction, cuts: &mut Vec<Cut>) {
        let Instruction { mnemonic, addressing, size, value, .. } = *instruction;
        out.push_str(mnemonic.as_str());
        match (addressing, value.base) {
            (Addressing::Implied, _) => {}
            (Addressing::Relative, _) => {
                // A formula starts with a parenthesis, which would make the operand indirect.
                out.push_str(if matches!(value.base, Base::Formula(_)) { " 0+" } else { " " });
                self.value(out, value);
            }
            (Addressing::Move, Base::Formula(banks)) => {
                if let Formula::Pair(from, to) = self.program.pools.formulas[banks].0 {
                    out.push_str(" #");
                    self.sized(out, from, BYTE, Role::Value, cuts);
                    out.push_str(",#");
                    self.sized(out, to, BYTE, Role::Value, cuts);
                }
            }
            // Every release of ca65 takes these without `#`, and older ones only so.
            (Addressing::Immediate, _) if matches!(&mnemonic.0, b"brk" | b"cop" | b"wdm" | b"pea") => {
                out.push(' ');
                // Without `#`, ca65 reads a byte that it does not know as an address.
                let role = if size == BYTE && value.number().is_none() { Role::Address } else { Role::Value };
                self.sized(out, value, size, role, cuts);
            }
            _ => {
                let (before, after) = addressing.affixes();
                out.push(' ');
                out.push_str(before);
                if addressing.is_plain() {
                    out.push_str(["", "z:", "a:", "f:"][usize::from(size)]);
                }
                let role = if addressing == Addressing::Immediate { Role::Value } else { Role::Address };
                self.sized(out, value, size, role, cuts);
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
