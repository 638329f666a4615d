//! Finding where a draft differs from the original, and saying those statements in another way.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use wes_core::{Object, Report, SectionId};
use wes_k816::Axis;
use wes_k816::isa::Addressing;

use super::module::{Kind, Module};
use super::sections::Draft;
use wes_driver::comparison::{Difference, SectionKey};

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
        let (statement, is_header) = draft.origin(place.line)?;
        let cause = match report.code.unwrap_or_default() {
            "K816-E0120" | PARTLY_SWITCHED => Cause::Returns,
            _ if is_header => Cause::Header,
            "K816-E0104" | "K816-E0125" | "K816-E0163" | "K816-E0171" => Cause::Width,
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
            && let Some((statement, _)) = draft.origin(line)
        {
            *sizes.entry(statement).or_default() += record.bytes.len();
        }
    }
    sizes
}

/// What a straight run of instructions shows of one register width.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    Open,
    Bytes(u8),
    /// After `plp`.
    Unknowable,
}

impl Module<'_> {
    /// Starts a section at each immediate whose width the instructions just before it do not explain. Repairs would
    /// find these too, but only one in each section for each build.
    pub fn split_at_unexplained_widths(&mut self) {
        let mut widths = [Width::Open; 2];
        for index in 0..self.statements.len() {
            let statement = &self.statements[index];
            let is_in_run = index > 0 && self.statements[index - 1].section == statement.section;
            if !is_in_run || !self.labels_of(index).is_empty() {
                widths = [Width::Open; 2];
            }
            let Kind::Instruction(form) = statement.kind else {
                widths = [Width::Open; 2];
                continue;
            };
            match (form.mnemonic.as_str(), self.bytes(statement.section, &statement.bytes)) {
                ("plp", _) => widths = [Width::Unknowable; 2],
                ("jsr" | "jsl" | "xce", _) => widths = [Width::Open; 2],
                (switch @ ("rep" | "sep"), &[_, mask]) => {
                    for axis in Axis::BOTH.into_iter().filter(|axis| u16::from(mask) & axis.mask() != 0) {
                        widths[axis as usize] = Width::Bytes(if switch == "rep" { 2 } else { 1 });
                    }
                }
                _ => {}
            }
            if let (Addressing::Immediate, Some(axis)) = (form.addressing, form.mnemonic.immediate_axis()) {
                if ![Width::Open, Width::Bytes(form.size)].contains(&widths[axis as usize]) {
                    self.statements[index].is_split = true;
                    widths = [Width::Open; 2];
                }
                widths[axis as usize] = Width::Bytes(form.size);
            }
        }
    }

    /// The statements that have another size in the compiled draft.
    pub fn size_faults(&self, draft: &Draft, compiled: &Object) -> Vec<Fault> {
        let sizes = sizes(draft, compiled);
        let calls = self.inline_calls();
        let mut faults = Vec::new();
        let mut paddings = Vec::new();
        let mut index = 0;
        while let Some(statement) = self.statements.get(index) {
            let end = calls.get(&index).map_or(index + 1, |(end, _)| *end);
            let original: usize = self.statements[index..end].iter().map(|own| own.bytes.len()).sum();
            if sizes.get(&index).copied().unwrap_or(0) != original {
                let fault = |cause| Fault { statement: index, cause };
                match statement.kind {
                    Kind::Reserve => {}
                    Kind::Align => paddings.push(fault(Cause::Spelling)),
                    Kind::Instruction(form)
                        if form.addressing == Addressing::Immediate && form.mnemonic.immediate_axis().is_some() =>
                    {
                        faults.push(fault(Cause::Width))
                    }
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

    /// Returns whether anything could be changed. Each change is for good, so repairs come to an end.
    pub fn repair(&mut self, draft: &Draft, faults: &[Fault]) -> bool {
        let mut has_changed = false;
        // The first statements of the sections that have had each kind of repair in this round.
        let mut split = HashSet::new();
        let mut unpaired = HashSet::new();
        for &Fault { statement: index, cause } in faults {
            let section = draft.section_of(index);
            let is_switch = cause != Cause::Header && self.statements[index].spellings[0].width().is_some();
            if is_switch && unpaired.contains(&section.start) {
                // What a block failed to switch back may be all that is wrong with the switches after it.
            } else if is_switch && self.width_blocks(&section).iter().any(|(end, _)| *end == index) {
                self.statements[index].is_unpaired = true;
                unpaired.insert(section.start);
                has_changed = true;
            } else if cause == Cause::Returns {
                has_changed |= !self.statements[section.start].is_naked;
                self.statements[section.start].is_naked = true;
            } else if matches!(cause, Cause::Spelling | Cause::Value) && self.statements[index].spellings.len() > 1 {
                self.statements[index].spellings.remove(0);
                has_changed = true;
            } else if cause != Cause::Value && !self.mnemonic(index).is_empty() && split.insert(section.start) {
                // A new section can state other widths. One split may cure the rest of the old one.
                let at = self.place_to_split(section, Fault { statement: index, cause });
                if let Some(statement) = self.statements.get_mut(at) {
                    has_changed |= !statement.is_split;
                    statement.is_split = true;
                }
            }
        }
        has_changed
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
            let statement = &mut self.statements[fault.statement];
            has_changed |= !statement.is_lost;
            statement.is_lost = true;
        }
        has_changed
    }
}
