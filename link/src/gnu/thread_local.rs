//! Whether the thread-local variables form one block, as their offsets from the thread pointer assume.

use wes_core::{Diagnostic, Span, error};

use super::Gnu;
use super::script::traits::{ALLOCATED, THREAD_LOCAL};
use crate::linker::Program;

const GATHER: &str =
    "gather them: `.tdata : { *(.tdata .tdata.*) }`, and right behind it `.tbss : { *(.tbss .tbss.*) }`";

/// The addresses of one input section of thread-local variables.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Variables {
    start: i64,
    end: i64,
    output: usize,
}

impl Gnu<'_> {
    pub(super) fn check_thread_local(&self, program: &Program) -> Option<Box<Diagnostic>> {
        let placed = |index: usize| &self.layout.outputs[index];
        let is_local = |&index: &usize| placed(index).traits & THREAD_LOCAL != 0;
        let is_filled = |&index: &usize| placed(index).size > 0 && placed(index).traits & ALLOCATED != 0;
        let outputs: Vec<_> = self.script.order().filter(is_filled).collect();
        let block = &outputs[outputs.iter().position(is_local)?..=outputs.iter().rposition(is_local)?];
        let name = |index: usize| self.script.names.show(self.script.outputs[index].name);
        // An orphan has no place in the script.
        let mut spans = block.iter().map(|&index| self.script.outputs[index].span);
        let span = spans.find(|&span| span != Span::NONE);

        let inside = placed(block[0]).run..placed(block[block.len() - 1]).run;
        if let Some(&stranger) = block.iter().find(|&index| !is_local(index) && inside.contains(&placed(*index).run)) {
            let message = format!("`{}` lies between sections of thread-local variables", name(stranger));
            return Some(error(span, message).help(GATHER));
        }
        if block.len() == 1 {
            return None;
        }
        // A section of zeros does not move `.`, so whatever follows it shares its addresses.
        let used = self.used_sections(program);
        let mut ranges = Vec::new();
        for index in block.iter().copied().filter(is_local) {
            for at in self.script.sections_of(index).filter(|at| used.contains(at) && program.section_size(*at) > 0) {
                let start = program.addresses(at)?.run;
                ranges.push(Variables { start, end: start + program.section_size(at), output: index });
            }
        }
        ranges.sort_unstable();
        if let Some(&Variables { start, output: index, .. }) = ranges.first()
            && start < placed(block[0]).run
        {
            let message =
                format!("thread-local variables of `{}` lie below those of `{}`", name(index), name(block[0]));
            return Some(error(span, message).help(GATHER));
        }
        let pair = ranges.windows(2).find(|pair| pair[0].end > pair[1].start)?;
        let message =
            format!("thread-local variables of `{}` and `{}` overlap", name(pair[0].output), name(pair[1].output));
        Some(error(span, message).help(GATHER))
    }
}
