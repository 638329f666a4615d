//! Splitting a mnemonic into its entry in the table, its condition and its width.

use wes_core::Mnemonic;

use crate::data::{ENTRIES, text};
use crate::table::{Entry, Features, NARROW, WIDE};

pub const CONDITIONS: [&str; 15] =
    ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al"];
pub const ALWAYS: u8 = 14;

#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    entry: u16,
    pub condition: u8,
    /// [`NARROW`] for `.n`, [`WIDE`] for `.w`, or 0.
    pub width: Features,
}

fn condition(name: &str) -> Option<u8> {
    let name = match name {
        "hs" => "cs",
        "lo" | "ul" => "cc",
        _ => name,
    };
    CONDITIONS.iter().position(|known| *known == name).map(|code| code as u8)
}

/// Finds a mnemonic by its exact data types, or else by their size alone.
fn entry(base: &str, types: &str) -> Option<u16> {
    // Spellings from before unified syntax.
    let base = match base {
        "cmps" | "cmns" | "tsts" | "teqs" => &base[..3],
        "ldsb" => "ldrsb",
        "ldsh" => "ldrsh",
        _ => base,
    };
    let find = |types: &str| {
        let name = [base, types].concat();
        ENTRIES.binary_search_by(|entry| text(entry.text).cmp(&name)).ok().map(|index| index as u16)
    };
    find(types).or_else(|| match types {
        ".f" => entry(base, ".f32"),
        ".f32" | ".i32" | ".s32" | ".u32" => find(".32"),
        ".f64" | ".i64" | ".s64" | ".u64" => find(".64"),
        ".f32.f32" | ".f32.f32.f32" | ".f64.f64" | ".f64.f64.f64" => find(&types[..4]),
        _ => None,
    })
}

impl Spelling {
    pub fn parse(name: &[u8]) -> Option<Spelling> {
        let name = str::from_utf8(name).ok().filter(|name| name.is_ascii())?;
        let (base, suffixes) = name.split_at(name.find('.').unwrap_or(name.len()));
        let without = |suffix: &str| {
            let before_types = suffixes.strip_prefix(suffix).filter(|rest| rest.starts_with('.'));
            before_types.or(suffixes.strip_suffix(suffix))
        };
        let (width, types) = match (without(".n"), without(".w")) {
            (Some(types), _) => (NARROW, types),
            (_, Some(types)) => (WIDE, types),
            _ => (0, suffixes),
        };
        let with_condition_at = |at: usize| {
            let condition = condition(base.get(at..at + 2)?)?;
            Some((entry(&[&base[..at], &base[at + 2..]].concat(), types)?, condition))
        };
        // Before unified syntax the condition came after the third letter: `ldreqb`, `addnes`.
        let (entry, condition) = (entry(base, types).map(|entry| (entry, ALWAYS)))
            .or_else(|| with_condition_at(base.len().checked_sub(2)?))
            .or_else(|| with_condition_at(3))
            .or_else(|| with_condition_at(5).filter(|_| base.ends_with('s')))?;
        Some(Spelling { entry, condition, width })
    }

    #[inline]
    pub fn entry(self) -> &'static Entry {
        &ENTRIES[usize::from(self.entry)]
    }

    pub fn pack(self) -> Mnemonic {
        Mnemonic(u32::from(self.entry) | u32::from(self.width | Features::from(self.condition)) << 16)
    }

    #[inline]
    pub fn unpack(Mnemonic(packed): Mnemonic) -> Spelling {
        let high = (packed >> 16) as Features;
        Spelling { entry: packed as u16, condition: high as u8, width: high & (NARROW | WIDE) }
    }
}
