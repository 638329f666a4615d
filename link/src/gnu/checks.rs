//! Whether the output sections fit their regions and keep clear of one another.

use wes_core::text::count;
use wes_core::{Diagnostic, Span, error, limits};

use super::layout::{Bounds, Layout, Placed};
use super::script::Script;
use super::script::traits::*;
use crate::linker::{Program, Region};

/// How many of the largest parts of a full region are named.
const CONTRIBUTORS: usize = 5;

/// The addresses that an output section takes up, where it runs or where it is loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occupant {
    start: i64,
    size: i64,
    output: usize,
}

impl Occupant {
    fn end(&self) -> i64 {
        self.start + self.size
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum AddressKind {
    Run,
    Load,
}

pub struct Checker<'a> {
    pub script: &'a Script,
    pub layout: &'a Layout,
    pub program: &'a Program,
    pub allows_overlaps: bool,
}

impl Checker<'_> {
    /// Those that are not empty.
    pub fn outputs(&self) -> impl Iterator<Item = (usize, &Placed)> {
        self.script.order().map(|index| (index, &self.layout.outputs[index])).filter(|(_, placed)| placed.size > 0)
    }

    pub fn name(&self, output: usize) -> std::borrow::Cow<'_, str> {
        self.script.names.show(self.script.outputs[output].name)
    }

    fn occupants(&self, region: usize) -> Vec<Occupant> {
        let Bounds { origin, length } = self.layout.regions[region];
        let is_inside = |named: Option<usize>, address| match named {
            Some(named) => named == region,
            None => (origin..origin + length).contains(&address),
        };
        let mut occupants = Vec::new();
        for (output, placed) in self.outputs() {
            if placed.is_in_memory() && is_inside(placed.region, placed.run) {
                occupants.push(Occupant { start: placed.run, size: placed.size, output });
            }
            if placed.is_copied() && is_inside(placed.load_region, placed.load) {
                occupants.push(Occupant { start: placed.load, size: placed.size, output });
            }
        }
        occupants
    }

    pub fn regions(&self) -> Vec<Region> {
        let region = |(index, bounds): (usize, &Bounds)| Region {
            name: self.script.names.show(self.script.regions[index].name).into_owned(),
            start: bounds.origin,
            size: bounds.length,
            used: self.occupants(index).into_iter().map(|occupant| (occupant.start, occupant.size)).collect(),
        };
        self.layout.regions.iter().enumerate().map(region).collect()
    }

    pub fn check(&self) -> Vec<Diagnostic> {
        let mut found: Vec<_> = (0..self.script.regions.len()).filter_map(|region| self.overflow(region)).collect();
        found.extend(self.outputs().filter_map(|(index, placed)| self.misplacement(index, placed)));
        if found.is_empty() {
            let at_run_time = if self.allows_overlaps { None } else { self.overlap(AddressKind::Run) };
            // An image cannot hold two bytes at one address, whatever the options.
            found.extend(at_run_time.or_else(|| self.overlap(AddressKind::Load)));
        }
        found.extend(self.excess_size());
        found.into_iter().map(|diagnostic| *diagnostic).collect()
    }

    fn excess_size(&self) -> Option<Box<Diagnostic>> {
        let with_contents = || self.outputs().filter(|(_, placed)| placed.traits & CONTENTS != 0);
        if with_contents().map(|(_, placed)| placed.size as u64).sum::<u64>() <= limits::IMAGE_BYTES {
            return None;
        }
        let (largest, _) = with_contents().max_by_key(|(_, placed)| placed.size)?;
        let message = format!("the program is larger than the limit of {} MiB", limits::IMAGE_BYTES >> 20);
        Some(
            error(self.script.outputs[largest].span, message)
                .help("inside a section, `. = number` counts from the section's start"),
        )
    }

    fn overflow(&self, index: usize) -> Option<Box<Diagnostic>> {
        let region = &self.script.regions[index];
        let Bounds { origin, length } = self.layout.regions[index];
        let mut occupants = self.occupants(index);
        // A section that merely has an address within the region is not bound by it.
        occupants.retain(|occupant| {
            let placed = &self.layout.outputs[occupant.output];
            let runs_here = placed.region == Some(index) && occupant.start == placed.run;
            let is_loaded_here = placed.load_region == Some(index) && occupant.start == placed.load;
            runs_here || is_loaded_here
        });
        let name = self.script.names.show(region.name);
        let span = |output: usize| self.script.outputs[output].span;
        for &Occupant { start, output, .. } in &occupants {
            let has_own_address = self.script.outputs[output].address.is_some();
            if start < origin || start > origin + length && has_own_address {
                return Some(
                    error(span(output), format!("`{}` is at {start:#x}, outside region `{name}`", self.name(output)))
                        .label(region.span, format!("this runs from {origin:#x} to {:#x}", origin + length - 1))
                        .help("change the address, or the region"),
                );
            }
        }
        let crossing = occupants.iter().find(|occupant| occupant.end() > origin + length)?.output;
        let needed = occupants.iter().map(Occupant::end).max()? - origin;
        let message = format!(
            "region `{name}` overflows by {}: it needs {needed} and has {length}",
            count((needed - length) as u64, "byte")
        );
        let mut overflow =
            error(region.span, message).label(span(crossing), "this is the first section that does not fit");
        for (size, what) in self.contributors(&occupants) {
            overflow = overflow.help(format!("{} in {what}", count(size as u64, "byte")));
        }
        Some(overflow.help("shrink or move the largest of these; --gc-sections drops what nothing uses"))
    }

    /// The largest parts of some output sections, each with its size.
    fn contributors(&self, occupants: &[Occupant]) -> Vec<(i64, String)> {
        let mut parts = Vec::new();
        for at in occupants.iter().flat_map(|occupant| self.script.sections_of(occupant.output)) {
            let object = &self.program.objects[at.object].object;
            let header = &self.program.section(at).header;
            let what = format!("`{}` of {}", object.names.show(header.name), object.path.display());
            parts.push((self.program.section_size(at), what));
        }
        for fill in self.layout.fills.iter().filter(|fill| fill.span != Span::NONE) {
            if let Some((file, line)) = self.script.sources.line(fill.span.start)
                && occupants.iter().any(|occupant| occupant.output == fill.output)
            {
                parts.push((fill.size, format!("`{}`, from {}:{line}", self.name(fill.output), file.display())));
            }
        }
        parts.sort_by_key(|&(size, _)| -size);
        parts.into_iter().filter(|&(size, _)| size > 0).take(CONTRIBUTORS).collect()
    }

    fn misplacement(&self, index: usize, placed: &Placed) -> Option<Box<Diagnostic>> {
        let output = &self.script.outputs[index];
        let memory = self.program.cpu.memory_size();
        let is_outside = |start: i64| start < 0 || start + placed.size > memory;
        if is_outside(placed.run) || placed.is_loaded() && is_outside(placed.load) {
            let message = format!("`{}` runs past the end of memory", self.name(index));
            Some(error(output.span, message).help("start it lower, or shorten it"))
        } else if placed.is_in_memory()
            && placed.region.is_none()
            && output.address.is_none()
            && !self.script.regions.is_empty()
        {
            let message =
                format!("no region is named for `{}`, and none has attributes that suit it", self.name(index));
            Some(error(output.span, message).help("put `> REGION` after the section in the script"))
        } else {
            None
        }
    }

    fn overlap(&self, kind: AddressKind) -> Option<Box<Diagnostic>> {
        let mut occupants = Vec::new();
        for (output, placed) in self.outputs() {
            let start = match kind {
                AddressKind::Run if placed.is_in_memory() => placed.run,
                AddressKind::Load if placed.is_loaded() => placed.load,
                _ => continue,
            };
            occupants.push(Occupant { start, size: placed.size, output });
        }
        occupants.sort_unstable();
        // Sections that start together take turns, as overlays do. Of those, the longest comes last.
        let are_overlays = |lower: &Occupant, upper: &Occupant| kind == AddressKind::Run && lower.start == upper.start;
        let mut neighbours = occupants.iter().zip(occupants.iter().skip(1));
        let (lower, upper) =
            neighbours.find(|(lower, upper)| lower.end() > upper.start && !are_overlays(lower, upper))?;
        let shared = count((lower.end() - upper.start).min(upper.size) as u64, "byte");
        let verb = if kind == AddressKind::Load { "are loaded" } else { "run" };
        let message = format!(
            "`{}` and `{}` overlap by {shared} where they {verb}, from {:#x}",
            self.name(lower.output),
            self.name(upper.output),
            upper.start
        );
        let reach = format!("this reaches from {:#x} to {:#x}", lower.start, lower.end() - 1);
        Some(
            error(self.script.outputs[upper.output].span, message)
                .label(self.script.outputs[lower.output].span, reach)
                .help("move one, or shorten the lower"),
        )
    }
}
