//! One assembler for many CPUs.
//!
//! [`assemble`] turns text in memory into bytes:
//!
//! ```
//! let options = wes::Options { arch: Some("sap1".into()), ..Default::default() };
//! let bytes = wes::assemble("ldi 3\nout\nhlt\n", &options)?;
//! assert_eq!(bytes, [0x53, 0xe0, 0xf0]);
//! # Ok::<(), wes::Failure>(())
//! ```
//!
//! [`build`] does all that the `wes` command does, with any source of [`Files`]. [`assemble_at`] serves code
//! generators, [`disassemble`] goes the other way, and [`editor`] answers a language server. None of them prints or
//! writes anything.

mod comparison;
mod disasm;
pub mod editor;
mod families;
mod family;
mod file_cache;
mod in_memory;
pub mod k816;
mod options;
mod other_syntax;
mod outputs;
mod parallel;
mod pipeline;
mod registry;
mod render;
mod target;
mod trial;
mod vasm;
mod views;

pub use wes_core::{
    Call, Disk, Files, Level, MemoryFiles, Place, Report, SourceFile, Text, Via, error, text, without_editor_marks,
};
pub use wes_link::aout::{Magic, Strip};
pub use wes_link::image::Rom;
pub use wes_link::image::formats::Style;
pub use wes_link::image::uf2;
pub use wes_syntax::ca65;
pub use wes_syntax::vasm::Vasm;

pub use self::disasm::disassemble;
pub use self::families::described::{Description, built_in_toml, description_schema, reference};
pub use self::families::mos::Cc65;
pub use self::families::pdp11::V7;
pub use self::families::thumb2::{Arm, Ld};
pub use self::family::CpuEntry;
pub use self::in_memory::{Code, assemble_at};
pub use self::options::{Options, parse_number};
pub use self::outputs::{Artifact, Destination};
pub use self::pipeline::{Built, Failure, build};
pub use self::registry::{cpus, formats, syntaxes};
pub use self::render::{MessageFormat, render};
pub use self::views::{Views, make_name};

/// Assembles one source that includes no files, and returns the output in the format that `options` name.
///
/// ```
/// let failure = wes::assemble("lda 300", &wes::Options::default()).unwrap_err();
/// assert!(failure.to_string().contains("does not fit"));
/// ```
pub fn assemble(source: impl Into<Vec<u8>>, options: &Options) -> Result<Vec<u8>, Failure> {
    let source = SourceFile { path: "<source>".into(), text: source.into().into() };
    let built = build(&[source], options, &MemoryFiles::default())?;
    Ok(built.artifacts.into_iter().next().map(|artifact| artifact.bytes).unwrap_or_default())
}
