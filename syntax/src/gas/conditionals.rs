//! `.if` and its relatives.

use wes_core::{Assembler, Cursor, Fallible, Kind, ScopeId, Token, error};

use super::Reader;
use super::arguments::squeezed;
use super::expression::Expressions;
use super::keywords::{Directive, Test};
use super::lexer::{Lexer, skip_statement};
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
            Directive::If(test) => input.conditionals.begin(word.span, || holds(test)),
            Directive::ElseIf => input.conditionals.next_branch(word.span, || holds(Test::Sign([true, false, true]))),
            Directive::Else => {
                input.conditionals.last_branch(word.span)?;
                // `.else if x` would otherwise be taken whatever x is.
                if holds(Test::Blank(true))? {
                    return Ok(());
                }
                Err(error(word.span, "nothing can follow `.else`").help("a further test is written `.elseif`"))
            }
            _ => input.conditionals.end(word.span),
        }
    }
}

fn holds(
    asm: &mut Assembler,
    expressions: &mut Expressions,
    test: Test,
    word: Token,
    mut scanner: Scanner,
    tokens: &mut Vec<Token>,
) -> Fallible<bool> {
    match test {
        Test::Blank(wanted) => return Ok(squeezed(&mut scanner).is_empty() == wanted),
        Test::SameText(wanted) => {
            let text = squeezed(&mut scanner);
            let comma = text.iter().position(|&byte| byte == b',');
            let comma =
                comma.ok_or_else(|| error(word.span, "this compares two texts").help("put a `,` between them"))?;
            return Ok((text[..comma] == text[comma + 1..]) == wanted);
        }
        _ => {}
    }
    tokens.clear();
    scanner.tokens(&Lexer, &mut asm.names, tokens);
    let cursor = &mut Cursor::new(tokens, word.span);
    let holds = match test {
        Test::Sign(signs) => signs[(expressions.number(asm, cursor)?.0.signum() + 1) as usize],
        Test::Defined(wanted) => {
            let kind = if cursor.kind() == Kind::STRING { Kind::STRING } else { Kind::NAME };
            let name = cursor.expect_kind(kind, "a symbol's name", &asm.names)?.name();
            asm.symbols.find(ScopeId::GLOBAL, name).is_some_and(|id| asm.symbols[id].is_defined()) == wanted
        }
        _ => {
            let first = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?;
            cursor.expect(b',', &asm.names)?;
            let second = cursor.expect_kind(Kind::STRING, "a string", &asm.names)?;
            (first.name() == second.name()) == (test == Test::SameString(true))
        }
    };
    cursor.expect_end(&asm.names).map(|()| holds)
}
