//! Reading ld65's debug file, and the sources that it names.
//!
//! Each line is a keyword, a tab and attributes, as in `sym id=3,name="reset",scope=0,def=12+40`. An attribute may hold
//! the ids of other records, joined by `+`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use wes_core::{Fallible, Files, Place, SourceFile, error};

/// The attributes of one line of the debug file.
#[derive(Default)]
pub struct Record(HashMap<String, String>);

impl Record {
    fn parse(attributes: &str) -> Record {
        let mut is_quoted = false;
        let is_separator = |character| {
            if character == '"' {
                is_quoted = !is_quoted;
            }
            character == ',' && !is_quoted
        };
        let mut record = Record::default();
        for (key, value) in attributes.split(is_separator).filter_map(|pair| pair.split_once('=')) {
            record.0.insert(key.into(), value.trim_matches('"').into());
        }
        record
    }

    /// Empty if there is no such attribute.
    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn numbers(&self, key: &str) -> impl Iterator<Item = i64> + '_ {
        self.text(key).split('+').filter_map(|text| wes_driver::parse_number(text, 10).ok())
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.numbers(key).next()
    }
}

/// One line of a source, among its neighbours.
pub struct SourceLine<'a> {
    pub lines: &'a [String],
    pub index: usize,
}

#[derive(Default)]
pub struct DebugFile {
    /// By keyword and id.
    records: HashMap<String, BTreeMap<i64, Record>>,
    /// By the id of a file, its lines if it can still be read.
    sources: HashMap<i64, Vec<String>>,
}

impl DebugFile {
    pub fn read(file: &SourceFile, files: &dyn Files) -> Fallible<DebugFile, Place> {
        let text = String::from_utf8_lossy(&file.text);
        if !text.starts_with("version\tmajor=2,") {
            return Err(error(None, format!("{} is not a debug file of ld65", file.path.display()))
                .help("assemble with -g, and link with --dbgfile"));
        }
        let mut debug = DebugFile::default();
        for (keyword, attributes) in text.lines().filter_map(|line| line.split_once('\t')) {
            let record = Record::parse(attributes);
            let id = record.number("id").unwrap_or(0);
            debug.records.entry(keyword.to_owned()).or_default().insert(id, record);
        }
        let read_source = |record: &Record| {
            let name = Path::new(record.text("name"));
            let text = files.read(name).or_else(|_| files.read(&file.path.with_file_name(name))).ok()?;
            let lines = String::from_utf8_lossy(&text).lines().map(Into::into).collect();
            Some((record.number("id")?, lines))
        };
        debug.sources = debug.all("file").filter_map(read_source).collect();
        Ok(debug)
    }

    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &Record> {
        self.records.get(keyword).into_iter().flat_map(BTreeMap::values)
    }

    pub fn get(&self, keyword: &str, id: i64) -> Option<&Record> {
        self.records.get(keyword)?.get(&id)
    }

    /// The record that an attribute names, where the attribute is called as that record's keyword is.
    pub fn follow(&self, record: &Record, key: &str) -> Option<&Record> {
        self.get(key, record.number(key)?)
    }

    pub fn module_of(&self, symbol: &Record) -> Option<i64> {
        self.follow(symbol, "scope")?.number("mod")
    }

    /// The lines of the file that a record is for.
    pub fn source(&self, file: &Record) -> Option<&[String]> {
        Some(self.sources.get(&file.number("id")?)?)
    }

    /// The lines that a symbol's attribute `def` or `ref` names, as far as they can be read.
    pub fn lines(&self, symbol: &Record, key: &str) -> Vec<SourceLine<'_>> {
        symbol.numbers(key).filter_map(|id| self.line(id)).collect()
    }

    fn line(&self, id: i64) -> Option<SourceLine<'_>> {
        let line = self.get("line", id)?;
        let lines = self.sources.get(&line.number("file")?)?;
        let index = usize::try_from(line.number("line")?).ok()?.checked_sub(1)?;
        (index < lines.len()).then_some(SourceLine { lines, index })
    }
}
