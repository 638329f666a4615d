//! One input as the converter sees it: its statements in reading order, each with the bytes that it made.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::annex::DebugNotes;
use wes_core::outline::Class;
use wes_core::{Fixup, Object, SectionId, Span, SymbolId, Syntax, Via};
use wes_k816::isa::{Addressing, Form};

use super::text::Line;

/// A line of a file, which a macro's lines count as too.
pub type Site<'a> = (&'a Path, u32);

/// Text with labels in it, whose names depend on the sections that they end up in.
#[derive(Clone, Debug, Default)]
pub struct Spelling(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Label(usize),
}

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
    pub is_expanded: bool,
    pub line: Line,
    /// The macro parameter that an argument has replaced in the line.
    pub parameter: Option<String>,
    pub section: SectionId,
    pub bytes: Range<u32>,
    /// The most readable first. There is always one.
    pub spellings: Vec<Spelling>,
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
    /// The starts of the statements.
    pub starts: BTreeMap<(SectionId, u32), usize>,
    pub externs: Vec<String>,
    pub inlines: Vec<super::inlines::Inline<'a>>,
}

/// Without `.` and `..`, so that two ways to name an included file are one.
pub fn key(path: &Path) -> PathBuf {
    wes_core::normalize(path)
}

impl<'a> Module<'a> {
    pub fn read(object: &'a Object, syntax: &dyn Syntax) -> Module<'a> {
        let encoder = wes_isa_65816::encoder();
        let sources = &object.sources;
        let mut files: Vec<(&Path, Vec<Line>)> = Vec::new();
        for (whole, path) in
            sources.file_spans().into_iter().filter_map(|whole| Some((whole, sources.line(whole.start)?.0)))
        {
            let mut start = whole.start;
            let line = |text: &[u8]| {
                start += text.len() as u32;
                Line::read(text, Span { start: start - text.len() as u32, end: start }, syntax, &*encoder)
            };
            if files.iter().all(|(known, _)| *known != path) {
                files.push((path, sources.bytes(whole).split_inclusive(|&byte| byte == b'\n').map(line).collect()));
            }
        }
        let references = object.annex::<DebugNotes>().into_iter().flat_map(|notes| &notes.references);
        let mut module = Module {
            object,
            statements: Vec::new(),
            files,
            references: references.map(|&(symbol, span)| (span.end, object.symbols.behind_alias(symbol))).collect(),
            named: HashMap::new(),
            labels: Vec::new(),
            labels_at: BTreeMap::new(),
            starts: BTreeMap::new(),
            externs: Vec::new(),
            inlines: Vec::new(),
        };
        let headers = module.files.iter().flat_map(|(_, lines)| lines).filter(|line| line.is_macro_header());
        let macros: HashMap<_, _> = headers.map(|line| (line.words[1].text.clone(), line.words.clone())).collect();
        for record in &object.lines {
            // An `.align` binds the linker even if it needs no padding here.
            let is_aligned = object.sections[record.section].header.align > 1;
            if record.bytes.is_empty() && !is_aligned {
                continue;
            }
            let Some(site) = module.site(record.span) else { continue };
            let read = |span: Span| Line::read(sources.bytes(span), span, syntax, &*encoder);
            let mut line = read(record.span);
            let mut parameter = None;
            if record.bytes.is_empty() && line.directive() != "align" {
                continue;
            }
            let call = sources.line(record.span.start).filter(|own| *own != site).and_then(|_| module.line(site));
            if let Some((call, header)) = call.and_then(|call| Some((call, macros.get(&call.words.first()?.text)?))) {
                parameter = line.substitute(&header[2..], &call.words[1..]);
            }
            let section = record.section;
            let bytes = record.bytes.clone();
            let is_expanded = sources.callers(record.span.start).next().is_some_and(|(via, _)| via != Via::Include);
            if !bytes.is_empty() {
                module.starts.insert((section, bytes.start), module.statements.len());
            }
            let kind = module.kind(&line, section, &bytes);
            let spellings = Vec::new();
            let target = None;
            module.statements.push(Statement {
                kind,
                site,
                is_expanded,
                line,
                parameter,
                section,
                bytes,
                spellings,
                target,
                is_split: false,
                is_naked: false,
                is_unpaired: false,
                is_lost: false,
            });
        }
        module
    }

    pub fn line(&self, (path, number): Site) -> Option<&Line> {
        self.files.iter().find(|(own, _)| *own == path)?.1.get(number as usize - 1)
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
        let all = &self.object.sections[section].relocations;
        let start = all.partition_point(|fixup| fixup.offset < range.start);
        &all[start..all.partition_point(|fixup| fixup.offset < range.end)]
    }

    /// K816 aligns only to powers of two, so the padding of such a section is written out.
    pub fn has_odd_alignment(&self, section: SectionId) -> bool {
        !self.object.sections[section].header.align.max(1).is_power_of_two()
    }

    fn kind(&self, line: &Line, section: SectionId, range: &Range<u32>) -> Kind {
        let bytes = self.bytes(section, range);
        let gaps = &self.object.sections[section].gaps;
        let is_gap = gaps
            .get(gaps.partition_point(|gap| gap.end <= range.start))
            .is_some_and(|gap| gap.start <= range.start && range.end <= gap.end);
        let is_instruction = line.words.first().is_some_and(|word| word.class == Class::Instruction);
        match bytes.first().and_then(|&opcode| Form::of_opcode(opcode)).filter(|_| is_instruction) {
            Some(form) if bytes.len() == 1 + usize::from(form.size) => Kind::Instruction(form),
            Some(form)
                if bytes.len() == 3
                    && form.addressing == Addressing::Immediate
                    && form.mnemonic.immediate_axis().is_some() =>
            {
                Kind::Instruction(Form { size: 2, ..form })
            }
            Some(form) if bytes == [0, bytes[bytes.len() - 1]] => {
                Kind::Instruction(Form { addressing: Addressing::Immediate, size: 1, ..form })
            }
            _ if line.directive() == "align" && (range.is_empty() || is_gap && !self.has_odd_alignment(section)) => {
                Kind::Align
            }
            _ if is_gap || bytes.is_empty() => Kind::Reserve,
            _ => Kind::Data,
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

impl Spelling {
    pub fn of(text: impl Into<String>) -> Spelling {
        Spelling(vec![Part::Text(text.into())])
    }

    pub fn wrapped(self, before: &str, after: &str) -> Spelling {
        Spelling([vec![Part::Text(before.into())], self.0, vec![Part::Text(after.into())]].concat())
    }

    pub fn then(mut self, other: Spelling) -> Spelling {
        self.0.extend(other.0);
        self
    }

    /// Its text, if it is a width statement.
    pub fn width(&self) -> Option<&str> {
        if let [Part::Text(text)] = &self.0[..] { text.starts_with('@').then_some(text) } else { None }
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().filter_map(|part| if let Part::Label(label) = part { Some(*label) } else { None })
    }

    pub fn text(&self, names: &[String]) -> String {
        let text = |part| match part {
            &Part::Label(label) => names[label].as_str(),
            Part::Text(text) => text,
        };
        self.0.iter().map(text).collect()
    }
}
