//! The instructions that a pseudo-instruction stands for, and the formulas in them: parsing and working out.

use pest::iterators::Pair;
use wes_core::{Assembler, BinaryOp, Expr, Fallible, Kind, Operand, RangeRule, Span, UnaryOp, Width, error};

use crate::pattern::{Quoted, Rule, mark};
use crate::table::Step;

/// C's operators, each with its precedence. A higher one binds more tightly.
const INFIX: [(&str, u8, BinaryOp); 10] = [
    ("*", 6, BinaryOp::Multiply),
    ("/", 6, BinaryOp::Divide),
    ("%", 6, BinaryOp::Remainder),
    ("+", 5, BinaryOp::Add),
    ("-", 5, BinaryOp::Subtract),
    ("<<", 4, BinaryOp::ShiftLeft),
    (">>", 4, BinaryOp::ShiftRight),
    ("&", 3, BinaryOp::And),
    ("^", 2, BinaryOp::Xor),
    ("|", 1, BinaryOp::Or),
];
const PREFIX_PRECEDENCE: u8 = 7;

/// One item of an instruction that a pseudo-instruction stands for.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    Mark(Kind),
    Word(Quoted<'a>),
    /// A number, or what stands in braces, in postfix order.
    Formula(Vec<Term<'a>>),
}

/// One step of a formula whose names have not been looked up yet.
#[derive(Clone, Copy, Debug)]
pub enum Term<'a> {
    Name(Quoted<'a>),
    Step(Step),
}

struct Operator {
    precedence: u8,
    step: Step,
}

/// Parses operands such as `{rd}, zero, {value & 0xfff}`.
pub fn arguments(line: Quoted<'_>) -> Fallible<Vec<Argument<'_>>> {
    let mut arguments = Vec::new();
    for pair in line.parse(Rule::call, "instruction", "\"addi {rd}, zero, {value & 0xfff}\"")? {
        match pair.as_rule() {
            Rule::name => arguments.push(Argument::Word(line.of(&pair))),
            Rule::brace | Rule::mark => arguments.push(Argument::Mark(mark(pair.as_str()))),
            Rule::signed | Rule::formula => arguments.push(Argument::Formula(postfix(line, pair)?)),
            _ => {}
        }
    }
    Ok(arguments)
}

/// Puts a name, a number or a formula in postfix order.
fn postfix<'a>(line: Quoted<'a>, pair: Pair<Rule>) -> Fallible<Vec<Term<'a>>> {
    match pair.as_rule() {
        Rule::formula => {}
        Rule::name => return Ok(vec![Term::Name(line.of(&pair))]),
        _ => return Ok(vec![Term::Step(Step::Constant(number(line.of(&pair))?))]),
    }
    let mut terms = Vec::new();
    let mut waiting: Vec<Operator> = Vec::new();
    for part in pair.into_inner() {
        let Some(next) = operator(&part) else {
            terms.extend(postfix(line, part)?);
            continue;
        };
        if part.as_rule() == Rule::infix {
            while let Some(earlier) = waiting.pop_if(|earlier| earlier.precedence >= next.precedence) {
                terms.push(Term::Step(earlier.step));
            }
        }
        waiting.push(next);
    }
    terms.extend(waiting.into_iter().rev().map(|operator| Term::Step(operator.step)));
    Ok(terms)
}

fn operator(pair: &Pair<Rule>) -> Option<Operator> {
    match pair.as_rule() {
        Rule::prefix => {
            let op = if pair.as_str() == "-" { UnaryOp::Negate } else { UnaryOp::Complement };
            Some(Operator { precedence: PREFIX_PRECEDENCE, step: Step::Unary(op) })
        }
        Rule::infix => {
            let &(_, precedence, op) = INFIX.iter().find(|(mark, ..)| *mark == pair.as_str())?;
            Some(Operator { precedence, step: Step::Binary(op) })
        }
        _ => None,
    }
}

fn number(written: Quoted) -> Fallible<i64> {
    let sign = if written.text.starts_with('-') { -1 } else { 1 };
    let (digits, radix) = split_radix(written.text.trim_start_matches('-'));
    let magnitude =
        i64::from_str_radix(digits, radix).map_err(|_| error(written.span, "this number does not fit in 63 bits"))?;
    Ok(sign * magnitude)
}

/// The digits of a number that may start with `0x` or `0b`, and their radix.
pub fn split_radix(number: &str) -> (&str, u32) {
    match number.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (number, 10),
    }
}

/// The value of a formula over an instruction's operands. An error is placed at the last operand that it uses.
#[inline(never)]
pub fn work_out(formula: &[Step], operands: &[Operand], mut span: Span, asm: &mut Assembler) -> Fallible<Operand> {
    let mut stack = Vec::new();
    for &step in formula {
        let mut pop = || stack.pop().expect("a formula is well formed");
        let value = match step {
            Step::Constant(value) => Expr::number(value),
            Step::Operand(index) => {
                let operand = operands[usize::from(index)];
                span = operand.span;
                operand.expr
            }
            Step::Here => asm.address_expr(asm.here()),
            Step::Unary(op) => asm.exprs.unary(op, pop(), span)?,
            Step::Binary(op) => {
                let right = pop();
                let left = pop();
                asm.exprs.binary(op, left, right, span)?
            }
        };
        stack.push(value);
    }
    Ok(Operand { expr: stack[0], span, width: Width::ByValue, rule: RangeRule::AsField })
}
