//! ld65's debug file, version 2.0, which emulators read: one record to a line, numbered within its kind.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::path::Path;

use wes_core::annex::{DebugNotes, FileNote, ScopeKind, Storage, Stretch};
use wes_core::{Evaluator, Object};

use super::Ld65;
use super::config::{FileName, Kind};
use super::symbols::{GENERATED, is_module, section_of};
use crate::cc65::debug::{DebugTables, Owner, Spans, Symbol, TableBuilder};
use crate::cc65::size_name;
use crate::linker::{Definer, GlobalId, ObjectId, Program, SectionRef};

/// The kinds of record, in the order of the file.
#[derive(Clone, Copy)]
enum Record {
    Csym,
    File,
    Lib,
    Line,
    Mod,
    Seg,
    Span,
    Scope,
    Sym,
    Type,
}

const KEYWORDS: [&str; 10] = ["csym", "file", "lib", "line", "mod", "seg", "span", "scope", "sym", "type"];

/// The tables of an object that was read, or those that its source gives.
pub fn tables_of(object: &Object) -> DebugTables {
    let has_debug_info = object.annex::<DebugNotes>().is_some() || !object.lines.is_empty();
    object.annex::<DebugTables>().cloned().unwrap_or_else(|| TableBuilder::new(object, has_debug_info).finish())
}

/// The library that an object came from, if any, and its name without folders.
pub fn module_name(program: &Program, id: ObjectId) -> (Option<String>, String) {
    let path = &program.objects[id].object.path;
    match path.to_string_lossy().strip_suffix(')').and_then(|member| member.rsplit_once('(')) {
        _ if !is_module(program, id) => (None, GENERATED.into()),
        Some((library, member)) => (Some(library.into()), member.into()),
        None => (None, path.file_name().unwrap_or_default().to_string_lossy().into_owned()),
    }
}

/// The format has no escapes, so what would end the string is replaced.
fn quoted(text: &[u8]) -> String {
    format!("\"{}\"", String::from_utf8_lossy(text).replace(|part: char| part == '"' || part.is_control(), "_"))
}

fn quoted_path(path: &Path) -> String {
    quoted(path.as_os_str().as_encoded_bytes())
}

/// `,key=value`, if there is a value.
fn optional(key: &str, value: Option<impl Display>) -> String {
    value.map_or(String::new(), |value| format!(",{key}={value}"))
}

/// `,key=1+2+3`, if there are numbers.
fn list(key: &str, base: u64, numbers: &[u32]) -> String {
    let numbers: Vec<String> = numbers.iter().map(|&number| (base + u64::from(number)).to_string()).collect();
    optional(key, Some(numbers.join("+")).filter(|joined| !joined.is_empty()))
}

struct Writer<'a> {
    program: &'a mut Program,
    texts: [String; 10],
    counts: [u64; 10],
    /// The segment of each section, and its offset there.
    places: HashMap<SectionRef, (usize, i64)>,
    /// The number of the symbol record of each export.
    exports: HashMap<GlobalId, u64>,
    /// Each with the modules that use it.
    files: Vec<(FileNote, Vec<u32>)>,
    file_numbers: HashMap<FileNote, usize>,
    libraries: HashMap<String, u64>,
    types: HashMap<Vec<u8>, u64>,
    evaluator: Evaluator,
}

impl Ld65 {
    /// Call this after [`Ld65::files`]. `output` is the name of the main one.
    pub fn debug_file(&self, program: &mut Program, output: Option<&Path>) -> Vec<u8> {
        let modules = program.objects.ids().filter(|&id| is_module(program, id));
        let modules: Vec<_> = modules.map(|id| (id, tables_of(&program.objects[id].object))).collect();
        let symbols =
            modules.iter().flat_map(|(id, tables)| tables.symbols.iter().map(move |symbol| (*id, symbol.shared)));
        let export = |((id, shared), number): ((ObjectId, Option<_>), u64)| {
            let global = program.objects[id].globals[shared?]?;
            (program.globals[global].definer == Definer::Object(id, shared?)).then_some((global, number))
        };
        let places = self.segments.iter().enumerate();
        let mut writer = Writer {
            exports: symbols.zip(0..).filter_map(export).collect(),
            places: places
                .flat_map(|(number, segment)| segment.sections.iter().map(move |&(at, offset)| (at, (number, offset))))
                .collect(),
            program,
            texts: Default::default(),
            counts: [0; 10],
            files: Vec::new(),
            file_numbers: HashMap::new(),
            libraries: HashMap::new(),
            types: HashMap::new(),
            evaluator: Evaluator::default(),
        };
        for (id, tables) in modules.iter() {
            writer.module(*id, tables);
        }
        self.write_segments(&mut writer, output);
        writer.finish()
    }

    fn write_segments(&self, writer: &mut Writer, output: Option<&Path>) {
        for segment in &self.segments {
            let entry = segment.entry.map(|entry| &self.config.segments[entry]);
            let access = if entry.is_some_and(|entry| matches!(entry.kind, Kind::ReadOnly | Kind::Overwrite)) {
                "ro"
            } else {
                "rw"
            };
            let file = entry.and_then(|entry| match &self.config.areas[entry.load].file {
                FileName::Other(path) => Some(path.as_path()),
                _ => output,
            });
            let file =
                file.zip(segment.file_offset).map(|(path, offset)| format!("{},ooffs={offset}", quoted_path(path)));
            let bank = entry
                .and_then(|entry| writer.program.evaluate(super::CONFIG, self.config.areas[entry.run].bank?.0).ok());
            let name = quoted(segment.name.as_bytes());
            let start = segment.addresses.run;
            let size = segment.size;
            let width = size_name(segment.address_bytes);
            let file = optional("oname", file);
            let bank = optional("bank", bank);
            writer.add(
                Record::Seg,
                format!("name={name},start=0x{start:06X},size=0x{size:04X},addrsize={width},type={access}{file}{bank}"),
            );
        }
    }
}

impl Writer<'_> {
    /// Returns the record's number.
    fn add(&mut self, record: Record, attributes: String) -> u64 {
        let kind = record as usize;
        let id = self.counts[record as usize];
        let _ = writeln!(self.texts[kind], "{}\tid={id},{attributes}", KEYWORDS[kind]);
        self.counts[kind] += 1;
        id
    }

    fn type_number(&mut self, kind: &[u8]) -> u64 {
        self.types.get(kind).copied().unwrap_or_else(|| {
            let number = self.add(
                Record::Type,
                format!("val=\"{}\"", kind.iter().map(|byte| format!("{byte:02X}")).collect::<String>()),
            );
            *self.types.entry(kind.into()).or_insert(number)
        })
    }

    fn file_number(&mut self, file: &FileNote, module: u64) -> usize {
        let number = *self.file_numbers.entry(file.clone()).or_insert(self.files.len());
        if number == self.files.len() {
            self.files.push((file.clone(), Vec::new()));
        }
        self.files[number].1.push(module as u32);
        number
    }

    fn module(&mut self, id: ObjectId, tables: &DebugTables) {
        let bases = self.counts;
        let base = |record: Record, number: u32| bases[record as usize] + u64::from(number);
        let spans = Spans::of(tables);
        let module = base(Record::Mod, 0);
        let contents =
            |contents: &[Stretch]| list("span", base(Record::Span, 0), &spans.numbers(contents).collect::<Vec<_>>());
        let files: Vec<usize> = tables.files.iter().map(|file| self.file_number(file, module)).collect();
        let (library, name) = module_name(self.program, id);
        let library = library.map(|library| {
            let number = self
                .libraries
                .get(&library)
                .copied()
                .unwrap_or_else(|| self.add(Record::Lib, format!("name={}", quoted(library.as_bytes()))));
            *self.libraries.entry(library).or_insert(number)
        });
        self.add(
            Record::Mod,
            format!(
                "name={},file={}{}",
                quoted(name.as_bytes()),
                files.first().unwrap_or(&0),
                optional("lib", library)
            ),
        );
        for line in &tables.lines {
            let [kind, depth] = [("type", line.kind & 3), ("count", line.kind >> 2)]
                .map(|(key, value)| optional(key, Some(value).filter(|&value| value != 0)));
            self.add(
                Record::Line,
                format!(
                    "file={},line={}{kind}{depth}{}",
                    files[line.file as usize],
                    line.number,
                    contents(&line.contents)
                ),
            );
        }
        for (Stretch { section, bytes }, kind) in &spans.list {
            let (segment, offset) =
                self.places.get(&SectionRef { object: id, section: *section }).copied().unwrap_or_default();
            let kind = optional("type", (!kind.is_empty()).then(|| self.type_number(kind)));
            self.add(
                Record::Span,
                format!("seg={segment},start={},size={}{kind}", offset + i64::from(bytes.start), bytes.len()),
            );
        }
        for (scope, number) in tables.scopes.iter().zip(0..) {
            let kind = match scope.kind {
                ScopeKind::File => None,
                ScopeKind::Block => Some("scope"),
                ScopeKind::Structure => Some("struct"),
                ScopeKind::Enumeration => Some("enum"),
            };
            let name = quoted(&scope.name);
            let kind = optional("type", kind);
            let size = optional("size", scope.size.filter(|&size| size != 0));
            let parent = optional("parent", (scope.parent != number).then_some(base(Record::Scope, scope.parent)));
            let label = optional("sym", scope.label.map(|label| base(Record::Sym, label)));
            self.add(
                Record::Scope,
                format!("name={name},mod={module}{kind}{size}{parent}{label}{}", contents(&scope.contents)),
            );
        }
        for symbol in &tables.symbols {
            let owner = match symbol.owner {
                Owner::Scope(scope) => format!("scope={}", base(Record::Scope, scope)),
                Owner::Symbol(parent) => format!("parent={}", base(Record::Sym, parent)),
            };
            let name = quoted(&symbol.name);
            let width = size_name(symbol.address_bytes);
            let size = optional("size", symbol.size.filter(|&size| size != 0));
            let lines = list("def", base(Record::Line, 0), &symbol.definitions)
                + &list("ref", base(Record::Line, 0), &symbol.references);
            let meaning = self.meaning(id, symbol);
            self.add(Record::Sym, format!("name={name},addrsize={width}{size},{owner}{lines},{meaning}"));
        }
        for compiled in &tables.compiled {
            let storage = match compiled.storage {
                Storage::Automatic => "auto",
                Storage::Register => "reg",
                Storage::Static => "static",
                Storage::External => "ext",
            };
            let name = quoted(&compiled.name);
            let scope = base(Record::Scope, compiled.scope);
            let kind = self.type_number(&compiled.kind);
            let offset = optional("offs", Some(compiled.offset).filter(|&offset| offset != 0));
            let symbol = optional("sym", compiled.symbol.map(|symbol| base(Record::Sym, symbol)));
            self.add(Record::Csym, format!("name={name},scope={scope},type={kind},sc={storage}{offset}{symbol}"));
        }
    }

    /// The export that an import stands for, or a symbol's value and segment.
    fn meaning(&mut self, id: ObjectId, symbol: &Symbol) -> String {
        let linked = &self.program.objects[id];
        if let Some(import) = symbol.shared.filter(|&shared| !linked.object.symbols[shared].is_defined()) {
            return format!(
                "type=imp{}",
                optional("exp", linked.globals[import].and_then(|global| self.exports.get(&global)))
            );
        }
        let section = section_of(self.program, &mut self.evaluator, id, symbol.value);
        let segment =
            optional("seg", section.and_then(|section| self.places.get(&section)).map(|(segment, _)| segment));
        // Readers take 32 bits, also for a negative value.
        let value = self.program.evaluate(id, symbol.value).unwrap_or(0) as u32;
        format!("val=0x{value:X}{segment},type={}", if symbol.is_label { "lab" } else { "equ" })
    }

    fn finish(mut self) -> Vec<u8> {
        for (FileNote { path, size, modified }, modules) in std::mem::take(&mut self.files) {
            self.add(
                Record::File,
                format!("name={},size={size},mtime=0x{modified:08X}{}", quoted_path(&path), list("mod", 0, &modules)),
            );
        }
        let mut counts: Vec<String> =
            KEYWORDS.iter().zip(self.counts).map(|(keyword, count)| format!("{keyword}={count}")).collect();
        counts.sort();
        format!("version\tmajor=2,minor=0\ninfo\t{}\n{}", counts.join(","), self.texts.concat()).into_bytes()
    }
}
