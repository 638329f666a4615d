//! One output section's turn in a pass: choosing its addresses, running its body and moving its regions on.
//!
//! The rules are those of GNU ld, down to its treatment of empty sections, since symbols depend on them.

use wes_core::Span;

use super::expression::align_up;
use super::layout::{Pass, Placed};
use super::script::traits::*;
use super::script::{OutputKind, Statement};
use super::settings::Goal;

/// The alignment of the empty sections that GNU ld adds.
const PLACEHOLDER_ALIGNMENT: i64 = 4;

/// What is decided about an output section before its body runs.
struct Start {
    index: usize,
    traits: u8,
    /// It takes up no memory, and nothing in the script gives it a place. It starts at 0.
    is_outside_memory: bool,
    /// The address that the script gives it.
    address: Option<i64>,
    region: Option<usize>,
    load_region: Option<usize>,
    /// An index into the pass's cursors.
    cursor: usize,
    /// The argument of `ALIGN`, or 1.
    asked_alignment: i64,
    subalignment: Option<i64>,
    /// From `ALIGN` and the inputs alone.
    natural_alignment: i64,
    /// With `SUBALIGN`, and with the needs of the thread-local block.
    alignment: i64,
    /// The address before `boundary` is applied.
    unaligned: i64,
    boundary: i64,
    run: i64,
}

impl Pass<'_> {
    pub(super) fn place(&mut self, index: usize) {
        let start = self.choose_start(index);
        let load = self.load_address(&start);
        let Start { run, alignment, region, load_region, .. } = start;
        self.now.outputs[index] =
            Placed { run, load, align: alignment, region, load_region, ..self.previous.outputs[index] };

        // Where `.` returns to if the section turns out not to count.
        let outer_dot = start.address.unwrap_or(self.dot);
        let mut outer_symbol_dot = self.symbol_dot.take();
        if outer_symbol_dot.is_none() && start.address.is_some() {
            outer_symbol_dot = Some(self.dot);
        }
        let placed = self.run_body(&start);
        self.now.outputs[index] = placed;

        let is_ignored = self.is_ignored(&start, &placed);
        self.note_load_distance(&start, placed, if is_ignored { outer_dot } else { run });
        if is_ignored || start.is_outside_memory {
            self.dot = outer_dot;
            self.symbol_dot = outer_symbol_dot;
            return;
        }
        let is_thread_local_zeros = placed.traits & ALLOCATED != 0 && !placed.is_in_memory();
        let taken = if is_thread_local_zeros { 0 } else { placed.size };
        let overlay_end = self.script.outputs[index].overlay.as_ref().and_then(|member| member.end.as_ref());
        self.dot = self.number(overlay_end).unwrap_or(run + taken);
        // A `COPY` of contents that were allocated still moves its region on.
        if placed.traits & (ALLOCATED | DATA | CODE) != 0 {
            self.advance_regions(&start, &placed, taken);
        }
    }

    fn body_has(&self, index: usize, test: impl Fn(&Statement) -> bool) -> bool {
        self.script.outputs[index].body.iter().any(test)
    }

    fn moves_dot(&self, index: usize) -> bool {
        self.body_has(index, |statement| matches!(statement, Statement::Move(_)))
    }

    /// Once `.` has moved in it, a section is part of memory, unless its kind says otherwise.
    fn may_allocate(&self, index: usize) -> bool {
        self.moves_dot(index) && self.script.outputs[index].kind != OutputKind::Unallocated
    }

    fn has_inputs(&self, index: usize) -> bool {
        self.script.sections_of(index).next().is_some()
    }

    fn initial_traits(&self, index: usize) -> u8 {
        let script = self.script;
        let mut traits = self.shapes.traits[index];
        let text = script.names.find(b".text").and_then(|name| script.output_names.get(name));
        if traits != 0 && text == Some(index) {
            traits |= READ_ONLY;
        }
        if self.may_allocate(index) {
            traits |= self.previous.outputs[index].traits & ALLOCATED;
        }
        traits
    }

    /// The greatest alignment that an output section or any of its inputs asks for.
    fn natural_alignment(&mut self, index: usize) -> i64 {
        let output = &self.script.outputs[index];
        let mut alignment = self.boundary(output.alignment.as_ref()).unwrap_or(1);
        alignment = alignment.max(self.shapes.alignments[index].into());
        if output.placeholder.is_some() {
            alignment = alignment.max(PLACEHOLDER_ALIGNMENT);
        }
        alignment
    }

    fn choose_start(&mut self, index: usize) -> Start {
        let script = self.script;
        let output = &script.outputs[index];
        let traits = self.initial_traits(index);
        let address = self.number(output.address.as_ref());
        let load_region = output.load_region.and_then(|(name, _)| script.region_names.get(name));
        let mut region = output.region.and_then(|(name, _)| script.region_names.get(name));
        if region.is_none() && output.address.is_none() {
            region = script.suitable_region(traits);
        }
        let cursor = region.unwrap_or(script.regions.len());

        let asked_alignment = self.boundary(output.alignment.as_ref()).unwrap_or(1);
        let subalignment = self.boundary(output.subalignment.as_ref());
        let natural_alignment = self.natural_alignment(index);
        let mut alignment = natural_alignment;
        if self.has_inputs(index) {
            alignment = alignment.max(subalignment.unwrap_or(1));
        }
        if self.shapes.thread_local.first() == Some(&index) {
            // Offsets from the thread pointer keep their alignment only if the whole block starts aligned.
            for &member in &self.shapes.thread_local {
                alignment = alignment.max(self.natural_alignment(member));
            }
        }

        let is_metadata =
            traits != 0 && traits & ALLOCATED == 0 && output.kind == OutputKind::Normal && !self.moves_dot(index);
        let is_outside_memory = is_metadata && address.is_none() && output.region.is_none();
        let (unaligned, boundary) = match address {
            Some(address) => (address, asked_alignment),
            None if is_outside_memory => (0, 1),
            None => (self.cursors[cursor].next, alignment),
        };
        let run = align_up(unaligned, boundary);
        Start {
            index,
            traits,
            is_outside_memory,
            address,
            region,
            load_region,
            cursor,
            asked_alignment,
            subalignment,
            natural_alignment,
            alignment,
            unaligned,
            boundary,
            run,
        }
    }

    fn load_address(&mut self, start: &Start) -> i64 {
        let output = &self.script.outputs[start.index];
        if let Some(load) = self.number(output.load_address.as_ref()) {
            return load;
        }
        if let Some(load_region) = start.load_region {
            let next = self.cursors[load_region].next;
            return if output.aligns_with_input {
                next + start.run - start.unaligned
            } else if start.load_region == start.region {
                align_up(next, start.boundary)
            } else {
                align_up(next, start.asked_alignment)
            };
        }
        // A section keeps the distance between the two addresses of the one before it, unless it lies wholly below that.
        let size = self.previous.outputs[start.index].size;
        if let Some(last) = self.cursors[start.cursor].last
            && start.traits & ALLOCATED != 0
            && (size == 0 || start.run + size > last.run)
        {
            let follows_in_overlay = output.overlay.as_ref().is_some_and(|member| !member.is_first);
            let load = if follows_in_overlay { last.load + last.size } else { start.run + last.load - last.run };
            return align_up(load, start.boundary);
        }
        start.run
    }

    fn run_body(&mut self, start: &Start) -> Placed {
        let output = &self.script.outputs[start.index];
        let earlier_fills = self.now.fills.len();
        self.dot = start.run;
        self.output = Some(start.index);
        if let Some(filler) = &output.filler {
            self.set_filler(filler);
        }
        for statement in &output.body {
            self.statement(statement, start.subalignment);
        }
        self.output = None;
        self.filler = Vec::new();

        let mut traits = start.traits;
        let has_reserved = self.now.fills[earlier_fills..].iter().any(|fill| fill.span != Span::NONE);
        if has_reserved && self.may_allocate(start.index) {
            traits |= ALLOCATED;
        }
        let size = self.dot - start.run;
        let aligns_dot =
            self.body_has(start.index, |statement| matches!(statement, Statement::Move(to) if to.aligns()));
        // In an object, an empty section may still hold symbols.
        let is_present = size > 0 || aligns_dot || self.goal == Goal::Object && self.has_inputs(start.index);
        Placed { size, traits, is_present, ..self.now.outputs[start.index] }
    }

    /// Whether a section is so empty that even its alignment has no effect on what follows.
    fn is_ignored(&self, start: &Start, placed: &Placed) -> bool {
        if placed.is_present {
            return false;
        }
        let script = self.script;
        let is_active = |statement: &Statement| matches!(*statement, Statement::Assign(index) if script.assignments[index].is_active);
        let ends_overlay = script.outputs[start.index].overlay.as_ref().is_some_and(|member| member.end.is_some());
        let has_symbol = self.body_has(start.index, is_active) || ends_overlay;
        let is_padded = self.has_inputs(start.index)
            && start.address.is_none()
            && align_up(start.unaligned, start.natural_alignment) != start.run;
        let is_kept = script.sections_of(start.index).any(|at| script.kept.contains(&at));
        !(has_symbol || is_padded || is_kept)
    }

    /// Lets the next section of the region take its load address from this one. `reached` is where this one left `.`
    fn note_load_distance(&mut self, start: &Start, mut placed: Placed, reached: i64) {
        let cursor = &mut self.cursors[start.cursor];
        let supersedes_last = match cursor.last {
            Some(last) => reached >= last.run,
            None => placed.run != placed.load,
        };
        let starts_overlay = self.script.outputs[start.index].overlay.as_ref().is_some_and(|member| member.is_first);
        let counts = placed.is_in_memory() && (placed.size > 0 || supersedes_last) || starts_overlay;
        if counts && start.load_region.is_none() {
            if self.script.outputs[start.index].placeholder.is_some() && placed.size == 0 {
                // A placeholder takes no room, so the next section may start below it.
                let padding = start.run - start.unaligned;
                placed.run -= padding;
                placed.load -= padding;
            }
            cursor.last = Some(placed);
        }
    }

    /// `taken` is how much memory the section takes up.
    fn advance_regions(&mut self, start: &Start, placed: &Placed, taken: i64) {
        self.cursors[start.cursor].next = self.dot;
        if let Some(load_region) = start.load_region
            && start.load_region != start.region
            && (placed.is_loaded() || self.script.outputs[start.index].aligns_with_input)
        {
            self.cursors[load_region].next = placed.load + taken;
        }
    }
}
