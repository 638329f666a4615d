//! The answer to each request.

use std::collections::BTreeMap;
use std::path::Path;

use lsp_server::{ErrorCode, ResponseError};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wes::Files;
use wes::editor::{Entity, EntityKind, Index, IndexedFile, Spot};

use crate::positions::{Extent, Lines, Position};
use crate::semantic_tokens;
use crate::server::Server;

type Answer = Result<Value, ResponseError>;

/// The longest list of completions or of workspace symbols. The editor asks again as more is typed.
const LONGEST_LIST: usize = 1_000;

fn refusal(code: ErrorCode, message: impl Into<String>) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}

fn field<T: DeserializeOwned>(parameters: &Value, name: &str) -> Result<T, ResponseError> {
    T::deserialize(&parameters[name]).map_err(|why| refusal(ErrorCode::InvalidParams, format!("`{name}`: {why}")))
}

/// The protocol's numbers for a kind of symbol and of completion.
fn kind_numbers(kind: Option<EntityKind>) -> (u8, u8) {
    match kind {
        Some(EntityKind::Label) => (12, 3),
        Some(EntityKind::Constant) => (14, 21),
        Some(EntityKind::Macro) => (6, 2),
        Some(EntityKind::Scope) => (3, 9),
        Some(EntityKind::Variable | EntityKind::Parameter | EntityKind::Unknown) => (13, 6),
        None => (20, 14),
    }
}

/// Whether the letters of `query` come in `name` in that order, in any case.
fn matches(name: &str, query: &str) -> bool {
    let mut letters = name.bytes();
    query.bytes().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

/// The extent of each spot. Those of one file stand together.
fn extents<'a>(spots: &'a [&Spot]) -> impl Iterator<Item = Extent> + 'a {
    spots.chunk_by(|left, right| left.path == right.path).flat_map(|in_file| {
        let lines = Lines::new(&in_file[0].text);
        in_file.iter().map(move |spot| lines.extent(spot.range.clone()))
    })
}

impl Server<'_> {
    pub fn answer(&mut self, method: &str, parameters: Value) -> Answer {
        let path = self.path(&parameters);
        match method {
            "shutdown" => return Ok(Value::Null),
            "workspace/symbol" => return Ok(self.workspace_symbols(&field::<String>(&parameters, "query")?)),
            "textDocument/formatting" => return Ok(self.formatting(&path)),
            "textDocument/codeAction" => return Ok(self.fixes(&path, field(&parameters, "range")?)),
            _ => {}
        }
        let about_file: fn(&Self, &Index, &IndexedFile, &Value) -> Answer = match method {
            "textDocument/hover" => Self::hover,
            "textDocument/definition" => Self::definition,
            "textDocument/references" => Self::references,
            "textDocument/documentHighlight" => Self::highlights,
            "textDocument/documentSymbol" => Self::document_symbols,
            "textDocument/prepareRename" => Self::prepare_rename,
            "textDocument/rename" => Self::rename,
            "textDocument/completion" => Self::completion,
            "textDocument/semanticTokens/full" => {
                |_, index, file, _| Ok(json!({ "data": semantic_tokens::encode(index, file) }))
            }
            _ => return Err(refusal(ErrorCode::MethodNotFound, format!("wes does not answer `{method}`"))),
        };
        let index = self.index(&path);
        index.file(&path).map_or(Ok(Value::Null), |file| about_file(self, &index, file, &parameters))
    }

    fn locations(&self, spots: &[&Spot]) -> Vec<Value> {
        spots
            .iter()
            .zip(extents(spots))
            .map(|(spot, extent)| json!({ "uri": self.uri(&spot.path), "range": extent }))
            .collect()
    }

    fn hover(&self, index: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let hover = index.hover(file, cursor(file, parameters)?).map(|(range, text)| {
            json!({ "range": Lines::new(&file.text).extent(range), "contents": { "kind": "markdown", "value": text } })
        });
        Ok(hover.into())
    }

    fn definition(&self, index: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let offset = cursor(file, parameters)?;
        let spots = match file.occurrence_at(offset) {
            Some((_, occurrence)) => self.workspace.definitions(index, occurrence),
            None => index.included_at(file, offset).into_iter().collect(),
        };
        Ok((!spots.is_empty()).then(|| self.locations(&spots.iter().collect::<Vec<_>>())).into())
    }

    fn references(&self, index: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let Some((_, occurrence)) = file.occurrence_at(cursor(file, parameters)?) else { return Ok(Value::Null) };
        let (all, with_definitions) =
            (self.workspace.references(index, occurrence), parameters["context"]["includeDeclaration"] != false);
        let wanted = all.iter().filter(|(_, is_definition)| with_definitions || !is_definition).map(|(spot, _)| spot);
        Ok(self.locations(&wanted.collect::<Vec<_>>()).into())
    }

    fn highlights(&self, _: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let Some((_, wanted)) = file.occurrence_at(cursor(file, parameters)?) else { return Ok(Value::Null) };
        let lines = Lines::new(&file.text);
        let same = file.pieces().filter(|(_, occurrence)| occurrence.is_some_and(|own| own.entity == wanted.entity));
        Ok(same.map(|(piece, _)| json!({ "range": lines.extent(piece.range.clone()) })).collect())
    }

    /// In the order of the text.
    fn symbols(&self, mut entities: Vec<(&Entity, &Spot)>) -> Value {
        entities.retain(|(entity, _)| entity.kind != EntityKind::Parameter);
        entities.sort_by_key(|(_, spot)| (&spot.path, spot.range.start));
        entities.dedup_by(|(_, left), (_, right)| left.is_same(right));
        let locations = self.locations(&entities.iter().map(|(_, spot)| *spot).collect::<Vec<_>>());
        let symbol = |((entity, _), location): ((&Entity, _), Value)| {
            let (kind, container) = (kind_numbers(Some(entity.kind)).0, entity.prefix.trim_end_matches([':', '.']));
            json!({ "name": entity.name, "kind": kind, "location": location, "containerName": container })
        };
        entities.into_iter().zip(locations).map(symbol).collect()
    }

    fn document_symbols(&self, index: &Index, file: &IndexedFile, _: &Value) -> Answer {
        Ok(self.symbols(defined(index).filter(|(_, spot)| spot.path == file.path).collect()))
    }

    fn workspace_symbols(&self, query: &str) -> Value {
        let programs = self.workspace.programs(None, |_| true);
        let mut found: Vec<_> =
            programs.iter().flat_map(defined).filter(|(entity, _)| matches(&entity.name, query)).collect();
        found.sort_by_key(|(entity, _)| entity.name.len());
        found.truncate(LONGEST_LIST);
        self.symbols(found)
    }

    fn prepare_rename(&self, _: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let spot = file.occurrence_at(cursor(file, parameters)?);
        Ok(json!(spot.map(|(spot, _)| Lines::new(&file.text).extent(spot.range))))
    }

    fn rename(&self, index: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let Some((_, occurrence)) = file.occurrence_at(cursor(file, parameters)?) else { return Ok(Value::Null) };
        let renamed = self.workspace.rename(index, file, occurrence, &field::<String>(parameters, "newName")?);
        let (spots, name) = renamed.map_err(|why| refusal(ErrorCode::RequestFailed, why))?;
        let (spots, mut changes): (Vec<&Spot>, BTreeMap<String, Vec<Value>>) =
            (spots.iter().collect(), BTreeMap::new());
        for (spot, extent) in spots.iter().zip(extents(&spots)) {
            changes.entry(self.uri(&spot.path)).or_default().push(json!({ "range": extent, "newText": name }));
        }
        Ok(json!({ "changes": changes }))
    }

    fn completion(&self, index: &Index, file: &IndexedFile, parameters: &Value) -> Answer {
        let offset = cursor(file, parameters)?;
        let (start, mut words) = index.completions(file, offset);
        let (typed, replaced) =
            (String::from_utf8_lossy(&file.text[start..offset]), Lines::new(&file.text).extent(start..offset));
        let is_incomplete = words.len() > LONGEST_LIST;
        words.retain(|completion| !is_incomplete || matches(&completion.word, &typed));
        let items = words.into_iter().take(LONGEST_LIST).map(|completion| {
            let (edit, kind) =
                (json!({ "range": replaced, "newText": completion.word }), kind_numbers(completion.kind).1);
            json!({ "label": completion.word, "kind": kind, "detail": completion.detail, "textEdit": edit })
        });
        Ok(json!({ "isIncomplete": is_incomplete, "items": items.collect::<Value>() }))
    }

    fn fixes(&self, path: &Path, extent: Extent) -> Value {
        let findings = self.findings(path).into_iter();
        let near = findings.filter(|finding| {
            finding.extent.start.line <= extent.end.line && extent.start.line <= finding.extent.end.line
        });
        near.filter_map(|finding| finding.fix.clone()).collect()
    }

    /// One edit for each line that changes, so that the cursor and marks stay.
    fn formatting(&self, path: &Path) -> Value {
        let (Ok(old), Ok(new)) = (self.workspace.read(path), self.workspace.format(path)) else { return Value::Null };
        let (lines, mut start) = (Lines::new(&old), 0);
        let split = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
        let (mut before, mut after) = (split(&old), split(&new));
        let mut edits = Vec::new();
        while let (before, after) = (before.next().unwrap_or_default(), after.next().unwrap_or_default())
            && !(before.is_empty() && after.is_empty())
        {
            if before != after {
                edits.push(json!({ "range": lines.extent(start..start + before.len()), "newText": String::from_utf8_lossy(after) }));
            }
            start += before.len();
        }
        edits.into()
    }
}

fn cursor(file: &IndexedFile, parameters: &Value) -> Result<usize, ResponseError> {
    Ok(Lines::new(&file.text).offset(field::<Position>(parameters, "position")?))
}

fn defined(index: &Index) -> impl Iterator<Item = (&Entity, &Spot)> {
    index.entities.iter().filter_map(|entity| Some((entity, entity.definition.as_ref()?)))
}
