//! The 6502 family. The instruction sets are in `tables/`; this adds the one hazard that a table cannot state.

use wes_core::{
    Assembler, Assertion, AssertionKind, BinaryOp, Expr, Fallible, Level, Mnemonic, Operand, Token, UnaryOp,
};
use wes_isa_defs::codegen::BuiltIn;
use wes_isa_defs::{EncoderState, Hooks, Table};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

const LAST_OF_PAGE: i64 = 0xff;

/// Warns where an NMOS 6502's `jmp (pointer)` would take the high byte from the wrong page.
pub struct PageWrap {
    jmp: Option<Mnemonic>,
}

impl Hooks for PageWrap {
    fn new(table: &Table) -> Self {
        Self { jmp: table.mnemonic(b"jmp") }
    }

    fn relatives() -> &'static [BuiltIn] {
        &CPUS
    }

    #[inline]
    fn before_emitting(
        &mut self,
        state: &mut EncoderState,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        _: &[Token],
    ) -> Fallible {
        if Some(mnemonic) == self.jmp
            && state.mode() == "ind"
            && state.has_flag("nmos")
            && let [pointer] = *state.operands()
        {
            return check_pointer(asm, pointer);
        }
        Ok(())
    }
}

fn check_pointer(asm: &mut Assembler, Operand { expr, span, .. }: Operand) -> Fallible {
    let low_byte = asm.exprs.unary(UnaryOp::Bits { from: 0, width: 8 }, expr, span)?;
    let condition = asm.exprs.binary(BinaryOp::NotEqual, low_byte, Expr::number(LAST_OF_PAGE), span)?;
    let message = "this pointer is the last byte of a page, so an NMOS 6502 jumps to the wrong address".into();
    let kind = AssertionKind::Hazard { help: "move it by one" };
    asm.assertions.push(Assertion { condition, level: Level::Warning, message, kind, span });
    Ok(())
}
