//! Giving each of the compiler's branches the short form if that reaches, and otherwise the long one.
//!
//! A stretch is a part of a segment with no padding in it, so distances inside one are known. Every branch starts
//! short, and one that grows wakes only those near it, which keeps the time linear.

use hashbrown::{HashMap, HashSet};
use wes_core::{Id, error};

use crate::ir::{Author, Base, Instruction, Op, Operation, Reach, SectionId, Value};
use crate::isa::Addressing;
use crate::resolve::Program;
use crate::sizes::BYTE;

const BRANCH_BYTES: i64 = 2;
const JMP_BYTES: i64 = 3;
const JML_BYTES: i64 = 4;
/// No more branches than this fit within the reach of one, on either side.
const NEIGHBOURS: usize = 64;

/// Where something is, with every branch short.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    stretch: u32,
    offset: i64,
}

struct Branch {
    spot: Spot,
    operand: Value,
    /// `None` unless the operand is a label of this unit.
    target: Option<Spot>,
    /// What its long form adds; 0 for a native branch, which has none.
    growth: i64,
    is_long: bool,
    section: SectionId,
    position: usize,
}

/// `bra` becomes a jump. Any other branch becomes its opposite, and a jump.
fn growth(branch: &Instruction) -> i64 {
    match branch.reach {
        _ if branch.author == Author::User => 0,
        _ if branch.is(b"bra") => JMP_BYTES - BRANCH_BYTES,
        Reach::Near => JMP_BYTES,
        Reach::Far => JML_BYTES,
    }
}

fn reaches(distance: i64) -> bool {
    i8::try_from(distance).is_ok()
}

/// From the end of a branch to its target, if that is in the same stretch. Past a branch's reach it is a lower bound.
fn distance(branches: &[Branch], index: usize) -> Option<i64> {
    let spot = branches[index].spot;
    let target = branches[index].target?;
    if target.stretch != spot.stretch {
        return None;
    }
    let all_short = target.offset - spot.offset - BRANCH_BYTES;
    if !reaches(all_short) {
        return Some(all_short);
    }
    let grown = |branch: &Branch| if branch.is_long { branch.growth } else { 0 };
    if all_short >= 0 {
        let between = branches[index + 1..].iter().take_while(|other| other.spot < target);
        Some(all_short + between.map(grown).sum::<i64>())
    } else {
        let between = branches[..index].iter().rev().take_while(|other| other.spot >= target);
        Some(all_short - between.map(grown).sum::<i64>())
    }
}

/// Marks each branch as long that has a long form and does not reach.
fn grow(branches: &mut [Branch]) {
    let mut pending: Vec<usize> = (0..branches.len()).collect();
    while let Some(index) = pending.pop() {
        let can_grow = branches[index].growth > 0 && !branches[index].is_long;
        if can_grow && !distance(branches, index).is_some_and(reaches) {
            branches[index].is_long = true;
            pending.extend(index.saturating_sub(NEIGHBOURS)..branches.len().min(index + 1 + NEIGHBOURS));
        }
    }
}

impl Program<'_> {
    /// Returns the positions that the branches had which became long.
    pub fn relax(&mut self, sections: &[SectionId]) -> HashSet<(SectionId, usize)> {
        let mut branches = self.branches(sections);
        grow(&mut branches);
        self.check_native_branches(&branches);
        let mut long = HashSet::new();
        let mut grown_sections = HashSet::new();
        for branch in branches.iter().filter(|branch| branch.is_long) {
            long.insert((branch.section, branch.position));
            grown_sections.insert(branch.section);
        }
        for &id in sections {
            if grown_sections.contains(&id) {
                self.lengthen(id, &long);
            }
        }
        long
    }

    /// The short branches, in order of their spots.
    fn branches(&self, sections: &[SectionId]) -> Vec<Branch> {
        let mut stretches = 0;
        let mut new_stretch = || {
            stretches += 1;
            Spot { stretch: stretches, offset: 0 }
        };
        // Where each segment has come to. A section with an address is apart from the rest of its segment.
        let mut ends = HashMap::new();
        let mut label_spots = vec![None; self.pools.labels.len()];
        let mut branches = Vec::new();
        for &id in sections {
            let section = &self.sections[id];
            let apart = section.address.is_some().then_some(id);
            let spot = ends.entry((section.segment, apart)).or_insert_with(&mut new_stretch);
            for (position, op) in section.ops.iter().enumerate() {
                match op.operation {
                    Operation::Label(label) => label_spots[label.index()] = Some(*spot),
                    Operation::Align(2..) => *spot = new_stretch(),
                    Operation::Instruction(
                        branch @ Instruction { addressing: Addressing::Relative, size: BYTE, .. },
                    ) => {
                        branches.push(Branch {
                            spot: *spot,
                            operand: branch.value,
                            target: None,
                            growth: growth(&branch),
                            is_long: branch.reach == Reach::Far,
                            section: id,
                            position,
                        });
                    }
                    _ => {}
                }
                spot.offset += i64::from(op.size());
            }
        }
        for branch in &mut branches {
            if let Base::Label(label) = branch.operand.base
                && let Some(spot) = label_spots[label.index()]
            {
                branch.target = Some(Spot { offset: spot.offset + i64::from(branch.operand.offset), ..spot });
            }
        }
        branches.sort_by_key(|branch| branch.spot);
        branches
    }

    fn check_native_branches(&mut self, branches: &[Branch]) {
        for (index, branch) in branches.iter().enumerate() {
            if branch.growth == 0
                && let Some(distance) = distance(branches, index)
                && !reaches(distance)
            {
                let span = self.sections[branch.section].ops[branch.position].span;
                let message =
                    format!("this branch cannot reach its target, which is {} bytes away or more", distance.abs());
                let help =
                    "a native branch reaches 128 bytes back and 127 on: write `if C goto L`, which grows as needed";
                self.report(error(span, message).help(help));
            }
        }
    }

    /// Puts the long forms into a section.
    fn lengthen(&mut self, id: SectionId, long: &HashSet<(SectionId, usize)>) {
        let short = std::mem::take(&mut self.sections[id].ops);
        let mut ops = Vec::with_capacity(short.len());
        for (position, op) in short.into_iter().enumerate() {
            match op.instruction() {
                Some(branch) if long.contains(&(id, position)) => {
                    let operations = self.long_form(branch, id);
                    ops.extend(operations.into_iter().map(|operation| Op { operation, span: op.span }));
                }
                _ => ops.push(op),
            }
        }
        self.sections[id].ops = ops;
    }

    fn long_form(&mut self, branch: &Instruction, section: SectionId) -> Vec<Operation> {
        let jump = Operation::Instruction(Instruction::jump(branch.reach, branch.value, branch.author));
        let Some(mnemonic) = branch.mnemonic.opposite() else { return vec![jump] };
        let over = self.pools.new_label(section);
        self.pools.labels[over].arrivals = 1;
        let skip = Instruction { mnemonic, value: over.into(), reach: Reach::Near, ..*branch };
        vec![Operation::Instruction(skip), jump, Operation::Label(over)]
    }
}
