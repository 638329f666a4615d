//! `.smart`, which follows what `rep` and `sep` do to the widths of the 65816's registers.

use wes_core::{Assertion, AssertionKind, BinaryOp, Expr, Fallible, Level, SectionId, Span, Token, UnaryOp, error};

use super::Reader;
use super::cpu::{Register, RegisterWidth};

// The bits of the status register that make the accumulator and the index registers narrow.
const STATUS_M: i64 = 0x20;
const STATUS_X: i64 = 0x10;

const HELP: &str = "state the widths with `.a8`, `.a16`, `.i8` and `.i16`, or write `::name` for an outer constant";

/// A `rep` or `sep` whose operand had no value, and that execution comes straight from.
#[derive(Clone, Copy)]
pub struct UnfollowedStatus {
    bits: Expr,
    width: RegisterWidth,
    section: SectionId,
}

impl Reader<'_> {
    /// After `rep` or `sep`, gives `width` to the registers whose bits the operand has.
    pub(super) fn follow_status(&mut self, width: RegisterWidth, span: Span) -> Fallible {
        let operand = self.context.operand.last_value;
        let Some(bits) = operand.and_then(|expr| self.context.known(&self.asm, expr)) else {
            let section = self.asm.current_section();
            self.unfollowed_status = operand.map(|bits| UnfollowedStatus { bits, width, section });
            return Err(error(span, "`.smart` cannot follow this, because its operand has no value here")
                .help(HELP)
                .warning());
        };
        if bits & STATUS_M != 0 {
            self.set_width(Register::Accumulator, width, span)?;
        }
        if bits & STATUS_X != 0 {
            self.set_width(Register::Index, width, span)?;
        }
        Ok(())
    }

    /// For an instruction after such a `rep` or `sep`: asserts that its immediate has the width that the CPU will read.
    #[cold]
    pub(super) fn check_unfollowed_status(&mut self, mnemonic: Span, operand: &[Token]) -> Fallible {
        let Some(status) = self.unfollowed_status else { return Ok(()) };
        if status.section != self.asm.current_section() {
            return Ok(());
        }
        let cpus = &self.context.cpus;
        let (bit, assumed) = match &self.asm.sources.bytes(mnemonic).to_ascii_lowercase()[..] {
            b"adc" | b"and" | b"bit" | b"cmp" | b"eor" | b"lda" | b"ora" | b"sbc" => (STATUS_M, cpus.accumulator_width),
            b"cpx" | b"cpy" | b"ldx" | b"ldy" => (STATUS_X, cpus.index_width),
            // After these, the widths may be any.
            b"bra" | b"brl" | b"jml" | b"jmp" | b"jsl" | b"jsr" | b"plp" | b"rep" | b"rti" | b"rtl" | b"rts"
            | b"sep" | b"xce" => {
                self.unfollowed_status = None;
                return Ok(());
            }
            _ => return Ok(()),
        };
        if assumed == status.width || !operand.first().is_some_and(|first| first.is(b'#')) {
            return Ok(());
        }
        let changed = self.asm.exprs.binary(BinaryOp::And, status.bits, Expr::number(bit), mnemonic)?;
        self.asm.assertions.push(Assertion {
            condition: self.asm.exprs.unary(UnaryOp::LogicalNot, changed, mnemonic)?,
            level: Level::Error,
            message: "this immediate has the wrong width, because `.smart` could not follow the `rep` or `sep` above"
                .into(),
            kind: AssertionKind::Hazard { help: HELP },
            span: mnemonic,
        });
        Ok(())
    }
}
