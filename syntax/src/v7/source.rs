//! The source as tokens, cut into statements once for all sweeps.

use std::ops::Range;

use wes_core::{Assembler, Kind, Span, Text, Token, Unit, error};

use super::lexer::Lexer;
use super::symbols::Symbols;
use super::value::Type;
use super::{V7, hints};
use crate::shared::input::{Input, Next};
use crate::shared::scanner::Scanner;

/// About so much source makes a token.
const BYTES_PER_TOKEN: usize = 3;

pub struct Statement {
    /// With any labels. The first sweep takes away what a conditional skips.
    pub tokens: Range<u32>,
    /// How far into its segment the second sweep was afterwards.
    pub end_offset: u32,
}

#[derive(Default)]
pub struct Source {
    pub tokens: Vec<Token>,
    pub statements: Vec<Statement>,
    /// Each line with the number of statements before it, if lines are recorded.
    pub lines: Vec<(usize, Span)>,
    open_conditionals: usize,
    /// Added instructions that stand where a value is wanted: the index of each one's statement, and of its token.
    added_operands: Vec<(usize, usize)>,
}

impl Source {
    pub fn read(asm: &mut Assembler, unit: &Unit, symbols: &mut Symbols, options: &V7) -> Source {
        let mut source = Source::default();
        let mut input = Input::default();
        let mut text = Text::default();
        for file in unit.sources {
            let opened = input.push_file(asm, &file.path, file.text.clone(), None);
            asm.diagnostics.check(opened);
            source.tokens.reserve(file.text.len() / BYTES_PER_TOKEN);
            while let Next::Text(range, span) = input.next(asm, &mut text, &mut source.tokens) {
                if unit.record_lines {
                    source.lines.push((source.statements.len(), span));
                }
                source.add_line(Scanner::new(&text[range], span), asm, symbols);
            }
        }
        if options.undefined_is_external {
            symbols.withdraw_additions_never_executed();
        }
        source
    }

    /// Adds a line's statements, which `;` separates.
    #[inline]
    fn add_line(&mut self, mut scanner: Scanner, asm: &mut Assembler, symbols: &mut Symbols) {
        let mut start = self.tokens.len();
        while let Some(token) = scanner.token(&Lexer, &mut asm.names, Kind::END) {
            if token.is(b';') {
                self.add_statement(start, asm, symbols);
                start = self.tokens.len();
            } else {
                self.tokens.push(token);
            }
        }
        self.add_statement(start, asm, symbols);
    }

    /// Makes a statement of the tokens from `start` on, and tells the symbols what it mentions.
    #[inline]
    fn add_statement(&mut self, start: usize, asm: &mut Assembler, symbols: &mut Symbols) {
        let tokens = &self.tokens[start..];
        let mut is_declaration = false;
        for (index, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::INVALID => {
                    let message = String::from_utf8_lossy(asm.names.bytes(token.name()));
                    asm.diagnostics.push(error(token.span, message));
                    return;
                }
                // `8` and `9` alone mean what they seem to, and a number below `20` needs no look at its digits.
                Kind::NUMBER if token.span.end - token.span.start > 1 && token.value >= 0o20 => {
                    warn_if_not_octal(asm, token)
                }
                Kind::NAME => {
                    let slot = symbols.mention(token);
                    match slot.value.kind {
                        Type::IF => self.open_conditionals += 1,
                        Type::ENDIF => self.open_conditionals = self.open_conditionals.saturating_sub(1),
                        Type::GLOBL | Type::COMM => is_declaration = true,
                        _ => {}
                    }
                    if slot.is_addition() {
                        let is_defined = tokens.get(index + 1).is_some_and(|next| next.is(b':') || next.is(b'='));
                        // A definition inside a conditional counts only once the first sweep reaches it.
                        if (is_defined || is_declaration) && self.open_conditionals == 0 {
                            slot.withdraw_addition();
                        }
                        if !is_operand(tokens, index) {
                            slot.is_used_as_instruction = true;
                        } else if slot.value.kind != Type::REGISTER {
                            self.added_operands.push((self.statements.len(), start + index));
                        }
                    }
                }
                _ => {}
            }
        }
        if !tokens.is_empty() {
            self.statements.push(Statement { tokens: start as u32..self.tokens.len() as u32, end_offset: 0 });
        }
    }

    /// Reports added instructions that stand for names which the program lacks, as `wait` does in `sys wait`.
    /// The first sweep must have decided the conditionals.
    pub fn check_added_operands(&self, asm: &mut Assembler, symbols: &mut Symbols) {
        for &(statement, index) in &self.added_operands {
            let is_assembled =
                self.statements.get(statement).is_some_and(|statement| statement.tokens.contains(&(index as u32)));
            let token = self.tokens[index];
            let slot = symbols.slot(token.name());
            // Code that patches itself has immediates such as `$nop`. A name that the program never executes is more
            // likely that of a routine, as in `mov $trap,*$34`.
            let is_instruction = slot.is_used_as_instruction || asm.names.bytes(token.name()) == b"nop";
            let is_immediate =
                self.tokens[index - 1].is(b'$') && !self.tokens[..index - 1].last().is_some_and(|token| token.is(b'*'));
            let is_opcode = is_instruction && is_immediate;
            if is_assembled && slot.is_addition() && !is_opcode {
                asm.diagnostics.push(hints::addition_as_operand(&asm.names, token));
            }
        }
    }
}

/// Whether a name is used for its value, and not as an instruction, as a type, or in making another instruction.
fn is_operand(statement: &[Token], index: usize) -> bool {
    let Some(before) = statement[..index].last() else { return false };
    let makes_instruction = |token: &Token| token.is(b'^') || token.is(b'|');
    let is_assigned = before.is(b'=');
    !before.is(b':')
        && !is_assigned
        && !makes_instruction(before)
        && !statement.get(index + 1).is_some_and(makes_instruction)
}

fn warn_if_not_octal(asm: &mut Assembler, token: &Token) {
    let digits = asm.sources.bytes(token.span);
    if !digits.ends_with(b".") && digits.iter().any(|&digit| digit > b'7') {
        let written = wes_core::text::brief(digits);
        let misread = error(token.span, format!("`{written}` is read as octal, and means {}.", token.value));
        asm.diagnostics.push(misread.help(format!("for decimal, write `{written}.` with a dot")).warning());
    }
}
