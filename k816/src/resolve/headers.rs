//! The headers of sections: widths, parameters and outputs.

use wes_core::{Fallible, error};

use super::{Header, Meaning, Parameter, Program, SectionKind, broken};
use crate::ir::{Axis, SectionId, Widths};
use crate::limits;
use crate::syntax::lexer::Class;
use crate::syntax::{Node, Rule};

/// Reads a run of widths, without any before the token `first`.
pub fn widths(node: Node, first: usize) -> Fallible<Widths> {
    let mut all = Widths::default();
    for token in node.tokens().start.max(first)..node.tokens().end {
        let one = Widths::of_token(node.tree.token_text(token));
        if let Some((axis, _)) = one.named().find(|&(axis, bytes)| all.get(axis).is_some_and(|other| other != bytes)) {
            let message = format!("`{}` and `{}` contradict each other", axis.spell(1), axis.spell(2));
            return Err(error(node.span(), message).help("keep one of them"));
        }
        all = one.or(all);
    }
    Ok(all)
}

impl Widths {
    pub fn of_token(text: &[u8]) -> Widths {
        Widths(
            Axis::BOTH.map(|axis| [1, 2].into_iter().find(|&bytes| axis.spell(bytes).as_bytes() == text).unwrap_or(0)),
        )
    }
}

pub fn too_many_parameters(node: Node) -> Box<wes_core::Diagnostic> {
    error(node.head(), format!("the limit is {} parameters", limits::PARAMETERS))
}

fn parameter(node: Node, kind: SectionKind) -> Fallible<Parameter> {
    let mut name = node.first();
    if name.is(Rule::register) && matches!(name.register(), "a" | "x" | "y") {
        return Ok(Parameter::Register(name.letter()));
    }
    let is_value = name.take(Rule::hash).is_some();
    match name.next() {
        _ if kind != SectionKind::Inline || matches!(name.class(), Class::Register | Class::Mnemonic | Class::Keyword) => {
            Err(broken("K816-E0159", node.span(), format!("`{}` cannot be a parameter", node.show()))
                .help("the parameters are `a`, `x` and `y`; an inline may also take `#value` and `place`, under any name that is not reserved"))
        }
        size if is_value => Ok(Parameter::Value(name.name(), if size.exists() { super::layout::size(size) } else { 0 })),
        size if size.exists() => Err(error(size.span(), "a place has the size of its argument").help("remove the size, or write `#` before the name for a value")),
        _ => Ok(Parameter::Place(name.name())),
    }
}

impl<'a> Program<'a> {
    fn header(&mut self, node: Node, kind: SectionKind) -> Header {
        let mut header = Header::default();
        for part in node.children() {
            match part.rule() {
                Rule::far => header.is_far = true,
                Rule::widths | Rule::line_widths => header.entry = self.check(widths(part, 0)).unwrap_or_default(),
                Rule::parameters if part.children().count() > limits::PARAMETERS => {
                    self.report(too_many_parameters(part))
                }
                Rule::parameters => {
                    header.has_contract = true;
                    for node in part.all(Rule::parameter) {
                        let name = |node: Node| node.child(Rule::declared).unwrap_or(node).name();
                        if part
                            .all(Rule::parameter)
                            .take_while(|other| other.index < node.index)
                            .any(|other| name(other) == name(node))
                        {
                            self.report(
                                error(node.span(), "this parameter is named twice").help("remove or rename one"),
                            );
                        }
                        header.parameters.extend(self.check(parameter(node, kind)));
                    }
                }
                Rule::outputs if kind == SectionKind::Naked => self.report(
                    broken(
                        "K816-E0131",
                        part.span(),
                        "a naked section promises nothing about its end, so it has no `->`",
                    )
                    .help("remove this, or make it a `func`"),
                ),
                Rule::outputs => {
                    let mut first = part.first();
                    header.exit =
                        first.take(Rule::line_widths).and_then(|exit| self.check(widths(exit, 0))).unwrap_or_default();
                    for output in first.onward() {
                        if output.word().len() > 1 || !b"axycznv".contains(&output.letter()) {
                            let wrong =
                                broken("K816-E0159", output.span(), format!("`{}` cannot be an output", output.show()));
                            self.report(
                                wrong.help("the outputs are `a`, `x`, `y` and the flags `c`, `z`, `n` and `v`"),
                            );
                        }
                        header.has_contract = true;
                        header.outputs.push(output.letter());
                    }
                }
                _ => {}
            }
        }
        header
    }

    pub(super) fn section(&mut self, node: Node<'a>) -> Fallible<SectionId> {
        let kind = match node.child(Rule::kind).map(Node::word) {
            _ if node.is(Rule::signature) => SectionKind::Extern,
            Some(b"naked") => SectionKind::Naked,
            Some(b"inline") => SectionKind::Inline,
            _ => SectionKind::Func,
        };
        let mut header = self.header(node, kind);
        let name = node.child(Rule::declared).unwrap_or(node.at(0));
        if kind != SectionKind::Extern {
            header.entry = header.entry.or(self.units[node.unit()].widths);
        }
        let section = self.add_section(kind, node, name.name(), header);
        let named = match kind {
            SectionKind::Extern => self.define_extern(name, Meaning::Section(section), self.sections[section].label),
            _ => self.name_section(section, name, Meaning::Section(section)),
        };
        self.check(named);
        if name.word() == b"main" && self.sections[section].is_code() {
            self.make_entry_point(section);
            let header = std::rc::Rc::make_mut(&mut self.sections[section].header);
            header.entry = self.settings.entry.widths();
        }
        Ok(section)
    }

    /// For `main`, and for a section that turns out to have an `rti`.
    pub fn make_entry_point(&mut self, id: SectionId) {
        let section = &mut self.sections[id];
        let given = self.settings.entry.widths();
        let node = section.node;
        let differing = section.header.entry.named().find(|&(axis, bytes)| given.get(axis) != Some(bytes));
        if let (false, Some((axis, bytes))) = (std::mem::replace(&mut section.is_entry_point, true), differing) {
            let name = node.child(Rule::declared).unwrap_or(node);
            let claim = axis.spell(bytes);
            let message = format!(
                "`{}` is entered at `{}`, but its header or the file's default says `{claim}`",
                name.show(),
                axis.spell(3 - bytes)
            );
            self.report(broken("K816-E0143", node.child(Rule::widths).unwrap_or(name).span(), message).help(format!(
                "an entry point gets no prologue: write `{claim}` as its first statement, or say `--entry {}` if it does start that way",
                &claim[1..]
            )));
        }
    }
}
