//! Segments, and `.org`, which changes the addresses of labels but moves no bytes.

use wes_core::annex::{Declared, Stretch};
use wes_core::{
    Assembler, Cursor, Fallible, Kind, Name, NameMap, Origin, SectionHeader, SectionId, SectionKind, Span, error,
};

use super::Reader;
use super::functions::choice;
use super::settings::Feature;
use super::sizes::{SIZE_NAMES, Size};
use super::systems::Processor;

/// The most segments in one object of ca65's format.
const MOST_SEGMENTS: usize = 256;
const LAST_ADDRESS: i64 = 0xff_ffff;

/// A point in the reading of the source, as a place in the output.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// How many of [`Segments::visits`] had ended.
    visit: usize,
    section: SectionId,
    offset: u32,
}

#[derive(Default)]
pub struct Segments {
    by_name: NameMap<SectionId>,
    /// What was added to a segment between each switch to it and the next switch.
    visits: Vec<Stretch>,
    /// The offset at which the present visit began.
    visit_start: u32,
    pub stack: Vec<(SectionId, Span)>,
}

impl Segments {
    #[inline]
    pub fn mark(&self, asm: &Assembler) -> Mark {
        Mark { visit: self.visits.len(), section: asm.current_section(), offset: asm.offset(asm.here()) }
    }

    /// What has been added to each segment since a mark, that of the mark first. None is empty.
    pub fn since(&self, asm: &Assembler, mark: Mark) -> Vec<Stretch> {
        let end = |section| asm.offset(asm.end_of(section));
        let mut stretches = vec![Stretch { section: mark.section, bytes: mark.offset..end(mark.section) }];
        let visits = self.visits[mark.visit..].iter().map(|visit| (visit.section, visit.bytes.start));
        for (section, start) in visits.chain([(asm.current_section(), self.visit_start)]) {
            if stretches.iter().all(|known| known.section != section) {
                stretches.push(Stretch { section, bytes: start..end(section) });
            }
        }
        stretches[1..].sort_by_key(|stretch| stretch.section);
        stretches.retain(|stretch| !stretch.bytes.is_empty());
        stretches
    }

    /// The bytes that the segment of a mark has gained since.
    #[inline]
    pub fn growth(asm: &Assembler, mark: Mark) -> u32 {
        asm.cpu.units(asm.offset(asm.end_of(mark.section)) - mark.offset) as u32
    }
}

impl Reader<'_> {
    /// Adds the segments that every ca65 object has, and starts in `CODE`.
    pub(super) fn add_standard_segments(&mut self) {
        for name in ["CODE", "RODATA", "BSS", "DATA", "ZEROPAGE", "NULL"] {
            let size = match name {
                "CODE" if self.context.settings.far_code => Size::FAR,
                "ZEROPAGE" => Size::ZERO_PAGE,
                _ => Size::ABSOLUTE,
            };
            let name = self.asm.names.intern(name.as_bytes());
            self.add_segment(name, size, Span::NONE);
        }
    }

    fn add_segment(&mut self, name: Name, size: Size, span: Span) -> SectionId {
        let mut header = SectionHeader::new(name, SectionKind::Contents, Origin::Floating, span);
        // A described CPU sizes operands by their values, so the labels of the first segment need addresses.
        let is_first = self.context.scopes.segment_sizes.is_empty();
        if is_first
            && self.context.cpus.is_described
            && let Some(origin) = self.unit.origin
        {
            header.origin = Origin::At(origin);
        }
        header.attributes = Declared { address_bytes: size.0, is_label: false }.attributes();
        self.segments.by_name.insert(name, self.asm.add_section(header));
        self.context.scopes.segment_sizes.push(size)
    }

    /// Reads `: size`, if it is there.
    pub(super) fn optional_size(&mut self, cursor: &mut Cursor) -> Fallible<Size> {
        if !cursor.eat(b':') {
            return Ok(Size::UNKNOWN);
        }
        let size = choice(&self.asm, cursor, "an address size", &SIZE_NAMES)?;
        match (size, self.context.cpus.current) {
            (Size::FAR, Processor::W65816) | (_, Processor::None) => Ok(size),
            (Size::FAR | Size::LONG, _) => {
                Err(error(cursor.previous(), format!("this CPU has no {} addresses", size.name()))
                    .help("`far` needs `.p816`, and `long` needs `.setcpu \"none\"`"))
            }
            _ => Ok(size),
        }
    }

    /// `.segment "name"[: size]`
    pub(super) fn segment(&mut self, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::STRING, "the segment's name in double quotes", &self.asm.names)?;
        let size = self.optional_size(cursor)?;
        self.use_segment(name.name(), size, name.span)
    }

    pub(super) fn use_segment(&mut self, name: Name, size: Size, span: Span) -> Fallible {
        let Some(id) = self.segments.by_name.get(name) else {
            let text = self.asm.names.bytes(name);
            if text.first().is_none_or(u8::is_ascii_digit)
                || !text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return Err(error(span, "this cannot be the name of a segment")
                    .help("use letters, digits and `_`, and no digit first"));
            }
            if self.context.scopes.segment_sizes.len() == MOST_SEGMENTS {
                return Err(error(span, format!("the limit is {MOST_SEGMENTS} segments in one source")).fatal());
            }
            let id = self.add_segment(name, size.or(Size::ABSOLUTE), span);
            self.switch_segment(id);
            return Ok(());
        };
        self.switch_segment(id);
        let known = self.context.scopes.segment_sizes[id];
        let header = self.asm.header_mut(id);
        if size.or(known) != known {
            return Err(error(span, format!("this segment is {}, and cannot become {}", known.name(), size.name()))
                .label(header.span, "first named here")
                .help("give the size where the segment is first named"));
        }
        if header.span == Span::NONE {
            header.span = span;
        }
        Ok(())
    }

    pub(super) fn switch_segment(&mut self, id: SectionId) {
        let asm = &mut self.asm;
        let segments = &mut self.segments;
        let origin = asm.address(asm.here()).as_absolute();
        let visit = Stretch { section: asm.current_section(), bytes: segments.visit_start..asm.offset(asm.here()) };
        segments.visits.push(visit);
        asm.switch_section(id);
        segments.visit_start = asm.offset(asm.here());
        if !self.context.has(Feature::OrgPerSeg) && asm.address(asm.here()).as_absolute() != origin {
            asm.set_phase(origin);
        }
    }

    /// `.org address` and `* = address`
    pub(super) fn origin(&mut self, cursor: &mut Cursor) -> Fallible {
        let address = self.context.bounded(&mut self.asm, cursor, "the address", 0, LAST_ADDRESS)?;
        self.asm.set_phase(Some(address));
        Ok(())
    }
}
