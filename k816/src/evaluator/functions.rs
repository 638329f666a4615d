//! The evaluator's operators and built-in functions.

use wes_core::text::{count, nearest};
use wes_core::{Fallible, Level, error};

use super::Datum;
use super::steps::Operator;
use crate::limits;
use crate::resolve::{Program, ROOT, broken};
use crate::syntax::Node;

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

fn text(datum: &Datum, at: Node) -> Fallible<String> {
    if let Datum::Text(text) = datum { Ok(text.to_string()) } else { datum.number(at).map(|number| number.to_string()) }
}

pub fn binary(operator: Operator, left: &Datum, right: &Datum, at: Node) -> Fallible<Datum> {
    let (left, right) = match (left, right) {
        (Datum::Number(left), Datum::Number(right)) => (*left, *right),
        (Datum::Text(_), _) | (_, Datum::Text(_)) if operator == Operator::Add => {
            let joined = text(left, at)? + &text(right, at)?;
            if joined.len() > limits::STRING_BYTES {
                return Err(broken(
                    "K816-E0147",
                    at.span(),
                    format!("the limit for a string is {} bytes", limits::STRING_BYTES),
                ));
            }
            return Ok(Datum::Text(joined.into()));
        }
        (Datum::Text(left), Datum::Text(right))
            if matches!(
                operator,
                Operator::Less
                    | Operator::LessOrEqual
                    | Operator::Greater
                    | Operator::GreaterOrEqual
                    | Operator::Equal
                    | Operator::Unequal
            ) =>
        {
            (f64::from(left.cmp(right) as i8), 0.0)
        }
        _ => (left.number(at)?, right.number(at)?),
    };
    let whole = left as i64;
    let other = right as i64;
    Ok(Datum::Number(match operator {
        Operator::Divide | Operator::Modulo if right == 0.0 => {
            return Err(error(at.span(), "this divides by zero").help("check the right-hand side"));
        }
        Operator::ShiftLeft | Operator::ShiftRight if !(0..64).contains(&other) => {
            return Err(error(at.span(), format!("cannot shift by {other} bits")).help("the count runs from 0 to 63"));
        }
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::Modulo => left - right * (left / right).floor(),
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::ShiftLeft => left.trunc() * (1u64 << other) as f64,
        Operator::ShiftRight => (whole >> other) as f64,
        Operator::Less => truth(left < right),
        Operator::LessOrEqual => truth(left <= right),
        Operator::Greater => truth(left > right),
        Operator::GreaterOrEqual => truth(left >= right),
        Operator::Larger => left.max(right),
        Operator::Smaller => left.min(right),
        Operator::Equal => truth(left == right),
        Operator::Unequal => truth(left != right),
        Operator::BitAnd => (whole & other) as f64,
        Operator::BitXor => (whole ^ other) as f64,
        Operator::BitOr => (whole | other) as f64,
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

/// Zero outside the block.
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
            let message = text(message, name)?;
            program.evaluator_steps += 100 + message.len() as u64;
            if name.unit() == ROOT || name.ancestors().any(|outer| outer.is(crate::syntax::Rule::evalfunc)) {
                program.report(error(name.span(), message).at_level(Level::Note));
            }
            0.0
        }
        (b"rnd" | b"color" | b"addbyte", _) => {
            return Err(error(name.span(), format!("K65's `{}` is not supported", name.show()))
                .help("a build gives the same bytes each time, and knows no palette: compute the values with `for` and an `evalfunc`"));
        }
        (word, _) => {
            let missing =
                format!("there is no function `{}` with {}", name.show(), count(arguments.len() as u64, "argument"));
            let missing = broken("K816-E0101", name.span(), missing);
            return Err(match BUILT_IN.iter().find(|(own, _)| own.as_bytes() == word) {
                Some((_, wanted)) => missing.help(format!("it takes {wanted}")),
                None => {
                    missing.suggest(nearest(word, BUILT_IN.map(|(own, _)| own))).help("define it above with `evalfunc`")
                }
            });
        }
    }))
}
