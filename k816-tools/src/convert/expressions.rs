//! Expressions in K816: from the original's words where they carry over, and else from the object.

use wes_core::outline::Class;
use wes_core::{
    Base, BinaryOp, Definition, Evaluator, Expr, Fixup, Node, RangeRule, SectionId, SymbolId, Term, UnaryOp, Value,
};
use wes_k816::sizes::{ABSOLUTE, UNSTATED};

use super::declarations::Declarations;
use super::module::{Module, Named};
use super::snippet::Snippet;
use super::text::Word;

/// How deep the linker's expressions are followed.
const DEEPEST_FORMULA: u32 = 11;

pub fn number(value: i64) -> String {
    if value < 10 { value.to_string() } else { format!("${value:02X}") }
}

fn plus(base: Snippet, offset: i64) -> Snippet {
    if offset == 0 { base } else { base.wrapped("", &format!("{offset:+}")) }
}

/// A constant expression in the original's own words.
pub struct Written {
    pub text: String,
    /// That of the first place that it names.
    pub address_size: Option<u8>,
}

/// An expression that is left to the linker.
#[derive(Clone)]
pub struct Formula {
    pub text: Snippet,
    /// The size that K816 gives it as an address. [`UNSTATED`] if it is more than a name or number and an offset.
    pub address_size: u8,
}

impl Formula {
    fn absolute(text: Snippet) -> Formula {
        Formula { text, address_size: ABSOLUTE }
    }

    fn compound(text: Snippet) -> Formula {
        Formula { text, address_size: UNSTATED }
    }

    /// Its text, in parentheses if it is compound.
    pub fn grouped(self) -> Snippet {
        if self.address_size == UNSTATED { self.text.wrapped("(", ")") } else { self.text }
    }

    /// Its text as one side of an operator, where an offset needs parentheses too.
    fn into_side(self) -> Snippet {
        if self.text.has_several_parts() { self.text.wrapped("(", ")") } else { self.grouped() }
    }
}

/// `&<` and its kin make a value, so an address does without them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Address,
    Value,
}

/// Whether K816 reads a number or a character as ca65 does.
fn is_portable_literal(word: &Word) -> bool {
    match word.text.as_bytes() {
        [b'\'', b'\'' | b'\\', b'\''] => false,
        [b'\'', b' '..=b'~', b'\''] => true,
        [b'\'', ..] | [.., b'h' | b'H'] => false,
        digits => word.class == Class::Number && !digits.contains(&b'_'),
    }
}

/// Whether ca65 and K816, whose precedences differ, group the operators among some words alike.
fn has_portable_precedence(words: &[Word]) -> bool {
    let marks = words.iter().filter(|word| word.class == Class::Mark).map(|word| word.text.as_str());
    let operators: Vec<_> = marks.filter(|&mark| !matches!(mark, "(" | ")" | "::")).collect();
    let is_arithmetic = operators.iter().all(|&operator| matches!(operator, "+" | "-" | "*"));
    let is_one_bit_operator =
        operators.iter().all(|&operator| operator == operators[0] && matches!(operator, "&" | "|" | "<<"));
    is_arithmetic || is_one_bit_operator
}

fn unary(operator: UnaryOp, inner: Snippet, role: Role) -> Option<Snippet> {
    let is_value = role == Role::Value;
    let mask = |width| (1u64 << width) - 1;
    Some(match operator {
        UnaryOp::Negate => inner.wrapped("-(", ")"),
        UnaryOp::Complement => inner.wrapped("~(", ")"),
        UnaryOp::Bits { from: 0, width: 8 } if is_value => inner.wrapped("&<", ""),
        UnaryOp::Bits { from: 8, width: 8 } if is_value => inner.wrapped("&>", ""),
        UnaryOp::Bits { from: 0, width: 16 } if is_value => inner.wrapped("&&", ""),
        UnaryOp::Bits { from: 0, width } => inner.wrapped("", &format!(" & ${:X}", mask(width))),
        UnaryOp::Bits { from, width } => inner.wrapped("", &format!(" >> {from} & ${:X}", mask(width))),
        _ => return None,
    })
}

fn binary_sign(operator: BinaryOp) -> Option<&'static str> {
    Some(match operator {
        BinaryOp::Add => " + ",
        BinaryOp::Subtract => " - ",
        BinaryOp::Multiply => " * ",
        BinaryOp::ShiftLeft => " << ",
        BinaryOp::ShiftRight | BinaryOp::LogicalShiftRight => " >> ",
        BinaryOp::And => " & ",
        BinaryOp::Or => " | ",
        BinaryOp::Xor => " ^ ",
        _ => return None,
    })
}

impl Module<'_> {
    /// `None` unless every word carries over.
    pub fn written(&self, words: &[Word]) -> Option<Written> {
        let mut written = Written { text: String::new(), address_size: None };
        let mut follows_value = false;
        for word in without_scopes(words) {
            let text = &mut written.text;
            match (word.class, word.text.as_str()) {
                _ if is_portable_literal(word) => text.push_str(&word.text),
                (Class::Mark, "<" | ">") if !follows_value => text.extend(["&", &word.text]),
                (Class::Mark, "+" | "-" | "*" | "&" | "|" | "^" | "<<" | ">>") if follows_value => {
                    text.extend([" ", &word.text, " "])
                }
                (Class::Mark, "-" | "~" | "(" | ")") => text.push_str(&word.text),
                _ => match self.named.get(self.references.get(&word.end)?)? {
                    Named::Const(name) => text.push_str(name),
                    Named::Place(name, size) => {
                        text.push_str(name);
                        written.address_size.get_or_insert(*size);
                    }
                    Named::Label(_) => return None,
                },
            }
            follows_value = word.class != Class::Mark || word.text == ")";
        }
        follows_value.then_some(written)
    }

    /// An equate's expression, if K816 reads it as ca65 did, and all the symbols in it are visible.
    pub fn written_equate(&self, words: &[Word], is_visible: impl Fn(SymbolId) -> bool) -> Option<String> {
        // A const has no size, and a character would give it one.
        let has_character = words.iter().any(|word| word.text.starts_with('\''));
        let mut symbols = without_scopes(words).filter_map(|word| self.references.get(&word.end));
        if has_character || !has_portable_precedence(words) || !symbols.all(|&symbol| is_visible(symbol)) {
            return None;
        }
        Some(self.written(words)?.text)
    }

    /// An offset in a section, as a label and a distance from that.
    pub fn label_at(&mut self, section: SectionId, offset: i64, declarations: &mut Declarations) -> Snippet {
        let (label, distance) = self.label_near(section, offset, |wish| declarations.fresh(wish));
        plus(Snippet::label(label), distance)
    }

    pub fn formula(&mut self, expr: Expr, role: Role, declarations: &mut Declarations) -> Option<Formula> {
        FormulaWriter { module: self, declarations, role }.formula(expr, 0)
    }

    /// The value that goes into a field, with the truncation that the field does written out.
    pub fn relocated_value(&mut self, fixup: &Fixup, declarations: &mut Declarations) -> Option<Formula> {
        let value = self.formula(fixup.expr, Role::Value, declarations)?;
        Some(match (fixup.rule, self.object.fields[fixup.field].bits) {
            (RangeRule::Truncate, 8) => Formula::compound(value.grouped().wrapped("&<", "")),
            (RangeRule::Truncate, 16) => Formula::compound(value.grouped().wrapped("&&", "")),
            _ => value,
        })
    }
}

/// Leaves out `outer::` in `outer::name`, since the name in K816 has its scopes in it.
fn without_scopes(words: &[Word]) -> impl Iterator<Item = &Word> {
    let is_separator = |word: &Word| word.text == "::" || word.text == ":";
    let is_scope = move |index: usize| is_separator(&words[index]) || words.get(index + 1).is_some_and(is_separator);
    (0..words.len()).filter(move |&index| !is_scope(index)).map(|index| &words[index])
}

/// Writes one expression of the object. Each method gives `None` for what K816 cannot leave to the linker.
struct FormulaWriter<'w, 'a> {
    module: &'w mut Module<'a>,
    declarations: &'w mut Declarations,
    role: Role,
}

impl FormulaWriter<'_, '_> {
    fn named(&self, symbol: SymbolId) -> Option<Formula> {
        Some(match self.module.named.get(&self.module.object.symbols.behind_alias(symbol))? {
            Named::Label(label) => Formula::absolute(Snippet::label(*label)),
            Named::Place(name, size) => Formula { text: Snippet::of(name), address_size: *size },
            Named::Const(name) => Formula::absolute(Snippet::of(name)),
        })
    }

    fn formula(&mut self, expr: Expr, depth: u32) -> Option<Formula> {
        if depth == DEEPEST_FORMULA {
            return None;
        }
        let object = self.module.object;
        let is_named = matches!(expr.term, Term::Symbol(symbol) if self.named(symbol).is_some());
        if !is_named && let Ok(Value { base: Base::Absolute, offset }) = Evaluator::default().evaluate(expr, object) {
            return Some(Formula::absolute(Snippet::of(number(offset))));
        }
        let base = match expr.term {
            Term::None => return None,
            Term::Section(section) => {
                return Some(Formula::absolute(self.module.label_at(section, expr.addend, self.declarations)));
            }
            Term::Symbol(symbol) if is_named => self.named(symbol)?,
            Term::Symbol(symbol) => match object.symbols[symbol].definition {
                Definition::Expr(inner) => return self.formula(inner.plus(expr.addend), depth + 1),
                _ => return None,
            },
            Term::Node(node) => match object.exprs.nodes[node] {
                Node::Alias(inner) => return self.formula(inner.plus(expr.addend), depth + 1),
                operation => Formula::compound(self.operation(operation, depth + 1)?),
            },
        };
        if expr.addend == 0 {
            return Some(base);
        }
        let address_size = base.address_size;
        Some(Formula { text: plus(base.grouped(), expr.addend), address_size })
    }

    fn operation(&mut self, node: Node, depth: u32) -> Option<Snippet> {
        match node {
            Node::Unary(operator, inner, _) => unary(operator, self.formula(inner, depth)?.grouped(), self.role),
            Node::Binary(BinaryOp::Divide, dividend, divisor, _) => self.quotient(dividend, divisor, depth),
            Node::Binary(operator, left, right, _) => {
                let sign = binary_sign(operator)?;
                let left = self.formula(left, depth);
                let right = self.formula(right, depth);
                Some(left?.into_side().wrapped("", sign).then(right?.into_side()))
            }
            Node::Alias(_) | Node::Location(_) => None,
        }
    }

    /// K816 cannot leave a division to the linker, but a shift does for a power of two.
    fn quotient(&mut self, dividend: Expr, divisor: Expr, depth: u32) -> Option<Snippet> {
        let object = self.module.object;
        let divisor = Evaluator::default().evaluate(divisor, object).ok()?.as_absolute()?;
        if divisor <= 0 || divisor.count_ones() != 1 {
            return None;
        }
        let is_address_alone = Evaluator::default().evaluate(dividend, object).is_ok();
        let mut dividend = self.formula(dividend, depth)?.text;
        if dividend.has_several_parts() {
            dividend = dividend.wrapped("(", ")");
        }
        if !is_address_alone {
            // A shift rounds down and a division toward zero, so a negative dividend is raised first.
            let raise = dividend.clone().wrapped(" + (", &format!(" >> 31 & {})", divisor - 1));
            dividend = dividend.then(raise).wrapped("(", ")");
        }
        Some(dividend.wrapped("", &format!(" >> {}", divisor.ilog2())))
    }
}
