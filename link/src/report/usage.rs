//! How full each part of memory is.

use std::fmt::Write;

use wes_core::SectionKind;

use super::Numerals;
use crate::image::Rom;
use crate::linker::{Extent, Program};

/// A range of memory, with the parts of it that are taken.
pub struct Area {
    pub name: String,
    pub start: i64,
    pub size: i64,
    /// In order and apart, as start and end.
    taken: Vec<(i64, i64)>,
}

impl Area {
    fn new(name: &str, start: i64, size: i64, ranges: impl IntoIterator<Item = (i64, i64)>) -> Self {
        let mut ranges: Vec<_> = ranges
            .into_iter()
            .map(|(low, high)| (low.max(start), high.min(start + size)))
            .filter(|(low, high)| low < high)
            .collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, previous| {
            let touches = next.0 <= previous.1;
            previous.1 = if touches { previous.1.max(next.1) } else { previous.1 };
            touches
        });
        Self { name: name.to_owned(), start, size, taken: ranges }
    }

    pub fn used(&self) -> i64 {
        self.taken.iter().map(|(start, end)| end - start).sum()
    }

    fn largest_gap(&self) -> i64 {
        let starts = [self.start].into_iter().chain(self.taken.iter().map(|(_, end)| *end));
        let ends = self.taken.iter().map(|(start, _)| *start).chain([self.start + self.size]);
        starts.zip(ends).map(|(start, end)| end - start).max().unwrap_or(0)
    }
}

/// The regions of a linker configuration; or else the ROM, or the memory that the program spans.
pub fn areas(program: &Program, rom: &Rom) -> Vec<Area> {
    if !program.regions.is_empty() {
        let area = |region: &crate::linker::Region| {
            Area::new(
                &region.name,
                region.start,
                region.size,
                region.used.iter().map(|(start, size)| (*start, start + size)),
            )
        };
        return program.regions.iter().map(area).collect();
    }
    let [contents, reserved] = [SectionKind::Contents, SectionKind::Reserved].map(|kind| {
        program.extents(kind).iter().flat_map(|extent| without_padding(program, extent)).collect::<Vec<_>>()
    });
    let bounds = |ranges: &[(i64, i64)]| Some((ranges.first()?.0, ranges.iter().map(|(_, end)| *end).max()?));
    let (low, high) = bounds(&contents).unwrap_or_default();
    let start = rom.start(low, program.cpu.unit_bytes() as usize);
    let main = match rom.size {
        Some(size) => Area::new("ROM", start, size as i64, contents),
        // The rest of a large address space is no part of any chip.
        None if program.cpu.address_bits > 16 => Area::new("program", start, high - start, contents),
        None => Area::new("memory", start, program.cpu.memory_size() - start, contents),
    };
    [main]
        .into_iter()
        .chain(bounds(&reserved).map(|(low, high)| Area::new("variables", low, high - low, reserved)))
        .collect()
}

/// The parts of a section that are not there just to reach an address.
fn without_padding(program: &Program, extent: &Extent) -> Vec<(i64, i64)> {
    let padding = &program.section(extent.section).padding;
    let address = |offset| extent.start + program.cpu.units(offset);
    let starts = [extent.start].into_iter().chain(padding.iter().map(|range| address(range.end)));
    starts
        .zip(padding.iter().map(|range| address(range.start)).chain([extent.end]))
        .filter(|(start, end)| start < end)
        .collect()
}

/// One bar for each area. Each cell of a bar stands for its share of the addresses: `#` full, `+` in part, `.` free.
pub fn write(areas: &[Area], numerals: Numerals) -> Vec<u8> {
    const CELLS: i64 = 32;
    let width = areas.iter().map(|area| area.name.chars().count()).max().unwrap_or(0);
    let mut out = String::new();
    for area in areas.iter().filter(|area| area.size > 0) {
        let cells = CELLS.min(area.size);
        let cell = |index: i64| {
            let low = area.start + area.size * index / cells;
            let high = area.start + area.size * (index + 1) / cells;
            match area.taken.iter().map(|(start, end)| (high.min(*end) - low.max(*start)).max(0)).sum() {
                0 => '.',
                taken if taken == high - low => '#',
                _ => '+',
            }
        };
        let bar = (0..cells).map(cell).collect::<String>();
        let used = area.used();
        let first = numerals.show(area.start);
        let last = numerals.show(area.start + area.size - 1);
        let percent = used as f64 * 100.0 / area.size as f64;
        let free = area.size - used;
        let gap = area.largest_gap();
        let _ = writeln!(
            out,
            "{:width$}  {first}-{last}  [{bar}]  {used} used ({percent:.1}%), {free} free, largest gap {gap}",
            area.name
        );
    }
    out.into_bytes()
}
