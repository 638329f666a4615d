//! Adding to an index the names that a compiler has resolved itself.

use std::path::Path;

use wes_core::Files;
use wes_driver::Target;
use wes_driver::analysis::{Analysis, Linkage, NameEnd, Symbol};

use crate::index::{Entity, Index, Occurrence, PieceRef};
use crate::{Workspace, byte_order_mark_length};

/// One of an analysis's files.
#[derive(Clone, Copy)]
struct AddedFile {
    /// In [`Index::files`].
    number: usize,
    /// How many bytes at its start the index leaves out.
    skipped: usize,
}

pub fn add(index: &mut Index, workspace: &Workspace, analysis: &Analysis, target: &Target) {
    let files: Vec<_> = analysis.files.iter().map(|path| add_file(index, workspace, path, target)).collect();
    let entities: Vec<u32> = analysis.symbols.iter().map(|symbol| add_symbol(index, &files, symbol)).collect();
    for mention in &analysis.mentions {
        if let Some(piece) = find_piece(index, &files, mention.name) {
            let occurrence = Occurrence { entity: entities[mention.symbol], is_definition: mention.is_definition };
            *index.occurrence_mut(piece) = Some(occurrence);
        }
    }
}

fn add_file(index: &mut Index, workspace: &Workspace, path: &Path, target: &Target) -> Option<AddedFile> {
    let skipped = workspace.read(path).map_or(0, |text| byte_order_mark_length(&text));
    Some(AddedFile { number: index.add_file(workspace, path, target)?, skipped })
}

fn find_piece(index: &Index, files: &[Option<AddedFile>], name: NameEnd) -> Option<PieceRef> {
    let file = files[name.file]?;
    let end = name.offset.saturating_sub(file.skipped);
    let piece = index.files[file.number].outline.pieces.binary_search_by_key(&end, |piece| piece.range.end).ok()?;
    Some(PieceRef { file: file.number, piece })
}

fn add_symbol(index: &mut Index, files: &[Option<AddedFile>], symbol: &Symbol) -> u32 {
    let mut definition = None;
    if let Some(piece) = find_piece(index, files, symbol.definition) {
        // Another unit may import the same file.
        if let Some(known) = index.occurrence_mut(piece) {
            return known.entity;
        }
        definition = Some(index.spot(piece));
    }
    index.add_entity(Entity {
        prefix: symbol.prefix.clone(),
        is_shared: symbol.linkage != Linkage::Private,
        is_extern: symbol.linkage == Linkage::Extern,
        description: Some(symbol.description.clone()),
        ..Entity::new(symbol.name.as_bytes(), symbol.kind, definition)
    })
}
