//! `INSERT`, and the place at which something new follows an output section.

use wes_core::text::nearest;
use wes_core::{Fallible, Name, Span, error};

use super::script::traits::ALLOCATED;
use super::script::{Script, Side, Statement};
use crate::linker::Program;

/// A statement behind an output section, as far as it matters for [`end_of_output`].
pub enum Follower {
    /// One that has no inputs counts as in memory.
    Output {
        is_in_memory: bool,
    },
    /// An assignment to `.`
    Move,
    Other,
}

/// At the start of a script, two assignments to `.` stay in front: the link's origin and the script's first address.
pub const MOVES_AT_START: usize = 2;

/// The last statement that belongs with an output section. Symbols that mark its end stay with it, and an assignment to
/// `.` stays with the next section, unless that takes up no memory.
pub fn end_of_output<T: Copy>(
    output: T,
    following: impl Iterator<Item = (T, Follower)>,
    mut moves_to_pass: usize,
) -> T {
    let mut last = output;
    let mut before_move = None;
    for (statement, follower) in following {
        match follower {
            Follower::Output { is_in_memory: true } => return before_move.unwrap_or(last),
            Follower::Output { is_in_memory: false } => return last,
            Follower::Move if moves_to_pass == 0 => before_move = before_move.or(Some(last)),
            Follower::Move => moves_to_pass -= 1,
            Follower::Other => {}
        }
        last = statement;
    }
    last
}

impl Script {
    /// Carries out each `INSERT`. The first `fixed` statements are the link's own, and stay.
    pub(super) fn splice(&mut self, program: &Program, fixed: usize) -> Fallible {
        let find_insert = |(position, statement): (usize, &Statement)| match *statement {
            Statement::Insert(side, place) => Some((position, side, place)),
            _ => None,
        };
        while let Some((end, side, place)) = self.statements.iter().enumerate().find_map(find_insert) {
            self.statements.remove(end);
            // GNU ld moves all that comes before. If that includes the place itself, only the last block is meant.
            let last_block = self.statements[..end].iter().rposition(|statement| matches!(statement, Statement::Block));
            let is_named_later = self.position_of(place.0, end).is_some();
            let start = if is_named_later { fixed } else { last_block.unwrap_or(end).max(fixed) };
            let moved: Vec<_> = self.statements.drain(start..end).collect();
            let position = self.position_of(place.0, 0).ok_or_else(|| self.missing_place(place))?;
            let behind = self.end_before(program, position, side) + 1;
            self.statements.splice(behind..behind, moved);
        }
        Ok(())
    }

    /// The first statement from `start` on that is an output section of this name.
    fn position_of(&self, name: Name, start: usize) -> Option<usize> {
        let is_it =
            |statement: &Statement| matches!(*statement, Statement::Output(index) if self.outputs[index].name == name);
        Some(start + self.statements[start..].iter().position(is_it)?)
    }

    /// The statement behind which something goes that is inserted at one side of the output section at `position`.
    fn end_before(&self, program: &Program, position: usize, side: Side) -> usize {
        let is_output = |statement: &Statement| matches!(statement, Statement::Output(_));
        let output = match side {
            Side::After => Some(position),
            Side::Before => self.statements[..position].iter().rposition(is_output),
        };
        let follower = |statement: &Statement| match *statement {
            Statement::Output(index) => {
                let is_empty = self.sections_of(index).next().is_none();
                Follower::Output { is_in_memory: is_empty || self.traits(program, index) & ALLOCATED != 0 }
            }
            Statement::Move(_) => Follower::Move,
            _ => Follower::Other,
        };
        let (first, moves_to_pass) = output.map_or((0, MOVES_AT_START), |output| (output + 1, 0));
        let following = self.statements.iter().map(follower).enumerate().skip(first);
        end_of_output(output.unwrap_or(0), following, moves_to_pass)
    }

    fn missing_place(&self, (name, span): (Name, Span)) -> Box<wes_core::Diagnostic> {
        let known = self.all_outputs().map(|index| self.names.bytes(self.outputs[index].name));
        error(span, format!("there is no output section `{}` to insert these beside", self.names.show(name)))
            .suggest(nearest(self.names.bytes(name), known))
            .help("name the main script behind this one")
    }
}
