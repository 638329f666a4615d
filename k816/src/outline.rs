//! A file as pieces and lines, for highlighting.

use wes_core::outline::{self, Effect, Line, Outline, Piece};

use crate::syntax::lexer::Class;
use crate::syntax::{Node, Rule, Tree};

fn class_of_token(class: Class) -> outline::Class {
    match class {
        Class::Name | Class::Register | Class::Flag => outline::Class::Name,
        Class::Keyword | Class::Contextual | Class::Width => outline::Class::Directive(Effect::None),
        Class::Mnemonic => outline::Class::Instruction,
        Class::Number => outline::Class::Number,
        Class::Character | Class::String => outline::Class::String,
        Class::Mark => outline::Class::Mark,
    }
}

/// For a node that ends in a name, which the lexer may have taken for something else.
fn class_of_name(node: Node) -> Option<outline::Class> {
    match (node.rule(), node.parent().rule()) {
        (Rule::declared, Rule::constant) => Some(outline::Class::Constant),
        (
            Rule::declared | Rule::local,
            Rule::label | Rule::data_label | Rule::section | Rule::data | Rule::variable,
        ) => Some(outline::Class::Label),
        (Rule::declared | Rule::name | Rule::variable_name | Rule::segment_name, _) => Some(outline::Class::Name),
        _ => None,
    }
}

/// Classifies every token and comment of a text, which need not parse.
pub fn outline(text: &[u8]) -> Outline {
    let tree = Tree::parse_alone(text);
    let mut pieces: Vec<_> =
        tree.tokens.iter().map(|token| Piece { class: class_of_token(token.class), range: token.range() }).collect();
    for node in tree.root().descendants() {
        if let Some(class) = class_of_name(node)
            && let Some(piece) = pieces[node.tokens()].last_mut()
        {
            piece.class = class;
        }
    }
    // No piece is longer than its line.
    for comment in &tree.comments {
        let mut start = comment.start;
        for part in text[comment.clone()].split_inclusive(|&byte| byte == b'\n') {
            pieces.push(Piece { class: outline::Class::Comment, range: start..start + part.trim_ascii_end().len() });
            start += part.len();
        }
    }
    pieces.retain(|piece| !piece.range.is_empty());
    pieces.sort_by_key(|piece| piece.range.start);
    let lines = lines(text, &pieces);
    Outline { pieces, lines, ..Outline::default() }
}

fn lines(text: &[u8], pieces: &[Piece]) -> Vec<Line> {
    let mut start = 0;
    let mut first = 0;
    let mut lines = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let range = start..start + line.strip_suffix(b"\r").unwrap_or(line).len();
        let end = first + pieces[first..].iter().take_while(|piece| piece.range.start < range.end).count();
        lines.push(Line { range, pieces: first..end, label_pieces: 0, is_continued: false, has_text: false });
        start += line.len() + 1;
        first = end;
    }
    lines
}
