//! The mapping symbols `$t` and `$d`, which tell code from data, and the padding that goes between instructions.

use wes_core::{Assembler, Definition, Fill, Id, Location, ScopeId, SectionId, Span, SymbolId, error};
use wes_elf::{SHF_EXECINSTR, TEMPORARY};

use crate::table::{Features, HINTS};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Code,
    Data,
}

#[derive(Clone, Copy)]
struct Mark {
    symbol: SymbolId,
    location: Location,
    contents: Contents,
    /// The first instruction after it.
    instruction: Span,
}

#[derive(Default)]
pub struct Mapping {
    /// The marks of each section, in order.
    marks: Vec<Vec<Mark>>,
    /// A section in which an instruction was the last thing, so that the next needs no work.
    in_code: Option<SectionId>,
}

const NOP: [u8; 2] = [0x00, 0xbf];
const WIDE_NOP: [u8; 4] = [0xaf, 0xf3, 0x00, 0x80];
/// For cores without hints.
const MOV_R8_R8: [u8; 2] = [0xc0, 0x46];
/// GNU as leaves whole blocks of this size at the end of a gap zero, which is `movs r0, r0`.
const ZERO_BLOCK: usize = 64;

/// Zero up to an even address, and then instructions that do nothing.
pub fn padding(features: Features) -> Fill {
    if features & HINTS == 0 {
        return Fill::Code(|_, gap| fill(gap, &MOV_R8_R8, [MOV_R8_R8; 2].as_flattened()));
    }
    Fill::Code(|_, gap| fill(gap, &NOP, &WIDE_NOP))
}

fn fill(gap: &mut [u8], halfword: &[u8], word: &[u8]) {
    let length = gap.len() % ZERO_BLOCK;
    let (head, words) = gap[..length].split_at_mut(length % word.len());
    if let Some(place) = head.rchunks_exact_mut(halfword.len()).next() {
        place.copy_from_slice(halfword);
    }
    for place in words.chunks_exact_mut(word.len()) {
        place.copy_from_slice(word);
    }
}

impl Mapping {
    fn current_marks(&mut self, asm: &Assembler) -> &mut Vec<Mark> {
        let index = asm.current_section().index();
        if self.marks.len() <= index {
            self.marks.resize_with(index + 1, Vec::new);
        }
        &mut self.marks[index]
    }

    fn mark(&mut self, asm: &mut Assembler, contents: Contents, location: Location) {
        if self.current_marks(asm).last().is_none_or(|last| last.contents != contents) {
            let name = asm.names.intern(if contents == Contents::Code { b"$t" } else { b"$d" });
            let symbol = asm.symbols.add_unlisted(ScopeId::GLOBAL, name, Span::NONE);
            asm.symbols[symbol].definition = Definition::Label(location);
            self.current_marks(asm).push(Mark { symbol, location, contents, instruction: Span::NONE });
        }
    }

    #[inline]
    pub fn begin_code(&mut self, asm: &mut Assembler, span: Span) {
        if self.in_code != Some(asm.current_section()) {
            self.switch_to_code(asm, span);
        }
    }

    fn switch_to_code(&mut self, asm: &mut Assembler, span: Span) {
        let section = asm.current_section();
        if self.current_marks(asm).is_empty() && !asm.is_empty(section) {
            self.mark(asm, Contents::Data, asm.start_of(section));
        }
        self.mark(asm, Contents::Code, asm.here());
        if let Some(mark) = self.current_marks(asm).last_mut().filter(|mark| mark.instruction == Span::NONE) {
            mark.instruction = span;
        }
        let header = asm.header_mut(section);
        header.align = header.align.max(2);
        self.in_code = Some(section);
    }

    /// A section that holds only data, and is not meant to be executed, needs no marks.
    #[inline]
    pub fn begin_data(&mut self, asm: &mut Assembler) {
        if asm.header(asm.current_section()).attributes & SHF_EXECINSTR != 0 || !self.current_marks(asm).is_empty() {
            self.in_code = None;
            self.mark(asm, Contents::Data, asm.here());
        }
    }

    /// Padding after data is data up to an even address, and then code.
    pub fn begin_padding(&mut self, asm: &mut Assembler) {
        if self.current_marks(asm).last().is_some_and(|last| last.contents == Contents::Data) {
            let aligned = asm.align(2, u32::MAX, Fill::byte(0), Span::NONE);
            asm.diagnostics.check(aligned);
        }
        self.mark(asm, Contents::Code, asm.here());
    }

    /// After layout: drops the marks that cover nothing, and reports code at odd addresses.
    pub fn finish(&self, asm: &mut Assembler) {
        for marks in &self.marks {
            let mut in_effect = None;
            for (index, mark) in marks.iter().enumerate() {
                let end = marks.get(index + 1).map_or(asm.end_of(mark.location.section), |next| next.location);
                let start = asm.address(mark.location);
                let is_empty = start == asm.address(end);
                if is_empty || in_effect == Some(mark.contents) {
                    asm.symbols[mark.symbol].attributes |= TEMPORARY;
                } else {
                    in_effect = Some(mark.contents);
                }
                if start.offset & 1 == 1 && mark.instruction != Span::NONE {
                    let odd = error(mark.instruction, "this instruction is at an odd address, where it cannot run");
                    asm.diagnostics.push(odd.help("put `.balign 2` after the data above it"));
                }
            }
        }
    }
}
