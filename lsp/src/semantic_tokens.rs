//! Colouring by what each word is.

use serde_json::{Value, json};
use wes::editor::{Class, EntityKind, Index, IndexedFile};

use crate::positions::{Lines, Position, code_units};

const TYPES: [&str; 10] =
    ["keyword", "macro", "function", "variable", "parameter", "namespace", "number", "string", "comment", "operator"];
const DEFINITION: u32 = 1;
const READ_ONLY: u32 = 2;

pub fn legend() -> Value {
    json!({ "tokenTypes": TYPES, "tokenModifiers": ["definition", "readonly"] })
}

fn type_of(class: Class, kind: Option<EntityKind>) -> Option<u32> {
    let name = match (kind, class) {
        (Some(EntityKind::Label), _) => "function",
        (Some(EntityKind::Macro), _) => "macro",
        (Some(EntityKind::Parameter), _) => "parameter",
        (Some(EntityKind::Scope), _) => "namespace",
        (Some(_), _) => "variable",
        (None, Class::Instruction) => "keyword",
        (None, Class::Directive(_)) => "macro",
        (None, Class::Number) => "number",
        (None, Class::String) => "string",
        (None, Class::Comment) => "comment",
        (None, Class::Mark) => "operator",
        (None, _) => return None,
    };
    TYPES.iter().position(|known| *known == name).map(|index| index as u32)
}

/// Five numbers for each token, with its position relative to the one before.
pub fn encode(index: &Index, file: &IndexedFile) -> Vec<u32> {
    let (lines, mut data) = (Lines::new(&file.text), Vec::new());
    let (mut previous, mut previous_offset) = (Position::default(), 0);
    for (piece, occurrence) in file.pieces() {
        let kind = occurrence.map(|occurrence| index.entity(occurrence).kind);
        let Some(token_type) = type_of(piece.class, kind) else { continue };
        let between = &file.text[previous_offset..piece.range.start];
        let (position, columns) = if memchr::memchr2(b'\n', b'\r', between).is_some() {
            let position = lines.position(piece.range.start);
            (position, position.character)
        } else {
            (previous, code_units(between))
        };
        let modifiers = if occurrence.is_some_and(|occurrence| occurrence.is_definition) { DEFINITION } else { 0 }
            | if kind == Some(EntityKind::Constant) { READ_ONLY } else { 0 };
        data.extend([
            position.line - previous.line,
            columns,
            code_units(&file.text[piece.range.clone()]),
            token_type,
            modifiers,
        ]);
        (previous, previous_offset) = (position, piece.range.start);
    }
    data
}
