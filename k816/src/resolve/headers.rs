//! The headers of sections: widths, parameters and outputs.

use wes_core::{Fallible, error};

use super::{Header, Meaning, Parameter, Program, SectionKind, violation};
use crate::ir::{Axis, SectionId, Widths};
use crate::limits;
use crate::sizes::{NARROW, UNSTATED, WIDE};
use crate::syntax::lexer::Class;
use crate::syntax::{Node, Rule};

/// Reads a run of widths such as `@a16 @i8`.
pub fn widths(node: Node) -> Fallible<Widths> {
    widths_from(node, node.tokens().start)
}

/// Likewise, without those before the token `first`.
pub fn widths_from(node: Node, first: usize) -> Fallible<Widths> {
    let mut all = Widths::default();
    for token in first..node.tokens().end {
        let one = Widths::of_token(node.tree.token_text(token));
        if let Some((axis, _)) = one.named().find(|&(axis, bytes)| all.get(axis).is_some_and(|other| other != bytes)) {
            let message = format!("`{}` and `{}` contradict each other", axis.spell(NARROW), axis.spell(WIDE));
            return Err(error(node.span(), message).help("keep one of them"));
        }
        all = one.or(all);
    }
    Ok(all)
}

impl Widths {
    pub fn of_token(text: &[u8]) -> Widths {
        let mut widths = Widths::default();
        for axis in Axis::BOTH {
            for bytes in [NARROW, WIDE] {
                if axis.spell(bytes).as_bytes() == text {
                    widths.set(axis, bytes);
                }
            }
        }
        widths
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
    let is_reserved = matches!(name.class(), Class::Register | Class::Mnemonic | Class::Keyword);
    if kind != SectionKind::Inline || is_reserved {
        let help = "the parameters are `a`, `x` and `y`; \
                an inline may also take `#value` and `place`, under any name that is not reserved";
        return Err(violation("K816-E0159", node.span(), format!("`{}` cannot be a parameter", node.show())).help(help));
    }
    let size = name.next();
    if is_value {
        let size = if size.exists() { super::layout::size(size) } else { UNSTATED };
        return Ok(Parameter::Value(name.name(), size));
    }
    if size.exists() {
        return Err(error(size.span(), "a place has the size of its argument")
            .help("remove the size, or write `#` before the name for a value"));
    }
    Ok(Parameter::Place(name.name()))
}

impl<'a> Program<'a> {
    fn header(&mut self, node: Node, kind: SectionKind) -> Header {
        let mut header = Header::default();
        for part in node.children() {
            match part.rule() {
                Rule::far => header.is_far = true,
                Rule::widths | Rule::line_widths => header.entry = self.check(widths(part)).unwrap_or_default(),
                Rule::parameters => self.parameters(part, kind, &mut header),
                Rule::outputs if kind == SectionKind::Naked => {
                    let message = "a naked section promises nothing about its end, so it has no `->`";
                    self.report(violation("K816-E0131", part.span(), message).help("remove this, or make it a `func`"));
                }
                Rule::outputs => self.outputs(part, &mut header),
                _ => {}
            }
        }
        header
    }

    fn parameters(&mut self, list: Node, kind: SectionKind, header: &mut Header) {
        if list.children().count() > limits::PARAMETERS {
            return self.report(too_many_parameters(list));
        }
        header.has_contract = true;
        let mut names = Vec::new();
        for node in list.all(Rule::parameter) {
            let name = node.child(Rule::declared).unwrap_or(node).name();
            if names.contains(&name) {
                self.report(error(node.span(), "this parameter is named twice").help("remove or rename one"));
            }
            names.push(name);
            header.parameters.extend(self.check(parameter(node, kind)));
        }
    }

    /// What follows `->`: widths, then registers and flags.
    fn outputs(&mut self, list: Node, header: &mut Header) {
        let mut first = list.first();
        if let Some(exit) = first.take(Rule::line_widths) {
            header.exit = self.check(widths(exit)).unwrap_or_default();
        }
        for output in first.onward() {
            if output.word().len() > 1 || !b"axycznv".contains(&output.letter()) {
                let wrong = violation("K816-E0159", output.span(), format!("`{}` cannot be an output", output.show()));
                self.report(wrong.help("the outputs are `a`, `x`, `y` and the flags `c`, `z`, `n` and `v`"));
            }
            header.has_contract = true;
            header.outputs.push(output.letter());
        }
    }

    pub(super) fn section(&mut self, node: Node<'a>) -> SectionId {
        let kind = match node.child(Rule::kind).map(Node::word) {
            _ if node.is(Rule::signature) => SectionKind::Extern,
            Some(b"naked") => SectionKind::Naked,
            Some(b"inline") => SectionKind::Inline,
            _ => SectionKind::Func,
        };
        let mut header = self.header(node, kind);
        let name = node.child(Rule::declared).unwrap_or(node.absent());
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
        section
    }

    /// For `main`, and for a section that turns out to have an `rti`.
    pub fn make_entry_point(&mut self, id: SectionId) {
        let section = &mut self.sections[id];
        if section.is_entry_point {
            return;
        }
        section.is_entry_point = true;
        let given = self.settings.entry.widths();
        let differing = section.header.entry.named().find(|&(axis, bytes)| given.get(axis) != Some(bytes));
        let Some((axis, bytes)) = differing else { return };
        let name = section.node.child(Rule::declared).unwrap_or(section.node);
        let span = section.node.child(Rule::widths).unwrap_or(name).span();
        let claim = axis.spell(bytes);
        let actual = axis.spell(if bytes == WIDE { NARROW } else { WIDE });
        let message =
            format!("`{}` is entered at `{actual}`, but its header or the file's default says `{claim}`", name.show());
        let help = format!(
            "an entry point gets no prologue: write `{claim}` as its first statement, \
         or say `--entry {}` if it does start that way",
            claim.trim_start_matches('@')
        );
        self.report(violation("K816-E0143", span, message).help(help));
    }
}
