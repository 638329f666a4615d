//! The output files: each is its memory areas one after another, plain or in the blocks of an Atari executable.

use std::collections::{HashMap, HashSet};

use wes_core::{Diagnostic, Expr, Fallible, Node, Place, SectionKind, Span, SymbolId, Term, UnaryOp, error, limits};

use super::config::{FileName, Kind, Segment, Setting};
use super::placement::{PlacedSegment, SegmentInArea, setting};
use super::{CONFIG, Ld65};
use crate::linker::{Program, SectionRef};

/// Where an Atari's loader finds the address to run, and the one to call before it loads on.
const RUN_VECTOR: i64 = 0x2e0;
const INIT_VECTOR: i64 = 0x2e2;
/// The first word of an Atari executable.
const ATARI_SIGNATURE: [u8; 2] = [0xff, 0xff];
const ATARI_MEMORY: i64 = 0x1_0000;

/// A block of an Atari executable: its first address, its last address and its bytes.
#[derive(Clone, Copy)]
struct AtariBlock {
    /// Where in the file the last address is.
    last_address_at: usize,
    /// The address that would continue it.
    next: i64,
}

struct OutputFile {
    name: FileName,
    bytes: Vec<u8>,
    is_atari: bool,
    /// The block that more bytes may join.
    block: Option<AtariBlock>,
}

impl OutputFile {
    /// Adds `size` copies of a byte, to be loaded at `address`, and returns them.
    fn extend(&mut self, address: i64, size: i64, value: u8) -> Fallible<&mut [u8], Place> {
        if self.bytes.len() as u64 + size as u64 > limits::IMAGE_BYTES {
            return Err(error(None, format!("the output would pass the limit of {} MiB", limits::IMAGE_BYTES >> 20))
                .help("check the sizes of the areas that have `fill = yes`"));
        }
        if self.is_atari && size > 0 {
            self.extend_block(address, size)?;
        }
        let start = self.bytes.len();
        self.bytes.resize(start + size as usize, value);
        Ok(&mut self.bytes[start..])
    }

    /// Makes the last Atari block cover `size` more bytes, or starts a new one for them.
    fn extend_block(&mut self, address: i64, size: i64) -> Fallible<(), Place> {
        if address < 0 || address + size > ATARI_MEMORY {
            return Err(error(None, format!("an Atari executable cannot load {size} bytes at {address:#x}"))
                .help("check the memory areas"));
        }
        let last_address = ((address + size - 1) as u16).to_le_bytes();
        if let Some(block) = &mut self.block
            && block.next == address
        {
            self.bytes[block.last_address_at..][..last_address.len()].copy_from_slice(&last_address);
            block.next += size;
            return Ok(());
        }
        if self.bytes.is_empty() {
            self.bytes.extend(ATARI_SIGNATURE);
        }
        self.bytes.extend((address as u16).to_le_bytes());
        self.block = Some(AtariBlock { last_address_at: self.bytes.len(), next: address + size });
        self.bytes.extend(last_address);
        Ok(())
    }

    /// Adds an Atari block that sets one of the loader's vectors.
    fn set_vector(&mut self, program: &mut Program, vector: i64, symbol: SymbolId) -> Fallible<(), Place> {
        let span = program.objects[CONFIG].object.symbols[symbol].span;
        let address =
            setting(program, Setting { expr: Expr::symbol(symbol), span }, "the address", 0..=ATARI_MEMORY - 1)?;
        self.block = None;
        self.extend(vector, 2, 0)?.copy_from_slice(&(address as u16).to_le_bytes());
        self.block = None;
        Ok(())
    }
}

/// Data in a section that no file receives.
struct LostData {
    offset: usize,
    /// The program refers to it.
    is_used: bool,
}

/// The first byte of data that the program refers to, or else the first one.
///
/// `targets` keeps the result of [`relocation_targets`] from one call to the next.
fn find_lost_data(program: &mut Program, at: SectionRef, targets: &mut Option<HashSet<i64>>) -> Option<LostData> {
    let first = program.section(at).bytes.iter().position(|&byte| byte != 0)?;
    let targets = targets.get_or_insert_with(|| relocation_targets(program));
    let start = program.addresses(at).map_or(0, |addresses| addresses.run);
    let section = program.section(at);
    let is_datum = |offset: usize| section.bytes[offset] != 0;
    let is_target = |offset: usize| targets.contains(&(start + offset as i64));
    let is_reserved = |offset: usize| {
        let gap = section.gaps.get(section.gaps.partition_point(|gap| gap.end as usize <= offset));
        gap.is_some_and(|gap| gap.start as usize <= offset)
    };
    // The low byte of a word may be 0.
    let starts_word = |offset: usize| is_target(offset) && !is_reserved(offset);
    let mut data = (first..section.bytes.len()).filter(|&offset| is_datum(offset));
    let used = data.find(|&offset| is_target(offset) || offset > 0 && starts_word(offset - 1));
    Some(LostData { offset: used.unwrap_or(first), is_used: used.is_some() })
}

fn not_written(program: &mut Program, at: SectionRef, entry: &Segment, lost: &LostData) -> Box<Diagnostic<Place>> {
    program.wants_lines = true;
    let user = program.objects[at.object].object.path.display();
    let message = format!("{user} has data in segment `{}`, which is not written", entry.name);
    error(program.line_at(at, lost.offset as i64), message)
}

/// Reports data in a segment that only reserves space. That is an error if the program refers to the data.
fn report_reserved_data(program: &mut Program, at: SectionRef, entry: &Segment, lost: &LostData) {
    let report = not_written(program, at, entry, lost)
        .label(program.place_of(CONFIG, entry.span), "its type is `bss` or `zp`")
        .help("reserve space there with `.res` and store the value when the program starts, or put the data in another segment");
    program.diagnostics.push(if lost.is_used { report } else { report.warning() });
}

/// Warns of used data in an area that has no file. It is no error, since another link may write that area.
fn report_discarded_data(program: &mut Program, at: SectionRef, entry: &Segment, lost: &LostData) {
    let report = not_written(program, at, entry, lost)
        .label(program.place_of(CONFIG, entry.span), "it is loaded into an area that has `file = \"\"`")
        .help("load the segment into an area that is written, and give this one as its `run`; then copy it when the program starts");
    program.diagnostics.push(report.warning());
}

/// The addresses that the program's relocations refer to, whole or by a byte.
fn relocation_targets(program: &mut Program) -> HashSet<i64> {
    let mut targets = HashSet::new();
    for at in program.sections().collect::<Vec<_>>() {
        for index in 0..program.section(at).relocations.len() {
            let mut expr = program.section(at).relocations[index].expr;
            if let Term::Node(node) = expr.term
                && let Node::Unary(UnaryOp::Bits { .. }, address, _) =
                    program.objects[at.object].object.exprs.nodes[node]
            {
                expr = address;
            }
            targets.extend(program.evaluate(at.object, expr).ok());
        }
    }
    targets
}

impl Ld65 {
    /// Fills the gaps of sections with the configuration's values, and takes the contents from those that have none.
    pub(super) fn settle_contents(&self, program: &mut Program) {
        let mut targets = None;
        for segment in &self.segments {
            let Some(entry) = segment.entry.map(|entry| &self.config.segments[entry]) else { continue };
            for &(at, _) in &segment.sections {
                if entry.kind == Kind::Reserved {
                    if let Some(lost) = find_lost_data(program, at, &mut targets) {
                        report_reserved_data(program, at, entry, &lost);
                    }
                } else if self.config.areas[entry.load].file == FileName::Discarded
                    && let Some(lost) = find_lost_data(program, at, &mut targets)
                    && lost.is_used
                {
                    report_discarded_data(program, at, entry, &lost);
                }
                let section = &mut program.objects[at.object].object.sections[at.section];
                if entry.kind == Kind::Reserved {
                    section.header.kind = SectionKind::Reserved;
                    section.bytes = Vec::new();
                    section.gaps = Vec::new();
                } else if let Some(value) = segment.fill_value {
                    for gap in section.gaps.drain(..) {
                        section.bytes[gap.start as usize..gap.end as usize].fill(value);
                    }
                }
            }
        }
    }

    /// The contents of each file that some area names, the main output first.
    pub fn files(&mut self, program: &mut Program) -> Fallible<Vec<(FileName, Vec<u8>)>, Place> {
        let mut files: Vec<OutputFile> = Vec::new();
        let mut numbers = HashMap::new();
        let mut total = 0;
        for index in 0..self.areas.len() {
            let name = self.config.areas[index].file.clone();
            let initializer = self.config.areas[index].initializer;
            if name == FileName::Discarded {
                continue;
            }
            let number = *numbers.entry(name.clone()).or_insert(files.len());
            if number == files.len() {
                files.push(OutputFile {
                    is_atari: self.config.atari_files.contains(&name),
                    name,
                    bytes: Vec::new(),
                    block: None,
                });
            }
            let file = &mut files[number];
            let before = file.bytes.len();
            let span = self.config.areas[index].span;
            self.write_area(program, index, file).map_err(|mut failure| {
                failure.place = failure.place.take().or_else(|| program.place_of(CONFIG, span));
                failure
            })?;
            if let Some(initializer) = initializer
                && file.is_atari
                && file.bytes.len() > before
            {
                file.set_vector(program, INIT_VECTOR, initializer)?;
            }
            total += file.bytes.len() - before;
            if total as u64 > limits::IMAGE_BYTES {
                return Err(error(
                    program.place_of(CONFIG, span),
                    format!("the outputs would pass the limit of {} MiB", limits::IMAGE_BYTES >> 20),
                ));
            }
        }
        if let Some(entry) = self.config.entry {
            for file in files.iter_mut().filter(|file| file.is_atari) {
                file.set_vector(program, RUN_VECTOR, entry)?;
            }
        }
        files.sort_by_key(|file| file.name != FileName::Main);
        Ok(files.into_iter().map(|file| (file.name, file.bytes)).collect())
    }

    fn write_area(&mut self, program: &Program, index: usize, file: &mut OutputFile) -> Fallible<(), Place> {
        let area = &self.areas[index];
        let is_filled = self.config.areas[index].is_filled;
        let mut next = area.start;
        let area_offset = file.bytes.len();
        let area_fill = area.fill_value.unwrap_or(0);
        for &SegmentInArea { number, address } in &area.segments {
            let segment = &mut self.segments[number];
            let entry = &self.config.segments[segment.entry.unwrap_or(0)];
            let is_written = entry.load == index && entry.kind != Kind::Reserved;
            let fill = segment.fill_value.unwrap_or(0);
            if is_written && entry.kind == Kind::Overwrite {
                if file.is_atari {
                    return Err(overwrite_in_atari_file(program, entry.span));
                }
                let offset = area_offset + (address - area.start) as usize;
                let missing = offset as i64 + segment.size - file.bytes.len() as i64;
                file.extend(0, missing.max(0), area_fill)?;
                file.bytes[offset..][..segment.size as usize].fill(fill);
                segment.write(program, file, offset);
            } else if is_written || is_filled {
                file.extend(next, (address - next).max(0), area_fill)?;
                file.extend(address, segment.size, fill)?;
                if is_written {
                    segment.write(program, file, file.bytes.len() - segment.size as usize);
                }
            }
            next = address + segment.size;
        }
        if is_filled {
            file.extend(area.start + area.used_size, area.size - area.used_size, area_fill)?;
        }
        Ok(())
    }
}

impl PlacedSegment {
    /// Copies the sections into the room that the file has for them at `file_offset`.
    fn write(&mut self, program: &Program, file: &mut OutputFile, file_offset: usize) {
        self.file_offset = Some(file_offset);
        for &(at, offset) in &self.sections {
            let contents = &program.section(at).bytes;
            file.bytes[file_offset + offset as usize..][..contents.len()].copy_from_slice(contents);
        }
    }
}

fn overwrite_in_atari_file(program: &Program, span: Span) -> Box<wes_core::Diagnostic<Place>> {
    error(program.place_of(CONFIG, span), "an Atari executable cannot have a segment that overwrites")
        .help("give it a memory area of its own")
}
