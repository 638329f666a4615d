//! Reading an image back from a file, for the disassembler.

use std::ops::Range;

use object::elf::{ET_REL, FileHeader32, PT_LOAD, SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, SectionIndex};
use wes_core::{Fallible, Place, SourceFile, Sources, Span, error, limits};

use super::records::{BANK_BYTES, intel};
use crate::aout::{self, Magic};

/// What a file says of a program. Addresses count bytes.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Each with its address, in any order.
    pub blocks: Vec<(i64, Vec<u8>)>,
    /// What is known not to be code.
    pub data: Vec<Range<i64>>,
    pub symbols: Vec<(i64, Vec<u8>)>,
}

/// `None` unless the file starts with an Intel HEX record.
pub fn intel_hex(file: &SourceFile) -> Fallible<Option<Contents>, Place> {
    let start = file.text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&file.text).trim_ascii_start();
    // The shortest record has a length, an address, a type and a checksum.
    const FEWEST_DIGITS: usize = 10;
    let digits = start.strip_prefix(b":").and_then(|rest| rest.get(..FEWEST_DIGITS));
    if !digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) {
        return Ok(None);
    }
    let mut sources = Sources::default();
    let read = sources.add_file(&file.path, file.text.clone(), None).and_then(|(text, span)| hex_records(&text, span));
    read.map(Some).map_err(|diagnostic| Box::new(sources.report(*diagnostic)))
}

struct HexRecord {
    kind: u8,
    address: i64,
    data: Vec<u8>,
}

impl HexRecord {
    fn parse(line: &[u8], span: Span) -> Fallible<HexRecord> {
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8);
        let bytes: Option<Vec<u8>> = line.strip_prefix(b":").and_then(|digits| digits.chunks(2).map(byte).collect());
        match bytes.as_deref() {
            Some(all @ [length, high, low, kind, data @ .., _checksum]) if data.len() == usize::from(*length) => {
                if all.iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte)) != 0 {
                    return Err(error(span, "this record's checksum is wrong")
                        .help("the file is damaged; read the chip or build it again"));
                }
                Ok(HexRecord { kind: *kind, address: u16::from_be_bytes([*high, *low]).into(), data: data.to_vec() })
            }
            _ => Err(error(span, "this is not a whole Intel HEX record")),
        }
    }
}

fn hex_records(text: &[u8], whole: Span) -> Fallible<Contents> {
    let mut contents = Contents::default();
    let mut start = whole.start;
    let mut base = 0;
    // The addresses within which a record wraps around: a segment of 64 KiB, or all 32 bits.
    let linear = 0..1 << 32;
    let mut ring = linear.clone();
    for line in text.split(|&byte| byte == b'\n') {
        let span = Span { start, end: start + line.trim_ascii_end().len() as u32 };
        start += line.len() as u32 + 1;
        if line.trim_ascii().is_empty() {
            continue;
        }
        let HexRecord { kind, address, data } = HexRecord::parse(line.trim_ascii(), span)?;
        match (kind, &data[..]) {
            (intel::DATA, _) => {
                let (before_end, wrapped) = data.split_at((data.len() as i64).min(ring.end - base - address) as usize);
                contents.blocks.push((base + address, before_end.to_vec()));
                if !wrapped.is_empty() {
                    contents.blocks.push((ring.start, wrapped.to_vec()));
                }
            }
            (intel::END_OF_FILE, _) => return Ok(contents),
            (intel::EXTENDED_SEGMENT_ADDRESS, &[high, low]) => {
                base = i64::from(u16::from_be_bytes([high, low])) << 4;
                ring = base..base + BANK_BYTES as i64;
            }
            (intel::EXTENDED_LINEAR_ADDRESS, &[high, low]) => {
                base = i64::from(u16::from_be_bytes([high, low])) << 16;
                ring = linear.clone();
            }
            (intel::START_SEGMENT_ADDRESS | intel::START_LINEAR_ADDRESS, _) => {}
            _ => return Err(error(span, "Intel HEX has no such record")),
        }
    }
    Err(error(whole.after(), "the file ends without `:00000001FF`").help("it may have been cut short"))
}

/// A Unix v7 a.out, if the file is exactly as long as its header says.
pub fn aout(bytes: &[u8]) -> Option<Contents> {
    const PLAIN: usize = Magic::Plain as usize;
    const SEPARATE_SPACES: usize = Magic::SeparateSpaces as usize;
    let (header, body) = bytes.split_at_checked(aout::HEADER_BYTES)?;
    let header: Vec<usize> = header.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word).into()).collect();
    let [magic @ PLAIN..=SEPARATE_SPACES, text, data, _, symbols, _, _, is_linked] = header[..] else { return None };
    let relocations = if is_linked == 0 { text + data } else { 0 };
    let excess = body.len().checked_sub(text + data + symbols)?;
    if excess != 0 && excess != relocations {
        return None;
    }
    // A 411's data has addresses of its own, which one image cannot show, so it follows the text too.
    let layout = if magic == Magic::SharedText as usize { Magic::SharedText } else { Magic::Plain };
    let data_start = layout.data_start(text as i64);
    let blocks = vec![(0, body[..text].to_vec()), (data_start, body[text..][..data].to_vec())];
    let data = data_start..data_start + data as i64;
    Some(Contents { blocks, data: vec![data], symbols: Vec::new() })
}

/// The loaded sections of a 32-bit ELF file, by load address. Those of an object follow one another.
///
/// `function_address` takes off the value of a function's symbol any bit by which the CPU marks it.
pub fn elf(file: &SourceFile, function_address: &dyn Fn(i64) -> i64) -> Fallible<Option<Contents>, Place> {
    if !file.text.starts_with(crate::elf::read::MAGIC) {
        return Ok(None);
    }
    match elf_sections(&file.text, function_address) {
        Ok(contents) => Ok(Some(contents)),
        Err(cause) => Err(error(None, format!("cannot read {} as a 32-bit ELF file: {cause}", file.path.display()))),
    }
}

#[derive(Clone, Copy)]
struct LoadedSection {
    /// What the values of its symbols lack to be load addresses.
    shift: i64,
    end: i64,
}

/// A symbol such as `$d`, which marks where data or code begin.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MappingSymbol {
    address: i64,
    is_data: bool,
    section_end: i64,
}

fn data_ranges(mut marks: Vec<MappingSymbol>) -> Vec<Range<i64>> {
    marks.sort_unstable();
    let mut ranges = Vec::new();
    for (index, mark) in marks.iter().enumerate().filter(|(_, mark)| mark.is_data) {
        let next = marks.get(index + 1).map_or(i64::MAX, |next| next.address);
        ranges.push(mark.address..mark.section_end.min(next));
    }
    ranges
}

fn elf_sections(bytes: &[u8], function_address: &dyn Fn(i64) -> i64) -> Result<Contents, Box<dyn std::error::Error>> {
    let header = FileHeader32::<Endianness>::parse(bytes)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, bytes)?;
    let segments = header.program_headers(endian, bytes)?;
    let mut contents = Contents::default();
    let mut next = 0u64;
    let mut total = 0;

    let mut placed = vec![None; sections.len()];
    for (SectionIndex(index), section) in sections.enumerate() {
        let flags = section.sh_flags(endian);
        let offset = u64::from(section.sh_offset(endian));
        if !flags.contains(SHF_ALLOC) || section.sh_type(endian) == SHT_NOBITS {
            continue;
        }
        let data = section.data(endian, bytes)?;
        let in_segment = segments.iter().filter(|segment| segment.p_type(endian) == PT_LOAD).find_map(|segment| {
            let (start, size) = segment.file_range(endian);
            Some(u64::from(segment.p_paddr(endian)) + offset.checked_sub(start).filter(|&into| into < size)?)
        });
        let start = match header.e_type(endian) {
            ET_REL => next.next_multiple_of(section.sh_addralign(endian).max(1).into()),
            _ => in_segment.unwrap_or(section.sh_addr(endian).into()),
        };
        next = start + data.len() as u64;
        total += data.len() as u64;
        if total > limits::IMAGE_BYTES {
            return Err("its sections are too large".into());
        }
        placed[index] =
            Some(LoadedSection { shift: start as i64 - i64::from(section.sh_addr(endian)), end: next as i64 });
        contents.blocks.push((start as i64, data.to_vec()));
        if !flags.contains(SHF_EXECINSTR) {
            contents.data.push(start as i64..next as i64);
        }
    }
    let symbols = sections.symbols(endian, bytes, SHT_SYMTAB)?;
    let mut marks = Vec::new();
    for symbol in symbols.iter() {
        let Some(&Some(LoadedSection { shift, end })) = placed.get(usize::from(symbol.st_shndx(endian).0)) else {
            continue;
        };
        let name = symbols.symbol_name(endian, symbol)?;
        let address = i64::from(symbol.st_value(endian)) + shift;
        match name {
            [b'$', kind, ..] => marks.push(MappingSymbol { address, is_data: *kind == b'd', section_end: end }),
            _ if symbol.st_type() == STT_FUNC => contents.symbols.push((function_address(address), name.to_vec())),
            _ => contents.symbols.push((address, name.to_vec())),
        }
    }
    contents.data.extend(data_ranges(marks));
    Ok(contents)
}
