//! Expressions, and which of them GNU as knows to be numbers while it reads.
//!
//! That matters because an instruction whose operand is not yet a number stays wide. The difference of two labels is
//! a number only if they are in one *run*: no alignment and no instruction that might have relaxed lies between them.

use std::rc::Rc;

use wes_core::{
    Assembler, Base, BinaryOp, Binding, Cursor, Expr, Fallible, Id, Kind, Name, NameMap, Notation, Operand,
    OperandReader, RangeRule, Role, Span, SymbolId, Token, UnaryOp, Width, error, limits,
};
use wes_elf::{label_behind, named_symbol, temporary_symbol};

use super::lexer::{BACKWARD, EXCLUSIVE_OR, FORWARD};
use crate::shared::pratt::{Grammar, Grouping, Infix, Nesting, Prefix, gives_truth, parse};

/// Stands for `a ! b`, which is `a | ~b`.
const OR_NOT: BinaryOp = BinaryOp::LogicalXor;
/// The level of the prefix operators, above every other.
const UNARY: u8 = 7;
/// Each token of an `.eqv` formula costs as much work as reading this many tokens.
const FORMULA_TOKEN_WORK: u64 = 4;
/// The lists of runs grow by this many at a time.
const RUNS_AHEAD: usize = 64;

/// The labels that one number names.
#[derive(Clone, Copy, Default)]
struct Numbered {
    last: Option<SymbolId>,
    next: Option<SymbolId>,
}

#[derive(Default)]
pub struct Expressions {
    pub dot: Name,
    numbered: NameMap<Numbered>,
    /// The number of each label's run, by symbol.
    label_runs: Vec<u32>,
    /// The number of the run that each section has reached.
    section_runs: Vec<u32>,
    /// The expressions of `.eqv`, which are read again at each use.
    formulas: Vec<Rc<[Token]>>,
    formula_of: NameMap<u32>,
    formula_work: u64,
    /// The value is needed at once, so an undefined symbol equals only itself.
    is_testing: bool,
}

#[inline]
fn slot(values: &mut Vec<u32>, index: usize) -> &mut u32 {
    if values.len() <= index {
        values.resize(index + RUNS_AHEAD, 0);
    }
    &mut values[index]
}

/// Reads a symbol's name, which may be in quotes.
#[inline]
pub fn read_symbol(asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(SymbolId, Span)> {
    if !matches!(cursor.kind(), Kind::NAME | Kind::STRING) {
        return Err(cursor.unexpected("a symbol's name", &asm.names));
    }
    let token = cursor.take();
    Ok((named_symbol(asm, token.name(), token.span), token.span))
}

impl Expressions {
    pub fn new(asm: &mut Assembler) -> Self {
        Self { dot: asm.names.intern(b"."), ..Self::default() }
    }

    #[inline]
    pub fn end_run(&mut self, asm: &Assembler) {
        *slot(&mut self.section_runs, asm.current_section().index()) += 1;
    }

    /// Remembers the run of a label that has just been defined.
    #[inline]
    pub fn note_label(&mut self, asm: &Assembler, label: SymbolId) {
        let run = *slot(&mut self.section_runs, asm.current_section().index());
        *slot(&mut self.label_runs, label.index()) = run;
    }

    /// The symbol for a label such as `1:`, which is about to be defined.
    pub fn next_numbered(&mut self, asm: &mut Assembler, digits: Name, span: Span) -> SymbolId {
        let awaited = self.numbered.get(digits).unwrap_or_default().next;
        let id = awaited.unwrap_or_else(|| temporary_symbol(asm, digits, span));
        self.numbered.insert(digits, Numbered { last: Some(id), next: None });
        id
    }

    pub fn define_formula(&mut self, name: Name, tokens: &[Token]) {
        self.formula_of.insert(name, self.formulas.len() as u32);
        self.formulas.push(tokens.into());
    }

    /// Reads an expression whose value is needed at once.
    #[inline]
    pub fn number(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(i64, Span)> {
        self.is_testing = true;
        let read = self.expression(asm, cursor);
        self.is_testing = false;
        let (expr, span) = read?;
        match expr.as_number() {
            Some(value) => Ok((value, span)),
            None => Ok((asm.number_now(expr, span)?, span)),
        }
    }

    /// As [`Expressions::number`], for one that must be from 0 to what the type holds. `what` names it.
    #[inline]
    pub fn count<T: TryFrom<u64>>(&mut self, asm: &mut Assembler, cursor: &mut Cursor, what: &str) -> Fallible<T> {
        let (value, span) = self.number(asm, cursor)?;
        let count = u64::try_from(value).ok().and_then(|value| T::try_from(value).ok());
        count.ok_or_else(|| error(span, format!("{what} cannot be {value}")))
    }

    /// Reports references to numbered labels that never came.
    pub fn finish(&self, asm: &mut Assembler) {
        for (digits, labels) in self.numbered.iter() {
            let Some(id) = labels.next else { continue };
            let digits = asm.names.show(digits);
            let span = asm.symbols[id].span;
            let missing = error(span, format!("there is no label `{digits}:` after this"));
            asm.diagnostics.push(missing.help(format!("add one, or write `{digits}b` for one before it")).fatal());
        }
    }

    #[inline(never)]
    fn unusual_atom(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Expr> {
        let Token { kind, span, .. } = cursor.peek();
        let name = cursor.peek().name();
        let id = match (kind, self.formula_of.get(name)) {
            (Kind::NAME, _) if name == self.dot => {
                let id = temporary_symbol(asm, name, span);
                asm.define_label(id, span)?;
                self.note_label(asm, id);
                id
            }
            (Kind::NAME | Kind::STRING, Some(formula)) => {
                let tokens = self.formulas[formula as usize].clone();
                self.formula_work += FORMULA_TOKEN_WORK * tokens.len() as u64;
                if self.formula_work > limits::EXPANSION_WORK {
                    return Err(error(span, "the symbols of `.eqv` pass the limit on expansion").fatal());
                }
                cursor.skip(1);
                return parse(self, asm, &mut Cursor::new(&tokens, span), 0, nesting.deeper(span)?);
            }
            (Kind::NAME | Kind::STRING, None) => named_symbol(asm, name, span),
            (BACKWARD, _) => self.numbered.get(name).and_then(|labels| labels.last).ok_or_else(|| {
                let digits = asm.names.show(name);
                error(span, format!("there is no label `{digits}:` before this"))
                    .help(format!("add one, or write `{digits}f` for one after it"))
            })?,
            (FORWARD, _) => {
                let mut labels = self.numbered.get(name).unwrap_or_default();
                let id = *labels.next.get_or_insert_with(|| temporary_symbol(asm, name, span));
                self.numbered.insert(name, labels);
                id
            }
            (Kind::FLOAT, _) => {
                return Err(error(span, "a floating-point number cannot stand here").help("`.float` emits one"));
            }
            _ => return Err(cursor.unexpected("a value", &asm.names)),
        };
        cursor.skip(1);
        Ok(asm.reference(id))
    }

    /// In a comparison, true is -1.
    fn compare(&self, asm: &mut Assembler, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Fallible<Expr> {
        if self.is_testing
            && matches!(op, BinaryOp::Equal | BinaryOp::NotEqual)
            && let (Ok(left), Ok(right)) = (asm.value(left), asm.value(right))
            && matches!((left.base, right.base), (Base::Symbol(_), _) | (_, Base::Symbol(_)))
        {
            let holds = if op == BinaryOp::Equal { left == right } else { left != right };
            return Ok(Expr::number(-i64::from(holds)));
        }
        let holds = asm.exprs.binary(op, left, right, span)?;
        asm.exprs.unary(UnaryOp::Negate, holds, span)
    }

    /// `left - right`, if GNU as knows that to be a number already.
    #[inline]
    fn distance(&self, asm: &Assembler, left: Expr, right: Expr) -> Option<i64> {
        if left.term == right.term {
            return Some(left.addend.wrapping_sub(right.addend));
        }
        let to = label_behind(asm, left)?;
        let from = label_behind(asm, right)?;
        let end = asm.address(to.location).plus(to.addend);
        let start = asm.address(from.location).plus(from.addend);
        let is_fixed = end.base == start.base
            && self.label_runs.get(to.symbol.index()) == self.label_runs.get(from.symbol.index())
            && [to.symbol, from.symbol].iter().all(|&id| asm.symbols[id].binding != Binding::Weak);
        if is_fixed { Some(end.offset.wrapping_sub(start.offset)) } else { None }
    }
}

impl Grammar for Expressions {
    #[inline]
    fn infix(&self, token: &Token) -> Option<Infix> {
        use BinaryOp::*;
        let (op, level) = match token.kind {
            Kind(b'*') => (Multiply, 6),
            Kind(b'/') => (Divide, 6),
            Kind(b'%') => (Remainder, 6),
            Kind::SHIFT_LEFT => (ShiftLeft, 6),
            Kind::SHIFT_RIGHT => (LogicalShiftRight, 6),
            Kind(b'|') => (Or, 5),
            Kind(b'&') => (And, 5),
            Kind(b'^') | EXCLUSIVE_OR => (Xor, 5),
            Kind(b'!') => (OR_NOT, 5),
            Kind(b'+') => (Add, 4),
            Kind(b'-') => (Subtract, 4),
            Kind::EQUAL => (Equal, 3),
            Kind::NOT_EQUAL => (NotEqual, 3),
            Kind(b'<') => (Less, 3),
            Kind(b'>') => (Greater, 3),
            Kind::LESS_EQUAL => (LessEqual, 3),
            Kind::GREATER_EQUAL => (GreaterEqual, 3),
            Kind::LOGICAL_AND => (LogicalAnd, 2),
            Kind::LOGICAL_OR => (LogicalOr, 1),
            _ => return None,
        };
        Some(Infix { op, level, grouping: Grouping::Left })
    }

    #[inline]
    fn prefix(&self, token: &Token) -> Option<Prefix> {
        let op = match token.kind {
            Kind(b'-') => Some(UnaryOp::Negate),
            Kind(b'~') => Some(UnaryOp::Complement),
            Kind(b'!') | EXCLUSIVE_OR => Some(UnaryOp::LogicalNot),
            Kind(b'+') => None,
            _ => return None,
        };
        Some(Prefix { op, level: UNARY })
    }

    #[inline(always)]
    fn atom(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Expr> {
        match cursor.peek() {
            Token { kind: Kind::NUMBER, .. } => Ok(Expr::number(cursor.take().value)),
            token if token.kind == Kind::NAME && token.name() != self.dot && self.formulas.is_empty() => {
                let id = named_symbol(asm, cursor.take().name(), token.span);
                Ok(asm.reference(id))
            }
            _ => self.unusual_atom(asm, cursor, nesting),
        }
    }

    fn unary(&mut self, asm: &mut Assembler, op: UnaryOp, operand: Expr, span: Span) -> Fallible<Expr> {
        let once = asm.exprs.unary(op, operand, span)?;
        // Before a value, `!!` is `!` twice.
        if span.end - span.start == 2 { asm.exprs.unary(op, once, span) } else { Ok(once) }
    }

    #[inline]
    fn binary(&mut self, asm: &mut Assembler, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Fallible<Expr> {
        match op {
            BinaryOp::Subtract => match self.distance(asm, left, right) {
                Some(distance) => Ok(Expr::number(distance)),
                None => asm.exprs.binary(op, left, right, span),
            },
            OR_NOT => {
                let inverted = asm.exprs.unary(UnaryOp::Complement, right, span)?;
                asm.exprs.binary(BinaryOp::Or, left, inverted, span)
            }
            _ if !gives_truth(op) || matches!(op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr) => {
                asm.exprs.binary(op, left, right, span)
            }
            _ => self.compare(asm, op, left, right, span),
        }
    }
}

impl OperandReader for Expressions {
    fn notation(&self) -> Notation {
        Notation::default()
    }

    #[inline]
    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, _: Role) -> Fallible<Operand> {
        let (expr, span) = self.expression(asm, cursor)?;
        Ok(Operand { expr, span, width: Width::ByValue, rule: RangeRule::AsField })
    }
}
