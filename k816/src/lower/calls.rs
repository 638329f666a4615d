//! Calls, their contracts, and copies of inlines.

use wes_core::{Diagnostic, Fallible, Name, Via, error};

use super::operand::Operand;
use super::{Frame, Lowering, forms};
use crate::ir::{Author, Instruction, Op, Operation, Reach, SectionId, Widths, fits};
use crate::isa::{Addressing, Mnemonic};
use crate::resolve::expression::{Argument, Root, Scope, Term};
use crate::resolve::{Header, Meaning, Parameter, Program, SectionKind, already_reported, violation, widths};
use crate::sizes::{ABSOLUTE, FAR, UNSTATED, address_size};
use crate::syntax::{Node, Rule, errors};

impl Program<'_> {
    /// A call of a section as its header wants it written.
    pub fn spell_call(&self, section: SectionId) -> String {
        let header = &self.sections[section].header;
        let letter = |letter: &u8| char::from(*letter).to_string();
        let parameter = |parameter: &Parameter| match parameter {
            Parameter::Register(register) => letter(register),
            Parameter::Value(name, _) | Parameter::Place(name) => format!("#{}", self.show(*name)),
        };
        let inputs: Vec<_> = header.parameters.iter().map(parameter).collect();
        let outputs: Vec<_> = header.outputs.iter().map(letter).collect();
        let mut call = self.show(self.sections[section].name).into_owned();
        if !inputs.is_empty() {
            call = format!("{call} {}", inputs.join(", "));
        }
        if !outputs.is_empty() {
            call = format!("{call} -> {}", outputs.join(", "));
        }
        call
    }
}

impl Header {
    /// Whether it takes a value or a place, as only an inline can.
    fn takes_arguments(&self) -> bool {
        self.parameters.iter().any(|parameter| !matches!(parameter, Parameter::Register(_)))
    }
}

/// A call statement.
#[derive(Clone, Copy)]
struct Call<'a> {
    node: Node<'a>,
    callee: Node<'a>,
    /// It has no word `call`, so it must repeat the callee's contract.
    is_checked: bool,
    reach: Reach,
}

impl<'a> Call<'a> {
    fn read(node: Node<'a>) -> Self {
        let mut callee = node.first();
        let is_checked = callee.take(Rule::call_word).is_none();
        let reach = if callee.take(Rule::far).is_some() { Reach::Far } else { Reach::Near };
        Call { node, callee, is_checked, reach }
    }
}

/// Whether a call lists the same registers, outputs and widths as the callee's header.
fn repeats_contract(call: Node, header: &Header) -> Fallible<bool> {
    let first_of = |rule| call.child(rule).map_or(call.absent(), Node::first);
    let arguments = first_of(Rule::arguments).onward();
    let mut outputs = first_of(Rule::outputs);
    let exit = outputs.take(Rule::line_widths).map_or(Ok(Widths::default()), widths)?;
    let is_match = |(argument, parameter): (Node, &Parameter)| match parameter {
        Parameter::Register(letter) => argument.register().as_bytes() == [*letter],
        _ => argument.is(Rule::pushed),
    };
    let has_inputs =
        arguments.clone().count() == header.parameters.len() && arguments.zip(&header.parameters).all(is_match);
    // `dpr` starts with the letter of a flag, and is not that flag.
    let letters = outputs.onward().map(|output| if output.word().len() == 1 { output.letter() } else { 0 });
    let has_outputs = letters.eq(header.outputs.iter().copied());
    Ok(has_inputs && has_outputs && exit.or(header.exit) == header.exit)
}

fn wrong_reach(call: Call) -> Box<Diagnostic> {
    let name = call.callee.first().show();
    let (is, spelling) = match call.reach {
        Reach::Near => ("a far func, which returns with `rtl`", "call far"),
        Reach::Far => ("not a far func, so it returns with `rts`", "call"),
    };
    violation("K816-E0138", call.node.span(), format!("`{name}` is {is}")).help(format!("write `{spelling} {name}`"))
}

fn not_callable(callee: Node) -> Box<Diagnostic> {
    if let Some(hint) = errors::comment_hint(callee) {
        return hint;
    }
    if callee.first().is(Rule::local)
        && let Some(hint) = errors::directive(callee.last_word(), callee.span())
    {
        return hint;
    }
    let name = callee.show();
    error(callee.span(), format!("`{name}` is not a section, so it is no statement by itself")).help(format!(
        "write `call {name}` to call that address, `{name}:` to define a label, or `a = {name}` to load it"
    ))
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Fallible {
        let call = Call::read(node);
        let Some(section) = self.callable_section(call.callee.first()) else { return self.call_place(call) };
        let kind = self.program.sections[section].kind;
        let header = self.program.sections[section].header.clone();
        if call.is_checked || header.takes_arguments() {
            self.check_contract(node, section, &header)?;
        }
        let is_far = call.reach == Reach::Far;
        if is_far != header.is_far && kind != SectionKind::Inline {
            return Err(wrong_reach(call));
        }
        self.add(Operation::Switch(header.entry));
        let start = self.ops.len();
        if kind == SectionKind::Inline {
            self.copy_inline(node, section, &header)?;
        } else {
            let mnemonic = if is_far { b"jsl" } else { b"jsr" };
            let label = self.program.sections[section].label;
            self.add_instruction(Instruction::of(mnemonic, Addressing::Plain, label, Author::User));
        }
        if call.is_checked && (header.has_contract || kind == SectionKind::Naked) {
            let written = crate::widths::written_by(&self.ops[start..]);
            self.add(Operation::Returned { callee: section, listed: header.output_set(), written });
        }
        Ok(())
    }

    /// The func, naked section or inline that a node names.
    fn callable_section(&mut self, name: Node) -> Option<SectionId> {
        if !name.is(Rule::name) || self.frame.scope.parameter(name.name()).is_some() {
            return None;
        }
        let symbol = self.program.find(name.name(), name.unit())?;
        match self.program.symbols[symbol].meaning {
            Meaning::Section(section) if self.program.sections[section].kind != SectionKind::Data => Some(section),
            _ => None,
        }
    }

    /// A call of a label or an address, which has no header.
    fn call_place(&mut self, call: Call<'a>) -> Fallible {
        let callee = call.callee;
        let term = self.program.expression(callee, &mut self.frame.scope)?;
        let label = term.value.label().map(|label| &self.program.pools.labels[label]);
        let is_inner_label = label.is_some_and(|label| !label.is_head && label.section.is_some());
        let is_global_label = is_inner_label && !callee.first().is(Rule::local);
        // Of all places, only a global label is a call by its name alone.
        let is_bare = call.is_checked && call.reach == Reach::Near;
        let has_contract = callee.next().exists();
        if !term.is_place() || (is_bare && !is_global_label) || has_contract {
            // Otherwise a local label that is first named here would also be reported as undefined.
            self.frame.scope.locals.retain(|_, (_, first_mention)| first_mention.index != callee.first().index);
            return Err(not_callable(callee));
        }
        let prefix = if call.reach == Reach::Far { FAR } else { ABSOLUTE };
        let operand = Operand { node: callee, addressing: Addressing::Plain, term, prefix };
        let instruction = forms::instruction(Mnemonic(*b"jsr"), operand, Author::Goto)?;
        self.add_instruction(instruction);
        Ok(())
    }

    fn check_contract(&mut self, call: Node<'a>, section: SectionId, header: &Header) -> Fallible {
        if repeats_contract(call, header)? {
            return Ok(());
        }
        let callee = &self.program.sections[section];
        let spelling = self.program.spell_call(section);
        let name = self.program.show(callee.name);
        let help = if header.takes_arguments() {
            format!("write `{spelling}`: values and places are both passed with `#`")
        } else {
            format!("write `{spelling}`, or `call {name}` for a call that is not checked")
        };
        Err(violation("K816-E0122", call.span(), format!("this call does not repeat the contract of `{name}`"))
            .label(callee.node.child(Rule::declared).map(Node::span), "it is declared here")
            .help(help))
    }

    fn argument(&mut self, node: Node<'a>, parameter: Parameter) -> Fallible<Option<(Name, Argument)>> {
        let (name, size) = match parameter {
            Parameter::Register(_) => return Ok(None),
            Parameter::Value(name, size) => (name, size),
            Parameter::Place(name) => (name, UNSTATED),
        };
        let (term, path) = self.program.expression_with_path(node.first().next(), &mut self.frame.scope)?;
        let wrong =
            |what: String| violation("K816-E0170", node.span(), format!("`{}` {what}", self.program.show(name)));
        let argument = match parameter {
            Parameter::Place(_) if term.is_place() => (term, path),
            Parameter::Place(_) if term.root == Root::Literal => {
                (Term { root: Root::Place, address_size: address_size(term.value.offset), ..term }, None)
            }
            Parameter::Place(_) => {
                return Err(wrong("is a place, and this is a value".into())
                    .help("pass a var or label, or write `#` before the parameter's name"));
            }
            _ if size != UNSTATED && term.value.number().is_some_and(|number| !fits(number, size)) => {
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
            return Err(violation("K816-E0132", call.span(), format!("the inline `{name}` uses itself"))
                .help("make it a `func`, or use `unroll`"));
        }
        let mut scope = Scope { section: Some(self.section), ..Scope::default() };
        let arguments = call.child(Rule::arguments).unwrap_or(call.absent());
        for (argument, &parameter) in arguments.children().zip(&header.parameters) {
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
