//! Remembering what matching found.
//!
//! Which forms an instruction may take, and where its expressions are, depends only on its *signature*: its mnemonic,
//! the flags, the kinds of its tokens, and the sets that its registers belong to. `lda (p),y` and `lda (q),y` have one
//! signature. A source has few, so each is matched once.

use wes_core::slots::{Slots, mix};
use wes_core::{Assembler, Cycles, Field, FieldId, Kind, NameMap, Names, Notation, Role, Token};

use crate::matcher::{Match, Matcher};
use crate::table::{FormRow, OperandStyle, Run, Spelling, Table, WordRow};

/// The most forms that one instruction chooses among.
const MOST_CANDIDATES: usize = u64::BITS as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Signature {
    /// One byte for each token: its kind, or its [`WordRow::class`].
    tokens: u64,
    /// The flags in the high half, and the mnemonic in the low.
    context: u64,
}

impl Signature {
    /// For a plan that cannot be remembered. No mnemonic has this number.
    const ONE_OFF: Signature = Signature { tokens: 0, context: u64::MAX };

    #[inline(always)]
    fn hash(self) -> u64 {
        mix(self.tokens, self.context)
    }
}

/// A set of a plan's candidates, one bit each. As an iterator it gives their numbers, narrowest first.
#[derive(Clone, Copy)]
pub struct Candidates(u64);

impl Candidates {
    pub const NONE: Candidates = Candidates(0);

    /// `count` is at least 1.
    #[inline]
    pub fn first(count: usize) -> Self {
        Self(u64::MAX >> (MOST_CANDIDATES - count))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn insert(&mut self, index: usize) {
        self.0 |= 1 << index;
    }
}

impl Iterator for Candidates {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.is_empty() {
            return None;
        }
        let lowest = self.0.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

/// How to encode instructions of one signature.
pub struct Plan {
    signature: Signature,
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

/// A form that the operands may suit.
pub struct Candidate {
    pub bits: u128,
    pub form: u32,
    pub size: u8,
    pub cycles: Cycles,
    pub registers: Box<[RegisterPlan]>,
    pub values: Box<[ValuePlan]>,
}

/// Where one register is written, and where its number goes.
#[derive(Clone, Copy)]
pub struct RegisterPlan {
    pub token: u32,
    pub members: Run,
    pub field: u16,
}

/// Where the value of one expression goes.
#[derive(Clone, Copy)]
pub struct ValuePlan {
    /// With its slices moved to where the field lies in the form.
    pub field: Field,
    pub id: FieldId,
    pub operand: u16,
    pub offset: u8,
}

impl Candidate {
    /// Appends to `formulas` those that the form needs.
    fn new(table: &Table, spelling: &Spelling, found: &Match, formulas: &mut Vec<Run>, asm: &mut Assembler) -> Self {
        let mut registers = Vec::new();
        for (slot, word) in spelling.words.of(&table.word_slots).iter().zip(&found.words) {
            if let Some(field) = slot.field {
                registers.push(RegisterPlan { token: word.token, members: slot.members, field });
            }
        }
        let slots = spelling.values.of(&table.value_slots);
        let mut values = Vec::with_capacity(slots.len());
        for slot in slots {
            let mut operand = slot.operand.into();
            if !slot.formula.is_empty() {
                operand = (found.value_count + formulas.len()) as u16;
                formulas.push(slot.formula);
            }
            let mut field = *table.field(slot.field);
            let id = asm.field(field);
            for slice in &mut field.slices {
                slice.to += slot.offset * 8;
            }
            values.push(ValuePlan { field, id, operand, offset: slot.offset });
        }
        let FormRow { bits, size, cycles, .. } = *table.form(spelling);
        Self { bits, form: spelling.form, size, cycles, registers: registers.into(), values: values.into() }
    }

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
        let index = if text.len() <= longest { table.find_word(text, notation) } else { None };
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
        let signature = self.signature(statement, &asm.names);
        if let Some(signature) = signature
            && let Some(index) =
                self.known.find(signature.hash(), |index| (self.all[index].signature == signature).then_some(index))
        {
            return index;
        }
        // A fresh copy for this rare call lets `statement` itself stay in registers.
        let Statement { table, mnemonic, flags, tokens, notation } = statement;
        self.add(&Statement { table, mnemonic, flags, tokens, notation }, signature, asm)
    }

    /// `None` if the tokens are too many, or one is a word without a class.
    #[inline(always)]
    fn signature(&mut self, statement: Statement, names: &Names) -> Option<Signature> {
        let mut tokens = 0;
        for token in statement.tokens {
            let mut byte = token.kind.0;
            if token.kind == Kind::NAME {
                byte = self.words.get(token, statement.table, names, statement.notation).class;
                if byte == WordRow::UNCLASSED {
                    return None;
                }
            }
            tokens = tokens << 8 | u64::from(byte);
        }
        let context = u64::from(statement.flags) << 32 | u64::from(statement.mnemonic);
        (statement.tokens.len() <= size_of::<u64>()).then_some(Signature { tokens, context })
    }

    /// Matches a statement, and returns where its plan is.
    #[cold]
    fn add(&mut self, statement: &Statement, signature: Option<Signature>, asm: &mut Assembler) -> usize {
        let &Statement { table, mnemonic, flags, tokens, notation } = statement;
        let shapes = table.shapes_of(mnemonic as usize, OperandStyle::of(notation));
        let mut found = Match::default();
        let mut matcher = Matcher { table, names: &asm.names, cache: &mut self.words, notation };
        let spellings = matcher.shape(shapes, tokens, &mut found).map(|shape| shape.spellings).unwrap_or_default();
        let is_suitable =
            |spelling: &&Spelling| table.form(spelling).when.holds(flags) && table.takes_words(spelling, &found);

        let mut formulas = Vec::new();
        let mut candidates = Vec::new();
        for spelling in spellings.of(&table.spellings).iter().filter(is_suitable).take(MOST_CANDIDATES) {
            candidates.push(Candidate::new(table, spelling, &found, &mut formulas, asm));
        }
        let mut operands = Vec::new();
        if let Some(narrowest) = candidates.first() {
            for (index, &tokens) in found.values[..found.value_count].iter().enumerate() {
                operands.push(OperandPlan { tokens, role: narrowest.field_of(index).role });
            }
        }
        // A signature does not say which numbers the tokens are.
        let signature = if found.compared_numbers { None } else { signature };
        self.all.pop_if(|last| last.signature == Signature::ONE_OFF);
        let index = self.all.len();
        self.all.push(Plan {
            signature: signature.unwrap_or(Signature::ONE_OFF),
            operands: operands.into(),
            has_registers: candidates.iter().any(|candidate| !candidate.registers.is_empty()),
            candidates: candidates.into(),
            formulas: formulas.into(),
        });
        if signature.is_some() {
            self.known.insert(index, |index| self.all[index].signature.hash());
        }
        index
    }
}
