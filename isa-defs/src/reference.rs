//! A table as a reference card.

use std::fmt::Write;

use crate::table::{Cycles, Spelling, Table};

/// Rows of cells as text, with each column as wide as its widest cell. A column that only its heading fills is left out.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .filter(|_| rows[1..].iter().any(|row| !row[column].is_empty()))
    };
    let widths: Vec<Option<usize>> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(&widths).filter_map(|(cell, width)| Some(format!("{cell:0$}", (*width)?)));
        let _ = writeln!(text, "{}", cells.collect::<Vec<_>>().join("  ").trim_end());
    }
    text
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
        let mut forms: Vec<_> = self.spellings_by_form(false).into_iter().zip(self.spellings_by_form(true)).collect();
        forms.retain(|(spelling, _)| mnemonic.is_none_or(|wanted| wanted == self.form(spelling).mnemonic as usize));
        forms.sort_by_key(|(spelling, _)| self.form(spelling).mnemonic);
        let has_brackets = forms.iter().any(|(plain, brackets)| self.display(plain) != self.display(brackets));
        let row = |(plain, brackets): (&Spelling, &Spelling)| {
            let form = self.form(plain);
            let cycles = match form.cycles {
                Cycles { least: 0, .. } => String::new(),
                Cycles { least, most } if most > least => format!("{least}-{most}"),
                Cycles { least, .. } => least.to_string(),
            };
            let flags =
                self.flags.iter().enumerate().filter(|(bit, _)| (form.when_set | form.when_clear) >> bit & 1 == 1);
            let flags = flags.map(|(bit, name)| {
                format!("when {}{}", if form.when_set >> bit & 1 == 1 { "" } else { "!" }, self.text(*name))
            });
            let notes = [self.text(form.title).to_owned()]
                .into_iter()
                .chain(flags)
                .chain(form.is_alias.then(|| "alias".to_owned()));
            let notes = notes.filter(|note| !note.is_empty()).collect::<Vec<_>>().join(", ");
            vec![
                self.display(plain),
                if has_brackets { self.display(brackets) } else { String::new() },
                self.encoding(plain),
                cycles,
                notes,
            ]
        };
        let heading = ["Instruction", "In the wes syntax", "Bytes", "Cycles", "Mode"].map(String::from).to_vec();
        columns(&[heading].into_iter().chain(forms.into_iter().map(row)).collect::<Vec<_>>())
    }

    /// The bytes in memory order: in hexadecimal where they are whole, else in bits. Registers are r, s, t and numbers
    /// n, m, k, in the order written.
    fn encoding(&self, spelling: &Spelling) -> String {
        let form = self.form(spelling);
        let mut bits: Vec<char> =
            (0..form.size * 8).map(|bit| if form.bits >> bit & 1 == 1 { '1' } else { '0' }).collect();
        let registers = spelling.words.of(&self.word_slots).iter().filter_map(|slot| slot.field).zip("rstuvw".chars());
        let numbers = spelling.values.of(&self.value_slots).iter();
        let numbers =
            numbers.map(|slot| (slot.field, "nmkjih".chars().nth(slot.operand.into()).unwrap_or('x'), slot.offset));
        for (field, letter, offset) in registers.map(|(field, letter)| (field, letter, 0)).chain(numbers) {
            for slice in self.fields[usize::from(field)].used_slices() {
                bits[usize::from(offset * 8 + slice.to)..][..slice.width.into()].fill(letter);
            }
        }
        let byte = |bits: &[char]| {
            let text: String = bits.iter().rev().collect();
            match u8::from_str_radix(&text, 2) {
                Ok(value) => format!("{value:02x}"),
                Err(_) if bits.iter().all(|&bit| bit == bits[0]) => text[..2].to_owned(),
                Err(_) => text,
            }
        };
        bits.chunks(8).map(byte).collect::<Vec<_>>().join(" ")
    }
}
