//! Finding the rules that match a section without trying them all, since a script may have one for each function or file.

use hashbrown::HashMap;

use super::pattern::{FileNames, Selector, matches};
use super::script::InputRule;
use crate::linker::ObjectId;

/// A selector. The rank is the place of its rule in the order in which rules are tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SelectorRef {
    rank: usize,
    rule: usize,
    within: usize,
}

pub struct Matcher<'a> {
    rules: &'a [InputRule],
    /// The different patterns for sections, and the selectors that have each.
    patterns: PatternIndex<'a>,
    selectors: Vec<Vec<SelectorRef>>,
}

/// One thread's use of a [`Matcher`].
pub struct Search<'a, 'm> {
    matcher: &'m Matcher<'a>,
    /// For each pattern: the latest object that it was tried on, and the selectors that accept that file.
    by_object: Vec<(Option<ObjectId>, Vec<SelectorRef>)>,
    /// What the latest section has matched.
    matched_patterns: Vec<usize>,
    matched_selectors: Vec<SelectorRef>,
}

impl<'a> Matcher<'a> {
    /// `ranked` are the indices of the rules that count, in the order in which they are tried.
    pub fn new(rules: &'a [InputRule], ranked: &[usize]) -> Self {
        let mut numbers = HashMap::new();
        let mut patterns = Vec::new();
        let mut selectors: Vec<Vec<SelectorRef>> = Vec::new();
        for (rank, &rule) in ranked.iter().enumerate() {
            for (within, selector) in rules[rule].selectors.iter().enumerate() {
                let number = *numbers.entry(&selector.pattern).or_insert(patterns.len());
                if number == patterns.len() {
                    patterns.push(&selector.pattern[..]);
                    selectors.push(Vec::new());
                }
                selectors[number].push(SelectorRef { rank, rule, within });
            }
        }
        Self { rules, patterns: PatternIndex::new(patterns), selectors }
    }

    pub fn search(&self) -> Search<'a, '_> {
        Search {
            matcher: self,
            by_object: vec![(None, Vec::new()); self.selectors.len()],
            matched_patterns: Vec::new(),
            matched_selectors: Vec::new(),
        }
    }
}

impl<'a> Search<'a, '_> {
    /// The selectors that match a section of a file, each with the index of its rule, in the order of the script.
    pub fn matches(
        &mut self,
        name: &[u8],
        object: ObjectId,
        file: &FileNames,
    ) -> impl Iterator<Item = (usize, &'a Selector)> {
        let &Matcher { rules, ref patterns, ref selectors } = self.matcher;
        let accepts = |&SelectorRef { rule, within, .. }: &SelectorRef| {
            let rule = &rules[rule];
            let mut excluded = rule.excluded.iter().chain(&rule.selectors[within].excluded);
            rule.files.selects(file) && !excluded.any(|pattern| pattern.excludes(file))
        };
        patterns.find(name, &mut self.matched_patterns);
        self.matched_selectors.clear();
        for &pattern in &self.matched_patterns {
            let (latest, accepting) = &mut self.by_object[pattern];
            if latest.replace(object) != Some(object) {
                accepting.clear();
                accepting.extend(selectors[pattern].iter().copied().filter(accepts));
            }
            self.matched_selectors.extend_from_slice(accepting);
        }
        self.matched_selectors.sort_unstable();
        self.matched_selectors.iter().map(|&SelectorRef { rule, within, .. }| (rule, &rules[rule].selectors[within]))
    }
}

/// A run of plain bytes, which every name that matches its pattern must contain.
type Clue = [u8; 4];

/// Up to this many patterns with wildcards inside them are quicker to try one by one than to look up by their clues.
const FEW_PATTERNS: usize = 24;

/// The patterns that start with one sequence of plain bytes.
#[derive(Default)]
struct Prefix {
    /// The longer prefixes, each by its next byte and its index.
    longer: Vec<(u8, usize)>,
    /// The pattern that is just these bytes, and the one that adds a `*`.
    exact: Option<usize>,
    open: Option<usize>,
}

struct PatternIndex<'a> {
    patterns: Vec<&'a [u8]>,
    /// A tree of the patterns such as `.text` and `.text.*`. Its root is the first.
    prefixes: Vec<Prefix>,
    /// Each other pattern under the clue of its own that the fewest others share.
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

impl Prefix {
    fn with(&self, byte: u8) -> Option<usize> {
        self.longer.iter().find(|&&(next, _)| next == byte).map(|&(_, index)| index)
    }
}

impl<'a> PatternIndex<'a> {
    fn new(patterns: Vec<&'a [u8]>) -> Self {
        let mut index =
            Self { patterns, prefixes: vec![Prefix::default()], by_clue: HashMap::new(), without_clue: Vec::new() };
        let mut others = Vec::new();
        for number in 0..index.patterns.len() {
            let pattern = index.patterns[number];
            let stem = pattern.strip_suffix(b"*").unwrap_or(pattern);
            if stem.iter().any(|byte| b"*?[".contains(byte)) {
                others.push(number);
            } else if stem == pattern {
                index.prefix(stem).exact = Some(number);
            } else {
                index.prefix(stem).open = Some(number);
            }
        }
        if others.len() <= FEW_PATTERNS {
            index.without_clue = others;
        } else {
            index.file_by_clue(&others);
        }
        index
    }

    /// Finds or adds the node of the tree for some bytes.
    fn prefix(&mut self, bytes: &[u8]) -> &mut Prefix {
        let mut node = 0;
        for &byte in bytes {
            node = self.prefixes[node].with(byte).unwrap_or_else(|| {
                let new = self.prefixes.len();
                self.prefixes.push(Prefix::default());
                self.prefixes[node].longer.push((byte, new));
                new
            });
        }
        &mut self.prefixes[node]
    }

    fn file_by_clue(&mut self, numbers: &[usize]) {
        let mut counts: HashMap<Clue, usize> = HashMap::new();
        for clue in numbers.iter().flat_map(|&number| clues(self.patterns[number])) {
            *counts.entry(clue).or_default() += 1;
        }
        for &number in numbers {
            match clues(self.patterns[number]).min_by_key(|clue| counts[clue]) {
                Some(clue) => self.by_clue.entry(clue).or_default().push(number),
                None => self.without_clue.push(number),
            }
        }
    }

    /// Replaces `found` with the numbers of the patterns that match.
    fn find(&self, name: &[u8], found: &mut Vec<usize>) {
        found.clear();
        let is_match = |&number: &usize| matches(self.patterns[number], name);
        if !self.by_clue.is_empty() {
            found.extend(runs(name).filter_map(|run| self.by_clue.get(&run)).flatten().copied().filter(is_match));
            found.sort_unstable();
            found.dedup();
        }
        found.extend(self.without_clue.iter().copied().filter(is_match));

        let mut prefix = &self.prefixes[0];
        for &byte in name {
            found.extend(prefix.open);
            let Some(longer) = prefix.with(byte) else { return };
            prefix = &self.prefixes[longer];
        }
        found.extend(prefix.open.into_iter().chain(prefix.exact));
    }
}
