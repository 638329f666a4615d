//! The order of the sections that one rule takes, when some of its patterns ask for sorting.
//!
//! As in GNU ld, the sections enter a search tree one by one. One whose pattern sorts goes down the tree by that pattern's
//! comparison, and any other goes to the far right. This module gives the order of that tree without building it, since
//! the tree degenerates into a list for input that is sorted already.

use std::cmp::Ordering;

use crate::linker::SectionRef;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Name,
    /// The largest first.
    Alignment,
    Priority,
}

/// A section that a pattern matches.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub section: SectionRef,
    pub name: &'a [u8],
    pub align: u32,
    /// What the pattern asks for, the outermost first.
    pub sorts: &'a [Sort],
    /// It is false if an earlier rule has the section.
    pub is_taken: bool,
}

/// The number at the end of a name such as `.init_array.00101`. The older `.ctors` count down.
pub fn priority(name: &[u8]) -> Option<i64> {
    let number: u32 = str::from_utf8(name.rsplit(|&byte| byte == b'.').next()?).ok()?.parse().ok()?;
    let counts_down = name.starts_with(b".ctors.") || name.starts_with(b".dtors.");
    Some(if counts_down { 65535 - i64::from(number) } else { number.into() })
}

fn compare(sorts: &[Sort], left: &Member, right: &Member) -> Ordering {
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

/// The comparison that all of the sorted members ask for, if there is one and it is a total order on all members.
fn common_sorts<'a>(members: &[Member<'a>]) -> Option<&'a [Sort]> {
    let mut asked = members.iter().map(|member| member.sorts).filter(|sorts| !sorts.is_empty());
    let sorts = asked.next().unwrap_or_default();
    let is_numbered = |member: &Member| priority(member.name).is_some();
    let is_total = !sorts.contains(&Sort::Priority) || members.iter().all(is_numbered);
    (is_total && asked.all(|other| other == sorts)).then_some(sorts)
}

/// Puts members, which are in the order of the inputs, into the order of placement.
pub fn arrange<'a>(members: &[Member<'a>]) -> Vec<Member<'a>> {
    let mut arranged = Vec::with_capacity(members.len());
    // The subtrees that are still to come, the leftmost on top.
    let mut subtrees = vec![members.to_vec()];
    while let Some(mut subtree) = subtrees.pop() {
        match common_sorts(&subtree) {
            Some(sorts) if subtree.iter().all(|member| member.sorts == sorts) => {
                subtree.sort_by(|left, right| compare(sorts, left, right));
                arranged.append(&mut subtree);
            }
            _ if subtree.len() == 1 => arranged.append(&mut subtree),
            sorts => {
                for (node, left) in right_edge(&subtree, sorts).into_iter().rev() {
                    subtrees.extend([vec![node], left]);
                }
            }
        }
    }
    arranged
}

/// The nodes from the root down the right edge of the tree, each with the members that go to its left.
fn right_edge<'a>(members: &[Member<'a>], common: Option<&[Sort]>) -> Vec<(Member<'a>, Vec<Member<'a>>)> {
    let mut edge: Vec<(Member, Vec<Member>)> = Vec::new();
    // The nodes that are greater than all before them. Under one comparison, only these can stop a member.
    let mut peaks: Vec<usize> = Vec::new();
    for member in members {
        let precedes = |node: usize| compare(member.sorts, member, &edge[node].0).is_lt();
        let stop = match common {
            _ if member.sorts.is_empty() => None,
            Some(_) => peaks.get(peaks.partition_point(|&node| !precedes(node))).copied(),
            None => (0..edge.len()).find(|&node| precedes(node)),
        };
        if let Some(node) = stop {
            edge[node].1.push(*member);
            continue;
        }
        if let Some(sorts) = common
            && peaks.last().is_none_or(|&peak| compare(sorts, member, &edge[peak].0).is_gt())
        {
            peaks.push(edge.len());
        }
        edge.push((*member, Vec::new()));
    }
    edge
}
