//! Gathering statements into sections, and their branches into loops and conditionals.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_k816::Axis;
use wes_k816::isa::Addressing;

use super::declarations::Declarations;
use super::module::{Kind, Module};
use super::writer::Writer;

/// How a draft writes a statement that could not be converted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lost {
    AsError,
    /// As many bytes as it had, so that the rest of the unit can be compiled and compared.
    AsFiller,
}

/// The labels that a module calls with `jsr`, and with `jsl`.
#[derive(Default)]
pub struct Called {
    pub near: HashSet<usize>,
    pub far: HashSet<usize>,
}

pub struct Draft {
    pub text: String,
    /// For each line, its statement, and whether it is only the header of the section that starts there.
    lines: Vec<Option<(usize, bool)>>,
    sections: Vec<Range<usize>>,
    pub lost: Lost,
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

    /// The statements of the section that one of them is in.
    pub fn section_of(&self, statement: usize) -> Range<usize> {
        self.sections[self.sections.partition_point(|section| section.end <= statement)].clone()
    }

    pub fn origin(&self, line: u32) -> Option<(usize, bool)> {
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
        let statement = &self.statements[index];
        match self.labels_at.get(&(statement.section, statement.bytes.start)) {
            // The labels of an `.align` that needed no padding are the next statement's.
            Some(labels) if !statement.bytes.is_empty() => labels,
            _ => &[],
        }
    }

    fn starts_section(&self, index: usize, called: &Called) -> bool {
        let previous = &self.statements[index - 1];
        let own = &self.statements[index];
        let has_label = |test: &dyn Fn(usize) -> bool| self.labels_of(index).iter().any(|&label| test(label));
        let is_after_end = ["rts", "rtl", "rti", "jmp", "jml", "bra", "brl"].contains(&self.mnemonic(index - 1));
        own.is_split
            || own.section != previous.section
            || match (previous.kind, own.kind) {
                (Kind::Instruction(_), Kind::Instruction(_)) => has_label(&|label| {
                    self.labels[label].is_entry
                        || !self.labels[label].is_minor
                            && (is_after_end || called.near.contains(&label) || called.far.contains(&label))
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
                        if form.addressing == Addressing::Immediate && form.mnemonic.immediate_axis() == Some(axis) =>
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
            .filter(|&branch| !self.statements[branch].is_lost)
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
        let mut structure = Structure::default();
        let mut open = Vec::<usize>::new();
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
    pub fn width_blocks(&self, section: &Range<usize>) -> Vec<(usize, String)> {
        let mut ends = Vec::new();
        let mut open = None::<(usize, &str)>;
        for index in section.clone() {
            let mnemonic = self.mnemonic(index);
            let width = self.statements[index].spellings[0].width();
            let is_straight = self.labels_of(index).is_empty() && self.statements[index].target.is_none();
            match (open.filter(|_| is_straight), width) {
                _ if self.statements[index].is_unpaired || self.statements[index].is_lost => open = None,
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
                    let own = &self.labels[label].local;
                    let count = taken.entry(&self.labels[label].local).and_modify(|count| *count += 1).or_insert(1);
                    names[label] = if *count == 1 { format!(".{own}") } else { format!(".{own}__{count}") };
                }
            }
        }
        (names, uses)
    }

    fn called(&self) -> Called {
        let mut called = Called::default();
        for (index, statement) in self.statements.iter().enumerate() {
            match self.mnemonic(index) {
                "jsr" => called.near.extend(statement.spellings[0].labels()),
                "jsl" => called.far.extend(statement.spellings[0].labels()),
                _ => {}
            }
        }
        called
    }

    pub fn draft(&self, all: &Declarations, import: &dyn Fn(&Path) -> Option<PathBuf>, lost: Lost) -> Draft {
        let called = self.called();
        let starts: Vec<_> = (0..self.statements.len())
            .filter(|&index| index == 0 || self.starts_section(index, &called))
            .chain([self.statements.len()])
            .collect();
        let sections: Vec<_> = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let (names, uses) = self.label_names(&sections);
        let draft = Draft { text: String::new(), lines: Vec::new(), sections: sections.clone(), lost };
        let mut writer = Writer::new(self, all, draft, names.clone(), called, import);
        sections.iter().for_each(|section| writer.section(section, &self.structure(section, &names, &uses)));
        writer.finish()
    }

    pub fn note_losses(&self, all: &mut Declarations) {
        for statement in self.statements.iter().filter(|statement| statement.is_lost) {
            all.note(statement.site, "K816 cannot give this line's bytes, so it is kept as a comment and an `#error`");
        }
        self.inlines.iter().for_each(|inline| all.note_inline(inline.site));
    }
}
