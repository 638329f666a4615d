//! Whether the output sections fit their regions and keep clear of one another.

use std::ops::Range;

use wes_core::text::count;
use wes_core::{Diagnostic, Span, error, limits};

use super::layout::{Layout, Placed};
use super::script::Script;
use super::script::traits::*;
use crate::linker::{Program, Region};

/// How many of the largest parts of a full region are named.
const CONTRIBUTORS: usize = 5;

pub struct Checker<'a> {
    pub script: &'a Script,
    pub layout: &'a Layout,
    pub program: &'a Program,
}

impl Checker<'_> {
    fn outputs(&self) -> impl Iterator<Item = (usize, &Placed)> {
        self.script.order().map(|index| (index, &self.layout.outputs[index])).filter(|(_, placed)| placed.size > 0)
    }

    fn name(&self, output: usize) -> std::borrow::Cow<'_, str> {
        self.script.names.show(self.script.outputs[output].name)
    }

    /// The outputs that take up room in a region, each with its address there.
    fn tenants(&self, region: usize) -> Vec<(usize, i64)> {
        let (origin, length) = self.layout.regions[region];
        let is_in = |named: Option<usize>, address| {
            named.map_or((origin..origin + length).contains(&address), |it| it == region)
        };
        let addresses = |(index, placed): (usize, &Placed)| {
            let is_copied = placed.is_loaded() && placed.load != placed.run;
            let run = (placed.is_in_memory() && is_in(placed.region, placed.run)).then_some((index, placed.run));
            [run, (is_copied && is_in(placed.load_region, placed.load)).then_some((index, placed.load))]
        };
        self.outputs().flat_map(addresses).flatten().collect()
    }

    pub fn regions(&self) -> Vec<Region> {
        let region = |(index, &(start, size)): (usize, &(i64, i64))| Region {
            name: self.script.names.show(self.script.regions[index].name).into_owned(),
            start,
            size,
            used: self.tenants(index).into_iter().map(|(output, at)| (at, self.layout.outputs[output].size)).collect(),
        };
        self.layout.regions.iter().enumerate().map(region).collect()
    }

    /// `orphans` are the outputs that the script does not have.
    pub fn check(&self, orphans: &Range<usize>) -> Vec<Diagnostic> {
        let mut found: Vec<_> = (0..self.script.regions.len()).filter_map(|region| self.overflow(region)).collect();
        found.extend(self.outputs().filter_map(|(index, placed)| self.misplacement(index, placed)));
        if found.is_empty() {
            found.extend(self.overlap(false).or_else(|| self.overlap(true)));
        }
        let with_contents = || self.outputs().filter(|(_, placed)| placed.traits & CONTENTS != 0);
        if with_contents().map(|(_, placed)| placed.size as u64).sum::<u64>() > limits::IMAGE_BYTES {
            let largest = with_contents().max_by_key(|(_, placed)| placed.size).map(|(index, _)| index);
            let message = format!("the program is larger than the limit of {} MiB", limits::IMAGE_BYTES >> 20);
            found.push(
                error(largest.map(|index| self.script.outputs[index].span), message)
                    .help("inside a section, `. = number` counts from the section's start"),
            );
        }
        for (index, placed) in with_contents() {
            if placed.is_loaded() && placed.load != placed.run && orphans.contains(&index) {
                let message = format!(
                    "the script does not mention `{}`, so the start-up code may not copy it to RAM",
                    self.name(index)
                );
                found.push(
                    error(None, message).help("add it to the output section that the start-up code copies").warning(),
                );
            }
        }
        found.into_iter().map(|diagnostic| *diagnostic).collect()
    }

    fn overflow(&self, index: usize) -> Option<Box<Diagnostic>> {
        let region = &self.script.regions[index];
        let (origin, length) = self.layout.regions[index];
        let mut tenants = self.tenants(index);
        tenants.retain(|&(output, at)| {
            let placed = &self.layout.outputs[output];
            placed.region == Some(index) && at == placed.run || placed.load_region == Some(index) && at == placed.load
        });
        let name = self.script.names.show(region.name);
        let span = |output: usize| self.script.outputs[output].span;
        let is_astray = |&&(output, at): &&(usize, i64)| {
            at < origin || at > origin + length && self.script.outputs[output].address.is_some()
        };
        if let Some(&(output, at)) = tenants.iter().find(is_astray) {
            return Some(
                error(span(output), format!("`{}` is at {at:#x}, outside region `{name}`", self.name(output)))
                    .label(region.span, format!("this runs from {origin:#x} to {:#x}", origin + length - 1))
                    .help("change the address, or the region"),
            );
        }
        let end = |&(output, at): &(usize, i64)| at + self.layout.outputs[output].size;
        let (crossing, _) = *tenants.iter().find(|tenant| end(tenant) > origin + length)?;
        let needed = tenants.iter().map(end).max()? - origin;
        let message = format!(
            "region `{name}` overflows by {}: it needs {needed} and has {length}",
            count((needed - length) as u64, "byte")
        );
        let mut overflow =
            error(region.span, message).label(span(crossing), "this is the first section that does not fit");
        for (size, what) in self.contributors(&tenants) {
            overflow = overflow.help(format!("{} in {what}", count(size as u64, "byte")));
        }
        Some(overflow.help("shrink or move the largest of these; --gc-sections drops what nothing uses"))
    }

    fn contributors(&self, tenants: &[(usize, i64)]) -> Vec<(i64, String)> {
        let mut parts = Vec::new();
        for at in tenants.iter().flat_map(|&(output, _)| self.script.sections_of(output)) {
            let object = &self.program.objects[at.object].object;
            let header = &self.program.section(at).header;
            let what = format!("`{}` of {}", object.names.show(header.name), object.path.display());
            parts.push((self.program.section_size(at), what));
        }
        for piece in self.layout.pieces.iter().filter(|piece| piece.span != Span::NONE) {
            if let Some((file, line)) = self.script.sources.line(piece.span.start)
                && tenants.iter().any(|&(output, _)| output == piece.output)
            {
                parts.push((piece.size, format!("`{}`, from {}:{line}", self.name(piece.output), file.display())));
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

    fn overlap(&self, is_load: bool) -> Option<Box<Diagnostic>> {
        let is_counted = |placed: &Placed| if is_load { placed.is_loaded() } else { placed.is_in_memory() };
        let range =
            |(index, placed): (usize, &Placed)| (if is_load { placed.load } else { placed.run }, placed.size, index);
        let mut ranges: Vec<_> = self.outputs().filter(|(_, placed)| is_counted(placed)).map(range).collect();
        ranges.sort_unstable();
        let clashes = |pair: &&[(i64, i64, usize)]| {
            // Sections that start together, and are loaded apart, are overlays.
            let has_own_load = |index: usize| self.layout.outputs[index].load != self.layout.outputs[index].run;
            let is_overlay = !is_load && pair[0].0 == pair[1].0 && pair.iter().all(|range| has_own_load(range.2));
            pair[0].0 + pair[0].1 > pair[1].0 && !is_overlay
        };
        let &[(start, size, first), (next, other, second)] = ranges.windows(2).find(clashes)? else { return None };
        let shared = count((start + size - next).min(other) as u64, "byte");
        let verb = if is_load { "are loaded" } else { "run" };
        let names = [first, second].map(|it| self.name(it));
        let message =
            format!("`{}` and `{}` overlap by {shared} where they {verb}, from {next:#x}", names[0], names[1]);
        Some(
            error(self.script.outputs[second].span, message)
                .label(
                    self.script.outputs[first].span,
                    format!("this reaches from {start:#x} to {:#x}", start + size - 1),
                )
                .help("move one, or shorten the lower"),
        )
    }
}
