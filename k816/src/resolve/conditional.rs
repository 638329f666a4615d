//! `#if` and the other directives that start with `#`.

use hashbrown::HashSet;
use wes_core::{Fallible, error};

use super::{Program, ROOT, violation};
use crate::evaluator;
use crate::syntax::{Node, Rule, UnitId, literal};

/// An `#if` whose `#endif` has not come yet.
struct OpenIf<'a> {
    node: Node<'a>,
    is_selected: bool,
    /// No later branch can be selected.
    is_decided: bool,
    has_else: bool,
}

/// The conditionals of one unit.
#[derive(Default)]
pub struct Conditionals<'a> {
    open: Vec<OpenIf<'a>>,
    /// The indices of the nodes that are left out.
    skipped: HashSet<u32>,
}

impl Conditionals<'_> {
    pub fn is_skipping(&self) -> bool {
        self.open.last().is_some_and(|open| !open.is_selected)
    }

    pub fn skip(&mut self, node: Node) {
        self.skipped.insert(node.index);
    }
}

impl<'a> Program<'a> {
    /// Whether `#if` leaves a member of a list in.
    pub fn is_selected(&self, node: Node) -> bool {
        let skipped = &self.units[node.unit()].conditionals.skipped;
        !node.is(Rule::directive) && (skipped.is_empty() || !skipped.contains(&node.index))
    }

    /// Reports each `#if` whose list ends before the node with the index `next`.
    pub(super) fn close_conditionals(&mut self, unit: UnitId, next: u32) {
        while let Some(open) = self.units[unit].conditionals.open.pop_if(|open| open.node.parent().end() <= next) {
            let unclosed = violation("K816-E0152", open.node.span(), "this `#if` has no `#endif` in its own list");
            self.report(unclosed.help("add `#endif` before the closing brace, or before the end of the file"));
        }
    }

    pub(super) fn directive(&mut self, node: Node<'a>) -> Fallible {
        let word = node.tree.token_text(node.tokens().start + 1);
        let conditionals = &mut self.units[node.unit()].conditionals;
        let is_skipping = conditionals.is_skipping();
        match word {
            b"error" | b"warn" if is_skipping => Ok(()),
            b"error" => Err(error(node.span(), format!("#error: {}", literal::string(node.first())?))),
            b"warn" if node.unit() != ROOT => Ok(()),
            b"warn" => Err(error(node.span(), format!("#warn: {}", literal::string(node.first())?)).warning()),
            b"if" => {
                conditionals.open.push(OpenIf { node, is_selected: false, is_decided: is_skipping, has_else: false });
                self.next_branch(node, word)
            }
            _ => self.next_branch(node, word),
        }
    }

    /// `word` is `if`, `elif`, `else` or `endif`.
    fn next_branch(&mut self, node: Node<'a>, word: &[u8]) -> Fallible {
        let wrong = |why: &str| violation("K816-E0152", node.span(), format!("this `#{}` {why}", word.escape_ascii()));
        let open_ifs = &mut self.units[node.unit()].conditionals.open;
        let Some(open) = open_ifs.last_mut().filter(|open| open.node.parent().index == node.parent().index) else {
            return Err(wrong("has no `#if` in its own list")
                .help("a conditional must close inside the braces in which it opened"));
        };
        if word == b"endif" {
            open_ifs.pop();
            return Ok(());
        }
        let follows_else = open.has_else;
        open.has_else = word == b"else";
        if follows_else {
            return Err(wrong("comes after `#else`").help("`#else` is the last branch"));
        }
        open.is_selected = false;
        if open.is_decided {
            return Ok(());
        }
        // After an error in the condition, no branch is selected.
        open.is_decided = true;
        let holds = word == b"else" || self.condition_holds(node.first())?;
        if let Some(open) = self.units[node.unit()].conditionals.open.last_mut() {
            open.is_selected = holds;
            open.is_decided = holds;
        }
        Ok(())
    }

    fn condition_holds(&mut self, mut operand: Node<'a>) -> Fallible<bool> {
        let is_negated = operand.take(Rule::not).is_some();
        let value = evaluator::integer(&self.evaluate_and_define(operand)?, operand)?;
        Ok(if is_negated { value == 0 } else { value != 0 })
    }
}
