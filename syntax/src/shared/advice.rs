//! Help for a value that is out of range, where the way that it is written shows what was meant.

use wes_core::text::brief;
use wes_core::{Field, Role};

/// With fewer digits, a number of ones and zeros is as likely to be decimal.
const FEWEST_BINARY_DIGITS: usize = 4;

/// For `11111111` or `$11111111`, if it would fit as a binary number. `prefix` starts such a number.
pub fn binary_digits(field: &Field, written: &[u8], prefix: &str) -> Option<String> {
    let written = str::from_utf8(written).ok()?;
    let digits = written.trim_start_matches('$');
    let is_binary = digits.len() >= FEWEST_BINARY_DIGITS && digits.bytes().all(|digit| matches!(digit, b'0' | b'1'));
    if !is_binary || i64::from_str_radix(digits, 2).ok()? > field.max {
        return None;
    }
    Some(format!("a binary number starts with `{prefix}`: write `{prefix}{digits}`"))
}

/// Whether a name with a value of two bytes stands where one byte is wanted.
pub fn is_address_in_a_byte(field: &Field, value: i64, written: &[u8]) -> bool {
    let is_name = written.first().is_some_and(|first| first.is_ascii_alphabetic() || b"_.@".contains(first));
    is_name
        && field.bits == 8
        && matches!(field.role, Role::Immediate | Role::Data)
        && (0x100..=0xffff).contains(&value)
}

/// How to take the bytes of an address, in a syntax that has `#`, `<` and `>`.
pub fn byte_selectors(field: &Field, written: &[u8]) -> String {
    let mark = if field.role == Role::Immediate { "#" } else { "" };
    let is_one_name = written.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.@:".contains(byte));
    let address = if is_one_name { brief(written).into_owned() } else { format!("({})", brief(written)) };
    format!("write `{mark}<{address}` for the low byte of the address, or `{mark}>{address}` for the high byte")
}
