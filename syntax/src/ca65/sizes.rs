//! Address sizes: how many bytes ca65 takes an expression to need, judging only by what it has read so far.
//!
//! The size follows the symbols in an expression rather than its value. To tell which symbols still count, the study
//! keeps sums and multiples of them apart, and so also finds constants such as `256 - * + start`.

use hashbrown::HashMap;
use wes_core::{
    Assembler, Base, BinaryOp, Definition, Expr, Exprs, Location, Node, ScopeId, SymbolId, Symbols, Term, UnaryOp,
    Value,
};

use super::scopes::{Flag, Scopes};

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u8);

pub const SIZE_NAMES: [(&str, Size); 10] = [
    ("zeropage", Size::ZERO_PAGE),
    ("absolute", Size::ABSOLUTE),
    ("far", Size::FAR),
    ("long", Size::LONG),
    ("zp", Size::ZERO_PAGE),
    ("direct", Size::ZERO_PAGE),
    ("abs", Size::ABSOLUTE),
    ("near", Size::ABSOLUTE),
    ("dword", Size::LONG),
    ("default", Size::UNKNOWN),
];

impl Size {
    pub const UNKNOWN: Size = Size(0);
    pub const ZERO_PAGE: Size = Size(1);
    pub const ABSOLUTE: Size = Size(2);
    pub const FAR: Size = Size(3);
    pub const LONG: Size = Size(4);

    #[inline]
    pub fn of_value(value: i64) -> Size {
        match value {
            0..=0xff => Size::ZERO_PAGE,
            0x100..=0xffff => Size::ABSOLUTE,
            0x1_0000..=0xff_ffff => Size::FAR,
            _ => Size::LONG,
        }
    }

    #[inline]
    pub fn or(self, other: Size) -> Size {
        if self == Size::UNKNOWN { other } else { self }
    }

    pub fn name(self) -> &'static str {
        SIZE_NAMES.iter().find(|(_, size)| *size == self).map_or("", |(name, _)| name)
    }

    /// The wider of two, if both are known.
    #[inline]
    fn widest(self, other: Size) -> Size {
        if self.min(other) == Size::UNKNOWN { Size::UNKNOWN } else { self.max(other) }
    }
}

/// A number plus multiples of segment starts and imports. A place whose factor is 0 is free.
#[derive(Clone, Copy)]
struct Sum {
    number: i64,
    multiples: [(Base, i64); 3],
}

impl Sum {
    #[inline]
    fn of(value: Value) -> Sum {
        let free = (Base::Absolute, 0);
        Sum { number: value.offset, multiples: [(value.base, (value.base != Base::Absolute).into()), free, free] }
    }

    #[inline]
    fn bases(&self) -> impl Iterator<Item = (Base, i64)> + use<> {
        self.multiples.into_iter().filter(|(_, factor)| *factor != 0)
    }

    /// This plus `factor` times the other.
    fn plus(mut self, factor: i64, other: Sum) -> Option<Sum> {
        self.number = self.number.wrapping_add(factor.wrapping_mul(other.number));
        for (base, times) in other.bases() {
            let same = self.multiples.iter().position(|&(own, factor)| own == base && factor != 0);
            let place =
                &mut self.multiples[same.or_else(|| self.multiples.iter().position(|(_, factor)| *factor == 0))?];
            *place = (base, place.1.wrapping_add(factor.wrapping_mul(times)));
        }
        Some(self)
    }
}

/// What is known of an expression.
#[derive(Clone, Copy)]
pub struct Study {
    pub size: Size,
    sum: Option<Sum>,
}

impl Study {
    const NOTHING: Study = Study { size: Size::UNKNOWN, sum: None };

    #[inline]
    fn number(value: i64, size: Size) -> Study {
        Study { size, sum: Some(Sum::of(Value::absolute(value))) }
    }

    #[inline]
    pub fn constant(&self) -> Option<i64> {
        self.sum.filter(|sum| sum.bases().next().is_none()).map(|sum| sum.number)
    }

    /// The expression as a number, or as one segment start or import plus a number.
    pub fn simplified(&self) -> Option<Expr> {
        let sum = self.sum?;
        let mut bases = self.sum?.bases();
        let term = match (bases.next(), bases.next()) {
            (None, _) => Term::None,
            (Some((Base::Section(section), 1)), None) => Term::Section(section),
            (Some((Base::Symbol(symbol), 1)), None) => Term::Symbol(symbol),
            _ => return None,
        };
        Some(Expr { term, addend: sum.number })
    }
}

/// Looks at the expressions of a unit, or of its finished object.
pub struct Student<'a> {
    exprs: &'a Exprs,
    symbols: &'a Symbols,
    scopes: &'a Scopes,
    /// For the addresses of labels, which an object no longer has.
    asm: Option<&'a Assembler>,
    /// Take a name that its scope has not defined yet for that of a scope around it, and list each such name here.
    pub borrowed: Option<Vec<SymbolId>>,
    remembered: Option<HashMap<SymbolId, Study>>,
    depth: u32,
}

/// Beyond this many operators and definitions inside one another, the size is unknown.
const DEPTH: u32 = 400;
/// Definitions are remembered from this depth on, so that those that use one another twice cost no more.
const SHALLOW: u32 = 6;

impl<'a> Student<'a> {
    #[inline]
    pub fn new(asm: &'a Assembler, scopes: &'a Scopes) -> Self {
        Self { asm: Some(asm), ..Self::of_object(&asm.exprs, &asm.symbols, scopes) }
    }

    #[inline]
    pub fn of_object(exprs: &'a Exprs, symbols: &'a Symbols, scopes: &'a Scopes) -> Self {
        Self { exprs, symbols, scopes, asm: None, borrowed: None, remembered: None, depth: 0 }
    }

    /// The size of an expression, and whether it is a constant. Most are one address plus a number.
    #[inline]
    pub fn size(&mut self, expr: Expr) -> (Size, bool) {
        if let Term::Symbol(id) = expr.term {
            let symbol = &self.symbols[self.symbols.behind_alias(id)];
            let base = match symbol.definition {
                Definition::Label(location) => self.asm.map(|asm| asm.address(location).base),
                Definition::Expr(Expr { term: Term::Section(section), .. }) => Some(Base::Section(section)),
                Definition::Undefined if !self.scopes.state(id).has(Flag::Import) && self.asm.is_some() => {
                    return (self.undefined(id).size.widest(Size::of_value(expr.addend.wrapping_abs())), false);
                }
                _ => None,
            };
            if let Some(Base::Section(section)) = base {
                return (self.scopes.segment_sizes[section], false);
            }
        }
        let study = self.study(expr);
        (study.size, study.constant().is_some())
    }

    pub fn study(&mut self, expr: Expr) -> Study {
        let mut study = self.part(expr);
        if let Some(sum) = study.sum {
            let widest = sum.bases().map(|(base, _)| self.size_of(base)).max();
            study.size = widest.unwrap_or(study.size.max(Size::of_value(sum.number)));
        }
        study
    }

    #[inline]
    fn size_of(&self, base: Base) -> Size {
        match base {
            Base::Section(section) => self.scopes.segment_sizes[section],
            Base::Symbol(symbol) => self.scopes.state(symbol).size,
            Base::Absolute | Base::Unsettled(_) => Size::UNKNOWN,
        }
    }

    #[inline]
    fn value(&self, value: Value) -> Study {
        Study { size: self.size_of(value.base).or(Size::of_value(value.offset)), sum: Some(Sum::of(value)) }
    }

    #[inline]
    fn location(&self, location: Location) -> Study {
        self.asm.map_or(Study::NOTHING, |asm| self.value(asm.address(location)))
    }

    fn part(&mut self, expr: Expr) -> Study {
        if self.depth > DEPTH {
            return Study::NOTHING;
        }
        self.depth += 1;
        let mut study = match expr.term {
            Term::None => Study::number(0, Size::of_value(expr.addend)),
            Term::Section(section) => self.value(Value { base: Base::Section(section), offset: 0 }),
            Term::Symbol(symbol) => self.symbol(symbol),
            Term::Node(node) => match self.exprs.nodes[node] {
                Node::Location(location) => self.location(location),
                Node::Alias(inner) => self.part(inner),
                Node::Unary(op, operand, _) => self.unary(op, operand),
                Node::Binary(op, left, right, _) => self.binary(op, left, right),
            },
        };
        self.depth -= 1;
        if matches!(expr.term, Term::Symbol(_) | Term::Node(_)) {
            study.size = study.size.widest(Size::of_value(expr.addend.wrapping_abs()));
        }
        if let Some(sum) = &mut study.sum {
            sum.number = sum.number.wrapping_add(expr.addend);
        }
        study
    }

    #[inline]
    fn symbol(&mut self, id: SymbolId) -> Study {
        let state = self.scopes.state(id);
        let mut study = match self.symbols[id].definition {
            Definition::Label(location) => self.location(location),
            Definition::Expr(Expr { term: Term::None, addend }) => {
                Study::number(addend, if state.has(Flag::Derived) { state.size } else { Size::of_value(addend) })
            }
            Definition::Expr(expr) => self.definition(id, expr),
            _ if state.has(Flag::Import) => self.value(Value { base: Base::Symbol(id), offset: 0 }),
            _ => return self.undefined(id),
        };
        if state.size != Size::UNKNOWN {
            study.size = study.size.min(state.size);
        }
        study
    }

    fn definition(&mut self, id: SymbolId, expr: Expr) -> Study {
        if self.depth < SHALLOW {
            return self.part(expr);
        }
        let remembered = self.remembered.get_or_insert_default();
        if let Some(&known) = remembered.get(&id) {
            return known;
        }
        remembered.insert(id, Study::NOTHING);
        let study = self.part(expr);
        self.remembered.get_or_insert_default().insert(id, study);
        study
    }

    #[inline]
    fn undefined(&mut self, id: SymbolId) -> Study {
        let symbol = &self.symbols[id];
        let size = self.scopes.state(id).size;
        if symbol.scope == ScopeId::GLOBAL {
            return Study { size, sum: None };
        }
        if let Some(borrowed) = &mut self.borrowed
            && let Some(outer) = self.scopes.outer_meaning(self.symbols, id)
        {
            borrowed.push(id);
            return self.part(Expr::symbol(outer));
        }
        // The nearest scope that has met the name lends its size, even if that is none yet.
        let lent =
            || self.scopes.find_outward(self.symbols, self.symbols.scopes[symbol.scope].parent, symbol.name, |_| true);
        let lent = (size == Size::UNKNOWN && symbol.scope == self.scopes.current).then(lent).flatten();
        Study { size: lent.map_or(size, |outer| self.scopes.state(outer).size), sum: None }
    }

    fn unary(&mut self, op: UnaryOp, operand: Expr) -> Study {
        let operand = self.part(operand);
        let size = match op {
            UnaryOp::Negate => {
                return Study { sum: operand.sum.and_then(|sum| Sum::of(Value::absolute(0)).plus(-1, sum)), ..operand };
            }
            UnaryOp::Complement => operand.size,
            UnaryOp::LogicalNot => Size::ZERO_PAGE,
            UnaryOp::Bits { width, .. } => Size(width / 8),
        };
        let value = operand.constant().and_then(|value| self.exprs.integer.unary(op, value).ok());
        value.map_or(Study { size, sum: None }, |value| Study::number(value, size))
    }

    fn binary(&mut self, op: BinaryOp, left: Expr, right: Expr) -> Study {
        let left = self.part(left);
        let right = self.part(right);
        let constants = (left.constant(), right.constant());
        let widest = left.size.widest(right.size);
        let times = |factor: i64, other: Study| other.sum.and_then(|sum| Sum::of(Value::absolute(0)).plus(factor, sum));
        let joined = |factor: i64| left.sum.zip(right.sum).and_then(|(left, right)| left.plus(factor, right));
        let truth = crate::shared::pratt::gives_truth(op).then_some(Size::ZERO_PAGE);
        match (op, constants) {
            (BinaryOp::Add, _) => Study { size: widest, sum: joined(1) },
            (BinaryOp::Subtract, _) => Study { size: widest, sum: joined(-1) },
            (BinaryOp::Multiply, (Some(factor), _)) => Study { size: widest, sum: times(factor, right) },
            (BinaryOp::Multiply, (_, Some(factor))) => Study { size: widest, sum: times(factor, left) },
            (BinaryOp::LogicalAnd, (Some(0), _)) => Study::number(0, Size::ZERO_PAGE),
            (BinaryOp::LogicalOr, (Some(value), _)) if value != 0 => Study::number(1, Size::ZERO_PAGE),
            (_, (Some(first), Some(second))) => match self.exprs.integer.binary(op, first, second) {
                Ok(value) => Study::number(value, truth.unwrap_or(left.size)),
                Err(_) => Study::NOTHING,
            },
            (BinaryOp::And, (Some(mask), None) | (None, Some(mask))) => {
                let mask = Size::of_value(mask);
                let other = if constants.0.is_some() { right } else { left };
                Study { size: other.size.or(mask).min(mask), sum: None }
            }
            (BinaryOp::And, _) => Study { size: left.size.min(right.size), sum: None },
            _ => Study { size: truth.unwrap_or(widest), sum: None },
        }
    }
}
