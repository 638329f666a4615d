//! The evaluator's operators and built-in functions.

use wes_core::text::{count, nearest};
use wes_core::{Diagnostic, Fallible, Level, error};

use super::Datum;
use super::steps::Operator;
use crate::limits;
use crate::resolve::{Program, ROOT, violation};
use crate::syntax::{Node, Rule};

/// Each with its number of arguments.
pub const BUILT_IN: [(&str, usize); 18] = [
    ("abs", 1),
    ("acos", 1),
    ("asin", 1),
    ("ceil", 1),
    ("clamp", 3),
    ("cos", 1),
    ("error", 1),
    ("floor", 1),
    ("frac", 1),
    ("index", 2),
    ("max", 2),
    ("min", 2),
    ("pow", 2),
    ("print", 1),
    ("round", 1),
    ("sin", 1),
    ("size", 1),
    ("sqrt", 1),
];

/// What a `print` costs in steps, besides one for each byte, so that a loop cannot print without end.
const PRINT_STEPS: u64 = 100;

/// 1 or 0.
fn truth(holds: bool) -> f64 {
    u8::from(holds).into()
}

pub fn unary(sign: u8, operand: f64) -> f64 {
    match sign {
        b'-' => -operand,
        b'!' => truth(operand == 0.0),
        b'~' => !(operand as i64) as f64,
        _ => operand,
    }
}

/// A string, or a number written out.
fn text(datum: &Datum, at: Node) -> Fallible<String> {
    match datum {
        Datum::Text(text) => Ok(text.to_string()),
        _ => Ok(datum.number(at)?.to_string()),
    }
}

pub fn binary(operator: Operator, left: &Datum, right: &Datum, at: Node) -> Fallible<Datum> {
    let (left, right) = match (left, right) {
        (Datum::Number(left), Datum::Number(right)) => (*left, *right),
        (Datum::Text(_), _) | (_, Datum::Text(_)) if operator == Operator::Add => return join(left, right, at),
        // The order of two strings is -1, 0 or 1, which compares with 0 as they do with each other.
        (Datum::Text(left), Datum::Text(right)) if operator.is_comparison() => (f64::from(left.cmp(right) as i8), 0.0),
        _ => (left.number(at)?, right.number(at)?),
    };
    arithmetic(operator, left, right, at)
}

fn join(left: &Datum, right: &Datum, at: Node) -> Fallible<Datum> {
    let joined = text(left, at)? + &text(right, at)?;
    if joined.len() > limits::STRING_BYTES {
        let message = format!("the limit for a string is {} bytes", limits::STRING_BYTES);
        return Err(violation("K816-E0147", at.span(), message));
    }
    Ok(Datum::Text(joined.into()))
}

fn arithmetic(operator: Operator, left: f64, right: f64, at: Node) -> Fallible<Datum> {
    let left_bits = left as i64;
    let right_bits = right as i64;
    Ok(Datum::Number(match operator {
        Operator::Divide | Operator::Modulo if right == 0.0 => {
            return Err(error(at.span(), "this divides by zero").help("check the right-hand side"));
        }
        Operator::ShiftLeft | Operator::ShiftRight if !(0..i64::from(i64::BITS)).contains(&right_bits) => {
            return Err(
                error(at.span(), format!("cannot shift by {right_bits} bits")).help("the count runs from 0 to 63")
            );
        }
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::Modulo => left - right * (left / right).floor(),
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::ShiftLeft => left.trunc() * (1u64 << right_bits) as f64,
        Operator::ShiftRight => (left_bits >> right_bits) as f64,
        Operator::Less => truth(left < right),
        Operator::LessOrEqual => truth(left <= right),
        Operator::Greater => truth(left > right),
        Operator::GreaterOrEqual => truth(left >= right),
        Operator::Larger => left.max(right),
        Operator::Smaller => left.min(right),
        Operator::Equal => truth(left == right),
        Operator::Unequal => truth(left != right),
        Operator::BitAnd => (left_bits & right_bits) as f64,
        Operator::BitXor => (left_bits ^ right_bits) as f64,
        Operator::BitOr => (left_bits | right_bits) as f64,
        Operator::And => truth(left != 0.0 && right != 0.0),
        Operator::Or => truth(left != 0.0 || right != 0.0),
    }))
}

fn block<'d>(datum: &'d Datum, at: Node) -> Fallible<&'d [u8]> {
    if let Datum::Block(bytes) = datum {
        Ok(bytes)
    } else {
        Err(error(at.span(), "this needs a data block").help("name one that is defined above"))
    }
}

/// `data[index]`, which is zero outside the block.
pub fn byte(data: &Datum, index: &Datum, at: Node) -> Fallible<Datum> {
    let index = usize::try_from((index.number(at)? + 0.5).floor() as i64).unwrap_or(usize::MAX);
    Ok(Datum::Number(block(data, at)?.get(index).copied().unwrap_or(0).into()))
}

pub fn call(program: &mut Program, name: Node, arguments: &[Datum]) -> Fallible<Datum> {
    let number = |index: usize| arguments[index].number(name);
    Ok(Datum::Number(match (name.word(), arguments) {
        (b"abs", [_]) => number(0)?.abs(),
        (b"sin", [_]) => number(0)?.sin(),
        (b"cos", [_]) => number(0)?.cos(),
        (b"asin", [_]) => number(0)?.asin(),
        (b"acos", [_]) => number(0)?.acos(),
        (b"sqrt", [_]) => number(0)?.sqrt(),
        (b"floor", [_]) => number(0)?.floor(),
        (b"ceil", [_]) => number(0)?.ceil(),
        (b"round", [_]) => (number(0)? + 0.5).floor(),
        (b"frac", [_]) => number(0)? - number(0)?.floor(),
        (b"pow", [_, _]) => number(0)?.powf(number(1)?),
        (b"min", [_, _]) => number(0)?.min(number(1)?),
        (b"max", [_, _]) => number(0)?.max(number(1)?),
        (b"clamp", [_, _, _]) => number(0)?.max(number(1)?).min(number(2)?),
        (b"size", [data]) => block(data, name)?.len() as f64,
        (b"index", [data, index]) => return byte(data, index, name),
        (b"error", [message]) => return Err(error(name.span(), format!("error(): {}", text(message, name)?))),
        (b"print", [message]) => {
            print(program, name, text(message, name)?);
            0.0
        }
        _ => return Err(no_such_function(name, arguments.len())),
    }))
}

fn print(program: &mut Program, call: Node, message: String) {
    program.budget.evaluator_steps += PRINT_STEPS + message.len() as u64;
    // An imported file prints when it is compiled itself. Its functions print for whoever calls them.
    let is_heard = call.unit() == ROOT || call.ancestors().any(|outer| outer.is(Rule::evalfunc));
    if is_heard && !message.is_empty() {
        program.report(error(call.span(), message).at_level(Level::Note));
    }
}

fn no_such_function(name: Node, arguments: usize) -> Box<Diagnostic> {
    let word = name.word();
    if matches!(word, b"rnd" | b"color" | b"addbyte") {
        let help = "a build gives the same bytes each time, and knows no palette: \
                    compute the values with `for` and an `evalfunc`";
        return error(name.span(), format!("K65's `{}` is not supported", name.show())).help(help);
    }
    let message = format!("there is no function `{}` with {}", name.show(), count(arguments as u64, "argument"));
    let missing = violation("K816-E0101", name.span(), message);
    match BUILT_IN.iter().find(|(built_in, _)| built_in.as_bytes() == word) {
        Some((_, wanted)) => missing.help(format!("it takes {wanted}")),
        None => {
            let similar = nearest(word, BUILT_IN.map(|(built_in, _)| built_in));
            missing.suggest(similar).help("define it above with `evalfunc`")
        }
    }
}
