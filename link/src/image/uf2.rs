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
const PICO_FLASH: Range<i64> = 0x1000_0000..0x1500_0000;
const PICO_MEMORY: Range<i64> = 0x1000_0000..0x2008_2000;
const HAS_FAMILY: u32 = 0x2000;

pub fn write(image: &Image, family: u32) -> Fallible<Vec<u8>, Place> {
    let mut pages = BTreeMap::new();
    for block in &image.blocks {
        let (mut address, mut rest) = (block.address, &block.bytes[..]);
        while !rest.is_empty() {
            let offset = (address % PAGE) as usize;
            let (part, later) = rest.split_at(rest.len().min(PAGE as usize - offset));
            pages.entry(address / PAGE * PAGE).or_insert([0; PAGE as usize])[offset..][..part.len()]
                .copy_from_slice(part);
            (address, rest) = (address + part.len() as i64, later);
        }
    }
    if FAMILIES.iter().any(|&(_, known)| known == family) {
        if let Some(stray) = pages.keys().find(|address| !PICO_MEMORY.contains(address)) {
            return Err(error(
                None,
                format!("the program has bytes at {stray:#010x}, which a Pico's boot loader ignores"),
            )
            .help("its flash starts at 0x10000000: check the script or --org; for another chip, give --uf2-family"));
        }
        // The boot ROM tells by a block's number which sectors it has erased, so all but the last must be whole.
        let flash: Vec<i64> = pages.range(PICO_FLASH).map(|(&address, _)| address).collect();
        let last = flash.last().copied().unwrap_or(0);
        for sector in flash.iter().map(|address| address / SECTOR * SECTOR) {
            for page in (sector..last.min(sector + SECTOR)).step_by(PAGE as usize) {
                pages.entry(page).or_insert([0; PAGE as usize]);
            }
        }
    }
    let (mut out, count) = (Vec::with_capacity(pages.len() * 512), pages.len() as u32);
    for (number, (address, bytes)) in (0..).zip(pages) {
        let header = [0x0a32_4655, 0x9e5d_5157, HAS_FAMILY, address as u32, PAGE as u32, number, count, family];
        out.extend(header.map(u32::to_le_bytes).as_flattened());
        out.extend(bytes);
        out.resize(out.len().next_multiple_of(512) - 4, 0);
        out.extend(0x0ab1_6f30u32.to_le_bytes());
    }
    Ok(out)
}
