//! Writing a unit as ca65 source, with the K816 span that each line comes from.

pub mod listing;
mod spelling;

use std::fmt::Write;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use wes_core::{Name, Span};

use self::spelling::{Speller, push_hex, push_number, push_word};
use crate::ir::{Axis, Op, Operation, SectionId, Value, Widths};
use crate::isa::Shape;
use crate::resolve::{Meaning, Program, ROOT, Section};

/// Who reads the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Any ca65. The source has `.dbg` lines.
    File,
    /// wes itself, for an object or for a link by a configuration.
    Assembler,
    /// wes itself, for a link with no configuration, which places the [`Piece`]s.
    Flat,
}

/// A ca65 segment that holds part of a K816 segment, or one block with an address.
#[derive(Clone, Debug)]
pub struct Piece {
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
    pub pieces: Vec<Piece>,
}

struct Emitter<'p, 'a> {
    speller: Speller<'p, 'a>,
    program: &'p Program<'a>,
    reader: Reader,
    out: Output,
    span: Span,
    /// The ca65 segment that is open.
    segment: String,
    /// For flat output, the last piece of each segment and its alignment.
    last_pieces: HashMap<Name, (usize, u32)>,
    widths: Widths,
    debug_line: Option<(&'p Path, u32)>,
}

const SIZES: [&str; 4] = ["", "zeropage", "absolute", "far"];

/// What stands before and after the source's name in the first line of the output.
const HEADING_START: &str = "; Compiled from ";
const HEADING_END: &str = " by wes k816.";

/// Whether the compiler wrote a text, going by its first line. An empty one counts too, as nothing is lost with it.
pub fn is_compiler_output(text: &[u8]) -> bool {
    let first_line = text.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    text.is_empty() || first_line.starts_with(HEADING_START.as_bytes()) && first_line.ends_with(HEADING_END.as_bytes())
}

/// A name as ca65 can hold it in a string.
fn quoted(path: &Path) -> String {
    let plain = |character: char| {
        if character == '"' || character.is_control() {
            '?'
        } else if character == '\\' {
            '/'
        } else {
            character
        }
    };
    path.to_string_lossy().chars().map(plain).collect()
}

pub fn emit(program: &Program, sections: &[SectionId], reader: Reader) -> Output {
    let span = program.loaded.files[ROOT].tree.span(0..0);
    let speller = Speller::new(program);
    let out = Output::default();
    let mut emitter = Emitter {
        speller,
        program,
        reader,
        out,
        span,
        segment: String::new(),
        last_pieces: HashMap::new(),
        widths: Widths::default(),
        debug_line: None,
    };
    emitter.out.text.reserve(program.loaded.files[ROOT].tree.text.len() * 2);
    emitter.preamble();
    emitter.imports(sections);
    emitter.exports();
    for &name in program.segments.iter().filter(|_| reader == Reader::Flat) {
        if !emitter.last_pieces.contains_key(&name) {
            let piece = emitter.add_piece(name, None, 1);
            emitter.open_piece(piece);
        }
    }
    sections.iter().for_each(|&section| emitter.section(&program.sections[section]));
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
            let value = match op.operation {
                Operation::Instruction(instruction) => instruction.value,
                Operation::Datum(value, _) => value,
                _ => continue,
            };
            program.pools.each_label(value, &mut |label| {
                let label = &program.pools.labels[label];
                let symbol = label
                    .symbol
                    .map(|symbol| &program.symbols[symbol])
                    .filter(|symbol| symbol.is_extern || symbol.node.unit() != ROOT);
                if let Some(symbol) = symbol.filter(|symbol| seen.insert(symbol.node.name())) {
                    self.span = op.span;
                    self.declare("\t.import ", symbol.node.word(), label.address_size);
                }
            });
        }
    }

    fn declare(&mut self, directive: &str, name: &[u8], size: u8) {
        self.out.text.push_str(directive);
        push_word(&mut self.out.text, name);
        if size != 0 {
            // Without the space, ca65 would read `f:` as an address size.
            self.out.text.push_str(" : ");
            self.out.text.push_str(SIZES[usize::from(size)]);
        }
        self.end_line();
    }

    fn exports(&mut self) {
        let program = self.program;
        for symbol in program.symbols.iter().filter(|symbol| symbol.node.unit() == ROOT && !symbol.is_extern) {
            let (value, size, sign) = match &symbol.meaning {
                &Meaning::Const { value, size: 0 } => (value.into(), 0, " = "),
                &Meaning::Const { value, size } => ((value & ((1 << (8 * size)) - 1)).into(), size, " = "),
                Meaning::Var(var) => match var.address {
                    Some(address) => (address, var.prefix, " := "),
                    None => continue,
                },
                &Meaning::Label(label) => (label.into(), 0, ""),
                &Meaning::Section(section) if !program.sections[section].ops.is_empty() => {
                    (program.sections[section].label.into(), 0, "")
                }
                _ => continue,
            };
            self.span = symbol.node.span();
            self.declare(
                "\t.export ",
                symbol.node.word(),
                value.label().map_or(size, |label| program.pools.labels[label].address_size),
            );
            if value.number().is_some() {
                push_word(&mut self.out.text, symbol.node.word());
                self.out.text.push_str(sign);
                self.speller.value(&mut self.out.text, value);
                self.end_line();
            }
        }
    }

    fn add_piece(&mut self, segment: Name, address: Option<u32>, alignment: u32) -> usize {
        let index = self.out.pieces.len();
        let own = String::from_utf8_lossy(self.program.loaded.names.bytes(segment)).into_owned();
        let is_first = address.is_none() && self.last_pieces.insert(segment, (index, alignment)).is_none();
        let name = if is_first { own.clone() } else { format!("{own}__{index}") };
        self.out.pieces.push(Piece { name, segment: own, address });
        index
    }

    fn open(&mut self, name: &str) {
        if self.segment != name {
            name.clone_into(&mut self.segment);
            self.line(format_args!("\t.segment \"{name}\""));
        }
    }

    fn open_piece(&mut self, piece: usize) {
        self.open(&self.out.pieces[piece].name.clone());
    }

    fn section(&mut self, section: &'p Section) {
        let names_segment = section
            .node
            .child(crate::syntax::Rule::entries)
            .is_some_and(|entries| entries.child(crate::syntax::Rule::segment).is_some());
        self.span = section.address.map_or(section.ops[0].span, |(_, span)| span);
        self.end_line();
        match (self.reader, section.address) {
            (Reader::Flat, address) => {
                let last =
                    self.last_pieces.get(&section.segment).filter(|_| address.is_none()).map(|&(piece, _)| piece);
                let piece =
                    last.unwrap_or_else(|| self.add_piece(section.segment, address.map(|(address, _)| address), 1));
                self.open_piece(piece);
            }
            (_, Some((address, _))) if !names_segment => self.open(&format!("ADDR_{address:04X}")),
            _ => self.open(&String::from_utf8_lossy(self.program.loaded.names.bytes(section.segment))),
        }
        let mut address = section.address.map(|(address, _)| address);
        if let Some(address) = address {
            self.line(format_args!("\t.assert * = ${address:04X}, lderror, \"this block must be at ${address:04X}: start its segment there in the linker configuration\""));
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
        if self.reader == Reader::Flat
            && self.last_pieces.get(&segment).is_some_and(|&(_, alignment)| alignment < boundary)
        {
            let piece = self.add_piece(segment, None, boundary);
            self.open_piece(piece);
        }
        self.line(format_args!("\t.align {boundary}"));
        self.line(format_args!("\t.assert * .mod {boundary} = 0, lderror, \"this is not aligned: give its segment `align = {boundary}` in the linker configuration\""));
    }

    fn note_line(&mut self) {
        let line = if self.reader == Reader::File { self.program.sources.line(self.span.start) } else { None };
        if let Some((path, number)) = line.filter(|&(path, number)| {
            self.debug_line.is_none_or(|last| (last.0.as_os_str(), last.1) != (path.as_os_str(), number))
        }) {
            self.debug_line = line;
            self.line(format_args!("\t.dbg line, \"{}\", {number}", quoted(path)));
        }
    }

    fn assert_fit(&mut self, value: Value, size: u8, is_address: bool) {
        let mut text = String::new();
        self.speller.value(&mut text, value);
        let bits = 8 * u32::from(size);
        let kind = if is_address { "address" } else { "value" };
        let least = if is_address { 0 } else { -1 << (bits - 1) };
        let most = (1 << bits) - 1;
        self.line(format_args!(
            "\t.assert {text} >= {least} .and {text} <= {most}, lderror, \"this {kind} does not fit in {bits} bits\""
        ));
    }

    fn operation(&mut self, op: &Op) {
        if op.size() > 0 {
            self.note_line();
        }
        let mut checks = Vec::new();
        match op.operation {
            Operation::Instruction(ref instruction) => {
                let sized = instruction.mnemonic.immediate_axis().filter(|_| instruction.shape == Shape::Immediate);
                for axis in Axis::BOTH {
                    let bytes = if sized == Some(axis) { Some(instruction.size) } else { instruction.widths.get(axis) };
                    if let Some(bytes) =
                        bytes.filter(|&bytes| std::mem::replace(&mut self.widths.0[axis as usize], bytes) != bytes)
                    {
                        self.line(format_args!("\t.{}", &axis.spell(bytes)[1..]));
                    }
                }
                self.out.text.push('\t');
                self.speller.instruction(&mut self.out.text, instruction, |value, size, is_address| {
                    checks.push((value, size, is_address))
                });
            }
            Operation::Label(id) | Operation::Mark(id) => {
                let label = &self.program.pools.labels[id];
                if label.arrivals == 0
                    && !label.is_exposed()
                    && label.name.is_none()
                    && matches!(op.operation, Operation::Label(_))
                    && !label.is_head
                {
                    return;
                }
                let start = self.out.text.len();
                self.speller.label(&mut self.out.text, id);
                let is_prefix = self.out.text[start..].eq_ignore_ascii_case("f");
                self.out.text.push_str(if is_prefix { " := *" } else { ":" });
            }
            Operation::Bytes(ref range) => {
                for row in self.program.pools.bytes[range.start as usize..range.end as usize].chunks(32) {
                    for (index, &byte) in row.iter().enumerate() {
                        self.out.text.push_str(if index == 0 { "\t.byte " } else { "," });
                        push_hex(&mut self.out.text, byte.into(), 1);
                    }
                    self.end_line();
                }
                return;
            }
            Operation::Datum(value, size) => {
                self.out.text.push_str(["", "\t.byte ", "\t.word ", "\t.faraddr "][usize::from(size)]);
                checks
                    .extend(self.speller.sized(&mut self.out.text, value, size, false).then_some((value, size, false)));
            }
            Operation::Reserve(size) => {
                self.out.text.push_str("\t.res ");
                push_number(&mut self.out.text, size);
            }
            Operation::SamePage(start, end) => {
                let [mut first, mut last] = [String::new(), String::new()];
                self.speller.label(&mut first, start);
                self.speller.label(&mut last, end);
                let message = "this crosses a 256-byte page, and `nocross` never pads: move it, or align it";
                let _ = write!(
                    self.out.text,
                    "\t.assert ({first} & $FF) + ({last} - {first}) <= 256, lderror, \"{message}\""
                );
            }
            _ => return,
        }
        self.end_line();
        checks.into_iter().for_each(|(value, size, is_address)| self.assert_fit(value, size, is_address));
    }
}
