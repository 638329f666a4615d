//! Thumb-2 as Cortex-M has it: ARMv6-M, ARMv7-M, ARMv7E-M, ARMv8-M and ARMv8.1-M, with floating point but without
//! Helium's vectors.
//!
//! The encodings are the forms of `tables/thumb2.toml`. [`Thumb`] reads an instruction's operands, takes the first
//! candidate that fits, and keeps what a table cannot say: the IT state, literal pools, mapping symbols, attributes and unwind tables.
//!
//! `inline(always)` keeps an instruction's path in one function. Without it, a compiler's output takes 3% more instructions.

mod attributes;
mod cores;
mod decoder;
mod directives;
mod emit;
mod encoder;
mod fields;
mod fit;
mod immediate;
mod instruction;
mod it;
mod mapping;
mod mismatch;
mod mnemonic;
mod operands;
mod pool;
mod reference;
mod request;
mod shape;
mod table;
mod unwind;
mod unwind_directives;

pub use attributes::attributes_section;
pub use cores::Selection;
pub use decoder::ThumbDecoder;
pub use emit::{Operand, Shift};
pub use encoder::Thumb;
pub use fields::{ADD_OR_SUBTRACT, BYTE_OFFSET, of_relocation};
pub use it::ImplicitIt;
pub use reference::reference;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));
