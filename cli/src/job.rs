//! One build, from reading its inputs to writing its files. Every command line that builds ends up here.

use std::io;
use std::path::{Path, PathBuf};

use wes::{Built, Disk, Failure, Files, Level, Options, SourceFile};

use crate::console::Console;
use crate::memory::{self, MappedDisk};
use crate::output;

pub struct Job {
    /// None at all, or `-`, means standard input.
    pub inputs: Vec<PathBuf>,
    pub options: Options,
}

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
    let (path, text) = if path == Path::new("-") {
        (Path::new("<stdin>"), Disk::read_stream(io::stdin().lock(), 0))
    } else {
        (path, MappedDisk.read(path))
    };
    Ok(SourceFile {
        path: path.to_owned(),
        text: text.map_err(|cause| failed(format!("cannot read {}: {cause}", path.display())))?,
    })
}

impl Job {
    pub fn run(mut self, console: &Console) -> Result<(), Failure> {
        let built = self.build()?;
        self.write(built, console)
    }

    /// As ca65 and GNU as do, with what the source prints on standard output.
    pub fn run_as_assembler(mut self, console: &Console, hides_warnings: bool) -> Result<(), Failure> {
        let mut built = self.build()?;
        let printed = built.reports.extract_if(.., |report| report.level == Level::Note);
        output::print(printed.map(|report| report.message + "\n").collect::<String>().as_bytes())?;
        built.reports.retain(|_| !hides_warnings);
        self.write(built, console)
    }

    pub fn build(&mut self) -> Result<Built, Failure> {
        if self.inputs.is_empty() {
            self.inputs.push("-".into());
        }
        memory::prepare_for(self.inputs.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum());
        let sources = self.inputs.iter().map(|path| read_input(path)).collect::<Result<Vec<_>, _>>()?;
        wes::build(&sources, &self.options, &MappedDisk)
    }

    pub fn write(mut self, built: Built, console: &Console) -> Result<(), Failure> {
        console.report(&built.reports);
        self.inputs.extend(built.dependencies);
        output::write_all(&built.artifacts, &self.inputs)
    }
}
