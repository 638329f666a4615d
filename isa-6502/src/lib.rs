//! The 6502 family. The instruction sets are in `tables/`; this adds the one hazard that a table cannot state.

use wes_core::{
    Assembler, Assertion, AssertionKind, BinaryOp, Cpu, Cursor, Diagnostic, Encoder, Expr, Fallible, Level, Mnemonic,
    Operand, OperandReader, Span, UnaryOp,
};
use wes_isa_defs::{Table, TableEncoder};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// The message of the check that an NMOS 6502's encoder adds to each `jmp (pointer)`.
const PAGE_WRAP: &str = "this pointer is the last byte of a page, so an NMOS 6502 jumps to the wrong address";

pub fn encoder(table: &'static Table) -> Box<dyn Encoder> {
    let encoder = TableEncoder::new(table, &CPUS);
    match encoder.lookup(b"jmp") {
        Some(jmp) if table.initial_flags & table.flag("nmos") != 0 => Box::new(Nmos { encoder, jmp }),
        _ => Box::new(encoder),
    }
}

/// An NMOS 6502, whose `jmp (pointer)` takes the high byte from the wrong page when the pointer ends one.
struct Nmos {
    encoder: TableEncoder,
    jmp: Mnemonic,
}

impl Encoder for Nmos {
    fn cpu(&self) -> Cpu {
        self.encoder.cpu()
    }

    fn lookup(&self, name: &[u8]) -> Option<Mnemonic> {
        self.encoder.lookup(name)
    }

    fn instruction(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        self.encoder.instruction(asm, mnemonic, span, operands, reader)?;
        if mnemonic == self.jmp && self.encoder.table().text(self.encoder.narrowest_form().mode) == "ind" {
            let Operand { expr, span, .. } = self.encoder.reading().operands[0];
            let low_byte = asm.exprs.unary(UnaryOp::Bits { from: 0, width: 8 }, expr, span)?;
            let condition = asm.exprs.binary(BinaryOp::NotEqual, low_byte, Expr::number(0xff), span)?;
            let kind = AssertionKind::Hazard { help: "move it by one" };
            asm.assertions.push(Assertion { condition, level: Level::Warning, message: PAGE_WRAP.into(), kind, span });
        }
        Ok(())
    }

    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
        self.encoder.explain_missing(name, span)
    }

    fn mnemonics(&self) -> Vec<&str> {
        self.encoder.mnemonics()
    }
}
