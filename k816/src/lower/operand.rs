//! Operands: what shape one has, whether it is a value or memory, and which address size it gets.

use wes_core::text::alternatives;
use wes_core::{Diagnostic, Fallible, error};

use super::Lowering;
use crate::effects::Flow;
use crate::ir::{Author, Base, Formula, Instruction, Value, fits};
use crate::isa::{Mnemonic, Shape};
use crate::resolve::broken;
use crate::resolve::expression::{Root, Term, address_size, hex, size};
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
    pub shape: Shape,
    pub term: Term,
    /// The address size that is written before it, or 0.
    pub prefix: u8,
}

const PREFIXES: [&str; 4] = ["", "dp", "abs", "far"];

impl<'a> Lowering<'_, 'a> {
    /// Reads an operand as it is written, with no regard to what it is for.
    pub(super) fn written_operand(&mut self, node: Node<'a>) -> Fallible<(Operand<'a>, bool)> {
        let mut rest = node.first();
        let is_immediate = rest.take(Rule::hash).is_some();
        let mut prefix = rest.take(Rule::prefix).map(size);
        let mut is_base = rest.take(Rule::base).is_some();
        let mut expression = rest;
        prefix = expression.take(Rule::prefix).map(size).or(prefix);
        let outer = expression.next().register();
        let group = expression.first();
        let mut inner = None;
        if group.is(Rule::group) && !group.next().exists() && !is_immediate && !is_base && !node.is(Rule::long_indirect)
        {
            expression = group.first();
            prefix = expression.take(Rule::prefix).map(size).or(prefix);
            is_base = expression.take(Rule::base).is_some();
            inner = Some(expression.next().register());
        }
        let is_long = node.is(Rule::long_indirect);
        let shape = match (inner, outer) {
            (None, "") if is_immediate => Shape::Immediate,
            _ if is_immediate => {
                return Err(error(node.span(), "an immediate cannot be indexed")
                    .help("remove the `#`; to use a value as the base address, write `&VALUE,x`"));
            }
            (None, "") if is_long => Shape::Long,
            (None, "y") if is_long => Shape::LongY,
            (None, "") => Shape::Plain,
            (None, "x") if !is_long => Shape::PlainX,
            (None, "y") => Shape::PlainY,
            (None, "s") if !is_long => Shape::Stack,
            (Some(""), "") => Shape::Indirect,
            // Around a lone name, `( ),x` is a slip for `( ,x)` or `( ),y`.
            (Some(""), "x") if expression.child(Rule::operator).is_some() => Shape::PlainX,
            (Some(""), "s") => Shape::Stack,
            (Some(""), "y") => Shape::IndirectY,
            (Some("x"), "") => Shape::IndirectX,
            (Some("s"), "y") => Shape::StackY,
            _ => {
                return Err(error(node.span(), "the 65816 has no such addressing mode")
                    .help("an operand is `m`, `m,x`, `m,y`, `(m)`, `(m,x)`, `(m),y`, `[m]`, `[m],y`, `n,s`, `(n,s),y` or `#value`"));
            }
        };
        let term = self.program.expression(expression, &mut self.frame.scope)?;
        if is_base && matches!(shape, Shape::Plain | Shape::Stack | Shape::StackY) {
            return Err(error(
                node.span(),
                "`&` makes a value the base of an indexed operand, and there is no `,x` or `,y`",
            )
            .help("add the index, write `#` for the value itself, or name the address with a var"));
        }
        Ok((Operand { node, shape, term, prefix: prefix.unwrap_or(0) }, is_base))
    }

    pub(super) fn operand(&mut self, node: Node<'a>, context: Context) -> Fallible<Operand<'a>> {
        let (mut operand, is_base) = self.written_operand(node)?;
        let root = operand.term.root;
        let is_bare = matches!(operand.shape, Shape::Plain | Shape::Indirect) && operand.prefix == 0;
        match operand.shape {
            Shape::Immediate => {}
            Shape::Stack | Shape::StackY if root == Root::Place => {
                return Err(broken("K816-E0168", node.span(), "a stack offset is a value, and this is a place")
                    .help("use a number or a const"));
            }
            Shape::Stack | Shape::StackY => {}
            Shape::Plain if root == Root::Place && context == Context::Source => self.check_value_as_place(operand)?,
            _ if root == Root::Place || is_base => {}
            _ if is_bare && (context == Context::Source || root == Root::AddressPart) => {
                operand.shape = Shape::Immediate
            }
            _ if context == Context::Native && root == Root::Literal => {}
            _ if context == Context::Native => {
                return Err(broken("K816-E0110", node.span(), format!("`{}` is a value, and cannot be an address", node.show()))
                    .help("write `#` before it for an immediate, `&` before it for the base of an index, or declare the address as a var"));
            }
            _ if self.program.loaded.files[node.unit()].dialect == Dialect::K65 && root != Root::AddressPart => {}
            _ => {
                return Err(broken("K816-E0176", node.span(), format!("`{}` uses a number as memory", node.show()))
                    .help("name the address with a var, write `&VALUE,x` for an indexed base, or use the native instruction"));
            }
        }
        Ok(operand)
    }

    /// An expression that is rooted in a var or label is a place, even where it looks like a number.
    fn check_value_as_place(&mut self, operand: Operand) -> Fallible {
        if operand.term.address_size != 0 || operand.prefix != 0 {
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

    /// Chooses the form of an instruction for an operand.
    pub(super) fn instruction(
        &mut self,
        mnemonic: Mnemonic,
        operand: Operand,
        author: Author,
    ) -> Fallible<Instruction> {
        let Operand { node, shape, term, prefix } = operand;
        let mut forms = mnemonic.forms(shape);
        let Some(narrowest) = forms.clone().next() else { return Err(no_such_mode(mnemonic, operand)) };
        let flow = mnemonic.effects().flow;
        let number = term.value.number();
        let mut instruction = Instruction::new(narrowest, term.value, author);
        match narrowest.shape {
            Shape::Immediate if mnemonic.immediate_axis().is_some() => return Ok(instruction),
            Shape::Immediate => return check_fit(&instruction, node).map(|()| instruction),
            Shape::Relative if prefix == 0 => return Ok(instruction),
            Shape::Plain | Shape::PlainX | Shape::PlainY
                if flow == Flow::Next && term.is_code && term.value.offset == 0 =>
            {
                return Err(broken(
                    "K816-E0115",
                    node.span(),
                    format!("`{}` names code, and this uses it as data", node.show()),
                )
                .help("write `#` before it for its address; to reach its bytes, put a label there"));
            }
            _ => {}
        }
        // A jump has only one size for its operand, or chooses by the number, so a var's prefix has nothing to choose.
        let is_stated = prefix != 0 || term.is_size_stated && flow == Flow::Next;
        let is_stack = matches!(shape, Shape::Stack | Shape::StackY);
        let size = match (prefix, term.address_size) {
            _ if is_stack && prefix == 0 => 1,
            (0, _) if flow != Flow::Next && !(term.is_size_stated && number.is_none()) => {
                number.map_or(2, address_size)
            }
            (0, 0) => number.map_or(2, address_size),
            (0, own) => own,
            (prefix, _) => prefix,
        };
        let Some(form) = forms
            .find(|form| form.size == size || form.size > size && !is_stated)
            .filter(|form| form.shape != Shape::Relative)
        else {
            let sizes =
                alternatives(mnemonic.forms(shape).map(|form| format!("`{}`", PREFIXES[usize::from(form.size)])));
            let help = match narrowest.size {
                _ if narrowest.shape == Shape::Relative => "a branch takes no prefix".to_owned(),
                _ if is_stack => "a stack offset runs from 0 to 255".to_owned(),
                1 if !matches!(shape, Shape::Plain | Shape::PlainX | Shape::PlainY) => {
                    "a pointer must be in the direct page: declare it `var dp`, or pin it below $100".to_owned()
                }
                _ => format!("it takes {sizes} here; write that before the operand if the address is reached that way"),
            };
            return Err(error(
                node.span(),
                format!("`{}` has no `{}` form", spell(mnemonic, shape), PREFIXES[usize::from(size)]),
            )
            .help(help));
        };
        if let Some(address) = number.filter(|address| !(0..1 << (8 * form.size)).contains(address)) {
            let help = match form.size {
                _ if is_stack => "a stack offset runs from 0 to 255",
                1 | 2 if address > 0 && address < 1 << 24 => {
                    "a sum keeps the address size of its name: write `abs` or `far` before the operand"
                }
                _ => "an address runs from 0 to $FFFFFF",
            };
            return Err(error(
                node.span(),
                format!("{} does not fit in an address of {} bits", hex(address), 8 * form.size),
            )
            .help(help));
        }
        instruction = Instruction::new(form, term.value, author);
        let pointer = match shape {
            Shape::Indirect | Shape::IndirectX | Shape::IndirectY if form.shape != Shape::Long => 2,
            Shape::Indirect | Shape::Long | Shape::LongY => 3,
            _ => 0,
        };
        match term.datum {
            _ if !term.is_place() => {}
            datum if pointer == 0 => instruction.datum = datum,
            datum if datum == 0 || datum == pointer || mnemonic.0 == *b"pei" && datum == 3 => {}
            datum => {
                let [has, wants] = [datum, pointer].map(|size| ["", "byte", "word", "far"][usize::from(size)]);
                return Err(broken(
                    "K816-E0172",
                    node.span(),
                    format!("this mode reads a `:{wants}` pointer, but the var is `:{has}`"),
                )
                .help(format!(
                    "`( )` reads two bytes and `[ ]` three; to override the var, write `:{wants}` after its name"
                )));
            }
        }
        Ok(instruction)
    }
}

fn spell(mnemonic: Mnemonic, shape: Shape) -> String {
    let (before, after) = shape.affixes();
    match shape {
        Shape::Implied => mnemonic.to_string(),
        Shape::Move => format!("{mnemonic} from,to"),
        Shape::Immediate | Shape::Stack | Shape::StackY => format!("{mnemonic} {before}n{after}"),
        _ => format!("{mnemonic} {before}m{after}"),
    }
}

#[cold]
pub fn no_such_mode(mnemonic: Mnemonic, operand: Operand) -> Box<Diagnostic> {
    let mut spellings: Vec<_> = mnemonic.shapes().map(|shape| format!("`{}`", spell(mnemonic, shape))).collect();
    spellings.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    spellings.dedup();
    error(operand.node.span(), format!("there is no `{}`", spell(mnemonic, operand.shape)))
        .help(format!("the 65816 has {}", alternatives(spellings)))
}

fn check_fit(instruction: &Instruction, node: Node) -> Fallible {
    match instruction.value.number() {
        Some(number) if !fits(number, instruction.size) => {
            Err(crate::widths::misfit(number, instruction.size, node.span()))
        }
        _ => Ok(()),
    }
}
