//! The two kinds of constant that Thumb squeezes into a few bits.

/// The 12 bits for a modified immediate: a byte, a byte repeated, or a rotated byte whose top bit is set.
#[inline]
pub fn modified(value: u32) -> Option<u32> {
    let low = value & 0xff;
    let high = value >> 8 & 0xff;
    let rotation = value.leading_zeros() + 8;
    match value {
        0..=0xff => Some(value),
        _ if value.rotate_left(rotation) <= 0xff => Some(rotation << 7 | value.rotate_left(rotation) & 0x7f),
        _ if value == low * 0x0001_0001 => Some(0x100 | low),
        _ if value == high * 0x0100_0100 => Some(0x200 | high),
        _ if value == low * 0x0101_0101 => Some(0x300 | low),
        _ => None,
    }
}

/// The value that 12 bits stand for as a modified immediate.
pub fn expand_modified(bits: u32) -> u32 {
    match bits >> 8 {
        pattern @ 0..=3 => (bits & 0xff) * [1, 0x0001_0001, 0x0100_0100, 0x0101_0101][pattern as usize],
        _ => (bits & 0x7f | 0x80).rotate_right(bits >> 7),
    }
}

/// The 8 bits for a floating-point constant.
pub fn float(value: f64) -> Option<u32> {
    let bits = value.to_bits();
    let packed = (bits >> 56 & 0x80 | bits >> 48 & 0x7f) as u32;
    (expand_float(packed).to_bits() == bits).then_some(packed)
}

/// The value that 8 bits stand for: 16 to 31 sixteenths, times a power of two from 1/8 to 16.
pub fn expand_float(bits: u32) -> f64 {
    let magnitude = f64::from(16 + (bits & 15)) / 128.0 * f64::from(1 << (bits >> 4 & 7 ^ 4));
    if bits & 0x80 == 0 { magnitude } else { -magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_constant_survives_a_round_trip() {
        for bits in 0..1 << 12 {
            assert_eq!(modified(expand_modified(bits)).map(expand_modified), Some(expand_modified(bits)));
        }
        for bits in 0..1 << 8 {
            assert_eq!(float(expand_float(bits)), Some(bits));
        }
        assert_eq!((expand_float(0x70), modified(0x101), float(0.0)), (1.0, None, None));
    }
}
