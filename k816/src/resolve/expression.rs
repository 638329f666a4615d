//! Expressions outside brackets: values and places, with fields, subscripts and views.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::text::nearest;
use wes_core::{Diagnostic, Fallible, Name, error};

pub use super::layout::size;
use super::{Layout, Meaning, Program, SectionKind, already_reported, broken};
use crate::ir::{Base, Formula, LabelId, SectionId, Value};
use crate::syntax::{Node, Rule, literal};
use crate::{evaluator, limits};

/// What an expression is rooted in. Of two parts, the later one in this list decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    #[default]
    Literal,
    Const,
    Place,
    /// `&<`, `&>`, `&&` or `&&&`: an immediate even in a native instruction.
    AddressPart,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Term {
    pub value: Value,
    pub root: Root,
    /// The size of a place's address, or 0 if that goes by the number.
    pub address_size: u8,
    /// A var's prefix says so, and no wider mode will do.
    pub is_size_stated: bool,
    /// The size of a place's datum, or that which a value has by construction; 0 for no claim.
    pub datum: u8,
    /// It is rooted in the name of a func.
    pub is_code: bool,
}

impl Term {
    fn constant(value: i32) -> Term {
        Term { value: value.into(), root: Root::Const, ..Term::default() }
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
        self.parameters.iter().find(|(own, _)| *own == name).map(|(_, argument)| argument)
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

pub fn hex(number: i32) -> String {
    if number < 10 { number.to_string() } else { format!("${number:X}") }
}

/// The size of the smallest address that holds a number.
pub fn address_size(number: i32) -> u8 {
    1 + u8::from(number > 0xff) + u8::from(number > 0xffff)
}

const SUM: u8 = 4;

fn precedence(operator: Node) -> u8 {
    match operator.letter() {
        b'*' => 5,
        b'+' | b'-' => SUM,
        b'<' | b'>' => 3,
        b'&' => 2,
        b'^' => 1,
        _ => 0,
    }
}

fn narrow(number: i64, at: Node) -> Fallible<i32> {
    match (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&number) {
        true => Ok(number as i32),
        false => {
            Err(error(at.span(), "the result does not fit in 32 bits").help("use smaller numbers, or the evaluator"))
        }
    }
}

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
        match node.children().any(|child| matches!(child.rule(), Rule::operator | Rule::unary)) {
            true => Ok((self.expression(node, scope)?, None)),
            false => self.atom_with_postfixes(&mut node.first(), scope),
        }
    }

    /// For a value that must be known now.
    pub fn number(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<i32> {
        let value = self.expression(node, scope)?.value;
        value.number().ok_or_else(|| self.not_constant(value, node))
    }

    #[cold]
    fn not_constant(&self, value: Value, node: Node) -> Box<Diagnostic> {
        let mut code = "K816-E0108";
        self.pools.each_label(value, &mut |label| {
            if self.pools.labels[label]
                .symbol
                .is_some_and(|symbol| matches!(self.symbols[symbol].meaning, Meaning::ExternConst { .. }))
            {
                code = "K816-E0167";
            }
        });
        broken(code, node.span(), format!("`{}` has no value at compile time: only the linker knows it", node.show()))
            .help("use numbers, consts and pinned addresses here")
    }

    fn climb(&mut self, rest: &mut Node<'a>, weakest: u8, scope: &mut Scope<'a>) -> Fallible<Term> {
        let mut left = self.term(rest, scope)?;
        while rest.is(Rule::operator) && precedence(*rest) >= weakest {
            let operator = std::mem::replace(rest, rest.next());
            if operator.letter() == b'*'
                && operator.tree.tokens[operator.tokens().start].starts_line
                && operator.parent().parent().is(Rule::operand)
            {
                let warning = error(operator.span(), "this `*` multiplies the operand on the line above");
                self.report(
                    warning.help("for `nop`s, end that line with `;`; for a product, move the `*` up").warning(),
                );
            }
            let right = self.climb(rest, precedence(operator) + 1, scope)?;
            left = self.combine(left, operator, right)?;
        }
        Ok(left)
    }

    fn term(&mut self, rest: &mut Node<'a>, scope: &mut Scope<'a>) -> Fallible<Term> {
        if let Some(unary) = rest.take(Rule::unary) {
            self.deeper(unary.span())?;
            let inner = if unary.letter() == b'&' { self.climb(rest, SUM, scope) } else { self.term(rest, scope) };
            self.shallower();
            return self.unary(unary, inner?);
        }
        self.atom_with_postfixes(rest, scope).map(|(term, _)| term)
    }

    fn atom_with_postfixes(&mut self, rest: &mut Node<'a>, scope: &mut Scope<'a>) -> Fallible<(Term, Option<Path>)> {
        let atom = std::mem::replace(rest, rest.next());
        let (mut term, mut path) = self.atom(atom, scope)?;
        while matches!(rest.rule(), Rule::member | Rule::span | Rule::size | Rule::measure) {
            let postfix = std::mem::replace(rest, rest.next());
            match postfix.rule() {
                Rule::member => self.member(&mut term, &mut path, postfix)?,
                Rule::span => self.subscript(&mut term, &mut path, postfix, scope)?,
                Rule::size => term.datum = size(postfix),
                _ => term = Term::constant(measure(path.take(), postfix)? as i32),
            }
        }
        if path.as_ref().is_some_and(|path| path.is_abstract) {
            return Err(broken(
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

    fn place(&self, label: LabelId) -> Term {
        Term { value: label.into(), root: Root::Place, address_size: 2, ..Term::default() }
    }

    fn atom(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Fallible<(Term, Option<Path>)> {
        let term = match node.rule() {
            Rule::number => Term {
                value: literal::integer(node)?.into(),
                datum: (node.letter() == b'\'').into(),
                ..Term::default()
            },
            Rule::name => return self.name(node, scope),
            Rule::local => {
                let label = self.local(node, scope)?;
                self.place(label)
            }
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
            &Meaning::Label(label) => self.place(label),
            &Meaning::Section(section) if self.sections[section].kind != SectionKind::Inline => {
                let section = &self.sections[section];
                Term { is_code: section.kind != SectionKind::Data, ..self.place(section.label) }
            }
            Meaning::Var(var) => {
                let value = var.address.unwrap_or_default();
                let address_size = if var.prefix > 0 { var.prefix } else { value.number().map_or(2, address_size) };
                let term = Term {
                    value,
                    root: Root::Place,
                    address_size,
                    is_size_stated: var.prefix > 0,
                    datum: var.layout.datum,
                    is_code: false,
                };
                let path = Path {
                    layout: var.layout.clone(),
                    count: var.count,
                    field_offset: None,
                    is_abstract: var.address.is_none(),
                };
                return Ok((term, Some(path)));
            }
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
        let layout = path.as_ref().map(|path| path.layout.clone()).unwrap_or_default();
        let (Some(path), Some(field)) = (path, layout.fields.get(&node.name())) else {
            let mut names: Vec<_> = layout.fields.keys().map(|&name| format!(".{}", self.show(name))).collect();
            names.sort();
            let missing = error(node.span(), format!("there is no field `{}` here", node.show()));
            return Err(match nearest(node.text(), &names) {
                None if names.is_empty() => {
                    missing.help("only a var with a field list has fields; put a space before a local label")
                }
                None => missing.help(format!("the fields are {}", names[..names.len().min(20)].join(", "))),
                similar => missing.suggest(similar),
            });
        };
        (path.layout, path.count, path.field_offset) =
            (field.layout.clone(), None, Some(path.field_offset.unwrap_or(0) + field.offset));
        term.datum = field.layout.datum;
        select(term, field.offset.into(), node)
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
        let is_register = node.first().is(Rule::bracket)
            && node.tokens().len() == 3
            && matches!(node.tree.token_text(node.tokens().start + 1), b"x" | b"y");
        let index = if is_register { None } else { Some(self.expression(node.first(), scope)?) };
        let Some(index) = index.filter(|index| !index.is_place()).and_then(|index| index.value.number()) else {
            return Err(broken("K816-E0134", node.span(), "a subscript must be a constant")
                .help("index at run time with `,x` or `,y`"));
        };
        let bounded = path.as_mut().and_then(|path| match path.count.take() {
            Some(count) => Some((count, path.layout.size)),
            None => path.field_offset.is_some().then(|| (path.layout.length, path.layout.size / path.layout.length)),
        });
        let (count, stride) = bounded.unwrap_or((u32::MAX, 1));
        if bounded.is_some() && u32::try_from(index).ok().is_none_or(|index| index >= count) {
            return Err(broken("K816-E0135", node.span(), format!("the index {index} is out of range"))
                .help(format!("it runs from 0 to {}", count - 1)));
        }
        if let Some(offset) = path.as_mut().and_then(|path| path.field_offset.as_mut()) {
            *offset = offset.saturating_add(index as u32 * stride).min(1 << 24);
        }
        select(term, i64::from(index) * i64::from(stride), node)
    }

    pub fn formula(&mut self, formula: Formula, at: Node) -> Fallible<Value> {
        let weight = |value: Value| if let Base::Formula(id) = value.base { self.pools.formulas[id].1 } else { 0 };
        let operators = 1 + match formula {
            Formula::Part { value, .. } => weight(value),
            Formula::Binary(left, _, right) | Formula::Pair(left, right) => weight(left) + weight(right),
        };
        if operators > limits::LINK_OPERATORS {
            return Err(error(
                at.span(),
                format!(
                    "the limit is {} operators in an expression that is left to the linker",
                    limits::LINK_OPERATORS
                ),
            ));
        }
        Ok(Value { base: Base::Formula(self.pools.formulas.push((formula, operators))), offset: 0 })
    }

    fn unary(&mut self, operator: Node, inner: Term) -> Fallible<Term> {
        let (skip, size) = match operator.text() {
            b"&<" => (0, 1),
            b"&>" => (1, 1),
            b"&&" => (0, 2),
            b"&&&" => (0, 3),
            sign => {
                let minuend = -i32::from(sign == b"~");
                let value = match inner.value.number() {
                    Some(number) => minuend.wrapping_sub(number).into(),
                    None => self.formula(Formula::Binary(minuend.into(), "-", inner.value), operator)?,
                };
                return Ok(Term { value, root: inner.root, ..Term::default() });
            }
        };
        let value = match inner.value.number() {
            Some(number) => (number >> (8 * skip) & ((1 << (8 * size)) - 1)).into(),
            None => self.formula(Formula::Part { value: inner.value, skip, size }, operator)?,
        };
        Ok(Term { value, root: Root::AddressPart, datum: size, ..Term::default() })
    }

    fn combine(&mut self, left: Term, operator: Node, right: Term) -> Fallible<Term> {
        let one = i64::from(left.value.offset);
        let other = i64::from(right.value.offset);
        let sign = operator.letter();
        let is_known = |term: &Term| term.value.number().is_some();
        let root = left.root.max(right.root);
        let displaced = |term: Term, offset| {
            let value = Value { offset: narrow(offset, operator)?, ..term.value };
            Ok(if root == Root::Place && term.is_place() {
                Term { value, ..term }
            } else {
                Term { value, root, ..Term::default() }
            })
        };
        let is_offset = |term: &Term| is_known(term) && !term.is_place();
        let value = match sign {
            b'+' if is_offset(&right) => return displaced(left, one + other),
            b'+' if is_offset(&left) => return displaced(right, one + other),
            b'-' if is_offset(&right) => return displaced(left, one - other),
            b'-' if left.value.base == right.value.base => narrow(one - other, operator)?.into(),
            b'<' | b'>' if is_known(&right) && !(0..32).contains(&other) => {
                return Err(error(operator.span(), format!("cannot shift by {other} bits"))
                    .help("a number has 32 bits, so the count runs from 0 to 31"));
            }
            _ if is_known(&left) && is_known(&right) => Value::from(match sign {
                b'+' => narrow(one + other, operator)?,
                b'-' => narrow(one - other, operator)?,
                b'*' => narrow(one * other, operator)?,
                b'<' => narrow(one << other, operator)?,
                b'>' => (one >> other) as i32,
                b'&' => (one & other) as i32,
                b'^' => (one ^ other) as i32,
                _ => (one | other) as i32,
            }),
            _ => {
                let spelling = ["+", "-", "*", "<<", ">>", "&", "^", "|"]
                    .into_iter()
                    .find(|spelling| spelling.as_bytes()[0] == sign);
                self.formula(Formula::Binary(left.value, spelling.unwrap_or("|"), right.value), operator)?
            }
        };
        Ok(Term { value, root, ..Term::default() })
    }
}

/// Moves to a part of a var. Unlike `name+k`, the part has the address size of its own address.
fn select(term: &mut Term, distance: i64, node: Node) -> Fallible {
    term.value.offset = narrow(i64::from(term.value.offset) + distance, node)?;
    if let (false, Some(address)) = (term.is_size_stated, term.value.number()) {
        term.address_size = term.address_size.max(address_size(address));
    }
    Ok(())
}

fn measure(path: Option<Path>, node: Node) -> Fallible<u32> {
    let (measured, what) = match node.last_word() {
        b"sizeof" => (path.map(|path| path.layout.size), "a var or a field"),
        _ => (path.and_then(|path| path.field_offset), "a field"),
    };
    measured.ok_or_else(|| {
        broken("K816-E0115", node.span(), format!("only {what} has `{}`", node.show()))
            .help(format!("write it directly after the name of {what}"))
    })
}
