//! Notes for a debugger: the extents of scopes, and what a compiler says through `.dbg`.

use std::path::PathBuf;

use wes_core::annex::{CompiledLine, CompiledSymbol, FileNote, ScopeKind, ScopeNote, Storage};
use wes_core::{Cursor, Fallible, Kind, ScopeId, error};

use super::Reader;
use super::functions::{choice, string};
use super::scopes::Flag;
use super::segments::Mark;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Subject {
    File,
    Line,
    Function,
    Variable,
}

const SUBJECTS: [(&str, Subject); 4] =
    [("file", Subject::File), ("line", Subject::Line), ("func", Subject::Function), ("sym", Subject::Variable)];

const STORAGE: [(&str, Storage); 4] = [
    ("auto", Storage::Automatic),
    ("extern", Storage::External),
    ("register", Storage::Register),
    ("static", Storage::Static),
];

/// A `.dbg line` whose code has not ended yet.
pub struct OpenLine {
    file: usize,
    line: u32,
    start: Mark,
}

impl Reader<'_> {
    /// `.debuginfo`
    pub(super) fn set_debug_info(&mut self, is_on: bool) {
        self.context.wants_debug_info = is_on;
        if is_on {
            self.asm.start_recording_lines();
        }
    }

    /// Lists a file, unless it is listed, and gives its number.
    pub(super) fn note_file(&mut self, file: FileNote) -> usize {
        let files = &mut self.context.notes.files;
        *self.file_numbers.entry(file.path.clone()).or_insert_with(|| {
            files.push(file);
            files.len() - 1
        })
    }

    /// Ends the current scope, whose `.sizeof` is `size`.
    pub(super) fn close_scope(&mut self, size: Option<u32>) {
        let id = self.context.scopes.current;
        if let Some(block) = self.context.scopes.block(id) {
            let contents =
                if self.context.wants_debug_info { self.segments.since(&self.asm, block.start) } else { Vec::new() };
            self.context.notes.scopes.push(ScopeNote { id, kind: block.kind, label: block.label, size, contents });
        }
        self.context.scopes.close(&self.asm, size);
    }

    /// `.dbg subject, ...`
    pub(super) fn debug_directive(&mut self, cursor: &mut Cursor) -> Fallible {
        let subject = choice(&self.asm, cursor, "a kind of debug information", &SUBJECTS)?;
        if subject == Subject::Line {
            self.end_compiled_line();
            if cursor.at_end() {
                return Ok(());
            }
        }
        let name = self.next_string(cursor)?;
        let path = || PathBuf::from(String::from_utf8_lossy(&name).into_owned());
        match subject {
            Subject::File => {
                let size = self.next_number(cursor)? as u32;
                let modified = self.next_number(cursor)? as u32;
                self.note_file(FileNote { path: path(), size, modified });
            }
            Subject::Line => {
                let file = self.note_file(FileNote { path: path(), size: 0, modified: 0 });
                cursor.expect(b',', &self.asm.names)?;
                let line = self.context.bounded(&mut self.asm, cursor, "the line", 0, u32::MAX)?;
                self.compiled_line = Some(OpenLine { file, line, start: self.segments.mark(&self.asm) });
            }
            Subject::Function | Subject::Variable => self.compiled_symbol(name, subject, cursor)?,
        }
        Ok(())
    }

    fn next_string(&mut self, cursor: &mut Cursor) -> Fallible<Vec<u8>> {
        cursor.expect(b',', &self.asm.names)?;
        string(&self.asm, cursor).map(Vec::from)
    }

    fn next_number(&mut self, cursor: &mut Cursor) -> Fallible<i64> {
        cursor.expect(b',', &self.asm.names)?;
        Ok(self.context.constant(&mut self.asm, cursor)?.0)
    }

    fn end_compiled_line(&mut self) {
        if let Some(OpenLine { file, line, start }) = self.compiled_line.take() {
            self.context.notes.compiled_lines.push(CompiledLine {
                file,
                line,
                contents: self.segments.since(&self.asm, start),
            });
        }
    }

    /// `, "type", storage[, "symbol"][, offset]`
    fn compiled_symbol(&mut self, name: Vec<u8>, subject: Subject, cursor: &mut Cursor) -> Fallible {
        let digits = self.next_string(cursor)?;
        let kind = digits.chunks(2).map(hexadecimal_byte).collect::<Option<_>>();
        let kind = kind.ok_or_else(|| error(cursor.previous(), "a type is pairs of hexadecimal digits"))?;
        cursor.expect(b',', &self.asm.names)?;
        let storage = choice(&self.asm, cursor, "a storage class", &STORAGE)?;
        let mut symbol_name = None;
        if storage != Storage::Automatic {
            cursor.expect(b',', &self.asm.names)?;
            symbol_name =
                Some(cursor.expect_kind(Kind::STRING, "a symbol's name in double quotes", &self.asm.names)?.name());
        }
        let offset = if matches!(storage, Storage::Automatic | Storage::Register) {
            self.next_number(cursor)? as i32
        } else {
            0
        };
        let scope = self.context.scopes.current;
        let is_function = subject == Subject::Function;
        let mut symbol = None;
        if is_function && let Some(block) = self.context.scopes.block(scope) {
            symbol = block.label;
        }
        let compiled = CompiledSymbol { name, is_function, storage, kind, symbol, offset, scope };
        self.compiled_symbols.push((compiled, symbol_name));
        Ok(())
    }

    /// Completes the notes, once every name is bound.
    pub(super) fn finish_notes(&mut self) {
        self.end_compiled_line();
        let contents = self.segments.since(&self.asm, Mark::default());
        let size = contents.first().map(|first| first.bytes.len() as u32);
        let notes = &mut self.context.notes;
        let scopes = &mut self.context.scopes;
        let symbols = &self.asm.symbols;
        notes.scopes.push(ScopeNote { id: ScopeId::GLOBAL, kind: ScopeKind::File, label: None, size, contents });
        notes.scopes.sort_by_key(|scope| scope.id);
        notes.local_owners = scopes.cheap_ranges.iter().filter_map(|range| Some((range.scope, range.owner?))).collect();
        notes.sizes = symbols
            .all
            .ids()
            .filter(|&id| scopes.state(id).has(Flag::Measured))
            .map(|id| (id, scopes.state(id).extent))
            .collect();
        for (mut compiled, name) in self.compiled_symbols.drain(..) {
            if compiled.symbol.is_none()
                && let Some(name) = name
            {
                // An alias has lost its name by now, so this passes over it.
                compiled.symbol = scopes.find_outward(symbols, compiled.scope, name, |id| symbols[id].name == name);
            }
            notes.compiled_symbols.push(compiled);
        }
    }
}

fn hexadecimal_byte(digits: &[u8]) -> Option<u8> {
    if digits.len() != 2 {
        return None;
    }
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
