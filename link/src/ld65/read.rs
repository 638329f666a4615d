//! Reading the blocks of a configuration, and checking each entry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wes_core::annex::Declared;
use wes_core::text::{alternatives, nearest};
use wes_core::{Definition, Evaluator, Fallible, Object, Span, error};

use super::config::{Area, Config, FileName, Kind, Position, Segment, Setting, Table};
use super::grammar::{Item, required_symbol, shared_symbol};
use crate::cc65::ABSOLUTE_BYTES;

/// What `%S` is if nothing says.
const DEFAULT_START: i64 = 0x200;
const HIGHEST_START: i64 = 0xff_ffff;
/// The tables of `CONDES` are numbered from 0.
const LAST_TABLE: i64 = 6;
/// The most areas that a message offers.
const AREAS_OFFERED: usize = 20;

#[derive(Clone, Copy)]
enum SymbolKind {
    Export,
    Weak,
    Import,
}

#[derive(Clone, Copy)]
enum FileFormat {
    Binary,
    Atari,
    O65,
}

/// The attributes of one entry, by name.
struct Attributes<'a> {
    owner: Item<'a>,
    values: Vec<(&'static str, Item<'a>)>,
}

impl<'a> Attributes<'a> {
    fn of(entry: &Item<'a>, allowed: &[&'static str]) -> Fallible<Self> {
        let (owner, attributes) = entry.split();
        let mut values = Vec::<(&str, Item)>::new();
        let choices: Vec<_> = allowed.iter().map(|&name| (name, name)).collect();
        for attribute in attributes {
            let (name, mut value) = attribute.split();
            let key = name
                .choice("an attribute of this entry", &choices)
                .map_err(|wrong| wrong.help("a `;` ends each entry"))?;
            if let Some((_, first)) = values.iter().find(|(known, _)| *known == key && key != "initad") {
                return Err(error(name.span(), format!("`{key}` is given twice"))
                    .label(first.span(), "the first value")
                    .help("remove one"));
            }
            values.extend(value.next().map(|value| (key, value)));
        }
        Ok(Self { owner, values })
    }

    fn get(&self, key: &str) -> Option<&Item<'a>> {
        self.values.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
    }

    fn require(&self, key: &str) -> Fallible<&Item<'a>> {
        self.get(key).ok_or_else(|| {
            error(self.owner.span(), format!("this entry has no `{key}`")).help(format!("add `{key} = ...`"))
        })
    }

    fn switch(&self, key: &str) -> Fallible<bool> {
        self.get(key).map_or(Ok(false), Item::switch)
    }

    /// One of `choices`, or `default` if the entry lacks the attribute. `what` names the choices in the error.
    fn choice<T: Copy>(&self, key: &str, default: T, what: &str, choices: &[(&str, T)]) -> Fallible<T> {
        self.get(key).map_or(Ok(default), |value| value.choice(what, choices))
    }

    fn name(&self, key: &str) -> Fallible<Option<String>> {
        self.get(key).map(|value| value.name().map(str::to_owned)).transpose()
    }
}

pub struct ConfigReader<'a> {
    pub config: Config,
    object: &'a mut Object,
    /// The name of the main output, if it is a file.
    output: Option<&'a Path>,
    /// `%S`, as the command line gives it.
    given_start: Option<i64>,
    /// `%S` otherwise, which `STARTADDRESS` changes.
    default_start: i64,
    areas: HashMap<String, usize>,
    segments: HashMap<String, Span>,
}

type EntryReader<'a> = fn(&mut ConfigReader<'a>, &Item) -> Fallible;

impl<'a> ConfigReader<'a> {
    pub fn new(object: &'a mut Object, output: Option<&'a Path>, start: Option<i64>) -> Self {
        Self {
            config: Config::default(),
            object,
            output,
            given_start: start,
            default_start: DEFAULT_START,
            areas: HashMap::new(),
            segments: HashMap::new(),
        }
    }

    pub fn block(&mut self, block: &Item) -> Fallible {
        let readers: [(&str, EntryReader); 6] = [
            ("MEMORY", Self::area),
            ("SEGMENTS", Self::segment),
            ("SYMBOLS", Self::symbol),
            ("FEATURES", Self::feature),
            ("FILES", Self::file),
            ("FORMATS", Self::format),
        ];
        let (name, entries) = block.split();
        let read = name.choice("a block of a configuration", &readers)?;
        for entry in entries {
            read(self, &entry)?;
        }
        Ok(())
    }

    fn setting(&mut self, value: &Item) -> Fallible<Setting> {
        let start = self.given_start.unwrap_or(self.default_start);
        Ok(Setting { expr: value.expression(self.object, start)?, span: value.span() })
    }

    fn optional(&mut self, attributes: &Attributes, key: &str) -> Fallible<Option<Setting>> {
        attributes.get(key).map(|value| self.setting(value)).transpose()
    }

    fn file_name(&self, value: &Item) -> Fallible<FileName> {
        let pieces = value.file_name()?;
        let path = match (&pieces[..], self.output) {
            ([name], _) if name.is_empty() => return Ok(FileName::Discarded),
            ([before, after], _) if before.is_empty() && after.is_empty() => return Ok(FileName::Main),
            ([name], _) => PathBuf::from(name),
            (_, Some(output)) => pieces.join(&output.to_string_lossy()).into(),
            (_, None) => {
                return Err(
                    error(value.span(), "this name is made from that of the output").help("name the output with -o")
                );
            }
        };
        Ok(if Some(path.as_path()) == self.output { FileName::Main } else { FileName::Other(path) })
    }

    fn find_area(&self, value: &Item) -> Fallible<usize> {
        self.areas.get(value.text().trim_matches('"')).copied().ok_or_else(|| {
            let names = || self.config.areas.iter().map(|area| &area.name);
            let missing = error(value.span(), format!("there is no memory area `{}`", value.text()));
            match nearest(value.text().as_bytes(), names()) {
                None if self.areas.is_empty() => missing.help("MEMORY must come before the blocks that use it"),
                None => missing.help(format!("choose {}", alternatives(names().take(AREAS_OFFERED)))),
                similar => missing.suggest(similar),
            }
        })
    }

    fn area(&mut self, entry: &Item) -> Fallible {
        let attributes =
            Attributes::of(entry, &["start", "size", "type", "file", "fill", "fillval", "define", "bank"])?;
        let name = attributes.owner.name()?.to_owned();
        let span = attributes.owner.span();
        if let Some(first) = self.areas.insert(name.clone(), self.config.areas.len()) {
            return Err(twice(&name, span, self.config.areas[first].span));
        }
        let area = Area {
            name,
            span,
            start: self.setting(attributes.require("start")?)?,
            size: self.setting(attributes.require("size")?)?,
            bank: self.optional(&attributes, "bank")?,
            fill_value: self.optional(&attributes, "fillval")?,
            file: attributes.get("file").map_or(Ok(FileName::Main), |value| self.file_name(value))?,
            is_filled: attributes.switch("fill")?,
            is_read_only: attributes.choice("type", false, "a type of memory", &[("ro", true), ("rw", false)])?,
            has_symbols: attributes.switch("define")?,
            initializer: None,
        };
        self.config.areas.push(area);
        Ok(())
    }

    fn segment(&mut self, entry: &Item) -> Fallible {
        const KINDS: [(&str, Kind); 5] = [
            ("ro", Kind::ReadOnly),
            ("rw", Kind::Writable),
            ("bss", Kind::Reserved),
            ("zp", Kind::Reserved),
            ("overwrite", Kind::Overwrite),
        ];
        let attributes = Attributes::of(
            entry,
            &["load", "run", "type", "start", "offset", "align", "align_load", "fillval", "define", "optional"],
        )?;
        let name = attributes.owner.name()?.to_owned();
        let span = attributes.owner.span();
        if let Some(first) = self.segments.insert(name.clone(), span) {
            return Err(twice(&name, span, first));
        }
        let load = self.find_area(attributes.require("load")?)?;
        let run = attributes.get("run").map_or(Ok(load), |value| self.find_area(value))?;
        let kind = attributes.choice("type", Kind::Writable, "a type of segment", &KINDS)?;
        let area = &self.config.areas[run];
        if area.is_read_only && matches!(kind, Kind::Writable | Kind::Reserved) {
            return Err(error(
                span,
                format!("segment `{name}` is writable, and memory area `{}` is read-only", area.name),
            )
            .label(area.span, "this has `type = ro`")
            .help("give the segment `type = ro`, or a `run` area in RAM"));
        }

        let segment = Segment {
            name,
            span,
            load,
            run,
            kind,
            position: self.position(&attributes)?,
            load_alignment: self.optional(&attributes, "align_load")?,
            fill_value: self.optional(&attributes, "fillval")?,
            has_symbols: attributes.switch("define")?,
            is_optional: attributes.switch("optional")?,
        };
        self.config.segments.push(segment);
        Ok(())
    }

    fn position(&mut self, attributes: &Attributes) -> Fallible<Position> {
        let boundary = self.optional(attributes, "align")?;
        let offset = self.optional(attributes, "offset")?;
        let start = self.optional(attributes, "start")?;
        match (boundary, offset, start) {
            (None, None, None) => Ok(Position::Next),
            (Some(boundary), None, None) => Ok(Position::Aligned(boundary)),
            (None, Some(offset), None) => Ok(Position::Offset(offset)),
            (None, None, Some(start)) => Ok(Position::Start(start)),
            _ => Err(error(attributes.owner.span(), "a segment can have only one of `align`, `offset` and `start`")
                .help("remove the others")),
        }
    }

    fn symbol(&mut self, entry: &Item) -> Fallible {
        const SIZES: [(&str, u8); 9] = [
            ("zp", 1),
            ("abs", 2),
            ("far", 3),
            ("long", 4),
            ("zeropage", 1),
            ("direct", 1),
            ("absolute", 2),
            ("near", 2),
            ("dword", 4),
        ];
        let attributes = Attributes::of(entry, &["type", "value", "addrsize"])?;
        let name = attributes.owner.name()?;
        let span = attributes.owner.span();
        let address_bytes = attributes.choice("addrsize", ABSOLUTE_BYTES, "an address size", &SIZES)?;
        let id = shared_symbol(self.object, name, span);
        let kinds = [("export", SymbolKind::Export), ("weak", SymbolKind::Weak), ("import", SymbolKind::Import)];
        let kind = attributes.require("type")?.choice("a type of symbol", &kinds)?;
        if let SymbolKind::Import = kind {
            if let Some(value) = attributes.get("value") {
                return Err(error(value.span(), "an import has no value").help("remove it"));
            }
            self.object.symbols[id].is_referenced = true;
            return Ok(());
        }
        let value = self.setting(attributes.require("value")?)?.expr;
        let symbol = &mut self.object.symbols[id];
        symbol.attributes = Declared { address_bytes, is_label: false }.attributes();
        if let SymbolKind::Weak = kind {
            self.config.weak.push((id, value));
        } else if symbol.is_defined() {
            return Err(twice(name, span, symbol.span));
        } else {
            symbol.definition = Definition::Expr(value);
            symbol.span = span;
        }
        Ok(())
    }

    /// A setting that is needed while the configuration is read.
    fn constant(&mut self, value: &Item, most: i64) -> Fallible<i64> {
        let expr = self.setting(value)?.expr;
        let known = Evaluator::default().evaluate(expr, &*self.object).ok().and_then(|value| value.as_absolute());
        match known {
            Some(number) if (0..=most).contains(&number) => Ok(number),
            _ => Err(error(value.span(), format!("expected a constant from 0 to {most} here"))),
        }
    }

    fn feature(&mut self, entry: &Item) -> Fallible {
        let readers: [(&str, EntryReader); 2] = [("CONDES", Self::table), ("STARTADDRESS", Self::start_address)];
        let read = entry.first_part().choice("a feature", &readers)?;
        read(self, entry)
    }

    fn start_address(&mut self, entry: &Item) -> Fallible {
        let attributes = Attributes::of(entry, &["default"])?;
        self.default_start = self.constant(attributes.require("default")?, HIGHEST_START)?;
        Ok(())
    }

    fn table(&mut self, entry: &Item) -> Fallible {
        let attributes = Attributes::of(entry, &["type", "segment", "label", "count", "order", "import"])?;
        let kind = attributes.require("type")?;
        let number = match kind.name() {
            Ok(_) => kind.choice("a type of table", &[("constructor", 0), ("destructor", 1), ("interruptor", 2)])?,
            Err(_) => self.constant(kind, LAST_TABLE)? as u8,
        };
        if self.config.tables.iter().any(|table| table.number == number) {
            return Err(error(kind.span(), "there is a table of this type already").help("remove one"));
        }
        self.config.tables.push(Table {
            number,
            segment: attributes.require("segment")?.name()?.into(),
            label: attributes.require("label")?.name()?.into(),
            count: attributes.name("count")?,
            import: attributes.name("import")?,
            is_decreasing: attributes.choice(
                "order",
                false,
                "an order",
                &[("increasing", false), ("decreasing", true)],
            )?,
        });
        Ok(())
    }

    fn file(&mut self, entry: &Item) -> Fallible {
        let attributes = Attributes::of(entry, &["format"])?;
        let name = self.file_name(&attributes.owner)?;
        if self.config.areas.iter().all(|area| area.file != name) {
            return Err(error(attributes.owner.span(), "no memory area above goes into this file")
                .help("check its name, and put MEMORY first"));
        }
        if attributes.get("format").map_or(Ok(false), is_atari)? {
            self.config.atari_files.push(name);
        }
        Ok(())
    }

    fn format(&mut self, entry: &Item) -> Fallible {
        let allowed: &[_] = if is_atari(&entry.first_part())? { &["runad", "initad"] } else { &[] };
        for (key, value) in Attributes::of(entry, allowed)?.values {
            if key == "runad" {
                self.config.entry = Some(required_symbol(self.object, value.name()?, value.span()));
            } else {
                let (area, symbol) = value.pair()?;
                let area = self.find_area(&area)?;
                self.config.areas[area].initializer = Some(required_symbol(self.object, symbol.text(), symbol.span()));
            }
        }
        Ok(())
    }
}

fn is_atari(format: &Item) -> Fallible<bool> {
    use FileFormat::*;
    match format.choice("a format", &[("bin", Binary), ("binary", Binary), ("atari", Atari), ("o65", O65)])? {
        Binary => Ok(false),
        Atari => Ok(true),
        O65 => Err(error(format.span(), "wes does not write the o65 format")
            .help("link with ld65, which takes the objects of `wes -c`")),
    }
}

fn twice(name: &str, span: Span, first: Span) -> Box<wes_core::Diagnostic> {
    error(span, format!("`{name}` is defined twice"))
        .label(first, "the first definition")
        .help("rename or remove one of them")
}
