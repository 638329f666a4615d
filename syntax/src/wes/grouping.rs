//! Parentheses only group, so `([0x12])` is `[0x12]`. A CPU's table knows its operands without them.

use wes_core::Token;

/// Its buffers are kept, so that a line does not allocate.
#[derive(Default)]
pub struct Ungrouper {
    /// For each open parenthesis: its index, and how many memory operands came before it.
    open: Vec<(usize, usize)>,
    is_dropped: Vec<bool>,
    kept: Vec<Token>,
}

impl Ungrouper {
    /// The operands without the parentheses that hold a memory operand, or that fill one, as in `[(table + x)]`.
    pub fn ungroup(&mut self, tokens: &[Token]) -> &[Token] {
        self.open.clear();
        self.is_dropped.clear();
        self.is_dropped.resize(tokens.len(), false);
        let mut memory_operands = 0;
        for (index, token) in tokens.iter().enumerate() {
            if token.is(b'[') {
                memory_operands += 1;
            } else if token.is(b'(') {
                self.open.push((index, memory_operands));
            } else if token.is(b')')
                && let Some((opener, before)) = self.open.pop()
            {
                let follows_bracket = tokens[..opener].last().is_some_and(|token| token.is(b'['));
                let fills_brackets = follows_bracket && tokens.get(index + 1).is_some_and(|token| token.is(b']'));
                if memory_operands > before || fills_brackets {
                    self.is_dropped[opener] = true;
                    self.is_dropped[index] = true;
                }
            }
        }
        self.kept.clear();
        for (&token, &is_dropped) in tokens.iter().zip(&self.is_dropped) {
            if !is_dropped {
                self.kept.push(token);
            }
        }
        &self.kept
    }
}
