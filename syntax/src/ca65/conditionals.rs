//! Conditional assembly. Unlike a macro's body or a repeat's, a conditional may end in another macro than it began in.

use wes_core::{Assembler, Cursor, Fallible, Kind, Span, Token};

use super::Reader;
use super::expand::Replacing;
use super::expression::Context;
use super::keywords::{Keyword, Test};
use super::lexer::UNKNOWN_KEYWORD;
use crate::shared::conditional::Sense;

impl Context<'_> {
    /// Reads a conditional's test, and says whether its branch is taken.
    fn test(&mut self, asm: &mut Assembler, test: Test, sense: Sense, cursor: &mut Cursor) -> Fallible<bool> {
        let holds = match test {
            Test::Value => self.constant(asm, cursor)?.0 != 0,
            Test::Blank => return Ok(sense.takes_branch(cursor.at_end())),
            Test::Constant => {
                let (expr, _) = self.value(asm, cursor)?;
                self.known(asm, expr).is_some()
            }
            Test::Defined => self.is_defined(asm, cursor)?,
            Test::Referenced => self.is_referenced(asm, cursor)?,
            Test::Cpu(processor) => self.cpus.current == processor,
        };
        let is_taken = sense.takes_branch(holds);
        let Err(mut excess) = cursor.expect_end(&asm.names) else { return Ok(is_taken) };
        if test == Test::Defined {
            excess = excess.help("to test several names, write `.if .defined(one) || .defined(other)`");
        }
        // ca65 skips the rest of such a line along with the branch, which is wrong if the rest would take it.
        if is_taken || test == Test::Value || self.alternative_may_hold(asm, test, sense, cursor) {
            return Err(excess);
        }
        asm.diagnostics.push(excess.warning());
        Ok(false)
    }

    /// For the rest of `.ifdef one || other`: whether an alternative would take the branch, or is no name and so might.
    fn alternative_may_hold(&mut self, asm: &mut Assembler, test: Test, sense: Sense, cursor: &mut Cursor) -> bool {
        while matches!(cursor.kind(), Kind::LOGICAL_OR | Kind(b'|')) {
            cursor.skip(1);
            let holds = match test {
                Test::Defined => self.is_defined(asm, cursor),
                Test::Referenced => self.is_referenced(asm, cursor),
                _ => return true,
            };
            if holds.ok().is_none_or(|holds| sense.takes_branch(holds)) {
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
            Keyword::If(test, sense) => input.conditionals.begin(span, || context.test(asm, test, sense, cursor))?,
            Keyword::ElseIf => {
                input.conditionals.next_branch(span, || context.test(asm, Test::Value, Sense::Holds, cursor))?
            }
            Keyword::Else => return input.conditionals.last_branch(span).and(cursor.expect_end(&asm.names)),
            _ => return input.conditionals.end(span).and(cursor.expect_end(&asm.names)),
        }
        cursor.skip(cursor.rest().len());
        Ok(())
    }

    /// Looks for a conditional directive anywhere in a line that is not assembled.
    #[inline]
    pub(super) fn skipped_line(&mut self, tokens: &mut Vec<Token>, span: Span) -> Fallible {
        let mut found = first_conditional(tokens);
        // A `.define` may stand for one. What cannot be expanded is no error here.
        if found.is_none() && self.has_conditional_defines && self.expand(tokens, Replacing::DEFINES).is_ok() {
            found = first_conditional(tokens);
        }
        let Some((at, keyword)) = found else {
            return match tokens.first() {
                Some(word) if word.kind == UNKNOWN_KEYWORD => {
                    let text = self.asm.names.bytes(word.name());
                    self.input.conditionals.refuse_foreign_branch(text, word.span, "`.elseif` and a condition")
                }
                _ => Ok(()),
            };
        };
        self.asm.begin_line(span);
        let span = tokens[at].span;
        tokens.drain(..=at);
        if keyword == Keyword::ElseIf && self.input.conditionals.is_waiting() {
            self.expand(tokens, Replacing::ALL)?;
        }
        self.conditional(keyword, span, &mut Cursor::new(tokens, span))
    }
}

/// The first conditional directive among some tokens, and its index.
fn first_conditional(tokens: &[Token]) -> Option<(usize, Keyword)> {
    for (index, token) in tokens.iter().enumerate() {
        if let Some(keyword) = Keyword::of(token)
            && keyword.is_conditional()
        {
            return Some((index, keyword));
        }
    }
    None
}
