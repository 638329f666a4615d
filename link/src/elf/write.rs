//! Writing a relocatable object.

mod relocations;

use std::borrow::Cow;

use hashbrown::HashMap;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use wes_core::{
    Base, Binding, Definition, Evaluator, Expr, Fallible, Id, IdVec, Object, Origin, Place, ScopeId, SectionId,
    SectionKind, SymbolId, error,
};
use wes_elf::{Facts, Group, SHF_TLS, SHT_NOBITS, SHT_PROGBITS, STT_TLS, SYMBOL_TYPE, TEMPORARY, UNIQUE, VISIBILITY};

use self::relocations::{Relocation, Target};
use super::Machine;

/// Where a symbol is.
#[derive(Clone, Copy)]
enum Home {
    Section(SectionIndex),
    Special(elf::SymbolSection),
}

/// An entry of the symbol table.
struct Entry<'a> {
    name: Cow<'a, [u8]>,
    home: Home,
    value: u32,
    size: u32,
    binding: elf::SymbolBind,
    kind: u8,
    visibility: u8,
}

impl<'a> Entry<'a> {
    fn local(name: impl Into<Cow<'a, [u8]>>, home: Home, kind: elf::SymbolType) -> Self {
        Entry { name: name.into(), home, value: 0, size: 0, binding: elf::STB_LOCAL, kind: kind.0, visibility: 0 }
    }

    fn section(&self) -> Option<SectionIndex> {
        if let Home::Section(index) = self.home { Some(index) } else { None }
    }
}

/// The numbers that sections and symbols have in the file.
struct Numbering<'a> {
    object: &'a Object,
    facts: &'a Facts,
    /// In the order of their sections, which come first, each with the sections that are in it.
    groups: Vec<(Group, Vec<SectionIndex>)>,
    /// The relocations of a section, if it has any, are the next section.
    sections: IdVec<SectionId, Option<SectionIndex>>,
    entries: Vec<Entry<'a>>,
    locals: usize,
    /// The number of each symbol's entry, or 0; and the same for the other targets of relocations.
    symbols: IdVec<SymbolId, u32>,
    others: HashMap<Target, u32>,
    signatures: Vec<u32>,
}

/// Makes the file. `compresses` asks for debug sections in zlib's format.
///
/// Symbols are written unless they are local and either [`TEMPORARY`] or undefined. What [`Facts`] the object has are
/// used; it needs none.
pub fn write_object(object: &mut Object, machine: &dyn Machine, compresses: bool) -> Fallible<Vec<u8>, Place> {
    let relocations = object.sections.ids().map(|id| relocations::of_section(object, id, machine));
    let relocations: IdVec<SectionId, Vec<Relocation>> = relocations.collect::<Fallible<_, Place>>()?;
    if compresses {
        compress_debug_sections(object);
    }
    let none = Facts::default();
    let mut numbering = Numbering::of_sections(object, object.annex().unwrap_or(&none), &relocations);
    numbering.number_symbols(machine, &relocations)?;
    let mut bytes = Vec::new();
    numbering
        .write(machine, &relocations, &mut bytes)
        .map_err(|cause| error(None, format!("cannot write {} as ELF: {cause}", object.path.display())))?;
    Ok(bytes)
}

fn compress_debug_sections(object: &mut Object) {
    for section in object.sections.iter_mut().filter(|section| section.header.kind == SectionKind::Metadata) {
        if object.names.bytes(section.header.name).starts_with(b".debug") {
            let header = [elf::ELFCOMPRESS_ZLIB.0, section.size, section.header.align].map(u32::to_le_bytes);
            let packed =
                [header.as_flattened(), &miniz_oxide::deflate::compress_to_vec_zlib(&section.bytes, 3)].concat();
            if packed.len() < section.bytes.len() {
                section.size = packed.len() as u32;
                section.bytes = packed;
                section.header.align = 4;
                section.header.attributes |= elf::SHF_COMPRESSED.0 as u32;
            }
        }
    }
}

impl<'a> Numbering<'a> {
    fn of_sections(object: &'a Object, facts: &'a Facts, relocations: &IdVec<SectionId, Vec<Relocation>>) -> Self {
        let group_of = |id: SectionId| facts.sections.get(&id)?.key.group;
        let mut groups = Vec::new();
        let mut places = HashMap::new();
        for group in object.sections.ids().filter_map(group_of) {
            places.entry(group.signature).or_insert_with(|| {
                groups.push((group, Vec::new()));
                groups.len() - 1
            });
        }
        let mut next = groups.len() as u32 + 1;
        let number = |id: SectionId| {
            (object.sections[id].header.kind != SectionKind::Offsets).then(|| {
                let first = next;
                next += 1 + u32::from(!relocations[id].is_empty());
                if let Some(group) = group_of(id) {
                    groups[places[&group.signature]].1.extend((first..next).map(SectionIndex));
                }
                SectionIndex(first)
            })
        };
        let sections = object.sections.ids().map(number).collect();
        let symbols = object.symbols.all.iter().map(|_| 0).collect();
        let entries = Vec::new();
        let others = HashMap::new();
        let signatures = Vec::new();
        Numbering { object, facts, groups, sections, entries, locals: 0, symbols, others, signatures }
    }

    fn add(&mut self, entry: Entry<'a>) -> u32 {
        self.entries.push(entry);
        self.entries.len() as u32
    }

    fn number_symbols(
        &mut self,
        machine: &dyn Machine,
        relocations: &IdVec<SectionId, Vec<Relocation>>,
    ) -> Fallible<(), Place> {
        let object = self.object;
        let absolute = Home::Special(elf::SHN_ABS);
        for &file in &self.facts.files {
            self.add(Entry::local(object.names.bytes(file), absolute, elf::STT_FILE));
        }
        for id in object.sections.ids() {
            if let Some(index) = self.sections[id] {
                let number = self.add(Entry::local(&b""[..], Home::Section(index), elf::STT_SECTION));
                self.others.insert(Target::Section(id), number);
            }
        }
        let mut is_needed = vec![false; object.symbols.all.len()];
        for relocation in relocations.iter().flatten() {
            match relocation.target {
                Target::Symbol(id) => is_needed[id.index()] = true,
                Target::Address(value) if !self.others.contains_key(&relocation.target) => {
                    let name = format!("*ABS*{value:#x}").into_bytes();
                    let number = self.add(Entry { value, ..Entry::local(name, absolute, elf::STT_NOTYPE) });
                    self.others.insert(relocation.target, number);
                }
                _ => {}
            }
        }
        let signature = |group: &Group| object.symbols.find(ScopeId::GLOBAL, group.signature);
        self.groups
            .iter()
            .filter_map(|(group, _)| signature(group))
            .for_each(|id| is_needed[id.index()] |= object.symbols[id].is_defined());
        let mut evaluator = Evaluator::default();
        let mut globals = Vec::new();
        for (id, symbol) in object.symbols.all.entries() {
            let is_wanted = is_needed[id.index()] || symbol.attributes & TEMPORARY == 0 && symbol.is_defined();
            if symbol.binding != Binding::Local {
                globals.extend(self.entry(id, machine, &mut evaluator)?.map(|entry| (id, entry)));
            } else if is_wanted && let Some(entry) = self.entry(id, machine, &mut evaluator)? {
                self.symbols[id] = self.add(entry);
            }
        }
        // A group whose name is no symbol's gets one of its own.
        let mut signatures = Vec::new();
        for index in 0..self.groups.len() {
            let group = self.groups[index].0;
            let home = Home::Section(SectionIndex(index as u32 + 1));
            let own = signature(&group)
                .filter(|&id| self.symbols[id] != 0 || globals.binary_search_by_key(&id, |global| global.0).is_ok());
            signatures.push(
                own.ok_or_else(|| self.add(Entry::local(object.names.bytes(group.signature), home, elf::STT_NOTYPE))),
            );
        }
        self.locals = self.entries.len();
        for (id, entry) in globals {
            self.symbols[id] = self.add(entry);
        }
        self.signatures =
            signatures.into_iter().map(|own| own.map_or_else(|number| number, |id| self.symbols[id])).collect();
        Ok(())
    }

    /// `None` for a symbol that only stands for an undefined one.
    fn entry(
        &self,
        id: SymbolId,
        machine: &dyn Machine,
        evaluator: &mut Evaluator,
    ) -> Fallible<Option<Entry<'a>>, Place> {
        let object = self.object;
        let symbol = &self.object.symbols[id];
        let mut size = self.facts.sizes.get(&id).copied().unwrap_or(0);
        let mut kind = symbol.attributes & SYMBOL_TYPE;
        let (home, value) = match (symbol.definition, evaluator.evaluate(Expr::symbol(id), object)) {
            (Definition::Undefined, _) => (Home::Special(elf::SHN_UNDEF), 0),
            (Definition::Common { size: reserved, align }, _) => {
                size = reserved;
                (Home::Special(elf::SHN_COMMON), align)
            }
            (_, Ok(value)) => {
                let section = match value.base {
                    Base::Section(section) => Some(section),
                    Base::Absolute => symbol.section,
                    _ => return Ok(None),
                };
                match section.and_then(|section| Some((&object.sections[section].header, self.sections[section]?))) {
                    Some((header, index)) => {
                        let start = if let Origin::At(address) = header.origin { address } else { 0 };
                        kind = if header.attributes & SHF_TLS == 0 { kind } else { STT_TLS };
                        (Home::Section(index), machine.symbol_value(symbol, value.offset.wrapping_sub(start) as u32))
                    }
                    None => (Home::Special(elf::SHN_ABS), machine.symbol_value(symbol, value.offset as u32)),
                }
            }
            (_, Err(_)) if symbol.binding == Binding::Local => return Ok(None),
            (_, Err(_)) => {
                let message = format!("an ELF object cannot hold the value of `{}`", object.names.show(symbol.name));
                return Err(error(object.sources.place(symbol.span), message)
                    .help("export a number, or an address plus a number"));
            }
        };
        let binding = match symbol.binding {
            Binding::Local => elf::STB_LOCAL,
            _ if symbol.attributes & UNIQUE != 0 => elf::STB_GNU_UNIQUE,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let name = object.names.bytes(symbol.name).into();
        let visibility = ((symbol.attributes & VISIBILITY) >> 4) as u8 | machine.symbol_other(symbol);
        Ok(Some(Entry { name, home, value, size, binding, kind: kind as u8, visibility }))
    }

    /// The header of a section, but for its name and its place in the file.
    fn header(&self, id: SectionId) -> SectionHeader {
        let section = &self.object.sections[id];
        let facts = self.facts.sections.get(&id);
        let usual = if section.header.kind == SectionKind::Reserved { SHT_NOBITS } else { SHT_PROGBITS };
        let linked = facts.and_then(|facts| Evaluator::default().evaluate(facts.key.linked_to?, self.object).ok());
        let linked =
            linked.and_then(|value| if let Base::Section(other) = value.base { self.sections[other] } else { None });
        SectionHeader {
            sh_name: 0,
            sh_type: elf::SectionType(facts.map_or(usual, |facts| facts.kind)),
            sh_flags: elf::SectionFlags(section.header.attributes.into()),
            sh_addr: 0,
            sh_offset: 0,
            sh_size: section.size.into(),
            sh_link: linked.map_or(0, |index| index.0),
            sh_info: 0,
            sh_addralign: section.header.align.into(),
            sh_entsize: facts.map_or(0, |facts| facts.entry_size.into()),
        }
    }

    fn file_header(&self, machine: &dyn Machine) -> FileHeader {
        let is_gnu = |entry: &Entry| entry.binding == elf::STB_GNU_UNIQUE;
        let has_extensions =
            self.entries.iter().any(is_gnu) || self.facts.sections.values().any(|facts| facts.key.is_retained);
        let (number, flags) = machine.identity();
        FileHeader {
            os_abi: if has_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::Machine(number),
            e_entry: 0,
            e_flags: elf::FileFlags(flags),
        }
    }

    fn write(
        &self,
        machine: &dyn Machine,
        relocations: &IdVec<SectionId, Vec<Relocation>>,
        bytes: &mut Vec<u8>,
    ) -> object::write::Result<()> {
        let object = self.object;
        let is_rela = machine.has_explicit_addends();
        let written: Vec<SectionId> = object.sections.ids().filter(|&id| self.sections[id].is_some()).collect();
        let name_of = |id: SectionId| object.names.bytes(object.sections[id].header.name);
        let prefix: &[u8] = if is_rela { b".rela" } else { b".rel" };
        let relocation_names: Vec<Vec<u8>> = written.iter().map(|&id| [prefix, name_of(id)].concat()).collect();
        // A large alignment is for the address, and would only waste room in the file.
        let file_align = |id: SectionId| u64::from(object.sections[id].header.align).next_power_of_two().min(16);

        let mut writer = Writer::new(Endianness::Little, false, bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let mut groups = Vec::new();
        for (_, members) in &self.groups {
            writer.reserve_section_index();
            groups.push((writer.add_section_name(b".group"), writer.reserve_comdat(members.len())));
        }
        let mut places = Vec::new();
        for (&id, relocation_name) in written.iter().zip(&relocation_names) {
            writer.reserve_section_index();
            let own = (
                writer.add_section_name(name_of(id)),
                writer.reserve(object.sections[id].bytes.len() as u64, file_align(id)),
            );
            let of_relocations = (!relocations[id].is_empty()).then(|| {
                writer.reserve_section_index();
                (writer.add_section_name(relocation_name), writer.reserve_relocations(relocations[id].len(), is_rela))
            });
            places.push((own, of_relocations));
        }
        writer.reserve_null_symbol_index();
        let mut names = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            writer.reserve_symbol_index(entry.section());
            // A name ends at a zero byte.
            let name = entry.name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty());
            names.push(name.map(|name| writer.add_string(name)));
        }
        let table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
            writer.reserve_symtab_shndx();
        }
        writer.require_strtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.file_header(machine))?;
        for (group, members) in &self.groups {
            writer.write_align(4);
            writer.write(&u32::from(group.is_comdat).to_le_bytes());
            members.iter().for_each(|&member| writer.write_comdat_entry(member));
        }
        for (&id, ((_, offset), of_relocations)) in written.iter().zip(&places) {
            if !object.sections[id].bytes.is_empty() {
                writer.pad_until(*offset);
                writer.write(&object.sections[id].bytes);
            }
            of_relocations.inspect(|&(_, offset)| writer.pad_until(offset));
            for &Relocation { offset, kind, target, addend } in &relocations[id] {
                let r_sym =
                    if let Target::Symbol(symbol) = target { self.symbols[symbol] } else { self.others[&target] };
                let r_type = elf::RelocationType(kind);
                writer.write_relocation(
                    is_rela,
                    &Rel { r_offset: offset.into(), r_sym, r_type, r_addend: addend.into() },
                );
            }
        }
        self.write_symbols(&mut writer, names);
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((&(name, offset), (_, members)), &signature) in groups.iter().zip(&self.groups).zip(&self.signatures) {
            writer.write_comdat_section_header(
                name,
                table,
                object::write::elf::SymbolIndex(signature),
                offset,
                members.len(),
            );
        }
        for (&id, &((name, sh_offset), of_relocations)) in written.iter().zip(&places) {
            let header =
                SectionHeader { sh_name: writer.section_name_offset(Some(name)), sh_offset, ..self.header(id) };
            let index = writer.write_section_header(&header);
            if let Some((name, sh_offset)) = of_relocations {
                let sh_entsize = if is_rela { 12 } else { 8 };
                writer.write_section_header(&SectionHeader {
                    sh_name: writer.section_name_offset(Some(name)),
                    sh_type: if is_rela { elf::SHT_RELA } else { elf::SHT_REL },
                    sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | header.sh_flags.0 & elf::SHF_GROUP.0),
                    sh_addr: 0,
                    sh_offset,
                    sh_size: sh_entsize * relocations[id].len() as u64,
                    sh_link: table.0,
                    sh_info: index.0,
                    sh_addralign: 4,
                    sh_entsize,
                });
            }
        }
        writer.write_symtab_section_header(self.locals as u32 + 1);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(())
    }

    fn write_symbols(&self, writer: &mut Writer, names: Vec<Option<object::write::StringId>>) {
        writer.write_null_symbol();
        for (entry, name) in self.entries.iter().zip(names) {
            writer.write_symbol(&Sym {
                section: entry.section().map(|index| index.0),
                st_name: writer.string_offset(name),
                st_info: elf::SymbolInfo::new(entry.binding, elf::SymbolType(entry.kind)),
                st_other: elf::SymbolOther(entry.visibility),
                st_shndx: if let Home::Special(special) = entry.home { special } else { elf::SHN_UNDEF },
                st_value: entry.value.into(),
                st_size: entry.size.into(),
            });
        }
        writer.write_symtab_shndx();
    }
}
