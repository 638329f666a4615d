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
//!
//! Those functions use the [`built_in`] CPUs, syntaxes and formats, each of which is a Cargo feature. To add your own,
//! clone that [`Registry`], add to it, and call its methods of the same names.

#![warn(missing_docs)]

mod built_in;
#[cfg(feature = "cortex-m")]
pub mod cortex_m;
#[cfg(feature = "k816")]
pub mod k816;
#[cfg(feature = "mos")]
pub mod mos;
#[cfg(feature = "pdp11")]
pub mod pdp11;
pub mod syntaxes;

#[cfg(feature = "disk")]
pub use wes_core::Disk;
pub use wes_core::{
    Call, Files, FlagAdvice, Level, MemoryFiles, Place, Report, SourceFile, Text, Via, error, text,
    without_editor_marks,
};
pub use wes_driver::*;
#[cfg(feature = "import")]
#[doc(no_inline)]
pub use wes_import as import;
pub use wes_link::image::formats::Style;
pub use wes_link::image::{Pinout, Rom};
#[doc(no_inline)]
pub use {wes_core as core, wes_editor as editor, wes_isa_defs as isa_defs, wes_link as link, wes_syntax as syntax};

pub use self::built_in::built_in;

/// Assembles one source that includes no files, and returns the output in the format that `options` name.
///
/// ```
/// let failure = wes::assemble("lda 300", &wes::Options::default()).unwrap_err();
/// assert!(failure.to_string().contains("does not fit"));
/// ```
pub fn assemble(source: impl Into<Vec<u8>>, options: &Options) -> Result<Vec<u8>, Failure> {
    built_in().assemble(source, options)
}

/// Assembles and links sources, objects and libraries. `files` supplies whatever they or the options name.
pub fn build(inputs: &[SourceFile], options: &Options, files: &dyn Files) -> Result<Built, Failure> {
    built_in().build(inputs, options, files)
}

/// Assembles and links one source for `address`, with no files. `symbols` are the host's: addresses or any constants.
///
/// A Thumb function may be given with its Thumb bit or without, and a call that cannot reach it gets a veneer.
///
/// ```
/// let source = "
///     .syntax unified
///     .thumb_func
/// twice:
///     push {r4, lr}
///     bl report
///     bl report
///     pop {r4, pc}
/// ";
/// let mut options = wes::Options { arch: Some("thumb2".into()), ..Default::default() };
/// options.settings.get_mut::<wes::cortex_m::Arm>().cpu = Some("cortex-m33".into());
/// let code = wes::assemble_at(source, 0x2000_1000, &[("report", 0x1000_0231)], &options)?;
///
/// assert_eq!(code.labels["twice"], 0x2000_1001);
/// // Flash is out of range from RAM, so both calls go through `ldr.w pc, [pc]`.
/// assert_eq!(code.bytes[16..], [0x5f, 0xf8, 0x00, 0xf0, 0x31, 0x02, 0x00, 0x10]);
/// # Ok::<(), wes::Failure>(())
/// ```
pub fn assemble_at(
    source: impl Into<Vec<u8>>,
    address: i64,
    symbols: &[(&str, i64)],
    options: &Options,
) -> Result<Code, Failure> {
    built_in().assemble_at(source, address, symbols, options)
}

/// Disassembles a binary, Intel HEX, a.out or ELF file. `options` give the CPU, the syntax and a binary's origin.
///
/// ```
/// let file = wes::SourceFile { path: "rom.bin".into(), text: vec![0xa9, 0x01, 0x60].into() };
/// let source = wes::disassemble(&file, &wes::Options::default(), &wes::Disk)?;
/// assert!(source.contains("lda 0x01"));
/// # Ok::<(), wes::Failure>(())
/// ```
pub fn disassemble(file: &SourceFile, options: &Options, files: &dyn Files) -> Result<String, Failure> {
    built_in().disassemble(file, options, files)
}

/// Has `cargo test` run the examples of the manual's page on the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;
