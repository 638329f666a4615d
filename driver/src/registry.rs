//! The CPUs, syntaxes and formats that wes has.

use std::path::Path;

use wes_core::Syntax;
use wes_link::image::formats::FORMATS;

use crate::Options;
use crate::families;
use crate::family::{CpuEntry, Family};

pub const DEFAULT_CPU: &str = "w65c02s";

pub static FAMILIES: &[&dyn Family] =
    &[&families::sap1::Sap1, &families::mos::Mos, &families::pdp11::Pdp11, &families::thumb2::Thumb2];

/// The syntaxes that work with any CPU whose operands a table describes. The first is the default.
pub const TABLE_SYNTAXES: &[&str] = &["wes", "vasm", "ca65"];

pub struct SyntaxEntry {
    pub name: &'static str,
    pub description: &'static str,
    /// The only CPU that it is for, if there is just one.
    pub cpu: Option<&'static str>,
    /// File name extensions that no other syntax uses.
    pub extensions: &'static [&'static str],
    /// Several files are one text, rather than units that are linked.
    pub joins_files: bool,
    pub make: fn(&Options) -> Box<dyn Syntax>,
}

pub static SYNTAXES: &[SyntaxEntry] = &[
    // The order is that of `--help`.
    SyntaxEntry {
        name: "wes",
        description: "wes's own, with `[address]` for memory",
        cpu: None,
        extensions: &[],
        joins_files: false,
        make: |_| Box::new(wes_syntax::wes::Wes),
    },
    SyntaxEntry {
        name: "vasm",
        description: "vasm's oldstyle, as in Ben Eater's 6502 videos",
        cpu: None,
        extensions: &[],
        joins_files: false,
        make: crate::vasm::syntax,
    },
    SyntaxEntry {
        name: "ca65",
        description: "that of ca65, the assembler of cc65",
        cpu: None,
        extensions: &[],
        joins_files: false,
        make: families::mos::syntax,
    },
    SyntaxEntry {
        name: "v7",
        description: "Unix v7's `as`, for the PDP-11",
        cpu: Some("pdp11"),
        extensions: &[],
        joins_files: true,
        make: families::pdp11::syntax,
    },
    SyntaxEntry {
        name: "gas",
        description: "that of GNU as, for Thumb-2",
        cpu: Some("thumb2"),
        extensions: &[],
        joins_files: false,
        make: families::thumb2::syntax,
    },
    SyntaxEntry {
        name: "k816",
        description: "K816, the high-level assembler for the 65816",
        cpu: Some("65816"),
        extensions: &["k816", "kk", "k65"],
        joins_files: false,
        make: crate::k816::syntax,
    },
];

pub fn find_cpu(name: &str) -> Option<(&'static dyn Family, CpuEntry)> {
    FAMILIES
        .iter()
        .find_map(|&family| Some((family, family.cpus().into_iter().find(|cpu| cpu.name.eq_ignore_ascii_case(name))?)))
}

pub fn find_syntax(name: &str) -> Option<&'static SyntaxEntry> {
    SYNTAXES.iter().find(|syntax| syntax.name == name)
}

pub fn syntax_of_extension(path: &Path) -> Option<&'static SyntaxEntry> {
    SYNTAXES
        .iter()
        .find(|syntax| syntax.extensions.iter().any(|&extension| path.extension() == Some(extension.as_ref())))
}

/// The built-in CPUs.
pub fn cpus() -> Vec<CpuEntry> {
    FAMILIES.iter().flat_map(|family| family.cpus()).collect()
}

/// The name and description of each syntax.
pub fn syntaxes() -> Vec<(&'static str, &'static str)> {
    SYNTAXES.iter().map(|syntax| (syntax.name, syntax.description)).collect()
}

/// The name and description of each output format. Not every CPU has every format.
pub fn formats() -> Vec<(&'static str, &'static str)> {
    let mut formats: Vec<_> = FORMATS.iter().map(|format| (format.name, format.description)).collect();
    for format in FAMILIES.iter().flat_map(|family| family.formats()) {
        if formats.iter().all(|(name, _)| *name != format.name) {
            formats.push((format.name, format.description));
        }
    }
    formats
}
