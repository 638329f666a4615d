//! Fields and fixups.
//!
//! A [`Field`] says which values some bits of the output can hold and where those bits are. It is plain data, so the
//! assembler, the linker and the disassembler check and place values through the same code without knowing the CPU.

use crate::text::{count, number};
use crate::{Diagnostic, Expr, Id, Span, Value, error};

/// A field registered with [`crate::Assembler::field`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FieldId(pub u16);

impl Id for FieldId {
    fn from_index(index: usize) -> Self {
        Self(u16::try_from(index).expect("a table has far fewer fields"))
    }

    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }
}

/// What a value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    Immediate,
    Address,
    Branch,
}

/// `width` bits of the value, starting at bit `from`, go to bit `to` of the bytes taken as a little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub from: u8,
    pub width: u8,
    pub to: u8,
}

impl Slice {
    pub const UNUSED: Slice = Slice { from: 0, width: 0, to: 0 };

    #[inline]
    fn mask(self) -> u128 {
        (1 << self.width) - 1
    }
}

/// A field holds a distance from the fixup's own address plus `bias`, rounded down to a multiple of `align`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relative {
    pub bias: i16,
    pub align: u8,
}

impl Relative {
    #[inline]
    pub fn origin(self, address: i64) -> i64 {
        address.wrapping_add(self.bias.into()) & -i64::from(self.align)
    }
}

/// Code for a field whose encoding slices cannot describe. It runs after the range check, in place of the slices.
#[derive(Debug)]
pub struct Codec {
    pub name: &'static str,
    pub write: fn(value: i64, bytes: &mut [u8]) -> Result<(), Misfit>,
    pub read: fn(bytes: &[u8]) -> i64,
    /// Words the error for a value that `write` refused with [`Misfit::Unencodable`].
    pub explain: fn(value: i64, span: Span) -> Box<Diagnostic>,
}

impl PartialEq for Codec {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub role: Role,
    /// How many bytes the slices span, at most 16.
    pub size: u8,
    /// The width of the value.
    pub bits: u8,
    pub min: i64,
    pub max: i64,
    /// The value must be a multiple of this power of two.
    pub step: u16,
    /// Added to the value after the range check, for a field that stores, say, a count less one.
    pub offset: i32,
    pub relative: Option<Relative>,
    pub slices: [Slice; Field::SLICES],
    pub codec: Option<&'static Codec>,
    /// The number by which an object format knows this field; 0 if it has none.
    pub relocation: u16,
    /// A reference to a global symbol is left to the linker, even where its value is known.
    pub preemptible: bool,
    /// Every reference is left to the linker, because the object format records even those within a section.
    pub always_relocated: bool,
}

/// How a syntax bends a field's range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RangeRule {
    #[default]
    AsField,
    /// A field that takes both signed and unsigned values takes only unsigned ones.
    Unsigned,
    /// The value comes from a complement, so all of its higher bits may be set: `~0x80` fits a byte.
    Complemented,
    /// The dialect defines truncation.
    Truncate,
    /// The value is a distance within a bank of 64 KiB, around which the program counter wraps.
    WithinBank,
}

impl RangeRule {
    /// The value that counts for the range. It has the same low bits.
    fn wrap(self, value: i64) -> i64 {
        if self == RangeRule::WithinBank { (value as i16).into() } else { value }
    }
}

/// A syntax's help, in its own spellings, for a value that is out of a field's range. `written` is the source text.
pub type RangeAdvice = fn(field: &Field, value: i64, written: &[u8]) -> Option<String>;

/// Why a value does not fit its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Range,
    Step,
    Unencodable,
}

impl Field {
    pub const SLICES: usize = 16;

    /// A field for a signed or unsigned value of 1 to 64 bits, none of which has a place yet.
    pub const fn new(role: Role, bits: u8) -> Field {
        Field {
            role,
            size: 0,
            bits,
            min: -1 << (bits - 1),
            max: if bits >= 63 { i64::MAX } else { (1 << bits) - 1 },
            step: 1,
            offset: 0,
            relative: None,
            slices: [Slice::UNUSED; Field::SLICES],
            codec: None,
            relocation: 0,
            preemptible: false,
            always_relocated: false,
        }
    }

    /// Sends bit `from` of the value to bit `to` of the bytes. Returns false if that takes one slice too many.
    pub fn place_bit(&mut self, from: u8, to: u8) -> bool {
        self.size = self.size.max(to / 8 + 1);
        let continues = |slice: &Slice| slice.from + slice.width == from && slice.to + slice.width == to;
        match self.slices.iter_mut().find(|slice| slice.width == 0 || continues(slice)) {
            Some(slice) if slice.width == 0 => *slice = Slice { from, width: 1, to },
            Some(slice) => slice.width += 1,
            None => return false,
        }
        true
    }

    #[inline]
    fn lowest(&self, rule: RangeRule) -> i64 {
        match rule {
            RangeRule::Unsigned if self.max > !self.min => self.min.max(0),
            RangeRule::Complemented if self.min < 0 => self.min.min(!self.max),
            _ => self.min,
        }
    }

    /// What the field holds for a target `value` when the fixup is at `address`.
    #[inline]
    pub fn distance(&self, value: i64, address: i64) -> i64 {
        self.relative.map_or(value, |relative| value.wrapping_sub(relative.origin(address)))
    }

    /// Checks range and step. For a relative field, `value` is the [`Field::distance`].
    #[inline]
    pub fn check(&self, value: i64, rule: RangeRule) -> Result<(), Misfit> {
        let is_outside = |value| value < self.lowest(rule) || value > self.max;
        if is_outside(value) && rule != RangeRule::Truncate && is_outside(rule.wrap(value)) {
            Err(Misfit::Range)
        } else if value & (i64::from(self.step) - 1) != 0 {
            Err(Misfit::Step)
        } else {
            Ok(())
        }
    }

    /// Checks the value and stores it at the start of `bytes`. Other bits keep their values.
    #[inline]
    pub fn write(&self, value: i64, rule: RangeRule, bytes: &mut [u8]) -> Result<(), Misfit> {
        self.check(value, rule)?;
        let bytes = &mut bytes[..self.size.into()];
        if let Some(codec) = self.codec {
            return (codec.write)(value, bytes);
        }
        let value = value.wrapping_add(self.offset.into());
        for Slice { from, width, to } in self.used_slices() {
            if (width | to) % 8 == 0 {
                let whole = &mut bytes[usize::from(to / 8)..][..usize::from(width / 8)];
                // Shifting, because a copy of unknown length would be a call.
                whole.iter_mut().fold(value >> from, |rest, byte| {
                    *byte = rest as u8;
                    rest >> 8
                });
                continue;
            }
            let mut bits = ((value >> from) as u128) << (to % 8);
            let mut mask = ((1u128 << width) - 1) << (to % 8);
            for byte in &mut bytes[usize::from(to / 8)..usize::from(to + width).div_ceil(8)] {
                *byte = *byte & !(mask as u8) | (bits & mask) as u8;
                bits = bits >> 8;
                mask = mask >> 8;
            }
        }
        Ok(())
    }

    /// The value's bits in their places, as a little-endian number. It has been checked, and the field has no codec.
    #[inline(always)]
    pub fn spread(&self, value: i64) -> u128 {
        let value = value.wrapping_add(self.offset.into());
        let mut bits = 0;
        for slice in self.slices.iter().take_while(|slice| slice.width != 0) {
            bits |= u128::from((value >> slice.from) as u64 & u64::MAX >> (64 - slice.width)) << slice.to;
        }
        bits
    }

    #[inline]
    pub fn used_slices(&self) -> impl Iterator<Item = Slice> + '_ {
        self.slices.iter().copied().take_while(|slice| slice.width != 0)
    }

    /// The value that `bytes` hold: negative only where the field cannot mean a positive one.
    pub fn read(&self, bytes: &[u8]) -> i64 {
        let bytes = &bytes[..self.size.into()];
        if let Some(codec) = self.codec {
            return (codec.read)(bytes);
        }
        let word = bytes.iter().rev().fold(0u128, |word, &byte| word << 8 | u128::from(byte));
        let raw = self.used_slices().fold(0, |raw, slice| raw | (word >> slice.to & slice.mask()) << slice.from);
        let value = (raw as i64).wrapping_sub(self.offset.into());
        if value > self.max && self.min < 0 && self.bits < 64 { value.wrapping_sub(1 << self.bits) } else { value }
    }

    /// The error for a relative field's target, if its misfit is that the target itself is not aligned.
    #[cold]
    pub fn misaligned_target(&self, misfit: Misfit, target: Value, span: Span) -> Option<Box<Diagnostic>> {
        let step = self.step;
        if misfit != Misfit::Step || self.relative.is_none() || target.offset % i64::from(step) == 0 {
            return None;
        }
        let message = match target.as_absolute() {
            Some(address) => format!("the target's address, {address:#x}, is not a multiple of {step}"),
            None => format!("the target's address, {:#x} into its section, is not a multiple of {step}", target.offset),
        };
        Some(error(span, message).help(format!("align the target to a multiple of {step}")))
    }

    /// The error for a value that [`Field::write`] refused.
    #[cold]
    pub fn explain(&self, misfit: Misfit, value: i64, rule: RangeRule, span: Span) -> Box<Diagnostic> {
        let noun = match self.role {
            Role::Data => "value",
            Role::Immediate => "operand",
            Role::Address => "address",
            Role::Branch => "distance",
        };
        let min = self.lowest(rule);
        let max = self.max;
        match (misfit, self.codec) {
            (Misfit::Unencodable, Some(codec)) => (codec.explain)(value, span),
            (Misfit::Step, _) => error(span, format!("{noun} {} is not a multiple of {}", number(value), self.step)),
            _ if self.relative.is_some() => {
                let (way, limit) = if value < min { ("back", min) } else { ("ahead", max) };
                let subject = if self.role == Role::Branch { "branch" } else { "the target" };
                let distance = count(value.unsigned_abs(), "byte");
                if value != 0 && (value < 0) == (value < min) && limit != 0 {
                    error(span, format!("{subject} is {distance} {way}; the limit is {}", limit.unsigned_abs()))
                } else {
                    error(span, format!("{subject} is at distance {value}; the range is {min} to {max}"))
                }
                .help(match self.role {
                    Role::Branch => "move the target nearer, or branch on the opposite condition around a jump to it",
                    _ => "move the target nearer",
                })
            }
            _ => {
                let message = format!("{noun} {} does not fit; the range is {min} to {}", number(value), number(max));
                let diagnostic = error(span, message);
                match self.role {
                    Role::Data | Role::Immediate if self.step == 1 && max == !(-1 << self.bits.min(63)) => diagnostic
                        .help(format!("if only the low {} bits are meant, mask the value with {max}", self.bits)),
                    _ => diagnostic,
                }
            }
        }
    }
}

/// A value that belongs in some bytes. One that outlives layout is a relocation.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub expr: Expr,
    pub span: Span,
    /// In bytes, from the start of the form or section that holds it.
    pub offset: u32,
    pub field: FieldId,
    pub rule: RangeRule,
}
