//! The evaluator, on symbols and trees that are made by hand.

use fastrand::Rng;
use wes_core::BinaryOp::{self, *};
use wes_core::{
    Base, Environment, Evaluator, Expr, Exprs, Integer, Location, Meaning, Node, SectionId, Span, SymbolId, Term,
    UnaryOp, Unknown, Value,
};

/// Symbols by their numbers. One that is `None` is undefined, and every section floats.
#[derive(Default)]
struct Unit {
    exprs: Exprs,
    definitions: Vec<Option<Expr>>,
}

impl Unit {
    fn add(&mut self, definition: Option<Expr>) -> Expr {
        self.definitions.push(definition);
        Expr::symbol(SymbolId(self.definitions.len() as u32 - 1))
    }

    /// A node even where the operands are numbers, so that the evaluator does the work.
    fn apply(&mut self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        self.exprs.node(Node::Binary(op, left, right, Span::NONE))
    }

    fn value(&self, expr: Expr) -> Result<Value, Unknown> {
        Evaluator::default().evaluate(expr, self)
    }
}

impl Environment for Unit {
    fn exprs(&self) -> &Exprs {
        &self.exprs
    }

    fn symbol(&self, symbol: SymbolId) -> Meaning {
        match self.definitions[symbol.0 as usize] {
            Some(expr) => Meaning::Expr(expr),
            None => Meaning::Value(Value { base: Base::Symbol(symbol), offset: 0 }),
        }
    }

    fn section(&self, section: SectionId) -> Value {
        Value { base: Base::Section(section), offset: 0 }
    }

    fn location(&self, _: Location) -> Value {
        unreachable!("these tests make no locations")
    }
}

fn label(section: u32, offset: i64) -> Expr {
    Expr { term: Term::Section(SectionId(section)), addend: offset }
}

#[test]
fn only_some_operators_apply_to_floating_labels() {
    let first = Base::Section(SectionId(0));
    let cases = [
        (Add, label(0, 8), Expr::number(2), Ok(Value { base: first, offset: 10 })),
        (Add, Expr::number(2), label(0, 8), Ok(Value { base: first, offset: 10 })),
        (Subtract, label(0, 8), label(0, 2), Ok(Value::absolute(6))),
        (Less, label(0, 2), label(0, 8), Ok(Value::absolute(1))),
        (Subtract, label(0, 8), label(1, 2), Err(Unknown::Needs(first))),
        (Subtract, Expr::number(2), label(0, 8), Err(Unknown::Needs(first))),
        (Add, label(0, 8), label(0, 2), Err(Unknown::Needs(first))),
        (And, label(0, 8), Expr::number(255), Err(Unknown::Needs(first))),
    ];
    for (op, left, right, expected) in cases {
        let mut unit = Unit::default();
        let expr = unit.apply(op, left, right);
        assert_eq!(unit.value(expr), expected, "{op:?}");
    }
}

#[test]
fn logical_operators_skip_a_right_side_that_does_not_matter() {
    let mut unit = Unit::default();
    let faulty = unit.apply(Divide, Expr::number(1), Expr::number(0));
    for (op, left, result) in
        [(LogicalAnd, 0, Some(0)), (LogicalOr, 5, Some(1)), (LogicalAnd, 1, None), (LogicalOr, 0, None)]
    {
        let expr = unit.apply(op, Expr::number(left), faulty);
        assert_eq!(unit.value(expr).ok(), result.map(Value::absolute));
    }
}

#[test]
fn a_fault_is_reported_before_a_missing_value() {
    let mut unit = Unit::default();
    let missing = unit.apply(Multiply, label(0, 0), Expr::number(2));
    let faulty = unit.apply(Divide, Expr::number(1), Expr::number(0));
    let both = unit.apply(Add, missing, faulty);
    assert_eq!(unit.value(both), Err(Unknown::Arithmetic("division by zero", Span::NONE)));
}

#[test]
fn a_circle_is_found() {
    let mut unit = Unit::default();
    let first = unit.add(None);
    let doubled = unit.apply(Multiply, first, Expr::number(2));
    let second = unit.add(Some(doubled));
    unit.definitions[0] = Some(second.plus(1));
    assert_eq!(unit.value(first), Err(Unknown::Circular(SymbolId(0))));
}

#[test]
fn a_symbol_that_is_defined_later_is_seen_without_forgetting() {
    let mut unit = Unit::default();
    let late = unit.add(None);
    let product = unit.apply(Multiply, late, Expr::number(3));
    let user = unit.add(Some(product));
    let mut evaluator = Evaluator::default();
    assert_eq!(evaluator.evaluate(user, &unit), Err(Unknown::Needs(Base::Symbol(SymbolId(0)))));
    unit.definitions[0] = Some(Expr::number(7));
    assert_eq!(evaluator.evaluate(user, &unit), Ok(Value::absolute(21)));

    unit.definitions[0] = Some(Expr::number(8));
    evaluator.forget();
    assert_eq!(evaluator.evaluate(user, &unit), Ok(Value::absolute(24)));
}

/// Each link uses the one before it twice, so this ends only if values are remembered, and only with no recursion.
#[test]
fn a_long_doubling_chain_has_a_value() {
    let mut unit = Unit::default();
    let mut link = unit.add(Some(Expr::number(0)));
    for _ in 0..200_000 {
        let same = unit.apply(Or, link, link);
        link = unit.add(Some(same.plus(1)));
    }
    assert_eq!(unit.value(link), Ok(Value::absolute(200_000)));
}

#[test]
fn integers_overflow_or_wrap_at_their_limits() {
    assert_eq!(Integer::Checked.binary(Add, i64::MAX - 1, 1), Ok(i64::MAX));
    assert!(Integer::Checked.binary(Add, i64::MAX, 1).is_err());
    assert_eq!(Integer::Checked.binary(ShiftLeft, 1, 62), Ok(1 << 62));
    assert!(Integer::Checked.binary(ShiftLeft, 1, 63).is_err());
    assert!(Integer::Checked.binary(Divide, i64::MIN, -1).is_err());
    assert!(Integer::Checked.unary(UnaryOp::Negate, i64::MIN).is_err());
    assert_eq!(Integer::Checked.binary(Power, -1, i64::MAX), Ok(-1));
    assert_eq!(Integer::Wrapping(16).binary(Add, 0x7ffe, 1), Ok(0x7fff));
    assert_eq!(Integer::Wrapping(16).binary(Add, 0x7fff, 1), Ok(-0x8000));
}

/// The same arithmetic in wider integers.
fn model(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    let floor = || (left as f64 / right as f64).floor() as i128;
    match op {
        Divide | Remainder | FloorDivide | FloorRemainder if right == 0 => None,
        Add => Some(left + right),
        Subtract => Some(left - right),
        Multiply => Some(left * right),
        Divide => Some(left / right),
        Remainder => Some(left % right),
        FloorDivide => Some(floor()),
        FloorRemainder => Some(left - floor() * right),
        Xor => Some(left ^ right),
        Less => Some((left < right).into()),
        Max => Some(left.max(right)),
        _ => unreachable!("{op:?} is not drawn"),
    }
}

#[test]
fn random_networks_of_symbols_agree_with_plain_arithmetic() {
    const OPERATORS: [BinaryOp; 10] =
        [Add, Subtract, Multiply, Divide, Remainder, FloorDivide, FloorRemainder, Xor, Less, Max];
    /// Below this, the model's floating point is exact.
    const LARGEST: i128 = 1 << 40;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut unit = Unit::default();
        let mut known: Vec<(Expr, i128)> =
            (0..4).map(|_| rng.i64(-50..50)).map(|n| (Expr::number(n), n.into())).collect();
        while known.len() < 60 {
            let (left, left_value) = known[rng.usize(..known.len())];
            let (right, right_value) = known[rng.usize(..known.len())];
            let op = OPERATORS[rng.usize(..OPERATORS.len())];
            let addend = rng.i64(-3..=3);
            let expr = unit.apply(op, left, right).plus(addend);
            match model(op, left_value, right_value) {
                None => assert!(matches!(unit.value(expr), Err(Unknown::Arithmetic(..))), "seed {seed}"),
                Some(value) if value.abs() < LARGEST => known.push((unit.add(Some(expr)), value + i128::from(addend))),
                Some(_) => {}
            }
        }
        rng.shuffle(&mut known);
        let mut evaluator = Evaluator::default();
        for (expr, value) in known {
            assert_eq!(evaluator.evaluate(expr, &unit), Ok(Value::absolute(value as i64)), "seed {seed}");
        }
    }
}
