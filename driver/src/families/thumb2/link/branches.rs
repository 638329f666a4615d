//! Branches that cannot go where they say: a target out of range gets a veneer, and a missing weak one is skipped.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use wes_core::{Definition, Expr, RangeRule, Role, SectionKind, Span, Term, error};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, STT_FUNC, is_function};
use wes_link::elf::Reference;
use wes_link::linker::{ObjectId, Program, SectionRef};

use super::attributes::Needs;
use super::{definition, identity, is_absent, reference};
use crate::Options;

const SHF_ARM_PURECODE: u32 = 0x2000_0000;
/// The relocations of `bl`, `b.w` and `b<cond>.w`.
const WIDE_BRANCHES: [u16; 3] = [10, 30, 51];

/// A veneer's source, in which `TARGET` stands for the address; its size; and where its data starts, if it has any.
type Shape = (&'static str, u32, Option<u32>);

const MAINLINE: Shape = ("ldr.w pc, [pc]; .word TARGET", 8, Some(4));
const BASELINE: Shape = ("push {r0}; ldr r0, [pc, #8]; mov ip, r0; pop {r0}; bx ip; nop; .word TARGET", 16, Some(12));
/// For memory that can only be executed.
const WITHOUT_DATA: Shape = ("movw ip, #TARGET & 0xffff; movt ip, #TARGET >> 16; bx ip; .space 6", 16, None);

/// The veneers of one output section, which follow its last code.
struct Island {
    section: SectionRef,
    shape: Shape,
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
    let (fields, relocations) = (&program.objects[at.object].object.fields, &program.section(at).relocations);
    let branches = relocations.iter().enumerate().filter(|(_, fixup)| fields[fixup.field].role == Role::Branch);
    branches.filter_map(|(index, fixup)| Some((index, reference(program, at.object, fixup)?))).collect()
}

/// Whether the lowest bit of a target may be the Thumb bit, as in the address of a routine in ROM.
fn may_be_odd(program: &Program, object: ObjectId, target: Term) -> bool {
    target == Term::None
        || definition(program, object, target).is_some_and(|(_, it)| it.section.is_none() || is_function(it))
}

/// Instructions are wes's to encode, here too.
fn assemble(program: &mut Program, source: &str) -> Vec<u8> {
    let mut options = Options { arch: Some("thumb2".into()), ..Options::default() };
    options.arm.cpu = Some("cortex-m3".into());
    let made = crate::assemble(format!(".syntax unified\n.thumb\n{source}\n"), &options);
    let made = made.map_err(|failure| error(None, format!("cannot make a veneer: {failure}")));
    program.diagnostics.check(made).unwrap_or_default()
}

impl Veneers {
    pub fn new(own: ObjectId, needs: &Needs) -> Self {
        Self { own, is_mainline: needs.is_mainline(), has_wide_moves: needs.has_wide_moves(), ..Self::default() }
    }

    /// Adds veneers for the branches that are out of range now, and says whether there were any.
    pub fn extend(&mut self, program: &mut Program, insertions: &mut Vec<(SectionRef, SectionRef)>) -> bool {
        let before = self.detours.len();
        for output in program.outputs.clone().iter().filter(|output| output.kind == SectionKind::Contents) {
            let (within, mut island) = (output.addresses.run..=output.addresses.run + output.size, None);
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
                    let Island { section, shape, targets, numbers } = &mut self.islands[island];
                    let number = *numbers.entry((object, Expr { term, addend })).or_insert_with_key(|&key| {
                        targets.push(key);
                        program.section_mut(*section).size += shape.1;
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
            let shape = match (has(user, SHF_ARM_PURECODE) && self.has_wide_moves, self.is_mainline) {
                (true, _) => WITHOUT_DATA,
                (_, true) => MAINLINE,
                _ => BASELINE,
            };
            let section = program.add_section(self.own, b".veneers", SectionKind::Contents, SHF_ALLOC | SHF_EXECINSTR);
            program.section_mut(section).header.align = 8;
            insertions.push((last, section));
            self.islands.push(Island { section, shape, targets: Vec::new(), numbers: HashMap::new() });
            self.islands.len() - 1
        })
    }

    /// Fills in the veneers, and gives every branch its final target.
    pub fn finish(&self, program: &mut Program) {
        self.islands.iter().for_each(|island| island.fill(program));
        let mut skip = None;
        for at in super::loaded_sections(program) {
            for (index, Reference { target, .. }) in branches(program, at) {
                let (fixup, run) =
                    (program.section(at).relocations[index], program.addresses(at).map_or(0, |it| it.run));
                let field = &program.objects[at.object].object.fields[fixup.field];
                let (offset, size, is_unconditional) =
                    (fixup.offset as usize, field.size, field.codec.is_some() && field.size == 4);
                let address = if let Some(&(island, number)) = self.detours.get(&(at, index)) {
                    let Island { section, shape, .. } = self.islands[island];
                    program.addresses(section).map(|it| it.run + number as i64 * i64::from(shape.1))
                } else if is_absent(program, at.object, target) && is_unconditional {
                    let source = if self.is_mainline { "nop.w" } else { "b.n 1f; nop; 1:" };
                    let skip = skip.get_or_insert_with(|| assemble(program, source));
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
        let (section, (template, size, data), mut source) = (self.section, self.shape, String::new());
        for (&(object, target), start) in self.targets.iter().zip((0..).step_by(size as usize)) {
            let address = program.evaluate(object, target).unwrap_or(0) as u32 | 1;
            source += &template.replace("TARGET", &address.to_string());
            source.push('\n');
            let name = definition(program, object, target.term)
                .map(|(definer, it)| program.objects[definer].object.names.show(it.name));
            let name = format!("__{}_veneer", name.unwrap_or_else(|| format!("{address:x}").into()));
            let marks = [(name.as_str(), start, STT_FUNC), ("$t", start, 0)].into_iter();
            for (name, offset, attributes) in marks.chain(data.map(|offset| ("$d", start + offset, 0))) {
                let id = program.add_symbol(section.object, name.as_bytes(), Span::NONE);
                let symbol = &mut program.objects[section.object].object.symbols[id];
                symbol.definition =
                    Definition::Expr(Expr { term: Term::Section(section.section), addend: offset.into() });
                (symbol.section, symbol.attributes) = (Some(section.section), attributes);
                program.elf_facts(section.object).sizes.extend((attributes == STT_FUNC).then_some((id, size)));
            }
        }
        program.section_mut(section).bytes = assemble(program, &source);
    }
}
