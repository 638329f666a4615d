//! The 65816. The instruction set is in `tables/`; this adds the directives that say how wide the registers are, and
//! the rules for banks that a table cannot state.

use wes_core::{
    Assembler, BinaryOp, Cpu, Cursor, Decoder, Diagnostic, Encoder, Expr, Fallible, Kind, Mnemonic, Operand,
    OperandReader, Span, error,
};
use wes_isa_defs::{Table, TableDecoder, TableEncoder};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// The instruction set. Its flags `m16` and `x16` choose between the widths of an immediate.
pub fn table() -> &'static Table {
    &CPUS[0].table
}

/// An encoder that starts with 8-bit registers, as the processor does.
pub fn encoder() -> Box<dyn Encoder> {
    let encoder = TableEncoder::new(table(), &CPUS);
    let pair = |names: [&[u8]; 2]| names.map(|name| encoder.lookup(name));
    Box::new(W65816 { jumps: pair([b"jmp", b"jsr"]), moves: pair([b"mvn", b"mvp"]), encoder })
}

/// A decoder that follows the register widths through `rep` and `sep`, in the order of addresses.
pub fn decoder() -> Box<dyn Decoder> {
    Box::new(TableDecoder::new(table(), Some(follow_widths)))
}

fn follow_widths(bytes: &[u8], flags: &mut u32, directives: &mut Vec<&'static str>) {
    let &[opcode, status] = bytes else { return };
    let is = |name: &[u8]| {
        let mut forms =
            table().find_mnemonic(name).into_iter().flat_map(|mnemonic| table().spellings_of(mnemonic, false));
        forms.any(|(_, spelling)| table().form(spelling).bits == opcode.into())
    };
    let widens = is(b"rep");
    for (bit, flag, names) in [(0x20, table().flag("m16"), ["a8", "a16"]), (0x10, table().flag("x16"), ["i8", "i16"])] {
        if status & bit != 0 && (*flags & flag != 0) != widens && (widens || is(b"sep")) {
            *flags ^= flag;
            directives.push(names[usize::from(widens)]);
        }
    }
}

struct W65816 {
    encoder: TableEncoder,
    jumps: [Option<Mnemonic>; 2],
    moves: [Option<Mnemonic>; 2],
}

impl W65816 {
    fn set_flag(&mut self, name: &str, is_set: bool) {
        let flag = table().flag(name);
        self.encoder.flags = if is_set { self.encoder.flags | flag } else { self.encoder.flags & !flag };
    }

    fn mode(&self) -> &'static str {
        table().text(self.encoder.narrowest_form().mode)
    }

    /// Lets a jump name its target by all 24 bits, if that lies in the jump's own bank.
    fn drop_own_bank(&mut self, asm: &mut Assembler) -> Fallible {
        let Operand { expr, span, .. } = &mut self.encoder.reading().operands[0];
        let here = asm.address_expr(asm.here());
        let own_bank = asm.exprs.binary(BinaryOp::And, here, Expr::number(!0xffff), *span)?;
        let has_bank = asm.exprs.binary(BinaryOp::Greater, *expr, Expr::number(0xffff), *span)?;
        let dropped = asm.exprs.binary(BinaryOp::Multiply, own_bank, has_bank, *span)?;
        *expr = asm.exprs.binary(BinaryOp::Subtract, *expr, dropped, *span)?;
        Ok(())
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
        let is_jump = self.jumps.contains(&Some(mnemonic));
        // With no size prefixes to say so, a `jsr` that became a `jsl` would silently need another return.
        let stays_in_bank = is_jump && reader.notation().brackets;
        if is_jump {
            self.set_flag("long_jumps", !stays_in_bank);
        }
        self.encoder.read(asm, mnemonic, span, operands, reader)?;
        if stays_in_bank && matches!(self.mode(), "jump" | "iax") {
            self.drop_own_bank(asm)?;
        }
        if self.moves.contains(&Some(mnemonic)) && self.mode() == "move_addresses" && !reader.notation().brackets {
            self.warn_of_banks_as_addresses(asm);
        }
        self.encoder.emit(asm)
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
