//! Parsing the operand patterns and encodings of a table. `pattern.pest` is their grammar.

use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};
use pest::iterators::{Pair, Pairs};
use wes_core::text::alternatives;
use wes_core::{BinaryOp, Fallible, Kind, Span, UnaryOp, error};

use self::grammar::{Grammar, Rule};
use crate::table::Step;

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "pattern.pest"]
    pub struct Grammar;
}

/// A string of a TOML document, with the span of its contents.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a> {
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Quoted<'a> {
    /// The part from byte `start` to byte `end`.
    pub fn part(self, start: usize, end: usize) -> Quoted<'a> {
        let at = |offset: usize| (self.span.start + offset as u32).min(self.span.end);
        Quoted { text: &self.text[start..end], span: Span { start: at(start), end: at(end) } }
    }

    /// What follows `word`, which is a part of this text.
    pub fn after(self, word: Quoted) -> Quoted<'a> {
        let word_start = word.text.as_ptr().addr() - self.text.as_ptr().addr();
        self.part(word_start + word.text.len(), self.text.len())
    }

    fn of(self, pair: &Pair<Rule>) -> Quoted<'a> {
        self.part(pair.as_span().start(), pair.as_span().end())
    }

    fn parse(self, rule: Rule, what: &str, example: &str) -> Fallible<Pairs<'a, Rule>> {
        /// This also bounds how deep the parser recurses.
        const LONGEST: usize = 500;
        if self.text.len() > LONGEST {
            return Err(error(self.span, format!("this {what} is longer than the limit of {LONGEST} characters")));
        }
        Grammar::parse(rule, self.text).map_err(|failure| {
            let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = failure.location;
            let mut expected: Vec<&str> = match &failure.variant {
                ErrorVariant::ParsingError { positives, .. } => positives.iter().filter_map(describe).collect(),
                ErrorVariant::CustomError { .. } => Vec::new(),
            };
            expected.dedup();
            let expected =
                if expected.is_empty() { String::new() } else { format!(": expected {}", alternatives(expected)) };
            error(self.part(at, at).span, format!("cannot read this {what}{expected}"))
                .help(format!("an example: {example}"))
        })
    }
}

fn describe(rule: &Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::name | Rule::part => "a name",
        Rule::decimal | Rule::bits => "a number",
        Rule::operand => "`{name:type}`",
        Rule::word | Rule::binary | Rule::hexadecimal => "bits",
        _ => return None,
    })
}

/// One item of an operand pattern, as written.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Mark(Kind),
    Number(i64),
    Word(Quoted<'a>),
    Operand { name: Quoted<'a>, kind: Quoted<'a> },
}

/// Parses a pattern such as `({address:zp}),y`. Each element comes with its text.
pub fn operands(pattern: Quoted<'_>) -> Fallible<Vec<(Element<'_>, Quoted<'_>)>> {
    let pairs = pattern.parse(Rule::operands, "pattern", "\"{to:reg}, ({address:abs})\"")?;
    let element = |pair: Pair<Rule>| {
        let text = pattern.of(&pair);
        let element = match pair.as_rule() {
            Rule::operand => {
                let mut names = pair.into_inner().map(|name| pattern.of(&name));
                Element::Operand { name: names.next()?, kind: names.next()? }
            }
            Rule::name => Element::Word(text),
            Rule::decimal => Element::Number(text.text.parse().ok()?),
            Rule::brace | Rule::mark => Element::Mark(mark(text.text)),
            _ => return None,
        };
        Some((element, text))
    };
    Ok(pairs.filter_map(element).collect())
}

fn mark(text: &str) -> Kind {
    match text {
        "<<" => Kind::SHIFT_LEFT,
        ">>" => Kind::SHIFT_RIGHT,
        "<=" => Kind::LESS_EQUAL,
        ">=" => Kind::GREATER_EQUAL,
        "&&" => Kind::LOGICAL_AND,
        "||" => Kind::LOGICAL_OR,
        mark => Kind(mark.as_bytes()[0]),
    }
}

/// One item of an instruction that a pseudo-instruction stands for.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    Mark(Kind),
    Word(Quoted<'a>),
    /// A number, or what stands in braces, in postfix order.
    Formula(Vec<Term<'a>>),
}

#[derive(Clone, Copy, Debug)]
pub enum Term<'a> {
    Name(Quoted<'a>),
    Step(Step),
}

/// Parses operands such as `{rd}, zero, {value & 0xfff}`.
pub fn call(line: Quoted<'_>) -> Fallible<Vec<Argument<'_>>> {
    let mut arguments = Vec::new();
    for pair in line.parse(Rule::call, "instruction", "\"addi {rd}, zero, {value & 0xfff}\"")? {
        arguments.push(match pair.as_rule() {
            Rule::name => Argument::Word(line.of(&pair)),
            Rule::brace | Rule::mark => Argument::Mark(mark(pair.as_str())),
            Rule::signed | Rule::formula => Argument::Formula(postfix(line, pair)?),
            _ => continue,
        });
    }
    Ok(arguments)
}

fn postfix<'a>(line: Quoted<'a>, pair: Pair<Rule>) -> Fallible<Vec<Term<'a>>> {
    let text = line.of(&pair);
    if pair.as_rule() == Rule::name {
        return Ok(vec![Term::Name(text)]);
    }
    if pair.as_rule() != Rule::formula {
        let (sign, digits) = text.text.strip_prefix('-').map_or((1, text.text), |digits| (-1, digits));
        let prefixed = |(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix));
        let (digits, radix) = [("0x", 16), ("0b", 2)].into_iter().find_map(prefixed).unwrap_or((digits, 10));
        let value =
            i64::from_str_radix(digits, radix).map_err(|_| error(text.span, "this number does not fit in 63 bits"))?;
        return Ok(vec![Term::Step(Step::Constant(sign * value))]);
    }
    let operator = |pair: &Pair<Rule>| match (pair.as_rule(), pair.as_str()) {
        (Rule::prefix, "-") => Some((7, Step::Unary(UnaryOp::Negate))),
        (Rule::prefix, _) => Some((7, Step::Unary(UnaryOp::Complement))),
        (Rule::infix, mark) => {
            INFIX.iter().find(|(own, ..)| *own == mark).map(|&(_, level, op)| (level, Step::Binary(op)))
        }
        _ => None,
    };
    let mut out = Vec::new();
    let mut waiting = Vec::<(u8, Step)>::new();
    for part in pair.into_inner() {
        let Some((level, step)) = operator(&part) else {
            out.extend(postfix(line, part)?);
            continue;
        };
        while let Some((_, earlier)) = waiting.pop_if(|(earlier, _)| *earlier >= level && part.as_rule() == Rule::infix)
        {
            out.push(Term::Step(earlier));
        }
        waiting.push((level, step));
    }
    out.extend(waiting.into_iter().rev().map(|(_, step)| Term::Step(step)));
    Ok(out)
}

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

/// A run of bits in an encoding, as written.
#[derive(Clone, Debug)]
pub enum Part<'a> {
    /// Highest first.
    Fixed(Vec<bool>),
    /// Bits of an operand or of the opcode, as ranges from high to low. No ranges means all of its bits.
    Named(Quoted<'a>, Vec<(u32, u32)>),
}

/// Parses an encoding such as `0100 rd, offset[12|10:5]` into its words, each with its text.
pub fn encoding(encoding: Quoted<'_>) -> Fallible<Vec<(Vec<Part<'_>>, Quoted<'_>)>> {
    let range = |bits: Pair<Rule>| {
        let mut ends = bits.into_inner().filter_map(|end| end.as_str().parse().ok());
        let high = ends.next()?;
        Some((high, ends.next().unwrap_or(high)))
    };
    let digits = |text: &str, width: u32| {
        let values = text.chars().filter_map(|digit| digit.to_digit(16));
        Part::Fixed(values.flat_map(|value| (0..width).rev().map(move |bit| value >> bit & 1 == 1)).collect())
    };
    let part = |pair: Pair<Rule>| match pair.as_rule() {
        Rule::hexadecimal => Some(digits(&pair.as_str()[2..], 4)),
        Rule::binary => Some(digits(pair.as_str(), 1)),
        _ => {
            let mut inner = pair.into_inner();
            Some(Part::Named(encoding.of(&inner.next()?), inner.filter_map(range).collect()))
        }
    };
    let words = encoding.parse(Rule::encoding, "encoding", "\"0100 reg 0, address[15:0]\"")?;
    let words = words.filter(|pair| pair.as_rule() == Rule::word);
    Ok(words.map(|word| (word.clone().into_inner().filter_map(part).collect(), encoding.of(&word))).collect())
}
