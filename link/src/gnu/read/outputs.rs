//! Output sections, alone and in an `OVERLAY`.

use object::elf;
use wes_core::{BinaryOp, Fallible, Span, error};

use super::Reader;
use super::commands::elf_constant;
use crate::gnu::expression::{Expression, Query};
use crate::gnu::grammar::{Item, Rule};
use crate::gnu::script::{Barrier, Condition, Filler, Output, OutputKind, OverlayMember, Statement, Strength};

const SECTION_TYPES: [(&str, u32); 7] = [
    ("SHT_PROGBITS", elf::SHT_PROGBITS.0),
    ("SHT_STRTAB", elf::SHT_STRTAB.0),
    ("SHT_NOTE", elf::SHT_NOTE.0),
    ("SHT_NOBITS", elf::SHT_NOBITS.0),
    ("SHT_INIT_ARRAY", elf::SHT_INIT_ARRAY.0),
    ("SHT_FINI_ARRAY", elf::SHT_FINI_ARRAY.0),
    ("SHT_PREINIT_ARRAY", elf::SHT_PREINIT_ARRAY.0),
];

impl Reader<'_> {
    /// Returns the index of the new output section.
    pub(super) fn output(&mut self, item: &Item) -> Fallible<usize> {
        let title = item.first_part();
        let (name, span) = self.name(&title);
        let kind = if title.word() == b"/DISCARD/" { OutputKind::Discard } else { OutputKind::Normal };
        let index = self.script.add_output(Output { name, span, ..Output::default() });
        self.script.statements.push(Statement::Output(index));
        let mut output = Output { name, span, kind, ..Output::default() };
        for part in item.parts().skip(1) {
            if !self.attribute(&part, &mut output)? {
                self.item(&part, Rule::body_part, Some(index))?;
            }
        }
        refuse_two_load_addresses(&output)?;
        if output.address.is_none() {
            output.region = output.region.or(output.load_region);
        }
        output.body = std::mem::take(&mut self.script.outputs[index].body);
        self.script.outputs[index] = output;
        Ok(index)
    }

    /// Reads something that stands before or behind the braces. Returns false for anything else.
    fn attribute(&mut self, part: &Item, output: &mut Output) -> Fallible<bool> {
        match part.rule() {
            Rule::expression => output.address = Some(self.expression(part)?),
            Rule::load_address => output.load_address = Some(self.argument(part)?),
            Rule::alignment => output.alignment = Some(self.argument(part)?),
            Rule::subalignment => output.subalignment = Some(self.argument(part)?),
            Rule::with_input => output.aligns_with_input = true,
            Rule::run_region => output.region = Some(self.name(&part.first_part())),
            Rule::load_region => output.load_region = Some(self.name(&part.first_part())),
            Rule::in_segment => output.segments.push(self.name(&part.first_part())),
            Rule::filling => output.filler = Some(self.filler(part)?),
            Rule::condition if part.text() == "ONLY_IF_RO" => output.condition = Some(Condition::AllReadOnly),
            Rule::condition => output.condition = Some(Condition::AnyWritable),
            Rule::section_type => {
                output.section_type = Some(elf_constant(&part.first_part(), &SECTION_TYPES, "type of section")?)
            }
            Rule::kind if output.kind == OutputKind::Discard => {}
            Rule::kind => {
                output.kind = match part.text() {
                    "NOLOAD" => OutputKind::NoLoad,
                    "READONLY" => OutputKind::ReadOnly,
                    _ => OutputKind::Unallocated,
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Sections that all run at one address, and are loaded one after another.
    pub(super) fn overlay(&mut self, item: &Item) -> Fallible {
        let mut shared = Output::default();
        let mut members = Vec::new();
        let mut barrier = None;
        for part in item.parts() {
            if part.rule() == Rule::member {
                let index = self.output(&part)?;
                self.provide_load_symbols(index);
                members.push(index);
            } else if !self.attribute(&part, &mut shared)? {
                barrier = Some(part.span());
            }
        }
        refuse_two_load_addresses(&shared)?;
        let Some(&first) = members.first() else { return Ok(()) };

        let ask = |query, index: usize| {
            let Output { name, span, .. } = self.script.outputs[index];
            Expression::query(query, name, span)
        };
        let start = ask(Query::Address, first);
        let sizes = members.iter().map(|&index| ask(Query::Size, index));
        let longest = sizes.reduce(|longest, size| longest.with(BinaryOp::Max, size));
        let mut end = longest.map(|size| start.clone().with(BinaryOp::Add, size));
        for &index in members.iter().rev() {
            let output = &mut self.script.outputs[index];
            let is_first = index == first;
            output.overlay = Some(OverlayMember { is_first, end: end.take() });
            output.address = if is_first { shared.address.take() } else { Some(start.clone()) };
            output.load_address = if is_first { shared.load_address.take() } else { None };
            output.subalignment = shared.subalignment.clone();
            output.region = shared.region.or(shared.load_region);
            output.load_region = shared.load_region;
            output.filler = output.filler.take().or(shared.filler.clone());
            if output.segments.is_empty() {
                output.segments = shared.segments.clone();
            }
        }
        if let Some(span) = barrier {
            let sections = members.iter().map(|&index| self.script.outputs[index].name).collect();
            self.script.barriers.push(Barrier { span, sections, guards_only_first: false });
        }
        Ok(())
    }

    /// `__load_start_NAME` and `__load_stop_NAME`, by which a program copies a member of an overlay.
    fn provide_load_symbols(&mut self, index: usize) {
        let Output { name, span, .. } = self.script.outputs[index];
        let is_in_c_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let plain: Vec<u8> = self.script.names.bytes(name).iter().copied().filter(is_in_c_name).collect();
        let start = Expression::query(Query::LoadAddress, name, span);
        let stop = start.clone().with(BinaryOp::Add, Expression::query(Query::Size, name, span));
        for (prefix, value) in [(&b"__load_start_"[..], start), (b"__load_stop_", stop)] {
            let symbol = self.script.names.intern(&[prefix, &plain].concat());
            let assignment = self.script.add_assignment(symbol, Span::NONE, value, Strength::Provided);
            self.script.statements.push(assignment);
        }
    }

    /// The digits of a plain hexadecimal number are the pattern, however many they are, even in parentheses.
    pub(super) fn filler(&mut self, item: &Item) -> Fallible<Filler> {
        let value = item.first_part();
        let bare = value.text().trim_matches(|mark: char| "()".contains(mark) || mark.is_whitespace());
        let digits = bare.strip_prefix("0x").or(bare.strip_prefix("0X")).unwrap_or_default();
        let digits: Vec<u32> =
            digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>().unwrap_or_default();
        if digits.is_empty() {
            return Ok(Filler::Word(self.expression(&value)?));
        }
        let byte = |pair: &[u32]| pair.iter().fold(0, |byte, &digit| byte << 4 | digit as u8);
        Ok(Filler::Bytes(digits.rchunks(2).rev().map(byte).collect()))
    }
}

fn refuse_two_load_addresses(output: &Output) -> Fallible {
    match (&output.load_address, output.load_region) {
        (Some(_), Some((_, span))) => {
            Err(error(span, "this section has both a load address and a load region").help("remove one `AT`"))
        }
        _ => Ok(()),
    }
}
