//! Colouring by what each word is.

use gen_lsp_types::{Position, SemanticToken, SemanticTokensLegend};
use wes::editor::{Class, EntityKind, Index, IndexedFile};

use crate::positions::{Lines, code_units};

const TYPES: [&str; 10] =
    ["keyword", "macro", "function", "variable", "parameter", "namespace", "number", "string", "comment", "operator"];
const MODIFIERS: [&str; 2] = ["definition", "readonly"];
/// The bit of each modifier.
const DEFINITION: u32 = 1;
const READ_ONLY: u32 = 2;

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: TYPES.map(Into::into).into(),
        token_modifiers: MODIFIERS.map(Into::into).into(),
    }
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

/// Each token's position is relative to the one before.
pub fn encode(index: &Index, file: &IndexedFile) -> Vec<SemanticToken> {
    let lines = Lines::new(&file.text);
    let mut tokens = Vec::new();
    let mut previous_line = 0;
    let mut previous_offset = 0;
    for (piece, occurrence) in file.pieces() {
        let kind = occurrence.map(|occurrence| index.entity(occurrence).kind);
        let Some(token_type) = type_of(piece.class, kind) else { continue };
        let between = &file.text[previous_offset..piece.range.start];
        let is_on_new_line = memchr::memchr2(b'\n', b'\r', between).is_some();
        let Position { line, character: delta_start } = if is_on_new_line {
            lines.position(piece.range.start)
        } else {
            Position { line: previous_line, character: code_units(between) }
        };
        let mut modifiers = 0;
        if occurrence.is_some_and(|occurrence| occurrence.is_definition) {
            modifiers |= DEFINITION;
        }
        if kind == Some(EntityKind::Constant) {
            modifiers |= READ_ONLY;
        }
        tokens.push(SemanticToken {
            delta_line: line - previous_line,
            delta_start,
            length: code_units(&file.text[piece.range.clone()]),
            token_type,
            token_modifiers_bitset: modifiers,
        });
        previous_line = line;
        previous_offset = piece.range.start;
    }
    tokens
}
