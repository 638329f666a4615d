//! The subcommands that are wes's own.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use wes::Failure;

use crate::arguments::Arguments;
use crate::job::failed;
use crate::{output, tools};

#[derive(Subcommand)]
pub enum Command {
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

/// The whole command line. The tools are here for the help alone: they read their own arguments.
pub fn definition() -> clap::Command {
    Arguments::command().subcommands(tools::TOOLS.iter().map(|tool| clap::Command::new(tool.name).about(tool.about)))
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        let mut text = Vec::new();
        match self {
            Command::Shims { folder } => return tools::make_shims(&folder),
            Command::Completions { shell } => clap_complete::generate(shell, &mut definition(), "wes", &mut text),
            Command::Man => {
                clap_mangen::Man::new(definition()).render(&mut text).map_err(|cause| failed(cause.to_string()))?
            }
        }
        output::print(&text)
    }
}
