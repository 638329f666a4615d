//! Writing a linked program, with its symbols and debug information.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Writer};
use object::{Endianness, elf};
use wes_core::{Binding, Expr, Fallible, Id, Object, Place, SectionKind, SymbolId, error};
use wes_elf::{
    Facts, SHF_ALLOC, SHF_EXECINSTR, SHF_LINK_ORDER, SHF_TLS, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS, TEMPORARY,
};

use super::symbol_table::{ABSOLUTE, Entry, Home, NameLayout, SymbolTable};
use super::{LARGEST_FILE_ALIGNMENT, Machine, WORD_ALIGNMENT};
use crate::gnu::{linked_section, section_facts};
use crate::linker::{ObjectId, OutputSection, Program, SectionRef};

/// Padding of this size or more starts a new segment.
const LARGEST_GAP: u32 = 4096;

/// An output section, in ELF's terms.
struct Section<'a> {
    output: &'a OutputSection,
    kind: u32,
    flags: u32,
    align: u32,
    /// The section that its first input describes.
    linked: Option<SectionRef>,
    offset: u64,
}

/// Adjacent sections under one program header.
struct ProgramSegment {
    kind: elf::ProgramType,
    sections: Vec<usize>,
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

        let mut flags = inputs().fold(0, |flags, at| flags | program.section(at).header.attributes);
        flags &= SHF_WRITE | SHF_EXECINSTR | SHF_TLS;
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
        let align = inputs().map(|at| program.section(at).header.align).max().unwrap_or(1);
        let align = 1 << (output.addresses.run | i64::from(align)).trailing_zeros();
        Section { output, kind, flags, align, linked, offset: 0 }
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

    /// Whether one program header can cover this section and the one before it.
    fn continues(&self, last: &Section) -> bool {
        let gap = self.run() - last.run() - last.output.size;
        (0..i64::from(self.align.min(LARGEST_GAP))).contains(&gap)
            && self.load() - self.run() == last.load() - last.run()
            && (self.kind == SHT_NOBITS) == (last.kind == SHT_NOBITS)
            && self.flags & SHF_WRITE == last.flags & SHF_WRITE
    }
}

fn segments(sections: &[Section], machine: &dyn Machine) -> Vec<ProgramSegment> {
    let is_allocated = |&index: &usize| sections[index].flags & SHF_ALLOC != 0 && sections[index].output.size > 0;
    let mut allocated: Vec<usize> = (0..sections.len()).filter(is_allocated).collect();
    allocated.sort_by_key(|&index| sections[index].run());
    let thread_local: Vec<usize> =
        allocated.iter().copied().filter(|&index| sections[index].flags & SHF_TLS != 0).collect();
    allocated.retain(|&index| sections[index].flags & SHF_TLS == 0 || sections[index].kind != SHT_NOBITS);
    let runs = allocated.chunk_by(|&last, &next| sections[next].continues(&sections[last]));
    let mut segments: Vec<_> = runs.map(|run| ProgramSegment { kind: elf::PT_LOAD, sections: run.into() }).collect();
    if let Some(special) = machine.special_segment()
        && let Some(&index) = allocated.iter().find(|&&index| sections[index].kind == special.section_type)
    {
        segments.push(ProgramSegment { kind: elf::ProgramType(special.segment_type), sections: vec![index] });
    }
    if !thread_local.is_empty() {
        segments.push(ProgramSegment { kind: elf::PT_TLS, sections: thread_local });
    }
    segments
}

fn program_header(segment: &ProgramSegment, sections: &[Section]) -> ProgramHeader {
    let first = &sections[segment.sections[0]];
    let all = || segment.sections.iter().map(|&index| &sections[index]);
    let end = |section: &Section| (section.run() + section.output.size - first.run()) as u64;
    let permit = |flag, permission: elf::ProgramFlags| {
        if all().any(|section| section.flags & flag != 0) { permission.0 } else { 0 }
    };
    ProgramHeader {
        p_type: segment.kind,
        p_flags: elf::ProgramFlags(elf::PF_R.0 | permit(SHF_WRITE, elf::PF_W) | permit(SHF_EXECINSTR, elf::PF_X)),
        p_offset: first.offset,
        p_vaddr: first.run() as u64,
        p_paddr: first.load() as u64,
        p_filesz: all().filter(|section| section.kind != SHT_NOBITS).map(end).max().unwrap_or(0),
        p_memsz: all().map(end).max().unwrap_or(0),
        p_align: WORD_ALIGNMENT.min(first.align.into()),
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

/// Whether a symbol is a definition that a debugger should see.
fn is_listed(program: &Program, object: ObjectId, id: SymbolId) -> bool {
    let symbol = &program.object(object).symbols[id];
    let name = program.object(object).names.bytes(symbol.name);
    let is_temporary =
        symbol.binding == Binding::Local && (symbol.attributes & TEMPORARY != 0 || name.starts_with(b".L"));
    !name.is_empty() && !is_temporary && symbol.is_defined() && program.definition(object, id) == Some((object, id))
}

/// The name for the `STT_FILE` symbol that comes before an object's local ones.
fn source_name(object: &Object) -> &[u8] {
    match object.annex::<Facts>().and_then(|facts| facts.files.first()) {
        Some(&name) => object.names.bytes(name),
        None => object.path.file_name().unwrap_or_default().as_encoded_bytes(),
    }
}

fn symbol_table(program: &mut Program, machine: &dyn Machine, numbers: &[Vec<u32>]) -> SymbolTable {
    let is_thread_local = |output: &&OutputSection| output.inputs.iter().any(|&at| program.has_flag(at, SHF_TLS));
    let thread_start = program.outputs.iter().find(is_thread_local).map_or(0, |output| output.addresses.run);
    let mut table = SymbolTable::new();
    let mut globals = Vec::new();
    for object_id in program.objects.ids() {
        let mut has_file_symbol = false;
        for id in program.objects[object_id].globals.ids() {
            if !is_listed(program, object_id, id) {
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
    table
}

/// `flags` are added to the machine's `e_flags`.
pub fn write(program: &mut Program, machine: &dyn Machine, flags: u32) -> Fallible<Vec<u8>, Place> {
    let numbers = numbers(program);
    let table = symbol_table(program, machine, &numbers);
    let mut sections: Vec<_> = program.outputs.iter().map(|output| Section::new(program, output)).collect();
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
    let file = ExecutableFile { program, header, numbers, table, segments: segments(&sections, machine) };
    file.write(&mut sections).map_err(|cause| error(None, format!("cannot write the program as ELF: {cause}")))
}

struct ExecutableFile<'a> {
    program: &'a Program,
    header: FileHeader,
    numbers: Vec<Vec<u32>>,
    table: SymbolTable,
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
        let symbols = self.table.reserve(&mut writer, NameLayout::InOrder)?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.header)?;
        writer.write_align_program_headers();
        for segment in &self.segments {
            writer.write_program_header(&program_header(segment, sections));
        }
        for index in order {
            self.write_contents(&mut writer, &sections[index]);
        }
        writer.pad_until(
            sections.iter().map(|section| section.offset + section.file_size()).fold(writer.len(), u64::max),
        );
        self.table.write(&mut writer, &symbols);
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (section, name) in sections.iter().zip(names) {
            writer.write_section_header(&self.section_header(section, writer.section_name_offset(Some(name))));
        }
        self.table.write_section_headers(&mut writer, &symbols);
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }

    /// Gives each section its offset, those of the loaded segments first. Returns the sections in that order.
    fn reserve_contents(&self, writer: &mut Writer, sections: &mut [Section]) -> Vec<usize> {
        let mut order = Vec::new();
        for segment in self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD) {
            let start = sections[segment.sections[0]].run();
            let offset = writer.reserve(0, WORD_ALIGNMENT);
            for &index in &segment.sections {
                let section = &mut sections[index];
                let distance = if section.kind == SHT_NOBITS { 0 } else { section.run() - start };
                section.offset = offset + distance as u64;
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
            ..SectionHeader::default()
        }
    }
}
