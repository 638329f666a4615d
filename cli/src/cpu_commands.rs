//! The subcommands that work from a CPU's description: `disasm`, `microcode` and `isa`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use wes::{Artifact, Description, Destination, Disk, Failure, Options};

use crate::arguments::{RomArguments, number};
use crate::job::read_input;
use crate::output;

#[derive(Args)]
pub struct Disasm {
    /// The image; `-` reads standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The CPU, or the path of a CPU's .toml [default: w65c02s]
    #[arg(short, long)]
    arch: Option<String>,
    /// The syntax to write [default: that of the CPU]
    #[arg(short = 'x', long)]
    syntax: Option<String>,
    /// The address of a binary's first byte [default: 0]
    #[arg(long, value_name = "ADDR")]
    org: Option<String>,
    /// The output file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Microcode {
    /// The CPU, or the path of a CPU's .toml
    #[arg(short, long)]
    arch: String,
    /// A ROM format, or `table` for a readable one [default: binary]
    #[arg(short, long)]
    format: Option<String>,
    /// The output file; with several chips, control.bin becomes control.0.bin, control.1.bin, ...
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    rom: RomArguments,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Isa {
    /// List the built-in CPUs
    List,
    /// Print a reference table of a CPU's instructions, with their encodings
    Show { arch: String, mnemonic: Option<String> },
    /// Print a built-in CPU's description, to start your own from
    Dump { arch: String },
    /// Check a description, microcode included
    Check { file: String },
    /// Print the format of descriptions as JSON Schema
    Schema,
}

impl Disasm {
    pub fn run(self) -> Result<(), Failure> {
        let mut options = Options { arch: self.arch, syntax: self.syntax, ..Options::default() };
        options.origin = number("--org", self.org.as_deref(), options.bare_number_radix())?;
        let file = read_input(&self.file)?;
        // The text is some twenty times the size of the image.
        crate::memory::prepare_for(4 * file.text.len() as u64);
        let bytes = wes::disassemble(&file, &options, &Disk)?.into_bytes();
        let inputs: Vec<PathBuf> = [self.file].into_iter().chain(options.arch.map(PathBuf::from)).collect();
        output::write_all(
            &[Artifact { destination: Destination::of(self.output.as_deref()), bytes, is_text: true }],
            &inputs,
        )
    }
}

impl Microcode {
    pub fn run(self) -> Result<(), Failure> {
        let options =
            Options { format: self.format, output: self.output, rom: self.rom.rom(10)?, ..Options::default() };
        output::write_all(&Description::load(&self.arch, &Disk)?.microcode(&options)?, &[self.arch.into()])
    }
}

impl Isa {
    pub fn text(self) -> Result<Vec<u8>, Failure> {
        let text = match self {
            Isa::List => wes::cpus().iter().map(|cpu| format!("{:9}{}\n", cpu.name, cpu.description)).collect(),
            Isa::Show { arch, mnemonic } => wes::reference(&arch, mnemonic.as_deref(), &Disk)?,
            Isa::Dump { arch } if arch.contains('.') => return Ok(Description::load(&arch, &Disk)?.text.to_vec()),
            Isa::Dump { arch } => wes::built_in_toml(&arch)?.to_owned(),
            Isa::Check { file } => Description::load(&file, &Disk)?.summary()?,
            Isa::Schema => wes::description_schema(),
        };
        Ok(text.into_bytes())
    }
}
