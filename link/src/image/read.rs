//! Reading an image back from a file, for the disassembler.

use std::ops::Range;

use object::elf::{ET_REL, FileHeader32, PT_LOAD, SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, SectionIndex};
use wes_core::{Fallible, Place, SourceFile, Sources, Span, error, limits};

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
    if !start
        .strip_prefix(b":")
        .and_then(|digits| digits.get(..10))
        .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    {
        return Ok(None);
    }
    let mut sources = Sources::default();
    let read = sources.add_file(&file.path, file.text.clone(), None).and_then(|(text, span)| hex_records(&text, span));
    read.map(Some).map_err(|diagnostic| Box::new(sources.report(*diagnostic)))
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
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let byte = |pair: &[u8]| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8);
        let record: Option<Vec<u8>> =
            line.trim_ascii().strip_prefix(b":").and_then(|digits| digits.chunks(2).map(byte).collect());
        let (address, kind, data) = match record.as_deref() {
            _ if line.trim_ascii().is_empty() => continue,
            Some(all @ [length, high, low, kind, data @ .., _]) if data.len() == usize::from(*length) => {
                if all.iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte)) != 0 {
                    return Err(error(span, "this record's checksum is wrong")
                        .help("the file is damaged; read the chip or build it again"));
                }
                (i64::from(u16::from_be_bytes([*high, *low])), *kind, data)
            }
            _ => return Err(error(span, "this is not a whole Intel HEX record")),
        };
        match (kind, data) {
            (0, _) => {
                let (before_end, wrapped) = data.split_at((data.len() as i64).min(ring.end - base - address) as usize);
                contents.blocks.push((base + address, before_end.to_vec()));
                if !wrapped.is_empty() {
                    contents.blocks.push((ring.start, wrapped.to_vec()));
                }
            }
            (1, _) => return Ok(contents),
            (2, &[high, low]) => {
                base = i64::from(u16::from_be_bytes([high, low])) << 4;
                ring = base..base + 0x1_0000;
            }
            (4, &[high, low]) => {
                base = i64::from(u16::from_be_bytes([high, low])) << 16;
                ring = linear.clone();
            }
            (3 | 5, _) => {}
            _ => return Err(error(span, "Intel HEX has no such record")),
        }
    }
    Err(error(whole.after(), "the file ends without `:00000001FF`").help("it may have been cut short"))
}

/// A Unix v7 a.out, if the file is exactly as long as its header says.
pub fn aout(bytes: &[u8]) -> Option<Contents> {
    let header: Vec<usize> =
        bytes.get(..16)?.chunks(2).map(|word| u16::from_le_bytes([word[0], word[1]]).into()).collect();
    let [magic @ 0o407..=0o411, text, data, _, symbols, _, _, stripped] = header[..] else { return None };
    let relocations = if stripped == 0 { text + data } else { 0 };
    if ![0, relocations].contains(&bytes.len().checked_sub(16 + text + data + symbols)?) {
        return None;
    }
    // A 411's data has addresses of its own, which one image cannot show, so it follows the text too.
    let data_start = if magic == 0o410 { text.next_multiple_of(0o20000) } else { text } as i64;
    let blocks = vec![(0, bytes[16..][..text].to_vec()), (data_start, bytes[16 + text..][..data].to_vec())];
    let data = data_start..data_start + data as i64;
    Some(Contents { blocks, data: vec![data], symbols: Vec::new() })
}

/// The loaded sections of a 32-bit ELF file, by load address. Those of an object follow one another.
pub fn elf(file: &SourceFile) -> Fallible<Option<Contents>, Place> {
    let failed =
        |cause: String| error(None, format!("cannot read {} as a 32-bit ELF file: {cause}", file.path.display()));
    file.text
        .starts_with(b"\x7fELF")
        .then(|| elf_sections(&file.text).map_err(|cause| failed(cause.to_string())))
        .transpose()
}

fn elf_sections(bytes: &[u8]) -> Result<Contents, Box<dyn std::error::Error>> {
    let header = FileHeader32::<Endianness>::parse(bytes)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, bytes)?;
    let segments = header.program_headers(endian, bytes)?;
    let mut contents = Contents::default();
    let mut next = 0u64;
    let mut total = 0;
    // For each section that is loaded: what its symbols' values lack to be load addresses, and where it ends.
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
        total = total + data.len() as u64;
        if total > limits::IMAGE_BYTES {
            return Err("its sections are too large".into());
        }
        placed[index] = Some((start as i64 - i64::from(section.sh_addr(endian)), next as i64));
        contents.blocks.push((start as i64, data.to_vec()));
        contents.data.extend((!flags.contains(SHF_EXECINSTR)).then_some(start as i64..next as i64));
    }
    let symbols = sections.symbols(endian, bytes, SHT_SYMTAB)?;
    let mut marks = Vec::new();
    for symbol in symbols.iter() {
        let Some(&Some((shift, end))) = placed.get(usize::from(symbol.st_shndx(endian).0)) else { continue };
        let name = symbols.symbol_name(endian, symbol)?;
        let address = i64::from(symbol.st_value(endian)) + shift;
        // ARM marks where data and code begin, and sets the low bit of a Thumb function.
        match name {
            [b'$', kind, ..] => marks.push((address, *kind == b'd', end)),
            _ => contents.symbols.push((
                address & !i64::from(symbol.st_type() == STT_FUNC && header.e_machine(endian) == object::elf::EM_ARM),
                name.to_vec(),
            )),
        }
    }
    marks.sort_unstable();
    let ends = marks.iter().skip(1).map(|(address, ..)| *address).chain([i64::MAX]);
    contents.data.extend(
        marks
            .iter()
            .zip(ends)
            .filter(|((_, is_data, _), _)| *is_data)
            .map(|(&(start, _, end), next)| start..end.min(next)),
    );
    Ok(contents)
}
