//! Asking the instruction engine for the candidates of a mnemonic and its operands.

use smallvec::SmallVec;
use wes_core::Kind;
use wes_isa_defs::OperandStyle;
use wes_isa_defs::engine::{Item, Plan, Plans, Signature, Statement};

use crate::mnemonic::CONDITIONS;
use crate::operands::{Args, Detail};
use crate::shape::SHIFTS;
use crate::table::{
    CONDITIONAL, Class, Entry, Features, Form, NARROW, NARROW_SIZE, SET_ANY, SET_D, SET_S, TABLE, WIDE_SIZE,
};

/// A [`Request::size`] that every form has.
pub const ANY_SIZE: u8 = 0;

/// What is being assembled, apart from its operands.
#[derive(Clone, Copy)]
pub struct Request {
    pub entry: &'static Entry,
    pub state: Features,
    /// The size in bytes that it must have, or [`ANY_SIZE`].
    pub size: u8,
    pub condition: u8,
}

/// How `#-0` is given to the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
enum MinusZero {
    AsWritten,
    AsValue,
}

/// Operands as the engine takes them.
#[derive(Default)]
struct Items {
    items: SmallVec<[Item; 24]>,
    /// For each, the position of the operand that it is a part of.
    positions: SmallVec<[u8; 24]>,
}

impl Request {
    /// Asks for [`NARROW`] or [`crate::table::WIDE`] forms, or with 0 for either.
    #[inline]
    pub fn at_width(self, width: Features) -> Request {
        let size = match width {
            0 => ANY_SIZE,
            NARROW => NARROW_SIZE,
            _ => WIDE_SIZE,
        };
        Request { state: self.state | width, size, ..self }
    }

    /// Whether it may have a form of this size. See [`Form::when`].
    pub fn admits(&self, form: Form, size: u8, has_literal: bool) -> bool {
        form.when(size, has_literal).holds(self.state) && (self.size == ANY_SIZE || self.size == size)
    }

    /// Its plan, from those that a unit has made so far.
    #[inline(always)]
    pub fn known_plan<'p>(self, args: &Args, plans: &'p mut Plans) -> &'p Plan {
        let condition = if self.state & CONDITIONAL != 0 { self.condition } else { 0 };
        let [low, high] = self.entry.mnemonic.to_le_bytes();
        let mnemonic = u32::from_le_bytes([low, high, self.size, condition]);
        plans.get_or_make(Signature::packed(mnemonic, self.state, args.signature()), || self.plan(args))
    }

    /// The candidates that have operands of these classes, in the order written.
    #[inline(never)]
    pub fn plan(self, args: &Args) -> Plan {
        // Only the forms that tell it from 0 spell `#-0` out.
        if args.iter().any(|arg| arg.detail == Detail::MinusZero) {
            let plan = self.plan_with(args, MinusZero::AsWritten);
            if !plan.candidates.is_empty() {
                return plan;
            }
        }
        self.plan_with(args, MinusZero::AsValue)
    }

    fn plan_with(self, args: &Args, minus_zero: MinusZero) -> Plan {
        let mut entry = self.entry;
        if self.state & CONDITIONAL != 0 && entry.holds_condition {
            entry = Entry::find(&[entry.name(), CONDITIONS[usize::from(self.condition)]].concat()).unwrap_or(entry);
        }
        let Items { items, positions } = Items::of(args, minus_zero);
        let mnemonic = entry.mnemonic.into();
        let statement =
            Statement { mnemonic, flags: self.state, items: &items, numbers: &positions, style: OperandStyle::Plain };
        let mut plan = Plan::for_values(TABLE, &statement);
        for candidate in &mut plan.candidates {
            // A refusal has no encoding, and stands for a 16-bit form.
            candidate.size = candidate.size.max(NARROW_SIZE);
        }
        plan.candidates
            .retain(|candidate| self.admits(Form(candidate.form), candidate.size, args.has(1, Class::Literal)));
        plan
    }
}

impl Items {
    fn of(args: &Args, minus_zero: MinusZero) -> Items {
        let mut all = Items::default();
        let mark = |mark: u8| Item::Token(Kind(mark));
        let first_of = |set: u16| Item::List(TABLE.set(set)[0].word);
        let word = |name: &str| {
            Item::Word(TABLE.find_word(name.as_bytes(), &wes_core::Notation::PLAIN).expect("the table has it"))
        };
        for (position, arg) in args.iter().enumerate() {
            let mut push = |items: &[Item]| {
                all.items.extend_from_slice(items);
                all.positions.resize(all.items.len(), position as u8);
            };
            if args.follows_comma(position) {
                push(&[mark(b',')]);
            }
            if let Detail::Shift(shift) = arg.detail {
                push(&[word(SHIFTS[usize::from(shift)])]);
            }
            match (args.class(position), arg.detail) {
                (Class::Core | Class::ShiftRegister, _) => push(&[Item::AnyOf(SET_ANY)]),
                (Class::Single, _) => push(&[Item::AnyOf(SET_S)]),
                (Class::Double, _) => push(&[Item::AnyOf(SET_D)]),
                (Class::Shift, Detail::Shift(crate::operands::RRX)) => {}
                (Class::Value, Detail::MinusZero) if minus_zero == MinusZero::AsWritten => {
                    push(&[mark(b'-'), Item::Word(TABLE.find_numeral(0).expect("the table has it"))]);
                }
                (Class::Value | Class::Shift, _) => push(&[Item::Value]),
                (Class::Literal, _) => push(&[mark(b'='), Item::Value]),
                (Class::Option, _) => push(&[mark(b'{'), Item::Value, mark(b'}')]),
                (Class::Word, Detail::Word(word)) => push(&[Item::Word(word)]),
                (Class::Word, _) => push(&[Item::Token(Kind::NAME)]),
                (Class::List, _) => push(&[mark(b'{'), first_of(SET_ANY), mark(b'}')]),
                (Class::SingleList, _) => push(&[mark(b'{'), first_of(SET_S), mark(b'}')]),
                (Class::DoubleList, _) => push(&[mark(b'{'), first_of(SET_D), mark(b'}')]),
                (Class::Open, _) => push(&[mark(b'[')]),
                (Class::Close, _) => push(&[mark(b']')]),
                (Class::Writeback, _) => push(&[mark(b'!')]),
            }
        }
        all
    }
}
