//! Lowering: from the statements and entries of a section to its operations. Widths are not known yet.

mod calls;
mod conditions;
mod control;
mod data;
mod forms;
mod instructions;
mod operand;
mod placement;
mod width_blocks;

use wes_core::{Diagnostic, Fallible, Span, error};

use self::instructions::StackAction;
use crate::effects::Flow;
use crate::ir::{Author, Base, Instruction, LabelId, Op, Operation, SectionId, Value, Widths};
use crate::isa::Addressing;
use crate::resolve::expression::Scope;
use crate::resolve::{Meaning, Program, SectionKind, already_reported, violation};
use crate::sizes::WORD;
use crate::syntax::{Node, Rule, errors};

/// The most copies that one count may ask for.
const MOST_COPIES: i32 = 65536;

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

/// The state of lowering one section.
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
    /// Makes the operations of a section, unless it has them.
    pub fn lower(&mut self, id: SectionId) {
        let section = &mut self.sections[id];
        // An allocated var gets its operations when it is declared.
        if section.is_lowered || !section.ops.is_empty() {
            return;
        }
        section.is_lowered = true;
        let ops = Lowering::run(self, id);
        for op in &ops {
            self.note_use(op);
        }
        let is_interrupt_handler = ops.iter().filter_map(Op::instruction).any(|instruction| instruction.is(b"rti"));
        if is_interrupt_handler && self.sections[id].is_code() {
            self.make_entry_point(id);
        }
        self.sections[id].ops = ops;
    }

    /// Records in each label how an operation uses it.
    fn note_use(&mut self, op: &Op) {
        let Some(value) = op.value() else { return };
        if let Some(instruction) = op.instruction()
            && let Some(label) = instruction.target().and_then(Value::label)
        {
            let label = &mut self.pools.labels[label];
            label.arrivals += 1;
            label.is_taken |= instruction.flow() == Flow::Call;
            return;
        }
        self.pools.mark_taken(value);
        if let Base::Label(label) = value.base {
            let label = &mut self.pools.labels[label];
            label.patched_bytes = label.patched_bytes.max(bytes_reached(op, value.offset));
        }
    }
}

impl<'p, 'a> Lowering<'p, 'a> {
    fn run(program: &'p mut Program<'a>, id: SectionId) -> Vec<Op> {
        let node = program.sections[id].node;
        let kind = program.sections[id].kind;
        let span = node.child(Rule::declared).map_or(node.head(), Node::span);
        // A typical statement has three nodes, and makes one operation.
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
        let first = self.leading_placement(body.first());
        self.span = head;
        self.place(self.program.sections[self.section].label);
        self.statements(first);
        self.check_locals();
        // A label after the last return can be reached, and needs another.
        let last = self.ops.iter().rfind(|op| matches!(op.operation, Operation::Instruction(_) | Operation::Label(_)));
        let has_return = last.and_then(Op::instruction).is_some_and(|last| last.flow() == Flow::Return);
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
        self.add_instruction(Instruction::of(mnemonic, Addressing::Implied, 0, Author::User));
    }

    fn add_return(&mut self, author: Author) {
        let mnemonic = if self.program.sections[self.section].header.is_far { b"rtl" } else { b"rts" };
        self.add_instruction(Instruction::of(mnemonic, Addressing::Implied, 0, author));
    }

    fn new_label(&mut self) -> LabelId {
        self.program.pools.new_label(self.section)
    }

    /// The label in `slot`, which gets one when it is first asked for.
    fn label_on_demand(&mut self, slot: &mut Option<LabelId>) -> LabelId {
        *slot.get_or_insert_with(|| self.new_label())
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
        if !(least..=MOST_COPIES).contains(&count) {
            return Err(error(node.span(), format!("the count is {count}"))
                .help(format!("it must be from {least} to {MOST_COPIES}")));
        }
        self.program.budget.expand(count as u32, node)?;
        Ok(count as u32)
    }

    /// Lowers the body of an `unroll` or `repeat` `count` times. An error in it is reported for one copy only.
    fn repeat(&mut self, repetition: Node<'a>, count: u32, mut lower: impl FnMut(&mut Self)) {
        let outer = self.frame.repetition.replace(repetition);
        for _ in 0..count {
            lower(self);
            if self.program.diagnostics.has_errors() {
                break;
            }
        }
        self.frame.repetition = outer;
    }

    /// Lowers the members of a list from `first` on.
    fn each(&mut self, first: Node<'a>, mut lower: impl FnMut(&mut Self, Node<'a>) -> Fallible) {
        let outer = self.span;
        if let Err(too_deep) = self.program.budget.enter(first.parent().head()) {
            return self.program.report(too_deep);
        }
        for node in first.onward() {
            if self.program.diagnostics.stopped() {
                break;
            }
            if self.program.is_selected(node) {
                self.span = node.span();
                let lowered = self.program.budget.expand(1, node).and_then(|()| lower(self, node));
                self.program.check(lowered);
            }
        }
        self.program.budget.leave();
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
            Rule::stack => {
                let action = if node.word() == b"push" { StackAction::Push } else { StackAction::Pull };
                for item in node.children() {
                    self.stack(item, action)?;
                }
            }
            Rule::nops => self.repeated(Instruction::of(b"nop", Addressing::Implied, 0, Author::User), node.first())?,
            Rule::brk => self.add_instruction(Instruction::of(b"brk", Addressing::Immediate, 0, Author::User)),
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
            Rule::bracket => {
                self.program.evaluate(node, &self.frame.scope)?;
            }
            Rule::align | Rule::address => return Err(placement::misplaced(node)),
            _ => return Err(already_reported()),
        }
        Ok(())
    }

    /// Places the label that a `local` or `declared` node names.
    fn label(&mut self, name: Node<'a>) -> Fallible<LabelId> {
        let mut earlier = None;
        let label = if name.is(Rule::local) {
            let label = self.program.local(name, &mut self.frame.scope)?;
            if let Some(position) = self.program.pools.labels[label].position {
                earlier = self.ops.get(position as usize).map(|op| op.span);
            }
            label
        } else {
            self.global_label(name).ok_or_else(already_reported)?
        };
        self.place(label);
        if let Some(repetition) = self.frame.repetition {
            let keyword = repetition.word().escape_ascii();
            return Err(error(
                name.span(),
                format!("a label cannot be inside `{keyword}`, which would define it again"),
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

    /// The label that resolution made for a `declared` node. There is none if the name was taken.
    fn global_label(&self, name: Node) -> Option<LabelId> {
        let symbol = &self.program.symbols[self.program.defined_in(name.name(), name.unit())?];
        match symbol.meaning {
            Meaning::Label(label) if symbol.node.index == name.index => Some(label),
            _ => None,
        }
    }

    /// Ends the scope of the local labels, and reports those that were never placed.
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
            self.program.report(undefined_local(node, &placed));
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

/// How many bytes from a label on an operation may touch or count, if its operand is that label plus `offset`.
fn bytes_reached(op: &Op, offset: i32) -> u32 {
    let offset = offset.max(0) as u32;
    match op.instruction().map(|instruction| instruction.addressing) {
        Some(Addressing::PlainX | Addressing::PlainY) => u32::MAX,
        Some(
            Addressing::Plain | Addressing::Indirect | Addressing::IndirectY | Addressing::Long | Addressing::LongY,
        ) => offset + u32::from(WORD),
        _ => offset,
    }
}

/// The error for a local label that is named at `node` and never placed. `placed` has those that are.
fn undefined_local(node: Node, placed: &[(LabelId, Node)]) -> Box<Diagnostic> {
    if let Some(hint) = errors::comment_hint(node) {
        return hint;
    }
    if node.parent().is(Rule::callee)
        && let Some(hint) = errors::directive(node.last_word(), node.span())
    {
        return hint;
    }
    if node.tree.token_text(node.tokens().start.wrapping_sub(1)) == b"&" {
        return errors::undocumented("a&.n", node.span());
    }
    let undefined = violation("K816-E0101", node.span(), format!("`{}` is not defined in this section", node.show()));
    match wes_core::text::nearest(node.text(), placed.iter().map(|(_, node)| node.text())) {
        None => undefined
            .help("a local label is known only in its own section or inline; for another's, use a global label"),
        similar => undefined.suggest(similar),
    }
}
