//! The decoder that a [`Table`] drives.

use std::cmp::Reverse;
use std::sync::Arc;

use wes_core::{Decoded, Decoder, Field, Notation, RangeRule, Role, Shown};

use crate::table::{FormRow, OperandStyle, PatternPiece, Shape, Spelling, Table, ValueSlot, WordSlot};

/// Follows the flags through a program: given an instruction's bytes, it changes them and says so in `directives`.
pub type FlagRule = fn(table: &Table, bytes: &[u8], flags: &mut u32, directives: &mut Vec<&'static str>);

/// Decodes the instructions of one table.
pub struct TableDecoder {
    table: Arc<Table>,
    flags: u32,
    rule: Option<FlagRule>,
    /// For each first byte, the forms that can start with it, most specific first. Made at the first instruction.
    by_first_byte: Vec<Vec<(Shape, Spelling)>>,
}

/// Data is shown in items of at most this many bytes.
const LARGEST_ALIGNMENT: usize = 4;

impl TableDecoder {
    /// Without a rule, the flags keep their starting values.
    pub fn new(table: Arc<Table>, rule: Option<FlagRule>) -> Self {
        Self { flags: table.initial_flags, table, rule, by_first_byte: Vec::new() }
    }

    fn index(&mut self, style: OperandStyle) {
        let table = &*self.table;
        let mut forms = Vec::new();
        for mnemonic in 0..table.mnemonics.len() {
            forms.extend(table.spellings_of(mnemonic, style).map(|(shape, spelling)| (*shape, *spelling)));
        }
        forms.retain(|(_, spelling)| !table.form(spelling).is_alias);
        forms.sort_by_key(|(_, spelling)| (Reverse(table.form(spelling).mask.count_ones()), spelling.form));
        for byte in 0..=u8::MAX {
            let can_start = |form: &FormRow| byte & form.mask as u8 == (form.bits & form.mask) as u8;
            self.by_first_byte
                .push(forms.iter().copied().filter(|(_, spelling)| can_start(table.form(spelling))).collect());
        }
    }

    /// Describes the first form that the bytes have, and returns its size.
    fn find(&self, bytes: &[u8], address: i64, out: &mut Decoded) -> Option<usize> {
        let table = &*self.table;
        let mut window = [0; Field::LONGEST];
        let available = bytes.len().min(window.len());
        window[..available].copy_from_slice(&bytes[..available]);
        let bits = u128::from_le_bytes(window);
        for (shape, spelling) in &self.by_first_byte[usize::from(*bytes.first()?)] {
            let form = table.form(spelling);
            let size = usize::from(form.size);
            if size > available || bits & form.mask != form.bits || !form.when.holds(self.flags) {
                continue;
            }
            out.clear();
            let found = Found { table, shape, spelling, bytes: &bytes[..size], address, flags: self.flags };
            if found.show(out).is_ok() {
                return Some(size);
            }
        }
        None
    }
}

impl Decoder for TableDecoder {
    fn decode(&mut self, bytes: &[u8], address: i64, notation: Notation, out: &mut Decoded) -> Option<usize> {
        if self.by_first_byte.is_empty() {
            self.index(OperandStyle::of(&notation));
        }
        let size = self.find(bytes, address, out)?;
        if let Some(rule) = self.rule {
            rule(&self.table, &bytes[..size], &mut self.flags, &mut out.directives);
        }
        Some(size)
    }

    fn alignment(&self) -> usize {
        let mut alignment = LARGEST_ALIGNMENT;
        while self.table.forms.iter().any(|form| usize::from(form.size) % alignment != 0) {
            alignment /= 2;
        }
        alignment.max(self.table.cpu().unit_bytes() as usize)
    }
}

/// A form whose fixed bits some bytes have.
struct Found<'a> {
    table: &'a Table,
    shape: &'a Shape,
    spelling: &'a Spelling,
    bytes: &'a [u8],
    address: i64,
    flags: u32,
}

/// A register or a number in the bytes is not one that the form takes.
struct Unsuitable;

impl Found<'_> {
    fn show(&self, out: &mut Decoded) -> Result<(), Unsuitable> {
        let Found { table, shape, spelling, .. } = *self;
        let mut words = spelling.words.of(&table.word_slots).iter();
        let mut next_operand = 0;
        out.push_text(table.mnemonic_name(table.form(spelling).mnemonic as usize));
        let texts = table.text(spelling.display).split(Spelling::BREAK);
        for (index, (piece, text)) in shape.pieces.of(&table.pieces).iter().zip(texts).enumerate() {
            let has_space = index == 0 || text.starts_with(' ');
            out.push_text(if has_space { " " } else { "" });
            match piece {
                PatternPiece::Mark(_) | PatternPiece::Number(_) => out.push_text(text.trim_start()),
                PatternPiece::Word => self.show_word(words.next().ok_or(Unsuitable)?, out)?,
                PatternPiece::Value => {
                    self.show_value(self.value_slot(spelling, next_operand).ok_or(Unsuitable)?, out)?;
                    next_operand += 1;
                }
            }
        }
        Ok(())
    }

    fn value_slot(&self, spelling: &Spelling, operand: u8) -> Option<&ValueSlot> {
        spelling.values.of(&self.table.value_slots).iter().find(|slot| slot.operand == operand)
    }

    fn show_word(&self, slot: &WordSlot, out: &mut Decoded) -> Result<(), Unsuitable> {
        let table = self.table;
        let number = slot.field.map_or(0, |field| table.field(field).read(self.bytes));
        let names = slot.members.of(&table.members).iter().filter(|member| member.number == number);
        let usual = names.min_by_key(|member| member.rank).ok_or(Unsuitable)?;
        out.push_text(table.word_text(usual.word));
        Ok(())
    }

    fn show_value(&self, slot: &ValueSlot, out: &mut Decoded) -> Result<(), Unsuitable> {
        let field = self.table.field(slot.field);
        let value = field.read(&self.bytes[slot.offset.into()..]);
        let bits = field.bits;
        field.check(value, RangeRule::AsField).map_err(|_| Unsuitable)?;
        if let Some(relative) = field.relative {
            let unit_bytes = i64::from(self.table.unit_bits.div_ceil(8));
            let origin = relative.origin(self.address + i64::from(slot.offset) / unit_bytes);
            out.parts.push(Shown::Target(origin + value));
        } else if field.role == Role::Address {
            if self.narrower_form_takes(slot.operand, value, bits) {
                out.parts.push(Shown::Widen(bits));
            }
            out.parts.push(Shown::Address { value, bits });
        } else {
            out.parts.push(Shown::Number { value, bits });
        }
        Ok(())
    }

    /// Whether the assembler would put this address in fewer bits than it has here.
    fn narrower_form_takes(&self, operand: u8, address: i64, bits: u8) -> bool {
        let spellings = self.shape.spellings.of(&self.table.spellings);
        for other in spellings.iter().take_while(|other| other.form != self.spelling.form) {
            let Some(slot) = self.value_slot(other, operand) else { continue };
            let field = self.table.field(slot.field);
            let fits =
                field.bits < bits && field.relative.is_none() && field.check(address, RangeRule::AsField).is_ok();
            if fits && self.has_same_words(other) {
                return true;
            }
        }
        false
    }

    fn has_same_words(&self, other: &Spelling) -> bool {
        let sets = |spelling: &Spelling| {
            spelling.words.of(&self.table.word_slots).iter().map(|slot| slot.members.of(&self.table.members))
        };
        self.table.form(other).when.holds(self.flags) && sets(other).eq(sets(self.spelling))
    }
}
