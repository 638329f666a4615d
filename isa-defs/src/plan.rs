//! Remembering what matching found.
//!
//! Which forms an instruction may take, and where its expressions are, depends only on the kinds of its tokens and on
//! which sets its registers belong to. A source has few such outlines, so each is matched once.

use hashbrown::HashMap;
use wes_core::{Assembler, Cycles, Field, FieldId, Kind, NameMap, Names, Notation, Role, Token};

use crate::matcher::{Match, Matcher};
use crate::table::{Run, Table, WordRow};

/// The most forms that one instruction chooses among.
const CANDIDATES: usize = 64;

/// How to encode instructions of one outline. Its parts are runs of the lists in [`Plans`].
#[derive(Clone, Copy, Default)]
pub struct Plan {
    pub operands: Run,
    /// Narrowest first.
    pub candidates: Run,
    /// Their values count as further operands.
    pub formulas: Run,
}

/// The tokens of one expression.
#[derive(Clone, Copy)]
pub struct OperandPlan {
    pub tokens: Run,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub bits: u128,
    pub form: u32,
    pub size: u8,
    pub cycles: Cycles,
    pub registers: Run,
    pub values: Run,
}

#[derive(Clone, Copy)]
pub struct RegisterPlan {
    pub token: u32,
    pub members: Run,
    pub field: u16,
}

#[derive(Clone, Copy)]
pub struct ValuePlan {
    pub field: Field,
    pub id: FieldId,
    pub operand: u16,
    pub offset: u8,
}

/// Finds the table's word for a name, once for each name.
#[derive(Default)]
pub struct WordCache(NameMap<Option<(u16, u8)>>);

impl WordCache {
    /// The word's index and its [`WordRow::class`].
    #[inline]
    pub fn get(&mut self, token: &Token, table: &Table, names: &Names, notation: &Notation) -> Option<(u16, u8)> {
        self.0.get(token.name()).unwrap_or_else(|| self.find(token, table, names, notation))
    }

    #[inline(never)]
    fn find(&mut self, token: &Token, table: &Table, names: &Names, notation: &Notation) -> Option<(u16, u8)> {
        let text = names.bytes(token.name());
        let index = table.find_word(text, notation.case_sensitive);
        let found = index.map(|index| (index, table.words[usize::from(index)].class));
        self.0.insert(token.name(), found);
        found
    }
}

#[derive(Default)]
pub struct Plans {
    pub words: WordCache,
    pub operands: Vec<OperandPlan>,
    pub candidates: Vec<Candidate>,
    pub registers: Vec<RegisterPlan>,
    pub values: Vec<ValuePlan>,
    /// Runs of the table's formulas.
    pub formulas: Vec<Run>,
    /// By outline, and by mnemonic and flags.
    known: HashMap<(u64, u64), Plan>,
    /// The lengths of the lists without the last plan, if that one could not be remembered.
    kept: Option<[usize; 5]>,
}

/// An instruction as it was written.
pub struct Statement<'a> {
    pub table: &'a Table,
    pub mnemonic: u32,
    pub flags: u32,
    pub tokens: &'a [Token],
    pub notation: &'a Notation,
}

impl Plans {
    /// The plan for a statement. It has no candidates if the operands suit no form.
    #[inline]
    pub fn get(&mut self, statement: &Statement, asm: &mut Assembler) -> Plan {
        let context = u64::from(statement.flags) << 32 | u64::from(statement.mnemonic);
        let key = self.outline(statement, &asm.names).map(|outline| (outline, context));
        match key.and_then(|key| self.known.get(&key)) {
            Some(&plan) => plan,
            None => self.make(statement, key, asm),
        }
    }

    /// One byte for each token, unless they are too many or too unusual.
    #[inline]
    fn outline(&mut self, statement: &Statement, names: &Names) -> Option<u64> {
        let mut outline = 0;
        for token in statement.tokens {
            let mut byte = token.kind.0;
            if token.kind == Kind::NAME
                && let Some((_, class)) = self.words.get(token, statement.table, names, statement.notation)
            {
                byte = class;
            }
            if outline >> 56 != 0 || byte == WordRow::UNCLASSED {
                return None;
            }
            outline = outline << 8 | u64::from(byte);
        }
        Some(outline)
    }

    #[inline(never)]
    fn make(&mut self, statement: &Statement, key: Option<(u64, u64)>, asm: &mut Assembler) -> Plan {
        if let Some([operands, candidates, registers, values, formulas]) = self.kept.take() {
            self.operands.truncate(operands);
            self.candidates.truncate(candidates);
            self.registers.truncate(registers);
            self.values.truncate(values);
            self.formulas.truncate(formulas);
        }
        let lengths =
            [self.operands.len(), self.candidates.len(), self.registers.len(), self.values.len(), self.formulas.len()];
        let &Statement { table, mnemonic, flags, tokens, notation } = statement;
        let shapes = table.mnemonics[mnemonic as usize].shapes[usize::from(notation.brackets)].of(&table.shapes);
        let mut found = Match::default();
        let shape =
            Matcher { table, names: &asm.names, cache: &mut self.words, notation }.shape(shapes, tokens, &mut found);

        let spellings = shape.map_or(&[][..], |shape| shape.spellings.of(&table.spellings)).iter();
        let suitable = spellings
            .filter(|spelling| table.form(spelling).is_available(flags) && table.takes_words(spelling, &found));
        for spelling in suitable.take(CANDIDATES) {
            let (row, registers, values) =
                (table.form(spelling), self.registers.len() as u32, self.values.len() as u32);
            for (slot, &(_, token)) in spelling.words.of(&table.word_slots).iter().zip(&found.words) {
                self.registers.extend(slot.field.map(|field| RegisterPlan { token, members: slot.members, field }));
            }
            for slot in spelling.values.of(&table.value_slots) {
                let field = table.fields[usize::from(slot.field)];
                let mut operand = slot.operand.into();
                if !slot.formula.range().is_empty() {
                    operand = (found.value_count + self.formulas.len() - lengths[4]) as u16;
                    self.formulas.push(slot.formula);
                }
                self.values.push(ValuePlan { field, id: asm.field(field), operand, offset: slot.offset });
            }
            let (registers, values) =
                (Run(registers, self.registers.len() as u32), Run(values, self.values.len() as u32));
            self.candidates.push(Candidate {
                bits: row.bits,
                form: spelling.form,
                size: row.size,
                cycles: row.cycles,
                registers,
                values,
            });
        }
        if let Some(narrowest) = self.candidates.get(lengths[1]) {
            for (operand, &tokens) in found.values[..found.value_count].iter().enumerate() {
                self.operands.push(OperandPlan { tokens, role: self.field_of(narrowest, operand).role });
            }
        }
        let plan = Plan {
            operands: Run(lengths[0] as u32, self.operands.len() as u32),
            candidates: Run(lengths[1] as u32, self.candidates.len() as u32),
            formulas: Run(lengths[4] as u32, self.formulas.len() as u32),
        };
        match key.filter(|_| !found.compared_numbers) {
            Some(key) => drop(self.known.insert(key, plan)),
            None => self.kept = Some(lengths),
        }
        plan
    }

    /// The field that takes a form's expression number `operand`.
    #[inline]
    pub fn field_of(&self, candidate: &Candidate, operand: usize) -> &Field {
        let value = candidate.values.of(&self.values).iter().find(|value| usize::from(value.operand) == operand);
        &value.expect("every value of a pattern has a slot").field
    }
}
