//! The compiler's stated limits. Input past one is refused with a message that names it.

use crate::sizes::MEMORY_BYTES;
use wes_core::limits::FUZZING_DIVISOR;

/// Braces, brackets and parentheses inside one another; likewise blocks, inlines and imports that wait for each other.
pub const NESTING: usize = 128;
/// The statements and data entries of one unit, counting every copy that `unroll`, `repeat` and inlines make.
pub const EXPANSION: u32 = 2_000_000 / FUZZING_DIVISOR as u32;
/// The bytes of data in one unit, which is all the memory that there is.
pub const DATA_BYTES: usize = MEMORY_BYTES as usize;
/// What the evaluator may do for one unit.
pub const EVALUATOR_STEPS: u64 = 50_000_000 / FUZZING_DIVISOR;
/// Calls of evaluator functions inside one another.
pub const EVALUATOR_DEPTH: usize = 10_000;
/// The length of a string in the evaluator.
pub const STRING_BYTES: usize = 1 << 16;
/// The operators in an expression that is left to the linker.
pub const LINK_OPERATORS: u32 = 100;
/// The parameters of one inline or evaluator function.
pub const PARAMETERS: usize = 64;
/// The files that one unit reaches through imports.
pub const UNITS: usize = 4096;
