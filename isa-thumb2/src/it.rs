//! IT blocks: which condition the next instruction must have, and the blocks that the assembler opens by itself.

use wes_core::{Assembler, Cycles, Expr, Fallible, Form, Location, Node, NodeId, SectionId, Span, error};

use crate::data::text;
use crate::instruction::{changeable, whole_fixup};
use crate::mnemonic::{ALWAYS, CONDITIONS, Spelling};
use crate::table::{CONDITIONAL, Features, Flow, IN_IT, MAIN, QUIET};

/// Whether a conditional instruction outside an IT block gets one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImplicitIt {
    #[default]
    Never,
    Always,
}

/// A block that the assembler opened, and may still lengthen.
#[derive(Clone, Copy)]
struct Implicit {
    /// Stands for the `it` instruction.
    node: NodeId,
    /// Its condition and mask.
    bits: u8,
    start: Location,
}

#[derive(Default)]
pub struct ItBlock {
    implicit_it: ImplicitIt,
    /// As the processor holds it: the next condition above the rest of the mask. 0 outside a block.
    state: u8,
    span: Span,
    section: SectionId,
    implicit: Option<Implicit>,
}

/// An instruction's place with respect to IT blocks.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub state: Features,
    has_followers: bool,
}

/// The state after one more instruction.
pub fn advance(state: u8) -> u8 {
    if state & 7 == 0 { 0 } else { state & 0xe0 | state << 1 & 0x1f }
}

/// Turns the mask for an even condition into that for the condition in `bits`, or back.
pub fn flip_mask(bits: u8) -> u8 {
    if bits & 0x10 == 0 { bits } else { bits ^ (0x1e << bits.trailing_zeros() & 0xf) as u8 }
}

impl ItBlock {
    pub fn new(implicit_it: ImplicitIt) -> Self {
        Self { implicit_it, ..Self::default() }
    }

    /// Starts the block of an `it` instruction as its row has it, and gives its true bits.
    pub fn open(&mut self, bits: u16, section: SectionId, span: Span) -> u16 {
        self.state = flip_mask(bits as u8);
        self.section = section;
        self.span = span;
        bits & 0xff00 | u16::from(self.state)
    }

    #[inline]
    pub fn close_implicit(&mut self) {
        self.implicit = None;
    }

    /// Uses up a place in the block for an instruction that is given by its bits.
    pub fn skip(&mut self) {
        self.state = advance(self.state);
        self.implicit = None;
    }

    #[inline]
    pub fn take_slot(
        &mut self,
        asm: &mut Assembler,
        spelling: Spelling,
        state: Features,
        span: Span,
    ) -> Fallible<Slot> {
        if self.state == 0 && spelling.condition == ALWAYS {
            self.implicit = None;
            return Ok(Slot::default());
        }
        let first = &spelling.entry().forms()[0];
        if self.state == 0 {
            return self.slot_outside(asm, spelling, first.condition_at.is_some(), state, span);
        }
        if asm.current_section() != self.section {
            self.state = 0;
            return Err(self.unfinished("its section is left").label(span, "this is in another section"));
        }
        let expected = self.state >> 4;
        self.state = advance(self.state);
        let name = text(spelling.entry().text);
        let suffix = CONDITIONS[usize::from(expected)];
        if first.unless & IN_IT != 0 && first.flow == Flow::It {
            return Err(
                error(span, "an IT block cannot start inside another").label(self.span, "this one is still open")
            );
        }
        if spelling.condition != expected && first.flow != Flow::Always {
            let (base, types) = name.split_at(name.find('.').unwrap_or(name.len()));
            return Err(error(span, format!("this instruction must have the condition `{suffix}`"))
                .label(self.span, "because of this")
                .help(format!("write `{base}{suffix}{types}`, or change the letters after `it`")));
        }
        Ok(Slot { state: IN_IT | QUIET, has_followers: self.state != 0 })
    }

    fn slot_outside(
        &mut self,
        asm: &mut Assembler,
        spelling: Spelling,
        is_branch: bool,
        state: Features,
        span: Span,
    ) -> Fallible<Slot> {
        let condition = spelling.condition;
        let suffix = CONDITIONS[usize::from(spelling.condition)];
        if is_branch {
            self.implicit = None;
            return Ok(Slot { state: CONDITIONAL, has_followers: false });
        }
        if state & MAIN == 0 {
            return Err(error(span, "on this core only `b` can have a condition")
                .help(format!("branch around the instruction with `b{}`", CONDITIONS[usize::from(condition ^ 1)])));
        }
        if self.implicit_it == ImplicitIt::Never {
            return Err(error(span, "a conditional instruction must be in an IT block")
                .help(format!("put `it {suffix}` before it"))
                .advise_flag("or assemble with {}", "--mimplicit-it", &["always"]));
        }
        let can_grow = |block: &Implicit| {
            block.bits & 1 == 0 && block.bits >> 5 == condition >> 1 && block.start.section == asm.current_section()
        };
        let block = match self.implicit.filter(can_grow) {
            Some(block) => {
                let end = 1 << block.bits.trailing_zeros();
                Implicit { bits: block.bits & !end | ((condition & 1) * end) | end >> 1, ..block }
            }
            None => {
                let start = asm.here();
                let (expr, node) = changeable(asm, Expr::number(0));
                let fixups = &[whole_fixup(asm, expr, 2, span)];
                asm.emit_form(Form { bytes: &[0; 2], fixups, cycles: Cycles::default() });
                Implicit { node, bits: condition << 4 | 8, start }
            }
        };
        asm.exprs.nodes[block.node] = Node::Alias(Expr::number(0xbf00 | i64::from(block.bits)));
        self.implicit = Some(block);
        Ok(Slot { state: IN_IT | QUIET, has_followers: false })
    }

    /// Checks the place of an instruction that writes to pc.
    #[inline]
    pub fn check_branch(&mut self, slot: Slot, span: Span) -> Fallible {
        self.implicit = None;
        if slot.has_followers {
            return Err(error(span, "an instruction that changes pc must be the last of its IT block")
                .label(self.span, "the block")
                .help("end the block here, and start another after this instruction"));
        }
        Ok(())
    }

    pub fn finish(&self, asm: &mut Assembler) {
        if self.state != 0 {
            asm.diagnostics.push(self.unfinished("the source ends"));
        }
    }

    /// Whatever a linker puts after an unfinished block would become conditional.
    fn unfinished(&self, event: &str) -> Box<wes_core::Diagnostic> {
        error(self.span, format!("{event} before this IT block ends"))
            .help("take letters off `it`, or add the missing instructions")
    }
}
