//! Text, data and bss: where each starts and how far it is filled.

use wes_core::{Assembler, Expr, Fill, Origin, SectionHeader, SectionId, SectionKind, Span, Term};

use super::value::{Type, Typed};
use super::{Sweep, V7};

pub const TEXT: usize = 0;
pub const DATA: usize = 1;
pub const BSS: usize = 2;
/// The size of the address space.
pub const MEMORY: u32 = 1 << 16;

/// The original writes a whole word for `.byte`, so the value's high byte stays behind it unless something follows.
#[derive(Clone, Copy, Default)]
pub struct Spill {
    pub offset: u32,
    pub byte: u8,
}

#[derive(Clone, Copy, Default)]
pub struct Segment {
    section: SectionId,
    /// What its first address is in an expression.
    pub base: u16,
    /// Where `.` is.
    pub offset: u32,
    /// The highest offset so far.
    pub size: u32,
    pub spill: Spill,
    /// What `.org` and `.boundary` ask for.
    pub origin: Option<u16>,
    pub boundary: Option<u16>,
    /// The size that the segment had at its `.org`.
    pub size_at_origin: u32,
}

pub struct Segments {
    all: [Segment; 3],
    pub current: usize,
    /// The address that the linker gives the text. The linker adds this part of `..`, and the assembler the rest.
    pub load_address: u16,
    /// `..` at the program's first byte.
    pub first_relocation: Option<u16>,
}

impl Segments {
    pub fn new(asm: &mut Assembler, load_address: u16) -> Segments {
        let kinds = [("text", SectionKind::Contents), ("data", SectionKind::Contents), ("bss", SectionKind::Reserved)];
        let all = kinds.map(|(name, kind)| {
            let header = SectionHeader::new(asm.names.intern(name.as_bytes()), kind, Origin::Floating, Span::NONE);
            Segment { section: asm.add_section(SectionHeader { align: 2, ..header }), ..Segment::default() }
        });
        Segments { all, current: TEXT, load_address, first_relocation: None }
    }

    #[inline]
    pub fn open(&mut self) -> &mut Segment {
        &mut self.all[self.current]
    }

    pub fn section(&self, segment: usize) -> SectionId {
        self.all[segment].section
    }

    #[inline]
    pub fn dot(&self) -> Typed {
        let Segment { base, offset, .. } = self.all[self.current];
        Typed { kind: Type::of_segment(self.current), value: base.wrapping_add(offset as u16) }
    }

    /// A value that is not external, for the core.
    #[inline]
    pub fn expr(&self, value: Typed) -> Expr {
        match value.kind.segment().map(|segment| self.all[segment]) {
            Some(Segment { section, base, .. }) => {
                Expr { term: Term::Section(section), addend: value.value.wrapping_sub(base).into() }
            }
            None => Expr::number(value.value.into()),
        }
    }

    /// Empties the segments for a sweep, and says how far each has moved.
    pub fn begin(&mut self, sweep: Sweep, asm: &mut Assembler, options: &V7) -> [u16; 3] {
        let old = self.all.map(|segment| segment.base);
        if sweep == Sweep::Emit {
            self.place(asm, options);
        }
        for segment in &mut self.all {
            segment.offset = 0;
            segment.size = 0;
        }
        self.current = TEXT;
        self.first_relocation = None;
        asm.switch_section(self.section(TEXT));
        [TEXT, DATA, BSS].map(|index| self.all[index].base.wrapping_sub(old[index]))
    }

    /// Lays the segments one after another, now that their sizes are known.
    fn place(&mut self, asm: &mut Assembler, options: &V7) {
        if options.loads_at_relocation
            && let Some(address) = self.first_relocation
            && address != self.load_address
        {
            self.load_address = address;
            asm.set_origin(self.section(TEXT), Origin::At(address.into()));
        }
        // Expressions see the segments side by side from 0. `..`, `.org` and `.boundary` change only the words.
        let mut next_address = u32::from(self.load_address);
        let mut next_base = 0u16;
        for segment in &mut self.all {
            let boundary = segment.boundary.map_or(2, u32::from);
            asm.header_mut(segment.section).align = boundary;
            let start = segment.origin.map_or(next_address, u32::from).next_multiple_of(boundary);
            if segment.origin.is_some() {
                asm.set_origin(segment.section, Origin::At(start.into()));
            }
            let size = segment.size.next_multiple_of(2);
            segment.base = next_base;
            next_base = next_base.wrapping_add(size as u16);
            next_address = start + size;
        }
    }

    /// Moves `.` without emitting anything but the zeros that a gap needs.
    pub fn move_to(&mut self, offset: u32, sweep: Sweep, asm: &mut Assembler, span: Span) {
        let segment = self.open();
        if sweep == Sweep::Emit && offset > segment.size {
            let filled = asm.emit_space(Expr::number((offset - segment.size).into()), 1, Fill::byte(0), span);
            asm.diagnostics.check(filled);
        }
        segment.offset = offset;
        segment.size = segment.size.max(offset);
    }

    /// Accounts for bytes that have been emitted.
    #[inline]
    pub fn advance(&mut self, bytes: u32) {
        let segment = self.open();
        segment.offset = segment.offset.saturating_add(bytes);
        segment.size = segment.size.max(segment.offset);
    }

    pub fn make_even(&mut self, sweep: Sweep, asm: &mut Assembler, span: Span) {
        let offset = self.open().offset;
        self.move_to(offset.saturating_add(offset % 2), sweep, asm, span);
    }

    /// Like `.even`, except that this padding is not cleared.
    fn close(&mut self, sweep: Sweep, asm: &mut Assembler, span: Span) {
        let Segment { offset, spill, .. } = *self.open();
        if offset % 2 == 1 && spill.offset == offset {
            asm.emit_bytes(&[spill.byte]);
            self.advance(1);
        }
        self.make_even(sweep, asm, span);
    }

    /// Leaves a segment at an even address, as every sweep but the first does.
    pub fn switch(&mut self, to: usize, sweep: Sweep, asm: &mut Assembler, span: Span) {
        if sweep != Sweep::Estimate {
            self.close(sweep, asm, span);
        }
        self.current = to;
        asm.switch_section(self.section(to));
    }

    /// Rounds every segment's size up to even.
    pub fn finish(&mut self, sweep: Sweep, asm: &mut Assembler) {
        self.close(sweep, asm, Span::NONE);
        if self.all[BSS].size % 2 == 1 {
            self.switch(BSS, sweep, asm, Span::NONE);
            self.move_to(self.all[BSS].size + 1, sweep, asm, Span::NONE);
        }
    }
}
