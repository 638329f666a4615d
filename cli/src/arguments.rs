//! wes's own command line.

use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, ValueEnum};
use wes::{Failure, Options, Rom, Views, parse_number};

use crate::commands::Command;
use crate::job::{Job, wrong_option};

const EXAMPLES: &str = "\
Examples:
  wes -a sap1 -f binary_text count.asm          bits to set on the DIP switches
  wes -x vasm --base 0x8000 --size 32K rom.s -o rom.bin
                                                an image for an AT28C256
  wes -C nes.cfg main.s sound.s -x ca65 -o game.nes
                                                ca65 sources, placed by an ld65 configuration
  wes -a pdp11 hello.s                          commands for simh
  wes -a thumb2 --mcpu cortex-m33 -T board.ld -f elf start.s main.o libc.a
                                                firmware, with no binutils
  wes -f hexdump < program.asm                  look at the bytes

Exit status: 0 on success, 1 for an error in the input, 2 for a wrong command line.";

/// One assembler for many CPUs
#[derive(Parser)]
#[command(name = "wes", version, after_help = EXAMPLES, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub build: Build,
    #[command(flatten)]
    pub messages: Messages,
}

#[derive(Args)]
pub struct Build {
    /// Sources, objects and libraries; none, or `-`, reads standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    source: Source,
    /// The output format [default: binary]
    #[arg(short, long)]
    format: Option<String>,
    /// The output file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a relocatable object for each source instead of linking
    #[arg(short = 'c')]
    objects_only: bool,
    /// Look for libraries and linker files here
    #[arg(short = 'L', value_name = "DIR")]
    library_paths: Vec<PathBuf>,
    /// Include debug information
    #[arg(short = 'g')]
    debug_info: bool,
    /// The address of the first section [default: 0]
    #[arg(long, value_name = "ADDR")]
    org: Option<String>,
    /// Fail if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    #[command(flatten)]
    rom: RomArguments,
    #[command(flatten)]
    views: ViewArguments,
    #[command(flatten)]
    cc65: crate::cc65::Cc65Arguments,
    #[command(flatten)]
    v7: crate::v7::V7Arguments,
    #[command(flatten)]
    k816: crate::k816::K816Arguments,
    #[command(flatten)]
    arm: crate::thumb2::ArmArguments,
    #[command(flatten)]
    ld: crate::gnu_ld::LdArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Seeing the result (FILE may be `-`)")]
struct ViewArguments {
    /// Write a listing with final addresses, bytes and cycles
    #[arg(short, long, value_name = "FILE")]
    listing: Option<PathBuf>,
    /// Write every symbol with its value
    #[arg(long, value_name = "FILE")]
    symbols: Option<PathBuf>,
    /// Write the symbols as labels for VICE and other emulators
    #[arg(long, value_name = "FILE")]
    vice_labels: Option<PathBuf>,
    /// Write a map of memory, sections and labels
    #[arg(short, long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Write a make rule that names every file read
    #[arg(long, value_name = "FILE")]
    create_dep: Option<PathBuf>,
    /// Show a bar for each memory region on standard error
    #[arg(long)]
    usage: bool,
}

#[derive(Args)]
pub struct Source {
    /// The CPU, or the path of a CPU's .toml [default: w65c02s]
    #[arg(short, long)]
    arch: Option<String>,
    /// The source language [default: that of the CPU]
    #[arg(short = 'x', long)]
    syntax: Option<String>,
    /// Look for included files here too
    #[arg(short = 'I', value_name = "DIR")]
    include_paths: Vec<PathBuf>,
    /// Define a symbol; the value is 1 if left out
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// vasm syntax: a backslash in a string starts a C escape
    #[arg(long)]
    esc: bool,
    /// vasm syntax: `.ascii` ends with a zero, as in vasm before 2.0b
    #[arg(long)]
    ascii_zero: bool,
}

#[derive(Args)]
#[command(next_help_heading = "ROM images")]
pub struct RomArguments {
    /// The address at which the image starts
    #[arg(long, value_name = "ADDR")]
    base: Option<String>,
    /// The image's exact size, such as 32K
    #[arg(long, value_name = "N")]
    size: Option<String>,
    /// What fills gaps and padding [default: 0]
    #[arg(long, value_name = "BYTE")]
    fill: Option<String>,
    /// Repeat the image up to --size
    #[arg(long)]
    mirror: bool,
    /// One file for each of N byte lanes
    #[arg(long, value_name = "N")]
    lanes: Option<u32>,
    /// One file for each chip of N bytes
    #[arg(long, value_name = "N")]
    chip_size: Option<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Messages")]
pub struct Messages {
    /// The form of errors and warnings
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORM")]
    pub message_format: MessageForm,
    /// When to colour them
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN", num_args = 0..=1, default_missing_value = "always")]
    pub color: ColorChoice,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum MessageForm {
    #[default]
    Human,
    Compact,
    Json,
}

/// Reads the value of an option whose bare numbers are in `radix`.
pub fn number<T: TryFrom<i64>>(option: &str, text: Option<&str>, radix: u32) -> Result<Option<T>, Failure> {
    let read = |text: &str| {
        let value = parse_number(text, radix).map_err(|why| wrong_option(format!("{option}: {why}")))?;
        let in_range = T::try_from(value).ok().filter(|_| (0..=1 << 40).contains(&value));
        in_range.ok_or_else(|| wrong_option(format!("{option}: {text} is out of range")))
    };
    text.map(read).transpose()
}

/// Reads `NAME` or `NAME=VALUE`.
pub fn define(text: &str, radix: u32) -> Result<(String, i64), Failure> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) || name.contains(char::is_whitespace) {
        return Err(wrong_option(format!("-D {text}: `{name}` is not a name")));
    }
    Ok((name.to_owned(), parse_number(value, radix).map_err(|why| wrong_option(format!("-D {name}: {why}")))?))
}

impl Source {
    /// The options, and the base of bare numbers in other options.
    pub fn options(self) -> Result<(Options, u32), Failure> {
        let mut options =
            Options { arch: self.arch, syntax: self.syntax, include_paths: self.include_paths, ..Options::default() };
        options.vasm.escapes = self.esc;
        options.vasm.ascii_ends_with_zero = self.ascii_zero;
        let radix = options.bare_number_radix();
        options.defines = self.defines.iter().map(|text| define(text, radix)).collect::<Result<_, _>>()?;
        Ok((options, radix))
    }
}

impl RomArguments {
    pub fn rom(&self, radix: u32) -> Result<Rom, Failure> {
        Ok(Rom {
            base: number("--base", self.base.as_deref(), radix)?,
            size: number("--size", self.size.as_deref(), radix)?,
            fill: number("--fill", self.fill.as_deref(), radix)?,
            mirror: self.mirror,
            lanes: self.lanes,
            chip_size: number("--chip-size", self.chip_size.as_deref(), radix)?,
        })
    }
}

impl Build {
    pub fn job(self) -> Result<Job, Failure> {
        let (mut options, radix) = self.source.options()?;
        options.format = self.format;
        options.output = self.output;
        options.objects_only = self.objects_only;
        options.library_paths = self.library_paths;
        options.debug_info = self.debug_info;
        options.origin = number("--org", self.org.as_deref(), radix)?;
        options.rom = self.rom.rom(radix)?;
        let ViewArguments { listing, symbols, vice_labels, map, create_dep: dependencies, usage } = self.views;
        options.views = Views { listing, symbols, vice_labels, map, dependencies, usage };
        options.v7 = self.v7.options();
        options.k816 = self.k816.settings();
        options.arm = self.arm.options();
        options.deny_warnings = self.deny_warnings;
        let mut job = Job { inputs: self.files, options };
        self.cc65.apply(&mut job)?;
        self.ld.apply(&mut job)?;
        Ok(job)
    }
}
