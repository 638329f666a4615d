//! The sizes of data, addresses and registers. Each is its number of bytes, so `8 * size` is its number of bits.

/// The source gives no size, or the analysis knows none.
pub const UNSTATED: u8 = 0;

/// A `:byte` datum.
pub const BYTE: u8 = 1;
/// A `:word` datum.
pub const WORD: u8 = 2;

/// An address in the direct page: `dp`.
pub const DIRECT: u8 = 1;
/// An address within a bank: `abs`.
pub const ABSOLUTE: u8 = 2;
/// An address with its bank, or a datum that holds one: `far`.
pub const FAR: u8 = 3;

/// A register after `@a8` or `@i8`.
pub const NARROW: u8 = 1;
/// A register after `@a16` or `@i16`.
pub const WIDE: u8 = 2;

/// All that the 65816 can address.
pub const MEMORY_BYTES: u32 = 1 << 24;

/// `size`, unless that is [`UNSTATED`].
pub fn stated_or(size: u8, default: u8) -> u8 {
    if size == UNSTATED { default } else { size }
}

/// The size of the smallest address that holds a number.
pub fn address_size(number: impl Into<i64>) -> u8 {
    match number.into() {
        ..=0xff => DIRECT,
        0x100..=0xffff => ABSOLUTE,
        _ => FAR,
    }
}
