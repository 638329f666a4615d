//! One step of an instruction: clauses such as `IO J if carry !zero`, separated by `;`.
//!
//! Flags in a row must all hold, and `|` separates alternatives.

use wes_core::text::nearest;
use wes_core::{Fallible, error};

use super::wiring::{Signals, Wiring};
use crate::pattern::Quoted;

const MOST_CLAUSES: usize = 64;

pub struct Step<'a> {
    pub text: Quoted<'a>,
    clauses: Vec<Clause>,
}

/// Signals that act when some address lines are high and others low.
#[derive(Clone, Copy, Default)]
struct Clause {
    signals: Signals,
    high: usize,
    low: usize,
}

/// The parts of a text between separators, without the empty ones.
pub fn split<'a>(text: Quoted<'a>, separators: &'static [char]) -> impl Iterator<Item = Quoted<'a>> {
    let mut next_start = 0;
    let parts = text.text.split(separators).map(move |part| {
        let start = next_start;
        next_start += part.len() + 1;
        text.part(start, start + part.len())
    });
    parts.filter(|part| !part.text.is_empty())
}

impl<'a> Step<'a> {
    pub fn parse(text: Quoted<'a>, wiring: &Wiring) -> Fallible<Self> {
        let mut clauses = Vec::new();
        for clause in split(text, &[';']) {
            clauses.extend(Clause::parse(clause, wiring)?);
            if clauses.len() > MOST_CLAUSES {
                return Err(error(text.span, format!("the limit is {MOST_CLAUSES} clauses in one step")));
            }
        }
        for (index, one) in clauses.iter().enumerate() {
            for other in clauses[..=index].iter().filter(|other| other.can_act_with(one)) {
                wiring.check_buses(one.signals | other.signals, text.span)?;
            }
        }
        Ok(Self { text, clauses })
    }

    /// The signals that act when the ROMs' address is this.
    pub fn signals(&self, address: usize) -> Signals {
        let holds = |clause: &&Clause| address & (clause.high | clause.low) == clause.high;
        self.clauses.iter().filter(holds).fold(0, |signals, clause| signals | clause.signals)
    }

    /// The signals that act under any condition.
    pub fn all_signals(&self) -> Signals {
        self.clauses.iter().fold(0, |signals, clause| signals | clause.signals)
    }
}

impl Clause {
    /// Whether some flags meet both conditions.
    fn can_act_with(&self, other: &Clause) -> bool {
        self.high & other.low == 0 && self.low & other.high == 0
    }

    /// Gives one clause for each alternative of the condition.
    fn parse(text: Quoted, wiring: &Wiring) -> Fallible<Vec<Self>> {
        let words: Vec<Quoted> = split(text, &[' ', '\t', '|', ',']).collect();
        let Some(if_at) = words.iter().position(|word| word.text == "if") else {
            return Ok(vec![Clause { signals: wiring.set_of(words)?, high: 0, low: 0 }]);
        };
        let keyword = words[if_at];
        if if_at == 0 {
            return Err(error(keyword.span, "no signal depends on this condition").help("remove the `;` before it"));
        }
        let signals = wiring.set_of(words[..if_at].iter().copied())?;
        let condition = text.after(keyword);
        let mut clauses = Vec::new();
        for alternative in alternatives(condition) {
            let flags: Vec<Quoted> = split(alternative, &[' ', '\t', ',', '&']).collect();
            if flags.is_empty() {
                return Err(error(alternative.span, "a flag is missing here").help("an example: `J if carry | !zero`"));
            }
            let mut clause = Clause { signals, high: 0, low: 0 };
            for flag in flags {
                clause.require(flag, wiring)?;
            }
            if clause.high & clause.low != 0 {
                return Err(
                    error(alternative.span, "this condition never holds").help("a flag cannot be both set and clear")
                );
            }
            clauses.push(clause);
        }
        Ok(clauses)
    }

    /// Makes the clause depend on `flag` or `!flag`.
    fn require(&mut self, condition: Quoted, wiring: &Wiring) -> Fallible {
        let (name, lines) = match condition.text.strip_prefix('!') {
            Some(name) => (name, &mut self.low),
            None => (condition.text, &mut self.high),
        };
        if let Some((_, line)) = wiring.flags.iter().find(|(flag, _)| *flag == name) {
            *lines |= 1 << line;
            return Ok(());
        }
        let unknown = error(condition.span, format!("no address line carries a flag `{name}`"));
        if matches!(name, "and" | "or" | "not" | "") || name.contains(['(', ')', '~', '^', '!']) {
            return Err(unknown.help("write `a b` for both, `a | b` for either and `!a` for not, without parentheses"));
        }
        Err(match nearest(name.as_bytes(), wiring.flags.iter().map(|(flag, _)| flag)) {
            Some(similar) => unknown.help(format!("did you mean `{similar}`?")),
            None => unknown.help("add it to `flags` under `[microcode.address]`"),
        })
    }
}

/// The parts of a condition between `|` or `||`, empty ones included.
fn alternatives(condition: Quoted<'_>) -> Vec<Quoted<'_>> {
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(length) = condition.text[start..].find('|') {
        parts.push(condition.part(start, start + length));
        start += length;
        start += if condition.text[start..].starts_with("||") { 2 } else { 1 };
    }
    parts.push(condition.part(start, condition.text.len()));
    parts
}
