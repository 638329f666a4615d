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

pub const NO_ADDRESS_SIZE: u32 = 0;
pub const ZERO_PAGE_BITS: u32 = 8;
const ABSOLUTE_BITS: u32 = 16;
const FAR_BITS: u32 = 24;

/// The largest operand of `.align`.
const MOST_ALIGNMENT_BITS: u32 = 30;

pub struct Sections {
    by_name: NameMap<SectionId>,
    /// The last named section in the zero page, which the next such section follows.
    last_zero_page: Option<SectionId>,
    /// Likewise for the other named sections.
    last_named: Option<SectionId>,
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
            last_zero_page: None,
            last_named: None,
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
            let message = format!("address {} is outside memory, which is 0 to {}", number(address), number(size - 1));
            return Err(error(span, message));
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
        let most = i64::from(self.asm.cpu.address_bits.min(MOST_ALIGNMENT_BITS));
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
        let structure = self.sections.structure.take()?;
        self.asm.switch_section(self.sections.before_structure);
        Some(structure)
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
        let id = match self.sections.by_name.get(name) {
            Some(id) => id,
            None => self.add_named_section(name, flags, span),
        };
        self.asm.switch_section(id);
        claim_address(&mut self.asm);
        Ok(())
    }

    /// Among the `flags`, `z` is the zero page, `f` far and `u` uninitialised.
    fn add_named_section(&mut self, name: Name, flags: &[u8], span: Span) -> SectionId {
        let is_zero_page = flags.contains(&b'z');
        let last = if is_zero_page { &mut self.sections.last_zero_page } else { &mut self.sections.last_named };
        let mut header = SectionHeader::new(name, SectionKind::Contents, Origin::Floating, span);
        if self.unit.is_whole_program
            && let Some(start) = self.unit.origin
        {
            // In a flat image vasm gives every section bytes, and starts the first at the origin.
            header.origin = match *last {
                Some(last) => Origin::After(last),
                None if is_zero_page => Origin::At(0),
                None => Origin::At(start),
            };
        } else if flags.contains(&b'u') {
            header.kind = SectionKind::Reserved;
        }
        header.attributes = if is_zero_page {
            ZERO_PAGE_BITS
        } else if flags.contains(&b'f') {
            FAR_BITS
        } else {
            ABSOLUTE_BITS
        };
        let id = self.asm.add_section(header);
        *last = Some(id);
        self.sections.by_name.insert(name, id);
        id
    }
}
