//! The bits of floating-point data, as GNU as gives them.

use std::num::ParseFloatError;

// IEEE 754's binary16.
const HALF_FRACTION_BITS: i32 = 10;
const HALF_LEAST_EXPONENT: i32 = -14;
/// With this exponent, every number is too large.
const HALF_OVERFLOW_EXPONENT: i32 = 16;
const HALF_INFINITY: i32 = 0x7c00;
const HALF_NAN: u16 = 0x7fff;
const HALF_SIGN: u16 = 0x8000;

/// The bits of a number of 2, 4 or 8 bytes. GNU as sets every bit of a NaN's significand.
pub fn parse(text: &str, size: u8) -> Result<u64, ParseFloatError> {
    match size {
        2 => Ok(half_precision(text.parse()?).into()),
        4 => {
            let value: f32 = text.parse()?;
            let filler = if value.is_nan() { u32::MAX >> 1 } else { 0 };
            Ok((value.to_bits() | filler).into())
        }
        _ => {
            let value: f64 = text.parse()?;
            let filler = if value.is_nan() { u64::MAX >> 1 } else { 0 };
            Ok(value.to_bits() | filler)
        }
    }
}

/// The bits of the nearest half-precision number.
fn half_precision(value: f64) -> u16 {
    let sign = if value.is_sign_negative() { HALF_SIGN } else { 0 };
    if value.is_nan() {
        return sign | HALF_NAN;
    }
    let exponent = (value.abs().log2().floor() as i32).clamp(HALF_LEAST_EXPONENT, HALF_OVERFLOW_EXPONENT);
    let scaled = value.abs() * 2f64.powi(HALF_FRACTION_BITS - exponent);
    let significand = scaled.round_ties_even().min(HALF_INFINITY.into()) as i32;
    // The significand's leading 1 carries into the exponent's field, which completes its bias.
    let magnitude = ((exponent - HALF_LEAST_EXPONENT) << HALF_FRACTION_BITS) + significand;
    sign | magnitude.min(HALF_INFINITY) as u16
}
