//! Macros that become inlines: those whose every use made the same instructions, but for some operands.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use wes_k816::isa::{Addressing, Form};

use super::declarations::{Declarations, plain_name};
use super::module::{Kind, Module, Part, Site, Spelling};

pub struct Inline<'a> {
    pub definition: String,
    /// Where the macro is defined.
    pub site: Site<'a>,
    /// The statements of each use, and what is written in their place.
    pub uses: Vec<(Range<usize>, Spelling)>,
}

/// How many instructions after a use of a macro are searched for reads of what it leaves.
const LOOKAHEAD: usize = 64;

impl Inline<'_> {
    /// The statements of all its uses.
    pub fn statements(&self) -> impl Iterator<Item = usize> + '_ {
        self.uses.iter().flat_map(|(statements, _)| statements.clone())
    }
}

impl<'a> Module<'a> {
    /// By the first statement of each use of an inline: where that ends, and how it is written.
    pub fn inline_calls(&self) -> HashMap<usize, (usize, &Spelling)> {
        let uses = self.inlines.iter().flat_map(|inline| &inline.uses);
        uses.map(|(statements, call)| (statements.start, (statements.end, call))).collect()
    }

    /// The instructions from the start of a range up to its end, or to the first statement that is none.
    fn forms(&self, statements: Range<usize>) -> Vec<Form> {
        let kinds = self.statements[statements].iter().map(|statement| statement.kind);
        kinds.map_while(|kind| if let Kind::Instruction(form) = kind { Some(form) } else { None }).collect()
    }

    /// What follows the parameters in an inline's header and calls: the registers and flags that its users read.
    fn outputs(&self, uses: &[Range<usize>]) -> String {
        let following = uses.iter().map(|own| self.forms(own.end..self.statements.len().min(own.end + LOOKAHEAD)));
        let letters = wes_k816::outputs_needed(&self.forms(uses[0].clone()), following);
        if letters.is_empty() { String::new() } else { format!(" -> {}", letters.join(", ")) }
    }

    /// The native spelling of an instruction, as the text before its operand, the operand, and the text after it.
    fn parts(&self, index: usize) -> Option<(&str, &[Part], &str)> {
        let statement = &self.statements[index];
        let Kind::Instruction(form) = statement.kind else { return None };
        if form.addressing == Addressing::Relative || form.mnemonic.as_str().starts_with("rt") || statement.is_lost {
            return None;
        }
        statement.spellings.iter().find_map(|spelling| match &spelling.0[..] {
            [Part::Text(head), operand @ .., Part::Text(tail)] => Some((head.as_str(), operand, tail.as_str())),
            _ => None,
        })
    }

    fn inline(
        &self,
        name: &str,
        site: Site<'a>,
        uses: Vec<Range<usize>>,
        all: &mut Declarations,
    ) -> Option<Inline<'a>> {
        let first = uses.first().filter(|first| uses.iter().all(|other| other.len() == first.len()))?;
        if first.len() == 1 && self.statements[first.start].spellings[0].0.len() == 1 {
            return None;
        }
        let mut body = String::new();
        let mut parameters = Vec::new();
        let mut arguments = vec![Vec::new(); uses.len()];
        for step in 0..first.len() {
            let copies = uses.iter().map(|own| self.parts(own.start + step)).collect::<Option<Vec<_>>>()?;
            let (head, operand, tail) = copies[0];
            if copies.iter().any(|copy| (copy.0, copy.2) != (head, tail))
                || uses.iter().any(|own| step > 0 && !self.labels_of(own.start + step).is_empty())
            {
                return None;
            }
            let written = self.statements[first.start + step].parameter.as_deref();
            let mut operand = Spelling(operand.to_vec());
            if written.is_some() || operand.labels().next().is_some() || copies.iter().any(|copy| copy.1 != operand.0) {
                let own = format!("{}_{}", plain_name(written.unwrap_or("value").as_bytes()), parameters.len() + 1);
                parameters.push(if head.ends_with('#') { format!("#{own}") } else { own.clone() });
                arguments.iter_mut().zip(&copies).for_each(|(list, copy)| list.push(Spelling(copy.1.to_vec())));
                operand = Spelling::of(own);
            }
            body += &format!("{head}{}{tail}\n", operand.text(&[]));
        }
        let name = all.inline_name(name);
        // Without parameters an inline has no contract, and so promises nothing.
        let outputs = if parameters.is_empty() { String::new() } else { self.outputs(&uses) };
        let call = |arguments: Vec<Spelling>| {
            let mut call = Spelling::of(&name);
            for (index, argument) in arguments.into_iter().enumerate() {
                call = call.then(argument.wrapped(if index == 0 { " #" } else { ", #" }, ""));
            }
            call.wrapped("", &outputs)
        };
        let parameters = if parameters.is_empty() { String::new() } else { format!(" ({})", parameters.join(", ")) };
        Some(Inline {
            definition: format!("inline {name}{parameters}{outputs} {{\n{body}}}\n"),
            site,
            uses: uses.into_iter().zip(arguments.into_iter().map(call)).collect(),
        })
    }

    /// The macros that look as if they could be inlines. Only assembling them tells.
    pub fn possible_inlines(&self, all: &mut Declarations) -> Vec<Inline<'a>> {
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        let mut start = 0;
        for run in self.statements.chunk_by(|one, other| one.site == other.site) {
            let line = self.line(run[0].site);
            if let Some(name) = line.and_then(|line| line.words.first()).filter(|_| run[0].is_expanded) {
                uses.entry(name.text.as_str()).or_default().push(start..start + run.len());
            }
            start += run.len();
        }
        let mut definitions = HashMap::new();
        for (path, lines) in &self.files {
            for (number, line) in (1..).zip(lines).filter(|(_, line)| line.is_macro_header()) {
                definitions.entry(line.words[1].text.as_str()).or_insert((*path, number));
            }
        }
        uses.into_iter().filter_map(|(name, uses)| self.inline(name, *definitions.get(name)?, uses, all)).collect()
    }
}
