//! Jumps, `if`, `when` and loops.

use wes_core::{Fallible, error};

use super::conditions::{Condition, Joiner, JumpIf};
use super::instructions::{COMPARES, by_register};
use super::operand::Context;
use super::{Loop, Lowering, closing_brace, forms};
use crate::ir::{Author, Instruction, LabelId};
use crate::isa::{Addressing, Mnemonic};
use crate::resolve::violation;
use crate::syntax::{Node, Rule};

pub fn jump_to(label: LabelId) -> Instruction {
    Instruction::of(b"jmp", Addressing::Plain, label, Author::Compiler)
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn add_jump(&mut self, label: LabelId) {
        self.add_instruction(jump_to(label));
    }

    /// The instruction for a `goto`, `break`, `repeat` or `continue`.
    pub(super) fn jump(&mut self, node: Node<'a>) -> Fallible<Instruction> {
        if node.is(Rule::loop_jump) {
            let Some(Loop { top, test, end }) = self.frame.innermost_loop else {
                return Err(error(node.span(), format!("`{}` is outside any loop", node.show()))
                    .help("use `goto` or `return`; an inline cannot leave the loop that uses it"));
            };
            return Ok(jump_to(match node.word() {
                b"break" => end,
                b"repeat" => top,
                _ => test,
            }));
        }
        let mut target = node.first();
        let mut is_far = target.take(Rule::far).is_some();
        let operand = self.operand(target, Context::Native)?;
        let label = operand.term.value.label().map(|label| &self.program.pools.labels[label]);
        if operand.addressing == Addressing::Plain
            && let Some(label) = label
            && let Some(owner) = label.section
        {
            let section = &self.program.sections[owner];
            if !label.is_head && owner != self.section && section.is_code() {
                let message = format!("`{}` is a label inside `{}`", target.show(), self.program.show(section.name));
                let help = "`goto` reaches the labels of its own section and the start of another: \
                    split that section there, or use a native `jmp`";
                return Err(violation("K816-E0129", target.span(), message).help(help));
            }
            is_far |= label.is_head && section.header.is_far;
        }
        let mnemonic = if is_far { b"jml" } else { b"jmp" };
        forms::instruction(Mnemonic(*mnemonic), operand, Author::Goto)
    }

    /// Lowers the body of one arm. Its tests go to `other` if it is not chosen, and it goes to `end` if arms follow.
    fn arm(&mut self, body: Node<'a>, other: LabelId, end: Option<LabelId>) {
        self.block(body);
        self.span = closing_brace(body);
        if let Some(end) = end {
            self.add_jump(end);
        }
        self.place(other);
    }

    pub(super) fn if_statement(&mut self, node: Node<'a>) {
        let mut rest = node.first();
        let mut end = None;
        while rest.exists() {
            rest.take(Rule::if_word);
            if rest.is(Rule::block) {
                self.block(rest);
                self.span = closing_brace(rest);
                break;
            }
            let tests = rest;
            let body = rest.next();
            rest = body.next();
            if body.is(Rule::block) {
                let other = self.new_label();
                self.tests(tests, JumpIf::False, jump_to(other));
                let end = if rest.exists() { Some(self.label_on_demand(&mut end)) } else { None };
                self.arm(body, other, end);
            } else {
                let jump = self.jump(body);
                if let Some(jump) = self.program.check(jump) {
                    self.tests(tests, JumpIf::True, jump);
                }
            }
        }
        if let Some(end) = end {
            self.place(end);
        }
    }

    pub(super) fn when(&mut self, node: Node<'a>) -> Fallible {
        let register = node.first();
        let arms = node.first().next();
        let mut end = None;
        let compare = by_register(register.register(), COMPARES).ok_or_else(|| {
            error(register.span(), "only `a`, `x` and `y` can be compared").help("copy the value to one of them")
        })?;
        if !arms.first().exists() {
            return Err(error(arms.span(), "this `when` has no arms").help("write `VALUE { }` for each case"));
        }
        for arm in arms.children() {
            if arm.is(Rule::otherwise) {
                self.block(arm.first());
                if arm.next().exists() {
                    self.program.report(error(arm.head(), "`else` must be the last arm").help("move it to the end"));
                }
                continue;
            }
            let other = self.new_label();
            self.chain_of(arm.all(Rule::operand), Joiner::Or, JumpIf::False, jump_to(other), |this, value| {
                let operand = this.operand(value, Context::Source)?;
                this.add_with_operand(compare, operand)?;
                Ok(Condition::EQUAL)
            });
            let end = if arm.next().exists() { Some(self.label_on_demand(&mut end)) } else { None };
            self.arm(arm.child(Rule::block).unwrap_or(arm.absent()), other, end);
        }
        self.span = closing_brace(arms);
        if let Some(end) = end {
            self.place(end);
        }
        Ok(())
    }

    pub(super) fn loop_statement(&mut self, body: Node<'a>) {
        let labels = Loop { top: self.new_label(), test: self.new_label(), end: self.new_label() };
        let outer = self.frame.innermost_loop.replace(labels);
        let outer_span = self.span;
        let tail = body.next();
        self.place(labels.top);
        self.block(body);
        self.frame.innermost_loop = outer;
        self.span = tail.span();
        self.place(labels.test);
        match tail.rule() {
            Rule::forever => self.add_jump(labels.top),
            Rule::once => {}
            _ => self.tests(tail, JumpIf::True, jump_to(labels.top)),
        }
        self.place(labels.end);
        self.span = outer_span;
    }

    /// What follows `nocross`: a loop, or a block that K65's ending may make one.
    pub(super) fn block_or_loop(&mut self, node: Node<'a>) {
        match node.rule() {
            Rule::loop_statement => self.loop_statement(node.first()),
            _ if node.next().exists() => self.loop_statement(node),
            _ => self.block(node),
        }
    }

    pub(super) fn unroll(&mut self, node: Node<'a>) -> Fallible {
        let count = self.copies(node.first(), 1)?;
        self.repeat(node, count, |this| this.block(node.first().next()));
        Ok(())
    }
}
