//! An `extern` declaration for each symbol that modules share.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use wes_core::Files;

use super::debug_file::{DebugFile, Record, SourceLine};
use super::{Binding, declare};
use crate::{import_line, import_path};

/// How many lines on each side of a routine's first are searched for width directives.
const NEARBY_LINES: usize = 3;
/// A label's data starts on its own line or the next.
const DATA_LINES: usize = 2;

/// What tells a routine from a variable, gathered once for all symbols.
struct Clues {
    /// The symbols that name a `.proc`.
    procedures: HashSet<i64>,
    /// The segment and offset at which each run of data starts. Data has a type, and instructions have none.
    data_starts: HashSet<(i64, i64)>,
}

fn without_comment(line: &str) -> &str {
    line.split(';').next().unwrap_or_default()
}

fn is_one_of(word: &str, choices: &[&str]) -> bool {
    choices.iter().any(|choice| word.eq_ignore_ascii_case(choice))
}

fn calls_or_jumps(SourceLine { lines, index }: SourceLine) -> bool {
    let mut words = without_comment(&lines[index]).split([' ', '\t', ':']);
    words.any(|word| is_one_of(word, &["jsr", "jsl", "jmp", "jml"]))
}

/// Whether a label is followed by data that the debug file gives no type.
fn starts_untyped_data(SourceLine { lines, index }: SourceLine) -> bool {
    lines[index..].iter().take(DATA_LINES).any(|line| line.contains(".res") || line.contains(".incbin"))
}

/// The names that a line of ca65 exports.
fn exported_by(line: &str) -> Vec<&str> {
    let mut words = without_comment(line).split([' ', '\t', ',', ':', '=']).filter(|word| !word.is_empty());
    let is_export = words.next().is_some_and(|word| is_one_of(word, &[".export", ".exportzp", ".global", ".globalzp"]));
    if is_export { words.collect() } else { Vec::new() }
}

impl DebugFile {
    /// `importer` is the module for which they are, or `None` for any.
    pub fn symbols(&self, importer: Option<i64>, binding: &Binding, files: &dyn Files) -> String {
        let clues = self.clues();
        let k816_units = self.k816_units();
        let mut imports = BTreeSet::new();
        // The declarations by module and name.
        let mut modules = BTreeMap::<i64, BTreeMap<&str, String>>::new();
        for (id, users) in self.wanted(importer, binding) {
            let Some(symbol) = self.get("sym", id) else { continue };
            let Some(module) = self.module_of(symbol) else { continue };
            if let Some(&unit) = k816_units.get(&module) {
                imports.insert(unit);
            } else {
                let declaration = self.declaration(symbol, &users, &clues);
                modules.entry(module).or_default().insert(symbol.text("name"), declaration);
            }
        }
        let mut out = String::new();
        for unit in imports {
            let _ = writeln!(out, "{}", import_line(&import_path(unit, &binding.output, files)));
        }
        for (module, declarations) in modules {
            let source = self.get("mod", module).and_then(|module| self.follow(module, "file"));
            let _ = writeln!(out, "\n// {}", source.map_or("", |file| file.text("name")));
            for (name, declaration) in declarations {
                declare(&mut out, name, &declaration);
            }
        }
        out
    }

    /// The ids of the exports to declare, each with the imports that refer to it.
    fn wanted(&self, importer: Option<i64>, binding: &Binding) -> BTreeMap<i64, Vec<&Record>> {
        let mut wanted = BTreeMap::<i64, Vec<&Record>>::new();
        for import in self.all("sym") {
            let is_wanted = importer.is_none() || self.module_of(import) == importer;
            if is_wanted && let Some(export) = import.number("exp") {
                wanted.entry(export).or_default().push(import);
            }
        }
        if binding.is_all {
            for export in self.exports_apart_from(importer) {
                wanted.entry(export).or_default();
            }
        }
        wanted
    }

    /// The ids of all exports but one module's.
    /// The debug file marks only those that are imported; the sources tell the rest.
    fn exports_apart_from(&self, excluded: Option<i64>) -> Vec<i64> {
        let imported: BTreeSet<_> = self.all("sym").filter_map(|import| import.number("exp")).collect();
        let exported = self.exports_in_sources();
        let mut ids = Vec::new();
        for symbol in self.all("sym").filter(|symbol| symbol.text("type") != "imp") {
            let Some(id) = symbol.number("id") else { continue };
            let Some(module) = self.module_of(symbol) else { continue };
            let is_outermost = self.follow(symbol, "scope").is_some_and(|scope| scope.number("parent").is_none());
            let is_exported = is_outermost && exported.contains(&(module, symbol.text("name")));
            if Some(module) != excluded && (imported.contains(&id) || is_exported) {
                ids.push(id);
            }
        }
        ids
    }

    /// Each name in an `.export` or `.global`, with each module that reads the line.
    fn exports_in_sources(&self) -> BTreeSet<(i64, &str)> {
        let mut exports = BTreeSet::new();
        for file in self.all("file") {
            let lines = self.source(file).unwrap_or_default();
            for name in lines.iter().flat_map(|line| exported_by(line)) {
                exports.extend(file.numbers("mod").map(|module| (module, name)));
            }
        }
        exports
    }

    /// The source of each module that was compiled from K816.
    fn k816_units(&self) -> HashMap<i64, &Path> {
        let mut units = HashMap::new();
        for file in self.all("file") {
            let path = Path::new(file.text("name"));
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            if is_one_of(&extension, wes_k816::EXTENSIONS) {
                for module in file.numbers("mod") {
                    units.entry(module).or_insert(path);
                }
            }
        }
        units
    }

    fn declaration(&self, symbol: &Record, users: &[&Record], clues: &Clues) -> String {
        let name = symbol.text("name");
        let (size, prefix) = match symbol.text("addrsize") {
            "zeropage" => (":byte", "dp "),
            "absolute" => (":word", ""),
            "far" | "long" => (":far", "far "),
            _ => ("", ""),
        };
        if symbol.text("type") == "equ" {
            format!("extern const {name}{size}")
        } else if self.is_code(symbol, users, clues) {
            format!("extern {prefix}func {name}{}", self.widths_near(symbol))
        } else {
            format!("extern var {prefix}{name}")
        }
    }

    fn clues(&self) -> Clues {
        let typed = self.all("span").filter(|span| !span.text("type").is_empty());
        Clues {
            procedures: self.all("scope").filter_map(|scope| scope.number("sym")).collect(),
            data_starts: typed.filter_map(|span| span.number("seg").zip(span.number("start"))).collect(),
        }
    }

    fn is_code(&self, symbol: &Record, users: &[&Record], clues: &Clues) -> bool {
        if symbol.text("addrsize") == "zeropage" {
            return false;
        }
        let is_procedure = symbol.number("id").is_some_and(|id| clues.procedures.contains(&id));
        let is_called = users.iter().chain([&symbol]).flat_map(|user| self.lines(user, "ref")).any(calls_or_jumps);
        let starts_instruction = self.position_in_output(symbol).is_some_and(|at| !clues.data_starts.contains(&at))
            && !self.lines(symbol, "def").into_iter().any(starts_untyped_data);
        is_procedure || is_called || starts_instruction
    }

    /// A symbol's segment and its offset there, if the segment is written to a file.
    fn position_in_output(&self, symbol: &Record) -> Option<(i64, i64)> {
        let segment = self.follow(symbol, "seg")?;
        if segment.text("oname").is_empty() {
            return None;
        }
        let offset = symbol.number("val")?.checked_sub(segment.number("start")?)?;
        Some((symbol.number("seg")?, offset))
    }

    /// A comment with the width directives around a routine's first line, which may or may not be what it needs.
    fn widths_near(&self, symbol: &Record) -> String {
        let mut widths = Vec::new();
        for SourceLine { lines, index } in self.lines(symbol, "def") {
            for line in lines.iter().skip(index.saturating_sub(NEARBY_LINES)).take(2 * NEARBY_LINES + 1) {
                let words = without_comment(line).split_whitespace();
                widths.extend(words.filter(|word| is_one_of(word, &[".a8", ".a16", ".i8", ".i16"])));
            }
        }
        if widths.is_empty() { String::new() } else { format!(" // nearby: {}", widths.join(" ")) }
    }
}
