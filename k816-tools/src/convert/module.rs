//! One input as the converter sees it: its statements in reading order, each with the bytes that it made.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::annex::DebugNotes;
use wes_core::outline::Class;
use wes_core::{Encoder, Fixup, LineRecord, Object, SectionId, Span, SymbolId, Syntax, Via};
use wes_k816::isa::{Addressing, Form};
use wes_k816::sizes::{BYTE, WIDE};

use super::snippet::Snippet;
use super::text::{Line, Word};

/// A line of a file, which a macro's lines count as too.
pub type Site<'a> = (&'a Path, u32);

const BRK_OPCODE: u8 = 0x00;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Instruction(Form),
    Data,
    Reserve,
    Align,
}

pub struct Statement<'a> {
    pub kind: Kind,
    pub site: Site<'a>,
    /// It comes from a macro or a repeat.
    pub is_expanded: bool,
    pub line: Line,
    /// The macro parameter that an argument has replaced in the line.
    pub parameter: Option<String>,
    pub section: SectionId,
    pub bytes: Range<u32>,
    /// The ways to write it in K816, the most readable first. There is always one.
    pub spellings: Vec<Snippet>,
    /// For a branch, the label that it goes to.
    pub target: Option<usize>,
    /// A section must start here.
    pub is_split: bool,
    /// The section that starts here must be naked.
    pub is_naked: bool,
    /// This switch must not be an end of a width block.
    pub is_unpaired: bool,
    /// No spelling gives its bytes.
    pub is_lost: bool,
}

pub struct Label {
    pub section: SectionId,
    /// Its name if it is global, and if it is local.
    pub global: String,
    pub local: String,
    /// Nothing outside its routine could name it in the original.
    pub is_minor: bool,
    /// It starts a routine.
    pub is_entry: bool,
}

/// What a symbol has become.
#[derive(Clone, Debug)]
pub enum Named {
    Const(String),
    /// With the size of its address.
    Place(String, u8),
    Label(usize),
}

pub struct Module<'a> {
    pub object: &'a Object,
    pub statements: Vec<Statement<'a>>,
    /// The lines of each file that was read, the input first.
    pub files: Vec<(&'a Path, Vec<Line>)>,
    /// The symbol that the name which ends at a position stands for.
    pub references: HashMap<u32, SymbolId>,
    pub named: HashMap<SymbolId, Named>,
    pub labels: Vec<Label>,
    pub labels_at: BTreeMap<(SectionId, u32), Vec<usize>>,
    /// The statement that starts at each offset of each section.
    pub starts: BTreeMap<(SectionId, u32), usize>,
    /// The declaration of each import.
    pub externs: Vec<String>,
    pub inlines: Vec<super::inlines::Inline<'a>>,
}

/// Without `.` and `..`, so that two ways to name an included file are one.
pub fn key(path: &Path) -> PathBuf {
    wes_core::normalize(path)
}

/// The words of each macro's parameter list, by the macro's name.
type Macros = HashMap<String, Vec<Word>>;

/// Divides the lines of an object's sources into words.
struct Lexer<'l, 'a> {
    object: &'a Object,
    syntax: &'l dyn Syntax,
    encoder: &'l dyn Encoder,
}

impl<'a> Lexer<'_, 'a> {
    fn line(&self, span: Span) -> Line {
        Line::read(self.object.sources.bytes(span), span, self.syntax, self.encoder)
    }

    /// The lines of each file, once, even if it was included twice.
    fn files(&self) -> Vec<(&'a Path, Vec<Line>)> {
        let sources = &self.object.sources;
        let mut files = Vec::new();
        for whole in sources.file_spans() {
            let Some((path, _)) = sources.line(whole.start) else { continue };
            if files.iter().any(|(known, _)| *known == path) {
                continue;
            }
            let mut lines = Vec::new();
            let mut start = whole.start;
            for text in sources.bytes(whole).split_inclusive(|&byte| byte == b'\n') {
                let end = start + text.len() as u32;
                lines.push(Line::read(text, Span { start, end }, self.syntax, self.encoder));
                start = end;
            }
            files.push((path, lines));
        }
        files
    }
}

/// The form that some bytes are, if they are exactly one instruction.
fn decode(bytes: &[u8]) -> Option<Form> {
    let (&opcode, operand) = bytes.split_first()?;
    let form = Form::of_opcode(opcode)?;
    if operand.len() == usize::from(form.size) {
        Some(form)
    } else if operand.len() == usize::from(WIDE) && form.immediate_axis().is_some() {
        Some(Form { size: WIDE, ..form })
    } else if opcode == BRK_OPCODE && operand.len() == usize::from(BYTE) {
        Some(Form { addressing: Addressing::Immediate, size: BYTE, ..form })
    } else {
        None
    }
}

impl<'a> Module<'a> {
    pub fn read(object: &'a Object, syntax: &dyn Syntax) -> Module<'a> {
        let encoder = wes_isa_65816::encoder();
        let lexer = Lexer { object, syntax, encoder: &*encoder };
        let references = object.annex::<DebugNotes>().into_iter().flat_map(|notes| &notes.references);
        let mut module = Module {
            object,
            statements: Vec::new(),
            files: lexer.files(),
            references: references.map(|&(symbol, span)| (span.end, object.symbols.behind_alias(symbol))).collect(),
            named: HashMap::new(),
            labels: Vec::new(),
            labels_at: BTreeMap::new(),
            starts: BTreeMap::new(),
            externs: Vec::new(),
            inlines: Vec::new(),
        };
        let mut macros = Macros::new();
        for line in module.files.iter().flat_map(|(_, lines)| lines) {
            if let Some((name, parameters)) = line.macro_header() {
                macros.insert(name.to_owned(), parameters.to_vec());
            }
        }
        for record in &object.lines {
            let Some(statement) = module.statement(record, &lexer, &macros) else { continue };
            if !statement.bytes.is_empty() {
                module.starts.insert((statement.section, statement.bytes.start), module.statements.len());
            }
            module.statements.push(statement);
        }
        module
    }

    /// `None` for a line that has no effect on the image.
    fn statement(&self, record: &LineRecord, lexer: &Lexer, macros: &Macros) -> Option<Statement<'a>> {
        let sources = &self.object.sources;
        // An `.align` binds the linker even if it needs no padding here.
        let is_aligned = self.object.sections[record.section].header.align > 1;
        if record.bytes.is_empty() && !is_aligned {
            return None;
        }
        let site = self.site(record.span)?;
        let mut line = lexer.line(record.span);
        if record.bytes.is_empty() && line.directive() != "align" {
            return None;
        }
        let mut parameter = None;
        let is_in_macro = sources.line(record.span.start).is_some_and(|written_at| written_at != site);
        if is_in_macro
            && let Some([name, arguments @ ..]) = self.line(site).map(|call| &call.words[..])
            && let Some(parameters) = macros.get(&name.text)
        {
            parameter = line.substitute(parameters, arguments);
        }
        Some(Statement {
            kind: self.kind(&line, record.section, &record.bytes),
            site,
            is_expanded: sources.callers(record.span.start).next().is_some_and(|(via, _)| via != Via::Include),
            line,
            parameter,
            section: record.section,
            bytes: record.bytes.clone(),
            spellings: Vec::new(),
            target: None,
            is_split: false,
            is_naked: false,
            is_unpaired: false,
            is_lost: false,
        })
    }

    /// The file that the user named.
    pub fn input(&self) -> &'a Path {
        self.files[0].0
    }

    pub fn bytes_of(&self, statement: &Statement) -> &'a [u8] {
        self.bytes(statement.section, &statement.bytes)
    }

    pub fn line(&self, (path, number): Site) -> Option<&Line> {
        let (_, lines) = self.files.iter().find(|(file, _)| *file == path)?;
        lines.get(number as usize - 1)
    }

    /// The line of a file that a span comes from, through any macros.
    pub fn site(&self, span: Span) -> Option<Site<'a>> {
        let sources = &self.object.sources;
        let call = sources.callers(span.start).take_while(|(via, _)| *via != Via::Include).last();
        sources.line(call.map_or(span, |(_, call)| call).start)
    }

    pub fn bytes(&self, section: SectionId, range: &Range<u32>) -> &'a [u8] {
        self.object.sections[section].bytes.get(range.start as usize..range.end as usize).unwrap_or_default()
    }

    pub fn relocations(&self, section: SectionId, range: &Range<u32>) -> &'a [Fixup] {
        let fixups = &self.object.sections[section].relocations;
        let start = fixups.partition_point(|fixup| fixup.offset < range.start);
        let end = fixups.partition_point(|fixup| fixup.offset < range.end);
        &fixups[start..end]
    }

    /// K816 aligns only to powers of two, so the padding of such a section is written out.
    pub fn has_odd_alignment(&self, section: SectionId) -> bool {
        !self.object.sections[section].header.align.max(1).is_power_of_two()
    }

    /// Whether some bytes are only reserved, and have no contents.
    fn is_gap(&self, section: SectionId, range: &Range<u32>) -> bool {
        let gaps = &self.object.sections[section].gaps;
        let first_after = gaps.partition_point(|gap| gap.end <= range.start);
        gaps.get(first_after).is_some_and(|gap| gap.start <= range.start && range.end <= gap.end)
    }

    fn kind(&self, line: &Line, section: SectionId, range: &Range<u32>) -> Kind {
        let bytes = self.bytes(section, range);
        let is_instruction = line.words.first().is_some_and(|word| word.class == Class::Instruction);
        if is_instruction && let Some(form) = decode(bytes) {
            return Kind::Instruction(form);
        }
        let is_gap = self.is_gap(section, range);
        let is_plain_padding = range.is_empty() || (is_gap && !self.has_odd_alignment(section));
        if line.directive() == "align" && is_plain_padding {
            Kind::Align
        } else if is_gap || bytes.is_empty() {
            Kind::Reserve
        } else {
            Kind::Data
        }
    }

    /// The label at or before an offset, which is made if there is none, and the distance from it.
    pub fn label_near(&mut self, section: SectionId, offset: i64, fresh: impl FnOnce(&str) -> String) -> (usize, i64) {
        let size = self.object.sections[section].size;
        let inside = offset.clamp(0, size.into()) as u32;
        let start = self.starts.range((section, 0)..=(section, inside)).next_back().map_or(0, |(&(_, start), _)| start);
        let at = if inside == size { size } else { start };
        let labels = self.labels_at.entry((section, at)).or_default();
        if labels.is_empty() {
            labels.push(self.labels.len());
            self.labels.push(Label {
                section,
                global: fresh("label"),
                local: "label".into(),
                is_minor: true,
                is_entry: false,
            });
        }
        (labels[0], offset - i64::from(at))
    }
}
