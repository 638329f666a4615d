//! Addresses in data and in moves: the Thumb bit, and those that count from the global offset table, the static base
//! or the thread pointer.

use hashbrown::HashMap;
use wes_core::{Base, Definition, Expr, Fallible, Fixup, Place, RangeRule, SectionKind, Span, Term, error};
use wes_elf::{SHF_ALLOC, SHF_GNU_RETAIN, SHF_TLS, SHF_WRITE, is_function, is_function_at_distance};
use wes_link::elf::Reference;
use wes_link::linker::{Definer, ObjectId, OutputSection, Program, SectionRef};

use crate::object::*;
use crate::{definition, identity, is_absent, loaded_sections, reference};

const TABLE_NAME: &[u8] = b"_GLOBAL_OFFSET_TABLE_";
const WORD_BYTES: u32 = 4;
/// The words of `.got.plt` that a dynamic linker would use.
const RESERVED_WORDS: u32 = 3;
/// The thread pointer addresses a control block of this size, which the variables follow.
const THREAD_CONTROL_BYTES: u32 = 8;

/// What a word of the global offset table says about its target.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SlotKind {
    Address,
    /// The distance from the thread pointer.
    ThreadOffset,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot {
    target: (ObjectId, Term),
    kind: SlotKind,
}

fn kind_of(program: &Program, at: SectionRef, fixup: &Fixup) -> Option<u32> {
    absolute_relocation(&program.objects[at.object].object.fields[fixup.field])
}

/// The address of a target, which is odd for a function.
pub fn pointer(program: &mut Program, object: ObjectId, target: Expr) -> Option<i64> {
    let is_code = definition(program, object, target.term).is_some_and(|(_, symbol)| is_function(symbol));
    let address =
        if is_absent(program, object, target.term) { Ok(target.addend) } else { program.evaluate(object, target) };
    Some(address.ok()? | i64::from(is_code))
}

/// The global offset table: a word for each address that position-independent code loads.
pub struct OffsetTable {
    section: SectionRef,
    /// The offset of each word.
    slots: HashMap<Slot, u32>,
    /// An empty section at the start of the output section that holds the table, from which offsets count.
    origin: SectionRef,
}

impl OffsetTable {
    /// `None` if the program has no use for one.
    pub fn new(program: &mut Program, linker_object: ObjectId) -> Option<Self> {
        let mut fields = program.objects.iter().flat_map(|linked| linked.object.fields.iter());
        let is_used =
            fields.any(|field| matches!(field.relocation.into(), GOTOFF32..=GOT_BREL | GOT_ABS | GOT_PREL | TLS_IE32));
        let name =
            program.find_global(TABLE_NAME).filter(|&global| program.globals[global].definer == Definer::Nothing);
        if !is_used && name.is_none() {
            return None;
        }
        let [section, reserved] = [&b".got"[..], b".got.plt"].map(|name| {
            let at =
                program.add_section(linker_object, name, SectionKind::Contents, SHF_ALLOC | SHF_WRITE | SHF_GNU_RETAIN);
            program.section_mut(at).header.align = WORD_BYTES;
            at
        });
        program.section_mut(reserved).size = RESERVED_WORDS * WORD_BYTES;
        let origin = program.add_section(linker_object, b"", SectionKind::Offsets, 0);
        if let Some(global) = name {
            let symbol = program.add_symbol(linker_object, TABLE_NAME, Span::NONE);
            let start = Expr { term: Term::Section(origin.section), addend: 0 };
            program.objects[linker_object].object.symbols[symbol].definition = Definition::Expr(start);
            program.redefine(global, linker_object, symbol);
        }
        Some(Self { section, slots: HashMap::new(), origin })
    }

    /// Says whether the table has grown.
    pub fn allocate(&mut self, program: &mut Program) -> bool {
        for at in loaded_sections(program) {
            for fixup in &program.section(at).relocations {
                if let Some(kind @ (GOT_BREL | GOT_ABS | GOT_PREL | TLS_IE32)) = kind_of(program, at, fixup)
                    && let Some(Reference { target, .. }) = reference(program, at.object, fixup)
                {
                    let next = self.slots.len() as u32 * WORD_BYTES;
                    let kind = if kind == TLS_IE32 { SlotKind::ThreadOffset } else { SlotKind::Address };
                    self.slots.entry(Slot { target: identity(program, at.object, target), kind }).or_insert(next);
                }
            }
        }
        program.section_mut(self.section).size = self.slots.len() as u32 * WORD_BYTES;
        !self.slots.is_empty()
    }

    /// Stores a value in a target's word, and returns the address of that.
    fn store(&self, program: &mut Program, slot: Slot, value: i64) -> Option<i64> {
        let offset = *self.slots.get(&slot)?;
        let start = program.run_address(self.section)?;
        let word = program.section_mut(self.section).bytes.get_mut(offset as usize..)?.first_chunk_mut()?;
        *word = (value as u32).to_le_bytes();
        Some(start + i64::from(offset))
    }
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
    fn new(program: &mut Program, table: Option<&'a OffsetTable>) -> Self {
        let mut table_origin = None;
        if let Some(table) = table
            && let Some(home) = program.outputs.iter().find(|output| output.inputs.contains(&table.section))
        {
            table_origin = Some(home.addresses.run);
            program.set_addresses(table.origin, home.addresses);
        }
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
        let target = identity(program, at.object, target);
        let mut slot = |kind, value| self.table?.store(program, Slot { target, kind }, value);
        let in_module = address.wrapping_sub(self.thread_start);
        let address = address as u32 as i64;
        let value = match kind {
            TARGET2 => Some(address - here),
            SBREL32 | THM_MOVW_BREL_NC..=THM_MOVW_BREL => Some(address - self.statics),
            GOTOFF32 => self.table_origin.map(|origin| address - origin),
            GOT_BREL => slot(SlotKind::Address, address).zip(self.table_origin).map(|(slot, origin)| slot - origin),
            GOT_ABS => slot(SlotKind::Address, address),
            GOT_PREL => slot(SlotKind::Address, address).map(|slot| slot - here),
            TLS_IE32 => {
                slot(SlotKind::ThreadOffset, in_module.wrapping_add(self.thread_distance)).map(|slot| slot - here)
            }
            TLS_LE32 => Some(in_module.wrapping_add(self.thread_distance)),
            TLS_LDO32 => Some(in_module),
            _ => {
                return Err(error(
                    program.place_of(at.object, fixup.span),
                    "wes does not support dynamic thread-local storage",
                )
                .help("compile with -ftls-model=local-exec"));
            }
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

fn counts_from_a_base(kind: u32) -> bool {
    matches!(kind, TARGET2 | SBREL32 | THM_MOVW_BREL_NC..=THM_MOVW_BREL | TLS_GD32..=TLS_LE32)
        || matches!(kind, GOTOFF32 | GOT_BREL | GOT_ABS | GOT_PREL)
}

fn takes_thumb_bit(kind: u32) -> bool {
    matches!(kind, ABS32 | REL32 | TARGET1 | PREL31)
        || matches!(kind, THM_MOVW_ABS_NC | THM_MOVW_PREL_NC | THM_ALU_ABS_G0_NC | THM_ALU_PREL_11_0)
}

pub fn finish(program: &mut Program, table: Option<&OffsetTable>) {
    let bases = Bases::new(program, table);
    for at in program.sections().filter(|&at| program.addresses(at).is_some()).collect::<Vec<_>>() {
        for index in 0..program.section(at).relocations.len() {
            let mut fixup = program.section(at).relocations[index];
            match kind_of(program, at, &fixup) {
                // `R_ARM_NONE` only brings its symbol in from a library, and may stay undefined.
                Some(NONE) => fixup.expr = Expr::number(0),
                Some(kind) if counts_from_a_base(kind) => {
                    let value = bases.value(program, at, &fixup, kind);
                    let Some(Some(value)) = program.diagnostics.check(value) else { continue };
                    fixup.expr = Expr::number(value);
                    if kind != THM_MOVW_BREL {
                        fixup.rule = RangeRule::Truncate;
                    }
                }
                Some(kind) if takes_thumb_bit(kind) && lacks_thumb_bit(program, at, &fixup) => {
                    fixup.expr = fixup.expr.plus(1)
                }
                _ => continue,
            }
            program.section_mut(at).relocations[index] = fixup;
        }
    }
}

/// The address of a function is odd wherever a program may load it and branch to it.
fn lacks_thumb_bit(program: &mut Program, at: SectionRef, fixup: &Fixup) -> bool {
    if matches!(fixup.expr.term, Term::None | Term::Section(_)) {
        return false;
    }
    let Some(Reference { target, addend, origin }) = reference(program, at.object, fixup) else { return false };
    let is_code = if origin.is_some() { is_function_at_distance } else { is_function };
    origin.is_none_or(|origin| origin.base == Base::Section(at.section))
        && definition(program, at.object, target).is_some_and(|(_, symbol)| is_code(symbol))
        && program.evaluate(at.object, Expr { term: target, addend }).is_ok_and(|address| address & 1 == 0)
}
