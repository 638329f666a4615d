//! The directives. Like instructions they are known by their type, so a program can give them other names.

use wes_core::{Cursor, Fallible, Kind, Span, Token, error};

use super::segments::{BSS, DATA, Spill, TEXT};
use super::value::{Type, Typed};
use super::{Reader, Skipping, Sweep, hints};

impl Reader {
    /// Carries out the directive of this type. Returns false if there is none.
    pub(super) fn directive(&mut self, kind: Type, span: Span, cursor: &mut Cursor) -> Fallible<bool> {
        let sweep = self.state.sweep;
        match kind {
            Type::BYTE => self.bytes(span, cursor)?,
            Type::EVEN => self.state.segments.make_even(sweep, &mut self.asm, span),
            // The first sweep has settled these.
            Type::IF | Type::ORG | Type::BOUNDARY if sweep != Sweep::Estimate => cursor.skip(cursor.rest().len()),
            Type::IF => {
                let (condition, _) = self.value_now(cursor)?;
                if condition.value == 0 {
                    self.skipping = Some(Skipping { depth: 1, span });
                }
            }
            Type::ORG | Type::BOUNDARY => self.placement(kind, cursor)?,
            Type::ENDIF => {}
            Type::GLOBL => self.globals(cursor),
            Type::COMM => self.common(cursor)?,
            Type::TO_TEXT => self.state.segments.switch(TEXT, sweep, &mut self.asm, span),
            Type::TO_DATA => self.state.segments.switch(DATA, sweep, &mut self.asm, span),
            Type::TO_BSS => self.state.segments.switch(BSS, sweep, &mut self.asm, span),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Passes over tokens up to the `.endif` that ends the skipping, wherever it stands, and returns the rest.
    pub(super) fn skip<'a>(&mut self, mut tokens: &'a [Token]) -> &'a [Token] {
        while let Some(Skipping { depth, .. }) = &mut self.skipping
            && let Some(token) = tokens.split_off_first()
        {
            if token.kind == Kind::NAME {
                let slot = self.state.symbols.slot(token.name());
                slot.mentions -= 1;
                match slot.value.kind {
                    Type::IF => *depth += 1,
                    Type::ENDIF if *depth == 1 => self.skipping = None,
                    Type::ENDIF => *depth -= 1,
                    _ => {}
                }
            }
        }
        tokens
    }

    /// A value that the first sweep must know.
    fn value_now(&mut self, cursor: &mut Cursor) -> Fallible<(Typed, Span)> {
        let (value, span) = self.state.exact_expression(&self.asm, cursor)?;
        if value.kind == Type::UNDEFINED {
            return Err(error(span, "this value is needed now, but uses a name that has no value yet")
                .help("define the name above this line, or give it with -D"));
        }
        Ok((value, span))
    }

    /// `.org` and `.boundary`
    fn placement(&mut self, directive: Type, cursor: &mut Cursor) -> Fallible {
        let (Typed { value, kind }, span) = self.value_now(cursor)?;
        if kind.is_relocatable() {
            return Err(error(span, format!("this is {}, and a plain number is needed", kind.describe()))
                .help("write the address itself, as in `.org 1000`"));
        }
        let segment = self.state.segments.open();
        match (directive, value) {
            (Type::BOUNDARY, 0) => return Err(error(span, "a boundary cannot be 0").help("give a size, such as `100`")),
            (Type::BOUNDARY, 1) => segment.boundary = None,
            _ if value % 2 == 1 => {
                return Err(error(span, format!("a segment starts at an even address, and {value:o} is odd"))
                    .help("numbers are octal unless they end in a dot"));
            }
            (Type::BOUNDARY, _) => segment.boundary = Some(value),
            _ => match segment.origin {
                Some(first) if first == value => {}
                Some(first) if segment.size > segment.size_at_origin => {
                    let is_text = self.state.segments.current == TEXT;
                    let earlier = self.asm.header(self.asm.current_section()).span;
                    let gap_end = if is_text { value.checked_sub(first) } else { None };
                    return Err(hints::second_origin(span, earlier, gap_end));
                }
                _ => {
                    segment.origin = Some(value);
                    segment.size_at_origin = segment.size;
                }
            },
        }
        self.asm.header_mut(self.asm.current_section()).span = span;
        Ok(())
    }

    fn bytes(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        self.begin_bytes(span)?;
        loop {
            let (value, span) = self.state.expression(&self.asm, cursor)?;
            if self.state.sweep == Sweep::Emit {
                if value.kind.is_relocatable() {
                    return Err(error(span, format!("this is {}, which needs a whole word", value.kind.describe()))
                        .help("use the difference of two labels, or make it a plain number with `[label^0]`"));
                }
                let [low, high] = value.value.to_le_bytes();
                let segment = self.state.segments.open();
                self.asm.emit_bytes(&[low]);
                segment.spill = Spill { offset: segment.offset + 1, byte: high };
            }
            self.state.segments.advance(1);
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    fn globals(&mut self, cursor: &mut Cursor) {
        while cursor.kind() == Kind::NAME {
            let slot = self.state.symbols.slot(cursor.take().name());
            slot.withdraw_addition();
            slot.value.kind = slot.value.kind.exported_like(Type::EXTERNAL);
            if !cursor.eat(b',') {
                break;
            }
        }
    }

    fn common(&mut self, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::NAME, "a name", &self.asm.names)?.name();
        cursor.expect(b',', &self.asm.names).map_err(|missing| missing.help("write `.comm name,size`"))?;
        let (size, _) = self.state.expression(&self.asm, cursor)?;
        let slot = self.state.symbols.slot(name);
        slot.withdraw_addition();
        if self.state.sweep == Sweep::Estimate {
            slot.value.kind = slot.value.kind.exported_like(Type::EXTERNAL);
        } else if slot.value.kind.local() == Type::UNDEFINED {
            slot.value = Typed { kind: Type::EXTERNAL, value: size.value };
        }
        Ok(())
    }
}
