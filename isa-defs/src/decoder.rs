//! The decoder that a [`Table`] drives.

use std::cmp::Reverse;
use std::sync::Arc;

use wes_core::{Decoded, Decoder, Field, Notation, RangeRule, Role, Shown};

use crate::table::{Piece, Run, Shape, Spelling, Table, ValueSlot};

/// Follows the flags through a program: given an instruction's bytes, it changes them and says so in `directives`.
pub type FlagRule = fn(table: &Table, bytes: &[u8], flags: &mut u32, directives: &mut Vec<&'static str>);

pub struct TableDecoder {
    table: Arc<Table>,
    flags: u32,
    rule: Option<FlagRule>,
    /// For each first byte, the forms that can start with it, most specific first. Made at the first instruction.
    by_first_byte: Vec<Vec<(Shape, Spelling)>>,
}

impl TableDecoder {
    pub fn new(table: Arc<Table>, rule: Option<FlagRule>) -> Self {
        Self { flags: table.initial_flags, table, rule, by_first_byte: Vec::new() }
    }

    fn index(&mut self, notation: Notation) {
        let table = &*self.table;
        let all = (0..table.mnemonics.len()).flat_map(|mnemonic| table.spellings_of(mnemonic, notation.brackets));
        let mut forms: Vec<_> = all
            .filter(|(_, spelling)| !table.form(spelling).is_alias)
            .map(|(shape, spelling)| (*shape, *spelling))
            .collect();
        forms.sort_by_key(|(_, spelling)| (Reverse(table.form(spelling).mask.count_ones()), spelling.form));
        let starts_with = |byte: u8, spelling: &Spelling| {
            (byte ^ table.form(spelling).bits as u8) & table.form(spelling).mask as u8 == 0
        };
        self.by_first_byte = (0..=255)
            .map(|byte| forms.iter().copied().filter(|(_, spelling)| starts_with(byte, spelling)).collect())
            .collect();
    }
}

impl Decoder for TableDecoder {
    fn decode(&mut self, bytes: &[u8], address: i64, notation: Notation, out: &mut Decoded) -> Option<usize> {
        if self.by_first_byte.is_empty() {
            self.index(notation);
        }
        let table = &*self.table;
        let mut window = [0; 16];
        window[..bytes.len().min(16)].copy_from_slice(&bytes[..bytes.len().min(16)]);
        let size = self.by_first_byte[usize::from(*bytes.first()?)].iter().find_map(|(shape, spelling)| {
            let form = table.form(spelling);
            let own = bytes
                .get(..form.size.into())
                .filter(|_| u128::from_le_bytes(window) & form.mask == form.bits && form.is_available(self.flags))?;
            out.clear();
            Found { table, shape, spelling, bytes: own, address, flags: self.flags }.show(out).map(|()| own.len())
        })?;
        if let Some(rule) = self.rule {
            rule(table, &bytes[..size], &mut self.flags, &mut out.directives);
        }
        Some(size)
    }

    fn alignment(&self) -> usize {
        let table = &*self.table;
        let sizes = table.forms.iter().fold(4, |sizes, form| sizes | usize::from(form.size));
        (1 << sizes.trailing_zeros()).max(table.cpu().unit_bytes() as usize)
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

impl Found<'_> {
    /// Fails if a register or a number is not one that the form takes.
    fn show(&self, out: &mut Decoded) -> Option<()> {
        let Found { table, spelling, .. } = *self;
        let mut words = spelling.words.of(&table.word_slots).iter();
        let mut operands = 0..;
        out.push_text(table.mnemonic_name(table.form(spelling).mnemonic as usize));
        for (index, (piece, text)) in self
            .shape
            .pieces
            .of(&table.pieces)
            .iter()
            .zip(table.text(spelling.display).split(Spelling::BREAK))
            .enumerate()
        {
            out.push_text(if index == 0 || text.starts_with(' ') { " " } else { "" });
            match piece {
                Piece::Mark(_) | Piece::Number(_) => out.push_text(text.trim_start()),
                Piece::Word => {
                    let slot = words.next()?;
                    let number = slot.field.map_or(0, |field| table.fields[usize::from(field)].read(self.bytes));
                    let member = slot
                        .members
                        .of(&table.members)
                        .iter()
                        .filter(|member| member.number == number)
                        .min_by_key(|member| member.rank)?;
                    out.push_text(table.text(table.words[usize::from(member.word)].text));
                }
                Piece::Value => self.show_value(self.slot(spelling.values, operands.next()?)?, out)?,
            }
        }
        Some(())
    }

    fn slot(&self, slots: Run, operand: u8) -> Option<&ValueSlot> {
        slots.of(&self.table.value_slots).iter().find(|slot| slot.operand == operand)
    }

    fn field(&self, slot: &ValueSlot) -> &Field {
        &self.table.fields[usize::from(slot.field)]
    }

    fn show_value(&self, slot: &ValueSlot, out: &mut Decoded) -> Option<()> {
        let field = self.field(slot);
        let value = field.read(&self.bytes[slot.offset.into()..]);
        let bits = field.bits;
        field.check(value, RangeRule::AsField).ok()?;
        if let Some(relative) = field.relative {
            let unit = i64::from(self.table.unit_bits.div_ceil(8));
            out.parts.push(Shown::Target(relative.origin(self.address + i64::from(slot.offset) / unit) + value));
        } else if field.role == Role::Address {
            let narrower = self
                .shape
                .spellings
                .of(&self.table.spellings)
                .iter()
                .take_while(|other| other.form != self.spelling.form);
            let mut fields = narrower
                .filter(|other| self.has_same_words(other))
                .filter_map(|other| Some(self.field(self.slot(other.values, slot.operand)?)));
            if fields.any(|other| {
                other.bits < bits && other.relative.is_none() && other.check(value, RangeRule::AsField).is_ok()
            }) {
                out.parts.push(Shown::Widen(bits));
            }
            out.parts.push(Shown::Address { value, bits });
        } else {
            out.parts.push(Shown::Number { value, bits });
        }
        Some(())
    }

    fn has_same_words(&self, other: &Spelling) -> bool {
        let sets = |spelling: &Spelling| {
            spelling.words.of(&self.table.word_slots).iter().map(|slot| slot.members.of(&self.table.members))
        };
        self.table.form(other).is_available(self.flags) && sets(other).eq(sets(self.spelling))
    }
}
