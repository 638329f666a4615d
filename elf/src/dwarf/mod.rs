//! The DWARF that the assembler itself writes: line tables, call frames, and a unit for handwritten source.
//!
//! The streamer's calls only take notes. The sections are written after the code has been laid out, from final offsets.

mod files;
mod frame_table;
mod frames;
mod line_program;
mod lines;
mod unit;

use wes_core::{Assembler, Cycles, Expr, Fixup, Form, Location, Node, RangeRule, SectionId, Span, Term};

pub use self::frames::{Cfi, FrameSections, FrameStart, Frames, Pointer};
pub use self::lines::{LineFile, LineMarks, Lines, Loc, View};
use crate::streamer::string_section;
use crate::{ElfSections, SHT_PROGBITS, SectionFacts, SectionKey, sleb128, uleb128};

/// The size of an address, in bytes.
const ADDRESS_SIZE: u8 = 4;
/// No CPU here has segments.
const SEGMENT_SIZE: u8 = 0;

/// Some bytes of a debug section, with the addresses that go into them.
#[derive(Default)]
struct Record {
    bytes: Vec<u8>,
    addresses: Vec<(u32, Expr)>,
}

impl Record {
    fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    fn half_word(&mut self, value: u16) -> &mut Self {
        self.push(&value.to_le_bytes())
    }

    fn text(&mut self, text: &[u8]) -> &mut Self {
        self.push(text).push(&[0])
    }

    fn word(&mut self, value: u32) -> &mut Self {
        self.push(&value.to_le_bytes())
    }

    fn unsigned(&mut self, value: impl Into<i64>) -> &mut Self {
        uleb128(value.into(), &mut self.bytes);
        self
    }

    fn signed(&mut self, value: i64) -> &mut Self {
        sleb128(value, &mut self.bytes);
        self
    }

    fn address(&mut self, address: Expr) -> &mut Self {
        self.addresses.push((self.bytes.len() as u32, address));
        self.word(0)
    }

    /// Adds a word that will count the bytes after it, and gives it for [`Record::close_length`].
    fn open_length(&mut self) -> usize {
        self.word(0).bytes.len()
    }

    fn close_length(&mut self, start: usize) {
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    /// Appends it to a section, and gives its address.
    fn emit(&self, asm: &mut Assembler, section: SectionId) -> Expr {
        asm.switch_section(section);
        let start = asm.exprs.node(Node::Location(asm.here()));
        let field = asm.field(asm.cpu.data_field(u32::from(ADDRESS_SIZE) * 8));
        let fixup =
            |&(offset, expr): &(u32, Expr)| Fixup { expr, span: Span::NONE, offset, field, rule: RangeRule::AsField };
        let fixups: Vec<Fixup> = self.addresses.iter().map(fixup).collect();
        asm.emit_form(Form { bytes: &self.bytes, fixups: &fixups, cycles: Cycles::default() });
        start
    }
}

fn section(asm: &mut Assembler, name: &str, flags: u32) -> SectionId {
    let key = SectionKey::named(asm.names.intern(name.as_bytes()));
    asm.elf_section(SectionFacts { key, kind: SHT_PROGBITS, entry_size: 0 }, flags, Span::NONE)
}

fn has_contents(asm: &mut Assembler, name: &str) -> bool {
    let key = SectionKey::named(asm.names.intern(name.as_bytes()));
    asm.find_elf_section(key).is_some_and(|section| !asm.is_empty(section))
}

/// Adds a string to a section of strings, and gives its address.
fn string(asm: &mut Assembler, name: &str, text: &[u8]) -> Expr {
    let section = string_section(asm, name.as_bytes(), Span::NONE);
    Record::default().text(text).emit(asm, section)
}

/// The final address of a place in code.
fn address(asm: &Assembler, location: Location) -> Expr {
    Expr { term: Term::Section(location.section), addend: asm.offset(location).into() }
}
