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

/// How a response file holds its arguments.
#[derive(Clone, Copy)]
pub enum ResponseStyle {
    /// As for cc65's tools: one on each line, with no quotes and no further `@FILE`.
    Lines,
    /// As for GNU's: between blanks, with quotes and backslashes.
    Words,
}

const MOST_RESPONSE_FILES: usize = 1000;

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
    pub fn expand_response_files(&mut self, style: ResponseStyle) -> Result<Vec<PathBuf>, Failure> {
        let mut files = Vec::new();
        let mut words = Vec::new();
        // The next word is the last.
        let mut pending: Vec<OsString> = self.rest.by_ref().rev().collect();
        while let Some(word) = pending.pop() {
            let Some(file) = word.to_str().and_then(|word| word.strip_prefix('@')).map(PathBuf::from) else {
                words.push(word);
                continue;
            };
            if files.len() == MOST_RESPONSE_FILES {
                return Err(wrong_option(format!(
                    "{} names itself, or there are over {MOST_RESPONSE_FILES} @FILEs",
                    file.display()
                )));
            }
            let arguments = response_file(&file, style)?;
            match style {
                ResponseStyle::Lines => words.extend(arguments),
                ResponseStyle::Words => pending.extend(arguments.into_iter().rev()),
            }
            files.push(file);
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

fn response_file(path: &Path, style: ResponseStyle) -> Result<Vec<OsString>, Failure> {
    let file = read_input(path)?;
    let text = str::from_utf8(&file.text).map_err(|_| wrong_option(format!("{} is not UTF-8 text", path.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(match style {
        ResponseStyle::Lines => {
            text.lines().map(str::trim).filter(|line| !line.is_empty()).map(OsString::from).collect()
        }
        ResponseStyle::Words => quoted_words(text),
    })
}

/// Unlike a shell, GNU's tools take a backslash as an escape within either kind of quotes, and have no comments.
fn quoted_words(text: &str) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character.is_ascii_whitespace() && quote.is_none() {
            words.extend(word.take().map(OsString::from));
            continue;
        }
        let word = word.get_or_insert_default();
        match (character, quote) {
            ('\\', _) => word.extend(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ => word.push(character),
        }
    }
    words.extend(word.map(OsString::from));
    words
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
