//! The functions and pseudo-variables that give a number.

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Assembler, Cursor, Expr, Fallible, Kind, ScopeId, Span, Token, UnaryOp, error};

use super::cpu::{Word, lacking};
use super::expression::Context;
use super::keywords::{Function, Keyword, Variable};
use super::lexer::{CHEAP, SIZE_PREFIX};
use super::scopes::{Flag, Path};
use super::settings::Feature;
use super::systems::{CAPABILITIES, Processor};
use crate::shared::pratt::{Nesting, parse};

/// What `.version` gives: that of the ca65 whose language this is, 2.19.
const VERSION: i64 = 0x0213;

/// Reads a word that must be one of `choices`, in any case. `what` names it in the error.
pub fn choice<T: Copy>(asm: &Assembler, cursor: &mut Cursor, what: &str, choices: &[(&str, T)]) -> Fallible<T> {
    let names = || choices.iter().map(|(name, _)| name);
    let help = || format!("choose {}", alternatives(names()));
    let token = cursor.expect_kind(Kind::NAME, what, &asm.names).map_err(|missing| missing.help(help()))?;
    let word = asm.names.bytes(token.name());
    let found = choices.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(word));
    found.map(|&(_, value)| value).ok_or_else(|| {
        error(token.span, format!("`{}` is not {what}", brief(word))).suggest(nearest(word, names())).help(help())
    })
}

/// Takes the tokens between braces, or else those before the next `end` mark.
#[inline]
pub fn token_list<'t>(cursor: &mut Cursor<'t>, end: u8) -> Fallible<&'t [Token]> {
    let opener = cursor.peek();
    let is_braced = cursor.eat(b'{');
    let rest = cursor.rest();
    let length = rest.iter().position(|token| token.is(if is_braced { b'}' } else { end }));
    if is_braced && length.is_none() {
        return Err(error(opener.span, "this `{` is never closed").help("add `}`"));
    }
    let list = &rest[..length.unwrap_or(rest.len())];
    cursor.skip(list.len() + usize::from(is_braced));
    Ok(list)
}

impl Context<'_> {
    pub(super) fn variable(&self, asm: &mut Assembler, variable: Variable, span: Span) -> i64 {
        let bits = |is_wide: bool| if is_wide && self.cpus.current == Processor::W65816 { 16 } else { 8 };
        match variable {
            Variable::AccumulatorBits => bits(self.cpus.has_wide_accumulator),
            Variable::IndexBits => bits(self.cpus.has_wide_index),
            Variable::Cpu => self.cpus.current.instruction_sets(),
            Variable::Version => VERSION,
            Variable::Time => self.settings.time.unwrap_or_else(|| {
                let warning = error(span, "`.time` is 0, because the output never depends on the clock");
                asm.diagnostics.push(warning.help("set SOURCE_DATE_EPOCH to the time that it should give").warning());
                0
            }),
        }
    }

    /// Reads what stands between a function's parentheses.
    pub(super) fn function(
        &mut self,
        asm: &mut Assembler,
        function: Function,
        span: Span,
        cursor: &mut Cursor,
        nesting: Nesting,
    ) -> Fallible<Expr> {
        let value = match function {
            Function::Bits(from, width) => {
                let operand = parse(self, asm, cursor, 0, nesting)?;
                return asm.exprs.unary(UnaryOp::Bits { from, width }, operand, span);
            }
            Function::Extreme(op) => {
                let left = parse(self, asm, cursor, 0, nesting)?;
                cursor.expect(b',', &asm.names)?;
                let right = parse(self, asm, cursor, 0, nesting)?;
                return asm.exprs.binary(op, left, right, span);
            }
            Function::Bank => {
                let address = parse(self, asm, cursor, 0, nesting)?;
                let bank = asm.symbols.add_unlisted(ScopeId::GLOBAL, asm.names.intern(b".bank"), span);
                self.requests.banks.push((bank, address));
                return Ok(Expr::symbol(bank));
            }
            Function::Constant => {
                let operand = parse(self, asm, cursor, 0, nesting)?;
                self.known(asm, operand).is_some().into()
            }
            Function::Blank => token_list(cursor, b')')?.is_empty().into(),
            Function::TokenCount => token_list(cursor, b')')?.len() as i64,
            Function::Match | Function::ExactMatch => {
                self.matches(asm, cursor, function == Function::ExactMatch)?.into()
            }
            Function::Capability => self.has_capabilities(asm, cursor)?.into(),
            Function::Defined => self.is_defined(asm, cursor)?.into(),
            Function::Referenced => self.is_referenced(asm, cursor)?.into(),
            Function::DefinedMacro => {
                self.macros.get(cursor.expect_kind(Kind::NAME, "a name", &asm.names)?.name()).is_some().into()
            }
            Function::IsMnemonic if self.cpus.current.is_lacking() => return Err(lacking(self.cpus.current, span)),
            Function::IsMnemonic => {
                let name = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?.name();
                let is_hidden = self.has(Feature::UbiquitousIdents) && self.macros.get(name).is_some();
                (matches!(self.cpus.word(&asm.names, name), Word::Instruction(..)) && !is_hidden).into()
            }
            Function::AddressSize => {
                let path = self.scopes.path(asm, cursor)?;
                let symbol = self.scopes.find(asm, path).or_else(|| asm.symbols.find(path.scope, path.name));
                self.scopes.state(symbol.ok_or_else(|| not_yet_defined(asm, path))?).size.0.into()
            }
            Function::SizeOf => self.size_of(asm, cursor)?.into(),
            Function::StringLength => string(asm, cursor)?.len() as i64,
            Function::StringAt => {
                let text = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?.name();
                cursor.expect(b',', &asm.names)?;
                let (index, span) = self.constant_within(asm, cursor, nesting)?;
                let text = asm.names.bytes(text);
                let byte = usize::try_from(index).ok().and_then(|index| text.get(index));
                let outside = || {
                    error(
                        span,
                        format!("the index is {index}; the string has {} characters, counted from 0", text.len()),
                    )
                };
                self.charmap.code(*byte.ok_or_else(outside)?).into()
            }
        };
        Ok(Expr::number(value))
    }

    fn has_capabilities(&self, asm: &Assembler, cursor: &mut Cursor) -> Fallible<bool> {
        let mut has_all = true;
        loop {
            has_all &= choice(asm, cursor, "a capability", &CAPABILITIES)?.contains(&self.cpus.current);
            if !cursor.eat(b',') {
                return Ok(has_all);
            }
        }
    }

    pub(super) fn is_defined(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<bool> {
        let path = self.scopes.path(asm, cursor)?;
        Ok(self.scopes.find(asm, path).is_some_and(|id| asm.symbols[id].is_defined()))
    }

    pub(super) fn is_referenced(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<bool> {
        let path = self.scopes.path(asm, cursor)?;
        let is_in_reach = |id| !path.is_explicit || asm.symbols[id].scope == path.scope;
        let symbol = self.scopes.find_outward(&asm.symbols, path.scope, path.name, is_in_reach);
        Ok(symbol.is_some_and(|id| asm.symbols[id].is_referenced) || self.scopes.is_used_in_a_scope(asm, path))
    }

    fn size_of(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<u32> {
        let path = self.scopes.path(asm, cursor)?;
        let extent = match self.scopes.find_scope(asm, path).and_then(|scope| self.scopes.block(scope)) {
            Some(block) => block.extent,
            None => {
                let state = self.scopes.state(self.scopes.find(asm, path).ok_or_else(|| not_yet_defined(asm, path))?);
                state.has(Flag::Measured).then_some(state.extent)
            }
        };
        extent.ok_or_else(|| {
            error(path.span, format!("the size of `{}` is not known here", asm.names.show(path.name)))
                .help("only a label with data on its line, a member, and a closed scope or struct that holds something have one")
        })
    }

    fn matches(&mut self, asm: &Assembler, cursor: &mut Cursor, is_exact: bool) -> Fallible<bool> {
        let left = token_list(cursor, b',')?;
        cursor.expect(b',', &asm.names)?;
        let right = token_list(cursor, b')')?;
        let is_register = |token: &Token| matches!(self.cpus.known_word(token.name()), Some(Word::Register));
        let text = |token: &Token| asm.names.bytes(token.name());
        let same = |(left, right): (&Token, &Token)| {
            left.kind == right.kind
                && Keyword::of(left) == Keyword::of(right)
                && match left.kind {
                    Kind::NAME if is_register(left) || is_register(right) => {
                        text(left).eq_ignore_ascii_case(text(right))
                    }
                    Kind::STRING => !is_exact || text(left) == text(right),
                    Kind::NAME | CHEAP | Kind::NUMBER | Kind::CHARACTER => !is_exact || left.value == right.value,
                    SIZE_PREFIX => left.value == right.value,
                    _ => true,
                }
        };
        Ok(left.len() == right.len() && left.iter().zip(right).all(same))
    }
}

pub fn string<'a>(asm: &'a Assembler, cursor: &mut Cursor) -> Fallible<&'a [u8]> {
    Ok(asm.names.bytes(cursor.expect_kind(Kind::STRING, "a string in double quotes", &asm.names)?.name()))
}

fn not_yet_defined(asm: &Assembler, path: Path) -> Box<wes_core::Diagnostic> {
    error(path.span, format!("`{}` is not defined here", asm.names.show(path.name))).help("define it above this line")
}
