//! The rows of the line table, each of which ties an address to a place in the source.
//!
//! A row's *view* counts the rows before it at the same address. Compilers refer to views from their other sections.

use std::path::PathBuf;

use wes_core::{Assembler, Binding, Definition, Expr, Fallible, Id, Location, Name, Span, SymbolId, Via, error};

use super::files::Files;
use super::{Record, has_contents, line_program, section, unit};
use crate::{DwarfTraits, SHF_ALLOC, SHF_EXECINSTR, Settings};

/// The oldest version of the line table that has all that a row can say.
const OLDEST_TABLE_VERSION: u8 = 3;
/// The version that has a file number 0.
const VERSION_WITH_FILE_0: u8 = 5;

/// A file of the line table.
#[derive(Clone, Copy, Debug)]
pub struct LineFile {
    /// The number by which a [`Loc`] names it. Number 0 is the main source, and asks for DWARF 5.
    pub number: u32,
    /// Its folder, if the path does not include it.
    pub folder: Option<Name>,
    /// Its name or path.
    pub path: Name,
    /// The MD5 hash of its contents.
    pub checksum: Option<u128>,
}

/// A place in a compiler's source. What is `None` stays as it was.
#[derive(Clone, Copy, Debug, Default)]
pub struct Loc {
    /// The number of a [`LineFile`].
    pub file: u32,
    /// Counted from 1. With 0 there is no row.
    pub line: u32,
    /// Counted from 1.
    pub column: Option<u32>,
    /// Whether this is a good place for a breakpoint.
    pub is_statement: Option<bool>,
    /// The number of the instruction set.
    pub isa: Option<u8>,
    /// Tells apart the blocks that one line has.
    pub discriminator: u32,
    /// What holds for this row alone.
    pub marks: LineMarks,
    /// A row with a view stands at the current address; any other, at the next instruction.
    pub view: Option<View>,
}

/// What a row may say of its instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineMarks {
    /// A basic block starts here.
    pub basic_block: bool,
    /// The function's prologue ends here.
    pub prologue_end: bool,
    /// The function's epilogue starts here.
    pub epilogue_begin: bool,
}

/// What a compiler says or asks about a row's view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// This symbol is to be defined as the view.
    Symbol(SymbolId),
    /// The view is known to be 0.
    Zero,
    /// The view is to be 0, even if the address has not moved.
    Reset,
}

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub marks: LineMarks,
    pub isa: u8,
    pub is_no_statement: bool,
    pub resets_view: bool,
}

/// The rows of one section.
pub struct Sequence {
    pub rows: Vec<(Location, Row)>,
    pub end: Location,
    /// That of the last row, if it is certain.
    view: Option<u32>,
    /// An instruction has come since the last row.
    has_advanced: bool,
    /// The symbols for views that only layout will tell, each with its row.
    late_views: Vec<(usize, SymbolId)>,
}

/// The line table of one object.
#[derive(Default)]
pub struct Lines {
    version: u8,
    /// The rows are those of the assembly source, and not of a compiler's.
    describes_source: bool,
    files: Files,
    /// The file of the last row that describes the assembly source.
    last_path: PathBuf,
    next_row: Row,
    /// `next_row` waits for its instruction.
    is_pending: bool,
    sequences: Vec<Sequence>,
    /// For each section, the index of its sequence.
    sequence_of: Vec<Option<u32>>,
}

impl Lines {
    pub fn new(version: u8) -> Self {
        Self { version, ..Self::default() }
    }

    /// Gives each instruction a row for its own line, unless a compiler's files are added.
    pub fn describe_source(&mut self) {
        self.describes_source = true;
    }

    pub fn add_file(&mut self, asm: &Assembler, file: LineFile, span: Span) -> Fallible {
        if self.describes_source {
            *self = Lines::new(self.version);
        }
        if file.number == 0 {
            self.version = VERSION_WITH_FILE_0;
        }
        let folder = file.folder.map(|folder| asm.names.bytes(folder));
        self.files.assign(file.number, folder, asm.names.bytes(file.path), file.checksum, span)
    }

    #[inline]
    pub fn locate(&mut self, asm: &mut Assembler, loc: &Loc, span: Span) -> Fallible {
        if self.is_pending {
            self.add_row(asm, None, span)?;
        }
        let Loc { file, line, discriminator, marks, view, .. } = *loc;
        let last = self.next_row;
        let is_known = file == last.file && file != 0 || self.files.has(file);
        if !is_known || self.describes_source {
            return Err(error(span, format!("no file has the number {file}"))
                .help(format!("put `.file {file} \"name\"` above")));
        }
        self.next_row = Row {
            file,
            line,
            column: loc.column.unwrap_or(last.column),
            discriminator,
            marks,
            isa: loc.isa.unwrap_or(last.isa),
            is_no_statement: loc.is_statement.map_or(last.is_no_statement, |is_statement| !is_statement),
            resets_view: view == Some(View::Reset),
        };
        self.is_pending = true;
        match view {
            Some(View::Symbol(symbol)) => self.add_row(asm, Some(symbol), span),
            Some(View::Zero | View::Reset) => self.add_row(asm, None, span),
            None => Ok(()),
        }
    }

    #[inline(always)]
    pub fn begin_instruction(&mut self, asm: &mut Assembler, span: Span) -> Fallible {
        if self.describes_source {
            self.locate_source(asm, span);
        }
        if self.is_pending {
            self.add_row(asm, None, span)?;
        }
        if let Some(&Some(index)) = self.sequence_of.get(asm.current_section().index()) {
            self.sequences[index as usize].has_advanced = true;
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
            self.last_path = path.to_owned();
            self.next_row.file = self.files.number(path.as_os_str().as_encoded_bytes());
        }
        self.is_pending = !is_same_file || line != self.next_row.line;
        self.next_row.line = line;
    }

    fn add_row(&mut self, asm: &mut Assembler, view_symbol: Option<SymbolId>, span: Span) -> Fallible {
        const CODE: u32 = SHF_ALLOC | SHF_EXECINSTR;
        let here = asm.here();
        let row = self.next_row;
        self.is_pending = false;
        self.next_row = Row { discriminator: 0, marks: LineMarks::default(), resets_view: false, ..row };
        let is_code = asm.header(here.section).attributes & CODE == CODE;
        let view = if is_code && row.line != 0 { self.sequence(here).push(here, row, view_symbol) } else { Some(0) };
        match (view_symbol, view) {
            (Some(symbol), Some(view)) => asm.define(symbol, Definition::Expr(Expr::number(view.into())), span),
            _ => Ok(()),
        }
    }

    /// Finds or adds the sequence of a location's section.
    fn sequence(&mut self, location: Location) -> &mut Sequence {
        let section = location.section.index();
        if self.sequence_of.len() <= section {
            self.sequence_of.resize(section + 1, None);
        }
        let index = *self.sequence_of[section].get_or_insert_with(|| {
            let empty =
                Sequence { rows: Vec::new(), end: location, view: None, has_advanced: true, late_views: Vec::new() };
            self.sequences.push(empty);
            self.sequences.len() as u32 - 1
        });
        &mut self.sequences[index as usize]
    }

    /// Notes where each section's code ends, before any padding is added.
    pub fn close(&mut self, asm: &Assembler) {
        for sequence in &mut self.sequences {
            sequence.end = asm.end_of(sequence.end.section);
        }
    }

    /// Writes `.debug_line`, and a compilation unit if the object has none, after layout.
    pub fn emit(&self, asm: &mut Assembler, traits: DwarfTraits, settings: &Settings) -> Fallible {
        for sequence in &self.sequences {
            sequence.define_late_views(asm);
        }
        let has_unit = has_contents(asm, ".debug_info");
        let has_table = has_contents(asm, ".debug_line");
        if has_table && !self.sequences.is_empty() && !self.describes_source {
            return Err(
                error(None, "the source has both `.loc` and a `.debug_line` of its own").help("remove one of them")
            );
        }
        if has_table || !has_unit && self.sequences.is_empty() {
            return Ok(());
        }
        let table = section(asm, ".debug_line", 0);
        let version = self.version.max(OLDEST_TABLE_VERSION);
        let mut out = Record::default();
        let whole = out.open_length();
        let header = line_program::open_header(version, traits, &mut out);
        self.files.write(asm, version, settings, &mut out)?;
        out.close_length(header);
        for sequence in &self.sequences {
            line_program::write_sequence(sequence, asm, traits, &mut out);
        }
        out.close_length(whole);
        let table = out.emit(asm, table);
        if !has_unit {
            let ends: Vec<Location> = self.sequences.iter().map(|sequence| sequence.end).collect();
            let source = unit::Source { path: self.files.main_path(settings), folder: self.files.home(settings) };
            unit::emit(asm, self.version, table, &ends, &source);
        }
        Ok(())
    }
}

impl Sequence {
    /// Adds a row, and gives its view if that is certain. If it is not, layout will define `view_symbol`.
    fn push(&mut self, here: Location, row: Row, view_symbol: Option<SymbolId>) -> Option<u32> {
        self.view = match self.rows.last() {
            _ if self.has_advanced || row.resets_view => Some(0),
            Some(&(last, _)) if last == here => self.view.map(|view| view + 1),
            _ => None,
        };
        self.has_advanced = false;
        if let (Some(symbol), None) = (view_symbol, self.view) {
            self.late_views.push((self.rows.len(), symbol));
        }
        self.rows.push((here, row));
        self.view
    }

    fn define_late_views(&self, asm: &mut Assembler) {
        let mut late = self.late_views.iter().peekable();
        let mut view = 0;
        let mut previous_offset = None;
        for (index, (location, row)) in self.rows.iter().enumerate() {
            let offset = Some(asm.offset(*location));
            view = if offset == previous_offset && !row.resets_view { view + 1 } else { 0 };
            previous_offset = offset;
            if let Some(&(_, symbol)) = late.next_if(|(late_row, _)| *late_row == index) {
                asm.symbols[symbol].definition = Definition::Expr(Expr::number(view));
                asm.symbols[symbol].binding = Binding::Local;
            }
        }
    }
}
