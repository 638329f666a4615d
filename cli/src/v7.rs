//! The options for the PDP-11's assembler and linker.

use clap::{Args, ValueEnum};
use wes::{Magic, Strip, V7};

#[derive(Args)]
#[command(next_help_heading = "PDP-11")]
pub struct V7Arguments {
    /// Define the names of Unix v7's system calls
    #[arg(long)]
    sys: bool,
    /// Take every undefined name as external
    #[arg(short = 'u')]
    undefined_is_external: bool,
    /// Know only the names that the original `as` knows
    #[arg(long)]
    strictv7: bool,
    /// The kind of program that `-f aout` writes [default: 407]
    #[arg(long, value_enum)]
    magic: Option<MagicName>,
    /// The symbols that `-f aout` leaves out
    #[arg(long, value_enum, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    strip: Option<StripName>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MagicName {
    /// Data follows text
    #[value(name = "407")]
    Plain,
    /// Read-only text, as `ld -n`
    #[value(name = "410")]
    SharedText,
    /// Separate instruction and data spaces, as `ld -i`
    #[value(name = "411")]
    SeparateSpaces,
}

#[derive(Clone, Copy, ValueEnum)]
enum StripName {
    /// As `ld -s`
    All,
    /// As `ld -x`
    Locals,
}

impl V7Arguments {
    pub fn options(&self) -> V7 {
        V7 {
            system_calls: self.sys,
            undefined_is_external: self.undefined_is_external,
            strict: self.strictv7,
            magic: self.magic.map(|name| match name {
                MagicName::Plain => Magic::Plain,
                MagicName::SharedText => Magic::SharedText,
                MagicName::SeparateSpaces => Magic::SeparateSpaces,
            }),
            strip: self.strip.map(|name| match name {
                StripName::All => Strip::All,
                StripName::Locals => Strip::Locals,
            }),
        }
    }
}
