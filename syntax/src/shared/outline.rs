//! Making an [`Outline`] with a syntax's own lexer.

use std::ops::Range;

use wes_core::outline::{Class, Effect, FirstColumn, Line, Outline, Piece};
use wes_core::{Encoder, Kind, NameMap, Names, Span, Token};

use super::scanner::{Dialect, Scanner};

/// The shape of one syntax's lines.
#[derive(Clone, Copy)]
pub struct Shape {
    /// What a word does if it is a directive.
    pub directive: fn(&[u8]) -> Option<Effect>,
    pub first_column: FirstColumn,
    /// What ends a statement within a line.
    pub separator: Option<u8>,
    /// `/*` starts a comment.
    pub has_block_comments: bool,
    /// A line that starts with this is a comment.
    pub comment_line_mark: Option<u8>,
    /// A statement goes on while a bracket is open.
    pub brackets_continue: bool,
    /// The arguments of a macro are text, blanks included.
    pub has_text_arguments: bool,
}

struct Outliner<'a, D> {
    shape: Shape,
    lexer: &'a D,
    encoder: &'a dyn Encoder,
    text: &'a [u8],
    names: Names,
    /// Of the words that have started statements.
    classes: NameMap<Class>,
    pieces: Vec<Piece>,
    is_in_comment: bool,
}

impl Shape {
    pub const fn new(directive: fn(&[u8]) -> Option<Effect>) -> Self {
        Self {
            directive,
            first_column: FirstColumn::Nothing,
            separator: None,
            has_block_comments: false,
            comment_line_mark: None,
            brackets_continue: false,
            has_text_arguments: false,
        }
    }

    pub fn outline(self, text: &[u8], lexer: &impl Dialect, encoder: &dyn Encoder) -> Outline {
        let (names, classes, pieces) = Default::default();
        let mut outliner = Outliner { shape: self, lexer, encoder, text, names, classes, pieces, is_in_comment: false };
        let mut lines = Vec::new();
        let mut start = 0;
        let mut open_brackets = 0usize;
        let mut is_joined = false;
        while start < text.len() {
            let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
            let range = start..end - usize::from(text[start..end].ends_with(b"\r"));
            let is_continued = outliner.is_in_comment || open_brackets > 0 || is_joined;
            let first = outliner.pieces.len();
            outliner.lex(range.clone());
            let mut line =
                Line { range, pieces: first..outliner.pieces.len(), label_pieces: 0, is_continued, has_text: false };
            if !is_joined {
                outliner.classify(&mut line);
            }
            for piece in outliner.pieces[first..].iter().filter(|_| self.brackets_continue) {
                match &text[piece.range.clone()] {
                    b"(" | b"[" => open_brackets += 1,
                    b")" | b"]" => open_brackets = open_brackets.saturating_sub(1),
                    _ => {}
                }
            }
            is_joined = outliner.pieces[first..].last().is_some_and(|last| text[last.range.clone()] == *b"\\");
            lines.push(line);
            start = end + 1;
        }
        Outline {
            pieces: outliner.pieces,
            lines,
            first_column: self.first_column,
            marks_parameters: self.has_text_arguments,
        }
    }
}

impl<D: Dialect> Outliner<'_, D> {
    /// Adds a line's pieces, with every word as a [`Class::Name`].
    fn lex(&mut self, line: Range<usize>) {
        let span = Span { start: line.start as u32, end: line.end as u32 };
        let mut scanner = Scanner::in_text(self.text, line.clone(), span);
        let mut previous = Kind::END;
        let first = self.pieces.len();
        loop {
            scanner.skip_blanks();
            let start = line.start + scanner.at;
            let rest = scanner.rest();
            let opener = if self.shape.has_block_comments && rest.starts_with(b"/*") { 2 } else { 0 };
            if !rest.is_empty() && (self.is_in_comment || opener > 0) {
                let skipped = if self.is_in_comment { 0 } else { opener };
                let end = memchr::memmem::find(&rest[skipped..], b"*/").map(|at| skipped + at + 2);
                self.is_in_comment = end.is_none();
                scanner.at += end.unwrap_or(rest.len());
                self.push_comment(start..line.start + scanner.at);
                continue;
            }
            let is_comment = self.pieces.len() == first && rest.first().copied() == self.shape.comment_line_mark;
            let Some(token) = scanner.token(self.lexer, &mut self.names, previous).filter(|_| !is_comment) else {
                return self.push_comment(start..line.end);
            };
            // Some lexers pass over a mark that means nothing.
            if token.span.start as usize > start {
                self.pieces.push(Piece { class: Class::Mark, range: start..token.span.start as usize });
            }
            let range = token.span.start as usize..token.span.end as usize;
            self.pieces.push(Piece { class: class_of(token, &self.text[range.clone()]), range });
            // A string after a word starts the operands.
            let starts_operands =
                matches!(scanner.rest().trim_ascii_start(), [b'"' | b'\'', ..]) && scanner.peek(0) <= b' ';
            previous = if starts_operands { Kind::END } else { token.kind };
        }
    }

    fn push_comment(&mut self, range: Range<usize>) {
        let length = self.text[range.clone()].trim_ascii_end().len();
        if length > 0 {
            self.pieces.push(Piece { class: Class::Comment, range: range.start..range.start + length });
        }
    }

    fn text_at(&self, index: usize, line: &Line) -> &[u8] {
        self.pieces[..line.pieces.end].get(index).map_or(&[], |piece| &self.text[piece.range.clone()])
    }

    /// What a word is at the start of a statement.
    fn operation(&mut self, index: usize) -> Class {
        let word = &self.text[self.pieces[index].range.clone()];
        self.classes.get_or_insert_with(self.names.intern(word), || {
            match (self.encoder.lookup(&word.to_ascii_lowercase()), (self.shape.directive)(word)) {
                (Some(_), _) => Class::Instruction,
                (_, Some(effect)) => Class::Directive(effect),
                _ => Class::Call,
            }
        })
    }

    /// Tells the labels and the first word of each statement from the other names.
    fn classify(&mut self, line: &mut Line) {
        let mut at = self.labels(line.pieces.start, line);
        line.label_pieces = at - line.pieces.start;
        while at < line.pieces.end {
            if self.pieces[at].class == Class::Name {
                self.pieces[at].class = if self.is_assigned(at, line) { Class::Constant } else { self.operation(at) };
                line.has_text |= match self.pieces[at].class {
                    Class::Call => self.shape.has_text_arguments,
                    class => class == Class::Directive(Effect::TakesText),
                };
            }
            let separator = self.shape.separator.as_slice();
            let Some(end) = (at..line.pieces.end).find(|&index| self.text_at(index, line) == separator) else { break };
            at = self.labels(end + 1, line);
        }
        for index in line.pieces.clone() {
            let Piece { class, range } = self.pieces[index].clone();
            let text = &self.text[range];
            // An escaped quote ends a string or not, depending on a setting.
            line.has_text |= class == Class::Invalid || text.contains(&b'\\') && class == Class::String;
            if class == Class::Name && text.starts_with(b".") && matches!(self.operation(index), Class::Directive(_)) {
                self.pieces[index].class = self.operation(index);
            }
        }
    }

    fn is_assigned(&mut self, name: usize, line: &Line) -> bool {
        matches!(self.text_at(name + 1, line), b"=" | b":=" | b"==")
            || name + 1 < line.pieces.end
                && self.operation(name) == Class::Call
                && self.operation(name + 1) == Class::Directive(Effect::Assigns)
    }

    /// Marks the labels from piece `at` on, and returns the piece after them.
    fn labels(&mut self, mut at: usize, line: &Line) -> usize {
        while at < line.pieces.end {
            let Piece { class, range } = self.pieces[at].clone();
            let is_bare = range.start == line.range.start && self.is_bare_label(at, line);
            // A label may be several pieces, such as `main.loop`, `+3` or `loop\@`.
            let mut end = at + 1;
            while end < line.pieces.end
                && self.pieces[end].range.start == self.pieces[end - 1].range.end
                && self.pieces[end].class != Class::Comment
                && !matches!(self.text_at(end, line), b":" | b"=" | b":=")
                && self.text_at(end, line) != self.shape.separator.as_slice()
            {
                end += 1;
            }
            let has_colon = self.text_at(end, line) == b":" && class != Class::Comment;
            if self.text_at(at, line) == b":" {
                end = at + 1;
            } else if !has_colon && (!is_bare || self.is_assigned(at, line)) {
                break;
            } else {
                let names = self.pieces[at..end].iter_mut().filter(|piece| piece.class == Class::Name);
                names.last().into_iter().for_each(|name| name.class = Class::Label);
                end += usize::from(has_colon);
            }
            at = end;
        }
        at
    }

    /// Whether the piece in the first column is a label although it has no colon.
    fn is_bare_label(&mut self, at: usize, line: &Line) -> bool {
        match (self.shape.first_column, self.pieces[at].class) {
            (FirstColumn::Label, Class::Name) => self.operation(at) != Class::Directive(Effect::ClosesBody),
            (FirstColumn::MaybeLabel, Class::Name) => {
                self.operation(at) == Class::Call
                    && at + 1 < line.pieces.end
                    && self.operation(at + 1) == Class::Instruction
            }
            _ => false,
        }
    }
}

fn class_of(token: Token, text: &[u8]) -> Class {
    match (token.kind, text) {
        (Kind::NAME, _) => Class::Name,
        (Kind::INVALID, _) => Class::Invalid,
        (Kind::STRING | Kind::CHARACTER, _) => Class::String,
        (Kind::NUMBER | Kind::FLOAT, _) | (_, [b'0'..=b'9', ..]) => Class::Number,
        (_, [b'.' | b'@' | b'?', next, ..]) if next.is_ascii_alphanumeric() || *next == b'_' => Class::Name,
        _ => Class::Mark,
    }
}
