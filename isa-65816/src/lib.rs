//! The 65816. The instruction set is in `tables/`; this adds the directives that say how wide the registers are, and
//! the rules for banks that a table cannot state.

mod banks;
mod decoder;

use wes_core::{
    Assembler, Cpu, Cursor, Diagnostic, Encoder, Fallible, Kind, Location, Mnemonic, Notation, OperandReader,
    RangeRule, Span, Token, Width, error,
};
use wes_isa_defs::{Table, TableEncoder};

use self::banks::{BankCheck, Transfer};
pub use self::decoder::decoder;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// The instruction set. Its flags `m16` and `x16` choose between the widths of an immediate.
pub fn table() -> &'static Table {
    &CPUS[0].table
}

/// An encoder that starts with 8-bit registers, as the processor does.
pub fn encoder() -> Box<dyn Encoder> {
    let encoder = TableEncoder::new(table(), &CPUS);
    let mut is_branch = vec![false; table().mnemonics.len()];
    for (mnemonic, is_branch) in is_branch.iter_mut().enumerate() {
        let mut forms = table().spellings_of(mnemonic, false).map(|(_, spelling)| table().form(spelling));
        *is_branch = forms.any(|form| matches!(table().text(form.mode), "rel" | "rel16"));
    }
    Box::new(W65816 {
        jmp: encoder.lookup(b"jmp"),
        jsr: encoder.lookup(b"jsr"),
        jml: encoder.lookup(b"jml"),
        moves: [encoder.lookup(b"mvn"), encoder.lookup(b"mvp")],
        encoder,
        is_branch,
        bank_checks: Vec::new(),
        end_of_last_jml: None,
    })
}

struct W65816 {
    encoder: TableEncoder,
    jmp: Option<Mnemonic>,
    jsr: Option<Mnemonic>,
    jml: Option<Mnemonic>,
    moves: [Option<Mnemonic>; 2],
    /// By mnemonic.
    is_branch: Vec<bool>,
    bank_checks: Vec<BankCheck>,
    end_of_last_jml: Option<Location>,
}

impl W65816 {
    fn set_flag(&mut self, name: &str, is_set: bool) {
        let flag = table().flag(name);
        self.encoder.flags = if is_set { self.encoder.flags | flag } else { self.encoder.flags & !flag };
    }

    fn mode(&self) -> &'static str {
        table().text(self.encoder.narrowest_form().mode)
    }

    /// How the `jmp` or `jsr` that has been read depends on its bank, if it does.
    fn jump_transfer(&mut self, notation: Notation) -> Option<Transfer> {
        match (self.mode(), self.encoder.reading().operands[0].width) {
            ("iax", _) => Some(Transfer::Table),
            ("jump", Width::ByValue) if !notation.brackets => Some(Transfer::JumpByValue),
            ("jump", Width::Forced(24..) | Width::Needs(24..) | Width::Prefers(24..)) => None,
            ("jump", _) => Some(Transfer::Jump),
            _ => None,
        }
    }

    /// Notes that the instruction which has been read must stay in its bank. `tokens` are its operand.
    fn check_bank(&mut self, asm: &Assembler, mnemonic: Mnemonic, transfer: Transfer, tokens: &[Token]) {
        let operand = &self.encoder.reading().operands[0];
        // A mask or a function leaves only a number, and the source has then chosen the bank itself.
        let inside = if transfer == Transfer::Table { &tokens[1..] } else { tokens };
        let is_computed = inside.iter().any(|token| token.is(b'&') || token.is(b'('));
        let label = if is_computed || operand.expr.as_number().is_none() { None } else { asm.last_fixed_label };
        let follows_long_jump = Some(mnemonic) == self.jsr && self.end_of_last_jml == Some(asm.here());
        self.bank_checks.push(BankCheck {
            transfer,
            location: asm.here(),
            target: operand.expr,
            label,
            span: operand.span,
            follows_long_jump,
        });
    }

    /// `mvn 1,2` looks like two banks, but names two addresses in bank 0.
    fn warn_of_banks_as_addresses(&mut self, asm: &mut Assembler) {
        let [from, to] = self.encoder.reading().operands[..] else { return };
        if let (Some(source @ 0..=0xff), Some(destination @ 0..=0xff)) = (from.expr.as_number(), to.expr.as_number())
            && source | destination != 0
        {
            let warning = error(from.span.to(to.span), "these are addresses in bank 0, so this moves within bank 0")
                .help(format!("if they are banks, write `#{source}, #{destination}`"));
            asm.diagnostics.push(warning.warning());
        }
    }
}

impl Encoder for W65816 {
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
        let is_jump = [self.jmp, self.jsr].contains(&Some(mnemonic));
        if is_jump {
            // With no size prefixes to say so, a `jsr` that became a `jsl` would silently need another return.
            self.set_flag("long_jumps", !reader.notation().brackets);
        }
        let tokens = operands.rest();
        asm.last_fixed_label = None;
        self.encoder.read(asm, mnemonic, span, operands, reader)?;
        if self.is_branch[mnemonic.0 as usize] {
            self.encoder.reading().operands[0].rule = RangeRule::WithinBank;
            self.check_bank(asm, mnemonic, Transfer::Branch, tokens);
        } else if is_jump && let Some(transfer) = self.jump_transfer(reader.notation()) {
            if reader.notation().brackets {
                // The target may be named by all 24 bits.
                self.encoder.reading().operands[0].rule = RangeRule::Truncate;
            }
            self.check_bank(asm, mnemonic, transfer, tokens);
        }
        if self.moves.contains(&Some(mnemonic)) && self.mode() == "move_addresses" && !reader.notation().brackets {
            self.warn_of_banks_as_addresses(asm);
        }
        self.encoder.emit(asm)?;
        if Some(mnemonic) == self.jml {
            self.end_of_last_jml = Some(asm.here());
        }
        Ok(())
    }

    fn finish(&mut self, asm: &mut Assembler) {
        banks::assert_all(&self.bank_checks, asm);
    }

    fn explain_missing(&self, _: &[u8], _: Span) -> Option<Box<Diagnostic>> {
        None
    }

    fn mnemonics(&self) -> Vec<&str> {
        self.encoder.mnemonics()
    }

    fn directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        _: Span,
        operands: &mut Cursor,
        _: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        let (flag, is_wide) = match name {
            b"a8" | b"as" => ("m16", false),
            b"a16" | b"al" => ("m16", true),
            b"i8" | b"x8" | b"xs" => ("x16", false),
            b"i16" | b"x16" | b"xl" => ("x16", true),
            b"longa" => ("m16", on_or_off(asm, operands)?),
            b"longi" => ("x16", on_or_off(asm, operands)?),
            _ => return Ok(false),
        };
        self.set_flag(flag, is_wide);
        Ok(true)
    }
}

fn on_or_off(asm: &Assembler, operands: &mut Cursor) -> Fallible<bool> {
    let token = operands.peek();
    let is = |word: &[u8]| token.kind == Kind::NAME && asm.names.bytes(token.name()).eq_ignore_ascii_case(word);
    if !is(b"on") && !is(b"off") {
        return Err(operands.unexpected("`on` or `off`", &asm.names));
    }
    operands.skip(1);
    Ok(is(b"on"))
}
