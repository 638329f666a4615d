//! The global offset table: a word for each address that position-independent code loads.

use hashbrown::HashMap;
use wes_core::{Definition, Expr, Id, SectionKind, Span, Term};
use wes_elf::{SHF_ALLOC, SHF_WRITE};
use wes_link::elf::Reference;
use wes_link::gnu::walk_order;
use wes_link::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

use crate::object::*;
use crate::{Settings, identity, loaded_sections, reference};

const TABLE_NAME: &[u8] = b"_GLOBAL_OFFSET_TABLE_";
const WORD_BYTES: u32 = 4;
/// The words of `.got.plt` that a dynamic linker would use.
const RESERVED_WORDS: u32 = 3;

/// What a slot of the table says about its target. Those of one target are in this order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SlotKind {
    /// Two words: the number of its module, and its offset among that module's thread-local variables.
    InModule,
    /// The distance from the thread pointer.
    ThreadOffset,
    Address,
    /// Two words: the number of the module, and 0. It has no target.
    Module,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Local(ObjectId, Term),
    Global(GlobalId),
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    target: Target,
    kind: SlotKind,
}

impl SlotKind {
    /// The kind of slot that a type of relocation needs, if any.
    pub fn of(relocation: u32) -> Option<SlotKind> {
        match relocation {
            GOT_BREL | GOT_ABS | GOT_PREL | THM_GOT_BREL12 => Some(SlotKind::Address),
            TLS_IE32 => Some(SlotKind::ThreadOffset),
            TLS_GD32 => Some(SlotKind::InModule),
            TLS_LDM32 => Some(SlotKind::Module),
            _ => None,
        }
    }

    fn size(self) -> u32 {
        if matches!(self, SlotKind::InModule | SlotKind::Module) { 2 * WORD_BYTES } else { WORD_BYTES }
    }
}

impl Slot {
    pub fn new(program: &Program, object: ObjectId, target: Term, kind: SlotKind) -> Slot {
        let global = if let Term::Symbol(symbol) = target { program.objects[object].globals[symbol] } else { None };
        let target = match global {
            _ if kind == SlotKind::Module => Target::None,
            Some(global) => Target::Global(global),
            None => {
                let (object, term) = identity(program, object, target);
                Target::Local(object, term)
            }
        };
        Slot { target, kind }
    }
}

pub struct OffsetTable {
    section: SectionRef,
    /// The offset of each slot.
    slots: HashMap<Slot, u32>,
    /// An empty section at the start of the output section that holds the table, from which offsets count.
    origin: SectionRef,
}

impl OffsetTable {
    /// `None` if the program has no use for one.
    pub fn new(program: &mut Program, linker_object: ObjectId, settings: &Settings) -> Option<Self> {
        let fields = program.objects.iter().flat_map(|linked| linked.object.fields.iter());
        let mut kinds = fields.map(|field| meaning(field.relocation.into(), settings));
        let is_used = kinds.any(|kind| SlotKind::of(kind).is_some() || matches!(kind, GOTOFF32 | BASE_PREL | BASE_ABS));
        let name =
            program.find_global(TABLE_NAME).filter(|&global| program.globals[global].definer == Definer::Nothing);
        if !is_used && name.is_none() {
            return None;
        }
        let [section, reserved] = [&b".got"[..], b".got.plt"].map(|name| {
            let at = program.add_section(linker_object, name, SectionKind::Contents, SHF_ALLOC | SHF_WRITE);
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
    pub fn allocate(&mut self, program: &mut Program, settings: &Settings) -> bool {
        let mut slots = Vec::new();
        for at in loaded_sections(program) {
            for fixup in &program.section(at).relocations {
                let relocation = program.object(at.object).fields[fixup.field].relocation;
                if let Some(kind) = SlotKind::of(meaning(relocation.into(), settings))
                    && let Some(Reference { target, .. }) = reference(program, at.object, fixup)
                {
                    slots.push(Slot::new(program, at.object, target, kind));
                }
            }
        }
        // GNU ld has the local symbols first, and the global ones in the order of its table.
        let mut ranks = vec![0; program.globals.len()];
        let names = program.globals.iter().map(|global| program.names.bytes(global.name));
        for (rank, global) in walk_order(names).into_iter().enumerate() {
            ranks[global] = rank;
        }
        slots.sort_by_key(|slot| match slot.target {
            Target::Local(object, Term::Symbol(symbol)) => (0, object.index(), symbol.index(), slot.kind),
            Target::Local(object, _) => (0, object.index(), 0, slot.kind),
            Target::None => (1, 0, 0, slot.kind),
            Target::Global(global) => (2, 0, ranks[global.index()], slot.kind),
        });
        let mut size = 0;
        for slot in slots {
            if *self.slots.entry(slot).or_insert(size) == size {
                size += slot.kind.size();
            }
        }
        program.section_mut(self.section).size = size;
        size > 0
    }

    /// The address from which offsets into the table count. `None` if the script leaves the table out.
    pub fn settle_origin(&self, program: &mut Program) -> Option<i64> {
        let home = program.outputs.iter().find(|output| output.inputs.contains(&self.section))?.addresses;
        program.set_addresses(self.origin, home);
        Some(home.run)
    }

    /// Stores the words of a slot, and returns its address.
    pub fn store(&self, program: &mut Program, slot: Slot, words: &[i64]) -> Option<i64> {
        let offset = *self.slots.get(&slot)?;
        let start = program.run_address(self.section)?;
        let (places, _) = program.section_mut(self.section).bytes.get_mut(offset as usize..)?.as_chunks_mut();
        for (place, &word) in places.get_mut(..words.len())?.iter_mut().zip(words) {
            *place = (word as u32).to_le_bytes();
        }
        Some(start + i64::from(offset))
    }
}
