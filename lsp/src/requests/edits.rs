//! The requests whose answers change text.

use std::collections::HashMap;

use gen_lsp_types::{
    CodeActionResponse, CompletionItem, CompletionItemKind, CompletionList, CompletionResponse, ErrorCodes, Location,
    LspErrorCodes, PrepareRenameResult, Range, RenameParams, TextDocumentIdentifier, TextDocumentPositionParams,
    TextEdit, WorkspaceEdit,
};
use serde::Deserialize;
use wes::Files;
use wes::editor::{Completion, EntityKind, Renaming};

use super::{Answer, Cursor, LONGEST_LIST, matches};
use crate::positions::Lines;
use crate::server::Server;
use crate::transport::error;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FixesWanted {
    text_document: TextDocumentIdentifier,
    range: Range,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FormattingWanted {
    text_document: TextDocumentIdentifier,
}

impl Server<'_> {
    pub(super) fn prepare_rename(&mut self, at: TextDocumentPositionParams) -> Answer<PrepareRenameResult> {
        self.at_cursor(&at, |_, Cursor { file, lines, offset, .. }| {
            Ok(file.occurrence_at(offset).map(|(spot, _)| lines.range(spot.range).into()))
        })
    }

    pub(super) fn rename(&mut self, request: RenameParams) -> Answer<WorkspaceEdit> {
        self.at_cursor(&request.text_document_position_params, |server, Cursor { index, file, offset, .. }| {
            let Some((_, occurrence)) = file.occurrence_at(offset) else { return Ok(None) };
            let refusal = |why| error(ErrorCodes::Custom(LspErrorCodes::RequestFailed.into()), why);
            let Renaming { spots, text: name } =
                server.workspace.rename(index, file, occurrence, &request.new_name).map_err(refusal)?;
            let mut changes = HashMap::<_, Vec<_>>::new();
            for Location { uri, range } in server.locations(&spots) {
                changes.entry(uri).or_default().push(TextEdit { range, new_text: name.clone() });
            }
            Ok(Some(WorkspaceEdit { changes: Some(changes), ..Default::default() }))
        })
    }

    pub(super) fn completion(&mut self, at: TextDocumentPositionParams) -> Answer<CompletionResponse> {
        self.at_cursor(&at, |_, Cursor { index, file, lines, offset }| {
            let (start, mut completions) = index.completions(file, offset);
            let is_incomplete = completions.len() > LONGEST_LIST;
            if is_incomplete {
                let typed = String::from_utf8_lossy(&file.text[start..offset]);
                completions.retain(|completion| matches(&completion.word, &typed));
                completions.truncate(LONGEST_LIST);
            }
            let replaced = lines.range(start..offset);
            let items = completions.into_iter().map(|completion| completion_item(completion, replaced)).collect();
            Ok(Some(CompletionList { is_incomplete, items, ..Default::default() }.into()))
        })
    }

    pub(super) fn fixes(&mut self, request: FixesWanted) -> Answer<Vec<CodeActionResponse>> {
        let mut fixes = Vec::new();
        for finding in self.findings(&self.path(&request.text_document.uri)) {
            let Range { start, end } = finding.diagnostic.range;
            if start.line <= request.range.end.line && request.range.start.line <= end.line {
                fixes.extend(finding.fix.clone().map(CodeActionResponse::from));
            }
        }
        Ok(Some(fixes))
    }

    pub(super) fn formatting(&mut self, request: FormattingWanted) -> Answer<Vec<TextEdit>> {
        let path = self.path(&request.text_document.uri);
        match (self.workspace.read(&path), self.workspace.format(&path)) {
            (Ok(old), Ok(new)) => Ok(Some(line_edits(&old, &new))),
            _ => Ok(None),
        }
    }
}

fn completion_item(completion: Completion, replaced: Range) -> CompletionItem {
    let kind = match completion.kind {
        Some(EntityKind::Label) => CompletionItemKind::Function,
        Some(EntityKind::Constant) => CompletionItemKind::Constant,
        Some(EntityKind::Macro) => CompletionItemKind::Method,
        Some(EntityKind::Scope) => CompletionItemKind::Module,
        Some(EntityKind::Variable | EntityKind::Parameter | EntityKind::Unknown) => CompletionItemKind::Variable,
        None => CompletionItemKind::Keyword,
    };
    CompletionItem {
        text_edit: Some(TextEdit { range: replaced, new_text: completion.word.clone() }.into()),
        label: completion.word,
        kind: Some(kind),
        detail: completion.detail.into(),
        ..Default::default()
    }
}

/// One edit for each line that changes, so that the cursor and marks stay.
fn line_edits(old: &[u8], new: &[u8]) -> Vec<TextEdit> {
    let lines = Lines::new(old);
    let mut old_lines = old.split_inclusive(|&byte| byte == b'\n');
    let mut new_lines = new.split_inclusive(|&byte| byte == b'\n');
    let mut edits = Vec::new();
    let mut start = 0;
    loop {
        let before = old_lines.next().unwrap_or_default();
        let after = new_lines.next().unwrap_or_default();
        if before.is_empty() && after.is_empty() {
            return edits;
        }
        if before != after {
            let range = lines.range(start..start + before.len());
            edits.push(TextEdit { range, new_text: String::from_utf8_lossy(after).into_owned() });
        }
        start += before.len();
    }
}
