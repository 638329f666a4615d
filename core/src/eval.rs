//! The one expression evaluator.
//!
//! Reading, layout and linking differ only in their [`Environment`]. Evaluation keeps its own stack and remembers
//! the value of each symbol, so neither a long chain of constants nor a doubling one costs more than its length.

use hashbrown::HashMap;

use crate::{
    BinaryOp, Diagnostic, Expr, Exprs, Location, Names, Node, NodeId, SectionId, Span, SymbolId, Symbols, Term,
    UnaryOp, error,
};

/// What a value is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// Nothing: the value is a plain number.
    Absolute,
    /// The start of a section that the linker will place.
    Section(SectionId),
    /// A symbol that has no value here.
    Symbol(SymbolId),
    /// The end of a fragment whose size is not decided yet. Only equality matters.
    Unsettled(u32),
}

/// A number, or an offset from something whose own value is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// What it is measured from.
    pub base: Base,
    /// Its distance from that.
    pub offset: i64,
}

impl Value {
    /// A plain number.
    #[inline]
    pub const fn absolute(offset: i64) -> Value {
        Value { base: Base::Absolute, offset }
    }

    /// The number, if it is a plain one.
    #[inline]
    pub fn as_absolute(self) -> Option<i64> {
        (self.base == Base::Absolute).then_some(self.offset)
    }

    /// Moves it by a constant.
    #[inline]
    pub fn plus(self, addend: i64) -> Value {
        Value { base: self.base, offset: self.offset.wrapping_add(addend) }
    }
}

/// Why an expression has no [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// An operator needs a number where there is only an offset from this base. A later stage may do better.
    Needs(Base),
    /// This symbol is defined in terms of itself.
    Circular(SymbolId),
    /// The operator of this node fails on its operands.
    Arithmetic(&'static str, Span),
    /// The [`UnaryOp::Convert`] of this node has no bits for this value.
    Refused(NodeId, i64),
}

impl Unknown {
    /// The error for an expression at `span` whose value is needed.
    #[cold]
    pub fn explain(self, span: Span, exprs: &Exprs, symbols: &Symbols, names: &Names) -> Box<Diagnostic> {
        let name = |symbol: SymbolId| names.show(symbols[symbol].name);
        match self {
            Unknown::Arithmetic(why, operator) => error(if operator == Span::NONE { span } else { operator }, why),
            Unknown::Refused(node, value) => match exprs.nodes[node] {
                Node::Unary(UnaryOp::Convert(conversion), ..) => {
                    exprs.conversions[usize::from(conversion)].refusal(value, span)
                }
                _ => unreachable!("only a conversion refuses"),
            },
            Unknown::Circular(symbol) => {
                error(symbols[symbol].span, format!("`{}` is defined in terms of itself", name(symbol)))
                    .help("give one of the symbols in the circle a value of its own")
            }
            Unknown::Needs(Base::Symbol(symbol)) => {
                error(span, format!("`{}` has no value here, and one is needed", name(symbol)))
            }
            Unknown::Needs(Base::Unsettled(_)) => error(
                span,
                "this value is needed now, but depends on a size that is decided later",
            )
            .help("define the symbols that the code above uses before that code, or check the value with an assertion"),
            Unknown::Needs(_) => {
                error(span, "this value is needed now, but depends on where the linker puts a section")
                    .help("use the difference of two labels of one section, or give the section an address")
            }
        }
    }
}

/// What a symbol stands for.
pub enum Meaning {
    /// It has this value.
    Value(Value),
    /// It has the value of this expression.
    Expr(Expr),
}

/// The values of the leaves of expressions, at one stage of the work.
pub trait Environment {
    /// The trees of the unit's expressions.
    fn exprs(&self) -> &Exprs;
    /// What a symbol stands for.
    fn symbol(&self, symbol: SymbolId) -> Meaning;
    /// The address at which a section starts.
    fn section(&self, section: SectionId) -> Value;
    /// The address of a point in a section.
    fn location(&self, location: Location) -> Value;
}

type Outcome = Result<Value, Unknown>;

/// Work that is still to do. Each number is the addend of the expression at hand.
enum Step {
    /// Put an expression's value on the value stack.
    Visit(Expr),
    /// The node's operands are on the value stack.
    Apply(NodeId, i64),
    /// The value of the symbol's definition is on the value stack.
    Remember(SymbolId, i64),
}

/// Evaluates expressions of one unit. Call [`Evaluator::forget`] when the environment's answers change.
#[derive(Default)]
pub struct Evaluator {
    steps: Vec<Step>,
    values: Vec<Outcome>,
    /// Each symbol's outcome, with the generation in which it was worked out.
    remembered: HashMap<SymbolId, (u32, Outcome)>,
    /// Raising it makes all that is remembered stale, without touching the table.
    generation: u32,
    /// How many symbols have been worked out in this generation.
    effort: u32,
    /// How many remembered values have been worked out again because a symbol that they waited for was defined.
    reworked: u64,
    /// How many values have been asked for through [`Evaluator::evaluate_if_cheap`].
    cheap_requests: u64,
    /// While this is set, a value that was unknown when it was last worked out counts as unknown still.
    is_saving_work: bool,
}

/// Working out fewer symbols than this again costs about as much as reading a line.
const CHEAP_TO_FORGET: u32 = 100;
/// Real programs work out far fewer symbols again than this, so [`Evaluator::evaluate_if_cheap`] is exact for them.
const FREE_REWORK: u64 = 100_000;
/// What each further request may cost, in symbols.
const REWORK_PER_REQUEST: u64 = 16;
/// An expression with more levels of operators goes on the stack.
const SHALLOW_DEPTH: u32 = 8;

impl Evaluator {
    /// Drops the remembered values. A symbol that gains its first definition needs no such call.
    #[inline]
    pub fn forget(&mut self) {
        self.generation += 1;
        self.effort = 0;
    }

    /// As [`Evaluator::forget`], unless that would mean working out a long chain of constants again. It is for a caller
    /// to whom stale values do no harm for a while.
    #[inline]
    pub fn forget_if_cheap(&mut self) {
        if self.effort < CHEAP_TO_FORGET {
            self.forget();
        }
    }

    /// The value of an expression, or why it has none.
    #[inline(always)]
    pub fn evaluate(&mut self, expr: Expr, environment: &impl Environment) -> Result<Value, Unknown> {
        match simple_value(expr, environment) {
            Some(value) => Ok(value),
            None => self.evaluate_tree(expr, environment),
        }
    }

    /// As [`Evaluator::evaluate`], for a caller that can leave a value to layout.
    ///
    /// A long chain of constants whose links are defined one by one would be followed again for each of them. Once that
    /// has cost too much, this says that the chain has no value yet, without looking.
    #[inline(always)]
    pub fn evaluate_if_cheap(&mut self, expr: Expr, environment: &impl Environment) -> Result<Value, Unknown> {
        match simple_value(expr, environment) {
            Some(value) => Ok(value),
            None => self.evaluate_tree_if_cheap(expr, environment),
        }
    }

    #[inline(never)]
    fn evaluate_tree_if_cheap(&mut self, expr: Expr, environment: &impl Environment) -> Outcome {
        self.cheap_requests += 1;
        self.is_saving_work = self.reworked > FREE_REWORK + REWORK_PER_REQUEST * self.cheap_requests;
        let outcome = self.evaluate_tree(expr, environment);
        self.is_saving_work = false;
        outcome
    }

    #[inline(never)]
    fn evaluate_tree(&mut self, expr: Expr, environment: &impl Environment) -> Outcome {
        if let Some(outcome) = shallow(expr, environment, SHALLOW_DEPTH) {
            return outcome;
        }
        self.visit(expr, environment);
        while let Some(step) = self.steps.pop() {
            let (outcome, addend) = match step {
                Step::Visit(expr) => {
                    self.visit(expr, environment);
                    continue;
                }
                Step::Apply(node, addend) => (self.apply(node, environment.exprs()), addend),
                Step::Remember(symbol, addend) => {
                    let outcome = self.pop();
                    self.remembered.insert(symbol, (self.generation, outcome));
                    (outcome, addend)
                }
            };
            self.values.push(outcome.map(|value| value.plus(addend)));
        }
        self.pop()
    }

    #[inline]
    fn pop(&mut self) -> Outcome {
        self.values.pop().expect("every visit leaves one value")
    }

    #[inline]
    fn visit(&mut self, expr: Expr, environment: &impl Environment) {
        if let Some(value) = simple_value(expr, environment) {
            return self.values.push(Ok(value));
        }
        match expr.term {
            Term::Symbol(symbol) => self.visit_definition(symbol, expr.addend, environment),
            Term::Node(node) => match environment.exprs().nodes[node] {
                Node::Location(location) => self.values.push(Ok(environment.location(location).plus(expr.addend))),
                Node::Alias(inner) => self.steps.push(Step::Visit(inner.plus(expr.addend))),
                Node::Unary(_, operand, _) => self.steps.extend([Step::Apply(node, expr.addend), Step::Visit(operand)]),
                Node::Binary(_, left, right, _) => {
                    self.steps.extend([Step::Apply(node, expr.addend), Step::Visit(right), Step::Visit(left)]);
                }
            },
            Term::None | Term::Section(_) => unreachable!("these are leaves"),
        }
    }

    fn visit_definition(&mut self, symbol: SymbolId, addend: i64, environment: &impl Environment) {
        let known = self.remembered.get(&symbol).filter(|(generation, _)| *generation == self.generation);
        let known = known.map(|(_, outcome)| *outcome);
        let definition = match (known, environment.symbol(symbol)) {
            (Some(Err(why)), _) if self.is_saving_work => return self.values.push(Err(why)),
            (Some(outcome), _) if !is_outdated(outcome, environment) => {
                return self.values.push(outcome.map(|value| value.plus(addend)));
            }
            // The chain need not be followed again as far as it was known.
            (Some(Ok(Value { base: Base::Symbol(end), offset })), _) => Expr::symbol(end).plus(offset),
            (_, Meaning::Expr(definition)) => definition,
            (_, Meaning::Value(value)) => return self.values.push(Ok(value.plus(addend))),
        };
        // Meeting the symbol again before `Remember` replaces this means a cycle.
        self.remembered.insert(symbol, (self.generation, Err(Unknown::Circular(symbol))));
        self.steps.extend([Step::Remember(symbol, addend), Step::Visit(definition)]);
        self.effort += 1;
        self.reworked += u64::from(known.is_some());
    }

    #[inline]
    fn apply(&mut self, node: NodeId, exprs: &Exprs) -> Outcome {
        match exprs.nodes[node] {
            Node::Unary(op, _, span) => unary(node, op, self.pop()?, span, exprs),
            Node::Binary(op, _, _, span) => {
                let right = self.pop();
                let left = self.pop();
                binary(op, left, right, span, exprs)
            }
            Node::Location(_) | Node::Alias(_) => unreachable!("these have no operator"),
        }
    }
}

/// The value of an expression that needs no [`Evaluator`]: a number, a section or a plain symbol, plus a constant.
#[inline(always)]
pub fn simple_value(expr: Expr, environment: &impl Environment) -> Option<Value> {
    let value = match expr.term {
        Term::None => Value::absolute(0),
        Term::Section(section) => environment.section(section),
        Term::Symbol(symbol) => match environment.symbol(symbol) {
            Meaning::Value(value) => value,
            Meaning::Expr(Expr { term: Term::None, addend }) => Value::absolute(addend),
            Meaning::Expr(Expr { term: Term::Section(section), addend }) => environment.section(section).plus(addend),
            // One step through an alias, which is what a scope makes of each outer name that it uses.
            Meaning::Expr(Expr { term: Term::Symbol(target), addend }) => {
                plain_symbol(target, environment)?.plus(addend)
            }
            Meaning::Expr(_) => return None,
        },
        Term::Node(_) => return None,
    };
    Some(value.plus(expr.addend))
}

/// The value of an expression of at most `depth` levels of operators on leaves, such as most are.
///
/// Recursing, in place of the evaluator's own stack, saves 1.5% of the work on a large program with many such values.
fn shallow(expr: Expr, environment: &impl Environment, depth: u32) -> Option<Outcome> {
    let Term::Node(node) = expr.term else { return None };
    let depth = depth.checked_sub(1)?;
    let operand = |operand| simple_value(operand, environment).map(Ok).or_else(|| shallow(operand, environment, depth));
    let exprs = environment.exprs();
    let outcome = match exprs.nodes[node] {
        Node::Unary(op, inner, span) => operand(inner)?.and_then(|value| unary(node, op, value, span, exprs)),
        Node::Binary(op, left, right, span) => binary(op, operand(left)?, operand(right)?, span, exprs),
        Node::Location(location) => Ok(environment.location(location)),
        Node::Alias(_) => return None,
    };
    Some(outcome.map(|value| value.plus(expr.addend)))
}

/// The value of a symbol whose definition names no other.
fn plain_symbol(symbol: SymbolId, environment: &impl Environment) -> Option<Value> {
    match environment.symbol(symbol) {
        Meaning::Value(value) => Some(value),
        Meaning::Expr(Expr { term: Term::None, addend }) => Some(Value::absolute(addend)),
        Meaning::Expr(Expr { term: Term::Section(section), addend }) => Some(environment.section(section).plus(addend)),
        Meaning::Expr(_) => None,
    }
}

#[inline]
fn unary(node: NodeId, op: UnaryOp, operand: Value, span: Span, exprs: &Exprs) -> Outcome {
    let value = operand.as_absolute().ok_or(Unknown::Needs(operand.base))?;
    if let UnaryOp::Convert(conversion) = op {
        let bits = exprs.conversions[usize::from(conversion)].apply(value);
        return bits.map(Value::absolute).ok_or(Unknown::Refused(node, value));
    }
    exprs.integer.unary(op, value).map(Value::absolute).map_err(|why| Unknown::Arithmetic(why, span))
}

#[inline]
fn binary(op: BinaryOp, left: Outcome, right: Outcome, span: Span, exprs: &Exprs) -> Outcome {
    let (left, right) = match (op, left, right) {
        // `0 && x` and `1 || x` have a value even if `x` has none.
        (BinaryOp::LogicalAnd, Ok(left), _) if left.as_absolute() == Some(0) => return Ok(left),
        (BinaryOp::LogicalOr, Ok(left), _) if left.as_absolute().is_some_and(|value| value != 0) => {
            return Ok(Value::absolute(1));
        }
        // A fault that no later stage can cure is the one to report.
        (_, Err(Unknown::Needs(_)), Err(graver @ (Unknown::Circular(_) | Unknown::Arithmetic(..)))) => {
            return Err(graver);
        }
        _ => (left?, right?),
    };
    let base = combined_base(op, left.base, right.base)?;
    let offset = exprs.integer.binary(op, left.offset, right.offset);
    Ok(Value { base, offset: offset.map_err(|why| Unknown::Arithmetic(why, span))? })
}

/// What the result of an operator is measured from. For example, the difference of two labels of one section is a number.
fn combined_base(op: BinaryOp, left: Base, right: Base) -> Result<Base, Unknown> {
    use BinaryOp::*;
    match (op, left, right) {
        (_, Base::Absolute, Base::Absolute) => Ok(Base::Absolute),
        (Add | Subtract, base, Base::Absolute) | (Add, Base::Absolute, base) => Ok(base),
        (Subtract | Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual, _, _) if left == right => {
            Ok(Base::Absolute)
        }
        // An undefined symbol is the cause to name, and the one that may still go away.
        (_, base @ Base::Symbol(_), _) | (_, _, base @ Base::Symbol(_)) => Err(Unknown::Needs(base)),
        (_, Base::Absolute, base) | (_, base, _) => Err(Unknown::Needs(base)),
    }
}

/// The symbol without a value that keeps an outcome from being a number, if that is the cause.
pub(crate) fn awaited_symbol(outcome: Outcome) -> Option<SymbolId> {
    match outcome {
        Ok(Value { base: Base::Symbol(symbol), .. }) | Err(Unknown::Needs(Base::Symbol(symbol))) => Some(symbol),
        _ => None,
    }
}

/// Whether a remembered outcome waited for a symbol that has been defined since.
fn is_outdated(outcome: Outcome, environment: &impl Environment) -> bool {
    let Some(symbol) = awaited_symbol(outcome) else { return false };
    let is_still_undefined =
        matches!(environment.symbol(symbol), Meaning::Value(value) if value.base == Base::Symbol(symbol));
    !is_still_undefined
}
