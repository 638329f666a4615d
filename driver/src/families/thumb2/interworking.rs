//! The Thumb bit: the address of a function is odd wherever a program may load it and branch to it.

use wes_core::elf::{is_function, is_function_at_distance};
use wes_core::{Evaluator, Expr, Term};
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
