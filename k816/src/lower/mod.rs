//! Lowering: from the statements and entries of a section to its operations. Widths are not known yet.

mod calls;
mod control;
mod data;
mod instructions;
mod operand;

use wes_core::{Fallible, Span, error};

use crate::effects::Flow;
use crate::ir::{Author, Base, Instruction, LabelId, Op, Operation, SectionId, Value, Widths};
use crate::isa::Shape;
use crate::resolve::expression::Scope;
use crate::resolve::{Meaning, Program, SectionKind, already_reported};
use crate::syntax::{Node, Rule, errors};

/// Where `repeat`, `continue` and `break` go.
#[derive(Clone, Copy)]
struct Loop {
    top: LabelId,
    test: LabelId,
    end: LabelId,
}

/// What each copy of an inline has of its own.
#[derive(Default)]
struct Frame<'a> {
    scope: Scope<'a>,
    innermost_loop: Option<Loop>,
    /// The `unroll` or `repeat` that the statement is in.
    repetition: Option<Node<'a>>,
}

struct Lowering<'p, 'a> {
    program: &'p mut Program<'a>,
    section: SectionId,
    ops: Vec<Op>,
    frame: Frame<'a>,
    /// The inlines that are being copied.
    inlines: Vec<SectionId>,
    /// Of the statement at hand.
    span: Span,
    /// What the width statements directly before this one said.
    announced: Widths,
}

impl<'a> Program<'a> {
    pub fn lower(&mut self, section: SectionId) {
        if !std::mem::replace(&mut self.sections[section].is_lowered, true) && self.sections[section].ops.is_empty() {
            let ops = Lowering::run(self, section);
            self.note_uses(&ops);
            if ops.iter().filter_map(Op::instruction).any(|instruction| instruction.is(b"rti"))
                && self.sections[section].is_code()
            {
                self.make_entry_point(section);
            }
            self.sections[section].ops = ops;
        }
    }

    /// Records in each label how the operations use it.
    fn note_uses(&mut self, ops: &[Op]) {
        let mut taken = Vec::new();
        for op in ops {
            let value = match op.operation {
                Operation::Instruction(Instruction { value, .. }) | Operation::Datum(value, _) => value,
                _ => continue,
            };
            let target = op.instruction().and_then(Instruction::target);
            if let Some(label) = target.and_then(Value::label) {
                let label = &mut self.pools.labels[label];
                label.arrivals += 1;
                label.is_taken |= op.instruction().is_some_and(|call| call.flow() == Flow::Call);
                continue;
            }
            self.pools.each_label(value, &mut |label| taken.push(label));
            let counted = match op.instruction().map(|instruction| (instruction.shape, instruction.is(b"per"))) {
                Some((Shape::PlainX | Shape::PlainY, _)) => u32::MAX,
                // An operand has at most two bytes after its first.
                Some((Shape::Plain | Shape::Indirect | Shape::IndirectY | Shape::Long | Shape::LongY, _)) => {
                    value.offset.max(0) as u32 + 2
                }
                _ => value.offset.max(0) as u32,
            };
            if let Base::Label(label) = value.base {
                let patched = &mut self.pools.labels[label].patched_bytes;
                *patched = counted.max(*patched);
            }
        }
        taken.into_iter().for_each(|label| self.pools.labels[label].is_taken = true);
    }
}

impl<'p, 'a> Lowering<'p, 'a> {
    fn run(program: &'p mut Program<'a>, id: SectionId) -> Vec<Op> {
        let node = program.sections[id].node;
        let kind = program.sections[id].kind;
        let span = node.child(Rule::declared).map_or(node.head(), Node::span);
        let ops = Vec::with_capacity((node.end() - node.index) as usize / 3);
        let mut lowering = Lowering {
            program,
            section: id,
            ops,
            frame: Frame::default(),
            inlines: Vec::new(),
            span,
            announced: Widths::default(),
        };
        let lowered = match kind {
            SectionKind::Data => lowering.data(node),
            SectionKind::Func | SectionKind::Naked => lowering.code(node),
            _ => Ok(()),
        };
        lowering.program.check(lowered);
        lowering.ops
    }

    fn code(&mut self, node: Node<'a>) -> Fallible {
        let body = node.child(Rule::block).ok_or_else(already_reported)?;
        let head = self.span;
        self.frame.scope.section = Some(self.section);
        let mut first = body.first();
        while first.exists()
            && (matches!(first.rule(), Rule::align | Rule::address) || !self.program.is_selected(first))
        {
            if self.program.is_selected(first) {
                self.span = first.span();
                let placed = self.placement(first);
                self.program.check(placed);
            }
            first = first.next();
        }
        self.span = head;
        self.place(self.program.sections[self.section].label);
        self.statements(first);
        self.check_locals();
        let is_solid = |op: &&Op| matches!(op.operation, Operation::Instruction(_) | Operation::Label(_));
        let has_return =
            self.ops.iter().rfind(is_solid).and_then(Op::instruction).is_some_and(|last| last.flow() == Flow::Return);
        if self.program.sections[self.section].kind == SectionKind::Func && !has_return {
            self.span = closing_brace(body);
            self.add_return(Author::Compiler);
        }
        Ok(())
    }

    fn add(&mut self, operation: Operation) {
        self.ops.push(Op { operation, span: self.span });
    }

    fn add_instruction(&mut self, instruction: Instruction) {
        self.add(Operation::Instruction(instruction));
    }

    fn add_implied(&mut self, mnemonic: &[u8; 3]) {
        self.add_instruction(Instruction::of(mnemonic, Shape::Implied, 0, Author::User));
    }

    fn add_return(&mut self, author: Author) {
        let mnemonic = if self.program.sections[self.section].header.is_far { b"rtl" } else { b"rts" };
        self.add_instruction(Instruction::of(mnemonic, Shape::Implied, 0, author));
    }

    fn new_label(&mut self) -> LabelId {
        self.program.pools.new_label(self.section)
    }

    fn place(&mut self, label: LabelId) {
        self.program.pools.labels[label].position = Some(self.ops.len() as u32);
        self.add(Operation::Label(label));
    }

    fn number(&mut self, node: Node<'a>) -> Fallible<i32> {
        self.program.number(node, &mut self.frame.scope)
    }

    /// A count of copies.
    fn copies(&mut self, node: Node<'a>, least: i32) -> Fallible<u32> {
        let count = self.number(node)?;
        if !(least..=65536).contains(&count) {
            return Err(
                error(node.span(), format!("the count is {count}")).help(format!("it must be from {least} to 65536"))
            );
        }
        self.program.expand(count as u32, node)?;
        Ok(count as u32)
    }

    /// Lowers the members of a list from `first` on.
    fn each(&mut self, first: Node<'a>, mut lower: impl FnMut(&mut Self, Node<'a>) -> Fallible) {
        let outer = self.span;
        let deeper = self.program.deeper(first.parent().head());
        if self.program.check(deeper).is_none() {
            return;
        }
        for node in first.onward() {
            if self.program.diagnostics.stopped() {
                break;
            }
            if self.program.is_selected(node) {
                self.span = node.span();
                let lowered = self.program.expand(1, node).and_then(|()| lower(self, node));
                if let Err(diagnostic) = lowered {
                    self.program.report(diagnostic);
                }
            }
        }
        self.program.shallower();
        self.span = outer;
    }

    fn statements(&mut self, first: Node<'a>) {
        self.announced = Widths::default();
        self.each(first, Self::statement);
        self.announced = Widths::default();
    }

    fn block(&mut self, block: Node<'a>) {
        self.statements(block.first());
    }

    fn statement(&mut self, node: Node<'a>) -> Fallible {
        let announced = std::mem::take(&mut self.announced);
        match node.rule() {
            Rule::simple => self.simple(node)?,
            Rule::native => self.native(node)?,
            Rule::flag_statement => self.flag_statement(node)?,
            Rule::stack => node.children().try_for_each(|item| self.stack(item, node.word() == b"push"))?,
            Rule::nops => self.repeated(Instruction::of(b"nop", Shape::Implied, 0, Author::User), node.first())?,
            Rule::brk => self.add_instruction(Instruction::of(b"brk", Shape::Immediate, 0, Author::User)),
            Rule::returns if node.word() == b"return" => self.add_return(Author::User),
            Rule::returns => self.add_implied(b"rti"),
            Rule::label => {
                let label = self.label(node.first())?;
                self.program.pools.labels[label].entry = announced;
                self.announced = announced;
            }
            Rule::switch => self.switch(node, announced)?,
            Rule::call => self.call(node)?,
            Rule::goto | Rule::loop_jump => {
                let jump = self.jump(node)?;
                self.add_instruction(jump);
            }
            Rule::if_statement => self.if_statement(node),
            Rule::loop_statement | Rule::k65_loop => self.loop_statement(node.first()),
            Rule::when => self.when(node)?,
            Rule::unroll => self.unroll(node)?,
            Rule::nocross => self.in_one_page(|this| this.block_or_loop(node.first())),
            Rule::data => self.data_in_code(node)?,
            Rule::bracket => drop(self.program.evaluate(node, &self.frame.scope)?),
            Rule::align | Rule::address => return Err(data::misplaced(node)),
            _ => return Err(already_reported()),
        }
        Ok(())
    }

    /// Places the label that a `local` or `declared` node names.
    fn label(&mut self, name: Node<'a>) -> Fallible<LabelId> {
        let label = if name.is(Rule::local) {
            self.program.local(name, &mut self.frame.scope)?
        } else {
            match self.program.own(name.name(), name.unit()).map(|symbol| &self.program.symbols[symbol]) {
                Some(&crate::resolve::Symbol { meaning: Meaning::Label(label), node, .. })
                    if node.index == name.index =>
                {
                    label
                }
                _ => return Err(already_reported()),
            }
        };
        let earlier = self.program.pools.labels[label].position.filter(|_| name.is(Rule::local));
        let earlier = earlier.and_then(|position| self.ops.get(position as usize)).map(|op| op.span);
        self.place(label);
        if let Some(repetition) = self.frame.repetition {
            return Err(error(
                name.span(),
                format!("a label cannot be inside `{}`, which would define it again", repetition.word().escape_ascii()),
            )
            .help("use `if` and `loop`, or put the code in an inline, whose local labels are fresh in each copy"));
        }
        if let Some(earlier) = earlier {
            return Err(error(name.span(), format!("`{}` is defined twice", name.show()))
                .label(earlier, "this is the other definition")
                .help("rename one"));
        }
        Ok(label)
    }

    fn check_locals(&mut self) {
        let locals = std::mem::take(&mut self.frame.scope.locals);
        let (mut missing, mut placed): (Vec<_>, Vec<_>) =
            locals.into_values().partition(|(label, _)| self.program.pools.labels[*label].position.is_none());
        if missing.is_empty() || self.program.diagnostics.stopped() {
            return;
        }
        missing.sort_by_key(|(label, _)| *label);
        placed.sort_by_key(|(label, _)| *label);
        for (_, node) in missing.into_iter().take(wes_core::limits::MESSAGES) {
            let undefined = crate::resolve::broken(
                "K816-E0101",
                node.span(),
                format!("`{}` is not defined in this section", node.show()),
            );
            let similar = wes_core::text::nearest(node.text(), placed.iter().map(|(_, node)| node.text()));
            self.program.report(
                match errors::comment_hint(node).or_else(|| {
                    errors::directive(node.last_word(), node.span()).filter(|_| node.parent().is(Rule::callee))
                }) {
                    Some(hint) => hint,
                    None if node.tree.token_text(node.tokens().start.wrapping_sub(1)) == b"&" => {
                        errors::undocumented("a&.n", node.span())
                    }
                    None if similar.is_some() => undefined.suggest(similar),
                    None => undefined.help(
                        "a local label is known only in its own section or inline; for another's, use a global label",
                    ),
                },
            );
        }
    }

    fn in_one_page(&mut self, lower: impl FnOnce(&mut Self)) {
        let start = self.new_label();
        let end = self.new_label();
        self.add(Operation::Mark(start));
        lower(self);
        self.add(Operation::Mark(end));
        self.add(Operation::SamePage(start, end));
    }
}

fn closing_brace(block: Node) -> Span {
    let end = block.span().end;
    Span { start: end.saturating_sub(1), end }
}
