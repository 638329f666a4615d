//! What a build is asked to do.

use std::path::PathBuf;

use wes_link::image::Rom;

use crate::{Cc65, Style, V7, Vasm, Views, registry};

/// The options of a build. They mirror the command line, and the default is that of `wes` with no options.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A name from [`crate::cpus`], or the path of a CPU's description.
    pub arch: Option<String>,
    /// A name from [`crate::syntaxes`].
    pub syntax: Option<String>,
    /// A name from [`crate::formats`].
    pub format: Option<String>,
    pub output: Option<PathBuf>,
    /// Make one relocatable object of each source, and do not link.
    pub objects_only: bool,
    /// Read all sources as one text, whatever their syntax usually does.
    pub joins_sources: bool,
    pub include_paths: Vec<PathBuf>,
    pub library_paths: Vec<PathBuf>,
    pub defines: Vec<(String, i64)>,
    pub debug_info: bool,
    /// Where the first section goes, unless the source says.
    pub origin: Option<i64>,
    pub rom: Rom,
    pub style: Style,
    pub views: Views,
    /// For the vasm syntax.
    pub vasm: Vasm,
    /// For the ca65 syntax and for ld65 configurations.
    pub cc65: Cc65,
    /// For the PDP-11.
    pub v7: V7,
    /// For K816.
    pub k816: crate::k816::Settings,
    /// For Thumb-2 and the gas syntax.
    pub arm: crate::Arm,
    /// For linking Thumb-2 programs.
    pub ld: crate::Ld,
    /// Fail if there is a warning.
    pub deny_warnings: bool,
    /// How many errors one source may have before reading it stops; 50 by default.
    pub message_limit: Option<usize>,
}

impl Options {
    /// Whether a configuration or a script says where sections go.
    pub(crate) fn has_placement_file(&self) -> bool {
        self.cc65.config.is_some() || !self.ld.scripts.is_empty()
    }

    /// The base of a number in an option that has no prefix: 8 for a CPU whose users think in octal, otherwise 10.
    pub fn bare_number_radix(&self) -> u32 {
        let implied = || registry::find_syntax(self.syntax.as_deref()?)?.cpu;
        let cpu = self.arch.as_deref().or_else(implied).and_then(registry::find_cpu);
        if cpu.is_some_and(|(family, _)| family.radix() == 8) { 8 } else { 10 }
    }
}

/// Reads a number as options write it: `0x1f`, `$1f`, `0o37`, `0b11111`, `31.`, `32K`, or digits in `radix`.
pub fn parse_number(text: &str, radix: u32) -> Result<i64, String> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let lower = unsigned.to_ascii_lowercase().replace('_', "");
    let prefixed = [("0x", 16), ("$", 16), ("0o", 8), ("0b", 2), ("%", 2)];
    let suffixed = [("k", 1 << 10), ("m", 1 << 20), (".", 1)];
    let (digits, radix, scale) =
        (prefixed.iter().find_map(|(prefix, radix)| Some((lower.strip_prefix(prefix)?, *radix, 1))))
            .or_else(|| suffixed.iter().find_map(|(suffix, scale)| Some((lower.strip_suffix(suffix)?, 10, *scale))))
            .unwrap_or((&lower, radix, 1));
    let value =
        u64::from_str_radix(digits, radix).ok().and_then(|value| i64::try_from(value).ok()?.checked_mul(scale * sign));
    value.ok_or_else(|| match radix {
        8 => format!("`{text}` is not an octal number; write decimal as `512.` and hexadecimal as `0x200`"),
        _ => format!("`{text}` is not a number; write one such as 32768, 0x8000 or 32K"),
    })
}
