//! Macros, `.rept`, `.irp` and `.irpc`. Their bodies are text, and may start or end in the middle of a line.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use wes_core::text::{alternatives, brief, count};
use wes_core::{Cursor, Fallible, Kind, Name, NameMap, Span, Via, error};

use super::arguments::{name, separator, squeezed};
use super::keywords::{Keyword, Over};
use super::lexer::{LEXICON, end_statement, skip_line, skip_space, skip_statement};
use super::{Gas, Reader};
use crate::shared::input::{Frame, TextBlock};
use crate::shared::scanner::Scanner;
use crate::shared::text_macro::append;

const REPEATS: &[&str] = &[".rept", ".rep", ".irp", ".irep", ".irpc", ".irepc"];

/// The tag of a frame that is one round of an [`Iteration`].
const ROUND: u32 = 1;

#[derive(Default)]
struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_rest: bool,
}

/// A parameter's name, and the text that it stands for in one expansion.
struct Argument<'a> {
    name: &'a [u8],
    text: &'a [u8],
}

/// `arguments` are in the order of their names.
fn find_argument<'a>(arguments: &'a [Argument], name: &[u8]) -> Option<&'a Argument<'a>> {
    let index = arguments.binary_search_by_key(&name, |argument| argument.name).ok()?;
    Some(&arguments[index])
}

/// For each name, the index of its parameter.
type Positions = BTreeMap<Vec<u8>, usize>;

struct Macro {
    span: Span,
    parameters: Vec<Parameter>,
    positions: Positions,
    body: TextBlock,
}

/// An `.irp` or `.irpc` that is running.
struct Iteration {
    span: Span,
    parameter: Vec<u8>,
    /// The last comes first.
    values: Vec<Vec<u8>>,
    body: TextBlock,
    /// How many frames lie outside it.
    depth: usize,
}

#[derive(Default)]
pub struct Macros {
    defined: Vec<Rc<Macro>>,
    /// By their names in lower case.
    by_name: NameMap<u32>,
    iterations: Vec<Iteration>,
    /// How many calls there have been, for `\@`.
    calls: u32,
    /// How many names `LOCAL` has made.
    locals: u32,
    pub is_alternate: bool,
}

impl Macros {
    pub fn new(options: &Gas) -> Self {
        Self { is_alternate: options.alternate_macros, ..Self::default() }
    }

    #[inline]
    pub fn has(&self, name: Name) -> bool {
        self.by_name.get(name).is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.by_name.iter().map(|(name, _)| name)
    }

    /// Drops the remaining rounds of the iterations from frame `depth` inward.
    pub fn stop_iterating(&mut self, depth: usize) {
        for iteration in &mut self.iterations {
            if iteration.depth >= depth {
                iteration.values.clear();
            }
        }
    }

    /// A parameter may have `&` for its backslash. After `.altmacro` it needs neither, and `LOCAL` makes fresh names.
    /// Gives the same body in the usual notation, if it may differ.
    fn in_usual_notation(&mut self, body: &TextBlock, arguments: &[Argument]) -> Option<TextBlock> {
        let is_parameter = |word: &[u8]| find_argument(arguments, word).is_some();
        let has_parameter = |at: usize| is_parameter(name(&mut Scanner::new(&body.bytes()[at + 1..], Span::NONE)));
        if !self.is_alternate && !memchr::memchr_iter(b'&', body.bytes()).any(has_parameter) {
            return None;
        }
        let mut text = Vec::new();
        let mut locals: HashMap<&[u8], u32> = HashMap::new();
        let mut scanner = Scanner::new(body.bytes(), Span::NONE);
        while !scanner.rest().is_empty() {
            let start = scanner.at;
            let mark = scanner.peek(0);
            if matches!(mark, b'\\' | b'&') {
                scanner.at += 1;
            }
            let word = name(&mut scanner);
            // Any other byte is taken alone.
            scanner.at = scanner.at.max(start + 1);
            if let Some(number) = locals.get(word) {
                append(&mut text, format_args!(".LL{number:04x}"));
            } else if is_parameter(word) && (self.is_alternate || mark == b'&') {
                text.extend([b"\\", word, b"\\()"].concat());
                if mark == b'&' {
                    scanner.eat(b'&');
                }
            } else if self.is_alternate
                && word.eq_ignore_ascii_case(b"local")
                && matches!(scanner.peek(0), b' ' | b'\t')
            {
                loop {
                    separator(&mut scanner);
                    let local = name(&mut scanner);
                    if local.is_empty() {
                        break;
                    }
                    self.locals += 1;
                    locals.entry(local).or_insert(self.locals);
                }
            } else {
                text.extend_from_slice(&scanner.line[start..scanner.at]);
            }
        }
        // A body with no backslash would be read from its place in the source.
        text.extend(b"\\()");
        Some(TextBlock { range: 0..text.len(), text: text.into(), span: body.span })
    }
}

impl Reader<'_> {
    /// Takes the statements after this one up to `closer`, and leaves the scanner at the end of that.
    fn collect(&mut self, opener: Span, scanner: &mut Scanner, openers: &[&str], closer: &str) -> Fallible<TextBlock> {
        skip_statement(scanner);
        end_statement(scanner);
        let start = scanner.at;
        let mut depth = 0u32;
        while !scanner.rest().is_empty() {
            let (before, word) = first_word(scanner);
            let is = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
            if is(closer) && depth == 0 {
                let mut end = *scanner;
                end.at = before;
                while end.at > start && matches!(scanner.line[end.at - 1], b' ' | b'\t') {
                    end.at -= 1;
                }
                let block = TextBlock { text: self.text.clone(), range: start..end.at, span: end.span_from(start) };
                skip_statement(scanner);
                block.list(&mut self.out.asm, scanner.span_from(end.at));
                return Ok(block);
            }
            if is(closer) {
                depth -= 1;
            } else if openers.iter().any(|known| is(known)) {
                depth += 1;
            }
            skip_statement(scanner);
            end_statement(scanner);
        }
        Err(error(opener, "this block is never closed").help(format!("add `{closer}`")).fatal())
    }

    /// `.macro name parameter, parameter=default, parameter:req, parameter:vararg`
    pub(super) fn define_macro(&mut self, directive: Span, scanner: &mut Scanner) -> Fallible {
        skip_space(scanner);
        let start = scanner.at;
        let written = name(scanner);
        let span = scanner.span_from(start);
        let heading = squeezed(scanner);
        let body = self.collect(directive, scanner, &[".macro"], ".endm")?;
        if written.is_empty() {
            return Err(error(span, "expected the macro's name here"));
        }
        let (parameters, positions) = self.parameters(&mut Scanner::new(&heading, Span::NONE), span)?;
        let macro_name = self.out.asm.names.intern(written);
        let (keyword, lower) = self.find_keyword(macro_name);
        if let Keyword::Directive(_) | Keyword::OfCpu(_) = keyword {
            return Err(error(span, "a directive has this name, so the macro is never used")
                .help("rename the macro, or remove it if the directive does the same"));
        }
        if let Some(earlier) = self.macros.by_name.get(lower) {
            return Err(error(span, format!("the macro `{}` is defined twice", self.out.asm.names.show(macro_name)))
                .label(self.macros.defined[earlier as usize].span, "the first definition")
                .help("rename one, or remove the first with `.purgem`"));
        }
        self.macros.by_name.insert(lower, self.macros.defined.len() as u32);
        self.macros.defined.push(Rc::new(Macro { span, parameters, positions, body }));
        Ok(())
    }

    fn parameters(&mut self, heading: &mut Scanner, span: Span) -> Fallible<(Vec<Parameter>, Positions)> {
        let mut positions = Positions::new();
        let mut parameters: Vec<Parameter> = Vec::new();
        // A macro's name may be written as a label.
        heading.eat(b':');
        separator(heading);
        while !heading.rest().is_empty() {
            let mut parameter = Parameter { name: name(heading).to_vec(), ..Parameter::default() };
            let is_repeated = positions.insert(parameter.name.clone(), parameters.len()).is_some();
            if parameter.name.is_empty() || is_repeated || parameters.last().is_some_and(|last| last.takes_rest) {
                let rest = brief(&[&parameter.name, heading.rest()].concat()).into_owned();
                return Err(error(span, format!("the parameters of this macro go wrong at `{rest}`"))
                    .help("each needs a name of its own, and one with `:vararg` comes last"));
            }
            if heading.eat(b':') {
                match name(heading) {
                    b"req" => parameter.is_required = true,
                    b"vararg" => parameter.takes_rest = true,
                    other => {
                        let message = format!("`:{}` says nothing of a parameter", brief(other));
                        return Err(error(span, message).help("write `:req` or `:vararg`"));
                    }
                }
            }
            if heading.eat(b'=') {
                parameter.default = self.argument(heading, span)?;
            }
            parameters.push(parameter);
            separator(heading);
        }
        Ok((parameters, positions))
    }

    pub(super) fn purge_macros(&mut self, cursor: &mut Cursor) -> Fallible {
        loop {
            let name = cursor.expect_kind(Kind::NAME, "a macro's name", &self.out.asm.names)?;
            if self.macros.by_name.remove(self.out.asm.names.lowercase(name.name())).is_none() {
                self.out.asm.diagnostics.push(error(name.span, "there is no such macro to remove").warning());
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    pub(super) fn call_macro(&mut self, lower: Name, call: Span, scanner: &mut Scanner) -> Fallible {
        let Some(index) = self.macros.by_name.get(lower) else { return Ok(()) };
        let called = self.macros.defined[index as usize].clone();
        let given = self.match_arguments(&called, &squeezed(scanner), call)?;
        let mut arguments = Vec::with_capacity(given.len());
        for &index in called.positions.values() {
            let parameter = &called.parameters[index];
            let given = &given[index];
            if given.is_empty() && parameter.is_required {
                let missing = error(call, format!("this call lacks a value for `{}`", brief(&parameter.name)));
                return Err(missing.label(called.span, "the macro requires it"));
            }
            let text = if given.is_empty() { &parameter.default } else { given };
            arguments.push(Argument { name: &parameter.name, text });
        }
        self.suspend(*scanner);
        self.expand(&called.body, &arguments, Via::Macro, call)?;
        self.macros.calls += 1;
        Ok(())
    }

    /// The text that a call gives for each parameter.
    fn match_arguments(&mut self, called: &Macro, text: &[u8], call: Span) -> Fallible<Vec<Vec<u8>>> {
        let parameters = &called.parameters;
        let scanner = &mut Scanner::new(text, Span::NONE);
        let mut given = vec![Vec::new(); parameters.len()];
        // The parameter of the next argument without a name. None can follow one with a name.
        let mut next = Some(0);
        while !scanner.rest().is_empty() {
            let mut ahead = *scanner;
            let word = name(&mut ahead);
            if !word.is_empty() && !self.macros.is_alternate && ahead.eat(b'=') && ahead.peek(0) != b'=' {
                let index = *called.positions.get(word).ok_or_else(|| {
                    let names =
                        alternatives(parameters.iter().map(|parameter| format!("`{}`", brief(&parameter.name))));
                    let unknown = error(call, format!("the macro has no parameter `{}`", brief(word)));
                    if parameters.is_empty() { unknown } else { unknown.help(format!("choose {names}")) }
                })?;
                *scanner = ahead;
                next = None;
                given[index] = self.argument(scanner, call)?;
            } else {
                let unnamed = || error(call, "an argument with no name follows one with a name").help("name it too");
                let index = next.ok_or_else(unnamed)?;
                let parameter = parameters.get(index).ok_or_else(|| {
                    error(call, "this call has too many arguments")
                        .label(called.span, format!("the macro takes {}", count(parameters.len() as u64, "argument")))
                        .help("blanks and commas both separate arguments; put one that has them in quotes")
                })?;
                given[index] =
                    if parameter.takes_rest { scanner.take_rest().to_vec() } else { self.argument(scanner, call)? };
                next = Some(index + 1);
            }
            separator(scanner);
        }
        Ok(given)
    }

    /// Starts a reading of `body` with each name replaced by its text.
    fn expand(&mut self, body: &TextBlock, arguments: &[Argument], via: Via, call: Span) -> Fallible<&mut Frame> {
        let plain = self.macros.in_usual_notation(body, arguments);
        let number = self.macros.calls;
        let body = plain.as_ref().unwrap_or(body);
        self.input.expand_text(&mut self.out.asm, body, via, call, |_, after, out| {
            Ok(substitute(after, arguments, number, out))
        })
    }

    /// `.rept count`
    pub(super) fn repeat(&mut self, span: Span, scanner: &mut Scanner, cursor: &mut Cursor) -> Fallible {
        let body = self.collect(span, scanner, REPEATS, ".endr")?;
        let times: u64 = self.expressions.count(&mut self.out.asm, cursor, "the number of repeats")?;
        if times > 0 {
            self.suspend(*scanner);
            self.input.push_text(&mut self.out.asm, &body, times, Via::Repeat, span)?;
        }
        Ok(())
    }

    /// `.irp name, value, ...` and `.irpc name, characters`
    pub(super) fn iterate(&mut self, over: Over, span: Span, scanner: &mut Scanner) -> Fallible {
        let heading = squeezed(scanner);
        let body = self.collect(span, scanner, REPEATS, ".endr")?;
        let heading = &mut Scanner::new(&heading, Span::NONE);
        let parameter = name(heading).to_vec();
        let mut values = Vec::new();
        if parameter.is_empty() {
            return Err(error(span.after(), "expected a parameter's name here"));
        }
        separator(heading);
        if over == Over::Characters {
            let ignored = if heading.eat(b'"') { b'"' } else { b' ' };
            values.extend(heading.take_rest().iter().filter(|&&byte| byte != ignored).map(|&byte| vec![byte]));
        }
        while !heading.rest().is_empty() {
            values.push(self.argument(heading, span)?);
            separator(heading);
        }
        if values.is_empty() {
            // The body is then read once, with no text for the parameter.
            values.push(Vec::new());
        }
        values.reverse();
        self.suspend(*scanner);
        self.next_round(Iteration { span, parameter, values, body, depth: self.input.frames().len() })
    }

    fn next_round(&mut self, mut iteration: Iteration) -> Fallible {
        let Some(value) = iteration.values.pop() else { return Ok(()) };
        let argument = Argument { name: &iteration.parameter, text: &value };
        let frame = self.expand(&iteration.body, &[argument], Via::Repeat, iteration.span)?;
        frame.tag = ROUND;
        self.macros.iterations.push(iteration);
        Ok(())
    }

    pub(super) fn end_frame(&mut self, frame: &Frame) -> Fallible {
        if frame.via == Some(Via::Macro) {
            self.input.conditionals.require_closed(frame.conditionals, ".endif", &mut self.out.asm.diagnostics);
        }
        if frame.tag == ROUND
            && let Some(iteration) = self.macros.iterations.pop()
        {
            return self.next_round(iteration);
        }
        Ok(())
    }

    /// `.exitm` leaves the innermost macro or repeat.
    pub(super) fn exit_macro(&mut self, span: Span) -> Fallible {
        let innermost =
            self.input.frames().iter().rposition(|frame| matches!(frame.via, Some(Via::Macro | Via::Repeat)));
        let depth = innermost.ok_or_else(|| {
            error(span, "no macro is running here").help("to skip what follows, use `.if 0` or `.end`")
        })?;
        self.is_suspended = true;
        self.macros.stop_iterating(depth);
        self.input.skip_frames(depth);
        Ok(())
    }
}

/// Appends what a backslash and the start of `after` stand for, and returns how much of `after` that takes.
fn substitute(after: &[u8], arguments: &[Argument], call_number: u32, out: &mut Vec<u8>) -> Option<usize> {
    match after {
        [b'@', ..] => {
            append(out, format_args!("{call_number}"));
            Some(1)
        }
        // `\(text)` is that text, as it is.
        [b'(', rest @ ..] => {
            let end = memchr::memchr2(b')', b'\n', rest).filter(|&end| rest[end] == b')')?;
            out.extend_from_slice(&rest[..end]);
            Some(end + b"()".len())
        }
        _ => {
            let word = name(&mut Scanner::new(after, Span::NONE));
            let argument = find_argument(arguments, word)?;
            out.extend_from_slice(argument.text);
            Some(word.len())
        }
    }
}

/// Takes the labels of a statement in a body and its first word, and gives that with its offset.
fn first_word<'a>(scanner: &mut Scanner<'a>) -> (usize, &'a [u8]) {
    loop {
        skip_space(scanner);
        let start = scanner.at;
        if scanner.peek(0) == b'#' {
            skip_line(scanner);
        }
        // A label may be made of parameters.
        loop {
            scanner.take_while(|byte| LEXICON.continues_name(byte));
            match scanner.rest() {
                [b'\\', b'(', b')', ..] => scanner.at += 3,
                [b'\\', b'@', ..] => scanner.at += 2,
                [b'\\', ..] => scanner.at += 1,
                _ => break,
            }
        }
        let word = &scanner.line[start..scanner.at];
        scanner.skip_blanks();
        if !scanner.eat(b':') {
            return (start, word);
        }
    }
}
