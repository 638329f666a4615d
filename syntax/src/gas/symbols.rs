//! Reading labels, assignments, and the directives that say what a symbol is.

use wes_core::{Cursor, Fallible, Kind, Token, error};
use wes_elf::{CommonKind, SymbolType, named_symbol};

use super::Reader;
use super::expression::read_symbol;
use super::keywords::Directive;
use super::lexer::label_digits;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

impl Reader<'_> {
    /// `word` stands before a colon.
    #[inline]
    pub(super) fn label(&mut self, word: Token) -> Fallible {
        let symbol = match word.kind {
            Kind::NAME | Kind::STRING => named_symbol(&mut self.out.asm, word.name(), word.span),
            Kind::NUMBER | Kind::INVALID if self.out.asm.sources.bytes(word.span).iter().all(u8::is_ascii_digit) => {
                let digits = label_digits(self.out.asm.sources.bytes(word.span), &mut self.out.asm.names);
                self.expressions.next_numbered(&mut self.out.asm, digits, word.span)
            }
            _ => return Err(self.not_a_statement(word)),
        };
        let label = self.out.label(symbol, word.span)?;
        self.expressions.note_label(&self.out.asm, label);
        Ok(())
    }

    /// `name = value`, and `name == value` for `.eqv`.
    pub(super) fn assignment(&mut self, name: Token, scanner: &mut Scanner, tokens: &mut Vec<Token>) -> Fallible {
        scanner.at += 1;
        let directive = if scanner.eat(b'=') { Directive::Eqv } else { Directive::Set };
        let cursor = &mut self.operands(name, scanner, tokens);
        self.give_value(directive, name, cursor)?;
        cursor.expect_end(&self.out.asm.names)
    }

    /// `.set name, value`
    pub(super) fn set(&mut self, directive: Directive, cursor: &mut Cursor) -> Fallible {
        let kind = if cursor.kind() == Kind::STRING { Kind::STRING } else { Kind::NAME };
        let name = cursor.expect_kind(kind, "a symbol's name", &self.out.asm.names)?;
        cursor.expect(b',', &self.out.asm.names)?;
        self.give_value(directive, name, cursor)
    }

    fn give_value(&mut self, directive: Directive, name: Token, cursor: &mut Cursor) -> Fallible {
        if name.name() == self.expressions.dot {
            return self.org(cursor);
        }
        let symbol = named_symbol(&mut self.out.asm, name.name(), name.span);
        let tokens = cursor.rest();
        let (value, _) = self.expressions.expression(&mut self.out.asm, cursor)?;
        if directive == Directive::Set {
            return self.out.assign(symbol, value, name.span);
        }
        self.out.define(symbol, value, name.span)?;
        if directive == Directive::Eqv && tokens.iter().any(|token| token.kind == Kind::NAME) {
            self.expressions.define_formula(name.name(), tokens);
        }
        Ok(())
    }

    /// `.global`, `.weak`, `.hidden` and the like.
    pub(super) fn declare(&mut self, directive: Directive, cursor: &mut Cursor) -> Fallible {
        loop {
            let (symbol, _) = read_symbol(&mut self.out.asm, cursor)?;
            match directive {
                Directive::Visibility(visibility) => self.out.set_visibility(symbol, visibility),
                Directive::Bind(binding) => self.out.set_binding(symbol, binding),
                _ => unreachable!("no other directive declares symbols"),
            }
            if !cursor.eat(b',') || cursor.at_end() {
                return Ok(());
            }
        }
    }

    /// `.type name, %function`
    pub(super) fn symbol_type(&mut self, cursor: &mut Cursor) -> Fallible {
        let (symbol, _) = read_symbol(&mut self.out.asm, cursor)?;
        cursor.eat(b',');
        if matches!(cursor.kind(), Kind(b'%' | b'#')) {
            cursor.skip(1);
        }
        if cursor.at_end() {
            let missing = cursor.unexpected("a type", &self.out.asm.names);
            return Err(missing.help("write `%function` or `%object`; here `@` starts a comment"));
        }
        let word = cursor.take();
        let written = self.out.asm.sources.bytes(word.span);
        let unquoted = written.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(written);
        let kind = match unquoted {
            b"function" | b"STT_FUNC" | b"2" => SymbolType::Function,
            b"object" | b"STT_OBJECT" | b"1" | b"common" | b"STT_COMMON" | b"5" => SymbolType::Object,
            b"tls_object" | b"STT_TLS" | b"6" => SymbolType::ThreadLocal,
            b"notype" | b"STT_NOTYPE" | b"0" => SymbolType::None,
            b"gnu_unique_object" => SymbolType::UniqueObject,
            _ => return Err(error(word.span, "wes has no such type of symbol").help("write `%function` or `%object`")),
        };
        self.out.set_type(symbol, kind);
        Ok(())
    }

    /// `.size name, value`
    pub(super) fn symbol_size(&mut self, cursor: &mut Cursor) -> Fallible {
        let (symbol, _) = read_symbol(&mut self.out.asm, cursor)?;
        cursor.expect(b',', &self.out.asm.names)?;
        let (size, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        self.out.set_size(symbol, size, span);
        Ok(())
    }

    /// `.comm name, size, alignment` and `.lcomm name, size`
    pub(super) fn common(&mut self, kind: CommonKind, cursor: &mut Cursor) -> Fallible {
        let (symbol, span) = read_symbol(&mut self.out.asm, cursor)?;
        cursor.eat(b',');
        let size = self.count(cursor, "a size")?;
        let align: u32 = if cursor.eat(b',') { self.count(cursor, "an alignment")? } else { 0 };
        let align = match align {
            0 => None,
            _ if align.is_power_of_two() => Some(align),
            _ => return Err(error(cursor.previous(), "an alignment must be a power of two")),
        };
        self.out.common(symbol, kind, size, align, span)
    }

    /// `.weakref alias, target`
    pub(super) fn weak_reference(&mut self, cursor: &mut Cursor) -> Fallible {
        let (alias, span) = read_symbol(&mut self.out.asm, cursor)?;
        cursor.expect(b',', &self.out.asm.names)?;
        let (target, _) = read_symbol(&mut self.out.asm, cursor)?;
        self.out.weak_reference(alias, target, span)
    }
}
