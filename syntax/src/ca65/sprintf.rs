//! The formats of `.sprintf`, which are those of C without lengths and floating point.

use super::expand::STRING_BYTES;

pub struct Format<'a> {
    rest: &'a [u8],
}

/// One `%...` of a format.
pub struct Conversion<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    letter: u8,
}

pub enum Argument<'a> {
    String(&'a [u8]),
    Number(i64),
}

impl<'a> Format<'a> {
    pub fn new(template: &'a [u8]) -> Self {
        Self { rest: template }
    }

    fn take_while(&mut self, accepts: impl Fn(&u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|byte| accepts(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn number(&mut self) -> usize {
        let digits = self.take_while(u8::is_ascii_digit);
        digits.iter().fold(0, |value, digit| (value * 10 + usize::from(digit - b'0')).min(STRING_BYTES + 1))
    }

    /// Copies plain text to `out` up to the next conversion.
    pub fn next_conversion(&mut self, out: &mut Vec<u8>) -> Result<Option<Conversion<'a>>, &'static str> {
        loop {
            out.extend_from_slice(self.take_while(|&byte| byte != b'%'));
            match self.rest {
                [] => return Ok(None),
                [b'%', b'%', rest @ ..] => {
                    self.rest = rest;
                    out.push(b'%');
                }
                [_, rest @ ..] => {
                    self.rest = rest;
                    return self.conversion().map(Some);
                }
            }
        }
    }

    fn conversion(&mut self) -> Result<Conversion<'a>, &'static str> {
        let flags = self.take_while(|byte| b"-+ #0".contains(byte));
        let width = self.number();
        let dots = self.take_while(|&byte| byte == b'.');
        let precision = if dots.len() == 1 { Some(self.number()) } else { None };
        let Some((&letter, rest)) = self.rest.split_first().filter(|(letter, _)| b"diouxXsc".contains(letter)) else {
            return Err("a `%` in this format does not end in d, i, o, u, x, X, s or c; write `%%` for a percent sign");
        };
        self.rest = rest;
        Ok(Conversion { flags, width, precision, letter })
    }
}

impl Conversion<'_> {
    pub fn takes_string(&self) -> bool {
        self.letter == b's'
    }

    pub fn write(&self, argument: Argument, out: &mut Vec<u8>) -> Result<(), &'static str> {
        let body = match argument {
            Argument::String(text) => text[..text.len().min(self.precision.unwrap_or(usize::MAX))].to_vec(),
            Argument::Number(code @ 1..=255) if self.letter == b'c' => vec![code as u8],
            Argument::Number(_) if self.letter == b'c' => return Err("`%c` takes a code from 1 to 255"),
            Argument::Number(value) => self.number(value).into_bytes(),
        };
        // For text, ca65 reverses the meaning of `-`.
        let is_text = matches!(self.letter, b's' | b'c');
        let is_left_aligned = if is_text { !self.has(b'-') } else { self.has(b'-') };
        let padding = std::iter::repeat_n(b' ', self.width.saturating_sub(body.len()));
        if is_left_aligned {
            out.extend(body);
            out.extend(padding);
        } else {
            out.extend(padding);
            out.extend(body);
        }
        Ok(())
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// Unlike C's, ca65's `%x` is signed, and any number takes `+` and `#`.
    fn number(&self, value: i64) -> String {
        let is_negative = value < 0 && matches!(self.letter, b'd' | b'i' | b'x');
        let magnitude = if is_negative { value.unsigned_abs() } else { value.cast_unsigned() };
        let precision = self.precision.unwrap_or(1);
        let digits = match self.letter {
            _ if magnitude == 0 => String::new(),
            b'x' => format!("{magnitude:x}"),
            b'X' => format!("{magnitude:X}"),
            b'o' => format!("{magnitude:o}"),
            _ => magnitude.to_string(),
        };
        let sign = if is_negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        };
        let base = match self.letter {
            _ if !self.has(b'#') => "",
            b'x' => "0x",
            b'X' => "0X",
            b'o' if precision <= digits.len() => "0",
            _ => "",
        };
        let lead = [sign, base].concat();
        let is_zeroed = self.has(b'0') && !self.has(b'-') && self.precision.is_none();
        let mut length = precision;
        if is_zeroed {
            length = length.max(self.width.saturating_sub(lead.len()));
        }
        [lead, "0".repeat(length.saturating_sub(digits.len())), digits].concat()
    }
}
