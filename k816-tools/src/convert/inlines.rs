//! Macros that become inlines: those whose every use made the same instructions, but for some operands.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use wes_k816::isa::{Addressing, Form};

use super::declarations::{Declarations, plain_name};
use super::module::{Kind, Module, Site};
use super::snippet::{Part, Snippet};

pub struct Inline<'a> {
    pub definition: String,
    /// Where the macro is defined.
    pub site: Site<'a>,
    pub uses: Vec<InlineUse>,
}

pub struct InlineUse {
    pub statements: Range<usize>,
    /// What is written in their place.
    pub call: Snippet,
}

/// The native spelling of an instruction, divided around its operand.
struct Divided<'s> {
    head: &'s str,
    operand: &'s [Part],
    tail: &'s str,
}

/// What the uses of a macro have in common, and how they differ.
struct Template {
    body: String,
    parameters: Vec<String>,
    /// For each use, one for each parameter.
    arguments: Vec<Vec<Snippet>>,
}

fn call(name: &str, arguments: Vec<Snippet>, outputs: &str) -> Snippet {
    let mut call = Snippet::of(name);
    for (index, argument) in arguments.into_iter().enumerate() {
        let separator = if index == 0 { " #" } else { ", #" };
        call = call.then(argument.wrapped(separator, ""));
    }
    call.wrapped("", outputs)
}

/// How many instructions after a use of a macro are searched for reads of what it leaves.
const LOOKAHEAD: usize = 64;

impl Inline<'_> {
    /// The statements of all its uses.
    pub fn statements(&self) -> impl Iterator<Item = usize> + '_ {
        self.uses.iter().flat_map(|used| used.statements.clone())
    }
}

impl<'a> Module<'a> {
    /// Each use of an inline, by its first statement.
    pub fn inline_uses(&self) -> HashMap<usize, &InlineUse> {
        let uses = self.inlines.iter().flat_map(|inline| &inline.uses);
        uses.map(|used| (used.statements.start, used)).collect()
    }

    /// The instructions from the start of a range up to its end, or to the first statement that is none.
    fn forms(&self, statements: Range<usize>) -> Vec<Form> {
        let kinds = self.statements[statements].iter().map(|statement| statement.kind);
        kinds.map_while(|kind| if let Kind::Instruction(form) = kind { Some(form) } else { None }).collect()
    }

    /// What follows the parameters in an inline's header and calls: the registers and flags that its users read.
    fn outputs(&self, uses: &[Range<usize>]) -> String {
        let following = uses.iter().map(|used| self.forms(used.end..self.statements.len().min(used.end + LOOKAHEAD)));
        let letters = wes_k816::outputs_needed(&self.forms(uses[0].clone()), following);
        if letters.is_empty() { String::new() } else { format!(" -> {}", letters.join(", ")) }
    }

    /// `None` for a statement that an inline cannot have, such as a branch or a return.
    fn divided(&self, index: usize) -> Option<Divided<'_>> {
        let statement = &self.statements[index];
        let Kind::Instruction(form) = statement.kind else { return None };
        let is_return = form.mnemonic.as_str().starts_with("rt");
        if form.addressing == Addressing::Relative || is_return || statement.is_lost {
            return None;
        }
        statement.spellings.iter().find_map(|spelling| match &spelling.0[..] {
            [Part::Text(head), operand @ .., Part::Text(tail)] => Some(Divided { head, operand, tail }),
            _ => None,
        })
    }

    /// `None` unless the uses, which are equally long, differ only in operands and have no labels inside.
    fn template(&self, uses: &[Range<usize>]) -> Option<Template> {
        let mut template =
            Template { body: String::new(), parameters: Vec::new(), arguments: vec![Vec::new(); uses.len()] };
        for step in 0..uses[0].len() {
            let copies: Vec<_> = uses.iter().map(|used| self.divided(used.start + step)).collect::<Option<_>>()?;
            let Divided { head, operand, tail } = copies[0];
            let is_same_instruction = copies.iter().all(|copy| copy.head == head && copy.tail == tail);
            let has_inner_label = step > 0 && uses.iter().any(|used| !self.labels_of(used.start + step).is_empty());
            if !is_same_instruction || has_inner_label {
                return None;
            }
            let macro_parameter = self.statements[uses[0].start + step].parameter.as_deref();
            let varies = copies.iter().any(|copy| copy.operand != operand);
            let mut operand = Snippet(operand.to_vec());
            // A label may be local to the section of the use.
            if macro_parameter.is_some() || varies || operand.labels().next().is_some() {
                let stem = plain_name(macro_parameter.unwrap_or("value").as_bytes());
                let name = format!("{stem}_{}", template.parameters.len() + 1);
                let mark = if head.ends_with('#') { "#" } else { "" };
                template.parameters.push(format!("{mark}{name}"));
                for (arguments, copy) in template.arguments.iter_mut().zip(&copies) {
                    arguments.push(Snippet(copy.operand.to_vec()));
                }
                operand = Snippet::of(name);
            }
            template.body += &format!("{head}{}{tail}\n", operand.text(&[]));
        }
        Some(template)
    }

    fn inline(
        &self,
        name: &str,
        site: Site<'a>,
        uses: Vec<Range<usize>>,
        declarations: &mut Declarations,
    ) -> Option<Inline<'a>> {
        let first = uses.first()?;
        if uses.iter().any(|other| other.len() != first.len()) {
            return None;
        }
        // One statement such as `@a16` says as much as the macro's name.
        if first.len() == 1 && !self.statements[first.start].spellings[0].has_several_parts() {
            return None;
        }
        let Template { body, parameters, arguments } = self.template(&uses)?;
        let name = declarations.inline_name(name);
        // Without parameters an inline has no contract, and so promises nothing.
        let mut outputs = String::new();
        let mut header = name.clone();
        if !parameters.is_empty() {
            outputs = self.outputs(&uses);
            header = format!("{name} ({}){outputs}", parameters.join(", "));
        }
        let mut inline = Inline { definition: format!("inline {header} {{\n{body}}}\n"), site, uses: Vec::new() };
        for (statements, arguments) in uses.into_iter().zip(arguments) {
            inline.uses.push(InlineUse { statements, call: call(&name, arguments, &outputs) });
        }
        Some(inline)
    }

    /// The macros that look as if they could be inlines. Only assembling them tells.
    pub fn possible_inlines(&self, declarations: &mut Declarations) -> Vec<Inline<'a>> {
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        let mut start = 0;
        for run in self.statements.chunk_by(|one, other| one.site == other.site) {
            let line = self.line(run[0].site);
            if run[0].is_expanded
                && let Some(name) = line.and_then(|line| line.words.first())
            {
                uses.entry(name.text.as_str()).or_default().push(start..start + run.len());
            }
            start += run.len();
        }
        let mut definitions = HashMap::new();
        for (path, lines) in &self.files {
            for (number, line) in (1..).zip(lines) {
                if let Some((name, _)) = line.macro_header() {
                    definitions.entry(name).or_insert((*path, number));
                }
            }
        }
        uses.into_iter()
            .filter_map(|(name, uses)| self.inline(name, *definitions.get(name)?, uses, declarations))
            .collect()
    }
}
