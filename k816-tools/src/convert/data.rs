//! Spelling data and alignment in K816.

use wes_core::{Fixup, RangeRule};

use super::declarations::Declarations;
use super::expressions::Role;
use super::module::Module;
use super::operands::little_endian;
use super::snippet::Snippet;
use super::text::Word;

const VALUES_PER_LINE: usize = 16;
/// K816 has no keyword for a value of this many bytes, so it becomes two words.
const DWORD_BYTES: usize = 4;

/// The entries for one line of data.
#[derive(Default)]
struct Entries {
    text: Snippet,
    count: usize,
    /// The size of the last entry. One of the same size needs no keyword.
    size: usize,
}

impl Entries {
    fn append(&mut self, text: Snippet, size: usize) {
        self.text.0.extend(text.0);
        self.count += 1;
        self.size = size;
    }

    fn add(&mut self, mut value: Snippet, size: usize) {
        if size == DWORD_BYTES {
            value = value.clone().wrapped("word &&(", ") (").then(value.wrapped("", " >> 16)"));
        }
        let keyword = match size {
            _ if size == self.size => "",
            1 => "byte ",
            2 => "word ",
            3 => "far ",
            _ => "",
        };
        let gap = match self.count {
            0 => "",
            count if count % VALUES_PER_LINE == 0 => "\n",
            _ => " ",
        };
        self.append(value.wrapped(&format!("{gap}{keyword}"), ""), size);
    }

    fn add_high_byte_first(&mut self, value: Snippet) {
        let gap = if self.count == 0 { "" } else { " " };
        let high = value.clone().wrapped(&format!("{gap}byte &>("), ")");
        let low = value.wrapped(" &<(", ")");
        self.append(high.then(low), 1);
    }
}

impl Module<'_> {
    pub fn data(&mut self, index: usize, declarations: &mut Declarations) -> Option<Vec<Snippet>> {
        let plain = self.plain_data(index, declarations)?;
        let statement = &self.statements[index];
        // K816's padding has no fill value, so this one's is data, and the `align` after it adds none.
        if statement.line.directive() == "align" {
            return Some(vec![plain.wrapped("", "\n").then(self.plain_alignment(index))]);
        }
        let mut spellings = Vec::new();
        if self.relocations(statement.section, &statement.bytes).is_empty() {
            spellings.extend(self.written_data(index));
        }
        spellings.push(plain);
        Some(spellings)
    }

    /// As in `.dbyt`.
    fn is_high_byte_first(&self, fixup: &Fixup) -> bool {
        let field = &self.object.fields[fixup.field];
        let mut bytes = [0; 2];
        field.size == 2 && field.write(0x0100, RangeRule::Truncate, &mut bytes).is_ok() && bytes == [1, 0]
    }

    /// The entries for the bytes of a line, from the object alone.
    fn plain_data(&mut self, index: usize, declarations: &mut Declarations) -> Option<Snippet> {
        let statement = &self.statements[index];
        let start = statement.bytes.start as usize;
        let bytes = self.bytes_of(statement);
        let mut relocations = self.relocations(statement.section, &statement.bytes).iter().peekable();
        let number_size = match &*statement.line.directive() {
            "word" | "addr" if bytes.len().is_multiple_of(2) => 2,
            "faraddr" if bytes.len().is_multiple_of(3) => 3,
            _ => 1,
        };
        let mut entries = Entries::default();
        let mut at = 0;
        while at < bytes.len() {
            match relocations.next_if(|fixup| fixup.offset as usize <= start + at) {
                Some(fixup) if self.is_high_byte_first(fixup) => {
                    entries.add_high_byte_first(self.formula(fixup.expr, Role::Value, declarations)?.grouped());
                    at += 2;
                }
                Some(fixup) => {
                    let size = usize::from(self.object.fields[fixup.field].bits / 8);
                    entries.add(self.relocated_value(fixup, declarations)?.grouped(), size);
                    at += size.max(1);
                }
                None => {
                    let number = little_endian(bytes.get(at..at + number_size)?);
                    let digits = 2 * number_size;
                    entries.add(Snippet::of(format!("${number:0digits$X}")), number_size);
                    at += number_size;
                }
            }
        }
        Some(entries.text)
    }

    /// The entries for a line of data, in its own words.
    fn written_data(&self, index: usize) -> Option<Snippet> {
        let line = &self.statements[index].line;
        let (keyword, terminator) = match &*line.directive() {
            "byte" | "byt" => ("byte", ""),
            "asciiz" => ("byte", " 0"),
            "word" | "addr" => ("word", ""),
            "faraddr" => ("far", ""),
            _ => return None,
        };
        let mut entries = Vec::new();
        for words in line.words[1..].split(Word::is_comma) {
            entries.push(self.written_entry(words)?);
        }
        Some(Snippet::of(format!("{keyword} {}{terminator}", entries.join(" "))))
    }

    fn written_entry(&self, words: &[Word]) -> Option<String> {
        match words {
            [string] if string.text.starts_with('"') && string.text.is_ascii() => {
                Some(string.text.replace('\\', "\\\\"))
            }
            [_] => Some(self.written(words)?.text),
            _ => Some(format!("({})", self.written(words)?.text)),
        }
    }

    pub fn alignment(&self, index: usize) -> Vec<Snippet> {
        let mut spellings = Vec::new();
        if let Some(boundary) = self.written(&self.statements[index].line.words[1..]) {
            spellings.push(Snippet::of(format!("align ({})", boundary.text)));
        }
        spellings.push(self.plain_alignment(index));
        spellings
    }

    /// An `align` that gives the padding of an `.align`, from the object alone.
    fn plain_alignment(&self, index: usize) -> Snippet {
        let statement = &self.statements[index];
        let of_section = self.object.sections[statement.section].header.align;
        // The largest power of two that divides both.
        let boundary = 1u32 << (statement.bytes.end | of_section).trailing_zeros();
        Snippet::of(format!("align {boundary}"))
    }
}
