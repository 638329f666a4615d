//! Names and declarations, which all inputs share: K816 exports every top-level name, so each must be unique.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use wes_core::Binding;
use wes_k816::isa::Addressing;
use wes_link::comparison::FormerNames;

use super::Note;
use super::module::{Kind, Module, Named, Site, key};
use super::text::{Line, with_comment};
use crate::has_name_characters;

/// Words that K816 allows as names, but takes for keywords before some operands.
const AMBIGUOUS_NAMES: [&str; 4] = ["dp", "abs", "push", "pull"];

/// An equate, which is the same in every input that includes its file.
#[derive(PartialEq, Eq, Hash)]
pub struct Equate {
    pub file: PathBuf,
    pub line: u32,
    /// In ca65, with its scopes.
    pub name: Vec<u8>,
}

/// What a line that made no bytes becomes.
pub enum Remnant {
    Declarations(String),
    /// It is empty for an empty line.
    Comment(String),
}

impl Remnant {
    pub fn into_text(self) -> String {
        let (Remnant::Declarations(text) | Remnant::Comment(text)) = self;
        text
    }
}

#[derive(Default)]
pub struct Declarations {
    taken: HashSet<String>,
    /// The next suffix to try for a name.
    suffixes: HashMap<String, u32>,
    /// The names that inputs share through the linker.
    linked: HashMap<Vec<u8>, String>,
    /// For each name that an input imports, whether one of them takes it for a far routine.
    imported: HashMap<String, bool>,
    /// The name of the inline for each macro.
    inlines: HashMap<String, String>,
    /// The equates that some instruction uses as an address.
    addresses: HashSet<Equate>,
    /// The value and the K816 name of each equate that has been declared.
    pub equates: HashMap<Equate, (i64, Named)>,
    /// What each line has become.
    lines: HashMap<(PathBuf, u32), Vec<String>>,
    /// The included files that get a unit of their own, with their lines.
    included: BTreeMap<PathBuf, Vec<Line>>,
    /// The exports, by their names in ca65, that a note says K816 cannot make.
    lost_exports: HashSet<String>,
    notes: BTreeMap<(PathBuf, u32), BTreeSet<String>>,
}

/// A ca65 name as K816 can spell it: `outer::inner` becomes `outer_inner`.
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

impl Declarations {
    pub fn new(modules: &[Module]) -> Self {
        let mut declarations = Declarations::default();
        for module in modules {
            declarations.add_linked_names(module);
            declarations.add_addresses(module);
            declarations.add_included_files(module, modules);
        }
        declarations
    }

    fn add_linked_names(&mut self, module: &Module) {
        let object = module.object;
        let called_far = module.called_with(b"jsl");
        for (id, symbol) in object.symbols.all.entries().filter(|(_, symbol)| symbol.binding != Binding::Local) {
            let name = object.names.bytes(symbol.name);
            if !self.linked.contains_key(name) {
                let old = String::from_utf8_lossy(name).into_owned();
                let wish = if has_name_characters(name) { old.clone() } else { plain_name(name) };
                let new = self.fresh(&wish);
                if new != old
                    && let Some(site) = module.site(symbol.span)
                {
                    self.note(site, format!("K816 cannot use the name `{old}`, so the linker now sees `{new}`"));
                }
                self.linked.insert(name.to_vec(), new);
            }
            if !symbol.is_defined() && symbol.is_referenced {
                *self.imported.entry(self.linked[name].clone()).or_default() |= called_far.contains(&id);
            }
        }
    }

    /// The first name in an operand that is an address counts as one.
    fn add_addresses(&mut self, module: &Module) {
        for statement in &module.statements {
            let Kind::Instruction(form) = statement.kind else { continue };
            if form.addressing.is_stack() || matches!(form.addressing, Addressing::Immediate | Addressing::Move) {
                continue;
            }
            if let Some(&first) = statement.line.words.iter().find_map(|word| module.references.get(&word.end)) {
                self.addresses.extend(module.equate(first));
            }
        }
    }

    fn add_included_files(&mut self, module: &Module, modules: &[Module]) {
        for (path, lines) in &module.files[1..] {
            let file = key(path);
            let is_input = modules.iter().any(|other| key(other.input()) == file);
            let is_built_in =
                path.to_string_lossy().starts_with('<') || path.extension().is_some_and(|kind| kind == "mac");
            let readers = modules.iter().filter(|other| other.files.iter().any(|(read, _)| key(read) == file));
            // `game.inc` joins the unit of `game.s`, if nothing else includes it.
            let joins_input = readers.count() == 1 && path.file_stem() == module.input().file_stem();
            if !is_input && !is_built_in && !joins_input {
                self.included.entry(file).or_insert_with(|| lines.clone());
            }
        }
    }

    /// The K816 name of an import or export.
    pub fn linked_name(&self, name: &[u8]) -> Option<String> {
        self.linked.get(name).cloned()
    }

    pub fn is_used_as_address(&self, equate: &Equate) -> bool {
        self.addresses.contains(equate)
    }

    /// Adds to what the line of an equate becomes.
    pub fn declare(&mut self, equate: &Equate, declaration: String) {
        self.lines.entry((equate.file.clone(), equate.line)).or_default().push(declaration);
    }

    pub fn lose_export(&mut self, name: &[u8]) {
        self.lost_exports.insert(String::from_utf8_lossy(name).into_owned());
    }

    /// A name like `wish` that nothing has yet.
    pub fn fresh(&mut self, wish: &str) -> String {
        let is_keyword = wes_k816::reserved_as(wish.as_bytes()).is_some() || AMBIGUOUS_NAMES.contains(&wish);
        let mut name = if is_keyword { format!("{wish}_") } else { wish.to_owned() };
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
        let (file, line) = site;
        self.notes.remove(&(key(file), line));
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

    /// `None` for a line that goes without a trace.
    pub fn remnant(&self, file: &Path, number: u32, line: &Line) -> Option<Remnant> {
        let comment = line.comment.as_ref();
        if let Some(declared) = self.lines.get(&(key(file), number)) {
            Some(Remnant::Declarations(with_comment(&declared.join("\n"), comment)))
        } else if line.code.is_empty() {
            Some(Remnant::Comment(comment.cloned().unwrap_or_default()))
        } else if line.is_carried_over() {
            comment.cloned().map(Remnant::Comment)
        } else {
            Some(Remnant::Comment(with_comment(&format!("// {}", line.code), comment)))
        }
    }

    pub fn included_text(&self, file: &Path) -> String {
        let lines = (1..).zip(&self.included[file]).filter_map(|(number, line)| self.remnant(file, number, line));
        lines.map(|remnant| remnant.into_text() + "\n").collect()
    }
}
