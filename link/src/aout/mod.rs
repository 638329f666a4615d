//! Unix v7's files for the PDP-11: a.out objects and programs, archives, the layout of `ld`, and simh's formats.
//!
//! An object has three sections, always text, data and bss in that order. A symbol's attributes hold its a.out type.

mod archive;
mod object;
mod placement;
mod program;
mod read;
pub mod simh;

use wes_core::{Fallible, Place, SectionKind, error};

pub use self::archive::Archive;
pub use self::object::write_object;
pub use self::placement::Ld;
pub use self::program::{Strip, write_bare, write_program};
pub use self::read::read_object;

const SEGMENTS: [&str; 3] = ["text", "data", "bss"];

// Indices into `SEGMENTS`, and into the sections of an object.
const DATA_SEGMENT: usize = 1;
const BSS_SEGMENT: usize = 2;

const WORD_BYTES: usize = 2;
pub(crate) const HEADER_BYTES: usize = 16;
const SYMBOL_BYTES: usize = 12;
const NAME_BYTES: usize = 8;

// Types of symbols.
const UNDEFINED: u16 = 0;
const ABSOLUTE: u16 = 1;
/// With the index of a segment added, this is the type for that segment.
const TEXT: u16 = 2;
const BSS: u16 = 4;
const FILE_NAME: u16 = 0o37;
const GLOBAL: u16 = 0o40;

// A relocation word: this bit, then three bits for the target, then the number of an external symbol.
const PC_RELATIVE: u16 = 1;
const TARGET_MASK: u16 = 0o16;
const TO_ABSOLUTE: u16 = 0;
const TO_SEGMENT: [u16; 3] = [0o2, 0o4, 0o6];
const TO_EXTERNAL: u16 = 0o10;
const SYMBOL_SHIFT: u32 = 4;

/// The kinds of a.out, each with the file's first word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Magic {
    /// Data follows text directly.
    #[default]
    Plain = 0o407,
    /// Text is read-only, and data starts on the next page.
    SharedText = 0o410,
    /// Text and data each have an address space.
    SeparateSpaces = 0o411,
}

/// Whether a file is an a.out or an archive.
pub fn recognize(bytes: &[u8]) -> bool {
    let magics = [Magic::Plain as u16, Magic::SharedText as u16, Magic::SeparateSpaces as u16, archive::MAGIC];
    bytes.first_chunk().is_some_and(|&first| magics.contains(&u16::from_le_bytes(first)))
}

/// The word at a byte offset that is known to be in range.
fn word_at(bytes: &[u8], offset: usize) -> u16 {
    u16::from_le_bytes([bytes[offset], bytes[offset + 1]])
}

/// A name without the zeros that pad it.
fn unpadded(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap_or(name)
}

/// The first words of a file. Sizes are in bytes.
struct Header {
    magic: Magic,
    segment_sizes: [i64; SEGMENTS.len()],
    symbols_size: usize,
    /// The file says that it has no relocation words.
    is_linked: bool,
}

impl Header {
    fn to_bytes(&self) -> Fallible<Vec<u8>, Place> {
        let mut words = vec![self.magic as u16];
        for (name, size) in SEGMENTS.iter().zip(self.segment_sizes) {
            words.push(u16::try_from(size).map_err(|_| {
                error(None, format!("the {name} segment has {size} bytes, and a.out holds at most 65534"))
                    .help("use `-f do` or `-f load`")
            })?);
        }
        words.push(u16::try_from(self.symbols_size).map_err(|_| {
            error(None, format!("there are {} symbols, and a.out holds at most 5461", self.symbols_size / SYMBOL_BYTES))
                .help("split the source, or leave symbols out of a program with --strip")
        })?);
        let entry = 0;
        let unused = 0;
        words.extend([entry, unused, self.is_linked.into()]);
        Ok(words.into_iter().flat_map(u16::to_le_bytes).collect())
    }
}

fn segment_kind(segment: usize) -> SectionKind {
    if segment == BSS_SEGMENT { SectionKind::Reserved } else { SectionKind::Contents }
}

fn push_symbol(table: &mut Vec<u8>, name: &[u8], kind: u16, value: i64) {
    table.extend(name.iter().chain(&[0; NAME_BYTES]).take(NAME_BYTES));
    table.extend([kind, value as u16].map(u16::to_le_bytes).as_flattened());
}

/// The error for a segment that is not where a.out implies.
fn misplaced(place: Option<Place>, segment: usize) -> Box<wes_core::Report> {
    error(
        place,
        format!("a.out cannot say where the {} segment starts: segments follow one another from 0", SEGMENTS[segment]),
    )
    .help("use `-f do` or `-f load`, which hold addresses; or leave out `.org`, `.boundary` and --org")
}
