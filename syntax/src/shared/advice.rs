//! Help in a syntax's own spellings: for a value that is out of range, and for an instruction of another CPU.

use wes_core::text::brief;
use wes_core::{Diagnostic, Field, Role};

/// This many ones and zeros are binary wherever they stand. Fewer must nearly fill their field, since `1000` and
/// `$10000` are round numbers.
const DIGITS_OF_A_BYTE: usize = 8;

/// For `11111111` or `$11111111`, if it would fit as a binary number. `prefix` starts such a number.
pub fn binary_digits(field: &Field, written: &[u8], prefix: &str) -> Option<String> {
    let written = str::from_utf8(written).ok()?;
    let digits = written.trim_start_matches('$');
    let nearly_all = usize::from(field.bits) * 3 / 4;
    let fewest = if written.starts_with('$') { DIGITS_OF_A_BYTE } else { nearly_all.min(DIGITS_OF_A_BYTE) };
    let is_binary = digits.len() >= fewest && digits.bytes().all(|digit| matches!(digit, b'0' | b'1'));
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

/// Replaces advice to name a CPU on the command line with the directive that selects it, if `directive_for` has one.
pub fn advise_cpu_directive(
    mut failure: Box<Diagnostic>,
    directive_for: impl Fn(&str) -> Option<String>,
) -> Box<Diagnostic> {
    for advice in failure.flag_advice.extract_if(.., |advice| advice.flag == "-a") {
        if let Some(directive) = advice.values.iter().find_map(|arch| directive_for(arch)) {
            failure.help.push(format!("the source selects its own CPU: write `{directive}` above this line"));
        }
    }
    failure
}
