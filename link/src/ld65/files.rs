//! The output files: each is its memory areas one after another, plain or in the blocks of an Atari executable.

use std::collections::{HashMap, HashSet};

use wes_core::{Expr, Fallible, Node, Place, SectionKind, Span, SymbolId, Term, UnaryOp, error, limits};

use super::config::{FileName, Kind, Segment};
use super::{CONFIG, Ld65};
use crate::linker::{Program, SectionRef};

/// Where an Atari's loader finds the address to run, and the one to call before it loads on.
const RUN_VECTOR: i64 = 0x2e0;
const INIT_VECTOR: i64 = 0x2e2;

struct File {
    name: FileName,
    bytes: Vec<u8>,
    is_atari: bool,
    /// Where the end address of the last Atari block is, and the address that would continue it.
    block: Option<(usize, i64)>,
}

impl File {
    /// Adds `size` copies of a byte, to be loaded at `address`, and returns them.
    fn extend(&mut self, address: i64, size: i64, value: u8) -> Fallible<&mut [u8], Place> {
        if self.bytes.len() as u64 + size as u64 > limits::IMAGE_BYTES {
            return Err(error(None, format!("the output would pass the limit of {} MiB", limits::IMAGE_BYTES >> 20))
                .help("check the sizes of the areas that have `fill = yes`"));
        }
        if self.is_atari && size > 0 {
            if address < 0 || address + size > 0x1_0000 {
                return Err(error(None, format!("an Atari executable cannot load {size} bytes at {address:#x}"))
                    .help("check the memory areas"));
            }
            let end_at =
                self.block.filter(|&(_, next)| next == address).map(|(end_at, _)| end_at).unwrap_or_else(|| {
                    let mark: &[u8] = if self.bytes.is_empty() { &[0xff, 0xff] } else { &[] };
                    self.bytes.extend(mark.iter().chain(&(address as u16).to_le_bytes()).chain(&[0, 0]));
                    self.bytes.len() - 2
                });
            self.bytes[end_at..end_at + 2].copy_from_slice(&((address + size - 1) as u16).to_le_bytes());
            self.block = Some((end_at, address + size));
        }
        let start = self.bytes.len();
        self.bytes.resize(start + size as usize, value);
        Ok(&mut self.bytes[start..])
    }

    /// Adds an Atari block that sets one of the loader's vectors.
    fn set_vector(&mut self, program: &mut Program, vector: i64, symbol: SymbolId) -> Fallible<(), Place> {
        let span = program.objects[CONFIG].object.symbols[symbol].span;
        let address = super::placement::setting(program, (Expr::symbol(symbol), span), "the address", 0, 0xffff)?;
        self.block = None;
        self.extend(vector, 2, 0)?.copy_from_slice(&(address as u16).to_le_bytes());
        self.block = None;
        Ok(())
    }
}

/// Reports data in a section that is not written. That is an error if the program refers to the data.
///
/// `targets` keeps the result of [`relocation_targets`] from one call to the next.
fn report_lost_data(program: &mut Program, at: SectionRef, entry: &Segment, targets: &mut Option<HashSet<i64>>) {
    let Some(first) = program.section(at).bytes.iter().position(|&byte| byte != 0) else { return };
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

    let user = program.objects[at.object].object.path.display();
    let message = format!("{user} has data in segment `{}`, which is not written", entry.name);
    let lost = error(program.line_at(at, used.unwrap_or(first) as i64), message)
        .label(program.place_of(CONFIG, entry.span), "its type is `bss` or `zp`")
        .help("reserve space there with `.res` and store the value when the program starts, or put the data in another segment");
    program.wants_lines = true;
    program.diagnostics.push(if used.is_some() { lost } else { lost.warning() });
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
                    report_lost_data(program, at, entry, &mut targets);
                }
                let section = &mut program.objects[at.object].object.sections[at.section];
                if entry.kind == Kind::Reserved {
                    section.header.kind = SectionKind::Reserved;
                    section.bytes = Vec::new();
                    section.gaps = Vec::new();
                } else if let Some(value) = segment.fill_value {
                    section
                        .gaps
                        .drain(..)
                        .for_each(|gap| section.bytes[gap.start as usize..gap.end as usize].fill(value));
                }
            }
        }
    }

    /// The contents of each file that some area names, the main output first.
    pub fn files(&mut self, program: &mut Program) -> Fallible<Vec<(FileName, Vec<u8>)>, Place> {
        let mut files: Vec<File> = Vec::new();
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
                files.push(File {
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
            if let Some(initializer) = initializer.filter(|_| file.is_atari && file.bytes.len() > before) {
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
        for file in files.iter_mut().filter(|file| file.is_atari) {
            self.config.entry.map_or(Ok(()), |entry| file.set_vector(program, RUN_VECTOR, entry))?;
        }
        files.sort_by_key(|file| file.name != FileName::Main);
        Ok(files.into_iter().map(|file| (file.name, file.bytes)).collect())
    }

    fn write_area(&mut self, program: &Program, index: usize, file: &mut File) -> Fallible<(), Place> {
        let area = &self.areas[index];
        let is_filled = self.config.areas[index].is_filled;
        let mut next = area.start;
        let area_offset = file.bytes.len();
        let area_fill = area.fill_value.unwrap_or(0);
        for &(number, address) in &area.segments {
            let segment = &mut self.segments[number];
            let entry = &self.config.segments[segment.entry.unwrap_or(0)];
            let is_written = entry.load == index && entry.kind != Kind::Reserved;
            let fill = segment.fill_value.unwrap_or(0);
            let bytes = if entry.kind == Kind::Overwrite && is_written {
                if file.is_atari {
                    return Err(overwrite_in_atari_file(program, entry.span));
                }
                let offset = area_offset + (address - area.start) as usize;
                file.extend(0, (offset as i64 + segment.size - file.bytes.len() as i64).max(0), area_fill)?;
                segment.file_offset = Some(offset);
                let bytes = &mut file.bytes[offset..offset + segment.size as usize];
                bytes.fill(fill);
                bytes
            } else if is_written || is_filled {
                file.extend(next, (address - next).max(0), area_fill)?;
                file.extend(address, segment.size, fill)?;
                let offset = file.bytes.len() - segment.size as usize;
                segment.file_offset = segment.file_offset.or(is_written.then_some(offset));
                &mut file.bytes[offset..]
            } else {
                &mut []
            };
            for &(at, offset) in segment.sections.iter().filter(|_| is_written) {
                let contents = &program.section(at).bytes;
                bytes[offset as usize..][..contents.len()].copy_from_slice(contents);
            }
            next = address + segment.size;
        }
        if is_filled {
            file.extend(area.start + area.level, area.size - area.level, area_fill)?;
        }
        Ok(())
    }
}

fn overwrite_in_atari_file(program: &Program, span: Span) -> Box<wes_core::Diagnostic<Place>> {
    error(program.place_of(CONFIG, span), "an Atari executable cannot have a segment that overwrites")
        .help("give it a memory area of its own")
}
