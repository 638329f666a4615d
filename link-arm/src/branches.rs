//! Branches that cannot go where they say: the target is out of range, has the Thumb bit, or is weak and missing.

use wes_core::{Expr, Field, RangeRule, Role, SectionKind, Term};
use wes_elf::is_function;
use wes_link::elf::Reference;
use wes_link::linker::{Program, SectionRef};

use crate::object::{THM_CALL, THM_JUMP19, THM_JUMP24};
use crate::{definition, is_absent, reference, veneer_code};

/// The relocations of `bl`, `b.w` and `b<cond>.w`.
const WIDE_BRANCHES: [u32; 3] = [THM_CALL, THM_JUMP24, THM_JUMP19];

/// A branch that the linker patches.
#[derive(Clone, Copy)]
pub struct Branch {
    pub section: SectionRef,
    /// An index into the section's relocations.
    relocation: usize,
    pub target: Term,
    pub addend: i64,
}

fn is_in_range(field: &Field, target: i64, from: i64) -> bool {
    field.check(field.distance(target & !1, from), RangeRule::AsField).is_ok()
}

/// The branches of the image that have no even target within their range, in the order of the objects.
pub fn irregular(program: &mut Program) -> Vec<Branch> {
    let suspects = program.find_relocations(
        |field| field.role == Role::Branch,
        |site| site.target().is_none_or(|target| target & 1 != 0 || !is_in_range(site.field, target, site.address)),
    );
    let branch = |(section, relocation): (SectionRef, usize)| {
        let Reference { target, addend, .. } =
            reference(program, section.object, &program.section(section).relocations[relocation])?;
        Some(Branch { section, relocation, target, addend })
    };
    suspects.into_iter().filter_map(branch).collect()
}

/// Takes the Thumb bit off the targets of branches, and makes those to missing weak symbols do nothing.
pub fn finish(program: &mut Program, irregular: &[Branch], is_mainline: bool) {
    let mut idle_code = None;
    for branch in irregular {
        // A section that has turned out to have no contents has lost its relocations.
        let Some(&fixup) = program.section(branch.section).relocations.get(branch.relocation) else { continue };
        if is_absent(program, branch.section.object, branch.target) {
            branch.skip(program, is_mainline, &mut idle_code);
        } else if let Ok(address) = program.evaluate(branch.section.object, fixup.expr)
            && branch.may_be_odd(program)
        {
            branch.redirect(program, address & !1);
        }
    }
}

/// Writes other code over an instruction, and leaves its relocation nothing to patch.
pub fn overwrite(program: &mut Program, at: SectionRef, relocation: usize, code: &[u8]) {
    let object = &mut program.objects[at.object].object;
    let nothing = wes_elf::dependency();
    let known = object.fields.entries().find(|(_, field)| **field == nothing).map(|(id, _)| id);
    let field = known.unwrap_or_else(|| object.fields.push(nothing));
    let section = &mut object.sections[at.section];
    let fixup = &mut section.relocations[relocation];
    fixup.field = field;
    fixup.expr = Expr::number(0);
    section.bytes[fixup.offset as usize..][..code.len()].copy_from_slice(code);
}

impl Branch {
    /// Whether the lowest bit of the target may be the Thumb bit, as in the address of a routine in ROM.
    fn may_be_odd(&self, program: &Program) -> bool {
        let defined = definition(program, self.section.object, self.target);
        self.target == Term::None || defined.is_some_and(|(_, symbol)| symbol.section.is_none() || is_function(symbol))
    }

    /// Whether it is out of range, and may go through a veneer.
    pub fn needs_veneer(&self, program: &mut Program) -> bool {
        let fixup = program.section(self.section).relocations[self.relocation];
        let Ok(address) = program.evaluate(self.section.object, fixup.expr) else { return false };
        let field = &program.object(self.section.object).fields[fixup.field];
        let start = program.run_address(self.section).unwrap_or(0);
        let is_reachable = (0..program.cpu.memory_size()).contains(&address);
        if is_in_range(field, address, start + i64::from(fixup.offset))
            || !WIDE_BRANCHES.contains(&field.relocation.into())
            || !is_reachable
        {
            return false;
        }
        let holds = |output: &&wes_link::linker::OutputSection| {
            matches!(output.kind, SectionKind::Contents | SectionKind::Reserved)
                && (output.addresses.run..output.addresses.run + output.size).contains(&start)
        };
        let Some(output) = program.outputs.iter().find(holds) else { return false };
        // A plain label gets a veneer only if it is even, and in another output section.
        let is_in_output = (output.addresses.run..=output.addresses.run + output.size).contains(&address);
        (!is_in_output && address & 1 == 0) || self.may_be_odd(program)
    }

    pub fn redirect(&self, program: &mut Program, address: i64) {
        // A section that has turned out to have no contents has lost its relocations.
        if let Some(fixup) = program.section_mut(self.section).relocations.get_mut(self.relocation) {
            fixup.expr = Expr::number(address);
        }
    }

    /// Makes a branch do nothing. `idle_code` is assembled at its first use.
    fn skip(&self, program: &mut Program, is_mainline: bool, idle_code: &mut Option<Vec<u8>>) {
        let fixup = program.section(self.section).relocations[self.relocation];
        let field = &program.object(self.section.object).fields[fixup.field];
        if [THM_CALL, THM_JUMP24].contains(&field.relocation.into()) {
            let assemble = if is_mainline { veneer_code::wide_nop } else { veneer_code::branch_over_nop };
            let code = idle_code.get_or_insert_with(|| program.diagnostics.check(assemble()).unwrap_or_default());
            overwrite(program, self.section, self.relocation, code);
        } else {
            let here = program.run_address(self.section).unwrap_or(0) + i64::from(fixup.offset);
            self.redirect(program, here + i64::from(field.size));
        }
    }
}
