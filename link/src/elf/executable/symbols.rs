//! The symbols of a linked program, for debuggers.

use object::elf;
use object::write::elf::SectionIndex;
use wes_core::{Binding, Evaluator, Expr, Id, Object, SymbolId};
use wes_elf::{Facts, SHF_TLS, TEMPORARY};

use crate::elf::Machine;
use crate::elf::symbol_table::{ABSOLUTE, Entry, Home, SymbolTable};
use crate::linker::{ObjectId, OutputSection, Program, SectionRef};

/// Which symbols an executable has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeptSymbols {
    /// All that the objects have.
    All,
    /// Not the local ones that start with `.L`.
    #[default]
    AllButTemporaries,
    /// No local ones.
    Globals,
    /// It has no table of symbols.
    None,
}

/// Whether a symbol is a definition that a debugger should see.
fn is_listed(program: &Program, object: ObjectId, id: SymbolId, kept: KeptSymbols) -> bool {
    let symbol = &program.object(object).symbols[id];
    let name = program.object(object).names.bytes(symbol.name);
    let is_wanted = match kept {
        _ if symbol.binding != Binding::Local => true,
        KeptSymbols::All => symbol.attributes & TEMPORARY == 0,
        KeptSymbols::AllButTemporaries => symbol.attributes & TEMPORARY == 0 && !name.starts_with(b".L"),
        KeptSymbols::Globals | KeptSymbols::None => false,
    };
    symbol.is_defined() && !name.is_empty() && is_wanted && program.definition(object, id) == Some((object, id))
}

/// The name for the `STT_FILE` symbol that comes before an object's local ones.
fn source_name(object: &Object) -> &[u8] {
    match object.annex::<Facts>().and_then(|facts| facts.files.first()) {
        Some(&name) => object.names.bytes(name),
        None => object.path.file_name().unwrap_or_default().as_encoded_bytes(),
    }
}

/// `numbers` give the output section of each section of each object.
pub fn table(
    program: &mut Program,
    machine: &dyn Machine,
    numbers: &[Vec<u32>],
    kept: KeptSymbols,
) -> Option<SymbolTable> {
    if kept == KeptSymbols::None {
        return None;
    }
    let is_thread_local = |output: &&OutputSection| output.inputs.iter().any(|&at| program.has_flag(at, SHF_TLS));
    let thread_start = program.outputs.iter().find(is_thread_local).map_or(0, |output| output.addresses.run);
    program.settle_globals();
    let lister = Lister { program, machine, numbers, kept, thread_start };
    Some(SymbolTable::join(&program.map_objects(|object, _| lister.part(object))))
}

struct Lister<'a> {
    program: &'a Program,
    machine: &'a dyn Machine,
    numbers: &'a [Vec<u32>],
    kept: KeptSymbols,
    /// The value of a thread-local symbol counts from here.
    thread_start: i64,
}

impl Lister<'_> {
    /// One object's symbols, the local ones first.
    fn part(&self, object_id: ObjectId) -> SymbolTable {
        let Lister { program, machine, .. } = *self;
        let object = program.object(object_id);
        let sizes = object.annex::<Facts>().map(|facts| &facts.sizes);
        let mut evaluator = Evaluator::default();
        let mut table = SymbolTable::new();
        let mut globals = Vec::new();
        for (id, symbol) in object.symbols.all.entries().filter(|&(id, _)| is_listed(program, object_id, id, self.kept))
        {
            let Some(mut address) = program.settled_value(object_id, Expr::symbol(id), &mut evaluator) else {
                continue;
            };
            if symbol.binding == Binding::Local && table.entries().is_empty() {
                table.add_local(source_name(object), ABSOLUTE, elf::STT_FILE);
            }
            let mut entry = Entry::of(table.add_name(object.names.bytes(symbol.name)), symbol, machine);
            if let Some(section) = symbol.section {
                let number = self.numbers[object_id.index()][section.index()];
                if number != 0 {
                    entry.home = Home::Section(SectionIndex(number));
                }
                if program.has_flag(SectionRef { object: object_id, section }, SHF_TLS) {
                    entry.kind = elf::STT_TLS;
                    address = address.wrapping_sub(self.thread_start);
                }
            }
            entry.value = machine.symbol_value(symbol, address as u32);
            entry.size = sizes.and_then(|sizes| sizes.get(&id)).copied().unwrap_or(0);
            if symbol.binding == Binding::Local {
                table.add(entry);
            } else {
                globals.push(entry);
            }
        }
        for entry in globals {
            table.add(entry);
        }
        table
    }
}
