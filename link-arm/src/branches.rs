//! Branches that cannot go where they say: a target out of range gets a veneer, and a missing weak one is skipped.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wes_core::{Definition, Expr, RangeRule, Role, SectionKind, Span, Term};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, STT_FUNC, is_function};
use wes_link::elf::Reference;
use wes_link::linker::{ObjectId, Program, SectionRef};

use crate::attributes::Needs;
use crate::veneer_code::{self, VeneerKind};
use crate::{definition, identity, is_absent, reference};

const SHF_ARM_PURECODE: u32 = 0x2000_0000;
/// The relocations of `bl`, `b.w` and `b<cond>.w`.
const WIDE_BRANCHES: [u16; 3] = [10, 30, 51];

/// The veneers of one output section, which follow its last code.
struct Island {
    section: SectionRef,
    kind: VeneerKind,
    targets: Vec<(ObjectId, Expr)>,
    numbers: HashMap<(ObjectId, Expr), usize>,
}

#[derive(Default)]
pub struct Veneers {
    own: ObjectId,
    is_mainline: bool,
    has_wide_moves: bool,
    islands: Vec<Island>,
    /// For a relocation of a section: the island and the veneer there that it goes to.
    detours: BTreeMap<(SectionRef, usize), (usize, usize)>,
}

/// The branches of a section that the linker patches.
fn branches(program: &Program, at: SectionRef) -> Vec<(usize, Reference)> {
    let fields = &program.objects[at.object].object.fields;
    let relocations = &program.section(at).relocations;
    let branches = relocations.iter().enumerate().filter(|(_, fixup)| fields[fixup.field].role == Role::Branch);
    branches.filter_map(|(index, fixup)| Some((index, reference(program, at.object, fixup)?))).collect()
}

/// Whether the lowest bit of a target may be the Thumb bit, as in the address of a routine in ROM.
fn may_be_odd(program: &Program, object: ObjectId, target: Term) -> bool {
    target == Term::None
        || definition(program, object, target).is_some_and(|(_, it)| it.section.is_none() || is_function(it))
}

impl Veneers {
    pub fn new(own: ObjectId, needs: &Needs) -> Self {
        Self { own, is_mainline: needs.is_mainline(), has_wide_moves: needs.has_wide_moves(), ..Self::default() }
    }

    /// Adds veneers for the branches that are out of range now, and says whether there were any.
    pub fn extend(&mut self, program: &mut Program, insertions: &mut Vec<(SectionRef, SectionRef)>) -> bool {
        let before = self.detours.len();
        for output in program.outputs.clone().iter().filter(|output| output.kind == SectionKind::Contents) {
            let within = output.addresses.run..=output.addresses.run + output.size;
            let mut island = None;
            for &at in &output.inputs {
                for (index, Reference { target, addend, .. }) in branches(program, at) {
                    let fixup = program.section(at).relocations[index];
                    let Ok(address) = program.evaluate(at.object, fixup.expr) else { continue };
                    let field = &program.objects[at.object].object.fields[fixup.field];
                    let from = program.addresses(at).map_or(0, |it| it.run) + i64::from(fixup.offset);
                    if field.check(field.distance(address & !1, from), RangeRule::AsField).is_ok()
                        || !WIDE_BRANCHES.contains(&field.relocation)
                        || !(0..program.cpu.memory_size()).contains(&address)
                        || (within.contains(&address) || address & 1 != 0) && !may_be_odd(program, at.object, target)
                        || self.detours.contains_key(&(at, index))
                    {
                        continue;
                    }
                    let island = *island.get_or_insert_with(|| self.island(program, &output.inputs, at, insertions));
                    let (object, term) = identity(program, at.object, target);
                    let Island { section, kind, targets, numbers } = &mut self.islands[island];
                    let number = *numbers.entry((object, Expr { term, addend })).or_insert_with_key(|&key| {
                        targets.push(key);
                        program.section_mut(*section).size += kind.size();
                        targets.len() - 1
                    });
                    self.detours.insert((at, index), (island, number));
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
        insertions: &mut Vec<(SectionRef, SectionRef)>,
    ) -> usize {
        self.islands.iter().position(|island| inputs.contains(&island.section)).unwrap_or_else(|| {
            let has = |at: SectionRef, flag| program.section(at).header.attributes & flag != 0;
            let last = inputs.iter().copied().rfind(|&at| has(at, SHF_EXECINSTR) || at == user).unwrap_or(user);
            let kind = if has(user, SHF_ARM_PURECODE) && self.has_wide_moves {
                VeneerKind::WithoutData
            } else if self.is_mainline {
                VeneerKind::Mainline
            } else {
                VeneerKind::Baseline
            };
            let section = program.add_section(self.own, b".veneers", SectionKind::Contents, SHF_ALLOC | SHF_EXECINSTR);
            program.section_mut(section).header.align = 8;
            insertions.push((last, section));
            self.islands.push(Island { section, kind, targets: Vec::new(), numbers: HashMap::new() });
            self.islands.len() - 1
        })
    }

    /// Fills in the veneers, and gives every branch its final target.
    pub fn finish(&self, program: &mut Program) {
        self.islands.iter().for_each(|island| island.fill(program));
        let mut skip = None;
        for at in crate::loaded_sections(program) {
            for (index, Reference { target, .. }) in branches(program, at) {
                let fixup = program.section(at).relocations[index];
                let run = program.addresses(at).map_or(0, |it| it.run);
                let field = &program.objects[at.object].object.fields[fixup.field];
                let offset = fixup.offset as usize;
                let size = field.size;
                let is_unconditional = field.codec.is_some() && field.size == 4;
                let address = if let Some(&(island, number)) = self.detours.get(&(at, index)) {
                    let Island { section, kind, .. } = self.islands[island];
                    program.addresses(section).map(|it| it.run + number as i64 * i64::from(kind.size()))
                } else if is_absent(program, at.object, target) && is_unconditional {
                    let make = if self.is_mainline { veneer_code::wide_nop } else { veneer_code::branch_over_nop };
                    let skip = skip.get_or_insert_with(|| program.diagnostics.check(make()).unwrap_or_default());
                    let object = &mut program.objects[at.object].object;
                    let nothing = wes_elf::dependency();
                    let known = object.fields.entries().find(|(_, field)| **field == nothing).map(|(id, _)| id);
                    let field = known.unwrap_or_else(|| object.fields.push(nothing));
                    let section = &mut object.sections[at.section];
                    section.bytes[offset..].iter_mut().zip(skip).for_each(|(byte, new)| *byte = *new);
                    section.relocations[index].field = field;
                    None
                } else if is_absent(program, at.object, target) {
                    Some(run + offset as i64 + i64::from(size))
                } else {
                    let odd = program.evaluate(at.object, fixup.expr).ok().filter(|address| address & 1 != 0);
                    odd.filter(|_| may_be_odd(program, at.object, target)).map(|address| address - 1)
                };
                if let Some(address) = address {
                    program.section_mut(at).relocations[index].expr = Expr::number(address);
                }
            }
        }
    }
}

impl Island {
    fn fill(&self, program: &mut Program) {
        let section = self.section;
        let size = self.kind.size();
        let mut addresses = Vec::new();
        for (&(object, target), start) in self.targets.iter().zip((0..).step_by(size as usize)) {
            let address = program.evaluate(object, target).unwrap_or(0) as u32 | 1;
            addresses.push(address);
            let name = definition(program, object, target.term)
                .map(|(definer, it)| program.objects[definer].object.names.show(it.name));
            let name = format!("__{}_veneer", name.unwrap_or_else(|| format!("{address:x}").into()));
            let marks = [(name.as_str(), start, STT_FUNC), ("$t", start, 0)].into_iter();
            for (name, offset, attributes) in
                marks.chain(self.kind.data_offset().map(|offset| ("$d", start + offset, 0)))
            {
                let id = program.add_symbol(section.object, name.as_bytes(), Span::NONE);
                let symbol = &mut program.objects[section.object].object.symbols[id];
                symbol.definition =
                    Definition::Expr(Expr { term: Term::Section(section.section), addend: offset.into() });
                symbol.section = Some(section.section);
                symbol.attributes = attributes;
                program.elf_facts(section.object).sizes.extend((attributes == STT_FUNC).then_some((id, size)));
            }
        }
        let code = program.diagnostics.check(veneer_code::veneers(self.kind, &addresses));
        program.section_mut(section).bytes = code.unwrap_or_default();
    }
}
