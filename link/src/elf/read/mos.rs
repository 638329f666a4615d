//! Objects for llvm-mos, read into the terms of ca65's: segments and address sizes.

use std::path::Path;

use object::LittleEndian;
use object::elf::FileHeader32;
use object::read::elf::FileHeader;
use wes_core::annex::Declared;
use wes_core::{
    Codec, Cpu, Diagnostic, Fallible, Field, MemoryFiles, Misfit, Object, Place, RangeRule, Relative, Role,
    SectionKind, SourceFile, Span, Symbol, error, limits,
};

use super::{MachineReader, read_object};
use crate::ar::{self, Archive};
use crate::elf::mos::{MACHINE, SEGMENTS, ZERO_PAGE_SECTION, ZERO_PAGE_SYMBOL, is_start_up_step, relocation::*};
use crate::linker::{Input, OptionalImports};

const ADDR24_SEGMENT: u32 = 9;
const ADDR24_SEGMENT_LO: u32 = 10;
const ADDR24_SEGMENT_HI: u32 = 11;

/// In `e_flags`.
const HAS_HUC6280: u32 = 0x800;
/// Where the HuC6280 has its zero page.
const HUC6280_ZERO_PAGE: i64 = 0x2000;

static ZERO_PAGE: Codec =
    Codec { name: "zero page", write: write_zero_page, read: |bytes| bytes[0].into(), explain: outside_zero_page };

/// cc65's configurations for this CPU put the zero page at 0, and llvm-mos's scripts at its true address.
static MOVED_ZERO_PAGE: Codec = Codec {
    name: "zero page of the HuC6280",
    write: |address, bytes| {
        write_zero_page(address, bytes).or_else(|_| write_zero_page(address - HUC6280_ZERO_PAGE, bytes))
    },
    read: |bytes| bytes[0].into(),
    explain: outside_zero_page,
};

/// The bits above the lowest 16 tell banks apart.
fn write_zero_page(address: i64, bytes: &mut [u8]) -> Result<(), Misfit> {
    bytes[0] = u8::try_from(address & 0xffff).map_err(|_| Misfit::Unencodable)?;
    Ok(())
}

fn outside_zero_page(address: i64, span: Span) -> Box<Diagnostic> {
    error(span, format!("address {address:#x} is not in the zero page")).help("move it there, or import it as absolute")
}

struct Mos {
    zero_page: &'static Codec,
}

impl MachineReader for Mos {
    const MACHINE: (u16, &'static str) = (MACHINE, "6502");

    fn field(&self, relocation: u32, cpu: &Cpu) -> Result<(Field, RangeRule), String> {
        let part = |from, bits| {
            let mut field = cpu.data_field(bits);
            field.slices[0].from = from;
            (field, RangeRule::Truncate)
        };
        let branch = |bits: u32| {
            let field = cpu.data_field(bits);
            let relative = Some(Relative { bias: bits as i16 / 8, align: 1 });
            Field { role: Role::Branch, max: !field.min, relative, ..field }
        };
        Ok(match relocation {
            ADDR8 => {
                let codec = Some(self.zero_page);
                (
                    Field { role: Role::Address, min: 0, max: u32::MAX.into(), codec, ..cpu.data_field(8) },
                    RangeRule::AsField,
                )
            }
            IMM8 => (cpu.data_field(8), RangeRule::AsField),
            IMM16 => (cpu.data_field(16), RangeRule::AsField),
            ADDR24 => (cpu.data_field(24), RangeRule::AsField),
            FK_DATA_4 => (cpu.data_field(32), RangeRule::AsField),
            FK_DATA_8 => (cpu.data_field(64), RangeRule::AsField),
            // The bits above those of an address tell banks apart.
            ADDR16 | ADDR24_SEGMENT => part(0, 16),
            ADDR16_LO | ADDR24_SEGMENT_LO => part(0, 8),
            ADDR16_HI | ADDR24_SEGMENT_HI => part(8, 8),
            ADDR24_BANK => part(16, 8),
            PCREL_8 => (branch(8), RangeRule::AsField),
            PCREL_16 => (branch(16), RangeRule::Truncate),
            _ => return Err("link it with llvm-mos's own linker".into()),
        })
    }

    fn symbol(&self, symbol: &mut Symbol, other: u8, value: u32) -> u32 {
        let address_bytes = u8::from(other & ZERO_PAGE_SYMBOL != 0);
        symbol.attributes = Declared { address_bytes, is_label: symbol.section.is_some() }.attributes();
        value
    }
}

pub fn read(file: &SourceFile, cpu: &Cpu) -> Fallible<Input, Place> {
    if file.text.starts_with(ar::MAGIC) {
        return Ok(Input::Library(Box::new(Archive::new(file, cpu, object, &MemoryFiles::default())?)));
    }
    Ok(Input::Object(Box::new(object(&file.path, &file.text, cpu)?)))
}

fn object(path: &Path, bytes: &[u8], cpu: &Cpu) -> Fallible<Object, Place> {
    let flags = FileHeader32::<LittleEndian>::parse(bytes).map_or(0, |header| header.e_flags(LittleEndian).0);
    let is_moved = flags & HAS_HUC6280 != 0 || cpu.name == "huc6280";
    let dialect = Mos { zero_page: if is_moved { &MOVED_ZERO_PAGE } else { &ZERO_PAGE } };
    let mut object = read_object(path, bytes, cpu, &dialect)?;
    if object.sections.iter().map(|section| u64::from(section.size)).sum::<u64>() > limits::IMAGE_BYTES {
        let limit = limits::IMAGE_BYTES >> 20;
        return Err(error(
            None,
            format!("the sections of {} are larger than the limit of {limit} MiB", path.display()),
        ));
    }
    for section in object.sections.iter_mut() {
        let name = object.names.bytes(section.header.name);
        let header = &mut section.header;
        let is_kin =
            |stem: &str| name.strip_prefix(stem.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]));
        let segment = SEGMENTS.iter().find(|(_, stem)| is_kin(stem));
        let is_zero_page = header.attributes & ZERO_PAGE_SECTION != 0 || is_kin(".zp");
        header.name = segment.map_or(header.name, |(segment, _)| object.names.intern(segment.as_bytes()));
        header.attributes = Declared { address_bytes: if is_zero_page { 1 } else { 2 }, is_label: false }.attributes();
        match header.kind {
            // The configuration says which segments have no contents.
            SectionKind::Reserved => {
                header.kind = SectionKind::Contents;
                section.bytes = vec![0; section.size as usize];
                if section.size > 0 {
                    section.gaps.push(0..section.size);
                }
            }
            SectionKind::Metadata => section.relocations.clear(),
            _ => {}
        }
    }
    // A program that is placed by a configuration may well bring its own start-up code.
    let is_step = |symbol: &Symbol| !symbol.is_defined() && is_start_up_step(object.names.bytes(symbol.name));
    let steps = object.symbols.all.entries().filter(|(_, symbol)| is_step(symbol)).map(|(id, _)| id).collect();
    object.annexes.push(Box::new(OptionalImports(steps)));
    Ok(object)
}
