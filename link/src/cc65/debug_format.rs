//! [`DebugTables`] as the tables of an object.

use wes_core::annex::{ScopeKind, Storage, Stretch};
use wes_core::{Fallible, Id, SectionId, Span, SymbolId};

use super::bytes::{Bytes, Out, Parsed};
use super::debug::{CompiledSymbol, DebugLine, DebugScope, DebugSymbol, DebugTables, Owner, Spans};
use super::read::ObjectReader;
use super::write::ObjectWriter;
use super::{LONGEST_NAME, TABLES, Table, flag, flag_if};

/// Numbered from 1.
const SCOPE_KINDS: [ScopeKind; 4] = [ScopeKind::File, ScopeKind::Block, ScopeKind::Structure, ScopeKind::Enumeration];
const SCOPE_HAS_SIZE: u32 = 1;
const SCOPE_HAS_LABEL: u32 = 2;

/// Numbered in bits 3 and 4 of the flags of a compiled symbol.
const STORAGE: [Storage; 4] = [Storage::Automatic, Storage::Register, Storage::Static, Storage::External];
const STORAGE_SHIFT: u32 = 3;
const COMPILED_IS_VARIABLE: u32 = 1;
const COMPILED_HAS_SYMBOL: u32 = 0x80;

fn has_offset(storage: Storage) -> bool {
    matches!(storage, Storage::Automatic | Storage::Register)
}

fn number_if(table: &mut Bytes, flags: u32, flag: u32) -> Parsed<Option<u32>> {
    if flags & flag == 0 { Ok(None) } else { table.number().map(Some) }
}

impl ObjectWriter<'_> {
    pub(super) fn debug_tables(&mut self, debug: &DebugTables, tables: &mut [Out; TABLES]) -> Fallible {
        let spans = Spans::of(debug);
        let out = &mut tables[Table::Files as usize];
        out.count(debug.files.len());
        for file in &debug.files {
            self.string(out, file.path.as_os_str().as_encoded_bytes());
            out.long(file.modified);
            out.number(file.size);
        }
        let out = &mut tables[Table::Lines as usize];
        out.count(debug.lines.len());
        for line in &debug.lines {
            let column = 0;
            out.fields([line.number, column, line.file, line.kind]);
            out.numbers(spans.numbers(&line.contents));
        }
        let out = &mut tables[Table::Spans as usize];
        out.count(spans.list.len());
        for (stretch, kind) in &spans.list {
            out.fields([stretch.section.0, stretch.bytes.start, stretch.bytes.len() as u32]);
            self.string(out, kind);
        }
        self.scopes(&mut tables[Table::Scopes as usize], &debug.scopes, &spans);
        let out = &mut tables[Table::DebugSymbols as usize];
        out.count(debug.symbols.len());
        for symbol in debug.symbols.iter() {
            self.debug_symbol(out, symbol)?;
        }
        out.count(debug.compiled.len());
        for compiled in debug.compiled.iter() {
            self.compiled(out, compiled);
        }
        Ok(())
    }

    fn scopes(&mut self, out: &mut Out, scopes: &[DebugScope], spans: &Spans) {
        out.count(scopes.len());
        let mut levels: Vec<u32> = Vec::new();
        for scope in scopes {
            let level = levels.get(scope.parent as usize).map_or(0, |outer| outer + 1);
            levels.push(level);
            let flags = flag_if(scope.size.is_some(), SCOPE_HAS_SIZE) | flag_if(scope.label.is_some(), SCOPE_HAS_LABEL);
            let kind = SCOPE_KINDS.iter().take_while(|&&kind| kind != scope.kind).count() as u32 + 1;
            out.fields([scope.parent, level, flags, kind]);
            self.string(out, &scope.name);
            out.fields(scope.size.into_iter().chain(scope.label));
            out.numbers(spans.numbers(&scope.contents));
        }
    }

    fn debug_symbol(&mut self, out: &mut Out, symbol: &DebugSymbol) -> Fallible {
        let number_in = |list: &[SymbolId]| list.binary_search(&symbol.shared?).ok().map(|number| number as u32);
        let import = number_in(&self.imports);
        let export = number_in(&self.exports);
        let (Owner::Scope(owner) | Owner::Symbol(owner)) = symbol.owner;
        out.number(
            flag_if(symbol.size.is_some(), flag::HAS_SIZE)
                | flag_if(self.expressions.constant(symbol.value).is_none(), flag::EXPRESSION)
                | flag_if(symbol.is_label, flag::LABEL)
                | flag_if(matches!(symbol.owner, Owner::Symbol(_)), flag::CHEAP)
                | flag_if(export.is_some(), flag::EXPORT)
                | flag_if(import.is_some(), flag::IMPORT),
        );
        out.byte(symbol.address_bytes);
        out.number(owner);
        self.string(out, &symbol.name);
        self.expressions.write_value(out, symbol.value, Span::NONE)?;
        out.fields([symbol.size, import, export].into_iter().flatten());
        out.list(&symbol.definitions);
        out.list(&symbol.references);
        Ok(())
    }

    fn compiled(&mut self, out: &mut Out, compiled: &CompiledSymbol) {
        let storage = STORAGE.iter().take_while(|&&storage| storage != compiled.storage).count() as u32;
        out.number(
            flag_if(!compiled.is_function, COMPILED_IS_VARIABLE)
                | storage << STORAGE_SHIFT
                | flag_if(compiled.symbol.is_some(), COMPILED_HAS_SYMBOL),
        );
        self.string(out, &compiled.name);
        out.fields(compiled.symbol);
        if has_offset(compiled.storage) {
            out.number(compiled.offset.cast_unsigned());
        }
        self.string(out, &compiled.kind);
        out.number(compiled.scope);
    }
}

impl ObjectReader<'_> {
    fn text(&self, table: &mut Bytes) -> Parsed<Vec<u8>> {
        table.item(&self.strings).map(|text| text[..text.len().min(LONGEST_NAME)].to_vec())
    }

    /// The numbers by which records name one another are only printed, so they are not checked.
    pub(super) fn debug_tables(&mut self) -> Parsed<DebugTables> {
        let mut arrays = self.table(Table::Spans)?.list(|table| {
            let section = SectionId::from_index(table.index(self.expressions.sections)?);
            let start = table.number()?;
            Ok((Stretch { section, bytes: start..start.saturating_add(table.number()?) }, self.text(table)?))
        })?;
        let contents = |table: &mut Bytes| table.list(|table| Ok(table.item(&arrays)?.0.clone()));
        let lines = self.table(Table::Lines)?.list(|table| {
            let number = table.number()?;
            let _column = table.number()?;
            Ok(DebugLine { number, file: table.number()?, kind: table.number()?, contents: contents(table)? })
        })?;
        let scopes = self.table(Table::Scopes)?.list(|table| {
            let parent = table.number()?;
            let _level = table.number()?;
            let flags = table.number()?;
            let kind = SCOPE_KINDS.get(table.number()?.saturating_sub(1) as usize).copied().unwrap_or(ScopeKind::Block);
            let name = self.text(table)?;
            let size = number_if(table, flags, SCOPE_HAS_SIZE)?;
            Ok(DebugScope {
                name,
                kind,
                parent,
                size,
                label: number_if(table, flags, SCOPE_HAS_LABEL)?,
                contents: contents(table)?,
            })
        })?;
        let mut table = self.table(Table::DebugSymbols)?;
        let symbols = table.list(|table| self.debug_symbol(table))?;
        let compiled = table.list(|table| self.compiled(table))?;
        arrays.retain(|(_, kind)| !kind.is_empty());
        Ok(DebugTables { files: self.files.clone(), lines, arrays, scopes, symbols, compiled })
    }

    fn debug_symbol(&mut self, table: &mut Bytes) -> Parsed<DebugSymbol> {
        let flags = table.number()?;
        let address_bytes = table.byte()?;
        let owner = table.number()?;
        let name = self.text(table)?;
        let mut value = self.value(table, flags)?;
        let size = number_if(table, flags, flag::HAS_SIZE)?;
        let mut shared = None;
        if flags & flag::IMPORT != 0 {
            let import = SymbolId::from_index(table.index(self.expressions.imports)?);
            shared = Some(import);
            value = wes_core::Expr::symbol(import);
        }
        if flags & flag::EXPORT != 0 {
            shared = Some(*table.item(&self.exports)?);
        }
        let owner = if flags & flag::CHEAP == 0 { Owner::Scope(owner) } else { Owner::Symbol(owner) };
        let definitions = table.list(Bytes::number)?;
        let references = table.list(Bytes::number)?;
        Ok(DebugSymbol {
            name,
            owner,
            value,
            address_bytes,
            is_label: flags & flag::LABEL != 0,
            size,
            shared,
            definitions,
            references,
        })
    }

    fn compiled(&self, table: &mut Bytes) -> Parsed<CompiledSymbol> {
        let flags = table.number()?;
        let name = self.text(table)?;
        let storage = STORAGE[(flags >> STORAGE_SHIFT) as usize % STORAGE.len()];
        let symbol = number_if(table, flags, COMPILED_HAS_SYMBOL)?;
        let offset = if has_offset(storage) { table.number()?.cast_signed() } else { 0 };
        let is_function = flags & COMPILED_IS_VARIABLE == 0;
        Ok(CompiledSymbol {
            name,
            is_function,
            storage,
            symbol,
            offset,
            kind: self.text(table)?,
            scope: table.number()?,
        })
    }
}
