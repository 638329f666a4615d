//! From a bracket's nodes to the machine's steps.

use wes_core::{Fallible, Name, error};

use super::Datum;
use crate::resolve::already_reported;
use crate::syntax::{Node, Rule, UnitId, literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Multiply,
    Divide,
    Modulo,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Larger,
    Smaller,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl Operator {
    pub fn is_comparison(self) -> bool {
        use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Unequal};
        matches!(self, Less | LessOrEqual | Greater | GreaterOrEqual | Equal | Unequal)
    }
}

// The precedences below those of `operator`. A higher number binds tighter.
const ASSIGNMENT: u8 = 0;
const TERNARY: u8 = 1;

/// With its precedence.
fn operator(text: &[u8]) -> Option<(Operator, u8)> {
    Some(match text {
        b"*" => (Operator::Multiply, 11),
        b"/" => (Operator::Divide, 11),
        b"%" => (Operator::Modulo, 11),
        b"+" => (Operator::Add, 10),
        b"-" => (Operator::Subtract, 10),
        b"<<" => (Operator::ShiftLeft, 9),
        b">>" => (Operator::ShiftRight, 9),
        b"<" => (Operator::Less, 8),
        b"<=" => (Operator::LessOrEqual, 8),
        b">" => (Operator::Greater, 8),
        b">=" => (Operator::GreaterOrEqual, 8),
        b"?>" => (Operator::Larger, 8),
        b"?<" => (Operator::Smaller, 8),
        b"==" => (Operator::Equal, 7),
        b"!=" => (Operator::Unequal, 7),
        b"&" => (Operator::BitAnd, 6),
        b"^" => (Operator::BitXor, 5),
        b"|" => (Operator::BitOr, 4),
        b"&&" => (Operator::And, 3),
        b"||" => (Operator::Or, 2),
        _ => return None,
    })
}

#[derive(Clone, Copy, Debug)]
pub enum Variable {
    Parameter(usize),
    Named(Name),
}

#[derive(Clone, Debug)]
pub enum Step {
    Push(Datum),
    Pop,
    Load(Variable),
    /// Leaves the value on the stack.
    Store(Variable),
    /// `-`, `+`, `!` or `~`.
    Unary(u8),
    Binary(Operator),
    /// `?:`, whose three operands have all been evaluated.
    Select,
    Subscript,
    /// With the number of arguments.
    Call(Name, usize),
    Jump(usize),
    JumpUnless(usize),
}

#[derive(Debug)]
pub struct Function {
    pub unit: UnitId,
    pub parameters: usize,
    /// Each with the index of its node.
    pub steps: Vec<(Step, u32)>,
}

fn is_assignment(node: Node) -> bool {
    node.is(Rule::infix) && operator(node.text()).is_none()
}

/// Whether a node is `++` or `--`.
fn is_step(node: Node) -> bool {
    matches!(node.rule(), Rule::before | Rule::after) && node.text().len() == 2
}

/// Whether a bracket changes a name.
pub fn assigns(bracket: Node) -> bool {
    bracket.descendants().any(|node| is_assignment(node) || is_step(node))
}

/// Whether a node is a name on the left of `=`.
pub fn is_assigned(node: Node) -> bool {
    node.is(Rule::variable_name) && node.next().is(Rule::infix) && node.next().text() == b"="
}

struct Compiler<'p> {
    parameters: &'p [Name],
    steps: Vec<(Step, u32)>,
    depth: usize,
}

impl Function {
    pub fn compile(body: Node, parameters: &[Name]) -> Fallible<Function> {
        let mut compiler = Compiler { parameters, steps: Vec::new(), depth: 0 };
        compiler.node(body)?;
        Ok(Function { unit: body.unit(), parameters: parameters.len(), steps: compiler.steps })
    }
}

impl Compiler<'_> {
    fn add(&mut self, step: Step, node: Node) {
        self.steps.push((step, node.index));
    }

    /// Keeps a place for a jump whose target is not known yet, and returns its index.
    fn reserve(&mut self, node: Node) -> usize {
        self.add(Step::Pop, node);
        self.steps.len() - 1
    }

    fn push(&mut self, number: f64, node: Node) {
        self.add(Step::Push(Datum::Number(number)), node);
    }

    fn variable(&self, node: Node) -> Variable {
        self.parameters
            .iter()
            .position(|&name| name == node.name())
            .map_or(Variable::Named(node.name()), Variable::Parameter)
    }

    /// Leaves one value on the stack.
    fn node(&mut self, node: Node) -> Fallible {
        match node.rule() {
            Rule::number => self.push(literal::real(node)?, node),
            Rule::string => self.add(Step::Push(Datum::Text(literal::string(node)?.into())), node),
            Rule::variable_name => self.add(Step::Load(self.variable(node)), node),
            Rule::invocation => self.call(node, 0)?,
            Rule::formula => self.climb(&mut node.first(), ASSIGNMENT)?,
            Rule::bracket | Rule::sequence | Rule::parenthesis if !node.first().exists() => self.push(0.0, node),
            Rule::bracket | Rule::sequence | Rule::parenthesis => {
                for child in node.children() {
                    self.node(child)?;
                    self.add(Step::Pop, node);
                }
                // The last value stays.
                self.steps.pop();
            }
            Rule::choice => self.choice(node)?,
            Rule::iteration => self.iteration(node)?,
            _ => return Err(already_reported()),
        }
        Ok(())
    }

    /// `if`. Without `else`, its value is 0 when the condition fails.
    fn choice(&mut self, node: Node) -> Fallible {
        let condition = node.first();
        let then = condition.next();
        let otherwise = then.next();
        self.node(condition)?;
        let test = self.reserve(condition);
        self.node(then)?;
        let skip = self.reserve(node);
        self.steps[test].0 = Step::JumpUnless(self.steps.len());
        if otherwise.exists() {
            self.node(otherwise)?;
        } else {
            self.push(0.0, node);
        }
        self.steps[skip].0 = Step::Jump(self.steps.len());
        Ok(())
    }

    /// `while`. Its value is that of its last round, or 0.
    fn iteration(&mut self, node: Node) -> Fallible {
        let condition = node.first();
        self.push(0.0, node);
        let top = self.steps.len();
        self.node(condition)?;
        let test = self.reserve(condition);
        self.add(Step::Pop, node);
        self.node(condition.next())?;
        self.add(Step::Jump(top), node);
        self.steps[test].0 = Step::JumpUnless(self.steps.len());
        Ok(())
    }

    /// `given` arguments are on the stack already, as `block` is in `block.size`.
    fn call(&mut self, node: Node, given: usize) -> Fallible {
        let name = node.first();
        let mut count = given;
        for actual in name.next().children() {
            self.node(actual)?;
            count += 1;
        }
        self.add(Step::Call(name.name(), count), name);
        Ok(())
    }

    /// `name = ...`, or `name += ...` and its kin.
    fn assignment(&mut self, rest: &mut Node) -> Fallible {
        let name = rest.advance();
        let sign = rest.advance();
        let without_equals = &sign.text()[..sign.text().len() - 1];
        if let Some((operator, _)) = operator(without_equals) {
            self.node(name)?;
            self.climb(rest, ASSIGNMENT)?;
            self.add(Step::Binary(operator), sign);
        } else {
            self.climb(rest, ASSIGNMENT)?;
        }
        self.add(Step::Store(self.variable(name)), name);
        Ok(())
    }

    /// Precedence climbing: compiles from `rest` on, up to an operator that is weaker than `weakest`.
    fn climb(&mut self, rest: &mut Node, weakest: u8) -> Fallible {
        self.depth += 1;
        if self.depth > 2 * crate::limits::NESTING {
            return Err(error(rest.span(), format!("this nests deeper than the limit of {}", crate::limits::NESTING)));
        }
        if weakest == ASSIGNMENT && rest.is(Rule::variable_name) && is_assignment(rest.next()) {
            self.assignment(rest)?;
        } else {
            self.factor(rest)?;
        }
        while rest.exists() {
            let sign = *rest;
            let (step, precedence, weakest_on_right) = match operator(sign.text()) {
                _ if sign.is(Rule::ternary) => (Step::Select, TERNARY, ASSIGNMENT),
                Some((operator, precedence)) => (Step::Binary(operator), precedence, precedence + 1),
                None => return Err(not_a_name(sign)),
            };
            if precedence < weakest {
                break;
            }
            if sign.is(Rule::ternary) {
                self.node(sign.first())?;
            }
            *rest = sign.next();
            self.climb(rest, weakest_on_right)?;
            self.add(step, sign);
        }
        self.depth -= 1;
        Ok(())
    }

    /// Adds or takes one, with the name's value on the stack.
    fn step(&mut self, sign: Node, name: Node) -> Fallible {
        if !name.is(Rule::variable_name) {
            return Err(not_a_name(sign));
        }
        self.push(if sign.letter() == b'+' { 1.0 } else { -1.0 }, sign);
        self.add(Step::Binary(Operator::Add), sign);
        self.add(Step::Store(self.variable(name)), name);
        Ok(())
    }

    fn factor(&mut self, rest: &mut Node) -> Fallible {
        let prefixes: Vec<_> = std::iter::from_fn(|| rest.take(Rule::before)).collect();
        let mut subject = rest.advance();
        self.node(subject)?;
        while matches!(rest.rule(), Rule::after | Rule::method | Rule::subscript) {
            let postfix = rest.advance();
            match postfix.rule() {
                Rule::method => self.call(postfix, 1)?,
                Rule::subscript => {
                    self.node(postfix.first())?;
                    self.add(Step::Subscript, postfix);
                }
                _ => {
                    // `n++` steps a second copy, and leaves the first as its value.
                    self.node(subject).or(Err(not_a_name(postfix)))?;
                    self.step(postfix, subject)?;
                    self.add(Step::Pop, postfix);
                }
            }
            subject = postfix;
        }
        for prefix in prefixes.into_iter().rev() {
            if is_step(prefix) {
                self.step(prefix, subject)?
            } else {
                self.add(Step::Unary(prefix.letter()), prefix);
            }
            subject = prefix;
        }
        Ok(())
    }
}

fn not_a_name(sign: Node) -> Box<wes_core::Diagnostic> {
    error(sign.span(), format!("`{}` changes a name, and there is none beside it", sign.show()))
        .help("to compare, write `==`")
}
