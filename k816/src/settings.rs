//! What the command line can tell the compiler.

use std::str::FromStr;

use crate::ir::{Axis, Widths};
use crate::sizes::{NARROW, WIDE};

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
        let mut widths = Widths::default();
        widths.set(Axis::M, if self.is_a16 { WIDE } else { NARROW });
        widths.set(Axis::X, if self.is_i16 { WIDE } else { NARROW });
        widths
    }
}

impl FromStr for Entry {
    type Err = String;

    /// Reads a text such as `native,a16,i8`.
    fn from_str(text: &str) -> Result<Entry, String> {
        let mut words = text.split(',').map(str::trim).peekable();
        // Takes the next word if it is one of the two, and says whether it was the second.
        let mut chooses = |default, other| words.next_if(|&word| word == default || word == other) == Some(other);
        let is_emulation = chooses("native", "emulation");
        let is_a16 = chooses("a8", "a16");
        let is_i16 = chooses("i8", "i16");
        if let Some(word) = words.next() {
            return Err(format!(
                "`{word}` does not belong here: write native or emulation, a8 or a16, \
                 and i8 or i16, in that order, as in `native,a16,i8`"
            ));
        }
        if is_emulation && (is_a16 || is_i16) {
            return Err("K816-E0162: registers have 8 bits in emulation mode; write `native` to start with 16".into());
        }
        Ok(Entry { is_emulation, is_a16, is_i16 })
    }
}
