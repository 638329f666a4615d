//! The Thumb bit: the address of a function is odd wherever a program may load it and branch to it.

use wes_core::elf::{SHF_EXECINSTR, is_function, is_function_at_distance};
use wes_core::{Evaluator, Expr, SectionKind, Term, error};
use wes_link::elf::Reference;
use wes_link::linker::{Definer, ObjectId, Placement, Program};

use super::object::{ABS32, PREL31, TARGET1, THM_ALU_ABS_G0_NC, THM_MOVW_ABS_NC, absolute_relocation};

/// A placement, after which the relocations that want the Thumb bit get it.
pub struct Interworking<P>(pub P);

impl<P: Placement> Placement for Interworking<P> {
    fn prepare(&mut self, program: &mut Program) {
        self.0.prepare(program);
    }

    fn place(&mut self, program: &mut Program) {
        self.0.place(program);
        program.objects.ids().for_each(|object| set_thumb_bits(program, object));
        check_reset_vector(program);
    }
}

fn names_function(program: &Program, object: ObjectId, target: Term, is_distance: bool) -> bool {
    let Term::Symbol(symbol) = target else { return false };
    let (object, symbol) = match program.objects[object].globals[symbol].map(|global| program.globals[global].definer) {
        Some(Definer::Object(definer, symbol)) => (definer, symbol),
        Some(_) => return false,
        None => (object, symbol),
    };
    let symbol = &program.objects[object].object.symbols[symbol];
    if is_distance { is_function_at_distance(symbol) } else { is_function(symbol) }
}

fn set_thumb_bits(program: &mut Program, id: ObjectId) {
    let mut evaluator = Evaluator::default();
    for section in program.objects[id].object.sections.ids() {
        for index in 0..program.objects[id].object.sections[section].relocations.len() {
            let object = &program.objects[id].object;
            let fixup = object.sections[section].relocations[index];
            if let Some(ABS32 | TARGET1 | PREL31 | THM_MOVW_ABS_NC | THM_ALU_ABS_G0_NC) =
                absolute_relocation(&object.fields[fixup.field])
                && let Some(Reference { target, addend, origin }) = Reference::of(fixup.expr, object, &mut evaluator)
                && origin.is_none_or(|origin| origin.base == wes_core::Base::Section(section))
                && names_function(program, id, target, origin.is_some())
                && program.evaluate(id, Expr { term: target, addend }).is_ok_and(|address| address & 1 == 0)
            {
                program.objects[id].object.sections[section].relocations[index].expr = fixup.expr.plus(1);
            }
        }
    }
}

/// Warns if the image starts like a vector table, with a stack pointer and an address of code, and that address is even.
fn check_reset_vector(program: &mut Program) -> Option<()> {
    let at = program.extents(SectionKind::Contents).into_iter().find(|extent| extent.end > extent.start)?.section;
    let section = program.section(at);
    let word_at = |offset: u32| section.relocations.iter().take(2).find(|fixup| fixup.offset == offset).copied();
    let (stack, reset, first) = (word_at(0), word_at(4)?, u32::from_le_bytes(*section.bytes.first_chunk()?));
    let object = &program.objects[at.object].object;
    let target = &object.symbols[object.exprs.first_symbol(reset.expr)?];
    let is_code = object.sections[target.section?].header.attributes & SHF_EXECINSTR != 0;
    let (name, is_word) =
        (object.names.show(target.name).into_owned(), absolute_relocation(&object.fields[reset.field]) == Some(ABS32));
    let stack = stack.map_or(Ok(first.into()), |stack| program.evaluate(at.object, stack.expr)).ok()?;
    let is_in_ram = (0x1000_0000..0x4000_0000).contains(&stack)
        && program.extents(SectionKind::Contents).iter().all(|extent| !(extent.start..extent.end).contains(&stack));
    if is_code && is_word && is_in_ram && stack % 4 == 0 && program.evaluate(at.object, reset.expr).ok()? % 2 == 0 {
        let even = error(
            program.place_of(at.object, reset.span),
            "this reset vector lacks the Thumb bit, so the core would fault at once",
        );
        program.diagnostics.push(even.help(format!("put `.thumb_func` before `{name}:`")).warning());
    }
    Some(())
}
