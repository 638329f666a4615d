//! Making an [`Outline`] with a syntax's own lexer.

use std::ops::Range;

use wes_core::outline::{Class, Effect, FirstColumn, Line, Outline, Piece};
use wes_core::{Encoder, Kind, NameMap, Names, Span, Token};

use super::scanner::{Dialect, Scanner};

/// How one syntax's lines divide into labels, statements and comments.
#[derive(Clone, Copy)]
pub struct LineRules {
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
    rules: LineRules,
    lexer: &'a D,
    encoder: &'a dyn Encoder,
    text: &'a [u8],
    names: Names,
    /// Of the words that have started statements.
    classes: NameMap<Class>,
    pieces: Vec<Piece>,
    // What the lines so far leave open.
    is_in_comment: bool,
    open_brackets: usize,
    follows_backslash: bool,
}

impl LineRules {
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
        let mut outliner = Outliner {
            rules: self,
            lexer,
            encoder,
            text,
            names: Names::default(),
            classes: NameMap::default(),
            pieces: Vec::new(),
            is_in_comment: false,
            open_brackets: 0,
            follows_backslash: false,
        };
        let mut lines = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let feed = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
            let end = if text[start..feed].ends_with(b"\r") { feed - 1 } else { feed };
            lines.push(outliner.line(start..end));
            start = feed + 1;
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
    fn line(&mut self, range: Range<usize>) -> Line {
        let is_continued = self.is_in_comment || self.open_brackets > 0 || self.follows_backslash;
        let first = self.pieces.len();
        self.lex(range.clone());
        let mut line = Line { range, pieces: first..self.pieces.len(), label_pieces: 0, is_continued, has_text: false };
        if !self.follows_backslash {
            self.classify(&mut line);
        }
        let pieces = &self.pieces[first..];
        if self.rules.brackets_continue {
            for piece in pieces {
                match &self.text[piece.range.clone()] {
                    b"(" | b"[" => self.open_brackets += 1,
                    b")" | b"]" => self.open_brackets = self.open_brackets.saturating_sub(1),
                    _ => {}
                }
            }
        }
        self.follows_backslash = pieces.last().is_some_and(|last| self.text[last.range.clone()] == *b"\\");
        line
    }

    /// If a block comment starts or goes on at `rest`, how much of `rest` it takes.
    fn block_comment(&mut self, rest: &[u8]) -> Option<usize> {
        let inside = match rest {
            [] => return None,
            _ if self.is_in_comment => rest,
            [b'/', b'*', inside @ ..] if self.rules.has_block_comments => inside,
            _ => return None,
        };
        let closer = memchr::memmem::find(inside, b"*/");
        self.is_in_comment = closer.is_none();
        let after = closer.map_or(0, |at| inside.len() - at - b"*/".len());
        Some(rest.len() - after)
    }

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
            if let Some(length) = self.block_comment(rest) {
                scanner.at += length;
                self.push_comment(start..line.start + scanner.at);
                continue;
            }
            if self.pieces.len() == first && rest.first().copied() == self.rules.comment_line_mark {
                return self.push_comment(start..line.end);
            }
            let Some(token) = scanner.token(self.lexer, &mut self.names, previous) else {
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
            match (self.encoder.lookup(&word.to_ascii_lowercase()), (self.rules.directive)(word)) {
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
                    Class::Call => self.rules.has_text_arguments,
                    class => class == Class::Directive(Effect::TakesText),
                };
            }
            let separator = self.rules.separator.as_slice();
            let Some(end) = (at..line.pieces.end).find(|&index| self.text_at(index, line) == separator) else { break };
            at = self.labels(end + 1, line);
        }
        for index in line.pieces.clone() {
            let Piece { class, range } = self.pieces[index].clone();
            let text = &self.text[range];
            // An escaped quote ends a string or not, depending on a setting.
            line.has_text |= class == Class::Invalid || (class == Class::String && text.contains(&b'\\'));
            if class == Class::Name && text.starts_with(b".") && matches!(self.operation(index), Class::Directive(_)) {
                self.pieces[index].class = self.operation(index);
            }
        }
    }

    /// Whether the piece `name` is followed by `=` or by a directive such as `.set`.
    fn is_assigned(&mut self, name: usize, line: &Line) -> bool {
        if matches!(self.text_at(name + 1, line), b"=" | b":=" | b"==") {
            return true;
        }
        name + 1 < line.pieces.end
            && self.operation(name) == Class::Call
            && self.operation(name + 1) == Class::Directive(Effect::Assigns)
    }

    /// The piece after the word that starts at `at`. A word may be several pieces: `main.loop`, `+3`, `loop\@`.
    fn end_of_word(&self, at: usize, line: &Line) -> usize {
        let mut end = at + 1;
        while end < line.pieces.end
            && self.pieces[end].range.start == self.pieces[end - 1].range.end
            && self.pieces[end].class != Class::Comment
            && !matches!(self.text_at(end, line), b":" | b"=" | b":=")
            && self.text_at(end, line) != self.rules.separator.as_slice()
        {
            end += 1;
        }
        end
    }

    /// Marks the labels from piece `at` on, and returns the piece after them.
    fn labels(&mut self, mut at: usize, line: &Line) -> usize {
        while at < line.pieces.end {
            // An unnamed label.
            if self.text_at(at, line) == b":" {
                at += 1;
                continue;
            }
            let Piece { class, range } = self.pieces[at].clone();
            let is_bare = range.start == line.range.start && self.is_bare_label(at, line);
            let end = self.end_of_word(at, line);
            let has_colon = self.text_at(end, line) == b":" && class != Class::Comment;
            if !has_colon && (!is_bare || self.is_assigned(at, line)) {
                break;
            }
            if let Some(name) = self.pieces[at..end].iter_mut().rfind(|piece| piece.class == Class::Name) {
                name.class = Class::Label;
            }
            at = if has_colon { end + 1 } else { end };
        }
        at
    }

    /// Whether the piece in the first column is a label although it has no colon.
    fn is_bare_label(&mut self, at: usize, line: &Line) -> bool {
        match (self.rules.first_column, self.pieces[at].class) {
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
