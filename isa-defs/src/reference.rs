//! A table as a reference card.

use std::fmt::Write;

use crate::table::{Cycles, FormRow, OperandStyle, Spelling, Table};

/// What stands for the bits of each register and of each number, in the order written.
const REGISTER_LETTERS: &str = "rstuvw";
const NUMBER_LETTERS: &str = "nmkjih";
/// What stands for the bits of a pseudo-instruction's formula.
const FORMULA_LETTER: char = 'x';

/// Rows of cells as text, with each column as wide as its widest cell. A column that only its heading fills is left out.
pub fn columns(rows: &[Vec<String>]) -> String {
    let Some((heading, body)) = rows.split_first() else { return String::new() };
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..heading.len() {
        if body.iter().all(|row| row[column].is_empty()) {
            continue;
        }
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for (line, row) in lines.iter_mut().zip(rows) {
            let _ = write!(line, "{:width$}  ", row[column]);
        }
    }
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

impl Table {
    /// As [`Table::reference`], for a mnemonic in any case. `None` if there is no such mnemonic.
    pub fn reference_by_name(&self, mnemonic: Option<&str>) -> Option<String> {
        let index = match mnemonic {
            Some(name) => Some(self.find_mnemonic(name.to_ascii_lowercase().as_bytes())?),
            None => None,
        };
        Some(self.reference(index))
    }

    /// Every form of one mnemonic, or of all, with its encoding.
    pub fn reference(&self, mnemonic: Option<usize>) -> String {
        let plain = self.spellings_by_form(OperandStyle::Plain);
        let mut forms: Vec<_> = plain.into_iter().zip(self.spellings_by_form(OperandStyle::Brackets)).collect();
        forms.retain(|(spelling, _)| mnemonic.is_none_or(|wanted| wanted == self.form(spelling).mnemonic as usize));
        forms.sort_by_key(|(spelling, _)| self.form(spelling).mnemonic);
        let has_brackets = forms.iter().any(|(plain, brackets)| self.display(plain) != self.display(brackets));

        let mut rows = vec![["Instruction", "In the wes syntax", "Bytes", "Cycles", "Mode"].map(String::from).to_vec()];
        for (plain, brackets) in forms {
            let form = self.form(plain);
            let in_brackets = if has_brackets { self.display(brackets) } else { String::new() };
            rows.push(vec![
                self.display(plain),
                in_brackets,
                self.encoding(plain),
                show_cycles(form.cycles),
                self.notes(form),
            ]);
        }
        columns(&rows)
    }

    /// A form's title and the conditions on it.
    fn notes(&self, form: &FormRow) -> String {
        let mut notes = Vec::new();
        if !form.title.is_empty() {
            notes.push(self.text(form.title).to_owned());
        }
        for (bit, &name) in self.flags.iter().enumerate() {
            if form.when.set & 1 << bit != 0 {
                notes.push(format!("when {}", self.text(name)));
            } else if form.when.clear & 1 << bit != 0 {
                notes.push(format!("when !{}", self.text(name)));
            }
        }
        if form.is_alias {
            notes.push("alias".to_owned());
        }
        notes.join(", ")
    }

    /// The bytes in memory order, with letters for the bits of operands.
    fn encoding(&self, spelling: &Spelling) -> String {
        let form = self.form(spelling);
        let mut bits: Vec<char> =
            (0..form.size * 8).map(|bit| if form.bits >> bit & 1 == 1 { '1' } else { '0' }).collect();
        let mut mark = |field: u16, offset: u8, letter: char| {
            for slice in self.field(field).used_slices() {
                bits[usize::from(offset * 8 + slice.to)..][..slice.width.into()].fill(letter);
            }
        };
        let registers = spelling.words.of(&self.word_slots).iter().filter_map(|slot| slot.field);
        for (field, letter) in registers.zip(REGISTER_LETTERS.chars()) {
            mark(field, 0, letter);
        }
        for slot in spelling.values.of(&self.value_slots) {
            mark(slot.field, slot.offset, NUMBER_LETTERS.chars().nth(slot.operand.into()).unwrap_or(FORMULA_LETTER));
        }
        bits.chunks(8).map(show_byte).collect::<Vec<_>>().join(" ")
    }
}

fn show_cycles(cycles: Cycles) -> String {
    match cycles {
        Cycles { least: 0, .. } => String::new(),
        Cycles { least, most } if most > least => format!("{least}-{most}"),
        Cycles { least, .. } => least.to_string(),
    }
}

/// `a9` for a fixed byte, `nn` for one of an operand alone, and `0100rrss` for a mixed one. `bits` has the lowest first.
fn show_byte(bits: &[char]) -> String {
    let text: String = bits.iter().rev().collect();
    match u8::from_str_radix(&text, 2) {
        Ok(value) => format!("{value:02x}"),
        Err(_) if bits.iter().all(|&bit| bit == bits[0]) => text[..2].to_owned(),
        Err(_) => text,
    }
}
