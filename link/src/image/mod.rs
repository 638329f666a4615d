//! Memory images: a program's bytes by load address, cut to fit ROM chips and written in a programmer's format.

pub mod formats;
pub mod read;
mod rom;
pub mod uf2;

use wes_core::{ByteOrder, SectionKind};

pub use self::rom::Rom;
use crate::linker::Program;

/// Bytes that lie one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// In address units.
    pub address: i64,
    pub bytes: Vec<u8>,
}

/// A sparse image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// In order, none empty, none overlapping.
    pub blocks: Vec<Block>,
    /// The addresses that a format without addresses covers: from `start` up to `end`.
    pub start: i64,
    pub end: i64,
    /// What such a format puts between the blocks.
    pub fill: u8,
    /// How many bits one address holds, and how their bytes are ordered.
    pub unit_bits: u32,
    pub byte_order: ByteOrder,
    /// Where execution starts, if anything says so.
    pub entry: Option<i64>,
}

impl Image {
    /// An image of bytes that lie one after another.
    pub fn from_bytes(address: i64, bytes: Vec<u8>) -> Image {
        let mut image = Image {
            blocks: Vec::new(),
            start: address,
            end: address,
            fill: 0,
            unit_bits: 8,
            byte_order: ByteOrder::Little,
            entry: None,
        };
        image.push(address, &bytes);
        image
    }

    /// The contents of a program, whose sections must not overlap. `fill` goes where the source left gaps.
    pub fn of(program: &Program, fill: u8) -> Image {
        let mut extents = program.extents(SectionKind::Contents);
        extents.retain(|extent| extent.start < extent.end || program.section(extent.section).header.stretches_image);
        let start = extents.first().map_or(0, |extent| extent.start);
        let (unit_bits, byte_order) = (program.cpu.unit_bits, program.cpu.byte_order);
        let mut image =
            Image { blocks: Vec::new(), start, end: start, fill, unit_bits, byte_order, entry: program.entry };
        for extent in extents {
            let section = program.section(extent.section);
            let bytes = image.push(extent.start, &section.bytes);
            for gap in &section.gaps {
                bytes[gap.start as usize..gap.end as usize].fill(fill);
            }
        }
        image
    }

    pub fn unit_bytes(&self) -> usize {
        self.unit_bits.div_ceil(8) as usize
    }

    fn end_of(&self, block: &Block) -> i64 {
        block.address + (block.bytes.len() / self.unit_bytes()) as i64
    }

    /// Adds bytes above all others, and returns the image's copy of them.
    pub fn push(&mut self, address: i64, bytes: &[u8]) -> &mut [u8] {
        self.end = self.end.max(address + (bytes.len() / self.unit_bytes()) as i64);
        if !bytes.is_empty() && self.blocks.last().is_none_or(|last| self.end_of(last) != address) {
            self.blocks.push(Block { address, bytes: Vec::new() });
        }
        let Some(block) = self.blocks.last_mut() else { return &mut [] };
        let start = block.bytes.len();
        block.bytes.extend_from_slice(bytes);
        &mut block.bytes[start..]
    }

    /// How many bytes [`Image::flat`] gives.
    pub fn flat_size(&self) -> u64 {
        (self.end - self.start) as u64 * self.unit_bytes() as u64
    }

    /// Checks that the image is small enough for [`Image::flat`].
    pub fn require_flat(&self) -> wes_core::Fallible<(), wes_core::Place> {
        rom::require_flat(self)
    }

    /// Every byte from the start to the end, with the gaps filled.
    pub fn flat(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.flat_size() as usize);
        for block in &self.blocks {
            bytes.resize((block.address - self.start) as usize * self.unit_bytes(), self.fill);
            bytes.extend_from_slice(&block.bytes);
        }
        bytes.resize(self.flat_size() as usize, self.fill);
        bytes
    }

    /// The number that a few bytes make, in the image's byte order.
    pub fn value_of(&self, bytes: &[u8]) -> u64 {
        self.byte_order.read(bytes)
    }

    /// The values at the addresses that some of the image's bytes make up.
    fn words<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = u64> + 'a {
        bytes.chunks(self.unit_bytes()).map(|unit| self.value_of(unit))
    }
}
