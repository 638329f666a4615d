//! The requests that look names up.

use gen_lsp_types::{
    BaseSymbolInformation, Definition, DefinitionResponse, DocumentHighlight, DocumentSymbolParams,
    DocumentSymbolResponse, Hover, Location, MarkupContent, MarkupKind, ReferenceContext, SymbolInformation,
    SymbolKind, TextDocumentPositionParams, WorkspaceSymbolParams, WorkspaceSymbolResponse,
};
use serde::Deserialize;
use wes::editor::{Entity, EntityKind, Index, Spot};

use super::{Answer, Cursor, LONGEST_LIST, matches};
use crate::server::Server;

#[derive(Deserialize)]
pub(super) struct ReferencesWanted {
    #[serde(flatten)]
    at: TextDocumentPositionParams,
    context: Option<ReferenceContext>,
}

impl Server<'_> {
    pub(super) fn hover(&mut self, at: TextDocumentPositionParams) -> Answer<Hover> {
        self.at_cursor(&at, |_, Cursor { index, file, lines, offset }| {
            let Some((range, value)) = index.hover(file, offset) else { return Ok(None) };
            let contents = MarkupContent { kind: MarkupKind::Markdown, value };
            Ok(Some(Hover { contents: contents.into(), range: Some(lines.range(range)) }))
        })
    }

    pub(super) fn definition(&mut self, at: TextDocumentPositionParams) -> Answer<DefinitionResponse> {
        self.at_cursor(&at, |server, Cursor { index, file, offset, .. }| {
            let spots = match file.occurrence_at(offset) {
                Some((_, occurrence)) => server.workspace.definitions(index, occurrence),
                None => index.included_at(file, offset).into_iter().collect(),
            };
            if spots.is_empty() {
                return Ok(None);
            }
            Ok(Some(Definition::LocationList(server.locations(&spots)).into()))
        })
    }

    pub(super) fn references(&mut self, request: ReferencesWanted) -> Answer<Vec<Location>> {
        self.at_cursor(&request.at, |server, Cursor { index, file, offset, .. }| {
            let Some((_, occurrence)) = file.occurrence_at(offset) else { return Ok(None) };
            let mut references = server.workspace.references(index, occurrence);
            if request.context.is_some_and(|context| !context.include_declaration) {
                references.retain(|reference| !reference.is_definition);
            }
            Ok(Some(server.locations(references.iter().map(|reference| &reference.spot))))
        })
    }

    pub(super) fn highlights(&mut self, at: TextDocumentPositionParams) -> Answer<Vec<DocumentHighlight>> {
        self.at_cursor(&at, |_, Cursor { file, lines, offset, .. }| {
            let Some((_, wanted)) = file.occurrence_at(offset) else { return Ok(None) };
            let mut highlights = Vec::new();
            for (piece, occurrence) in file.pieces() {
                if occurrence.is_some_and(|occurrence| occurrence.entity == wanted.entity) {
                    highlights.push(DocumentHighlight { range: lines.range(piece.range.clone()), kind: None });
                }
            }
            Ok(Some(highlights))
        })
    }

    pub(super) fn document_symbols(&mut self, request: DocumentSymbolParams) -> Answer<DocumentSymbolResponse> {
        self.in_file(&request.text_document, |server, index, file| {
            let own = defined(index).filter(|(_, spot)| spot.path == file.path).collect();
            Ok(Some(server.symbols(own).into()))
        })
    }

    pub(super) fn workspace_symbols(&mut self, request: WorkspaceSymbolParams) -> Answer<WorkspaceSymbolResponse> {
        let programs = self.workspace.programs(None, |_| true);
        let mut found: Vec<_> = programs.iter().flat_map(defined).collect();
        found.retain(|(entity, _)| matches(&entity.name, &request.query));
        found.sort_by_key(|(entity, _)| entity.name.len());
        found.truncate(LONGEST_LIST);
        Ok(Some(self.symbols(found).into()))
    }

    /// In the order of the text.
    fn symbols(&self, mut entities: Vec<(&Entity, &Spot)>) -> Vec<SymbolInformation> {
        entities.retain(|(entity, _)| entity.kind != EntityKind::Parameter);
        entities.sort_by_key(|(_, spot)| (&spot.path, spot.range.start));
        entities.dedup_by(|(_, left), (_, right)| left.is_same(right));
        let locations = self.locations(entities.iter().map(|(_, spot)| *spot));
        entities.into_iter().zip(locations).map(|((entity, _), location)| symbol(entity, location)).collect()
    }
}

fn defined(index: &Index) -> impl Iterator<Item = (&Entity, &Spot)> {
    index.entities.iter().filter_map(|entity| Some((entity, entity.definition.as_ref()?)))
}

fn symbol(entity: &Entity, location: Location) -> SymbolInformation {
    let kind = match entity.kind {
        EntityKind::Label => SymbolKind::Function,
        EntityKind::Constant => SymbolKind::Constant,
        EntityKind::Macro => SymbolKind::Method,
        EntityKind::Scope => SymbolKind::Namespace,
        EntityKind::Variable | EntityKind::Parameter | EntityKind::Unknown => SymbolKind::Variable,
    };
    let container_name = Some(entity.prefix.trim_end_matches([':', '.']).to_owned());
    let basics = BaseSymbolInformation { name: entity.name.clone(), kind, tags: None, container_name };
    SymbolInformation::new(None, location, basics)
}
