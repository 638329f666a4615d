//! Defining and calling macros, and `.repeat`. Bodies are stored as tokens, with their `.define` macros replaced.
//!
//! A body's parameters are numbered: those that it names, then `.paramcount`, then its `.local` names.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::text::count;
use wes_core::{Binding, Cursor, Fallible, Kind, Name, Object, Span, Token, Via, error};

use super::Reader;
use super::cpu::Word;
use super::expand::Replacing;
use super::expression::Context;
use super::functions::token_list;
use super::keywords::Keyword;
use super::lexer::CHEAP;
use super::settings::Feature;
use crate::shared::input::LOCAL_WORK;
use crate::shared::token_block::TokenBlock;

/// So many parameters of a call cost as much work as reading one token.
const PARAMETERS_PER_WORK: u64 = 4;

pub struct MacroDefinition {
    pub span: Span,
    pub parameters: usize,
    /// The body of a `.define` has no line ends.
    pub body: Rc<TokenBlock>,
    locals: Vec<Token>,
}

/// The number of each name that stands for an argument.
type Parameters = HashMap<Name, usize>;

/// Turns the parameters' names into places for arguments. `named` is how many the heading names.
fn mark_parameters(body: &mut TokenBlock, parameters: &Parameters, named: usize) {
    for token in &mut body.tokens {
        let number = match token.kind {
            Kind::NAME | CHEAP => parameters.get(&token.name()).copied(),
            _ if Keyword::of(token) == Some(Keyword::ParamCount) => Some(named),
            _ => None,
        };
        if let Some(number) = number {
            token.kind = Kind::PARAMETER;
            token.value = number as i64;
        }
    }
}

/// Gives the symbols of `.local` names the numbered ones that ca65 does, so that no two in a label file clash.
pub fn number_locals(object: &mut Object, locals: &[Name], context: &Context) {
    // Built only if some symbol's name can be seen from outside.
    let mut numbers: Option<HashMap<Name, u32>> = None;
    for symbol in object.symbols.all.iter_mut() {
        if symbol.binding == Binding::Local && !context.wants_debug_info {
            continue;
        }
        let numbers = numbers.get_or_insert_with(|| locals.iter().copied().zip(0..).collect());
        let Some(number) = numbers.get(&symbol.name) else { continue };
        let mark = match object.names.bytes(symbol.name) {
            [b'@', ..] => "@",
            [b'?', ..] => "?",
            _ => "",
        };
        symbol.name = object.names.intern(format!("{mark}LOCAL-MACRO_SYMBOL-{number:04X}").as_bytes());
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
        if let Some(recursion) =
            body.tokens.iter().find(|token| token.kind == Kind::NAME && token.name() == name.name())
        {
            return Err(
                error(recursion.span, "a `.define` cannot use itself").help("use `.macro`, or a variable with `.set`")
            );
        }
        self.has_conditional_defines |= body.tokens.iter().filter_map(Keyword::of).any(Keyword::is_conditional);
        self.context.defines.insert(name.name(), self.definitions.len() as u32);
        self.definitions.push(MacroDefinition {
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
        if macros.remove(name.name()).is_none() {
            return Err(error(name.span, format!("no `{definer}` has defined `{}`", self.asm.names.show(name.name()))));
        }
        Ok(())
    }

    /// Reads the next line of a block that `opener` began.
    fn body_line(&mut self, line: &mut Vec<Token>, opener: Span, closer: &str) -> Fallible<Span> {
        line.clear();
        let unclosed = || error(opener, "this block is never closed").help(format!("add `{closer}`")).fatal();
        let span = self.next_line(line).ok_or_else(unclosed)?;
        self.asm.begin_line(span);
        let expanded = self.expand(line, Replacing::DEFINES);
        self.asm.diagnostics.check(expanded);
        self.input.charge_body(line.len(), span)?;
        Ok(span)
    }

    /// `.macro name [parameter, ...]`
    pub(super) fn define_macro(&mut self, opener: Span, cursor: &mut Cursor) -> Fallible {
        // An error in the heading waits until the body has been read, so that the body is not assembled.
        let heading = self.macro_heading(cursor);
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
        self.definitions.push(MacroDefinition { span: name.span, parameters: named, body: Rc::new(body), locals });
        Ok(())
    }

    fn macro_heading(&mut self, cursor: &mut Cursor) -> Fallible<(Token, Parameters)> {
        let name = self.new_macro_name(cursor)?;
        Ok((name, self.parameters(cursor)?))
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
        for _ in given..definition.parameters {
            arguments.push(&[]);
        }
        // The value of `.paramcount`.
        arguments.push(&[Token { kind: Kind::NUMBER, value: given as i64, span: Span::NONE }]);
        let first = self.macro_locals.len();
        for local in &definition.locals {
            let name = self.asm.names.twin(local.name());
            self.macro_locals.push(name);
            arguments.push(&[Token::named(local.kind, name, Span::NONE)]);
        }
        self.macro_locals[first..].reverse();
        let work = definition.locals.len() as u64 * LOCAL_WORK + definition.parameters as u64 / PARAMETERS_PER_WORK;
        self.input.charge(work, call)?;
        let frame = self.input.push_tokens(&mut self.asm, definition.body.clone(), 1, Via::Macro, call)?;
        frame.arguments = arguments;
        self.finish_exit();
        Ok(())
    }

    /// `.exitmacro`. Returns false outside any macro. As in ca65, the repeats that it is in run to their ends first.
    pub(super) fn exit_macro(&mut self, span: Span) -> bool {
        match self.input.frames() {
            [outer @ .., top] if top.via != Some(Via::Macro) => {
                let is_in_macro = outer.iter().any(|frame| frame.via == Some(Via::Macro));
                if is_in_macro && self.pending_exit.is_none() {
                    self.pending_exit = Some((span, self.asm.here()));
                }
                is_in_macro
            }
            _ => self.input.exit_macro(),
        }
    }

    /// Carries out an `.exitmacro` that has waited for repeats, once they have ended.
    pub(super) fn finish_exit(&mut self) {
        let is_in_macro = self.input.top().is_some_and(|frame| frame.via == Some(Via::Macro));
        if !is_in_macro {
            return;
        }
        let Some((span, start)) = self.pending_exit.take() else { return };
        self.input.exit_macro();
        if start != self.asm.here() {
            let late = error(span, "as in ca65, this does not end the `.repeat`, which went on to emit bytes");
            self.asm.diagnostics.push(late.help("set a variable here, and test it in the body").warning());
        }
    }

    /// `.repeat count[, counter]`
    pub(super) fn repeat(&mut self, opener: Span, cursor: &mut Cursor) -> Fallible {
        let heading = self.repeat_heading(cursor);
        let mut body = TokenBlock::default();
        let mut line = Vec::new();
        let mut depth = 1;
        while depth > 0 {
            let span = self.body_line(&mut line, opener, ".endrepeat")?;
            if let Some(at) = find_end_of_repeat(&line, &mut depth) {
                self.asm.diagnostics.check(Cursor::new(&line[at + 1..], span).expect_end(&self.asm.names));
                line.truncate(at);
            }
            if !line.is_empty() {
                body.push_line(&line, span);
            }
        }
        let (times, counter) = heading?;
        if times == 0 {
            return Ok(());
        }
        body.mark_parameters(Kind::NAME, |name| if Some(name) == counter { Some(0) } else { None });
        let mut arguments = self.spare_arguments.pop().unwrap_or_default();
        arguments.clear();
        arguments.push(&[Token { kind: Kind::NUMBER, value: 0, span: Span::NONE }]);
        let frame = self.input.push_tokens(&mut self.asm, Rc::new(body), times.into(), Via::Repeat, opener)?;
        frame.arguments = arguments;
        Ok(())
    }

    /// Reads the count, and the counter's name if there is one.
    fn repeat_heading(&mut self, cursor: &mut Cursor) -> Fallible<(u32, Option<Name>)> {
        let times = self.context.bounded(&mut self.asm, cursor, "the count", 0, u32::MAX)?;
        if !cursor.eat(b',') {
            return Ok((times, None));
        }
        let counter = cursor.expect_kind(Kind::NAME, "the counter's name", &self.asm.names)?;
        Ok((times, Some(counter.name())))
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

/// Follows how many repeats are open through a line, and finds the `.endrepeat` that closes the outermost.
fn find_end_of_repeat(line: &[Token], depth: &mut u64) -> Option<usize> {
    for (index, token) in line.iter().enumerate() {
        match Keyword::of(token) {
            Some(Keyword::Repeat) => *depth += 1,
            Some(Keyword::EndRepeat) => *depth -= 1,
            _ => {}
        }
        if *depth == 0 {
            return Some(index);
        }
    }
    None
}
