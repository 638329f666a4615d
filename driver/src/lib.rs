//! The way from inputs to output files, for whatever CPUs, syntaxes and formats a [`Registry`] holds.
//!
//! This crate names no CPU and no syntax. Each plugs in as a value: a [`Family`], a [`Frontend`] or a [`Format`]. One
//! that has options keeps them in a type of its own in [`Options::settings`], and declares their [`Flag`]s.
//!
//! Most programs use this through the crate `wes`, which adds the built-in targets. Nothing here prints or writes.

#![warn(missing_docs)]

pub mod analysis;
mod arch;
mod artifact;
mod description;
mod disasm;
mod failure;
mod family;
mod file_cache;
mod flags;
mod format;
mod frontend;
mod in_memory;
mod memories;
mod options;
mod other_target;
mod outputs;
mod pipeline;
mod plan;
mod registry;
mod render;
mod settings;
mod settings_line;
mod target;
pub mod trial;
mod views;

pub use self::arch::Arch;
pub use self::artifact::{Artifact, Built, Destination};
pub use self::description::{Description, description_schema};
pub use self::disasm::StartingFlags;
pub use self::failure::Failure;
pub use self::family::{CpuEntry, Family, Link, Radix, TableCode, TableFamily};
pub use self::file_cache::FileCache;
pub use self::flags::{Action, Flag, FlagGroup, choose, parse_number};
pub use self::format::{Format, Writer};
pub use self::frontend::Frontend;
pub use self::in_memory::Code;
pub use self::options::{Context, Options};
pub use self::registry::Registry;
pub use self::render::{Colors, MessageFormat, render};
pub use self::settings::{Settings, SettingsMap};
pub use self::settings_line::SettingsLine;
pub use self::target::Target;
pub use self::views::Views;
pub use wes_disasm::SourceStyle;
