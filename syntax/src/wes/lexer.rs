//! The tokens of the wes syntax.

use wes_core::{Kind, Names};

use crate::shared::literal::{c_escape, digits, quoted};
use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner, named};

pub use crate::shared::locals::DOT_NAME;

pub const POWER: Kind = Kind::private(1);

static LEXICON: Lexicon = Lexicon::new(&[
    (b"<<", Kind::SHIFT_LEFT),
    (b">>", Kind::SHIFT_RIGHT),
    (b"**", POWER),
    (b"==", Kind::EQUAL),
    (b"!=", Kind::NOT_EQUAL),
    (b"<=", Kind::LESS_EQUAL),
    (b">=", Kind::GREATER_EQUAL),
    (b"&&", Kind::LOGICAL_AND),
    (b"||", Kind::LOGICAL_OR),
])
.with(ByteClass::Literal, b".\"'")
.with(ByteClass::Comment, b";");

pub struct Lexer;

impl Dialect for Lexer {
    #[inline]
    fn lexicon(&self) -> &Lexicon {
        &LEXICON
    }

    #[inline(always)]
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, _: Kind) -> Lexeme {
        match scanner.peek(0) {
            b'0'..=b'9' => Ok((Kind::NUMBER, number(scanner.take_name(&LEXICON))?)),
            _ => scanner.lend(|scanner| dot_or_text(scanner, names)),
        }
    }
}

#[inline(never)]
fn dot_or_text(scanner: &mut Scanner, names: &mut Names) -> Lexeme {
    match scanner.peek(0) {
        b'.' if LEXICON.class(scanner.peek(1)) == ByteClass::Letter => {
            named(DOT_NAME, scanner.intern_name(&LEXICON, names))
        }
        b'.' => Ok((scanner.operator(&LEXICON), 0)),
        _ => text(scanner, names),
    }
}

#[inline(always)]
fn number(text: &[u8]) -> Result<i64, String> {
    let (radix, body) = match text {
        [b'0', b'x', body @ ..] => (16, body),
        [b'0', b'b', body @ ..] => (2, body),
        [b'0', b'o', body @ ..] => (8, body),
        [b'0', b'X' | b'B' | b'O', ..] => return Err("write the prefix in lower case: `0x`, `0b` or `0o`".into()),
        _ => (10, text),
    };
    if body.ends_with(b"_") || (body.len() > 2 && body.windows(2).any(|pair| pair == b"__")) {
        return Err("a `_` in a number must have a digit after it".into());
    }
    match digits(body, radix, Some(b'_'))? {
        ..0 => Err("this number does not fit in 63 bits".into()),
        value => Ok(value),
    }
}

fn text(scanner: &mut Scanner, names: &mut Names) -> Lexeme {
    let quote = scanner.peek(0);
    let mut bytes = Vec::new();
    quoted(scanner, &mut bytes, Some(c_escape))?;
    match bytes[..] {
        _ if quote == b'"' => named(Kind::STRING, names.intern(&bytes)),
        [byte] => Ok((Kind::CHARACTER, byte.into())),
        _ => Err(format!("a character is one byte, and this is {}; a string goes in double quotes", bytes.len())),
    }
}
