//! Files and streams.

pub mod console;
pub mod memory;
pub mod output;

use std::io;
use std::path::Path;

use wes::{Disk, Failure, Files, SourceFile};

use self::memory::MappedDisk;

/// The name that stands for standard input or standard output.
pub const STREAM: &str = "-";

/// A failure that exits with status 2.
pub fn wrong_option(message: impl Into<String>) -> Failure {
    Failure::Options(wes::error(None, message))
}

/// A failure that exits with status 1.
pub fn failed(message: impl Into<String>) -> Failure {
    Failure::Input(vec![*wes::error(None, message)])
}

/// Reads a file that the command line names, or standard input for `-`.
pub fn read_input(path: &Path) -> Result<SourceFile, Failure> {
    let (path, text) = if path == Path::new(STREAM) {
        (Path::new("<stdin>"), Disk::read_stream(io::stdin().lock(), 0))
    } else {
        (path, MappedDisk.read(path))
    };
    Ok(SourceFile {
        path: path.to_owned(),
        text: text.map_err(|cause| failed(format!("cannot read {}: {cause}", path.display())))?,
    })
}
