//! The text of a unit, with the statement that each line stands for.

use std::ops::Range;

/// How a draft writes a statement that could not be converted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lost {
    AsError,
    /// As many bytes as it had, so that the rest of the unit can be compiled and compared.
    AsFiller,
}

/// What a line of a draft stands for.
#[derive(Clone, Copy)]
pub struct LineOrigin {
    pub statement: usize,
    /// The line is only the header of the section that starts at the statement.
    pub is_header: bool,
}

pub struct Draft {
    pub text: String,
    origins: Vec<Option<LineOrigin>>,
    /// The statements of each section.
    sections: Vec<Range<usize>>,
    pub lost: Lost,
}

impl Draft {
    pub fn new(sections: Vec<Range<usize>>, lost: Lost) -> Draft {
        Draft { text: String::new(), origins: Vec::new(), sections, lost }
    }

    /// Adds lines that stand for no statement.
    pub fn add(&mut self, text: &str) {
        self.add_lines(text, None);
    }

    pub fn add_statement(&mut self, text: &str, statement: usize) {
        self.add_lines(text, Some(LineOrigin { statement, is_header: false }));
    }

    pub fn add_header(&mut self, text: &str, statement: usize) {
        self.add_lines(text, Some(LineOrigin { statement, is_header: true }));
    }

    /// There is no empty line in the first text of a draft, and never one after another.
    fn add_lines(&mut self, text: &str, origin: Option<LineOrigin>) {
        let is_first = self.text.is_empty();
        for line in text.split('\n') {
            if line.is_empty() && (is_first || self.text.ends_with("\n\n")) {
                continue;
            }
            self.text.extend([line, "\n"]);
            self.origins.push(origin);
        }
    }

    /// The statements of the section that one of them is in.
    pub fn section_of(&self, statement: usize) -> Range<usize> {
        self.sections[self.sections.partition_point(|section| section.end <= statement)].clone()
    }

    /// Lines count from 1.
    pub fn origin(&self, line: u32) -> Option<LineOrigin> {
        *self.origins.get(line.checked_sub(1)? as usize)?
    }
}
