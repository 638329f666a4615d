//! The tokens of GNU as. The scanner's line is all of a frame's text; whatever ends a statement counts as a comment.

use wes_core::{Kind, Name, Names};

use crate::shared::literal::digits;
use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner, named};

/// `1b` and `1f`. The value is the name of the digits.
pub const BACKWARD: Kind = Kind::private(1);
pub const FORWARD: Kind = Kind::private(2);
/// `!!`
pub const EXCLUSIVE_OR: Kind = Kind::private(3);

/// `COUNT` consecutive bytes.
const fn bytes_from<const COUNT: usize>(first: u8) -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    let mut index = 0;
    while index < COUNT {
        bytes[index] = first + index as u8;
        index += 1;
    }
    bytes
}

/// A name may have letters in UTF-8, but not the spaces and punctuation whose encodings start with these.
const PASTED: &[u8] = b"\xc2\xe2\xef";

pub static LEXICON: Lexicon = Lexicon::new(&[
    (b"<<", Kind::SHIFT_LEFT),
    (b">>", Kind::SHIFT_RIGHT),
    (b"==", Kind::EQUAL),
    (b"!=", Kind::NOT_EQUAL),
    (b"<>", Kind::NOT_EQUAL),
    (b"<=", Kind::LESS_EQUAL),
    (b">=", Kind::GREATER_EQUAL),
    (b"&&", Kind::LOGICAL_AND),
    (b"||", Kind::LOGICAL_OR),
    (b"!!", EXCLUSIVE_OR),
])
.with(ByteClass::Letter, b".")
.with(ByteClass::Letter, &bytes_from::<64>(0xc0))
.with(ByteClass::Invalid, PASTED)
.with(ByteClass::Literal, b"\"'/$")
.with(ByteClass::Comment, b"\n;@")
.with(ByteClass::Invalid, b"\\")
.in_names(b".$")
.in_names(&bytes_from::<128>(0x80))
.not_in_names(PASTED);

/// A number of so many characters cannot overflow: `0x` and 16 digits, or 18 decimal digits.
const LONGEST_PLAIN_NUMBER: usize = 18;

pub struct Lexer;

impl Dialect for Lexer {
    #[inline]
    fn lexicon(&self) -> &Lexicon {
        &LEXICON
    }

    #[inline]
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, _: Kind) -> Lexeme {
        let Some((value, length)) = plain_number(scanner.rest()) else { return other_literal(scanner, names) };
        scanner.at += length;
        Ok((Kind::NUMBER, value))
    }

    #[inline(always)]
    fn intern(&self, names: &mut Names, text: &[u8], head: u128) -> Name {
        match text {
            [b'.', b'L', .., b'0'..=b'9'] if text.len() <= 16 => names.intern_in_series(text, head),
            _ => names.intern_by_head(text, head),
        }
    }

    fn stray(&self, _: u8) -> Option<&'static str> {
        Some("no macro parameter has the name after this `\\`; if more text follows a name, put `\\()` between them")
    }
}

#[inline(never)]
fn other_literal(scanner: &mut Scanner, names: &mut Names) -> Lexeme {
    match (scanner.peek(0), scanner.peek(1)) {
        (b'0'..=b'9', _) => unusual_number(scanner, names),
        (b'"', _) => {
            let mut bytes = Vec::new();
            string(scanner, &mut bytes)?;
            named(Kind::STRING, names.intern(&bytes))
        }
        (b'\'', _) => Ok((Kind::NUMBER, character(scanner)?.into())),
        (b'/', b'/' | b'*') => {
            skip_comment(scanner)?;
            Ok((Kind::END, 0))
        }
        (b'$', next) if LEXICON.class(next) == ByteClass::Letter => {
            named(Kind::NAME, scanner.intern_name(&LEXICON, names))
        }
        // `$` marks an immediate as `#` does.
        (b'$', _) => {
            scanner.at += 1;
            Ok((Kind(b'#'), 0))
        }
        (mark, _) => {
            scanner.at += 1;
            Ok((Kind(mark), 0))
        }
    }
}

/// Goes to the end of the line, and stops before its line feed.
#[inline]
pub fn skip_line(scanner: &mut Scanner) {
    scanner.at += memchr::memchr(b'\n', scanner.rest()).unwrap_or(scanner.rest().len());
}

/// Skips a comment that starts with `//` or `/*`.
pub fn skip_comment(scanner: &mut Scanner) -> Result<(), String> {
    if scanner.peek(1) == b'/' {
        skip_line(scanner);
        return Ok(());
    }
    let Some(length) = memchr::memmem::find(&scanner.rest()[2..], b"*/") else {
        scanner.at = scanner.line.len();
        return Err("this comment has no closing `*/`".into());
    };
    scanner.at += length + b"/**/".len();
    Ok(())
}

/// Skips a string. If it is not closed, whoever reads it later says so.
pub fn skip_string(scanner: &mut Scanner) {
    let _ = string(scanner, &mut Vec::new());
}

/// Skips blanks and comments in `/* */`.
pub fn skip_space(scanner: &mut Scanner) {
    scanner.skip_blanks();
    while scanner.rest().starts_with(b"/*") && skip_comment(scanner).is_ok() {
        scanner.skip_blanks();
    }
}

/// Goes to whatever ends the statement, without making tokens.
pub fn skip_statement(scanner: &mut Scanner) {
    loop {
        scanner.take_while(|byte| !matches!(byte, b'\n' | b';' | b'@' | b'"' | b'\'' | b'/' | b'\\'));
        match *scanner.rest() {
            [b'"', ..] => skip_string(scanner),
            [b'\'', ..] => drop(character(scanner)),
            [b'/', b'/' | b'*', ..] => drop(skip_comment(scanner)),
            [b'\\', b'@', ..] => scanner.at += 2,
            [b'/' | b'\\', ..] => scanner.at += 1,
            _ => return,
        }
    }
}

/// Goes from whatever ends a statement to the start of the next.
#[inline(always)]
pub fn end_statement(scanner: &mut Scanner) {
    if scanner.peek(0) == b'@' {
        skip_line(scanner);
    }
    scanner.take();
}

/// The name that a label's digits go by.
pub fn label_digits(text: &[u8], names: &mut Names) -> Name {
    // Leading zeros do not count.
    let start = text.iter().position(|&digit| digit != b'0').unwrap_or(text.len() - 1);
    names.intern(&text[start..])
}

/// The value and the length of a short decimal or hexadecimal number, if `text` starts with one.
#[inline(always)]
pub fn plain_number(text: &[u8]) -> Option<(i64, usize)> {
    let mut value = 0u64;
    let mut end = 0;
    if let [b'0', b'x', first, ..] = text
        && first.is_ascii_hexdigit()
    {
        end = 2;
        while let Some(&digit) = text.get(end).filter(|digit| digit.is_ascii_hexdigit()) {
            // The low four bits of a digit are its value, and those of a letter, which has bit 6 set, are 9 less.
            value = (value << 4) | u64::from((digit & 15) + 9 * (digit >> 6));
            end += 1;
        }
    } else {
        while let Some(&digit @ b'0'..=b'9') = text.get(end) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            end += 1;
        }
        let is_octal = end > 1 && text[0] == b'0';
        if end == 0 || is_octal {
            return None;
        }
    }
    if end > LONGEST_PLAIN_NUMBER || text.get(end).is_some_and(|&next| LEXICON.continues_name(next)) {
        return None;
    }
    Some((value as i64, end))
}

#[inline(never)]
fn unusual_number(scanner: &mut Scanner, names: &mut Names) -> Lexeme {
    let start = *scanner;
    let text = scanner.take_name(&LEXICON);
    let is_decimal = |text: &[u8]| text.iter().all(u8::is_ascii_digit);
    // C's headers leave their suffixes behind.
    let unsuffixed = &text[..text.len() - text.iter().rev().take_while(|byte| b"uUlL".contains(byte)).count()];
    let value = match unsuffixed {
        [label @ .., b'b'] if is_decimal(label) => return named(BACKWARD, label_digits(label, names)),
        [label @ .., b'f'] if is_decimal(label) => return named(FORWARD, label_digits(label, names)),
        [b'0', b'x' | b'X', body @ ..] => digits(body, 16, None),
        [b'0', b'b' | b'B', body @ ..] => digits(body, 2, None),
        [b'0', ..] if is_decimal(unsuffixed) => {
            digits(unsuffixed, 8, None).map_err(|why| format!("{why}; a leading 0 means octal"))
        }
        _ if is_decimal(unsuffixed) => digits(unsuffixed, 10, None),
        _ => {
            let mut ahead = start;
            if let Ok(mut value) = float_text(&mut ahead).parse::<f64>() {
                // In `0e+5`, the `0e` is no prefix: this is zero with an exponent.
                if matches!(text, [b'0', b'e' | b'E']) {
                    value = 0.0;
                }
                *scanner = ahead;
                return Ok((Kind::FLOAT, value.to_bits() as i64));
            }
            digits(unsuffixed, 10, None)
        }
    };
    Ok((Kind::NUMBER, value?))
}

/// Takes what may be a floating-point number, and gives it without any prefix such as `0f`.
pub fn float_text<'a>(scanner: &mut Scanner<'a>) -> &'a str {
    if scanner.peek(0) == b'0' && b"fFdDrReEsShH".contains(&scanner.peek(1)) {
        scanner.at += 2;
    }
    let start = scanner.at;
    eat_sign(scanner);
    let body = scanner.take_while(|byte| LEXICON.continues_name(byte));
    if matches!(body, [.., b'e' | b'E']) && eat_sign(scanner) {
        scanner.take_while(|byte| byte.is_ascii_digit());
    }
    str::from_utf8(&scanner.line[start..scanner.at]).unwrap_or_default()
}

fn eat_sign(scanner: &mut Scanner) -> bool {
    scanner.eat(b'-') || scanner.eat(b'+')
}

fn control_character(letter: u8) -> u8 {
    match letter {
        b'b' => b'\x08',
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => b'\x0c',
        b'r' => b'\r',
        _ => letter,
    }
}

/// Reads `'a`, `'a'` or `'\n'`.
pub fn character(scanner: &mut Scanner) -> Result<u8, String> {
    scanner.at += 1;
    let (value, length) = match *scanner.rest() {
        [] | [b'\n', ..] | [b'\\', b'\n', ..] => return Err("a character must follow this quote".into()),
        [b'\\', letter, ..] => (control_character(letter), 2),
        [byte, ..] => (byte, 1),
    };
    scanner.at += length;
    scanner.eat(b'\'');
    Ok(value)
}

/// Appends the bytes of the string that starts here.
#[inline]
pub fn string(scanner: &mut Scanner, out: &mut Vec<u8>) -> Result<(), String> {
    scanner.at += 1;
    loop {
        out.extend_from_slice(scanner.take_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n')));
        match *scanner.rest() {
            [b'"', ..] => {
                scanner.at += 1;
                return Ok(());
            }
            [b'\\', _, ..] => out.push(escape(scanner)),
            _ => return Err("this string has no closing `\"`".into()),
        }
    }
}

/// A code is cut to its low byte, and a letter that is no escape stands for itself.
fn escape(scanner: &mut Scanner) -> u8 {
    let code = |digits: &[u8], radix: u8| {
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        digits.iter().fold(0u8, |value, &byte| value.wrapping_mul(radix).wrapping_add(digit(byte)))
    };
    let letter = scanner.peek(1);
    let rest = &scanner.rest()[1..];
    scanner.at += 2;
    match letter {
        b'0'..=b'9' => {
            let length = rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
            scanner.at += length - 1;
            code(&rest[..length], 8)
        }
        b'x' | b'X' => code(scanner.take_while(|byte| byte.is_ascii_hexdigit()), 16),
        b'v' => b'\x0b',
        _ => control_character(letter),
    }
}
