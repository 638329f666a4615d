//! UF2, the format of a boot loader that shows itself as a USB drive (github.com/microsoft/uf2).

use std::collections::BTreeMap;
use std::ops::Range;

use wes_core::{Fallible, Place, error};

use super::Image;

pub const RP2040: u32 = 0xe48b_ff56;
pub const RP2350: u32 = 0xe48b_ff59;

/// By the names that picotool gives them.
pub const FAMILIES: [(&str, u32); 5] = [
    ("rp2040", RP2040),
    ("rp2350-arm-s", RP2350),
    ("rp2350-arm-ns", 0xe48b_ff5b),
    ("absolute", 0xe48b_ff57),
    ("data", 0xe48b_ff58),
];

const PAGE: i64 = 256;
const SECTOR: i64 = 4096;
const BLOCK_BYTES: usize = 512;
const MAGIC_START_0: u32 = 0x0a32_4655;
const MAGIC_START_1: u32 = 0x9e5d_5157;
const MAGIC_END: u32 = 0x0ab1_6f30;
const HAS_FAMILY: u32 = 0x2000;

/// The memories that the boot ROM of a Raspberry Pi chip writes to.
struct Chip {
    name: &'static str,
    flash: Range<i64>,
    /// The flash cache, when it serves as RAM.
    cache: Range<i64>,
    ram: Range<i64>,
}

const RP2040_CHIP: Chip = Chip {
    name: "RP2040",
    flash: 0x1000_0000..0x1100_0000,
    cache: 0x1500_0000..0x1500_4000,
    ram: 0x2000_0000..0x2004_2000,
};

const RP2350_CHIP: Chip = Chip {
    name: "RP2350",
    flash: 0x1000_0000..0x1200_0000,
    cache: 0x13ff_c000..0x1400_0000,
    ram: 0x2000_0000..0x2008_2000,
};

type Pages = BTreeMap<i64, [u8; PAGE as usize]>;

impl Chip {
    fn of(family: u32) -> Option<Chip> {
        match family {
            RP2040 => Some(RP2040_CHIP),
            _ if FAMILIES.iter().any(|&(_, known)| known == family) => Some(RP2350_CHIP),
            _ => None,
        }
    }

    /// The boot ROM drops a transfer that has a page elsewhere, or pages in both flash and RAM.
    fn check_addresses(&self, pages: &Pages) -> Fallible<(), Place> {
        let is_ram = |address: &&i64| self.ram.contains(address) || self.cache.contains(address);
        if let Some(stray) = pages.keys().find(|address| !self.flash.contains(address) && !is_ram(address)) {
            let show = |range: &Range<i64>| format!("{:#x} to {:#x}", range.start, range.end - 1);
            let message =
                format!("the program has bytes at {stray:#010x}, where the {} has no memory to load", self.name);
            return Err(error(None, message)
                .help(format!(
                    "its flash is {} and its RAM {}: check the script or --org",
                    show(&self.flash),
                    show(&self.ram)
                ))
                .help("for another chip, give --uf2-family"));
        }
        if let Some(in_ram) = pages.keys().find(is_ram)
            && pages.range(self.flash.clone()).next().is_some()
        {
            let message =
                format!("the program has bytes in flash, and in RAM at {in_ram:#010x}; a uf2 file loads only one");
            return Err(error(None, message)
                .help("load the data from flash with `AT> FLASH` and copy it at the start, or mark it `(NOLOAD)`"));
        }
        Ok(())
    }

    /// The boot ROM tells by a block's number which sectors it has erased, so all but the last must be whole.
    fn complete_sectors(&self, pages: &mut Pages) {
        let flash: Vec<i64> = pages.range(self.flash.clone()).map(|(&address, _)| address).collect();
        let last = flash.last().copied().unwrap_or(0);
        for sector in flash.iter().map(|address| address / SECTOR * SECTOR) {
            for page in (sector..last.min(sector + SECTOR)).step_by(PAGE as usize) {
                pages.entry(page).or_insert([0; PAGE as usize]);
            }
        }
    }
}

/// The RP2040 starts a program in RAM at its lowest address there, and cannot start one in the cache.
fn check_rp2040_entry(image: &Image) -> Fallible<(), Place> {
    let mut addresses = image.blocks.iter().map(|block| block.address);
    if addresses.clone().any(|address| RP2040_CHIP.flash.contains(&address)) {
        return Ok(());
    }
    let Some(start) = addresses.find(|address| RP2040_CHIP.ram.contains(address)) else {
        return Err(error(None, "the RP2040 cannot start a program in its flash cache")
            .help("put the first instruction at 0x20000000"));
    };
    match image.entry.map(|entry| entry & !1) {
        Some(entry) if entry != start => {
            Err(error(None, format!("the RP2040 starts a program in RAM at {start:#x}, and its entry is {entry:#x}"))
                .help("put the entry first; if the first instruction is right, name it with --entry-symbol"))
        }
        _ => Ok(()),
    }
}

/// The pages that an image has bytes in, padded with zeros.
fn pages(image: &Image) -> Pages {
    let mut pages = Pages::new();
    for block in &image.blocks {
        let mut address = block.address;
        let mut rest = &block.bytes[..];
        while !rest.is_empty() {
            let offset = (address % PAGE) as usize;
            let (part, later) = rest.split_at(rest.len().min(PAGE as usize - offset));
            let page = pages.entry(address / PAGE * PAGE).or_insert([0; PAGE as usize]);
            page[offset..][..part.len()].copy_from_slice(part);
            address += part.len() as i64;
            rest = later;
        }
    }
    pages
}

pub fn write(image: &Image, family: u32) -> Fallible<Vec<u8>, Place> {
    if image.blocks.is_empty() {
        return Err(
            error(None, "the program is empty, and a uf2 file needs a block").help("check the inputs and the script")
        );
    }
    let mut pages = pages(image);
    if let Some(chip) = Chip::of(family) {
        chip.check_addresses(&pages)?;
        chip.complete_sectors(&mut pages);
    }
    if family == RP2040 {
        check_rp2040_entry(image)?;
    }
    let mut out = Vec::with_capacity(pages.len() * BLOCK_BYTES);
    let count = pages.len() as u32;
    for (number, (address, bytes)) in (0..).zip(pages) {
        let header = [MAGIC_START_0, MAGIC_START_1, HAS_FAMILY, address as u32, PAGE as u32, number, count, family];
        out.extend(header.map(u32::to_le_bytes).as_flattened());
        out.extend(bytes);
        out.resize(out.len().next_multiple_of(BLOCK_BYTES) - size_of_val(&MAGIC_END), 0);
        out.extend(MAGIC_END.to_le_bytes());
    }
    Ok(out)
}
