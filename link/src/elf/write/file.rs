//! The bytes of an object's file: groups, each section with its relocations, the symbols, and the section headers.

use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, SymbolIndex, Writer};
use object::{Endianness, LittleEndian, elf};
use wes_core::{Base, Evaluator, Object, SectionId, SectionKind};
use wes_elf::{Facts, SHT_NOBITS, SHT_PROGBITS};

use super::Relocations;
use super::numbering::Numbering;
use super::relocations::Relocation;
use crate::elf::symbol_table::{Entry, NameLayout};
use crate::elf::{LARGEST_FILE_ALIGNMENT, Machine, WORD_ALIGNMENT};

pub struct ObjectFile<'a> {
    pub object: &'a Object,
    pub facts: &'a Facts,
    pub machine: &'a dyn Machine,
    pub relocations: &'a Relocations,
    pub numbering: Numbering<'a>,
}

/// A section's name and its place in the file.
#[derive(Clone, Copy)]
struct Slot {
    name: StringId,
    offset: u64,
}

struct ReservedSection {
    id: SectionId,
    contents: Slot,
    relocations: Option<Slot>,
}

impl ObjectFile<'_> {
    pub fn write(&self) -> object::write::Result<Vec<u8>> {
        let Numbering { sections: numbers, table, .. } = &self.numbering;
        let written: Vec<SectionId> = numbers.ids().filter(|&id| numbers[id].is_some()).collect();
        let prefix: &[u8] = if self.machine.has_explicit_addends() { b".rela" } else { b".rel" };
        let relocation_names: Vec<Vec<u8>> = written.iter().map(|&id| [prefix, self.name_of(id)].concat()).collect();

        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, false, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let groups = self.reserve_groups(&mut writer);
        let mut sections = Vec::new();
        for (&id, relocation_name) in written.iter().zip(&relocation_names) {
            sections.push(self.reserve_section(&mut writer, id, relocation_name));
        }
        let symbols = table.reserve(&mut writer, NameLayout::SharedTails)?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.file_header())?;
        self.write_groups(&mut writer);
        for section in &sections {
            self.write_section(&mut writer, section);
        }
        table.write(&mut writer, &symbols);
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (slot, group) in groups.iter().zip(&self.numbering.groups) {
            let signature = SymbolIndex(group.signature);
            writer.write_comdat_section_header(slot.name, symbols.index, signature, slot.offset, group.members.len());
        }
        for section in &sections {
            self.write_section_headers(&mut writer, section, symbols.index);
        }
        table.write_section_headers(&mut writer, &symbols);
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }

    fn name_of(&self, id: SectionId) -> &[u8] {
        self.object.names.bytes(self.object.sections[id].header.name)
    }

    fn reserve_groups(&self, writer: &mut Writer) -> Vec<Slot> {
        let mut slots = Vec::new();
        for group in &self.numbering.groups {
            writer.reserve_section_index();
            slots.push(Slot {
                name: writer.add_section_name(b".group"),
                offset: writer.reserve_comdat(group.members.len()),
            });
        }
        slots
    }

    fn reserve_section<'a>(
        &'a self,
        writer: &mut Writer<'a>,
        id: SectionId,
        relocation_name: &'a [u8],
    ) -> ReservedSection {
        let section = &self.object.sections[id];
        let align = u64::from(section.header.align).next_power_of_two().min(LARGEST_FILE_ALIGNMENT);
        writer.reserve_section_index();
        let contents = Slot {
            name: writer.add_section_name(self.name_of(id)),
            offset: writer.reserve(section.bytes.len() as u64, align),
        };
        let mut relocations = None;
        if !self.relocations[id].is_empty() {
            writer.reserve_section_index();
            let offset = writer.reserve_relocations(self.relocations[id].len(), self.machine.has_explicit_addends());
            relocations = Some(Slot { name: writer.add_section_name(relocation_name), offset });
        }
        ReservedSection { id, contents, relocations }
    }

    fn write_groups(&self, writer: &mut Writer) {
        for section in &self.numbering.groups {
            let flags = if section.group.is_comdat { elf::GRP_COMDAT.0 } else { 0 };
            writer.write_align(WORD_ALIGNMENT);
            writer.write(&flags.to_le_bytes());
            for &member in &section.members {
                writer.write_comdat_entry(member);
            }
        }
    }

    fn write_section(&self, writer: &mut Writer, section: &ReservedSection) {
        let contents = &self.object.sections[section.id].bytes;
        if !contents.is_empty() {
            writer.pad_until(section.contents.offset);
            writer.write(contents);
        }
        let Some(slot) = section.relocations else { return };
        let is_rela = self.machine.has_explicit_addends();
        writer.pad_until(slot.offset);
        for &Relocation { offset, kind, target, addend } in &self.relocations[section.id] {
            let entry = Rel {
                r_offset: offset.into(),
                r_sym: self.numbering.number_of(target),
                r_type: elf::RelocationType(kind),
                r_addend: addend.into(),
            };
            writer.write_relocation(is_rela, &entry);
        }
    }

    /// The headers of a section and of its relocations.
    fn write_section_headers(&self, writer: &mut Writer, section: &ReservedSection, symbols: SectionIndex) {
        let header = SectionHeader {
            sh_name: writer.section_name_offset(Some(section.contents.name)),
            sh_offset: section.contents.offset,
            ..self.header(section.id)
        };
        let index = writer.write_section_header(&header);
        let Some(slot) = section.relocations else { return };
        let (sh_type, entry_size) = if self.machine.has_explicit_addends() {
            (elf::SHT_RELA, size_of::<elf::Rela32<LittleEndian>>())
        } else {
            (elf::SHT_REL, size_of::<elf::Rel32<LittleEndian>>())
        };
        let group_flag = header.sh_flags.0 & elf::SHF_GROUP.0;
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(slot.name)),
            sh_type,
            sh_flags: elf::SectionFlags(elf::SHF_INFO_LINK.0 | group_flag),
            sh_addr: 0,
            sh_offset: slot.offset,
            sh_size: (entry_size * self.relocations[section.id].len()) as u64,
            sh_link: symbols.0,
            sh_info: index.0,
            sh_addralign: WORD_ALIGNMENT,
            sh_entsize: entry_size as u64,
        });
    }

    /// The header of a section, but for its name and its place in the file.
    fn header(&self, id: SectionId) -> SectionHeader {
        let section = &self.object.sections[id];
        let facts = self.facts.sections.get(&id);
        let usual = if section.header.kind == SectionKind::Reserved { SHT_NOBITS } else { SHT_PROGBITS };
        let linked = facts.and_then(|facts| Evaluator::default().evaluate(facts.key.linked_to?, self.object).ok());
        let linked =
            linked.and_then(
                |value| if let Base::Section(other) = value.base { self.numbering.sections[other] } else { None },
            );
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

    fn file_header(&self) -> FileHeader {
        let is_gnu = |entry: &Entry| entry.binding == elf::STB_GNU_UNIQUE;
        let has_extensions = self.numbering.table.entries().iter().any(is_gnu)
            || self.facts.sections.values().any(|facts| facts.key.is_retained);
        let (number, flags) = self.machine.identity();
        FileHeader {
            os_abi: if has_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::Machine(number),
            e_entry: 0,
            e_flags: elf::FileFlags(flags),
        }
    }
}
