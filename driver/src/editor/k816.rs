//! The names of a K816 unit, which its compiler resolves before there is anything to assemble.

use wes_core::{Files, SourceFile};
use wes_k816::analysis::{Linkage, SymbolKind, analyze};

use super::Workspace;
use super::index::{Entity, EntityKind, Index, Occurrence};
use crate::target::Target;

pub fn add(index: &mut Index, workspace: &Workspace, source: &SourceFile, target: &Target) {
    let analysis = analyze(source, workspace, &index.options.k816);
    // For each file, its number in the index and the length of its byte-order mark.
    let mut add_file = |path: &std::path::PathBuf| {
        let has_mark = workspace.read(path).is_ok_and(|text| text.starts_with(b"\xef\xbb\xbf"));
        Some((index.add_file(workspace, path, target)?, if has_mark { 3 } else { 0 }))
    };
    let files: Vec<_> = analysis.files.iter().map(&mut add_file).collect();
    let piece = |index: &Index, file: usize, end: usize| {
        let (file, skipped) = files[file]?;
        let pieces = &index.files[file].outline.pieces;
        Some((file, pieces.binary_search_by_key(&end.saturating_sub(skipped), |piece| piece.range.end).ok()?))
    };
    let mut add_symbol = |symbol: &wes_k816::analysis::Symbol| {
        let place = piece(index, symbol.file, symbol.range.end);
        // Another unit may import the same file.
        if let Some(known) = place.and_then(|(file, piece)| index.files[file].occurrences[piece]) {
            return known.entity;
        }
        let kind = match symbol.kind {
            SymbolKind::Function | SymbolKind::Data | SymbolKind::Label | SymbolKind::LocalLabel => EntityKind::Label,
            SymbolKind::Inline | SymbolKind::EvaluatorFunction => EntityKind::Macro,
            SymbolKind::Variable | SymbolKind::Field => EntityKind::Variable,
            SymbolKind::Constant => EntityKind::Constant,
            SymbolKind::Parameter => EntityKind::Parameter,
        };
        let spot = place.map(|(file, piece)| index.files[file].spot(&index.files[file].outline.pieces[piece]));
        let is_dotted = matches!(symbol.kind, SymbolKind::LocalLabel | SymbolKind::Field);
        let container = symbol.container.filter(|_| is_dotted).map(|container| &analysis.symbols[container].name);
        let name = if is_dotted { format!(".{}", symbol.name.trim_start_matches('.')) } else { symbol.name.clone() };
        index.add_entity(Entity {
            prefix: container.cloned().unwrap_or_default(),
            is_shared: symbol.linkage != Linkage::None,
            is_extern: symbol.linkage == Linkage::Extern,
            description: Some(symbol.description.clone()),
            ..Entity::new(name.as_bytes(), kind, spot)
        })
    };
    let entities: Vec<u32> = analysis.symbols.iter().map(&mut add_symbol).collect();
    for occurrence in &analysis.occurrences {
        if let Some((file, piece)) = piece(index, occurrence.file, occurrence.range.end) {
            let (entity, is_definition) = (entities[occurrence.symbol], occurrence.is_definition);
            index.files[file].occurrences[piece] = Some(Occurrence { entity, is_definition });
        }
    }
}
