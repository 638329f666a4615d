//! What the command line can tell the compiler.

use std::str::FromStr;

use crate::ir::Widths;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub no_optimizer: bool,
    pub entry: Entry,
    /// Refuse what K65 lacks.
    pub strict_k65: bool,
    /// Consts that every unit sees.
    pub defines: Vec<(String, i64)>,
}

/// The state in which `main` and interrupt handlers start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub is_emulation: bool,
    pub is_a16: bool,
    pub is_i16: bool,
}

impl Entry {
    pub(crate) fn widths(self) -> Widths {
        Widths([self.is_a16, self.is_i16].map(|is_wide| 1 + u8::from(is_wide)))
    }
}

impl FromStr for Entry {
    type Err = String;

    /// Reads a text such as `native,a16,i8`.
    fn from_str(text: &str) -> Result<Entry, String> {
        let mut words = text.split(',').map(str::trim).peekable();
        let [is_emulation, is_a16, is_i16] = [["native", "emulation"], ["a8", "a16"], ["i8", "i16"]]
            .map(|choices| words.next_if(|word| choices.contains(word)) == Some(choices[1]));
        if let Some(word) = words.next() {
            return Err(format!(
                "`{word}` does not belong here: write native or emulation, a8 or a16, and i8 or i16, in that order, as in `native,a16,i8`"
            ));
        }
        if is_emulation && (is_a16 || is_i16) {
            return Err("K816-E0162: registers have 8 bits in emulation mode; write `native` to start with 16".into());
        }
        Ok(Entry { is_emulation, is_a16, is_i16 })
    }
}
