//! Conditional assembly. Unlike a macro's body or a repeat's, a conditional may end in another macro than it began in.

use wes_core::{Assembler, Cursor, Fallible, Kind, Span, Token};

use super::Reader;
use super::expand::Mode;
use super::expression::Context;
use super::keywords::{Keyword, Test};

impl Context<'_> {
    /// Whether the test comes out as `wanted`.
    fn test(&mut self, asm: &mut Assembler, test: Test, wanted: bool, cursor: &mut Cursor) -> Fallible<bool> {
        let holds = match test {
            Test::Value => self.constant(asm, cursor)?.0 != 0,
            Test::Blank => return Ok(cursor.at_end() == wanted),
            Test::Constant => {
                let (expr, _) = self.value(asm, cursor)?;
                self.known(asm, expr).is_some()
            }
            Test::Defined => self.is_defined(asm, cursor)?,
            Test::Referenced => self.is_referenced(asm, cursor)?,
            Test::Cpu(processor) => self.cpus.current == processor,
        };
        if let Err(rest) = cursor.expect_end(&asm.names) {
            let rest = match test {
                Test::Defined => rest.help("to test several names, write `.if .defined(one) || .defined(other)`"),
                _ => rest,
            };
            // ca65 skips the rest of such a line along with the branch, which is wrong if the rest would take it.
            if holds == wanted
                || matches!(test, Test::Value)
                || matches!(test, Test::Defined) && self.alternative_holds(asm, wanted, cursor)
            {
                return Err(rest);
            }
            asm.diagnostics.push(rest.warning());
        }
        Ok(holds == wanted)
    }

    /// For the rest of `.ifdef one || other`: whether the test comes out as `wanted` for one of the other names.
    fn alternative_holds(&mut self, asm: &mut Assembler, wanted: bool, cursor: &mut Cursor) -> bool {
        while matches!(cursor.kind(), Kind::LOGICAL_OR | Kind(b'|')) {
            cursor.skip(1);
            if self.is_defined(asm, cursor).is_ok_and(|holds| holds == wanted) {
                return true;
            }
        }
        false
    }
}

impl Reader<'_> {
    /// `cursor` is after the keyword.
    pub(super) fn conditional(&mut self, keyword: Keyword, span: Span, cursor: &mut Cursor) -> Fallible {
        let Self { asm, context, input, .. } = self;
        match keyword {
            Keyword::If(test, wanted) => input.conditionals.begin(span, || context.test(asm, test, wanted, cursor))?,
            Keyword::ElseIf => input.conditionals.next_branch(span, || context.test(asm, Test::Value, true, cursor))?,
            Keyword::Else => return input.conditionals.last_branch(span).and(cursor.expect_end(&asm.names)),
            _ => return input.conditionals.end(span).and(cursor.expect_end(&asm.names)),
        }
        cursor.skip(cursor.rest().len());
        Ok(())
    }

    /// Looks for a conditional directive anywhere in a line that is not assembled.
    #[inline]
    pub(super) fn skipped_line(&mut self, tokens: &mut Vec<Token>, span: Span) -> Fallible {
        let find = |tokens: &[Token]| {
            let conditional = |(at, token)| Some((at, Keyword::of(token).filter(|keyword| keyword.is_conditional())?));
            tokens.iter().enumerate().find_map(conditional)
        };
        let mut found = find(tokens);
        // A `.define` may stand for one. What cannot be expanded is no error here.
        if found.is_none() && self.has_conditional_defines && self.expand(tokens, Mode::DEFINES).is_ok() {
            found = find(tokens);
        }
        let Some((at, keyword)) = found else { return Ok(()) };
        self.asm.begin_line(span);
        let span = tokens[at].span;
        tokens.drain(..=at);
        if keyword == Keyword::ElseIf && self.input.conditionals.is_waiting() {
            self.expand(tokens, Mode::ALL)?;
        }
        self.conditional(keyword, span, &mut Cursor::new(tokens, span))
    }
}
