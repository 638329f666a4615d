//! Rewriting a line before it is parsed: `.define` macros, and the functions whose result is tokens.
//!
//! The unread tokens lie on a stack, last first, so that whatever replaces some of them is read again.

use wes_core::text::brief;
use wes_core::{Cursor, Fallible, Kind, Span, Token, error, limits};

use super::Reader;
use super::functions::string;
use super::keywords::{Keyword, Rewrite};
use super::lexer::{CHEAP, KEYWORD, PATH, REWRITE};
use super::sprintf::{Argument, Format};
use crate::shared::scanner::Dialect;

/// The longest string that functions can build.
pub const STRING_BYTES: usize = 1 << 20;

/// What a reading of tokens replaces.
#[derive(Clone, Copy)]
pub struct Mode {
    defines: bool,
    functions: bool,
    depth: u32,
}

impl Mode {
    /// For a line that is assembled now.
    pub const ALL: Mode = Mode { defines: true, functions: true, depth: 0 };
    /// For a line that is stored or skipped.
    pub const DEFINES: Mode = Mode { functions: false, ..Mode::ALL };

    fn deeper(self, span: Span) -> Fallible<Mode> {
        if self.depth >= limits::EXPRESSION_DEPTH {
            let message =
                format!("functions and `.define` macros nest deeper than the limit of {}", limits::EXPRESSION_DEPTH);
            return Err(error(span, message).fatal());
        }
        Ok(Mode { depth: self.depth + 1, ..self })
    }
}

#[inline]
fn names_a_define(token: &Token) -> bool {
    token.kind == KEYWORD && matches!(Keyword::of(token), Some(Keyword::Define | Keyword::Undefine))
}

impl Reader<'_> {
    #[inline(always)]
    fn is_replaced(&self, token: &Token, mode: Mode) -> bool {
        match token.kind {
            REWRITE => mode.functions,
            Kind::NAME => self.context.defines.get(token.name()).is_some(),
            _ => false,
        }
    }

    #[inline(always)]
    pub(super) fn expand(&mut self, tokens: &mut Vec<Token>, mode: Mode) -> Fallible {
        if tokens.iter().any(|token| self.is_replaced(token, mode)) { self.rewrite_line(tokens, mode) } else { Ok(()) }
    }

    /// An empty buffer. Put it back in `spare_lists` after use.
    fn spare_list(&mut self) -> Vec<Token> {
        let mut list = self.spare_lists.pop().unwrap_or_default();
        list.clear();
        list
    }

    #[inline(never)]
    fn rewrite_line(&mut self, tokens: &mut Vec<Token>, mut mode: Mode) -> Fallible {
        self.pending.clear();
        let kept = tokens.iter().take_while(|token| !self.is_replaced(token, mode) && !names_a_define(token)).count();
        self.pending.extend(tokens.drain(kept..).rev());
        while let Some(token) = self.next_token(mode)? {
            tokens.push(token);
            if names_a_define(&token) {
                tokens.extend(self.next_token(Mode { defines: false, ..mode })?);
                mode.functions = false;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn next_token(&mut self, mode: Mode) -> Fallible<Option<Token>> {
        match self.pending.last() {
            Some(token) if self.is_replaced(token, mode) => self.next_after_replacing(mode),
            _ => Ok(self.pending.pop()),
        }
    }

    #[inline(never)]
    fn next_after_replacing(&mut self, mode: Mode) -> Fallible<Option<Token>> {
        while let Some(token) = self.pending.pop() {
            let define =
                (token.kind == Kind::NAME && mode.defines).then(|| self.context.defines.get(token.name())).flatten();
            match (define, Keyword::of(&token)) {
                (Some(index), _) => self.call_define(index, token.span, mode.deeper(token.span)?)?,
                (_, Some(Keyword::Rewrite(function))) if mode.functions => {
                    self.rewrite(function, token.span, mode.deeper(token.span)?)?
                }
                _ => return Ok(Some(token)),
            }
        }
        Ok(None)
    }

    /// Reads the tokens between braces, or else those before the next `end` mark, which stays unread.
    fn next_list(&mut self, end: u8, mode: Mode, list: &mut Vec<Token>) -> Fallible {
        let mut next = self.next_token(mode)?;
        let brace = next.filter(|token| token.is(b'{'));
        if brace.is_some() {
            next = self.next_token(mode)?;
        }
        while let Some(token) = next.filter(|token| !token.is(if brace.is_some() { b'}' } else { end })) {
            list.push(token);
            next = self.next_token(mode)?;
        }
        match (brace, next) {
            (Some(brace), None) => return Err(error(brace.span, "this `{` is never closed").help("add `}`")),
            (Some(_), Some(_)) => {}
            (None, _) => self.pending.extend(next),
        }
        Ok(())
    }

    fn next_mark(&mut self, mark: u8, call: Span, mode: Mode) -> Fallible<Span> {
        if let Some(token) = self.pending.pop_if(|token| token.is(mark)) {
            return Ok(token.span);
        }
        let token = self.next_token(mode)?;
        Cursor::new(token.as_slice(), call)
            .expect(mark, &self.asm.names)
            .map_err(|missing| missing.label(call, "for this"))?;
        Ok(token.map_or(call, |token| token.span))
    }

    fn call_define(&mut self, index: u32, call: Span, mode: Mode) -> Fallible {
        let mut arguments = self.spare_arguments.pop().unwrap_or_default();
        let mut list = self.spare_list();
        arguments.clear();
        let count = self.definitions[index as usize].parameters;
        let definition = self.definitions[index as usize].span;
        for number in 0..count {
            if number > 0 {
                self.next_mark(b',', call, mode)?;
            }
            list.clear();
            self.next_list(b',', mode, &mut list)?;
            if list.is_empty() {
                return Err(error(call, format!("argument {} of this macro is missing", number + 1))
                    .label(definition, "defined here"));
            }
            arguments.push(&list);
        }
        arguments.push(&[Token { kind: Kind::NUMBER, value: count as i64, span: call }]);
        for token in self.definitions[index as usize].body.tokens.iter().rev() {
            let replacement = [Token { span: call, ..*token }];
            let replacement =
                if token.kind == Kind::PARAMETER { arguments.get(token.value as usize) } else { &replacement };
            // A token that is copied costs memory as well as time.
            self.input.charge(if self.pending.len() > 1024 { 8 } else { 1 } * replacement.len() as u64, call)?;
            self.pending.extend(replacement.iter().rev());
        }
        self.spare_arguments.push(arguments);
        self.spare_lists.push(list);
        self.input.charge(1, call)
    }

    /// Reads up to the `)` that closes a function, or with `stops_at_comma` up to a comma before that.
    fn next_expressions(&mut self, stops_at_comma: bool, mode: Mode) -> Fallible<Vec<Token>> {
        let mut tokens = self.spare_list();
        let mut depth = 0u32;
        let mut is_braced = false;
        while let Some(token) = self.next_token(mode)? {
            match token.kind.0 {
                b'{' | b'}' => is_braced = token.is(b'{'),
                _ if is_braced => {}
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                mark @ (b')' | b',') if depth == 0 && (mark == b')' || stops_at_comma) => {
                    self.pending.push(token);
                    break;
                }
                _ => {}
            }
            tokens.push(token);
        }
        Ok(tokens)
    }

    /// Reads `count,`. A negative count is 0.
    fn next_count(&mut self, call: Span, mode: Mode) -> Fallible<usize> {
        let tokens = self.next_expressions(true, mode)?;
        let cursor = &mut Cursor::new(&tokens, call);
        let (count, _) = self.context.constant(&mut self.asm, cursor)?;
        cursor.expect_end(&self.asm.names)?;
        self.spare_lists.push(tokens);
        self.next_mark(b',', call, mode)?;
        Ok(usize::try_from(count).unwrap_or(0))
    }

    /// Replaces the call of a function with its result.
    fn rewrite(&mut self, function: Rewrite, call: Span, mode: Mode) -> Fallible {
        self.next_mark(b'(', call, mode)?;
        if matches!(function, Rewrite::Left | Rewrite::Mid | Rewrite::Right) {
            let start = if function == Rewrite::Mid { self.next_count(call, mode)? } else { 0 };
            let count = self.next_count(call, mode)?;
            let mut list = self.spare_list();
            self.next_list(b')', mode, &mut list)?;
            self.next_mark(b')', call, mode)?;
            let start = if function == Rewrite::Right { list.len().saturating_sub(count) } else { start };
            self.pending.extend(list.iter().skip(start).take(count).rev());
            self.spare_lists.push(list);
            return Ok(());
        }
        let tokens = self.next_expressions(false, mode)?;
        let span = call.to(self.next_mark(b')', call, mode)?);
        let cursor = &mut Cursor::new(&tokens, call);
        let mut text = Vec::new();
        match function {
            Rewrite::Sprintf => self.format(cursor, &mut text)?,
            Rewrite::String => self.spell(cursor, &mut text)?,
            _ => loop {
                text.extend_from_slice(string(&self.asm, cursor)?);
                if function == Rewrite::Ident || text.len() > STRING_BYTES || !cursor.eat(b',') {
                    break;
                }
            },
        }
        if text.len() > STRING_BYTES {
            return Err(error(span, format!("this string is longer than the limit of {STRING_BYTES} bytes")).fatal());
        }
        cursor.expect_end(&self.asm.names)?;
        self.input.charge(text.len() as u64 / 4, span)?;
        let token = match function {
            Rewrite::Ident => self.identifier(&text, span)?,
            _ => Token::named(Kind::STRING, self.asm.names.intern(&text), span),
        };
        self.pending.push(token);
        self.spare_lists.push(tokens);
        Ok(())
    }

    fn identifier(&mut self, text: &[u8], span: Span) -> Fallible<Token> {
        let lexer = &self.context.lexer;
        let (kind, rest) = text.strip_prefix(&[lexer.local_mark]).map_or((Kind::NAME, text), |rest| (CHEAP, rest));
        let starts_well = rest.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_');
        if !starts_well || !rest.iter().all(|&byte| lexer.lexicon().continues_name(byte)) {
            return Err(error(span, format!("`{}` is not a name", brief(text)))
                .help("use letters, digits and `_`, and no digit first"));
        }
        Ok(Token::named(kind, lexer.name(text, &mut self.asm.names), span))
    }

    /// The argument of `.string`: a name as it is written, or a number in decimal.
    fn spell(&mut self, cursor: &mut Cursor, text: &mut Vec<u8>) -> Fallible {
        if !matches!(cursor.kind(), Kind::NAME | CHEAP | PATH) {
            text.extend(self.context.constant(&mut self.asm, cursor)?.0.to_string().bytes());
            return Ok(());
        }
        let mut last = None;
        while matches!(cursor.kind(), Kind::NAME | CHEAP | PATH)
            && last != Some(cursor.kind() == PATH)
            && text.len() <= STRING_BYTES
        {
            let token = cursor.take();
            text.extend_from_slice(if token.kind == PATH { b"::" } else { self.asm.names.bytes(token.name()) });
            last = Some(token.kind == PATH);
        }
        Ok(())
    }

    /// The arguments of `.sprintf`.
    fn format(&mut self, cursor: &mut Cursor, text: &mut Vec<u8>) -> Fallible {
        let span = cursor.peek().span;
        let template = string(&self.asm, cursor)?.to_vec();
        let mut format = Format::new(&template);
        while let Some(conversion) = format.next_conversion(text).map_err(|why| error(span, why))? {
            cursor
                .expect(b',', &self.asm.names)
                .map_err(|missing| missing.label(span, "this format needs another argument"))?;
            let span = cursor.peek().span;
            let argument = if conversion.takes_string() {
                Argument::String(string(&self.asm, cursor)?)
            } else {
                Argument::Number(self.context.constant(&mut self.asm, cursor)?.0)
            };
            conversion.write(argument, text).map_err(|why| error(span, why))?;
            if text.len() > STRING_BYTES {
                break;
            }
        }
        Ok(())
    }
}
