//! Sections that the image leaves out though the program needs them, because their `.section` lacks the flag `a`.

use hashbrown::HashSet;
use wes_core::{Diagnostic, Place, error};
use wes_elf::SHF_EXECINSTR;

use super::Gnu;
use super::references::target_section;
use super::script::OutputKind;
use super::script::traits::{ALLOCATED, CONTENTS};
use crate::linker::{Program, SectionRef};

/// What compilers leave for other tools. Some scripts name a region for these, which does no harm.
const FOR_TOOLS: [&[u8]; 5] = [b".debug", b".comment", b".note", b".stab", b".gnu."];

impl Gnu<'_> {
    pub(super) fn check_omissions(&self, program: &mut Program) {
        let mut omitted = Vec::new();
        for index in self.script.order() {
            let traits = self.layout.outputs[index].traits;
            if traits & (ALLOCATED | CONTENTS) == CONTENTS && self.script.outputs[index].kind == OutputKind::Normal {
                omitted.extend(self.script.sections_of(index).map(|at| (index, at)));
            }
        }
        omitted.retain(|&(_, at)| program.section(at).size > 0 && !self.is_for_tools(program.section_name(at)));
        if omitted.is_empty() {
            return;
        }
        let used = self.used_sections(program);
        for (output, at) in omitted {
            if let Some(omission) = self.omission(program, output, at, &used) {
                program.diagnostics.push(omission);
            }
            if program.diagnostics.stopped() {
                return;
            }
        }
    }

    fn is_for_tools(&self, name: &[u8]) -> bool {
        let attributes = self.script.conventions.attributes.map(str::as_bytes);
        FOR_TOOLS.into_iter().chain(attributes).any(|stem| name.starts_with(stem))
    }

    /// The sections that the image refers to.
    pub(super) fn used_sections(&self, program: &Program) -> HashSet<SectionRef> {
        let mut used = HashSet::new();
        let loaded = self.script.order().filter(|&index| self.layout.outputs[index].is_loaded());
        for at in loaded.flat_map(|index| self.script.sections_of(index)) {
            let relocations = program.section(at).relocations.iter();
            used.extend(relocations.filter_map(|relocation| target_section(program, at.object, relocation.expr)));
        }
        used
    }

    fn omission(
        &self,
        program: &Program,
        output: usize,
        at: SectionRef,
        used: &HashSet<SectionRef>,
    ) -> Option<Box<Diagnostic<Place>>> {
        let output = &self.script.outputs[output];
        let section = program.section(at);
        // Start-up files reserve their stack and heap in this way, and the script gives those a region.
        let is_blank = section.relocations.is_empty() && section.bytes.iter().all(|&byte| byte == 0);
        // A script that gives such a section an address of its own means it for tools, as for the strings of a log.
        let is_for_tools = output.address.is_some() && output.region.is_none();
        let has_code = section.header.attributes & SHF_EXECINSTR != 0 || self.backend.has_code(program, at);
        let (what, flags) = match output.region {
            _ if has_code => ("has code", "ax"),
            _ if (self.script.conventions.is_vital)(program, at) => ("is needed by the CPU", "a"),
            Some(_) => ("has a region in the script", "a"),
            None if used.contains(&at) && !is_for_tools => ("has data that the program uses", "a"),
            None => return None,
        };
        let object = &program.objects[at.object].object;
        let name = object.names.show(section.header.name);
        let message = format!(
            "`{name}` of {} {what}, but it is not allocated, so the image leaves it out",
            object.path.display()
        );
        let omission = error(program.place_of(at.object, section.header.span), message)
            .help(format!("add `, \"{flags}\"` after the name in its `.section`"))
            .help(format!(
                "if it is not meant for the image, put `{name} 0 (INFO) : {{ *({name}) }}` in a linker script"
            ));
        Some(if is_blank && !has_code && output.region.is_some() { omission.warning() } else { omission })
    }
}
