//! The width analysis. It finds the widths at every instruction of a section, turns switches into `rep` and `sep`,
//! sizes and checks the operands, and sums the section up for its callers.

mod flow;
mod transfers;

use wes_core::{Diagnostic, Span};

use self::flow::{Flows, State};
use crate::effects::{self, A, EVERYTHING, Flow, Set, WIDTHS};
use crate::ir::{Author, Axis, Instruction, Op, Operation, SectionId, Widths, fits};
use crate::isa::Shape;
use crate::resolve::expression::hex;
use crate::resolve::{Program, SectionKind, broken};

/// What a caller needs to know of a section.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// An axis that is not named stays as it was.
    pub exit: Widths,
    /// For an axis that `exit` does not name, the widths that some paths set. Each is its number of bytes, as a bit.
    pub partial_exit: [u8; 2],
    /// No path leaves the section, except by `rti`.
    pub never_returns: bool,
    /// It may leave the emulation flag changed.
    pub switches_mode: bool,
    /// The width flags that it or its callees depend on.
    pub reads: Set,
    /// The registers and flags that it or its callees are seen to change.
    pub writes: Set,
}

pub fn misfit(number: i32, size: u8, span: Span) -> Box<Diagnostic> {
    let help =
        if size == 1 { "take a byte with `&<` or `&>`, or widen the register" } else { "take the low word with `&&`" };
    broken("K816-E0103", span, format!("{} does not fit in an immediate of {} bits", hex(number), 8 * size)).help(help)
}

/// What some operations change, but for the registers that they both push and pull.
pub fn written_by(ops: &[Op]) -> Set {
    let mut written = 0;
    let mut pushed = 0;
    let mut pulled = 0;
    for instruction in ops.iter().filter_map(Op::instruction) {
        let effects = instruction.effects();
        match instruction.mnemonic.0 {
            [b'p', b'h', _] => pushed |= effects.reads,
            [b'p', b'l', b'p'] => pulled |= effects.changes,
            [b'p', b'l', _] => pulled |= effects.changes & !effects::STATUS,
            _ => {}
        }
        written |= effects.changes;
    }
    written & !(pushed & pulled) & !WIDTHS
}

impl Program<'_> {
    /// The section that an instruction calls or jumps to by name.
    pub fn callee(&self, instruction: &Instruction) -> Option<SectionId> {
        self.pools.section_named(instruction.target()?)
    }

    /// For a section that is not done yet, as in a recursion, only what its header says.
    pub fn summary(&self, section: Option<SectionId>) -> Summary {
        let unknown = Summary { reads: WIDTHS, ..Summary::default() };
        section
            .map(|id| &self.sections[id])
            .map_or(unknown, |section| section.summary.unwrap_or(Summary { exit: section.header.exit, ..unknown }))
    }

    /// The width flags that some operations depend on, and what their callees change.
    pub fn reach_of(&self, section: SectionId, ops: &[Op]) -> (Set, Set) {
        let mut reads = 0;
        let mut writes = 0;
        for instruction in ops.iter().filter_map(Op::instruction) {
            let effects = instruction.effects();
            let is_inside =
                || instruction.target().is_some_and(|target| self.pools.position_in(section, target).is_some());
            reads |= match effects.flow {
                Flow::Call | Flow::Jump | Flow::Branch if !is_inside() => {
                    let callee = self.summary(self.callee(instruction));
                    writes |= callee.writes;
                    callee.reads
                }
                Flow::Trap => WIDTHS,
                _ => effects.reads,
            };
        }
        (reads & WIDTHS, writes)
    }

    pub fn settle_widths(&mut self, id: SectionId) {
        let lowered = std::mem::take(&mut self.sections[id].ops);
        self.pools.index(&lowered);
        let flows = Flows::solve(self, id, &lowered);
        let mut ops = Vec::with_capacity(lowered.len() + 8);
        let mut carried = State::UNKNOWN;
        let mut clobbered = None;
        for (position, op) in lowered.iter().enumerate() {
            // Code that nothing reaches is sized by the text above it, and gets no switch.
            let reached = flows.before(position);
            let state = reached.unwrap_or(carried);
            let wanted = flows.switch_at(self, &lowered, position);
            if reached.is_some() {
                self.add_switch(state, wanted, op.span, &mut ops);
            }
            carried = flows.after(self, &lowered, position, state);
            match op.operation {
                Operation::Instruction(mut instruction) => {
                    instruction.widths = state.switched(wanted).widths();
                    if let Some(fault) = check(&mut instruction, op.span) {
                        self.report(fault);
                    }
                    clobbered = clobbered.and_then(|clobbered| self.check_clobbered(clobbered, &instruction, op.span));
                    if instruction.flow() == Flow::Call {
                        self.check_call(&instruction, &lowered, position);
                    } else if reached.is_some() {
                        self.check_jump(&instruction, op.span);
                    }
                    ops.push(Op { operation: Operation::Instruction(instruction), span: op.span });
                }
                Operation::Returned { callee, listed, written } => {
                    let is_checked = self.sections[callee].header.has_contract;
                    clobbered = is_checked.then(|| (callee, (written | self.summary(Some(callee)).writes) & !listed));
                }
                Operation::Expect(promised) if reached.is_some() => self.check_exit(promised, state, op.span),
                Operation::Label(_) => {
                    clobbered = None;
                    ops.push(op.clone());
                }
                Operation::Switch(_)
                | Operation::Enter(..)
                | Operation::Leave(..)
                | Operation::Expect(_)
                | Operation::Code => {}
                _ => ops.push(op.clone()),
            }
        }
        self.pools.index(&ops);
        let (reads, writes) = self.reach_of(id, &ops);
        let falls_out = flows.before(lowered.len()).is_some();
        let jumps_out = ops.iter().filter_map(Op::instruction).any(|jump| {
            let stays = jump.target().is_some_and(|target| self.pools.position_in(id, target).is_some());
            matches!(jump.flow(), Flow::Jump | Flow::Branch) && !stays
        });
        let (exit, partial_exit) = self.exit_widths(id, &flows.exits);
        self.sections[id].summary = Some(Summary {
            exit,
            partial_exit,
            never_returns: self.sections[id].is_code() && flows.exits.is_empty() && !falls_out && !jumps_out,
            switches_mode: ops
                .iter()
                .filter_map(Op::instruction)
                .any(|one| one.is(b"xce") || self.summary(self.callee(one)).switches_mode),
            reads: if falls_out || !self.sections[id].is_code() { WIDTHS } else { reads },
            writes: written_by(&ops) | writes,
        });
        self.sections[id].ops = ops;
    }

    fn add_switch(&mut self, state: State, wanted: Widths, span: Span, ops: &mut Vec<Op>) {
        for (axis, bytes) in wanted.named().filter(|&(axis, bytes)| state.widths().get(axis) != Some(bytes)) {
            if bytes == 2 && state.is_emulating() {
                let narrow = broken(
                    "K816-E0163",
                    span,
                    format!("this needs `{}`, but the CPU is in emulation mode", axis.spell(2)),
                );
                self.report(narrow.help("enter native mode first, with `c-` and `xce`"));
            }
            let switch = Instruction::of(
                if bytes == 2 { b"rep" } else { b"sep" },
                Shape::Immediate,
                i32::from(axis.mask()),
                Author::Compiler,
            );
            ops.push(Op { operation: Operation::Instruction(switch), span });
        }
    }

    /// Returns what still holds a callee's leavings after the instruction.
    fn check_clobbered(
        &mut self,
        (callee, set): (SectionId, Set),
        instruction: &Instruction,
        span: Span,
    ) -> Option<(SectionId, Set)> {
        let effects = instruction.effects();
        let read = if instruction.is(b"php") { 0 } else { effects.reads & set };
        if let Some(letter) =
            b"axyczvn".iter().find(|&&letter| effects::of_letter(letter) & read != 0).map(|&letter| char::from(letter))
        {
            let name = self.show(self.sections[callee].name);
            let warning = broken(
                "K816-W0123",
                span,
                format!("this reads `{letter}`, which `{name}` changes but does not list as an output"),
            );
            self.report(
                warning.help(format!("add `{letter}` after its `->`, or set it again after the call")).warning(),
            );
        }
        let settled = read | effects.changes | if (read | effects.changes) & A != 0 { A } else { 0 };
        (effects.flow == Flow::Next).then_some((callee, set & !settled & EVERYTHING))
    }

    fn check_exit(&mut self, promised: Widths, state: State, span: Span) {
        if let Some((axis, bytes)) = promised.named().find(|&(axis, bytes)| state.actual(axis) != Some(bytes)) {
            let found =
                state.actual(axis).map_or("an unknown width".into(), |other| format!("`{}`", axis.spell(other)));
            let message = format!("the header promises `-> {}`, but this leaves at {found}", axis.spell(bytes));
            self.report(
                broken("K816-E0120", span, message)
                    .help(format!("`->` switches nothing: write `{}` before this", axis.spell(bytes))),
            );
        }
    }

    /// Gives [`Summary::exit`] and [`Summary::partial_exit`].
    fn exit_widths(&mut self, id: SectionId, exits: &[flow::Exit]) -> (Widths, [u8; 2]) {
        let mut partial = [0; 2];
        let section = &self.sections[id];
        let mut widths = section.header.exit;
        let name = self.show(section.name);
        let is_called = self.pools.labels[section.label].arrivals > 0;
        let has_callers = section.kind == SectionKind::Func && (is_called || !section.is_entry_point);
        exits.iter().filter(|exit| exit.is_return).for_each(|exit| self.check_exit(widths, exit.state, exit.span));
        for axis in Axis::BOTH {
            if widths.get(axis).is_some() || exits.iter().all(|exit| !exit.state.is_changed(axis)) {
                continue;
            }
            let at = |bytes| exits.iter().find(|exit| exit.is_return && exit.state.widths().get(axis) == Some(bytes));
            let first = exits[0].state.actual(axis);
            if let (Some(narrow), Some(wide), true) = (at(1), at(2), has_callers) {
                let (earlier, later) =
                    if narrow.span.start < wide.span.start { (narrow, wide) } else { (wide, narrow) };
                let message = format!("`{name}` returns at both `{}` and `{}`", axis.spell(1), axis.spell(2));
                self.report(
                    broken("K816-E0120", later.span, message)
                        .label(earlier.span, "this return has the other width")
                        .help("its callers need one: switch before one of the returns"),
                );
            } else if first.is_some() && exits.iter().all(|exit| exit.state.actual(axis) == first) {
                widths.0[axis as usize] = first.unwrap_or(0);
            } else if has_callers && !exits.iter().any(|exit| exit.state.is_opaque(axis)) {
                partial[axis as usize] = exits.iter().fold(0, |all, exit| all | exit.state.possible_widths(axis));
                let warning = broken(
                    "K816-W0120",
                    exits[0].span,
                    format!(
                        "`{name}` changes the width of {} on some paths only, so its callers cannot count on it",
                        axis.registers()
                    ),
                );
                self.report(
                    warning
                        .help("state the width in its header and change it in a block, or switch before it returns")
                        .warning(),
                );
            }
        }
        (widths, partial)
    }
}

/// Sizes an immediate, and checks an instruction against the widths.
fn check(instruction: &mut Instruction, span: Span) -> Option<Box<Diagnostic>> {
    let widths = instruction.widths;
    let mnemonic = instruction.mnemonic;
    if let (Shape::Immediate, Some(axis)) = (instruction.shape, mnemonic.immediate_axis()) {
        let Some(size) = widths.get(axis) else {
            let unknown = broken(
                "K816-E0104",
                span,
                format!("the width of {} is unknown here, so this immediate has no size", axis.registers()),
            );
            return Some(unknown.help(format!(
                "state `{}` or `{}` in the section's header, at the top of the file or before this; paths that meet at two widths, `plp` and `xce` leave it unknown",
                axis.spell(1),
                axis.spell(2)
            )));
        };
        instruction.size = size;
        return instruction
            .value
            .number()
            .filter(|&number| !fits(number, size))
            .map(|number| misfit(number, size, span));
    }
    match &mnemonic.0 {
        b"tax" | b"tay" | b"txa" | b"tya" if widths.named().count() == 2 && widths.0[0] != widths.0[1] => Some(
            broken(
                "K816-E0171",
                span,
                format!("`{mnemonic}` copies between registers of different widths, at `{widths}`"),
            )
            .help("give both the same width first, as in `@a16 @i16 { }`"),
        ),
        b"inc" | b"dec" | b"stz" | b"asl" | b"lsr" | b"rol" | b"ror" => None,
        _ if instruction.datum == 0 || instruction.flow() != Flow::Next => None,
        _ => {
            let axis = if mnemonic.effects().reads & Axis::M.mask() != 0 { Axis::M } else { Axis::X };
            let message = match (instruction.datum, widths.get(axis)) {
                (3, _) => "a `:far` datum has 24 bits, and fits no register".to_owned(),
                (datum, Some(bytes)) if datum != bytes => {
                    format!("this datum has {} bits, but `{mnemonic}` works at `{}`", 8 * datum, axis.spell(bytes))
                }
                _ => return None,
            };
            Some(
                broken("K816-E0140", span, message)
                    .help("switch the width, or take a view such as `name:byte` or `(name+1):word`"),
            )
        }
    }
}
