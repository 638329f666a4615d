//! What every CPU and syntax of wes shares.
//!
//! A [`Syntax`] reads source and drives an [`Assembler`], handing each instruction to an [`Encoder`]. The
//! assembler lays out whatever had no size yet and yields an [`Object`]. This crate names no CPU and no syntax.
//!
//! `inline(always)` marks the path of an ordinary line. Without it here, a large source takes 2% to 6% more instructions.

#![warn(missing_docs)]

pub mod annex;
mod assembler;
pub mod braces;
pub mod conversion;
mod cpu;
mod decoder;
mod define;
mod diagnostic;
pub mod dialect;
#[cfg(feature = "disk")]
mod disk;
mod editor_marks;
mod emit;
mod encoder;
mod eval;
mod expr;
mod field;
mod files;
mod finish;
pub mod formula;
mod ids;
mod layout;
pub mod limits;
mod line_index;
mod lines;
mod memory;
mod misfit;
mod names;
mod object;
pub mod outline;
mod padding;
pub mod parallel;
mod policy;
mod section;
pub mod slots;
mod source;
mod symbol;
mod syntax;
pub mod text;
mod token;
mod values;

pub use assembler::Assembler;
pub use conversion::Conversion;
pub use cpu::{ByteOrder, Cpu};
pub use decoder::{Decoded, Decoder, Shown};
pub use diagnostic::{Diagnostic, Diagnostics, Fallible, Fix, FlagAdvice, Label, Level, Report, error};
pub use dialect::Dialect;
#[cfg(feature = "disk")]
pub use disk::Disk;
pub use editor_marks::without_editor_marks;
pub use emit::Form;
pub use encoder::{Encoder, Keyword, Mnemonic, Notation, Operand, OperandReader, Width};
pub use eval::{Base, Environment, Evaluator, Meaning, Unknown, Value, simple_value};
pub use expr::{BinaryOp, Expr, Exprs, Integer, Node, NodeId, Term, UnaryOp};
pub use field::{Codec, Field, FieldId, Fixup, RangeRule, Reach, Relative, Role, Slice};
pub use files::{Files, MemoryFiles, Text, normalize};
pub use ids::{Id, IdVec};
pub use lines::{Cycles, LineRecord};
pub use memory::{Addressing, Memory, Space};
pub use misfit::{FieldAdvice, Misfit, RangeAdvice};
pub use names::{Name, NameMap, Names, head_of};
pub use object::{Assertion, AssertionKind, Object, ObjectSection};
pub use policy::{Choice, Shortest, SizePolicy};
pub use section::{Fill, Location, Origin, SectionHeader, SectionId, SectionKind};
pub use source::{Call, Place, Sources, Span, Via};
pub use symbol::{Binding, Definition, Scope, ScopeId, Symbol, SymbolId, Symbols};
pub use syntax::{Assembled, SourceFile, Syntax, Unit};
pub use token::{Cursor, Kind, Token};
