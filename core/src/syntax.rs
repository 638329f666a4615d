//! The contract between the driver and a syntax.

use std::path::PathBuf;

use crate::outline::Outline;
use crate::{Encoder, Files, Object, Report, Text};

/// An input, which has been read.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// For messages, and to find the files that it includes.
    pub path: PathBuf,
    /// Its bytes, in no particular encoding.
    pub text: Text,
}

/// Everything that goes into one object.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// Read one after another, as one text.
    pub sources: &'a [SourceFile],
    /// Where included files come from.
    pub files: &'a dyn Files,
    /// The folders in which those are looked for.
    pub include_paths: &'a [PathBuf],
    /// Symbols from the command line.
    pub defines: &'a [(String, i64)],
    /// Makes the encoder for another CPU, by its name on the command line.
    pub cpus: &'a (dyn Fn(&str) -> Option<Box<dyn Encoder>> + Sync),
    /// Where the unit's first section will be placed, if that is known before linking.
    pub origin: Option<i64>,
    /// No other unit's sections will come between this one's.
    pub is_whole_program: bool,
    /// Keep [`Object::lines`].
    pub record_lines: bool,
    /// Add debug information to the object.
    pub debug_info: bool,
    /// Reading stops after this many errors.
    pub message_limit: usize,
}

/// What came of a unit.
pub struct Assembled {
    /// After errors it is incomplete.
    pub object: Object,
    /// In reading order.
    pub reports: Vec<Report>,
    /// Every statement was understood, so sizes and addresses are right even if some values were not.
    pub is_laid_out: bool,
    /// No error came before the end of the source. Names may still be undefined.
    pub parses: bool,
}

/// A source language. It owns lexing, macros, conditionals, scopes, operator precedence and its size policy.
pub trait Syntax: Sync {
    /// Reads a unit, and hands each of its instructions to `encoder`.
    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled;

    /// Divides one file into pieces for an editor, whatever state it is in. By default it finds only the lines.
    fn outline(&self, text: &[u8], _encoder: &dyn Encoder) -> Outline {
        Outline::of_lines(text)
    }

    /// One file, which parses, with its white space put in order. By default the text stays as it is.
    fn format(&self, text: &[u8], _encoder: &dyn Encoder) -> Vec<u8> {
        text.to_vec()
    }

    /// Its own words, for completion.
    fn directives(&self) -> Vec<String> {
        Vec::new()
    }
}
