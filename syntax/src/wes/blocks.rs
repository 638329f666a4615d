//! Macros and repeats. Both store their lines as tokens.
//!
//! An argument that is an expression goes in whole, as if in parentheses. Each reading of a block gets its own copies
//! of the local labels that the block defines, so those never clash and a caller's locals pass through unharmed.

use std::rc::Rc;

use wes_core::text::count;
use wes_core::{Cursor, Fallible, Kind, Name, ScopeId, Span, Token, Via, error};

use super::Reader;
use super::directives::Directive;
use super::lexer::DOT_NAME;
use super::statement::Keyword;
use crate::shared::pratt::Grammar;
use crate::shared::token_block::{Arguments, TokenBlock, split_arguments};

pub struct Macro {
    span: Span,
    parameters: Parameters,
    body: Body,
}

#[derive(Clone)]
struct Body {
    block: Rc<TokenBlock>,
    /// They are the parameters after the named ones.
    locals: Rc<[Name]>,
}

impl Reader<'_> {
    /// Takes the lines up to the directive that closes `opener`.
    fn collect(
        &mut self,
        opener: Token,
        (opens, closes): (Directive, Directive),
        parameters: &[Name],
    ) -> Fallible<Body> {
        let mut block = TokenBlock::default();
        let mut line = Vec::new();
        let mut depth = 0u32;
        loop {
            line.clear();
            let Some((span, _)) = self.next_line(&mut line) else {
                return Err(error(opener.span, "this block is never closed")
                    .help(format!("add `{}`", closes.name()))
                    .fatal());
            };
            self.asm.begin_line(span);
            let (labels, rest) = line.split_at(leading_labels(&line) * 2);
            match self.directive_at(rest) {
                Some(directive) if directive == closes && depth == 0 => {
                    if !labels.is_empty() {
                        block.push_line(labels, span);
                    }
                    let ended = Cursor::new(&rest[1..], span).expect_end(&self.asm.names);
                    self.asm.diagnostics.check(ended);
                    break;
                }
                Some(directive) if directive == closes => depth -= 1,
                Some(directive) if directive == opens => depth += 1,
                _ => {}
            }
            block.push_line(&line, span);
        }
        self.input.charge(block.tokens.len() as u64 * u64::from(self.input.frames().len() > 1), opener.span)?;

        let mut locals: Vec<Name> =
            block.lines().flat_map(defined_names).filter(|name| name.kind == DOT_NAME).map(Token::name).collect();
        locals.sort_unstable();
        locals.dedup();
        block.mark_parameters(Kind::NAME, |name| parameters.iter().position(|&parameter| parameter == name));
        block.mark_parameters(DOT_NAME, |name| Some(parameters.len() + locals.binary_search(&name).ok()?));
        Ok(Body { block: Rc::new(block), locals: locals.into() })
    }

    /// `.macro name [parameter[ = default], ...]`
    pub(super) fn define_macro(&mut self, opener: Token, cursor: &mut Cursor) -> Fallible {
        let heading = self.macro_heading(cursor);
        let names: Vec<Name> = heading.iter().flat_map(|(_, parameters)| parameters).map(|(name, _)| *name).collect();
        let body = self.collect(opener, (Directive::Macro, Directive::EndMacro), &names)?;
        let (name, parameters) = heading?;
        self.keywords.insert(name.name(), Keyword::Macro(self.macros.len() as u32));
        self.macros.push(Macro { span: name.span, parameters, body });
        Ok(())
    }

    fn macro_heading(&mut self, cursor: &mut Cursor) -> Fallible<(Token, Parameters)> {
        let name = cursor.expect_kind(Kind::NAME, "the macro's name", &self.asm.names)?;
        self.require_free(name)?;
        let symbol = self.asm.symbols.find(ScopeId::GLOBAL, name.name()).map(|symbol| &self.asm.symbols[symbol]);
        if let Some(symbol) = symbol.filter(|symbol| symbol.is_defined()) {
            return Err(error(name.span, "a symbol has this name already")
                .label(symbol.span, "the symbol")
                .help("choose another name"));
        }
        let mut parameters = Parameters::new();
        for part in split_arguments(cursor.rest()) {
            let mut part = Cursor::new(part, name.span);
            let parameter = part.expect_kind(Kind::NAME, "a parameter's name", &self.asm.names)?;
            if parameters.len() == PARAMETERS {
                return Err(error(parameter.span, format!("the limit is {PARAMETERS} parameters")));
            }
            if parameters.iter().any(|(other, _)| *other == parameter.name()) {
                return Err(error(parameter.span, "another parameter has this name").help("rename one of them"));
            }
            let default = if part.eat(b'=') {
                Some(part.rest().to_vec())
            } else {
                part.expect_end(&self.asm.names).map(|()| None)?
            };
            parameters.push((parameter.name(), default));
        }
        cursor.skip(cursor.rest().len());
        Ok((name, parameters))
    }

    pub(super) fn call_macro(&mut self, index: u32, call: Span, cursor: &mut Cursor) -> Fallible {
        let Macro { span, parameters, body } = &self.macros[index as usize];
        let mut arguments = Arguments::default();
        let mut given = split_arguments(cursor.rest());
        for (name, default) in parameters {
            let missing = || {
                error(call.to(cursor.span()), format!("this call has no argument for `{}`", self.asm.names.show(*name)))
                    .label(*span, format!("the macro takes {}", count(parameters.len() as u64, "argument")))
            };
            let argument =
                given.next().filter(|tokens| !tokens.is_empty()).or(default.as_deref()).ok_or_else(missing)?;
            match argument {
                [first, _, ..] if self.is_expression(argument) => {
                    let mark = |mark: u8, span: Span| Token { kind: Kind(mark), value: 0, span };
                    let end = argument[argument.len() - 1].span.after();
                    arguments.push(&[&[mark(b'(', first.span)], argument, &[mark(b')', end)]].concat());
                }
                _ => arguments.push(argument),
            }
        }
        if let Some(extra) = given.next() {
            return Err(error(Cursor::new(extra, call).span(), "this is one argument too many")
                .label(*span, format!("the macro takes {}", count(parameters.len() as u64, "argument"))));
        }
        drop(given);
        cursor.skip(cursor.rest().len());
        self.begin_block(body.clone(), arguments, 1, Via::Macro, call)
    }

    /// Whether tokens hold an operator that could bind to the wrong neighbour inside a macro.
    fn is_expression(&self, tokens: &[Token]) -> bool {
        let mut depth = 0i32;
        let starts_like_one = !tokens[0].is(b'[') && !tokens[0].is(b'#');
        starts_like_one
            && tokens.iter().any(|token| {
                depth += i32::from(token.is(b'(')) - i32::from(token.is(b')'));
                depth == 0 && (self.expressions.infix(token).is_some() || self.expressions.prefix(token).is_some())
            })
    }

    /// `.repeat count[, counter]`
    pub(super) fn repeat(&mut self, opener: Token, cursor: &mut Cursor) -> Fallible {
        let heading = self.expressions.number(&mut self.asm, cursor).and_then(|(times, span)| {
            let negative = |_| error(span, format!("the count is {times}; it cannot be negative"));
            let counter =
                cursor.eat(b',').then(|| cursor.expect_kind(Kind::NAME, "the counter's name", &self.asm.names));
            Ok((u64::try_from(times).map_err(negative)?, counter.transpose()?.map(|counter| counter.name())))
        });
        let counter = heading.as_ref().ok().and_then(|(_, counter)| *counter).unwrap_or_default();
        let body = self.collect(opener, (Directive::Repeat, Directive::EndRepeat), &[counter])?;
        let (times @ 1.., _) = heading? else { return Ok(()) };
        let mut arguments = Arguments::default();
        arguments.push(&[Token { kind: Kind::NUMBER, value: 0, span: Span::NONE }]);
        self.begin_block(body, arguments, times, Via::Repeat, opener.span)
    }

    fn begin_block(&mut self, body: Body, mut arguments: Arguments, times: u64, via: Via, call: Span) -> Fallible {
        for &local in body.locals.iter() {
            arguments.push(&[Token::named(DOT_NAME, self.asm.names.twin(local), Span::NONE)]);
        }
        // Each local is a new symbol every time, which costs more than reading a token.
        self.input.charge(times.saturating_mul(body.locals.len() as u64 * 16), call)?;
        self.input.push_tokens(&mut self.asm, body.block, times, via, call)?.arguments = arguments;
        Ok(())
    }

    /// Advances a repeat's counter and renews its local labels.
    pub(super) fn begin_iteration(&mut self) {
        let Some(frame) = self.input.top() else { return };
        let depth = frame.conditionals;
        let iteration = frame.iteration;
        if let [counter, locals @ ..] = frame.arguments.tokens_mut() {
            counter.value = iteration as i64;
            for local in locals {
                *local = Token::named(DOT_NAME, self.asm.names.twin(local.name()), Span::NONE);
            }
        }
        self.input.conditionals.require_closed(depth, ".endif", &mut self.asm.diagnostics);
    }
}

/// The most parameters of one macro.
const PARAMETERS: usize = 256;

/// Each with its default, if it has one.
type Parameters = Vec<(Name, Option<Vec<Token>>)>;

/// How many `name:` pairs a line starts with.
pub fn leading_labels(line: &[Token]) -> usize {
    line.chunks_exact(2).take_while(|pair| pair[1].is(b':')).count()
}

/// The labels of a line, and the constant that it defines.
fn defined_names(line: &[Token]) -> impl Iterator<Item = &Token> {
    let labels = leading_labels(line);
    let is_constant = line.get(labels * 2 + 1).is_some_and(|token| token.is(b'='));
    line.iter().step_by(2).take(labels + usize::from(is_constant))
}
