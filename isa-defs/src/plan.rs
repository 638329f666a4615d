//! Remembering what matching found.
//!
//! Which forms an instruction may take, and where its expressions are, depends only on the kinds of its tokens and on
//! which sets its registers belong to. A source has few such outlines, so each is matched once.

use wes_core::slots::{Slots, mix};
use wes_core::{Assembler, Cycles, Field, FieldId, Kind, NameMap, Names, Notation, Role, Token};

use crate::matcher::{Match, Matcher};
use crate::table::{Run, Table, WordRow};

/// The most forms that one instruction chooses among.
const CANDIDATES: usize = 64;

/// An outline, then the flags and the mnemonic.
type Key = (u64, u64);

/// The key of a plan that could not be remembered. No mnemonic has this number.
const ONE_OFF: Key = (0, u64::MAX);

/// How to encode instructions of one outline.
pub struct Plan {
    key: Key,
    pub operands: Box<[OperandPlan]>,
    /// Narrowest first. None if the operands suit no form.
    pub candidates: Box<[Candidate]>,
    /// Runs of the table's formulas. Their values count as further operands.
    pub formulas: Box<[Run]>,
    /// Some candidate encodes a register.
    pub has_registers: bool,
}

/// The tokens of one expression.
#[derive(Clone, Copy)]
pub struct OperandPlan {
    pub tokens: Run,
    pub role: Role,
}

pub struct Candidate {
    pub bits: u128,
    pub form: u32,
    pub size: u8,
    pub cycles: Cycles,
    pub registers: Box<[RegisterPlan]>,
    pub values: Box<[ValuePlan]>,
}

#[derive(Clone, Copy)]
pub struct RegisterPlan {
    pub token: u32,
    pub members: Run,
    pub field: u16,
}

#[derive(Clone, Copy)]
pub struct ValuePlan {
    /// With its slices moved to where the field lies in the form.
    pub field: Field,
    pub id: FieldId,
    pub operand: u16,
    pub offset: u8,
}

impl Candidate {
    /// The field that takes expression number `operand`.
    #[inline]
    pub fn field_of(&self, operand: usize) -> &Field {
        let value = self.values.iter().find(|value| usize::from(value.operand) == operand);
        &value.expect("every value of a pattern has a slot").field
    }
}

/// What a name is to the table.
#[derive(Clone, Copy)]
pub struct Word {
    pub index: Option<u16>,
    /// Its [`WordRow::class`], or the kind of a name.
    class: u8,
}

/// Finds the table's word for a name, once for each name.
#[derive(Default)]
pub struct WordCache {
    words: NameMap<Word>,
    longest: Option<usize>,
}

impl WordCache {
    #[inline(always)]
    pub fn get(&mut self, token: &Token, table: &Table, names: &Names, notation: &Notation) -> Word {
        self.words.get(token.name()).unwrap_or_else(|| self.find(token, table, names, notation))
    }

    #[inline(never)]
    fn find(&mut self, token: &Token, table: &Table, names: &Names, notation: &Notation) -> Word {
        let lengths = table.words.iter().map(|word| word.text.range().len());
        // Most names are symbols, and longer than any word.
        let text = names.bytes(token.name());
        let longest = *self.longest.get_or_insert_with(|| lengths.max().unwrap_or(0));
        let index = if text.len() <= longest { table.find_word(text, notation.case_sensitive) } else { None };
        let word = Word { index, class: index.map_or(Kind::NAME.0, |index| table.words[usize::from(index)].class) };
        self.words.insert(token.name(), word);
        word
    }
}

#[derive(Default)]
pub struct Plans {
    pub words: WordCache,
    /// Only the last may be one that could not be remembered.
    pub all: Vec<Plan>,
    known: Slots,
}

/// An instruction as it was written.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub table: &'a Table,
    pub mnemonic: u32,
    pub flags: u32,
    pub tokens: &'a [Token],
    pub notation: &'a Notation,
}

impl Plans {
    /// Where the plan for a statement is.
    #[inline(always)]
    pub fn find(&mut self, statement: Statement, asm: &mut Assembler) -> usize {
        let Statement { table, mnemonic, flags, tokens, notation } = statement;
        // Put together again only when it is needed, the statement is never stored.
        let make =
            |plans: &mut Self, key, asm| plans.make(&Statement { table, mnemonic, flags, tokens, notation }, key, asm);
        let Some(outline) = self.outline(statement, &asm.names) else { return make(self, None, asm) };
        let key = (outline, u64::from(statement.flags) << 32 | u64::from(statement.mnemonic));
        let known = self.known.find(mix(key.0, key.1), |index| (self.all[index].key == key).then_some(index));
        known.unwrap_or_else(|| make(self, Some(key), asm))
    }

    /// One byte for each token, unless they are too many or too unusual.
    #[inline(always)]
    fn outline(&mut self, statement: Statement, names: &Names) -> Option<u64> {
        let mut outline = 0;
        for token in statement.tokens {
            let mut byte = token.kind.0;
            if token.kind == Kind::NAME {
                byte = self.words.get(token, statement.table, names, statement.notation).class;
                if byte == WordRow::UNCLASSED {
                    return None;
                }
            }
            outline = outline << 8 | u64::from(byte);
        }
        (statement.tokens.len() <= 8).then_some(outline)
    }

    #[cold]
    fn make(&mut self, statement: &Statement, key: Option<Key>, asm: &mut Assembler) -> usize {
        let &Statement { table, mnemonic, flags, tokens, notation } = statement;
        let shapes = table.mnemonics[mnemonic as usize].shapes[usize::from(notation.brackets)].of(&table.shapes);
        let mut found = Match::default();
        let mut formulas = Vec::new();
        let shape =
            Matcher { table, names: &asm.names, cache: &mut self.words, notation }.shape(shapes, tokens, &mut found);
        let spellings = shape.map_or(&[][..], |shape| shape.spellings.of(&table.spellings)).iter();
        let suitable = spellings
            .filter(|spelling| table.form(spelling).is_available(flags) && table.takes_words(spelling, &found));
        let mut candidates = Vec::with_capacity(suitable.clone().count());
        for spelling in suitable.take(CANDIDATES) {
            let words = spelling.words.of(&table.word_slots).iter().zip(&found.words);
            let registers = words.filter_map(|(slot, &(_, token))| {
                Some(RegisterPlan { token, members: slot.members, field: slot.field? })
            });
            let values = spelling.values.of(&table.value_slots).iter().map(|slot| {
                let mut field = table.fields[usize::from(slot.field)];
                let mut operand = slot.operand.into();
                if !slot.formula.range().is_empty() {
                    operand = (found.value_count + formulas.len()) as u16;
                    formulas.push(slot.formula);
                }
                let id = asm.field(field);
                field.slices.iter_mut().for_each(|slice| slice.to += slot.offset * 8);
                ValuePlan { field, id, operand, offset: slot.offset }
            });
            let row = table.form(spelling);
            let registers = registers.collect();
            let values = values.collect();
            candidates.push(Candidate {
                bits: row.bits,
                form: spelling.form,
                size: row.size,
                cycles: row.cycles,
                registers,
                values,
            });
        }
        let runs = found.values[..if candidates.is_empty() { 0 } else { found.value_count }].iter().enumerate();
        let operands =
            runs.map(|(operand, &tokens)| OperandPlan { tokens, role: candidates[0].field_of(operand).role }).collect();
        let has_registers = candidates.iter().any(|candidate| !candidate.registers.is_empty());
        let key = key.filter(|_| !found.compared_numbers);
        self.all.pop_if(|last| last.key == ONE_OFF);
        self.all.push(Plan {
            key: key.unwrap_or(ONE_OFF),
            operands,
            candidates: candidates.into(),
            formulas: formulas.into(),
            has_registers,
        });
        if key.is_some() {
            self.known.insert(self.all.len() - 1, |index| mix(self.all[index].key.0, self.all[index].key.1));
        }
        self.all.len() - 1
    }
}
