//! Parsing a script: a first scan blanks its comments and refuses what wes lacks, and pest reads the rest.

use pest_derive::Parser;
use wes_core::text::alternatives;
use wes_core::{Diagnostic, Fallible, Span, error};

use crate::parse::{self, DepthGuard, Document, GrammarRule, SyntaxError};

pub type Item<'a> = parse::Item<'a, Rule>;

#[derive(Parser)]
#[grammar = "gnu/script.pest"]
struct Grammar;

/// The words of GNU ld that wes does not have, and what to do instead.
const REFUSED: [(&str, &str); 5] = [
    ("DATA_SEGMENT_ALIGN DATA_SEGMENT_END DATA_SEGMENT_RELRO_END", "use ALIGN; firmware has no pages"),
    ("VERSION CREATE_OBJECT_SYMBOLS INHIBIT_COMMON_ALLOCATION", "remove it; it serves shared libraries or a.out"),
    ("LD_FEATURE", "remove it, and put ABSOLUTE around the addresses that it was meant for"),
    ("LINKER_VERSION ASCIZ", "put the text into a source, in a section of its own"),
    ("REVERSE", "number the sections so that SORT gives the order"),
];

/// A run of bytes that the first scan treats as one.
struct Token {
    length: usize,
    is_comment: bool,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Blanks the comments and the bytes that are not ASCII. Refuses unsupported words and deep nesting.
pub fn scan(bytes: &[u8], whole: Span) -> Fallible<Document<'_>> {
    let mut document = Document::new(bytes, String::with_capacity(bytes.len()), whole);
    let mut depth = DepthGuard::new("this");
    let mut is_in_path = false;
    while let rest @ &[first, ..] = &bytes[document.text.len()..] {
        let Token { length, is_comment } = next_token(&document, rest, is_in_path)?;
        depth.count(first, document.span(document.text.len(), 1))?;
        let continues_path = is_in_path && is_name_byte(first);
        is_in_path = !is_comment && (matches!(first, b'*' | b'/') || continues_path);
        let shown = |&byte: &u8| if is_comment || !byte.is_ascii() { ' ' } else { char::from(byte) };
        document.text.extend(rest[..length].iter().map(shown));
    }
    Ok(document)
}

/// The token at the start of `rest`, which follows the text that the document has so far.
fn next_token(document: &Document, rest: &[u8], is_in_path: bool) -> Fallible<Token> {
    let here = |length| document.span(document.text.len(), length);
    // No comment starts in `*/lib/*.a` or in `build/*.o`.
    let is_wildcard = is_in_path || rest.starts_with(b"/*.") && document.text.bytes().last().is_some_and(is_name_byte);
    let length = match rest {
        [b'/', b'*', after @ ..] if !is_wildcard => {
            let Some(inside) = after.windows(2).position(|pair| pair == b"*/") else {
                return Err(error(here(2), "this comment never ends").help("close it with `*/`"));
            };
            return Ok(Token { length: inside + "/**/".len(), is_comment: true });
        }
        [b'#', ..] => {
            let length = rest.iter().take_while(|&&byte| byte != b'\n').count();
            return Ok(Token { length, is_comment: true });
        }
        [b'"', after @ ..] => {
            let Some(inside) = after.iter().position(|&byte| byte == b'"') else {
                return Err(error(here(1), "this string never ends").help("close it with `\"`"));
            };
            inside + "\"\"".len()
        }
        [first, ..] if is_name_byte(*first) => {
            let length = rest.iter().take_while(|&&byte| is_name_byte(byte)).count();
            if !is_in_path {
                refuse_unsupported(&rest[..length], &rest[length..], here(length))?;
            }
            length
        }
        [first, ..] if first.is_ascii_whitespace() => rest.len() - rest.trim_ascii_start().len(),
        [first, ..] if first.is_ascii_graphic() => 1,
        _ => return Err(error(here(1), "this character can stand only in a string or a comment")),
    };
    Ok(Token { length, is_comment: false })
}

fn refuse_unsupported(word: &[u8], after: &[u8], span: Span) -> Fallible {
    // `VERSION` is a keyword only before a block.
    let is_ordinary_name = word == b"VERSION" && !after.trim_ascii_start().starts_with(b"{");
    if !word[0].is_ascii_uppercase() || is_ordinary_name {
        return Ok(());
    }
    for (keywords, help) in REFUSED {
        if let Some(keyword) = keywords.split(' ').find(|keyword| keyword.as_bytes() == word) {
            return Err(error(span, format!("wes does not support `{keyword}` in a linker script")).help(help));
        }
    }
    Ok(())
}

/// `part` is one of the grammar's rules for a whole text.
pub fn items<'a>(document: &'a Document, part: Rule) -> Fallible<Vec<Item<'a>>> {
    document.parse::<Grammar, _>(part).map_err(|failure| explain(document, &failure))
}

fn explain(document: &Document, failure: &SyntaxError<Rule>) -> Box<Diagnostic> {
    if failure.expected.contains(&Rule::semicolon) {
        let end = document.text[..failure.offset].trim_end().len();
        return error(document.span(end, 0), "expected `;` here").help("an assignment ends with one");
    }
    let descriptions = failure.descriptions();
    let wanted = if descriptions.is_empty() { "a statement".into() } else { alternatives(descriptions) };
    error(document.span(failure.offset, 1), format!("expected {wanted} here"))
        .help("a region is `NAME (rx) : ORIGIN = 0, LENGTH = 4K`, and a section `.name : { *(.name) } > NAME`")
}

impl GrammarRule for Rule {
    const STRING: Self = Rule::text;

    fn is_punctuation(self) -> bool {
        use Rule::*;
        let is_keyword = matches!(self, origin | length | include_word | overlay_word);
        is_keyword || matches!(self, open | close | colon | comma | equals | semicolon | parenthesis | EOI)
    }

    fn description(self) -> Option<&'static str> {
        Some(match self {
            Rule::open => "`{`",
            Rule::close => "`}`",
            Rule::colon => "`:`",
            Rule::comma => "`,`",
            Rule::equals | Rule::assign => "`=`",
            Rule::parenthesis => "`)`",
            Rule::origin => "`ORIGIN`",
            Rule::length => "`LENGTH`",
            Rule::name | Rule::label | Rule::pattern | Rule::selector | Rule::region => "a name",
            Rule::operand | Rule::expression | Rule::number => "a value",
            _ => return None,
        })
    }

    fn trim(self, matched: &str) -> &str {
        matched.trim_end()
    }
}
