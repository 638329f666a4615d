//! Finding where a draft differs from the original, and saying those statements in another way.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use wes_core::{Object, Report, SectionId};
use wes_k816::Axis;
use wes_k816::sizes::{NARROW, WIDE};
use wes_link::comparison::{Difference, SectionKey};

use super::draft::{Draft, LineOrigin};
use super::module::{Kind, Module};

/// The error for a func whose returns have different widths.
const MIXED_RETURNS: &str = "K816-E0120";
/// The errors for an unknown width, a jump at the wrong width, a wide register in emulation mode, and a transfer
/// between two widths.
const WRONG_WIDTHS: [&str; 4] = ["K816-E0104", "K816-E0125", "K816-E0163", "K816-E0171"];
/// The warning for a func that changes a width on some paths only. A naked section does not get it.
const PARTLY_SWITCHED: &str = "K816-W0120";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// The compiler refused the header of the section that starts at the statement.
    Header,
    /// The compiler takes the registers for another width than the original did.
    Width,
    /// A func cannot return as the original does.
    Returns,
    /// The compiler refused the statement, or gave it another size.
    Spelling,
    /// It has the right size, but links to other bytes.
    Value,
}

/// A statement that the compiler refused, or that came out otherwise than in the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub statement: usize,
    cause: Cause,
}

/// The faults that the compiler's errors point to.
pub fn refusals(draft: &Draft, reports: &[Report], path: &Path) -> Vec<Fault> {
    let fault = |report: &Report| {
        let place = report.place.as_ref().filter(|place| place.file == path)?;
        let LineOrigin { statement, is_header } = draft.origin(place.line)?;
        let cause = match report.code.unwrap_or_default() {
            MIXED_RETURNS | PARTLY_SWITCHED => Cause::Returns,
            _ if is_header => Cause::Header,
            code if WRONG_WIDTHS.contains(&code) => Cause::Width,
            _ => Cause::Spelling,
        };
        Some(Fault { statement, cause })
    };
    let needs_repair = |report: &&Report| report.is_error() || report.code == Some(PARTLY_SWITCHED);
    let mut faults: Vec<Fault> = reports.iter().filter(needs_repair).filter_map(fault).collect();
    faults.sort_unstable();
    faults.dedup_by_key(|fault| fault.statement);
    faults
}

/// How many bytes a draft made for each statement. Those of an inline count for the first statement of its use.
fn sizes(draft: &Draft, compiled: &Object) -> HashMap<usize, usize> {
    let mut sizes = HashMap::new();
    for record in &compiled.lines {
        let call = compiled.sources.callers(record.span.start).last();
        let span = call.map_or(record.span, |(_, call)| call);
        if let Some((_, line)) = compiled.sources.line(span.start)
            && let Some(LineOrigin { statement, .. }) = draft.origin(line)
        {
            *sizes.entry(statement).or_default() += record.bytes.len();
        }
    }
    sizes
}

/// What a straight run of instructions shows of one register width.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    /// Nothing yet.
    Open,
    Bytes(u8),
    /// After `plp`.
    Unknowable,
}

/// By [`Axis`], at the start of a run.
const OPEN: [Width; 2] = [Width::Open; 2];

/// The first statements of the sections that have had each kind of repair in one round.
#[derive(Default)]
struct Round {
    split: HashSet<usize>,
    unpaired: HashSet<usize>,
}

/// Sets a flag, and says whether that is a change.
fn raise(flag: &mut bool) -> bool {
    !std::mem::replace(flag, true)
}

impl Module<'_> {
    /// Starts a section at each immediate whose width the instructions just before it do not explain. Repairs would
    /// find these too, but only one in each section for each build.
    pub fn split_at_unexplained_widths(&mut self) {
        let mut widths = OPEN;
        for index in 0..self.statements.len() {
            let statement = &self.statements[index];
            let is_in_run = index > 0 && self.statements[index - 1].section == statement.section;
            if !is_in_run || !self.labels_of(index).is_empty() {
                widths = OPEN;
            }
            let Kind::Instruction(form) = statement.kind else {
                widths = OPEN;
                continue;
            };
            match form.mnemonic.as_str() {
                "plp" => widths = [Width::Unknowable; 2],
                "jsr" | "jsl" | "xce" => widths = OPEN,
                _ => {}
            }
            for axis in Axis::BOTH {
                if self.switches(index, axis) {
                    let bytes = if form.mnemonic.as_str() == "rep" { WIDE } else { NARROW };
                    widths[axis as usize] = Width::Bytes(bytes);
                }
            }
            if let Some(axis) = form.immediate_axis() {
                if ![Width::Open, Width::Bytes(form.size)].contains(&widths[axis as usize]) {
                    self.statements[index].is_split = true;
                    widths = OPEN;
                }
                widths[axis as usize] = Width::Bytes(form.size);
            }
        }
    }

    /// The statements that have another size in the compiled draft.
    pub fn size_faults(&self, draft: &Draft, compiled: &Object) -> Vec<Fault> {
        let sizes = sizes(draft, compiled);
        let inline_uses = self.inline_uses();
        let mut faults = Vec::new();
        let mut paddings = Vec::new();
        let mut index = 0;
        while let Some(statement) = self.statements.get(index) {
            let end = inline_uses.get(&index).map_or(index + 1, |used| used.statements.end);
            let original: usize = self.statements[index..end].iter().map(|statement| statement.bytes.len()).sum();
            if sizes.get(&index).copied().unwrap_or(0) != original {
                let fault = |cause| Fault { statement: index, cause };
                match statement.kind {
                    Kind::Reserve => {}
                    Kind::Align => paddings.push(fault(Cause::Spelling)),
                    Kind::Instruction(form) if form.immediate_axis().is_some() => faults.push(fault(Cause::Width)),
                    _ => faults.push(fault(Cause::Spelling)),
                }
            }
            index = end;
        }
        // Any wrong size changes the padding after it, so padding is blamed last.
        if faults.is_empty() { paddings } else { faults }
    }

    /// The statements whose linked bytes differ.
    pub fn byte_faults(&self, differences: &[Difference]) -> Vec<Fault> {
        let mut statements = BTreeSet::new();
        for difference in differences {
            match difference {
                // Labels have moved, so bytes that differ tell nothing.
                Difference::Size(..) => return Vec::new(),
                Difference::Bytes(section, range) => statements.extend(self.statements_in(section, range)),
                _ => {}
            }
        }
        statements.retain(|&index| !self.statements[index].is_lost);
        statements.into_iter().map(|statement| Fault { statement, cause: Cause::Value }).collect()
    }

    pub fn section_of(&self, key: &SectionKey) -> Option<SectionId> {
        let name = self.object.names.find(key.name.as_bytes())?;
        self.object.sections.ids().find(|&section| self.object.sections[section].header.name == name)
    }

    /// The statements that made some bytes of the original, last first.
    pub fn statements_in(&self, key: &SectionKey, range: &Range<u32>) -> Vec<usize> {
        let Some(section) = self.section_of(key) else { return Vec::new() };
        let earlier = self.starts.range((section, 0)..(section, range.end)).rev().map(|(_, &index)| index);
        earlier.take_while(|&index| self.statements[index].bytes.end > range.start).collect()
    }

    /// Returns whether anything could be changed. No change is ever undone, so repairs come to an end.
    pub fn repair(&mut self, draft: &Draft, faults: &[Fault]) -> bool {
        let mut has_changed = false;
        let mut round = Round::default();
        for &fault in faults {
            has_changed |= self.repair_one(fault, draft.section_of(fault.statement), &mut round);
        }
        has_changed
    }

    fn repair_one(&mut self, fault: Fault, section: Range<usize>, round: &mut Round) -> bool {
        let Fault { statement: index, cause } = fault;
        let is_switch = cause != Cause::Header && self.statements[index].spellings[0].width().is_some();
        if is_switch {
            // What a block failed to switch back may be all that is wrong with the switches after it.
            if round.unpaired.contains(&section.start) {
                return false;
            }
            if self.width_blocks(&section).iter().any(|block| block.open == index || block.close == index) {
                round.unpaired.insert(section.start);
                return raise(&mut self.statements[index].is_unpaired);
            }
        }
        if cause == Cause::Returns {
            return raise(&mut self.statements[section.start].is_naked);
        }
        if matches!(cause, Cause::Spelling | Cause::Value) && self.statements[index].spellings.len() > 1 {
            self.statements[index].spellings.remove(0);
            return true;
        }
        // A new section can state other widths. One split may cure the rest of the old one.
        let is_instruction = !self.mnemonic(index).is_empty();
        if cause != Cause::Value && is_instruction && round.split.insert(section.start) {
            let at = self.place_to_split(section, fault);
            return self.statements.get_mut(at).is_some_and(|statement| raise(&mut statement.is_split));
        }
        false
    }

    fn place_to_split(&self, section: Range<usize>, Fault { statement, cause }: Fault) -> usize {
        if cause == Cause::Header {
            // An interrupt handler cannot state its widths, so its `rti` gets a section of its own.
            (statement + 1..section.end).find(|&index| self.mnemonic(index) == "rti").unwrap_or(statement)
        } else if statement == section.start {
            statement + 1
        } else {
            statement
        }
    }

    /// Gives up on the statements that no repair has cured. Returns whether any is new.
    pub fn give_up(&mut self, faults: &[Fault]) -> bool {
        let mut has_changed = false;
        for fault in faults {
            has_changed |= raise(&mut self.statements[fault.statement].is_lost);
        }
        has_changed
    }
}
