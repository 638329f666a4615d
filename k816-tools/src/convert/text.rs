//! Lines of ca65 source, divided by the front end's own lexer.

use std::ops::Range;

use wes_core::outline::Class;
use wes_core::{Encoder, Span, Syntax};

#[derive(Clone, Debug)]
pub struct Word {
    pub class: Class,
    pub text: String,
    /// The position of its end.
    pub end: u32,
}

/// A line without its labels.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub words: Vec<Word>,
    pub comment: Option<String>,
    /// As it was written, without its comment.
    pub code: String,
}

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
        Line {
            words: words
                .map(|piece| Word {
                    class: piece.class,
                    text: slice(&piece.range),
                    end: span.start + piece.range.end as u32,
                })
                .collect(),
            comment: comment.and_then(|range| k816_comment(&slice(range))),
            code: slice(&(0..comment.map_or(first.range.end, |range| range.start))).trim().to_owned(),
        }
    }

    /// The first word in lower case, if it is a directive.
    pub fn directive(&self) -> String {
        self.words
            .first()
            .filter(|word| word.text.starts_with('.'))
            .map(|word| word.text[1..].to_ascii_lowercase())
            .unwrap_or_default()
    }

    pub fn is_macro_header(&self) -> bool {
        self.words.len() > 1 && ["macro", "mac"].contains(&&*self.directive())
    }

    /// Puts a macro's arguments in the place of its parameters, and returns one that was there.
    pub fn substitute(&mut self, parameters: &[Word], arguments: &[Word]) -> Option<String> {
        let [parameters, arguments] =
            [parameters, arguments].map(|list| list.split(|word| word.text == ",").collect::<Vec<_>>());
        let mut found = None;
        let written = std::mem::take(&mut self.words);
        for (index, word) in written.into_iter().enumerate() {
            let is_named =
                |parameter: &&[Word]| index > 0 && parameter.first().is_some_and(|own| own.text == word.text);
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
        const WORDS: &str = "a8 a16 i8 i16 align bss code data rodata zeropage segment pushseg popseg proc endproc scope \
            endscope enum endenum struct endstruct union endunion export exportzp import importzp global globalzp autoimport \
            include p816 p02 pc02 psc02 setcpu smart feature debuginfo case list listbytes macpack linecont";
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

pub fn with_comment(code: &str, comment: Option<&String>) -> String {
    match comment {
        Some(comment) if code.is_empty() => comment.clone(),
        Some(comment) => format!("{code:31} {comment}"),
        None => code.to_owned(),
    }
}
