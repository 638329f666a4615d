//! Addresses in data and in moves: the Thumb bit, and those that count from the global offset table, the static base
//! or the thread pointer.

use wes_core::{Base, Expr, Fallible, Field, Fixup, Place, RangeRule, Term, error};
use wes_elf::{SHF_ALLOC, SHF_TLS, SHF_WRITE, is_function, is_function_at_distance};
use wes_link::elf::Reference;
use wes_link::linker::{ObjectId, OutputSection, Program, SectionRef};

use crate::object::*;
use crate::offset_table::{OffsetTable, Slot, SlotKind};
use crate::{Settings, branches, definition, is_absent, reference, veneer_code};

/// The thread pointer addresses a control block of this size, which the variables follow.
const THREAD_CONTROL_BYTES: u32 = 8;
/// A program that loads no libraries is one module of thread-local variables, with this number.
const ONLY_MODULE: i64 = 1;

/// The address of a target, which is odd for a function.
pub fn pointer(program: &mut Program, object: ObjectId, target: Expr) -> Option<i64> {
    let is_code = definition(program, object, target.term).is_some_and(|(_, symbol)| is_function(symbol));
    let address =
        if is_absent(program, object, target.term) { Ok(target.addend) } else { program.evaluate(object, target) };
    Some(address.ok()? | i64::from(is_code))
}

/// The addresses that offsets count from.
struct Bases<'a> {
    table: Option<&'a OffsetTable>,
    table_origin: Option<i64>,
    /// The static base: the lowest address of a variable.
    statics: i64,
    /// Where the thread-local variables start.
    thread_start: i64,
    /// The distance from the thread pointer to the first of them.
    thread_distance: i64,
}

impl<'a> Bases<'a> {
    fn new(program: &Program, table: Option<&'a OffsetTable>, table_origin: Option<i64>) -> Self {
        let lowest = |flags| outputs_with(program, flags).map(|output| output.addresses.run).min().unwrap_or(0);
        let thread_inputs = outputs_with(program, SHF_TLS).flat_map(|output| &output.inputs);
        let thread_alignment = thread_inputs.map(|&at| program.section(at).header.align).max().unwrap_or(1);
        Bases {
            table,
            table_origin,
            statics: lowest(SHF_ALLOC | SHF_WRITE),
            thread_start: lowest(SHF_ALLOC | SHF_TLS),
            thread_distance: thread_alignment.max(THREAD_CONTROL_BYTES).into(),
        }
    }

    /// What goes into the word of a relocation. `None` if its target has no address, which is reported later.
    fn value(&self, program: &mut Program, at: SectionRef, fixup: &Fixup, kind: u32) -> Fallible<Option<i64>, Place> {
        let Some(Reference { target, addend, .. }) = reference(program, at.object, fixup) else { return Ok(None) };
        let Some(address) = pointer(program, at.object, Expr { term: target, addend: 0 }) else { return Ok(None) };
        let here = program.run_address(at).unwrap_or(0) + i64::from(fixup.offset);
        let slot = SlotKind::of(kind).map(|kind| Slot::new(program, at.object, target, kind));
        let mut stored = |words: &[i64]| self.table?.store(program, slot?, words);
        let in_module = address.wrapping_sub(self.thread_start);
        let in_thread = in_module.wrapping_add(self.thread_distance);
        let address = address as u32 as i64;
        let value = match kind {
            // The addend of a descriptor leads to its call, which is gone.
            TLS_GOTDESC => return Ok(Some(in_thread)),
            REL32 => Some(address - here),
            ABS32 => Some(address),
            SBREL32 | THM_MOVW_BREL_NC..=THM_MOVW_BREL => Some(address - self.statics),
            BASE_ABS => self.table_origin,
            GOTOFF32 => self.table_origin.map(|origin| address - origin),
            GOT_BREL | THM_GOT_BREL12 => stored(&[address]).zip(self.table_origin).map(|(slot, origin)| slot - origin),
            GOT_ABS => stored(&[address]),
            GOT_PREL => stored(&[address]).map(|slot| slot - here),
            TLS_GD32 => stored(&[ONLY_MODULE, in_module]).map(|slot| slot - here),
            TLS_LDM32 => stored(&[ONLY_MODULE, 0]).map(|slot| slot - here),
            TLS_IE32 => stored(&[in_thread]).map(|slot| slot - here),
            TLS_LDO32 => Some(in_module),
            _ => Some(in_thread),
        };
        value.map(|value| Some(value.wrapping_add(addend))).ok_or_else(|| {
            error(program.place_of(at.object, fixup.span), "the global offset table is needed, but is not in the image")
                .help("put `*(.got .got.plt)` into a section of the script")
        })
    }
}

/// The output sections of which some input has all of `flags`.
fn outputs_with(program: &Program, flags: u32) -> impl Iterator<Item = &OutputSection> {
    let has_flags = move |at: &SectionRef| program.section(*at).header.attributes & flags == flags;
    program.outputs.iter().filter(move |output| output.inputs.iter().any(has_flags))
}

/// Whether the value of a relocation is more than its field makes of its target's address.
fn is_computed_here(kind: u32) -> bool {
    matches!(kind, TARGET2 | SBREL32 | THM_MOVW_BREL_NC..=THM_MOVW_BREL | TLS_GOTDESC | TLS_GD32..=TLS_LE32)
        || matches!(kind, BASE_ABS | GOTOFF32 | GOT_BREL | GOT_ABS | GOT_PREL | THM_GOT_BREL12)
}

fn takes_thumb_bit(kind: u32) -> bool {
    matches!(kind, ABS32 | REL32 | TARGET1 | PREL31 | PLT32_ABS)
        || matches!(kind, THM_MOVW_ABS_NC | THM_MOVW_PREL_NC | THM_ALU_ABS_G0_NC | THM_ALU_PREL_11_0)
}

/// Whether a relocation marks an instruction that would ask a dynamic linker for a thread-local variable. Its offset is
/// known here, so the instruction has nothing to do.
fn is_descriptor_call(kind: u32) -> bool {
    matches!(kind, THM_TLS_CALL | THM_TLS_DESCSEQ16 | THM_TLS_DESCSEQ32)
}

pub fn finish(program: &mut Program, table: Option<&OffsetTable>, settings: &Settings) {
    let table_origin = table.and_then(|table| table.settle_origin(program));
    let mut bases = None;
    let is_computed = |kind| is_computed_here(kind) || kind == TARGET1 && settings.target1_is_relative;
    let is_special = |field: &Field| {
        absolute_relocation(field).is_some_and(|kind| kind == NONE || is_computed(kind) || is_descriptor_call(kind))
    };
    for (at, index) in program.find_relocations(is_special, |_| true) {
        let fixup = program.section(at).relocations[index];
        let field = &program.object(at.object).fields[fixup.field];
        let kind = absolute_relocation(field).unwrap_or(NONE);
        if is_descriptor_call(kind) {
            let code = veneer_code::nops(field.size);
            let code = program.diagnostics.check(code).unwrap_or_default();
            branches::overwrite(program, at, index, &code);
            continue;
        }
        // `R_ARM_NONE` only brings its symbol in from a library, and may stay undefined.
        let value = if kind == NONE {
            Ok(Some(0))
        } else {
            let bases = bases.get_or_insert_with(|| Bases::new(program, table, table_origin));
            bases.value(program, at, &fixup, meaning(kind, settings))
        };
        let Some(Some(value)) = program.diagnostics.check(value) else { continue };
        let is_checked = matches!(kind, THM_MOVW_BREL | THM_GOT_BREL12);
        let rule = if is_checked { fixup.rule } else { RangeRule::Truncate };
        program.section_mut(at).relocations[index] = Fixup { expr: Expr::number(value), rule, ..fixup };
    }

    let is_pointer = |field: &Field| absolute_relocation(field).is_some_and(takes_thumb_bit);
    for (at, index) in
        program.find_relocations(is_pointer, |site| function_named(site.program, site.section, site.fixup).is_some())
    {
        let fixup = program.section(at).relocations[index];
        // The address of a function is odd wherever a program may load it and branch to it.
        if let Some(function) = function_named(program, at, &fixup)
            && program.evaluate(at.object, function).is_ok_and(|address| address & 1 == 0)
        {
            program.section_mut(at).relocations[index].expr = fixup.expr.plus(1);
        }
    }
}

/// The function whose address, or whose distance from here, a relocation stores.
fn function_named(program: &Program, at: SectionRef, fixup: &Fixup) -> Option<Expr> {
    if matches!(fixup.expr.term, Term::None | Term::Section(_)) {
        return None;
    }
    let Reference { target, addend, origin } = reference(program, at.object, fixup)?;
    let is_code = if origin.is_some() { is_function_at_distance } else { is_function };
    let is_plain = origin.is_none_or(|origin| origin.base == Base::Section(at.section));
    let (_, symbol) = definition(program, at.object, target)?;
    (is_plain && is_code(symbol)).then_some(Expr { term: target, addend })
}
