//! Data and padding.

use wes_core::{
    Base, BinaryOp, Cycles, Expr, Fallible, Field, FieldId, Fill, Fixup, Form, Node, RangeRule, Span, Term,
};

use super::Streamer;
use crate::{ElfEncoder, Padding, SHF_EXECINSTR, TEMPORARY, dependency, sleb128, uleb128};

/// The range of a datum: a byte takes -256 to 255, so that `~0x80` fits.
pub const DATA_RULE: RangeRule = RangeRule::Complemented;

/// The size of an address, in bytes.
const WORD: u8 = 4;

/// The fields for integers, by their size in bytes. Each is registered when it is first needed.
pub type DataFields = [Option<FieldId>; 9];

impl<E: ElfEncoder + ?Sized> Streamer<E> {
    /// Tells the encoder that data comes next. Every method that emits data does so too.
    #[inline(always)]
    pub fn begin_data(&mut self) {
        let current = Some(self.asm.current_section());
        if self.data_section != current {
            self.encoder.begin_data(&mut self.asm);
            self.data_section = current;
        }
    }

    /// The field for an integer of 1 to 8 bytes.
    #[inline]
    pub fn integer_field(&mut self, size: u8) -> FieldId {
        let asm = &mut self.asm;
        *self.data_fields[usize::from(size)].get_or_insert_with(|| asm.field(asm.cpu.data_field(u32::from(size) * 8)))
    }

    /// Emits an integer or an address of 1 to 8 bytes.
    #[inline(always)]
    pub fn integer(&mut self, size: u8, value: Expr, span: Span) -> Fallible {
        let mut field = self.integer_field(size);
        if let Term::Node(node) = value.term {
            field = self.field_for_operator(self.asm.exprs.nodes[node], size).unwrap_or(field);
        }
        self.value_in_field(field, value, span)
    }

    /// The field that an integer needs because of its outermost operator, if that is not the usual one.
    fn field_for_operator(&mut self, node: Node, size: u8) -> Option<FieldId> {
        match (node, size) {
            // The distance to a symbol is left to the object's writer or the linker, as it may be a function.
            (Node::Binary(BinaryOp::Subtract, Expr { term: Term::Symbol(target), .. }, ..), WORD)
                if self.asm.symbols[target].attributes & TEMPORARY == 0 =>
            {
                let word = self.integer_field(WORD);
                Some(self.asm.field(Field { always_relocated: true, ..self.asm.fields()[word] }))
            }
            (Node::Binary(BinaryOp::Divide, ..), 1) => self.encoder.jump_table_field(&mut self.asm),
            _ => None,
        }
    }

    /// Emits a value in a field of its own, such as one from [`ElfEncoder::suffixed_field`].
    #[inline(always)]
    pub fn value_in_field(&mut self, field: FieldId, value: Expr, span: Span) -> Fallible {
        self.begin_value(value, span)?;
        self.asm.emit_value(field, value, DATA_RULE, span);
        Ok(())
    }

    #[inline(always)]
    fn begin_value(&mut self, value: Expr, span: Span) -> Fallible {
        self.begin_data();
        if value == Expr::number(0) { Ok(()) } else { self.require_contents(span) }
    }

    /// Emits an unsigned LEB128 number, whose length may be left to layout.
    #[inline]
    pub fn uleb128(&mut self, value: Expr, span: Span) -> Fallible {
        self.begin_value(value, span)?;
        self.asm.emit_computed(value, uleb128, span);
        Ok(())
    }

    /// Emits a signed LEB128 number, whose length may be left to layout.
    #[inline]
    pub fn sleb128(&mut self, value: Expr, span: Span) -> Fallible {
        self.begin_value(value, span)?;
        self.asm.emit_computed(value, sleb128, span);
        Ok(())
    }

    /// Emits bytes as they are.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8], span: Span) -> Fallible {
        self.begin_data();
        if bytes.iter().any(|&byte| byte != 0) {
            self.require_contents(span)?;
        }
        self.asm.emit_bulk(bytes, span)
    }

    /// Emits `count` items of `size` bytes.
    pub fn space(&mut self, count: Expr, size: u32, fill: Fill, span: Span) -> Fallible {
        self.begin_data();
        self.asm.emit_space(count, size, fill, span)
    }

    /// Makes the current section depend on an address, so that a linker keeps the section that holds it.
    pub fn depend_on(&mut self, address: Expr, span: Span) {
        let field = self.asm.field(dependency());
        let fixups = &[Fixup { expr: address, span, offset: 0, field, rule: DATA_RULE }];
        self.asm.emit_form(Form { bytes: &[], fixups, cycles: Cycles::default() });
    }

    /// Pads to a multiple of `boundary`, a power of two, unless that takes more than `most` bytes.
    ///
    /// Without a `fill`, code is padded with instructions that do nothing, and data with zeros.
    pub fn align(&mut self, boundary: u32, most: Option<u32>, fill: Option<Fill>, span: Span) -> Fallible {
        if boundary <= 1 {
            return Ok(());
        }
        let most = most.unwrap_or(u32::MAX);
        let is_code = self.asm.header(self.asm.current_section()).attributes & SHF_EXECINSTR != 0;
        let fill = if is_code && fill.is_none() {
            let padding = if most < boundary - 1 { Padding::Bounded } else { Padding::Certain };
            self.with_encoder(|encoder, asm| encoder.begin_code_padding(asm, padding))
        } else {
            self.begin_data();
            fill.unwrap_or(Fill::byte(0))
        };
        self.asm.align(boundary, most, fill, span)
    }

    /// Pads up to an address. A plain number counts from the section's start.
    pub fn pad_to(&mut self, mut goal: Expr, fill: Fill, span: Span) -> Fallible {
        let is_floating = self.asm.address(self.asm.here()).base != Base::Absolute;
        if is_floating && self.asm.estimate(goal).is_ok_and(|goal| goal.base == Base::Absolute) {
            let start = Expr { term: Term::Section(self.asm.current_section()), addend: 0 };
            goal = self.asm.exprs.binary(BinaryOp::Add, start, goal, span)?;
        }
        self.begin_data();
        self.asm.pad_to(goal, fill, span)
    }
}
