//! Adding to an index the names that a compiler has resolved itself.

use std::path::Path;

use wes_core::Files;
use wes_driver::Target;
use wes_driver::analysis::{Analysis, Linkage, NameEnd, Symbol};

use crate::Workspace;
use crate::index::{Entity, Index, Occurrence};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// One of an analysis's files.
#[derive(Clone, Copy)]
struct Added {
    /// In [`Index::files`].
    number: usize,
    /// How many bytes at its start the index leaves out.
    skipped: usize,
}

pub fn add(index: &mut Index, workspace: &Workspace, analysis: &Analysis, target: &Target) {
    let files: Vec<_> = analysis.files.iter().map(|path| add_file(index, workspace, path, target)).collect();
    let entities: Vec<u32> = analysis.symbols.iter().map(|symbol| add_symbol(index, &files, symbol)).collect();
    for mention in &analysis.mentions {
        if let Some((file, piece)) = find_piece(index, &files, mention.name) {
            let occurrence = Occurrence { entity: entities[mention.symbol], is_definition: mention.is_definition };
            index.files[file].occurrences[piece] = Some(occurrence);
        }
    }
}

fn add_file(index: &mut Index, workspace: &Workspace, path: &Path, target: &Target) -> Option<Added> {
    let has_mark = workspace.read(path).is_ok_and(|text| text.starts_with(BYTE_ORDER_MARK));
    let skipped = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
    Some(Added { number: index.add_file(workspace, path, target)?, skipped })
}

/// The index's numbers for a name's file and for its piece.
fn find_piece(index: &Index, files: &[Option<Added>], name: NameEnd) -> Option<(usize, usize)> {
    let file = files[name.file]?;
    let end = name.offset.saturating_sub(file.skipped);
    let piece = index.files[file.number].outline.pieces.binary_search_by_key(&end, |piece| piece.range.end).ok()?;
    Some((file.number, piece))
}

fn add_symbol(index: &mut Index, files: &[Option<Added>], symbol: &Symbol) -> u32 {
    let mut definition = None;
    if let Some((file, piece)) = find_piece(index, files, symbol.definition) {
        let file = &index.files[file];
        // Another unit may import the same file.
        if let Some(known) = file.occurrences[piece] {
            return known.entity;
        }
        definition = Some(file.spot(&file.outline.pieces[piece]));
    }
    index.add_entity(Entity {
        prefix: symbol.prefix.clone(),
        is_shared: symbol.linkage != Linkage::Private,
        is_extern: symbol.linkage == Linkage::Extern,
        description: Some(symbol.description.clone()),
        ..Entity::new(symbol.name.as_bytes(), symbol.kind, definition)
    })
}
