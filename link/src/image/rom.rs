//! Fitting an image to ROM chips: a window of addresses, mirroring, byte lanes and chip sizes.

use wes_core::{Fallible, Place, SectionKind, error, limits};

use super::Image;
use crate::linker::Program;

/// The most files that one image is cut into.
const MOST_FILES: u64 = 4096;

/// How an image goes into chips. The default leaves it as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rom {
    /// The address of the image's first byte. By default that of the program's, rounded down so that each byte gets
    /// the lane and the place in its chip that its address selects.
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
        let start = self.window_start(lowest, program.cpu.unit_bytes() as usize);
        let end = self.size.map_or(i64::MAX, |size| start.saturating_add_unsigned(size));
        program.check_within(&extents, start, end, "the ROM")
    }

    /// The first address that the program may use. One that is mirrored is moved into place afterwards.
    fn window_start(&self, lowest: i64, unit_bytes: usize) -> i64 {
        if self.mirror { self.base.unwrap_or(lowest) } else { self.start(lowest, unit_bytes) }
    }

    /// How many addresses the lanes hold side by side.
    fn row_addresses(&self, unit_bytes: usize) -> i64 {
        let lanes = self.lanes.unwrap_or(1).max(1) as usize;
        (1..lanes).find(|count| (count * unit_bytes).is_multiple_of(lanes)).unwrap_or(lanes) as i64
    }

    /// The address of the first byte of the first chip, for a program that starts at `lowest`.
    pub fn start(&self, lowest: i64, unit_bytes: usize) -> i64 {
        let row = self.row_addresses(unit_bytes);
        let chip = match (self.chip_size, self.lanes) {
            // Only a power of two is the size of a chip that address lines select from.
            (Some(size), _) if !size.is_power_of_two() => 1,
            (Some(size), Some(lanes)) => size.saturating_mul(lanes.into()) / unit_bytes as u64,
            (Some(size), None) => size,
            (None, _) => 1,
        };
        let aligned = lowest - lowest.rem_euclid(i64::try_from(chip.max(1)).unwrap_or(i64::MAX));
        self.base.unwrap_or(aligned - aligned.rem_euclid(row))
    }

    /// The images for the chips, in the order of their addresses and, within one address range, of their lanes.
    pub fn cut(&self, mut image: Image) -> Fallible<Vec<Image>, Place> {
        if self.base.is_some() || self.size.is_some() {
            image = self.window(image)?;
        }
        if self.lanes.is_none() && self.chip_size.is_none() {
            return Ok(vec![image]);
        }
        let unit_bytes = image.unit_bytes();
        let row = self.row_addresses(unit_bytes);
        if let Some(base) = self.base
            && (row as u64).is_power_of_two()
            && base % row != 0
        {
            return Err(error(None, format!("--base {base:#x} is not an address of the first lane"))
                .help(format!("give a multiple of {row}, such as {:#x}", base - base % row)));
        }
        image.start = self.start(image.start, unit_bytes);
        require_flat(&image)?;
        self.cut_into_banks(image)
    }

    /// A bank is the chips of all lanes at one range of addresses.
    fn cut_into_banks(&self, mut image: Image) -> Fallible<Vec<Image>, Place> {
        let unit_bytes = image.unit_bytes();
        let lanes = u64::from(self.lanes.unwrap_or(1));
        let bank_bytes = match self.chip_size {
            Some(size) => size.saturating_mul(self.lanes.map_or(unit_bytes as u64, u64::from)),
            None => image.flat_size().next_multiple_of(lanes),
        };
        let banks = image.flat_size().div_ceil(bank_bytes.max(1)).max(1);
        if banks * lanes > MOST_FILES {
            return Err(error(None, format!("that would make {} files; the limit is {MOST_FILES}", banks * lanes))
                .help("check --chip-size"));
        }
        require_size(bank_bytes.saturating_mul(banks))?;
        image.end = image.start + (bank_bytes * banks).div_ceil(unit_bytes as u64) as i64;
        let flat = image.flat();
        let mut chips = Vec::new();
        for index in 0..banks as usize {
            let bank = &flat[index * bank_bytes as usize..][..bank_bytes as usize];
            match self.lanes {
                Some(lanes) => chips.extend(deal(bank, lanes as usize, image.fill)),
                None => chips.push(with_contents(&image, 0, bank)),
            }
        }
        Ok(chips)
    }

    fn window(&self, mut image: Image) -> Fallible<Image, Place> {
        let contents =
            image.blocks.first().zip(image.blocks.last()).map(|(first, last)| (first.address, image.end_of(last)));
        let lowest = contents.map_or(image.start, |(start, _)| start);
        let start = self.window_start(lowest, image.unit_bytes());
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
        let used = image.end.clamp(high, end) - start;
        image.start = start;
        image.end = end;
        require_flat(&image)?;
        if self.mirror {
            return self.repeat(&image, used);
        }
        // Every format then holds the whole chip, so that no old contents survive programming.
        Ok(if self.size.is_some() { with_contents(&image, start, &image.flat()) } else { image })
    }

    /// Repeats the first `used` addresses of an image all over it.
    fn repeat(&self, image: &Image, used: i64) -> Fallible<Image, Place> {
        let size = image.end - image.start;
        // Copies repeat as address lines wrap, at a power of two.
        let period = (used as u64).next_power_of_two() as i64;
        if size % period != 0 {
            let message = format!("the image repeats every {period} addresses, which does not divide --size {size}");
            return Err(error(None, message).help("give a size that is a power of two"));
        }
        let mut copy = image.bytes_at(image.start..image.start + period);
        let mut start = image.start;
        if self.base.is_none() {
            // The chip sees the low bits of the CPU's address.
            copy.rotate_right((start % period) as usize * image.unit_bytes());
            let boundary = if (size as u64).is_power_of_two() { size } else { period };
            start -= start % boundary;
        }
        Ok(with_contents(image, start, &copy.repeat((size / period) as usize)))
    }
}

fn with_contents(like: &Image, address: i64, bytes: &[u8]) -> Image {
    let mut image = Image { blocks: Vec::new(), start: address, end: address, ..*like };
    image.push(address, bytes);
    image
}

/// Each lane is a byte-wide chip whose addresses start at 0.
fn deal(bytes: &[u8], lanes: usize, fill: u8) -> impl Iterator<Item = Image> {
    (0..lanes).map(move |lane| {
        let dealt = bytes.iter().skip(lane).step_by(lanes).copied().collect();
        Image { fill, ..Image::from_bytes(0, dealt) }
    })
}

/// Checks that an image is small enough to have its gaps filled.
pub(super) fn require_flat(image: &Image) -> Fallible<(), Place> {
    require_size(image.flat_size()).map_err(|large| {
        large.help(format!("it runs from {:#x} to {:#x}", image.start, image.end - 1)).advise_flag(
            "{} leaves gaps out",
            "-f",
            &["ihex", "srec"],
        )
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
