//! Working out where each bit of an encoding goes.

use std::ops::Range;

use wes_core::text::nearest;
use wes_core::{Cpu, Fallible, Field, error};

use crate::pattern::{self, Part, Quoted};

/// The name that stands for an instruction's opcode in its mode's encoding.
pub const OPCODE: &str = "op";

/// The longest instruction, in bytes.
pub const LONGEST: u32 = 16;

/// An encoding with every bit given its position in the instruction's bytes, taken as a little-endian number.
#[derive(Clone, Debug, Default)]
pub struct Layout<'a> {
    /// In bytes.
    pub size: u8,
    /// The bits that the encoding spells out.
    pub fixed: u128,
    /// For every other bit: whose it is, which of its bits, and the position.
    pub placed: Vec<(&'a str, u8, u8)>,
}

impl<'a> Layout<'a> {
    /// `operands` gives each name with the bits that it stands for when it has no brackets.
    pub fn new(encoding: Quoted<'a>, cpu: &Cpu, operands: &[(&str, Range<u32>)]) -> Fallible<Self> {
        let mut layout = Layout::default();
        for (parts, text) in pattern::encoding(encoding)? {
            let bits = word_bits(&parts, cpu, operands)?;
            let width = bits.len() as u32;
            if !width.is_multiple_of(cpu.unit_bits) {
                return Err(error(
                    text.span,
                    format!("this word has {width} bits; it must be a multiple of {}", cpu.unit_bits),
                )
                .help("fill the unused bits with 0"));
            }
            let units = width / cpu.unit_bits;
            let start = u32::from(layout.size);
            let size = start + units * cpu.unit_bytes();
            if size > LONGEST {
                return Err(error(text.span, format!("the instruction is longer than the limit of {LONGEST} bytes")));
            }
            layout.size = size as u8;
            for (index, bit) in bits.into_iter().rev().enumerate() {
                let position = (start * 8 + cpu.bit_position(units, index as u32)) as u8;
                match bit {
                    Bit::Fixed(value) => layout.fixed |= u128::from(value) << position,
                    Bit::Of(name, from) => layout.placed.push((name, from, position)),
                }
            }
        }
        Ok(layout)
    }

    /// The bits of `name` that the encoding stores, each with its position.
    pub fn bits_of<'s>(&'s self, name: &'s str) -> impl Iterator<Item = (u8, u8)> + 's {
        self.placed.iter().filter(move |(owner, ..)| *owner == name).map(|&(_, from, to)| (from, to))
    }

    /// Gives `field` the slices for `name`, counted from byte `offset` of the instruction.
    pub fn fill_slices(&self, name: Quoted, offset: u8, field: &mut Field) -> Fallible {
        if self.bits_of(name.text).all(|(from, to)| field.place_bit(from, to - offset * 8)) {
            return Ok(());
        }
        Err(error(name.span, format!("`{}` is split into more than the limit of {} pieces", name.text, Field::SLICES)))
    }

    /// The fixed bits together with an opcode, if the opcode has no bits but those that the encoding stores.
    pub fn with_opcode(&self, opcode: u64) -> Option<u128> {
        let stored = self.bits_of(OPCODE).fold(0, |stored, (from, _)| stored | 1u64 << from);
        let bits =
            self.bits_of(OPCODE).fold(self.fixed, |bits, (from, to)| bits | u128::from(opcode >> from & 1) << to);
        (opcode & !stored == 0).then_some(bits)
    }

    /// The positions that no operand changes.
    pub fn mask(&self) -> u128 {
        let all = u128::MAX >> (128 - u32::from(self.size) * 8);
        self.placed.iter().filter(|(owner, ..)| *owner != OPCODE).fold(all, |mask, (.., to)| mask & !(1 << to))
    }
}

enum Bit<'a> {
    Fixed(bool),
    Of(&'a str, u8),
}

/// The bits of one word, highest first.
fn word_bits<'a>(parts: &[Part<'a>], cpu: &Cpu, operands: &[(&str, Range<u32>)]) -> Fallible<Vec<Bit<'a>>> {
    let mut bits = Vec::new();
    let mut whole_opcode_at = None;
    for part in parts {
        match part {
            Part::Fixed(values) => bits.extend(values.iter().map(|&value| Bit::Fixed(value))),
            Part::Named(name, ranges) if name.text == OPCODE && ranges.is_empty() && whole_opcode_at.is_none() => {
                whole_opcode_at = Some(bits.len());
            }
            Part::Named(name, ranges) => {
                let known = operands.iter().find(|(operand, _)| *operand == name.text).map(|(_, bits)| bits.clone());
                let Some(own) = known.or((name.text == OPCODE && !ranges.is_empty()).then_some(0..64)) else {
                    let similar = nearest(name.text.as_bytes(), operands.iter().map(|(operand, _)| operand));
                    return Err(error(name.span, format!("the syntax has no operand `{}`", name.text)).suggest(similar));
                };
                if ranges.is_empty() {
                    bits.extend(own.rev().map(|from| Bit::Of(name.text, from as u8)));
                }
                for &(high, low) in ranges {
                    if low > high || high > 63 {
                        return Err(error(name.span, format!("`{}[{high}:{low}]` is no range of bits", name.text))
                            .help("write the higher bit first; the highest is 63"));
                    }
                    bits.extend((low..=high).rev().map(|from| Bit::Of(name.text, from as u8)));
                }
            }
        }
    }
    // Without brackets, the opcode takes the bits that complete the word.
    if let Some(at) = whole_opcode_at {
        let width = cpu.unit_bits - bits.len() as u32 % cpu.unit_bits;
        bits.splice(at..at, (0..width).rev().map(|from| Bit::Of(OPCODE, from as u8)));
    }
    Ok(bits)
}
