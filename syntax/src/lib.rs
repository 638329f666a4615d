//! The source languages: one module each, built from the parts in `shared`. Each is a Cargo feature.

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
