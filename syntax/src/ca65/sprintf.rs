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
        let has = |flag: u8| self.flags.contains(&flag);
        let (prefix, body) = match argument {
            Argument::String(text) => ("", text[..text.len().min(self.precision.unwrap_or(usize::MAX))].to_vec()),
            Argument::Number(code @ 1..=255) if self.letter == b'c' => ("", vec![code as u8]),
            Argument::Number(_) if self.letter == b'c' => return Err("`%c` takes a code from 1 to 255"),
            Argument::Number(value) => {
                let (prefix, digits) = match self.letter {
                    b'x' if value < 0 => (if has(b'#') { "-0x" } else { "-" }, format!("{:x}", value.unsigned_abs())),
                    b'x' => (if has(b'#') { "0x" } else { "" }, format!("{value:x}")),
                    b'X' => (if has(b'#') { "0X" } else { "" }, format!("{value:X}")),
                    b'o' => (if has(b'#') && value != 0 { "0" } else { "" }, format!("{value:o}")),
                    b'u' => ("", (value as u64).to_string()),
                    _ if value < 0 => ("-", value.unsigned_abs().to_string()),
                    _ => (
                        if has(b'+') {
                            "+"
                        } else if has(b' ') {
                            " "
                        } else {
                            ""
                        },
                        value.to_string(),
                    ),
                };
                let padded = if has(b'0') && !has(b'-') { self.width.saturating_sub(prefix.len()) } else { 0 };
                let zeros = self.precision.unwrap_or(padded).saturating_sub(digits.len());
                (prefix, ["0".repeat(zeros), digits].concat().into_bytes())
            }
        };
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, after) = if has(b'-') { (0, padding) } else { (padding, 0) };
        out.resize(out.len() + before, b' ');
        out.extend(prefix.bytes().chain(body));
        out.resize(out.len() + after, b' ');
        Ok(())
    }
}
