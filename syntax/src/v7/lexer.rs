//! The tokens of the v7 syntax.

use wes_core::{Kind, Names};

use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner, named};

/// `1b` and `1f`. The value is the digit.
pub const BACKWARD: Kind = Kind::private(0);
pub const FORWARD: Kind = Kind::private(1);

static LEXICON: Lexicon = Lexicon::new(&[])
    .with(ByteClass::Letter, b".")
    .in_names(b".~")
    .with(ByteClass::Literal, b"~'\"<\\")
    .with(ByteClass::Comment, b"/")
    .with(ByteClass::Invalid, b"#@?{}`>\x0c");

pub struct Lexer;

impl Dialect for Lexer {
    #[inline]
    fn lexicon(&self) -> &Lexicon {
        &LEXICON
    }

    #[inline]
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, _: Kind) -> Lexeme {
        let first = scanner.peek(0);
        if first.is_ascii_digit() {
            return number(scanner);
        }
        scanner.at += 1;
        match first {
            // Each `~name` is a symbol of its own, however often it is written.
            b'~' => {
                let name = names.intern(scanner.take_while(|byte| LEXICON.continues_name(byte)));
                named(Kind::NAME, names.twin(name))
            }
            b'\'' => {
                let byte = character(scanner).ok_or("`'` needs a character after it, and no closing quote")?;
                Ok((Kind::CHARACTER, byte.into()))
            }
            b'"' => match (character(scanner), character(scanner)) {
                (Some(low), Some(high)) => Ok((Kind::CHARACTER, u16::from_le_bytes([low, high]).into())),
                _ => Err("`\"` takes exactly two characters and no closing quote; a string is written `<text>`".into()),
            },
            b'<' => string(scanner, names),
            _ => match scanner.take() {
                Some(b'/') => Ok((Kind(b'/'), 0)),
                Some(b'%') => Ok((Kind(b'|'), 0)),
                Some(b'<') => Ok((Kind::SHIFT_LEFT, 0)),
                Some(b'>') => Ok((Kind::SHIFT_RIGHT, 0)),
                _ => Err("the operators with a backslash are `\\/`, `\\%`, `\\<` and `\\>`".into()),
            },
        }
    }

    fn stray(&self, byte: u8) -> Option<&'static str> {
        match byte {
            b'#' => Some("`#` has no meaning here: an immediate operand is written with `$`, and a comment with `/`"),
            b'@' => Some("`@` has no meaning here: a deferred operand is written with `*`"),
            b'>' => Some("`>` only ends a string; to shift right, write `\\>`"),
            _ => None,
        }
    }
}

#[inline]
fn number(scanner: &mut Scanner) -> Lexeme {
    let digits = scanner.take_while(|byte| byte.is_ascii_digit());
    let value = |radix: u16| {
        let mut value = 0u16;
        for digit in digits {
            value = value.wrapping_mul(radix).wrapping_add((digit - b'0').into());
        }
        i64::from(value)
    };
    match scanner.peek(0) {
        b'.' => {
            scanner.at += 1;
            Ok((Kind::NUMBER, value(10)))
        }
        way @ (b'b' | b'f') => {
            scanner.at += 1;
            match value(10) {
                digit @ 0..=9 if way == b'b' => Ok((BACKWARD, digit)),
                digit @ 0..=9 => Ok((FORWARD, digit)),
                _ => Err("a temporary label is one digit: use `0` to `9`, or a name".into()),
            }
        }
        _ => Ok((Kind::NUMBER, value(8))),
    }
}

fn character(scanner: &mut Scanner) -> Option<u8> {
    let byte = scanner.take()?;
    if byte != b'\\' {
        return Some(byte);
    }
    Some(match scanner.take()? {
        b'0' => 0,
        b'e' => 0o4,
        b'a' => 0o6,
        b't' => b'\t',
        b'n' => b'\n',
        b'r' => b'\r',
        b'p' => 0o33,
        b's' => b' ',
        other => other,
    })
}

fn string(scanner: &mut Scanner, names: &mut Names) -> Lexeme {
    let mut bytes = Vec::new();
    while !scanner.eat(b'>') {
        bytes.push(character(scanner).ok_or("this string has no closing `>` on its line; to shift left, write `\\<`")?);
    }
    named(Kind::STRING, names.intern(&bytes))
}
