//! Operands that are text and not tokens: those of macro calls, `.macro`, `.irp` and `.ifc`.

use wes_core::{Cursor, Fallible, Span};

use super::Reader;
use super::lexer::{LEXICON, Lexer, character, skip_comment, skip_string, string};
use crate::shared::scanner::{FORM_FEED, Scanner};
use crate::shared::text_macro::append;

/// The rest of a statement as GNU as sees it: with no comments, with character constants as numbers, and with a blank
/// only where it keeps two words apart. So `1 + 2` is one argument, and `1 2` is two.
pub fn squeezed(scanner: &mut Scanner) -> Vec<u8> {
    let is_wordy = |byte: u8| LEXICON.continues_name(byte) || b"[]{}\"'".contains(&byte);
    let mut text = Vec::new();
    let mut has_blank = false;
    loop {
        match *scanner.rest() {
            [] | [b'\n' | b';' | b'@', ..] => return text,
            [b' ' | b'\t' | b'\r' | FORM_FEED, ..] => {
                scanner.at += 1;
                has_blank = true;
            }
            [b'/', b'/' | b'*', ..] => {
                // An unclosed comment takes the rest of the text.
                let _ = skip_comment(scanner);
                has_blank = true;
            }
            [byte, ..] => {
                let follows_word = text.last().is_some_and(|&last| is_wordy(last));
                if has_blank && follows_word && (is_wordy(byte) || byte == b'\\') {
                    text.push(b' ');
                }
                has_blank = false;
                copy_item(scanner, &mut text);
            }
        }
    }
}

/// Copies a string, a character constant as its number, `\@`, or else one byte.
fn copy_item(scanner: &mut Scanner, text: &mut Vec<u8>) {
    let start = scanner.at;
    match scanner.rest() {
        [b'\'', ..] => return append(text, format_args!("{}", character(scanner).unwrap_or(0))),
        [b'"', ..] => skip_string(scanner),
        [b'\\', b'@', ..] => scanner.at += 2,
        _ => scanner.at += 1,
    }
    text.extend_from_slice(&scanner.line[start..scanner.at]);
}

/// Takes a name, which may be empty.
pub fn name<'a>(scanner: &mut Scanner<'a>) -> &'a [u8] {
    scanner.take_while(|byte| LEXICON.continues_name(byte))
}

/// Skips what separates two arguments.
pub fn separator(scanner: &mut Scanner) {
    scanner.skip_blanks();
    scanner.eat(b',');
    scanner.skip_blanks();
}

/// Takes a text in quotes, without them. Two quotes stand for one.
fn quoted(scanner: &mut Scanner, out: &mut Vec<u8>) {
    loop {
        let start = scanner.at;
        let is_closed = string(scanner, &mut Vec::new()).is_ok();
        out.extend_from_slice(&scanner.line[start + 1..scanner.at - usize::from(is_closed)]);
        if scanner.peek(0) != b'"' {
            return;
        }
        out.push(b'"');
    }
}

/// Takes a text in angle brackets, without them. `!` makes the next character plain.
fn bracketed(scanner: &mut Scanner, out: &mut Vec<u8>) {
    let mut depth = 0u32;
    scanner.at += 1;
    while let Some(byte) = scanner.take() {
        match byte {
            b'!' => {
                out.extend(scanner.take());
                continue;
            }
            b'>' if depth == 0 => return,
            b'>' => depth -= 1,
            b'<' => depth += 1,
            _ => {}
        }
        out.push(byte);
    }
}

impl Reader<'_> {
    /// Takes one argument from [`squeezed`] text, which stands at `span`.
    pub(super) fn argument(&mut self, scanner: &mut Scanner, span: Span) -> Fallible<Vec<u8>> {
        let mut text = Vec::new();
        let is_alternate = self.macros.is_alternate;
        match scanner.peek(0) {
            b'"' if !is_alternate => quoted(scanner, &mut text),
            b'<' if is_alternate => bracketed(scanner, &mut text),
            b'%' if is_alternate => {
                scanner.at += 1;
                text = self.evaluated(scanner, span)?.to_string().into();
            }
            _ => text.extend_from_slice(self.bare_argument(scanner)),
        }
        Ok(text)
    }

    /// Takes an argument that nothing encloses: up to a comma, or to a blank outside brackets.
    fn bare_argument<'a>(&self, scanner: &mut Scanner<'a>) -> &'a [u8] {
        let start = scanner.at;
        let mut depth = 0u32;
        while let Some(&byte) = scanner.rest().first() {
            match byte {
                b',' => break,
                b' ' if depth == 0 => break,
                b'<' if self.macros.is_alternate => break,
                b'"' => {
                    skip_string(scanner);
                    continue;
                }
                b'(' | b'[' => depth += 1,
                b')' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            scanner.at += 1;
        }
        &scanner.line[start..scanner.at]
    }

    /// Takes an expression, and gives its value.
    fn evaluated(&mut self, scanner: &mut Scanner, span: Span) -> Fallible<i64> {
        let mut tokens = Vec::new();
        scanner.tokens(&Lexer, &mut self.out.asm.names, &mut tokens);
        // The tokens' spans are offsets in the squeezed text, which no error can point to.
        let starts: Vec<u32> = tokens.iter().map(|token| token.span.start).collect();
        for token in &mut tokens {
            token.span = span;
        }
        let cursor = &mut Cursor::new(&tokens, span);
        let (value, _) = self.expressions.number(&mut self.out.asm, cursor)?;
        if let Some(&next) = starts.get(tokens.len() - cursor.rest().len()) {
            scanner.seek(next);
        }
        Ok(value)
    }
}
