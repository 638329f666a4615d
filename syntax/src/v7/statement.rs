//! One sweep over the statements: labels, assignments, instructions and words.

use wes_core::{Cursor, Fallible, Kind, Mnemonic, Name, RangeRule, Span, Token, error};

use super::expression::Addressing;
use super::segments::{BSS, MEMORY};
use super::source::Source;
use super::value::{Type, Typed};
use super::{Reader, Skipping, Sweep, hints};

/// How an assignment moves `.`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Movement {
    /// `.=.+size`, which must not wrap around to a lower address.
    Reserve,
    ToAddress,
}

impl Movement {
    fn of(value: &[Token], dot: Name) -> Movement {
        let [first, operator, size @ ..] = value else { return Movement::ToAddress };
        let adds_to_dot = first.kind == Kind::NAME && first.name() == dot && operator.is(b'+');
        let subtracts = size.iter().any(|token| token.is(b'-'));
        if adds_to_dot && !subtracts { Movement::Reserve } else { Movement::ToAddress }
    }
}

impl Reader {
    pub(super) fn sweep(&mut self, source: &mut Source) {
        let sweep = self.state.sweep;
        let listed = if sweep == Sweep::Emit { &source.lines[..] } else { &[] };
        let mut lines = listed.iter().peekable();
        for (index, statement) in source.statements.iter_mut().enumerate() {
            while let Some(&(_, line)) = lines.next_if(|(before, _)| *before <= index) {
                self.asm.begin_line(line);
            }
            let mut tokens = &source.tokens[statement.tokens.start as usize..statement.tokens.end as usize];
            if self.skipping.is_some() {
                tokens = self.skip(tokens);
                statement.tokens.start = statement.tokens.end - tokens.len() as u32;
            }
            let Some(first) = tokens.first() else { continue };
            let cursor = Cursor::new(tokens, first.span);
            let result = self.statement(cursor).and_then(|()| self.check_offset(statement.end_offset, cursor));
            if let Err(diagnostic) = result {
                self.asm.diagnostics.push(diagnostic);
                if self.asm.diagnostics.stopped() {
                    return;
                }
                if sweep == Sweep::Emit {
                    self.state.segments.open().offset = statement.end_offset;
                }
            }
            statement.end_offset = self.state.segments.open().offset;
        }
        if let Some(Skipping { span, .. }) = self.skipping.take() {
            self.asm.diagnostics.push(error(span, "this conditional is never closed").help("add `.endif`"));
        }
        for &(_, line) in lines {
            self.asm.begin_line(line);
        }
        if sweep != Sweep::Estimate {
            self.state.segments.finish(sweep, &mut self.asm);
        }
    }

    /// Checks where a statement has left `.`, which the sweep before left at `expected`.
    #[inline]
    fn check_offset(&mut self, expected: u32, statement: Cursor) -> Fallible {
        let offset = self.state.segments.open().offset;
        match self.state.sweep {
            Sweep::Fix if offset > MEMORY => {
                Err(error(statement.span(), "this runs past the end of memory, at 177777")
                    .help("shorten the segment")
                    .fatal())
            }
            Sweep::Emit if offset != expected => Err(hints::size_changed(statement.span())),
            _ => Ok(()),
        }
    }

    /// statement = { label ":" } [ name "=" expression | string | keyword operands | expression ]
    fn statement(&mut self, mut cursor: Cursor) -> Fallible {
        while cursor.kind_at(1) == Kind(b':') {
            let defined = self.label(cursor.take());
            self.asm.diagnostics.check(defined);
            cursor.skip(1);
        }
        let first = cursor.peek();
        let whole = cursor;
        let keyword = match first.kind {
            Kind::END => return Ok(()),
            _ if cursor.kind_at(1) == Kind(b'=') => return self.assignment(&mut cursor),
            Kind::STRING => return self.string(&mut cursor),
            Kind::NAME => self.state.symbols.slot(first.name()).value,
            _ => Typed::default(),
        };
        if keyword.kind.is_keyword() {
            cursor.skip(1);
            if let Some(mnemonic) = self.encoder.mnemonic_of(keyword.kind.0, keyword.value.into()) {
                return self.instruction(keyword.kind, mnemonic, first.span, &mut cursor);
            }
            if self.directive(keyword.kind, first.span, &mut cursor)? {
                return cursor.expect_end(&self.asm.names);
            }
        }
        self.word(whole)
    }

    #[inline]
    fn instruction(&mut self, kind: Type, mnemonic: Mnemonic, span: Span, cursor: &mut Cursor) -> Fallible {
        self.state.jump_size = None;
        if matches!(kind, Type::JUMP | Type::JUMP_IF) && self.state.sweep == Sweep::Emit {
            self.state.jump_size = Some(self.state.jumps.next_size());
        }
        self.begin_word(span)?;
        let start = self.asm.address(self.asm.here()).offset;
        self.encoder.instruction(&mut self.asm, mnemonic, span, cursor, &mut self.state)?;
        let end = self.asm.address(self.asm.here()).offset;
        self.state.segments.advance((end - start) as u32);
        Ok(())
    }

    /// Reads an expression that is all of a statement.
    fn lone_expression(&mut self, cursor: &mut Cursor) -> Fallible<(Typed, Span)> {
        let expression = self.state.expression(&self.asm, cursor)?;
        let help = "a word is an expression by itself: separate several with `;`";
        cursor.expect_end(&self.asm.names).map_err(|extra| extra.help(help))?;
        Ok(expression)
    }

    fn word(&mut self, mut cursor: Cursor) -> Fallible {
        let first = cursor.peek();
        let (value, span) = self.lone_expression(&mut cursor).map_err(|wrong| match first.kind {
            Kind::NAME if self.state.sweep == Sweep::Estimate => {
                hints::unknown_keyword(&mut self.state.symbols, &self.asm.names, first).unwrap_or(wrong)
            }
            _ => wrong,
        })?;
        self.begin_word(span)?;
        if self.state.sweep == Sweep::Emit {
            let word = self.state.word(value, Addressing::Absolute);
            self.asm.emit_value(self.word_field, word, RangeRule::Truncate, span);
        }
        self.state.segments.advance(2);
        Ok(())
    }

    fn string(&mut self, cursor: &mut Cursor) -> Fallible {
        let token = cursor.take();
        let separate = "a string is a statement of its own: put `;` after it";
        cursor.expect_end(&self.asm.names).map_err(|extra| extra.help(separate))?;
        let length = self.asm.names.bytes(token.name()).len();
        if length > 0 {
            self.begin_bytes(token.span)?;
        }
        if self.state.sweep == Sweep::Emit {
            let bytes = self.asm.names.bytes(token.name()).to_vec();
            self.asm.emit_bytes(&bytes);
        }
        self.state.segments.advance(length as u32);
        Ok(())
    }

    /// Checks that the segment can have contents.
    #[inline]
    pub(super) fn begin_bytes(&mut self, span: Span) -> Fallible {
        let symbols = &mut self.state.symbols;
        let segments = &mut self.state.segments;
        if segments.current == BSS {
            return Err(error(span, "the bss segment cannot have contents")
                .help("reserve space with `.=.+2`, or move this to `.data`"));
        }
        segments.first_relocation.get_or_insert_with(|| symbols.slot(symbols.relocation).value.value);
        Ok(())
    }

    #[inline(always)]
    fn begin_word(&mut self, span: Span) -> Fallible {
        if self.state.segments.open().offset % 2 == 1 && self.state.sweep != Sweep::Estimate {
            self.state.segments.advance(1);
            return Err(
                error(span, "a word or an instruction cannot be at an odd address").help("put `.even` before it")
            );
        }
        self.begin_bytes(span)
    }

    fn label(&mut self, token: Token) -> Fallible {
        let dot = self.state.segments.dot();
        let sweep = self.state.sweep;
        let old = match (token.kind, token.value) {
            (Kind::NAME, _) => {
                let slot = self.state.symbols.slot(token.name());
                slot.withdraw_addition();
                let old = slot.value;
                let is_taken = match sweep {
                    Sweep::Emit => old.value != dot.value,
                    _ => old.kind.local() != Type::UNDEFINED && !old.kind.is_estimate(),
                };
                if is_taken {
                    return Err(hints::defined_twice(slot, &self.asm.names, token));
                }
                slot.set(dot, token.span);
                old
            }
            (Kind::NUMBER | Kind::CHARACTER, digit @ 0..=9) => {
                let temporaries = &mut self.state.symbols.temporaries[digit as usize];
                if sweep == Sweep::Estimate {
                    temporaries.labels.push(dot);
                }
                temporaries.passed += 1;
                std::mem::replace(&mut temporaries.labels[temporaries.passed - 1], dot)
            }
            _ => return Err(error(token.span, "this cannot be a label").help("a label is a name, or one digit")),
        };
        self.state.jumps.drift.set(old.value.wrapping_sub(dot.value));
        Ok(())
    }

    fn assignment(&mut self, cursor: &mut Cursor) -> Fallible {
        let target = cursor.expect_kind(Kind::NAME, "a name before `=`", &self.asm.names)?;
        cursor.skip(1);
        self.state.symbols.slot(target.name()).withdraw_addition();
        let mut again = *cursor;
        let (value, span) = self.state.expression(&self.asm, cursor)?;
        cursor.expect_end(&self.asm.names)?;
        if target.name() == self.state.symbols.dot {
            let movement = Movement::of(again.rest(), target.name());
            return self.move_dot(value, movement, span);
        }
        let exact = match self.state.sweep {
            Sweep::Estimate => self.state.exact_expression(&self.asm, &mut again).map_or(0, |(exact, _)| exact.value),
            Sweep::Emit if value.kind == Type::EXTERNAL => {
                return Err(error(span, "a name cannot be assigned an external value")
                    .help("use the external name itself wherever it is needed"));
            }
            _ => value.value,
        };
        let slot = self.state.symbols.slot(target.name());
        slot.set(value, target.span);
        slot.exact = exact;
        Ok(())
    }

    fn move_dot(&mut self, value: Typed, movement: Movement, span: Span) -> Fallible {
        let segments = &mut self.state.segments;
        let sweep = self.state.sweep;
        let dot = segments.dot();
        if value.kind.local() != dot.kind {
            return Err(hints::dot_leaves_segment(value.kind, span));
        }
        let is_bss = segments.current == BSS;
        let segment = *segments.open();
        let offset = if movement == Movement::Reserve {
            segment.offset.saturating_add(value.value.wrapping_sub(dot.value).into())
        } else {
            value.value.wrapping_sub(segment.base).into()
        };
        if offset < segment.offset && !is_bss && sweep != Sweep::Estimate {
            let message = format!("this moves `.` back, from {:o} to {:o}", dot.value, value.value);
            return Err(error(span, message).help("only in bss can it move back: shorten what comes before"));
        }
        if offset > segment.offset && !is_bss {
            self.begin_bytes(span)?;
        }
        self.state.segments.move_to(offset, sweep, &mut self.asm, span);
        Ok(())
    }
}
