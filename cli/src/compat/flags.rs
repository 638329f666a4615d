//! Walking through another tool's arguments, whose rules (`-Fbin`, `-dotdir`, `-L file`) no parser library follows.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use wes::Failure;

use crate::args::values::{DECIMAL, define, number};
use crate::io::{read_input, wrong_option};

pub struct Flags {
    tool: &'static str,
    rest: std::vec::IntoIter<OsString>,
}

pub enum Argument {
    /// A word that starts with `-` and is not just that.
    Flag(String),
    Plain(OsString),
}

impl Flags {
    pub fn new(tool: &'static str, arguments: &[OsString]) -> Self {
        Self { tool, rest: Vec::from(arguments).into_iter() }
    }

    pub fn into_words(self) -> Vec<OsString> {
        self.rest.collect()
    }

    /// Replaces each `@FILE` with the arguments in that file, and returns the files.
    pub fn expand_response_files(&mut self) -> Result<Vec<PathBuf>, Failure> {
        let mut files = Vec::new();
        let mut words = Vec::new();
        for word in self.rest.by_ref() {
            match word.to_str().and_then(|word| word.strip_prefix('@')) {
                Some(file) => {
                    words.extend(response_file(Path::new(file))?);
                    files.push(file.into());
                }
                None => words.push(word),
            }
        }
        self.rest = words.into_iter();
        Ok(files)
    }

    /// The word after `flag`.
    pub fn value(&mut self, flag: &str) -> Result<OsString, Failure> {
        self.rest.next().ok_or_else(|| wrong_option(format!("{flag} needs a value after it")))
    }

    /// If `flag` starts with `prefix`: what follows that or, if nothing does, the next word.
    pub fn joined_value(&mut self, flag: &str, prefix: &str) -> Result<Option<OsString>, Failure> {
        flag.strip_prefix(prefix)
            .map(|joined| if joined.is_empty() { self.value(flag) } else { Ok(joined.into()) })
            .transpose()
    }

    /// If `flag` is in a table of long and short spellings: its long one, and its value, which a short one may join.
    pub fn with_value(
        &mut self,
        flag: &str,
        table: &[(&'static str, &str)],
    ) -> Result<Option<(&'static str, OsString)>, Failure> {
        for &(long, short) in table {
            if flag == long {
                return Ok(Some((long, self.value(flag)?)));
            }
            if !short.is_empty()
                && let Some(value) = self.joined_value(flag, short)?
            {
                return Ok(Some((long, value)));
            }
        }
        Ok(None)
    }

    /// The error for a flag that wes does not have.
    pub fn refuse(&self, flag: &str) -> Failure {
        let refusal = wes::error(None, format!("`wes {}` does not support {flag}", self.tool));
        Failure::Options(refusal.help(format!("`wes {} --help` lists the flags that it has", self.tool)))
    }
}

impl Iterator for Flags {
    type Item = Argument;

    fn next(&mut self) -> Option<Argument> {
        let word = self.rest.next()?;
        let is_flag = word.len() > 1 && word.as_encoded_bytes().starts_with(b"-");
        Some(if is_flag { Argument::Flag(word.to_string_lossy().into_owned()) } else { Argument::Plain(word) })
    }
}

/// The arguments in a response file of cc65's tools: one on each line, with no quotes and no further `@FILE`.
fn response_file(path: &Path) -> Result<Vec<OsString>, Failure> {
    let file = read_input(path)?;
    let text = str::from_utf8(&file.text).map_err(|_| wrong_option(format!("{} is not UTF-8 text", path.display())))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(OsString::from).collect())
}

/// To tools that are written in C, a leading zero means octal.
fn c_radix(number: &str) -> u32 {
    if number.starts_with('0') { 8 } else { DECIMAL }
}

pub fn c_number<T: TryFrom<i64>>(flag: &str, text: Option<&str>) -> Result<Option<T>, Failure> {
    number(flag, text, c_radix(text.unwrap_or_default()))
}

/// Reads `NAME=VALUE`, or `NAME` for the value `default`.
pub fn c_define(text: &str, default: &str) -> Result<(String, i64), Failure> {
    let (name, value) = text.split_once('=').unwrap_or((text, default));
    define(&format!("{name}={value}"), c_radix(value))
}
