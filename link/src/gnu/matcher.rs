//! Finding the rules that match a section without trying them all, since a script may have one for each function or file.

use hashbrown::HashMap;

use super::pattern::{FileNames, Selector, matches};
use super::script::InputRule;
use crate::linker::ObjectId;

/// A selector, by the index of its rule and its own within that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SelectorRef {
    rule: usize,
    within: usize,
}

pub struct Matcher<'a> {
    rules: &'a [InputRule],
    /// The different patterns for sections, and the selectors that have each.
    patterns: PatternIndex<'a>,
    selectors: Vec<Vec<SelectorRef>>,
    /// The patterns that match each name.
    by_name: HashMap<&'a [u8], Vec<usize>>,
    /// For each pattern: the latest object that it was tried on, and the selectors that accept that file.
    by_object: Vec<(Option<ObjectId>, Vec<SelectorRef>)>,
}

impl<'a> Matcher<'a> {
    pub fn new(rules: &'a [InputRule]) -> Self {
        let mut numbers = HashMap::new();
        let mut patterns = Vec::new();
        let mut selectors: Vec<Vec<SelectorRef>> = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            for (within, selector) in rule.selectors.iter().enumerate() {
                let number = *numbers.entry(&selector.pattern).or_insert(patterns.len());
                if number == patterns.len() {
                    patterns.push(&selector.pattern[..]);
                    selectors.push(Vec::new());
                }
                selectors[number].push(SelectorRef { rule: index, within });
            }
        }
        let by_object = vec![(None, Vec::new()); patterns.len()];
        Self { rules, patterns: PatternIndex::new(patterns), selectors, by_name: HashMap::new(), by_object }
    }

    /// The selectors that match a section of a file, each with the index of its rule, in the order of the script.
    pub fn matches(&mut self, name: &'a [u8], object: ObjectId, file: &FileNames) -> Vec<(usize, &'a Selector)> {
        let rules = self.rules;
        let accepts = |&SelectorRef { rule, within }: &SelectorRef| {
            let rule = &rules[rule];
            let mut excluded = rule.excluded.iter().chain(&rule.selectors[within].excluded);
            rule.files.selects(file) && !excluded.any(|pattern| pattern.excludes(file))
        };
        let mut found = Vec::new();
        for &pattern in self.by_name.entry(name).or_insert_with(|| self.patterns.matching(name)).iter() {
            let (latest, accepting) = &mut self.by_object[pattern];
            if latest.replace(object) != Some(object) {
                accepting.clear();
                accepting.extend(self.selectors[pattern].iter().copied().filter(accepts));
            }
            found.extend_from_slice(accepting);
        }
        found.sort_unstable();
        found.into_iter().map(|SelectorRef { rule, within }| (rule, &rules[rule].selectors[within])).collect()
    }
}

/// A run of plain bytes, which every name that matches its pattern must contain.
type Clue = [u8; 4];

struct PatternIndex<'a> {
    patterns: Vec<&'a [u8]>,
    /// Each pattern under the clue of its own that the fewest others share.
    by_clue: HashMap<Clue, Vec<usize>>,
    without_clue: Vec<usize>,
}

fn clues(pattern: &[u8]) -> impl Iterator<Item = Clue> {
    let before_set = pattern.split(|&byte| byte == b'[').next().unwrap_or_default();
    before_set.split(|byte| b"*?".contains(byte)).flat_map(runs)
}

fn runs(text: &[u8]) -> impl Iterator<Item = Clue> {
    text.windows(size_of::<Clue>()).filter_map(|run| run.try_into().ok())
}

impl<'a> PatternIndex<'a> {
    fn new(patterns: Vec<&'a [u8]>) -> Self {
        let mut counts: HashMap<Clue, usize> = HashMap::new();
        for clue in patterns.iter().flat_map(|pattern| clues(pattern)) {
            *counts.entry(clue).or_default() += 1;
        }
        let mut by_clue: HashMap<Clue, Vec<usize>> = HashMap::new();
        let mut without_clue = Vec::new();
        for (number, pattern) in patterns.iter().enumerate() {
            match clues(pattern).min_by_key(|clue| counts[clue]) {
                Some(clue) => by_clue.entry(clue).or_default().push(number),
                None => without_clue.push(number),
            }
        }
        Self { patterns, by_clue, without_clue }
    }

    /// The numbers of the patterns that match, in order.
    fn matching(&self, name: &[u8]) -> Vec<usize> {
        let suspects = runs(name).filter_map(|run| self.by_clue.get(&run)).flatten().chain(&self.without_clue);
        let mut found: Vec<usize> = suspects.copied().filter(|&number| matches(self.patterns[number], name)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}
