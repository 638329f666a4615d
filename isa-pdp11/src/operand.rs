//! Reading operands: registers, and the twelve ways to write an addressing mode.

use wes_core::{Assembler, Cursor, Expr, Fallible, Kind, Operand, OperandReader, Role, Span, error};

use crate::class::Class;

pub const DEFERRED: u16 = 0o10;
pub const AUTOINCREMENT: u16 = 0o20;
pub const AUTODECREMENT: u16 = 0o40;
pub const INDEX: u16 = 0o60;
pub const PC: u16 = 7;

/// A general operand.
#[derive(Clone, Copy)]
pub struct General {
    /// The mode and the register.
    pub bits: u16,
    /// What it adds to the instruction.
    pub word: Option<Word>,
}

#[derive(Clone, Copy)]
pub struct Word {
    pub expr: Expr,
    pub span: Span,
    pub is_relative: bool,
}

/// The unread operands of one instruction.
pub struct Operands<'a, 't> {
    pub asm: &'a mut Assembler,
    pub cursor: &'a mut Cursor<'t>,
    pub reader: &'a mut dyn OperandReader,
    pub class: Class,
}

impl Operands<'_, '_> {
    #[inline]
    pub fn value(&mut self, role: Role) -> Fallible<Operand> {
        if self.cursor.at_end() {
            return Err(self.misshapen("an operand"));
        }
        self.reader.operand(self.asm, self.cursor, role)
    }

    #[inline]
    pub fn comma(&mut self) -> Fallible {
        if self.cursor.eat(b',') { Ok(()) } else { Err(self.misshapen("`,` and a second operand")) }
    }

    #[inline]
    pub fn end(&self) -> Fallible {
        if self.cursor.at_end() { Ok(()) } else { Err(self.misshapen("the end of the statement")) }
    }

    #[cold]
    fn misshapen(&self, expected: &str) -> Box<wes_core::Diagnostic> {
        let example = self.class.example();
        self.cursor.unexpected(expected, &self.asm.names).help(format!("its operands are like those of `{example}`"))
    }

    #[inline]
    pub fn register(&mut self) -> Fallible<u16> {
        let operand = self.value(Role::Address)?;
        match self.reader.was_register() {
            Some(true) => register_number(operand),
            None => Ok(0),
            Some(false) => Err(error(operand.span, "expected a register")
                .help("the registers are r0 to r5, sp and pc; to group an expression, use `[ ]`")),
        }
    }

    pub fn accumulator(&mut self) -> Fallible<u16> {
        let start = self.cursor.peek().span;
        match self.register()? {
            number @ 0..4 => Ok(number),
            _ => Err(error(start.to(self.cursor.previous()), "this operand must be one of fr0 to fr3")
                .help("fr4 and fr5 can only be the other operand: copy the value with `movf` first")),
        }
    }

    /// Reads `(register)`.
    #[inline]
    fn parenthesized(&mut self) -> Fallible<u16> {
        self.cursor.skip(1);
        let register = self.register()?;
        self.cursor.expect(b')', &self.asm.names)?;
        Ok(register)
    }

    pub fn general(&mut self) -> Fallible<General> {
        let deferred = if self.cursor.eat(b'*') { DEFERRED } else { 0 };
        let plain = |bits| General { bits: bits | deferred, word: None };
        let with_word =
            |bits, expr, span, is_relative| General { word: Some(Word { expr, span, is_relative }), ..plain(bits) };
        Ok(match self.cursor.kind().0 {
            b'*' => {
                return Err(
                    error(self.cursor.peek().span, "an operand can be deferred only once").help("remove this `*`")
                );
            }
            b'(' => match self.parenthesized()? {
                register if self.cursor.eat(b'+') => plain(AUTOINCREMENT | register),
                register if deferred == 0 => plain(DEFERRED | register),
                register => with_word(INDEX | register, Expr::number(0), self.cursor.previous(), false),
            },
            b'-' if self.cursor.kind_at(1) == Kind(b'(') => {
                self.cursor.skip(1);
                plain(AUTODECREMENT | self.parenthesized()?)
            }
            b'$' => {
                self.cursor.skip(1);
                let Operand { expr, span, .. } = self.value(Role::Immediate)?;
                with_word(AUTOINCREMENT | PC, expr, span, false)
            }
            _ => match self.value(Role::Address)? {
                Operand { expr, span, .. } if self.cursor.kind() == Kind(b'(') => {
                    with_word(INDEX | self.parenthesized()?, expr, span, false)
                }
                register if self.reader.was_register() == Some(true) => plain(register_number(register)?),
                Operand { expr, span, .. } => with_word(INDEX | PC, expr, span, true),
            },
        })
    }
}

#[inline]
fn register_number(operand: Operand) -> Fallible<u16> {
    match operand.expr.addend {
        number @ 0..8 => Ok(number as u16),
        number => Err(error(operand.span, format!("there is no register {number:o}"))
            .help("arithmetic on a register gives another register; for an indexed operand, write `2(r0)`")),
    }
}
