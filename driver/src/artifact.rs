//! What a build makes.

use std::path::{Path, PathBuf};

use wes_core::Report;

/// What a successful build made.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// The main output comes first.
    pub artifacts: Vec<Artifact>,
    /// Warnings, and what the source printed.
    pub reports: Vec<Report>,
    /// Every file that was read besides the inputs.
    pub dependencies: Vec<PathBuf>,
}

/// The contents of a file that a build made. Writing it is up to the caller.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// Where it is to go.
    pub destination: Destination,
    /// Its contents.
    pub bytes: Vec<u8>,
    /// It may be shown on a terminal.
    pub is_text: bool,
}

impl Artifact {
    /// An artifact that is text.
    pub fn text(destination: Destination, bytes: impl Into<Vec<u8>>) -> Self {
        Self { destination, bytes: bytes.into(), is_text: true }
    }

    /// An artifact that is not text.
    pub fn binary(destination: Destination, bytes: Vec<u8>) -> Self {
        Self { destination, bytes, is_text: false }
    }
}

/// Where an artifact is to go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To a file.
    File(PathBuf),
    /// To standard output.
    StandardOutput,
    /// To standard error.
    StandardError,
}

impl Destination {
    /// `-` and no path at all mean standard output.
    pub fn of(path: Option<&Path>) -> Destination {
        match path {
            Some(path) if path != Path::new("-") => Destination::File(path.into()),
            _ => Destination::StandardOutput,
        }
    }

    /// The file's path, if it is a file.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Destination::File(path) => Some(path),
            _ => None,
        }
    }
}
