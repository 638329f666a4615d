//! Defining and calling macros, and `.repeat`. Bodies are stored as tokens, with their `.define` macros replaced.
//!
//! A body's parameters are numbered: those that it names, then `.paramcount`, then its `.local` names.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::text::count;
use wes_core::{Binding, Cursor, Fallible, Kind, Name, Object, Span, Symbol, Token, Via, error};

use super::Reader;
use super::cpu::Word;
use super::expand::Mode;
use super::functions::token_list;
use super::keywords::Keyword;
use super::lexer::CHEAP;
use super::settings::Feature;
use crate::shared::token_block::TokenBlock;

pub struct Definition {
    pub span: Span,
    pub parameters: usize,
    /// That of a `.define` has no line ends.
    pub body: Rc<TokenBlock>,
    locals: Vec<Token>,
}

/// The number of each name that stands for an argument.
type Parameters = HashMap<Name, usize>;

fn mark_parameters(body: &mut TokenBlock, parameters: &Parameters, named: usize) {
    for token in &mut body.tokens {
        let number = match token.kind {
            Kind::NAME | CHEAP => parameters.get(&token.name()).copied(),
            _ => (Keyword::of(token) == Some(Keyword::ParamCount)).then_some(named),
        };
        if let Some(number) = number {
            token.kind = Kind::PARAMETER;
            token.value = number as i64;
        }
    }
}

/// Gives the symbols of `.local` names the numbered ones that ca65 does, so that no two in a label file clash.
pub fn number_locals(object: &mut Object, locals: &[Name], has_debug_info: bool) {
    let is_seen = |symbol: &&mut Symbol| has_debug_info || symbol.binding != Binding::Local;
    let mut numbers = None;
    for symbol in object.symbols.all.iter_mut().filter(is_seen) {
        let numbers: &HashMap<Name, u32> = numbers.get_or_insert_with(|| locals.iter().copied().zip(0..).collect());
        if let Some(number) = numbers.get(&symbol.name) {
            let mark = object.names.bytes(symbol.name).first().filter(|first| matches!(first, b'@' | b'?'));
            let name: Vec<u8> =
                mark.copied().into_iter().chain(format!("LOCAL-MACRO_SYMBOL-{number:04X}").bytes()).collect();
            symbol.name = object.names.intern(&name);
        }
    }
}

impl Reader<'_> {
    /// Reads the name of a macro that is about to be defined.
    fn new_macro_name(&mut self, cursor: &mut Cursor) -> Fallible<Token> {
        let token = cursor.expect_kind(Kind::NAME, "the macro's name", &self.asm.names)?;
        let name = self.asm.names.show(token.name());
        if let Some(first) = self.context.macros.get(token.name()).or(self.context.defines.get(token.name())) {
            return Err(error(token.span, format!("the macro `{name}` is defined twice"))
                .label(self.definitions[first as usize].span, "the first definition")
                .help("rename one, or remove the first with `.delmacro` or `.undefine`"));
        }
        match self.context.cpus.word(&self.asm.names, token.name()) {
            Word::Instruction(..) if !self.context.has(Feature::UbiquitousIdents) => {
                Err(error(token.span, format!("`{name}` is an instruction"))
                    .help("choose another name, or let the macro hide it with `.feature ubiquitous_idents`"))
            }
            Word::Register => Err(error(token.span, format!("`{name}` is a register")).help("choose another name")),
            _ => Ok(token),
        }
    }

    /// The list may be empty or end in a comma, as in cc65 2.19.
    fn parameters(&mut self, cursor: &mut Cursor) -> Fallible<Parameters> {
        let mut parameters = Parameters::new();
        while !matches!(cursor.kind(), Kind::END | Kind(b')')) {
            let token = cursor.expect_kind(Kind::NAME, "a parameter's name", &self.asm.names)?;
            if let Some(Word::Register) = self.context.cpus.known_word(token.name()) {
                return Err(error(token.span, "a register cannot be a parameter").help("choose another name"));
            }
            if parameters.insert(token.name(), parameters.len()).is_some() {
                return Err(error(token.span, "another parameter has this name").help("rename one of them"));
            }
            if !cursor.eat(b',') {
                break;
            }
        }
        Ok(parameters)
    }

    /// `.define name[(parameter, ...)] tokens`
    pub(super) fn define(&mut self, cursor: &mut Cursor) -> Fallible {
        let name = self.new_macro_name(cursor)?;
        let mut parameters = Parameters::new();
        if cursor.eat(b'(') {
            let help = "a `(` after the name starts the parameters; put `+` before a value in parentheses";
            parameters = self.parameters(cursor).map_err(|wrong| wrong.help(help))?;
            cursor.expect(b')', &self.asm.names).map_err(|wrong| wrong.help(help))?;
        }
        let mut body = TokenBlock { tokens: cursor.rest().to_vec(), span: cursor.span() };
        cursor.skip(body.tokens.len());
        mark_parameters(&mut body, &parameters, parameters.len());
        if let Some(own) = body.tokens.iter().find(|token| token.kind == Kind::NAME && token.name() == name.name()) {
            return Err(
                error(own.span, "a `.define` cannot use itself").help("use `.macro`, or a variable with `.set`")
            );
        }
        self.has_conditional_defines |= body.tokens.iter().filter_map(Keyword::of).any(Keyword::is_conditional);
        self.context.defines.insert(name.name(), self.definitions.len() as u32);
        self.definitions.push(Definition {
            span: name.span,
            parameters: parameters.len(),
            body: Rc::new(body),
            locals: Vec::new(),
        });
        Ok(())
    }

    /// `.delmacro name` and `.undefine name`
    pub(super) fn delete_macro(&mut self, keyword: Keyword, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::NAME, "the macro's name", &self.asm.names)?;
        let (macros, definer) = match keyword {
            Keyword::Undefine => (&mut self.context.defines, ".define"),
            _ => (&mut self.context.macros, ".macro"),
        };
        let missing = || error(name.span, format!("no `{definer}` has defined `{}`", self.asm.names.show(name.name())));
        macros.remove(name.name()).map(drop).ok_or_else(missing)
    }

    /// Reads the next line of a block that `opener` began.
    fn body_line(&mut self, line: &mut Vec<Token>, opener: Span, closer: &str) -> Fallible<Span> {
        line.clear();
        let unclosed = || error(opener, "this block is never closed").help(format!("add `{closer}`")).fatal();
        let span = self.next_line(line).ok_or_else(unclosed)?;
        self.asm.begin_line(span);
        let expanded = self.expand(line, Mode::DEFINES);
        self.asm.diagnostics.check(expanded);
        self.input.charge(line.len() as u64 * u64::from(self.input.frames().len() > 1), span)?;
        Ok(span)
    }

    /// `.macro name [parameter, ...]`
    pub(super) fn define_macro(&mut self, opener: Span, cursor: &mut Cursor) -> Fallible {
        let heading = self.new_macro_name(cursor).and_then(|name| Ok((name, self.parameters(cursor)?)));
        let mut body = TokenBlock::default();
        let mut line = Vec::new();
        let mut locals = Vec::new();
        loop {
            let span = self.body_line(&mut line, opener, ".endmacro")?;
            if line.first().and_then(Keyword::of) == Some(Keyword::EndMacro) {
                self.asm.diagnostics.check(Cursor::new(&line[1..], span).expect_end(&self.asm.names));
                break;
            }
            if let Some(at) = line.iter().position(|token| Keyword::of(token) == Some(Keyword::Local)) {
                let declared = self.local_names(&mut Cursor::new(&line[at + 1..], line[at].span), &mut locals);
                self.asm.diagnostics.check(declared);
                line.truncate(at);
            }
            if !line.is_empty() {
                body.push_line(&line, span);
            }
        }
        let (name, mut parameters) = heading?;
        let named = parameters.len();
        for (index, local) in locals.iter().enumerate() {
            parameters.entry(local.name()).or_insert(named + 1 + index);
        }
        mark_parameters(&mut body, &parameters, named);
        self.context.macros.insert(name.name(), self.definitions.len() as u32);
        self.definitions.push(Definition { span: name.span, parameters: named, body: Rc::new(body), locals });
        Ok(())
    }

    fn local_names(&mut self, cursor: &mut Cursor, locals: &mut Vec<Token>) -> Fallible {
        loop {
            let kind = if cursor.kind() == CHEAP { CHEAP } else { Kind::NAME };
            locals.push(cursor.expect_kind(kind, "a name", &self.asm.names)?);
            if !cursor.eat(b',') {
                return cursor.expect_end(&self.asm.names);
            }
        }
    }

    pub(super) fn call_macro(&mut self, index: u32, call: Span, cursor: &mut Cursor) -> Fallible {
        let definition = &self.definitions[index as usize];
        let mut arguments = self.spare_arguments.pop().unwrap_or_default();
        arguments.clear();
        let mut has_more = !cursor.at_end();
        while has_more {
            if arguments.count() == definition.parameters {
                return Err(error(cursor.span(), "this is one argument too many")
                    .label(
                        definition.span,
                        format!("the macro takes {}", count(definition.parameters as u64, "argument")),
                    )
                    .help("put `{ }` around an argument that has a comma in it"));
            }
            arguments.push(token_list(cursor, b',')?);
            has_more = cursor.eat(b',');
        }
        cursor.expect_end(&self.asm.names)?;
        let given = arguments.count();
        (given..definition.parameters).for_each(|_| arguments.push(&[]));
        arguments.push(&[Token { kind: Kind::NUMBER, value: given as i64, span: Span::NONE }]);
        let first = self.macro_locals.len();
        for local in &definition.locals {
            let name = self.asm.names.twin(local.name());
            self.macro_locals.push(name);
            arguments.push(&[Token::named(local.kind, name, Span::NONE)]);
        }
        self.macro_locals[first..].reverse();
        // Each local is a new symbol every time, which costs more than reading a token.
        self.input.charge(definition.locals.len() as u64 * 16 + definition.parameters as u64 / 4, call)?;
        self.input.push_tokens(&mut self.asm, definition.body.clone(), 1, Via::Macro, call)?.arguments = arguments;
        self.finish_exit();
        Ok(())
    }

    /// `.exitmacro`. Returns false outside any macro. As in ca65, the repeats that it is in run to their ends first.
    pub(super) fn exit_macro(&mut self, span: Span) -> bool {
        match self.input.frames() {
            [outer @ .., top] if top.via != Some(Via::Macro) => {
                let is_in_macro = outer.iter().any(|frame| frame.via == Some(Via::Macro));
                self.pending_exit = self.pending_exit.or(is_in_macro.then_some((span, self.asm.here())));
                is_in_macro
            }
            _ => self.input.exit_macro(),
        }
    }

    /// Carries out an `.exitmacro` that has waited for repeats, once they have ended.
    pub(super) fn finish_exit(&mut self) {
        let is_in_macro = self.input.top().is_some_and(|frame| frame.via == Some(Via::Macro));
        let Some((span, start)) = self.pending_exit.take_if(|_| is_in_macro) else { return };
        self.input.exit_macro();
        if start != self.asm.here() {
            let late = error(span, "as in ca65, this does not end the `.repeat`, which went on to emit bytes");
            self.asm.diagnostics.push(late.help("set a variable here, and test it in the body").warning());
        }
    }

    /// `.repeat count[, counter]`
    pub(super) fn repeat(&mut self, opener: Span, cursor: &mut Cursor) -> Fallible {
        let heading = self.context.bounded(&mut self.asm, cursor, "the count", 0, u32::MAX).and_then(|times| {
            let counter =
                cursor.eat(b',').then(|| cursor.expect_kind(Kind::NAME, "the counter's name", &self.asm.names));
            Ok((times, counter.transpose()?.map(|counter| counter.name())))
        });
        let mut body = TokenBlock::default();
        let mut line = Vec::new();
        let mut depth = 1;
        while depth > 0 {
            let span = self.body_line(&mut line, opener, ".endrepeat")?;
            let closer = line.iter().position(|token| {
                let keyword = Keyword::of(token);
                depth += i64::from(keyword == Some(Keyword::Repeat)) - i64::from(keyword == Some(Keyword::EndRepeat));
                depth == 0
            });
            if let Some(at) = closer {
                self.asm.diagnostics.check(Cursor::new(&line[at + 1..], span).expect_end(&self.asm.names));
                line.truncate(at);
            }
            if !line.is_empty() {
                body.push_line(&line, span);
            }
        }
        let (times @ 1.., counter) = heading? else { return Ok(()) };
        body.mark_parameters(Kind::NAME, |name| (Some(name) == counter).then_some(0));
        let mut arguments = self.spare_arguments.pop().unwrap_or_default();
        arguments.clear();
        arguments.push(&[Token { kind: Kind::NUMBER, value: 0, span: Span::NONE }]);
        self.input.push_tokens(&mut self.asm, Rc::new(body), times.into(), Via::Repeat, opener)?.arguments = arguments;
        Ok(())
    }

    /// Advances a repeat's counter.
    pub(super) fn begin_iteration(&mut self) {
        if let Some(frame) = self.input.top()
            && let [counter] = frame.arguments.tokens_mut()
        {
            counter.value = frame.iteration as i64;
        }
    }
}
