//! The functions and pseudo-variables that give a number.

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Assembler, Cursor, Expr, Fallible, Kind, ScopeId, Span, Token, UnaryOp, error};

use super::cpu::{RegisterWidth, Word, lacking};
use super::expression::Context;
use super::keywords::{Function, Keyword, Variable};
use super::lexer::{CHEAP, SIZE_PREFIX};
use super::scopes::{Flag, SymbolPath};
use super::settings::Feature;
use super::sizes::Size;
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
    let closer = if is_braced { b'}' } else { end };
    let length = rest.iter().position(|token| token.is(closer));
    if is_braced && length.is_none() {
        return Err(error(opener.span, "this `{` is never closed").help("add `}`"));
    }
    let list = &rest[..length.unwrap_or(rest.len())];
    cursor.skip(list.len() + usize::from(is_braced));
    Ok(list)
}

impl Context<'_> {
    pub(super) fn variable(&self, asm: &mut Assembler, variable: Variable, span: Span) -> i64 {
        let bits = |width| match width {
            RegisterWidth::Bits16 if self.cpus.current == Processor::W65816 => 16,
            _ => 8,
        };
        match variable {
            Variable::AccumulatorBits => bits(self.cpus.accumulator_width),
            Variable::IndexBits => bits(self.cpus.index_width),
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
            Function::Bits { from, width } => {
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
            Function::Match | Function::ExactMatch => self.matches(asm, cursor, function)?.into(),
            Function::Capability => self.has_capabilities(asm, cursor)?.into(),
            Function::Defined => self.is_defined(asm, cursor)?.into(),
            Function::Referenced => self.is_referenced(asm, cursor)?.into(),
            Function::DefinedMacro => {
                let name = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?.name();
                self.macros.get(name).is_some().into()
            }
            Function::IsMnemonic => self.is_mnemonic(asm, span, cursor)?.into(),
            Function::AddressSize => self.address_size(asm, cursor)?.0.into(),
            Function::SizeOf => self.size_of(asm, cursor)?.into(),
            Function::StringLength => string(asm, cursor)?.len() as i64,
            Function::StringAt => self.string_at(asm, cursor, nesting)?.into(),
        };
        Ok(Expr::number(value))
    }

    fn is_mnemonic(&mut self, asm: &Assembler, span: Span, cursor: &mut Cursor) -> Fallible<bool> {
        if self.cpus.current.is_lacking() {
            return Err(lacking(self.cpus.current, span));
        }
        let name = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?.name();
        let is_hidden = self.has(Feature::UbiquitousIdents) && self.macros.get(name).is_some();
        Ok(matches!(self.cpus.word(&asm.names, name), Word::Instruction(..)) && !is_hidden)
    }

    fn address_size(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<Size> {
        let path = self.scopes.path(asm, cursor)?;
        let symbol = self.scopes.find(asm, path).or_else(|| asm.symbols.find(path.scope, path.name));
        let symbol = symbol.ok_or_else(|| not_yet_defined(asm, path))?;
        Ok(self.scopes.state(symbol).size)
    }

    /// `.strat(string, index)`
    fn string_at(&mut self, asm: &mut Assembler, cursor: &mut Cursor, nesting: Nesting) -> Fallible<u8> {
        let text = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?.name();
        cursor.expect(b',', &asm.names)?;
        let (index, span) = self.constant_within(asm, cursor, nesting)?;
        let text = asm.names.bytes(text);
        let Some(&byte) = usize::try_from(index).ok().and_then(|index| text.get(index)) else {
            let message = format!("the index is {index}; the string has {} characters, counted from 0", text.len());
            return Err(error(span, message));
        };
        Ok(self.charmap.code(byte))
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
                let symbol = self.scopes.find(asm, path).ok_or_else(|| not_yet_defined(asm, path))?;
                let state = self.scopes.state(symbol);
                state.has(Flag::Measured).then_some(state.extent)
            }
        };
        extent.ok_or_else(|| {
            error(path.span, format!("the size of `{}` is not known here", asm.names.show(path.name)))
                .help("only a label with data on its line, a member, and a closed scope or struct that holds something have one")
        })
    }

    /// `.match` compares the kinds of two lists' tokens, and `.xmatch` their values too.
    fn matches(&mut self, asm: &Assembler, cursor: &mut Cursor, function: Function) -> Fallible<bool> {
        let left = token_list(cursor, b',')?;
        cursor.expect(b',', &asm.names)?;
        let right = token_list(cursor, b')')?;
        let mut pairs = left.iter().zip(right);
        Ok(left.len() == right.len() && pairs.all(|(left, right)| self.tokens_match(asm, left, right, function)))
    }

    fn tokens_match(&self, asm: &Assembler, left: &Token, right: &Token, function: Function) -> bool {
        if left.kind != right.kind || Keyword::of(left) != Keyword::of(right) {
            return false;
        }
        let is_exact = function == Function::ExactMatch;
        let is_register = |token: &Token| matches!(self.cpus.known_word(token.name()), Some(Word::Register));
        let text = |token: &Token| asm.names.bytes(token.name());
        match left.kind {
            Kind::NAME if is_register(left) || is_register(right) => text(left).eq_ignore_ascii_case(text(right)),
            Kind::STRING if is_exact => text(left) == text(right),
            Kind::NAME | CHEAP | Kind::NUMBER | Kind::CHARACTER if is_exact => left.value == right.value,
            SIZE_PREFIX => left.value == right.value,
            _ => true,
        }
    }
}

pub fn string<'a>(asm: &'a Assembler, cursor: &mut Cursor) -> Fallible<&'a [u8]> {
    Ok(asm.names.bytes(cursor.expect_kind(Kind::STRING, "a string in double quotes", &asm.names)?.name()))
}

fn not_yet_defined(asm: &Assembler, path: SymbolPath) -> Box<wes_core::Diagnostic> {
    error(path.span, format!("`{}` is not defined here", asm.names.show(path.name))).help("define it above this line")
}
