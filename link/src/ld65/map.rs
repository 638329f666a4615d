//! ld65's map file and its file of labels for VICE, in the forms that other tools parse.

use std::collections::HashSet;
use std::fmt::Write;

use wes_core::annex::LinkRequests;
use wes_core::{IdVec, SymbolId};

use super::debug_file::{ModuleName, module_name, tables_of};
use super::{CONFIG, Ld65};
use crate::cc65::{ABSOLUTE_BYTES, address_bytes, is_label, size_name};
use crate::linker::{Definer, GlobalId, ObjectId, Program};

/// How much a map shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Normal,
    /// Also what is empty and what nothing imports.
    Verbose,
}

const SEGMENTS_RULE_WIDTH: usize = 52;

struct Export {
    name: String,
    value: i64,
    definer: Definer,
    importers: Vec<(ObjectId, SymbolId)>,
}

/// By name.
fn exports(program: &mut Program) -> Vec<Export> {
    let mut importers: IdVec<GlobalId, Vec<_>> = program.globals.iter().map(|_| Vec::new()).collect();
    for (id, linked) in program.objects.entries().rev() {
        for (symbol, import) in linked.object.symbols.all.entries() {
            if let Some(global) = linked.globals[symbol]
                && import.is_referenced
                && (!import.is_defined() || id == CONFIG)
            {
                importers[global].push((id, symbol));
            }
        }
    }
    let globals = program.globals.ids();
    let export = |id: GlobalId| {
        let value = program.global_value(id)?;
        let global = &program.globals[id];
        let name = String::from_utf8_lossy(program.names.bytes(global.name)).into_owned();
        Some(Export { name, value, definer: global.definer, importers: std::mem::take(&mut importers[id]) })
    };
    let mut exports: Vec<Export> = globals.filter_map(export).collect();
    exports.sort_by(|left, right| left.name.cmp(&right.name));
    exports
}

fn heading(out: &mut String, title: &str) {
    if !out.is_empty() {
        out.push_str("\n\n");
    }
    let _ = writeln!(out, "{title}\n{}", "-".repeat(title.len()));
}

impl Ld65 {
    pub fn map(&self, program: &mut Program, detail: Detail) -> Vec<u8> {
        let mut out = String::new();
        let mut exports = exports(program);
        heading(&mut out, "Modules list:");
        self.write_modules(&mut out, program, detail);
        heading(&mut out, "Segment list:");
        let _ =
            writeln!(out, "Name                   Start     End    Size  Align\n{}", "-".repeat(SEGMENTS_RULE_WIDTH));
        let mut segments: Vec<_> =
            self.segments.iter().filter(|segment| detail == Detail::Verbose || segment.size > 0).collect();
        segments.sort_by_key(|segment| (segment.addresses.run, &segment.name));
        for segment in segments {
            let name = &segment.name;
            let start = segment.addresses.run;
            let size = segment.size;
            let _ = writeln!(
                out,
                "{name:20}  {start:06X}  {:06X}  {size:06X}  {:05X}",
                start + (size - 1).max(0),
                segment.alignment
            );
        }
        let mut imports = String::new();
        write_imports(&mut imports, program, &exports, detail);
        heading(&mut out, "Exports list by name:");
        write_exports(&mut out, program, &exports, detail);
        exports.sort_by_key(|export| export.value);
        heading(&mut out, "Exports list by value:");
        write_exports(&mut out, program, &exports, detail);
        heading(&mut out, "Imports list:");
        (out + &imports + "\n").into_bytes()
    }

    fn write_modules(&self, out: &mut String, program: &Program, detail: Detail) {
        let mut rows: IdVec<ObjectId, Vec<_>> = program.objects.iter().map(|_| Vec::new()).collect();
        for segment in &self.segments {
            let mut end = 0;
            for &(at, offset) in &segment.sections {
                let name = &segment.name;
                let size = program.section_size(at);
                let align = program.section(at).header.align;
                if detail == Detail::Verbose || size > 0 {
                    let row = format!(
                        "    {name:17} Offs={offset:06X}  Size={size:06X}  Align={align:05X}  Fill={:04X}\n",
                        offset - end
                    );
                    rows[at.object].push((at.section, row));
                }
                end = offset + size;
            }
        }
        for id in program.objects.ids().filter(|&id| super::symbols::is_module(program, id)) {
            let _ = match module_name(program, id) {
                ModuleName { library: Some(library), name } => writeln!(out, "{library}({name}):"),
                ModuleName { library: None, name } => writeln!(out, "{name}:"),
            };
            rows[id].sort();
            out.extend(rows[id].iter().map(|(_, row)| row.as_str()));
        }
    }
}

/// Two to a line, each with four letters: referenced, label or equate, the address size, and in a table.
fn write_exports(out: &mut String, program: &Program, exports: &[Export], detail: Detail) {
    let mut listed = 0;
    for Export { name, value, definer, importers } in exports {
        // Of the linker's own symbols, all but sizes and offsets are labels.
        let mut is_address = !name.ends_with("_SIZE__") && !name.ends_with("_FILEOFFS__");
        let mut bytes = ABSOLUTE_BYTES;
        let mut is_in_table = false;
        if let Definer::Object(object, symbol) = *definer {
            let object = program.object(object);
            is_address = is_label(object, symbol);
            bytes = address_bytes(object, symbol);
            if let Some(requests) = object.annex::<LinkRequests>() {
                is_in_table = requests.table_entries.iter().any(|entry| entry.symbol == symbol);
            }
        }
        if detail == Detail::Normal && importers.is_empty() && !is_in_table {
            continue;
        }
        let used = if importers.is_empty() { ' ' } else { 'R' };
        let kind = if is_address { 'L' } else { 'E' };
        let size = size_name(bytes)[..1].to_ascii_uppercase();
        let table = if is_in_table { 'I' } else { ' ' };
        let _ = write!(out, "{name:25} {value:06X} {used}{kind}{size}{table}   ");
        listed += 1;
        if listed % 2 == 0 {
            out.push('\n');
        }
    }
    out.push('\n');
}

fn write_imports(out: &mut String, program: &Program, exports: &[Export], detail: Detail) {
    for export in exports.iter().filter(|export| detail == Detail::Verbose || !export.importers.is_empty()) {
        let definer = if let Definer::Object(object, _) = export.definer { object } else { CONFIG };
        let _ = writeln!(out, "{} ({}):", export.name, module_name(program, definer).name);
        for &(id, symbol) in &export.importers {
            let object = &program.objects[id].object;
            let place = object
                .sources
                .line(object.symbols[symbol].span.start)
                .map(|(file, line)| format!(" {}:{line}", file.display()));
            let _ = writeln!(out, "    {:25}{}", module_name(program, id).name, place.unwrap_or_default());
        }
    }
}

impl Ld65 {
    /// Every export, and then the labels of the objects that have debug information.
    pub fn labels(program: &mut Program) -> Vec<u8> {
        let mut labels: Vec<(Vec<u8>, i64)> =
            exports(program).into_iter().map(|export| (export.name.into_bytes(), export.value)).collect();
        let mut seen = HashSet::new();
        for id in program.objects.ids() {
            for symbol in tables_of(&program.objects[id].object).symbols.into_iter().filter(|symbol| symbol.is_label) {
                if let Ok(value) = program.evaluate(id, symbol.value)
                    && seen.insert((symbol.name.clone(), value))
                {
                    labels.push((symbol.name, value));
                }
            }
        }
        let mut out = String::new();
        for (name, value) in labels {
            // Anything else in a name could end the command, or start another.
            let is_plain = |at: usize, byte: u8| byte.is_ascii_alphanumeric() || at == 0 && matches!(byte, b'@' | b'?');
            let name: String = name
                .iter()
                .enumerate()
                .map(|(at, &byte)| if is_plain(at, byte) { char::from(byte) } else { '_' })
                .collect();
            let _ = writeln!(out, "al {value:06X} .{name}");
        }
        out.into_bytes()
    }
}
