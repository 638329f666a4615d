//! Faults that only show when forms are compared: encodings that overlap, and forms that are never chosen.

use wes_core::{Diagnostic, Diagnostics, Field, RangeRule, Report, error};

use crate::load::Definition;
use crate::table::{FormRow, OperandStyle, Spelling, Table, ValueSlot, WordSlot};

/// How many choices of registers are tried for one pair of forms before they are taken to be apart.
const MOST_TRIES: u32 = 100_000;

/// Some bits of an instruction, and which ones those are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub bits: u128,
    pub mask: u128,
}

impl Known {
    pub fn of(form: &FormRow) -> Known {
        Known { bits: form.bits, mask: form.mask }
    }

    /// A register's number in its field.
    pub fn register(field: &Field, number: i64) -> Known {
        Known { bits: field.spread(number), mask: field.spread(-1) }
    }

    /// Both, if they agree.
    pub fn with(self, other: Known) -> Option<Known> {
        let agree = (self.bits ^ other.bits) & self.mask & other.mask == 0;
        agree.then_some(Known { bits: self.bits | other.bits, mask: self.mask | other.mask })
    }
}

impl Definition {
    /// The description's warnings, and the faults that show only when its forms are compared.
    pub fn check(&self) -> Vec<Report> {
        let mut diagnostics = self.warnings.clone();
        self.check_overlaps(&mut diagnostics);
        self.check_reach(&mut diagnostics);
        diagnostics.into_reports(&self.sources)
    }

    fn check_overlaps(&self, diagnostics: &mut Diagnostics) {
        let spellings = self.table.real_spellings();
        for (index, later) in spellings.iter().enumerate() {
            if let Some(overlap) = spellings[..index].iter().find_map(|earlier| self.overlap_error(earlier, later)) {
                diagnostics.push(overlap);
            }
            if diagnostics.stopped() {
                return;
            }
        }
    }

    fn overlap_error(&self, earlier: &Spelling, later: &Spelling) -> Option<Box<Diagnostic>> {
        let table = &self.table;
        let example = table.overlap(earlier, later)?;
        let size = table.form(earlier).size.min(table.form(later).size);
        let bytes: Vec<_> = example.to_le_bytes()[..size.into()].iter().map(|byte| format!("{byte:02x}")).collect();
        let message = format!(
            "`{}` and `{}` have the same encoding, such as {}",
            table.display(earlier),
            table.display(later),
            bytes.join(" ")
        );
        let help = "change one opcode; or, if one is another name for the other, put it under `[aliases]` or give it \
                    `alias = true`";
        Some(error(self.span_of(later), message).label(self.span_of(earlier), "the other one").help(help))
    }

    fn check_reach(&self, diagnostics: &mut Diagnostics) {
        let table = &self.table;
        for shape in (0..table.mnemonics.len()).flat_map(|mnemonic| table.shapes_of(mnemonic, OperandStyle::Plain)) {
            if diagnostics.stopped() {
                return;
            }
            let spellings = shape.spellings.of(&table.spellings);
            for (index, later) in spellings.iter().enumerate() {
                let Some(earlier) = spellings[..index].iter().find(|earlier| table.covers(earlier, later)) else {
                    continue;
                };
                let unreachable = error(self.span_of(later), format!("`{}` is never chosen", table.display(later)))
                    .label(self.span_of(earlier), "this is no longer, and takes all of its operands")
                    .help("remove one of them, or give it a syntax or range of its own");
                diagnostics.push(unreachable);
            }
        }
    }
}

impl Table {
    /// Bits that start an instruction of either form, if there are any.
    fn overlap(&self, first: &Spelling, second: &Spelling) -> Option<u128> {
        let one = self.form(first);
        let other = self.form(second);
        // An instruction may double as a prefix, where the longer form has an opcode of its own after it.
        let shared_bits = u32::from(one.size.min(other.size)) * 8;
        let is_prefix = (one.mask | other.mask).checked_shr(shared_bits).is_some_and(|rest| rest != 0);
        if is_prefix || one.when.excludes(other.when) {
            return None;
        }
        let known = Known::of(one).with(Known::of(other))?;
        let words = [first.words.of(&self.word_slots), second.words.of(&self.word_slots)].concat();
        let values = [first.values.of(&self.value_slots), second.values.of(&self.value_slots)].concat();
        OverlapSearch { table: self, values: &values, tries_left: MOST_TRIES }.choose_registers(known, &words)
    }

    /// Whether `wide` takes all the operands that `narrow` takes. Both have one shape.
    fn covers(&self, wide: &Spelling, narrow: &Spelling) -> bool {
        let covers_words = |(own, wanted): (&WordSlot, &WordSlot)| {
            wanted.members.of(&self.members).iter().all(|member| self.member(own.members, member.word).is_some())
        };
        let covers_value = |own: &ValueSlot| {
            let wanted = narrow.values.of(&self.value_slots).iter().find(|wanted| wanted.operand == own.operand);
            own.formula.is_empty()
                && wanted.is_some_and(|wanted| covers_range(self.field(own.field), self.field(wanted.field)))
        };
        self.form(narrow).when.implies(self.form(wide).when)
            && wide.words.of(&self.word_slots).iter().zip(narrow.words.of(&self.word_slots)).all(covers_words)
            && wide.values.of(&self.value_slots).iter().all(covers_value)
    }
}

fn covers_range(wide: &Field, narrow: &Field) -> bool {
    let is_same_kind = wide.relative.is_some() == narrow.relative.is_some();
    is_same_kind && wide.min <= narrow.min && wide.max >= narrow.max && wide.step <= narrow.step
}

/// Looks for registers with which two forms have the same bits.
struct OverlapSearch<'a> {
    table: &'a Table,
    /// The numbers of both forms.
    values: &'a [ValueSlot],
    tries_left: u32,
}

impl OverlapSearch<'_> {
    /// Returns all the bits, with a register for each of `slots` that agrees with what is known.
    fn choose_registers(&mut self, known: Known, slots: &[WordSlot]) -> Option<u128> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        let table = self.table;
        let Some((slot, rest)) = slots.split_first() else {
            return self.values.iter().all(|slot| self.can_hold(slot, known)).then_some(known.bits);
        };
        let Some(field) = slot.field else { return self.choose_registers(known, rest) };
        slot.members.of(&table.members).iter().find_map(|member| {
            let with_register = known.with(Known::register(table.field(field), member.number))?;
            self.choose_registers(with_register, rest)
        })
    }

    /// A number whose bits are all known by now must be in its range.
    fn can_hold(&self, slot: &ValueSlot, known: Known) -> bool {
        let field = self.table.field(slot.field);
        let shift = slot.offset * 8;
        let own_bits = field.spread(-1 - i64::from(field.offset)) << shift;
        if own_bits & !known.mask != 0 {
            return true;
        }
        let value = field.read(&(known.bits >> shift).to_le_bytes());
        field.check(value, RangeRule::AsField).is_ok()
    }
}
