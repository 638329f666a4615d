//! Fitting an image to ROM chips: a window of addresses, mirroring, byte lanes and chip sizes.

use wes_core::{ByteOrder, Fallible, Place, SectionKind, error, limits};

use super::Image;
use crate::linker::Program;

/// The most files that one image is cut into.
const PARTS: u64 = 4096;

/// How an image goes into chips. The default leaves it as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rom {
    /// The address of the image's first byte. By default that of the program's.
    pub base: Option<i64>,
    /// How many addresses the image covers.
    pub size: Option<u64>,
    /// What fills gaps and padding. By default 0.
    pub fill: Option<u8>,
    /// Reach `size` by repeating the image instead of padding it.
    pub mirror: bool,
    /// Deal the bytes out to this many chips in turn.
    pub lanes: Option<u32>,
    /// Cut the image, or each lane, into chips of this many addresses.
    pub chip_size: Option<u64>,
}

impl Rom {
    /// Checks that a program lies in the window, naming the line that does not.
    pub fn check(&self, program: &Program) -> Fallible<(), Place> {
        let extents = program.extents(SectionKind::Contents);
        let lowest = extents.iter().find(|extent| extent.start < extent.end).map_or(0, |extent| extent.start);
        let start = self.base.unwrap_or(lowest);
        program.check_within(
            &extents,
            start,
            self.size.map_or(i64::MAX, |size| start.saturating_add_unsigned(size)),
            "the ROM",
        )
    }

    /// The images for the chips, in the order of their addresses and, within one address range, of their lanes.
    pub fn cut(&self, mut image: Image) -> Fallible<Vec<Image>, Place> {
        if self.base.is_some() || self.size.is_some() {
            image = self.window(image)?;
        }
        if self.lanes.is_none() && self.chip_size.is_none() {
            return Ok(vec![image]);
        }
        require_flat(&image)?;
        let lanes = match self.lanes {
            Some(lanes) => deal(&image, lanes as usize),
            None => vec![image],
        };
        let Some(chip_size) = self.chip_size else { return Ok(lanes) };
        let chips = lanes[0].end.abs_diff(lanes[0].start).div_ceil(chip_size).max(1);
        if chips * lanes.len() as u64 > PARTS {
            return Err(error(
                None,
                format!("that would make {} files; the limit is {PARTS}", chips * lanes.len() as u64),
            )
            .help("check --chip-size"));
        }
        let chip_bytes = chip_size.saturating_mul(lanes[0].unit_bytes() as u64);
        require_size(chip_bytes.saturating_mul(chips * lanes.len() as u64))?;
        let flat: Vec<Vec<u8>> = lanes.iter().map(Image::flat).collect();
        let chip = |index: u64, lane: usize| {
            let mut bytes: Vec<u8> =
                flat[lane].iter().skip((index * chip_bytes) as usize).take(chip_bytes as usize).copied().collect();
            bytes.resize(chip_bytes as usize, lanes[lane].fill);
            with_contents(&lanes[lane], 0, &bytes)
        };
        Ok((0..chips).flat_map(|index| (0..lanes.len()).map(move |lane| chip(index, lane))).collect())
    }

    fn window(&self, mut image: Image) -> Fallible<Image, Place> {
        let contents =
            image.blocks.first().zip(image.blocks.last()).map(|(first, last)| (first.address, image.end_of(last)));
        let start = self.base.or(contents.map(|(start, _)| start)).unwrap_or(image.start);
        let (low, high) = contents.unwrap_or((start, start));
        let end = self.size.map_or(image.end.max(start), |size| start.saturating_add_unsigned(size));
        if low < start || high > end {
            let message = format!(
                "the image runs from {low:#06x} to {:#06x}, and the ROM from {start:#06x} to {:#06x}",
                high - 1,
                end - 1
            );
            return Err(error(None, message).help("check --base and --size"));
        }
        let (used_end, size) = (image.end.clamp(high, end), end - start);
        (image.start, image.end) = (start, end);
        require_flat(&image)?;
        if !self.mirror {
            // Every format then holds the whole chip, so that no old contents survive programming.
            return Ok(if self.size.is_some() { with_contents(&image, start, &image.flat()) } else { image });
        }
        // Copies repeat as address lines wrap, at a power of two.
        let period = ((used_end - start) as u64).next_power_of_two() as i64;
        if size % period != 0 {
            let message = format!("the image repeats every {period} addresses, which does not divide --size {size}");
            return Err(error(None, message).help("give a size that is a power of two"));
        }
        image.end = start + period;
        Ok(with_contents(&image, start, &image.flat().repeat((size / period) as usize)))
    }
}

fn with_contents(like: &Image, address: i64, bytes: &[u8]) -> Image {
    let mut image = Image { blocks: Vec::new(), start: address, end: address, ..*like };
    image.push(address, bytes);
    image
}

/// Each lane is a byte-wide chip whose addresses start at 0.
fn deal(image: &Image, lanes: usize) -> Vec<Image> {
    let mut flat = image.flat();
    flat.resize(flat.len().next_multiple_of(lanes), image.fill);
    let like = Image { blocks: Vec::new(), unit_bits: 8, byte_order: ByteOrder::Little, entry: None, ..*image };
    (0..lanes)
        .map(|lane| with_contents(&like, 0, &flat.iter().skip(lane).step_by(lanes).copied().collect::<Vec<_>>()))
        .collect()
}

/// Checks that an image is small enough to have its gaps filled.
pub(super) fn require_flat(image: &Image) -> Fallible<(), Place> {
    require_size(image.flat_size()).map_err(|large| {
        large.help(format!(
            "it runs from {:#x} to {:#x}; `-f ihex` and `-f srec` leave gaps out",
            image.start,
            image.end - 1
        ))
    })
}

fn require_size(bytes: u64) -> Fallible<(), Place> {
    if bytes > limits::IMAGE_BYTES {
        return Err(error(
            None,
            format!("the image would be {} MiB; the limit is {}", bytes >> 20, limits::IMAGE_BYTES >> 20),
        ));
    }
    Ok(())
}
