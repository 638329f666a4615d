//! What the grammars of GNU scripts and ld65 configurations share: items with spans, syntax errors and a depth limit.

use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::Pair;
use pest::{Parser, RuleType};
use wes_core::{Fallible, Span, error, limits};

/// The rules of a grammar.
pub trait GrammarRule: RuleType {
    /// The rule for text in double quotes.
    const STRING: Self;

    /// Whether the rule is a mark or a keyword, which has a name only so that a message can ask for it.
    fn is_punctuation(self) -> bool;

    /// What a message calls the rule, if it is worth mentioning.
    fn description(self) -> Option<&'static str>;

    /// Removes the blanks and comments that pest includes at the end of a match.
    fn trim(self, matched: &str) -> &str;
}

/// A file to parse.
pub struct Document<'a> {
    bytes: &'a [u8],
    /// What pest reads. Each byte of the file is one ASCII character here, so offsets are the same in both.
    pub text: String,
    /// The position of the first byte among all sources.
    start: u32,
}

/// The place at which a document departs from its grammar.
pub struct SyntaxError<R> {
    pub offset: usize,
    pub expected: Vec<R>,
}

/// The text that one rule has matched.
#[derive(Clone)]
pub struct Item<'a, R> {
    pair: Pair<'a, R>,
    document: &'a Document<'a>,
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8], text: String, whole: Span) -> Self {
        Self { bytes, text, start: whole.start }
    }

    pub fn span(&self, offset: usize, length: usize) -> Span {
        Span { start: self.start + offset as u32, end: self.start + (offset + length) as u32 }
    }

    /// The outermost items that `rule` finds.
    pub fn parse<P: Parser<R>, R: GrammarRule>(&'a self, rule: R) -> Result<Vec<Item<'a, R>>, SyntaxError<R>> {
        let pairs = P::parse(rule, &self.text).map_err(SyntaxError::from_pest)?;
        Ok(self.items(pairs).collect())
    }

    fn items<R: GrammarRule>(&'a self, pairs: pest::iterators::Pairs<'a, R>) -> impl Iterator<Item = Item<'a, R>> {
        pairs.filter(|pair| !pair.as_rule().is_punctuation()).map(|pair| Item { pair, document: self })
    }
}

impl<R: GrammarRule> SyntaxError<R> {
    fn from_pest(failure: pest::error::Error<R>) -> Self {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = failure.location;
        let expected = match failure.variant {
            ErrorVariant::ParsingError { positives, .. } => positives,
            ErrorVariant::CustomError { .. } => Vec::new(),
        };
        Self { offset, expected }
    }

    /// What could stand at the place, in words.
    pub fn descriptions(&self) -> Vec<&'static str> {
        let mut descriptions: Vec<_> = self.expected.iter().filter_map(|rule| rule.description()).collect();
        descriptions.sort_unstable();
        descriptions.dedup();
        descriptions
    }
}

impl<'a, R: GrammarRule> Item<'a, R> {
    pub fn rule(&self) -> R {
        self.pair.as_rule()
    }

    pub fn text(&self) -> &'a str {
        self.rule().trim(self.pair.as_str())
    }

    pub fn span(&self) -> Span {
        self.document.span(self.pair.as_span().start(), self.text().len())
    }

    /// The file's own bytes for a name, a pattern or a string, without any quotes.
    pub fn word(&self) -> &'a [u8] {
        let range = self.pair.as_span();
        let quotes = usize::from(self.rule() == R::STRING);
        &self.document.bytes[range.start() + quotes..range.end() - quotes]
    }

    /// The items inside this one, without punctuation.
    pub fn parts(&self) -> impl Iterator<Item = Self> + use<'a, R> {
        self.document.items(self.pair.clone().into_inner())
    }

    /// The first parts of a rule that always has at least so many.
    pub fn first_parts<const COUNT: usize>(&self) -> [Self; COUNT] {
        let mut parts = self.parts();
        std::array::from_fn(|_| parts.next().expect("the grammar has this part"))
    }

    pub fn first_part(&self) -> Self {
        let [first] = self.first_parts();
        first
    }
}

/// Refuses deep nesting before pest sees it, because pest recurses and would overflow the stack.
pub struct DepthGuard {
    /// How the error starts, such as "this expression".
    subject: &'static str,
    parentheses: u32,
    /// The `?` operators of the current statement. Each one nests what follows it.
    conditionals: u32,
}

impl DepthGuard {
    pub fn new(subject: &'static str) -> Self {
        Self { subject, parentheses: 0, conditionals: 0 }
    }

    /// Counts a byte that stands outside strings and comments.
    pub fn count(&mut self, byte: u8, span: Span) -> Fallible {
        match byte {
            b'(' => self.parentheses += 1,
            b')' => self.parentheses = self.parentheses.saturating_sub(1),
            b'?' => self.conditionals += 1,
            b';' | b'{' | b'}' => self.conditionals = 0,
            _ => {}
        }
        let limit = limits::EXPRESSION_DEPTH;
        if self.parentheses + self.conditionals > limit {
            return Err(error(span, format!("{} nests deeper than the limit of {limit}", self.subject)));
        }
        Ok(())
    }
}
