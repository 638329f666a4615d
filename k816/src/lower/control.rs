//! Conditions, jumps, loops and width blocks.

use hashbrown::HashMap;
use wes_core::{Fallible, Span, error};

use super::instructions::{COMPARES, by_register};
use super::operand::Context;
use super::{Loop, Lowering, closing_brace};
use crate::effects::Flow;
use crate::ir::{Author, Instruction, LabelId, Operation, Value, Widths};
use crate::isa::{Mnemonic, Shape};
use crate::resolve::{already_reported, broken, widths};
use crate::syntax::{Node, Rule};

#[derive(Clone, Copy)]
enum Condition {
    /// The branch that is taken when it holds.
    Flag(Mnemonic),
    Greater,
    LessOrEqual,
}

impl Condition {
    fn negated(self) -> Condition {
        match self {
            Condition::Flag(branch) => Condition::Flag(branch.opposite().unwrap_or(branch)),
            Condition::Greater => Condition::LessOrEqual,
            Condition::LessOrEqual => Condition::Greater,
        }
    }
}

fn jump_to(label: LabelId) -> Instruction {
    Instruction::of(b"jmp", Shape::Plain, label, Author::Compiler)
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
        let label = operand
            .term
            .value
            .label()
            .filter(|_| operand.shape == Shape::Plain)
            .map(|label| &self.program.pools.labels[label]);
        if let Some((label, owner)) = label.and_then(|label| Some((label, label.section?))) {
            let section = &self.program.sections[owner];
            if !label.is_head && owner != self.section && section.is_code() {
                return Err(broken("K816-E0129", target.span(), format!("`{}` is a label inside `{}`", target.show(), self.program.show(section.name)))
                    .help("`goto` reaches the labels of its own section and the start of another: split that section there, or use a native `jmp`"));
            }
            is_far |= label.is_head && section.header.is_far;
        }
        self.instruction(Mnemonic(if is_far { *b"jml" } else { *b"jmp" }), operand, Author::Goto)
    }

    fn condition(&mut self, node: Node) -> Fallible<Condition> {
        let text = node.text();
        let condition = match text {
            b">" | b"<=" => {
                let warning = broken("K816-W0157", node.span(), format!("`{}` takes two branches", node.show()));
                self.program.report(warning.help("compare with the next number up, and use `>=` or `<`").warning());
                return Ok(if text == b">" { Condition::Greater } else { Condition::LessOrEqual });
            }
            b"<" => b"bcc",
            b">=" => b"bcs",
            b"==" => b"beq",
            b"!=" => b"bne",
            b"<0" => b"bmi",
            b">=0" => b"bpl",
            b"<<=" => b"bvs",
            b">>=" => b"bvc",
            _ => match text.iter().find(|letter| letter.is_ascii_alphabetic()).map(u8::to_ascii_lowercase) {
                Some(b'c') => b"bcs",
                Some(b'z') => b"beq",
                Some(b'n') => b"bmi",
                Some(b'v') => b"bvs",
                _ if node.letter() == b'o' => return Err(already_reported()),
                _ => {
                    return Err(error(node.span(), "no branch tests this flag")
                        .help("the flags of a condition are `c`, `z`, `n` and `v`"));
                }
            },
        };
        let condition = Condition::Flag(Mnemonic(*condition));
        Ok(if matches!(text, [b'!', b'A'..=b'z'] | [_, b'-', b'?']) { condition.negated() } else { condition })
    }

    /// Runs a test's compare or step, and gives its condition.
    fn test(&mut self, node: Node<'a>) -> Fallible<Condition> {
        let mut rest = node.first();
        if !rest.is(Rule::condition) {
            let statement = std::mem::replace(&mut rest, node.first().next());
            let sign = statement.first().next();
            let is_step = sign.is(Rule::step) && matches!(sign.text(), b"++" | b"--");
            if !(is_step || sign.is(Rule::action) && sign.text().ends_with(b"?")) {
                return Err(broken(
                    "K816-E0179",
                    statement.span(),
                    "only a compare or a step may come before a condition",
                )
                .help("use `a?m`, `x?m`, `y?m`, `a&?m`, `++` or `--`; put any other statement on the line before"));
            }
            self.simple(statement)?;
            match rest.exists() {
                false if is_step => return Ok(Condition::Flag(Mnemonic(*b"bne"))),
                false => {
                    return Err(broken("K816-E0179", statement.span(), "a compare needs a condition after it")
                        .help("add one such as `==` or `<`, on the same line"));
                }
                true => {}
            }
        }
        self.condition(rest)
    }

    /// Goes where `jump` does if a condition holds.
    fn branch(&mut self, condition: Condition, jump: Instruction) {
        let branch = |mnemonic| Instruction {
            is_far: jump.is(b"jml"),
            ..Instruction::of(mnemonic, Shape::Relative, jump.value, jump.author)
        };
        match condition {
            _ if jump.target().is_none() => {
                let over = self.new_label();
                self.branch(condition.negated(), jump_to(over));
                self.add_instruction(jump);
                self.place(over);
            }
            Condition::Flag(mnemonic) => self.add_instruction(branch(&mnemonic.0)),
            Condition::LessOrEqual => {
                [b"bcc", b"beq"].into_iter().for_each(|mnemonic| self.add_instruction(branch(mnemonic)))
            }
            Condition::Greater => {
                let over = self.new_label();
                self.add_instruction(Instruction {
                    guards_next: true,
                    ..Instruction::of(b"beq", Shape::Relative, over, Author::Compiler)
                });
                self.add_instruction(branch(b"bcs"));
                self.place(over);
            }
        }
    }

    /// Goes where `jump` does if a chain of tests comes out as `outcome`.
    fn chain_of(
        &mut self,
        tests: impl Iterator<Item = Node<'a>>,
        is_all: bool,
        outcome: bool,
        jump: Instruction,
        run: impl Fn(&mut Self, Node<'a>) -> Fallible<Condition>,
    ) {
        let mut tests = tests.peekable();
        let mut over = None;
        let outer = self.span;
        while let Some(test) = tests.next() {
            self.span = test.span();
            let condition = run(self, test);
            let Some(condition) = self.program.check(condition) else { continue };
            // One false test decides `&`, and one true test `|`.
            let decisive = if tests.peek().is_some() { !is_all } else { outcome };
            let jump = if decisive == outcome { jump } else { jump_to(*over.get_or_insert_with(|| self.new_label())) };
            self.branch(if decisive { condition } else { condition.negated() }, jump);
        }
        over.into_iter().for_each(|over| self.place(over));
        self.span = outer;
    }

    fn tests(&mut self, node: Node<'a>, outcome: bool, jump: Instruction) {
        let joiner = node.child(Rule::joiner).map(Node::letter);
        if let Some(other) = node.all(Rule::joiner).find(|other| Some(other.letter()) != joiner) {
            let mixed = broken("K816-E0183", other.span(), "a chain of tests has `|` or `&`, never both");
            self.program.report(mixed.help("nest one `if` inside another"));
        }
        self.chain_of(node.all(Rule::test), joiner == Some(b'&'), outcome, jump, Self::test);
    }

    /// The body of one arm, which the tests have jumped over to `other` if it is not chosen.
    fn arm(&mut self, body: Node<'a>, other: LabelId, end: Option<LabelId>) {
        self.block(body);
        self.span = closing_brace(body);
        end.into_iter().for_each(|end| self.add_jump(end));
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
                self.tests(tests, false, jump_to(other));
                let end = rest.exists().then(|| *end.get_or_insert_with(|| self.new_label()));
                self.arm(body, other, end);
            } else {
                let jump = self.jump(body);
                self.program.check(jump).into_iter().for_each(|jump| self.tests(tests, true, jump));
            }
        }
        end.into_iter().for_each(|end| self.place(end));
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
            self.chain_of(arm.all(Rule::operand), false, false, jump_to(other), |this, value| {
                let operand = this.operand(value, Context::Source)?;
                this.add_with_operand(compare, operand).map(|()| Condition::Flag(Mnemonic(*b"beq")))
            });
            let end = arm.next().exists().then(|| *end.get_or_insert_with(|| self.new_label()));
            self.arm(arm.child(Rule::block).unwrap_or(arm.at(0)), other, end);
        }
        self.span = closing_brace(arms);
        end.into_iter().for_each(|end| self.place(end));
        Ok(())
    }

    pub(super) fn loop_statement(&mut self, body: Node<'a>) {
        let own = Loop { top: self.new_label(), test: self.new_label(), end: self.new_label() };
        let outer = self.frame.innermost_loop.replace(own);
        let outer_span = self.span;
        let tail = body.next();
        self.place(own.top);
        self.block(body);
        self.frame.innermost_loop = outer;
        self.span = tail.span();
        self.place(own.test);
        match tail.rule() {
            Rule::forever => self.add_jump(own.top),
            Rule::once => {}
            _ => self.tests(tail, true, jump_to(own.top)),
        }
        self.place(own.end);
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
        let outer = self.frame.repetition.replace(node);
        for copy in 0..count {
            if copy == 0 || !self.program.diagnostics.has_errors() {
                self.block(node.first().next());
            }
        }
        self.frame.repetition = outer;
        Ok(())
    }

    pub(super) fn switch(&mut self, node: Node<'a>, announced: Widths) -> Fallible {
        let list = node.first();
        let body = node.first().next();
        let is_block = body.exists() && !body.next().exists();
        // Widths on an earlier line than the brace's own are statements.
        let own = if is_block {
            list.tokens().rfind(|&token| list.tree.tokens[token].starts_line).unwrap_or(list.tokens().start)
        } else {
            list.tokens().end
        };
        let mut pending = Widths::default();
        let mut all = announced;
        for token in list.tokens().start..own {
            let one = Widths::of_token(list.tree.token_text(token));
            if list.tree.tokens[token].starts_line || one.named().any(|(axis, _)| pending.get(axis).is_some()) {
                self.add(Operation::Switch(std::mem::take(&mut pending)));
                self.span = list.token_span(token);
            }
            pending = one.or(pending);
            all = one.or(all);
        }
        self.add(Operation::Switch(pending));
        if is_block {
            self.width_block(widths(list, own)?, body);
        } else if body.exists() {
            self.loop_statement(body);
        } else {
            self.announced = all;
        }
        Ok(())
    }

    fn width_block(&mut self, widths: Widths, body: Node<'a>) {
        let number = self.program.sections[self.section].blocks;
        let start = self.ops.len();
        self.program.sections[self.section].blocks += 1;
        self.add(Operation::Enter(number, widths));
        self.block(body);
        let pads = self.divert_exits(start);
        self.span = closing_brace(body);
        self.add(Operation::Leave(number, widths));
        if !pads.is_empty() {
            let over = self.new_label();
            self.add_jump(over);
            for (pad, onward, span) in pads {
                self.span = span;
                self.place(pad);
                self.add(Operation::Leave(number, widths));
                self.add_instruction(onward);
            }
            self.span = closing_brace(body);
            self.place(over);
        }
    }

    /// Sends each branch and jump that leaves the operations from `start` on to a pad. Returns the pads with their jumps.
    fn divert_exits(&mut self, start: usize) -> Vec<(LabelId, Instruction, Span)> {
        let mut pads = Vec::new();
        let mut by_target = HashMap::new();
        let pools = &mut self.program.pools;
        let section = self.section;
        for op in &mut self.ops[start..] {
            let span = op.span;
            let Some(exit) = op.instruction_mut().filter(|exit| exit.target().is_some() && exit.flow() != Flow::Call)
            else {
                continue;
            };
            if pools.position_in(section, Value { offset: 0, ..exit.value }).is_some_and(|position| position >= start) {
                continue;
            }
            let is_far = exit.is_far || exit.is(b"jml");
            let pad = *by_target.entry((exit.value, is_far)).or_insert_with(|| {
                let onward =
                    Instruction::of(if is_far { b"jml" } else { b"jmp" }, Shape::Plain, exit.value, Author::Compiler);
                pads.push((pools.new_label(section), onward, span));
                pads[pads.len() - 1].0
            });
            exit.value = pad.into();
            exit.is_far = false;
        }
        pads
    }
}
