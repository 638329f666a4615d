//! The stated limits. Each is well above real use, and input past one is refused with a message that names it.

/// Divides the limits on work in a build for fuzzing, which would otherwise spend all of its time reaching them.
pub const FUZZING_DIVISOR: u64 = if cfg!(fuzzing) { 256 } else { 1 };

/// Parentheses and prefix operators inside one another.
pub const EXPRESSION_DEPTH: u32 = 256;
/// Macro calls, repeats and includes inside one another.
pub const INPUT_DEPTH: usize = 1_000;
/// Conditionals or scopes inside one another.
pub const BLOCK_DEPTH: usize = 10_000;
/// What the macros, repeats and includes of one unit may produce, roughly in tokens.
pub const EXPANSION_WORK: u64 = 40_000_000 / FUZZING_DIVISOR;
/// The size of one input file, in bytes.
pub const FILE_BYTES: u64 = 512 << 20;
/// The bytes in all sections of one unit, and in one image.
pub const IMAGE_BYTES: u64 = (256 << 20) / FUZZING_DIVISOR;
/// Fragments visited over all layout sweeps of one unit.
pub const LAYOUT_WORK: u64 = 40_000_000 / FUZZING_DIVISOR;
/// Errors reported for one unit, and likewise warnings.
pub const MESSAGES: usize = 50;
/// Lines that one unit may ask to have printed.
pub const PRINTED_LINES: usize = 100_000;
/// The entries in and below a folder that are searched for the other files of a program.
pub const FOLDER_ENTRIES: usize = 100_000;
