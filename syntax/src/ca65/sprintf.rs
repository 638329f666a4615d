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
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| accepts(byte)).count());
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
            self.rest = match self.rest {
                [] => return Ok(None),
                [_, b'%', rest @ ..] => rest,
                [_, rest @ ..] => {
                    self.rest = rest;
                    return self.conversion().map(Some);
                }
            };
            out.push(b'%');
        }
    }

    fn conversion(&mut self) -> Result<Conversion<'a>, &'static str> {
        let flags = self.take_while(|byte| b"-+ #0".contains(byte));
        let width = self.number();
        let precision = (self.take_while(|&byte| byte == b'.').len() == 1).then(|| self.number());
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
        let (mut body, is_left) = match argument {
            // ca65 has the sides the other way round for text.
            Argument::String(text) => {
                (text[..text.len().min(self.precision.unwrap_or(usize::MAX))].to_vec(), !self.has(b'-'))
            }
            Argument::Number(code @ 1..=255) if self.letter == b'c' => (vec![code as u8], !self.has(b'-')),
            Argument::Number(_) if self.letter == b'c' => return Err("`%c` takes a code from 1 to 255"),
            Argument::Number(value) => (self.number(value).into_bytes(), self.has(b'-')),
        };
        let padding = self.width.saturating_sub(body.len());
        let (before, after) = if is_left { (0, padding) } else { (padding, 0) };
        out.resize(out.len() + before, b' ');
        out.append(&mut body);
        out.resize(out.len() + after, b' ');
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
        let sign = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")].into_iter().find(|(has, _)| *has);
        let base = match self.letter {
            _ if !self.has(b'#') => "",
            b'x' => "0x",
            b'X' => "0X",
            b'o' if precision <= digits.len() => "0",
            _ => "",
        };
        let lead = [sign.map_or("", |(_, sign)| sign), base].concat();
        let is_zeroed = self.has(b'0') && !self.has(b'-') && self.precision.is_none();
        let length = precision.max(if is_zeroed { self.width.saturating_sub(lead.len()) } else { 0 });
        [lead, "0".repeat(length.saturating_sub(digits.len())), digits].concat()
    }
}
