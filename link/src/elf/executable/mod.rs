//! Writing a linked program, with its symbols and debug information.

mod segments;
mod symbols;

use object::write::elf::{FileHeader, SectionHeader, Writer};
use object::{Endianness, elf};
use wes_core::{Fallible, Id, Place, SectionKind, error};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_LINK_ORDER, SHF_TLS, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS};

use self::segments::ProgramSegment;
pub use self::segments::{DeclaredSegment, headers_size};
pub use self::symbols::KeptSymbols;
use super::symbol_table::{NameLayout, SymbolTable};
use super::{LARGEST_FILE_ALIGNMENT, Machine, WORD_ALIGNMENT};
use crate::gnu::{linked_section, section_facts};
use crate::linker::{OutputSection, Program, SectionRef};

const STRINGS: u32 = wes_elf::SHF_MERGE | wes_elf::SHF_STRINGS;

/// An annex of a program's last object: what its placement asks of the file. The numbers are those of output sections.
#[derive(Default)]
pub struct Directions {
    /// Sections that are in none of these get program headers by their addresses.
    pub segments: Vec<DeclaredSegment>,
    /// The sections that get no program header.
    pub unloaded: Vec<usize>,
    /// Sections with their `sh_type`.
    pub section_types: Vec<(usize, u32)>,
}

/// An output section, in ELF's terms.
struct Section<'a> {
    output: &'a OutputSection,
    kind: u32,
    flags: u32,
    align: u32,
    /// The size of a character, if it holds only strings for tools.
    entry_size: u32,
    /// The section that its first input describes.
    linked: Option<SectionRef>,
    offset: u64,
}

impl<'a> Section<'a> {
    fn new(program: &Program, output: &'a OutputSection) -> Self {
        let inputs = || output.inputs.iter().copied().filter(|&at| program.section(at).header.kind == output.kind);
        let mut kind = SHT_PROGBITS;
        let mut linked = None;
        if let Some(first) = inputs().find(|&at| program.section(at).size > 0) {
            let object = program.object(first.object);
            if let Some(facts) = section_facts(object, first.section)
                && facts.kind != SHT_NOBITS
            {
                kind = facts.kind;
            }
            linked = linked_section(object, first.section).map(|section| SectionRef { section, ..first });
        }
        if matches!(output.kind, SectionKind::Reserved | SectionKind::Offsets) {
            kind = SHT_NOBITS;
        }

        let mut of_any = 0;
        let mut of_all = u32::MAX;
        let mut align = 1;
        for header in inputs().map(|at| &program.section(at).header) {
            of_any |= header.attributes;
            of_all &= header.attributes;
            align = align.max(header.align);
        }
        let mut flags = of_any & (SHF_WRITE | SHF_EXECINSTR | SHF_TLS);
        let has_only_strings = output.kind == SectionKind::Metadata && output.size > 0 && of_all & STRINGS == STRINGS;
        if has_only_strings {
            flags |= STRINGS;
        }
        if linked.is_some() {
            flags |= SHF_LINK_ORDER;
        }
        if matches!(output.kind, SectionKind::Contents | SectionKind::Reserved) {
            flags |= SHF_ALLOC;
        }
        if output.kind == SectionKind::Reserved && inputs().next().is_none() {
            flags |= SHF_WRITE;
        }

        // The header must not claim more alignment than the address has.
        let align = 1 << (output.addresses.run | i64::from(align)).trailing_zeros();
        Section { output, kind, flags, align, entry_size: has_only_strings.into(), linked, offset: 0 }
    }

    fn run(&self) -> i64 {
        self.output.addresses.run
    }

    fn file_size(&self) -> u64 {
        if self.kind == SHT_NOBITS { 0 } else { self.output.size as u64 }
    }

    /// A section without contents is loaded nowhere, and a loader must not clear the flash behind the data for it.
    fn load(&self) -> i64 {
        if self.kind == SHT_NOBITS { self.output.addresses.run } else { self.output.addresses.load }
    }
}

/// For each section of each object, the number of the output section that holds it; 0 if none does.
fn numbers(program: &Program) -> Vec<Vec<u32>> {
    let mut numbers: Vec<_> = program.objects.iter().map(|linked| vec![0; linked.object.sections.len()]).collect();
    for (output, number) in program.outputs.iter().zip(1..) {
        for at in output.inputs.iter() {
            numbers[at.object.index()][at.section.index()] = number;
        }
    }
    for (stand_in, real) in &program.stand_ins {
        numbers[stand_in.object.index()][stand_in.section.index()] = numbers[real.object.index()][real.section.index()];
    }
    numbers
}

/// `flags` are added to the machine's `e_flags`.
pub fn write(program: &mut Program, machine: &dyn Machine, flags: u32, kept: KeptSymbols) -> Fallible<Vec<u8>, Place> {
    let numbers = numbers(program);
    let table = symbols::table(program, machine, &numbers, kept);
    let program = &*program;
    let mut sections = program.map_if_large(program.outputs.iter().collect(), |output| Section::new(program, output));
    let no_directions = Directions::default();
    let directions = program.objects.last().and_then(|linked| linked.object.annex()).unwrap_or(&no_directions);
    for &(index, kind) in &directions.section_types {
        // Whether a section has contents is decided by what it holds.
        if (kind == SHT_NOBITS) == (sections[index].kind == SHT_NOBITS) {
            sections[index].kind = kind;
        }
    }
    let first_code = sections.iter().find(|section| section.flags & SHF_EXECINSTR != 0).map(Section::run);
    let (number, machine_flags) = machine.identity();
    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::Machine(number),
        e_entry: program.entry.or(first_code).unwrap_or(0) as u32 as u64,
        e_flags: elf::FileFlags(machine_flags | flags),
    };
    let segments = segments::plan(&sections, directions, machine)?;
    let file = ExecutableFile { program, header, numbers, table, segments };
    file.write(&mut sections).map_err(|cause| error(None, format!("cannot write the program as ELF: {cause}")))
}

struct ExecutableFile<'a> {
    program: &'a Program,
    header: FileHeader,
    numbers: Vec<Vec<u32>>,
    table: Option<SymbolTable>,
    segments: Vec<ProgramSegment>,
}

impl ExecutableFile<'_> {
    fn write(&self, sections: &mut [Section]) -> object::write::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, false, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_program_headers(self.segments.len() as u32);
        let order = self.reserve_contents(&mut writer, sections);
        writer.reserve_null_section_index();
        let mut names = Vec::new();
        for section in sections.iter() {
            writer.reserve_section_index();
            let name = section.output.name.split('\0').next().unwrap_or_default();
            names.push(writer.add_section_name(name.as_bytes()));
        }
        let symbols = self.table.as_ref().map(|table| table.reserve(&mut writer, NameLayout::InOrder)).transpose()?;
        let symbols = self.table.as_ref().zip(symbols);
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.header)?;
        writer.write_align_program_headers();
        for segment in &self.segments {
            writer.write_program_header(&segment.header(sections, self.segments.len()));
        }
        for index in order {
            self.write_contents(&mut writer, &sections[index]);
        }
        writer.pad_until(
            sections.iter().map(|section| section.offset + section.file_size()).fold(writer.len(), u64::max),
        );
        if let Some((table, reserved)) = &symbols {
            table.write(&mut writer, reserved);
        }
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (section, name) in sections.iter().zip(names) {
            writer.write_section_header(&self.section_header(section, writer.section_name_offset(Some(name))));
        }
        if let Some((table, reserved)) = &symbols {
            table.write_section_headers(&mut writer, reserved);
        }
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }

    /// Gives each section its offset, those of the loaded segments first. Returns the sections in that order.
    fn reserve_contents(&self, writer: &mut Writer, sections: &mut [Section]) -> Vec<usize> {
        let mut order = Vec::new();
        let mut loaded: Vec<_> = self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD).collect();
        loaded.sort_by_key(|segment| !segment.has_headers());
        for segment in loaded {
            // A section that several segments share has its place from the first.
            if segment.sections.is_empty() || segment.sections.iter().any(|&index| sections[index].offset != 0) {
                continue;
            }
            let start = sections[segment.sections[0]].run();
            // The offset agrees with the address in its lowest bits, as the header's alignment promises.
            let offset = writer.reserve(0, WORD_ALIGNMENT) + start as u64 % WORD_ALIGNMENT;
            for &index in &segment.sections {
                let section = &mut sections[index];
                section.offset = match section.kind {
                    SHT_NOBITS => offset.max(writer.reserved_len()),
                    _ => offset + (section.run() - start) as u64,
                };
                writer.reserve_until(section.offset + section.file_size());
            }
            order.extend(&segment.sections);
        }
        for (index, section) in sections.iter_mut().enumerate().filter(|(_, section)| section.offset == 0) {
            section.offset = writer.reserve(section.file_size(), LARGEST_FILE_ALIGNMENT.min(section.align.into()));
            order.push(index);
        }
        order
    }

    fn write_contents(&self, writer: &mut Writer, section: &Section) {
        if section.file_size() == 0 {
            return;
        }
        for &at in &section.output.inputs {
            let bytes = &self.program.section(at).bytes;
            if !bytes.is_empty() {
                let start = self.program.run_address(at).map_or(0, |address| address - section.run());
                writer.pad_until(section.offset + start as u64);
                writer.write(bytes);
            }
        }
        writer.pad_until(section.offset + section.file_size());
    }

    fn section_header(&self, section: &Section, sh_name: u32) -> SectionHeader {
        SectionHeader {
            sh_name,
            sh_type: elf::SectionType(section.kind),
            sh_flags: elf::SectionFlags(section.flags.into()),
            sh_addr: section.run() as u32 as u64,
            sh_offset: section.offset,
            sh_size: section.output.size as u32 as u64,
            sh_link: section.linked.map_or(0, |at| self.numbers[at.object.index()][at.section.index()]),
            sh_addralign: section.align.into(),
            sh_entsize: section.entry_size.into(),
            ..SectionHeader::default()
        }
    }
}
