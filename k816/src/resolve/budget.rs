//! How much of each limit a compilation has used.

use wes_core::{Fallible, Span, error};

use crate::limits;
use crate::syntax::Node;

#[derive(Default)]
pub struct Budget {
    nesting: usize,
    expansion: u32,
    pub evaluator_steps: u64,
}

impl Budget {
    /// Goes one level deeper, unless that could overflow the stack. [`Budget::leave`] must follow a success.
    pub fn enter(&mut self, span: Span) -> Fallible {
        if self.nesting == limits::NESTING {
            let message = format!("blocks, inlines and imports nest deeper than the limit of {}", limits::NESTING);
            return Err(error(span, message).fatal());
        }
        self.nesting += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.nesting -= 1;
    }

    /// Counts statements or entries against their limit.
    pub fn expand(&mut self, count: u32, node: Node) -> Fallible {
        self.expansion = self.expansion.saturating_add(count);
        if self.expansion <= limits::EXPANSION {
            return Ok(());
        }
        let message =
            format!("the unit expands to more than the limit of {} statements and entries", limits::EXPANSION);
        Err(error(node.head(), message).fatal())
    }
}
