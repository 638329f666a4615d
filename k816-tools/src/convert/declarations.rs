//! Names and declarations, which all inputs share: K816 exports every top-level name, so each must be unique.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use wes_core::annex::{DebugNotes, Declared, ScopeKind};
use wes_core::{Base, Binding, Evaluator, Expr, ScopeId, SymbolId, Value};
use wes_k816::isa::Addressing;

use super::Note;
use super::module::{Kind, Label, Module, Named, Site, key};
use super::operands::{address_size, number};
use super::text::{Line, with_comment};
use wes_driver::comparison::FormerNames;

/// An equate, which is the same in every input that includes its file.
type Equate = (PathBuf, u32, Vec<u8>);

#[derive(Default)]
pub struct Declarations {
    taken: HashSet<String>,
    /// The next suffix to try for a name.
    suffixes: HashMap<String, u32>,
    /// The names that inputs share through the linker.
    linked: HashMap<Vec<u8>, String>,
    /// For each name that an input imports, whether one of them takes it for a far routine.
    imported: HashMap<String, bool>,
    inlines: HashMap<String, String>,
    addresses: HashSet<Equate>,
    equates: HashMap<Equate, (i64, Named)>,
    /// What each line has become.
    lines: HashMap<(PathBuf, u32), Vec<String>>,
    /// The included files that get a unit of their own, with their lines.
    included: BTreeMap<PathBuf, Vec<Line>>,
    /// The exports, by their names in ca65, that a note says K816 cannot make.
    lost_exports: HashSet<String>,
    notes: BTreeMap<(PathBuf, u32), BTreeSet<String>>,
}

pub fn plain_name(name: &[u8]) -> String {
    let name: String =
        name.iter().map(|&byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' }).collect();
    let name = name.replace("__", "_");
    if name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        name
    } else {
        format!("label{name}")
    }
}

impl Module<'_> {
    /// The symbols that are named by the calls with one mnemonic.
    fn called_with(&self, call: &[u8; 3]) -> HashSet<SymbolId> {
        let is_call = |kind| matches!(kind, Kind::Instruction(form) if form.mnemonic.0 == *call && form.addressing == Addressing::Plain);
        let calls = self.statements.iter().filter(|statement| is_call(statement.kind));
        calls.flat_map(|call| &call.line.words).filter_map(|word| self.references.get(&word.end).copied()).collect()
    }

    fn equate(&self, symbol: SymbolId) -> Option<Equate> {
        let (file, line) = self.site(self.object.symbols[symbol].span)?;
        Some((key(file), line, self.object.symbols.qualified_name(symbol, &self.object.names)))
    }
}

impl Declarations {
    pub fn new(modules: &[Module]) -> Self {
        let mut all = Declarations::default();
        for module in modules {
            let object = module.object;
            let main = module.files[0].0;
            let called_far = module.called_with(b"jsl");
            for (id, symbol) in object.symbols.all.entries().filter(|(_, symbol)| symbol.binding != Binding::Local) {
                let name = object.names.bytes(symbol.name);
                if !all.linked.contains_key(name) {
                    let own = String::from_utf8_lossy(name).into_owned();
                    let is_legal = name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
                    let new = all.fresh(&if is_legal { own.clone() } else { plain_name(name) });
                    if let Some(site) = module.site(object.symbols[id].span).filter(|_| new != own) {
                        all.note(site, format!("K816 cannot use the name `{own}`, so the linker now sees `{new}`"));
                    }
                    all.linked.insert(name.to_vec(), new);
                }
                if !symbol.is_defined() && symbol.is_referenced {
                    *all.imported.entry(all.linked[name].clone()).or_default() |= called_far.contains(&id);
                }
            }
            for statement in &module.statements {
                if matches!(statement.kind, Kind::Instruction(form) if !matches!(form.addressing, Addressing::Immediate | Addressing::Stack | Addressing::StackY | Addressing::Move))
                {
                    let first = statement.line.words.iter().find_map(|word| module.references.get(&word.end));
                    all.addresses.extend(first.and_then(|&symbol| module.equate(symbol)));
                }
            }
            for (path, lines) in &module.files[1..] {
                let is_shared =
                    modules.iter().filter(|other| other.files.iter().any(|(own, _)| key(own) == key(path))).count() > 1;
                let is_input = modules.iter().any(|other| key(other.files[0].0) == key(path));
                let is_built_in =
                    path.to_string_lossy().starts_with('<') || path.extension().is_some_and(|kind| kind == "mac");
                if (is_shared || path.file_stem() != main.file_stem()) && !is_input && !is_built_in {
                    all.included.entry(key(path)).or_insert_with(|| lines.clone());
                }
            }
        }
        all
    }

    /// A name like `wish` that nothing has yet.
    pub fn fresh(&mut self, wish: &str) -> String {
        let mut name =
            if wes_k816::reserved_as(wish.as_bytes()).is_some() || ["dp", "abs", "push", "pull"].contains(&wish) {
                format!("{wish}_")
            } else {
                wish.to_owned()
            };
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wish.to_owned()).or_insert(1);
            *suffix += 1;
            name = format!("{wish}_{suffix}");
        }
        name
    }

    pub fn note(&mut self, (file, line): Site, text: impl Into<String>) {
        self.notes.entry((key(file), line)).or_default().insert(text.into());
    }

    /// Whether other inputs need a routine to be far, or not to be.
    pub fn is_far(&self, name: &str) -> Option<bool> {
        self.imported.get(name).copied()
    }

    /// An inline is not exported, so every unit may have it under one name.
    pub fn inline_name(&mut self, of_macro: &str) -> String {
        let name = self.inlines.get(of_macro).cloned().unwrap_or_else(|| self.fresh(&plain_name(of_macro.as_bytes())));
        self.inlines.insert(of_macro.to_owned(), name.clone());
        name
    }

    pub fn note_inline(&mut self, site: Site) {
        self.notes.remove(&(key(site.0), site.1));
        self.note(site, "this macro is kept as a comment, and the units that use it have an `inline` for it");
    }

    pub fn into_notes(self) -> Vec<Note> {
        let mut notes = Vec::new();
        for ((file, line), texts) in self.notes {
            notes.extend(texts.into_iter().map(|text| Note { file: file.clone(), line, text }));
        }
        notes
    }

    pub fn is_export_lost(&self, name: &str) -> bool {
        self.lost_exports.contains(name)
    }

    pub fn former_names(&self) -> FormerNames {
        self.linked.iter().map(|(old, new)| (new.clone().into_bytes(), old.clone())).collect()
    }

    pub fn included_files(&self) -> BTreeSet<PathBuf> {
        self.included.keys().cloned().collect()
    }

    pub fn has_unit(&self, file: &Path) -> bool {
        self.included.contains_key(&key(file))
    }

    /// What a line that made no bytes becomes: declarations, a comment or nothing. True if they are declarations.
    pub fn line(&self, file: &Path, number: u32, line: &Line) -> Option<(String, bool)> {
        match self.lines.get(&(key(file), number)) {
            Some(declared) if declared.iter().all(String::is_empty) => {
                line.comment.clone().map(|comment| (comment, false))
            }
            Some(declared) => Some((with_comment(&declared.join("\n"), line.comment.as_ref()), true)),
            None if line.code.is_empty() => Some((line.comment.clone().unwrap_or_default(), false)),
            None if line.is_carried_over() => line.comment.clone().map(|comment| (comment, false)),
            None => Some((with_comment(&format!("// {}", line.code), line.comment.as_ref()), false)),
        }
    }

    pub fn included_text(&self, file: &Path) -> String {
        let lines = (1..).zip(&self.included[file]).filter_map(|(number, line)| self.line(file, number, line));
        lines.map(|(text, _)| text + "\n").collect()
    }
}

impl Module<'_> {
    pub fn name_symbols(&mut self, all: &mut Declarations) {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        let procedures: HashSet<_> = object
            .annex::<DebugNotes>()
            .into_iter()
            .flat_map(|notes| &notes.scopes)
            .filter_map(|scope| scope.label)
            .collect();
        let used: HashSet<_> = self.references.values().copied().collect();
        let called_near = self.called_with(b"jsr");
        let mut values = Vec::new();
        for (id, symbol) in object.symbols.all.entries().filter(|&(id, _)| object.symbols.behind_alias(id) == id) {
            let name = object.names.bytes(symbol.name);
            let linked = all.linked.get(name).filter(|_| symbol.binding != Binding::Local).cloned();
            let Some(site) = self.site(symbol.span).filter(|_| !name.is_empty()) else { continue };
            let wish = plain_name(&object.symbols.qualified_name(id, &object.names)).replace("__", "_");
            match (evaluator.evaluate(Expr::symbol(id), object), linked) {
                (_, Some(name)) if !symbol.is_defined() && (used.contains(&id) || symbol.is_referenced) => {
                    self.name_import(id, name, &called_near, all)
                }
                _ if !symbol.is_defined() => {}
                (Ok(Value { base: Base::Absolute, offset }), linked) => {
                    let is_expanded = object.sources.line(symbol.span.start) != Some(site);
                    if linked.is_some() || !symbol.is_variable && (!is_expanded && !name.starts_with(b"@")) {
                        values.push((symbol.span.start, id, offset, wish, linked));
                    }
                }
                (Ok(Value { base: Base::Section(section), offset }), linked)
                    if (symbol.section.is_some() || linked.is_some())
                        && u32::try_from(offset).is_ok_and(|offset| {
                            self.starts.contains_key(&(section, offset)) || offset == object.sections[section].size
                        }) =>
                {
                    let offset = offset as u32;
                    let is_entry = linked.is_some() || procedures.contains(&id);
                    let is_minor = !is_entry && (symbol.scope != ScopeId::GLOBAL || name.starts_with(b"@"));
                    let local = plain_name(name.strip_prefix(b"@").unwrap_or(name));
                    self.labels_at.entry((section, offset)).or_default().push(self.labels.len());
                    self.named.insert(id, Named::Label(self.labels.len()));
                    self.labels.push(Label {
                        section,
                        global: linked.unwrap_or_else(|| all.fresh(&wish)),
                        local,
                        is_minor,
                        is_entry,
                    });
                }
                (_, Some(linked)) => {
                    all.note(site, format!("K816 cannot export `{linked}`, which is neither a label nor a number"));
                    all.lost_exports.insert(String::from_utf8_lossy(name).into_owned());
                }
                _ => {}
            }
        }
        values.sort_by_key(|(position, ..)| *position);
        self.name_structures(&mut values, all);
        for (_, id, value, wish, linked) in values {
            self.name_equate(id, value, &wish, linked, all);
        }
        for (path, lines) in &self.files {
            (1..)
                .zip(lines)
                .for_each(|(number, line)| line.loss().into_iter().for_each(|loss| all.note((path, number), loss)));
        }
    }

    fn name_import(&mut self, id: SymbolId, name: String, called_near: &HashSet<SymbolId>, all: &Declarations) {
        let size = Some(Declared::from_attributes(self.object.symbols[id].attributes).address_bytes)
            .filter(|&size| size > 0)
            .map_or(2, |size| size.min(3));
        let is_far = all.is_far(&name) == Some(true);
        let size = if is_far && called_near.contains(&id) { 3 } else { size };
        // A routine that is called both ways, as with `jsr` after `phk`, fits no `extern func`.
        let is_called = if called_near.contains(&id) { size == 2 && !is_far } else { is_far };
        self.externs.push(match is_called {
            true => format!("extern {}func {name}", if is_far { "far " } else { "" }),
            false => format!("extern var {}{name}", ["", "dp ", "", "far "][usize::from(size)]),
        });
        self.named.insert(id, Named::Place(name, if is_called { 2 } else { size }));
    }

    /// Makes a layout of each `.struct` whose members follow one another from 0, and takes them out of `values`.
    fn name_structures(
        &mut self,
        values: &mut Vec<(u32, SymbolId, i64, String, Option<String>)>,
        all: &mut Declarations,
    ) {
        let (object, Some(notes)) = (self.object, self.object.annex::<DebugNotes>()) else { return };
        let sizes: HashMap<_, _> = notes.sizes.iter().copied().collect();
        let mut by_scope = HashMap::<ScopeId, Vec<(SymbolId, i64)>>::new();
        for &(_, id, value, ..) in values.iter().filter(|(.., linked)| linked.is_none()) {
            by_scope.entry(object.symbols[id].scope).or_default().push((id, value));
        }
        let mut fields = HashSet::new();
        for scope in notes.scopes.iter().filter(|scope| {
            scope.kind == ScopeKind::Structure && object.symbols.scopes[scope.id].parent == ScopeId::GLOBAL
        }) {
            let members = by_scope.remove(&scope.id).unwrap_or_default();
            let end = members.iter().try_fold(0, |next, (id, value)| {
                Some(next + i64::from(*sizes.get(id).filter(|&&size| size > 0)?)).filter(|_| *value == next)
            });
            let Some(first) =
                members.first().and_then(|&(id, _)| self.equate(id)).filter(|_| end == scope.size.map(i64::from))
            else {
                continue;
            };
            let own = (first.0.clone(), first.1, Vec::new());
            let is_new = !all.equates.contains_key(&own);
            let name = match all.equates.get(&own) {
                Some((_, Named::Const(name))) => name.clone(),
                _ => all.fresh(&plain_name(object.names.bytes(object.symbols.scopes[scope.id].name))),
            };
            all.equates.insert(own, (0, Named::Const(name.clone())));
            for (index, (id, _)) in members.iter().enumerate() {
                let field = plain_name(object.names.bytes(object.symbols[*id].name));
                let size = ["", ":byte", ":word", ":far"]
                    .get(sizes[id] as usize)
                    .map_or_else(|| format!(":byte [{}]", sizes[id]), |size| size.to_string());
                let opening = if index == 0 { format!("abstract var {name}[\n") } else { String::new() };
                if let Some((file, line, _)) = self.equate(*id).filter(|_| is_new) {
                    let closing = if index + 1 == members.len() { "\n]" } else { "" };
                    all.lines.entry((file, line)).or_default().push(format!("{opening}.{field} {size}{closing}"));
                }
                self.named.insert(*id, Named::Const(format!("{name}.{field}:offsetof")));
            }
            fields.extend(members.iter().map(|(id, _)| *id));
        }
        values.retain(|(_, id, ..)| !fields.contains(id));
    }

    fn name_equate(&mut self, id: SymbolId, value: i64, wish: &str, linked: Option<String>, all: &mut Declarations) {
        let Some(equate) = self.equate(id).filter(|_| (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value))
        else {
            return;
        };
        if let Some((known, named)) = all.equates.get(&equate) {
            self.named.extend((*known == value).then(|| (id, named.clone())));
            return;
        }
        let is_address =
            Declared::from_attributes(self.object.symbols[id].attributes).is_label || all.addresses.contains(&equate);
        let is_linked = linked.is_some();
        let name = linked.unwrap_or_else(|| all.fresh(wish));
        let (word, named) = match is_address && (0..1 << 24).contains(&value) {
            true => ("var", Named::Place(name.clone(), address_size(value))),
            false => ("const", Named::Const(name.clone())),
        };
        let line = self
            .files
            .iter()
            .find(|(path, _)| key(path) == equate.0)
            .and_then(|(_, lines)| lines.get(equate.1 as usize - 1));
        let written = line.and_then(|line| {
            line.words.split_at_checked(line.words.iter().position(|word| word.text.ends_with('='))? + 1)
        });
        let is_near =
            |symbol: SymbolId| self.equate(symbol).is_some_and(|other| other.0 == equate.0 && other.1 < equate.1);
        let spelling =
            written.and_then(|(_, words)| self.equate_words(words, is_near)).unwrap_or_else(|| number(value));
        if is_linked && all.included.contains_key(&equate.0) {
            all.note((&equate.0, equate.1), format!("`{name}` is now exported by this file's unit, so link that too"));
        }
        all.lines.entry((equate.0.clone(), equate.1)).or_default().push(format!("{word} {name} = {spelling}"));
        all.equates.insert(equate, (value, named.clone()));
        self.named.insert(id, named);
    }
}
