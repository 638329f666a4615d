//! Gathering statements into sections, and naming their labels.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_k816::Axis;

use super::declarations::Declarations;
use super::draft::{Draft, Lost};
use super::module::{Kind, Module};
use super::writer::Writer;

/// The labels that a module calls with `jsr`, and with `jsl`.
#[derive(Default)]
pub struct Called {
    pub near: HashSet<usize>,
    pub far: HashSet<usize>,
}

/// Both lists are by the number of a label.
pub struct LabelNames {
    /// A local name starts with a dot.
    pub names: Vec<String>,
    /// The statements that name it.
    users: Vec<Vec<usize>>,
}

impl LabelNames {
    pub fn is_local_with_one_use(&self, label: usize) -> bool {
        self.names[label].starts_with('.') && self.users[label].len() == 1
    }
}

impl Module<'_> {
    /// Empty for a statement that is no instruction.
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
        let statement = &self.statements[index];
        if statement.is_split || statement.section != previous.section {
            return true;
        }
        let follows_end = matches!(self.mnemonic(index - 1), "rts" | "rtl" | "rti" | "jmp" | "jml" | "bra" | "brl");
        let starts_routine = |label: &usize| {
            let is_called = called.near.contains(label) || called.far.contains(label);
            let label = &self.labels[*label];
            label.is_entry || (!label.is_minor && (follows_end || is_called))
        };
        match (previous.kind, statement.kind) {
            (Kind::Instruction(_), Kind::Instruction(_)) => self.labels_of(index).iter().any(starts_routine),
            (Kind::Data, Kind::Data) => self.labels_of(index).iter().any(|&label| !self.labels[label].is_minor),
            _ => true,
        }
    }

    /// The statements of each section.
    fn sections(&self, called: &Called) -> Vec<Range<usize>> {
        let mut sections = Vec::<Range<usize>>::new();
        for index in 0..self.statements.len() {
            match sections.last_mut() {
                Some(last) if !self.starts_section(index, called) => last.end = index + 1,
                _ => sections.push(index..index + 1),
            }
        }
        sections
    }

    /// Whether a statement is a `rep` or `sep` that sets a width.
    pub fn switches(&self, index: usize, axis: Axis) -> bool {
        let &[_, mask] = self.bytes_of(&self.statements[index]) else { return false };
        matches!(self.mnemonic(index), "rep" | "sep") && u16::from(mask) & axis.mask() != 0
    }

    /// The widths that a section's immediates count on before it sets them.
    pub fn header_widths(&self, section: &Range<usize>) -> String {
        let mut text = String::new();
        for axis in Axis::BOTH {
            for index in section.clone().take_while(|&index| !self.switches(index, axis)) {
                if let Kind::Instruction(form) = self.statements[index].kind
                    && form.immediate_axis() == Some(axis)
                {
                    text.extend([" ", axis.spell(form.size)]);
                    break;
                }
            }
        }
        text
    }

    /// A label in code becomes local if only its own section uses it, and nothing else may need it.
    fn label_names(&self, sections: &[Range<usize>]) -> LabelNames {
        let mut users = vec![Vec::new(); self.labels.len()];
        for (index, statement) in self.statements.iter().enumerate() {
            for label in statement.spellings[0].labels() {
                users[label].push(index);
            }
        }
        let mut names: Vec<_> = self.labels.iter().map(|label| label.global.clone()).collect();
        for section in sections.iter().filter(|section| !self.mnemonic(section.start).is_empty()) {
            let mut counts = HashMap::new();
            for &number in section.clone().flat_map(|index| self.labels_of(index)) {
                let label = &self.labels[number];
                let is_inner = !label.is_entry && !self.labels_of(section.start).contains(&number);
                let is_private = users[number].iter().all(|user| section.contains(user));
                if (is_inner || label.is_minor) && is_private {
                    let name = &label.local;
                    let count = counts.entry(name).or_insert(0);
                    *count += 1;
                    names[number] = if *count == 1 { format!(".{name}") } else { format!(".{name}__{count}") };
                }
            }
        }
        LabelNames { names, users }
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

    /// Writes the unit as its statements now stand.
    /// `import` gives the path that imports an included file, if that has a unit.
    pub fn draft(&self, declarations: &Declarations, import: &dyn Fn(&Path) -> Option<PathBuf>, lost: Lost) -> Draft {
        let called = self.called();
        let sections = self.sections(&called);
        let labels = self.label_names(&sections);
        let mut writer = Writer::new(self, declarations, Draft::new(sections.clone(), lost), &labels.names, called);
        writer.top(import);
        for section in &sections {
            writer.section(section, &self.structure(section, &labels));
        }
        writer.finish()
    }

    pub fn note_losses(&self, declarations: &mut Declarations) {
        for statement in self.statements.iter().filter(|statement| statement.is_lost) {
            declarations
                .note(statement.site, "K816 cannot give this line's bytes, so it is kept as a comment and an `#error`");
        }
        for inline in &self.inlines {
            declarations.note_inline(inline.site);
        }
    }
}
