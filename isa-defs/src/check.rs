//! Faults that only show when forms are compared: encodings that overlap, and forms that are never chosen.

use wes_core::{Diagnostics, Field, RangeRule, Report, error};

use crate::load::Definition;
use crate::table::{FormRow, Spelling, Table, ValueSlot, WordSlot};

/// Some bits of an instruction, and which ones those are.
#[derive(Clone, Copy)]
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
        ((self.bits ^ other.bits) & self.mask & other.mask == 0)
            .then_some(Known { bits: self.bits | other.bits, mask: self.mask | other.mask })
    }
}

impl Definition {
    pub fn check(&self) -> Vec<Report> {
        let mut diagnostics = Diagnostics::default();
        self.check_overlaps(&mut diagnostics);
        self.check_reach(&mut diagnostics);
        diagnostics.into_reports(&self.sources)
    }

    fn check_overlaps(&self, diagnostics: &mut Diagnostics) {
        let table = &self.table;
        let spellings: Vec<&Spelling> =
            table.spellings_by_form(false).into_iter().filter(|spelling| !table.form(spelling).is_alias).collect();
        for (index, later) in spellings.iter().enumerate() {
            let Some((earlier, example)) =
                spellings[..index].iter().find_map(|earlier| Some((earlier, table.overlap(earlier, later)?)))
            else {
                continue;
            };
            let size = table.form(earlier).size.min(table.form(later).size);
            let bytes: Vec<_> = example.to_le_bytes()[..size.into()].iter().map(|byte| format!("{byte:02x}")).collect();
            let message = format!(
                "`{}` and `{}` have the same encoding, such as {}",
                table.display(earlier),
                table.display(later),
                bytes.join(" ")
            );
            let overlap = error(self.form_spans[later.form as usize], message)
                .label(self.form_spans[earlier.form as usize], "the other one")
                .help("change one opcode; or, if one is another name for the other, put it under `[aliases]` or give it `alias = true`");
            diagnostics.push(overlap);
            if diagnostics.stopped() {
                return;
            }
        }
    }

    fn check_reach(&self, diagnostics: &mut Diagnostics) {
        let table = &self.table;
        for shape in table.mnemonics.iter().flat_map(|mnemonic| mnemonic.shapes[0].of(&table.shapes)) {
            let spellings = shape.spellings.of(&table.spellings);
            for (index, later) in spellings.iter().enumerate().take(if diagnostics.stopped() { 0 } else { usize::MAX })
            {
                if let Some(earlier) = spellings[..index].iter().find(|earlier| table.covers(earlier, later)) {
                    let unreachable = error(
                        self.form_spans[later.form as usize],
                        format!("`{}` is never chosen", table.display(later)),
                    )
                    .label(self.form_spans[earlier.form as usize], "this is no longer, and takes all of its operands")
                    .help("remove one of them, or give it a syntax or range of its own");
                    diagnostics.push(unreachable);
                }
            }
        }
    }
}

impl Table {
    /// Bits that start an instruction of either form, if there are any.
    fn overlap(&self, first: &Spelling, second: &Spelling) -> Option<u128> {
        let one = self.form(first);
        let other = self.form(second);
        if one.when_set & other.when_clear | one.when_clear & other.when_set != 0 {
            return None;
        }
        // An instruction may double as a prefix, where the longer form has an opcode of its own after it.
        if (one.mask | other.mask).checked_shr(u32::from(one.size.min(other.size)) * 8).is_some_and(|rest| rest != 0) {
            return None;
        }
        let known = Known::of(one).with(Known::of(other))?;
        let slots: Vec<&WordSlot> =
            [first, second].iter().flat_map(|spelling| spelling.words.of(&self.word_slots)).collect();
        let values: Vec<&ValueSlot> =
            [first, second].iter().flat_map(|spelling| spelling.values.of(&self.value_slots)).collect();
        self.choose_registers(known, &slots, &values, &mut 100_000)
    }

    /// Searches for registers that agree with what is known, within a budget of tries.
    fn choose_registers(
        &self,
        known: Known,
        slots: &[&WordSlot],
        values: &[&ValueSlot],
        budget: &mut u32,
    ) -> Option<u128> {
        *budget = budget.checked_sub(1)?;
        let Some((slot, rest)) = slots.split_first() else {
            // A number whose bits are all fixed by now must be in its range.
            let is_possible = |slot: &&ValueSlot| {
                let field = &self.fields[usize::from(slot.field)];
                let shift = slot.offset * 8;
                let is_fixed = field.spread(-1 - i64::from(field.offset)) << shift & !known.mask == 0;
                !is_fixed || field.check(field.read(&(known.bits >> shift).to_le_bytes()), RangeRule::AsField).is_ok()
            };
            return values.iter().all(is_possible).then_some(known.bits);
        };
        let Some(field) = slot.field.map(|field| &self.fields[usize::from(field)]) else {
            return self.choose_registers(known, rest, values, budget);
        };
        let mut members = slot.members.of(&self.members).iter();
        members.find_map(|member| {
            self.choose_registers(known.with(Known::register(field, member.number))?, rest, values, budget)
        })
    }

    /// Whether `wide` takes all the operands that `narrow` takes. Both have one shape.
    fn covers(&self, wide: &Spelling, narrow: &Spelling) -> bool {
        let one = self.form(wide);
        let other = self.form(narrow);
        let has_words = |(own, wanted): (&WordSlot, &WordSlot)| {
            wanted.members.of(&self.members).iter().all(|member| self.member(own.members, member.word).is_some())
        };
        let has_values = |own: &ValueSlot| {
            let wanted = narrow
                .values
                .of(&self.value_slots)
                .iter()
                .find(|wanted| wanted.operand == own.operand && own.formula.range().is_empty());
            wanted.is_some_and(|wanted| {
                let [own, wanted] = [own, wanted].map(|slot| &self.fields[usize::from(slot.field)]);
                own.relative.is_some() == wanted.relative.is_some()
                    && own.min <= wanted.min
                    && own.max >= wanted.max
                    && own.step <= wanted.step
            })
        };
        one.when_set & !other.when_set | one.when_clear & !other.when_clear == 0
            && wide.words.of(&self.word_slots).iter().zip(narrow.words.of(&self.word_slots)).all(has_words)
            && wide.values.of(&self.value_slots).iter().all(has_values)
    }
}
