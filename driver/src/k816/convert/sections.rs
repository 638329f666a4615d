//! Gathering statements into sections, and repairing the unit where it differs from the original.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::Assembled;
use wes_k816::Axis;
use wes_k816::isa::Shape;

use super::declarations::Declarations;
use super::module::{Kind, Module, relocations};
use super::writer::Writer;

pub struct Draft {
    pub text: String,
    /// For each line, its statement, and whether it is only the header of the section that starts there.
    lines: Vec<Option<(usize, bool)>>,
    sections: Vec<Range<usize>>,
}

impl Draft {
    pub fn add(&mut self, text: &str, origin: Option<(usize, bool)>) {
        for line in text.split('\n').filter(|line| !line.is_empty() || !self.text.is_empty()).collect::<Vec<_>>() {
            if !(line.is_empty() && self.text.ends_with("\n\n")) {
                self.text.extend([line, "\n"]);
                self.lines.push(origin);
            }
        }
    }

    fn origin(&self, line: u32) -> Option<(usize, bool)> {
        *self.lines.get(line.checked_sub(1)? as usize)?
    }
}

/// The condition under which a branch is taken, and the one under which it is not.
fn conditions(mnemonic: &str) -> Option<[&'static str; 2]> {
    let pairs = [
        ("bcc", "bcs", ["<", ">="]),
        ("beq", "bne", ["==", "!="]),
        ("bmi", "bpl", ["<0", ">=0"]),
        ("bvs", "bvc", ["v", "!v"]),
    ];
    pairs
        .into_iter()
        .find_map(|(one, other, [holds, fails])| {
            [(one, [holds, fails]), (other, [fails, holds])].into_iter().find(|(own, _)| *own == mnemonic)
        })
        .map(|(_, pair)| pair)
}

/// How the branches of one section are written as `if` and `loop`.
#[derive(Default)]
pub struct Structure {
    /// What stands in place of a branch, and before a statement.
    pub instead: HashMap<usize, String>,
    pub before: HashMap<usize, Vec<&'static str>>,
    /// The labels that have gone with their branches.
    pub gone: HashSet<usize>,
}

impl Module<'_> {
    pub fn mnemonic(&self, index: usize) -> &str {
        if let Kind::Instruction(form) = &self.statements[index].kind { form.mnemonic.as_str() } else { "" }
    }

    pub fn labels_of(&self, index: usize) -> &[usize] {
        self.labels_at
            .get(&(self.statements[index].section, self.statements[index].bytes.start))
            .map_or(&[], Vec::as_slice)
    }

    fn starts_section(&self, index: usize, called: &HashSet<usize>) -> bool {
        let (previous, own) = (&self.statements[index - 1], &self.statements[index]);
        let has_label = |test: &dyn Fn(usize) -> bool| self.labels_of(index).iter().any(|&label| test(label));
        let is_after_end = ["rts", "rtl", "rti", "jmp", "jml", "bra", "brl"].contains(&self.mnemonic(index - 1));
        own.is_split
            || own.section != previous.section
            || match (previous.kind, own.kind) {
                (Kind::Instruction(_), Kind::Instruction(_)) => has_label(&|label| {
                    self.labels[label].is_entry
                        || !self.labels[label].is_minor && (is_after_end || called.contains(&label))
                }),
                (Kind::Data, Kind::Data) => has_label(&|label| !self.labels[label].is_minor),
                _ => true,
            }
    }

    /// The widths that a section's immediates count on before it sets them.
    pub fn header_widths(&self, section: &Range<usize>) -> String {
        let width = |axis: Axis| {
            let found = self.statements[section.clone()].iter().find_map(|statement| {
                match (statement.kind, self.bytes(statement.section, &statement.bytes)) {
                    (Kind::Instruction(form), &[_, mask])
                        if ["rep", "sep"].contains(&form.mnemonic.as_str()) && u16::from(mask) & axis.mask() != 0 =>
                    {
                        Some(None)
                    }
                    (Kind::Instruction(form), _)
                        if form.shape == Shape::Immediate && form.mnemonic.immediate_axis() == Some(axis) =>
                    {
                        Some(Some(form.size))
                    }
                    _ => None,
                }
            });
            found.flatten().map(|bytes| format!(" {}", axis.spell(bytes)))
        };
        Axis::BOTH.into_iter().filter_map(width).collect()
    }

    /// Finds the branches that nest, and whose local labels have no other use.
    fn structure(&self, section: &Range<usize>, names: &[String], uses: &[Vec<usize>]) -> Structure {
        let mut spans: Vec<_> = (section.clone())
            .filter_map(|branch| {
                let label = self.statements[branch]
                    .target
                    .filter(|&label| names[label].starts_with('.') && uses[label].len() == 1)?;
                let mut near = branch.saturating_sub(128).max(section.start)..section.end.min(branch + 130);
                let target = near.find(|&index| self.labels_of(index).contains(&label))?;
                Some((
                    if target > branch { branch..target } else { target..branch + 1 },
                    branch,
                    label,
                    conditions(self.mnemonic(branch))?,
                ))
            })
            .collect();
        spans.sort_by_key(|(span, branch, ..)| (span.start, usize::MAX - span.end, *branch == span.start));
        let (mut structure, mut open) = (Structure::default(), Vec::<usize>::new());
        for (span, branch, label, [holds, fails]) in spans {
            while open.pop_if(|end| *end <= span.start).is_some() {}
            let is_loop = self.labels_of(span.start).contains(&label);
            if open.last().is_some_and(|&end| end < span.end) || open.len() > 32 {
                continue;
            }
            let limit = open.last().copied().unwrap_or(section.end - 1);
            if let Some((end, joined)) = self.else_part(&span, limit, names, uses).filter(|_| !is_loop) {
                open.extend([end, span.end - 1]);
                structure.gone.extend([label, joined]);
                structure.instead.extend([(branch, format!("if {fails} {{")), (span.end - 1, "} else {".into())]);
                structure.before.entry(end).or_default().push("}");
                continue;
            }
            open.push(span.end - usize::from(is_loop));
            structure.gone.insert(label);
            structure
                .instead
                .insert(branch, if is_loop { format!("}} while {holds}") } else { format!("if {fails} {{") });
            let (at, word) = if is_loop { (span.start, "loop {") } else { (span.end, "}") };
            structure.before.entry(at).or_default().push(word);
        }
        structure.instead.extend(self.width_blocks(section));
        structure
    }

    /// If a run that a branch skips ends in a `jmp` over a second run: where that ends, and the label there.
    fn else_part(
        &self,
        then: &Range<usize>,
        limit: usize,
        names: &[String],
        uses: &[Vec<usize>],
    ) -> Option<(usize, usize)> {
        let jump = &self.statements[then.end - 1].spellings[0];
        let label = jump.labels().next().filter(|&label| names[label].starts_with('.') && uses[label].len() == 1)?;
        let end = (then.end + 1..=limit).take(256).find(|&index| self.labels_of(index).contains(&label))?;
        (jump.text(names) == format!("jmp {}", names[label])).then_some((end, label))
    }

    /// The two ends of each switch that is undone before any label, branch, jump or other switch.
    fn width_blocks(&self, section: &Range<usize>) -> Vec<(usize, String)> {
        let (mut ends, mut open) = (Vec::new(), None::<(usize, &str)>);
        for index in section.clone() {
            let (mnemonic, width) = (self.mnemonic(index), self.statements[index].spellings[0].width());
            let is_straight = self.labels_of(index).is_empty() && self.statements[index].target.is_none();
            match (open.filter(|_| is_straight), width) {
                _ if self.statements[index].is_unpaired => open = None,
                (Some((start, first)), Some(second)) if first != second && first[..2] == second[..2] => {
                    ends.extend([(start, format!("{first} {{")), (index, "}".into())]);
                    open = None;
                }
                (_, Some(width)) => open = Some((index, width)),
                (kept, None) => {
                    open = kept.filter(|_| !["jmp", "jml", "rts", "rtl", "rti", "rep", "sep"].contains(&mnemonic))
                }
            }
        }
        ends
    }

    /// The name of each label, and the statements that use it.
    fn label_names(&self, sections: &[Range<usize>]) -> (Vec<String>, Vec<Vec<usize>>) {
        let mut uses = vec![Vec::new(); self.labels.len()];
        for (index, statement) in self.statements.iter().enumerate() {
            statement.spellings[0].labels().for_each(|label| uses[label].push(index));
        }
        let mut names: Vec<_> = self.labels.iter().map(|label| label.global.clone()).collect();
        for section in sections.iter().filter(|section| !self.mnemonic(section.start).is_empty()) {
            let mut taken = HashMap::new();
            for &label in section.clone().flat_map(|index| self.labels_of(index)) {
                let is_inner = !self.labels[label].is_entry && !self.labels_of(section.start).contains(&label);
                if (is_inner || self.labels[label].is_minor) && uses[label].iter().all(|user| section.contains(user)) {
                    let (own, count) = (
                        &self.labels[label].local,
                        taken.entry(&self.labels[label].local).and_modify(|count| *count += 1).or_insert(1),
                    );
                    names[label] = if *count == 1 { format!(".{own}") } else { format!(".{own}__{count}") };
                }
            }
        }
        (names, uses)
    }

    pub fn draft(&self, all: &Declarations, import: &dyn Fn(&Path) -> Option<PathBuf>) -> Draft {
        let calls = (0..self.statements.len()).filter(|&index| ["jsr", "jsl"].contains(&self.mnemonic(index)));
        let called = calls.flat_map(|index| self.statements[index].spellings[0].labels()).collect();
        let starts: Vec<_> = (0..self.statements.len())
            .filter(|&index| index == 0 || self.starts_section(index, &called))
            .chain([self.statements.len()])
            .collect();
        let sections: Vec<_> = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let (names, uses) = self.label_names(&sections);
        let draft = Draft { text: String::new(), lines: Vec::new(), sections: sections.clone() };
        let mut writer = Writer::new(self, all, draft, names.clone(), import);
        sections.iter().for_each(|section| writer.section(section, &self.structure(section, &names, &uses)));
        writer.finish()
    }

    /// The statements, and headers, that the compiler refused or that came out otherwise than in the original.
    fn faults(&self, draft: &Draft, assembled: &Assembled, path: &Path) -> Vec<(usize, bool, &'static str)> {
        let refused = assembled.reports.iter().filter(|report| report.is_error());
        let mut faults: Vec<_> = refused
            .filter_map(|report| {
                let (index, is_header) =
                    draft.origin(report.place.as_ref().filter(|place| place.file == path)?.line)?;
                Some((index, is_header, report.code.unwrap_or_default()))
            })
            .collect();
        if assembled.is_laid_out {
            let (object, mut made) = (&assembled.object, HashMap::<usize, (Vec<u8>, bool)>::new());
            for record in object.lines.iter().filter(|record| !record.bytes.is_empty()) {
                let Some((index, _)) = object.sources.line(record.span.start).and_then(|(_, line)| draft.origin(line))
                else {
                    continue;
                };
                let (bytes, is_relocated) = made.entry(index).or_default();
                bytes.extend(
                    object.sections[record.section]
                        .bytes
                        .get(record.bytes.start as usize..record.bytes.end as usize)
                        .unwrap_or_default(),
                );
                *is_relocated |= !relocations(object, record.section, &record.bytes).is_empty();
            }
            for (index, statement) in
                self.statements.iter().enumerate().filter(|(_, statement)| statement.kind != Kind::Reserve)
            {
                let ((new, is_relocated), old) =
                    (made.remove(&index).unwrap_or_default(), self.bytes(statement.section, &statement.bytes));
                let is_open = is_relocated || !self.relocations(statement.section, &statement.bytes).is_empty();
                let is_branch = matches!(statement.kind, Kind::Instruction(form) if form.shape == Shape::Relative)
                    || statement.kind == Kind::Align;
                let is_immediate = matches!(statement.kind, Kind::Instruction(form) if form.shape == Shape::Immediate && form.mnemonic.immediate_axis().is_some());
                if new.len() != old.len() && statement.kind != Kind::Align {
                    faults.push((index, false, if is_immediate { WIDTH } else { "" }));
                } else if !is_open && !is_branch && new != old {
                    faults.push((index, false, ""));
                }
            }
        }
        faults.sort_unstable();
        faults.dedup_by_key(|(index, ..)| *index);
        faults
    }

    /// Returns whether anything could be changed. Each change is for good, so repairs come to an end.
    pub fn repair(&mut self, draft: &Draft, assembled: &Assembled, path: &Path) -> bool {
        let (mut has_changed, mut split, mut unpaired) = (false, HashSet::new(), HashSet::new());
        for (index, is_header, code) in self.faults(draft, assembled, path) {
            let section = draft.sections[draft.sections.partition_point(|section| section.end <= index)].clone();
            let is_switch = !is_header && self.statements[index].spellings[0].width().is_some();
            let is_about_widths = is_header || [WIDTH, "K816-E0171", "K816-E0163"].contains(&code);
            if is_switch && unpaired.contains(&section.start) {
                // What a block failed to switch back may be all that is wrong with the switches after it.
            } else if is_switch && self.width_blocks(&section).iter().any(|(end, _)| *end == index) {
                (self.statements[index].is_unpaired, has_changed) = (true, true);
                unpaired.insert(section.start);
            } else if code == "K816-E0120" {
                has_changed |= !std::mem::replace(&mut self.statements[section.start].is_naked, true);
            } else if !is_about_widths && self.statements[index].spellings.len() > 1 {
                self.statements[index].spellings.remove(0);
                has_changed = true;
            } else if split.insert(section.start) {
                // One split may cure the rest of its section. An entry point cannot state its widths, so it gets none.
                let handler_end =
                    section.clone().find(|&last| is_header && last > index && self.mnemonic(last) == "rti");
                let at = handler_end.unwrap_or(if index == section.start && !is_header { index + 1 } else { index });
                has_changed |= self
                    .statements
                    .get_mut(at)
                    .is_some_and(|statement| !std::mem::replace(&mut statement.is_split, true));
            }
        }
        has_changed
    }

    pub fn note_differences(&self, draft: &Draft, assembled: &Assembled, all: &mut Declarations) {
        for (index, ..) in self.faults(draft, assembled, &assembled.object.path) {
            all.note(self.statements[index].site, "this line does not give the original's bytes in K816");
        }
    }
}

/// The rule that an immediate needs a known width.
const WIDTH: &str = "K816-E0104";
