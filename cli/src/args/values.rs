//! Reading the numbers and definitions that options take.

use wes::{Failure, parse_number};

use crate::io::wrong_option;

pub const DECIMAL: u32 = 10;
/// No address or size is larger.
const LARGEST: i64 = 1 << 40;

/// Reads the value of an option whose bare numbers are in `radix`.
pub fn number<T: TryFrom<i64>>(option: &str, text: Option<&str>, radix: u32) -> Result<Option<T>, Failure> {
    let Some(text) = text else { return Ok(None) };
    let value = parse_number(text, radix).map_err(|why| wrong_option(format!("{option}: {why}")))?;
    match T::try_from(value) {
        Ok(converted) if (0..=LARGEST).contains(&value) => Ok(Some(converted)),
        _ => Err(wrong_option(format!("{option}: {text} is out of range"))),
    }
}

/// Reads `NAME` or `NAME=VALUE`.
pub fn define(text: &str, radix: u32) -> Result<(String, i64), Failure> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) || name.contains(char::is_whitespace) {
        return Err(wrong_option(format!("-D {text}: `{name}` is not a name")));
    }
    let value = parse_number(value, radix).or_else(|why| arithmetic(value, radix).ok_or(why));
    Ok((name.to_owned(), value.map_err(|why| wrong_option(format!("-D {name}: {why}")))?))
}

/// The value of numbers with C's operators between them, such as `0x2000+0x40`. Each number reads as it would alone.
fn arithmetic(text: &str, radix: u32) -> Option<i64> {
    let is_in_number = |byte: &u8| byte.is_ascii_alphanumeric() || b"$._".contains(byte);
    let mut decimal = String::new();
    for run in text.as_bytes().chunk_by(|left, right| is_in_number(left) == is_in_number(right)) {
        let part = str::from_utf8(run).ok()?;
        if is_in_number(&run[0]) {
            decimal += &parse_number(part, radix).ok()?.to_string();
        } else if part.contains(['%', '#']) {
            // `%` starts a binary number as well as a remainder, and `#` would start a comment.
            return None;
        } else {
            decimal += part;
        }
    }
    wes::link::gnu::constant(&decimal)
}

pub fn defines(texts: &[String], radix: u32) -> Result<Vec<(String, i64)>, Failure> {
    texts.iter().map(|text| define(text, radix)).collect()
}
