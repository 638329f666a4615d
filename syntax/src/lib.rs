//! The source languages: one module each, built from the parts in `shared`. Each is a Cargo feature.
//!
//! No syntax depends on a CPU's crate or knows an opcode: instructions go to a [`wes_core::Encoder`]. But a syntax that
//! imitates another assembler knows what that assembler's language says about CPUs:
//!
//! | Syntax | What it knows |
//! |---|---|
//! | `wes` | Nothing. |
//! | `vasm` | The 6502 family's address sizes (`zpage`, `<`, `>`). Names of CPUs and synonyms come in as options. |
//! | `ca65` | The names and registers of ca65's CPUs, the mnemonics that it treats specially, and the 65816's widths. |
//! | `gas` | Arm's ways: `@` comments, `#` and `$` before an immediate, `nop`, `.rel31`, and little-endian data. |
//! | `v7` | The PDP-11's 16-bit words, and its classes of instruction, which are types in this language. |
//!
//! `inline(always)` marks the path of an ordinary line. Without it here, a large source takes 8% to 17% longer.

#[cfg(feature = "ca65")]
pub mod ca65;
#[cfg(feature = "gas")]
pub mod gas;
pub mod shared;
#[cfg(feature = "v7")]
pub mod v7;
#[cfg(feature = "vasm")]
pub mod vasm;
#[cfg(feature = "wes")]
pub mod wes;
