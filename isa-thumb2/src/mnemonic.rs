//! Splitting a mnemonic into its entry in the table, its condition and its width.

use wes_core::text::{alternatives, brief};
use wes_core::{Diagnostic, Mnemonic, Span, error};

use crate::table::{ENTRIES, Entry, Features, NARROW, WIDE, stems};

pub const CONDITIONS: [&str; 15] =
    ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al"];
pub const ALWAYS: u8 = 14;

#[derive(Clone, Copy, Debug)]
pub struct ParsedMnemonic {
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
        Entry::find(&[base, types].concat()).filter(|entry| entry.stem == entry.mnemonic).map(|entry| entry.mnemonic)
    };
    find(types).or_else(|| match types {
        ".f" => entry(base, ".f32"),
        ".i8" | ".s8" | ".u8" => find(".8"),
        ".f16" | ".i16" | ".s16" | ".u16" => find(".16"),
        ".f32" | ".i32" | ".s32" | ".u32" => find(".32"),
        ".f64" | ".i64" | ".s64" | ".u64" => find(".64"),
        ".f16.f16" | ".f32.f32" | ".f32.f32.f32" | ".f64.f64" | ".f64.f64.f64" => find(&types[..4]),
        _ => None,
    })
}

impl ParsedMnemonic {
    pub fn parse(name: &[u8]) -> Option<ParsedMnemonic> {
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
        if let Some(entry) = entry(base, types) {
            return Some(ParsedMnemonic { entry, condition: ALWAYS, width });
        }
        let with_condition_at = |at: usize| {
            let condition = condition(base.get(at..at + 2)?)?;
            let entry = entry(&[&base[..at], &base[at + 2..]].concat(), types)?;
            Some(ParsedMnemonic { entry, condition, width })
        };
        // Before unified syntax the condition came after the third letter, as in `ldreqb`, or before the `s` of `umulleqs`.
        let before_s = || if base.ends_with('s') { with_condition_at(5) } else { None };
        with_condition_at(base.len().checked_sub(2)?).or_else(|| with_condition_at(3)).or_else(before_s)
    }

    #[inline]
    pub fn entry(self) -> &'static Entry {
        &ENTRIES[usize::from(self.entry)]
    }

    /// The entry goes into the low half. The high half has the condition in its low byte, and the width above.
    pub fn pack(self) -> Mnemonic {
        Mnemonic(u32::from(self.entry) | (self.width | Features::from(self.condition)) << 16)
    }

    #[inline]
    pub fn unpack(Mnemonic(packed): Mnemonic) -> ParsedMnemonic {
        let high = packed >> 16;
        ParsedMnemonic { entry: packed as u16, condition: high as u8, width: high & (NARROW | WIDE) }
    }
}

/// Instructions that only A32 or the A and R profiles have.
const A32: &str = "rsc rscs swp swpb ldmib ldmda stmib stmda ldmfa ldmed stmfa stmed srs srsdb srsia rfe rfeia rfedb \
                   setend bxj smc hvc eret cps ldrexd strexd ldaexd stlexd pldw adrl";
/// Those of Helium, and of the extension for custom datapaths, that have no data type.
const UNTYPED_VECTOR: &str =
    "vpst vpstt vpste vpsttt vpstte vpstet vpstee vpnot vpsel vand vbic veor vorn vorr vmvn vshlc";
const CUSTOM_DATAPATH: &str =
    "cx1 cx1a cx1d cx1da cx2 cx2a cx2d cx2da cx3 cx3a cx3d cx3da vcx1 vcx1a vcx2 vcx2a vcx3 vcx3a";

pub const HELIUM_HELP: &str = "give its encoding with `.inst`, or assemble this file with GNU as; wes links the object";
/// gcc vectorises loops from -O2 on.
pub const VECTORISER_HELP: &str = "if gcc has made it from plain C, compile with -fno-tree-vectorize";

/// The error for a name that is an instruction of some other Arm core, or that has a wrong data type.
pub fn explain_missing(written: &[u8], span: Span) -> Option<Box<Diagnostic>> {
    let base = str::from_utf8(written.split(|&byte| byte == b'.').next()?).ok()?;
    let is_in = |list: &str| list.split(' ').any(|known| known == base);
    let name = brief(written);
    if is_in(A32) {
        let message = format!("`{name}` exists only in A32 or on A- and R-profile cores, which wes does not assemble");
        return Some(error(span, message).help("Cortex-M has no such instruction; check which core the source is for"));
    }
    let has_base = |known: &&str| known.split_once('.').is_some_and(|(own, _)| own == base);
    let typed: Vec<_> = stems().map(Entry::name).filter(has_base).collect();
    if !typed.is_empty() {
        let message = format!("`{name}` lacks its data type, or has one that only Helium (MVE) or Neon takes");
        let choices = alternatives(typed.iter().map(|known| format!("`{known}`")));
        let refusal = error(span, message).help(format!("choose {choices}"));
        return Some(if name.contains('.') { refusal.help(VECTORISER_HELP) } else { refusal });
    }
    let is_vector = base.starts_with('v') && base.len() < written.len();
    let family = if is_in(CUSTOM_DATAPATH) {
        "the extension for custom datapaths (CDE)"
    } else if is_in(UNTYPED_VECTOR) || is_vector {
        "Helium (MVE) or Neon"
    } else {
        return None;
    };
    let message = format!("`{name}` is no scalar instruction; wes does not assemble those of {family}");
    let refusal = error(span, message).help(HELIUM_HELP);
    Some(if is_in(CUSTOM_DATAPATH) { refusal } else { refusal.help(VECTORISER_HELP) })
}
