//! `.if` and its relatives.

use wes_core::{Assembler, BinaryOp, Cursor, Fallible, Kind, Name, ScopeId, Token, error};

use super::Reader;
use super::arguments::squeezed;
use super::expression::Expressions;
use super::keywords::{Directive, Test};
use super::lexer::{Lexer, skip_statement};
use crate::shared::conditional::Sense;
use crate::shared::scanner::Scanner;

impl Reader<'_> {
    pub(super) fn conditional(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let Self { input, expressions, out, .. } = self;
        let asm = &mut out.asm;
        let operands = *scanner;
        skip_statement(scanner);
        let mut holds = |test| holds(asm, expressions, test, word, operands, tokens);
        match directive {
            Directive::If(test) => {
                let tests_name = matches!(test, Test::Defined(_)) && input.conditionals.is_active();
                input.conditionals.begin(word.span, || holds(test))?;
                if tests_name && let Some(name) = tokens.first() {
                    self.cpp_lines.note_tested(name.name());
                }
                Ok(())
            }
            Directive::ElseIf => input.conditionals.next_branch(word.span, || holds(Test::Compare(BinaryOp::NotEqual))),
            Directive::Else => {
                input.conditionals.last_branch(word.span)?;
                // `.else if x` would otherwise be taken whatever x is.
                if holds(Test::Blank(Sense::Holds))? {
                    return Ok(());
                }
                Err(error(word.span, "nothing can follow `.else`").help("a further test is written `.elseif`"))
            }
            _ => input.conditionals.end(word.span),
        }
    }

    /// Skips a statement that starts with no instruction or directive. `lower` is its first word in lower case.
    #[inline(never)]
    pub(super) fn skipped_unknown_word(&mut self, word: Token, lower: Name, scanner: &mut Scanner) -> Fallible {
        let is_assignment = scanner.peek(0) == b'=';
        skip_statement(scanner);
        let text = self.out.asm.names.bytes(word.name());
        if !text.starts_with(b".") || is_assignment || self.macros.has(lower) {
            return Ok(());
        }
        self.input.conditionals.refuse_foreign_branch(text, word.span, "`.elseif` and a condition")
    }
}

/// Reads a conditional's test, and says whether its branch is taken.
fn holds(
    asm: &mut Assembler,
    expressions: &mut Expressions,
    test: Test,
    word: Token,
    mut scanner: Scanner,
    tokens: &mut Vec<Token>,
) -> Fallible<bool> {
    // These compare text, and the others read tokens.
    if let Test::Blank(sense) = test {
        return Ok(sense.takes_branch(squeezed(&mut scanner).is_empty()));
    }
    if let Test::SameText(sense) = test {
        let text = squeezed(&mut scanner);
        let Some(comma) = text.iter().position(|&byte| byte == b',') else {
            return Err(error(word.span, "this compares two texts").help("put a `,` between them"));
        };
        return Ok(sense.takes_branch(text[..comma] == text[comma + 1..]));
    }
    tokens.clear();
    scanner.tokens(&Lexer, &mut asm.names, tokens);
    let cursor = &mut Cursor::new(tokens, word.span);
    let holds = match test {
        Test::Compare(op) => {
            let (value, _) = expressions.number(asm, cursor)?;
            asm.exprs.integer.binary(op, value, 0).is_ok_and(|truth| truth != 0)
        }
        Test::Defined(sense) => {
            let kind = if cursor.kind() == Kind::STRING { Kind::STRING } else { Kind::NAME };
            let name = cursor.expect_kind(kind, "a symbol's name", &asm.names)?.name();
            let is_defined = asm.symbols.find(ScopeId::GLOBAL, name).is_some_and(|id| asm.symbols[id].is_defined());
            sense.takes_branch(is_defined)
        }
        Test::Blank(_) | Test::SameText(_) => unreachable!("tests of text have returned"),
        Test::SameString(sense) => {
            let first = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?;
            cursor.expect(b',', &asm.names)?;
            let second = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?;
            sense.takes_branch(first.name() == second.name())
        }
    };
    cursor.expect_end(&asm.names)?;
    Ok(holds)
}
