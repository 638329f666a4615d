//! Numbers from the System V ABI, under its names.

/// The section is written while the program runs.
pub const SHF_WRITE: u32 = 0x1;
/// The section takes up memory while the program runs.
pub const SHF_ALLOC: u32 = 0x2;
/// The section holds instructions.
pub const SHF_EXECINSTR: u32 = 0x4;
/// A linker may merge the section's equal entries.
pub const SHF_MERGE: u32 = 0x10;
/// The section's entries are strings that end with a zero.
pub const SHF_STRINGS: u32 = 0x20;
/// The section is placed in the order of the section that it is linked to.
pub const SHF_LINK_ORDER: u32 = 0x80;
/// The section belongs to a [`crate::Group`].
pub const SHF_GROUP: u32 = 0x200;
/// Each thread has its own copy of the section.
pub const SHF_TLS: u32 = 0x400;
/// A linker keeps the section even if nothing uses it.
pub const SHF_GNU_RETAIN: u32 = 0x20_0000;
/// A linker leaves the section out.
pub const SHF_EXCLUDE: u32 = 0x8000_0000;

/// A section with contents.
pub const SHT_PROGBITS: u32 = 1;
/// A section of notes for other tools.
pub const SHT_NOTE: u32 = 7;
/// A section that only reserves space.
pub const SHT_NOBITS: u32 = 8;
/// An array of constructors.
pub const SHT_INIT_ARRAY: u32 = 14;
/// An array of destructors.
pub const SHT_FINI_ARRAY: u32 = 15;
/// An array of functions that run before the constructors.
pub const SHT_PREINIT_ARRAY: u32 = 16;

/// A symbol of no stated type.
pub const STT_NOTYPE: u32 = 0;
/// A variable or other data.
pub const STT_OBJECT: u32 = 1;
/// A function.
pub const STT_FUNC: u32 = 2;
/// A thread-local variable.
pub const STT_TLS: u32 = 6;
