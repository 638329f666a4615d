//! Writing a linked program, with its symbols and debug information.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use wes_core::{Binding, Expr, Fallible, Id, Place, SectionKind, error};
use wes_elf::{
    Facts, SHF_ALLOC, SHF_EXECINSTR, SHF_LINK_ORDER, SHF_TLS, SHF_WRITE, SHT_NOBITS, SHT_PROGBITS, STT_TLS,
    SYMBOL_TYPE, TEMPORARY, VISIBILITY,
};

use super::Machine;
use crate::gnu::linked_section;
use crate::linker::{OutputSection, Program, SectionRef};

/// An output section, in ELF's terms.
struct Section<'a> {
    output: &'a OutputSection,
    kind: u32,
    flags: u32,
    align: u32,
    /// The first input that says which section it describes.
    linked: Option<SectionRef>,
    offset: u64,
}

/// Adjacent sections under one program header.
struct Segment {
    kind: elf::ProgramType,
    sections: Vec<usize>,
}

impl<'a> Section<'a> {
    fn new(program: &Program, output: &'a OutputSection) -> Self {
        let object = |at: SectionRef| &program.objects[at.object].object;
        let inputs = || output.inputs.iter().copied().filter(|&at| program.section(at).header.kind == output.kind);
        let filled = || inputs().filter(|&at| program.section(at).size > 0);
        let own = inputs().fold(0, |flags, at| flags | program.section(at).header.attributes);
        let own_kind = |at| object(at).annex::<Facts>()?.sections.get(&at.section).map(|facts| facts.kind);
        let kind = filled().next().and_then(own_kind).filter(|&kind| kind != SHT_NOBITS).unwrap_or(SHT_PROGBITS);
        let linked =
            filled().next().and_then(|at| Some(SectionRef { section: linked_section(object(at), at.section)?, ..at }));
        let own = own & (SHF_WRITE | SHF_EXECINSTR | SHF_TLS) | linked.map_or(0, |_| SHF_LINK_ORDER);
        let (kind, flags) = match output.kind {
            SectionKind::Contents => (kind, own | SHF_ALLOC),
            SectionKind::Reserved => (SHT_NOBITS, own | SHF_ALLOC | inputs().next().map_or(SHF_WRITE, |_| 0)),
            SectionKind::Metadata => (kind, own),
            SectionKind::Offsets => (SHT_NOBITS, own),
        };
        let align = inputs().map(|at| program.section(at).header.align).max().unwrap_or(1);
        let align = 1 << (output.addresses.run | i64::from(align)).trailing_zeros();
        Section { output, kind, flags, align, linked, offset: 0 }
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
        let gap = self.output.addresses.run - last.output.addresses.run - last.output.size;
        let likeness =
            |it: &Section| (it.load() - it.output.addresses.run, it.kind == SHT_NOBITS, it.flags & SHF_WRITE);
        (0..i64::from(self.align.min(4096))).contains(&gap) && likeness(self) == likeness(last)
    }
}

fn segments(sections: &[Section]) -> Vec<Segment> {
    let is_allocated = |&index: &usize| sections[index].flags & SHF_ALLOC != 0 && sections[index].output.size > 0;
    let mut allocated: Vec<usize> = (0..sections.len()).filter(is_allocated).collect();
    allocated.sort_by_key(|&index| sections[index].output.addresses.run);
    let local: Vec<usize> = allocated.iter().copied().filter(|&index| sections[index].flags & SHF_TLS != 0).collect();
    allocated.retain(|&index| sections[index].flags & SHF_TLS == 0 || sections[index].kind != SHT_NOBITS);
    let runs = allocated.chunk_by(|&last, &next| sections[next].continues(&sections[last]));
    let mut segments: Vec<_> = runs.map(|run| Segment { kind: elf::PT_LOAD, sections: run.into() }).collect();
    let index = allocated.iter().find(|&&index| sections[index].kind == elf::SHT_ARM_EXIDX.0);
    segments.extend(index.map(|&index| Segment { kind: elf::PT_ARM_EXIDX, sections: vec![index] }));
    segments.extend((!local.is_empty()).then_some(Segment { kind: elf::PT_TLS, sections: local }));
    segments
}

fn program_header(segment: &Segment, sections: &[Section]) -> ProgramHeader {
    let first = &sections[segment.sections[0]];
    let all = || segment.sections.iter().map(|&index| &sections[index]);
    let end =
        |section: &Section| (section.output.addresses.run + section.output.size - first.output.addresses.run) as u64;
    let has = |flag, permission: elf::ProgramFlags| if all().any(|it| it.flags & flag != 0) { permission.0 } else { 0 };
    ProgramHeader {
        p_type: segment.kind,
        p_flags: elf::ProgramFlags(elf::PF_R.0 | has(SHF_WRITE, elf::PF_W) | has(SHF_EXECINSTR, elf::PF_X)),
        p_offset: first.offset,
        p_vaddr: first.output.addresses.run as u64,
        p_paddr: first.load() as u64,
        p_filesz: all().filter(|section| section.kind != SHT_NOBITS).map(end).max().unwrap_or(0),
        p_memsz: all().map(end).max().unwrap_or(0),
        p_align: first.align.min(4).into(),
    }
}

/// For each section of each object, the number of the output section that holds it; 0 if none does.
fn numbers(program: &Program) -> Vec<Vec<u32>> {
    let mut numbers: Vec<_> = program.objects.iter().map(|linked| vec![0; linked.object.sections.len()]).collect();
    for (output, number) in program.outputs.iter().zip(1..) {
        output.inputs.iter().for_each(|at| numbers[at.object.index()][at.section.index()] = number);
    }
    for (stand_in, real) in &program.stand_ins {
        numbers[stand_in.object.index()][stand_in.section.index()] = numbers[real.object.index()][real.section.index()];
    }
    numbers
}

/// The symbol table with its names, and how many of the symbols are local.
fn symbols(program: &mut Program, machine: &dyn Machine, numbers: &[Vec<u32>]) -> (Vec<Sym>, Vec<u8>, usize) {
    let is_local_data =
        |output: &&OutputSection| output.inputs.iter().any(|&at| program.section(at).header.attributes & SHF_TLS != 0);
    let thread_start = program.outputs.iter().find(is_local_data).map_or(0, |output| output.addresses.run);
    let mut locals = Vec::new();
    let mut globals = Vec::new();
    let mut names = vec![0];
    let mut plain = |name: &[u8], binding, kind| {
        let st_name = names.len() as u32;
        names.extend_from_slice(name);
        names.push(0);
        let st_info = elf::SymbolInfo::new(binding, kind);
        let st_other = elf::SymbolOther(0);
        Sym { section: None, st_name, st_info, st_other, st_shndx: elf::SHN_ABS, st_value: 0, st_size: 0 }
    };
    for id in program.objects.ids() {
        let mut needs_file = true;
        for symbol in program.objects[id].globals.ids() {
            let own = &program.objects[id].object.symbols[symbol];
            let is_local = own.binding == Binding::Local;
            let name = program.objects[id].object.names.bytes(own.name);
            let is_hidden = name.is_empty() || is_local && (own.attributes & TEMPORARY != 0 || name.starts_with(b".L"));
            if is_hidden || !own.is_defined() || program.definition(id, symbol) != Some((id, symbol)) {
                continue;
            }
            let Ok(address) = program.evaluate(id, Expr::symbol(symbol)) else { continue };
            let object = &program.objects[id].object;
            let own = &program.objects[id].object.symbols[symbol];
            let facts = object.annex::<Facts>();
            if is_local && std::mem::take(&mut needs_file) {
                let file = facts.and_then(|facts| facts.files.first()).map(|&name| object.names.bytes(name));
                let file = file.unwrap_or(object.path.file_name().unwrap_or_default().as_encoded_bytes());
                locals.push(plain(file, elf::STB_LOCAL, elf::STT_FILE));
            }
            let is_thread_local = own.section.is_some_and(|it| object.sections[it].header.attributes & SHF_TLS != 0);
            let kind = if is_thread_local { STT_TLS } else { own.attributes & SYMBOL_TYPE };
            let binding = match own.binding {
                Binding::Local => elf::STB_LOCAL,
                Binding::Global => elf::STB_GLOBAL,
                Binding::Weak => elf::STB_WEAK,
            };
            let section = own.section.map(|section| numbers[id.index()][section.index()]).filter(|&number| number != 0);
            let address = address.wrapping_sub(if is_thread_local { thread_start } else { 0 });
            let entry = Sym {
                section,
                st_other: elf::SymbolOther(((own.attributes & VISIBILITY) >> 4) as u8),
                st_value: machine.symbol_value(own, address as u32).into(),
                st_size: facts.and_then(|facts| facts.sizes.get(&symbol)).map_or(0, |&size| size.into()),
                ..plain(object.names.bytes(own.name), binding, elf::SymbolType(kind as u8))
            };
            if is_local { locals.push(entry) } else { globals.push(entry) }
        }
    }
    let count = locals.len();
    locals.append(&mut globals);
    (locals, names, count)
}

/// `flags` are added to the machine's `e_flags`.
pub fn write(program: &mut Program, machine: &dyn Machine, flags: u32) -> Fallible<Vec<u8>, Place> {
    let numbers = numbers(program);
    let (symbols, names, locals) = symbols(program, machine, &numbers);
    let mut sections: Vec<_> = program.outputs.iter().map(|output| Section::new(program, output)).collect();
    let first_code = sections.iter().find(|it| it.flags & SHF_EXECINSTR != 0).map(|it| it.output.addresses.run);
    let (number, own_flags) = machine.identity();
    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::Machine(number),
        e_entry: program.entry.or(first_code).unwrap_or(0) as u32 as u64,
        e_flags: elf::FileFlags(own_flags | flags),
    };
    let mut bytes = Vec::new();
    let file = File { program, header, numbers, symbols, names, locals };
    file.write(&mut sections, &mut bytes)
        .map_err(|cause| error(None, format!("cannot write the program as ELF: {cause}")))?;
    Ok(bytes)
}

struct File<'a> {
    program: &'a Program,
    header: FileHeader,
    numbers: Vec<Vec<u32>>,
    symbols: Vec<Sym>,
    names: Vec<u8>,
    locals: usize,
}

impl File<'_> {
    fn write(&self, sections: &mut [Section], bytes: &mut Vec<u8>) -> object::write::Result<()> {
        let segments = segments(sections);
        let mut writer = Writer::new(Endianness::Little, false, bytes);
        writer.reserve_file_header();
        writer.reserve_program_headers(segments.len() as u32);
        let mut order = Vec::new();
        for segment in segments.iter().filter(|segment| segment.kind == elf::PT_LOAD) {
            let start = sections[segment.sections[0]].output.addresses.run;
            let offset = writer.reserve(0, 4);
            for &index in &segment.sections {
                let section = &mut sections[index];
                section.offset =
                    offset + if section.kind == SHT_NOBITS { 0 } else { (section.output.addresses.run - start) as u64 };
                writer.reserve_until(section.offset + section.file_size());
            }
            order.extend(&segment.sections);
        }
        for (index, section) in sections.iter_mut().enumerate().filter(|(_, section)| section.offset == 0) {
            section.offset = writer.reserve(section.file_size(), section.align.min(16).into());
            order.push(index);
        }
        writer.reserve_null_section_index();
        let titles: Vec<_> = sections
            .iter()
            .map(|section| {
                writer.reserve_section_index();
                writer.add_section_name(section.output.name.split('\0').next().unwrap_or_default().as_bytes())
            })
            .collect();
        writer.reserve_null_symbol_index();
        self.symbols.iter().for_each(|symbol| _ = writer.reserve_symbol_index(symbol.section.map(SectionIndex)));
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
            writer.reserve_symtab_shndx();
        }
        // The writer's own table of names sorts them to share their tails, which takes longer than all the rest.
        let names_index = writer.reserve_section_index();
        let names_title = writer.add_section_name(b".strtab");
        let table_title = writer.add_section_name(b".symtab");
        let names_offset = writer.reserve(self.names.len() as u64, 1);
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&self.header)?;
        writer.write_align_program_headers();
        segments.iter().for_each(|segment| writer.write_program_header(&program_header(segment, sections)));
        for section in order.into_iter().map(|index: usize| &sections[index]).filter(|section| section.file_size() > 0)
        {
            for &at in section.output.inputs.iter().filter(|&&at| !self.program.section(at).bytes.is_empty()) {
                let start = self.program.addresses(at).map_or(0, |it| it.run - section.output.addresses.run);
                writer.pad_until(section.offset + start as u64);
                writer.write(&self.program.section(at).bytes);
            }
            writer.pad_until(section.offset + section.file_size());
        }
        writer.pad_until(sections.iter().map(|it| it.offset + it.file_size()).fold(writer.len(), u64::max));
        let table_offset = writer.write_null_symbol();
        self.symbols.iter().for_each(|symbol| _ = writer.write_symbol(symbol));
        let table_size = writer.len() - table_offset;
        writer.write_symtab_shndx();
        writer.write(&self.names);
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (section, title) in sections.iter().zip(titles) {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(title)),
                sh_type: elf::SectionType(section.kind),
                sh_flags: elf::SectionFlags(section.flags.into()),
                sh_addr: section.output.addresses.run as u32 as u64,
                sh_offset: section.offset,
                sh_size: section.output.size as u32 as u64,
                sh_link: section.linked.map_or(0, |at| self.numbers[at.object.index()][at.section.index()]),
                sh_addralign: section.align.into(),
                ..SectionHeader::default()
            });
        }
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(table_title)),
            sh_type: elf::SHT_SYMTAB,
            sh_offset: table_offset,
            sh_size: table_size,
            sh_link: names_index.0,
            sh_info: self.locals as u32 + 1,
            sh_addralign: 4,
            sh_entsize: 16,
            ..SectionHeader::default()
        });
        writer.write_symtab_shndx_section_header();
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(names_title)),
            sh_type: elf::SHT_STRTAB,
            sh_offset: names_offset,
            sh_size: self.names.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
        writer.write_shstrtab_section_header();
        Ok(())
    }
}
