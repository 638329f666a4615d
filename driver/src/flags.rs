//! The flags of a CPU, a syntax or a format, as data from which a command line is made.

use std::path::PathBuf;

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Fallible, Place, error};

use crate::{Arch, Options};

/// The flags of one owner, which `--help` shows together.
#[derive(Clone, Copy, Debug)]
pub struct FlagGroup {
    /// Their heading in `--help`.
    pub heading: &'static str,
    /// They are applied in this order, after the flags that all targets share.
    pub flags: &'static [Flag],
    /// Refuses the owner's settings if they do not suit a build for this CPU. It is called for every build.
    pub check: fn(&Options, &Arch) -> Fallible<(), Place>,
}

impl FlagGroup {
    /// Flags that suit any build.
    pub const fn new(heading: &'static str, flags: &'static [Flag]) -> Self {
        Self { heading, flags, check: |_, _| Ok(()) }
    }
}

/// One flag. If it is given several times, it is applied each time.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    /// With its dashes: `--name`, or `-n`.
    pub name: &'static str,
    /// A letter that also stands for it.
    pub short: Option<char>,
    /// One line for `--help`.
    pub help: &'static str,
    /// What `--help` calls its value.
    pub value_name: &'static str,
    /// The only values that it takes. If there are none, it takes any.
    pub choices: &'static [&'static str],
    /// The value that it has when it is given without one. Any other must then follow an `=`.
    pub value_if_alone: Option<&'static str>,
    /// What it does.
    pub action: Action,
}

/// What a flag takes, and what it does to the options.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    /// It takes nothing.
    Switch(fn(&mut Options)),
    /// It takes a text, which it may refuse.
    Text(fn(&mut Options, &str) -> Fallible<(), Place>),
    /// It takes a path.
    Path(fn(&mut Options, PathBuf)),
}

impl Flag {
    const fn new(name: &'static str, value_name: &'static str, help: &'static str, action: Action) -> Self {
        Self { name, short: None, help, value_name, choices: &[], value_if_alone: None, action }
    }

    /// A flag with no value.
    pub const fn switch(name: &'static str, help: &'static str, apply: fn(&mut Options)) -> Self {
        Self::new(name, "", help, Action::Switch(apply))
    }

    /// A flag with a text as its value.
    pub const fn text(
        name: &'static str,
        value_name: &'static str,
        help: &'static str,
        apply: fn(&mut Options, &str) -> Fallible<(), Place>,
    ) -> Self {
        Self::new(name, value_name, help, Action::Text(apply))
    }

    /// A flag with a file as its value.
    pub const fn path(name: &'static str, help: &'static str, apply: fn(&mut Options, PathBuf)) -> Self {
        Self::new(name, "FILE", help, Action::Path(apply))
    }

    /// Sets [`Flag::short`].
    pub const fn or_short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    /// Sets [`Flag::choices`].
    pub const fn one_of(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    /// Sets [`Flag::value_if_alone`].
    pub const fn alone_means(self, value: &'static str) -> Self {
        Self { value_if_alone: Some(value), ..self }
    }
}

/// Finds an item by its name, in any case. `what` names the kind in the error, which lists the choices.
pub fn choose<'a, T>(what: &str, name: &str, items: impl IntoIterator<Item = (&'a str, T)>) -> Fallible<T, Place> {
    let mut names = Vec::new();
    for (known, item) in items {
        if known.eq_ignore_ascii_case(name) {
            return Ok(item);
        }
        names.push(known);
    }
    Err(unknown(what, name, &names))
}

/// The error for a name that is none of those `known`.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> Box<wes_core::Report> {
    error(None, format!("there is no {what} `{}`", brief(name.as_bytes())))
        .suggest(nearest(name.as_bytes(), known))
        .help(format!("choose {}", alternatives(known)))
}

/// Reads a number as options write it: `0x1f`, `$1f`, `0o37`, `0b11111`, `31.`, `32K`, or digits in `radix`.
pub fn parse_number(text: &str, radix: u32) -> Result<i64, String> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix('-').unwrap_or(text).to_ascii_lowercase().replace('_', "");
    let (digits, radix, scale) = split_number(&unsigned, radix);
    let magnitude = u64::from_str_radix(digits, radix).ok().and_then(|magnitude| i64::try_from(magnitude).ok());
    magnitude.and_then(|magnitude| magnitude.checked_mul(scale * sign)).ok_or_else(|| match radix {
        8 => format!("`{text}` is not an octal number; write decimal as `512.` and hexadecimal as `0x200`"),
        _ => format!("`{text}` is not a number; write one such as 32768, 0x8000 or 32K"),
    })
}

/// A number's digits, their radix, and what they are to be multiplied by.
fn split_number(text: &str, bare_radix: u32) -> (&str, u32, i64) {
    for (prefix, radix) in [("0x", 16), ("$", 16), ("0o", 8), ("0b", 2), ("%", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return (digits, radix, 1);
        }
    }
    for (suffix, scale) in [("k", 1 << 10), ("m", 1 << 20), (".", 1)] {
        if let Some(digits) = text.strip_suffix(suffix) {
            return (digits, 10, scale);
        }
    }
    (text, bare_radix, 1)
}
