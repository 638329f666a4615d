//! The tokens of the oldstyle syntax.

use wes_core::{Kind, Names};

use super::Vasm;
use crate::shared::literal::{Escape, c_escape, digits, quoted};
use crate::shared::locals::DOT_NAME;
use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner, named};

/// `:+`, `:--` and so on. The value is the distance.
pub const UNNAMED: Kind = Kind::private(1);
/// `//`
pub const MODULO: Kind = Kind::private(2);

const LEXICON: Lexicon = Lexicon::new(&[
    (b"<<", Kind::SHIFT_LEFT),
    (b">>", Kind::SHIFT_RIGHT),
    (b"==", Kind::EQUAL),
    (b"!=", Kind::NOT_EQUAL),
    (b"<>", Kind::NOT_EQUAL),
    (b"<=", Kind::LESS_EQUAL),
    (b">=", Kind::GREATER_EQUAL),
    (b"&&", Kind::LOGICAL_AND),
    (b"||", Kind::LOGICAL_OR),
    (b"//", MODULO),
])
.with(ByteClass::Literal, b".\"'$%@:\\")
.with(ByteClass::Comment, b";")
.in_names(b"$");

pub struct Lexer {
    lexicon: Lexicon,
    escape: Option<Escape>,
    c_numbers: bool,
    number_suffixes: bool,
}

impl Dialect for Lexer {
    #[inline]
    fn lexicon(&self) -> &Lexicon {
        &self.lexicon
    }

    #[inline(always)]
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, previous: Kind) -> Lexeme {
        match scanner.rest() {
            [b'$', next, ..] if next.is_ascii_alphanumeric() => self.prefixed(scanner, 16),
            _ => scanner.lend(|scanner| self.rarer_literal(scanner, names, previous)),
        }
    }
}

impl Lexer {
    /// A number after a mark such as `$`.
    #[inline(always)]
    fn prefixed(&self, scanner: &mut Scanner, radix: u32) -> Lexeme {
        let text = scanner.take_name(&self.lexicon);
        let value = digits(&text[1..], radix, None)?;
        Ok((Kind::NUMBER, signed_32(value)))
    }

    #[inline(never)]
    fn rarer_literal(&self, scanner: &mut Scanner, names: &mut Names, previous: Kind) -> Lexeme {
        let next = scanner.peek(1);
        match scanner.peek(0) {
            b'$' if next == b'-' => {
                scanner.at += 1;
                self.prefixed(scanner, 16).map(|(kind, value)| (kind, value.wrapping_neg()))
            }
            b'%' if next.is_ascii_digit() && !follows_value(scanner, previous) => self.prefixed(scanner, 2),
            b'@' if next.is_ascii_digit() => self.prefixed(scanner, 8),
            b'.' if self.lexicon.continues_name(next) => named(DOT_NAME, scanner.intern_name(&self.lexicon, names)),
            b'"' | b'\'' => self.text(scanner, names, previous),
            b':' if matches!(next, b'+' | b'-') => {
                scanner.at += 1;
                let signs = scanner.take_while(|byte| byte == next).len() as i64;
                Ok((UNNAMED, if next == b'+' { signs } else { -signs }))
            }
            // vasm skips the `$` of `$'A'`, and the backslash before a name that is no macro parameter.
            b'$' | b'\\' if matches!(next, b'"' | b'\'') || self.lexicon.class(next) == ByteClass::Letter => {
                scanner.at += 1;
                Ok((Kind::END, 0))
            }
            b'0'..=b'9' => self.number(scanner, names),
            _ => Ok((scanner.operator(&self.lexicon), 0)),
        }
    }
}

/// A number of 32 bits is signed.
#[inline]
fn signed_32(value: i64) -> i64 {
    u32::try_from(value).map_or(value, |value| value.cast_signed().into())
}

/// Whether a `%` here is an operator. A `*` before it is a value unless it is an operator itself.
fn follows_value(scanner: &Scanner, previous: Kind) -> bool {
    match previous {
        Kind::NAME | Kind::NUMBER | Kind::CHARACTER | Kind(b')') | DOT_NAME | UNNAMED => true,
        Kind(b'*') => {
            let before = scanner.line[..scanner.at].trim_ascii_end().strip_suffix(b"*").unwrap_or_default();
            before.trim_ascii_end().last().is_some_and(|byte| b"(#,+-=<>".contains(byte))
        }
        _ => false,
    }
}

impl Lexer {
    pub fn new(options: &Vasm) -> Self {
        Self {
            lexicon: if options.dots_in_names { LEXICON.in_names(b".") } else { LEXICON },
            escape: options.escapes.then_some(c_escape as Escape),
            c_numbers: !options.no_c_numbers,
            number_suffixes: !options.no_number_suffixes,
        }
    }

    fn number(&self, scanner: &mut Scanner, names: &mut Names) -> Lexeme {
        let text = scanner.take_name(&self.lexicon);
        let is_in =
            |radix, body: &[u8]| self.number_suffixes && body.iter().all(|&byte| char::from(byte).is_digit(radix));
        let (radix, body) = match text {
            [.., b'$'] => return named(Kind::NAME, names.intern(text)),
            [radix @ b'2'..=b'9'] if scanner.peek(0) == b'#' && self.c_numbers => {
                (u32::from(radix - b'0'), &scanner.take_name(&self.lexicon)[1..])
            }
            [body @ .., b'h' | b'H'] if is_in(16, body) => (16, body),
            [body @ .., b'd' | b'D'] if is_in(10, body) => (10, body),
            [body @ .., b'o' | b'O' | b'q' | b'Q'] if is_in(8, body) => (8, body),
            [body @ .., b'b' | b'B'] if is_in(2, body) => (2, body),
            [b'0', b'x' | b'X', body @ ..] if self.c_numbers => (16, body),
            [b'0', b'b' | b'B', body @ ..] if self.c_numbers => (2, body),
            [b'0', ..] if self.c_numbers => {
                let octal =
                    digits(text, 8, None).map_err(|why| format!("{why}; a leading 0 means octal, and `$` hexadecimal"));
                return Ok((Kind::NUMBER, signed_32(octal?)));
            }
            _ => (10, text),
        };
        Ok((Kind::NUMBER, signed_32(digits(body, radix, None)?)))
    }

    /// Reads a string that starts with any delimiter. Two delimiters inside it stand for one.
    pub fn string(&self, scanner: &mut Scanner) -> Result<Vec<u8>, String> {
        let quote = scanner.peek(0);
        let mut bytes = Vec::new();
        loop {
            quoted(scanner, &mut bytes, self.escape)?;
            if scanner.peek(0) != quote || scanner.rest().is_empty() {
                return Ok(bytes);
            }
            bytes.push(quote);
        }
    }

    /// A string where an item starts; otherwise one character, whose closing quote is optional.
    fn text(&self, scanner: &mut Scanner, names: &mut Names, previous: Kind) -> Lexeme {
        let start = *scanner;
        let quote = scanner.peek(0);
        if matches!(previous, Kind::END | Kind::COMMA) {
            match self.string(scanner) {
                Ok(bytes) if bytes.len() != 1 => return named(Kind::STRING, names.intern(&bytes)),
                Err(why)
                    if self.lexicon.continues_name(start.peek(2))
                        || (start.peek(1) == b'\\' && self.escape.is_some()) =>
                {
                    return Err(why);
                }
                _ => *scanner = start,
            }
        }
        scanner.at += 1;
        let value = match (scanner.take(), self.escape) {
            (Some(b'\\'), Some(escape)) => escape(scanner)?,
            (Some(byte), _) if byte == quote && !scanner.eat(quote) => return Ok((Kind::CHARACTER, 0)),
            (Some(byte), _) => byte,
            (None, _) => return Err("a character must follow this quote".into()),
        };
        let next = scanner.peek(0);
        let looks_like_escape = value == b'\\' && scanner.peek(1) == quote;
        let goes_on = self.lexicon.continues_name(next) || !next.is_ascii() || looks_like_escape;
        if !scanner.eat(quote) && goes_on {
            scanner.take_while(|byte| byte != quote);
            scanner.eat(quote);
            let hint = if value == b'\\' { "; escapes need --esc" } else { "" };
            return Err(format!("a character constant is one byte, and this is more{hint}"));
        }
        Ok((Kind::CHARACTER, value.into()))
    }

    /// Takes the text of a macro argument: up to a comma or comment that is outside quotes and brackets.
    pub fn argument<'a>(&self, scanner: &mut Scanner<'a>) -> &'a [u8] {
        let start = scanner.at;
        let mut depth = 0u32;
        while let Some(&byte) = scanner.rest().first() {
            if byte == b';' || (byte == b',' && depth == 0) {
                break;
            }
            let mut string = *scanner;
            scanner.at += 1;
            match byte {
                b'(' | b'[' => depth += 1,
                b')' | b']' => depth = depth.saturating_sub(1),
                b'"' | b'\'' if self.string(&mut string).is_ok() => *scanner = string,
                // A character without its closing quote.
                b'"' | b'\'' => {
                    scanner.take();
                }
                _ => {}
            }
        }
        &scanner.line[start..scanner.at]
    }
}
