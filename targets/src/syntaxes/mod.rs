//! How each built-in syntax plugs in: its name, its settings and its flags.

#[cfg(feature = "ca65")]
pub mod ca65;
#[cfg(feature = "gas")]
pub mod gas;
#[cfg(feature = "own-syntax")]
pub mod own;
#[cfg(feature = "v7")]
pub mod v7;
#[cfg(feature = "vasm")]
pub mod vasm;
