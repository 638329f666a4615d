//! Imports and exports, and binding the names that scopes left open.

use wes_core::annex::{Declared, TableEntry};
use wes_core::{Binding, Cursor, Definition, Expr, Fallible, Kind, Name, ScopeId, Span, SymbolId, error};

use super::Reader;
use super::functions::choice;
use super::keywords::{CONSTRUCTORS, DESTRUCTORS, INTERRUPTORS, Sharing};
use super::lexer::LABEL_ASSIGN;
use super::scopes::Flag;
use super::sizes::{Size, SizeAnalyzer};

const TABLES: [(&str, u8); 3] =
    [("constructor", CONSTRUCTORS), ("destructor", DESTRUCTORS), ("interruptor", INTERRUPTORS)];
const LAST_TABLE: u8 = 6;
const DEFAULT_PRIORITY: u8 = 7;
const LAST_PRIORITY: u8 = 32;

impl Reader<'_> {
    fn shared_name(&mut self, cursor: &mut Cursor) -> Fallible<(SymbolId, Span)> {
        let token = cursor.expect_kind(Kind::NAME, "a name", &self.asm.names)?;
        self.context.symbol(&mut self.asm, &mut Cursor::new(&[token], token.span))
    }

    /// `.export`, `.import`, `.global` and their kin: `name[: size][ = value], ...`
    pub(super) fn share(&mut self, sharing: Sharing, default: Size, cursor: &mut Cursor) -> Fallible {
        loop {
            let (symbol, span) = self.shared_name(cursor)?;
            let size = self.optional_size(cursor)?.or(default);
            if sharing == Sharing::Export && matches!(cursor.kind(), Kind(b'=') | LABEL_ASSIGN) {
                self.assignment(symbol, span, cursor)?;
            }
            self.declare(symbol, sharing, size, span)?;
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    fn declare(&mut self, id: SymbolId, sharing: Sharing, size: Size, span: Span) -> Fallible {
        let assumed = size.or(self.context.scopes.segment_sizes[self.asm.current_section()]);
        let symbol = &mut self.asm.symbols[id];
        let state = self.context.scopes.state_mut(id);
        let name = self.asm.names.show(symbol.name);
        let earlier = Some(symbol.span).filter(|&earlier| earlier != span);
        let conflict =
            |what: &str, help: &str| Err(error(span, format!("`{name}` {what}")).label(earlier, "see here").help(help));
        let global_suits = "declare it with `.global`, which suits both the file that defines it and those that use it";
        let is_import = matches!(sharing, Sharing::Import | Sharing::ForcedImport);
        let takes_import_size = state.has(Flag::Import) || (is_import && state.has(Flag::Global));
        let old_size = if takes_import_size { state.size } else { state.export_size };
        let new_size = if takes_import_size { assumed } else { size.or(state.export_size) };
        if symbol.is_variable {
            return conflict("is a variable, and cannot be shared", "define it with `=`");
        } else if is_import && (symbol.is_defined() || state.has(Flag::Export)) {
            return conflict("belongs to this file, and cannot be imported", global_suits);
        } else if sharing == Sharing::Export && state.has(Flag::Import) {
            return conflict("is imported, and cannot be exported", global_suits);
        } else if old_size.or(new_size) != new_size {
            let sizes = format!("is {} here, and was declared as {}", new_size.name(), old_size.name());
            return conflict(&sizes, "give it the same address size in both places");
        }
        if is_import {
            state.size = assumed;
            if !state.has(Flag::Import) {
                symbol.span = span;
            }
            state.clear(Flag::Global);
            state.set(Flag::Import);
            symbol.is_referenced |= sharing == Sharing::ForcedImport;
        } else if sharing == Sharing::Export || symbol.is_defined() || state.has(Flag::Export) {
            state.export_size = new_size;
            state.clear(Flag::Global);
            state.set(Flag::Export);
            symbol.is_referenced |= sharing == Sharing::Export;
        } else if !state.has(Flag::Import) && !state.has(Flag::Global) {
            state.size = assumed;
            state.export_size = size;
            state.set(Flag::Global);
        }
        Ok(())
    }

    /// `.constructor name[, priority]` and its kin, and `.condes name, table[, priority]`
    pub(super) fn table_entry(&mut self, table: Option<u8>, cursor: &mut Cursor) -> Fallible {
        let (symbol, span) = self.shared_name(cursor)?;
        let table = match table {
            Some(table) => table,
            None => self.table_argument(cursor)?,
        };
        let mut priority = DEFAULT_PRIORITY;
        if cursor.eat(b',') {
            priority = self.context.bounded(&mut self.asm, cursor, "the priority", 1, LAST_PRIORITY)?;
        }
        self.declare(symbol, Sharing::Export, Size::UNKNOWN, span)?;
        let first_priority = *self.table_entries.entry((symbol, table)).or_insert(priority);
        if first_priority != priority {
            return Err(error(span, "this symbol is in that table already, with another priority")
                .help("remove one of the two lines"));
        }
        Ok(())
    }

    /// Reads `, table`, as a name or a number.
    fn table_argument(&mut self, cursor: &mut Cursor) -> Fallible<u8> {
        cursor.expect(b',', &self.asm.names)?;
        match cursor.kind() {
            Kind::NAME => choice(&self.asm, cursor, "a table", &TABLES),
            _ => self.context.bounded(&mut self.asm, cursor, "the table's number", 0, LAST_TABLE),
        }
    }

    /// Makes each name that its scope never defined an alias of the one outside, or an import, or an error.
    pub(super) fn bind_names(&mut self) {
        let mut bindings = Vec::new();
        for id in self.asm.symbols.all.ids() {
            if let Some(outer) = self.outer_symbol(id) {
                bindings.push((id, outer));
            }
        }
        for &(id, outer) in &bindings {
            let state = self.context.scopes.state(id);
            self.asm.symbols[outer].is_referenced = true;
            if state.has(Flag::Export) {
                let exported = self.declare(outer, Sharing::Export, state.export_size, self.asm.symbols[id].span);
                self.asm.diagnostics.check(exported);
            }
            // An alias has no name, which keeps it out of lists of symbols. Its scope still finds it.
            let alias = &mut self.asm.symbols[id];
            alias.definition = Definition::Expr(Expr::symbol(outer));
            alias.name = Name::default();
            *self.context.scopes.state_mut(id) = Default::default();
        }
        let bound = |id: SymbolId| match bindings.binary_search_by_key(&id, |&(inner, _)| inner) {
            Ok(index) => bindings[index].1,
            Err(_) => id,
        };
        for (id, _) in &mut self.context.notes.references {
            *id = bound(*id);
        }
        for (&(id, table), &priority) in &self.table_entries {
            self.context.requests.table_entries.push(TableEntry { symbol: bound(id), table, priority });
        }
        for id in self.asm.symbols.all.ids() {
            self.settle_binding(id);
        }
    }

    /// The symbol that a name means if its own scope used it and never defined it.
    fn outer_symbol(&mut self, id: SymbolId) -> Option<SymbolId> {
        let scopes = &self.context.scopes;
        let symbols = &mut self.asm.symbols;
        let name = symbols[id].name;
        let span = symbols[id].span;
        if symbols[id].scope == ScopeId::GLOBAL
            || !symbols[id].is_referenced
            || scopes.is_declared(symbols, id)
            || scopes.state(id).has(Flag::Pinned)
        {
            return None;
        }
        if let Some(outer) = scopes.outer_meaning(symbols, id) {
            return Some(outer);
        }
        if self.imports_automatically && !scopes.state(id).has(Flag::Export) {
            return Some(symbols.mention(ScopeId::GLOBAL, name, span));
        }
        None
    }

    /// Decides whether a symbol is imported or exported, and the address size that the object gives it.
    fn settle_binding(&mut self, id: SymbolId) {
        let mut state = self.context.scopes.state(id);
        let symbol = &self.asm.symbols[id];
        let mut size = state.size;
        let is_size_wanted = state.has(Flag::Export) || state.has(Flag::Guessed) || self.context.wants_debug_info;
        match symbol.definition {
            Definition::Undefined if state.has(Flag::Export) => {
                let message = format!("`{}` is exported, but never defined", self.asm.names.show(symbol.name));
                let undefined = error(symbol.span, message).suggest(self.asm.symbols.similar(id, &self.asm.names));
                self.asm.diagnostics.push(undefined.help("define it, or remove it from the exports"));
                self.asm.symbols[id].definition = Definition::Expr(Expr::number(0));
            }
            Definition::Undefined => {
                let is_automatic =
                    self.imports_automatically && symbol.is_referenced && symbol.scope == ScopeId::GLOBAL;
                let code_size = if self.context.settings.far_code { Size::FAR } else { Size::ABSOLUTE };
                size = size.or(code_size);
                if is_automatic || state.has(Flag::Global) {
                    state.size = size;
                    state.set(Flag::Import);
                    *self.context.scopes.state_mut(id) = state;
                }
            }
            Definition::Expr(expr) if size == Size::UNKNOWN && symbol.name != Name::default() && is_size_wanted => {
                size = SizeAnalyzer::new(&self.asm, &self.context.scopes).analyze(expr).size;
            }
            _ => {}
        }
        let symbol = &mut self.asm.symbols[id];
        if state.has(Flag::Import) || state.has(Flag::Export) {
            symbol.binding = Binding::Global;
        }
        let shared_size = if state.has(Flag::Export) { state.export_size.or(size) } else { size };
        symbol.attributes = Declared { address_bytes: shared_size.0, is_label: state.has(Flag::Label) }.attributes();
        if size > shared_size && size != Size::LONG {
            let name = self.asm.names.show(symbol.name);
            let narrowed =
                error(symbol.span, format!("`{name}` is {}, but is exported as {}", size.name(), shared_size.name()));
            self.asm.diagnostics.push(narrowed.help("files that import it will cut its address short").warning());
        }
    }
}
