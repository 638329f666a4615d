//! The map of a link, in the layout of GNU ld's, which many tools read.

use std::fmt::Write;

use hashbrown::HashMap;
use wes_core::Span;

use super::Gnu;
use super::expression::Anchor;
use super::layout::Fill;
use super::script::traits::{ALLOCATED, CODE, CONTENTS, DATA, READ_ONLY};
use super::script::{OutputKind, Statement, Strength};
use crate::ar::Member;
use crate::linker::{Definer, Program, SectionRef};

/// The width of the column of names. A longer name gets a line of its own.
const NAME_WIDTH: usize = 16;
/// The same for library members.
const MEMBER_WIDTH: usize = 30;
const ATTRIBUTE_LETTERS: [(u8, char); 5] =
    [(ALLOCATED, 'a'), (CODE, 'x'), (READ_ONLY, 'r'), (DATA, 'w'), (CONTENTS, 'l')];

struct Map<'a> {
    link: &'a Gnu<'a>,
    program: &'a Program,
    /// The global symbols of each section, by address.
    symbols: HashMap<SectionRef, Vec<(i64, String)>>,
    text: String,
}

impl Gnu<'_> {
    /// The library members with their causes, the discarded sections, the regions, and the script with all that it places.
    pub fn map(&self, program: &mut Program, output: &str) -> String {
        let mut symbols = HashMap::<_, Vec<_>>::new();
        for global in program.globals.ids() {
            if let Definer::Object(object, symbol) = program.globals[global].definer
                && let Some(section) = program.object(object).symbols[symbol].section
                && let Some(address) = program.global_value(global)
            {
                symbols.entry(SectionRef { object, section }).or_default().push((address, program.spelled(global)));
            }
        }
        for list in symbols.values_mut() {
            list.sort_unstable();
        }
        let mut map = Map { link: self, program, symbols, text: String::new() };
        map.members();
        map.discarded();
        map.regions();
        map.script(output);
        map.text
    }
}

impl Map<'_> {
    /// Writes a name, and then blanks up to the next column.
    fn column(&mut self, name: &str, width: usize) {
        let _ = if name.chars().count() + 1 < width {
            write!(self.text, "{name:width$}")
        } else {
            write!(self.text, "{name}\n{:width$}", "")
        };
    }

    fn range(&mut self, name: &str, address: i64, size: i64) {
        self.column(name, NAME_WIDTH);
        let _ = write!(self.text, "{:#010x} {size:#10x}", address as u32);
    }

    fn members(&mut self) {
        let program = self.program;
        let users = program.first_users();
        let mut heading = "Archive member included to satisfy reference by file (symbol)\n\n";
        for linked in program.objects.iter().filter(|linked| linked.object.annex::<Member>().is_some()) {
            self.text += std::mem::take(&mut heading);
            self.column(&linked.object.path.to_string_lossy(), MEMBER_WIDTH);
            let user = linked.wanted_for.and_then(|global| users[global]);
            if let Some(user) = user {
                let _ = write!(self.text, "{} ", program.object(user).path.display());
            }
            let need = linked.wanted_for.map_or("--whole-archive".into(), |global| program.spelled(global));
            let _ = writeln!(self.text, "({need})");
        }
    }

    fn discarded(&mut self) {
        if !self.program.discarded.is_empty() {
            self.text += "\nDiscarded input sections\n\n";
        }
        for &(at, _) in &self.program.discarded {
            self.input_line(at, 0);
        }
    }

    fn regions(&mut self) {
        self.text += "\nMemory Configuration\n\nName             Origin             Length             Attributes\n";
        let script = &self.link.script;
        let letters =
            |traits: u8| ATTRIBUTE_LETTERS.iter().filter(move |(bit, _)| traits & bit != 0).map(|&(_, letter)| letter);
        for (region, bounds) in script.regions.iter().zip(&self.link.layout.regions) {
            let mut attributes: String = letters(region.attributes.wants).collect();
            if region.attributes.shuns != 0 {
                attributes.extend(['!'].into_iter().chain(letters(region.attributes.shuns)));
            }
            let name = String::from_utf8_lossy(script.names.bytes(region.name));
            let line =
                format!("{name:16} {:#010x}         {:#010x}         {attributes}", bounds.origin, bounds.length);
            let _ = writeln!(self.text, "{}", line.trim_end());
        }
        self.text += "*default*        0x00000000         0xffffffff\n";
    }

    fn script(&mut self, output: &str) {
        self.text += "\nLinker script and memory map\n\n";
        for file in self.link.loaded_files(self.program) {
            let _ = writeln!(self.text, "LOAD {}", file.display());
        }
        let script = &self.link.script;
        // Tools take this line for the end of the sections that are in memory.
        let mut ending = format!("OUTPUT({output} {})\n", script.conventions.format);
        let is_allocated = |&index: &usize| self.link.layout.outputs[index].traits & ALLOCATED != 0;
        let last_allocated = script.order().filter(is_allocated).last();
        let mut is_past_memory = last_allocated.is_none();
        for statement in &script.statements {
            match *statement {
                Statement::Assign(index) => self.assignment(index),
                Statement::Output(index) if script.outputs[index].kind != OutputKind::Discard => {
                    if is_past_memory {
                        self.text += &std::mem::take(&mut ending);
                    }
                    self.output(index);
                    is_past_memory |= Some(index) == last_allocated;
                }
                _ => {}
            }
        }
        self.text += &ending;
    }

    /// A part of the script, on one line.
    fn source_text(&self, span: Span) -> String {
        let text = String::from_utf8_lossy(self.link.script.sources.bytes(span));
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn value_of(&self, assignment: usize) -> Option<i64> {
        let value = self.link.layout.assigned.get(assignment).copied().flatten()?;
        let start = if let Anchor::Output(output) = value.base { self.link.layout.outputs[output].run } else { 0 };
        Some(value.offset.wrapping_add(start))
    }

    fn assignment(&mut self, index: usize) {
        let Some(value) = self.value_of(index) else { return };
        let assignment = &self.link.script.assignments[index];
        let name = String::from_utf8_lossy(self.link.script.names.bytes(assignment.name));
        let formula =
            if assignment.span == Span::NONE { format!("{value:#x}") } else { self.source_text(assignment.value.span) };
        let statement = match assignment.strength {
            Strength::Provided => format!("PROVIDE ({name} = {formula})"),
            _ => format!("{name} = {formula}"),
        };
        let _ = writeln!(self.text, "{:NAME_WIDTH$}{:#010x}{:24}{statement}", "", value as u32, "");
    }

    fn output(&mut self, index: usize) {
        let script = &self.link.script;
        let placed = &self.link.layout.outputs[index];
        let is_assigned =
            |statement: &Statement| matches!(*statement, Statement::Assign(index) if self.value_of(index).is_some());
        if !placed.is_present && !script.outputs[index].body.iter().any(is_assigned) {
            return;
        }
        self.text.push('\n');
        self.range(&String::from_utf8_lossy(script.names.bytes(script.outputs[index].name)), placed.run, placed.size);
        if placed.load != placed.run {
            let _ = write!(self.text, " load address {:#010x}", placed.load);
        }
        self.text.push('\n');

        let fills = &self.link.layout.fills;
        let first_fill = fills.iter().position(|fill| fill.output == index).unwrap_or(fills.len());
        let mut fills = &fills[first_fill..];
        for statement in &script.outputs[index].body {
            match *statement {
                Statement::Assign(assignment) => {
                    let offset = self.value_of(assignment).map_or(0, |address| address - placed.run);
                    if (0..=placed.size).contains(&offset)
                        && self.source_text(script.assignments[assignment].value.span) == "."
                    {
                        self.fills(&mut fills, index, offset);
                    }
                    self.assignment(assignment);
                }
                Statement::Inputs(rule) => {
                    if script.rules[rule].span != Span::NONE {
                        let _ = writeln!(self.text, " {}", self.source_text(script.rules[rule].span));
                    }
                    for &at in &script.rules[rule].sections {
                        let Some(address) = self.program.run_address(at) else { continue };
                        self.fills(&mut fills, index, address - placed.run);
                        self.input(at, address);
                    }
                }
                _ => {}
            }
        }
        self.fills(&mut fills, index, placed.size);
    }

    /// Writes and passes the padding and the data of an output section that lie before `offset`.
    fn fills(&mut self, fills: &mut &[Fill], output: usize, offset: i64) {
        while let [fill, rest @ ..] = *fills
            && fill.output == output
            && fill.offset < offset
        {
            *fills = rest;
            let name = if fill.is_datum { "" } else { " *fill*" };
            self.range(name, self.link.layout.outputs[output].run + fill.offset, fill.size);
            let _ = match (fill.is_datum, fill.size) {
                (false, _) => writeln!(
                    self.text,
                    " {}",
                    fill.pattern.iter().map(|byte| format!("{byte:02x}")).collect::<String>()
                ),
                (true, size) => {
                    let width = ["BYTE", "SHORT", "LONG", "QUAD"][size.ilog2() as usize];
                    writeln!(self.text, " {width} {}", self.source_text(fill.span))
                }
            };
        }
    }

    fn input(&mut self, at: SectionRef, address: i64) {
        let symbols = self.symbols.remove(&at).unwrap_or_default();
        if self.program.section(at).size == 0 && symbols.is_empty() {
            return;
        }
        self.input_line(at, address);
        for (address, name) in symbols {
            let _ = writeln!(self.text, "{:NAME_WIDTH$}{:#010x}{:16}{name}", "", address as u32, "");
        }
    }

    fn input_line(&mut self, at: SectionRef, address: i64) {
        let program = self.program;
        self.range(
            &format!(" {}", String::from_utf8_lossy(program.section_name(at))),
            address,
            program.section_size(at),
        );
        let _ = if at.object == self.link.linker_object {
            writeln!(self.text, " linker stubs")
        } else {
            writeln!(self.text, " {}", program.object(at.object).path.display())
        };
    }
}
