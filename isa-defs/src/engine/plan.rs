//! Remembering what matching found.
//!
//! Which forms an instruction may take, and where its expressions are, depends only on its *signature*: its mnemonic,
//! the flags, the kinds of its tokens, and the sets that its registers belong to. `lda (p),y` and `lda (q),y` have one
//! signature. A source has few, so each is matched once.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};
use wes_core::slots::{Slots, mix};
use wes_core::{Kind, Role};

use super::binder::{Register, Sources};
use super::expansion::{Expander, keep_most};
use super::{Candidate, Failure, Formula, Item, Matcher, Reading};
use crate::table::{Input, OperandStyle, Run, Step, Table, View, WHOLE_VIEW, WordRow};

/// All that a plan depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature {
    /// One byte for each item: its kind, or its [`WordRow::class`].
    items: u128,
    /// The flags in the high half, and the mnemonic in the low.
    context: u64,
}

impl Signature {
    /// The most items that one can hold.
    pub const MOST_ITEMS: usize = size_of::<u128>();
    /// For a plan that cannot be remembered. No mnemonic has this number.
    pub const ONE_OFF: Signature = Signature { items: 0, context: u64::MAX };
    /// That of a statement with no operands yet.
    #[inline(always)]
    pub fn new(mnemonic: u32, flags: u32) -> Self {
        Signature { items: 0, context: u64::from(flags) << 32 | u64::from(mnemonic) }
    }

    /// Adds the byte of an item. The caller keeps count.
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        self.items = self.items << 8 | u128::from(byte);
    }

    /// For a caller that tells its statements apart in its own way.
    #[inline(always)]
    pub fn packed(mnemonic: u32, flags: u32, items: u128) -> Self {
        Signature { items, ..Signature::new(mnemonic, flags) }
    }

    /// That of a statement whose operands have been read.
    #[inline(always)]
    pub fn of(table: &Table, statement: &Statement) -> Self {
        let mut signature = Signature::new(statement.mnemonic, statement.flags);
        let mut count = 0;
        for &item in statement.items {
            // No statement of this kind has the tokens whose kinds stand for its other items.
            let (kind, class) = match item {
                Item::Token(kind) => (Some(kind), None),
                Item::Value => (Some(Kind::NUMBER), None),
                Item::Word(word) => (None, Some(table.word(word).class)),
                Item::List(word) => (Some(Kind::STRING), Some(table.word(word).class)),
                Item::AnyOf(set) => (Some(Kind::NAME), Some(u8::try_from(set + 1).unwrap_or(WordRow::UNCLASSED))),
            };
            if class == Some(WordRow::UNCLASSED) {
                return Signature::ONE_OFF;
            }
            for byte in kind.map(|kind| kind.0).into_iter().chain(class) {
                signature.push(byte);
                count += 1;
            }
        }
        if count <= Signature::MOST_ITEMS { signature } else { Signature::ONE_OFF }
    }

    /// Whether some item has no class, so that it stands for statements that differ.
    pub(crate) fn is_vague(self) -> bool {
        self == Signature::ONE_OFF || self.items.to_le_bytes().contains(&WordRow::UNCLASSED)
    }

    /// The same with each class as a view has it. No statement has this as its own signature.
    pub(crate) fn in_view(self, view: &View) -> Self {
        const IN_VIEW: u64 = 1 << (u32::BITS - 1);
        let items = self.items.to_le_bytes().map(|byte| view[usize::from(byte)]);
        Signature { items: u128::from_le_bytes(items), context: self.context | IN_VIEW }
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        let high = (self.items >> u64::BITS) as u64;
        mix(self.items as u64, self.context ^ high.rotate_left(u64::BITS / 4))
    }
}

/// An instruction, as far as matching cares.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    /// In the table's `mnemonics`.
    pub mnemonic: u32,
    /// The flags that forms depend on.
    pub flags: u32,
    /// Its operands.
    pub items: &'a [Item],
    /// For each item that has been read, the number by which candidates know it. If empty, that is its position.
    pub numbers: &'a [u8],
    /// Which of a form's patterns they follow.
    pub style: OperandStyle,
}

/// How to encode instructions of one signature.
#[derive(Default)]
pub struct Plan {
    /// None if the operands suit no form.
    pub candidates: Vec<Candidate>,
    /// Where the statement's tokens have expressions, each with its role. They are numbered in this order.
    pub(crate) operands: Box<[(Run, Role)]>,
    /// Every value is plain, and there is no condition and no objection.
    pub(crate) is_plain: bool,
    /// There is one expression, which is no distance, and each candidate takes a wider one than the candidate before.
    pub(crate) widens: bool,
    /// The statement has more items than a signature holds.
    pub(crate) is_long: bool,
    /// Some expression has a word of the table in it, as a symbol.
    pub(crate) has_word_as_symbol: bool,
    /// It has candidates, and none of their values must be told from a label.
    pub(crate) is_easy_to_read: bool,
    /// Why there are no candidates, if the reason is not just the operands.
    pub(crate) failure: Option<Failure>,
}

impl Plan {
    /// For a statement whose expressions have been read.
    ///
    /// The candidates are in the order written. [`Plan::in_source_order`] gives them the order that source gets.
    pub fn for_values(table: &Table, statement: &Statement) -> Plan {
        Plan::new(table, statement, Reading::Values, Some(statement.flags))
    }

    /// Puts the candidates in the order in which [`crate::TableEncoder`] tries them.
    pub fn in_source_order(mut self) -> Plan {
        sort_for_source(&mut self.candidates);
        self
    }

    /// With no flags, every form is on.
    pub(crate) fn new(table: &Table, statement: &Statement, reading: Reading, flags: Option<u32>) -> Plan {
        let matcher = Matcher::new(table, statement.items, reading, statement.style, flags);
        let plan = matcher.matches(statement.mnemonic).map_err(Failure::from);
        let plan = plan.and_then(|matches| Plan::of_matches(table, statement, &matches, reading, flags));
        plan.unwrap_or_else(|failure| Plan { failure: Some(failure), ..Plan::default() })
    }

    fn of_matches(
        table: &Table,
        statement: &Statement,
        matches: &[super::matcher::Match],
        reading: Reading,
        flags: Option<u32>,
    ) -> Result<Plan, Failure> {
        let items = statement.items;
        let number_of =
            |position: u32| statement.numbers.get(position as usize).map_or(position, |&number| number.into());
        let mut runs: SmallVec<[Run; 8]> = matches.iter().flat_map(|found| found.values.iter().copied()).collect();
        runs.sort_unstable();
        runs.dedup();
        // Under a view, the plan also serves words of other classes.
        let has_whole_view =
            matches!(reading, Reading::Values) || table.mnemonics[statement.mnemonic as usize].view == WHOLE_VIEW;
        let is_constant = |word: &WordRow| word.is_constant && (has_whole_view || word.is_numeral);
        let word = |position: u32| match items[position as usize] {
            Item::Word(word) if is_constant(table.word(word)) => Register::fixed(table.word(word).number),
            _ => Register::at(number_of(position)),
        };
        let value = |run: Run| -> Formula {
            let operand = match reading {
                Reading::Tokens(_) => runs.partition_point(|&other| other < run),
                Reading::Values => number_of(run.0) as usize,
            };
            smallvec![Step::Input(Input::Operand(operand as u16))]
        };
        let mut candidates =
            Expander::new(table, flags).candidates(matches, Sources { items, word: &word, value: &value }, 0)?;
        if let Reading::Tokens(_) = reading {
            sort_for_source(&mut candidates);
        }
        keep_most(&mut candidates);
        let is_free = |candidate: &Candidate| candidate.conditions.is_empty() && candidate.objection.is_none();
        for candidate in &mut candidates {
            candidate.is_usual = is_free(candidate)
                && candidate.takes_any_registers()
                && usize::from(candidate.size) <= size_of::<u64>();
        }
        let role = |operand: usize| {
            candidates
                .iter()
                .find_map(|candidate| candidate.field_of(operand))
                .map_or(Role::Immediate, |field| field.role)
        };
        let values = || candidates.iter().flat_map(|candidate| &candidate.values);
        let is_plain = values().all(|value| value.is_plain) && candidates.iter().all(is_free);
        if let Reading::Values = reading {
            return Ok(Plan { is_plain, candidates, ..Plan::default() });
        }
        let is_name = |item: &Item| matches!(*item, Item::Word(word) if !table.word(word).is_numeral);
        let wants_constants = values().filter_map(|value| value.number).any(|number| table.number(number).is_constant);
        Ok(Plan {
            operands: runs.iter().enumerate().map(|(operand, &run)| (run, role(operand))).collect(),
            is_plain,
            widens: is_plain && runs.len() == 1 && widens(&candidates),
            is_long: items.len() > Signature::MOST_ITEMS,
            has_word_as_symbol: runs.iter().flat_map(|run| run.of(items)).any(is_name),
            is_easy_to_read: !candidates.is_empty() && !wants_constants,
            candidates,
            failure: None,
        })
    }
}

/// See [`Plan::widens`].
fn widens(candidates: &[Candidate]) -> bool {
    let width = |candidate: &Candidate| match &candidate.values[..] {
        [value] if value.number.is_some() && value.field.relative.is_none() => Some(value.field.bits),
        _ => None,
    };
    candidates.iter().map(width).is_sorted_by(|narrow, wide| narrow < wide)
        && candidates.iter().all(|candidate| width(candidate).is_some())
}

/// A pattern that spells a number out comes first, and otherwise the narrowest.
fn sort_for_source(candidates: &mut [Candidate]) {
    // A refusal has no bytes. It keeps its place after the forms that are written before it.
    let mut widest = 0;
    for candidate in candidates.iter_mut() {
        widest = widest.max(candidate.size);
        if candidate.is_refused() && candidate.size == 0 {
            candidate.size = widest;
        }
    }
    candidates.sort_by_key(|candidate| (Reverse(candidate.numerals), candidate.size));
}

/// The plans of one unit.
#[derive(Default)]
pub struct Plans {
    all: Vec<Plan>,
    /// The last of them could not be remembered, and gives way to the next.
    ends_with_one_off: bool,
    /// Each signature, with its plan's place.
    entries: Vec<(Signature, usize)>,
    known: Slots,
}

impl Plans {
    /// Where the plan for a signature is, if there is one yet.
    #[inline(always)]
    pub fn find(&self, signature: Signature) -> Option<usize> {
        self.known.find(signature.hash(), |entry| {
            let (own, plan) = self.entries[entry];
            (own == signature).then_some(plan)
        })
    }

    /// Adds a plan, and returns where it is.
    pub fn add(&mut self, signature: Signature, plan: Plan) -> usize {
        if self.ends_with_one_off {
            self.all.pop();
        }
        self.ends_with_one_off = signature == Signature::ONE_OFF;
        let index = self.all.len();
        self.all.push(plan);
        if !self.ends_with_one_off {
            self.share(signature, index);
        }
        index
    }

    /// Lets a plan that has been remembered serve a further signature.
    pub(crate) fn share(&mut self, signature: Signature, plan: usize) {
        let hash = signature.hash();
        self.entries.push((signature, plan));
        self.known.insert(self.entries.len() - 1, hash, |entry| self.entries[entry].0.hash());
    }

    /// The plan for a signature. `make` is called for the first statement that has it.
    #[inline(always)]
    pub fn get_or_make(&mut self, signature: Signature, make: impl FnOnce() -> Plan) -> &Plan {
        let index = self.find(signature).unwrap_or_else(|| self.add(signature, make()));
        &self[index]
    }
}

impl std::ops::Index<usize> for Plans {
    type Output = Plan;

    #[inline(always)]
    fn index(&self, index: usize) -> &Plan {
        &self.all[index]
    }
}
