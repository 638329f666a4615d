//! The subcommands for editing source: `fmt` and `lsp`.

use std::env;
use std::path::Path;

use clap::{Args, Parser};
use wes::editor::Workspace;
use wes::{Artifact, Destination, Disk, Failure};
use wes_lsp::Setup;

use crate::arguments::Build;
use crate::job::{Job, failed, read_input, wrong_option};
use crate::output;

#[derive(Args)]
pub struct Fmt {
    /// Write nothing, and fail if a file would change
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    build: Build,
}

#[derive(Args)]
pub struct Lsp {
    /// The options that the sources are built with, and the program's inputs if there are several
    #[arg(value_name = "BUILD OPTIONS AND FILES", allow_hyphen_values = true, trailing_var_arg = true)]
    pub words: Vec<String>,
}

/// The command line of a build. It is read in a second step, because an editor's settings are added to it.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct BuildLine {
    #[command(flatten)]
    build: Build,
    /// Some editors add this to every server's command line.
    #[arg(long)]
    stdio: bool,
}

fn setup(words: &[String]) -> Result<Setup, Failure> {
    let line = BuildLine::try_parse_from(words).map_err(|wrong| {
        let message = wrong.to_string();
        wrong_option(message.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    line.build.job().map(|job| Setup { options: job.options, units: job.inputs })
}

impl Lsp {
    pub fn run(self) -> Result<(), Failure> {
        setup(&self.words)?;
        let with =
            |more: &[String]| setup(&[&self.words, more].concat()).map_err(|wrong| wrong.reports()[0].message.clone());
        wes_lsp::serve(&with).map_err(|why| failed(why.to_string()))
    }
}

impl Fmt {
    pub fn run(self) -> Result<(), Failure> {
        let Job { mut inputs, options } = self.build.job()?;
        if options.output.is_some() {
            return Err(wrong_option(
                "fmt changes files in place, so it takes no -o; `wes fmt < IN > OUT` makes a copy",
            ));
        }
        let folder = env::current_dir().map_err(|cause| failed(format!("cannot find the current folder: {cause}")))?;
        let mut workspace = Workspace::new(&Disk, vec![folder]);
        workspace.options = options;
        // A name that another file defines is no reason to leave this one alone.
        workspace.options.v7.undefined_is_external |= workspace.options.bare_number_radix() == 8;
        if inputs.is_empty() {
            inputs.push("-".into());
        }
        let (mut artifacts, mut faults) = (Vec::new(), Vec::new());
        for input in &inputs {
            let formatted = read_input(input).and_then(|source| {
                *workspace.buffer(&source.path) = source.text.clone();
                let together = || Workspace::clone(&workspace).with_units(&inputs).format(&source.path);
                let formatted = workspace.format(&source.path).or_else(|alone| together().map_err(|_| alone));
                workspace.close(&source.path);
                Ok((formatted?, source))
            });
            match formatted {
                Err(Failure::Input(reports)) => faults.extend(reports),
                Err(wrong_options) => return Err(wrong_options),
                Ok((bytes, source)) if bytes == *source.text && (self.check || input != Path::new("-")) => {}
                Ok((_, source)) if self.check => {
                    let unformatted = wes::error(None, format!("{} is not formatted", source.path.display()));
                    faults.push(*unformatted.help("run the same command without --check"));
                }
                Ok((bytes, _)) => {
                    artifacts.push(Artifact { destination: Destination::of(Some(input)), bytes, is_text: true })
                }
            }
        }
        output::write_all(&artifacts, &[])?;
        if faults.is_empty() { Ok(()) } else { Err(Failure::Input(faults)) }
    }
}
