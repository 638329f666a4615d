//! The directives that are ARM's own, apart from those for unwinding.

use wes_core::text::number;
use wes_core::{
    Assembler, Cursor, Cycles, Diagnostic, Expr, Fallible, Field, Fixup, Form, Kind, OperandReader, RangeRule, Role,
    ScopeId, Slice, Span, Token, error,
};
use wes_elf::{constant, imply_function};

use crate::Thumb;
use crate::decoder::FIRST_WIDE_BYTE;
use crate::encoder::ThumbSwitch;
use crate::operands::{Keyword, built_in};
use crate::table::{NARROW_SIZE, WIDE_SIZE};

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    ".syntax", ".thumb", ".arm", ".code", ".force_thumb", ".thumb_func", ".thumb_set", ".cpu", ".arch", ".arch_extension", ".object_arch", ".fpu",
    ".eabi_attribute", ".ltorg", ".pool", ".inst", ".inst.n", ".inst.w", ".req", ".unreq", ".fnstart", ".fnend",
    ".cantunwind", ".personality", ".personalityindex", ".handlerdata", ".save", ".vsave", ".pad", ".setfp", ".movsp",
    ".unwind_raw",
];

/// The rest of the statement as one word in lower case, such as `armv8-m.main+fp`.
fn word(asm: &Assembler, cursor: &mut Cursor) -> (String, Option<Span>) {
    let span = cursor.span();
    cursor.skip(cursor.rest().len());
    (String::from_utf8_lossy(asm.sources.bytes(span)).to_ascii_lowercase(), Some(span))
}

fn a32(span: Span) -> Box<Diagnostic> {
    error(span, "wes does not assemble A32, the ARM instruction set, and Cortex-M cannot run it")
        .help("write `.thumb`; with gcc, pass -mthumb and a Cortex-M -mcpu")
        .fatal()
}

impl Thumb {
    pub(crate) fn run_directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        match name {
            b"syntax" => match word(asm, cursor) {
                (word, _) if word == "unified" || word == "divided" => self.is_unified = word == "unified",
                (_, span) => return Err(error(span, "there is no such syntax").help("choose `unified` or `divided`")),
            },
            b"thumb" | b"force_thumb" => {}
            b"arm" => return Err(a32(span)),
            b"code" => match constant(asm, cursor, reader)? {
                (16, _) => {}
                (32, _) => return Err(a32(span)),
                (_, span) => return Err(error(span, "there is no such instruction set").help("Thumb is `.code 16`")),
            },
            b"thumb_func" => self.awaits_function = true,
            b"thumb_set" => thumb_set(asm, cursor, reader)?,
            b"cpu" | b"arch" | b"object_arch" | b"arch_extension" | b"fpu" => {
                let (word, span) = word(asm, cursor);
                match name {
                    b"cpu" => self.selection.set_core(&word, span),
                    b"arch" => self.selection.set_architecture(&word, span),
                    b"object_arch" => self.recorded.set_architecture(&word, span),
                    b"fpu" => self.selection.set_unit(&word, span),
                    _ => self.selection.extend(&word, span),
                }?;
            }
            b"eabi_attribute" => self.attributes.set(asm, cursor, reader)?,
            b"ltorg" | b"pool" => self.flush_pool(asm)?,
            b"inst" => self.raw_instructions(asm, None, cursor, reader)?,
            b"inst.n" => self.raw_instructions(asm, Some(NARROW_SIZE), cursor, reader)?,
            b"inst.w" => self.raw_instructions(asm, Some(WIDE_SIZE), cursor, reader)?,
            b"req" => return Err(error(span, "`.req` needs a name before it").help("an example: `count .req r4`")),
            b"unreq" => self.remove_alias(asm, cursor)?,
            _ => return self.unwind_directive(asm, name, span, cursor, reader),
        }
        if matches!(name, b"thumb" | b"code" | b"thumb_func") && self.thumb_switch == ThumbSwitch::NotYet {
            self.thumb_switch = ThumbSwitch::In(asm.current_section());
        }
        self.update_state();
        Ok(true)
    }

    /// `.inst`: instructions given by their bits.
    fn raw_instructions(
        &mut self,
        asm: &mut Assembler,
        size: Option<u8>,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        loop {
            let operand = reader.operand(asm, cursor, Role::Data)?;
            let expr = operand.expr;
            let span = operand.span;
            let size = match size {
                Some(size) => size,
                None => size_by_bits(asm.number_now(expr, span)?, span)?,
            };
            // The first halfword in memory is the higher one.
            let mut field = Field { size, ..Field::new(Role::Immediate, size * 8) };
            field.slices[0] = Slice { from: 0, width: 16, to: size * 8 - 16 };
            if size == WIDE_SIZE {
                field.slices[1] = Slice { from: 16, width: 16, to: 0 };
            }
            let fixups = &[Fixup { expr, span, offset: 0, field: asm.field(field), rule: RangeRule::AsField }];
            self.mapping.begin_code(asm, span);
            self.it.skip();
            asm.emit_form(Form { bytes: &[0; 4][..size.into()], fixups, cycles: Cycles::default() });
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    /// Gives a name a meaning as it is written, in lower case and in upper case.
    fn set_keyword(&mut self, asm: &mut Assembler, name: Token, keyword: Keyword) {
        let text = asm.names.bytes(name.name()).to_vec();
        for spelling in [text.to_ascii_lowercase(), text.to_ascii_uppercase(), text] {
            self.keywords.0.insert(asm.names.intern(&spelling), keyword);
        }
    }

    /// `name .req register`
    pub(crate) fn define_alias(&mut self, asm: &mut Assembler, name: Token, cursor: &mut Cursor) -> Fallible {
        let keyword = self.keywords.peek(cursor, &asm.names);
        if !matches!(keyword, Keyword::Register(..) | Keyword::Word(_)) {
            return Err(cursor.unexpected("a register", &asm.names));
        }
        cursor.skip(1);
        match self.keywords.of(name.name(), &asm.names) {
            old @ Keyword::Register(..) if old != keyword => {
                let message = format!("`{}` already names another register", asm.names.show(name.name()));
                let is_built_in = built_in(asm.names.bytes(name.name())) == old;
                let help = if is_built_in { "choose another name" } else { "free the name with `.unreq` first" };
                return Err(error(name.span, message).help(help));
            }
            _ => self.set_keyword(asm, name, keyword),
        }
        Ok(())
    }

    fn remove_alias(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?;
        let original = built_in(asm.names.bytes(name.name()));
        if self.keywords.of(name.name(), &asm.names) == original && !matches!(original, Keyword::Register(..)) {
            return Err(error(name.span, format!("`{}` names no register", asm.names.show(name.name())))
                .help("remove this line, or give the name with `.req` above"));
        }
        self.set_keyword(asm, name, original);
        Ok(())
    }
}

/// The size of the instruction that a number is, with its first halfword on top.
fn size_by_bits(bits: i64, span: Span) -> Fallible<u8> {
    let first_wide_halfword = i64::from(FIRST_WIDE_BYTE) << 8;
    if (0..first_wide_halfword).contains(&bits) {
        return Ok(NARROW_SIZE);
    }
    if bits >= first_wide_halfword << 16 {
        return Ok(WIDE_SIZE);
    }
    let neither = error(span, format!("{} is no whole instruction of either size", number(bits)));
    Err(neither.help("give the size with `.inst.n` or `.inst.w`"))
}

/// `.thumb_set name, function`
fn thumb_set(asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible {
    let name = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?;
    cursor.expect(b',', &asm.names)?;
    let target = reader.operand(asm, cursor, Role::Address)?.expr;
    // A number is never relocated, so it gets its Thumb bit now.
    let target = target.as_number().map_or(target, |address| Expr::number(address | 1));
    let symbol = asm.symbols.mention(ScopeId::GLOBAL, name.name(), name.span);
    let symbol = asm.assign(symbol, target, name.span)?;
    imply_function(&mut asm.symbols[symbol]);
    Ok(())
}
