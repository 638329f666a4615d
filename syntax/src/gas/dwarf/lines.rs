//! `.file`, `.loc` and `.debug_line`.
//!
//! A row's *view* counts the rows before it at the same address. Compilers refer to views from their other sections.

use std::path::PathBuf;

use wes_core::elf::{DwarfTraits, SHF_ALLOC, SHF_EXECINSTR};
use wes_core::{
    Assembler, Binding, Cursor, Definition, Expr, Fallible, Id, Kind, Location, Name, NameMap, Span, SymbolId, Via,
    error,
};

use super::files::Files;
use super::{Record, address, has_contents, section, unit};
use crate::gas::Gas;
use crate::gas::data::long_number;
use crate::gas::expression::{Expressions, read_symbol};

const LINE_BASE: i64 = -5;
const LINE_RANGE: u32 = 14;
const OPCODE_BASE: u32 = 13;
/// How far `DW_LNS_const_add_pc` advances.
const CONSTANT_STEP: u32 = (255 - OPCODE_BASE) / LINE_RANGE;

const COPY: u8 = 1;
const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const NEGATE_STATEMENT: u8 = 6;
const BASIC_BLOCK: u8 = 7;
const CONST_ADD_PC: u8 = 8;
const PROLOGUE_END: u8 = 10;
const EPILOGUE_BEGIN: u8 = 11;
const SET_ISA: u8 = 12;

/// What `.loc` says.
#[derive(Clone, Copy, Default)]
struct Position {
    file: u32,
    line: u32,
    column: u32,
    discriminator: u32,
    /// One bit for each opcode that marks the row, such as [`PROLOGUE_END`].
    marks: u16,
    isa: u8,
    is_no_statement: bool,
    resets_view: bool,
}

#[derive(Clone, Copy)]
enum Setting {
    Mark(u8),
    IsStatement,
    Isa,
    Discriminator,
    View,
}

/// The rows of one section.
struct Sequence {
    rows: Vec<(Location, Position)>,
    /// That of the last row, if it is certain.
    view: Option<u32>,
    /// An instruction has come since the last row.
    has_advanced: bool,
    /// The symbols for views that only layout will tell, each with its row.
    late_views: Vec<(usize, SymbolId)>,
    end: Location,
}

#[derive(Default)]
pub struct Lines {
    version: u8,
    /// The rows are those of this source, and not of a compiler's.
    describes_source: bool,
    files: Files,
    /// The file of the last row that describes this source.
    last_path: PathBuf,
    position: Position,
    /// A `.loc` waits for its instruction.
    is_pending: bool,
    settings: NameMap<Setting>,
    sequences: Vec<Sequence>,
    /// For each section, one more than the index of its sequence, or 0.
    sequence_of: Vec<usize>,
}

impl Lines {
    pub fn new(version: u8, describes_source: bool) -> Self {
        Self { version, describes_source, ..Self::default() }
    }

    /// `.file "name"`, or `.file number "folder" "name" md5 checksum`
    pub fn file(&mut self, asm: &mut Assembler, expressions: &mut Expressions, cursor: &mut Cursor) -> Fallible {
        if cursor.kind() == Kind::STRING {
            asm.elf().files.push(cursor.take().name());
            return Ok(());
        }
        let (span, number) = (cursor.span(), expressions.count(asm, cursor, "a file's number")?);
        let first = cursor.expect_kind(Kind::STRING, "a file's name in quotes", &asm.names)?.name();
        let (folder, path) =
            if cursor.kind() == Kind::STRING { (Some(first), cursor.take().name()) } else { (None, first) };
        let mut checksum = None;
        if cursor.kind() == Kind::NAME && asm.names.bytes(cursor.peek().name()) == b"md5" {
            cursor.skip(1);
            checksum = Some(long_number(asm, cursor).ok_or_else(|| cursor.unexpected("a checksum", &asm.names))?);
        }
        if self.describes_source {
            *self = Lines::new(self.version, false);
        }
        if number == 0 {
            self.version = 5;
        }
        self.files.assign(number, folder.map(|folder| asm.names.bytes(folder)), asm.names.bytes(path), checksum, span)
    }

    #[inline]
    fn setting(&mut self, asm: &Assembler, name: Name) -> Option<Setting> {
        self.settings.get(name).or_else(|| {
            let setting = match asm.names.bytes(name) {
                b"basic_block" => Setting::Mark(BASIC_BLOCK),
                b"prologue_end" => Setting::Mark(PROLOGUE_END),
                b"epilogue_begin" => Setting::Mark(EPILOGUE_BEGIN),
                b"is_stmt" => Setting::IsStatement,
                b"isa" => Setting::Isa,
                b"discriminator" => Setting::Discriminator,
                b"view" => Setting::View,
                _ => return None,
            };
            self.settings.insert(name, setting);
            Some(setting)
        })
    }

    /// `.loc file line column settings...`
    pub fn locate(
        &mut self,
        asm: &mut Assembler,
        expressions: &mut Expressions,
        span: Span,
        cursor: &mut Cursor,
    ) -> Fallible {
        if self.is_pending {
            self.add_row(asm, None, span)?;
        }
        let file = expressions.count(asm, cursor, "a file's number")?;
        if (file != self.position.file || file == 0) && !self.files.has(file) || self.describes_source {
            return Err(error(cursor.previous(), format!("no file has the number {file}"))
                .help(format!("put `.file {file} \"name\"` above")));
        }
        (self.position.file, self.position.line) = (file, expressions.count(asm, cursor, "a line's number")?);
        if cursor.kind() == Kind::NUMBER {
            self.position.column = expressions.count(asm, cursor, "a column")?;
        }
        // A row with a view stands here; any other, at the next instruction.
        let mut view = None;
        while cursor.kind() == Kind::NAME {
            let word = cursor.take();
            match self.setting(asm, word.name()) {
                Some(Setting::Mark(opcode)) => self.position.marks |= 1 << opcode,
                Some(Setting::IsStatement) => self.position.is_no_statement = expressions.number(asm, cursor)?.0 == 0,
                Some(Setting::Isa) => self.position.isa = expressions.count(asm, cursor, "an instruction set")?,
                Some(Setting::Discriminator) => {
                    self.position.discriminator = expressions.count(asm, cursor, "a discriminator")?
                }
                Some(Setting::View) if cursor.kind() == Kind::NAME => view = Some(Some(read_symbol(asm, cursor)?.0)),
                Some(Setting::View) => {
                    self.position.resets_view = cursor.kind() == Kind(b'-');
                    if expressions.number(asm, cursor)?.0 != 0 {
                        return Err(error(cursor.previous(), "a view is a symbol, 0 or -0"));
                    }
                    view = Some(None);
                }
                None => {
                    return Err(error(word.span, "`.loc` has no such setting").help(
                        "choose basic_block, prologue_end, epilogue_begin, is_stmt, isa, discriminator or view",
                    ));
                }
            }
        }
        self.is_pending = true;
        view.map_or(Ok(()), |symbol| self.add_row(asm, symbol, span))
    }

    #[inline(always)]
    pub fn begin_instruction(&mut self, asm: &mut Assembler, span: Span) -> Fallible {
        if self.describes_source {
            self.locate_source(asm, span);
        }
        if self.is_pending {
            self.add_row(asm, None, span)?;
        }
        if let Some(&index @ 1..) = self.sequence_of.get(asm.current_section().index()) {
            self.sequences[index - 1].has_advanced = true;
        }
        Ok(())
    }

    /// What a macro makes belongs to the line that calls it.
    #[inline(never)]
    fn locate_source(&mut self, asm: &Assembler, span: Span) {
        let calls = asm.sources.callers(span.start).take_while(|(via, _)| *via != Via::Include);
        let outermost = calls.filter(|(via, _)| *via == Via::Macro).last().map_or(span, |(_, call)| call);
        let Some((path, line)) = asm.sources.line(outermost.start) else { return };
        let is_same_file = path.as_os_str() == self.last_path.as_os_str();
        if !is_same_file {
            (self.last_path, self.position.file) =
                (path.to_owned(), self.files.number(path.as_os_str().as_encoded_bytes()));
        }
        self.is_pending = std::mem::replace(&mut self.position.line, line) != line || !is_same_file;
    }

    fn add_row(&mut self, asm: &mut Assembler, view: Option<SymbolId>, span: Span) -> Fallible {
        let (here, position) = (asm.here(), self.position);
        (self.is_pending, self.position) =
            (false, Position { discriminator: 0, marks: 0, resets_view: false, ..position });
        let is_code = !asm.header(here.section).attributes & (SHF_ALLOC | SHF_EXECINSTR) == 0;
        if position.line == 0 || !is_code {
            return view.map_or(Ok(()), |symbol| asm.define(symbol, Definition::Expr(Expr::number(0)), span));
        }
        self.sequence_of.resize(self.sequence_of.len().max(here.section.index() + 1), 0);
        let index = &mut self.sequence_of[here.section.index()];
        if *index == 0 {
            self.sequences.push(Sequence {
                rows: Vec::new(),
                view: None,
                has_advanced: true,
                late_views: Vec::new(),
                end: here,
            });
            *index = self.sequences.len();
        }
        let sequence = &mut self.sequences[*index - 1];
        sequence.view = match sequence.rows.last() {
            _ if sequence.has_advanced || position.resets_view => Some(0),
            Some(&(last, _)) if last == here => sequence.view.map(|view| view + 1),
            _ => None,
        };
        sequence.has_advanced = false;
        sequence.rows.push((here, position));
        match (view, sequence.view) {
            (Some(symbol), Some(value)) => asm.define(symbol, Definition::Expr(Expr::number(value.into())), span)?,
            (Some(symbol), None) => sequence.late_views.push((sequence.rows.len() - 1, symbol)),
            (None, _) => {}
        }
        Ok(())
    }

    /// Notes where each section's code ends, before any padding is added.
    pub fn close(&mut self, asm: &mut Assembler) {
        self.sequences.iter_mut().for_each(|sequence| sequence.end = asm.end_of(sequence.end.section));
    }

    pub fn emit(&self, asm: &mut Assembler, traits: DwarfTraits, options: &Gas) -> Fallible {
        self.sequences.iter().for_each(|sequence| sequence.define_late_views(asm));
        let (has_unit, has_table) = (has_contents(asm, ".debug_info"), has_contents(asm, ".debug_line"));
        if has_table && !self.sequences.is_empty() && !self.describes_source {
            return Err(
                error(None, "the source has both `.loc` and a `.debug_line` of its own").help("remove one of them")
            );
        }
        if has_table || !has_unit && self.sequences.is_empty() {
            return Ok(());
        }
        let (table, version, mut out) = (section(asm, ".debug_line", 0), self.version.max(3), Record::default());
        let whole = out.open_length();
        out.push(&[version, 0]).push(if version >= 5 { &[4, 0] } else { &[] });
        let header = out.open_length();
        out.push(&[traits.code_step]).push(if version >= 4 { &[1] } else { &[] });
        out.push(&[1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8])
            .push(&[0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]);
        self.files.write(asm, version, options, &mut out)?;
        out.close_length(header);
        self.sequences.iter().for_each(|sequence| sequence.write(asm, traits.code_step.into(), &mut out));
        out.close_length(whole);
        let table = out.emit(asm, table);
        if !has_unit {
            let ends: Vec<Location> = self.sequences.iter().map(|sequence| sequence.end).collect();
            let source = unit::Source { path: self.files.main_path(options), folder: self.files.home(options) };
            unit::emit(asm, self.version, table, &ends, &source);
        }
        Ok(())
    }
}

impl Sequence {
    fn define_late_views(&self, asm: &mut Assembler) {
        let (mut late, mut view, mut previous) = (self.late_views.iter().peekable(), 0, None);
        for (index, (location, position)) in self.rows.iter().enumerate() {
            let offset = Some(asm.offset(*location));
            view =
                if std::mem::replace(&mut previous, offset) == offset && !position.resets_view { view + 1 } else { 0 };
            if let Some(&(_, id)) = late.next_if(|(row, _)| *row == index) {
                (asm.symbols[id].definition, asm.symbols[id].binding) =
                    (Definition::Expr(Expr::number(view)), Binding::Local);
            }
        }
    }

    fn write(&self, asm: &Assembler, step: u32, out: &mut Record) {
        let (mut last, mut reached) = (Position { file: 1, line: 1, ..Position::default() }, None);
        for &(location, row) in &self.rows {
            if row.file != last.file {
                out.push(&[SET_FILE]).unsigned(row.file);
            }
            if row.column != last.column {
                out.push(&[SET_COLUMN]).unsigned(row.column);
            }
            if row.discriminator != 0 {
                out.push(&[0, 2 + row.discriminator.ilog2() as u8 / 7, 4]).unsigned(row.discriminator);
            }
            if row.isa != last.isa {
                out.push(&[SET_ISA]).unsigned(row.isa);
            }
            out.bytes.extend((row.is_no_statement != last.is_no_statement).then_some(NEGATE_STATEMENT));
            out.bytes.extend(
                [BASIC_BLOCK, PROLOGUE_END, EPILOGUE_BEGIN].into_iter().filter(|opcode| row.marks >> opcode & 1 != 0),
            );
            let offset = asm.offset(location);
            let distance = reached.replace(offset).map(|reached| offset - reached);
            // Setting the address is the only way to start the views afresh where it has not moved.
            let distance = distance.filter(|&distance| distance % step == 0 && (distance != 0 || !row.resets_view));
            if distance.is_none() {
                out.push(&[0, 5, 2]).address(address(asm, location));
            }
            advance(i64::from(row.line) - i64::from(last.line), distance.unwrap_or(0) / step, out);
            last = row;
        }
        match (asm.offset(self.end) - reached.unwrap_or(0)) / step {
            0 => &mut *out,
            CONSTANT_STEP => out.push(&[CONST_ADD_PC]),
            steps => out.push(&[ADVANCE_PC]).unsigned(steps),
        }
        .push(&[0, 1, 1]);
    }
}

/// Moves on by some lines and instructions, and adds a row.
#[inline]
fn advance(mut lines: i64, steps: u32, out: &mut Record) {
    let is_far = !(LINE_BASE..LINE_BASE + i64::from(LINE_RANGE)).contains(&lines);
    if is_far {
        out.push(&[ADVANCE_LINE]).signed(std::mem::take(&mut lines));
    }
    let in_place = (lines - LINE_BASE) as u32 + OPCODE_BASE;
    let special = |steps: u32| u8::try_from(steps.checked_mul(LINE_RANGE)?.checked_add(in_place)?).ok();
    match (special(steps), special(steps.wrapping_sub(CONSTANT_STEP))) {
        _ if (lines, steps) == (0, 0) => out.push(&[COPY]),
        (Some(opcode), _) => out.push(&[opcode]),
        (_, Some(opcode)) => out.push(&[CONST_ADD_PC, opcode]),
        _ => out.push(&[ADVANCE_PC]).unsigned(steps).push(&[if is_far { COPY } else { in_place as u8 }]),
    };
}
