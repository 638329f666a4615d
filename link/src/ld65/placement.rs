//! Giving segments their addresses: area by area, and within an area in the order of `SEGMENTS`.

use std::collections::HashMap;

use wes_core::annex::Declared;
use wes_core::text::{count, nearest};
use wes_core::{Diagnostic, Fallible, Level, Origin, Place, SectionKind, error};

use super::config::{Kind, Position, Setting};
use super::symbols::define_bound;
use super::{CONFIG, Ld65};
use crate::cc65::size_name;
use crate::linker::{Addresses, OutputSection, Placement, Program, Region, SectionRef};

const ALIGNMENT: i64 = 0x1_0000;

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
    pub level: i64,
    /// The segments that load or run here, each with its address.
    pub segments: Vec<(usize, i64)>,
}

/// The value of a setting, which must lie from `least` to `most`.
pub fn setting(
    program: &mut Program,
    (expr, span): Setting,
    what: &str,
    least: i64,
    most: i64,
) -> Fallible<i64, Place> {
    let value = program.evaluate(CONFIG, expr).map_err(|cause| {
        program
            .explain(cause, CONFIG, span)
            .help("a setting can use only constants, and what the areas above it define")
    })?;
    if !(least..=most).contains(&value) {
        return Err(error(
            program.place_of(CONFIG, span),
            format!("{what} is {value}; the range is {least} to {most}"),
        ));
    }
    Ok(value)
}

fn fill_value(program: &mut Program, value: Option<Setting>) -> Fallible<Option<u8>, Place> {
    value.map(|value| setting(program, value, "the fill value", 0, 255).map(|value| value as u8)).transpose()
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
        for at in program
            .sections()
            .filter(|&at| matches!(program.section(at).header.kind, SectionKind::Contents | SectionKind::Reserved))
        {
            let object = &program.objects[at.object].object;
            let header = &program.section(at).header;
            let name = program.section_name(at);
            let address_bytes = Declared::from_attributes(header.attributes).address_bytes;
            let number = *numbers.entry(name).or_insert(self.segments.len());
            if number == self.segments.len() {
                self.segments.push(PlacedSegment {
                    name: String::from_utf8_lossy(name).into_owned(),
                    sections: Vec::new(),
                    size: 0,
                    alignment: 1,
                    address_bytes,
                    entry: entries.get(name).copied(),
                    addresses: Addresses { run: 0, load: 0 },
                    fill_value: None,
                    file_offset: None,
                });
            }
            let segment = &mut self.segments[number];
            let clash = |what: String| {
                error(program.place_of(at.object, header.span), format!("segment `{}` {what}", segment.name))
            };
            if address_bytes != segment.address_bytes && address_bytes.min(segment.address_bytes) != 0 {
                let own = size_name(address_bytes);
                let other = size_name(segment.address_bytes);
                return Err(clash(format!("is {own} in {}, and {other} in an earlier file", object.path.display()))
                    .help("give it the same address size in every `.segment`"));
            }
            let boundary = i64::from(header.align);
            let smaller = boundary.min(segment.alignment);
            let larger = boundary.max(segment.alignment);
            let common = (larger..=ALIGNMENT).step_by(larger as usize).find(|multiple| multiple % smaller == 0);
            segment.alignment = common.ok_or_else(|| {
                clash(format!("needs an alignment beyond {ALIGNMENT}")).help("align to powers of two")
            })?;
            let offset = align_up(segment.size, boundary);
            segment.sections.push((at, offset));
            (segment.size, segment.address_bytes) =
                (offset + program.section_size(at), segment.address_bytes.max(address_bytes));
        }
        Ok(())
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
                self.areas[entry.run].segments.push((number, 0));
                self.areas[entry.load].segments.extend((entry.load != entry.run).then_some((number, 0)));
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
        let start = setting(program, area.start, "the start", i32::MIN.into(), u32::MAX.into())?;
        define(program, "START", start)?;
        let size = setting(program, area.size, "the size", 0, i32::MAX.into())?;
        let fill_value = fill_value(program, area.fill_value)?;
        self.areas[index] = PlacedArea { start, size, fill_value, ..std::mem::take(&mut self.areas[index]) };
        let mut next = start;
        let mut written = 0;
        let mut has_overwrite = false;
        for slot in 0..self.areas[index].segments.len() {
            let number = self.areas[index].segments[slot].0;
            let address = self.place_segment(program, index, number, next, &mut has_overwrite)?;
            let area = &mut self.areas[index];
            let segment = &self.segments[number];
            let end = address + segment.size;
            let entry = &self.config.segments[segment.entry.unwrap_or(0)];
            written += match entry.kind {
                _ if entry.load != index => 0,
                Kind::Reserved => 0,
                Kind::Overwrite => (end - start - area.level).max(0),
                _ => end - next,
            };
            let overflows = area.level <= size && end - start > size;
            (next, area.segments[slot].1, area.level) = (end, address, area.level.max(end - start));
            if overflows {
                program.diagnostics.push(self.overflow(program, index, number, address));
            }
        }
        define(program, "SIZE", size)?;
        define(program, "LAST", start + self.areas[index].level)?;
        define(program, "FILEOFFS", file_offset)?;
        Ok(if is_filled { size } else { written })
    }

    /// Returns the segment's address in this area, whose first free address is `next`.
    fn place_segment(
        &mut self,
        program: &mut Program,
        area: usize,
        number: usize,
        next: i64,
        has_overwrite: &mut bool,
    ) -> Fallible<i64, Place> {
        let segment = &mut self.segments[number];
        let start = self.areas[area].start;
        let entry = &self.config.segments[segment.entry.unwrap_or(0)];
        let about = |program: &Program, what: String| {
            error(program.place_of(CONFIG, entry.span), format!("segment `{}` {what}", entry.name))
        };
        if entry.kind == Kind::Overwrite && matches!(entry.position, Position::Next | Position::Aligned(_)) {
            return Err(about(program, "overwrites, but does not say where".into()).help("add `start` or `offset`"));
        } else if entry.kind != Kind::Overwrite && *has_overwrite {
            return Err(
                about(program, "comes after one that overwrites".into()).help("list those of `type = overwrite` last")
            );
        }
        *has_overwrite = entry.kind == Kind::Overwrite;
        let position = if entry.run == area {
            entry.position
        } else {
            entry.load_alignment.map_or(Position::Next, Position::Aligned)
        };
        let (mut address, guaranteed) = match position {
            Position::Next => (next, 1),
            Position::Aligned(boundary) => setting(program, boundary, "the alignment", 1, ALIGNMENT)
                .map(|boundary| (align_up(next, boundary), boundary))?,
            Position::Offset(offset) => {
                setting(program, offset, "the offset", 0, 0x100_0000).map(|offset| (start + offset, start + offset))?
            }
            Position::Start(address) => {
                setting(program, address, "the start", 0, 0x100_0000).map(|address| (address, address))?
            }
        };
        if address < start {
            return Err(about(program, format!("starts at {address:#06x}, below its memory area at {start:#06x}"))
                .help("check its `start`"));
        } else if address < next && entry.kind != Kind::Overwrite {
            let message = format!(
                "must start at {address:#06x}, but what comes before it reaches {} further",
                count((next - address) as u64, "byte")
            );
            program.diagnostics.push(
                about(program, message).help("shorten that, or list the segments in the order of their addresses"),
            );
            address = next;
        }
        let define = |program: &mut Program, what: &str, value: i64| {
            if entry.has_symbols { define_bound(program, &entry.name, what, value, entry.span) } else { Ok(()) }
        };
        if entry.load == area {
            segment.addresses.load = address;
            segment.fill_value = fill_value(program, entry.fill_value)?.or(self.areas[area].fill_value);
            define(program, "LOAD", address)?;
        }
        if entry.run == area {
            segment.addresses.run = address;
            define(program, "RUN", address)?;
            define(program, "SIZE", segment.size)?;
            if guaranteed % segment.alignment != 0 {
                let loose = about(
                    program,
                    format!("uses `.align {}`, which its place here does not guarantee", segment.alignment),
                );
                let level = if address % segment.alignment == 0 { Level::Warning } else { Level::Error };
                let help = match position {
                    Position::Next => format!("add `align = {}`", segment.alignment),
                    Position::Aligned(_) => format!("make its `align` a multiple of {}", segment.alignment),
                    _ => format!("start it at a multiple of {}", segment.alignment),
                };
                program.diagnostics.push(loose.help(help).at_level(level));
            }
            self.set_addresses(program, number);
        }
        Ok(address)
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
                if let Some(own) = match section.header.origin {
                    Origin::At(own) => Some(own).filter(|&own| own != address && section.size > 0),
                    _ => None,
                } {
                    return Err(error(
                        program.line_at(at, 0),
                        format!("this is at {own:#06x}, but the configuration puts it at {address:#06x}"),
                    )
                    .help("leave the address out of the source"));
                }
            }
            let Some(entry) = segment.entry.filter(|_| segment.size > 0) else { continue };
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
                .map(|&(number, address)| (address, self.segments[number].size))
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
