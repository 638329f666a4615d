//! ld65's debug file, version 2.0, which emulators read: one record to a line, numbered within its kind.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::path::Path;

use wes_core::annex::{DebugNotes, FileNote, ScopeKind, Storage, Stretch};
use wes_core::{Evaluator, Object};

use super::Ld65;
use super::config::{FileName, Kind};
use super::symbols::{GENERATED, is_module, section_of};
use crate::cc65::debug::{
    CompiledSymbol, DebugLine, DebugScope, DebugSymbol, DebugTables, LINE_KIND_BITS, Owner, Spans, TableBuilder,
};
use crate::cc65::{DebugInfo, size_name};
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
    let debug_info = if has_debug_info { DebugInfo::With } else { DebugInfo::Without };
    object.annex::<DebugTables>().cloned().unwrap_or_else(|| TableBuilder::new(object, debug_info).finish())
}

pub struct ModuleName {
    /// The library that it came from.
    pub library: Option<String>,
    /// Without folders.
    pub name: String,
}

pub fn module_name(program: &Program, id: ObjectId) -> ModuleName {
    let path = &program.objects[id].object.path;
    match path.to_string_lossy().strip_suffix(')').and_then(|member| member.rsplit_once('(')) {
        _ if !is_module(program, id) => ModuleName { library: None, name: GENERATED.into() },
        Some((library, member)) => ModuleName { library: Some(library.into()), name: member.into() },
        None => ModuleName { library: None, name: path.file_name().unwrap_or_default().to_string_lossy().into_owned() },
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

/// `,key=value`, unless the value is 0.
fn unless_zero(key: &str, value: impl Into<i64>) -> String {
    match value.into() {
        0 => String::new(),
        value => format!(",{key}={value}"),
    }
}

/// `,key=1+2+3`, if there are numbers.
fn list(key: &str, base: u64, numbers: &[u32]) -> String {
    let numbers: Vec<String> = numbers.iter().map(|&number| (base + u64::from(number)).to_string()).collect();
    if numbers.is_empty() { String::new() } else { format!(",{key}={}", numbers.join("+")) }
}

struct DebugFile<'a> {
    program: &'a mut Program,
    texts: [String; KEYWORDS.len()],
    counts: [u64; KEYWORDS.len()],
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

/// The number of the symbol record of each export.
fn export_numbers(program: &Program, modules: &[(ObjectId, DebugTables)]) -> HashMap<GlobalId, u64> {
    let mut exports = HashMap::new();
    let mut number = 0;
    for (id, tables) in modules {
        for symbol in &tables.symbols {
            if let Some(shared) = symbol.shared
                && let Some(global) = program.objects[*id].globals[shared]
                && program.globals[global].definer == Definer::Object(*id, shared)
            {
                exports.insert(global, number);
            }
            number += 1;
        }
    }
    exports
}

/// The module whose records are being written.
struct Module<'a> {
    id: ObjectId,
    /// How many records of each kind come before its own.
    firsts: [u64; KEYWORDS.len()],
    spans: Spans<'a>,
    /// The number in the file of each of its files.
    files: Vec<usize>,
}

impl Module<'_> {
    /// The number in the file of one of the module's records.
    fn number(&self, record: Record, number: u32) -> u64 {
        self.firsts[record as usize] + u64::from(number)
    }

    fn list(&self, key: &str, record: Record, numbers: &[u32]) -> String {
        list(key, self.number(record, 0), numbers)
    }

    fn span_list(&self, contents: &[Stretch]) -> String {
        self.list("span", Record::Span, &self.spans.numbers(contents).collect::<Vec<_>>())
    }
}

impl Ld65 {
    /// Call this after [`Ld65::files`]. `output` is the name of the main one.
    pub fn debug_file(&self, program: &mut Program, output: Option<&Path>) -> Vec<u8> {
        let modules = program.objects.ids().filter(|&id| is_module(program, id));
        let modules: Vec<_> = modules.map(|id| (id, tables_of(&program.objects[id].object))).collect();
        let mut places = HashMap::new();
        for (number, segment) in self.segments.iter().enumerate() {
            places.extend(segment.sections.iter().map(|&(at, offset)| (at, (number, offset))));
        }
        let mut writer = DebugFile {
            exports: export_numbers(program, &modules),
            places,
            program,
            texts: Default::default(),
            counts: [0; KEYWORDS.len()],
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

    fn write_segments(&self, writer: &mut DebugFile, output: Option<&Path>) {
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
                .and_then(|entry| writer.program.evaluate(super::CONFIG, self.config.areas[entry.run].bank?.expr).ok());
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

impl DebugFile<'_> {
    /// Returns the record's number.
    fn add(&mut self, record: Record, attributes: String) -> u64 {
        let kind = record as usize;
        let id = self.counts[record as usize];
        let _ = writeln!(self.texts[kind], "{}\tid={id},{attributes}", KEYWORDS[kind]);
        self.counts[kind] += 1;
        id
    }

    fn type_number(&mut self, kind: &[u8]) -> u64 {
        if let Some(&number) = self.types.get(kind) {
            return number;
        }
        let digits: String = kind.iter().map(|byte| format!("{byte:02X}")).collect();
        let number = self.add(Record::Type, format!("val=\"{digits}\""));
        self.types.insert(kind.into(), number);
        number
    }

    fn library_number(&mut self, library: String) -> u64 {
        if let Some(&number) = self.libraries.get(&library) {
            return number;
        }
        let number = self.add(Record::Lib, format!("name={}", quoted(library.as_bytes())));
        self.libraries.insert(library, number);
        number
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
        let number = self.counts[Record::Mod as usize];
        let files = tables.files.iter().map(|file| self.file_number(file, number)).collect();
        let module = Module { id, firsts: self.counts, spans: Spans::of(tables), files };
        let ModuleName { library, name } = module_name(self.program, id);
        let name = quoted(name.as_bytes());
        let file = module.files.first().unwrap_or(&0);
        let library = optional("lib", library.map(|library| self.library_number(library)));
        self.add(Record::Mod, format!("name={name},file={file}{library}"));
        for line in &tables.lines {
            self.line(&module, line);
        }
        for (stretch, kind) in &module.spans.list {
            self.span(&module, stretch, kind);
        }
        for (scope, number) in tables.scopes.iter().zip(0..) {
            self.scope(&module, scope, number);
        }
        for symbol in &tables.symbols {
            self.symbol(&module, symbol);
        }
        for compiled in &tables.compiled {
            self.compiled_symbol(&module, compiled);
        }
    }

    fn line(&mut self, module: &Module, line: &DebugLine) {
        let file = module.files[line.file as usize];
        let kind = unless_zero("type", line.kind % (1 << LINE_KIND_BITS));
        let depth = unless_zero("count", line.kind >> LINE_KIND_BITS);
        let spans = module.span_list(&line.contents);
        self.add(Record::Line, format!("file={file},line={}{kind}{depth}{spans}", line.number));
    }

    fn span(&mut self, module: &Module, stretch: &Stretch, kind: &[u8]) {
        let section = SectionRef { object: module.id, section: stretch.section };
        let (segment, offset) = self.places.get(&section).copied().unwrap_or_default();
        let start = offset + i64::from(stretch.bytes.start);
        let kind = if kind.is_empty() { String::new() } else { format!(",type={}", self.type_number(kind)) };
        self.add(Record::Span, format!("seg={segment},start={start},size={}{kind}", stretch.bytes.len()));
    }

    fn scope(&mut self, module: &Module, scope: &DebugScope, number: u32) {
        let kind = match scope.kind {
            ScopeKind::File => "",
            ScopeKind::Block => ",type=scope",
            ScopeKind::Structure => ",type=struct",
            ScopeKind::Enumeration => ",type=enum",
        };
        let name = quoted(&scope.name);
        let owner = module.number(Record::Mod, 0);
        let size = unless_zero("size", scope.size.unwrap_or(0));
        // The outermost scope is its own parent.
        let parent = if scope.parent == number {
            String::new()
        } else {
            format!(",parent={}", module.number(Record::Scope, scope.parent))
        };
        let label = optional("sym", scope.label.map(|label| module.number(Record::Sym, label)));
        let spans = module.span_list(&scope.contents);
        self.add(Record::Scope, format!("name={name},mod={owner}{kind}{size}{parent}{label}{spans}"));
    }

    fn symbol(&mut self, module: &Module, symbol: &DebugSymbol) {
        let owner = match symbol.owner {
            Owner::Scope(scope) => format!("scope={}", module.number(Record::Scope, scope)),
            Owner::Symbol(parent) => format!("parent={}", module.number(Record::Sym, parent)),
        };
        let name = quoted(&symbol.name);
        let width = size_name(symbol.address_bytes);
        let size = unless_zero("size", symbol.size.unwrap_or(0));
        let definitions = module.list("def", Record::Line, &symbol.definitions);
        let references = module.list("ref", Record::Line, &symbol.references);
        let meaning = self.meaning(module.id, symbol);
        self.add(Record::Sym, format!("name={name},addrsize={width}{size},{owner}{definitions}{references},{meaning}"));
    }

    fn compiled_symbol(&mut self, module: &Module, compiled: &CompiledSymbol) {
        let storage = match compiled.storage {
            Storage::Automatic => "auto",
            Storage::Register => "reg",
            Storage::Static => "static",
            Storage::External => "ext",
        };
        let name = quoted(&compiled.name);
        let scope = module.number(Record::Scope, compiled.scope);
        let kind = self.type_number(&compiled.kind);
        let offset = unless_zero("offs", compiled.offset);
        let symbol = optional("sym", compiled.symbol.map(|symbol| module.number(Record::Sym, symbol)));
        self.add(Record::Csym, format!("name={name},scope={scope},type={kind},sc={storage}{offset}{symbol}"));
    }

    /// The export that an import stands for, or a symbol's value and segment.
    fn meaning(&mut self, id: ObjectId, symbol: &DebugSymbol) -> String {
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
