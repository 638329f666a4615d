//! Macros, whose arguments are text, and repeats.

use std::rc::Rc;

use wes_core::text::count;
use wes_core::{Cursor, Diagnostic, Expr, Fallible, Kind, Name, ScopeId, Span, SymbolId, Token, Via, error};

use super::Reader;
use super::keywords::{Directive, Keyword, find_directive};
use super::substitution::Call;
use crate::shared::input::{Frame, Nest, TextBlock};
use crate::shared::scanner::Scanner;

struct Macro {
    span: Span,
    /// `None` if the arguments are known only by their numbers.
    parameters: Option<Vec<Name>>,
    body: TextBlock,
}

#[derive(Default)]
pub struct Macros {
    defined: Vec<Rc<Macro>>,
    /// Numbers the calls, for `\@`.
    calls: u32,
    /// The counter of each repeat that is running, outermost first.
    counters: Vec<Option<(SymbolId, Span)>>,
}

fn shadowed(name: Span) -> Box<Diagnostic> {
    error(name, "an instruction or directive has this name, so the macro is never used")
        .help("rename the macro; or remove it, if the instruction or directive does the same")
}

/// The directive on a line, whatever its column, and after any label.
fn directive_on(line: &[u8]) -> Option<Directive> {
    let code = line.split(|&byte| matches!(byte, b';' | b'"' | b'\'')).next().unwrap_or_default();
    let mut words = code.split(|byte| byte.is_ascii_whitespace() || *byte == b':').filter(|word| !word.is_empty());
    let first = words.next()?;
    let has_colon = code.trim_ascii_start()[first.len()..].starts_with(b":");
    if !has_colon {
        let directive = find_directive(first);
        let is_indented = !line.starts_with(first);
        // vasm takes a closing directive even in column 1.
        if is_indented || matches!(directive, Some(Directive::EndMacro | Directive::EndRepeat)) {
            return directive;
        }
    }
    find_directive(words.next()?)
}

/// The first word of a line, without any comment that follows it directly.
fn first_word(line: &[u8]) -> &[u8] {
    let mut words = line.trim_ascii_start().split(|&byte| byte.is_ascii_whitespace() || byte == b';');
    words.next().unwrap_or_default()
}

impl Reader<'_> {
    fn collect(&mut self, opener: Token, opens: Directive, closes: Directive) -> Fallible<TextBlock> {
        let nest = |line: &[u8]| match directive_on(line) {
            Some(directive) if directive == opens => Nest::Opens,
            Some(directive) if directive == closes => Nest::Closes,
            _ => Nest::Neither,
        };
        let closer = if closes == Directive::EndMacro { ".endm" } else { ".endr" };
        let unclosed = || error(opener.span, "this block is never closed").help(format!("add `{closer}`")).fatal();
        let (block, closing_line) = self.input.collect_text(nest).ok_or_else(unclosed)?;
        block.list(&mut self.asm, closing_line);
        if find_directive(first_word(self.asm.sources.bytes(closing_line))) != Some(closes) {
            let lost = error(closing_line, format!("a label before `{closer}` is lost"));
            self.asm.diagnostics.push(lost.help("put it on a line of its own"));
        }
        Ok(block)
    }

    /// `name .macro [parameter, ...]` and `.macro name[, parameter, ...]`
    pub(super) fn define_macro(
        &mut self,
        label: Option<Token>,
        word: Token,
        scanner: Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let cursor = &mut self.operands(word, scanner, tokens);
        let body = self.collect(word, Directive::Macro, Directive::EndMacro)?;
        let name = match label {
            Some(label) => label,
            None => cursor.expect_kind(Kind::NAME, "the macro's name", &self.asm.names)?,
        };
        let mut parameters = Vec::new();
        while !cursor.at_end() {
            cursor.eat(b',');
            parameters.push(cursor.expect_kind(Kind::NAME, "a parameter's name", &self.asm.names)?.name());
        }
        let index = self.macros.defined.len() as u32;
        let mut keyword = Keyword::Macro(index);
        let mut outcome = Ok(());
        match self.keyword(name.name()) {
            // Those do nothing here, so the macro may as well have the name.
            Keyword::Directive(Directive::ListingLayout) => {}
            Keyword::Instruction(_) | Keyword::Directive(_) | Keyword::Shadowed(_) => {
                keyword = Keyword::Shadowed(index);
                outcome = Err(shadowed(name.span).warning());
            }
            Keyword::Macro(earlier) => {
                let first = self.macros.defined[earlier as usize].span;
                let replaces = error(name.span, "this replaces an earlier macro of the same name");
                outcome = Err(replaces.label(first, "the earlier one").help("rename one of them").warning());
            }
            _ => {}
        }
        self.keywords.insert(name.name(), keyword);
        self.keywords.insert(self.expressions.fold(&mut self.asm, name.name()), keyword);
        let parameters = if parameters.is_empty() { None } else { Some(parameters) };
        self.macros.defined.push(Rc::new(Macro { span: name.span, parameters, body }));
        outcome
    }

    /// The error for a use of a name that is a macro's and also an instruction's or a directive's.
    pub(super) fn shadowed_macro(&self, index: u32, call: Span) -> Box<Diagnostic> {
        shadowed(self.macros.defined[index as usize].span).label(call, "so this would not call it")
    }

    pub(super) fn call_macro(&mut self, index: u32, call: Span, mut scanner: Scanner) -> Fallible {
        let called = self.macros.defined[index as usize].clone();
        let mut arguments = Vec::new();
        loop {
            scanner.skip_blanks();
            let start = scanner.at;
            arguments.push(self.lexer.argument(&mut scanner));
            if let Some(parameters) = &called.parameters
                && arguments.len() > parameters.len()
                && scanner.at > start
            {
                return Err(error(scanner.span_from(start), "this is one argument too many")
                    .label(called.span, format!("the macro takes {}", count(parameters.len() as u64, "argument"))));
            }
            if !scanner.eat(b',') {
                break;
            }
        }
        self.macros.calls += 1;
        let mut expansion = Call {
            parameters: called.parameters.as_deref().unwrap_or_default(),
            arguments: &arguments,
            number: self.macros.calls,
            span: call,
            options: self.options,
            lexer: &self.lexer,
            expressions: &mut self.expressions,
        };
        self.input.expand_text(&mut self.asm, &called.body, Via::Macro, call, |asm, after, out| {
            expansion.substitute(asm, after, out)
        })?;
        Ok(())
    }

    /// `.rept count[, counter]`
    pub(super) fn repeat(&mut self, word: Token, cursor: &mut Cursor) -> Fallible {
        let body = self.collect(word, Directive::Repeat, Directive::EndRepeat)?;
        let (times, _) = self.expressions.number(&mut self.asm, cursor)?;
        let counter = if cursor.eat(b',') { Some(self.expressions.symbol(&mut self.asm, cursor)?) } else { None };
        let Ok(times @ 1..) = u64::try_from(times) else { return Ok(()) };
        self.input.push_text(&mut self.asm, &body, times, Via::Repeat, word.span)?;
        self.macros.counters.push(counter);
        self.begin_iteration()
    }

    pub(super) fn begin_iteration(&mut self) -> Fallible {
        let iteration = self.update_repeat_count();
        let Some(&Some((counter, span))) = self.macros.counters.last() else { return Ok(()) };
        let current = self.asm.symbols.mention(self.asm.symbols[counter].scope, self.asm.symbols[counter].name, span);
        self.set_variable(current, Expr::number(iteration), span)
    }

    pub(super) fn end_frame(&mut self, frame: &Frame) {
        if frame.via == Some(Via::Repeat) {
            self.macros.counters.pop();
            self.update_repeat_count();
        }
    }

    /// Sets `__RPTCNT` to the innermost repeat's iteration, or to -1, and returns that.
    pub(super) fn update_repeat_count(&mut self) -> i64 {
        let innermost = self.input.frames().iter().rfind(|frame| frame.via == Some(Via::Repeat));
        let iteration = innermost.map_or(-1, |frame| frame.iteration as i64);
        let spelling = if self.options.ignore_case { b"__rptcnt" } else { b"__RPTCNT" };
        let name = self.asm.names.intern(spelling);
        let symbol = self.asm.symbols.mention(ScopeId::GLOBAL, name, Span::NONE);
        // This fails only if -D has taken the name, and then that value stands.
        drop(self.asm.assign(symbol, Expr::number(iteration), Span::NONE));
        iteration
    }
}
