//! The compile-time evaluator, for what is inside `[ ]`. A bracket becomes steps for a stack machine, so that a table's
//! formula is read once and deep recursion needs none of the compiler's own stack.

mod functions;
mod machine;
mod steps;

use std::rc::Rc;

use wes_core::{Fallible, error};

pub use self::functions::BUILT_IN;
pub use self::machine::{Machine, Shadowing};
pub use self::steps::{Function, assigns, is_assigned};
use crate::resolve::expression::Scope;
use crate::resolve::{Meaning, Program, already_reported, violation};
use crate::syntax::{Node, Rule};

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Number(f64),
    Text(Rc<str>),
    /// The bytes of a data block.
    Block(Rc<[u8]>),
}

impl Datum {
    pub fn number(&self, at: Node) -> Fallible<f64> {
        match self {
            Datum::Number(number) => Ok(*number),
            Datum::Text(_) => Err(violation("K816-E0148", at.span(), "this is a string, where a number is needed")
                .help("strings only join with `+`, compare, and go to `print` and `error`")),
            Datum::Block(_) => {
                Err(violation("K816-E0148", at.span(), "this is a data block, where a number is needed")
                    .help("write `block[i]` or `size(block)`; its address is `&&block`, outside brackets"))
            }
        }
    }
}

/// A result where an integer is needed: it passes through a 32-bit float, and is rounded half up.
pub fn integer(datum: &Datum, at: Node) -> Fallible<i32> {
    let number = datum.number(at)?;
    let rounded = (f64::from(number as f32) + 0.5).floor();
    if (f64::from(i32::MIN)..=f64::from(u32::MAX)).contains(&rounded) {
        return Ok(rounded as i64 as i32);
    }
    let help =
        if number.is_finite() { "scale it down" } else { "look for a division by zero, or an argument out of range" };
    Err(error(at.span(), format!("the result, {number:e}, is not a 32-bit number")).help(help))
}

impl<'a> Program<'a> {
    /// The value of a bracket where it is used.
    pub fn evaluate(&mut self, node: Node<'a>, scope: &Scope<'a>) -> Fallible<Datum> {
        match self.settled.get(&node.key()) {
            Some(settled) => settled.clone().ok_or_else(already_reported),
            None if scope.is_declaring => self.evaluate_and_define(node),
            None => Machine::new(node, scope, Shadowing::Refused)?.run(self),
        }
    }

    /// Runs a bracket, or an `#if`'s number or name, and makes consts of the names that it assigns.
    pub fn evaluate_and_define(&mut self, node: Node<'a>) -> Fallible<Datum> {
        let mut machine = Machine::new(node, &Scope::default(), Shadowing::Refused)?;
        let result = machine.run(self);
        for name in node.descendants().filter(|&name| is_assigned(name)) {
            let meaning = match machine.take(name.name()) {
                Some(datum) => Meaning::Evaluated(datum),
                None if result.is_err() => Meaning::Broken,
                None => continue,
            };
            if self.defined_in(name.name(), name.unit()).is_none() {
                // Defined as the evaluator's, a broken name too may be spelled as a register, and is unknown above.
                let symbol = self.define(name, Meaning::Functions(Vec::new()))?;
                self.symbols[symbol].meaning = meaning;
            }
        }
        result
    }

    pub fn define_function(&mut self, node: Node<'a>) -> Fallible {
        let name = node.first();
        let body = node
            .children()
            .find(|child| matches!(child.rule(), Rule::bracket | Rule::sequence))
            .ok_or_else(already_reported)?;
        let parameters: Vec<_> = node.all(Rule::declared).skip(1).map(Node::name).collect();
        if parameters.len() > crate::limits::PARAMETERS {
            return Err(crate::resolve::too_many_parameters(name));
        }
        let function = Rc::new(Function::compile(body, &parameters)?);
        match self.defined_in(name.name(), name.unit()).map(|symbol| &mut self.symbols[symbol].meaning) {
            Some(Meaning::Functions(others)) if others.iter().all(|other| other.parameters != parameters.len()) => {
                others.push(function)
            }
            _ => {
                self.define(name, Meaning::Functions(vec![function]))?;
            }
        }
        Ok(())
    }
}
