//! `address`, `align` and a data block's `segment`.

use wes_core::{Diagnostic, Fallible, error};

use super::Lowering;
use crate::ir::Operation;
use crate::resolve::expression::hex;
use crate::resolve::violation;
use crate::sizes::MEMORY_BYTES;
use crate::syntax::{Node, Rule};

/// The size of a bank.
const LARGEST_ALIGNMENT: i32 = 65536;

pub fn misplaced(node: Node) -> Box<Diagnostic> {
    violation("K816-E0111", node.span(), format!("`{}` cannot be here", node.word().escape_ascii())).help(
        "placement goes at the start of a func or naked section, or in a top-level data block outside any `repeat`",
    )
}

impl<'a> Lowering<'_, 'a> {
    /// Lowers each `align` and `address` at the start of a func. Returns the first other statement.
    pub(super) fn leading_placement(&mut self, first: Node<'a>) -> Node<'a> {
        for node in first.onward() {
            if !self.program.is_selected(node) {
                continue;
            }
            if !matches!(node.rule(), Rule::align | Rule::address) {
                return node;
            }
            self.span = node.span();
            let placed = self.placement(node);
            self.program.check(placed);
        }
        first.absent()
    }

    /// Likewise for a data block, whose very first entry may be a `segment`.
    pub(super) fn leading_data_placement(&mut self, first: Node<'a>) -> Fallible<Node<'a>> {
        let mut is_first = true;
        for node in first.onward() {
            if !self.program.is_selected(node) {
                continue;
            }
            self.span = node.span();
            match node.rule() {
                Rule::segment if is_first => self.program.sections[self.section].segment = node.name(),
                Rule::align | Rule::address => self.placement(node)?,
                _ => return Ok(node),
            }
            is_first = false;
        }
        Ok(first.absent())
    }

    /// `align` or `address`.
    pub(super) fn placement(&mut self, node: Node<'a>) -> Fallible {
        if node.is(Rule::address) { self.address(node) } else { self.align(node) }
    }

    fn address(&mut self, node: Node<'a>) -> Fallible {
        let address = self.number(node.first())?;
        if !(0..MEMORY_BYTES as i32).contains(&address) {
            return Err(error(node.span(), format!("{} is not an address", hex(address)))
                .help("an address runs from 0 to $FFFFFF"));
        }
        match self.program.sections[self.section].address.replace((address as u32, node.span())) {
            Some((_, first)) => Err(error(node.span(), "a block has only one address")
                .label(first, "this is the other")
                .help("start another block here")),
            None => Ok(()),
        }
    }

    /// `align N`, or `align N + M`.
    fn align(&mut self, node: Node<'a>) -> Fallible {
        let boundary = self.number(node.first())?;
        let excess = node.first().next();
        let excess = if excess.exists() { self.number(excess)? } else { 0 };
        let is_boundary = (1..=LARGEST_ALIGNMENT).contains(&boundary) && boundary.count_ones() == 1;
        if !is_boundary || !(0..boundary).contains(&excess) {
            let rule = format!("in `align N + M`, N is a power of two up to {LARGEST_ALIGNMENT}, and M is less than N");
            return Err(
                violation("K816-E0144", node.span(), rule).help(format!("here N is {boundary} and M is {excess}"))
            );
        }
        self.add(Operation::Align(boundary as u32));
        if excess > 0 {
            self.add(Operation::Reserve(excess as u32));
        }
        Ok(())
    }
}
