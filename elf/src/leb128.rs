//! LEB128, in which a number takes seven bits of as many bytes as it needs.

/// Says that another byte follows.
const MORE: u8 = 0x80;

/// Appends an unsigned LEB128 number.
pub fn uleb128(value: i64, out: &mut Vec<u8>) {
    let mut rest = value as u64;
    while rest >= MORE.into() {
        out.push(rest as u8 | MORE);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Appends a signed LEB128 number.
pub fn sleb128(mut value: i64, out: &mut Vec<u8>) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | MORE);
        value >>= 7;
    }
    out.push(value as u8 & !MORE);
}
