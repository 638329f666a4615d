//! Expressions, and the state that they can see.

use wes_core::annex::{DebugNotes, LinkRequests};
use wes_core::{
    Assembler, Base, BinaryOp, Cursor, Diagnostic, Expr, Fallible, Kind, Name, NameMap, Node, Span, SymbolId, Term,
    Token, UnaryOp, Unit, Value, error,
};

use super::cpu::{Cpus, Word};
use super::instruction::OperandState;
use super::keywords::Keyword;
use super::lexer::{CHEAP, KEYWORD, LOGICAL_XOR, Lexer, MODULO, PATH, SIZE_PREFIX, UNKNOWN_KEYWORD, UNNAMED};
use super::scopes::{Flag, Scopes, SymbolPath};
use super::settings::{Feature, Settings};
use super::sizes::{Size, SizeAnalyzer};
use crate::shared::charmap::Charmap;
use crate::shared::locals::UnnamedLabels;
use crate::shared::pratt::{Grammar, Grouping, Infix, Nesting, Prefix, parse};

/// All that an expression may ask about.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub lexer: Lexer,
    pub scopes: Scopes,
    pub unnamed: UnnamedLabels,
    pub charmap: Charmap,
    pub cpus: Cpus,
    /// For each macro and each `.define`, its place among the definitions.
    pub macros: NameMap<u32>,
    pub defines: NameMap<u32>,
    pub requests: LinkRequests,
    pub notes: DebugNotes,
    pub wants_debug_info: bool,
    pub operand: OperandState,
    /// Of the constants that the last expression named, the one that is furthest from fitting a byte.
    largest_constant: Option<(SymbolId, i64)>,
}

// The levels of precedence, loosest first.
const LOGICAL_OR: u8 = 1;
const LOGICAL_AND: u8 = 2;
const COMPARISON: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const UNARY: u8 = 6;

impl Grammar for Context<'_> {
    #[inline]
    fn infix(&self, token: &Token) -> Option<Infix> {
        use BinaryOp::*;
        let (op, level) = match token.kind {
            Kind(b'*') => (Multiply, PRODUCT),
            Kind(b'/') => (Divide, PRODUCT),
            MODULO => (Remainder, PRODUCT),
            Kind(b'&') => (And, PRODUCT),
            Kind(b'^') => (Xor, PRODUCT),
            Kind::SHIFT_LEFT => (ShiftLeft, PRODUCT),
            Kind::SHIFT_RIGHT => (LogicalShiftRight, PRODUCT),
            Kind(b'+') => (Add, SUM),
            Kind(b'-') => (Subtract, SUM),
            Kind(b'|') => (Or, SUM),
            Kind(b'=') => (Equal, COMPARISON),
            Kind::NOT_EQUAL => (NotEqual, COMPARISON),
            Kind(b'<') => (Less, COMPARISON),
            Kind(b'>') => (Greater, COMPARISON),
            Kind::LESS_EQUAL => (LessEqual, COMPARISON),
            Kind::GREATER_EQUAL => (GreaterEqual, COMPARISON),
            Kind::LOGICAL_AND => (LogicalAnd, LOGICAL_AND),
            LOGICAL_XOR => (LogicalXor, LOGICAL_AND),
            Kind::LOGICAL_OR => (LogicalOr, LOGICAL_OR),
            _ => return None,
        };
        Some(Infix { op, level, grouping: Grouping::Left })
    }

    #[inline]
    fn prefix(&self, token: &Token) -> Option<Prefix> {
        let op = match token.kind.0 {
            b'+' => None,
            b'-' => Some(UnaryOp::Negate),
            b'~' => Some(UnaryOp::Complement),
            b'<' => Some(UnaryOp::Bits { from: 0, width: 8 }),
            b'>' => Some(UnaryOp::Bits { from: 8, width: 8 }),
            b'^' => Some(UnaryOp::Bits { from: 16, width: 8 }),
            b'!' => return Some(Prefix { op: Some(UnaryOp::LogicalNot), level: LOGICAL_OR }),
            _ => return None,
        };
        Some(Prefix { op, level: UNARY })
    }

    #[inline]
    fn binary(&mut self, asm: &mut Assembler, op: BinaryOp, left: Expr, mut right: Expr, span: Span) -> Fallible<Expr> {
        if matches!(op, BinaryOp::ShiftLeft | BinaryOp::LogicalShiftRight)
            && right.as_number().is_some_and(|count| count < 0)
        {
            // ca65 takes the count as unsigned, so every bit is shifted out.
            right = Expr::number(i64::BITS.into());
        }
        let folded = asm.exprs.binary(op, left, right, span)?;
        // An address has the size of its widest part, so `zp + $100 - $100` must not become `zp`.
        let hides_size = folded.term != Term::None
            && (left.term == folded.term || right.term == folded.term)
            && Size::of_addend(folded) != Size::of_addend(left).max(Size::of_addend(right));
        if hides_size {
            return Ok(asm.exprs.node(Node::Binary(op, left, right, span)));
        }
        Ok(folded)
    }

    #[inline(always)]
    fn atom(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Expr> {
        match cursor.kind() {
            Kind::NUMBER => Ok(Expr::number(cursor.take().value)),
            Kind::NAME | CHEAP | PATH => self.reference(asm, cursor),
            _ => self.other_atom(asm, cursor, nesting),
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(settings: &'a Settings, cpus: Cpus, unit: &Unit) -> Self {
        Self {
            settings,
            lexer: Lexer::new(settings),
            scopes: Scopes::default(),
            unnamed: UnnamedLabels::default(),
            charmap: settings.system.map_or_else(Charmap::default, |system| (system.charmap)()),
            cpus,
            macros: NameMap::default(),
            defines: NameMap::default(),
            requests: LinkRequests::default(),
            notes: DebugNotes::default(),
            wants_debug_info: unit.debug_info,
            operand: OperandState::default(),
            largest_constant: None,
        }
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.lexer.features.has(feature)
    }

    /// Reads a symbol's name and finds or adds the symbol.
    #[inline(always)]
    pub fn symbol(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(SymbolId, Span)> {
        let path @ SymbolPath { name, span, .. } = self.scopes.path(asm, cursor)?;
        if let Some(Word::Register) = self.cpus.known_word(name) {
            return Err(reserved(asm, name, span));
        }
        Ok((self.scopes.mention(asm, path), span))
    }

    #[inline(always)]
    fn reference(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<Expr> {
        let (id, span) = self.symbol(asm, cursor)?;
        if self.wants_debug_info {
            self.notes.references.push((id, span));
        }
        let expr = self.scopes.reference(asm, id);
        if let Some(value) = expr.as_number()
            && self.largest_constant.is_none_or(|(_, largest)| value as u64 > largest as u64)
        {
            self.largest_constant = Some((id, value));
        }
        Ok(expr)
    }

    fn other_atom(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<Expr> {
        let before = *cursor;
        let token = cursor.take();
        match (token.kind, Keyword::of(&token)) {
            (Kind::CHARACTER, _) => Ok(Expr::number(self.charmap.code(token.value as u8).into())),
            (Kind::STRING, _) if self.has(Feature::LooseCharTerm) && asm.names.bytes(token.name()).len() == 1 => {
                Ok(Expr::number(self.charmap.code(asm.names.bytes(token.name())[0]).into()))
            }
            (Kind(b'*' | b'$'), _) => Ok(self.current_address(asm, token.span)),
            (UNNAMED, _) if token.value != 0 => {
                let label = self.unnamed.find(asm, token.value, token.span)?;
                Ok(asm.reference(label))
            }
            (_, Some(Keyword::Variable(variable))) => Ok(Expr::number(self.variable(asm, variable, token.span))),
            (_, Some(Keyword::Function(function))) => {
                cursor.expect(b'(', &asm.names)?;
                let result = self.function(asm, function, token.span, cursor, nesting.deeper(token.span)?)?;
                cursor.expect(b')', &asm.names)?;
                Ok(result)
            }
            _ => Err(not_a_value(asm, &before)),
        }
    }

    /// `*`
    fn current_address(&self, asm: &mut Assembler, span: Span) -> Expr {
        let start = match asm.address(asm.here()) {
            Value { base: Base::Section(section), offset } => Expr { term: Term::Section(section), addend: offset },
            _ => asm.address_expr(asm.here()),
        };
        let ahead = self.operand.bytes_before;
        if ahead != 0 {
            let message = format!("as in ca65, `*` here is the instruction's address plus {ahead}");
            asm.diagnostics.push(error(span, message).help("use a label, which leaves no doubt").warning());
        }
        start.plus(ahead.into())
    }

    /// Reads an expression that goes into the output.
    #[inline(always)]
    pub fn value(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(Expr, Span)> {
        self.largest_constant = None;
        self.expression(asm, cursor)
    }

    /// Restates `number`, the last [`Context::value`], as the largest constant that it named plus a difference. If the
    /// number does not fit, the error can then point to that constant's definition.
    #[cold]
    pub fn traceable(&self, asm: &Assembler, number: i64) -> Expr {
        match self.largest_constant {
            Some((id, value)) if !asm.symbols[id].is_variable => Expr::symbol(id).plus(number.wrapping_sub(value)),
            _ => Expr::number(number),
        }
    }

    /// The value of an expression, if it is one that no later line can change.
    #[inline]
    pub fn known(&self, asm: &Assembler, expr: Expr) -> Option<i64> {
        expr.as_number().or_else(|| SizeAnalyzer::new(asm, &self.scopes).analyze(expr).constant())
    }

    /// Reads an expression whose value a directive needs at once.
    #[inline]
    pub fn constant(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<(i64, Span)> {
        self.constant_within(asm, cursor, Nesting::default())
    }

    #[inline]
    pub fn constant_within(
        &mut self,
        asm: &mut Assembler,
        cursor: &mut Cursor,
        nesting: Nesting,
    ) -> Fallible<(i64, Span)> {
        let start = cursor.peek().span;
        let expr = parse(self, asm, cursor, 0, nesting)?;
        let span = start.to(cursor.previous());
        let value = match self.known(asm, expr) {
            Some(value) => value,
            None => self.constant_from_outside(asm, expr, span)?,
        };
        Ok((value, span))
    }

    /// Evaluates with the outer symbols of the names that this scope has not defined. It may then not define
    /// them later.
    fn constant_from_outside(&mut self, asm: &mut Assembler, expr: Expr, span: Span) -> Fallible<i64> {
        let mut analyzer = SizeAnalyzer::new(asm, &self.scopes);
        analyzer.borrowed = Some(Vec::new());
        let Some(value) = analyzer.analyze(expr).constant() else { return asm.number_now(expr, span) };
        for id in analyzer.borrowed.unwrap_or_default() {
            self.scopes.state_mut(id).set(Flag::Borrowed);
        }
        Ok(value)
    }

    /// Reads a constant that must lie from `least` to `most`. `what` names it in the error.
    pub fn bounded<T>(&mut self, asm: &mut Assembler, cursor: &mut Cursor, what: &str, least: T, most: T) -> Fallible<T>
    where
        T: Copy + PartialOrd + TryFrom<i64> + std::fmt::Display,
    {
        let (value, span) = self.constant(asm, cursor)?;
        let in_range = T::try_from(value).ok().filter(|value| (least..=most).contains(value));
        in_range.ok_or_else(|| error(span, format!("{what} is {value}; the range is {least} to {most}")))
    }
}

#[cold]
pub fn reserved(asm: &Assembler, name: Name, span: Span) -> Box<Diagnostic> {
    error(span, format!("`{}` is a register, and cannot be a symbol", asm.names.show(name))).help("choose another name")
}

#[cold]
fn not_a_value(asm: &Assembler, cursor: &Cursor) -> Box<Diagnostic> {
    let token = cursor.peek();
    let unexpected = cursor.unexpected("a value", &asm.names);
    match token.kind {
        UNKNOWN_KEYWORD => super::statement::unknown_keyword(asm, token),
        KEYWORD if Keyword::of(&token) == Some(Keyword::ParamCount) => {
            unexpected.help("`.paramcount` works only in a macro")
        }
        Kind(b'=') => unexpected.help("the comparisons are `=` and `<>`"),
        Kind(b'#') => unexpected.help("`#` marks an immediate operand of an instruction, and nothing else"),
        Kind(b':') => unexpected.help("the next unnamed label is `:+`, and the last one `:-`"),
        Kind::STRING => unexpected.help("a character goes in single quotes"),
        SIZE_PREFIX => unexpected.help("`z:`, `a:` and `f:` go before an instruction's address, and cannot be labels"),
        _ => unexpected,
    }
}
