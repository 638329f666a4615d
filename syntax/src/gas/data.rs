//! The directives that emit data or padding.

use wes_core::{BinaryOp, Cursor, Cycles, Expr, Fallible, FieldId, Fill, Fixup, Form, Kind, RangeRule, Span, error};
use wes_elf::{DATA_RULE, Streamer, label_behind};

use super::keywords::{Directive, Ending};
use super::lexer::{Lexer, float_text, plain_number, skip_space, string};
use super::{Reader, floats};
use crate::shared::data::DataFields;
use crate::shared::include;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

/// A number of so many bits is one byte in LEB128, signed or not.
const LEB128_BYTE_BITS: u8 = 6;
/// `.align 0` aligns to this power of two.
const DEFAULT_ALIGNMENT_POWER: i64 = 2;

impl Reader<'_> {
    /// Calls `item` for each of some operands that commas separate. There may be none.
    #[inline(always)]
    fn each(&mut self, cursor: &mut Cursor, mut item: impl FnMut(&mut Self, &mut Cursor) -> Fallible) -> Fallible {
        self.out.begin_data();
        let mut has_more = !cursor.at_end();
        while has_more {
            item(self, cursor)?;
            has_more = cursor.eat(b',');
        }
        Ok(())
    }

    /// Emits a small number that is all that is left of the line, if there is one. Most of a compiler's lines are such.
    /// This shortcut saves 5% of the time on a compiler's output with debug information.
    #[inline(always)]
    pub(super) fn lone_number(&mut self, directive: Directive, scanner: &mut Scanner) -> bool {
        let Some((value, length)) = plain_number(scanner.rest()) else { return false };
        let (size, bits) = match directive {
            // A shift by 64 would overflow.
            Directive::Integers(size) => (size, 8 * size.min(7)),
            _ => (1, LEB128_BYTE_BITS),
        };
        let is_lone = scanner.peek(length) == b'\n' && value >> bits == 0 && self.out.has_contents();
        if is_lone {
            scanner.at += length;
            self.out.begin_data();
            self.out.asm.emit_packed(value as u128, size, &[], Cycles::default());
        }
        is_lone
    }

    /// Reads expressions that commas separate, and has `emit` make a datum of each.
    #[inline(always)]
    pub(super) fn each_value(
        &mut self,
        cursor: &mut Cursor,
        emit: impl Fn(&mut Streamer, Expr, Span) -> Fallible,
    ) -> Fallible {
        self.each(cursor, |reader, cursor| {
            let (value, span) = reader.expressions.expression(&mut reader.out.asm, cursor)?;
            emit(&mut reader.out, value, span)
        })
    }

    #[inline(always)]
    pub(super) fn integers(&mut self, size: u8, cursor: &mut Cursor) -> Fallible {
        self.each(cursor, |reader, cursor| {
            // An empty operand is a zero.
            let (value, span) = match cursor.kind() {
                Kind::COMMA | Kind::END => (Expr::number(0), cursor.previous()),
                _ => reader.expressions.expression(&mut reader.out.asm, cursor)?,
            };
            if cursor.kind() == Kind(b'(') && size == 4 {
                let (field, value) = reader.suffix(value, cursor)?;
                return reader.out.value_in_field(field, value, span);
            }
            reader.out.integer(size, value, span)
        })
    }

    fn suffixed_field(&mut self, suffix: &[u8]) -> Option<FieldId> {
        self.out.with_encoder(|encoder, asm| encoder.suffixed_field(asm, suffix))
    }

    /// Reads the rest of a word such as `table(GOT) + 4`, and gives its field and its whole value.
    #[inline(never)]
    fn suffix(&mut self, target: Expr, cursor: &mut Cursor) -> Fallible<(FieldId, Expr)> {
        cursor.skip(1);
        let suffix = cursor.expect_kind(Kind::NAME, "a kind of relocation", &self.out.asm.names)?;
        cursor.expect(b')', &self.out.asm.names)?;
        let name = self.out.asm.names.bytes(suffix.name()).to_ascii_lowercase();
        let field = self.suffixed_field(&name).ok_or_else(|| {
            error(suffix.span, "there is no such kind of relocation")
                .help("some are `GOT`, `GOTOFF`, `target1` and `prel31`")
        })?;
        if !matches!(cursor.kind(), Kind(b'+' | b'-')) {
            return Ok((field, target));
        }
        let (addend, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        Ok((field, self.out.asm.exprs.binary(BinaryOp::Add, target, addend, span)?))
    }

    /// `.rel31 bit, target`
    pub(super) fn rel31(&mut self, cursor: &mut Cursor) -> Fallible {
        let (bit, span) = self.expressions.number(&mut self.out.asm, cursor)?;
        if !matches!(bit, 0 | 1) {
            return Err(error(span, "the top bit must be 0 or 1"));
        }
        let field = self.suffixed_field(b"prel31").ok_or_else(|| error(span, "this CPU has no such relocation"))?;
        cursor.expect(b',', &self.out.asm.names)?;
        let (expr, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        self.out.require_contents(span)?;
        self.out.begin_data();
        let fixups = &[Fixup { expr, span, offset: 0, field, rule: RangeRule::AsField }];
        self.out.asm.emit_form(Form { bytes: &((bit as u32) << 31).to_le_bytes(), fixups, cycles: Cycles::default() });
        Ok(())
    }

    /// `.reloc place, R_ARM_NONE, symbol`, which keeps a linker from dropping the symbol's section.
    pub(super) fn relocation(&mut self, cursor: &mut Cursor) -> Fallible {
        let (place, _) = self.expressions.expression(&mut self.out.asm, cursor)?;
        cursor.expect(b',', &self.out.asm.names)?;
        let kind = cursor.expect_kind(Kind::NAME, "a kind of relocation", &self.out.asm.names)?;
        let is_elsewhere = label_behind(&self.out.asm, place)
            .is_some_and(|label| label.location.section != self.out.asm.current_section());
        if !self.out.asm.names.bytes(kind.name()).ends_with(b"_NONE") || is_elsewhere {
            return Err(error(
                kind.span,
                "wes supports `.reloc` only for the relocation `NONE`, in the current section",
            )
            .help("write the datum or instruction with the symbol as its operand"));
        }
        if cursor.eat(b',') {
            let (expr, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
            self.out.depend_on(expr, span);
        }
        Ok(())
    }

    /// Reads a number of up to 128 bits.
    pub(super) fn octas(&mut self, cursor: &mut Cursor) -> Fallible {
        self.each(cursor, |reader, cursor| {
            let span = cursor.peek().span;
            let value = match long_number(&reader.out.asm, cursor) {
                Some(value) => value,
                None => i128::from(reader.expressions.number(&mut reader.out.asm, cursor)?.0) as u128,
            };
            reader.out.bytes(&value.to_le_bytes(), span)
        })
    }

    /// Fails unless the statement ends here.
    fn expect_end(&mut self, scanner: &mut Scanner, expected: &str) -> Fallible {
        match scanner.token(&Lexer, &mut self.out.asm.names, Kind::END) {
            Some(token) => Err(Cursor::new(&[token], token.span).unexpected(expected, &self.out.asm.names)),
            None => Ok(()),
        }
    }

    pub(super) fn floats(&mut self, size: u8, scanner: &mut Scanner) -> Fallible {
        self.out.begin_data();
        loop {
            skip_space(scanner);
            let start = scanner.at;
            let text = float_text(scanner);
            if scanner.at == start {
                return self.expect_end(scanner, "a floating-point number");
            }
            let span = scanner.span_from(start);
            let bits = floats::parse(text, size)
                .map_err(|_| error(span, "this is no floating-point number").help("write one such as 1.5 or -2e10"))?;
            let is_swapped = usize::from(size) == size_of::<f64>() && self.out.encoder().swaps_words_of_doubles();
            let bits = if is_swapped { bits.rotate_left(u32::BITS) } else { bits };
            self.out.bytes(&bits.to_le_bytes()[..size.into()], span)?;
            skip_space(scanner);
            if !scanner.eat(b',') {
                return self.expect_end(scanner, "`,` or the end of the statement");
            }
        }
    }

    /// Strings that no comma separates are one string.
    pub(super) fn strings(&mut self, size: u8, ending: Ending, scanner: &mut Scanner) -> Fallible {
        self.out.begin_data();
        let mut bytes = std::mem::take(&mut self.scratch);
        loop {
            skip_space(scanner);
            let start = scanner.at;
            bytes.clear();
            while scanner.peek(0) == b'"' {
                string(scanner, &mut bytes).map_err(|why| error(scanner.span_from(start), why))?;
                skip_space(scanner);
            }
            if ending == Ending::Zero && scanner.at > start {
                bytes.push(0);
            }
            if size > 1 {
                bytes = widened(&bytes, size);
            }
            self.out.bytes(&bytes, scanner.span_from(start))?;
            if !scanner.eat(b',') {
                self.scratch = bytes;
                return self.expect_end(scanner, "a string in double quotes");
            }
        }
    }

    /// Reads what to fill with, if a comma and a value come next.
    fn optional_fill(&mut self, size: u8, cursor: &mut Cursor) -> Fallible<Option<Fill>> {
        if !cursor.eat(b',') || matches!(cursor.kind(), Kind::COMMA | Kind::END) {
            return Ok(None);
        }
        let (value, span) = self.expressions.number(&mut self.out.asm, cursor)?;
        if value != 0 {
            self.out.require_contents(span)?;
        }
        // Erased flash is often written as a whole word of ones.
        let value = if value == 0xffff_ffff && size < 4 { -1 } else { value };
        DataFields::default().fill(&mut self.out.asm, size, value, DATA_RULE, span).map(Some)
    }

    /// `.space count, value`
    pub(super) fn space(&mut self, size: u8, cursor: &mut Cursor) -> Fallible {
        let (count, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        let fill = self.optional_fill(size, cursor)?.unwrap_or(Fill::byte(0));
        self.out.space(count, size.into(), fill, span)
    }

    /// `.fill count, size, value`. Only the low four bytes of the value count.
    pub(super) fn fill(&mut self, cursor: &mut Cursor) -> Fallible {
        let (count, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        let size = if cursor.eat(b',') { self.expressions.number(&mut self.out.asm, cursor)?.0 } else { 1 };
        let Ok(size @ 0..=8) = u8::try_from(size) else {
            return Err(
                error(cursor.previous(), "the size must be 0 to 8 bytes").help("the order is count, size, value")
            );
        };
        let value = if cursor.eat(b',') { self.expressions.number(&mut self.out.asm, cursor)?.0 } else { 0 };
        if value != 0 {
            self.out.require_contents(span)?;
        }
        let fill = Fill::Pattern { bytes: u64::from(value as u32).to_le_bytes(), size: size.max(1) };
        self.out.space(count, size.into(), fill, span)
    }

    /// `.nop size`: at least one instruction, and that many bytes.
    pub(super) fn nops(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let size: u16 =
            if cursor.at_end() { 0 } else { self.expressions.count(&mut self.out.asm, cursor, "the size")? };
        let nop = self.out.encoder().lookup(b"nop").ok_or_else(|| error(span, "this CPU has no `nop`"))?;
        self.input.charge(size.into(), span)?;
        let start = self.out.asm.offset(self.out.asm.here());
        loop {
            self.instruction(nop, span, &mut Cursor::new(&[], span))?;
            if self.out.asm.offset(self.out.asm.here()).saturating_sub(start) >= size.into() || start == u32::MAX {
                return Ok(());
            }
        }
    }

    /// `.incbin "file", skip, count`
    pub(super) fn include_bytes(&mut self, cursor: &mut Cursor) -> Fallible {
        let span = cursor.span();
        let file = include::FoundFile { span, ..self.find_file(cursor)? };
        self.out.require_contents(span)?;
        self.out.begin_data();
        let number = |asm: &mut _, cursor: &mut Cursor| self.expressions.number(asm, cursor);
        include::emit_binary(&mut self.out.asm, &file, cursor, include::Count::ZeroIsAll, number)
    }

    /// `.balign boundary, fill, most`
    pub(super) fn align(&mut self, directive: Directive, span: Span, cursor: &mut Cursor) -> Fallible {
        let is_given = !matches!(cursor.kind(), Kind::END | Kind::COMMA) && directive != Directive::Even;
        let (amount, place) = if is_given { self.expressions.number(&mut self.out.asm, cursor)? } else { (0, span) };
        let power_of_two = |power: i64| 1u32.checked_shl(u32::try_from(power).ok()?);
        let boundary = match directive {
            Directive::Even => Some(2),
            Directive::Align { is_power: false, .. } => u32::try_from(amount).ok().map(|bytes| bytes.max(1)),
            Directive::DefaultAlign if amount == 0 => power_of_two(DEFAULT_ALIGNMENT_POWER),
            _ => power_of_two(amount),
        };
        let fill_size = if let Directive::Align { fill_size, .. } = directive { fill_size } else { 1 };
        let boundary = boundary.filter(|boundary| boundary.is_power_of_two()).ok_or_else(|| {
            error(place, format!("nothing can be aligned to {amount} here"))
                .help("`.balign` takes a power of two, and `.align` and `.p2align` its exponent, up to 31")
        })?;
        let mut fill = self.optional_fill(fill_size, cursor)?;
        if directive == Directive::Even && fill.is_none() {
            fill = Some(Fill::byte(0));
        }
        let most =
            if cursor.eat(b',') { self.expressions.count(&mut self.out.asm, cursor, "the most to skip")? } else { 0 };
        if boundary > 1 {
            self.expressions.end_run(&self.out.asm);
        }
        // A limit of 0 is no limit.
        let most = if most == 0 { None } else { Some(most) };
        self.out.align(boundary, most, fill, span)
    }

    /// `.org address, fill`
    pub(super) fn org(&mut self, cursor: &mut Cursor) -> Fallible {
        let (goal, span) = self.expressions.expression(&mut self.out.asm, cursor)?;
        let fill = self.optional_fill(1, cursor)?.unwrap_or(Fill::byte(0));
        self.expressions.end_run(&self.out.asm);
        self.out.pad_to(goal, fill, span)
    }
}

/// Takes a number that is all of an operand, and may have up to 128 bits.
pub fn long_number(asm: &wes_core::Assembler, cursor: &mut Cursor) -> Option<u128> {
    if !matches!(cursor.kind_at(1), Kind::COMMA | Kind::END) {
        return None;
    }
    let text = str::from_utf8(asm.sources.bytes(cursor.peek().span)).ok()?;
    let value = match text.strip_prefix("0x") {
        Some(digits) => u128::from_str_radix(digits, 16).ok()?,
        // Octal and binary numbers are left to the lexer.
        None if text.starts_with('0') => return None,
        None => text.parse().ok()?,
    };
    cursor.skip(1);
    Some(value)
}

/// Each byte as a little-endian character of `size` bytes.
fn widened(bytes: &[u8], size: u8) -> Vec<u8> {
    let mut wide = Vec::with_capacity(bytes.len() * usize::from(size));
    for &byte in bytes {
        wide.extend_from_slice(&u64::from(byte).to_le_bytes()[..size.into()]);
    }
    wide
}
