//! References that a script or an object objects to: those across `NOCROSSREFS`, and those that `.gnu.warning` marks.

use hashbrown::{HashMap, HashSet};
use wes_core::{Expr, Fixup, Term, error};

use super::script::Script;
use crate::linker::{GlobalId, ObjectId, Program, SectionRef};

pub const WARNING_SECTION: &[u8] = b".gnu.warning";

/// The section that an expression of an object points into.
pub fn target_section(program: &Program, object: ObjectId, expr: Expr) -> Option<SectionRef> {
    if let Term::Section(section) = expr.term {
        return Some(SectionRef { object, section });
    }
    let symbol = program.object(object).exprs.first_symbol(expr)?;
    let (object, symbol) = program.definition(object, symbol)?;
    Some(SectionRef { object, section: program.object(object).symbols[symbol].section? })
}

fn target_global(program: &Program, object: ObjectId, expr: Expr) -> Option<GlobalId> {
    program.objects[object].globals[program.object(object).exprs.first_symbol(expr)?]
}

/// Such as "`.text.main` of main.o".
pub fn describe(program: &Program, at: SectionRef) -> String {
    let object = program.object(at.object);
    format!("`{}` of {}", object.names.show(program.section(at).header.name), object.path.display())
}

fn place_of_use(program: &mut Program, at: SectionRef, relocation: &Fixup) -> Option<wes_core::Place> {
    let span = program.span_of(at, relocation);
    program.place_of(at.object, span)
}

impl Script {
    pub(super) fn check_barriers(&self, program: &mut Program) {
        for barrier in &self.barriers {
            let mut homes = HashMap::new();
            let mut guarded = Vec::new();
            for output in &program.outputs {
                if let Some(name) =
                    self.names.find(output.name.as_bytes()).filter(|name| barrier.sections.contains(name))
                {
                    homes.extend(output.inputs.iter().map(|&at| (at, name)));
                    guarded.extend(&output.inputs);
                }
            }
            let mut crossings = Vec::new();
            for &at in guarded {
                for relocation in &program.section(at).relocations {
                    if let Some(target) = target_section(program, at.object, relocation.expr)
                        && let Some(&home) = homes.get(&target)
                        && home != homes[&at]
                        && (!barrier.guards_only_first || home == barrier.sections[0])
                    {
                        crossings.push((at, *relocation, target));
                    }
                }
            }
            for (at, relocation, target) in crossings {
                let what = match target_global(program, at.object, relocation.expr) {
                    Some(global) => format!("`{}`", program.spelled(global)),
                    None => describe(program, target),
                };
                let [from, to] = [at, target].map(|section| self.names.show(homes[&section]));
                let user = program.object(at.object).path.display();
                let message = format!("`{from}` must not refer to `{to}`, but {user} refers to {what} there");
                let crossing = error(place_of_use(program, at, &relocation), message)
                    .label(self.sources.place(barrier.span), "this forbids it")
                    .help("move what both need into a section that is always there");
                program.diagnostics.push(crossing);
                if program.diagnostics.stopped() {
                    return;
                }
            }
        }
    }

    /// `notices` are the sections that hold warnings. Only a use by code that stays in the program gets one.
    pub(super) fn give_warnings(&self, program: &mut Program, notices: &[SectionRef]) {
        let mut texts = HashMap::new();
        for &at in notices {
            let text = program.section(at).bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            let text = String::from_utf8_lossy(text).into_owned();
            match program.section_name(at)[WARNING_SECTION.len()..].strip_prefix(b".") {
                Some(symbol) => texts.extend(program.find_global(symbol).map(|global| (global, text))),
                None => {
                    let message = format!("{}: {text}", program.object(at.object).path.display());
                    program.diagnostics.push(error(None, message).warning());
                }
            }
        }
        if texts.is_empty() {
            return;
        }
        let mut warned = HashSet::new();
        for at in self.taken_sections().filter(|&at| program.has_flag(at, wes_elf::SHF_ALLOC)).collect::<Vec<_>>() {
            for index in 0..program.section(at).relocations.len() {
                let relocation = program.section(at).relocations[index];
                if let Some(global) = target_global(program, at.object, relocation.expr)
                    && let Some(text) = texts.get(&global)
                    && warned.insert((at.object, global))
                {
                    let help = format!("{} uses `{}`", describe(program, at), program.spelled(global));
                    let warning = error(place_of_use(program, at, &relocation), text).help(help).warning();
                    program.diagnostics.push(warning);
                }
            }
        }
    }
}
