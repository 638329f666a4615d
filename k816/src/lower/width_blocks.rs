//! Width statements such as `@a16`, and width blocks such as `@a16 { }`, which switch back on every way out.

use hashbrown::HashMap;
use wes_core::{Fallible, Span};

use super::{Lowering, closing_brace};
use crate::effects::Flow;
use crate::ir::{Author, Instruction, LabelId, Operation, Reach, Value, Widths};
use crate::resolve::widths_from;
use crate::syntax::Node;

/// Where a jump out of a width block goes first, to switch back.
struct ExitPad {
    label: LabelId,
    /// To the jump's own target.
    onward: Instruction,
    span: Span,
}

impl<'a> Lowering<'_, 'a> {
    /// A run of widths, with any block or loop after it. `announced` is what the run before it said.
    pub(super) fn switch(&mut self, node: Node<'a>, announced: Widths) -> Fallible {
        let list = node.first();
        let body = list.next();
        let is_block = body.exists() && !body.next().exists();
        let starts_line = |token: usize| list.tree.tokens[token].starts_line;
        // Only the widths on the last line of the run belong to a block. The others are statements.
        let statements_end = if is_block {
            list.tokens().rfind(|&token| starts_line(token)).unwrap_or(list.tokens().start)
        } else {
            list.tokens().end
        };
        let mut pending = Widths::default();
        let mut all = announced;
        for token in list.tokens().start..statements_end {
            let width = Widths::of_token(list.tree.token_text(token));
            let repeats_axis = width.named().any(|(axis, _)| pending.get(axis).is_some());
            if starts_line(token) || repeats_axis {
                self.add(Operation::Switch(std::mem::take(&mut pending)));
                self.span = list.token_span(token);
            }
            pending = width.or(pending);
            all = width.or(all);
        }
        self.add(Operation::Switch(pending));
        if is_block {
            self.width_block(widths_from(list, statements_end)?, body);
        } else if body.exists() {
            self.loop_statement(body);
        } else {
            self.announced = all;
        }
        Ok(())
    }

    fn width_block(&mut self, widths: Widths, body: Node<'a>) {
        let number = self.program.sections[self.section].blocks;
        self.program.sections[self.section].blocks += 1;
        let start = self.ops.len();
        self.add(Operation::Enter(number, widths));
        self.block(body);
        let pads = self.divert_exits(start);
        self.span = closing_brace(body);
        self.add(Operation::Leave(number, widths));
        if pads.is_empty() {
            return;
        }
        let over = self.new_label();
        self.add_jump(over);
        for pad in pads {
            self.span = pad.span;
            self.place(pad.label);
            self.add(Operation::Leave(number, widths));
            self.add_instruction(pad.onward);
        }
        self.span = closing_brace(body);
        self.place(over);
    }

    /// Sends each branch and jump that leaves the operations from `start` on to a pad, one for each target.
    fn divert_exits(&mut self, start: usize) -> Vec<ExitPad> {
        let mut pads = Vec::new();
        let mut by_target = HashMap::new();
        let pools = &mut self.program.pools;
        for op in &mut self.ops[start..] {
            let span = op.span;
            let Some(exit) = op.instruction_mut() else { continue };
            if exit.target().is_none() || exit.flow() == Flow::Call {
                continue;
            }
            let position = pools.position_in(self.section, Value { offset: 0, ..exit.value });
            if position.is_some_and(|position| position >= start) {
                continue;
            }
            let reach = if exit.is(b"jml") { Reach::Far } else { exit.reach };
            let pad = *by_target.entry((exit.value, reach)).or_insert_with(|| {
                let label = pools.new_label(self.section);
                pads.push(ExitPad { label, onward: Instruction::jump(reach, exit.value, Author::Compiler), span });
                label
            });
            exit.value = pad.into();
            exit.reach = Reach::Near;
        }
        pads
    }
}
