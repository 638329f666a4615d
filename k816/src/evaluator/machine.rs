//! Running steps.

use std::rc::Rc;

use hashbrown::HashMap;
use wes_core::{Diagnostic, Fallible, Name, error};

use super::steps::{Step, Variable};
use super::{Datum, Function, functions};
use crate::limits;
use crate::resolve::expression::Scope;
use crate::resolve::{Meaning, Program, SectionKind, broken};
use crate::syntax::Node;

/// K65's value, which tables made with it depend on.
#[allow(clippy::approx_constant)]
const PI: f64 = 3.141593;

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
    /// It is the body of `for` or `evaluator`, whose names go away with it.
    may_shadow: bool,
    stack: Vec<Datum>,
}

impl<'a> Machine<'a> {
    pub fn new(bracket: Node<'a>, scope: &Scope, may_shadow: bool) -> Fallible<Self> {
        let known = scope
            .parameters
            .iter()
            .filter_map(|(name, (term, _))| Some((*name, Datum::Number(term.value.number()?.into()))));
        let body = Rc::new(Function::compile(bracket, &[])?);
        Ok(Machine { bracket, body, variables: known.collect(), may_shadow, stack: Vec::new() })
    }

    pub fn take(&mut self, name: Name) -> Option<Datum> {
        self.variables.remove(&name)
    }

    /// Runs it with one name set.
    pub fn apply(&mut self, program: &mut Program<'a>, name: Option<Name>, value: i32) -> Fallible<i32> {
        name.map(|name| self.variables.insert(name, Datum::Number(value.into())));
        super::integer(&self.run(program)?, self.bracket)
    }

    fn pop(&mut self) -> Datum {
        self.stack.pop().unwrap_or(Datum::Number(0.0))
    }

    fn runaway(&self, limit: impl std::fmt::Display, what: &str) -> Box<Diagnostic> {
        broken("K816-E0147", self.bracket.span(), format!("the evaluator has passed its limit of {limit} {what}"))
            .help("look for a loop or a recursion that does not end; `?:` evaluates both sides, so stop a recursion with `if`")
            .fatal()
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
            program.evaluator_steps += 1;
            if program.evaluator_steps > limits::EVALUATOR_STEPS {
                return Err(self.runaway(limits::EVALUATOR_STEPS, "steps"));
            }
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
                Step::Binary(operator) => {
                    let right = self.pop();
                    let result = functions::binary(operator, &self.pop(), &right, node)?;
                    if let Datum::Text(text) = &right {
                        program.evaluator_steps += text.len() as u64 / 16;
                    }
                    if let Datum::Text(text) = &result {
                        program.evaluator_steps += text.len() as u64;
                    }
                    result
                }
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
                Step::Jump(target) | Step::JumpUnless(target) => {
                    if matches!(step, Step::Jump(_)) || self.pop().number(node)? == 0.0 {
                        frame.next = target;
                    }
                    continue;
                }
            };
            self.stack.push(result);
        }
    }

    /// The user's function of this name and number of arguments.
    fn function(
        &self,
        program: &mut Program<'a>,
        name: Name,
        count: usize,
        node: Node,
    ) -> Fallible<Option<Rc<Function>>> {
        let is_built_in = || functions::BUILT_IN.iter().any(|(own, _)| own.as_bytes() == node.word());
        let found = program
            .visible(name, node.unit())
            .or_else(|| if is_built_in() { None } else { program.find(name, node.unit()) });
        let Some(symbol) = found.filter(|&symbol| matches!(program.symbols[symbol].meaning, Meaning::Functions(_)))
        else {
            return Ok(None);
        };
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
        let unknown = |code| broken(code, node.span(), format!("the evaluator cannot read `{}`", node.show()));
        match *program.usable(symbol, node, self.bracket)? {
            Meaning::Const { value, .. } => Ok(Datum::Number(value.into())),
            Meaning::Evaluated(ref datum) => Ok(datum.clone()),
            Meaning::Section(section) if program.sections[section].kind == SectionKind::Data => {
                program.bytes_of(section, node, self.bracket).map(Datum::Block)
            }
            Meaning::ExternConst { .. } => Err(unknown("K816-E0167").help("only the linker knows an extern const: use it outside brackets")),
            Meaning::Functions(_) => Err(error(node.span(), format!("`{}` is a function", node.show())).help("call it with `( )`")),
            _ => Err(unknown("K816-E0101")
                .help("it reads consts and the data blocks above: use an address outside brackets, or copy it to a const first")
                .help("for the long indirect mode, write a native instruction such as `lda [pointer]`")),
        }
    }

    fn assign(&mut self, program: &Program, node: Node, datum: Datum) -> Fallible {
        if self.variables.insert(node.name(), datum).is_none()
            && let Some(symbol) = program.visible(node.name(), node.unit()).map(|symbol| &program.symbols[symbol])
        {
            let is_evaluated = matches!(symbol.meaning, Meaning::Evaluated(_));
            let is_below = symbol.node.unit() == self.bracket.unit() && symbol.known_from > self.bracket.range().start;
            if !(is_below || is_evaluated && (self.may_shadow || symbol.node.unit() != node.unit())) {
                self.variables.remove(&node.name());
                return Err(broken("K816-E0149", node.span(), format!("`{}` cannot be assigned here", node.show()))
                    .label(symbol.node.span(), "it is defined here")
                    .help("only the bracket that first assigns a name may change it: use another name"));
            }
        }
        Ok(())
    }
}
