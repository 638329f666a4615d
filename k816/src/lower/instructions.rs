//! The statements that are one instruction or a fixed few: native ones, and those written with operators.

use wes_core::{Diagnostic, Fallible, error};

use super::Lowering;
use super::forms::{self, no_such_mode};
use super::operand::{Context, Operand};
use crate::ir::{Author, Formula, Instruction, Op, Value, fits};
use crate::isa::{Addressing, Mnemonic};
use crate::resolve::expression::{Root, Term};
use crate::resolve::{ROOT, already_reported, violation};
use crate::sizes::{BYTE, FAR, UNSTATED};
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
    let is_new = match (&instruction.mnemonic.0, instruction.addressing) {
        (b"inc" | b"dec", addressing) => addressing == Addressing::Implied,
        (b"bit", addressing) => addressing != Addressing::Plain,
        (b"stz" | b"txy" | b"tyx" | b"tcs" | b"tsc" | b"tcd" | b"tdc" | b"xba", _) => true,
        (b"phx" | b"phy" | b"phb" | b"phd" | b"plx" | b"ply" | b"plb" | b"pld", _) => true,
        (_, addressing) => matches!(addressing, Addressing::Indirect | Addressing::Stack | Addressing::StackY),
    };
    !is_new && instruction.size < FAR
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackAction {
    Push,
    Pull,
}

/// Whether a number has no more digits than one byte takes, as `$12` has and `$0012` has not.
fn is_written_as_byte(number: Node) -> bool {
    let has_few_digits = match number.text() {
        [b'$', digits @ ..] | [b'0', b'x' | b'X', digits @ ..] => digits.len() <= 2,
        [b'%', digits @ ..] | [b'0', b'b' | b'B', digits @ ..] => digits.len() <= 8,
        _ => false,
    };
    has_few_digits && number.tokens().len() == 1
}

/// The error for an assignment that no one instruction does.
fn needs_register(target: Node, source: Node, message: impl Into<String>) -> Box<Diagnostic> {
    error(target.span().to(source.span()), message)
        .help("the compiler never picks a register: go through one, as in `m = a = value`")
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn add_with_operand(&mut self, mnemonic: &[u8; 3], operand: Operand) -> Fallible {
        let instruction = forms::instruction(Mnemonic(*mnemonic), operand, Author::User)?;
        self.add_instruction(instruction);
        Ok(())
    }

    pub(super) fn repeated(&mut self, instruction: Instruction, count: Node<'a>) -> Fallible {
        let copies = if count.exists() { self.copies(count, 0)? } else { 1 };
        for _ in 0..copies {
            self.add_instruction(instruction);
        }
        Ok(())
    }

    pub(super) fn native(&mut self, node: Node<'a>) -> Fallible {
        let mnemonic = Mnemonic::find(node.word()).ok_or_else(already_reported)?;
        let mut rest = node.first().next();
        if let Some(register) = rest.take(Rule::register)
            && (register.register() != "a" || mnemonic.forms(Addressing::Implied).next().is_none())
        {
            return Err(error(register.span(), format!("`{mnemonic}` cannot take the register `{}`", register.show()))
                .help(
                    "only shifts, rotates, `inc` and `dec` take `a`; copy a register with a statement such as `a = x`",
                ));
        }
        if !rest.exists() || rest.is(Rule::count) {
            let nothing = Operand { node, addressing: Addressing::Implied, term: Term::default(), prefix: UNSTATED };
            let form = mnemonic.forms(Addressing::Implied).next().ok_or_else(|| no_such_mode(mnemonic, nothing))?;
            return self.repeated(Instruction::new(form, 0.into(), Author::User), rest.first());
        }
        if let Some(form) = mnemonic.forms(Addressing::Move).next()
            && rest.next().exists()
        {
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
            if takes_only_values { self.written_operand(rest)?.operand } else { self.operand(rest, Context::Native)? };
        match operand.addressing {
            Addressing::Plain if takes_only_values => operand.addressing = Addressing::Immediate,
            Addressing::Plain if mnemonic.forms(Addressing::Relative).next().is_some() => {
                operand.addressing = Addressing::Relative
            }
            _ => {}
        }
        let instruction = forms::instruction(mnemonic, operand, Author::User)?;
        self.add_instruction(instruction);
        Ok(())
    }

    fn bank(&mut self, node: Node<'a>) -> Fallible<Value> {
        let Operand { addressing, term, .. } = self.written_operand(node)?.operand;
        let is_address = term.is_place() && term.address_size != UNSTATED;
        let is_out_of_range = term.value.number().is_some_and(|bank| u8::try_from(bank).is_err());
        if is_address || is_out_of_range || !matches!(addressing, Addressing::Plain | Addressing::Immediate) {
            return Err(violation("K816-E0103", node.span(), "a block move takes two bank numbers, from 0 to 255")
                .help("the bank of an address is `NAME >> 16`"));
        }
        Ok(term.value)
    }

    /// A statement that is written with operators, such as `a = m`, `a+m` or `x++`.
    pub(super) fn simple(&mut self, node: Node<'a>) -> Fallible {
        let left = node.first();
        let right = node.first().next();
        let first = self.ops.len();
        match right.rule() {
            Rule::step => self.step(left, right)?,
            Rule::action => self.action(left, right)?,
            Rule::k65_stack if right.letter() == b'!' => self.stack(left, StackAction::Push)?,
            Rule::k65_stack => self.stack(left, StackAction::Pull)?,
            _ => self.chain(node)?,
        }
        if self.program.settings.strict_k65 && node.unit() == ROOT {
            let mut made = self.ops[first..].iter().filter_map(Op::instruction);
            if let Some(new) = made.find(|instruction| !is_in_k65(instruction)) {
                return Err(not_in_k65(node.span(), &format!("this form of `{}`", new.mnemonic)));
            }
        }
        Ok(())
    }

    fn step(&mut self, subject: Node<'a>, step: Node) -> Fallible {
        // Memory has no register's name.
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
        if action.text() == b"~" {
            if !matches!((register.register(), other.register()), ("a", "b") | ("b", "a")) {
                return Err(error(self.span, "`~` only swaps the two bytes of the accumulator").help("write `a~b`"));
            }
            self.add_implied(b"xba");
            return Ok(());
        }
        if !other.register().is_empty() {
            return Err(error(other.span(), "the 65816 cannot combine or compare two registers")
                .help("store one in memory or push it first"));
        }
        let mnemonic = match (register.register(), action.text()) {
            (register, b"?") => by_register(register, COMPARES),
            ("a", b"+") => Some(b"adc"),
            ("a", b"-") => Some(b"sbc"),
            ("a", b"&") => Some(b"and"),
            ("a", b"|") => Some(b"ora"),
            ("a", b"^") => Some(b"eor"),
            ("a", b"&?") => Some(b"bit"),
            _ => None,
        };
        let mnemonic = mnemonic.ok_or_else(|| {
            error(self.span, format!("the 65816 has no instruction for `{}{}m`", register.show(), action.show())).help(
                "arithmetic and logic need `a`; `x` and `y` can be compared with `?` and stepped with `++` and `--`",
            )
        })?;
        let operand = self.operand(other, Context::Source)?;
        self.add_with_operand(mnemonic, operand)
    }

    /// `m = a = value`, which runs from the right.
    fn chain(&mut self, node: Node<'a>) -> Fallible {
        let first = node.first();
        let second = first.next();
        if !second.next().exists() {
            self.assign(first, second)?;
            return Ok(());
        }
        let links: Vec<_> = node.children().collect();
        let mut holder = links[links.len() - 1];
        for &target in links.iter().rev().skip(1) {
            holder = self.assign(target, holder)?;
        }
        Ok(())
    }

    /// Returns the register that has the value afterwards.
    fn assign(&mut self, target: Node<'a>, source: Node<'a>) -> Fallible<Node<'a>> {
        match (target.register(), source.register()) {
            ("", "") => self.store_zero(target, source)?,
            (to, "") => {
                let load = by_register(to, [b"lda", b"ldx", b"ldy"])
                    .ok_or_else(|| needs_register(target, source, format!("`{to}` cannot be loaded directly")))?;
                let operand = self.operand(source, Context::Source)?;
                self.add_with_operand(load, operand)?;
            }
            ("", from) => {
                let store = by_register(from, [b"sta", b"stx", b"sty"])
                    .ok_or_else(|| needs_register(target, source, format!("`{from}` cannot be stored directly")))?;
                let operand = self.operand(target, Context::Target)?;
                self.add_with_operand(store, operand)?;
                return Ok(source);
            }
            (to, from) => {
                let missing =
                    || needs_register(target, source, format!("the 65816 has no transfer from `{from}` to `{to}`"));
                self.add_implied(transfer(from, to).ok_or_else(missing)?);
            }
        }
        Ok(target)
    }

    /// `m = 0`, which is the one assignment with no register.
    fn store_zero(&mut self, target: Node<'a>, source: Node<'a>) -> Fallible {
        let place = self.operand(target, Context::Target)?;
        let value = self.operand(source, Context::Source)?;
        let is_zero = value.addressing == Addressing::Immediate && value.term.value.number() == Some(0);
        let is_in_chain = target.parent().children().count() > 2;
        if !is_zero || is_in_chain {
            return Err(needs_register(target, source, "memory can be set only from a register, or to 0"));
        }
        if target.descendants().any(|part| part.is(Rule::operator) && part.parent().is(Rule::sum)) {
            return Err(error(self.span, "`= 0` needs a var or a field, with no sum")
                .help(format!("write `stz {}`", target.show())));
        }
        self.add_with_operand(b"stz", place)
    }

    pub(super) fn flag_statement(&mut self, node: Node) -> Fallible {
        // The check of the dialect refuses these.
        if node.letter() == b'o' || node.child(Rule::k65_stack).is_some() {
            return Err(already_reported());
        }
        let mnemonic = match (node.letter(), node.last_word()) {
            (b'c', b"+") => b"sec",
            (b'c', b"-") => b"clc",
            (b'd', b"+") => b"sed",
            (b'd', b"-") => b"cld",
            (b'i', b"+") => b"sei",
            (b'i', b"-") => b"cli",
            (b'v', b"-") => b"clv",
            _ => {
                return Err(error(node.span(), format!("the 65816 has no instruction for `{}`", node.show()))
                    .help("there are c+ c- d+ d- i+ i- and v-; change another flag with `rep` or `sep`"));
            }
        };
        self.add_implied(mnemonic);
        Ok(())
    }

    pub(super) fn stack(&mut self, item: Node<'a>, action: StackAction) -> Fallible {
        let pushes = action == StackAction::Push;
        let (push, pull) = match item.register() {
            "a" => (b"pha", b"pla"),
            "x" => (b"phx", b"plx"),
            "y" => (b"phy", b"ply"),
            "p" => (b"php", b"plp"),
            "dbr" => (b"phb", b"plb"),
            "dpr" => (b"phd", b"pld"),
            _ if pushes && (item.is(Rule::pushed) || self.parameter_like_flag(item).is_some()) => {
                return self.push_value(item);
            }
            _ => {
                let verb = if pushes { "pushed" } else { "pulled" };
                return Err(error(item.span(), format!("`{}` cannot be {verb}", item.show()))
                    .help("the stack takes `a`, `x`, `y`, `p`, `dbr` and `dpr`; `push` also takes a value"));
            }
        };
        self.add_implied(if pushes { push } else { pull });
        Ok(())
    }

    /// A parameter may be called `n`, which the grammar takes for a flag in `push n`.
    fn parameter_like_flag(&self, node: Node) -> Option<Term> {
        if node.is(Rule::flag) { self.frame.scope.parameter(node.name()) } else { None }
    }

    fn push_value(&mut self, node: Node<'a>) -> Fallible {
        let mut expression = node.first();
        let has_hash = expression.take(Rule::hash).is_some();
        let term = match self.parameter_like_flag(node) {
            Some(term) => term,
            None => self.program.expression(expression, &mut self.frame.scope)?,
        };
        if term.is_place() && !has_hash {
            return Err(violation("K816-E0177", node.span(), "`push` takes a value, and this is a place").help(
                format!("write `push #{0}` for its address, or `a = {0}` and `push a` for what it holds", node.show()),
            ));
        }
        if term.datum == BYTE && !term.is_place() {
            return Err(violation(
                "K816-E0175",
                node.span(),
                "this is one byte, but pushing a value always pushes two",
            )
            .help(format!(
                "write `({}):word` if two are meant, or push it through an 8-bit register",
                expression.show()
            )));
        }
        if is_written_as_byte(expression) && term.root == Root::Literal && fits(term.value.offset, BYTE) {
            let warning = violation(
                "K816-W0174",
                node.span(),
                "this is written as one byte, but pushing a value always pushes two",
            );
            self.program.report(warning.help(format!("write `${:04X}` if two are meant", term.value.offset)).warning());
        }
        self.add_with_operand(b"pea", Operand { node, addressing: Addressing::Immediate, term, prefix: UNSTATED })
    }
}
