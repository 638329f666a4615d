//! Expressions, with vasm's precedence, and the selectors that may stand before an operand.

use wes_core::{
    Assembler, Assertion, BinaryOp, Binding, Cursor, Diagnostic, Expr, Fallible, Field, Kind, Level, Name, Notation,
    Operand, OperandReader, RangeRule, Role, ScopeId, Span, SymbolId, Token, UnaryOp, Width, error,
};

use super::Vasm;
use super::lexer::{MODULO, UNNAMED};
use super::sections::claim_address;
use crate::shared::advice;
use crate::shared::locals::{DOT_NAME, LocalScopes, UnnamedLabels};
use crate::shared::pratt::{Grammar, Grouping, Infix, Nesting, Prefix, gives_truth};

/// The symbols with an address size that the operand being read has named.
#[derive(Clone, Copy, Default)]
struct DeclaredSizes {
    count: u32,
    /// The sum of their sizes.
    bits: u32,
}

/// What `._` stands for in the modifier of `abyte`.
pub struct Placeholder {
    pub value: Expr,
    pub is_used: bool,
}

/// The level of the prefix operators, above every other.
const UNARY: u8 = 11;

pub struct Expressions<'a> {
    options: &'a Vasm,
    pub locals: LocalScopes,
    pub unnamed: UnnamedLabels,
    declared: DeclaredSizes,
    pub placeholder: Option<Placeholder>,
    /// The constant whose value is being read.
    pub defining: Option<SymbolId>,
    /// Constants, each with a symbol that had no value when the constant used it.
    needs: Vec<(SymbolId, SymbolId)>,
}

impl Grammar for Expressions<'_> {
    #[inline]
    fn infix(&self, token: &Token) -> Option<Infix> {
        use BinaryOp::*;
        let (op, level) = match token.kind {
            Kind::SHIFT_LEFT => (ShiftLeft, 10),
            Kind::SHIFT_RIGHT => (ShiftRight, 10),
            Kind(b'&') => (And, 9),
            Kind(b'^' | b'~') => (Xor, 8),
            Kind(b'|' | b'!') => (Or, 7),
            Kind(b'*') => (Multiply, 6),
            Kind(b'/') => (Divide, 6),
            Kind(b'%') | MODULO => (Remainder, 6),
            Kind(b'+') => (Add, 5),
            Kind(b'-') => (Subtract, 5),
            Kind(b'<') => (Less, 4),
            Kind(b'>') => (Greater, 4),
            Kind::LESS_EQUAL => (LessEqual, 4),
            Kind::GREATER_EQUAL => (GreaterEqual, 4),
            Kind::EQUAL | Kind(b'=') => (Equal, 3),
            Kind::NOT_EQUAL => (NotEqual, 3),
            Kind::LOGICAL_AND => (LogicalAnd, 2),
            Kind::LOGICAL_OR => (LogicalOr, 1),
            _ => return None,
        };
        Some(Infix { op, level, grouping: Grouping::Left })
    }

    #[inline]
    fn prefix(&self, token: &Token) -> Option<Prefix> {
        let op = match token.kind {
            Kind(b'+') => None,
            Kind(b'-') => Some(UnaryOp::Negate),
            Kind(b'~') => Some(UnaryOp::Complement),
            Kind(b'!') => Some(UnaryOp::LogicalNot),
            // Only vasm before 2.0 has these inside an expression.
            Kind(b'<' | b'>') => Some(UnaryOp::Bits { from: self.selected_bit(token.kind)?, width: 8 }),
            _ => return None,
        };
        Some(Prefix { op, level: UNARY })
    }

    #[inline(always)]
    fn atom(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Expr> {
        if cursor.kind() == DOT_NAME
            && let Some(placeholder) = &mut self.placeholder
            && asm.names.bytes(cursor.peek().name()) == b"._"
        {
            cursor.skip(1);
            placeholder.is_used = true;
            return Ok(placeholder.value);
        }
        let symbol = match cursor.kind() {
            Kind::NUMBER | Kind::CHARACTER => return Ok(Expr::number(cursor.take().value)),
            Kind::NAME | DOT_NAME => self.symbol(asm, cursor)?.0,
            UNNAMED => {
                let token = cursor.take();
                self.unnamed.find(asm, token.value, token.span)?
            }
            Kind(b'*') => {
                cursor.skip(1);
                claim_address(asm);
                return Ok(asm.address_expr(asm.here()));
            }
            _ => return Err(not_a_value(asm, *cursor)),
        };
        let bits = asm.symbols[symbol].attributes;
        self.declared.bits += bits;
        self.declared.count += u32::from(bits != 0);
        match self.defining {
            _ if nesting.is_skipped => Ok(Expr::number(0)),
            Some(constant) => Ok(self.reference_for(asm, symbol, constant)),
            None => Ok(asm.reference(symbol)),
        }
    }

    #[inline]
    fn unary(&mut self, asm: &mut Assembler, op: UnaryOp, operand: Expr, span: Span) -> Fallible<Expr> {
        let result = asm.exprs.unary(op, operand, span)?;
        // In vasm, true is -1.
        if op == UnaryOp::LogicalNot { asm.exprs.unary(UnaryOp::Negate, result, span) } else { Ok(result) }
    }

    #[inline]
    fn binary(&mut self, asm: &mut Assembler, op: BinaryOp, mut left: Expr, right: Expr, span: Span) -> Fallible<Expr> {
        if op == BinaryOp::ShiftRight && self.options.unsigned_shift {
            left = asm.exprs.unary(UnaryOp::Bits { from: 0, width: asm.cpu.address_bits as u8 }, left, span)?;
        }
        let result = asm.exprs.binary(op, left, right, span)?;
        if gives_truth(op) { asm.exprs.unary(UnaryOp::Negate, result, span) } else { Ok(result) }
    }
}

impl<'a> Expressions<'a> {
    pub fn new(options: &'a Vasm) -> Self {
        Self {
            options,
            locals: LocalScopes::default(),
            unnamed: UnnamedLabels::default(),
            declared: DeclaredSizes::default(),
            placeholder: None,
            defining: None,
            needs: Vec::new(),
        }
    }

    /// vasm minds an undefined symbol only if something needs the constant that uses it.
    fn reference_for(&mut self, asm: &mut Assembler, symbol: SymbolId, constant: SymbolId) -> Expr {
        let was_referenced = asm.symbols[symbol].is_referenced;
        let expr = asm.reference(symbol);
        if expr.as_number().is_none() {
            asm.symbols[symbol].is_referenced = was_referenced;
            self.needs.push((constant, symbol));
        }
        expr
    }

    /// Counts the symbols that used constants need as used.
    pub fn finish(&mut self, asm: &mut Assembler) {
        self.needs.sort_unstable();
        let is_needed = |id: &SymbolId| asm.symbols[*id].is_referenced || asm.symbols[*id].binding != Binding::Local;
        let mut needed: Vec<SymbolId> = self.needs.iter().map(|(constant, _)| *constant).filter(is_needed).collect();
        needed.dedup();
        while let Some(constant) = needed.pop() {
            let first = self.needs.partition_point(|(other, _)| *other < constant);
            for &(_, symbol) in self.needs[first..].iter().take_while(|(other, _)| *other == constant) {
                if !asm.symbols[symbol].is_referenced {
                    asm.symbols[symbol].is_referenced = true;
                    needed.push(symbol);
                }
            }
        }
        self.unnamed.finish(asm);
    }

    #[inline]
    pub fn fold(&self, asm: &mut Assembler, name: Name) -> Name {
        if self.options.ignore_case { asm.names.lowercase(name) } else { name }
    }

    /// Reads `name`, `.local`, `local$` or `name.local`.
    #[inline(always)]
    pub fn symbol_name(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(ScopeId, Name, Span)> {
        let options = self.options;
        let fold = |asm: &mut Assembler, name| if options.ignore_case { asm.names.lowercase(name) } else { name };
        let (mut scope, name, span) = self.locals.read_name(asm, cursor, fold)?;
        if scope == ScopeId::GLOBAL && asm.names.bytes(name).ends_with(b"$") {
            scope = self.locals.current(asm);
        }
        Ok((scope, name, span))
    }

    #[inline(always)]
    pub fn symbol(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(SymbolId, Span)> {
        let (scope, name, span) = self.symbol_name(asm, cursor)?;
        Ok((asm.symbols.mention(scope, name, span), span))
    }

    /// Reads an expression whose value a directive needs at once.
    ///
    /// vasm goes by the sizes that it has guessed so far. If those turn out wrong, so is the value, and that is
    /// an error.
    pub fn number(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(i64, Span)> {
        let (expr, span) = self.expression(asm, cursor)?;
        Ok((guess(asm, expr, span)?, span))
    }

    /// The first bit of the byte that a selector takes, if this is one.
    #[inline]
    fn selected_bit(&self, kind: Kind) -> Option<u8> {
        match kind {
            Kind(b'<') => Some(if self.options.swap_selectors { 8 } else { 0 }),
            Kind(b'>') => Some(if self.options.swap_selectors { 0 } else { 8 }),
            Kind(b'^' | b'`') => Some(16),
            _ => None,
        }
    }

    /// Reads an immediate or a data item, with the selector that applies to all of it.
    #[inline(always)]
    pub fn selected(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<Operand> {
        let first = cursor.peek();
        let mut shift = self.selected_bit(first.kind);
        if matches!(first.kind, Kind(b'<' | b'>')) && has_inner_selector(cursor.rest()) {
            // This is for vasm before 2.0, in which the first selector binds as tightly as the others.
            shift = None;
        }
        if shift.is_some() {
            cursor.skip(1);
        }
        let tokens = cursor.rest();
        let (mut expr, span) = self.expression(asm, cursor)?;
        let rule = match shift {
            Some(from) => {
                expr = asm.exprs.unary(UnaryOp::Bits { from, width: 32 }, expr, first.span)?;
                RangeRule::Truncate
            }
            None if self.options.mask_values => RangeRule::Truncate,
            None if tokens[..tokens.len() - cursor.rest().len()].iter().any(|token| token.is(b'~')) => {
                RangeRule::Complemented
            }
            None => RangeRule::AsField,
        };
        Ok(Operand { expr, span: first.span.to(span), width: Width::ByValue, rule })
    }
}

/// The value of an expression by the sizes guessed so far. A final value that differs is an error.
pub fn guess(asm: &mut Assembler, expr: Expr, span: Span) -> Fallible<i64> {
    if let Some(certain) = asm.number(expr) {
        return Ok(certain);
    }
    let estimate = asm.estimate(expr);
    let value = asm.require_number(estimate, span)?;
    let condition = asm.exprs.binary(BinaryOp::Equal, expr, Expr::number(value), span)?;
    let message = "this value changed after it was used, because an instruction above became shorter; \
                   define that instruction's operand before it";
    asm.assertions.push(Assertion::required(condition, Level::Error, message, span));
    Ok(value)
}

/// Whether `<` or `>` stands where a value is due, further into the item that `tokens` start with.
fn has_inner_selector(tokens: &[Token]) -> bool {
    let mut pairs = tokens.windows(2).take_while(|pair| pair[0].kind != Kind::COMMA);
    pairs.any(|pair| {
        let ends_value =
            matches!(pair[0].kind, Kind::NAME | Kind::NUMBER | Kind::CHARACTER | Kind(b')') | DOT_NAME | UNNAMED);
        matches!(pair[1].kind, Kind(b'<' | b'>')) && !ends_value
    })
}

pub fn range_advice(field: &Field, value: i64, written: &[u8]) -> Option<String> {
    if advice::is_address_in_a_byte(field, value, written) {
        return Some(advice::byte_selectors(field, written));
    }
    advice::binary_digits(field, written, "%")
}

#[cold]
fn not_a_value(asm: &Assembler, cursor: Cursor) -> Box<Diagnostic> {
    let unexpected = cursor.unexpected("a value", &asm.names);
    match cursor.kind() {
        Kind(b'[') => unexpected.help("memory operands have no brackets in this syntax, and `( )` groups"),
        Kind(b'\\') => unexpected.help("a backslash stands for an argument only inside a macro"),
        Kind::STRING => error(cursor.peek().span, "a string of more than one character has no value")
            .help("put it in a `.byte` list, by itself"),
        _ => unexpected,
    }
}

impl OperandReader for Expressions<'_> {
    #[inline]
    fn notation(&self) -> Notation {
        Notation::default()
    }

    #[inline(always)]
    fn operand(&mut self, asm: &mut Assembler, cursor: &mut Cursor, role: Role) -> Fallible<Operand> {
        if matches!(role, Role::Data | Role::Immediate) {
            return self.selected(asm, cursor);
        }
        let first = cursor.peek();
        let mut width = Width::ByValue;
        let mut rule = RangeRule::AsField;
        if role == Role::Address && matches!(first.kind, Kind(b'<' | b'>' | b'!' | b'|')) {
            cursor.skip(1);
            if self.selected_bit(first.kind) == Some(0) {
                width = Width::Forced(8);
                rule = RangeRule::Truncate;
            } else if matches!(first.kind, Kind(b'<' | b'>')) {
                width = Width::Prefers(asm.cpu.address_bits as u8);
            } else {
                width = Width::Prefers(16);
            }
        }
        self.declared = DeclaredSizes::default();
        let (expr, span) = self.expression(asm, cursor)?;
        // One symbol with an address size gives it to the operand. Two are a difference, which goes by its value.
        if width == Width::ByValue && self.declared.count == 1 {
            width = Width::Prefers(self.declared.bits as u8);
        }
        Ok(Operand { expr, span: first.span.to(span), width, rule })
    }
}
