//! Writing a unit's sections, with the original's comments and declarations between them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::SectionId;

use super::declarations::Declarations;
use super::module::{Kind, Module, Spelling, key};
use super::sections::{Called, Draft, Lost, Structure};
use super::text::with_comment;
use crate::import_line;

pub struct Writer<'w, 'a> {
    module: &'w Module<'a>,
    all: &'w Declarations,
    draft: Draft,
    names: Vec<String>,
    segment: String,
    follows_var: bool,
    /// For each file, how many of its lines have been dealt with.
    listed: Vec<u32>,
    /// Declarations from inside a section, which go after it.
    waiting: Vec<String>,
    /// By the first statement of each use of an inline: where that ends, and how it is written.
    calls: HashMap<usize, (usize, &'w Spelling)>,
    /// By the first statement of the first use of each inline.
    definitions: BTreeMap<usize, &'w str>,
    called: Called,
}

impl<'w, 'a> Writer<'w, 'a> {
    /// Writes the top of the unit.
    pub fn new(
        module: &'w Module<'a>,
        all: &'w Declarations,
        draft: Draft,
        names: Vec<String>,
        called: Called,
        import: &dyn Fn(&Path) -> Option<PathBuf>,
    ) -> Self {
        let definitions = module.inlines.iter().map(|inline| (inline.uses[0].0.start, &*inline.definition)).collect();
        let mut writer = Writer {
            module,
            all,
            draft,
            names,
            segment: "CODE".into(),
            follows_var: false,
            listed: vec![0; module.files.len()],
            waiting: Vec::new(),
            calls: module.inline_calls(),
            definitions,
            called,
        };
        for path in module.files.iter().filter_map(|(path, _)| import(&key(path))) {
            writer.draft.add(&import_line(&path), None);
        }
        module.externs.iter().map(String::as_str).chain([""]).for_each(|line| writer.draft.add(line, None));
        // A file that joins this unit has its declarations at the top.
        for (file, (path, lines)) in
            module.files.iter().enumerate().skip(1).filter(|(_, (path, _))| !all.has_unit(path))
        {
            let declared = (1..)
                .zip(lines)
                .filter_map(|(number, line)| all.line(path, number, line))
                .filter(|(_, is_declaration)| *is_declaration);
            declared.for_each(|(text, _)| writer.draft.add(&text, None));
            writer.listed[file] = u32::MAX;
        }
        writer
    }

    /// Writes what follows the last section.
    pub fn finish(mut self) -> Draft {
        let module = self.module;
        self.catch_up(0, u32::MAX, true);
        for (&(section, _), labels) in module.labels_at.iter().filter(|(at, _)| !module.starts.contains_key(*at)) {
            self.select(section);
            labels.iter().for_each(|&label| self.draft.add(&format!("data {} {{ }}", self.names[label]), None));
        }
        self.draft
    }

    /// Writes the comments and declarations of a file up to a line.
    fn catch_up(&mut self, file: usize, to: u32, is_top_level: bool) {
        let (path, lines) = &self.module.files[file];
        let has_unit = file > 0 && self.all.has_unit(path);
        let listed = self.listed[file];
        let unlisted = lines.get(listed as usize..).unwrap_or_default();
        for (number, line) in (listed.saturating_add(1)..to).zip(unlisted) {
            match self.all.line(path, number, line).filter(|_| !has_unit || line.code.is_empty()) {
                Some((text, true)) if !is_top_level => self.waiting.push(text),
                Some((text, _)) => self.draft.add(&text, None),
                None => {}
            }
        }
        self.listed[file] = self.listed[file].max(to);
    }

    /// Returns the comment of a statement's line, the first time that it is asked for.
    fn reach(&mut self, index: usize, is_top_level: bool) -> Option<String> {
        let statement = &self.module.statements[index];
        let (path, number) = statement.site;
        let file = self.module.files.iter().position(|(own, _)| *own == path)?;
        let is_new = self.listed[file] < number;
        self.catch_up(file, number, is_top_level);
        let line = self.module.files[file].1.get(number as usize - 1).filter(|_| is_new)?;
        if let Some((declared, true)) = self.all.line(path, number, line).filter(|_| file == 0) {
            self.waiting.push(declared);
        }
        if statement.is_expanded && !self.calls.contains_key(&index) {
            Some(with_comment(&format!("// {}", line.code), line.comment.as_ref()))
        } else {
            line.comment.clone()
        }
    }

    fn select(&mut self, section: SectionId) {
        let object = self.module.object;
        let name = object.names.show(object.sections[section].header.name);
        if self.segment != name {
            self.draft.add(&format!("\nsegment {name}\n"), None);
            self.segment = name.into_owned();
        }
    }

    pub fn section(&mut self, section: &Range<usize>, structure: &Structure) {
        let module = self.module;
        let start = section.start;
        for (&first_use, definition) in self.definitions.range(section.clone()) {
            self.draft.add(definition, Some((first_use, false)));
        }
        let first = &module.statements[start];
        let mut comment = self.reach(start, true);
        let is_var = first.kind == Kind::Reserve && !module.is_direct_page(first.section);
        if is_var && !self.follows_var {
            // A `segment` line directly above a var tells the compiler that the var is meant to be there.
            self.segment.clear();
        }
        self.follows_var = is_var;
        self.select(first.section);
        let mut globals: Vec<_> = module
            .labels_of(start)
            .iter()
            .map(|&label| self.names[label].clone())
            .filter(|name| !name.starts_with('.'))
            .collect();
        let is_entry_point = globals.last().is_some_and(|name| name == "main") && first.is_split;
        let name = if is_entry_point || first.kind == Kind::Align { None } else { globals.pop() };
        globals.iter().for_each(|other| self.draft.add(&format!("data {other} {{ }}"), None));
        let named = |what: &str| {
            name.clone().unwrap_or_else(|| {
                format!(
                    "{}_{what}{start}",
                    super::declarations::plain_name(
                        module.files[0].0.file_stem().unwrap_or_default().as_encoded_bytes()
                    )
                )
            })
        };
        let last = module.mnemonic(section.end - 1);
        let has_label_at_end =
            !module.labels_of(section.end - 1).is_empty() || structure.before.contains_key(&(section.end - 1));
        let is_far = name.as_ref().and_then(|name| self.all.is_far(name)).unwrap_or(last == "rtl");
        let wrong_callers = if is_far { &self.called.near } else { &self.called.far };
        let is_func = last == if is_far { "rtl" } else { "rts" }
            && !first.is_naked
            && name.is_some()
            && !module.labels_of(start).iter().any(|label| wrong_callers.contains(label));
        let header = match first.kind {
            Kind::Reserve => {
                let prefix = if module.is_direct_page(first.section) { "dp " } else { "" };
                let size = first.bytes.len();
                let var = format!(
                    "var {prefix}{}{}",
                    named("space"),
                    if size > 1 { format!("[{size}]") } else { String::new() }
                );
                self.draft.add(&with_comment(&var, comment.as_ref()), Some((start, false)));
                if first.is_lost && self.draft.lost == Lost::AsError {
                    self.draft.add(&self.stand_in(start), None);
                }
                return self.flush();
            }
            Kind::Instruction(_) => {
                let kind = if is_func { "func" } else { "naked" };
                let far = if is_far { "far " } else { "" };
                format!("{far}{kind} {}{} {{", named("part"), module.header_widths(section))
            }
            _ => format!("data {}{{", name.as_ref().map(|name| format!("{name} ")).unwrap_or_default()),
        };
        self.draft.add(&header, Some((start, true)));
        let mut copied_to = 0;
        for index in section.clone() {
            if index < copied_to {
                continue;
            }
            comment = if index == start { comment.take() } else { self.reach(index, false) };
            let mut words = structure.before.get(&index).cloned().unwrap_or_default();
            words.sort_by_key(|word| *word != "}");
            words.iter().for_each(|word| self.draft.add(word, None));
            for label in module.labels_of(index).iter().filter(|label| !structure.gone.contains(label)) {
                if index > start || self.names[*label].starts_with('.') {
                    self.draft.add(&format!("{}:", self.names[*label]), None);
                }
            }
            if let Some(&(end, call)) = self.calls.get(&index) {
                self.draft.add(&with_comment(&call.text(&self.names), comment.as_ref()), Some((index, false)));
                copied_to = end;
                continue;
            }
            if module.statements[index].is_lost && !structure.instead.contains_key(&index) {
                self.draft.add(&with_comment(&self.stand_in(index), comment.as_ref()), Some((index, false)));
                continue;
            }
            let spellings = &module.statements[index].spellings;
            // A width directly before a label would be that label's entry width.
            let is_before_label = index + 1 < section.end && !module.labels_of(index + 1).is_empty();
            let text = spellings
                .iter()
                .map(|spelling| spelling.text(&self.names))
                .find(|text| !(is_before_label && text.starts_with('@')));
            let text = structure.instead.get(&index).cloned().or(text).unwrap_or_default();
            if is_func
                && index + 1 == section.end
                && !has_label_at_end
                && index > start
                && !module.mnemonic(index - 1).starts_with("rt")
            {
                self.draft.add(&with_comment("}", comment.as_ref()), Some((index, false)));
                return self.end_section();
            }
            self.draft.add(&with_comment(&text, comment.as_ref()), Some((index, false)));
        }
        self.draft.add("}", None);
        self.end_section();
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

    fn end_section(&mut self) {
        self.draft.add("", None);
        self.flush();
    }

    fn flush(&mut self) {
        std::mem::take(&mut self.waiting).iter().for_each(|text| self.draft.add(text, None));
    }
}
