//! The program headers, which tell a loader where each section goes.

use object::write::elf::ProgramHeader;
use object::{LittleEndian, elf};
use wes_core::{Fallible, Place, error};
use wes_elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_WRITE, SHT_NOBITS};

use super::{Directions, Section};
use crate::elf::{Machine, WORD_ALIGNMENT};

/// Padding of this size or more starts a new segment.
const LARGEST_GAP: u32 = 4096;
/// The same within a segment that a script declares. The padding would be in the file, and a programmer would write it.
const LARGEST_DECLARED_GAP: i64 = 64 << 10;

const FILE_HEADER_BYTES: u64 = size_of::<elf::FileHeader32<LittleEndian>>() as u64;
const PROGRAM_HEADER_BYTES: u64 = size_of::<elf::ProgramHeader32<LittleEndian>>() as u64;

/// The size of the file's header with so many program headers.
pub fn headers_size(segments: usize) -> i64 {
    (FILE_HEADER_BYTES + PROGRAM_HEADER_BYTES * segments as u64) as i64
}

/// A program header that a script asks for.
#[derive(Clone, Default)]
pub struct DeclaredSegment {
    /// `p_type`
    pub kind: u32,
    /// `p_flags`, where they do not follow from the sections.
    pub flags: Option<u32>,
    /// These parts of the file come before its first section.
    pub has_file_header: bool,
    pub has_program_headers: bool,
    pub outputs: Vec<usize>,
}

/// Adjacent sections under one program header.
pub struct ProgramSegment {
    pub kind: elf::ProgramType,
    pub sections: Vec<usize>,
    flags: Option<u32>,
    /// Where in the file it starts, if that is among the headers.
    start_in_headers: Option<u64>,
}

impl Section<'_> {
    fn gap_after(&self, last: &Section) -> i64 {
        self.run() - last.run() - last.output.size
    }

    fn is_loaded_like(&self, last: &Section) -> bool {
        self.load() - self.run() == last.load() - last.run()
    }

    /// Whether it goes under the program header of the section before it, where no script says.
    fn continues(&self, last: &Section) -> bool {
        (0..i64::from(self.align.min(LARGEST_GAP))).contains(&self.gap_after(last))
            && self.is_loaded_like(last)
            && (self.kind == SHT_NOBITS) == (last.kind == SHT_NOBITS)
            && self.flags & SHF_WRITE == last.flags & SHF_WRITE
    }

    /// Whether one program header can say where both this section and the one before it go.
    fn can_follow(&self, last: &Section) -> bool {
        match self.kind {
            SHT_NOBITS => self.gap_after(last) >= 0,
            _ => {
                last.kind != SHT_NOBITS
                    && self.is_loaded_like(last)
                    && (0..LARGEST_DECLARED_GAP).contains(&self.gap_after(last))
            }
        }
    }

    /// Zeroed thread-local variables are only a pattern.
    fn is_loadable(&self) -> bool {
        self.flags & SHF_TLS == 0 || self.kind != SHT_NOBITS
    }
}

/// The declared segments, and then those that the other sections need.
pub fn plan(
    sections: &[Section],
    directions: &Directions,
    machine: &dyn Machine,
) -> Fallible<Vec<ProgramSegment>, Place> {
    let mut segments = Vec::new();
    for declared in &directions.segments {
        add_declared(declared, sections, &mut segments);
    }
    let is_allocated = |&index: &usize| sections[index].flags & SHF_ALLOC != 0 && sections[index].output.size > 0;
    let mut allocated: Vec<usize> = (0..sections.len()).filter(is_allocated).collect();
    allocated.retain(|index| !directions.unloaded.contains(index));
    allocated.sort_by_key(|&index| sections[index].run());

    let has_kind = |segments: &[ProgramSegment], kind| segments.iter().any(|segment| segment.kind == kind);
    let is_loaded =
        |index| segments.iter().any(|segment| segment.kind == elf::PT_LOAD && segment.sections.contains(&index));
    let is_declared = !directions.segments.is_empty();
    // With PHDRS, a section that has no contents needs no header unless the script gives it one.
    let is_exempt = |index: usize| is_declared && sections[index].kind == SHT_NOBITS;
    let needs_header = |index: usize| !is_loaded(index) && !is_exempt(index);
    let rest: Vec<usize> =
        allocated.iter().copied().filter(|&index| sections[index].is_loadable() && needs_header(index)).collect();
    let runs = rest.chunk_by(|&last, &next| sections[next].continues(&sections[last]));
    segments.extend(runs.map(|run| ProgramSegment::new(elf::PT_LOAD, run)));
    if let Some(special) = machine.special_segment().filter(|_| !is_declared)
        && let Some(&index) = allocated.iter().find(|&&index| sections[index].kind == special.section_type)
    {
        segments.push(ProgramSegment::new(elf::ProgramType(special.segment_type), &[index]));
    }
    // objcopy takes the load address of thread-local contents from this header alone.
    allocated.retain(|&index| sections[index].flags & SHF_TLS != 0);
    if !allocated.is_empty() && !has_kind(&segments, elf::PT_TLS) {
        segments.push(ProgramSegment::new(elf::PT_TLS, &allocated));
    }
    check_room_for_headers(&segments, sections)?;
    Ok(segments)
}

/// A segment to load is split where one header could not describe it.
fn add_declared(declared: &DeclaredSegment, sections: &[Section], segments: &mut Vec<ProgramSegment>) {
    let kind = elf::ProgramType(declared.kind);
    let first = segments.len();
    let mut members = declared.outputs.clone();
    members.sort_by_key(|&index| sections[index].run());
    if kind == elf::PT_LOAD {
        members.retain(|&index| sections[index].is_loadable());
        let runs = members.chunk_by(|&last, &next| sections[next].can_follow(&sections[last]));
        segments.extend(runs.map(|run| ProgramSegment::new(kind, run)));
    }
    if segments.len() == first {
        segments.push(ProgramSegment::new(kind, &members));
    }
    for segment in &mut segments[first..] {
        segment.flags = declared.flags;
    }
    segments[first].start_in_headers = match declared {
        DeclaredSegment { has_file_header: true, .. } => Some(0),
        DeclaredSegment { has_program_headers: true, .. } => Some(FILE_HEADER_BYTES),
        _ => None,
    };
}

fn check_room_for_headers(segments: &[ProgramSegment], sections: &[Section]) -> Fallible<(), Place> {
    let size = headers_size(segments.len());
    for segment in segments.iter().filter(|segment| segment.has_headers()) {
        if let Some(first) = segment.sections.first().map(|&index| &sections[index])
            && first.run().min(first.load()) < size
        {
            let message = format!("there is no room below `{}` for the {size} bytes of ELF headers", first.output.name);
            return Err(error(None, message).help("remove FILEHDR and PHDRS from its segment; firmware needs neither"));
        }
    }
    Ok(())
}

impl ProgramSegment {
    fn new(kind: elf::ProgramType, sections: &[usize]) -> Self {
        Self { kind, sections: sections.into(), flags: None, start_in_headers: None }
    }

    pub fn has_headers(&self) -> bool {
        self.start_in_headers.is_some()
    }

    /// `count` is the number of all segments.
    pub fn header(&self, sections: &[Section], count: usize) -> ProgramHeader {
        let all = || self.sections.iter().map(|&index| &sections[index]);
        let permit = |flag, permission: elf::ProgramFlags| {
            if all().any(|section| section.flags & flag != 0) { permission.0 } else { 0 }
        };
        let implied_flags = elf::PF_R.0 | permit(SHF_WRITE, elf::PF_W) | permit(SHF_EXECINSTR, elf::PF_X);
        let mut header = ProgramHeader {
            p_type: self.kind,
            p_flags: elf::ProgramFlags(self.flags.unwrap_or(implied_flags)),
            p_offset: self.start_in_headers.unwrap_or(0),
            p_vaddr: 0,
            p_paddr: 0,
            p_filesz: self.start_in_headers.map_or(0, |start| headers_size(count) as u64 - start),
            p_memsz: 0,
            p_align: WORD_ALIGNMENT,
        };
        if let Some(first) = all().next() {
            header.p_offset = self.start_in_headers.unwrap_or(first.offset);
            let lead = first.offset - header.p_offset;
            let end = |section: &Section| lead + (section.run() + section.output.size - first.run()) as u64;
            header.p_vaddr = (first.run() as u64).saturating_sub(lead);
            header.p_paddr = (first.load() as u64).saturating_sub(lead);
            header.p_filesz = all().filter(|section| section.kind != SHT_NOBITS).map(end).max().unwrap_or(lead);
            header.p_memsz = all().map(end).max().unwrap_or(0);
            header.p_align = WORD_ALIGNMENT.min(first.align.into());
        }
        header.p_memsz = header.p_memsz.max(header.p_filesz);
        header
    }
}
