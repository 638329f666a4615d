//! What the core and the linker know of a CPU: the width of its addresses, and how its words lie in memory.

use std::borrow::Cow;

use crate::{Field, Role};

/// The order of a word's bytes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// The lowest byte comes first.
    Little,
    /// The highest byte comes first.
    Big,
}

impl ByteOrder {
    /// The number that up to eight bytes make.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
        if self == ByteOrder::Big { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    /// Where in memory one of `count` parts goes. `significance` is 0 for the lowest part.
    fn position(self, significance: u32, count: u32) -> u32 {
        match self {
            ByteOrder::Little => significance,
            ByteOrder::Big => count - 1 - significance,
        }
    }
}

/// What the core and the linker need to know of a CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cpu {
    /// As `-a` and messages spell it.
    pub name: Cow<'static, str>,
    /// The width of an address.
    pub address_bits: u32,
    /// How many bits one address holds. In the output they take up whole bytes.
    pub unit_bits: u32,
    /// That of instructions and of data.
    pub byte_order: ByteOrder,
}

impl Cpu {
    /// The number of addresses that some bytes take up.
    #[inline]
    pub fn units(&self, bytes: u32) -> i64 {
        i64::from(if self.unit_bits <= 8 { bytes } else { bytes / self.unit_bytes() })
    }

    /// How many bytes of the output one address takes up.
    #[inline]
    pub fn unit_bytes(&self) -> u32 {
        self.unit_bits.div_ceil(8)
    }

    /// Where bit `bit` of a word of `units` addresses goes, counting through the output bytes from the first one's
    /// lowest bit.
    pub fn bit_position(&self, units: u32, bit: u32) -> u32 {
        let unit = self.byte_order.position(bit / self.unit_bits, units);
        let bit_in_unit = bit % self.unit_bits;
        let byte_in_unit = self.byte_order.position(bit_in_unit / 8, self.unit_bytes());
        (unit * self.unit_bytes() + byte_in_unit) * 8 + bit_in_unit % 8
    }

    /// The field for a signed or unsigned datum of at least `bits` bits, which takes up whole addresses.
    pub fn data_field(&self, bits: u32) -> Field {
        let units = bits.div_ceil(self.unit_bits);
        let bits = (units * self.unit_bits).min(i64::BITS);
        let mut field = Field::new(Role::Data, bits as u8);
        field.size = (units * self.unit_bytes()) as u8;
        for bit in 0..bits {
            field.place_bit(bit as u8, self.bit_position(units, bit) as u8);
        }
        field
    }

    /// What messages call the contents of one address.
    pub fn unit_name(&self) -> &'static str {
        if self.unit_bits == 8 { "byte" } else { "word" }
    }

    /// One past the highest address.
    pub fn memory_size(&self) -> i64 {
        1 << self.address_bits
    }
}
