//! Where statements go: `org` blocks, named sections, `dsect` and `rorg`.
//!
//! A section's `attributes` hold the address size, in bits, that its labels have whatever their value; 0 for none.

use wes_core::text::number;
use wes_core::{
    Assembler, Cursor, Expr, Fallible, Fill, Kind, Name, NameMap, Origin, SectionHeader, SectionId, SectionKind, Span,
    Term, Unit, error,
};

use super::Reader;
use super::data::OpenStructure;

pub struct Sections {
    by_name: NameMap<SectionId>,
    /// The named sections that the next ones follow: in the zero page, and elsewhere.
    last_named: [Option<SectionId>; 2],
    /// The last `dsect`, which the next one continues.
    offsets: Option<SectionId>,
    /// While a `dsect` is open: where it began, and the section to return to.
    dsect: Option<(Span, SectionId)>,
    pub structure: Option<OpenStructure>,
    before_structure: SectionId,
    /// The section that is inside `rorg`.
    phased: Option<SectionId>,
}

impl Sections {
    pub fn new(asm: &mut Assembler, unit: &Unit) -> Self {
        let name = asm.names.intern(b"CODE");
        let origin = unit.origin.map_or(Origin::Floating, Origin::At);
        let first = asm.add_section(SectionHeader::new(name, SectionKind::Contents, origin, Span::NONE));
        Self {
            by_name: NameMap::default(),
            last_named: [None; 2],
            offsets: None,
            dsect: None,
            structure: None,
            before_structure: first,
            phased: None,
        }
    }

    pub fn is_in_structure(&self) -> bool {
        self.structure.is_some()
    }
}

/// In vasm anything that has an address, even a label before the first `org`, makes the image reach to its section.
#[inline]
pub fn claim_address(asm: &mut Assembler) {
    asm.header_mut(asm.current_section()).stretches_image = true;
}

impl Reader<'_> {
    fn begin_section(&mut self, name: &[u8], kind: SectionKind, address: i64, span: Span) -> SectionId {
        let header = SectionHeader::new(self.asm.names.intern(name), kind, Origin::At(address), span);
        let id = self.asm.add_section(SectionHeader { stretches_image: true, ..header });
        self.asm.switch_section(id);
        id
    }

    fn address(&mut self, cursor: &mut Cursor) -> Fallible<(i64, Span)> {
        let (address, span) = self.expressions.number(&mut self.asm, cursor)?;
        let size = self.asm.cpu.memory_size();
        // Arithmetic has 32 bits, so the upper half of such an address space comes out negative.
        let address = if size >> 32 != 0 { address & (size - 1) } else { address };
        if !(0..=size).contains(&address) {
            return Err(error(
                span,
                format!("address {} is outside memory, which is 0 to {}", number(address), number(size - 1)),
            ));
        }
        Ok((address, span))
    }

    /// `.org address`; `.org *+count` reserves space instead.
    pub(super) fn org(&mut self, cursor: &mut Cursor) -> Fallible {
        match (cursor.kind(), cursor.kind_at(1)) {
            (Kind(b'*'), Kind(b'+')) => {
                cursor.skip(2);
                return self.space(cursor, 1);
            }
            (Kind(b'#'), _) => cursor.skip(1),
            _ => {}
        }
        let (address, span) = self.address(cursor)?;
        if self.sections.is_in_structure() {
            return Err(error(span, "a structure has no origin").help("leave gaps with `.ds`"));
        } else if self.sections.dsect.is_some() {
            self.sections.offsets = Some(self.begin_section(b"dsect", SectionKind::Offsets, address, span));
        } else {
            self.sections.phased = None;
            self.begin_section(b"org", SectionKind::Contents, address, span);
        }
        Ok(())
    }

    pub(super) fn phase(&mut self, cursor: &mut Cursor) -> Fallible {
        let (address, _) = self.address(cursor)?;
        self.sections.phased = Some(self.asm.current_section());
        self.asm.set_phase(Some(address));
        Ok(())
    }

    pub(super) fn end_phase(&mut self, span: Span) -> Fallible {
        if self.sections.phased.take() != Some(self.asm.current_section()) {
            return Err(error(span, "no `.rorg` is open here").help("an `.org` ends one too"));
        }
        self.asm.set_phase(None);
        Ok(())
    }

    /// `.roffs offset`
    pub(super) fn pad_to_offset(&mut self, cursor: &mut Cursor) -> Fallible {
        let (addend, span) = self.expressions.number(&mut self.asm, cursor)?;
        self.asm.pad_to(Expr { term: Term::Section(self.asm.current_section()), addend }, Fill::byte(0), span)
    }

    pub(super) fn align(&mut self, bits: i64, span: Span) -> Fallible {
        let most = i64::from(self.asm.cpu.address_bits.min(30));
        if !(0..=most).contains(&bits) {
            return Err(error(span, format!("this is a number of bits, 0 to {most}; it is {bits}"))
                .help("`.align 8` aligns to 256"));
        }
        self.asm.align(1 << bits, u32::MAX, Fill::byte(0), span)
    }

    pub(super) fn begin_dsect(&mut self, span: Span) -> Fallible {
        if let Some((open, _)) = self.sections.dsect {
            return Err(error(span, "a `.dsect` is open already")
                .label(open, "this one")
                .help("close it with `.dend`"));
        }
        self.sections.dsect = Some((span, self.asm.current_section()));
        match self.sections.offsets {
            Some(last) => self.asm.switch_section(last),
            None => self.sections.offsets = Some(self.begin_section(b"dsect", SectionKind::Offsets, 0, span)),
        }
        Ok(())
    }

    pub(super) fn end_dsect(&mut self, span: Span) -> Fallible {
        let (_, before) = self.sections.dsect.take().ok_or_else(|| error(span, "no `.dsect` is open here"))?;
        self.asm.switch_section(before);
        Ok(())
    }

    pub(super) fn open_structure(&mut self, structure: OpenStructure) {
        self.sections.before_structure = self.asm.current_section();
        self.begin_section(b"struct", SectionKind::Offsets, 0, structure.name.span);
        self.sections.structure = Some(structure);
    }

    pub(super) fn close_structure(&mut self) -> Option<OpenStructure> {
        self.sections.structure.take().inspect(|_| self.asm.switch_section(self.sections.before_structure))
    }

    pub(super) fn require_blocks_closed(&self) -> Fallible {
        let dsect = self.sections.dsect.map(|(span, _)| (span, ".dend"));
        match dsect.or(self.sections.structure.as_ref().map(|open| (open.name.span, ".endstruct"))) {
            Some((span, closer)) => Err(error(span, "this block is never closed").help(format!("add `{closer}`"))),
            None => Ok(()),
        }
    }

    /// Switches to a named section. `flags` are vasm's attribute letters.
    pub(super) fn section(&mut self, name: Name, flags: Option<&[u8]>, span: Span) -> Fallible {
        self.require_blocks_closed()?;
        let plain = self.asm.names.bytes(name);
        let flags = flags.unwrap_or(match plain.strip_prefix(b".").unwrap_or(plain) {
            b"bss" => b"u",
            b"zero" => b"uz",
            _ => b"",
        });
        let id = self.sections.by_name.get_or_insert_with(name, || {
            let is_zero_page = flags.contains(&b'z');
            let last = &mut self.sections.last_named[usize::from(is_zero_page)];
            // In a flat image vasm gives every section bytes, and starts the first at the origin.
            let (kind, origin) = match self.unit.origin.filter(|_| self.unit.is_whole_program) {
                Some(start) => (
                    SectionKind::Contents,
                    last.map_or(Origin::At(if is_zero_page { 0 } else { start }), Origin::After),
                ),
                None => (
                    if flags.contains(&b'u') { SectionKind::Reserved } else { SectionKind::Contents },
                    Origin::Floating,
                ),
            };
            let attributes = if is_zero_page {
                8
            } else if flags.contains(&b'f') {
                24
            } else {
                16
            };
            *last.insert(
                self.asm.add_section(SectionHeader { attributes, ..SectionHeader::new(name, kind, origin, span) }),
            )
        });
        self.asm.switch_section(id);
        claim_address(&mut self.asm);
        Ok(())
    }
}
