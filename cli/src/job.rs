//! One build, from reading its inputs to writing its outputs.

use std::path::{Path, PathBuf};

use wes::cortex_m::Ld;
use wes::{Built, Failure, Level, Options, Registry};

use crate::environment;
use crate::io::console::Console;
use crate::io::memory::{self, MappedDisk};
use crate::io::{STREAM, output, read_input};

/// The endings by which a file is taken for someone's source.
const SOURCE_EXTENSIONS: [&str; 7] = ["s", "asm", "a65", "s65", "k816", "kk", "k65"];

/// What every command works with.
pub struct App<'a> {
    pub registry: &'a Registry,
    pub console: Console,
}

/// Whether warnings reach the user.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Warnings {
    #[default]
    Shown,
    Hidden,
}

pub struct Job {
    /// None means standard input.
    pub inputs: Vec<PathBuf>,
    /// The files that the command line was read from. No output may replace them.
    pub response_files: Vec<PathBuf>,
    pub options: Options,
    pub warnings: Warnings,
}

impl Job {
    /// A job with no inputs yet. This adds what the environment says to the options.
    pub fn new(mut options: Options) -> Self {
        environment::apply(&mut options);
        Self { inputs: Vec::new(), response_files: Vec::new(), options, warnings: Warnings::Shown }
    }

    pub fn run(mut self, app: &App) -> Result<(), Failure> {
        let built = self.build(app)?;
        self.write(built, app)
    }

    /// As ca65 and GNU as do, with what the source prints on standard output.
    pub fn run_as_assembler(mut self, app: &App) -> Result<(), Failure> {
        let mut built = self.build(app)?;
        let printed = built.reports.extract_if(.., |report| report.level == Level::Note);
        output::print(printed.map(|report| report.message + "\n").collect::<String>().as_bytes())?;
        self.write(built, app)
    }

    pub fn build(&mut self, app: &App) -> Result<Built, Failure> {
        if self.inputs.is_empty() {
            refuse_source_as_output(&self.options)?;
            self.inputs.push(STREAM.into());
        }
        memory::prepare_for_files(&self.inputs);
        let sources = self.inputs.iter().map(|path| read_input(path)).collect::<Result<Vec<_>, _>>()?;
        app.registry.build(&sources, &self.options, &MappedDisk).map_err(|failure| self.salvage(failure))
    }

    /// Writes the accounts of a link that has failed.
    pub fn salvage(&self, failure: Failure) -> Failure {
        let Failure::Link(mut reports, accounts) = failure else { return failure };
        let inputs = [&self.inputs[..], &accounts.dependencies, &self.response_files].concat();
        if let Err(unwritten) = output::write_all(&accounts.artifacts, &inputs) {
            reports.extend_from_slice(unwritten.reports());
        }
        Failure::Input(reports)
    }

    pub fn write(mut self, mut built: Built, app: &App) -> Result<(), Failure> {
        if self.warnings == Warnings::Hidden {
            built.reports.retain(|report| report.level != Level::Warning);
        }
        app.console.report(&built.reports);
        // Each build takes the import library of the last, and may replace it.
        let ld = self.options.settings.get::<Ld>();
        let is_replaced = |file: &PathBuf| {
            [&ld.arm.earlier_gateways, &ld.import_library].iter().all(|named| named.as_ref() == Some(file))
        };
        self.inputs.extend(built.dependencies.into_iter().filter(|file| !is_replaced(file)));
        self.inputs.extend(self.response_files);
        output::write_all(&built.artifacts, &self.inputs)
    }
}

/// For a command that names no input. In `wes -l rom.s`, the flag has taken the source for the file to write.
fn refuse_source_as_output(options: &Options) -> Result<(), Failure> {
    let is_source = |path: &&PathBuf| has_source_extension(path) && path.is_file();
    let views = &options.views;
    let Some(source) = [&options.output, &views.listing, &views.map].into_iter().flatten().find(is_source) else {
        return Ok(());
    };
    let refusal = wes::error(None, format!("no source is named, and {} would be overwritten", source.display()));
    let help = "put the output's name between the flag and the source; to read standard input, add `-`";
    Err(Failure::Options(refusal.help(help)))
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| SOURCE_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}
