//! Macro and repeat bodies that are stored as tokens.

use wes_core::{Kind, Name, Span, Token};

/// Lines of tokens. Each ends with a [`Kind::END`] token whose span is the whole line.
#[derive(Clone, Debug, Default)]
pub struct TokenBlock {
    pub tokens: Vec<Token>,
    /// The text that the lines came from.
    pub span: Span,
}

impl TokenBlock {
    pub fn push_line(&mut self, tokens: &[Token], line: Span) {
        self.span = if self.tokens.is_empty() { line } else { self.span.to(line) };
        self.tokens.extend_from_slice(tokens);
        self.tokens.push(Token { kind: Kind::END, value: 0, span: line });
    }

    pub fn lines(&self) -> impl Iterator<Item = &[Token]> {
        self.tokens.split(|token| token.kind == Kind::END)
    }

    /// Turns the tokens of one kind that have a parameter's name into places for that parameter's argument.
    pub fn mark_parameters(&mut self, kind: Kind, number: impl Fn(Name) -> Option<usize>) {
        for token in self.tokens.iter_mut().filter(|token| token.kind == kind) {
            if let Some(number) = number(token.name()) {
                token.kind = Kind::PARAMETER;
                token.value = number as i64;
            }
        }
    }
}

/// The tokens that stand in for each parameter. One without a span takes that of the parameter.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    tokens: Vec<Token>,
    ends: Vec<u32>,
}

impl Arguments {
    pub fn push(&mut self, argument: &[Token]) {
        self.tokens.extend_from_slice(argument);
        self.ends.push(self.tokens.len() as u32);
    }

    /// Keeps the memory for the next call.
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.ends.clear();
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// Empty for a parameter that has no argument.
    #[inline]
    pub fn get(&self, number: usize) -> &[Token] {
        let Some(&end) = self.ends.get(number) else { return &[] };
        let start = if number == 0 { 0 } else { self.ends[number - 1] };
        &self.tokens[start as usize..end as usize]
    }

    pub fn tokens_mut(&mut self) -> &mut [Token] {
        &mut self.tokens
    }
}

/// Splits tokens at the commas that no brackets enclose. No tokens give no parts.
pub fn split_arguments(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    let mut depth = 0u32;
    let mut parts = tokens.split(move |token| {
        match token.kind.0 {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && token.kind == Kind::COMMA
    });
    if tokens.is_empty() {
        // `split` gives one empty part.
        parts.next();
    }
    parts
}
