//! The values of numbers, characters and strings.

use wes_core::{Fallible, error};

use super::Node;
use super::lexer::Class;

/// A whole number or a character, as 32-bit two's complement.
pub fn integer(node: Node) -> Fallible<i32> {
    if node.class() == Class::Character {
        return match string(node)?.chars().collect::<Vec<_>>()[..] {
            [only] => Ok(only as i32),
            _ => {
                Err(error(node.span(), "single quotes hold exactly one character")
                    .help("write a string in double quotes"))
            }
        };
    }
    let (digits, radix) = match node.word() {
        [b'$', digits @ ..] | [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'%', digits @ ..] | [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
        digits => (digits, 10),
    };
    let mut value = 0u32;
    for &digit in digits {
        let digit = char::from(digit).to_digit(radix).ok_or_else(|| malformed(node))?;
        value = value.checked_mul(radix).and_then(|value| value.checked_add(digit)).ok_or_else(|| {
            error(node.span(), format!("`{}` does not fit in 32 bits", node.show()))
                .help("the largest number is $FFFFFFFF")
        })?;
    }
    if digits.is_empty() { Err(malformed(node)) } else { Ok(value as i32) }
}

/// A number in the evaluator. One with a fraction has the precision of a 32-bit float.
pub fn real(node: Node) -> Fallible<f64> {
    if node.class() == Class::Number && node.word().contains(&b'.') {
        return node.show().parse::<f32>().map(f64::from).map_err(|_| malformed(node));
    }
    integer(node).map(f64::from)
}

#[cold]
fn malformed(node: Node) -> Box<wes_core::Diagnostic> {
    error(node.span(), format!("`{}` is not a number here", node.show()))
        .help("write 42, $2A, 0x2A, %101010 or 0b101010; a fraction belongs inside `[ ]`")
}

/// The characters between the quotes, which are UTF-8 or else Latin-1.
pub fn string(node: Node) -> Fallible<String> {
    let [_, inside @ .., _] = node.word() else { return Ok(String::new()) };
    let text = str::from_utf8(inside).map_or_else(|_| inside.iter().copied().map(char::from).collect(), str::to_owned);
    let mut unescaped = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            unescaped.push(character);
        } else if let Some(letter) = characters.next() {
            unescaped.push(escape(letter, node)?);
        }
    }
    Ok(unescaped)
}

/// The character that a backslash and `letter` stand for.
fn escape(letter: char, node: Node) -> Fallible<char> {
    match letter {
        'n' => Ok('\n'),
        'r' => Ok('\r'),
        't' => Ok('\t'),
        '0' => Ok('\0'),
        '\\' | '"' | '\'' => Ok(letter),
        _ => Err(error(node.span(), format!("there is no escape `\\{letter}`"))
            .help(r#"the escapes are \n \r \t \0 \\ \" and \'; write any other byte as a number after the string"#)),
    }
}

/// A file's name, in which a backslash separates folders.
pub fn path(node: Node) -> std::path::PathBuf {
    let [_, inside @ .., _] = node.word() else { return Default::default() };
    String::from_utf8_lossy(inside).replace("\\\\", "/").replace('\\', "/").into()
}
