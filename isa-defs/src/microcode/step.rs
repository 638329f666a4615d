//! One step of an instruction: clauses such as `IO J if carry !zero`, separated by `;`.

use wes_core::text::nearest;
use wes_core::{Fallible, error};

use super::wiring::{Signals, Wiring};
use crate::pattern::Quoted;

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
    let mut start = 0;
    text.text.split(separators).filter_map(move |part| {
        start += part.len() + 1;
        (!part.is_empty()).then(|| text.part(start - 1 - part.len(), start - 1))
    })
}

impl<'a> Step<'a> {
    pub fn parse(text: Quoted<'a>, wiring: &Wiring) -> Fallible<Self> {
        let clauses =
            split(text, &[';']).take(64).map(|clause| Clause::parse(clause, wiring)).collect::<Fallible<Vec<_>>>()?;
        if split(text, &[';']).nth(64).is_some() {
            return Err(error(text.span, "the limit is 64 clauses in one step"));
        }
        for (index, one) in clauses.iter().enumerate() {
            for other in clauses[..=index].iter().filter(|other| other.high & one.low | other.low & one.high == 0) {
                let drivers =
                    |(_, drivers): &&(&str, Signals)| (drivers & (one.signals | other.signals)).count_ones() > 1;
                if let Some((bus, drivers)) = wiring.buses.iter().find(drivers) {
                    let names = wiring.names_of(drivers & (one.signals | other.signals)).join(" and ");
                    return Err(error(text.span, format!("{names} drive the {bus} bus in the same step"))
                        .help("move one of them to a step of its own"));
                }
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
    fn parse(text: Quoted, wiring: &Wiring) -> Fallible<Self> {
        let words: Vec<Quoted> = split(text, &[' ', '\t', '|', ',']).collect();
        let (signals, conditions) =
            words.split_at(words.iter().position(|word| word.text == "if").unwrap_or(words.len()));
        let mut clause = Clause { signals: wiring.set_of(signals.iter().copied())?, ..Clause::default() };
        if let [lone] = conditions {
            return Err(error(lone.span, "a flag must follow `if`"));
        }
        for condition in conditions.iter().skip(1) {
            let (name, lines) = condition
                .text
                .strip_prefix('!')
                .map_or((condition.text, &mut clause.high), |name| (name, &mut clause.low));
            let Some((_, line)) = wiring.flags.iter().find(|(flag, _)| *flag == name) else {
                let unknown = error(condition.span, format!("no address line carries a flag `{name}`"));
                return Err(match nearest(name.as_bytes(), wiring.flags.iter().map(|(flag, _)| flag)) {
                    Some(similar) => unknown.help(format!("did you mean `{similar}`?")),
                    None => unknown.help("add it to `flags` under `[microcode.address]`"),
                });
            };
            *lines |= 1 << line;
        }
        if clause.high & clause.low != 0 {
            return Err(error(text.span, "this condition never holds").help("a flag cannot be both set and clear"));
        }
        Ok(clause)
    }
}
