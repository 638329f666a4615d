//! Expressions outside brackets: values and places, with fields, subscripts and views.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::text::nearest;
use wes_core::{Diagnostic, Fallible, Name, error};

pub use super::layout::size;
use super::operators::{SUM, narrow, precedence};
use super::{Layout, Meaning, Program, SectionKind, Var, already_reported, violation};
use crate::ir::{LabelId, SectionId, Value};
use crate::sizes::{ABSOLUTE, BYTE, MEMORY_BYTES, UNSTATED, address_size};
use crate::syntax::{Node, Rule, literal};
use crate::{evaluator, sizes};

/// The kind of name that an expression starts from, which decides whether an operand is an immediate or memory.
/// Of two parts, the later one in this list decides: `table + 1` is a place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    #[default]
    Literal,
    Const,
    Place,
    /// `&<`, `&>`, `&&` or `&&&`: an immediate even in a native instruction.
    AddressPart,
}

/// The value of an expression, and what is known of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    pub value: Value,
    pub root: Root,
    /// The size of a place's address, or [`UNSTATED`] if that goes by the number.
    pub address_size: u8,
    /// A var's prefix says so, and no wider mode will do.
    pub is_size_stated: bool,
    /// The size of a place's datum, or of a value such as `'A'` or `&<name`. It may be [`UNSTATED`].
    pub datum: u8,
    /// It is rooted in the name of a func.
    pub is_code: bool,
}

impl Term {
    fn constant(value: i32) -> Term {
        Term { value: value.into(), root: Root::Const, ..Term::default() }
    }

    fn place(label: LabelId) -> Term {
        Term { value: label.into(), root: Root::Place, address_size: ABSOLUTE, ..Term::default() }
    }

    pub fn is_place(&self) -> bool {
        self.root == Root::Place
    }
}

/// What a parameter of an inline stands for. A var keeps its fields and elements.
pub type Argument = (Term, Option<Path>);

/// The names that are not top-level.
#[derive(Default)]
pub struct Scope<'a> {
    /// The section that is being lowered, where it may have local labels.
    pub section: Option<SectionId>,
    /// Each with its first mention.
    pub locals: HashMap<Name, (LabelId, Node<'a>)>,
    pub parameters: Vec<(Name, Argument)>,
    /// Declarations are being read, so what a bracket assigns lasts.
    pub is_declaring: bool,
}

impl Scope<'_> {
    pub fn declaring() -> Self {
        Scope { is_declaring: true, ..Scope::default() }
    }

    pub fn parameter(&self, name: Name) -> Option<Term> {
        self.argument(name).map(|(term, _)| *term)
    }

    fn argument(&self, name: Name) -> Option<&Argument> {
        self.parameters.iter().find(|(parameter, _)| *parameter == name).map(|(_, argument)| argument)
    }
}

/// How far a run of fields and subscripts has come in a var.
#[derive(Clone)]
pub struct Path {
    layout: Rc<Layout>,
    /// The var's `* COUNT`, until an element has been chosen.
    count: Option<u32>,
    /// From the start of the element, if this is a field.
    field_offset: Option<u32>,
    is_abstract: bool,
}

/// What a subscript chooses among.
struct Elements {
    count: u32,
    stride: u32,
}

impl Path {
    /// `None` where a subscript counts bytes and has no bound, as in a var without `* COUNT`.
    fn enter_element(&mut self) -> Option<Elements> {
        let layout = &self.layout;
        match self.count.take() {
            Some(count) => Some(Elements { count, stride: layout.size }),
            None if self.field_offset.is_some() => {
                Some(Elements { count: layout.length, stride: layout.size / layout.length })
            }
            None => None,
        }
    }
}

impl Var {
    fn term(&self) -> Term {
        let value = self.address.unwrap_or_default();
        Term {
            value,
            root: Root::Place,
            address_size: sizes::stated_or(self.prefix, value.number().map_or(ABSOLUTE, address_size)),
            is_size_stated: self.prefix != UNSTATED,
            datum: self.layout.datum,
            is_code: false,
        }
    }

    fn path(&self) -> Path {
        Path { layout: self.layout.clone(), count: self.count, field_offset: None, is_abstract: self.address.is_none() }
    }
}

/// A number for a message.
pub fn hex(number: i32) -> String {
    if number < 10 { number.to_string() } else { format!("${number:X}") }
}

/// The most fields that an error lists.
const LISTED_FIELDS: usize = 20;

impl<'a> Program<'a> {
    /// Evaluates a bracket, or any node whose children are terms and operators.
    pub fn expression(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<Term> {
        if node.is(Rule::bracket) {
            self.atom(node, scope).map(|(term, _)| term)
        } else {
            self.climb(&mut node.first(), 0, scope)
        }
    }

    /// Also gives the path, if the expression only names a var or a part of one.
    pub fn expression_with_path(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<(Term, Option<Path>)> {
        if node.children().any(|child| matches!(child.rule(), Rule::operator | Rule::unary)) {
            return Ok((self.expression(node, scope)?, None));
        }
        self.atom_with_postfixes(&mut node.first(), scope)
    }

    /// For a value that must be known now.
    pub fn number(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<i32> {
        let value = self.expression(node, scope)?.value;
        value.number().ok_or_else(|| self.not_constant(value, node))
    }

    #[cold]
    fn not_constant(&self, value: Value, node: Node) -> Box<Diagnostic> {
        let mut has_extern_const = false;
        self.pools.each_label(value, &mut |label| has_extern_const |= self.is_extern_const(label));
        let code = if has_extern_const { "K816-E0167" } else { "K816-E0108" };
        violation(
            code,
            node.span(),
            format!("`{}` has no value at compile time: only the linker knows it", node.show()),
        )
        .help("use numbers, consts and pinned addresses here")
    }

    pub fn is_extern_const(&self, label: LabelId) -> bool {
        let Some(symbol) = self.pools.labels[label].symbol else { return false };
        matches!(self.symbols[symbol].meaning, Meaning::ExternConst { .. })
    }

    /// Precedence climbing: reads terms and operators from `rest` on, up to an operator that is weaker than `weakest`.
    fn climb(&mut self, rest: &mut Node<'a>, weakest: u8, scope: &mut Scope<'a>) -> Fallible<Term> {
        let mut left = self.term(rest, scope)?;
        while rest.is(Rule::operator) && precedence(*rest) >= weakest {
            let operator = rest.advance();
            if looks_like_nops(operator) {
                let warning = error(operator.span(), "this `*` multiplies the operand on the line above")
                    .help("for `nop`s, end that line with `;`; for a product, move the `*` up");
                self.report(warning.warning());
            }
            let right = self.climb(rest, precedence(operator) + 1, scope)?;
            left = self.combine(left, operator, right)?;
        }
        Ok(left)
    }

    fn term(&mut self, rest: &mut Node<'a>, scope: &mut Scope<'a>) -> Fallible<Term> {
        if let Some(unary) = rest.take(Rule::unary) {
            self.budget.enter(unary.span())?;
            let inner = if unary.letter() == b'&' { self.climb(rest, SUM, scope) } else { self.term(rest, scope) };
            self.budget.leave();
            return self.unary(unary, inner?);
        }
        self.atom_with_postfixes(rest, scope).map(|(term, _)| term)
    }

    fn atom_with_postfixes(&mut self, rest: &mut Node<'a>, scope: &mut Scope<'a>) -> Fallible<(Term, Option<Path>)> {
        let atom = rest.advance();
        let (mut term, mut path) = self.atom(atom, scope)?;
        while matches!(rest.rule(), Rule::member | Rule::span | Rule::size | Rule::measure) {
            let postfix = rest.advance();
            match postfix.rule() {
                Rule::member => self.member(&mut term, &mut path, postfix)?,
                Rule::span => self.subscript(&mut term, &mut path, postfix, scope)?,
                Rule::size => term.datum = size(postfix),
                _ => term = Term::constant(measure(path.take(), postfix)? as i32),
            }
        }
        if path.as_ref().is_some_and(|path| path.is_abstract) {
            return Err(violation(
                "K816-E0136",
                atom.span(),
                format!("`{}` is an abstract var, and has no address", atom.show()),
            )
            .help("take its `:sizeof`, or the `:offsetof` or `:sizeof` of a field"));
        }
        Ok((term, path))
    }

    pub fn local(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<LabelId> {
        let Some(section) = scope.section else {
            return Err(crate::syntax::errors::directive(node.last_word(), node.span()).unwrap_or_else(|| {
                error(node.span(), "a local label belongs to a section, and there is none here")
                    .help("use a global label, without the dot")
            }));
        };
        let new = || {
            let label = self.pools.new_label(section);
            self.pools.labels[label].name = Some(node.name());
            (label, node)
        };
        Ok(scope.locals.entry(node.name()).or_insert_with(new).0)
    }

    fn atom(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<(Term, Option<Path>)> {
        let term = match node.rule() {
            Rule::number => {
                let is_character = node.letter() == b'\'';
                let datum = if is_character { BYTE } else { UNSTATED };
                Term { value: literal::integer(node)?.into(), datum, ..Term::default() }
            }
            Rule::name => return self.name(node, scope),
            Rule::local => Term::place(self.local(node, scope)?),
            Rule::group if node.first().is(Rule::expr) && !node.first().next().exists() => {
                self.expression(node.first(), scope)?
            }
            Rule::group => {
                return Err(error(node.span(), "an indirect operand cannot be part of an expression")
                    .help("put the arithmetic inside the parentheses"));
            }
            Rule::bracket => Term::constant(evaluator::integer(&self.evaluate(node, scope)?, node)?),
            _ => return Err(already_reported()),
        };
        Ok((term, None))
    }

    fn name(&mut self, node: Node<'a>, scope: &Scope) -> Fallible<(Term, Option<Path>)> {
        if let Some(argument) = scope.argument(node.name()) {
            return Ok(argument.clone());
        }
        if let Some(number) = self.define_from_command_line(node.name()) {
            return Ok((Term::constant(number), None));
        }
        let symbol = self.find(node.name(), node.unit()).ok_or_else(|| self.undefined(node))?;
        let term = match self.usable(symbol, node, node)? {
            &Meaning::Const { value, size } => Term { datum: size, ..Term::constant(value) },
            Meaning::Evaluated(datum) => Term::constant(evaluator::integer(datum, node)?),
            &Meaning::ExternConst { label, size } => {
                Term { value: label.into(), root: Root::Const, datum: size, ..Term::default() }
            }
            &Meaning::Label(label) => Term::place(label),
            &Meaning::Section(section) if self.sections[section].kind != SectionKind::Inline => {
                let section = &self.sections[section];
                Term { is_code: section.kind != SectionKind::Data, ..Term::place(section.label) }
            }
            Meaning::Var(var) => return Ok((var.term(), Some(var.path()))),
            Meaning::Section(_) => {
                return Err(error(node.span(), format!("`{}` is an inline, and has no address", node.show()))
                    .help("name it as a statement, or make it a `func`"));
            }
            _ => {
                return Err(error(node.span(), format!("`{}` is a function of the evaluator", node.show()))
                    .help("call it inside `[ ]`"));
            }
        };
        Ok((term, None))
    }

    fn member(&mut self, term: &mut Term, path: &mut Option<Path>, node: Node) -> Fallible {
        let Some(path) = path else { return Err(self.no_such_field(&Layout::default(), node)) };
        let outer = path.layout.clone();
        let field = outer.fields.get(&node.name()).ok_or_else(|| self.no_such_field(&outer, node))?;
        path.layout = field.layout.clone();
        path.count = None;
        path.field_offset = Some(path.field_offset.unwrap_or(0) + field.offset);
        term.datum = field.layout.datum;
        select(term, field.offset.into(), node)
    }

    fn no_such_field(&self, layout: &Layout, node: Node) -> Box<Diagnostic> {
        let mut names: Vec<_> = layout.fields.keys().map(|&name| format!(".{}", self.show(name))).collect();
        names.sort();
        let missing = error(node.span(), format!("there is no field `{}` here", node.show()));
        match nearest(node.text(), &names) {
            None if names.is_empty() => {
                missing.help("only a var with a field list has fields; put a space before a local label")
            }
            None => missing.help(format!("the fields are {}", names[..names.len().min(LISTED_FIELDS)].join(", "))),
            similar => missing.suggest(similar),
        }
    }

    fn subscript(
        &mut self,
        term: &mut Term,
        path: &mut Option<Path>,
        node: Node<'a>,
        scope: &mut Scope<'a>,
    ) -> Fallible {
        if !term.is_place() {
            return Err(error(node.span(), "only a var or label takes a subscript")
                .help("to read a data block at compile time, write `[ block[i] ]`"));
        }
        let index = self.constant_index(node, scope)?;
        let mut stride = 1;
        if let Some(path) = path
            && let Some(elements) = path.enter_element()
        {
            if !(0..i64::from(elements.count)).contains(&index.into()) {
                return Err(violation("K816-E0135", node.span(), format!("the index {index} is out of range"))
                    .help(format!("it runs from 0 to {}", elements.count - 1)));
            }
            stride = elements.stride;
            if let Some(offset) = &mut path.field_offset {
                *offset = offset.saturating_add(index as u32 * stride).min(MEMORY_BYTES);
            }
        }
        select(term, i64::from(index) * i64::from(stride), node)
    }

    fn constant_index(&mut self, subscript: Node<'a>, scope: &mut Scope<'a>) -> Fallible<i32> {
        let not_constant = || {
            violation("K816-E0134", subscript.span(), "a subscript must be a constant")
                .help("index at run time with `,x` or `,y`")
        };
        // The three tokens of `[x]` or `[y]`.
        let is_register = subscript.first().is(Rule::bracket)
            && subscript.tokens().len() == 3
            && matches!(subscript.tree.token_text(subscript.tokens().start + 1), b"x" | b"y");
        if is_register {
            return Err(not_constant());
        }
        let index = self.expression(subscript.first(), scope)?;
        if index.is_place() {
            return Err(not_constant());
        }
        index.value.number().ok_or_else(not_constant)
    }
}

/// Moves to a part of a var. Unlike `name+k`, the part has the address size of its own address.
fn select(term: &mut Term, distance: i64, node: Node) -> Fallible {
    term.value.offset = narrow(i64::from(term.value.offset) + distance, node)?;
    if !term.is_size_stated
        && let Some(address) = term.value.number()
    {
        term.address_size = term.address_size.max(address_size(address));
    }
    Ok(())
}

/// The value of `:sizeof` or `:offsetof`.
fn measure(path: Option<Path>, node: Node) -> Fallible<u32> {
    let (measured, what) = match node.last_word() {
        b"sizeof" => (path.map(|path| path.layout.size), "a var or a field"),
        _ => (path.and_then(|path| path.field_offset), "a field"),
    };
    measured.ok_or_else(|| {
        violation("K816-E0115", node.span(), format!("only {what} has `{}`", node.show()))
            .help(format!("write it directly after the name of {what}"))
    })
}

/// Whether an operand goes on with a `*` at the start of a line, where `* 3` by itself would be three `nop`s.
fn looks_like_nops(operator: Node) -> bool {
    operator.letter() == b'*'
        && operator.tree.tokens[operator.tokens().start].starts_line
        && operator.parent().parent().is(Rule::operand)
}
