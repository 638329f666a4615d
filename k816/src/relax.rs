//! Giving each of the compiler's branches the short form if that reaches, and otherwise the long one.
//!
//! A stretch is a part of a segment with no padding in it, so distances inside one are known. Every branch starts
//! short, and one that grows wakes only those near it, which keeps the time linear.

use hashbrown::{HashMap, HashSet};
use wes_core::{Id, error};

use crate::ir::{Author, Base, Instruction, Op, Operation, SectionId};
use crate::isa::Shape;
use crate::resolve::Program;

/// A stretch and an offset in it, with every branch short.
type Spot = (u32, i64);

struct Branch {
    spot: Spot,
    target: Option<Spot>,
    /// What its long form adds; 0 for a native branch, which has none.
    growth: i64,
    is_long: bool,
    section: SectionId,
    position: usize,
}

/// From the end of a branch to its target.
fn distance(branches: &[Branch], index: usize) -> Option<i64> {
    let (stretch, offset) = branches[index].spot;
    let target = branches[index].target?;
    let plain = (target.0 == stretch).then_some(target.1 - offset - 2)?;
    let grown = |branch: &Branch| if branch.is_long { branch.growth } else { 0 };
    Some(match plain {
        0..=127 => plain + branches[index + 1..].iter().take_while(|other| other.spot < target).map(grown).sum::<i64>(),
        -128..0 => {
            plain - branches[..index].iter().rev().take_while(|other| other.spot >= target).map(grown).sum::<i64>()
        }
        _ => plain,
    })
}

fn reaches(distance: i64) -> bool {
    (-128..=127).contains(&distance)
}

impl Program<'_> {
    fn branches(&self, sections: &[SectionId]) -> Vec<Branch> {
        let mut ends = HashMap::new();
        let mut stretches = 0..;
        let mut spots = vec![None; self.pools.labels.len()];
        let mut branches = Vec::new();
        let mut fresh = || (stretches.next().unwrap_or(0), 0);
        for &id in sections {
            let section = &self.sections[id];
            let spot: &mut Spot = ends.entry((section.segment, section.address.map(|_| id))).or_insert_with(&mut fresh);
            for (position, op) in section.ops.iter().enumerate() {
                match op.operation {
                    Operation::Label(label) => spots[label.index()] = Some(*spot),
                    Operation::Align(2..) => *spot = fresh(),
                    Operation::Instruction(branch @ Instruction { shape: Shape::Relative, size: 1, .. }) => {
                        let growth = if branch.author == Author::User {
                            0
                        } else if branch.is(b"bra") {
                            1
                        } else {
                            3 + i64::from(branch.is_far)
                        };
                        branches.push(Branch {
                            spot: *spot,
                            target: None,
                            growth,
                            is_long: branch.is_far,
                            section: id,
                            position,
                        });
                    }
                    _ => {}
                }
                spot.1 += i64::from(op.size());
            }
        }
        for branch in &mut branches {
            if let Some(Instruction { value, .. }) = self.sections[branch.section].ops[branch.position].instruction()
                && let Base::Label(label) = value.base
            {
                branch.target =
                    spots[label.index()].map(|(stretch, offset)| (stretch, offset + i64::from(value.offset)));
            }
        }
        branches.sort_by_key(|branch| branch.spot);
        branches
    }

    /// Returns the positions that the branches had which became long.
    pub fn relax(&mut self, sections: &[SectionId]) -> HashSet<(SectionId, usize)> {
        let mut branches = self.branches(sections);
        let mut pending: Vec<usize> = (0..branches.len()).collect();
        while let Some(index) = pending.pop() {
            if branches[index].growth > 0
                && !branches[index].is_long
                && !distance(&branches, index).is_some_and(reaches)
            {
                branches[index].is_long = true;
                // No more branches than this fit within the reach of one.
                pending.extend(index.saturating_sub(64)..branches.len().min(index + 65));
            }
        }
        for index in (0..branches.len()).filter(|&index| branches[index].growth == 0) {
            if let Some(distance) = distance(&branches, index).filter(|&distance| !reaches(distance)) {
                let span = self.sections[branches[index].section].ops[branches[index].position].span;
                let far = error(
                    span,
                    format!("this branch cannot reach its target, which is {} bytes away or more", distance.abs()),
                );
                self.report(far.help(
                    "a native branch reaches 128 bytes back and 127 on: write `if C goto L`, which grows as needed",
                ));
            }
        }
        let long: HashSet<_> =
            branches.iter().filter(|branch| branch.is_long).map(|branch| (branch.section, branch.position)).collect();
        let grown: HashSet<_> = long.iter().map(|&(section, _)| section).collect();
        for &id in sections.iter().filter(|id| grown.contains(*id)) {
            let short = std::mem::take(&mut self.sections[id].ops);
            let mut ops = Vec::with_capacity(short.len());
            for (position, op) in short.into_iter().enumerate() {
                match op.instruction().filter(|_| long.contains(&(id, position))) {
                    Some(branch) => ops.extend(
                        self.long_form(branch, id).into_iter().map(|operation| Op { operation, span: op.span }),
                    ),
                    None => ops.push(op),
                }
            }
            self.sections[id].ops = ops;
        }
        long
    }

    fn long_form(&mut self, branch: &Instruction, section: SectionId) -> Vec<Operation> {
        let jump = Operation::Instruction(Instruction::of(
            if branch.is_far { b"jml" } else { b"jmp" },
            Shape::Plain,
            branch.value,
            branch.author,
        ));
        let Some(mnemonic) = branch.mnemonic.opposite() else { return vec![jump] };
        let over = self.pools.new_label(section);
        self.pools.labels[over].arrivals = 1;
        vec![
            Operation::Instruction(Instruction { mnemonic, value: over.into(), is_far: false, ..*branch }),
            jump,
            Operation::Label(over),
        ]
    }
}
