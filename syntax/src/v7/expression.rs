//! Expressions, which have no precedence and so are a fold from left to right, and their values as operands.

use std::rc::Rc;

use wes_core::{
    Assembler, Cursor, Expr, Fallible, Kind, Notation, Operand, OperandReader, RangeRule, Role, Span, SymbolId, Term,
    Token, Width, error,
};

use super::jumps::{JumpSize, Jumps, REACH};
use super::lexer::{BACKWARD, FORWARD};
use super::segments::Segments;
use super::symbols::Symbols;
use super::value::{Operator, Type, Typed};
use super::{Sweep, hints};
use crate::shared::pratt::Nesting;

/// Everything that an expression can see.
pub struct Expressions {
    pub symbols: Symbols,
    pub segments: Segments,
    pub jumps: Rc<Jumps>,
    pub sweep: Sweep,
    /// While the last sweep reads `jbr` or one of its kin: its size.
    pub jump_size: Option<JumpSize>,
    /// The first sweep's value will decide something, and is no mere estimate.
    is_exact: bool,
    /// The last external name that was read.
    external: Option<SymbolId>,
    /// The type of the last operand.
    last_type: Type,
}

/// How a word holds an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    Absolute,
    /// As a distance from the program counter.
    Relative,
}

fn operator(kind: Kind) -> Option<Operator> {
    Some(match kind {
        Kind(b'+') => Operator::Add,
        Kind(b'-') => Operator::Subtract,
        Kind(b'*') => Operator::Multiply,
        Kind(b'/') => Operator::Divide,
        Kind(b'%') => Operator::Remainder,
        Kind(b'&') => Operator::And,
        Kind(b'|') => Operator::Or,
        Kind(b'!') => Operator::AddComplement,
        Kind(b'^') => Operator::Retype,
        Kind::SHIFT_LEFT => Operator::ShiftLeft,
        Kind::SHIFT_RIGHT => Operator::ShiftRight,
        _ => return None,
    })
}

impl Expressions {
    pub fn new(symbols: Symbols, segments: Segments, jumps: Rc<Jumps>) -> Self {
        Self {
            symbols,
            segments,
            jumps,
            sweep: Sweep::Estimate,
            jump_size: None,
            is_exact: false,
            external: None,
            last_type: Type::UNDEFINED,
        }
    }

    #[inline(always)]
    pub fn expression(&mut self, asm: &Assembler, cursor: &mut Cursor) -> Fallible<(Typed, Span)> {
        // Most expressions are one name or number.
        if let [first, rest @ ..] = cursor.rest()
            && matches!(first.kind, Kind::NAME | Kind::NUMBER)
            && rest.first().is_none_or(|next| matches!(next.kind.0, b',' | b'(' | b')'))
        {
            cursor.skip(1);
            let mut value =
                if first.kind == Kind::NAME { self.name(asm, *first)? } else { Typed::absolute(first.value as u16) };
            if self.sweep == Sweep::Emit && value.kind != Type::EXTERNAL {
                value.kind = value.kind.local();
            }
            return Ok((value, first.span));
        }
        let start = cursor.peek().span;
        let value = self.fold(asm, cursor, Nesting::default())?;
        Ok((value, start.to(cursor.previous())))
    }

    /// An expression whose value in the first sweep has to be right.
    pub fn exact_expression(&mut self, asm: &Assembler, cursor: &mut Cursor) -> Fallible<(Typed, Span)> {
        self.is_exact = true;
        let result = self.expression(asm, cursor);
        self.is_exact = false;
        result
    }

    /// expression = { operator | operand }, starting from `0 +`
    fn fold(&mut self, asm: &Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Typed> {
        let mut left = Typed::absolute(0);
        // Two operands side by side are added.
        let mut pending = Operator::Add;
        let mut pending_span = None;
        let mut has_operand = false;
        loop {
            let token = cursor.peek();
            let right = match token.kind {
                Kind::NAME => self.name(asm, token)?,
                Kind::NUMBER | Kind::CHARACTER => Typed::absolute(token.value as u16),
                BACKWARD if self.sweep == Sweep::Estimate && !self.is_exact => {
                    // The original's slip: the label replaces what came before, and its digit is the operand.
                    let label = self.temporary(token)?;
                    left.value = label.value;
                    Typed { value: token.value as u16, ..label }
                }
                BACKWARD | FORWARD => self.temporary(token)?,
                Kind(b'[') => {
                    cursor.skip(1);
                    let inner = self.fold(asm, cursor, nesting.deeper(token.span)?)?;
                    if cursor.kind() != Kind(b']') {
                        return Err(cursor.unexpected("`]`", &asm.names).label(token.span, "to close this"));
                    }
                    inner
                }
                kind => match operator(kind) {
                    Some(_) if pending != Operator::Add => return Err(hints::two_operators(token.span)),
                    Some(next) => {
                        pending = next;
                        pending_span = Some(cursor.take().span);
                        continue;
                    }
                    None if has_operand => return Ok(left),
                    None => return Err(hints::no_expression(cursor, &asm.names)),
                },
            };
            cursor.skip(1);
            left = self.combine(left, pending, right, pending_span.unwrap_or(token.span))?;
            pending = Operator::Add;
            pending_span = None;
            has_operand = true;
        }
    }

    #[inline]
    fn combine(&self, left: Typed, operator: Operator, right: Typed, span: Span) -> Fallible<Typed> {
        let kind = match (operator, self.sweep) {
            (Operator::Retype, _) => right.kind,
            (_, Sweep::Emit) => (left.kind.strictly(operator, right.kind))
                .ok_or_else(|| hints::not_relocatable(left.kind, right.kind, span))?,
            _ => left.kind.loosely(operator, right.kind),
        };
        match operator.apply(left.value, right.value) {
            Err(why) if self.sweep == Sweep::Emit || (self.is_exact && kind.local() != Type::UNDEFINED) => {
                Err(error(span, why).help("check the value on the right"))
            }
            value => Ok(Typed { kind, value: value.unwrap_or(0) }),
        }
    }

    #[inline(always)]
    fn name(&mut self, asm: &Assembler, token: Token) -> Fallible<Typed> {
        if token.name() == self.symbols.dot {
            return Ok(self.segments.dot());
        }
        let slot = self.symbols.slot(token.name());
        let value = slot.value;
        if value.kind == Type::EXTERNAL {
            self.external = Some(slot.symbol);
            return Ok(Typed { value: 0, ..value });
        }
        match self.sweep {
            Sweep::Estimate if self.is_exact => return Ok(Typed { value: slot.exact, ..value }),
            Sweep::Emit if value.kind == Type::UNDEFINED || value.kind.is_estimate() => {
                return Err(hints::undefined(&mut self.symbols, &asm.names, token));
            }
            Sweep::Emit if !slot.is_set && !slot.is_keyword() => slot.early_use = Some(token.span),
            _ => {}
        }
        Ok(value)
    }

    fn temporary(&self, token: Token) -> Fallible<Typed> {
        let labels = &self.symbols.temporaries[token.value as usize];
        let is_forward = token.kind == FORWARD;
        let index = if is_forward { labels.passed } else { labels.passed.wrapping_sub(1) };
        match labels.labels.get(index) {
            Some(&label) => Ok(label),
            None if is_forward && self.sweep == Sweep::Estimate => Ok(Typed::default()),
            None => {
                let digit = token.value;
                let way = if is_forward { "after" } else { "before" };
                Err(error(token.span, format!("there is no label `{digit}:` {way} this"))
                    .help(format!("`{digit}b` looks backward and `{digit}f` forward")))
            }
        }
    }

    /// A value as a word holds it. `..` moves every address, and so is taken off a distance to a fixed one.
    #[inline]
    pub fn word(&mut self, value: Typed, addressing: Addressing) -> Expr {
        let moved = self.symbols.slot(self.symbols.relocation).value.value.wrapping_sub(self.segments.load_address);
        match (self.external, value.kind.segment()) {
            (Some(symbol), _) if value.kind == Type::EXTERNAL => Expr::symbol(symbol).plus(value.value.into()),
            (_, Some(_)) if addressing == Addressing::Absolute => self.segments.expr(value).plus(moved.into()),
            (_, None) if addressing == Addressing::Relative => Expr::number(value.value.wrapping_sub(moved).into()),
            _ => self.segments.expr(value),
        }
    }

    /// A branch's target, by its distance from the end of the current section.
    fn target(&self, asm: &Assembler, value: Typed) -> Expr {
        let here = asm.address(asm.here());
        let term = if here.as_absolute().is_some() { Term::None } else { Term::Section(asm.current_section()) };
        Expr { term, addend: here.offset + i64::from(self.distance(value)) }
    }

    fn distance(&self, target: Typed) -> i16 {
        target.value.wrapping_sub(self.segments.dot().value).cast_signed()
    }

    fn branch(&mut self, asm: &Assembler, value: Typed, span: Span) -> Fallible<Expr> {
        let segment = self.segments.dot().kind;
        Ok(match self.sweep {
            // The original's estimate does not see that a global label is in this segment.
            Sweep::Estimate if value.kind != segment => Expr::number(0),
            Sweep::Emit if self.jump_size == Some(JumpSize::Long) => self.word(value, Addressing::Absolute),
            Sweep::Emit if value.kind.local() != segment => {
                return Err(hints::branch_away(value.kind, self.jump_size, span));
            }
            Sweep::Emit if self.jump_size == Some(JumpSize::Short) && !REACH.contains(&self.distance(value)) => {
                return Err(hints::jump_misjudged(span));
            }
            _ => self.target(asm, value),
        })
    }
}

impl OperandReader for Expressions {
    fn notation(&self) -> Notation {
        Notation { case_sensitive: true, ..Notation::default() }
    }

    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, role: Role) -> Fallible<Operand> {
        let (value, span) = self.expression(asm, cursor)?;
        self.last_type = value.kind.local();
        let expr = match role {
            Role::Branch => self.branch(asm, value, span)?,
            Role::Address if self.was_register() == Some(true) => Expr::number(value.value.into()),
            _ if self.sweep != Sweep::Emit => Expr::number(0),
            Role::Address if cursor.kind() != Kind(b'(') => self.word(value, Addressing::Relative),
            _ => self.word(value, Addressing::Absolute),
        };
        Ok(Operand { expr, span, width: Width::ByValue, rule: RangeRule::Truncate })
    }

    #[inline]
    fn was_register(&self) -> Option<bool> {
        if self.last_type == Type::UNDEFINED && self.sweep != Sweep::Emit {
            return None;
        }
        Some(self.last_type == Type::REGISTER)
    }
}
