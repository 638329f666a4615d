//! A script's expressions. The arithmetic is that of [`Integer`]; what is theirs alone is that a value may be an offset
//! into an output section, and that an operator with a plain number then works on that offset.

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{BinaryOp, Fallible, Integer, Name, Names, Span, UnaryOp, error};

use super::grammar::{Item, Rule};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Query {
    Symbol,
    IsDefined,
    Address,
    LoadAddress,
    Size,
    Alignment,
    Origin,
    Length,
}

#[derive(Clone, Copy)]
enum Step {
    Number(i64),
    Dot,
    Query(Query, Name),
    /// The start of an output section, or its end.
    Edge(usize, bool),
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `ALIGN` with one argument, and with two.
    AlignDot,
    Align,
    Absolute,
    Logarithm,
    Choose,
    /// With its message.
    Assert(Name),
}

/// In postfix order.
pub struct Expression {
    steps: Vec<(Step, Span)>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// A plain number, which inside an output section counts from that section's start when it is assigned.
    Number,
    Absolute,
    Output(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub base: Base,
    pub offset: i64,
    /// How many symbols it comes from. If that is one, a symbol that is given this value takes that one's type.
    pub symbols: u8,
    pub symbol_type: u32,
}

impl Value {
    pub fn new(base: Base, offset: i64) -> Value {
        Value { base, offset, symbols: 0, symbol_type: 0 }
    }
}

/// Why there is no value. It is put into words only if it is still so in the last pass.
#[derive(Clone, Copy)]
pub enum Fault {
    Unknown(Query, Name),
    Arithmetic(&'static str),
    Assertion(Name),
    /// From one address to a lower one.
    Backwards(i64, i64),
}

pub type Outcome = Result<Value, (Fault, Span)>;

/// What an expression sees.
pub trait Scope {
    /// The output section whose body holds the expression.
    fn output(&self) -> Option<usize>;
    fn start(&self, output: usize) -> i64;
    fn size(&self, output: usize) -> i64;
    fn dot(&self) -> i64;
    fn query(&mut self, query: Query, name: Name) -> Option<Value>;

    fn address(&self, value: Value) -> i64 {
        value.offset.wrapping_add(if let Base::Output(output) = value.base { self.start(output) } else { 0 })
    }

    /// An address as the current section sees it.
    fn relative(&self, address: i64) -> Value {
        match self.output() {
            Some(output) => Value::new(Base::Output(output), address.wrapping_sub(self.start(output))),
            None => Value::new(Base::Absolute, address),
        }
    }
}

/// From the loosest to the tightest.
const OPERATORS: [&[(&str, BinaryOp)]; 10] = {
    use BinaryOp::*;
    [
        &[("||", LogicalOr)],
        &[("&&", LogicalAnd)],
        &[("|", Or)],
        &[("^", Xor)],
        &[("&", And)],
        &[("==", Equal), ("!=", NotEqual)],
        &[("<", Less), ("<=", LessEqual), (">", Greater), (">=", GreaterEqual)],
        &[("<<", ShiftLeft), (">>", LogicalShiftRight)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide), ("%", Remainder)],
    ]
};

const FUNCTIONS: [(&str, usize, Step); 8] = [
    ("ALIGN", 1, Step::AlignDot),
    ("ALIGN", 2, Step::Align),
    ("BLOCK", 1, Step::AlignDot),
    ("NEXT", 1, Step::AlignDot),
    ("ABSOLUTE", 1, Step::Absolute),
    ("LOG2CEIL", 1, Step::Logarithm),
    ("MAX", 2, Step::Binary(BinaryOp::Max)),
    ("MIN", 2, Step::Binary(BinaryOp::Min)),
];

const QUERIES: [(&str, Query); 7] = [
    ("ADDR", Query::Address),
    ("LOADADDR", Query::LoadAddress),
    ("SIZEOF", Query::Size),
    ("ALIGNOF", Query::Alignment),
    ("ORIGIN", Query::Origin),
    ("LENGTH", Query::Length),
    ("DEFINED", Query::IsDefined),
];

fn operator(text: &str) -> Option<(usize, BinaryOp)> {
    let among = |(level, own): (usize, &&[(&str, BinaryOp)])| Some((level, own.iter().find(|op| op.0 == text)?.1));
    OPERATORS.iter().enumerate().find_map(among)
}

fn number(item: &Item) -> Fallible<i64> {
    let text = item.text().to_ascii_lowercase();
    let scaled = [("k", 10), ("m", 20)].into_iter().find_map(|(mark, shift)| Some((text.strip_suffix(mark)?, shift)));
    let (text, shift) = scaled.unwrap_or((&text, 0));
    let suffixed = |(mark, radix)| Some((text.strip_suffix(mark)?, radix));
    let (digits, radix) = (text.strip_prefix("0x").or(text.strip_prefix('$')).map(|digits| (digits, 16)))
        .or_else(|| [('h', 16), ('x', 16), ('o', 8), ('b', 2), ('d', 10)].into_iter().find_map(suffixed))
        .unwrap_or((text, if text.starts_with('0') { 8 } else { 10 }));
    let value = u64::from_str_radix(digits, radix).ok().and_then(|value| value.checked_mul(1 << shift));
    value.map(|value| value as i64).ok_or_else(|| {
        error(item.span(), format!("`{}` is not a number of 64 bits", brief(item.word())))
            .help("write one such as 4096, 0x1000 or 4K; a leading 0 means octal")
    })
}

pub fn align_up(value: i64, boundary: i64) -> i64 {
    if boundary <= 1 { value } else { value.wrapping_add(value.wrapping_neg().rem_euclid(boundary)) }
}

impl Expression {
    pub fn number(value: i64) -> Expression {
        Expression { steps: vec![(Step::Number(value), Span::NONE)], span: Span::NONE }
    }

    /// Where an output section starts, or ends.
    pub fn edge(output: usize, is_end: bool) -> Expression {
        Expression { steps: vec![(Step::Edge(output, is_end), Span::NONE)], span: Span::NONE }
    }

    pub fn read(item: &Item, names: &mut Names) -> Fallible<Expression> {
        let mut expression = Expression { steps: Vec::new(), span: item.span() };
        expression.append(item, names)?;
        Ok(expression)
    }

    /// The value that `assignment`, such as `+=`, gives a symbol or, without one, `.`
    pub fn compounded(mut self, assignment: &str, target: Option<Name>, span: Span) -> Expression {
        if let Some((_, op)) = operator(assignment.trim_end_matches('=')) {
            self.steps.insert(0, (target.map_or(Step::Dot, |name| Step::Query(Query::Symbol, name)), span));
            self.steps.push((Step::Binary(op), span));
        }
        self
    }

    fn append(&mut self, item: &Item, names: &mut Names) -> Fallible {
        let step = match item.rule() {
            Rule::expression => return self.append_operations(item, names),
            Rule::operand => {
                let parts: Vec<_> = item.parts().collect();
                return parts.iter().rev().try_for_each(|part| self.append(part, names));
            }
            Rule::prefix => Step::Unary(match item.text() {
                "-" => UnaryOp::Negate,
                "~" => UnaryOp::Complement,
                "!" => UnaryOp::LogicalNot,
                _ => return Ok(()),
            }),
            Rule::number => Step::Number(number(item)?),
            Rule::check => {
                let [condition, message] = item.first();
                self.append(&condition, names)?;
                self.steps.push((Step::Assert(names.intern(message.word())), condition.span()));
                return Ok(());
            }
            Rule::query => {
                let [question, subject] = item.first();
                let query = QUERIES.iter().find(|(name, _)| *name == question.text()).map_or(Query::Symbol, |it| it.1);
                self.steps.push((Step::Query(query, names.intern(subject.word())), subject.span()));
                return Ok(());
            }
            Rule::call => {
                let [name] = item.first();
                let count = item.parts().count() - 1;
                item.parts().skip(1).try_for_each(|argument| self.append(&argument, names))?;
                let known = FUNCTIONS.iter().find(|function| (function.0, function.1) == (name.text(), count));
                known
                    .ok_or_else(|| {
                        let all =
                            || FUNCTIONS[1..].iter().map(|function| function.0).chain(QUERIES.map(|query| query.0));
                        let count = wes_core::text::count(count as u64, "argument");
                        error(name.span(), format!("wes has no function `{}` of {count}", brief(name.word())))
                            .suggest(nearest(name.word(), all()))
                            .help(format!("choose {}", alternatives(all())))
                    })?
                    .2
            }
            _ if item.text() == "." => Step::Dot,
            _ => Step::Query(Query::Symbol, names.intern(item.word())),
        };
        self.steps.push((step, item.span()));
        Ok(())
    }

    fn append_operations(&mut self, item: &Item, names: &mut Names) -> Fallible {
        let mut waiting = Vec::<(usize, (Step, Span))>::new();
        let mut is_choice = false;
        for part in item.parts() {
            let infix = operator(part.text()).filter(|_| part.rule() == Rule::infix);
            if part.rule() != Rule::operand {
                let level = infix.map_or(0, |(level, _)| level);
                self.steps.extend(std::iter::from_fn(|| Some(waiting.pop_if(|top| top.0 >= level)?.1)));
            }
            match infix {
                Some((level, op)) => waiting.push((level, (Step::Binary(op), part.span()))),
                None => self.append(&part, names)?,
            }
            is_choice |= part.rule() == Rule::expression;
        }
        self.steps.extend(waiting.into_iter().rev().map(|(_, step)| step));
        self.steps.extend(is_choice.then(|| (Step::Choose, item.span())));
        Ok(())
    }

    pub fn aligns(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Step::AlignDot | Step::Align))
    }

    /// The names that it asks about in this way.
    pub fn names(&self, query: Query) -> impl Iterator<Item = Name> {
        self.steps.iter().filter_map(move |(step, _)| match *step {
            Step::Query(own, name) if own == query => Some(name),
            _ => None,
        })
    }

    pub fn evaluate(&self, scope: &mut impl Scope) -> Outcome {
        let mut stack: Vec<Outcome> = Vec::with_capacity(4);
        let number = if scope.output().is_some() { Base::Number } else { Base::Absolute };
        for &(step, span) in &self.steps {
            let mut pop = || stack.pop().expect("every operator follows its operands");
            let with = |value: Value, offset: Result<i64, &'static str>| {
                offset.map(|offset| Value { offset, ..value }).map_err(|why| (Fault::Arithmetic(why), span))
            };
            let outcome = match step {
                Step::Number(value) => Ok(Value::new(number, value)),
                Step::Edge(output, is_end) => {
                    Ok(Value::new(Base::Output(output), if is_end { scope.size(output) } else { 0 }))
                }
                Step::Dot => Ok(scope.relative(scope.dot())),
                Step::Query(query, name) => scope.query(query, name).ok_or((Fault::Unknown(query, name), span)),
                Step::Unary(op) => pop().and_then(|value| with(value, WORD.unary(op, value.offset))),
                Step::AlignDot => pop().map(|boundary| scope.relative(align_up(scope.dot(), boundary.offset))),
                Step::Absolute => pop().map(|it| Value { base: Base::Absolute, offset: scope.address(it), ..it }),
                Step::Logarithm => pop().map(|value| {
                    let bits = 64 - (value.offset as u64).saturating_sub(1).leading_zeros();
                    Value::new(Base::Number, bits.into())
                }),
                Step::Assert(message) => pop().and_then(|condition| match condition.offset {
                    0 => Err((Fault::Assertion(message), span)),
                    _ => Ok(condition),
                }),
                Step::Choose => {
                    let no = pop();
                    let yes = pop();
                    pop().and_then(|condition| if condition.offset != 0 { yes } else { no })
                }
                Step::Binary(_) | Step::Align => {
                    let right = pop();
                    let left = pop();
                    left.and_then(|left| {
                        let (value, offset) = combine(step, left, right?, number, scope);
                        with(value, offset)
                    })
                }
            };
            stack.push(outcome);
        }
        stack.pop().expect("an expression leaves one value")
    }
}

const WORD: Integer = Integer::Wrapping(64);

/// The result of an operator, and its offset apart. `number` is the base of a plain number here.
fn combine(
    step: Step,
    left: Value,
    right: Value,
    number: Base,
    scope: &impl Scope,
) -> (Value, Result<i64, &'static str>) {
    use BinaryOp::*;
    let (base, first, second, are_alike) = match (left.base, right.base) {
        (base, other) if base == other => (base, left.offset, right.offset, true),
        (Base::Number, base) | (base, Base::Number) => (base, left.offset, right.offset, false),
        _ => (Base::Absolute, scope.address(left), scope.address(right), true),
    };
    // Comparisons are unsigned.
    let unsigned = |op| WORD.binary(op, first ^ i64::MIN, second ^ i64::MIN);
    let (base, offset) = match step {
        Step::Binary(op @ (Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)) => {
            (Base::Number, unsigned(op))
        }
        Step::Binary(op @ (LogicalAnd | LogicalOr)) => (Base::Number, WORD.binary(op, first, second)),
        Step::Binary(op @ (Min | Max)) => (base, unsigned(op).map(|chosen| chosen ^ i64::MIN)),
        Step::Binary(op) => (if are_alike { number } else { base }, WORD.binary(op, first, second)),
        _ => (base, Ok(align_up(first, second))),
    };
    let symbols = left.symbols.saturating_add(right.symbols);
    let symbol_type = left.symbol_type | right.symbol_type;
    (Value { base, offset: 0, symbols, symbol_type }, offset)
}
