//! Writing a unit's sections, with the original's comments and declarations between them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::SectionId;

use super::declarations::{Declarations, Remnant, plain_name};
use super::draft::{Draft, Lost};
use super::inlines::InlineUse;
use super::module::{Kind, Module, key};
use super::sections::Called;
use super::structure::Structure;
use super::text::with_comment;
use crate::import_line;

/// The input's number in [`Module::files`].
const INPUT: usize = 0;
/// A line number past the end of any file.
const END_OF_FILE: u32 = u32::MAX;

/// Where the writer is. A declaration cannot be inside a section.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nesting {
    TopLevel,
    InSection,
}

/// How a section ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// With its last statement, and a brace.
    Written,
    /// With a brace alone, since the compiler adds a func's last return.
    ImpliedReturn,
}

pub struct Writer<'w, 'a> {
    module: &'w Module<'a>,
    declarations: &'w Declarations,
    draft: Draft,
    /// By the number of a label.
    names: &'w [String],
    segment: String,
    follows_var: bool,
    /// For each file, how many of its lines have been dealt with.
    listed: Vec<u32>,
    /// Declarations from inside a section, which go after it.
    waiting: Vec<String>,
    /// By their first statements.
    inline_uses: HashMap<usize, &'w InlineUse>,
    /// By the first statement of the first use of each inline.
    definitions: BTreeMap<usize, &'w str>,
    called: Called,
}

impl<'w, 'a> Writer<'w, 'a> {
    pub fn new(
        module: &'w Module<'a>,
        declarations: &'w Declarations,
        draft: Draft,
        names: &'w [String],
        called: Called,
    ) -> Self {
        let definitions =
            module.inlines.iter().map(|inline| (inline.uses[0].statements.start, &*inline.definition)).collect();
        Writer {
            module,
            declarations,
            draft,
            names,
            segment: "CODE".into(),
            follows_var: false,
            listed: vec![0; module.files.len()],
            waiting: Vec::new(),
            inline_uses: module.inline_uses(),
            definitions,
            called,
        }
    }

    /// Writes the imports, the externs, and the declarations of each included file that has no unit of its own.
    pub fn top(&mut self, import: &dyn Fn(&Path) -> Option<PathBuf>) {
        let module = self.module;
        for path in module.files.iter().filter_map(|(path, _)| import(&key(path))) {
            self.draft.add(&import_line(&path));
        }
        for line in &module.externs {
            self.draft.add(line);
        }
        self.draft.add("");
        for (file, (path, lines)) in module.files.iter().enumerate() {
            if file == INPUT || self.declarations.has_unit(path) {
                continue;
            }
            for (number, line) in (1..).zip(lines) {
                if let Some(Remnant::Declarations(text)) = self.declarations.remnant(path, number, line) {
                    self.draft.add(&text);
                }
            }
            self.listed[file] = END_OF_FILE;
        }
    }

    /// Writes what follows the last section, which includes the labels at the ends of segments.
    pub fn finish(mut self) -> Draft {
        let module = self.module;
        self.catch_up(INPUT, END_OF_FILE, Nesting::TopLevel);
        for (&(section, _), labels) in module.labels_at.iter().filter(|(at, _)| !module.starts.contains_key(*at)) {
            self.select(section);
            for &label in labels {
                self.draft.add(&empty_block(&self.names[label]));
            }
        }
        self.draft
    }

    /// Writes the comments and declarations of a file above the line `to`.
    fn catch_up(&mut self, file: usize, to: u32, nesting: Nesting) {
        let (path, lines) = &self.module.files[file];
        let has_unit = file != INPUT && self.declarations.has_unit(path);
        let listed = self.listed[file];
        let unlisted = lines.get(listed as usize..).unwrap_or_default();
        for (number, line) in (listed.saturating_add(1)..to).zip(unlisted) {
            // A file's own unit has what remains of its code.
            if has_unit && !line.code.is_empty() {
                continue;
            }
            match self.declarations.remnant(path, number, line) {
                Some(Remnant::Declarations(text)) if nesting == Nesting::InSection => self.waiting.push(text),
                Some(remnant) => self.draft.add(&remnant.into_text()),
                None => {}
            }
        }
        self.listed[file] = listed.max(to);
    }

    /// Catches up with a statement's line. Returns the comment for that line, the first time that it is reached.
    fn reach(&mut self, index: usize, nesting: Nesting) -> Option<String> {
        let statement = &self.module.statements[index];
        let (path, number) = statement.site;
        let file = self.module.files.iter().position(|(file, _)| *file == path)?;
        if self.listed[file] >= number {
            return None;
        }
        self.catch_up(file, number, nesting);
        let line = self.module.line(statement.site)?;
        if file == INPUT
            && let Some(Remnant::Declarations(text)) = self.declarations.remnant(path, number, line)
        {
            self.waiting.push(text);
        }
        if statement.is_expanded && !self.inline_uses.contains_key(&index) {
            Some(with_comment(&format!("// {}", line.code), line.comment.as_ref()))
        } else {
            line.comment.clone()
        }
    }

    /// Writes a `segment` line, unless that segment is the present one.
    fn select(&mut self, section: SectionId) {
        let object = self.module.object;
        let name = object.names.show(object.sections[section].header.name);
        if self.segment != name {
            self.draft.add(&format!("\nsegment {name}\n"));
            self.segment = name.into_owned();
        }
    }

    pub fn section(&mut self, section: &Range<usize>, structure: &Structure) {
        let module = self.module;
        let start = section.start;
        for (&first_use, definition) in self.definitions.range(section.clone()) {
            self.draft.add_statement(definition, first_use);
        }
        let first = &module.statements[start];
        let comment = self.reach(start, Nesting::TopLevel);
        let is_var = first.kind == Kind::Reserve && !module.is_direct_page(first.section);
        if is_var && !self.follows_var {
            // A `segment` line directly above a var tells the compiler that the var is meant to be there.
            self.segment.clear();
        }
        self.follows_var = is_var;
        self.select(first.section);
        let name = self.name_section(start);
        match first.kind {
            Kind::Reserve => self.var(start, name, comment),
            Kind::Instruction(_) => {
                let ending = self.code_header(section, name, structure);
                self.body(section, structure, comment, ending);
            }
            Kind::Data | Kind::Align => {
                let header = name.map_or("data {".to_owned(), |name| format!("data {name} {{"));
                self.draft.add_header(&header, start);
                self.body(section, structure, comment, Ending::Written);
            }
        }
        for text in std::mem::take(&mut self.waiting) {
            self.draft.add(&text);
        }
    }

    /// Picks the global label that names a section, and writes an empty block for each other one at its start.
    fn name_section(&mut self, start: usize) -> Option<&'w str> {
        let first = &self.module.statements[start];
        let names = self.module.labels_of(start).iter().map(|&label| self.names[label].as_str());
        let mut globals: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
        // `main` cannot state the widths that a split is made for, and a block's name comes after its alignment.
        let is_entry_point = globals.last() == Some(&"main") && first.is_split;
        let name = if is_entry_point || first.kind == Kind::Align { None } else { globals.pop() };
        for other in globals {
            self.draft.add(&empty_block(other));
        }
        name
    }

    /// For a section that has no label, as in `game_part12`.
    fn invented_name(&self, what: &str, start: usize) -> String {
        let stem = self.module.input().file_stem().unwrap_or_default();
        format!("{}_{what}{start}", plain_name(stem.as_encoded_bytes()))
    }

    fn var(&mut self, index: usize, name: Option<&str>, comment: Option<String>) {
        let statement = &self.module.statements[index];
        let prefix = if self.module.is_direct_page(statement.section) { "dp " } else { "" };
        let name = name.map_or_else(|| self.invented_name("space", index), str::to_owned);
        let var = match statement.bytes.len() {
            0 | 1 => format!("var {prefix}{name}"),
            size => format!("var {prefix}{name}[{size}]"),
        };
        self.draft.add_statement(&with_comment(&var, comment.as_ref()), index);
        if statement.is_lost && self.draft.lost == Lost::AsError {
            self.draft.add(&self.stand_in(index));
        }
    }

    /// A section is a func if it has a name, and ends in the return that all its callers expect.
    fn code_header(&mut self, section: &Range<usize>, name: Option<&str>, structure: &Structure) -> Ending {
        let module = self.module;
        let start = section.start;
        let last = section.end - 1;
        let is_far = name.and_then(|name| self.declarations.is_far(name)).unwrap_or(module.mnemonic(last) == "rtl");
        let (its_return, wrong_callees) = if is_far { ("rtl", &self.called.near) } else { ("rts", &self.called.far) };
        let is_called_wrongly = module.labels_of(start).iter().any(|label| wrong_callees.contains(label));
        let is_func = name.is_some()
            && module.mnemonic(last) == its_return
            && !is_called_wrongly
            && !module.statements[start].is_naked;

        let far = if is_far { "far " } else { "" };
        let kind = if is_func { "func" } else { "naked" };
        let name = name.map_or_else(|| self.invented_name("part", start), str::to_owned);
        self.draft.add_header(&format!("{far}{kind} {name}{} {{", module.header_widths(section)), start);

        let is_jumped_to = !module.labels_of(last).is_empty() || structure.before.contains_key(&last);
        // The compiler adds no return directly after another.
        let would_be_added = last > start && !module.mnemonic(last - 1).starts_with("rt");
        if is_func && would_be_added && !is_jumped_to { Ending::ImpliedReturn } else { Ending::Written }
    }

    /// `comment` is that of the first statement.
    fn body(&mut self, section: &Range<usize>, structure: &Structure, mut comment: Option<String>, ending: Ending) {
        let mut index = section.start;
        let mut is_closed = false;
        while index < section.end {
            if index > section.start {
                comment = self.reach(index, Nesting::InSection);
            }
            self.braces_and_labels(index, section, structure);
            let mut next = index + 1;
            let text = if let Some(used) = self.inline_uses.get(&index) {
                next = used.statements.end;
                used.call.text(self.names)
            } else if let Some(text) = structure.instead.get(&index) {
                text.clone()
            } else if self.module.statements[index].is_lost {
                self.stand_in(index)
            } else if ending == Ending::ImpliedReturn && next == section.end {
                is_closed = true;
                "}".to_owned()
            } else {
                self.spelling(index, section)
            };
            self.draft.add_statement(&with_comment(&text, comment.as_ref()), index);
            index = next;
        }
        if !is_closed {
            self.draft.add("}");
        }
        self.draft.add("");
    }

    /// Writes what goes in front of a statement. The global labels of the first one are in the section's header.
    fn braces_and_labels(&mut self, index: usize, section: &Range<usize>, structure: &Structure) {
        let mut braces = structure.before.get(&index).cloned().unwrap_or_default();
        // Blocks close before any opens.
        braces.sort_by_key(|brace| *brace != "}");
        for brace in braces {
            self.draft.add(brace);
        }
        for label in self.module.labels_of(index).iter().filter(|label| !structure.gone.contains(label)) {
            let name = &self.names[*label];
            if index > section.start || name.starts_with('.') {
                self.draft.add(&format!("{name}:"));
            }
        }
    }

    fn spelling(&self, index: usize, section: &Range<usize>) -> String {
        // A width directly before a label would be that label's entry width.
        let is_before_label = index + 1 < section.end && !self.module.labels_of(index + 1).is_empty();
        let mut spellings = self.module.statements[index].spellings.iter();
        let first_usable = spellings.find(|spelling| !is_before_label || spelling.width().is_none());
        first_usable.map(|spelling| spelling.text(self.names)).unwrap_or_default()
    }

    /// What is written for a statement that could not be converted.
    fn stand_in(&self, index: usize) -> String {
        let statement = &self.module.statements[index];
        let size = statement.bytes.len();
        match (self.draft.lost, statement.kind) {
            (Lost::AsError, _) => format!("#error \"not converted\" // {}", statement.line.code),
            (Lost::AsFiller, Kind::Instruction(_)) => format!("nop * {size}"),
            // A value that does not start a line would be counted with the line above.
            (Lost::AsFiller, _) => format!("repeat {size} {{\n0\n}}"),
        }
    }
}

/// A data block that only gives a name to its address.
fn empty_block(name: &str) -> String {
    format!("data {name} {{ }}")
}
