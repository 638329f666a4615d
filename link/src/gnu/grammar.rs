//! The shape of a script: its text without comments, and the pieces that the grammar finds in that.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;
use pest_derive::Parser;
use wes_core::text::alternatives;
use wes_core::{Fallible, Span, error, limits};

#[derive(Parser)]
#[grammar = "gnu/script.pest"]
struct Grammar;

/// The words of GNU ld that wes does not have, and what to do instead.
const REFUSED: [(&str, &str); 9] = [
    ("PHDRS", "remove it and every `:name` after a section; program headers follow from the addresses"),
    ("OVERLAY", "give each section the same address, and its own `AT(...)`"),
    ("INSERT", "move these sections into the main script, or INCLUDE them there"),
    ("NOCROSSREFS NOCROSSREFS_TO ONLY_IF_RO ONLY_IF_RW INPUT_SECTION_FLAGS TYPE REVERSE", "remove it"),
    ("STARTUP AS_NEEDED", "name the file on the command line"),
    ("SIZEOF_HEADERS SEGMENT_START CONSTANT", "write a number; firmware has no headers or pages in memory"),
    ("DATA_SEGMENT_ALIGN DATA_SEGMENT_END DATA_SEGMENT_RELRO_END", "use ALIGN"),
    ("VERSION CREATE_OBJECT_SYMBOLS FORCE_GROUP_ALLOCATION LINKER_VERSION ASCIZ", "remove it"),
    ("FORCE_COMMON_ALLOCATION INHIBIT_COMMON_ALLOCATION LD_FEATURE", "remove it"),
];

/// One file of a script.
pub struct File<'a> {
    bytes: &'a [u8],
    /// With blanks for comments and a stand-in for each byte that is not ASCII, which keeps every offset.
    text: String,
    start: u32,
}

/// A piece of a script.
#[derive(Clone)]
pub struct Item<'a> {
    pair: Pair<'a, Rule>,
    file: &'a File<'a>,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

impl<'a> File<'a> {
    /// Refuses what the grammar has no place for, and nesting too deep for a parser that recurses.
    pub fn new(bytes: &'a [u8], span: Span) -> Fallible<Self> {
        let mut file = File { bytes, text: String::with_capacity(bytes.len()), start: span.start };
        let mut parentheses = 0u32;
        let mut choices = 0;
        let mut is_in_path = false;
        while let rest @ [first, ..] = &bytes[file.text.len()..] {
            let here = |length| file.span(file.text.len(), length);
            let (length, is_comment) = match rest {
                // In `*/lib/*.a` and `build/*.o` no comment starts.
                [b'/', b'*', after @ ..]
                    if !(is_in_path
                        || file.text.bytes().last().is_some_and(is_name_byte) && after.starts_with(b".")) =>
                {
                    let end = after.windows(2).position(|pair| pair == b"*/");
                    (end.ok_or_else(|| error(here(2), "this comment never ends").help("close it with `*/`"))? + 4, true)
                }
                [b'#', ..] => (rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()), true),
                [b'"', after @ ..] => {
                    let end = after.iter().position(|&byte| byte == b'"');
                    (end.ok_or_else(|| error(here(1), "this string never ends").help("close it with `\"`"))? + 2, false)
                }
                _ if is_name_byte(*first) => {
                    let length = rest.iter().take_while(|&&byte| is_name_byte(byte)).count();
                    if !is_in_path {
                        refuse(rest.split_at(length), here(length))?;
                    }
                    (length, false)
                }
                _ if first.is_ascii_whitespace() => {
                    (rest.iter().take_while(|b| b.is_ascii_whitespace()).count(), false)
                }
                _ if first.is_ascii_graphic() => (1, false),
                _ => return Err(error(here(1), "this character can stand only in a string or a comment")),
            };
            match first {
                b'(' => parentheses += 1,
                b')' => parentheses = parentheses.saturating_sub(1),
                b'?' => choices += 1,
                b';' | b'{' | b'}' => choices = 0,
                _ => {}
            }
            if parentheses + choices > limits::EXPRESSION_DEPTH {
                return Err(error(
                    here(1),
                    format!("this nests deeper than the limit of {}", limits::EXPRESSION_DEPTH),
                ));
            }
            is_in_path = !is_comment && (matches!(first, b'*' | b'/') || is_in_path && is_name_byte(*first));
            let shown = |&byte: &u8| if is_comment || !byte.is_ascii() { ' ' } else { char::from(byte) };
            file.text.extend(rest[..length].iter().map(shown));
        }
        Ok(file)
    }

    fn span(&self, offset: usize, length: usize) -> Span {
        Span { start: self.start + offset as u32, end: self.start + (offset + length) as u32 }
    }

    /// `part` is one of the grammar's four rules for a whole file.
    pub fn items(&'a self, part: Rule) -> Fallible<impl Iterator<Item = Item<'a>>> {
        let pairs = Grammar::parse(part, &self.text).map_err(|failure| {
            let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = failure.location;
            let rules =
                if let ErrorVariant::ParsingError { positives, .. } = failure.variant { positives } else { Vec::new() };
            let mut wanted: Vec<_> = rules.iter().copied().filter_map(describe).collect();
            wanted.sort_unstable();
            wanted.dedup();
            if rules.contains(&Rule::semicolon) {
                let end = self.text[..offset].trim_end().len();
                return error(self.span(end, 0), "expected `;` here").help("an assignment ends with one");
            }
            let wanted = if wanted.is_empty() { "a statement".into() } else { alternatives(wanted) };
            error(self.span(offset, 1), format!("expected {wanted} here"))
                .help("a region is `NAME (rx) : ORIGIN = 0, LENGTH = 4K`, and a section `.name : { *(.name) } > NAME`")
        })?;
        Ok(pairs.filter(|pair| pair.as_rule() != Rule::EOI).map(|pair| Item { pair, file: self }))
    }
}

fn refuse((word, after): (&[u8], &[u8]), span: Span) -> Fallible {
    if !word[0].is_ascii_uppercase() {
        return Ok(());
    }
    let is_it = |known: &&str| match *known {
        // These are no keywords elsewhere.
        "VERSION" => word == b"VERSION" && after.trim_ascii_start().starts_with(b"{"),
        _ => known.as_bytes() == word,
    };
    match REFUSED.iter().find_map(|(words, help)| Some((words.split(' ').find(is_it)?, help))) {
        Some((word, help)) => Err(error(span, format!("wes does not support `{word}` in a linker script")).help(*help)),
        None => Ok(()),
    }
}

fn describe(rule: Rule) -> Option<&'static str> {
    Some(match rule {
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

impl<'a> Item<'a> {
    pub fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    /// As written, without the blanks that a rule takes with it.
    pub fn text(&self) -> &'a str {
        self.pair.as_str().trim_end()
    }

    pub fn span(&self) -> Span {
        self.file.span(self.pair.as_span().start(), self.text().len())
    }

    /// A name or a pattern, without any quotes.
    pub fn word(&self) -> &'a [u8] {
        let range = self.pair.as_span();
        let quotes = usize::from(self.rule() == Rule::text);
        &self.file.bytes[range.start() + quotes..range.end() - quotes]
    }

    /// Its parts, without punctuation and keywords.
    pub fn parts(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        use Rule::*;
        let file = self.file;
        let is_mark = |pair: &Pair<Rule>| {
            matches!(
                pair.as_rule(),
                open | close | colon | comma | equals | semicolon | parenthesis | origin | length | include_word
            )
        };
        self.pair.clone().into_inner().filter(move |pair| !is_mark(pair)).map(move |pair| Item { pair, file })
    }

    /// The first parts of a rule that has at least so many.
    pub fn first<const COUNT: usize>(&self) -> [Item<'a>; COUNT] {
        let mut parts = self.parts();
        std::array::from_fn(|_| parts.next().expect("the grammar has this part"))
    }
}
