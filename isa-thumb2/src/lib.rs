//! Thumb-2 as Cortex-M has it: ARMv6-M, ARMv7-M, ARMv7E-M and ARMv8-M, with floating point.
//!
//! The encodings are the rows of `tables/*.toml`. [`Thumb`] reads an instruction's operands, finds the first row that
//! fits, and keeps what a table cannot say: the IT state, literal pools, mapping symbols, attributes and unwind tables.
//!
//! `inline(always)` keeps an instruction's path in one function. Without it, a compiler's output takes 3% more instructions.

mod attributes;
mod cores;
mod decoder;
mod directives;
mod emit;
mod encoder;
mod fields;
mod immediate;
mod instruction;
mod it;
mod mapping;
mod matcher;
mod mismatch;
mod mnemonic;
mod operands;
mod pool;
mod reference;
mod store;
mod table;
mod unwind;
mod unwind_directives;

pub use cores::Selection;
pub use decoder::ThumbDecoder;
pub use emit::{Operand, Shift};
pub use encoder::Thumb;
pub use fields::{ADD_OR_SUBTRACT, BYTE_OFFSET, of_relocation};
pub use it::ImplicitIt;
pub use reference::reference;

/// The tables as they are written, one after another.
pub const TOML: &str = concat!(
    include_str!("../tables/operands.toml"),
    include_str!("../tables/arithmetic.toml"),
    include_str!("../tables/memory.toml"),
    include_str!("../tables/float.toml"),
    include_str!("../tables/control.toml"),
    include_str!("../tables/dsp.toml"),
);

mod data {
    use wes_core::{Assembler, Fallible, Span, error};

    use crate::table::*;

    include!(concat!(env!("OUT_DIR"), "/table.rs"));

    pub fn text(run: Run) -> &'static str {
        &TEXT[run.range()]
    }

    impl Form {
        #[inline]
        pub fn pieces(&self) -> &'static [FormOperand] {
            &PIECES[self.pieces.range()]
        }

        /// Fails if the form is refused, and reports any warning.
        #[inline]
        pub fn raise_objection(&self, asm: &mut Assembler, span: Span) -> Fallible {
            if self.objection.range().is_empty() {
                return Ok(());
            }
            // A table writes it as "message: help".
            let (message, help) = text(self.objection).split_once(": ").unwrap_or_default();
            let objection = error(span, message).help(help);
            if self.is_refused {
                return Err(objection);
            }
            asm.diagnostics.push(objection.warning());
            Ok(())
        }

        #[inline]
        pub fn suits(&self, state: Features) -> bool {
            state & self.needs == self.needs && state & self.unless == 0
        }
    }

    impl FormOperand {
        #[inline]
        pub fn kind(&self) -> &'static Type {
            &TYPES[usize::from(self.kind)]
        }

        #[inline]
        pub fn placings(&self) -> &'static [Placing] {
            &PLACINGS[self.placings.range()]
        }
    }

    impl Entry {
        #[inline]
        pub fn forms(&self) -> &'static [Form] {
            &FORMS[self.forms.range()]
        }

        #[inline]
        pub fn forms_of(&self, classes: u32) -> &'static [Form] {
            let shape = SHAPES[self.shapes.range()].iter().find(|shape| shape.classes == classes);
            shape.map_or(&[], |shape| &FORMS[shape.forms.range()])
        }
    }
}
