//! Reading and parsing a file and all that it may import.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wes_core::{Fallible, Files, IdVec, Name, Names, SourceFile, Sources, error};

use crate::limits;
use crate::syntax::dialect::Dialect;
use crate::syntax::{Node, Rule, Tree, UnitId, literal};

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
    pub imports: HashMap<(UnitId, u32), Fallible<UnitId>>,
    pub names: Names,
    /// The names of the first segment and of the direct page's.
    pub code: Name,
    pub zero_page: Name,
}

/// The file that a string names, which is relative to the file that it is in.
pub fn beside(path: &Path, string: Node, files: &dyn Files) -> PathBuf {
    files.simplify(&path.with_file_name(literal::path(string)))
}

impl Loaded {
    pub fn read(source: &SourceFile, files: &dyn Files, sources: &mut Sources) -> Fallible<Loaded> {
        let mut loaded = Loaded::default();
        (loaded.code, loaded.zero_page) = (loaded.names.intern(b"CODE"), loaded.names.intern(b"ZEROPAGE"));
        // With one key for each file, a cycle of imports is seen to be one.
        let mut by_path = HashMap::from([(files.canonical(&source.path), loaded.add(source, sources)?)]);
        let mut next = 0;
        while let Some(file) = loaded.files.get(next) {
            let imports = file.tree.root().all(Rule::import).filter(|import| import.first().is(Rule::string));
            let imports: Vec<_> = imports
                .map(|import| (import.key(), import.first().span(), beside(&file.path, import.first(), files)))
                .collect();
            for (key, span, path) in imports {
                let canonical = files.canonical(&path);
                let unit = by_path.get(&canonical).copied().map(Ok).unwrap_or_else(|| {
                    if loaded.files.len() == limits::UNITS {
                        return Err(error(span, format!("the limit is {} imported files", limits::UNITS)));
                    }
                    let text = files.read(&path).map_err(|cause| {
                        error(span, format!("cannot read {}: {cause}", path.display()))
                            .help("the path is relative to the importing file, and there is no search path")
                    })?;
                    let unit = loaded.add(&SourceFile { path: path.clone(), text }, sources)?;
                    by_path.insert(canonical, unit);
                    Ok(unit)
                });
                loaded.imports.insert(key, unit);
            }
            next += 1;
        }
        Ok(loaded)
    }

    fn add(&mut self, source: &SourceFile, sources: &mut Sources) -> Fallible<UnitId> {
        let (text, span) = sources.add_file(&source.path, source.text.clone(), None)?;
        let tree = Tree::parse(self.files.next_id(), text, span.start, &mut self.names);
        let skipped = if source.text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        Ok(self.files.push(File { path: source.path.clone(), dialect: Dialect::of(&source.path), tree, skipped }))
    }
}
