//! The options that come from GNU ld.

use std::path::PathBuf;

use clap::Args;
use wes::{Failure, Ld, uf2};

use crate::arguments::number;
use crate::cc65::named;
use crate::job::Job;

#[derive(Args)]
#[command(next_help_heading = "Linking for Cortex-M")]
pub struct LdArguments {
    /// Place the sections by a GNU linker script
    #[arg(short = 'T', value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Drop the sections that nothing uses
    #[arg(long)]
    gc_sections: bool,
    /// Where execution starts [default: the script's ENTRY, `_start` or the reset vector]
    #[arg(long, value_name = "NAME")]
    entry_symbol: Option<String>,
    /// Take a symbol from the libraries, and keep it
    #[arg(long, value_name = "NAME")]
    undefined: Vec<String>,
    /// Send references to NAME to __wrap_NAME, and those to __real_NAME to NAME
    #[arg(long, value_name = "NAME")]
    wrap: Vec<String>,
    /// rp2040, rp2350-arm-s, rp2350-arm-ns, absolute, data, or a number [default: by the core]
    #[arg(long, value_name = "FAMILY")]
    uf2_family: Option<String>,
}

impl LdArguments {
    pub fn apply(self, job: &mut Job) -> Result<(), Failure> {
        let uf2_family = match self.uf2_family.as_deref() {
            Some(name) if name.starts_with(char::is_alphabetic) => {
                Some(named("family", name, uf2::FAMILIES.into_iter())?)
            }
            text => number("--uf2-family", text, 10)?,
        };
        let Self { scripts, gc_sections, entry_symbol: entry, undefined, wrap: wrapped, .. } = self;
        job.options.ld = Ld { scripts, gc_sections, entry, undefined, wrapped, uf2_family };
        let is_archive = |input: &&mut PathBuf| input.extension().is_some_and(|extension| extension == "a");
        for input in job.inputs.iter_mut().filter(is_archive).filter(|input| !input.exists()) {
            let mut elsewhere = job.options.library_paths.iter().map(|folder| folder.join(&input));
            *input = elsewhere.find(|path| path.is_file()).unwrap_or(input.clone());
        }
        Ok(())
    }
}
