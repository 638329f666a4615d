//! Matching operand tokens against a pattern.
//!
//! Matching only finds where each expression starts and ends. It reads none, so trying a pattern has no effect.

use wes_core::{Kind, Names, Notation, Token};

use crate::plan::WordCache;
use crate::table::{PatternPiece, Run, Shape, Spelling, Table};

/// The most numbers, and the most words, in one pattern.
pub const OPERANDS: usize = 6;

/// What stands at the variable places of a pattern.
#[derive(Clone, Copy, Default)]
pub struct Match {
    pub words: [MatchedWord; OPERANDS],
    /// Runs of the tokens.
    pub values: [Run; OPERANDS],
    pub value_count: usize,
    /// The outcome depends on the value of a number.
    pub compared_numbers: bool,
}

#[derive(Clone, Copy, Default)]
pub struct MatchedWord {
    /// In the table's words.
    pub word: u16,
    /// In the statement's tokens.
    pub token: u32,
}

pub struct Matcher<'a> {
    pub table: &'a Table,
    pub names: &'a Names,
    pub cache: &'a mut WordCache,
    pub notation: &'a Notation,
}

impl Matcher<'_> {
    /// The first shape of a mnemonic that the tokens have. It may be one that has no form for them.
    pub fn shape<'t>(&mut self, shapes: &'t [Shape], tokens: &[Token], found: &mut Match) -> Option<&'t Shape> {
        let kind = |token: Option<&Token>| token.map_or(Kind::END, |token| token.kind).0;
        let first = kind(tokens.first());
        let last = kind(tokens.last());
        let table = self.table;
        for shape in shapes {
            let starts_well = shape.first == first || shape.first == Shape::ANY;
            let ends_well = shape.last == last || shape.last == Shape::ANY;
            if !starts_well || !ends_well || !self.matches(shape.pieces.of(&table.pieces), tokens, found) {
                continue;
            }
            // A register that no form takes here is read as a symbol, by a later shape: `asl x` shifts what is at x.
            if found.value_count > 0 || table.has_form_for(shape, found) {
                return Some(shape);
            }
        }
        None
    }

    fn matches(&mut self, pieces: &[PatternPiece], tokens: &[Token], found: &mut Match) -> bool {
        found.compared_numbers |= pieces.iter().any(|piece| matches!(piece, PatternPiece::Number(_)));
        if tokens.len() < pieces.len() {
            return false;
        }
        let mut at = 0;
        let mut words = 0;
        found.value_count = 0;
        for (index, &piece) in pieces.iter().enumerate() {
            if piece == PatternPiece::Value {
                let Some(end) = self.value_end(&pieces[index + 1..], tokens, at) else { return false };
                found.values[found.value_count] = Run(at as u32, end as u32);
                found.value_count += 1;
                at = end;
                continue;
            }
            let Some(word) = tokens.get(at).and_then(|token| self.literal(piece, token)) else { return false };
            if piece == PatternPiece::Word {
                found.words[words] = MatchedWord { word, token: at as u32 };
                words += 1;
            }
            at += 1;
        }
        at == tokens.len()
    }

    /// Whether a token is what a piece other than a value asks for; for a word, which one it is.
    fn literal(&mut self, piece: PatternPiece, token: &Token) -> Option<u16> {
        match piece {
            PatternPiece::Mark(kind) => (token.kind.0 == kind).then_some(0),
            PatternPiece::Number(number) => (token.kind == Kind::NUMBER && token.value == number).then_some(0),
            PatternPiece::Word if token.kind == Kind::NAME => {
                self.cache.get(token, self.table, self.names, self.notation).index
            }
            PatternPiece::Word | PatternPiece::Value => None,
        }
    }

    /// `pieces` has no value.
    fn starts_with(&mut self, tokens: &[Token], pieces: &[PatternPiece]) -> bool {
        pieces.iter().zip(tokens).all(|(&piece, token)| self.literal(piece, token).is_some())
    }

    /// Where the expression that starts at `start` ends, given the pieces after it.
    fn value_end(&mut self, after: &[PatternPiece], tokens: &[Token], start: usize) -> Option<usize> {
        let next_value = after.iter().position(|&piece| piece == PatternPiece::Value);
        let latest = tokens.len().checked_sub(after.len())?;
        let is_indexed = matches!(after.first(), Some(PatternPiece::Mark(b'+' | b'-')));
        let mut depth = 0u32;
        for end in start + 1..=latest {
            match tokens[end - 1].kind {
                Kind(b'(' | b'[' | b'{') => depth += 1,
                Kind(b')' | b']' | b'}') => depth = depth.checked_sub(1)?,
                _ if depth > 0 => {}
                Kind::COMMA => return None,
                kind if is_indexed && self.notation.looser_than_sum.contains(&kind) => return None,
                _ => {}
            }
            if depth > 0 {
                continue;
            }
            let ends_here = match next_value {
                None => end == latest,
                Some(count) => self.starts_with(&tokens[end..], &after[..count]),
            };
            if ends_here {
                return Some(end);
            }
        }
        None
    }
}

impl Table {
    /// Whether a form takes the matched words.
    pub(crate) fn takes_words(&self, spelling: &Spelling, found: &Match) -> bool {
        let slots = spelling.words.of(&self.word_slots);
        slots.iter().zip(found.words).all(|(slot, matched)| self.member(slot.members, matched.word).is_some())
    }

    /// Whether some form of a shape takes them.
    pub(crate) fn has_form_for(&self, shape: &Shape, found: &Match) -> bool {
        shape.spellings.of(&self.spellings).iter().any(|spelling| self.takes_words(spelling, found))
    }
}
