//! Objects that stand for files which are none: raw bytes, and the symbols of a linked program.

use std::path::Path;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader32};
use object::read::elf::{FileHeader, Sym};
use wes_core::{
    Binding, Cpu, Definition, Expr, Fallible, Object, ObjectSection, Origin, Place, ScopeId, SectionHeader,
    SectionKind, SourceFile, Span, SymbolId, Term, error,
};
use wes_elf::{SHF_ALLOC, SHF_WRITE};

use super::read::{MachineReader, machine_of};

/// Adds an exported symbol.
pub fn define(object: &mut Object, name: &[u8], value: Expr) -> SymbolId {
    let id = object.symbols.add_version(ScopeId::GLOBAL, object.names.intern(name), Span::NONE);
    let symbol = &mut object.symbols[id];
    symbol.binding = Binding::Global;
    symbol.definition = Definition::Expr(value);
    symbol.section = if let Term::Section(section) = value.term { Some(section) } else { None };
    id
}

/// The bytes of a file as `.data`, with `_binary_NAME_start`, `_end` and `_size`.
pub fn raw_bytes(file: &SourceFile, cpu: &Cpu) -> Object {
    let mut object = Object::new(&file.path, cpu.clone());
    let header = SectionHeader::new(object.names.intern(b".data"), SectionKind::Contents, Origin::Floating, Span::NONE);
    let empty = ObjectSection::new(SectionHeader { attributes: SHF_ALLOC | SHF_WRITE, ..header });
    let size = file.text.len() as u32;
    let section = object.sections.push(ObjectSection { size, bytes: file.text.to_vec(), ..empty });

    let in_name = |&byte: &u8| if byte.is_ascii_alphanumeric() { byte } else { b'_' };
    let stem: Vec<u8> = file.path.as_os_str().as_encoded_bytes().iter().map(in_name).collect();
    let start = Expr { term: Term::Section(section), addend: 0 };
    for (ending, value) in [("_start", start), ("_end", start.plus(size.into())), ("_size", Expr::number(size.into()))]
    {
        define(&mut object, &[b"_binary_", &stem[..], ending.as_bytes()].concat(), value);
    }
    object
}

/// The exported symbols of an ELF file, each as a plain number.
pub fn symbols_only<M: MachineReader>(path: &Path, bytes: &[u8], cpu: &Cpu, machine: &M) -> Fallible<Object, Place> {
    if machine_of(bytes) != Some(M::MACHINE.0) {
        let message = format!("{} is not an ELF file for {}", path.display(), M::MACHINE.1);
        return Err(error(None, message).help("name the program or the import library that the linker has made"));
    }
    let mut object = Object::new(path, cpu.clone());
    add_symbols(&mut object, bytes, machine)
        .map_err(|cause| error(None, format!("{} is damaged: {cause}", path.display())).help("build it again"))?;
    Ok(object)
}

fn add_symbols(object: &mut Object, bytes: &[u8], machine: &impl MachineReader) -> object::Result<()> {
    let table = FileHeader32::<LE>::parse(bytes)?.sections(LE, bytes)?.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    for entry in table.iter().filter(|entry| !entry.is_local() && !entry.is_undefined(LE) && !entry.is_common(LE)) {
        let id = define(object, table.symbol_name(LE, entry)?, Expr::number(0));
        let symbol = &mut object.symbols[id];
        if entry.is_weak() {
            symbol.binding = Binding::Weak;
        }
        symbol.attributes = entry.st_type().0.into();
        let address = machine.symbol(symbol, entry.st_other().0, entry.st_value(LE));
        symbol.definition = Definition::Expr(Expr::number(address.into()));
    }
    Ok(())
}
