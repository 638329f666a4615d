//! The statements that are one instruction or a fixed few: native ones, and those written with operators.

use wes_core::{Fallible, error};

use super::Lowering;
use super::operand::{Context, Operand, no_such_mode};
use crate::ir::{Author, Formula, Instruction, fits};
use crate::isa::{Mnemonic, Shape};
use crate::resolve::expression::{Root, Term};
use crate::resolve::{ROOT, already_reported, broken};
use crate::syntax::dialect::not_in_k65;
use crate::syntax::{Node, Rule};

/// The instruction that copies one register to another.
fn transfer(from: &str, to: &str) -> Option<&'static [u8; 3]> {
    Some(match (from, to) {
        ("a", "x") => b"tax",
        ("a", "y") => b"tay",
        ("a", "s") => b"tcs",
        ("a", "dpr") => b"tcd",
        ("x", "a") => b"txa",
        ("x", "y") => b"txy",
        ("x", "s") => b"txs",
        ("y", "a") => b"tya",
        ("y", "x") => b"tyx",
        ("s", "a") => b"tsc",
        ("s", "x") => b"tsx",
        ("dpr", "a") => b"tdc",
        _ => return None,
    })
}

/// Picks among three mnemonics by a register that must be `a`, `x` or `y`.
pub fn by_register(register: &str, mnemonics: [&'static [u8; 3]; 3]) -> Option<&'static [u8; 3]> {
    ["a", "x", "y"].iter().position(|name| *name == register).map(|index| mnemonics[index])
}

pub const COMPARES: [&[u8; 3]; 3] = [b"cmp", b"cpx", b"cpy"];

/// Whether the 6502 has an instruction that a statement made.
fn is_in_k65(instruction: &Instruction) -> bool {
    let is_new = match (&instruction.mnemonic.0, instruction.shape) {
        (b"inc" | b"dec", shape) => shape == Shape::Implied,
        (b"bit", shape) => shape != Shape::Plain,
        (b"stz" | b"txy" | b"tyx" | b"tcs" | b"tsc" | b"tcd" | b"tdc" | b"xba", _) => true,
        (b"phx" | b"phy" | b"phb" | b"phd" | b"plx" | b"ply" | b"plb" | b"pld", _) => true,
        (_, shape) => matches!(shape, Shape::Indirect | Shape::Stack | Shape::StackY),
    };
    !is_new && instruction.size < 3
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn add_with_operand(&mut self, mnemonic: &[u8; 3], operand: Operand) -> Fallible {
        let instruction = self.instruction(Mnemonic(*mnemonic), operand, Author::User)?;
        self.add_instruction(instruction);
        Ok(())
    }

    pub(super) fn repeated(&mut self, instruction: Instruction, count: Node<'a>) -> Fallible {
        for _ in 0..if count.exists() { self.copies(count, 0)? } else { 1 } {
            self.add_instruction(instruction);
        }
        Ok(())
    }

    pub(super) fn native(&mut self, node: Node<'a>) -> Fallible {
        let mnemonic = Mnemonic::find(node.word()).ok_or_else(already_reported)?;
        let mut rest = node.first().next();
        if let Some(register) = rest.take(Rule::register)
            && (register.register() != "a" || mnemonic.forms(Shape::Implied).next().is_none())
        {
            return Err(error(register.span(), format!("`{mnemonic}` cannot take the register `{}`", register.show()))
                .help(
                    "only shifts, rotates, `inc` and `dec` take `a`; copy a register with a statement such as `a = x`",
                ));
        }
        if !rest.exists() || rest.is(Rule::count) {
            let nothing = Operand { node, shape: Shape::Implied, term: Term::default(), prefix: 0 };
            let form = mnemonic.forms(Shape::Implied).next().ok_or_else(|| no_such_mode(mnemonic, nothing))?;
            return self.repeated(Instruction::new(form, 0.into(), Author::User), rest.first());
        }
        if let (Some(form), true) = (mnemonic.forms(Shape::Move).next(), rest.next().exists()) {
            let banks = Formula::Pair(self.bank(rest)?, self.bank(rest.next())?);
            let value = self.program.formula(banks, node)?;
            self.add_instruction(Instruction::new(form, value, Author::User));
            return Ok(());
        }
        if rest.next().exists() {
            return Err(error(rest.next().span(), format!("`{mnemonic}` takes one operand"))
                .help("an index is `,x`, `,y` or `,s`"));
        }
        let takes_only_values = matches!(&mnemonic.0, b"brk" | b"cop" | b"wdm" | b"pea");
        let mut operand =
            if takes_only_values { self.written_operand(rest)?.0 } else { self.operand(rest, Context::Native)? };
        match operand.shape {
            Shape::Plain if takes_only_values => operand.shape = Shape::Immediate,
            Shape::Plain if mnemonic.forms(Shape::Relative).next().is_some() => operand.shape = Shape::Relative,
            _ => {}
        }
        let instruction = self.instruction(mnemonic, operand, Author::User)?;
        self.add_instruction(instruction);
        Ok(())
    }

    fn bank(&mut self, node: Node<'a>) -> Fallible<crate::ir::Value> {
        let (Operand { shape, term, .. }, _) = self.written_operand(node)?;
        let is_address = term.is_place() && term.address_size != 0;
        if is_address
            || !matches!(shape, Shape::Plain | Shape::Immediate)
            || term.value.number().is_some_and(|bank| !(0..256).contains(&bank))
        {
            return Err(broken("K816-E0103", node.span(), "a block move takes two bank numbers, from 0 to 255")
                .help("the bank of an address is `NAME >> 16`"));
        }
        Ok(term.value)
    }

    pub(super) fn simple(&mut self, node: Node<'a>) -> Fallible {
        let left = node.first();
        let right = node.first().next();
        let first = self.ops.len();
        match right.rule() {
            Rule::step => self.step(left, right)?,
            Rule::action => self.action(left, right)?,
            Rule::k65_stack => self.stack(left, right.letter() == b'!')?,
            _ => self.chain(node)?,
        }
        if self.program.settings.strict_k65
            && node.unit() == ROOT
            && let Some(new) =
                self.ops[first..].iter().filter_map(|op| op.instruction()).find(|instruction| !is_in_k65(instruction))
        {
            return Err(not_in_k65(node.span(), &format!("this form of `{}`", new.mnemonic)));
        }
        Ok(())
    }

    fn step(&mut self, subject: Node<'a>, step: Node) -> Fallible {
        let mnemonic = match (subject.register(), step.text()) {
            ("x", b"++") => b"inx",
            ("x", b"--") => b"dex",
            ("y", b"++") => b"iny",
            ("y", b"--") => b"dey",
            ("a" | "", b"++") => b"inc",
            ("a" | "", b"--") => b"dec",
            ("a" | "", b"<<") => b"asl",
            ("a" | "", b">>") => b"lsr",
            ("a" | "", b"<<<") => b"rol",
            ("a" | "", _) => b"ror",
            (register, _) => {
                return Err(error(self.span, format!("the 65816 has no instruction for `{register}{}`", step.show()))
                    .help("`a` and memory can be shifted; they, `x` and `y` can be stepped"));
            }
        };
        if subject.is(Rule::register) {
            self.add_implied(mnemonic);
            return Ok(());
        }
        let operand = self.operand(subject, Context::Target)?;
        self.add_with_operand(mnemonic, operand)
    }

    fn action(&mut self, register: Node, action: Node<'a>) -> Fallible {
        let other = action.next();
        let mnemonic = match (register.register(), action.text(), other.register()) {
            ("a", b"~", "b") | ("b", b"~", "a") => {
                self.add_implied(b"xba");
                return Ok(());
            }
            (_, b"~", _) => {
                return Err(error(self.span, "`~` only swaps the two bytes of the accumulator").help("write `a~b`"));
            }
            (_, _, "") => match (register.register(), action.text()) {
                (register, b"?") => by_register(register, COMPARES),
                ("a", b"+") => Some(b"adc"),
                ("a", b"-") => Some(b"sbc"),
                ("a", b"&") => Some(b"and"),
                ("a", b"|") => Some(b"ora"),
                ("a", b"^") => Some(b"eor"),
                ("a", b"&?") => Some(b"bit"),
                _ => None,
            },
            _ => {
                return Err(error(other.span(), "the 65816 cannot combine or compare two registers")
                    .help("store one in memory or push it first"));
            }
        };
        let mnemonic = mnemonic.ok_or_else(|| {
            error(self.span, format!("the 65816 has no instruction for `{}{}m`", register.show(), action.show())).help(
                "arithmetic and logic need `a`; `x` and `y` can be compared with `?` and stepped with `++` and `--`",
            )
        })?;
        let operand = self.operand(other, Context::Source)?;
        self.add_with_operand(mnemonic, operand)
    }

    fn chain(&mut self, node: Node<'a>) -> Fallible {
        let first = node.first();
        let second = node.first().next();
        if !second.next().exists() {
            return self.assign(first, second, true).map(drop);
        }
        let links: Vec<_> = node.children().collect();
        let mut holder = links[links.len() - 1];
        for &target in links.iter().rev().skip(1) {
            holder = self.assign(target, holder, false)?;
        }
        Ok(())
    }

    /// Returns the register that has the value afterwards.
    fn assign(&mut self, target: Node<'a>, source: Node<'a>, is_whole_statement: bool) -> Fallible<Node<'a>> {
        let to = target.register();
        let from = source.register();
        let through_a = |what: String| {
            error(target.span().to(source.span()), what)
                .help("the compiler never picks a register: go through one, as in `m = a = value`")
        };
        if !to.is_empty() && !from.is_empty() {
            self.add_implied(
                transfer(from, to)
                    .ok_or_else(|| through_a(format!("the 65816 has no transfer from `{from}` to `{to}`")))?,
            );
        } else if !to.is_empty() {
            let load = by_register(to, [b"lda", b"ldx", b"ldy"])
                .ok_or_else(|| through_a(format!("`{to}` cannot be loaded directly")))?;
            let operand = self.operand(source, Context::Source)?;
            self.add_with_operand(load, operand)?;
        } else if !from.is_empty() {
            let store = by_register(from, [b"sta", b"stx", b"sty"])
                .ok_or_else(|| through_a(format!("`{from}` cannot be stored directly")))?;
            let operand = self.operand(target, Context::Target)?;
            self.add_with_operand(store, operand)?;
            return Ok(source);
        } else {
            let place = self.operand(target, Context::Target)?;
            let value = self.operand(source, Context::Source)?;
            if !is_whole_statement || value.shape != Shape::Immediate || value.term.value.number() != Some(0) {
                return Err(through_a("memory can be set only from a register, or to 0".into()));
            }
            if target.descendants().any(|part| part.is(Rule::operator) && part.parent().is(Rule::sum)) {
                return Err(error(self.span, "`= 0` needs a var or a field, with no sum")
                    .help(format!("write `stz {}`", target.show())));
            }
            self.add_with_operand(b"stz", place)?;
        }
        Ok(target)
    }

    pub(super) fn flag_statement(&mut self, node: Node) -> Fallible {
        self.add_implied(match (node.letter(), node.last_word() == b"+") {
            _ if node.letter() == b'o' || node.child(Rule::k65_stack).is_some() => return Err(already_reported()),
            (b'c', true) => b"sec",
            (b'c', false) => b"clc",
            (b'd', true) => b"sed",
            (b'd', false) => b"cld",
            (b'i', true) => b"sei",
            (b'i', false) => b"cli",
            (b'v', false) => b"clv",
            _ => {
                return Err(error(node.span(), format!("the 65816 has no instruction for `{}`", node.show()))
                    .help("there are c+ c- d+ d- i+ i- and v-; change another flag with `rep` or `sep`"));
            }
        });
        Ok(())
    }

    pub(super) fn stack(&mut self, item: Node<'a>, pushes: bool) -> Fallible {
        let pair = match item.register() {
            "a" => [b"pla", b"pha"],
            "x" => [b"plx", b"phx"],
            "y" => [b"ply", b"phy"],
            "p" => [b"plp", b"php"],
            "dbr" => [b"plb", b"phb"],
            "dpr" => [b"pld", b"phd"],
            _ if pushes
                && (item.is(Rule::pushed)
                    || item.is(Rule::flag) && self.frame.scope.parameter(item.name()).is_some()) =>
            {
                return self.push_value(item);
            }
            _ => {
                return Err(error(
                    item.span(),
                    format!("`{}` cannot be {}", item.show(), if pushes { "pushed" } else { "pulled" }),
                )
                .help("the stack takes `a`, `x`, `y`, `p`, `dbr` and `dpr`; `push` also takes a value"));
            }
        };
        self.add_implied(pair[usize::from(pushes)]);
        Ok(())
    }

    fn push_value(&mut self, node: Node<'a>) -> Fallible {
        let mut expression = node.first();
        let has_hash = expression.take(Rule::hash).is_some();
        let term = match self.frame.scope.parameter(node.name()).filter(|_| node.is(Rule::flag)) {
            Some(term) => term,
            None => self.program.expression(expression, &mut self.frame.scope)?,
        };
        if term.is_place() && !has_hash {
            return Err(broken("K816-E0177", node.span(), "`push` takes a value, and this is a place").help(format!(
                "write `push #{0}` for its address, or `a = {0}` and `push a` for what it holds",
                node.show()
            )));
        }
        if term.datum == 1 && !term.is_place() {
            return Err(broken("K816-E0175", node.span(), "this is one byte, but pushing a value always pushes two")
                .help(format!(
                    "write `({}):word` if two are meant, or push it through an 8-bit register",
                    expression.show()
                )));
        }
        let is_written_as_byte = match expression.text() {
            [b'$', digits @ ..] | [b'0', b'x' | b'X', digits @ ..] => digits.len() <= 2,
            [b'%', digits @ ..] | [b'0', b'b' | b'B', digits @ ..] => digits.len() <= 8,
            _ => false,
        };
        if is_written_as_byte
            && term.root == Root::Literal
            && expression.tokens().len() == 1
            && fits(term.value.offset, 1)
        {
            let warning =
                broken("K816-W0174", node.span(), "this is written as one byte, but pushing a value always pushes two");
            self.program.report(warning.help(format!("write `${:04X}` if two are meant", term.value.offset)).warning());
        }
        self.add_with_operand(b"pea", Operand { node, shape: Shape::Immediate, term, prefix: 0 })
    }
}
