//! Writing the branches and width switches of a section as `if`, `loop` and width blocks.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::module::Module;
use super::sections::LabelNames;

/// A branch reaches 128 bytes back and 130 on from its start, and a statement has at least one.
const REACH_BACK: usize = 128;
const REACH_FORWARD: usize = 130;
/// The most statements in an `else`.
const LONGEST_ELSE: usize = 256;
/// A branch inside more blocks than this stays a branch, to keep well within the compiler's limit.
const DEEPEST_NESTING: usize = 32;

/// How the branches of one section are written as `if` and `loop`.
#[derive(Default)]
pub struct Structure {
    /// What stands in place of a statement.
    pub instead: HashMap<usize, String>,
    /// The `}` and `loop {` before a statement.
    pub before: HashMap<usize, Vec<&'static str>>,
    /// The labels that have gone with their branches.
    pub gone: HashSet<usize>,
}

/// A conditional branch that is the only user of a local label.
struct Candidate {
    branch: usize,
    label: usize,
    /// The statements of the `if` or `loop` that it would be, with the branch.
    span: Range<usize>,
    /// The condition under which it is taken, and the one under which it is not.
    taken: &'static str,
    not_taken: &'static str,
}

/// A switch, and the one that undoes it.
pub struct WidthBlock<'s> {
    pub open: usize,
    pub close: usize,
    width: &'s str,
}

/// The condition under which a branch is taken, and the one under which it is not.
fn conditions(mnemonic: &str) -> Option<(&'static str, &'static str)> {
    Some(match mnemonic {
        "bcc" => ("<", ">="),
        "bcs" => (">=", "<"),
        "beq" => ("==", "!="),
        "bne" => ("!=", "=="),
        "bmi" => ("<0", ">=0"),
        "bpl" => (">=0", "<0"),
        "bvs" => ("v", "!v"),
        "bvc" => ("!v", "v"),
        _ => return None,
    })
}

fn are_opposite_widths(one: &str, other: &str) -> bool {
    matches!((one, other), ("@a8", "@a16") | ("@a16", "@a8") | ("@i8", "@i16") | ("@i16", "@i8"))
}

impl Module<'_> {
    fn candidate(&self, branch: usize, section: &Range<usize>, labels: &LabelNames) -> Option<Candidate> {
        let statement = &self.statements[branch];
        let label = statement.target?;
        if statement.is_lost || !labels.is_local_with_one_use(label) {
            return None;
        }
        let (taken, not_taken) = conditions(self.mnemonic(branch))?;
        let mut in_reach =
            branch.saturating_sub(REACH_BACK).max(section.start)..section.end.min(branch + REACH_FORWARD);
        let target = in_reach.find(|&index| self.labels_of(index).contains(&label))?;
        let span = if target > branch { branch..target } else { target..branch + 1 };
        Some(Candidate { branch, label, span, taken, not_taken })
    }

    /// Finds the branches that nest, and whose local labels have no other use.
    pub fn structure(&self, section: &Range<usize>, labels: &LabelNames) -> Structure {
        let mut candidates: Vec<_> =
            section.clone().filter_map(|branch| self.candidate(branch, section, labels)).collect();
        // Outer ones first. Of two with the same statements, the loop is the outer.
        candidates.sort_by_key(|Candidate { span, branch, .. }| (span.start, Reverse(span.end), *branch == span.start));
        let mut structure = Structure::default();
        // Where the body of each open block ends, the innermost last.
        let mut ends = Vec::<usize>::new();
        for Candidate { branch, label, span, taken, not_taken } in candidates {
            while ends.last().is_some_and(|&end| end <= span.start) {
                ends.pop();
            }
            let overlaps = ends.last().is_some_and(|&end| end < span.end);
            if overlaps || ends.len() > DEEPEST_NESTING {
                continue;
            }
            structure.gone.insert(label);
            if self.labels_of(span.start).contains(&label) {
                structure.before.entry(span.start).or_default().push("loop {");
                structure.instead.insert(branch, format!("}} while {taken}"));
                ends.push(span.end - 1);
                continue;
            }
            structure.instead.insert(branch, format!("if {not_taken} {{"));
            let limit = ends.last().copied().unwrap_or(section.end - 1);
            if let Some((end, end_label)) = self.else_part(&span, limit, labels) {
                let jump = span.end - 1;
                structure.gone.insert(end_label);
                structure.instead.insert(jump, "} else {".into());
                structure.before.entry(end).or_default().push("}");
                ends.extend([end, jump]);
            } else {
                structure.before.entry(span.end).or_default().push("}");
                ends.push(span.end);
            }
        }
        for block in self.width_blocks(section) {
            structure.instead.insert(block.open, format!("{} {{", block.width));
            structure.instead.insert(block.close, "}".into());
        }
        structure
    }

    /// If a run that a branch skips ends in a `jmp` over a second run: where that ends, and the label there.
    fn else_part(&self, then: &Range<usize>, limit: usize, labels: &LabelNames) -> Option<(usize, usize)> {
        let jump = &self.statements[then.end - 1].spellings[0];
        let label = jump.labels().next()?;
        if !labels.is_local_with_one_use(label) || jump.text(&labels.names) != format!("jmp {}", labels.names[label]) {
            return None;
        }
        let end = (then.end + 1..=limit).take(LONGEST_ELSE).find(|&index| self.labels_of(index).contains(&label))?;
        Some((end, label))
    }

    /// Each switch that is undone before any label, branch, jump or other switch.
    pub fn width_blocks(&self, section: &Range<usize>) -> Vec<WidthBlock<'_>> {
        let mut blocks = Vec::new();
        let mut last_switch = None::<(usize, &str)>;
        for index in section.clone() {
            let statement = &self.statements[index];
            if statement.is_unpaired || statement.is_lost {
                last_switch = None;
                continue;
            }
            if !self.labels_of(index).is_empty() || statement.target.is_some() {
                last_switch = None;
            }
            if let Some(new_width) = statement.spellings[0].width() {
                match last_switch.take() {
                    Some((open, width)) if are_opposite_widths(width, new_width) => {
                        blocks.push(WidthBlock { open, close: index, width })
                    }
                    _ => last_switch = Some((index, new_width)),
                }
            } else if matches!(self.mnemonic(index), "jmp" | "jml" | "rts" | "rtl" | "rti" | "rep" | "sep") {
                last_switch = None;
            }
        }
        blocks
    }
}
