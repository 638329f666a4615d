//! A script's expressions. The arithmetic is that of [`Integer`]; what is theirs alone is that a value may be an offset
//! into an output section, and that an operator with a plain number then works on that offset.

use wes_core::text::{alternatives, brief, count, nearest};
use wes_core::{BinaryOp, Fallible, Integer, Name, Names, Span, UnaryOp, error};

use super::grammar::{self, Item, Rule};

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
    /// `CONSTANT`, or `SIZEOF_HEADERS`
    Constant,
    /// What the command line gives for `SEGMENT_START`.
    SegmentStart,
}

pub const HEADERS_SIZE: &str = "SIZEOF_HEADERS";

/// One end of an output section.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

#[derive(Clone, Copy)]
enum Step {
    Number(i64),
    Dot,
    Query(Query, Name),
    /// With the index of an output section.
    Edge(usize, Edge),
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `ALIGN` with one argument, and with two.
    AlignDot,
    Align,
    Absolute,
    /// `SEGMENT_START`: the second of two values if there is one, and otherwise the first.
    GivenOrDefault,
    Logarithm,
    Choose,
    /// With its message.
    Assert(Name),
}

/// A binary operator whose right operand is still being read.
struct WaitingOperator {
    level: usize,
    op: BinaryOp,
    span: Span,
}

/// An expression, as steps in postfix order.
#[derive(Clone)]
pub struct Expression {
    steps: Vec<(Step, Span)>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// A plain number, which inside an output section counts from that section's start when it is assigned.
    Number,
    Absolute,
    Output(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScriptValue {
    pub base: Anchor,
    pub offset: i64,
    /// How many symbols it comes from. If that is one, a symbol that is given this value takes that one's type.
    pub symbols: u8,
    pub symbol_type: u32,
}

impl ScriptValue {
    pub fn new(base: Anchor, offset: i64) -> ScriptValue {
        ScriptValue { base, offset, symbols: 0, symbol_type: 0 }
    }
}

/// Why there is no value. It is put into words only if it is still so in the last pass.
#[derive(Clone, Copy)]
pub enum Fault {
    Unknown(Query, Name),
    Arithmetic(&'static str),
    Assertion(Name),
    /// `.` would move to a lower address.
    Backwards {
        from: i64,
        to: i64,
    },
}

pub type Evaluation = Result<ScriptValue, (Fault, Span)>;

/// What an expression sees.
pub trait Environment {
    /// The output section whose body holds the expression.
    fn output(&self) -> Option<usize>;
    fn start(&self, output: usize) -> i64;
    fn size(&self, output: usize) -> i64;
    fn dot(&self) -> i64;
    fn query(&mut self, query: Query, name: Name) -> Option<ScriptValue>;

    fn address(&self, value: ScriptValue) -> i64 {
        value.offset.wrapping_add(if let Anchor::Output(output) = value.base { self.start(output) } else { 0 })
    }

    /// An address as the current section sees it.
    fn relative(&self, address: i64) -> ScriptValue {
        match self.output() {
            Some(output) => ScriptValue::new(Anchor::Output(output), address.wrapping_sub(self.start(output))),
            None => ScriptValue::new(Anchor::Absolute, address),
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

/// Each with its number of arguments.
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

const QUERIES: [(&str, Query); 8] = [
    ("CONSTANT", Query::Constant),
    ("ADDR", Query::Address),
    ("LOADADDR", Query::LoadAddress),
    ("SIZEOF", Query::Size),
    ("ALIGNOF", Query::Alignment),
    ("ORIGIN", Query::Origin),
    ("LENGTH", Query::Length),
    ("DEFINED", Query::IsDefined),
];

/// A binary operator, and its level in [`OPERATORS`].
fn operator(text: &str) -> Option<(usize, BinaryOp)> {
    for (level, operators) in OPERATORS.iter().enumerate() {
        if let Some(&(_, op)) = operators.iter().find(|(spelling, _)| *spelling == text) {
            return Some((level, op));
        }
    }
    None
}

fn function(name: &Item, arguments: usize) -> Fallible<Step> {
    if let Some(&(.., step)) = FUNCTIONS.iter().find(|&&(known, count, _)| known == name.text() && count == arguments) {
        return Ok(step);
    }
    let mut known: Vec<_> = FUNCTIONS.iter().map(|&(name, ..)| name).chain(QUERIES.map(|(name, _)| name)).collect();
    known.dedup();
    let arguments = count(arguments as u64, "argument");
    Err(error(name.span(), format!("wes has no function `{}` of {arguments}", brief(name.word())))
        .suggest(nearest(name.word(), &known))
        .help(format!("choose {}", alternatives(known))))
}

/// Splits a number in lower case into its digits and their radix.
fn digits_and_radix(text: &str) -> (&str, u32) {
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix('$')) {
        return (digits, 16);
    }
    for (suffix, radix) in [('h', 16), ('x', 16), ('o', 8), ('b', 2), ('d', 10)] {
        if let Some(digits) = text.strip_suffix(suffix) {
            return (digits, radix);
        }
    }
    (text, if text.starts_with('0') { 8 } else { 10 })
}

pub fn number(item: &Item) -> Fallible<i64> {
    let text = item.text().to_ascii_lowercase();
    let (text, scale) = if let Some(kilobytes) = text.strip_suffix('k') {
        (kilobytes, 1024)
    } else if let Some(megabytes) = text.strip_suffix('m') {
        (megabytes, 1024 * 1024)
    } else {
        (text.as_str(), 1)
    };
    let (digits, radix) = digits_and_radix(text);
    let value = u64::from_str_radix(digits, radix).ok().and_then(|value| value.checked_mul(scale));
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
    pub fn edge(output: usize, edge: Edge) -> Expression {
        Expression { steps: vec![(Step::Edge(output, edge), Span::NONE)], span: Span::NONE }
    }

    /// What a function such as `ADDR` says about a name.
    pub fn query(query: Query, name: Name, span: Span) -> Expression {
        Expression { steps: vec![(Step::Query(query, name), span)], span }
    }

    /// This expression and another, joined by an operator.
    pub fn with(mut self, op: BinaryOp, mut right: Expression) -> Expression {
        self.steps.append(&mut right.steps);
        self.steps.push((Step::Binary(op), self.span));
        self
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
                // The prefix operators apply from the innermost out.
                for part in parts.iter().rev() {
                    self.append(part, names)?;
                }
                return Ok(());
            }
            Rule::prefix => Step::Unary(match item.text() {
                "-" => UnaryOp::Negate,
                "~" => UnaryOp::Complement,
                "!" => UnaryOp::LogicalNot,
                _ => return Ok(()),
            }),
            Rule::number => Step::Number(number(item)?),
            Rule::check => {
                let [condition, message] = item.first_parts();
                self.append(&condition, names)?;
                self.steps.push((Step::Assert(names.intern(message.word())), condition.span()));
                return Ok(());
            }
            Rule::query => {
                let [question, subject] = item.first_parts();
                let known = QUERIES.iter().find(|(name, _)| *name == question.text());
                let query = known.map_or(Query::Symbol, |&(_, query)| query);
                self.steps.push((Step::Query(query, names.intern(subject.word())), subject.span()));
                return Ok(());
            }
            Rule::start => {
                let [segment, default] = item.first_parts();
                self.append(&default, names)?;
                self.steps.push((Step::Query(Query::SegmentStart, names.intern(segment.word())), segment.span()));
                Step::GivenOrDefault
            }
            Rule::call => {
                for argument in item.parts().skip(1) {
                    self.append(&argument, names)?;
                }
                function(&item.first_part(), item.parts().count() - 1)?
            }
            _ if item.text() == "." => Step::Dot,
            _ if item.text() == HEADERS_SIZE => Step::Query(Query::Constant, names.intern(item.word())),
            _ => Step::Query(Query::Symbol, names.intern(item.word())),
        };
        self.steps.push((step, item.span()));
        Ok(())
    }

    /// Appends operands with binary operators between them, and then any `? a : b`.
    fn append_operations(&mut self, item: &Item, names: &mut Names) -> Fallible {
        let mut waiting = Vec::new();
        let mut is_choice = false;
        for part in item.parts() {
            if part.rule() == Rule::infix
                && let Some((level, op)) = operator(part.text())
            {
                self.append_waiting(&mut waiting, level);
                waiting.push(WaitingOperator { level, op, span: part.span() });
                continue;
            }
            if part.rule() == Rule::expression {
                is_choice = true;
                self.append_waiting(&mut waiting, 0);
            }
            self.append(&part, names)?;
        }
        self.append_waiting(&mut waiting, 0);
        if is_choice {
            self.steps.push((Step::Choose, item.span()));
        }
        Ok(())
    }

    /// Appends the waiting operators that bind at least as tightly as `level`.
    fn append_waiting(&mut self, waiting: &mut Vec<WaitingOperator>, level: usize) {
        while let Some(operator) = waiting.pop_if(|operator| operator.level >= level) {
            self.steps.push((Step::Binary(operator.op), operator.span));
        }
    }

    pub fn aligns(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Step::AlignDot | Step::Align))
    }

    /// The names that it asks about in this way.
    pub fn names(&self, query: Query) -> impl Iterator<Item = Name> {
        self.steps.iter().filter_map(move |(step, _)| match *step {
            Step::Query(asked, name) if asked == query => Some(name),
            _ => None,
        })
    }

    pub fn evaluate(&self, scope: &mut impl Environment) -> Evaluation {
        let mut stack: Vec<Evaluation> = Vec::with_capacity(4);
        let number_anchor = if scope.output().is_some() { Anchor::Number } else { Anchor::Absolute };
        for &(step, span) in &self.steps {
            let mut pop = || stack.pop().expect("every operator follows its operands");
            let with_offset = |value: ScriptValue, offset: Result<i64, &'static str>| {
                offset.map(|offset| ScriptValue { offset, ..value }).map_err(|why| (Fault::Arithmetic(why), span))
            };
            let outcome = match step {
                Step::Number(value) => Ok(ScriptValue::new(number_anchor, value)),
                Step::Edge(output, Edge::Start) => Ok(ScriptValue::new(Anchor::Output(output), 0)),
                Step::Edge(output, Edge::End) => Ok(ScriptValue::new(Anchor::Output(output), scope.size(output))),
                Step::Dot => Ok(scope.relative(scope.dot())),
                Step::Query(query, name) => scope.query(query, name).ok_or((Fault::Unknown(query, name), span)),
                Step::Unary(op) => pop().and_then(|value| with_offset(value, WORD.unary(op, value.offset))),
                Step::AlignDot => pop().map(|boundary| scope.relative(align_up(scope.dot(), boundary.offset))),
                Step::Absolute => {
                    pop().map(|value| ScriptValue { base: Anchor::Absolute, offset: scope.address(value), ..value })
                }
                Step::GivenOrDefault => {
                    let given = pop();
                    given.or(pop()).map(|value| scope.relative(value.offset))
                }
                Step::Logarithm => pop().map(|value| {
                    let bits = u64::BITS - (value.offset as u64).saturating_sub(1).leading_zeros();
                    ScriptValue::new(Anchor::Number, bits.into())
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
                        let (value, offset) = combine(step, left, right?, number_anchor, scope);
                        with_offset(value, offset)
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
    left: ScriptValue,
    right: ScriptValue,
    number: Anchor,
    scope: &impl Environment,
) -> (ScriptValue, Result<i64, &'static str>) {
    use BinaryOp::*;
    let (base, first, second, are_alike) = match (left.base, right.base) {
        (base, other) if base == other => (base, left.offset, right.offset, true),
        (Anchor::Number, base) | (base, Anchor::Number) => (base, left.offset, right.offset, false),
        _ => (Anchor::Absolute, scope.address(left), scope.address(right), true),
    };
    // Comparisons are unsigned. Flipping both sign bits makes a signed comparison give that result.
    let unsigned = |op| WORD.binary(op, first ^ i64::MIN, second ^ i64::MIN);
    let (base, offset) = match step {
        Step::Binary(op @ (Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)) => {
            (Anchor::Number, unsigned(op))
        }
        Step::Binary(op @ (LogicalAnd | LogicalOr)) => (Anchor::Number, WORD.binary(op, first, second)),
        Step::Binary(op @ (Min | Max)) => (base, unsigned(op).map(|chosen| chosen ^ i64::MIN)),
        Step::Binary(op) => (if are_alike { number } else { base }, WORD.binary(op, first, second)),
        _ => (base, Ok(align_up(first, second))),
    };
    let symbols = left.symbols.saturating_add(right.symbols);
    let symbol_type = left.symbol_type | right.symbol_type;
    (ScriptValue { base, offset: 0, symbols, symbol_type }, offset)
}

/// Where there are no symbols and no sections.
struct Nothing;

impl Environment for Nothing {
    fn output(&self) -> Option<usize> {
        None
    }

    fn start(&self, _: usize) -> i64 {
        0
    }

    fn size(&self, _: usize) -> i64 {
        0
    }

    fn dot(&self) -> i64 {
        0
    }

    fn query(&mut self, _: Query, _: Name) -> Option<ScriptValue> {
        None
    }
}

/// The value of an expression of numbers alone, such as `4096 + 64`. `None` for any other text.
pub fn constant(text: &str) -> Option<i64> {
    let document = grammar::scan(text.as_bytes(), Span::NONE).ok()?;
    let items = grammar::items(&document, Rule::constant).ok()?;
    let expression = Expression::read(items.first()?, &mut Names::default()).ok()?;
    if expression.steps.iter().any(|(step, _)| matches!(step, Step::Dot | Step::AlignDot)) {
        return None;
    }
    Some(expression.evaluate(&mut Nothing).ok()?.offset)
}
