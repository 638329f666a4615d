//! Running the compiler's phases in order.

use hashbrown::HashSet;

use crate::Product;
use crate::emit::{self, Output};
use crate::ir::{Op, SectionId};
use crate::optimize::{self, Rewrite};
use crate::resolve::{Program, ROOT, SectionKind};

/// A step of the walk over the call graph.
enum Visit {
    /// Lower the section, and find what it calls.
    Start(SectionId),
    /// The section's callees are finished.
    Finish(SectionId),
}

impl Program<'_> {
    /// Gives `None` after an error, which is then in the diagnostics.
    pub fn compile(&mut self, product: Product) -> Option<Output> {
        if !self.check_syntax(ROOT) {
            return None;
        }
        self.declare_all();
        if self.has_unsound_import || self.diagnostics.stopped() {
            return None;
        }

        let sections = self.sections_to_emit();
        for &section in &sections {
            self.lower(section);
        }
        if self.diagnostics.stopped() {
            return None;
        }

        let mut rewrites = Vec::new();
        let log = if product == Product::Rewrites { Some(&mut rewrites) } else { None };
        self.finish_sections(&sections, log);
        if self.diagnostics.has_errors() {
            return None;
        }

        let long_branches = self.relax(&sections);
        if self.diagnostics.has_errors() {
            return None;
        }

        let text = match product {
            Product::Source(reader) => return Some(emit::emit(self, &sections, reader)),
            Product::Operations => emit::listing::operations(self, &sections),
            Product::Rewrites => emit::listing::rewrites(self, &lasting(rewrites, &long_branches)),
        };
        Some(Output { text, ..Output::default() })
    }

    /// The sections of the root that take up memory.
    fn sections_to_emit(&self) -> Vec<SectionId> {
        let mut ids = Vec::new();
        for (id, section) in self.sections.entries() {
            let has_bytes = !matches!(section.kind, SectionKind::Inline | SectionKind::Extern);
            if section.node.unit() == ROOT && has_bytes {
                ids.push(id);
            }
        }
        ids
    }

    /// Settles the widths of each section and optimizes it, after all that it calls, in any unit.
    fn finish_sections(&mut self, sections: &[SectionId], mut rewrites: Option<&mut Vec<Rewrite>>) {
        let mut is_started = vec![false; self.sections.len()];
        let mut pending: Vec<_> = sections.iter().rev().copied().map(Visit::Start).collect();
        while let Some(visit) = pending.pop() {
            if self.diagnostics.stopped() {
                return;
            }
            match visit {
                Visit::Start(id) if is_started[id.0 as usize] => {}
                Visit::Start(id) => {
                    is_started[id.0 as usize] = true;
                    self.quietly(|program| program.lower(id));
                    pending.push(Visit::Finish(id));
                    pending.extend(self.called_code(id).map(Visit::Start));
                }
                Visit::Finish(id) if self.sections[id].node.unit() == ROOT => {
                    self.finish_section(id, rewrites.as_deref_mut());
                }
                Visit::Finish(id) => {
                    self.quietly(|program| program.finish_section(id, None));
                }
            }
        }
    }

    /// The funcs and naked sections that a section calls or jumps to.
    fn called_code(&self, id: SectionId) -> impl Iterator<Item = SectionId> {
        let instructions = self.sections[id].ops.iter().filter_map(Op::instruction);
        let callees = instructions.filter_map(|instruction| self.callee(instruction));
        callees.filter(|&callee| self.sections[callee].is_code())
    }

    fn finish_section(&mut self, id: SectionId, rewrites: Option<&mut Vec<Rewrite>>) {
        if self.sections[id].kind != SectionKind::Storage {
            self.settle_widths(id);
        }
        if self.sections[id].is_code() && !self.settings.no_optimizer && !self.diagnostics.has_errors() {
            self.optimize(id, rewrites);
        }
    }
}

/// The rewrites in order of section, without the short branches that relaxation made long again.
fn lasting(mut rewrites: Vec<Rewrite>, long_branches: &HashSet<(SectionId, usize)>) -> Vec<Rewrite> {
    rewrites.retain(|rewrite| {
        let is_long = long_branches.contains(&(rewrite.section, rewrite.position));
        !(rewrite.pass == optimize::Pass::Shorten && is_long)
    });
    rewrites.sort_by_key(|rewrite| rewrite.section);
    rewrites
}
