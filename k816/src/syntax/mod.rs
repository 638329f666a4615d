//! Parsing. Every later phase reads the grammar's own tree, kept as one flat list of nodes in reading order.

pub mod dialect;
pub mod errors;
mod idioms;
pub mod lexer;
pub mod literal;

use std::borrow::Cow;
use std::ops::Range;

use pest::Parser;
use wes_core::text::brief;
use wes_core::{Name, Names, Span, Text};

pub use self::grammar::Rule;
use self::lexer::{Class, Token};
use crate::limits;

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "syntax/grammar.pest"]
    pub struct Grammar;
}

wes_core::id_type! {
    /// A source file. The first is the one being compiled.
    UnitId
}

/// A unit and a node's index in it.
pub type NodeKey = (UnitId, u32);

/// A node as its tree stores it.
#[derive(Clone, Copy, Debug)]
struct Entry {
    rule: Rule,
    first_token: u32,
    end_token: u32,
    /// The first node that is not inside this one.
    end: u32,
    parent: u32,
}

/// The index of a node that stands for any that is absent, so that a tree with errors needs no care.
const ABSENT_INDEX: u32 = 0;
/// The index of the node for the whole file.
const ROOT_INDEX: u32 = 1;
const ABSENT: Entry =
    Entry { rule: Rule::no_value, first_token: 0, end_token: 0, end: ROOT_INDEX, parent: ABSENT_INDEX };

/// Each level of brackets in the source takes a few levels of rules.
const MOST_RULE_DEPTH: usize = 4 * limits::NESTING;

pub struct Tree {
    pub unit: UnitId,
    pub text: Text,
    /// The position of the text's first byte.
    start: u32,
    pub tokens: Vec<Token>,
    pub comments: Vec<Range<usize>>,
    open_comment: Option<usize>,
    /// Where the text nests too deep to be parsed. The tree is then empty.
    too_deep: Option<usize>,
    entries: Vec<Entry>,
}

impl Tree {
    pub fn parse(unit: UnitId, text: Text, start: u32, names: &mut Names) -> Tree {
        let lexed = lexer::lex(&text, names);
        let root = Entry { rule: Rule::unit, end_token: lexed.tokens.len() as u32, ..ABSENT };
        let mut entries = vec![ABSENT, root];
        let mut too_deep = lexed.too_deep;
        if too_deep.is_none()
            && let Err(offset) = flatten(&lexed.digest, &lexed.tokens_before, &mut entries)
        {
            entries.truncate(ROOT_INDEX as usize + 1);
            let token = lexed.tokens.get(lexed.tokens_before[offset] as usize);
            too_deep = Some(token.map_or(0, |token| token.start as usize));
        }
        entries[ROOT_INDEX as usize].end = entries.len() as u32;
        let lexer::Lexed { tokens, comments, open_comment, .. } = lexed;
        Tree { unit, text, start, tokens, comments, open_comment, too_deep, entries }
    }

    /// Parses a text that is part of no compilation, so that its spans and names mean nothing outside the tree.
    pub fn parse_alone(text: &[u8]) -> Tree {
        Tree::parse(UnitId::default(), text.to_vec().into(), 1, &mut Names::default())
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, index: ROOT_INDEX, origin: self.start }
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        Span { start: self.start + range.start as u32, end: self.start + range.end as u32 }
    }

    /// Empty past either end.
    pub fn token_text(&self, index: usize) -> &[u8] {
        self.tokens.get(index).map_or(&[], |token| &self.text[token.range()])
    }

    /// The first token of the line that a token is on.
    pub fn line_start(&self, token: usize) -> usize {
        self.tokens.iter().take(token + 1).rposition(|token| token.starts_line).unwrap_or(0)
    }
}

/// The grammar takes any text, so it fails only for lack of stack. The error is an offset in the digest.
fn flatten(digest: &str, tokens_before: &[u32], entries: &mut Vec<Entry>) -> Result<(), usize> {
    let pairs = grammar::Grammar::parse(Rule::unit, digest).map_err(|failure| match failure.location {
        pest::error::InputLocation::Pos(offset) | pest::error::InputLocation::Span((offset, _)) => offset,
    })?;
    let mut parent = ROOT_INDEX;
    let mut depth = 0;
    let events = pairs.tokens();
    entries.reserve(events.len() / 2);
    for event in events {
        match event {
            pest::Token::Start { pos, .. } if depth > MOST_RULE_DEPTH => return Err(pos.pos()),
            pest::Token::Start { rule, pos } => {
                entries.push(Entry { rule, first_token: tokens_before[pos.pos()], parent, ..ABSENT });
                parent = entries.len() as u32 - 1;
                depth += 1;
            }
            pest::Token::End { pos, .. } => {
                let end = entries.len() as u32;
                let entry = &mut entries[parent as usize];
                entry.end = end;
                entry.end_token = tokens_before[pos.pos()];
                parent = entry.parent;
                depth -= 1;
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub tree: &'a Tree,
    pub index: u32,
    /// The position of the file's first byte. Each copy of an inline has its own.
    origin: u32,
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.index as usize]
    }

    pub fn at(self, index: u32) -> Node<'a> {
        Node { index, ..self }
    }

    pub fn rule(self) -> Rule {
        self.entry().rule
    }

    pub fn is(self, rule: Rule) -> bool {
        self.rule() == rule
    }

    pub fn exists(self) -> bool {
        self.index != ABSENT_INDEX
    }

    /// The node that stands for one that is not there.
    pub fn absent(self) -> Node<'a> {
        self.at(ABSENT_INDEX)
    }

    pub fn unit(self) -> UnitId {
        self.tree.unit
    }

    /// What tells this node from every other of the program.
    pub fn key(self) -> NodeKey {
        (self.unit(), self.index)
    }

    /// The index of the first node after this one and its descendants.
    pub fn end(self) -> u32 {
        self.entry().end
    }

    pub fn parent(self) -> Node<'a> {
        self.at(self.entry().parent)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Node<'a>> {
        std::iter::successors(Some(self.parent()), |node| Some(node.parent())).take_while(|node| node.exists())
    }

    /// The first child.
    pub fn first(self) -> Node<'a> {
        let has_children = self.index + 1 < self.end();
        if has_children { self.at(self.index + 1) } else { self.absent() }
    }

    /// The next sibling.
    pub fn next(self) -> Node<'a> {
        let is_last = self.end() >= self.parent().end();
        if is_last { self.absent() } else { self.at(self.end()) }
    }

    /// This node and the siblings after it.
    pub fn onward(self) -> impl Iterator<Item = Node<'a>> + Clone {
        std::iter::successors(Some(self), |node| Some(node.next())).take_while(|node| node.exists())
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.first().onward()
    }

    pub fn descendants(self) -> impl Iterator<Item = Node<'a>> {
        (self.index + 1..self.end()).map(move |index| self.at(index))
    }

    pub fn child(self, rule: Rule) -> Option<Node<'a>> {
        self.children().find(|child| child.is(rule))
    }

    /// The children of one rule.
    pub fn all(self, rule: Rule) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children().filter(move |child| child.is(rule))
    }

    /// Returns this node, and moves on to its next sibling.
    pub fn advance(&mut self) -> Node<'a> {
        std::mem::replace(self, self.next())
    }

    /// Likewise, but only if this node is of the rule.
    pub fn take(&mut self, rule: Rule) -> Option<Node<'a>> {
        if self.is(rule) { Some(self.advance()) } else { None }
    }

    pub fn tokens(self) -> Range<usize> {
        self.entry().first_token as usize..self.entry().end_token as usize
    }

    /// In the file. A node that matched nothing is right after the token before it.
    pub fn range(self) -> Range<usize> {
        let tokens = self.tokens();
        let end = tokens.end.checked_sub(1).map_or(0, |last| self.tree.tokens[last].end as usize);
        let start = if tokens.is_empty() { end } else { self.tree.tokens[tokens.start].start as usize };
        start..end
    }

    pub fn span(self) -> Span {
        let Range { start, end } = self.range();
        Span { start: self.origin.wrapping_add(start as u32), end: self.origin.wrapping_add(end as u32) }
    }

    /// The span of the first token.
    pub fn head(self) -> Span {
        let start = self.span().start;
        Span { start, end: start + self.word().len() as u32 }
    }

    pub fn token_span(self, token: usize) -> Span {
        let Token { start, end, .. } = self.tree.tokens[token];
        Span { start: self.origin.wrapping_add(start), end: self.origin.wrapping_add(end) }
    }

    /// The same node, read again at another position.
    pub fn moved_to(self, span: Span) -> Node<'a> {
        Node { origin: span.start.wrapping_sub(self.range().start as u32), ..self }
    }

    pub fn text(self) -> &'a [u8] {
        &self.tree.text[self.range()]
    }

    pub fn show(self) -> Cow<'a, str> {
        brief(self.text())
    }

    /// The text of the first token.
    pub fn word(self) -> &'a [u8] {
        if self.tokens().is_empty() { &[] } else { self.tree.token_text(self.tokens().start) }
    }

    pub fn last_word(self) -> &'a [u8] {
        self.tokens().last().map_or(&[], |last| self.tree.token_text(last))
    }

    /// The first byte in lower case, which is enough to tell one flag or operator from another.
    pub fn letter(self) -> u8 {
        self.word().first().map_or(0, u8::to_ascii_lowercase)
    }

    fn last_token(self) -> Option<&'a Token> {
        self.tree.tokens[self.tokens()].last()
    }

    /// The name that the node ends in.
    pub fn name(self) -> Name {
        self.last_token().map_or_else(Name::default, |token| token.name)
    }

    pub fn class(self) -> Class {
        self.last_token().map_or(Class::Mark, |token| token.class)
    }

    /// The name of a register, in lower case. Empty for any other node.
    pub fn register(self) -> &'static str {
        if !self.is(Rule::register) {
            return "";
        }
        let is_named = |name: &&str| self.word().eq_ignore_ascii_case(name.as_bytes());
        ["a", "x", "y", "s", "p", "b", "dpr", "dbr"].into_iter().find(is_named).unwrap_or_default()
    }
}
