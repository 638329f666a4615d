//! Writing a unit as ca65 source, with the K816 span that each line comes from.

pub mod listing;
mod spelling;

use std::fmt::Write;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use wes_core::{Name, Span};

use self::spelling::{Cut, Role, Speller, push_hex, push_number, push_word};
use crate::ir::{Instruction, LabelId, Op, Operation, SectionId, Value, Widths};
use crate::isa::Addressing;
use crate::resolve::{Meaning, Program, ROOT, Section};
use crate::sizes::{BYTE, UNSTATED};
use crate::syntax::{Node, Rule};

/// Who reads the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Any ca65. The source has `.dbg` lines.
    File,
    /// wes itself, for an object or for a link by a configuration.
    Assembler,
    /// wes itself, for a link with no configuration, which places the [`SegmentPart`]s.
    Flat,
}

/// A ca65 segment that holds part of a K816 segment, or one block with an address.
#[derive(Clone, Debug)]
pub struct SegmentPart {
    pub name: String,
    pub segment: String,
    pub address: Option<u32>,
}

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// For each line of the text.
    pub origins: Vec<Span>,
    /// For [`Reader::Flat`], in the order of placement within each segment, and segments in order of first mention.
    pub parts: Vec<SegmentPart>,
}

struct Emitter<'p, 'a> {
    speller: Speller<'p, 'a>,
    program: &'p Program<'a>,
    reader: Reader,
    out: Output,
    span: Span,
    /// The ca65 segment that is open.
    segment: String,
    /// For flat output, the part that each segment goes on in.
    last_parts: HashMap<Name, LastPart>,
    /// What the `.a8`, `.i16` and so on have told ca65.
    widths: Widths,
    /// The file and line of the last `.dbg line`.
    debug_line: Option<(&'p Path, u32)>,
}

#[derive(Clone, Copy)]
struct LastPart {
    /// In [`Output::parts`].
    index: usize,
    alignment: u32,
}

const BYTES_PER_LINE: usize = 32;

/// ca65's names for the sizes of addresses.
const SIZES: [&str; 4] = ["", "zeropage", "absolute", "far"];

/// What stands before and after the source's name in the first line of the output.
const HEADING_START: &str = "; Compiled from ";
const HEADING_END: &str = " by wes k816.";

/// Whether the compiler wrote a text, going by its first line. An empty one counts too, as nothing is lost with it.
pub fn is_compiler_output(text: &[u8]) -> bool {
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    let has_heading = first_line.starts_with(HEADING_START.as_bytes()) && first_line.ends_with(HEADING_END.as_bytes());
    text.is_empty() || has_heading
}

/// A name as ca65 can hold it in a string.
fn quoted(path: &Path) -> String {
    let plain = |character: char| match character {
        '"' => '?',
        '\\' => '/',
        _ if character.is_control() => '?',
        _ => character,
    };
    path.to_string_lossy().chars().map(plain).collect()
}

pub fn emit(program: &Program, sections: &[SectionId], reader: Reader) -> Output {
    let root = &program.loaded.files[ROOT].tree;
    let mut emitter = Emitter {
        speller: Speller::new(program),
        program,
        reader,
        out: Output::default(),
        span: root.span(0..0),
        segment: String::new(),
        last_parts: HashMap::new(),
        widths: Widths::default(),
        debug_line: None,
    };
    emitter.out.text.reserve(root.text.len() * 2);
    emitter.preamble();
    emitter.imports(sections);
    emitter.exports();
    if reader == Reader::Flat {
        emitter.open_segments_in_order();
    }
    for &section in sections {
        emitter.section(&program.sections[section]);
    }
    if emitter.debug_line.is_some() {
        emitter.line(format_args!("\t.dbg line"));
    }
    emitter.out
}

impl<'p> Emitter<'p, '_> {
    fn end_line(&mut self) {
        self.out.text.push('\n');
        self.out.origins.push(self.span);
    }

    fn line(&mut self, text: std::fmt::Arguments) {
        let _ = self.out.text.write_fmt(text);
        self.end_line();
    }

    fn preamble(&mut self) {
        self.line(format_args!("{HEADING_START}{}{HEADING_END}", quoted(&self.program.loaded.files[ROOT].path)));
        self.line(format_args!("\t.setcpu \"65816\""));
        self.line(format_args!("\t.smart -"));
        for (unit, file) in self.program.loaded.files.entries() {
            if self.reader == Reader::File && self.program.is_wanted(unit) {
                self.line(format_args!("\t.dbg file, \"{}\", {}, 0", quoted(&file.path), file.tree.text.len()));
            }
        }
    }

    fn imports(&mut self, sections: &[SectionId]) {
        let program = self.program;
        let mut seen = HashSet::new();
        for op in sections.iter().flat_map(|&section| &program.sections[section].ops) {
            let Some(value) = op.value() else { continue };
            program.pools.each_label(value, &mut |label| {
                let label = &program.pools.labels[label];
                let Some(symbol) = label.symbol.map(|symbol| &program.symbols[symbol]) else { return };
                let is_foreign = symbol.is_extern || symbol.node.unit() != ROOT;
                if is_foreign && seen.insert(symbol.node.name()) {
                    self.span = op.span;
                    self.declare("\t.import ", symbol.node.word(), label.address_size);
                }
            });
        }
    }

    fn declare(&mut self, directive: &str, name: &[u8], size: u8) {
        self.out.text.push_str(directive);
        push_word(&mut self.out.text, name);
        if size != UNSTATED {
            // Without the space, ca65 would read `f:` as an address size.
            self.out.text.push_str(" : ");
            self.out.text.push_str(SIZES[usize::from(size)]);
        }
        self.end_line();
    }

    fn exports(&mut self) {
        let program = self.program;
        for symbol in program.symbols.iter().filter(|symbol| symbol.node.unit() == ROOT && !symbol.is_extern) {
            let name = symbol.node;
            match &symbol.meaning {
                &Meaning::Const { value, size: UNSTATED } => self.export_number(name, UNSTATED, " = ", value.into()),
                &Meaning::Const { value, size } => {
                    let mask = (1 << (8 * size)) - 1;
                    self.export_number(name, size, " = ", Value::from(value & mask));
                }
                Meaning::Var(var) => {
                    let Some(address) = var.address else { continue };
                    match address.label() {
                        Some(label) => self.export_label(name, label),
                        None => self.export_number(name, var.prefix, " := ", address),
                    }
                }
                &Meaning::Label(label) => self.export_label(name, label),
                &Meaning::Section(section) if !program.sections[section].ops.is_empty() => {
                    self.export_label(name, program.sections[section].label)
                }
                _ => {}
            }
        }
    }

    fn export_label(&mut self, name: Node, label: LabelId) {
        self.span = name.span();
        self.declare("\t.export ", name.word(), self.program.pools.labels[label].address_size);
    }

    /// Defines the name too. `sign` is ca65's `=` for a constant, or its `:=` for an address.
    fn export_number(&mut self, name: Node, size: u8, sign: &str, value: Value) {
        self.span = name.span();
        self.declare("\t.export ", name.word(), size);
        push_word(&mut self.out.text, name.word());
        self.out.text.push_str(sign);
        self.speller.value(&mut self.out.text, value);
        self.end_line();
    }

    /// Gives each segment its first part, so that a flat link has them in order of first mention.
    fn open_segments_in_order(&mut self) {
        for &name in &self.program.segments {
            if !self.last_parts.contains_key(&name) {
                let part = self.add_part(name, None, 1);
                self.open_part(part);
            }
        }
    }

    /// The first part of a segment has the segment's name. Any other has a number after that.
    fn add_part(&mut self, segment: Name, address: Option<u32>, alignment: u32) -> usize {
        let index = self.out.parts.len();
        let is_first = address.is_none() && !self.last_parts.contains_key(&segment);
        if address.is_none() {
            self.last_parts.insert(segment, LastPart { index, alignment });
        }
        let segment = String::from_utf8_lossy(self.program.loaded.names.bytes(segment)).into_owned();
        let name = if is_first { segment.clone() } else { format!("{segment}__{index}") };
        self.out.parts.push(SegmentPart { name, segment, address });
        index
    }

    fn open(&mut self, name: &str) {
        if self.segment != name {
            name.clone_into(&mut self.segment);
            self.line(format_args!("\t.segment \"{name}\""));
        }
    }

    fn open_part(&mut self, part: usize) {
        self.open(&self.out.parts[part].name.clone());
    }

    /// Opens the ca65 segment that a section goes in.
    fn open_for(&mut self, section: &Section, address: Option<u32>) {
        let names_segment =
            section.node.child(Rule::entries).is_some_and(|entries| entries.child(Rule::segment).is_some());
        if self.reader == Reader::Flat {
            let part = match self.last_parts.get(&section.segment) {
                Some(last) if address.is_none() => last.index,
                _ => self.add_part(section.segment, address, 1),
            };
            self.open_part(part);
        } else if !names_segment && let Some(address) = address {
            self.open(&format!("ADDR_{address:04X}"));
        } else {
            self.open(&String::from_utf8_lossy(self.program.loaded.names.bytes(section.segment)));
        }
    }

    fn section(&mut self, section: &'p Section) {
        self.span = section.address.map_or(section.ops[0].span, |(_, span)| span);
        self.end_line();
        let mut address = section.address.map(|(address, _)| address);
        self.open_for(section, address);
        if let Some(address) = address {
            let advice = "start its segment there in the linker configuration";
            self.line(format_args!(
                "\t.assert * = ${address:04X}, lderror, \"this block must be at ${address:04X}: {advice}\""
            ));
        }
        for op in &section.ops {
            self.span = op.span;
            match (&op.operation, &mut address) {
                (&Operation::Align(boundary), Some(address)) => {
                    let padding = address.wrapping_neg() % boundary;
                    *address += padding;
                    self.line(format_args!("\t.res {padding}"));
                }
                (&Operation::Align(boundary), None) => self.align(section.segment, boundary),
                _ => self.operation(op),
            }
            address = address.map(|address| address.wrapping_add(op.size()));
        }
    }

    fn align(&mut self, segment: Name, boundary: u32) {
        // A linker aligns a whole ca65 segment, which would move what comes before the padding.
        if self.reader == Reader::Flat && self.last_parts.get(&segment).is_some_and(|last| last.alignment < boundary) {
            let part = self.add_part(segment, None, boundary);
            self.open_part(part);
        }
        self.line(format_args!("\t.align {boundary}"));
        let message = format!("this is not aligned: give its segment `align = {boundary}` in the linker configuration");
        self.line(format_args!("\t.assert * .mod {boundary} = 0, lderror, \"{message}\""));
    }

    /// Writes a `.dbg line`, if the source line is a new one.
    fn note_line(&mut self) {
        if self.reader != Reader::File {
            return;
        }
        let Some((path, number)) = self.program.sources.line(self.span.start) else { return };
        if let Some((last_path, last_number)) = self.debug_line
            && last_number == number
            && last_path.as_os_str() == path.as_os_str()
        {
            return;
        }
        self.debug_line = Some((path, number));
        self.line(format_args!("\t.dbg line, \"{}\", {number}", quoted(path)));
    }

    fn assert_fit(&mut self, Cut { value, size, role }: Cut) {
        let mut text = String::new();
        self.speller.value(&mut text, value);
        let bits = 8 * u32::from(size);
        let (kind, least) = match role {
            Role::Address => ("address", 0),
            Role::Value => ("value", -1 << (bits - 1)),
        };
        let most = (1 << bits) - 1;
        self.line(format_args!(
            "\t.assert {text} >= {least} .and {text} <= {most}, lderror, \"this {kind} does not fit in {bits} bits\""
        ));
    }

    fn operation(&mut self, op: &Op) {
        if op.size() > 0 {
            self.note_line();
        }
        let mut cuts = Vec::new();
        match op.operation {
            Operation::Instruction(ref instruction) => {
                self.state_widths(instruction);
                self.out.text.push('\t');
                self.speller.instruction(&mut self.out.text, instruction, &mut cuts);
                self.end_line();
            }
            Operation::Label(id) => {
                let label = &self.program.pools.labels[id];
                if label.is_head || !label.is_unused() {
                    self.label(id);
                }
            }
            Operation::Mark(id) => self.label(id),
            Operation::Bytes(ref range) => self.bytes(self.program.pools.bytes_in(range)),
            Operation::Datum(value, size) => {
                self.out.text.push_str(["", "\t.byte ", "\t.word ", "\t.faraddr "][usize::from(size)]);
                self.speller.sized(&mut self.out.text, value, size, Role::Value, &mut cuts);
                self.end_line();
            }
            Operation::Reserve(size) => {
                self.out.text.push_str("\t.res ");
                push_number(&mut self.out.text, size);
                self.end_line();
            }
            Operation::SamePage(start, end) => self.assert_same_page(start, end),
            _ => {}
        }
        for cut in cuts {
            self.assert_fit(cut);
        }
    }

    /// Writes `.a8`, `.i16` and so on, where an instruction's widths are not those that ca65 has.
    fn state_widths(&mut self, instruction: &Instruction) {
        let mut widths = instruction.widths;
        if instruction.addressing == Addressing::Immediate
            && let Some(axis) = instruction.mnemonic.immediate_axis()
        {
            widths.set(axis, instruction.size);
        }
        for (axis, bytes) in widths.named() {
            if self.widths.get(axis) != Some(bytes) {
                self.widths.set(axis, bytes);
                self.line(format_args!("\t.{}", axis.spell(bytes).trim_start_matches('@')));
            }
        }
    }

    fn label(&mut self, id: LabelId) {
        let start = self.out.text.len();
        self.speller.label(&mut self.out.text, id);
        // ca65 would read `f:` as an address size.
        let is_prefix = self.out.text[start..].eq_ignore_ascii_case("f");
        self.out.text.push_str(if is_prefix { " := *" } else { ":" });
        self.end_line();
    }

    fn bytes(&mut self, bytes: &[u8]) {
        for row in bytes.chunks(BYTES_PER_LINE) {
            for (index, &byte) in row.iter().enumerate() {
                self.out.text.push_str(if index == 0 { "\t.byte " } else { "," });
                push_hex(&mut self.out.text, byte.into(), BYTE);
            }
            self.end_line();
        }
    }

    fn assert_same_page(&mut self, start: LabelId, end: LabelId) {
        let mut first = String::new();
        let mut last = String::new();
        self.speller.label(&mut first, start);
        self.speller.label(&mut last, end);
        let message = "this crosses a 256-byte page, and `nocross` never pads: move it, or align it";
        self.line(format_args!("\t.assert ({first} & $FF) + ({last} - {first}) <= 256, lderror, \"{message}\""));
    }
}
