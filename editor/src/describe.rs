//! What to show at a cursor: a description of what is there, and the words that could go there.

use std::fmt::Write;
use std::ops::Range;

use wes_core::Cycles;
use wes_core::outline::Class;
use wes_core::text::count;

use crate::EntityKind;
use crate::index::{Address, Code, Entity, Index, IndexedFile, Spot};

/// A word that may be typed.
pub struct Completion {
    pub word: String,
    /// `None` for an instruction or a directive.
    pub kind: Option<EntityKind>,
    pub detail: String,
}

/// Source text in Markdown, where nothing in it can end the block.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

impl IndexedFile {
    /// `None` where numbers are octal.
    fn hex_prefix(&self) -> Option<&'static str> {
        let is_hexadecimal = self.target.arch.family.radix() == wes_driver::Radix::Hexadecimal;
        is_hexadecimal.then_some(self.target.frontend.hexadecimal_prefix)
    }

    /// As this syntax writes an address.
    fn number(&self, value: i64) -> String {
        let sign = if value < 0 { "-" } else { "" };
        let size = value.unsigned_abs();
        match self.hex_prefix() {
            None => format!("{sign}{size:o}"),
            Some(prefix) => format!("{sign}{prefix}{size:0digits$x}", digits = if size < 256 { 2 } else { 4 }),
        }
    }

    fn address(&self, Address { section, offset }: &Address) -> String {
        match section.as_deref() {
            None | Some("") => self.number(*offset),
            Some(section) => format!("{section} + {}", self.number(*offset)),
        }
    }

    fn describe_code(&self, Code { address, bytes, size, cycles }: &Code) -> String {
        let group = if self.hex_prefix().is_none() { 2 } else { 1 };
        let mut text = format!("{}:", self.address(address));
        for unit in bytes.chunks(group) {
            let _ = match *unit {
                [low, high] => write!(text, " {:06o}", u16::from_le_bytes([low, high])),
                _ if group == 2 => write!(text, " {:03o}", unit[0]),
                _ => write!(text, " {:02x}", unit[0]),
            };
        }
        let more = if !bytes.is_empty() && bytes.len() < *size as usize { " ..." } else { "" };
        let cycles = match *cycles {
            Cycles { least: 0, .. } => String::new(),
            Cycles { least, most } if most > least => format!(", {least} to {most} cycles"),
            Cycles { least, .. } => format!(", {}", count(least.into(), "cycle")),
        };
        format!("{text}{more}  ({}{cycles})", count((*size).into(), "byte"))
    }

    /// One line: what an entity is, and its value.
    pub fn summary(&self, entity: &Entity) -> String {
        if let Some(description) = &entity.description {
            let address = entity.value.as_ref().map(|value| self.address(value));
            let address = address.filter(|address| !description.to_ascii_lowercase().contains(address));
            return address.map_or(description.clone(), |address| format!("{description}, at {address}"));
        }
        let value = match &entity.value {
            Some(value @ Address { section: None, offset }) => format!(" = {} ({offset})", self.address(value)),
            Some(value) => format!(" = {}", self.address(value)),
            None if entity.kind != EntityKind::Unknown => String::new(),
            None if entity.is_shared => ", defined in another unit".into(),
            None => ", not defined".into(),
        };
        format!("{} {}{}{value}", entity.kind.name(), entity.prefix, entity.name)
    }
}

/// The line of a definition, and the comments right above it.
fn with_comments(file: &IndexedFile, definition: &Spot) -> String {
    let lines = &file.outline.lines;
    let last = file.line_at(definition.range.start);
    let is_comment =
        |line: usize| matches!(file.outline.pieces_of(&lines[line]), [only] if only.class == Class::Comment);
    let first = (last.saturating_sub(12)..last).rev().take_while(|&line| is_comment(line)).last().unwrap_or(last);
    let text = lines[first..=last].iter().map(|line| wes_core::text::brief(&file.text[line.range.clone()]));
    text.collect::<Vec<_>>().join("\n")
}

impl Index {
    /// Markdown about what is at a cursor, and the range that it is about.
    pub fn hover(&self, file: &IndexedFile, offset: usize) -> Option<(Range<usize>, String)> {
        let number = file.piece_at(offset)?;
        let piece = &file.outline.pieces[number];
        let mut parts = Vec::new();
        let entity = file.occurrences[number].map(|occurrence| self.entity(occurrence));
        if let Some(entity) = entity {
            parts.push(file.summary(entity));
            let definition = entity.definition.as_ref();
            parts.extend(definition.and_then(|spot| Some(with_comments(self.file(&spot.path)?, spot))));
        }
        if piece.class != Class::Comment && entity.is_none_or(|entity| entity.kind == EntityKind::Macro) {
            parts.extend(file.code.get(&file.line_at(offset)).map(|code| file.describe_code(code)));
        }
        if piece.class == Class::Instruction && entity.is_none() {
            parts.extend(file.target.arch.reference(Some(&String::from_utf8_lossy(file.word(number)))));
        }
        (!parts.is_empty()).then(|| (piece.range.clone(), parts.iter().map(|part| fenced(part)).collect()))
    }

    /// What could be typed at a cursor, and where the part that has been typed starts.
    pub fn completions(&self, file: &IndexedFile, offset: usize) -> (usize, Vec<Completion>) {
        let before = &file.text[..offset.min(file.text.len())];
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.@?".contains(byte);
        let mut start = before.len();
        while let Some(length) = before[..start]
            .ends_with(b"::")
            .then_some(2)
            .or(before[..start].last().filter(|byte| is_in_word(byte)).map(|_| 1))
        {
            start -= length;
        }
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        let pieces = &file.outline.pieces;
        let earlier = &pieces[..pieces.partition_point(|piece| piece.range.start < start)];
        let previous = earlier.last().filter(|piece| piece.range.start >= line_start);
        if previous
            .is_some_and(|piece| matches!(piece.class, Class::Comment | Class::String) && piece.range.end >= start)
            || previous.is_some_and(|piece| piece.class == Class::Comment)
        {
            return (start, Vec::new());
        }
        let is_free_form = file.target.frontend.is_free_form;
        let starts_statement = is_free_form
            || previous.is_none_or(|piece| {
                piece.class == Class::Label || matches!(file.text[piece.range.clone()], [b':' | b';'])
            });
        let keyword = |detail: &'static str| move |word: String| Completion { word, kind: None, detail: detail.into() };
        let mut words = Vec::new();
        if starts_statement && let Ok(encoder) = file.target.arch.encoder(&self.options) {
            let known = encoder.mnemonics().into_iter().filter(|name| encoder.lookup(name.as_bytes()).is_some());
            words.extend(known.map(String::from).map(keyword("instruction")));
        }
        if starts_statement || before[start..].starts_with(b".") {
            words.extend(file.target.syntax(&self.options).directives().into_iter().map(keyword("directive")));
        }
        let definitions =
            (0..earlier.len()).rev().filter_map(|piece| file.occurrences[piece]).filter(|at| at.is_definition);
        let label = definitions.map(|at| self.entity(at)).find(|entity| entity.kind == EntityKind::Label);
        let here = label.map_or(String::new(), |label| format!("{}{}::", label.prefix, label.name));
        for entity in &self.entities {
            let is_local = !entity.name.starts_with(|first: char| first.is_alphabetic() || first == '_');
            let is_in_reach = here.strip_prefix(&entity.prefix).is_some_and(|rest| {
                !is_local
                    || entity.prefix.is_empty()
                    || !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')
            });
            let word = match entity.kind {
                EntityKind::Parameter => continue,
                EntityKind::Unknown if !entity.is_shared => continue,
                kind if starts_statement && !is_free_form && kind != EntityKind::Macro => continue,
                _ if is_in_reach => entity.name.clone(),
                _ if is_local && !entity.name.starts_with('.') => continue,
                _ => format!("{}{}", entity.prefix, entity.name),
            };
            words.push(Completion { word, kind: Some(entity.kind), detail: file.summary(entity) });
        }
        words.sort_by(|left, right| left.word.cmp(&right.word));
        words.dedup_by(|left, right| left.word == right.word);
        (start, words)
    }
}
