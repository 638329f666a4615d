//! What the streamer and the gas syntax need from a CPU besides its instructions.

use wes_core::{Assembler, Cursor, Encoder, Fallible, FieldId, Fill, OperandReader, Role, Span, Token};

/// What DWARF needs to know of a CPU.
#[derive(Clone, Copy, Debug)]
pub struct DwarfTraits {
    /// The size of the shortest instruction.
    pub code_step: u8,
    /// The signed size of a stack slot.
    pub data_step: i8,
    /// DWARF's number for the stack pointer.
    pub stack_pointer: u8,
    /// DWARF's number for the register that holds the return address.
    pub return_address: u8,
}

/// Whether an alignment is sure to be carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// It is.
    Certain,
    /// It is skipped if it would be too long.
    Bounded,
}

/// An encoder for a CPU whose sections mix code and data in ways that an ELF object records.
///
/// Its [`Encoder::finish`] lays out the sections that have addresses, and its [`Encoder::extension`] gives itself as a
/// `Box<dyn ElfEncoder>`.
pub trait ElfEncoder: Encoder {
    /// What DWARF needs to know of the CPU.
    fn dwarf(&self) -> DwarfTraits;

    /// Reads a register's name, if one comes next, and gives DWARF's number for it.
    fn dwarf_register(&mut self, asm: &mut Assembler, operands: &mut Cursor) -> Option<u32>;

    /// Padding that may be executed comes next. Gives the instructions to pad with.
    fn begin_code_padding(&mut self, asm: &mut Assembler, padding: Padding) -> Fill;

    /// Whether GNU as would leave the last instruction's size to layout, even if its size is plain already.
    fn may_have_relaxed(&self) -> bool;

    /// The field for a word whose symbol has a suffix, as in `table(GOT)`. `name` is in lower case.
    fn suffixed_field(&mut self, asm: &mut Assembler, name: &[u8]) -> Option<FieldId>;

    /// Carries out a directive that stands after a name, if the operands start with one.
    fn named_directive(&mut self, asm: &mut Assembler, name: Token, operands: &mut Cursor) -> Fallible<bool>;

    /// Whether the two words of a `.double` are stored in the opposite order from the bytes in each.
    fn swaps_words_of_doubles(&self) -> bool {
        false
    }

    /// The names of its directives, with their dots.
    fn directives(&self) -> &'static [&'static str];

    /// Whether one of [`ElfEncoder::directives`] emits instructions.
    fn emits_instructions(&self, directive: &str) -> bool;

    /// The field for a byte that holds a scaled distance, if the CPU has tables of jumps made of such.
    fn jump_table_field(&mut self, asm: &mut Assembler) -> Option<FieldId>;
}

/// The same encoder, if it is an [`ElfEncoder`].
pub fn elf_encoder(encoder: Box<dyn Encoder>) -> Option<Box<dyn ElfEncoder>> {
    encoder.extension()?.downcast().ok().map(|boxed| *boxed)
}

/// Reads an expression whose value is needed at once, after an optional `#`.
pub fn constant(asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible<(i64, Span)> {
    cursor.eat(b'#');
    let operand = reader.operand(asm, cursor, Role::Immediate)?;
    Ok((asm.number_now(operand.expr, operand.span)?, operand.span))
}
