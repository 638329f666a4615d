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
use crate::shared::input::{COPIED_TOKEN_WORK, text_work};
use crate::shared::scanner::Dialect;

/// The longest string that functions can build.
pub const STRING_BYTES: usize = 1 << 20;

/// A line with more unread tokens than this has been multiplied by macros, so its memory counts as work.
const LONG_LINE: usize = 1024;

/// What a reading of tokens replaces.
#[derive(Clone, Copy)]
pub struct Replacing {
    defines: bool,
    functions: bool,
    depth: u32,
}

impl Replacing {
    /// For a line that is assembled now.
    pub const ALL: Replacing = Replacing { defines: true, functions: true, depth: 0 };
    /// For a line that is stored or skipped.
    pub const DEFINES: Replacing = Replacing { functions: false, ..Replacing::ALL };

    fn deeper(self, span: Span) -> Fallible<Replacing> {
        if self.depth >= limits::EXPRESSION_DEPTH {
            let message =
                format!("functions and `.define` macros nest deeper than the limit of {}", limits::EXPRESSION_DEPTH);
            return Err(error(span, message).fatal());
        }
        Ok(Replacing { depth: self.depth + 1, ..self })
    }
}

#[inline]
fn names_a_define(token: &Token) -> bool {
    token.kind == KEYWORD && matches!(Keyword::of(token), Some(Keyword::Define | Keyword::Undefine))
}

impl Reader<'_> {
    #[inline(always)]
    fn is_replaced(&self, token: &Token, replacing: Replacing) -> bool {
        match token.kind {
            REWRITE => replacing.functions,
            Kind::NAME => self.context.defines.get(token.name()).is_some(),
            _ => false,
        }
    }

    #[inline(always)]
    pub(super) fn expand(&mut self, tokens: &mut Vec<Token>, replacing: Replacing) -> Fallible {
        if tokens.iter().any(|token| self.is_replaced(token, replacing)) {
            self.rewrite_line(tokens, replacing)
        } else {
            Ok(())
        }
    }

    /// An empty buffer. Put it back in `spare_lists` after use.
    fn spare_list(&mut self) -> Vec<Token> {
        let mut list = self.spare_lists.pop().unwrap_or_default();
        list.clear();
        list
    }

    #[inline(never)]
    fn rewrite_line(&mut self, tokens: &mut Vec<Token>, mut replacing: Replacing) -> Fallible {
        self.pending.clear();
        let kept =
            tokens.iter().take_while(|token| !self.is_replaced(token, replacing) && !names_a_define(token)).count();
        self.pending.extend(tokens.drain(kept..).rev());
        while let Some(token) = self.next_token(replacing)? {
            tokens.push(token);
            if names_a_define(&token) {
                // The name of the macro stays as it is, and the functions of its body wait until it is used.
                if let Some(name) = self.next_token(Replacing { defines: false, ..replacing })? {
                    tokens.push(name);
                }
                replacing.functions = false;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn next_token(&mut self, replacing: Replacing) -> Fallible<Option<Token>> {
        match self.pending.last() {
            Some(token) if self.is_replaced(token, replacing) => self.next_after_replacing(replacing),
            _ => Ok(self.pending.pop()),
        }
    }

    #[inline(never)]
    fn next_after_replacing(&mut self, replacing: Replacing) -> Fallible<Option<Token>> {
        while let Some(token) = self.pending.pop() {
            if replacing.defines
                && token.kind == Kind::NAME
                && let Some(index) = self.context.defines.get(token.name())
            {
                self.call_define(index, token.span, replacing.deeper(token.span)?)?;
            } else if replacing.functions
                && let Some(Keyword::Rewrite(function)) = Keyword::of(&token)
            {
                self.rewrite(function, token.span, replacing.deeper(token.span)?)?;
            } else {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    /// Reads the tokens between braces, or else those before the next `end` mark, which stays unread.
    fn next_list(&mut self, end: u8, replacing: Replacing, list: &mut Vec<Token>) -> Fallible {
        let mut next = self.next_token(replacing)?;
        let brace = next.filter(|token| token.is(b'{'));
        let mut closer = end;
        if brace.is_some() {
            closer = b'}';
            next = self.next_token(replacing)?;
        }
        while let Some(token) = next
            && !token.is(closer)
        {
            list.push(token);
            next = self.next_token(replacing)?;
        }
        match (brace, next) {
            (Some(brace), None) => return Err(error(brace.span, "this `{` is never closed").help("add `}`")),
            (Some(_), Some(_)) => {}
            (None, _) => self.pending.extend(next),
        }
        Ok(())
    }

    fn next_mark(&mut self, mark: u8, call: Span, replacing: Replacing) -> Fallible<Span> {
        if let Some(token) = self.pending.pop_if(|token| token.is(mark)) {
            return Ok(token.span);
        }
        let token = self.next_token(replacing)?;
        Cursor::new(token.as_slice(), call)
            .expect(mark, &self.asm.names)
            .map_err(|missing| missing.label(call, "for this"))?;
        Ok(token.map_or(call, |token| token.span))
    }

    fn call_define(&mut self, index: u32, call: Span, replacing: Replacing) -> Fallible {
        let mut arguments = self.spare_arguments.pop().unwrap_or_default();
        let mut list = self.spare_list();
        arguments.clear();
        let count = self.definitions[index as usize].parameters;
        let definition = self.definitions[index as usize].span;
        for number in 0..count {
            if number > 0 {
                self.next_mark(b',', call, replacing)?;
            }
            list.clear();
            self.next_list(b',', replacing, &mut list)?;
            if list.is_empty() {
                return Err(error(call, format!("argument {} of this macro is missing", number + 1))
                    .label(definition, "defined here"));
            }
            arguments.push(&list);
        }
        // The value of `.paramcount`.
        arguments.push(&[Token { kind: Kind::NUMBER, value: count as i64, span: call }]);
        for token in self.definitions[index as usize].body.tokens.iter().rev() {
            let at_call = [Token { span: call, ..*token }];
            let replacement =
                if token.kind == Kind::PARAMETER { arguments.get(token.value as usize) } else { &at_call };
            let work_per_token = if self.pending.len() > LONG_LINE { COPIED_TOKEN_WORK } else { 1 };
            self.input.charge(work_per_token * replacement.len() as u64, call)?;
            self.pending.extend(replacement.iter().rev());
        }
        self.spare_arguments.push(arguments);
        self.spare_lists.push(list);
        self.input.charge(1, call)
    }

    /// Reads up to the `)` that closes a function, or to an `end` mark before it that no brackets enclose.
    fn next_expressions(&mut self, end: u8, replacing: Replacing) -> Fallible<Vec<Token>> {
        let mut tokens = self.spare_list();
        let mut depth = 0u32;
        let mut is_braced = false;
        while let Some(token) = self.next_token(replacing)? {
            match token.kind.0 {
                b'{' | b'}' => is_braced = token.is(b'{'),
                _ if is_braced => {}
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                mark if depth == 0 && (mark == b')' || mark == end) => {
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
    fn next_count(&mut self, call: Span, replacing: Replacing) -> Fallible<usize> {
        let tokens = self.next_expressions(b',', replacing)?;
        let cursor = &mut Cursor::new(&tokens, call);
        let (count, _) = self.context.constant(&mut self.asm, cursor)?;
        cursor.expect_end(&self.asm.names)?;
        self.spare_lists.push(tokens);
        self.next_mark(b',', call, replacing)?;
        Ok(usize::try_from(count).unwrap_or(0))
    }

    /// Replaces the call of a function with its result.
    fn rewrite(&mut self, function: Rewrite, call: Span, replacing: Replacing) -> Fallible {
        self.next_mark(b'(', call, replacing)?;
        match function {
            Rewrite::Left | Rewrite::Mid | Rewrite::Right => self.slice_tokens(function, call, replacing),
            Rewrite::Concat | Rewrite::Ident | Rewrite::Sprintf | Rewrite::String => {
                self.build_token(function, call, replacing)
            }
        }
    }

    /// `.left`, `.mid` and `.right`, from after the `(`.
    fn slice_tokens(&mut self, function: Rewrite, call: Span, replacing: Replacing) -> Fallible {
        let mut start = 0;
        if function == Rewrite::Mid {
            start = self.next_count(call, replacing)?;
        }
        let count = self.next_count(call, replacing)?;
        let mut list = self.spare_list();
        self.next_list(b')', replacing, &mut list)?;
        self.next_mark(b')', call, replacing)?;
        if function == Rewrite::Right {
            start = list.len().saturating_sub(count);
        }
        self.pending.extend(list.iter().skip(start).take(count).rev());
        self.spare_lists.push(list);
        Ok(())
    }

    /// The functions that give one string or name, from after the `(`.
    fn build_token(&mut self, function: Rewrite, call: Span, replacing: Replacing) -> Fallible {
        let tokens = self.next_expressions(b')', replacing)?;
        let span = call.to(self.next_mark(b')', call, replacing)?);
        let cursor = &mut Cursor::new(&tokens, call);
        let mut text = Vec::new();
        match function {
            Rewrite::Sprintf => self.sprintf(cursor, &mut text)?,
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
        self.input.charge(text_work(text.len()), span)?;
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
        let (kind, rest) = match text.strip_prefix(&[lexer.local_mark]) {
            Some(rest) => (CHEAP, rest),
            None => (Kind::NAME, text),
        };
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
            let (number, _) = self.context.constant(&mut self.asm, cursor)?;
            text.extend(number.to_string().bytes());
            return Ok(());
        }
        // Names and `::` alternate.
        let mut wants_separator = cursor.kind() == PATH;
        while text.len() <= STRING_BYTES {
            match cursor.kind() {
                PATH if wants_separator => text.extend_from_slice(b"::"),
                Kind::NAME | CHEAP if !wants_separator => {
                    text.extend_from_slice(self.asm.names.bytes(cursor.peek().name()))
                }
                _ => break,
            }
            cursor.skip(1);
            wants_separator = !wants_separator;
        }
        Ok(())
    }

    /// The arguments of `.sprintf`.
    fn sprintf(&mut self, cursor: &mut Cursor, text: &mut Vec<u8>) -> Fallible {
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
