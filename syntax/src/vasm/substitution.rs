//! What the backslashes in a macro's body stand for.

use wes_core::{Assembler, Cursor, Fallible, Name, Span};

use super::Vasm;
use super::expression::Expressions;
use super::lexer::Lexer;
use crate::shared::scanner::Scanner;
use crate::shared::text_macro::append;

/// One call of a macro.
pub struct Call<'a, 'o> {
    pub parameters: &'a [Name],
    pub arguments: &'a [&'a [u8]],
    /// The value of `\@`.
    pub number: u32,
    pub span: Span,
    pub options: &'a Vasm,
    pub lexer: &'a Lexer,
    pub expressions: &'a mut Expressions<'o>,
}

impl Call<'_, '_> {
    /// Appends what a backslash and the start of `after` stand for, and returns how much of `after` that takes.
    pub fn substitute(&mut self, asm: &mut Assembler, after: &[u8], out: &mut Vec<u8>) -> Fallible<Option<usize>> {
        let mut length = 1;
        match after {
            // With escapes, the string that this is in still needs both backslashes.
            [b'\\', ..] if self.options.escapes => out.extend_from_slice(b"\\\\"),
            [b'\\', ..] => out.push(b'\\'),
            [b'(', b')', ..] => length = 2,
            [b'@', ..] => append(out, format_args!("_{:06}", self.number)),
            [b'<', rest @ ..] => {
                let Some(end) = memchr::memchr(b'>', rest) else { return Ok(None) };
                let value = self.evaluate(asm, &rest[..end])?;
                append(out, format_args!("{}", value as u32));
                length = end + b"<>".len();
            }
            [digit @ b'1'..=b'9', ..] => out.extend_from_slice(self.argument(usize::from(digit - b'1'))),
            [b'0', ..] if !self.options.escapes => out.extend_from_slice(self.argument(0)),
            _ => {
                length = after.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
                let Some(index) = self.find_parameter(asm, &after[..length]) else { return Ok(None) };
                out.extend_from_slice(self.argument(index));
            }
        }
        Ok(Some(length))
    }

    fn argument(&self, index: usize) -> &[u8] {
        self.arguments.get(index).copied().unwrap_or_default()
    }

    fn find_parameter(&self, asm: &Assembler, word: &[u8]) -> Option<usize> {
        self.parameters.iter().position(|&name| {
            let name = asm.names.bytes(name);
            if self.options.ignore_case { name.eq_ignore_ascii_case(word) } else { name == word }
        })
    }

    /// The value of the expression in `\<...>`.
    fn evaluate(&mut self, asm: &mut Assembler, text: &[u8]) -> Fallible<i64> {
        let mut tokens = Vec::new();
        Scanner::new(text, self.span).tokens(self.lexer, &mut asm.names, &mut tokens);
        for token in &mut tokens {
            token.span = self.span;
        }
        let (value, _) = self.expressions.number(asm, &mut Cursor::new(&tokens, self.span))?;
        Ok(value)
    }
}
