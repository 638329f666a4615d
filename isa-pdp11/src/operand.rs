//! Reading operands: registers, and the twelve ways to write an addressing mode.

use wes_core::{Assembler, Cursor, Expr, Fallible, Kind, Operand, OperandReader, Role, Span, error};

use crate::class::Class;

/// A general operand has six bits: these for its mode, and the lowest three for its register.
pub const DEFERRED: u16 = 0o10;
pub const AUTOINCREMENT: u16 = 0o20;
pub const AUTODECREMENT: u16 = 0o40;
pub const INDEX: u16 = 0o60;
pub const PC: u16 = 7;
pub const REGISTER_BITS: u16 = 0o7;
pub const OPERAND_BITS: u16 = 0o77;
/// The lowest bit of an instruction's other operand, above the general one.
pub const UPPER_OPERAND: u16 = 6;
/// How many floating-point accumulators fit that other operand.
pub const SHORT_ACCUMULATORS: u16 = 4;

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
            // A later sweep will know.
            None => Ok(0),
            Some(false) => Err(error(operand.span, "expected a register")
                .help("the registers are r0 to r5, sp and pc; to group an expression, use `[ ]`")),
        }
    }

    pub fn accumulator(&mut self) -> Fallible<u16> {
        let start = self.cursor.peek().span;
        match self.register()? {
            number @ 0..SHORT_ACCUMULATORS => Ok(number),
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
        if !self.cursor.eat(b'*') {
            return self.undeferred();
        }
        if self.cursor.kind() == Kind(b'*') {
            return Err(error(self.cursor.peek().span, "an operand can be deferred only once").help("remove this `*`"));
        }
        let General { bits, word } = self.undeferred()?;
        if bits & DEFERRED != 0 {
            // `(r0)` is deferred already, so `*(r0)` is written as `*0(r0)`.
            return Ok(General::with_word(INDEX | bits, Expr::number(0), self.cursor.previous()));
        }
        Ok(General { bits: bits | DEFERRED, word })
    }

    /// A general operand without a `*`.
    #[inline]
    fn undeferred(&mut self) -> Fallible<General> {
        if self.cursor.kind() == Kind(b'(') {
            let register = self.parenthesized()?;
            let mode = if self.cursor.eat(b'+') { AUTOINCREMENT } else { DEFERRED };
            return Ok(General::alone(mode | register));
        }
        if self.cursor.kind() == Kind(b'-') && self.cursor.kind_at(1) == Kind(b'(') {
            self.cursor.skip(1);
            return Ok(General::alone(AUTODECREMENT | self.parenthesized()?));
        }
        if self.cursor.eat(b'$') {
            let Operand { expr, span, .. } = self.value(Role::Immediate)?;
            return Ok(General::with_word(AUTOINCREMENT | PC, expr, span));
        }
        let operand @ Operand { expr, span, .. } = self.value(Role::Address)?;
        if self.cursor.kind() == Kind(b'(') {
            return Ok(General::with_word(INDEX | self.parenthesized()?, expr, span));
        }
        if self.reader.was_register() == Some(true) {
            return Ok(General::alone(register_number(operand)?));
        }
        Ok(General { bits: INDEX | PC, word: Some(Word { expr, span, is_relative: true }) })
    }
}

impl General {
    fn alone(bits: u16) -> Self {
        Self { bits, word: None }
    }

    fn with_word(bits: u16, expr: Expr, span: Span) -> Self {
        Self { bits, word: Some(Word { expr, span, is_relative: false }) }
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
