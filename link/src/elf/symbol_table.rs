//! The symbol table and its string table, for objects and executables alike.
//!
//! `object`'s [`Writer`] makes two passes: every part of the file is first reserved, and then written in the same order.

use object::write::StringId;
use object::write::elf::{SectionHeader, SectionIndex, Sym, Writer};
use object::{LittleEndian, elf};
use wes_core::{Binding, Symbol};
use wes_elf::{SYMBOL_TYPE, VISIBILITY};

use super::{Machine, WORD_ALIGNMENT};

/// Where a symbol is.
#[derive(Clone, Copy)]
pub enum Home {
    Section(SectionIndex),
    Special(elf::SymbolSection),
}

pub const ABSOLUTE: Home = Home::Special(elf::SHN_ABS);

#[derive(Clone, Copy)]
pub struct Entry {
    /// From [`SymbolTable::add_name`].
    pub name: u32,
    pub home: Home,
    pub value: u32,
    pub size: u32,
    pub binding: elf::SymbolBind,
    pub kind: elf::SymbolType,
    /// `st_other`
    pub other: u8,
}

impl Entry {
    pub fn local(name: u32, home: Home, kind: elf::SymbolType) -> Self {
        Entry { name, home, value: 0, size: 0, binding: elf::STB_LOCAL, kind, other: 0 }
    }

    /// What a symbol itself says. The caller gives it a home, a value and a size.
    pub fn of(name: u32, symbol: &Symbol, machine: &dyn Machine) -> Self {
        let binding = match symbol.binding {
            Binding::Local => elf::STB_LOCAL,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let kind = elf::SymbolType((symbol.attributes & SYMBOL_TYPE) as u8);
        let visibility = ((symbol.attributes & VISIBILITY) >> VISIBILITY.trailing_zeros()) as u8;
        Entry { binding, other: visibility | machine.symbol_other(symbol), ..Entry::local(name, ABSOLUTE, kind) }
    }

    fn section(&self) -> Option<SectionIndex> {
        if let Home::Section(index) = self.home { Some(index) } else { None }
    }

    fn to_sym(self, st_name: u32) -> Sym {
        Sym {
            section: self.section().map(|index| index.0),
            st_name,
            st_info: elf::SymbolInfo::new(self.binding, self.kind),
            st_other: elf::SymbolOther(self.other),
            st_shndx: if let Home::Special(special) = self.home { special } else { elf::SHN_UNDEF },
            st_value: self.value.into(),
            st_size: self.size.into(),
        }
    }
}

/// How names are laid out in the string table.
#[derive(Clone, Copy)]
pub enum NameLayout {
    /// A name that ends another is stored there.
    SharedTails,
    /// In the order added. For an executable, sorting names to share their tails takes longer than all the rest.
    InOrder,
}

/// All local entries must be added before any other.
pub struct SymbolTable {
    entries: Vec<Entry>,
    /// A zero, and then each name with a zero behind it.
    names: Vec<u8>,
}

/// The places that a table has in a file.
pub struct Reserved {
    /// The section of the symbols.
    pub index: SectionIndex,
    offset: u64,
    names: ReservedNames,
}

enum ReservedNames {
    /// The name of each entry, in the writer's own string table.
    SharedTails(Vec<Option<StringId>>),
    InOrder {
        index: SectionIndex,
        offset: u64,
        symtab_title: StringId,
        strtab_title: StringId,
    },
}

const ENTRY_BYTES: u64 = size_of::<elf::Sym32<LittleEndian>>() as u64;

impl SymbolTable {
    pub fn new() -> Self {
        Self { entries: Vec::new(), names: vec![0] }
    }

    /// One table with the entries of several.
    pub fn join(parts: &[SymbolTable]) -> Self {
        let mut entries = Vec::with_capacity(parts.iter().map(|part| part.entries.len()).sum());
        for wants_locals in [true, false] {
            let mut names_before = 0;
            for part in parts {
                let (locals, globals) = part.entries.split_at(part.local_count());
                let wanted = if wants_locals { locals } else { globals };
                entries.extend(wanted.iter().map(|entry| Entry { name: names_before + entry.name, ..*entry }));
                names_before += part.names.len() as u32;
            }
        }
        Self { entries, names: parts.iter().map(|part| &part.names[..]).collect::<Vec<_>>().concat() }
    }

    fn local_count(&self) -> usize {
        self.entries.partition_point(|entry| entry.binding == elf::STB_LOCAL)
    }

    pub fn add_name(&mut self, name: &[u8]) -> u32 {
        let offset = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.names.push(0);
        offset
    }

    /// Returns the entry's number. Number 0 is the null symbol.
    pub fn add(&mut self, entry: Entry) -> u32 {
        self.entries.push(entry);
        self.entries.len() as u32
    }

    pub fn add_local(&mut self, name: &[u8], home: Home, kind: elf::SymbolType) -> u32 {
        let name = self.add_name(name);
        self.add(Entry::local(name, home, kind))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// `None` for an empty name. A name ends at its first zero byte.
    fn name_of(&self, entry: &Entry) -> Option<&[u8]> {
        self.names[entry.name as usize..].split(|&byte| byte == 0).next().filter(|name| !name.is_empty())
    }

    pub fn reserve<'a>(&'a self, writer: &mut Writer<'a>, layout: NameLayout) -> object::write::Result<Reserved> {
        writer.reserve_null_symbol_index();
        for entry in &self.entries {
            writer.reserve_symbol_index(entry.section());
        }
        let index = writer.reserve_symtab_section_index();
        let offset = writer.reserved_len().next_multiple_of(WORD_ALIGNMENT);
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
            writer.reserve_symtab_shndx();
        }
        let names = match layout {
            NameLayout::SharedTails => {
                let ids = self.entries.iter().map(|entry| Some(writer.add_string(self.name_of(entry)?))).collect();
                writer.require_strtab();
                writer.reserve_strtab_section_index();
                writer.reserve_strtab()?;
                ReservedNames::SharedTails(ids)
            }
            NameLayout::InOrder => ReservedNames::InOrder {
                index: writer.reserve_section_index(),
                strtab_title: writer.add_section_name(b".strtab"),
                symtab_title: writer.add_section_name(b".symtab"),
                offset: writer.reserve(self.names.len() as u64, 1),
            },
        };
        Ok(Reserved { index, offset, names })
    }

    pub fn write(&self, writer: &mut Writer, reserved: &Reserved) {
        writer.write_null_symbol();
        for (index, entry) in self.entries.iter().enumerate() {
            let name = match &reserved.names {
                ReservedNames::SharedTails(ids) => writer.string_offset(ids[index]),
                ReservedNames::InOrder { .. } => entry.name,
            };
            writer.write_symbol(&entry.to_sym(name));
        }
        writer.write_symtab_shndx();
        match reserved.names {
            ReservedNames::SharedTails(_) => {
                writer.write_strtab();
            }
            ReservedNames::InOrder { .. } => writer.write(&self.names),
        }
    }

    pub fn write_section_headers(&self, writer: &mut Writer, reserved: &Reserved) {
        let first_global = self.local_count() as u32 + 1;
        let ReservedNames::InOrder { index, offset, symtab_title, strtab_title } = reserved.names else {
            writer.write_symtab_section_header(first_global);
            writer.write_symtab_shndx_section_header();
            writer.write_strtab_section_header();
            return;
        };
        // The writer's own header would link to its own string table.
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(symtab_title)),
            sh_type: elf::SHT_SYMTAB,
            sh_offset: reserved.offset,
            sh_size: (self.entries.len() as u64 + 1) * ENTRY_BYTES,
            sh_link: index.0,
            sh_info: first_global,
            sh_addralign: WORD_ALIGNMENT,
            sh_entsize: ENTRY_BYTES,
            ..SectionHeader::default()
        });
        writer.write_symtab_shndx_section_header();
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(strtab_title)),
            sh_type: elf::SHT_STRTAB,
            sh_offset: offset,
            sh_size: self.names.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
    }
}
