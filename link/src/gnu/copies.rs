//! Warnings for sections that start-up code copies to RAM, and would copy wrongly.

use std::ops::Range;

use wes_core::text::count;
use wes_core::{Diagnostic, error};

use super::checks::Checker;
use super::layout::{Bounds, Placed};

const WORD_BYTES: i64 = 4;

impl Checker<'_> {
    /// `orphans` are the outputs that the script does not have.
    pub fn check_copies(&self, orphans: &Range<usize>) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (index, placed) in self.outputs().filter(|(_, placed)| placed.is_copied()) {
            if orphans.contains(&index) {
                let name = self.name(index);
                let message =
                    format!("the script does not mention `{name}`, so the start-up code may not copy it to RAM");
                warnings.push(error(None, message).help("add it to the output section that the start-up code copies"));
            }
            warnings.extend(self.unaligned_copy(index, placed));
            warnings.extend(self.copy_from_nowhere(index, placed));
        }
        warnings.into_iter().map(|warning| *warning.warning()).collect()
    }

    fn unaligned_copy(&self, index: usize, placed: &Placed) -> Option<Box<Diagnostic>> {
        let output = &self.script.outputs[index];
        let is_copied_by_words = placed.align >= WORD_BYTES || self.name(index) == ".data";
        if placed.load % WORD_BYTES == 0 || placed.run % WORD_BYTES != 0 || !is_copied_by_words {
            return None;
        }
        let message = format!(
            "`{}` is loaded at {:#x}, which is no multiple of 4, so start-up code that copies it by words may fault",
            self.name(index),
            placed.load
        );
        let help = if output.load_address.is_some() {
            "put `. = ALIGN(4);` at the end of the section that it is loaded behind"
        } else {
            "put `ALIGN(4)` behind the colon of this section"
        };
        Some(error(output.span, message).help(help))
    }

    /// A load region checks its own bounds, but nothing checks those of `AT(address)`.
    fn copy_from_nowhere(&self, index: usize, placed: &Placed) -> Option<Box<Diagnostic>> {
        let regions = &self.layout.regions;
        if placed.load_region.is_some() || regions.is_empty() {
            return None;
        }
        // Regions may adjoin, as two banks of flash do.
        let mut reached = placed.load;
        let mut last = None;
        let goes_on = |&Bounds { origin, length }: &Bounds, address| (origin..origin + length).contains(&address);
        while let Some(region) = regions.iter().position(|bounds| goes_on(bounds, reached)) {
            reached = regions[region].origin + regions[region].length;
            last = Some(region);
        }
        let end = placed.load + placed.size;
        if end <= reached {
            return None;
        }
        let ends_at_start = |bounds: &Bounds| bounds.origin + bounds.length == placed.load;
        let name = self.name(index);
        let span = self.script.outputs[index].span;
        Some(match last.or_else(|| regions.iter().position(ends_at_start)) {
            Some(region) => {
                let region = self.script.names.show(self.script.regions[region].name);
                let excess = count((end - reached) as u64, "byte");
                error(span, format!("`{name}` is loaded up to {:#x}, {excess} past the end of `{region}`", end - 1))
                    .help(format!("shrink the program; with `AT> {region}` in place of `AT(...)`, this is an error"))
            }
            None => error(span, format!("`{name}` is loaded at {:#x}, which is in no region", placed.load))
                .help("check its `AT`, or declare that memory in MEMORY"),
        })
    }
}
