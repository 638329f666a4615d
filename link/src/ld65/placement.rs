//! Giving segments their addresses: area by area, and within an area in the order of `SEGMENTS`.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use wes_core::annex::Declared;
use wes_core::text::{count, nearest};
use wes_core::{Diagnostic, Fallible, Level, Origin, Place, SectionKind, error};

use super::config::{Kind, Position, Segment, Setting};
use super::symbols::define_bound;
use super::{CONFIG, Ld65};
use crate::cc65::size_name;
use crate::linker::{Addresses, OutputSection, Placement, Program, Region, SectionRef};

const LARGEST_ALIGNMENT: i64 = 0x1_0000;
/// For the `start` and the `offset` of a segment.
const SEGMENT_ADDRESSES: RangeInclusive<i64> = 0..=0x100_0000;
const AREA_STARTS: RangeInclusive<i64> = i32::MIN as i64..=u32::MAX as i64;
const AREA_SIZES: RangeInclusive<i64> = 0..=i32::MAX as i64;

/// The sections of one name from all objects.
pub struct PlacedSegment {
    pub name: String,
    /// In the order linked, each with its offset in the segment.
    pub sections: Vec<(SectionRef, i64)>,
    pub size: i64,
    pub alignment: i64,
    pub address_bytes: u8,
    /// In the configuration's segments.
    pub entry: Option<usize>,
    pub addresses: Addresses,
    /// If the configuration gives one.
    pub fill_value: Option<u8>,
    /// Where in its file it was written.
    pub file_offset: Option<usize>,
}

#[derive(Default)]
pub struct PlacedArea {
    pub start: i64,
    pub size: i64,
    pub fill_value: Option<u8>,
    /// How far from its start it is used.
    pub used_size: i64,
    /// The segments that load or run here.
    pub segments: Vec<SegmentInArea>,
}

#[derive(Clone, Copy)]
pub struct SegmentInArea {
    /// In [`Ld65::segments`].
    pub number: usize,
    pub address: i64,
}

/// The address of a segment, and the alignment that its position guarantees however the sizes before it change.
struct Spot {
    address: i64,
    guaranteed: i64,
}

impl PlacedSegment {
    fn new(name: &[u8], entry: Option<usize>) -> Self {
        Self {
            name: String::from_utf8_lossy(name).into_owned(),
            sections: Vec::new(),
            size: 0,
            alignment: 1,
            address_bytes: 0,
            entry,
            addresses: Addresses { run: 0, load: 0 },
            fill_value: None,
            file_offset: None,
        }
    }

    fn append(&mut self, program: &Program, at: SectionRef) -> Fallible<(), Place> {
        let header = &program.section(at).header;
        let clash =
            |what: String| error(program.place_of(at.object, header.span), format!("segment `{}` {what}", self.name));
        // An address size of 0 is not stated, and goes with any.
        let address_bytes = Declared::from_attributes(header.attributes).address_bytes;
        if address_bytes != self.address_bytes && address_bytes != 0 && self.address_bytes != 0 {
            let here = size_name(address_bytes);
            let earlier = size_name(self.address_bytes);
            let path = program.object(at.object).path.display();
            return Err(clash(format!("is {here} in {path}, and {earlier} in an earlier file"))
                .help("give it the same address size in every `.segment`"));
        }
        let boundary = i64::from(header.align);
        let Some(alignment) = common_alignment(boundary, self.alignment) else {
            return Err(clash(format!("needs an alignment beyond {LARGEST_ALIGNMENT}")).help("align to powers of two"));
        };
        let offset = align_up(self.size, boundary);
        self.sections.push((at, offset));
        self.size = offset + program.section_size(at);
        self.alignment = alignment;
        self.address_bytes = self.address_bytes.max(address_bytes);
        Ok(())
    }
}

/// The least common multiple, unless it is beyond the limit.
fn common_alignment(first: i64, second: i64) -> Option<i64> {
    let larger = first.max(second);
    (larger..=LARGEST_ALIGNMENT).step_by(larger as usize).find(|multiple| multiple % first.min(second) == 0)
}

fn segment_error(program: &Program, entry: &Segment, what: &str) -> Box<Diagnostic<Place>> {
    error(program.place_of(CONFIG, entry.span), format!("segment `{}` {what}", entry.name))
}

/// A segment that overwrites needs a fixed position, and comes after all others of its area.
fn check_overwrite(program: &Program, entry: &Segment, previous_kind: Option<Kind>) -> Fallible<(), Place> {
    if entry.kind == Kind::Overwrite && matches!(entry.position, Position::Next | Position::Aligned(_)) {
        return Err(segment_error(program, entry, "overwrites, but does not say where").help("add `start` or `offset`"));
    }
    if entry.kind != Kind::Overwrite && previous_kind == Some(Kind::Overwrite) {
        return Err(segment_error(program, entry, "comes after one that overwrites")
            .help("list those of `type = overwrite` last"));
    }
    Ok(())
}

/// Reports a segment whose `.align` its position does not guarantee. That is an error if it is in fact misaligned.
fn check_alignment(program: &mut Program, entry: &Segment, alignment: i64, spot: &Spot) {
    if spot.guaranteed % alignment == 0 {
        return;
    }
    let loose =
        segment_error(program, entry, &format!("uses `.align {alignment}`, which its place here does not guarantee"));
    let level = if spot.address % alignment == 0 { Level::Warning } else { Level::Error };
    let help = match entry.position {
        Position::Next => format!("add `align = {alignment}`"),
        Position::Aligned(_) => format!("make its `align` a multiple of {alignment}"),
        Position::Offset(_) | Position::Start(_) => format!("start it at a multiple of {alignment}"),
    };
    program.diagnostics.push(loose.help(help).at_level(level));
}

/// The value of a setting, which must lie in `range`. `what` names it in the error.
pub fn setting(
    program: &mut Program,
    Setting { expr, span }: Setting,
    what: &str,
    range: RangeInclusive<i64>,
) -> Fallible<i64, Place> {
    let value = program.evaluate(CONFIG, expr).map_err(|cause| {
        program
            .explain(cause, CONFIG, span)
            .help("a setting can use only constants, and what the areas above it define")
    })?;
    if !range.contains(&value) {
        return Err(error(
            program.place_of(CONFIG, span),
            format!("{what} is {value}; the range is {} to {}", range.start(), range.end()),
        ));
    }
    Ok(value)
}

fn fill_value(program: &mut Program, value: Option<Setting>) -> Fallible<Option<u8>, Place> {
    let Some(value) = value else { return Ok(None) };
    Ok(Some(setting(program, value, "the fill value", 0..=u8::MAX.into())? as u8))
}

fn align_up(address: i64, boundary: i64) -> i64 {
    address + (-address).rem_euclid(boundary)
}

impl Placement for Ld65 {
    fn place(&mut self, program: &mut Program) {
        self.add_tables(program);
        self.define_weak_symbols(program);
        let placed =
            self.gather(program).and_then(|()| self.place_areas(program)).and_then(|()| self.define_banks(program));
        program.diagnostics.check(placed);
    }
}

impl Ld65 {
    pub(super) fn segment_of(&self, program: &Program, at: SectionRef) -> Option<&PlacedSegment> {
        let name = program.section_name(at);
        self.segments.iter().find(|segment| segment.name.as_bytes() == name)
    }

    /// Joins the sections into segments.
    fn gather(&mut self, program: &mut Program) -> Fallible<(), Place> {
        let entries: HashMap<&[u8], usize> =
            self.config.segments.iter().zip(0..).map(|(entry, index)| (entry.name.as_bytes(), index)).collect();
        let mut numbers = HashMap::new();
        for at in program.sections() {
            if !matches!(program.section(at).header.kind, SectionKind::Contents | SectionKind::Reserved) {
                continue;
            }
            let name = program.section_name(at);
            let number = *numbers.entry(name).or_insert(self.segments.len());
            if number == self.segments.len() {
                self.segments.push(PlacedSegment::new(name, entries.get(name).copied()));
            }
            self.segments[number].append(program, at)?;
        }
        Ok(())
    }

    /// The configuration's entry for a segment that is in an area.
    fn entry_of(&self, number: usize) -> &Segment {
        &self.config.segments[self.segments[number].entry.unwrap_or(0)]
    }

    fn place_areas(&mut self, program: &mut Program) -> Fallible<(), Place> {
        let mut by_entry = vec![None; self.config.segments.len()];
        for number in 0..self.segments.len() {
            match self.segments[number].entry {
                Some(entry) => by_entry[entry] = Some(number),
                None if self.segments[number].size > 0 => program.diagnostics.push(self.unlisted(program, number)),
                None => self.set_addresses(program, number),
            }
        }
        self.areas.resize_with(self.config.areas.len(), PlacedArea::default);
        for (entry, number) in self.config.segments.iter().zip(by_entry) {
            if let Some(number) = number {
                let unplaced = SegmentInArea { number, address: 0 };
                self.areas[entry.run].segments.push(unplaced);
                if entry.load != entry.run {
                    self.areas[entry.load].segments.push(unplaced);
                }
            } else if !entry.is_optional {
                let missing =
                    error(program.place_of(CONFIG, entry.span), format!("no source has a segment `{}`", entry.name));
                program.diagnostics.push(missing.help("add `optional = yes`, or remove the entry").warning());
            }
        }
        let mut file_sizes = HashMap::new();
        for area in 0..self.areas.len() {
            let file_size = file_sizes.entry(self.config.areas[area].file.clone()).or_insert(0);
            *file_size += self.place_area(program, area, *file_size)?;
        }
        self.describe(program)
    }

    fn unlisted(&self, program: &Program, number: usize) -> Box<Diagnostic<Place>> {
        let PlacedSegment { name, sections, .. } = &self.segments[number];
        let &(at, _) = sections.iter().find(|(at, _)| program.section_size(*at) > 0).unwrap_or(&sections[0]);
        let user = program.objects[at.object].object.path.display();
        let config = program.objects[CONFIG].object.path.display();
        let unlisted = error(program.line_at(at, 0), format!("segment `{name}` of {user} has no place in {config}"));
        match nearest(name.as_bytes(), self.config.segments.iter().map(|entry| &entry.name)) {
            Some(similar) => unlisted.help(format!("did you mean `{similar}`?")),
            None => unlisted.help(format!("add `{name}: load = AREA;` to its SEGMENTS")),
        }
    }

    /// Returns how many bytes the area adds to its file.
    fn place_area(&mut self, program: &mut Program, index: usize, file_offset: i64) -> Fallible<i64, Place> {
        let area = &self.config.areas[index];
        let name = area.name.clone();
        let span = area.span;
        let has_symbols = area.has_symbols;
        let is_filled = area.is_filled;
        let define = |program: &mut Program, what: &str, value: i64| {
            if has_symbols { define_bound(program, &name, what, value, span) } else { Ok(()) }
        };
        let start = setting(program, area.start, "the start", AREA_STARTS)?;
        define(program, "START", start)?;
        let size = setting(program, area.size, "the size", AREA_SIZES)?;
        self.areas[index].start = start;
        self.areas[index].size = size;
        self.areas[index].fill_value = fill_value(program, area.fill_value)?;
        let written = self.place_segments(program, index)?;
        define(program, "SIZE", size)?;
        define(program, "LAST", start + self.areas[index].used_size)?;
        define(program, "FILEOFFS", file_offset)?;
        Ok(if is_filled { size } else { written })
    }

    /// Places the segments of an area. Returns how many bytes they add to its file.
    fn place_segments(&mut self, program: &mut Program, area: usize) -> Fallible<i64, Place> {
        let PlacedArea { start, size, .. } = self.areas[area];
        let mut next = start;
        let mut written = 0;
        let mut previous_kind = None;
        for slot in 0..self.areas[area].segments.len() {
            let number = self.areas[area].segments[slot].number;
            let entry = self.entry_of(number);
            check_overwrite(program, entry, previous_kind)?;
            previous_kind = Some(entry.kind);
            let spot = self.find_spot(program, area, entry, next)?;
            let end = spot.address + self.segments[number].size;
            let used_before = self.areas[area].used_size;
            if entry.load == area {
                written += match entry.kind {
                    Kind::Reserved => 0,
                    Kind::Overwrite => (end - start - used_before).max(0),
                    Kind::ReadOnly | Kind::Writable => end - next,
                };
            }
            self.settle_segment(program, area, number, &spot)?;
            self.areas[area].segments[slot].address = spot.address;
            self.areas[area].used_size = used_before.max(end - start);
            if used_before <= size && end - start > size {
                program.diagnostics.push(self.overflow(program, area, number, spot.address));
            }
            next = end;
        }
        Ok(written)
    }

    /// Where a segment goes in an area whose first free address is `next`.
    fn find_spot(&self, program: &mut Program, area: usize, entry: &Segment, next: i64) -> Fallible<Spot, Place> {
        let start = self.areas[area].start;
        let position = if entry.run == area {
            entry.position
        } else {
            entry.load_alignment.map_or(Position::Next, Position::Aligned)
        };
        let fixed = |address| Spot { address, guaranteed: address };
        let mut spot = match position {
            Position::Next => Spot { address: next, guaranteed: 1 },
            Position::Aligned(boundary) => {
                let boundary = setting(program, boundary, "the alignment", 1..=LARGEST_ALIGNMENT)?;
                Spot { address: align_up(next, boundary), guaranteed: boundary }
            }
            Position::Offset(offset) => fixed(start + setting(program, offset, "the offset", SEGMENT_ADDRESSES)?),
            Position::Start(address) => fixed(setting(program, address, "the start", SEGMENT_ADDRESSES)?),
        };
        let address = spot.address;
        if address < start {
            let what = format!("starts at {address:#06x}, below its memory area at {start:#06x}");
            return Err(segment_error(program, entry, &what).help("check its `start`"));
        }
        if address < next && entry.kind != Kind::Overwrite {
            let excess = count((next - address) as u64, "byte");
            let what = format!("must start at {address:#06x}, but what comes before it reaches {excess} further");
            let help = "shorten that, or list the segments in the order of their addresses";
            program.diagnostics.push(segment_error(program, entry, &what).help(help));
            spot.address = next;
        }
        Ok(spot)
    }

    /// Records a segment's address in one of its areas, and defines the symbols for that.
    fn settle_segment(
        &mut self,
        program: &mut Program,
        area: usize,
        number: usize,
        spot: &Spot,
    ) -> Fallible<(), Place> {
        let segment = &mut self.segments[number];
        let entry = &self.config.segments[segment.entry.unwrap_or(0)];
        let define = |program: &mut Program, what: &str, value: i64| {
            if entry.has_symbols { define_bound(program, &entry.name, what, value, entry.span) } else { Ok(()) }
        };
        if entry.load == area {
            segment.addresses.load = spot.address;
            segment.fill_value = fill_value(program, entry.fill_value)?.or(self.areas[area].fill_value);
            define(program, "LOAD", spot.address)?;
        }
        if entry.run == area {
            segment.addresses.run = spot.address;
            define(program, "RUN", spot.address)?;
            define(program, "SIZE", segment.size)?;
            check_alignment(program, entry, segment.alignment, spot);
            self.set_addresses(program, number);
        }
        Ok(())
    }

    fn set_addresses(&self, program: &mut Program, number: usize) {
        let Addresses { run, load } = self.segments[number].addresses;
        for &(at, offset) in &self.segments[number].sections {
            program.set_addresses(at, Addresses { run: run + offset, load: load + offset });
        }
    }

    fn overflow(&self, program: &Program, area: usize, number: usize, address: i64) -> Box<Diagnostic<Place>> {
        let entry = &self.config.areas[area];
        let placed = &self.areas[area];
        let segment = &self.segments[number];
        let room = placed.start + placed.size - address;
        let crossing = segment
            .sections
            .iter()
            .find(|&&(at, offset)| program.section_size(at) > 0 && offset + program.section_size(at) > room);
        let line = crossing.and_then(|&(at, offset)| program.line_at(at, room - offset));
        let definition = program.place_of(CONFIG, entry.span);
        let message = format!(
            "segment `{}` overflows memory area `{}` by {}",
            segment.name,
            entry.name,
            count((segment.size - room) as u64, "byte")
        );
        let overflow = match line {
            Some(line) => {
                error(line, message).label(definition, format!("it holds {}", count(placed.size as u64, "byte")))
            }
            None => error(definition, message),
        };
        overflow.help("shorten what goes into the area, move a segment to another, or raise its `size`")
    }

    /// Tells the program of the segments and areas, now that each has both its addresses.
    fn describe(&self, program: &mut Program) -> Fallible<(), Place> {
        for (number, segment) in self.segments.iter().enumerate() {
            self.set_addresses(program, number);
            for &(at, offset) in &segment.sections {
                let section = program.section(at);
                let address = segment.addresses.run + offset;
                if let Origin::At(asked) = section.header.origin
                    && asked != address
                    && section.size > 0
                {
                    return Err(error(
                        program.line_at(at, 0),
                        format!("this is at {asked:#06x}, but the configuration puts it at {address:#06x}"),
                    )
                    .help("leave the address out of the source"));
                }
            }
            let Some(entry) = segment.entry else { continue };
            if segment.size == 0 {
                continue;
            }
            let kind = if self.config.segments[entry].kind == Kind::Reserved {
                SectionKind::Reserved
            } else {
                SectionKind::Contents
            };
            let inputs = segment.sections.iter().map(|&(at, _)| at).collect();
            program.outputs.push(OutputSection {
                name: segment.name.clone(),
                kind,
                addresses: segment.addresses,
                size: segment.size,
                inputs,
            });
        }
        program.outputs.sort_by_key(|output| output.addresses.run);
        for (area, placed) in self.config.areas.iter().zip(&self.areas) {
            let used = placed
                .segments
                .iter()
                .map(|&SegmentInArea { number, address }| (address, self.segments[number].size))
                .filter(|&(_, size)| size > 0);
            program.regions.push(Region {
                name: area.name.clone(),
                start: placed.start,
                size: placed.size,
                used: used.collect(),
            });
        }
        Ok(())
    }
}
