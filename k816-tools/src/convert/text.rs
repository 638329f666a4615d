//! Lines of ca65 source, divided by the front end's own lexer.

use std::ops::Range;

use wes_core::outline::{Class, Piece};
use wes_core::{Encoder, Span, Syntax};

#[derive(Clone, Debug)]
pub struct Word {
    pub class: Class,
    pub text: String,
    /// The position of its end.
    pub end: u32,
}

impl Word {
    pub fn is_comma(&self) -> bool {
        self.text == ","
    }
}

/// A line without its labels.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub words: Vec<Word>,
    pub comment: Option<String>,
    /// As it was written, without its comment.
    pub code: String,
}

/// UTF-8, or else Latin-1.
pub fn decode(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), str::to_owned)
}

/// `None` for a `wes:` line, which would have the unit read as ca65.
fn k816_comment(comment: &str) -> Option<String> {
    let text = comment.trim_start_matches(';').trim_end();
    let settings = text.trim_start().strip_prefix("wes:");
    if settings.is_some_and(|settings| settings.trim_start().starts_with('-')) {
        return None;
    }
    Some(format!("//{text}"))
}

impl Line {
    pub fn read(text: &[u8], span: Span, syntax: &dyn Syntax, encoder: &dyn Encoder) -> Line {
        let outline = syntax.outline(text, encoder);
        let Some(first) = outline.lines.first() else { return Line::default() };
        let pieces = outline.pieces_of(first);
        let slice = |range: &Range<usize>| decode(&text[range.clone()]);
        let comment = pieces.iter().find(|piece| piece.class == Class::Comment).map(|piece| &piece.range);
        let words = pieces.iter().skip(first.label_pieces).filter(|piece| piece.class != Class::Comment);
        let word = |piece: &Piece| Word {
            class: piece.class,
            text: slice(&piece.range),
            end: span.start + piece.range.end as u32,
        };
        let code_end = comment.map_or(first.range.end, |range| range.start);
        Line {
            words: words.map(word).collect(),
            comment: comment.and_then(|range| k816_comment(&slice(range))),
            code: decode(&text[..code_end]).trim().to_owned(),
        }
    }

    /// The first word in lower case, if it is a directive.
    pub fn directive(&self) -> String {
        let name = self.words.first().and_then(|word| word.text.strip_prefix('.'));
        name.unwrap_or_default().to_ascii_lowercase()
    }

    /// For a `.macro` line, the macro's name and the words of its parameter list.
    pub fn macro_header(&self) -> Option<(&str, &[Word])> {
        match &self.words[..] {
            [_, name, parameters @ ..] if matches!(&*self.directive(), "macro" | "mac") => {
                Some((&name.text, parameters))
            }
            _ => None,
        }
    }

    /// Puts a macro's arguments in the place of its parameters, and returns one that was there.
    pub fn substitute(&mut self, parameters: &[Word], arguments: &[Word]) -> Option<String> {
        let parameters: Vec<_> = parameters.split(Word::is_comma).collect();
        let arguments: Vec<_> = arguments.split(Word::is_comma).collect();
        let mut found = None;
        let written = std::mem::take(&mut self.words);
        for (index, word) in written.into_iter().enumerate() {
            let is_operand = index > 0;
            let is_named =
                |parameter: &&[Word]| is_operand && parameter.first().is_some_and(|name| name.text == word.text);
            match parameters.iter().position(is_named).and_then(|position| arguments.get(position)) {
                Some(argument) => {
                    self.words.extend_from_slice(argument);
                    found = Some(word.text);
                }
                None => self.words.push(word),
            }
        }
        found
    }

    /// Whether K816 says the same by other means, so that the line can go without a trace.
    pub fn is_carried_over(&self) -> bool {
        const WORDS: &str = "a8 a16 i8 i16 align bss code data rodata zeropage segment pushseg popseg \
            proc endproc scope endscope enum endenum struct endstruct union endunion \
            export exportzp import importzp global globalzp autoimport include \
            p816 p02 pc02 psc02 setcpu smart feature debuginfo case list listbytes macpack linecont";
        let directive = self.directive();
        self.words.is_empty() || WORDS.split(' ').any(|word| word == directive)
    }

    /// What to tell the user of a line that stays only as a comment.
    pub fn loss(&self) -> Option<String> {
        let directive = self.directive();
        Some(match directive.as_str() {
            "macro" | "mac" | "define" => "this macro is kept as a comment, and its uses are expanded".into(),
            "repeat" => "this repeat is written out".into(),
            _ if directive.starts_with("if") => {
                "this conditional is decided now, and what it skips is kept as a comment".into()
            }
            "org" | "reloc" => "`.org` is not carried over: the labels under it are now fixed addresses".into(),
            "assert" | "constructor" | "destructor" | "interruptor" | "condes" | "forceimport" | "out" | "warning" => {
                format!("`.{directive}` is not carried over, and is kept as a comment")
            }
            _ => return None,
        })
    }
}

/// The width to which code is padded before a comment.
const CODE_COLUMNS: usize = 31;

pub fn with_comment(code: &str, comment: Option<&String>) -> String {
    match comment {
        Some(comment) if code.is_empty() => comment.clone(),
        Some(comment) => format!("{code:CODE_COLUMNS$} {comment}"),
        None => code.to_owned(),
    }
}
