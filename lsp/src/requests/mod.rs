//! The answer to each request.
//!
//! A handler names only the parameters that it reads, so an editor may leave out the others.

mod edits;
mod navigation;

use gen_lsp_types::json_rpc::{Error, Id, ResponseObject};
use gen_lsp_types::{
    CodeActionRequest, CompletionRequest, DefinitionRequest, DocumentFormattingRequest, DocumentHighlightRequest,
    DocumentSymbolRequest, ErrorCodes, HoverRequest, Location, LspRequestMethod, PrepareRenameRequest,
    ReferencesRequest, RenameRequest, Request, SemanticTokens, SemanticTokensParams, SemanticTokensRequest,
    TextDocumentIdentifier, TextDocumentPositionParams, WorkspaceSymbolRequest,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use wes::editor::{Index, IndexedFile, Spot};

use crate::positions::Lines;
use crate::semantic_tokens;
use crate::server::Server;
use crate::transport::error;

/// The longest list of completions or of workspace symbols. The editor asks again as more is typed.
const LONGEST_LIST: usize = 1_000;

/// `None` where there is nothing to say.
type Answer<T> = Result<Option<T>, Error>;

pub fn parse<P: DeserializeOwned>(parameters: Value) -> Result<P, Error> {
    serde_json::from_value(parameters).map_err(|why| error(ErrorCodes::InvalidParams, why.to_string()))
}

/// A request that has yet to be answered.
struct Pending<'s, 'a> {
    server: &'s mut Server<'a>,
    id: Id,
    parameters: Value,
}

impl<'a> Pending<'_, 'a> {
    fn answer<R: Request, P: DeserializeOwned>(
        self,
        handler: fn(&mut Server<'a>, P) -> Result<R::Result, Error>,
    ) -> ResponseObject {
        match parse(self.parameters).and_then(|parameters| handler(self.server, parameters)) {
            Ok(result) => ResponseObject::from_success::<R>(self.id, result),
            Err(error) => ResponseObject::from_error(self.id, error),
        }
    }
}

/// A place in a file of an indexed program.
struct Cursor<'a> {
    index: &'a Index,
    file: &'a IndexedFile,
    lines: Lines<'a>,
    offset: usize,
}

impl Server<'_> {
    pub fn respond(&mut self, id: Id, method: LspRequestMethod, parameters: Value) -> ResponseObject {
        use LspRequestMethod::*;
        let request = Pending { server: self, id, parameters };
        match method {
            TextDocumentHover => request.answer::<HoverRequest, _>(Self::hover),
            TextDocumentDefinition => request.answer::<DefinitionRequest, _>(Self::definition),
            TextDocumentReferences => request.answer::<ReferencesRequest, _>(Self::references),
            TextDocumentDocumentHighlight => request.answer::<DocumentHighlightRequest, _>(Self::highlights),
            TextDocumentDocumentSymbol => request.answer::<DocumentSymbolRequest, _>(Self::document_symbols),
            WorkspaceSymbol => request.answer::<WorkspaceSymbolRequest, _>(Self::workspace_symbols),
            TextDocumentPrepareRename => request.answer::<PrepareRenameRequest, _>(Self::prepare_rename),
            TextDocumentRename => request.answer::<RenameRequest, _>(Self::rename),
            TextDocumentCompletion => request.answer::<CompletionRequest, _>(Self::completion),
            TextDocumentCodeAction => request.answer::<CodeActionRequest, _>(Self::fixes),
            TextDocumentFormatting => request.answer::<DocumentFormattingRequest, _>(Self::formatting),
            TextDocumentSemanticTokensFull => request.answer::<SemanticTokensRequest, _>(Self::semantic_tokens),
            _ => {
                let unknown = error(ErrorCodes::MethodNotFound, format!("wes does not answer `{method}`"));
                ResponseObject::from_error(request.id, unknown)
            }
        }
    }

    /// Answers with nothing if the document cannot be read.
    fn in_file<T>(
        &mut self,
        document: &TextDocumentIdentifier,
        answer: impl FnOnce(&Self, &Index, &IndexedFile) -> Answer<T>,
    ) -> Answer<T> {
        let path = self.path(&document.uri);
        let index = self.index(&path);
        index.file(&path).map_or(Ok(None), |file| answer(self, &index, file))
    }

    fn at_cursor<T>(
        &mut self,
        at: &TextDocumentPositionParams,
        answer: impl FnOnce(&Self, Cursor) -> Answer<T>,
    ) -> Answer<T> {
        self.in_file(&at.text_document, |server, index, file| {
            let lines = Lines::new(&file.text);
            let offset = lines.offset(at.position);
            answer(server, Cursor { index, file, lines, offset })
        })
    }

    /// The spots of one file must stand together.
    fn locations<'s>(&self, spots: impl IntoIterator<Item = &'s Spot>) -> Vec<Location> {
        let spots: Vec<&Spot> = spots.into_iter().collect();
        let mut locations = Vec::new();
        for in_file in spots.chunk_by(|left, right| left.path == right.path) {
            let uri = self.uri(&in_file[0].path);
            let lines = Lines::new(&in_file[0].text);
            let location = |spot: &&Spot| Location { uri: uri.clone(), range: lines.range(spot.range.clone()) };
            locations.extend(in_file.iter().map(location));
        }
        locations
    }

    fn semantic_tokens(&mut self, request: SemanticTokensParams) -> Answer<SemanticTokens> {
        self.in_file(&request.text_document, |_, index, file| {
            Ok(Some(SemanticTokens { result_id: None, data: semantic_tokens::encode(index, file) }))
        })
    }
}

/// Whether the letters of `query` come in `name` in that order, in any case.
fn matches(name: &str, query: &str) -> bool {
    let mut letters = name.bytes();
    query.bytes().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}
