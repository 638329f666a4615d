//! What each symbol of an input becomes in K816: an extern, a label, a const, a var or a field.

use std::collections::{HashMap, HashSet};

use wes_core::annex::{DebugNotes, Declared, ScopeKind};
use wes_core::{Base, Binding, Evaluator, Expr, ScopeId, SectionId, SymbolId, Value};
use wes_k816::isa::Addressing;
use wes_k816::sizes::{ABSOLUTE, DIRECT, FAR, MEMORY_BYTES, address_size, stated_or};

use super::declarations::{Declarations, Equate, plain_name};
use super::expressions::number;
use super::module::{Kind, Label, Module, Named, key};
use crate::size_suffix;

/// A symbol whose value is a number.
struct Constant {
    id: SymbolId,
    value: i64,
    /// The name that the linker knows it by, if it is exported.
    linked: Option<String>,
}

impl Module<'_> {
    /// The symbols that are named by the calls with one mnemonic.
    pub fn called_with(&self, call: &[u8; 3]) -> HashSet<SymbolId> {
        let mut symbols = HashSet::new();
        for statement in &self.statements {
            let Kind::Instruction(form) = statement.kind else { continue };
            if form.mnemonic.0 == *call && form.addressing == Addressing::Plain {
                symbols.extend(statement.line.words.iter().filter_map(|word| self.references.get(&word.end)));
            }
        }
        symbols
    }

    pub fn equate(&self, symbol: SymbolId) -> Option<Equate> {
        let (file, line) = self.site(self.object.symbols[symbol].span)?;
        Some(Equate { file: key(file), line, name: self.object.symbols.qualified_name(symbol, &self.object.names) })
    }

    /// The name that a symbol gets unless that is taken.
    fn wished_name(&self, symbol: SymbolId) -> String {
        plain_name(&self.object.symbols.qualified_name(symbol, &self.object.names)).replace("__", "_")
    }

    /// The offset, if a label can be there: at the start of a statement, or at the end of the section.
    fn label_offset(&self, section: SectionId, offset: i64) -> Option<u32> {
        let offset = u32::try_from(offset).ok()?;
        let is_boundary = self.starts.contains_key(&(section, offset)) || offset == self.object.sections[section].size;
        is_boundary.then_some(offset)
    }

    pub fn name_symbols(&mut self, declarations: &mut Declarations) {
        let mut constants = self.name_imports_and_labels(declarations);
        constants.sort_by_key(|constant| self.object.symbols[constant.id].span.start);
        let fields = self.name_structures(&constants, declarations);
        for constant in constants {
            if !fields.contains(&constant.id) {
                self.name_equate(constant, declarations);
            }
        }
        for (path, lines) in &self.files {
            for (number, line) in (1..).zip(lines) {
                if let Some(loss) = line.loss() {
                    declarations.note((path, number), loss);
                }
            }
        }
    }

    /// Returns the constants that should have a name, which they get afterwards, in the order of the source.
    fn name_imports_and_labels(&mut self, declarations: &mut Declarations) -> Vec<Constant> {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        let scopes = object.annex::<DebugNotes>().into_iter().flat_map(|notes| &notes.scopes);
        let procedures: HashSet<_> = scopes.filter_map(|scope| scope.label).collect();
        let used: HashSet<_> = self.references.values().copied().collect();
        let called_near = self.called_with(b"jsr");
        let mut constants = Vec::new();
        for (id, symbol) in object.symbols.all.entries() {
            let name = object.names.bytes(symbol.name);
            if name.is_empty() || object.symbols.behind_alias(id) != id {
                continue;
            }
            let Some(site) = self.site(symbol.span) else { continue };
            let linked = if symbol.binding == Binding::Local { None } else { declarations.linked_name(name) };
            if !symbol.is_defined() {
                if let Some(linked) = linked
                    && (used.contains(&id) || symbol.is_referenced)
                {
                    self.name_import(id, linked, &called_near, declarations);
                }
                continue;
            }
            let value = evaluator.evaluate(Expr::symbol(id), object);
            if let Ok(Value { base: Base::Absolute, offset: value }) = value {
                let is_expanded = object.sources.line(symbol.span.start) != Some(site);
                let is_plain_equate = !symbol.is_variable && !is_expanded && !name.starts_with(b"@");
                if linked.is_some() || is_plain_equate {
                    constants.push(Constant { id, value, linked });
                }
            } else if let Ok(Value { base: Base::Section(section), offset }) = value
                && (symbol.section.is_some() || linked.is_some())
                && let Some(offset) = self.label_offset(section, offset)
            {
                let is_entry = linked.is_some() || procedures.contains(&id);
                let is_minor = !is_entry && (symbol.scope != ScopeId::GLOBAL || name.starts_with(b"@"));
                let global = linked.unwrap_or_else(|| declarations.fresh(&self.wished_name(id)));
                let local = plain_name(name.strip_prefix(b"@").unwrap_or(name));
                self.labels_at.entry((section, offset)).or_default().push(self.labels.len());
                self.named.insert(id, Named::Label(self.labels.len()));
                self.labels.push(Label { section, global, local, is_minor, is_entry });
            } else if let Some(linked) = linked {
                declarations
                    .note(site, format!("K816 cannot export `{linked}`, which is neither a label nor a number"));
                declarations.lose_export(name);
            }
        }
        constants
    }

    fn name_import(
        &mut self,
        id: SymbolId,
        name: String,
        called_near: &HashSet<SymbolId>,
        declarations: &Declarations,
    ) {
        let declared = Declared::from_attributes(self.object.symbols[id].attributes).address_bytes;
        let declared = stated_or(declared, ABSOLUTE).min(FAR);
        let is_called_far = declarations.is_far(&name) == Some(true);
        let is_called_near = called_near.contains(&id);
        let (words, address_size) = if is_called_far && is_called_near {
            // A routine that is called both ways, as with `jsr` after `phk`, fits no `extern func`.
            ("var far", FAR)
        } else if is_called_far {
            ("far func", ABSOLUTE)
        } else {
            match declared {
                DIRECT => ("var dp", DIRECT),
                FAR => ("var far", FAR),
                _ if is_called_near => ("func", ABSOLUTE),
                _ => ("var", ABSOLUTE),
            }
        };
        self.externs.push(format!("extern {words} {name}"));
        self.named.insert(id, Named::Place(name, address_size));
    }

    /// Makes a layout of each outermost `.struct` whose members follow one another from 0. Returns those members.
    fn name_structures(&mut self, constants: &[Constant], declarations: &mut Declarations) -> HashSet<SymbolId> {
        let object = self.object;
        let mut fields = HashSet::new();
        let Some(notes) = object.annex::<DebugNotes>() else { return fields };
        let sizes: HashMap<_, _> = notes.sizes.iter().map(|&(id, size)| (id, i64::from(size))).collect();
        let mut by_scope = HashMap::<ScopeId, Vec<&Constant>>::new();
        for constant in constants.iter().filter(|constant| constant.linked.is_none()) {
            by_scope.entry(object.symbols[constant.id].scope).or_default().push(constant);
        }
        for scope in &notes.scopes {
            if scope.kind != ScopeKind::Structure || object.symbols.scopes[scope.id].parent != ScopeId::GLOBAL {
                continue;
            }
            let members = by_scope.remove(&scope.id).unwrap_or_default();
            if packed_size(&members, &sizes) == scope.size.map(i64::from)
                && let Some(first) = members.first().and_then(|first| self.equate(first.id))
            {
                // The structure itself is known by the line of its first member.
                self.name_structure(scope.id, Equate { name: Vec::new(), ..first }, &members, &sizes, declarations);
                fields.extend(members.iter().map(|member| member.id));
            }
        }
        fields
    }

    fn name_structure(
        &mut self,
        scope: ScopeId,
        whole: Equate,
        members: &[&Constant],
        sizes: &HashMap<SymbolId, i64>,
        declarations: &mut Declarations,
    ) {
        let object = self.object;
        let is_new = !declarations.equates.contains_key(&whole);
        let name = match declarations.equates.get(&whole) {
            Some((_, Named::Const(name))) => name.clone(),
            _ => declarations.fresh(&plain_name(object.names.bytes(object.symbols.scopes[scope].name))),
        };
        declarations.equates.insert(whole, (0, Named::Const(name.clone())));
        for (index, member) in members.iter().enumerate() {
            let field = plain_name(object.names.bytes(object.symbols[member.id].name));
            if is_new && let Some(equate) = self.equate(member.id) {
                let size = sizes[&member.id];
                let size = size_suffix(size).map_or_else(|| format!(":byte [{size}]"), str::to_owned);
                let opening = if index == 0 { format!("abstract var {name}[\n") } else { String::new() };
                let closing = if index + 1 == members.len() { "\n]" } else { "" };
                declarations.declare(&equate, format!("{opening}.{field} {size}{closing}"));
            }
            self.named.insert(member.id, Named::Const(format!("{name}.{field}:offsetof")));
        }
    }

    fn name_equate(&mut self, Constant { id, value, linked }: Constant, declarations: &mut Declarations) {
        let Some(equate) = self.equate(id) else { return };
        let has_32_bits = (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value);
        if !has_32_bits {
            return;
        }
        if let Some((known_value, named)) = declarations.equates.get(&equate) {
            // Where an include gives this input another value, the input has the number written out.
            if *known_value == value {
                self.named.insert(id, named.clone());
            }
            return;
        }
        let is_label = Declared::from_attributes(self.object.symbols[id].attributes).is_label;
        let is_address =
            (is_label || declarations.is_used_as_address(&equate)) && (0..i64::from(MEMORY_BYTES)).contains(&value);
        let is_linked = linked.is_some();
        let name = linked.unwrap_or_else(|| declarations.fresh(&self.wished_name(id)));
        if is_linked && declarations.has_unit(&equate.file) {
            declarations.note(
                (&equate.file, equate.line),
                format!("`{name}` is now exported by this file's unit, so link that too"),
            );
        }
        let keyword = if is_address { "var" } else { "const" };
        let expression = self.equate_expression(&equate).unwrap_or_else(|| number(value));
        declarations.declare(&equate, format!("{keyword} {name} = {expression}"));
        let named = if is_address { Named::Place(name, address_size(value)) } else { Named::Const(name) };
        declarations.equates.insert(equate, (value, named.clone()));
        self.named.insert(id, named);
    }

    /// What follows an equate's `=`, if that carries over and names only what is above it in the same file.
    fn equate_expression(&self, equate: &Equate) -> Option<String> {
        let (_, lines) = self.files.iter().find(|(path, _)| key(path) == equate.file)?;
        let words = &lines.get(equate.line as usize - 1)?.words;
        let sign = words.iter().position(|word| word.text.ends_with('='))?;
        let is_above =
            |symbol| self.equate(symbol).is_some_and(|other| other.file == equate.file && other.line < equate.line);
        self.written_equate(&words[sign + 1..], is_above)
    }
}

/// The size of some members together, if each has a size and starts where the one before it ends.
fn packed_size(members: &[&Constant], sizes: &HashMap<SymbolId, i64>) -> Option<i64> {
    let mut end = 0;
    for member in members {
        let size = *sizes.get(&member.id)?;
        if size == 0 || member.value != end {
            return None;
        }
        end += size;
    }
    Some(end)
}
