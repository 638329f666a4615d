//! A file as pieces and lines, for highlighting.

use wes_core::Names;
use wes_core::outline::{self, Effect, Line, Outline, Piece};

use crate::syntax::lexer::Class;
use crate::syntax::{Rule, Tree, UnitId};

pub fn outline(text: &[u8]) -> Outline {
    let tree = Tree::parse(UnitId::default(), text.to_vec().into(), 1, &mut Names::default());
    let class = |class| match class {
        Class::Name | Class::Register | Class::Flag => outline::Class::Name,
        Class::Keyword | Class::Contextual | Class::Width => outline::Class::Directive(Effect::None),
        Class::Mnemonic => outline::Class::Instruction,
        Class::Number => outline::Class::Number,
        Class::Character | Class::String => outline::Class::String,
        Class::Mark => outline::Class::Mark,
    };
    let mut pieces: Vec<_> =
        tree.tokens.iter().map(|token| Piece { class: class(token.class), range: token.range() }).collect();
    for node in tree.root().descendants() {
        pieces[node.tokens()].last_mut().into_iter().for_each(|piece| match (node.rule(), node.parent().rule()) {
            (Rule::declared, Rule::constant) => piece.class = outline::Class::Constant,
            (
                Rule::declared | Rule::local,
                Rule::label | Rule::data_label | Rule::section | Rule::data | Rule::variable,
            ) => piece.class = outline::Class::Label,
            (Rule::declared | Rule::name | Rule::variable_name | Rule::segment_name, _) => {
                piece.class = outline::Class::Name
            }
            _ => {}
        });
    }
    for comment in &tree.comments {
        let mut start = comment.start;
        for part in text[comment.clone()].split_inclusive(|&byte| byte == b'\n') {
            pieces.push(Piece { class: outline::Class::Comment, range: start..start + part.trim_ascii_end().len() });
            start += part.len();
        }
    }
    pieces.retain(|piece| !piece.range.is_empty());
    pieces.sort_by_key(|piece| piece.range.start);
    let mut start = 0;
    let mut first = 0;
    let mut lines = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let range = start..start + line.strip_suffix(b"\r").unwrap_or(line).len();
        let end = first + pieces[first..].iter().take_while(|piece| piece.range.start < range.end).count();
        lines.push(Line { range, pieces: first..end, label_pieces: 0, is_continued: false, has_text: false });
        start = start + line.len() + 1;
        first = end;
    }
    Outline { pieces, lines, ..Outline::default() }
}
