//! Calls, their contracts, and copies of inlines.

use wes_core::{Fallible, Name, Via, error};

use super::operand::Operand;
use super::{Frame, Lowering};
use crate::ir::{Author, Instruction, Op, Operation, SectionId, Widths, fits};
use crate::isa::{Mnemonic, Shape};
use crate::resolve::expression::{Argument, Root, Scope, Term, address_size};
use crate::resolve::{Header, Meaning, Parameter, Program, SectionKind, already_reported, broken, widths};
use crate::syntax::{Node, Rule};

impl Program<'_> {
    /// A call of a section as its header wants it written.
    pub fn spell_call(&self, section: SectionId) -> String {
        let header = &self.sections[section].header;
        let letter = |letter: &u8| char::from(*letter).to_string();
        let parameter = |parameter: &Parameter| match parameter {
            Parameter::Register(register) => letter(register),
            Parameter::Value(name, _) | Parameter::Place(name) => format!("#{}", self.show(*name)),
        };
        let inputs = header.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let outputs = header.outputs.iter().map(letter).collect::<Vec<_>>().join(", ");
        let name = self.show(self.sections[section].name);
        let parts = [&*name, &inputs, if outputs.is_empty() { "" } else { "->" }, &outputs];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Fallible {
        let mut callee = node.first();
        let is_checked = callee.take(Rule::call_word).is_none();
        let is_far = callee.take(Rule::far).is_some();
        let name = callee.first();
        let symbol = (name.is(Rule::name) && self.frame.scope.parameter(name.name()).is_none())
            .then(|| self.program.find(name.name(), name.unit()));
        let section = symbol.flatten().and_then(|symbol| match self.program.symbols[symbol].meaning {
            Meaning::Section(section) if self.program.sections[section].kind != SectionKind::Data => Some(section),
            _ => None,
        });
        let Some(section) = section else { return self.call_place(callee, is_checked, is_far) };
        let kind = self.program.sections[section].kind;
        let header = self.program.sections[section].header.clone();
        let has_values = header.parameters.iter().any(|parameter| !matches!(parameter, Parameter::Register(_)));
        if is_checked || has_values {
            self.check_contract(node, section, &header)?;
        }
        if is_far != header.is_far && kind != SectionKind::Inline {
            let (is, spelling) = if header.is_far {
                ("a far func, which returns with `rtl`", "call far")
            } else {
                ("not a far func, so it returns with `rts`", "call")
            };
            return Err(broken("K816-E0138", node.span(), format!("`{}` is {is}", name.show()))
                .help(format!("write `{spelling} {}`", name.show())));
        }
        self.add(Operation::Switch(header.entry));
        let start = self.ops.len();
        if kind == SectionKind::Inline {
            self.copy_inline(node, section, &header)?;
        } else {
            let label = self.program.sections[section].label;
            self.add_instruction(Instruction::of(
                if is_far { b"jsl" } else { b"jsr" },
                Shape::Plain,
                label,
                Author::User,
            ));
        }
        if is_checked && (header.has_contract || kind == SectionKind::Naked) {
            let written = crate::widths::written_by(&self.ops[start..]);
            self.add(Operation::Returned { callee: section, listed: header.output_set(), written });
        }
        Ok(())
    }

    /// A call of a label or an address, which has no header.
    fn call_place(&mut self, callee: Node<'a>, is_bare: bool, is_far: bool) -> Fallible {
        let term = self.program.expression(callee, &mut self.frame.scope)?;
        let is_label = term.value.label().is_some_and(|label| {
            !self.program.pools.labels[label].is_head && self.program.pools.labels[label].section.is_some()
        });
        if !term.is_place()
            || is_bare && !is_far && (!is_label || callee.first().is(Rule::local))
            || callee.next().exists()
        {
            let hint = crate::syntax::errors::comment_hint(callee).or_else(|| {
                crate::syntax::errors::directive(callee.last_word(), callee.span())
                    .filter(|_| callee.first().is(Rule::local))
            });
            self.frame.scope.locals.retain(|_, (_, first)| first.index != callee.first().index);
            return Err(hint.unwrap_or_else(|| {
                error(callee.span(), format!("`{}` is not a section, so it is no statement by itself", callee.show()))
                    .help(format!(
                        "write `call {0}` to call that address, `{0}:` to define a label, or `a = {0}` to load it",
                        callee.show()
                    ))
            }));
        }
        let operand = Operand { node: callee, shape: Shape::Plain, term, prefix: if is_far { 3 } else { 2 } };
        let call = self.instruction(Mnemonic(*b"jsr"), operand, Author::Goto)?;
        self.add_instruction(call);
        Ok(())
    }

    fn check_contract(&mut self, call: Node<'a>, section: SectionId, header: &Header) -> Fallible {
        let list = |rule| call.child(rule).unwrap_or(call.at(0)).first();
        let arguments = list(Rule::arguments).onward();
        let mut outputs = list(Rule::outputs);
        let exit = outputs.take(Rule::line_widths).map_or(Ok(Widths::default()), |exit| widths(exit, 0))?;
        let is_match = |(argument, parameter): (Node, &Parameter)| match parameter {
            Parameter::Register(letter) => argument.register().as_bytes() == [*letter],
            _ => argument.is(Rule::pushed),
        };
        if arguments.clone().count() == header.parameters.len()
            && arguments.zip(&header.parameters).all(is_match)
            && outputs
                .onward()
                .map(|output| if output.word().len() == 1 { output.letter() } else { 0 })
                .eq(header.outputs.iter().copied())
            && exit.or(header.exit) == header.exit
        {
            return Ok(());
        }
        let callee = &self.program.sections[section];
        let spelling = self.program.spell_call(section);
        let name = self.program.show(callee.name);
        let help = match header.parameters.iter().all(|parameter| matches!(parameter, Parameter::Register(_))) {
            true => format!("write `{spelling}`, or `call {name}` for a call that is not checked"),
            false => format!("write `{spelling}`: values and places are both passed with `#`"),
        };
        Err(broken("K816-E0122", call.span(), format!("this call does not repeat the contract of `{name}`"))
            .label(callee.node.child(Rule::declared).map(Node::span), "it is declared here")
            .help(help))
    }

    fn argument(&mut self, node: Node<'a>, parameter: Parameter) -> Fallible<Option<(Name, Argument)>> {
        let (name, size) = match parameter {
            Parameter::Register(_) => return Ok(None),
            Parameter::Value(name, size) => (name, size),
            Parameter::Place(name) => (name, 0),
        };
        let (term, path) = self.program.expression_with_path(node.first().next(), &mut self.frame.scope)?;
        let wrong = |what: String| broken("K816-E0170", node.span(), format!("`{}` {what}", self.program.show(name)));
        let argument = match parameter {
            Parameter::Place(_) if term.is_place() => (Term { root: Root::Place, ..term }, path),
            Parameter::Place(_) if term.root == Root::Literal => {
                (Term { root: Root::Place, address_size: address_size(term.value.offset), ..term }, None)
            }
            Parameter::Place(_) => {
                return Err(wrong("is a place, and this is a value".into())
                    .help("pass a var or label, or write `#` before the parameter's name"));
            }
            _ if size > 0 && term.value.number().is_some_and(|number| !fits(number, size)) => {
                return Err(wrong(format!("has {} bits, and {} does not fit", 8 * size, term.value.offset))
                    .help("pass a smaller value"));
            }
            _ => (Term { value: term.value, root: Root::Const, datum: size, ..Term::default() }, None),
        };
        Ok(Some((name, argument)))
    }

    fn copy_inline(&mut self, call: Node<'a>, section: SectionId, header: &Header) -> Fallible {
        if self.inlines.contains(&section) {
            let name = self.program.show(self.program.sections[section].name);
            return Err(broken("K816-E0132", call.span(), format!("the inline `{name}` uses itself"))
                .help("make it a `func`, or use `unroll`"));
        }
        let mut scope = Scope { section: Some(self.section), ..Scope::default() };
        for (argument, &parameter) in
            call.child(Rule::arguments).into_iter().flat_map(Node::children).zip(&header.parameters)
        {
            scope.parameters.extend(self.argument(argument, parameter)?);
        }
        let body = self.program.sections[section].node.child(Rule::block).ok_or_else(already_reported)?;
        let body = body.moved_to(self.program.sources.add_replay(body.span(), Via::Macro, call.span())?);
        let outer = std::mem::replace(&mut self.frame, Frame { scope, ..Frame::default() });
        self.inlines.push(section);
        self.block(body);
        self.check_locals();
        self.inlines.pop();
        self.frame = outer;
        if header.exit != Widths::default() {
            self.ops.push(Op { operation: Operation::Expect(header.exit), span: super::closing_brace(body) });
        }
        Ok(())
    }
}
