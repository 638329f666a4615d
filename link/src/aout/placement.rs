//! The layout of v7's `ld`: all text, all data, the commons, all bss.

use wes_core::{Fallible, Id, Origin, Place, SectionId, error};

use super::{BSS_SEGMENT, DATA_SEGMENT, Magic, SEGMENTS, WORD_BYTES, segment_kind};
use crate::linker::{Addresses, Definer, OutputSection, Placement, Program, SectionRef};

/// The names that the linker gives the ends of the segments, if a program asks for them.
pub(super) const ENDS: [&[u8]; 3] = [b"_etext", b"_edata", b"_end"];
/// Memory management maps memory in blocks, and protects it in pages.
pub(super) const BLOCK: i64 = 0o100;
const PAGE: i64 = 0o20000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Ld {
    pub origin: i64,
    pub magic: Magic,
}

pub(super) fn round_up(address: i64, boundary: i64) -> i64 {
    address + address.wrapping_neg().rem_euclid(boundary)
}

impl Magic {
    pub(crate) fn data_start(self, text_end: i64) -> i64 {
        match self {
            Magic::Plain => text_end,
            Magic::SharedText => round_up(text_end, PAGE),
            Magic::SeparateSpaces => 0,
        }
    }
}

/// How far placement has come.
struct Progress {
    next: i64,
    /// The end of the last section that takes up memory.
    filled: i64,
}

impl Placement for Ld {
    fn place(&mut self, program: &mut Program) {
        let mut progress = Progress { next: self.origin, filled: 0 };
        for (segment, end) in ENDS.into_iter().enumerate() {
            match segment {
                DATA_SEGMENT => {
                    progress.next = self.magic.data_start(progress.next);
                    progress.filled = progress.filled.min(progress.next);
                }
                BSS_SEGMENT => progress.place_commons(program),
                _ => {}
            }
            for object in program.objects.ids() {
                let placed =
                    progress.place_section(program, SectionRef { object, section: SectionId::from_index(segment) });
                if program.diagnostics.check(placed).is_none() {
                    return;
                }
            }
            if let Some(end) = program.find_global(end).filter(|&end| program.globals[end].definer == Definer::Nothing)
            {
                program.define(end, progress.next);
            }
        }
    }
}

impl Progress {
    fn place_commons(&mut self, program: &mut Program) {
        let start = self.next;
        for global in program.globals.ids() {
            if let Definer::Common { size, .. } = program.globals[global].definer {
                program.define(global, self.next);
                self.next += round_up(size.into(), WORD_BYTES as i64);
            }
        }
        if self.next > start {
            self.filled = self.next;
            add_output(program, BSS_SEGMENT, start, self.next - start);
        }
    }

    fn place_section(&mut self, program: &mut Program, at: SectionRef) -> Fallible<(), Place> {
        let header = &program.section(at).header;
        let size = program.section_size(at);
        let name = SEGMENTS[at.section.index()];
        let start = match header.origin {
            Origin::At(address) => address,
            _ => round_up(self.next, header.align.into()),
        };
        if start < self.filled {
            let message = format!(
                "the {name} segment would start at {start:o}, but what comes before it ends at {:o}",
                self.filled
            );
            return Err(error(program.place_of(at.object, header.span), message)
                .help("text, data and bss lie in that order: raise this address"));
        }
        let memory = program.cpu.memory_size();
        if start + size > memory {
            let message =
                format!("the {name} segment ends at {:o}, past the end of memory at 177777", start + size - 1);
            return Err(error(program.line_at(at, memory - start), message)
                .help("shorten the program, or start it lower; `-f aout --magic 411` gives data a space of its own"));
        }
        program.set_addresses(at, Addresses { run: start, load: start });
        add_output(program, at.section.index(), start, size).inputs.push(at);
        self.next = start + size;
        if size > 0 {
            self.filled = self.next;
        }
        Ok(())
    }
}

/// Extends the segment's output section, or starts another after a gap.
fn add_output(program: &mut Program, segment: usize, start: i64, size: i64) -> &mut OutputSection {
    let name = SEGMENTS[segment];
    let outputs = &mut program.outputs;
    if outputs.last().is_none_or(|last| last.name != name || last.addresses.run + last.size != start) {
        let kind = segment_kind(segment);
        let addresses = Addresses { run: start, load: start };
        outputs.push(OutputSection { name: name.into(), kind, addresses, size: 0, inputs: Vec::new() });
    }
    let output = outputs.last_mut().expect("there is one now");
    output.size += size;
    output
}

/// The bytes of an output section, with bss as zeros.
pub(super) fn contents(program: &Program, output: &OutputSection) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(output.size as usize);
    for &input in output.inputs.iter() {
        bytes.extend_from_slice(&program.section(input).bytes);
    }
    bytes.resize(output.size as usize, 0);
    bytes
}
