//! The mapping symbols `$t` and `$d`, which tell code from data, and the padding that goes between instructions.

use wes_core::{Assembler, Definition, Fill, Id, Location, ScopeId, SectionId, Span, SymbolId, error};
use wes_elf::{SHF_EXECINSTR, TEMPORARY};

#[derive(Clone, Copy)]
struct Mark {
    symbol: SymbolId,
    location: Location,
    is_code: bool,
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

/// Zero up to an even address, and then no-operations: the hints, or else `mov r8, r8`. As with GNU as, whole blocks of 64
/// bytes at the end stay zero, which is `movs r0, r0`.
pub fn padding(has_hints: bool) -> Fill {
    fn fill(gap: &mut [u8], narrow: [u8; 2], wide: [u8; 4]) {
        let length = gap.len() % 64;
        let (head, words) = gap[..length].split_at_mut(length % 4);
        head.rchunks_exact_mut(2).for_each(|halfword| halfword.copy_from_slice(&narrow));
        words.chunks_exact_mut(4).for_each(|word| word.copy_from_slice(&wide));
    }
    Fill::Code(match has_hints {
        true => |_, gap| fill(gap, [0x00, 0xbf], [0xaf, 0xf3, 0x00, 0x80]),
        false => |_, gap| fill(gap, [0xc0, 0x46], [0xc0, 0x46, 0xc0, 0x46]),
    })
}

impl Mapping {
    fn own(&mut self, asm: &Assembler) -> &mut Vec<Mark> {
        let index = asm.current_section().index();
        if self.marks.len() <= index {
            self.marks.resize_with(index + 1, Vec::new);
        }
        &mut self.marks[index]
    }

    fn mark(&mut self, asm: &mut Assembler, is_code: bool, location: Location) {
        if self.own(asm).last().is_none_or(|last| last.is_code != is_code) {
            let name = asm.names.intern(if is_code { b"$t" } else { b"$d" });
            let symbol = asm.symbols.add_unlisted(ScopeId::GLOBAL, name, Span::NONE);
            asm.symbols[symbol].definition = Definition::Label(location);
            self.own(asm).push(Mark { symbol, location, is_code, instruction: Span::NONE });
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
        if self.own(asm).is_empty() && !asm.is_empty(section) {
            self.mark(asm, false, asm.start_of(section));
        }
        self.mark(asm, true, asm.here());
        if let Some(mark) = self.own(asm).last_mut().filter(|mark| mark.instruction == Span::NONE) {
            mark.instruction = span;
        }
        let header = asm.header_mut(section);
        header.align = header.align.max(2);
        self.in_code = Some(section);
    }

    /// A section that holds only data, and is not meant to be executed, needs no marks.
    #[inline]
    pub fn begin_data(&mut self, asm: &mut Assembler) {
        if asm.header(asm.current_section()).attributes & SHF_EXECINSTR != 0 || !self.own(asm).is_empty() {
            self.in_code = None;
            self.mark(asm, false, asm.here());
        }
    }

    /// Padding after data is data up to an even address, and then code.
    pub fn begin_padding(&mut self, asm: &mut Assembler) {
        if self.own(asm).last().is_some_and(|last| !last.is_code) {
            let aligned = asm.align(2, u32::MAX, Fill::byte(0), Span::NONE);
            asm.diagnostics.check(aligned);
        }
        self.mark(asm, true, asm.here());
    }

    /// After layout: drops the marks that cover nothing, and reports code at odd addresses.
    pub fn finish(&self, asm: &mut Assembler) {
        for marks in &self.marks {
            let mut is_code = None;
            for (index, mark) in marks.iter().enumerate() {
                let end = marks.get(index + 1).map_or(asm.end_of(mark.location.section), |next| next.location);
                let start = asm.address(mark.location);
                if start == asm.address(end) || is_code.replace(mark.is_code) == Some(mark.is_code) {
                    asm.symbols[mark.symbol].attributes |= TEMPORARY;
                }
                if start.offset & 1 == 1 && mark.instruction != Span::NONE {
                    let odd = error(mark.instruction, "this instruction is at an odd address, where it cannot run");
                    asm.diagnostics.push(odd.help("put `.balign 2` after the data above it"));
                }
            }
        }
    }
}
