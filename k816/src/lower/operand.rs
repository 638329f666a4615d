//! Operands: how one is addressed, and whether it is a value or memory.

use wes_core::{Fallible, error};

use super::Lowering;
use crate::ir::{Base, Formula, Value};
use crate::isa::Addressing;
use crate::resolve::expression::{Root, Term, size};
use crate::resolve::violation;
use crate::sizes::UNSTATED;
use crate::syntax::dialect::Dialect;
use crate::syntax::{Node, Rule};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// After a mnemonic, `goto` or `call`: a bare number is an address.
    Native,
    /// What a statement reads: a value is an immediate.
    Source,
    /// What a statement changes.
    Target,
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub node: Node<'a>,
    pub addressing: Addressing,
    pub term: Term,
    /// The address size that is written before it, or [`UNSTATED`].
    pub prefix: u8,
}

/// An operand before its context has had a say.
pub struct WrittenOperand<'a> {
    pub operand: Operand<'a>,
    /// It has the `&` of `&VALUE,x`.
    is_base: bool,
}

/// What encloses the expression of an operand.
#[derive(Clone, Copy)]
enum Enclosure {
    None,
    Brackets,
    /// With the index register inside them, or `""`.
    Parentheses(&'static str),
}

/// `index` is the register at the very end of the operand, or `""`.
fn addressing_of(enclosure: Enclosure, index: &str, expression: Node) -> Option<Addressing> {
    Some(match (enclosure, index) {
        (Enclosure::None, "") => Addressing::Plain,
        (Enclosure::None, "x") => Addressing::PlainX,
        (Enclosure::None, "y") => Addressing::PlainY,
        (Enclosure::None, "s") => Addressing::Stack,
        (Enclosure::Brackets, "") => Addressing::Long,
        (Enclosure::Brackets, "y") => Addressing::LongY,
        (Enclosure::Parentheses(""), "") => Addressing::Indirect,
        // Around a lone name, `( ),x` is a slip for `( ,x)` or `( ),y`.
        (Enclosure::Parentheses(""), "x") if expression.child(Rule::operator).is_some() => Addressing::PlainX,
        (Enclosure::Parentheses(""), "s") => Addressing::Stack,
        (Enclosure::Parentheses(""), "y") => Addressing::IndirectY,
        (Enclosure::Parentheses("x"), "") => Addressing::IndirectX,
        (Enclosure::Parentheses("s"), "y") => Addressing::StackY,
        _ => return None,
    })
}

impl<'a> Lowering<'_, 'a> {
    /// Reads an operand as it is written, with no regard to what it is for.
    pub(super) fn written_operand(&mut self, node: Node<'a>) -> Fallible<WrittenOperand<'a>> {
        let mut rest = node.first();
        let is_immediate = rest.take(Rule::hash).is_some();
        let mut prefix = rest.take(Rule::prefix).map(size);
        let mut is_base = rest.take(Rule::base).is_some();
        let mut expression = rest;
        prefix = expression.take(Rule::prefix).map(size).or(prefix);
        let index = expression.next().register();
        let group = expression.first();
        let mut enclosure = Enclosure::None;
        if node.is(Rule::long_indirect) {
            enclosure = Enclosure::Brackets;
        } else if group.is(Rule::group) && !group.next().exists() && !is_immediate && !is_base {
            expression = group.first();
            prefix = expression.take(Rule::prefix).map(size).or(prefix);
            is_base = expression.take(Rule::base).is_some();
            enclosure = Enclosure::Parentheses(expression.next().register());
        }
        if is_immediate && !index.is_empty() {
            return Err(error(node.span(), "an immediate cannot be indexed")
                .help("remove the `#`; to use a value as the base address, write `&VALUE,x`"));
        }
        let addressing =
            if is_immediate { Some(Addressing::Immediate) } else { addressing_of(enclosure, index, expression) };
        let Some(addressing) = addressing else {
            let help = "an operand is `m`, `m,x`, `m,y`, `(m)`, `(m,x)`, `(m),y`, `[m]`, `[m],y`, \
                        `n,s`, `(n,s),y` or `#value`";
            return Err(error(node.span(), "the 65816 has no such addressing mode").help(help));
        };
        let term = self.program.expression(expression, &mut self.frame.scope)?;
        if is_base && matches!(addressing, Addressing::Plain | Addressing::Stack | Addressing::StackY) {
            return Err(error(
                node.span(),
                "`&` makes a value the base of an indexed operand, and there is no `,x` or `,y`",
            )
            .help("add the index, write `#` for the value itself, or name the address with a var"));
        }
        let operand = Operand { node, addressing, term, prefix: prefix.unwrap_or(UNSTATED) };
        Ok(WrittenOperand { operand, is_base })
    }

    /// Reads an operand. Without `#`, what it is rooted in and its context decide whether it is an immediate.
    pub(super) fn operand(&mut self, node: Node<'a>, context: Context) -> Fallible<Operand<'a>> {
        let WrittenOperand { operand, is_base } = self.written_operand(node)?;
        let root = operand.term.root;
        if operand.addressing.is_stack() && root == Root::Place {
            return Err(violation("K816-E0168", node.span(), "a stack offset is a value, and this is a place")
                .help("use a number or a const"));
        }
        if operand.addressing == Addressing::Plain && root == Root::Place && context == Context::Source {
            self.check_value_as_place(operand)?;
        }
        if operand.addressing == Addressing::Immediate
            || operand.addressing.is_stack()
            || root == Root::Place
            || is_base
        {
            return Ok(operand);
        }
        let is_bare =
            matches!(operand.addressing, Addressing::Plain | Addressing::Indirect) && operand.prefix == UNSTATED;
        if is_bare && (context == Context::Source || root == Root::AddressPart) {
            return Ok(Operand { addressing: Addressing::Immediate, ..operand });
        }
        self.check_value_as_address(node, root, context)?;
        Ok(operand)
    }

    /// A value may be an address only as a number after a mnemonic, or in a statement of K65.
    fn check_value_as_address(&self, node: Node, root: Root, context: Context) -> Fallible {
        let is_k65 = self.program.loaded.files[node.unit()].dialect == Dialect::K65;
        match context {
            Context::Native if root == Root::Literal => Ok(()),
            Context::Native => {
                let message = format!("`{}` is a value, and cannot be an address", node.show());
                let help = "write `#` before it for an immediate, `&` before it for the base of an index, \
                        or declare the address as a var";
                Err(violation("K816-E0110", node.span(), message).help(help))
            }
            _ if is_k65 && root != Root::AddressPart => Ok(()),
            _ => Err(violation("K816-E0176", node.span(), format!("`{}` uses a number as memory", node.show())).help(
                "name the address with a var, write `&VALUE,x` for an indexed base, or use the native instruction",
            )),
        }
    }

    /// An expression that is rooted in a var or label is a place, even where it looks like a number.
    fn check_value_as_place(&mut self, operand: Operand) -> Fallible {
        if operand.term.address_size != UNSTATED || operand.prefix != UNSTATED {
            return Ok(());
        }
        let doubt =
            error(operand.node.span(), "this is rooted in a var or label, so it reads the memory at that address")
                .help("write `#` before it for the number itself, or `dp`, `abs` or `far` if it is an address");
        // A bank, as in `table >> 16`, and a distance, as in `end - start`, are no addresses. A masked address may be.
        let is_shifted = operand.node.descendants().any(|part| part.is(Rule::operator) && part.letter() == b'>');
        if is_shifted || self.is_distance(operand.term.value) {
            return Err(doubt);
        }
        self.program.report(doubt.warning());
        Ok(())
    }

    /// Whether a value is the difference of two labels.
    fn is_distance(&self, value: Value) -> bool {
        let Base::Formula(formula) = value.base else { return false };
        match self.program.pools.formulas[formula].0 {
            Formula::Binary(left, "-", right) => [left, right].iter().all(|side| matches!(side.base, Base::Label(_))),
            _ => false,
        }
    }
}
