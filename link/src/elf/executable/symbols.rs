//! The symbols of a linked program, for debuggers.

use object::elf;
use object::write::elf::SectionIndex;
use wes_core::{Binding, Expr, Id, Object, SymbolId};
use wes_elf::{Facts, SHF_TLS, TEMPORARY};

use crate::elf::Machine;
use crate::elf::symbol_table::{ABSOLUTE, Entry, Home, SymbolTable};
use crate::linker::{ObjectId, OutputSection, Program};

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
    !name.is_empty() && is_wanted && symbol.is_defined() && program.definition(object, id) == Some((object, id))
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
    let mut table = SymbolTable::new();
    let mut globals = Vec::new();
    for object_id in program.objects.ids() {
        let mut has_file_symbol = false;
        for id in program.objects[object_id].globals.ids() {
            if !is_listed(program, object_id, id, kept) {
                continue;
            }
            let Ok(mut address) = program.evaluate(object_id, Expr::symbol(id)) else { continue };
            let object = program.object(object_id);
            let symbol = &object.symbols[id];
            if symbol.binding == Binding::Local && !has_file_symbol {
                has_file_symbol = true;
                table.add_local(source_name(object), ABSOLUTE, elf::STT_FILE);
            }
            let mut entry = Entry::of(table.add_name(object.names.bytes(symbol.name)), symbol, machine);
            if let Some(section) = symbol.section {
                let number = numbers[object_id.index()][section.index()];
                if number != 0 {
                    entry.home = Home::Section(SectionIndex(number));
                }
                if object.sections[section].header.attributes & SHF_TLS != 0 {
                    entry.kind = elf::STT_TLS;
                    address = address.wrapping_sub(thread_start);
                }
            }
            entry.value = machine.symbol_value(symbol, address as u32);
            entry.size = object.annex::<Facts>().and_then(|facts| facts.sizes.get(&id)).copied().unwrap_or(0);
            if symbol.binding == Binding::Local {
                table.add(entry);
            } else {
                globals.push(entry);
            }
        }
    }
    for entry in globals {
        table.add(entry);
    }
    Some(table)
}
