//! The course of a unit, in every syntax that reads its source once.

use wes_core::{Assembled, Assembler, Encoder, Fallible, SourceFile, Unit};

/// A syntax's reader of one unit. [`read_unit`] drives it.
pub trait UnitReader {
    fn asm(&mut self) -> &mut Assembler;

    /// Puts a file that the command line names on the input stack.
    fn open(&mut self, source: &SourceFile) -> Fallible;

    /// Reads until the input stack is empty.
    fn read(&mut self);

    /// Reports the blocks that are still open, and settles what had to wait for the end of the source.
    fn end_source(&mut self);

    /// Every encoder that the reader owns, with the assembler that they emit into.
    fn encoders(&mut self) -> (&mut Assembler, Vec<&mut Box<dyn Encoder>>);

    fn into_assembled(self) -> Assembled;
}

/// Reads a unit's files as one text, finishes the encoders and makes the object.
pub fn read_unit(mut reader: impl UnitReader, unit: &Unit) -> Assembled {
    for source in unit.sources {
        let opened = reader.open(source);
        reader.asm().diagnostics.check(opened);
        reader.read();
    }
    reader.end_source();
    let (asm, encoders) = reader.encoders();
    for encoder in encoders {
        encoder.finish(asm);
    }
    reader.into_assembled()
}
