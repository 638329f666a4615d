//! Running steps.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Diagnostic, Fallible, Name, error};

use super::steps::{Operator, Step, Variable};
use super::{Datum, Function, functions};
use crate::limits;
use crate::resolve::expression::Scope;
use crate::resolve::{Meaning, Program, SectionKind, violation};
use crate::syntax::Node;

/// K65's value, which tables made with it depend on.
#[allow(clippy::approx_constant)]
const PI: f64 = 3.141593;

/// How many bytes of a string can be compared for the cost of one step.
const BYTES_COMPARED_PER_STEP: u64 = 16;

/// Whether a bracket may assign a name that an earlier bracket has defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shadowing {
    /// In the body of `for` or `evaluator`, whose names go away with it.
    Allowed,
    Refused,
}

/// One call that is running.
struct Frame {
    function: Rc<Function>,
    next: usize,
    /// Where its arguments are on the stack.
    base: usize,
}

/// One bracket, which may be run many times.
pub struct Machine<'a> {
    bracket: Node<'a>,
    body: Rc<Function>,
    /// What it has assigned, and the values of an inline's parameters.
    variables: HashMap<Name, Datum>,
    shadowing: Shadowing,
    stack: Vec<Datum>,
}

impl<'a> Machine<'a> {
    pub fn new(bracket: Node<'a>, scope: &Scope, shadowing: Shadowing) -> Fallible<Self> {
        let mut variables = HashMap::new();
        for (name, (term, _)) in &scope.parameters {
            if let Some(number) = term.value.number() {
                variables.insert(*name, Datum::Number(number.into()));
            }
        }
        let body = Rc::new(Function::compile(bracket, &[])?);
        Ok(Machine { bracket, body, variables, shadowing, stack: Vec::new() })
    }

    pub fn take(&mut self, name: Name) -> Option<Datum> {
        self.variables.remove(&name)
    }

    /// Runs it with one name set.
    pub fn apply(&mut self, program: &mut Program<'a>, name: Option<Name>, value: i32) -> Fallible<i32> {
        if let Some(name) = name {
            self.variables.insert(name, Datum::Number(value.into()));
        }
        super::integer(&self.run(program)?, self.bracket)
    }

    fn pop(&mut self) -> Datum {
        self.stack.pop().unwrap_or(Datum::Number(0.0))
    }

    fn runaway(&self, limit: impl std::fmt::Display, what: &str) -> Box<Diagnostic> {
        let message = format!("the evaluator has passed its limit of {limit} {what}");
        let help = "look for a loop or a recursion that does not end; \
                `?:` evaluates both sides, so stop a recursion with `if`";
        violation("K816-E0147", self.bracket.span(), message).help(help).fatal()
    }

    pub fn run(&mut self, program: &mut Program<'a>) -> Fallible<Datum> {
        let mut frame = Frame { function: self.body.clone(), next: 0, base: 0 };
        let mut callers = Vec::new();
        loop {
            let Some((step, index)) = frame.function.steps.get(frame.next) else {
                let result = self.pop();
                self.stack.truncate(frame.base);
                let Some(caller) = callers.pop() else { return Ok(result) };
                self.stack.push(result);
                frame = caller;
                continue;
            };
            frame.next += 1;
            program.budget.evaluator_steps += 1;
            if program.budget.evaluator_steps > limits::EVALUATOR_STEPS {
                return Err(self.runaway(limits::EVALUATOR_STEPS, "steps"));
            }
            // The bracket's own nodes may be those of a copy of an inline, which has its own positions.
            let file =
                if callers.is_empty() { self.bracket } else { program.loaded.files[frame.function.unit].tree.root() };
            let node = file.at(*index);
            let result = match *step {
                Step::Push(ref datum) => datum.clone(),
                Step::Load(Variable::Parameter(slot)) => self.stack[frame.base + slot].clone(),
                Step::Load(Variable::Named(name)) => match self.variables.get(&name) {
                    Some(datum) => datum.clone(),
                    None => self.global(program, node)?,
                },
                Step::Store(variable) => {
                    let datum = self.pop();
                    match variable {
                        Variable::Parameter(slot) => self.stack[frame.base + slot] = datum.clone(),
                        Variable::Named(_) => self.assign(program, node, datum.clone())?,
                    }
                    datum
                }
                Step::Unary(sign) => Datum::Number(functions::unary(sign, self.pop().number(node)?)),
                Step::Binary(operator) => self.binary(program, operator, node)?,
                Step::Select => {
                    let otherwise = self.pop();
                    let then = self.pop();
                    if self.pop().number(node)? != 0.0 { then } else { otherwise }
                }
                Step::Subscript => {
                    let index = self.pop();
                    functions::byte(&self.pop(), &index, node)?
                }
                Step::Call(name, count) => {
                    let base = self.stack.len().saturating_sub(count);
                    if let Some(function) = self.function(program, name, count, node)? {
                        if callers.len() == limits::EVALUATOR_DEPTH {
                            return Err(self.runaway(limits::EVALUATOR_DEPTH, "nested calls"));
                        }
                        callers.push(std::mem::replace(&mut frame, Frame { function, next: 0, base }));
                        continue;
                    }
                    let result = functions::call(program, node, &self.stack[base..])?;
                    self.stack.truncate(base);
                    result
                }
                Step::Pop => {
                    self.pop();
                    continue;
                }
                Step::Jump(target) => {
                    frame.next = target;
                    continue;
                }
                Step::JumpUnless(target) => {
                    if self.pop().number(node)? == 0.0 {
                        frame.next = target;
                    }
                    continue;
                }
            };
            self.stack.push(result);
        }
    }

    /// Work on strings counts as steps by their length.
    fn binary(&mut self, program: &mut Program, operator: Operator, node: Node) -> Fallible<Datum> {
        let right = self.pop();
        let left = self.pop();
        let result = functions::binary(operator, &left, &right, node)?;
        if let Datum::Text(text) = &right {
            program.budget.evaluator_steps += text.len() as u64 / BYTES_COMPARED_PER_STEP;
        }
        if let Datum::Text(text) = &result {
            program.budget.evaluator_steps += text.len() as u64;
        }
        Ok(result)
    }

    /// The user's function of this name and number of arguments.
    fn function(
        &self,
        program: &mut Program<'a>,
        name: Name,
        count: usize,
        node: Node,
    ) -> Fallible<Option<Rc<Function>>> {
        let mut found = program.visible(name, node.unit());
        // A built-in function is no reason to read on in the imports.
        if found.is_none() && !functions::BUILT_IN.iter().any(|(built_in, _)| built_in.as_bytes() == node.word()) {
            found = program.find(name, node.unit());
        }
        let Some(symbol) = found else { return Ok(None) };
        if !matches!(program.symbols[symbol].meaning, Meaning::Functions(_)) {
            return Ok(None);
        }
        let Meaning::Functions(functions) = program.usable(symbol, node, self.bracket)? else { return Ok(None) };
        Ok(functions.iter().find(|function| function.parameters == count).cloned())
    }

    fn global(&self, program: &mut Program<'a>, node: Node<'a>) -> Fallible<Datum> {
        let name = node.name();
        if let Some(value) = program.define_from_command_line(name) {
            return Ok(Datum::Number(value.into()));
        }
        if node.word() == b"pi" && program.visible(name, node.unit()).is_none() {
            return Ok(Datum::Number(PI));
        }
        let symbol = program.find(name, node.unit()).ok_or_else(|| program.undefined(node))?;
        let unknown = |code| violation(code, node.span(), format!("the evaluator cannot read `{}`", node.show()));
        match *program.usable(symbol, node, self.bracket)? {
            Meaning::Const { value, .. } => Ok(Datum::Number(value.into())),
            Meaning::Evaluated(ref datum) => Ok(datum.clone()),
            Meaning::Section(section) if program.sections[section].kind == SectionKind::Data => {
                program.bytes_of(section, node, self.bracket).map(Datum::Block)
            }
            Meaning::ExternConst { .. } => {
                Err(unknown("K816-E0167").help("only the linker knows an extern const: use it outside brackets"))
            }
            Meaning::Functions(_) => {
                Err(error(node.span(), format!("`{}` is a function", node.show())).help("call it with `( )`"))
            }
            _ => {
                let readable = "it reads consts and the data blocks above: \
                    use an address outside brackets, or copy it to a const first";
                let indirect = "for the long indirect mode, write a native instruction such as `lda [pointer]`";
                Err(unknown("K816-E0101").help(readable).help(indirect))
            }
        }
    }

    fn assign(&mut self, program: &Program, node: Node, datum: Datum) -> Fallible {
        let was_assigned = self.variables.insert(node.name(), datum).is_some();
        if was_assigned {
            return Ok(());
        }
        let Some(symbol) = program.visible(node.name(), node.unit()) else { return Ok(()) };
        let symbol = &program.symbols[symbol];
        let is_defined_below =
            symbol.node.unit() == self.bracket.unit() && symbol.known_from > self.bracket.range().start;
        let may_shadow = self.shadowing == Shadowing::Allowed || symbol.node.unit() != node.unit();
        if is_defined_below || (may_shadow && matches!(symbol.meaning, Meaning::Evaluated(_))) {
            return Ok(());
        }
        self.variables.remove(&node.name());
        Err(violation("K816-E0149", node.span(), format!("`{}` cannot be assigned here", node.show()))
            .label(symbol.node.span(), "it is defined here")
            .help("only the bracket that first assigns a name may change it: use another name"))
    }
}
