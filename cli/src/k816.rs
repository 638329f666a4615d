//! The options of the K816 compiler.

use clap::Args;
use wes::k816::{Entry, Settings};

#[derive(Args)]
#[command(next_help_heading = "K816")]
pub struct K816Arguments {
    /// Leave the optimizer off
    #[arg(long)]
    no_opt: bool,
    /// The state in which `main` and interrupt handlers start [default: native,a8,i8]
    #[arg(long, value_name = "AXES")]
    entry: Option<Entry>,
    /// Refuse what K65 does not have
    #[arg(long)]
    strict_k65: bool,
}

impl K816Arguments {
    pub fn settings(&self) -> Settings {
        Settings {
            no_optimizer: self.no_opt,
            entry: self.entry.unwrap_or_default(),
            strict_k65: self.strict_k65,
            defines: Vec::new(),
        }
    }
}
