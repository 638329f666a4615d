//! An output format, as the registry knows it.

use wes_core::{Fallible, Place};
use wes_link::image::formats::Format as ImageFormat;
use wes_link::linker::Program;

use crate::{FlagGroup, Options};

/// A kind of file that a linked program can be written as.
#[derive(Clone, Copy)]
pub struct Format {
    /// What `-f` calls it. Two families may each have a format of one name.
    pub name: &'static str,
    /// One line for `--help`.
    pub description: &'static str,
    /// It may be shown on a terminal.
    pub is_text: bool,
    /// The output file if none is named; `None` for standard output.
    pub default_output: Option<&'static str>,
    /// The [`crate::Family::name`] of the only CPUs that it is for, if it is not for all.
    pub family: Option<&'static str>,
    /// Its own flags.
    pub flags: &'static [FlagGroup],
    /// Makes its bytes.
    pub writer: Writer,
}

/// What a format is made from.
#[derive(Clone, Copy)]
pub enum Writer {
    /// Only addresses and bytes. The ROM options apply, and there is a file for each chip.
    Image(&'static ImageFormat),
    /// The whole program, with its sections and symbols.
    Program(fn(&mut Program, &Options) -> Fallible<Vec<u8>, Place>),
}

impl Format {
    /// A format that needs only the image.
    pub const fn of_image(format: &'static ImageFormat) -> Self {
        Self { is_text: format.is_text, ..Self::new(format.name, format.description, Writer::Image(format)) }
    }

    /// A binary format for every CPU, which goes to standard output and has no flags.
    pub const fn new(name: &'static str, description: &'static str, writer: Writer) -> Self {
        Self { name, description, is_text: false, default_output: None, family: None, flags: &[], writer }
    }
}
