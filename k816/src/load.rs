//! Reading and parsing a file and all that it may import.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wes_core::{Fallible, Files, IdVec, Name, Names, SourceFile, Sources, Span, error};

use crate::limits;
use crate::syntax::dialect::Dialect;
use crate::syntax::lexer::byte_order_mark_length;
use crate::syntax::{Node, NodeKey, Rule, Tree, UnitId, literal};

pub struct File {
    pub path: PathBuf,
    pub dialect: Dialect,
    pub tree: Tree,
    /// The length of the byte-order mark that the tree's text is without.
    pub skipped: usize,
}

/// Imports are read before it is known which of them `#if` selects, so one that fails is no error yet.
#[derive(Default)]
pub struct Loaded {
    pub files: IdVec<UnitId, File>,
    /// By the key of each `import` node.
    pub imports: HashMap<NodeKey, Fallible<UnitId>>,
    pub names: Names,
    /// The segment that a file starts in.
    pub code: Name,
    /// The segment of the vars in the direct page.
    pub zero_page: Name,
}

/// The file that a string names, which is relative to the file that it is in.
pub fn beside(path: &Path, string: Node, files: &dyn Files) -> PathBuf {
    files.simplify(&path.with_file_name(literal::path(string)))
}

struct Import {
    key: NodeKey,
    /// Of the string.
    span: Span,
    path: PathBuf,
}

fn imports_of(file: &File, files: &dyn Files) -> Vec<Import> {
    let mut imports = Vec::new();
    for import in file.tree.root().all(Rule::import) {
        let string = import.first();
        if string.is(Rule::string) {
            imports.push(Import { key: import.key(), span: string.span(), path: beside(&file.path, string, files) });
        }
    }
    imports
}

impl Loaded {
    pub fn read(source: &SourceFile, files: &dyn Files, sources: &mut Sources) -> Fallible<Loaded> {
        let mut loaded = Loaded::default();
        loaded.code = loaded.names.intern(b"CODE");
        loaded.zero_page = loaded.names.intern(b"ZEROPAGE");
        // With one key for each file, a cycle of imports is seen to be one.
        let mut by_path = HashMap::from([(files.canonical(&source.path), loaded.add(source, sources)?)]);
        let mut next = 0;
        while let Some(file) = loaded.files.get(next) {
            for Import { key, span, path } in imports_of(file, files) {
                let canonical = files.canonical(&path);
                let unit = match by_path.get(&canonical) {
                    Some(&known) => Ok(known),
                    None => loaded.read_import(path, span, files, sources),
                };
                if let Ok(unit) = unit {
                    by_path.insert(canonical, unit);
                }
                loaded.imports.insert(key, unit);
            }
            next += 1;
        }
        Ok(loaded)
    }

    fn read_import(&mut self, path: PathBuf, span: Span, files: &dyn Files, sources: &mut Sources) -> Fallible<UnitId> {
        if self.files.len() == limits::UNITS {
            return Err(error(span, format!("the limit is {} imported files", limits::UNITS)));
        }
        let text = files.read(&path).map_err(|cause| {
            error(span, format!("cannot read {}: {cause}", path.display()))
                .help("the path is relative to the importing file, and there is no search path")
        })?;
        self.add(&SourceFile { path, text }, sources)
    }

    fn add(&mut self, source: &SourceFile, sources: &mut Sources) -> Fallible<UnitId> {
        let (text, span) = sources.add_file(&source.path, source.text.clone(), None)?;
        let tree = Tree::parse(self.files.next_id(), text, span.start, &mut self.names);
        let skipped = byte_order_mark_length(&source.text);
        Ok(self.files.push(File { path: source.path.clone(), dialect: Dialect::of(&source.path), tree, skipped }))
    }
}
