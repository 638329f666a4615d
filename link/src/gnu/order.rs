//! The order of the sections that one rule takes, when some of its patterns ask for sorting.
//!
//! As in GNU ld, the sections enter a search tree one by one. One whose pattern sorts goes down the tree by that pattern's
//! comparison, and any other goes to the far right. This module gives the order of that tree without building it, since
//! the tree degenerates into a list for input that is sorted already.

use std::cmp::Ordering;

use crate::linker::SectionRef;

/// What sections are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Their names.
    Name,
    /// Their alignment, the largest first.
    Alignment,
    /// The numbers at the ends of their names.
    Priority,
}

/// A section that a pattern matches.
#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub section: SectionRef,
    pub name: &'a [u8],
    pub align: u32,
    /// What the pattern asks for, the outermost first.
    pub sorts: &'a [Sort],
    /// It is false if an earlier rule has the section.
    pub is_taken: bool,
}

const LOWEST_PRIORITY: i64 = 65535;

/// The number at the end of a name such as `.init_array.00101`. The older `.ctors` count down.
pub fn priority(name: &[u8]) -> Option<i64> {
    let number: u32 = str::from_utf8(name.rsplit(|&byte| byte == b'.').next()?).ok()?.parse().ok()?;
    let counts_down = name.starts_with(b".ctors.") || name.starts_with(b".dtors.");
    Some(if counts_down { LOWEST_PRIORITY - i64::from(number) } else { number.into() })
}

fn compare(sorts: &[Sort], left: &Match, right: &Match) -> Ordering {
    let by_one = |sort: &Sort| match sort {
        Sort::Name => left.name.cmp(right.name),
        Sort::Alignment => right.align.cmp(&left.align),
        Sort::Priority => match (priority(left.name), priority(right.name)) {
            (Some(first), Some(second)) => first.cmp(&second).then(left.name.cmp(right.name)),
            _ => left.name.cmp(right.name),
        },
    };
    sorts.iter().map(by_one).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Whether a comparison is a total order on some members. Priority is not if a name without a number lies, by name,
/// among names that have one.
fn is_total(sorts: &[Sort], members: &[Match]) -> bool {
    if !sorts.contains(&Sort::Priority) {
        return true;
    }
    let names = members.iter().map(|member| member.name);
    let (numbered, plain): (Vec<_>, Vec<_>) = names.partition(|name| priority(name).is_some());
    let Some((&first, &last)) = numbered.iter().min().zip(numbered.iter().max()) else { return true };
    !plain.iter().any(|name| (first..last).contains(name))
}

/// Puts members, which are in the order of the inputs, into the order of placement.
pub fn arrange<'a>(members: &[Match<'a>]) -> Vec<Match<'a>> {
    let mut arranged = Vec::with_capacity(members.len());
    // The subtrees that are still to come, the leftmost on top.
    let mut subtrees = vec![members.to_vec()];
    while let Some(mut subtree) = subtrees.pop() {
        let Some(&Match { sorts, .. }) = subtree.first() else { continue };
        if subtree.iter().all(|member| member.sorts == sorts) && is_total(sorts, &subtree) {
            subtree.sort_by(|left, right| compare(sorts, left, right));
            arranged.append(&mut subtree);
        } else {
            for (node, left) in right_edge(&subtree).into_iter().rev() {
                subtrees.extend([vec![node], left]);
            }
        }
    }
    arranged
}

/// The nodes from the root down the right edge of the tree, each with the members that go to its left.
fn right_edge<'a>(members: &[Match<'a>]) -> Vec<(Match<'a>, Vec<Match<'a>>)> {
    // For each comparison that is a total order, the nodes that are greater than all before them. Only these can stop a
    // member, and they are in order.
    let mut comparisons: Vec<&[Sort]> = Vec::new();
    for member in members {
        if !member.sorts.is_empty() && !comparisons.contains(&member.sorts) {
            comparisons.push(member.sorts);
        }
    }
    comparisons.retain(|sorts| is_total(sorts, members));
    let mut peaks: Vec<Vec<usize>> = vec![Vec::new(); comparisons.len()];

    let mut edge: Vec<(Match, Vec<Match>)> = Vec::new();
    for member in members {
        let precedes = |node: usize| compare(member.sorts, member, &edge[node].0).is_lt();
        let stop = match comparisons.iter().position(|&sorts| sorts == member.sorts) {
            Some(comparison) => {
                peaks[comparison].get(peaks[comparison].partition_point(|&node| !precedes(node))).copied()
            }
            None if member.sorts.is_empty() => None,
            None => (0..edge.len()).find(|&node| precedes(node)),
        };
        if let Some(node) = stop {
            edge[node].1.push(*member);
            continue;
        }
        for (sorts, peaks) in comparisons.iter().zip(&mut peaks) {
            if peaks.last().is_none_or(|&peak| compare(sorts, member, &edge[peak].0).is_gt()) {
                peaks.push(edge.len());
            }
        }
        edge.push((*member, Vec::new()));
    }
    edge
}
