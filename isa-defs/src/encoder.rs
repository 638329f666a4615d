//! The encoder that a [`Table`] drives.

use std::ops::Deref;

use wes_core::{
    Assembler, Cpu, Cursor, Diagnostic, Encoder, Expr, Fallible, Field, FieldId, Fixup, Form, Mnemonic, Operand,
    OperandReader, RangeRule, Span, Width, error,
};

use crate::codegen::BuiltIn;
use crate::matcher::{Match, Matcher, OPERANDS, WordCache};
use crate::mismatch::{Mismatch, missing_mnemonic};
use crate::table::{FormRow, Spelling, Table, ValueSlot};

/// Encodes the instructions of one table. `T` is a reference or a shared pointer to it.
pub struct TableEncoder<T = &'static Table> {
    table: T,
    /// CPUs to name when this one lacks an instruction or a mode.
    relatives: &'static [BuiltIn],
    /// The flags that forms depend on; see [`Table::flag`].
    pub flags: u32,
    words: WordCache,
    /// The assembler's id for each of the table's fields, once it has been used.
    fields: Vec<Option<FieldId>>,
    reading: Reading,
}

/// An instruction whose operands have been read.
#[derive(Default)]
pub struct Reading {
    /// Its expressions, in the order written.
    pub operands: Vec<Operand>,
    /// The forms that it may take, narrowest first, each with its registers filled in. Never empty.
    candidates: Vec<(Spelling, u128)>,
}

impl<T: Deref<Target = Table>> TableEncoder<T> {
    pub fn new(table: T, relatives: &'static [BuiltIn]) -> Self {
        let (flags, fields) = (table.initial_flags, vec![None; table.fields.len()]);
        Self { table, relatives, flags, words: WordCache::default(), fields, reading: Reading::default() }
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The instruction that [`TableEncoder::read`] has read. A CPU's own rules may change its operands.
    pub fn reading(&mut self) -> &mut Reading {
        &mut self.reading
    }

    /// The narrowest form of that instruction.
    pub fn narrowest_form(&self) -> &FormRow {
        self.table.form(&self.reading.candidates[0].0)
    }

    /// The first half of [`Encoder::instruction`]: finds the forms that the operands suit, and reads the expressions.
    #[inline]
    pub fn read(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        let (table, tokens, notation) = (&*self.table, cursor.rest(), reader.notation());
        let Reading { operands, candidates } = &mut self.reading;
        let shapes = table.mnemonics[mnemonic.0 as usize].shapes[usize::from(notation.brackets)].of(&table.shapes);
        let mut found = Match::default();
        let shape =
            Matcher { table, names: &asm.names, cache: &mut self.words, notation }.shape(shapes, tokens, &mut found);

        candidates.clear();
        for spelling in shape.map_or(&[][..], |shape| shape.spellings.of(&table.spellings)) {
            let form = table.form(spelling);
            if form.when_set & !self.flags | form.when_clear & self.flags == 0
                && let Some(bits) = table.with_words(spelling, &found)
            {
                candidates.push((*spelling, bits));
            }
        }
        let Some((narrowest, _)) = candidates.first() else {
            let name = table.mnemonic_name(mnemonic.0 as usize);
            return Err(
                Mismatch { table, relatives: self.relatives, name, span, operands: *cursor, notation }.explain(asm)
            );
        };

        operands.clear();
        for (index, &(start, end)) in found.values[..found.value_count].iter().enumerate() {
            let (before, rest) = tokens.split_at(start as usize);
            let mut value =
                Cursor::new(&rest[..(end - start) as usize], before.last().map_or(span, |token| token.span));
            operands.push(reader.operand(asm, &mut value, table.operand_field(narrowest, index).role)?);
            if !value.at_end() {
                return Err(value.unexpected("an operator or the end of the operand", &asm.names));
            }
        }
        cursor.skip(tokens.len());
        Ok(())
    }

    /// The second half: narrows the forms down by the operands' widths and values, and emits what is left.
    #[inline]
    pub fn emit(&mut self, asm: &mut Assembler) -> Fallible {
        for index in 0..self.reading.operands.len() {
            if self.reading.operands[index].width != Width::ByValue {
                self.narrow_by_width(index)?;
            }
        }
        if self.reading.candidates.len() > 1 {
            self.narrow_by_value(asm);
        }
        let table = &*self.table;
        let is_choice = self.reading.candidates.len() > 1;
        for (spelling, bits) in &self.reading.candidates {
            let (row, slots) = (table.form(spelling), spelling.values.of(&table.value_slots));
            let unused = Fixup {
                expr: Expr::number(0),
                span: Span::NONE,
                offset: 0,
                field: FieldId(0),
                rule: RangeRule::AsField,
            };
            let mut fixups = [unused; OPERANDS];
            for (fixup, slot) in fixups.iter_mut().zip(slots) {
                let Operand { expr, span, rule, .. } = self.reading.operands[usize::from(slot.operand)];
                let field =
                    *self.fields[usize::from(slot.field)].get_or_insert_with(|| asm.field(*table.slot_field(slot)));
                *fixup = Fixup { expr, span, offset: slot.offset.into(), field, rule };
            }
            let form = Form {
                bytes: &bits.to_le_bytes()[..row.size.into()],
                fixups: &fixups[..slots.len()],
                cycles: row.cycles,
            };
            if is_choice { asm.offer_form(form) } else { asm.emit_form(form) }
        }
        if is_choice {
            asm.emit_choice();
        }
        Ok(())
    }

    fn narrow_by_width(&mut self, operand: usize) -> Fallible {
        let table = &*self.table;
        let Operand { width, span, .. } = self.reading.operands[operand];
        let field = |(spelling, _): &(Spelling, u128)| table.operand_field(spelling, operand);
        let candidates = &mut self.reading.candidates;
        let (Width::Forced(wanted) | Width::Needs(wanted) | Width::Prefers(wanted)) = width else { return Ok(()) };
        if candidates.iter().any(|candidate| field(candidate).relative.is_some()) {
            return Ok(());
        }
        let widths = || candidates.iter().map(|candidate| field(candidate).bits);
        let widest = widths().max().unwrap_or(0);
        let bits = match (width, widths().filter(|&bits| bits >= wanted).min()) {
            (Width::Forced(_), Some(bits)) if bits == wanted => bits,
            (Width::Forced(_), _) => {
                return Err(error(
                    span,
                    format!("this instruction has no form with an operand of {wanted} bits in this mode"),
                )
                .help("leave out the size prefix"));
            }
            (_, Some(bits)) => bits,
            (Width::Prefers(_), None) => widest,
            (_, None) => {
                return Err(error(span, format!("this operand is {wanted} bits wide; the instruction takes {widest}"))
                    .help("take a part of it, as `<` takes the low byte, or declare the symbol with a smaller address size"));
            }
        };
        candidates.retain(|candidate| field(candidate).bits == bits);
        Ok(())
    }

    /// Drops the forms that known values rule out, and all beyond the first that certainly fits.
    #[inline]
    fn narrow_by_value(&mut self, asm: &mut Assembler) {
        let table = &*self.table;
        let Reading { operands, candidates } = &mut self.reading;
        let mut kept = 0;
        for index in 0..candidates.len() {
            let (mut may_fit, mut is_certain) = (true, true);
            for slot in candidates[index].0.values.of(&table.value_slots) {
                let (operand, field) = (&operands[usize::from(slot.operand)], table.slot_field(slot));
                match asm.number(operand.expr).filter(|_| field.relative.is_none()) {
                    Some(value) => may_fit &= field.check(value, operand.rule).is_ok(),
                    None => is_certain = false,
                }
            }
            // If nothing fits, the widest form gives the most useful error.
            if may_fit || kept == 0 && index + 1 == candidates.len() {
                candidates[kept] = candidates[index];
                kept += 1;
                if is_certain {
                    break;
                }
            }
        }
        candidates.truncate(kept);
    }
}

impl Table {
    #[inline]
    pub(crate) fn slot_field(&self, slot: &ValueSlot) -> &Field {
        &self.fields[usize::from(slot.field)]
    }

    /// The field that takes a form's expression number `operand`.
    #[inline]
    fn operand_field(&self, spelling: &Spelling, operand: usize) -> &Field {
        let slot = spelling.values.of(&self.value_slots).iter().find(|slot| usize::from(slot.operand) == operand);
        self.slot_field(slot.expect("every value of a pattern has a slot"))
    }
}

impl<T: Deref<Target = Table>> Encoder for TableEncoder<T> {
    fn cpu(&self) -> Cpu {
        self.table.cpu()
    }

    fn lookup(&self, name: &[u8]) -> Option<Mnemonic> {
        self.table.find_mnemonic(name).map(|index| Mnemonic(index as u32))
    }

    #[inline]
    fn instruction(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        self.read(asm, mnemonic, span, operands, reader)?;
        self.emit(asm)
    }

    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
        missing_mnemonic(&self.table, self.relatives, name, span)
    }

    fn mnemonics(&self) -> Vec<&str> {
        self.table.mnemonics.iter().map(|row| self.table.text(row.name)).collect()
    }
}
