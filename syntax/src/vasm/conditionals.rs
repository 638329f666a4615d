//! The tests of `.if` and its relatives.

use wes_core::{Assembler, Cursor, Expr, Fallible};

use super::expression::{Expressions, guess};
use super::keywords::Test;
use crate::shared::pratt::Grammar;

impl Expressions<'_> {
    /// Reads a conditional's test, and says whether its branch is taken.
    pub(super) fn test(&mut self, asm: &mut Assembler, test: Test, cursor: &mut Cursor) -> Fallible<bool> {
        let is_taken = match test {
            Test::Blank(sense) => return Ok(sense.takes_branch(cursor.at_end())),
            Test::Compare(op) => {
                let (expr, span) = self.expression(asm, cursor)?;
                let truth = asm.exprs.binary(op, expr, Expr::number(0), span)?;
                guess(asm, truth, span)? != 0
            }
            Test::Defined(sense) | Test::Used(sense) => {
                let (scope, name, _) = self.symbol_name(asm, cursor)?;
                let symbol = asm.symbols.find(scope, name).map(|symbol| &asm.symbols[symbol]);
                let holds = match test {
                    Test::Used(_) => symbol.is_some_and(|symbol| symbol.is_referenced && !symbol.is_defined()),
                    _ => symbol.is_some_and(|symbol| symbol.is_defined()),
                };
                sense.takes_branch(holds)
            }
        };
        cursor.expect_end(&asm.names)?;
        Ok(is_taken)
    }
}
