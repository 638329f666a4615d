//! Walking through another tool's arguments, whose rules (`-Fbin`, `-dotdir`, `-L file`) no parser library follows.

use std::ffi::OsString;
use std::path::Path;

use wes::Failure;

use crate::job::wrong_option;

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

    /// Replaces each `@FILE` with the words that `read` finds in that file.
    pub fn expand(&mut self, read: fn(&Path) -> Result<Vec<OsString>, Failure>) -> Result<(), Failure> {
        let mut words = Vec::new();
        for word in self.rest.by_ref() {
            match word.to_str().and_then(|word| word.strip_prefix('@')) {
                Some(file) => words.extend(read(Path::new(file))?),
                None => words.push(word),
            }
        }
        self.rest = words.into_iter();
        Ok(())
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
