//! Branches that cannot go where they say: a target out of range gets a veneer, and a missing weak one is skipped.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wes_core::{Definition, Expr, RangeRule, Role, SectionKind, Span, SymbolId, Term};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, STT_FUNC, STT_NOTYPE, is_function};
use wes_link::elf::Reference;
use wes_link::gnu::Insertion;
use wes_link::linker::{ObjectId, OutputSection, Program, SectionRef};

use crate::attributes::Attributes;
use crate::object::{THM_CALL, THM_JUMP19, THM_JUMP24};
use crate::veneer_code::{self, VeneerKind};
use crate::{definition, identity, is_absent, reference};

const SHF_ARM_PURECODE: u32 = 0x2000_0000;
/// The relocations of `bl`, `b.w` and `b<cond>.w`.
const WIDE_BRANCHES: [u32; 3] = [THM_CALL, THM_JUMP24, THM_JUMP19];
const ISLAND_ALIGNMENT: u32 = 8;

/// The veneers of one output section, which follow its last code.
struct Island {
    section: SectionRef,
    kind: VeneerKind,
    targets: Vec<(ObjectId, Expr)>,
    numbers: HashMap<(ObjectId, Expr), usize>,
}

/// A veneer, by the index of its island and its own within that.
#[derive(Clone, Copy)]
struct VeneerRef {
    island: usize,
    number: usize,
}

/// A branch that the linker patches.
#[derive(Clone, Copy)]
struct Branch {
    section: SectionRef,
    /// An index into the section's relocations.
    relocation: usize,
    target: Term,
    addend: i64,
}

#[derive(Default)]
pub struct Veneers {
    linker_object: ObjectId,
    is_mainline: bool,
    has_wide_moves: bool,
    islands: Vec<Island>,
    /// The veneer that a branch goes through, by its section and relocation.
    detours: BTreeMap<(SectionRef, usize), VeneerRef>,
}

fn branches(program: &Program, section: SectionRef) -> Vec<Branch> {
    let fields = &program.object(section.object).fields;
    let mut branches = Vec::new();
    for (relocation, fixup) in program.section(section).relocations.iter().enumerate() {
        if fields[fixup.field].role == Role::Branch
            && let Some(Reference { target, addend, .. }) = reference(program, section.object, fixup)
        {
            branches.push(Branch { section, relocation, target, addend });
        }
    }
    branches
}

impl Branch {
    /// Whether the lowest bit of the target may be the Thumb bit, as in the address of a routine in ROM.
    fn may_be_odd(&self, program: &Program) -> bool {
        let defined = definition(program, self.section.object, self.target);
        self.target == Term::None || defined.is_some_and(|(_, symbol)| symbol.section.is_none() || is_function(symbol))
    }

    /// Whether the branch, which is in `output`, is out of range and may go through a veneer.
    fn needs_veneer(&self, program: &mut Program, output: &OutputSection) -> bool {
        let fixup = program.section(self.section).relocations[self.relocation];
        let Ok(address) = program.evaluate(self.section.object, fixup.expr) else { return false };
        let field = &program.object(self.section.object).fields[fixup.field];
        let from = program.run_address(self.section).unwrap_or(0) + i64::from(fixup.offset);
        if field.check(field.distance(address & !1, from), RangeRule::AsField).is_ok() {
            return false;
        }
        if !WIDE_BRANCHES.contains(&field.relocation.into()) || !(0..program.cpu.memory_size()).contains(&address) {
            return false;
        }
        // A plain label gets a veneer only if it is even, and in another output section.
        let is_in_output = (output.addresses.run..=output.addresses.run + output.size).contains(&address);
        (!is_in_output && address & 1 == 0) || self.may_be_odd(program)
    }

    /// Writes other code over the branch, and leaves its relocation nothing to patch.
    fn overwrite(&self, program: &mut Program, code: &[u8]) {
        let object = &mut program.objects[self.section.object].object;
        let nothing = wes_elf::dependency();
        let known = object.fields.entries().find(|(_, field)| **field == nothing).map(|(id, _)| id);
        let field = known.unwrap_or_else(|| object.fields.push(nothing));
        let section = &mut object.sections[self.section.section];
        let fixup = &mut section.relocations[self.relocation];
        fixup.field = field;
        section.bytes[fixup.offset as usize..][..code.len()].copy_from_slice(code);
    }

    fn redirect(&self, program: &mut Program, address: i64) {
        program.section_mut(self.section).relocations[self.relocation].expr = Expr::number(address);
    }
}

impl Veneers {
    pub fn new(linker_object: ObjectId, attributes: &Attributes) -> Self {
        Self {
            linker_object,
            is_mainline: attributes.is_mainline(),
            has_wide_moves: attributes.has_wide_moves(),
            ..Self::default()
        }
    }

    /// Adds veneers for the branches that are out of range now, and says whether there were any.
    pub fn extend(&mut self, program: &mut Program, insertions: &mut Vec<Insertion>) -> bool {
        let before = self.detours.len();
        for output in program.outputs.clone().iter().filter(|output| output.kind == SectionKind::Contents) {
            let mut island = None;
            for &at in &output.inputs {
                for branch in branches(program, at) {
                    if branch.needs_veneer(program, output) && !self.detours.contains_key(&(at, branch.relocation)) {
                        let island =
                            *island.get_or_insert_with(|| self.island(program, &output.inputs, at, insertions));
                        let number = self.islands[island].veneer_for(program, branch);
                        self.detours.insert((at, branch.relocation), VeneerRef { island, number });
                    }
                }
            }
        }
        self.detours.len() > before
    }

    /// Finds or adds the island among the `inputs` of an output section, one of which is `user`.
    fn island(
        &mut self,
        program: &mut Program,
        inputs: &[SectionRef],
        user: SectionRef,
        insertions: &mut Vec<Insertion>,
    ) -> usize {
        if let Some(known) = self.islands.iter().position(|island| inputs.contains(&island.section)) {
            return known;
        }
        let last_code = inputs.iter().copied().rfind(|&at| program.has_flag(at, SHF_EXECINSTR) || at == user);
        let kind = if program.has_flag(user, SHF_ARM_PURECODE) && self.has_wide_moves {
            VeneerKind::WithoutData
        } else if self.is_mainline {
            VeneerKind::Mainline
        } else {
            VeneerKind::Baseline
        };
        let section =
            program.add_section(self.linker_object, b".veneers", SectionKind::Contents, SHF_ALLOC | SHF_EXECINSTR);
        program.section_mut(section).header.align = ISLAND_ALIGNMENT;
        insertions.push(Insertion { section, after: last_code.unwrap_or(user) });
        self.islands.push(Island { section, kind, targets: Vec::new(), numbers: HashMap::new() });
        self.islands.len() - 1
    }

    /// Fills in the veneers, and gives every branch its final target.
    pub fn finish(&self, program: &mut Program) {
        for island in &self.islands {
            island.fill(program);
        }
        let mut idle_code = None;
        for at in crate::loaded_sections(program) {
            for branch in branches(program, at) {
                let fixup = program.section(at).relocations[branch.relocation];
                if let Some(veneer) = self.detours.get(&(at, branch.relocation)) {
                    let island = &self.islands[veneer.island];
                    if let Some(start) = program.run_address(island.section) {
                        branch.redirect(program, start + veneer.number as i64 * i64::from(island.kind.size()));
                    }
                } else if is_absent(program, at.object, branch.target) {
                    self.skip(program, branch, &mut idle_code);
                } else if let Ok(address) = program.evaluate(at.object, fixup.expr)
                    && address & 1 != 0
                    && branch.may_be_odd(program)
                {
                    branch.redirect(program, address - 1);
                }
            }
        }
    }

    /// Makes a branch to a missing weak symbol do nothing. `idle_code` is assembled at its first use.
    fn skip(&self, program: &mut Program, branch: Branch, idle_code: &mut Option<Vec<u8>>) {
        let fixup = program.section(branch.section).relocations[branch.relocation];
        let field = &program.object(branch.section.object).fields[fixup.field];
        let is_wide_and_unconditional = field.codec.is_some() && field.size == 4;
        if is_wide_and_unconditional {
            let assemble = if self.is_mainline { veneer_code::wide_nop } else { veneer_code::branch_over_nop };
            let code = idle_code.get_or_insert_with(|| program.diagnostics.check(assemble()).unwrap_or_default());
            branch.overwrite(program, code);
        } else {
            let here = program.run_address(branch.section).unwrap_or(0) + i64::from(fixup.offset);
            branch.redirect(program, here + i64::from(field.size));
        }
    }
}

impl Island {
    /// Finds or adds the veneer for a branch's target, and returns its number.
    fn veneer_for(&mut self, program: &mut Program, branch: Branch) -> usize {
        let (object, term) = identity(program, branch.section.object, branch.target);
        let target = (object, Expr { term, addend: branch.addend });
        let number = *self.numbers.entry(target).or_insert(self.targets.len());
        if number == self.targets.len() {
            self.targets.push(target);
            program.section_mut(self.section).size += self.kind.size();
        }
        number
    }

    fn fill(&self, program: &mut Program) {
        let size = self.kind.size();
        let mut addresses = Vec::new();
        for (number, &(object, target)) in self.targets.iter().enumerate() {
            let start = number as u32 * size;
            let address = program.evaluate(object, target).unwrap_or(0) as u32 | 1;
            addresses.push(address);
            let name = match definition(program, object, target.term) {
                Some((definer, symbol)) => format!("__{}_veneer", program.object(definer).names.show(symbol.name)),
                None => format!("__{address:x}_veneer"),
            };
            let function = self.add_label(program, &name, start, STT_FUNC);
            program.elf_facts(self.section.object).sizes.insert(function, size);
            self.add_label(program, "$t", start, STT_NOTYPE);
            if let Some(offset) = self.kind.data_offset() {
                self.add_label(program, "$d", start + offset, STT_NOTYPE);
            }
        }
        let code = program.diagnostics.check(veneer_code::veneers(self.kind, &addresses));
        program.section_mut(self.section).bytes = code.unwrap_or_default();
    }

    fn add_label(&self, program: &mut Program, name: &str, offset: u32, symbol_type: u32) -> SymbolId {
        let SectionRef { object, section } = self.section;
        let id = program.add_symbol(object, name.as_bytes(), Span::NONE);
        let symbol = &mut program.objects[object].object.symbols[id];
        symbol.definition = Definition::Expr(Expr { term: Term::Section(section), addend: offset.into() });
        symbol.section = Some(section);
        symbol.attributes = symbol_type;
        id
    }
}
