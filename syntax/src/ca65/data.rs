//! The directives that lay down data or space.

use wes_core::annex::{ScopeKind, Stretch};
use wes_core::{ByteOrder, Cpu, Cursor, Expr, Fallible, Fill, Kind, RangeRule, Span, Token, UnaryOp, error};

use super::Reader;
use super::keywords::Datum;
use super::settings::Feature;
use super::systems::Processor;

/// The largest alignment that ld65 takes.
const ALIGNMENT: u32 = 0x1_0000;

impl Datum {
    pub fn bytes(self) -> u8 {
        match self {
            Datum::Byte | Datum::Literal | Datum::Part(_) => 1,
            Datum::Word | Datum::BigWord | Datum::Address => 2,
            Datum::FarAddress => 3,
            Datum::DoubleWord => 4,
        }
    }

    /// As cc65's debug information encodes it.
    fn element_type(self) -> Option<&'static [u8]> {
        match self {
            Datum::Byte | Datum::Literal => Some(&[0x20]),
            Datum::Word => Some(&[0x21]),
            Datum::BigWord => Some(&[0x51]),
            Datum::Address => Some(&[0x41, 0]),
            Datum::FarAddress => Some(&[0x42, 0]),
            Datum::DoubleWord | Datum::Part(_) => None,
        }
    }
}

impl Reader<'_> {
    pub(super) fn data(&mut self, datum: Datum, cursor: &mut Cursor) -> Fallible {
        let start = self.asm.here();
        let field = match datum {
            Datum::BigWord => self.asm.field(Cpu { byte_order: ByteOrder::Big, ..self.asm.cpu.clone() }.data_field(16)),
            _ => self.fields.field(&mut self.asm, datum.bytes()),
        };
        let drops_bank = datum == Datum::Address && self.context.cpus.current == Processor::W65816;
        let rule =
            if drops_bank || self.context.has(Feature::ForceRange) { RangeRule::Truncate } else { RangeRule::Unsigned };
        loop {
            if cursor.kind() == Kind::STRING && matches!(datum, Datum::Byte | Datum::Literal) {
                self.string(cursor.take(), datum == Datum::Byte)?;
            } else {
                let (mut expr, span) = self.context.value(&mut self.asm, cursor)?;
                if let Datum::Part(from) = datum {
                    expr = self.asm.exprs.unary(UnaryOp::Bits { from, width: 8 }, expr, span)?;
                }
                if let Some(number) = expr.as_number().filter(|number| number >> (8 * datum.bytes()) != 0) {
                    expr = self.context.traceable(&self.asm, number);
                }
                self.asm.emit_value(field, expr, rule, span);
            }
            if !cursor.eat(b',') {
                break;
            }
        }
        if let Some(element) = datum.element_type().filter(|_| self.context.wants_debug_info) {
            let bytes = self.asm.offset(start)..self.asm.offset(self.asm.here());
            self.context.notes.arrays.push((Stretch { section: start.section, bytes }, element));
        }
        Ok(())
    }

    fn string(&mut self, token: Token, is_mapped: bool) -> Fallible {
        self.bytes.clear();
        self.bytes.extend_from_slice(self.asm.names.bytes(token.name()));
        if is_mapped {
            let exact_bytes = self.context.lexer.exact_bytes.borrow();
            let exact = exact_bytes.get(&token.name());
            for (index, byte) in self.bytes.iter_mut().enumerate() {
                if !exact.is_some_and(|exact| exact[index]) {
                    *byte = self.context.charmap.code(*byte);
                }
            }
        }
        self.fields.emit_text(&mut self.asm, &self.bytes, token.span)
    }

    /// `.asciiz "string", ...`
    pub(super) fn terminated_string(&mut self, cursor: &mut Cursor) -> Fallible {
        loop {
            self.string(cursor.expect_kind(Kind::STRING, "a string in double quotes", &self.asm.names)?, true)?;
            if !cursor.eat(b',') {
                return self.fields.emit_text(&mut self.asm, &[0], cursor.previous());
            }
        }
    }

    /// Reads `, value`. Without one, the linker's configuration decides.
    fn fill(&mut self, cursor: &mut Cursor) -> Fallible<Fill> {
        if !cursor.eat(b',') {
            return Ok(Fill::Gap);
        }
        let (value, span) = self.context.constant(&mut self.asm, cursor)?;
        self.fields.fill(&mut self.asm, 1, value, RangeRule::Unsigned, span)
    }

    /// `.res count[, value]`
    pub(super) fn reserve(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let count = self.context.bounded(&mut self.asm, cursor, "the count", 0, 0x100_0000)?;
        let fill = self.fill(cursor)?;
        self.asm.emit_space(Expr::number(count), self.asm.cpu.unit_bytes(), fill, span)
    }

    /// `.align boundary[, value]`. It aligns the place in the segment, whatever `.org` has made of the address.
    pub(super) fn align(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let boundary = self.context.bounded(&mut self.asm, cursor, "the alignment", 1, ALIGNMENT)?;
        let fill = self.fill(cursor)?;
        if self.context.cpus.is_described {
            return self.asm.align(boundary, u32::MAX, fill, span);
        }
        let count = boundary - 1 - (self.asm.offset(self.asm.here()) + boundary - 1) % boundary;
        let header = self.asm.header_mut(self.asm.current_section());
        let mut multiples = (boundary.max(header.align)..=ALIGNMENT).step_by(boundary.max(header.align) as usize);
        header.align =
            multiples.find(|multiple| multiple.is_multiple_of(boundary.min(header.align))).ok_or_else(|| {
                error(
                    span,
                    format!(
                        "with the segment's earlier alignment of {}, this needs more than {ALIGNMENT}",
                        header.align
                    ),
                )
                .help("align to powers of two")
            })?;
        self.asm.emit_space(Expr::number(count.into()), 1, fill, span)
    }

    /// Reads the name of a struct or union, and gives its size.
    pub(super) fn record_size(&mut self, cursor: &mut Cursor) -> Fallible<u32> {
        let scopes = &mut self.context.scopes;
        let path = scopes.path(&mut self.asm, cursor)?;
        let block = scopes.find_scope(&self.asm, path).and_then(|scope| scopes.block(scope));
        block.filter(|block| block.kind == ScopeKind::Structure).and_then(|block| block.extent).ok_or_else(|| {
            error(path.span, format!("`{}` is not a complete struct or union", self.asm.names.show(path.name)))
                .help("define it with `.struct` above this line")
        })
    }

    /// `.tag struct[, count]`
    pub(super) fn tag(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let size = self.record_size(cursor)?;
        let count =
            if cursor.eat(b',') { self.context.bounded(&mut self.asm, cursor, "the count", 1, 0xff_ffff)? } else { 1 };
        self.asm.emit_space(Expr::number(count), size.saturating_mul(self.asm.cpu.unit_bytes()), Fill::Gap, span)
    }
}
