//! cc65's debug information for one object, which both its objects and its debug files hold.

use std::path::Path;

use hashbrown::HashMap;
use wes_core::annex::{DebugNotes, FileNote, ScopeKind, Storage, Stretch};
use wes_core::{Binding, Expr, Name, Object, ScopeId, Span, SymbolId, Via};

use super::{DebugInfo, address_bytes, is_label};

// The low bits of a line's `kind`.
pub const LINE_KIND_BITS: u32 = 2;
const ASSEMBLY_LINE: u32 = 0;
const COMPILED_LINE: u32 = 1;
const MACRO_LINE: u32 = 2;

/// The low bits of a type's first byte are its size less 1.
const TYPE_SIZE_MASK: u8 = 0x07;
/// The first byte of the type of an array whose count takes one byte. It is higher by 1 for each further byte.
const ARRAY_TYPE: u8 = 0x80;

/// Records name one another by their places in these lists.
#[derive(Clone, Default)]
pub struct DebugTables {
    pub files: Vec<FileNote>,
    pub lines: Vec<DebugLine>,
    /// The stretches that have a type.
    pub arrays: Vec<(Stretch, Vec<u8>)>,
    pub scopes: Vec<DebugScope>,
    pub symbols: Vec<DebugSymbol>,
    pub compiled: Vec<CompiledSymbol>,
}

#[derive(Clone)]
pub struct DebugLine {
    pub file: u32,
    pub number: u32,
    /// Assembly, a compiler's source or a macro's body; and above [`LINE_KIND_BITS`], the depth of macros.
    pub kind: u32,
    pub contents: Vec<Stretch>,
}

#[derive(Clone)]
pub struct DebugScope {
    pub name: Vec<u8>,
    pub kind: ScopeKind,
    pub parent: u32,
    pub size: Option<u32>,
    pub label: Option<u32>,
    pub contents: Vec<Stretch>,
}

#[derive(Clone, Copy)]
pub enum Owner {
    Scope(u32),
    /// The symbol that a cheap label follows.
    Symbol(u32),
}

#[derive(Clone)]
pub struct DebugSymbol {
    pub name: Vec<u8>,
    pub owner: Owner,
    pub value: Expr,
    pub address_bytes: u8,
    pub is_label: bool,
    pub size: Option<u32>,
    /// The object's import or export that it is.
    pub shared: Option<SymbolId>,
    pub definitions: Vec<u32>,
    pub references: Vec<u32>,
}

/// A function or variable of a compiler's source.
#[derive(Clone)]
pub struct CompiledSymbol {
    pub name: Vec<u8>,
    pub is_function: bool,
    pub storage: Storage,
    pub kind: Vec<u8>,
    pub symbol: Option<u32>,
    pub offset: i32,
    pub scope: u32,
}

/// Every stretch that the tables name, once, with its type if it has one.
pub struct Spans<'a> {
    pub list: Vec<(&'a Stretch, &'a [u8])>,
    numbers: HashMap<&'a Stretch, u32>,
}

impl<'a> Spans<'a> {
    pub fn of(tables: &'a DebugTables) -> Self {
        let typed = tables.arrays.iter().map(|(stretch, kind)| (stretch, &kind[..]));
        let plain = tables
            .lines
            .iter()
            .flat_map(|line| &line.contents)
            .chain(tables.scopes.iter().flat_map(|scope| &scope.contents));
        let likely = tables.lines.len() + tables.scopes.len();
        let mut spans = Spans { list: Vec::with_capacity(likely), numbers: HashMap::with_capacity(likely) };
        for (stretch, kind) in typed.chain(plain.map(|stretch| (stretch, &[][..]))) {
            spans.numbers.entry(stretch).or_insert_with(|| {
                spans.list.push((stretch, kind));
                spans.list.len() as u32 - 1
            });
        }
        spans
    }

    /// `contents` are among those of the tables.
    pub fn numbers(&self, contents: &[Stretch]) -> impl ExactSizeIterator<Item = u32> {
        contents.iter().map(|stretch| self.numbers.get(stretch).copied().unwrap_or(0))
    }
}

/// DebugLine numbers below this are looked up by index.
const PLAIN_LINES: u32 = 1 << 22;

/// The item at an index, for which the list grows if it must.
fn slot<T: Default>(list: &mut Vec<T>, index: u32) -> &mut T {
    if list.len() <= index as usize {
        list.resize_with(index as usize + 1, T::default);
    }
    &mut list[index as usize]
}

/// Makes the tables of an object that came from source.
pub struct TableBuilder<'a> {
    object: &'a Object,
    notes: Option<&'a DebugNotes>,
    tables: DebugTables,
    files: HashMap<&'a Path, u32>,
    /// The file that was looked up last, since hashing a path is slow.
    last_file: Option<(&'a Path, u32)>,
    /// Only with debug information must each line have one record. Without, not looking saves time.
    lines: Option<HashMap<(u32, u32, u32), u32>>,
    /// The same for the lines outside macros, by file and number, since those are met in order.
    plain_lines: Vec<Vec<Option<u32>>>,
}

impl<'a> TableBuilder<'a> {
    pub fn new(object: &'a Object, debug_info: DebugInfo) -> Self {
        let notes = object.annex::<DebugNotes>();
        let listed = notes.map_or(&[][..], |notes| &notes.files);
        let files = listed.iter().zip(0..).map(|(file, number)| (file.path.as_path(), number)).collect();
        let mut tables = DebugTables { files: listed.to_vec(), ..DebugTables::default() };
        let most = object.sections.iter().map(|section| section.relocations.len()).sum::<usize>();
        tables.lines.reserve(most + object.lines.len());
        Self {
            object,
            notes,
            tables,
            files,
            last_file: None,
            lines: if debug_info == DebugInfo::With { Some(HashMap::new()) } else { None },
            plain_lines: Vec::new(),
        }
    }

    fn has_notes(&self) -> bool {
        self.notes.is_some()
    }

    fn file(&mut self, path: &'a Path) -> u32 {
        if let Some((_, number)) = self.last_file.filter(|&(last, _)| std::ptr::eq(last, path)) {
            return number;
        }
        let number = *self.files.entry(path).or_insert_with(|| {
            self.tables.files.push(FileNote { path: path.into(), size: 0, modified: 0 });
            self.tables.files.len() as u32 - 1
        });
        self.last_file = Some((path, number));
        number
    }

    fn line(&mut self, file: u32, number: u32, kind: u32) -> u32 {
        let records = &mut self.tables.lines;
        let is_last = records.last().is_some_and(|last| (last.file, last.number, last.kind) == (file, number, kind));
        let mut add = || {
            if !is_last {
                records.push(DebugLine { file, number, kind, contents: Vec::new() });
            }
            records.len() as u32 - 1
        };
        match &mut self.lines {
            Some(_) if kind == ASSEMBLY_LINE && number < PLAIN_LINES => {
                *slot(slot(&mut self.plain_lines, file), number).get_or_insert_with(add)
            }
            Some(known) if !is_last => *known.entry((file, number, kind)).or_insert_with(add),
            _ => add(),
        }
    }

    /// The record for the line at a position, which is inside `depth` macros.
    fn line_at(&mut self, position: u32, depth: u32) -> Option<u32> {
        let (path, number) = self.object.sources.line(position)?;
        let file = self.file(path);
        let kind = if depth == 0 { ASSEMBLY_LINE } else { MACRO_LINE | depth << LINE_KIND_BITS };
        Some(self.line(file, number, kind))
    }

    fn macro_calls(&self, span: Span) -> impl Iterator<Item = Span> + use<'a> {
        self.object.sources.callers(span.start).filter(|(via, _)| *via == Via::Macro).map(|(_, call)| call)
    }

    /// The record for the line outside all macros that led to a span.
    pub fn source_line(&mut self, span: Span) -> Option<u32> {
        self.line_at(self.macro_calls(span).last().unwrap_or(span).start, 0)
    }

    /// Without debug information, the tables hold only the files and lines asked for so far.
    pub fn finish(mut self) -> DebugTables {
        self.file(&self.object.path);
        if self.lines.is_some() {
            let none = DebugNotes::default();
            let notes = self.notes.unwrap_or(&none);
            self.add_lines(notes);
            self.add_symbols(notes);
        }
        self.tables
    }

    fn add_contents(&mut self, line: u32, stretch: &Stretch) {
        let contents = &mut self.tables.lines[line as usize].contents;
        match contents.last_mut() {
            Some(last) if last.section == stretch.section && last.bytes.end == stretch.bytes.start => {
                last.bytes.end = stretch.bytes.end
            }
            _ => contents.push(stretch.clone()),
        }
    }

    fn add_lines(&mut self, notes: &DebugNotes) {
        for record in self.object.lines.iter().filter(|record| !record.bytes.is_empty()) {
            let depth = self.macro_calls(record.span).count() as u32;
            for (span, depth) in [record.span].into_iter().chain(self.macro_calls(record.span)).zip((0..=depth).rev()) {
                if let Some(line) = self.line_at(span.start, depth) {
                    self.add_contents(line, &Stretch { section: record.section, bytes: record.bytes.clone() });
                }
            }
        }
        for compiled in &notes.compiled_lines {
            let line = self.line(compiled.file as u32, compiled.line, COMPILED_LINE);
            for stretch in compiled.contents.iter() {
                self.add_contents(line, stretch);
            }
        }
        let array = |(stretch, element): &(Stretch, &[u8])| {
            // An array's type is the number of bytes in its count, that count, and the type of an element.
            let count = stretch.bytes.len() as u32 / (u32::from(element[0] & TYPE_SIZE_MASK) + 1);
            let length = count.checked_ilog2()? as usize / 8 + 1;
            Some((
                stretch.clone(),
                [&[ARRAY_TYPE + (length - 1) as u8], &count.to_le_bytes()[..length], element].concat(),
            ))
        };
        self.tables.arrays = notes.arrays.iter().filter_map(array).collect();
    }

    fn add_symbols(&mut self, notes: &DebugNotes) {
        let listed = self.object.symbols.all.ids().filter(|&id| is_listed(self.object, id)).collect();
        let numbers = RecordNumbers { symbols: listed, notes };
        for &id in &numbers.symbols {
            self.add_symbol(id, &numbers);
        }
        for &(id, span) in &notes.references {
            if let Some((symbol, line)) = numbers.symbol(id).zip(self.source_line(span)) {
                self.tables.symbols[symbol as usize].references.push(line);
            }
        }
        self.add_scopes(&numbers);
        for compiled in &notes.compiled_symbols {
            self.tables.compiled.push(CompiledSymbol {
                name: compiled.name.clone(),
                is_function: compiled.is_function,
                storage: compiled.storage,
                kind: compiled.kind.clone(),
                symbol: compiled.symbol.and_then(|symbol| numbers.symbol(symbol)),
                offset: compiled.offset,
                scope: numbers.scope(compiled.scope),
            });
        }
    }

    fn add_symbol(&mut self, id: SymbolId, numbers: &RecordNumbers) {
        let Object { symbols, names, .. } = self.object;
        let symbol = &symbols[id];
        let sizes = &numbers.notes.sizes;
        let definitions = self.source_line(symbol.span).into_iter().collect();
        self.tables.symbols.push(DebugSymbol {
            name: if self.has_notes() { names.bytes(symbol.name).into() } else { symbols.qualified_name(id, names) },
            owner: numbers.owner(symbol.scope),
            value: Expr::symbol(id),
            address_bytes: address_bytes(self.object, id),
            is_label: is_label(self.object, id),
            size: sizes.binary_search_by_key(&id, |&(id, _)| id).ok().map(|index| sizes[index].1),
            shared: (symbol.binding != Binding::Local).then_some(id),
            definitions,
            references: Vec::new(),
        });
    }

    fn add_scopes(&mut self, numbers: &RecordNumbers) {
        let Object { symbols, names, .. } = self.object;
        for scope in &numbers.notes.scopes {
            self.tables.scopes.push(DebugScope {
                name: names.bytes(symbols.scopes[scope.id].name).into(),
                kind: scope.kind,
                parent: numbers.scope(symbols.scopes[scope.id].parent),
                size: scope.size,
                label: scope.label.and_then(|label| numbers.symbol(label)),
                contents: scope.contents.clone(),
            });
        }
        if self.tables.scopes.is_empty() {
            let file = DebugScope {
                name: Vec::new(),
                kind: ScopeKind::File,
                parent: 0,
                size: None,
                label: None,
                contents: Vec::new(),
            };
            self.tables.scopes.push(file);
        }
    }
}

/// Whether a symbol is one that the source names: a definition in its last version, or an import that is used.
fn is_listed(object: &Object, id: SymbolId) -> bool {
    let symbol = &object.symbols[id];
    let is_real = if symbol.is_defined() {
        symbol.span != Span::NONE
    } else {
        symbol.binding != Binding::Local && symbol.is_referenced
    };
    is_real && symbol.name != Name::default() && (!symbol.is_variable || object.symbols.is_current(id))
}

/// Finds the records of an object's symbols and scopes.
struct RecordNumbers<'a> {
    /// The symbols that have records, in order.
    symbols: Vec<SymbolId>,
    notes: &'a DebugNotes,
}

impl RecordNumbers<'_> {
    fn symbol(&self, id: SymbolId) -> Option<u32> {
        self.symbols.binary_search(&id).ok().map(|number| number as u32)
    }

    /// A scope without a record counts as the file's.
    fn scope(&self, id: ScopeId) -> u32 {
        self.notes.scopes.binary_search_by_key(&id, |scope| scope.id).unwrap_or(0) as u32
    }

    /// What the symbols of a scope belong to.
    fn owner(&self, scope: ScopeId) -> Owner {
        let owners = &self.notes.local_owners;
        if let Ok(index) = owners.binary_search_by_key(&scope, |&(scope, _)| scope)
            && let Some(symbol) = self.symbol(owners[index].1)
        {
            return Owner::Symbol(symbol);
        }
        Owner::Scope(self.scope(scope))
    }
}
