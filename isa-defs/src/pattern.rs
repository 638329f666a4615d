//! Parsing the operand patterns and encodings of a table. `pattern.pest` is their grammar.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::{Pair, Pairs};
use wes_core::text::alternatives;
use wes_core::{Fallible, Kind, Span, error};

use self::grammar::Grammar;
pub(crate) use self::grammar::Rule;

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "pattern.pest"]
    pub struct Grammar;
}

/// A string of a TOML document, with the span of its contents.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a> {
    /// Without its quotes.
    pub text: &'a str,
    /// Where that stands in the file.
    pub span: Span,
}

impl<'a> Quoted<'a> {
    /// The part from byte `start` to byte `end`.
    pub fn part(self, start: usize, end: usize) -> Quoted<'a> {
        let at = |offset: usize| (self.span.start + offset as u32).min(self.span.end);
        Quoted { text: &self.text[start..end], span: Span { start: at(start), end: at(end) } }
    }

    /// What follows `word`, which is a part of this text.
    pub fn after(self, word: Quoted) -> Quoted<'a> {
        let word_start = word.text.as_ptr().addr() - self.text.as_ptr().addr();
        self.part(word_start + word.text.len(), self.text.len())
    }

    pub(crate) fn of(self, pair: &Pair<Rule>) -> Quoted<'a> {
        self.part(pair.as_span().start(), pair.as_span().end())
    }

    /// `what` and `example` go into the error.
    pub(crate) fn parse(self, rule: Rule, what: &str, example: &str) -> Fallible<Pairs<'a, Rule>> {
        /// This also bounds how deep the parser recurses.
        const LONGEST: usize = 500;
        if self.text.len() > LONGEST {
            return Err(error(self.span, format!("this {what} is longer than the limit of {LONGEST} characters")));
        }
        Grammar::parse(rule, self.text).map_err(|failure| {
            let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = failure.location;
            let mut expected: Vec<&str> = match &failure.variant {
                ErrorVariant::ParsingError { positives, .. } => positives.iter().filter_map(describe).collect(),
                ErrorVariant::CustomError { .. } => Vec::new(),
            };
            expected.dedup();
            let expected =
                if expected.is_empty() { String::new() } else { format!(": expected {}", alternatives(expected)) };
            error(self.part(at, at).span, format!("cannot read this {what}{expected}"))
                .help(format!("an example: {example}"))
        })
    }
}

fn describe(rule: &Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::name | Rule::part => "a name",
        Rule::decimal | Rule::bits => "a number",
        Rule::operand => "`{name:type}`",
        Rule::word | Rule::binary | Rule::hexadecimal => "bits",
        _ => return None,
    })
}

/// One item of an operand pattern, as written.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    /// Punctuation.
    Mark(Kind),
    /// A number that must be written as it is here.
    Number(i64),
    /// A word that must be written as it is here.
    Word(Quoted<'a>),
    /// `{name:type}`
    Operand {
        /// What the encoding calls it.
        name: Quoted<'a>,
        /// Its type: a set of registers, or a kind of number.
        kind: Quoted<'a>,
    },
}

/// Parses a pattern such as `({address:zp}),y`. Each element comes with its text.
pub fn operands(pattern: Quoted<'_>) -> Fallible<Vec<(Element<'_>, Quoted<'_>)>> {
    let pairs = pattern.parse(Rule::operands, "pattern", "\"{to:reg}, ({address:abs})\"")?;
    let element = |pair: Pair<Rule>| {
        let text = pattern.of(&pair);
        let element = match pair.as_rule() {
            Rule::operand => {
                let mut names = pair.into_inner().map(|name| pattern.of(&name));
                Element::Operand { name: names.next()?, kind: names.next()? }
            }
            Rule::name => Element::Word(text),
            Rule::decimal => Element::Number(text.text.parse().ok()?),
            Rule::brace | Rule::mark => Element::Mark(mark(text.text)),
            _ => return None,
        };
        Some((element, text))
    };
    Ok(pairs.filter_map(element).collect())
}

pub(crate) fn mark(text: &str) -> Kind {
    match text {
        "<<" => Kind::SHIFT_LEFT,
        ">>" => Kind::SHIFT_RIGHT,
        "<=" => Kind::LESS_EQUAL,
        ">=" => Kind::GREATER_EQUAL,
        "&&" => Kind::LOGICAL_AND,
        "||" => Kind::LOGICAL_OR,
        mark => Kind(mark.as_bytes()[0]),
    }
}

/// One word of an encoding.
pub(crate) struct EncodingWord<'a> {
    pub parts: Vec<Part<'a>>,
    pub text: Quoted<'a>,
}

/// A run of bits in an encoding, as written.
pub(crate) enum Part<'a> {
    /// Highest first.
    Fixed(Vec<bool>),
    /// All bits of an operand or of the opcode.
    Whole(Quoted<'a>),
    /// Some of them, as in `offset[12|10:5]`.
    Ranges(Quoted<'a>, Vec<BitRange>),
}

#[derive(Clone, Copy)]
pub(crate) struct BitRange {
    pub high: u32,
    pub low: u32,
}

/// Parses an encoding such as `0100 rd, offset[12|10:5]`.
pub(crate) fn encoding(encoding: Quoted<'_>) -> Fallible<Vec<EncodingWord<'_>>> {
    let mut words = Vec::new();
    for pair in encoding.parse(Rule::encoding, "encoding", "\"0100 reg 0, address[15:0]\"")? {
        if pair.as_rule() == Rule::word {
            let text = encoding.of(&pair);
            words.push(EncodingWord {
                parts: pair.into_inner().filter_map(|pair| part(encoding, pair)).collect(),
                text,
            });
        }
    }
    Ok(words)
}

fn part<'a>(encoding: Quoted<'a>, pair: Pair<Rule>) -> Option<Part<'a>> {
    match pair.as_rule() {
        Rule::hexadecimal => Some(fixed_bits(pair.as_str().strip_prefix("0x")?, 16)),
        Rule::binary => Some(fixed_bits(pair.as_str(), 2)),
        _ => {
            let mut inner = pair.into_inner();
            let name = encoding.of(&inner.next()?);
            let ranges: Vec<_> = inner.filter_map(bit_range).collect();
            Some(if ranges.is_empty() { Part::Whole(name) } else { Part::Ranges(name, ranges) })
        }
    }
}

fn fixed_bits(digits: &str, radix: u32) -> Part<'static> {
    let mut bits = Vec::new();
    // What is no digit is an underscore.
    for value in digits.chars().filter_map(|digit| digit.to_digit(radix)) {
        bits.extend((0..radix.ilog2()).rev().map(|bit| value >> bit & 1 == 1));
    }
    Part::Fixed(bits)
}

fn bit_range(pair: Pair<Rule>) -> Option<BitRange> {
    let mut ends = pair.into_inner().filter_map(|end| end.as_str().parse().ok());
    let high = ends.next()?;
    Some(BitRange { high, low: ends.next().unwrap_or(high) })
}
