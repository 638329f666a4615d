//! The program headers that `PHDRS` declares, and the output sections of each.

use wes_core::text::nearest;
use wes_core::{Diagnostic, Fallible, Name, Span, error};

use super::layout::Layout;
use super::script::traits::ALLOCATED;
use super::script::{OutputKind, Script};
use crate::elf::executable::{DeclaredSegment, Directions};
use crate::linker::Program;

/// `:NONE` keeps a section out of every segment.
const NO_SEGMENT: &[u8] = b"NONE";

impl Script {
    pub(super) fn check_segment_names(&self) -> Fallible {
        for &(name, span) in self.outputs.iter().flat_map(|output| &output.segments) {
            let text = self.names.bytes(name);
            if text != NO_SEGMENT && !self.segments.iter().any(|segment| segment.name == name) {
                let known = self.segments.iter().map(|segment| self.names.bytes(segment.name));
                return Err(error(span, format!("there is no program header `{}`", self.names.show(name)))
                    .suggest(nearest(text, known))
                    .help("declare it in PHDRS"));
            }
        }
        match self.segments.iter().find(|segment| segment.has_file_header && segment.load_address.is_some()) {
            Some(segment) => Err(error(segment.span, "wes does not support `AT` for a segment that has `FILEHDR`")
                .help("remove `FILEHDR`, or move the `AT` to the first section")),
            None => Ok(()),
        }
    }

    /// Each output section with the names of its segments. One that names none is in those of the one before it.
    fn memberships(&self, is_allocated: impl Fn(usize) -> bool) -> Vec<(usize, &[(Name, Span)])> {
        let named = |index: usize| Some(&self.outputs[index].segments[..]).filter(|names| !names.is_empty());
        let mut current = self.order().find_map(named).unwrap_or_default();
        let mut memberships = Vec::new();
        for index in self.order() {
            if let Some(names) = named(index) {
                current = names;
            } else if self.outputs[index].kind == OutputKind::NoLoad || !is_allocated(index) {
                continue;
            }
            memberships.push((index, current));
        }
        memberships
    }

    fn members_of(&self, segment: Name, is_allocated: impl Fn(usize) -> bool) -> Vec<usize> {
        let is_member = |(_, names): &(usize, &[(Name, Span)])| names.iter().any(|&(name, _)| name == segment);
        self.memberships(is_allocated).into_iter().filter(is_member).map(|(index, _)| index).collect()
    }

    /// The `AT` of a segment is that of its first section, so that `LOADADDR` agrees with the file.
    pub(super) fn pass_on_load_addresses(&mut self, program: &Program) {
        for segment in 0..self.segments.len() {
            let Some(address) = self.segments[segment].load_address.clone() else { continue };
            let is_allocated = |index| self.traits(program, index) & ALLOCATED != 0;
            let members = self.members_of(self.segments[segment].name, is_allocated);
            if let Some(first) = members.into_iter().find(|&index| is_allocated(index))
                && self.outputs[first].load_region.is_none()
            {
                self.outputs[first].load_address.get_or_insert(address);
            }
        }
    }

    fn present_members(&self, segment: Name, layout: &Layout) -> Vec<usize> {
        let is_allocated = |index: usize| layout.outputs[index].traits & ALLOCATED != 0;
        let mut members = self.members_of(segment, is_allocated);
        members.retain(|&index| layout.outputs[index].size > 0 && is_allocated(index));
        members
    }

    /// The errors for segments whose `AT` is not where their first section is loaded.
    pub(super) fn check_segments(&self, layout: &Layout) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (segment, values) in self.segments.iter().zip(&layout.segments) {
            if let Some(load) = values.load
                && let Some(&first) = self.present_members(segment.name, layout).first()
                && layout.outputs[first].load != load
            {
                let output = &self.outputs[first];
                let message = format!(
                    "this segment is loaded at {load:#x}, but its first section, `{}`, at {:#x}",
                    self.names.show(output.name),
                    layout.outputs[first].load
                );
                errors.push(*error(segment.span, message).label(output.span, "the section").help("remove one `AT`"));
            }
        }
        errors
    }

    /// What the script asks of an executable. `hosts` give the program's output section for each of the script's.
    pub(super) fn directions(&self, layout: &Layout, hosts: &[Option<usize>]) -> Directions {
        let mut directions = Directions::default();
        for (segment, values) in self.segments.iter().zip(&layout.segments) {
            directions.segments.push(DeclaredSegment {
                kind: segment.kind,
                flags: values.flags.map(|flags| flags as u32),
                has_file_header: segment.has_file_header,
                has_program_headers: segment.has_program_headers,
                outputs: self
                    .present_members(segment.name, layout)
                    .into_iter()
                    .filter_map(|index| hosts[index])
                    .collect(),
            });
        }
        if let Some(none) = self.names.find(NO_SEGMENT) {
            directions.unloaded =
                self.present_members(none, layout).into_iter().filter_map(|index| hosts[index]).collect();
        }
        for index in self.order().filter(|&index| layout.outputs[index].is_present) {
            directions.section_types.extend(hosts[index].zip(self.outputs[index].section_type));
        }
        directions
    }
}
