//! The subcommands that are wes's own.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use wes::Failure;

use crate::arguments::Arguments;
use crate::cpu_commands::{Disasm, Isa, Microcode};
use crate::editor_commands::{Fmt, Lsp};
use crate::job::failed;
use crate::{output, tools};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Turn a binary, Intel HEX, a.out or ELF file into source that gives the same bytes
    Disasm(Disasm),
    /// Make control ROM images from a CPU's description
    Microcode(Microcode),
    /// Browse and check CPU descriptions
    #[command(subcommand)]
    Isa(Isa),
    /// Put the white space of sources in order; takes the options that they are built with
    Fmt(Box<Fmt>),
    /// Run the language server on standard input and output
    Lsp(Lsp),
    /// Make links that stand in for other assemblers and linkers
    Shims {
        /// The folder for the links; put it first in PATH
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print completions for a shell
    Completions { shell: Shell },
    /// Print the manual page
    Man,
}

/// The command line with all that only help and completion need, which is too slow to build for every run.
fn documented() -> clap::Command {
    let choices = |entries: Vec<(&'static str, &'static str)>| {
        PossibleValuesParser::new(
            entries.into_iter().map(|(name, description)| PossibleValue::new(name).help(description)),
        )
    };
    let cpus: String = wes::cpus().iter().map(|cpu| format!("\n- {}: {}", cpu.name, cpu.description)).collect();
    Arguments::command()
        .subcommands(tools::TOOLS.iter().map(|tool| clap::Command::new(tool.name).about(tool.about)))
        .mut_arg("arch", |arch| {
            arch.clone().long_help(format!("{}\n{cpus}", arch.get_help().cloned().unwrap_or_default()))
        })
        .mut_arg("syntax", |syntax| syntax.value_parser(choices(wes::syntaxes())))
        .mut_arg("format", |format| format.value_parser(choices(wes::formats())))
}

/// Reads the command line, or exits with help or an error.
pub fn parse(words: Vec<OsString>) -> Arguments {
    Arguments::try_parse_from(&words)
        .unwrap_or_else(|brief| documented().try_get_matches_from(words).err().unwrap_or(brief).exit())
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        let mut text = Vec::new();
        match self {
            Command::Disasm(disasm) => return disasm.run(),
            Command::Microcode(microcode) => return microcode.run(),
            Command::Fmt(fmt) => return fmt.run(),
            Command::Lsp(lsp) => return lsp.run(),
            Command::Isa(isa) => text = isa.text()?,
            Command::Shims { folder } => return tools::make_shims(&folder),
            Command::Completions { shell } => clap_complete::generate(shell, &mut documented(), "wes", &mut text),
            Command::Man => {
                clap_mangen::Man::new(documented()).render(&mut text).map_err(|cause| failed(cause.to_string()))?
            }
        }
        output::print(&text)
    }
}
