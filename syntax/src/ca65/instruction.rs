//! Instructions. An operand's width is decided here, once, from the address size of its expression.

use wes_core::{
    Assembler, Cursor, Diagnostic, Expr, Fallible, Kind, Level, Mnemonic, Notation, Operand, OperandReader, RangeRule,
    Role, Span, SymbolId, Term, Token, Width, error,
};

use super::Reader;
use super::expression::Context;
use super::lexer::SIZE_PREFIX;
use super::scopes::Flag;
use super::settings::Feature;
use super::sizes::{Size, Student};
use super::systems::Processor;

/// Marks an address whose bank the linker drops if it goes into 16 bits. Every other value is read as unsigned.
pub const BANK_MAY_DROP: RangeRule = RangeRule::AsField;

/// How ca65 treats a mnemonic differently from most.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Quirk {
    #[default]
    None,
    /// It has no addressing modes, so a `(` at the start only groups.
    Expressions,
    /// Likewise, and ca65 emits each operand, of this many bytes, before it reads the next. So `*` moves on.
    Piecemeal(u8),
    /// It takes 24 bits only with `long_jsr_jmp_rts`.
    Jump,
    /// `.smart` may make it `rtl`.
    Return,
    /// `.smart` follows what it does to the register widths: whether it widens them.
    Status(bool),
    /// It has a form for the zero page indexed by Y.
    ZeroPageY,
}

impl Quirk {
    pub fn of(mnemonic: &str) -> Quirk {
        match mnemonic {
            "jmp" | "jsr" => Quirk::Jump,
            "rts" => Quirk::Return,
            "rep" | "sep" => Quirk::Status(mnemonic == "rep"),
            "ldx" | "stx" | "lax" => Quirk::ZeroPageY,
            "bit" | "bitq" | "brk" => Quirk::None,
            "per" => Quirk::Expressions,
            "mvn" | "mvp" => Quirk::Piecemeal(0),
            "tai" | "tdd" | "tia" | "tii" | "tin" => Quirk::Piecemeal(2),
            _ if mnemonic.starts_with("bbr") || mnemonic.starts_with("bbs") => Quirk::Piecemeal(1),
            _ if mnemonic.starts_with('b') || mnemonic.starts_with("lb") => Quirk::Expressions,
            _ => Quirk::None,
        }
    }
}

/// What passes between an instruction and the reading of its operands.
#[derive(Clone, Copy, Default)]
pub struct OperandState {
    quirk: Quirk,
    /// The operand starts with a bracket; and whether that bracket holds a bare pointer, which is in bank 0.
    is_indirect: bool,
    is_plain_pointer: bool,
    /// How far `*` is from the start of the instruction.
    pub bytes_before: u8,
    /// How many operands of a [`Quirk::Piecemeal`] instruction have been read.
    pieces: u8,
    last_value: Option<Expr>,
    /// The operand, if it is a direct address with no size prefix.
    plain_address: Option<Expr>,
    /// A symbol that was taken for absolute because it has no size yet.
    guess: Option<(SymbolId, Span)>,
}

impl OperandReader for Context<'_> {
    #[inline]
    fn notation(&self) -> Notation {
        Notation::default()
    }

    #[inline(always)]
    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, role: Role) -> Fallible<Operand> {
        let forced = (role == Role::Address && cursor.kind() == SIZE_PREFIX).then(|| cursor.take().value as u8);
        let (mut expr, span) = match self.operand.quirk {
            Quirk::Piecemeal(bytes) => self.piecemeal_value(asm, cursor, bytes)?,
            _ => self.value(asm, cursor)?,
        };
        self.operand.last_value = Some(expr);
        if self.cpus.is_described {
            return Ok(Operand {
                expr,
                span,
                width: forced.map_or(Width::ByValue, Width::Forced),
                rule: RangeRule::AsField,
            });
        }
        let mut width = Width::ByValue;
        let mut rule = RangeRule::Unsigned;
        match role {
            Role::Address => {
                width = self.address_width(asm, expr, forced, span)?;
                if forced.is_none() && !self.operand.is_indirect {
                    self.operand.plain_address = Some(expr);
                }
                if self.cpus.current == Processor::W65816 && !self.operand.is_plain_pointer {
                    rule = BANK_MAY_DROP;
                }
            }
            Role::Immediate if self.has(Feature::ForceRange) => rule = RangeRule::Truncate,
            _ => {}
        }
        let is_one_byte =
            role == Role::Immediate && !self.cpus.has_wide_accumulator || self.operand.is_indirect || forced == Some(8);
        if let Some(number) = expr.as_number().filter(|&number| number as u64 > if is_one_byte { 0xff } else { 0xffff })
        {
            expr = self.traceable(asm, number);
        }
        Ok(Operand { expr, span, width, rule })
    }
}

impl Context<'_> {
    #[inline(never)]
    fn piecemeal_value(&mut self, asm: &mut Assembler, cursor: &mut Cursor, bytes: u8) -> Fallible<(Expr, Span)> {
        // For `bbr` and `bbs`, that is the middle of the instruction.
        if let [star] = cursor.rest()
            && star.is(b'*')
            && bytes == 1
            && self.operand.pieces == 1
        {
            return Err(error(star.span, "as in ca65, `*` here is the instruction's own third byte")
                .help("to wait at this instruction, put a label on it and branch to that"));
        }
        self.operand.bytes_before = 1 + self.operand.pieces * bytes;
        let value = self.value(asm, cursor);
        (self.operand.bytes_before, self.operand.pieces) = (0, self.operand.pieces + 1);
        value
    }

    #[inline]
    fn address_width(&mut self, asm: &Assembler, expr: Expr, forced: Option<u8>, span: Span) -> Fallible<Width> {
        let size = match (forced, expr.as_number()) {
            (Some(bits), _) => Size(bits / 8),
            (_, Some(number)) => Size::of_value(number).min(Size::FAR),
            _ => Student::new(asm, &self.scopes).size(expr).0,
        };
        if size == Size::FAR && self.operand.quirk == Quirk::Jump && !self.has(Feature::LongJsrJmpRts) {
            return Err(error(span, "this address has 24 bits, and the instruction takes 16")
                .help("on a 65816, write `jsl` or `jml`, or let `.feature long_jsr_jmp_rts` choose them"));
        }
        if let (Size::UNKNOWN, Term::Symbol(symbol)) = (size, expr.term)
            && !asm.symbols[symbol].is_defined()
        {
            self.operand.guess = Some((symbol, span));
        }
        Ok(match size {
            _ if forced.is_some() => Width::Forced(size.0 * 8),
            // This size comes from a negative constant, and rules out no form.
            Size::LONG => Width::Prefers(8),
            _ => Width::Prefers(size.or(Size::ABSOLUTE).0 * 8),
        })
    }
}

impl Reader<'_> {
    #[inline]
    pub(super) fn instruction(
        &mut self,
        mut mnemonic: Mnemonic,
        quirk: Quirk,
        span: Span,
        cursor: &mut Cursor,
    ) -> Fallible {
        let written = cursor.rest();
        cursor.skip(written.len());
        self.context.operand = OperandState { quirk, ..OperandState::default() };
        let tokens = if matches!(written.first(), Some(first) if first.is(b'(') || first.is(b'['))
            && !self.context.cpus.is_described
        {
            bracketed_operands(&mut self.context, &self.asm, written, &mut self.respelled)?
        } else {
            written
        };
        let Some(encoder) = &mut self.encoders[self.context.cpus.current as usize] else { return Ok(()) };
        if quirk == Quirk::Return && self.is_smart && self.context.has(Feature::LongJsrJmpRts) {
            let is_far =
                self.context.scopes.block(self.context.scopes.current).is_some_and(|block| block.size == Size::FAR);
            mnemonic = encoder.lookup(b"rtl").filter(|_| is_far).unwrap_or(mnemonic);
        }
        let assertions = self.asm.assertions.len();
        encoder.instruction(&mut self.asm, mnemonic, span, &mut Cursor::new(tokens, span), &mut self.context)?;
        // The only check that an encoder adds with an instruction is for `jmp ($xxFF)`, which ca65 refuses.
        if self.context.settings.relax_checks {
            self.asm.assertions.truncate(assertions);
        }
        self.asm.assertions[assertions..].iter_mut().for_each(|assertion| assertion.level = Level::Error);

        let OperandState { guess, is_indirect, .. } = self.context.operand;
        if let Some((symbol, span)) = guess.filter(|_| !is_indirect && matches!(quirk, Quirk::None | Quirk::ZeroPageY))
        {
            let is_y = |token: &Token| {
                token.kind == Kind::NAME && matches!(self.asm.names.bytes(token.name()), b"y" | b"Y" | b"s" | b"S")
            };
            let state = self.context.scopes.state_mut(symbol);
            if !state.has(Flag::Guessed) && (quirk == Quirk::ZeroPageY || !tokens.last().is_some_and(is_y)) {
                state.set(Flag::Guessed, true);
                self.guesses.push((symbol, span));
            }
        }
        if let Some(value @ Expr { term: Term::Node(_), .. }) = self.context.operand.plain_address {
            self.note_byte_as_address(mnemonic, value, written);
        }
        match quirk {
            Quirk::Status(widens) if self.is_smart => self.follow_status(widens, span),
            _ => Ok(()),
        }
    }

    fn follow_status(&mut self, widens: bool, span: Span) -> Fallible {
        let Some(bits) = self.context.operand.last_value.and_then(|expr| self.context.known(&self.asm, expr)) else {
            return Err(error(span, "`.smart` cannot follow this, because its operand has no value here")
                .help("state the widths with `.a8`, `.a16`, `.i8` and `.i16`, or write `::name` for an outer constant")
                .warning());
        };
        for (bit, directives) in [(0x20, ["a8", "a16"]), (0x10, ["i8", "i16"])] {
            if bits & bit != 0 {
                self.set_width(directives[usize::from(widens)], span)?;
            }
        }
        Ok(())
    }
}

/// Operands that start with a bracket, as the CPU's table spells them.
fn bracketed_operands<'t>(
    context: &mut Context,
    asm: &Assembler,
    tokens: &'t [Token],
    respelled: &'t mut Vec<Token>,
) -> Fallible<&'t [Token]> {
    let first = tokens[0];
    let uses_square = context.has(Feature::BracketAsIndirect);
    respelled.clear();
    if first.is(b'(') && (uses_square || matches!(context.operand.quirk, Quirk::Expressions | Quirk::Piecemeal(_))) {
        // A plus sign keeps the parenthesis from being taken for an addressing mode.
        respelled.push(Token { kind: Kind(b'+'), ..first });
        respelled.extend_from_slice(tokens);
        return Ok(respelled);
    }
    let mut depth = 0;
    let closer = tokens.iter().position(|token| {
        depth += i32::from(token.is(b'(') || token.is(b'[')) - i32::from(token.is(b')') || token.is(b']'));
        depth == 0
    });
    let (inside, after) = tokens.split_at(closer.map_or(tokens.len(), |closer| closer + 1));
    let is_x = |token: &Token| token.kind == Kind::NAME && matches!(asm.names.bytes(token.name()), b"x" | b"X");
    if after.first().is_some_and(|next| !next.is(b',')) || after.last().is_some_and(is_x) {
        return Err(starts_like_indirection(first.span));
    }
    context.operand.is_indirect = true;
    context.operand.is_plain_pointer = !inside.iter().any(|token| token.is(b','));
    if !uses_square {
        return Ok(tokens);
    }
    respelled.extend(tokens.iter().map(|&token| match token.kind.0 {
        b'[' => Token { kind: Kind(b'('), ..token },
        b']' => Token { kind: Kind(b')'), ..token },
        _ => token,
    }));
    Ok(respelled)
}

#[cold]
fn starts_like_indirection(span: Span) -> Box<Diagnostic> {
    error(span, "an operand that starts with a bracket is indirect, and this one is no indirect mode")
        .help("if the parentheses only group, put `+` before them")
}
