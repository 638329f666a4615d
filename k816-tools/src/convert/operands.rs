//! Spelling each statement in K816, and instructions in particular. There are several spellings where the most
//! readable one may give other bytes.

use wes_core::{Fixup, SectionId};
use wes_k816::Axis;
use wes_k816::isa::{Addressing, Form};
use wes_k816::sizes::{ABSOLUTE, DIRECT, FAR, NARROW, UNSTATED, WIDE, address_size};

use super::declarations::Declarations;
use super::expressions::{Role, number};
use super::module::{Kind, Module};
use super::snippet::{Part, Snippet};
use super::text::Word;

/// By the size of an address.
const PREFIXES: [&str; 4] = ["", "dp ", "abs ", "far "];

pub fn little_endian(bytes: &[u8]) -> i64 {
    bytes.iter().rev().fold(0, |value, &byte| (value << 8) | i64::from(byte))
}

fn signed_little_endian(bytes: &[u8]) -> i64 {
    let unused_bits = i64::BITS as usize - 8 * bytes.len();
    (little_endian(bytes) << unused_bits) >> unused_bits
}

fn takes_value(form: Form) -> bool {
    form.addressing == Addressing::Immediate || form.addressing.is_stack()
}

/// What an address needs in front to get a form, where K816 would give it the size `natural`.
fn prefix(form: Form, natural: u8) -> &'static str {
    let is_jump = form.mnemonic.as_str().starts_with('j');
    let has_several_sizes = form.addressing.is_plain() && !is_jump;
    let is_near_jump_to_far_name = form.addressing == Addressing::Plain && natural == FAR;
    let is_needed = natural != form.size && (has_several_sizes || is_near_jump_to_far_name || form.size == DIRECT);
    if is_needed && form.addressing != Addressing::Relative { PREFIXES[usize::from(form.size)] } else { "" }
}

/// The words of an instruction's value, without the marks of its addressing mode and any `z:`, `a:` or `f:`.
fn value_words(words: &[Word], form: Form) -> Option<&[Word]> {
    // Each character around the value is a word.
    let (before, after) = form.addressing.affixes();
    // A size comes after the mnemonic and any bracket.
    let is_size = |word: &Word| word.text.ends_with(':') && word.text.len() <= "z:".len();
    let start = words.iter().take(3).rposition(is_size).map_or(1 + before.len(), |size| size + 1);
    words.get(start..words.len().saturating_sub(after.len()))
}

/// The width statement for a `rep` or `sep` that changes one width and nothing else.
fn width_statement(form: Form, bytes: &[u8]) -> Option<&'static str> {
    let width = match form.mnemonic.as_str() {
        "rep" => WIDE,
        "sep" => NARROW,
        _ => return None,
    };
    let &[_, mask] = bytes else { return None };
    let axis = Axis::BOTH.into_iter().find(|axis| axis.mask() == u16::from(mask))?;
    Some(axis.spell(width))
}

impl Module<'_> {
    fn operand(&mut self, index: usize, form: Form, declarations: &mut Declarations) -> Option<Vec<Snippet>> {
        let statement = &self.statements[index];
        match (form.addressing, self.relocations(statement.section, &statement.bytes)) {
            (Addressing::Implied, _) => Some(vec![Snippet::default()]),
            (Addressing::Relative, []) => Some(vec![self.branch_target(index, declarations)]),
            (Addressing::Move, _) => {
                // The destination comes first in the bytes, and last in the source.
                let to = self.bank(index, 1, declarations);
                let from = self.bank(index, 2, declarations);
                Some(vec![from?.wrapped("", ",").then(to?)])
            }
            (_, [fixup]) if takes_value(form) => Some(vec![self.relocated_value(fixup, declarations)?.text]),
            (_, [fixup]) => self.relocated_address(fixup, form, declarations),
            (_, []) => Some(self.constant_operand(index, form)),
            _ => None,
        }
    }

    /// Also sets the statement's `target`.
    fn branch_target(&mut self, index: usize, declarations: &mut Declarations) -> Snippet {
        let statement = &self.statements[index];
        let offset = i64::from(statement.bytes.end) + signed_little_endian(&self.bytes_of(statement)[1..]);
        let target = self.label_at(statement.section, offset, declarations);
        if let [Part::Label(label)] = target.0[..] {
            self.statements[index].target = Some(label);
        }
        target
    }

    /// The bank at an offset in the bytes of a block move.
    fn bank(&mut self, index: usize, offset: u32, declarations: &mut Declarations) -> Option<Snippet> {
        let statement = &self.statements[index];
        let relocations = self.relocations(statement.section, &statement.bytes);
        Some(match relocations.iter().find(|fixup| fixup.offset == statement.bytes.start + offset) {
            // The original gives a whole address.
            Some(fixup) if self.object.fields[fixup.field].bits > 8 => {
                self.formula(fixup.expr, Role::Value, declarations)?.grouped().wrapped("#", " >> 16")
            }
            Some(fixup) => self.relocated_value(fixup, declarations)?.text.wrapped("#", ""),
            None => Snippet::of(number(self.bytes_of(statement)[offset as usize].into())),
        })
    }

    fn relocated_address(
        &mut self,
        fixup: &Fixup,
        form: Form,
        declarations: &mut Declarations,
    ) -> Option<Vec<Snippet>> {
        let mut address = self.formula(fixup.expr, Role::Address, declarations)?;
        let labels: Vec<_> = address.text.labels().collect();
        let is_direct_var = matches!(labels[..], [label] if self.is_direct_page(self.labels[label].section));
        if form.size == DIRECT && address.address_size == ABSOLUTE && is_direct_var {
            address.address_size = DIRECT;
        }
        // A parenthesis at the start would make the operand indirect.
        let starts_with_group = matches!(address.text.0.first(), Some(Part::Text(text)) if text.starts_with('('));
        let guard = if address.address_size == UNSTATED && starts_with_group { "0 + " } else { "" };
        let needed_prefix = prefix(form, address.address_size);
        let stated_prefix = prefix(form, UNSTATED);
        let mask = (1u32 << (8 * form.size)) - 1;

        let readable = address.text.clone().wrapped(&format!("{needed_prefix}{guard}"), "");
        let prefixed = address.text.clone().wrapped(&format!("{stated_prefix}{guard}"), "");
        let masked = address.grouped().wrapped(&format!("{stated_prefix}0 + "), &format!(" & ${mask:X}"));
        Some(vec![readable, prefixed, masked])
    }

    /// In the original's words if they carry over, and then as a number.
    fn constant_operand(&self, index: usize, form: Form) -> Vec<Snippet> {
        let statement = &self.statements[index];
        let bytes = &self.bytes_of(statement)[1..];
        let value = little_endian(bytes);
        let prefix_for = |natural| if takes_value(form) { "" } else { prefix(form, natural) };
        let mut spellings = Vec::new();
        if let Some(written) = value_words(&statement.line.words, form).and_then(|words| self.written(words)) {
            // `&<` and `&>` make a value, which would turn an address into an immediate.
            let takes_byte = written.text.contains("&<") || written.text.contains("&>");
            if takes_value(form) || !takes_byte {
                let natural = written.address_size.unwrap_or(address_size(value));
                spellings.push(Snippet::of(format!("{}{}", prefix_for(natural), written.text)));
            }
        }
        let digits = 2 * bytes.len();
        spellings.push(Snippet::of(format!("{}${value:0digits$X}", prefix_for(address_size(value)))));
        spellings
    }

    pub fn is_direct_page(&self, section: SectionId) -> bool {
        self.object.names.bytes(self.object.sections[section].header.name) == b"ZEROPAGE"
    }

    fn instruction(&mut self, index: usize, form: Form, declarations: &mut Declarations) -> Option<Vec<Snippet>> {
        let (before, after) = form.addressing.affixes();
        let gap = if form.addressing == Addressing::Implied { "" } else { " " };
        let head = format!("{}{gap}{before}", form.mnemonic);
        let mut spellings = Vec::new();
        if let Some(width) = width_statement(form, self.bytes_of(&self.statements[index])) {
            spellings.push(Snippet::of(width));
        }
        for operand in self.operand(index, form, declarations)? {
            spellings.push(operand.wrapped(&head, after));
        }
        Some(spellings)
    }

    /// Gives every statement its spellings, or marks it as lost.
    pub fn spell(&mut self, declarations: &mut Declarations) {
        for index in 0..self.statements.len() {
            let spellings = match self.statements[index].kind {
                Kind::Instruction(form) => self.instruction(index, form, declarations),
                Kind::Data => self.data(index, declarations),
                Kind::Align => Some(self.alignment(index)),
                Kind::Reserve => Some(vec![Snippet::default()]),
            };
            self.note_oddities(index, declarations);
            self.statements[index].is_lost = spellings.is_none();
            self.statements[index].spellings = spellings.unwrap_or_else(|| vec![Snippet::default()]);
        }
    }

    fn note_oddities(&self, index: usize, declarations: &mut Declarations) {
        let statement = &self.statements[index];
        let (file, _) = statement.site;
        let input = self.input();
        if file != input && declarations.has_unit(file) {
            let note = format!("an import brings no bytes, so this file's are in the unit of {}", input.display());
            declarations.note((file, 1), note);
        }
        if self.has_odd_alignment(statement.section) && statement.line.directive() == "align" {
            let alignment = self.object.sections[statement.section].header.align;
            let note = format!(
                "K816 aligns only to powers of two, so this padding is fixed: \
                 link the unit's part of the segment at a multiple of {alignment}"
            );
            declarations.note(statement.site, note);
        }
    }
}
