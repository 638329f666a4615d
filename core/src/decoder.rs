//! The contract between the disassembler and a CPU.

use crate::Notation;

/// A part of an instruction's text. The disassembler spells the numbers, as only it knows the syntax and the labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// The next `n` bytes of [`Decoded::text`].
    Text(u16),
    /// A number, which is best shown with as many digits as `bits` need.
    Number {
        /// The number.
        value: i64,
        /// The width of its field.
        bits: u8,
    },
    /// An address of data or code, which may be shown as a label.
    Address {
        /// The address.
        value: i64,
        /// The width of its field.
        bits: u8,
    },
    /// An address that the instruction branches to.
    Target(i64),
    /// Before an address that the assembler would otherwise put in fewer than this many bits.
    Widen(u8),
}

/// One instruction. The disassembler reuses it, so decoding need not allocate.
#[derive(Clone, Debug, Default)]
pub struct Decoded {
    /// All of its fixed text, run together.
    pub text: String,
    /// Its text and its numbers, in order.
    pub parts: Vec<Shown>,
    /// A directive, without its dot, that must follow the instruction because it changes how the next ones read.
    pub directives: Vec<&'static str>,
}

impl Decoded {
    /// Empties it for the next instruction.
    pub fn clear(&mut self) {
        self.text.clear();
        self.parts.clear();
        self.directives.clear();
    }

    /// Appends fixed text.
    #[inline]
    pub fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
        match self.parts.last_mut() {
            Some(Shown::Text(length)) => *length += text.len() as u16,
            _ => self.parts.push(Shown::Text(text.len() as u16)),
        }
    }
}

/// Turns bytes back into instructions, in the order of their addresses. It may keep state, such as register widths.
pub trait Decoder {
    /// Tells it the address at which the image starts, where that may be data.
    fn begin(&mut self, _address: i64) {}

    /// Describes the instruction at the start of `bytes` in `out`, which is clear, and returns its size in bytes.
    ///
    /// `None` means that the bytes are best shown as data. The disassembler assembles its text again and turns whatever
    /// comes out differently into data too, so a decoder need not foresee every such case, only the common ones.
    fn decode(&mut self, bytes: &[u8], address: i64, notation: Notation, out: &mut Decoded) -> Option<usize>;

    /// Instructions start at multiples of this many bytes, and data is shown in items of this size.
    fn alignment(&self) -> usize;

    /// Whether the decoder has made sure of each instruction so far by encoding it again, so that no trial is needed.
    fn is_exact(&self) -> bool {
        false
    }

    /// Lines that the source must start with, such as a choice of instruction set.
    fn preamble(&self) -> String {
        String::new()
    }
}
