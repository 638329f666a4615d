//! How forms are written: for messages and for `wes isa show`.

use wes_core::text::alternatives;
use wes_isa_defs::engine::{Derivation, Flat};
use wes_isa_defs::table::{self, NumberRow, Objection};

use crate::mnemonic::ParsedMnemonic;
use crate::operands::{IP, follows_comma};
use crate::shape::{FormOperand, operands_of};
use crate::table::{Class, ENTRIES, Form, NARROW_SIZE, TABLE, UNIFIED, WIDE};

pub const REGISTERS: [&str; 16] =
    ["r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc"];
/// r0 to r7.
const LOW_REGISTERS: u32 = 0xff;

pub fn register_name(class: Class, number: u32) -> String {
    match class {
        Class::Single | Class::SingleList => format!("s{number}"),
        Class::Double | Class::DoubleList => format!("d{number}"),
        _ => REGISTERS[number as usize & 15].to_owned(),
    }
}

/// The runs of registers in a set: `r0-r7`, `lr`.
pub fn register_ranges(class: Class, mut set: u32) -> Vec<String> {
    let mut ranges = Vec::new();
    while set != 0 {
        let first = set.trailing_zeros();
        let mut last = first + (set >> first).trailing_ones() - 1;
        if matches!(class, Class::Core | Class::List | Class::ShiftRegister) {
            // sp, lr and pc are each named alone.
            last = last.min(first.max(IP.into()));
        }
        let [from, to] = [first, last].map(|number| register_name(class, number));
        ranges.push(if first == last { from } else { format!("{from}-{to}") });
        set &= !(u32::MAX >> (31 - last));
    }
    ranges
}

/// The punctuation before an operand, or all of one that is a mark.
pub fn punctuation(classes: &[Class], position: usize) -> &'static str {
    match (classes[position], follows_comma(classes, position)) {
        (Class::Open, true) => ", [",
        (Class::Open, false) => "[",
        (Class::Close, _) => "]",
        (Class::Writeback, _) => "!",
        (_, true) => ", ",
        (_, false) => "",
    }
}

/// Whether an operand is the index in `d0[1]`.
pub fn is_lane(classes: &[Class], position: usize) -> bool {
    position > 0 && classes[position - 1..=position] == [Class::Open, Class::Value]
}

/// A form with the first alternative of each of its choices.
pub struct Sketch {
    form: Form,
    derivation: Derivation,
    pub flat: Flat,
    operands: Vec<FormOperand>,
}

impl Sketch {
    pub fn new(form: Form) -> Self {
        let derivation = TABLE.derivations(form.0, usize::MAX).swap_remove(0);
        let operands = operands_of(TABLE, &derivation);
        Sketch { form, flat: Flat::new(TABLE, &derivation), derivation, operands }
    }

    pub fn has_literal(&self) -> bool {
        self.operands.iter().any(|operand| operand.class == Class::Literal)
    }

    /// In bytes. A refusal stands for a 16-bit form.
    pub fn size(&self) -> u8 {
        self.flat.size.max(NARROW_SIZE)
    }

    /// The name of a slot in the form. One of an alternative has that of its choice.
    fn letter(&self, slot: usize) -> char {
        let first = self.derivation.slots[slot].first;
        let is_choice = |&other: &usize| self.derivation.slots[other].pick.is_some_and(|pick| pick.first == first);
        let own = (0..slot).find(is_choice).unwrap_or(slot);
        // Of a formula, this is the last operand.
        TABLE
            .text(self.derivation.operand(TABLE, own).name)
            .chars()
            .rfind(char::is_ascii_alphabetic)
            .unwrap_or_default()
    }

    fn number(&self, slot: usize) -> Option<&'static NumberRow> {
        if let table::Class::Number(number) = self.derivation.class(TABLE, slot) {
            Some(TABLE.number(number))
        } else {
            None
        }
    }

    /// One bit for each register that a slot takes.
    fn registers(&self, slot: usize) -> u32 {
        match self.derivation.class(TABLE, slot) {
            table::Class::Named(set) => TABLE.numbers_of(set) as u32,
            table::Class::List(list) => TABLE.list(list).all as u32,
            _ => 0,
        }
    }

    /// Such as `add Rd, Rn, #i`.
    pub fn usage(&self) -> String {
        let classes: Vec<Class> = self.operands.iter().map(|operand| operand.class).collect();
        let mut usage = format!("{} ", self.form.entry().name());
        for (position, operand) in self.operands.iter().enumerate() {
            usage += punctuation(&classes, position);
            match operand.slot {
                Some(slot) if is_lane(&classes, position) => usage.push(self.letter(slot)),
                Some(slot) => usage += &self.operand_usage(operand.class, slot),
                None => {}
            }
        }
        usage.trim_end().to_owned()
    }

    fn operand_usage(&self, class: Class, slot: usize) -> String {
        let letter = self.letter(slot);
        let registers = self.registers(slot);
        match (class, self.number(slot)) {
            (Class::Core, _) if registers.is_power_of_two() => REGISTERS[registers.trailing_zeros() as usize].into(),
            (Class::Core, _) => format!("R{letter}"),
            (Class::Single, _) => format!("S{letter}"),
            (Class::Double, _) => format!("D{letter}"),
            (Class::Literal, _) => "=value".into(),
            (Class::Shift, _) => format!("shift #{letter}"),
            (Class::ShiftRegister, _) => format!("shift R{letter}"),
            (Class::Word, _) => "name".into(),
            (Class::List, _) => "{registers}".into(),
            (Class::SingleList, _) => "{Sn-Sm}".into(),
            (Class::DoubleList, _) => "{Dn-Dm}".into(),
            (Class::Option, _) => format!("{{{letter}}}"),
            (_, Some(row)) if row.origin.is_some() => "label".into(),
            (_, Some(row)) if row.field.min == row.field.max => format!("#{}", row.field.min),
            _ => format!("#{letter}"),
        }
    }

    /// Its halfwords, each from the highest bit down, with an operand's letter for each of its bits.
    fn encoding(&self) -> String {
        // With its choices open, their bits are those of no one alternative.
        let flat = TABLE.flat(self.form.0);
        let symbol = |bit: u8| match flat.placed.iter().find(|placed| placed.slice.spread(-1) >> bit & 1 != 0) {
            Some(placed) => self.letter(placed.slot.into()),
            None => char::from(b'0' + (flat.known.bits >> bit & 1) as u8),
        };
        let halfword = |start: u8| (start..start + 16).rev().map(symbol).collect::<String>();
        (0..flat.size / 2).map(|index| halfword(16 * index)).collect::<Vec<_>>().join(" ")
    }

    /// What it needs of the core and its place, and what its operands can be.
    fn limits(&self) -> String {
        let named = |set: u32, prefix: &'static str| {
            let names = (0..).zip(TABLE.flags.iter()).filter(move |(bit, _)| set >> bit & 1 != 0);
            names.map(move |(_, &name)| format!("{prefix}{}", TABLE.text(name).replace("quiet", "it")))
        };
        let when = self.form.row().when;
        let needed = named(when.set & !UNIFIED, "");
        let mut limits: Vec<String> = needed.chain(named(when.clear & !WIDE, "not ")).collect();
        for limit in self.operands.iter().filter_map(|operand| self.limit(operand.class, operand.slot?)) {
            if !limits.contains(&limit) {
                limits.push(limit);
            }
        }
        limits.join("; ")
    }

    fn limit(&self, class: Class, slot: usize) -> Option<String> {
        let registers = self.registers(slot);
        let limit = match (class, self.number(slot)) {
            (Class::Core | Class::List, _) if registers == LOW_REGISTERS || class == Class::List => {
                register_ranges(class, registers).join(" ")
            }
            // The range of a shift depends on its kind.
            (Class::Shift, _) if self.derivation.slots[slot].first != 0 => return None,
            (_, Some(row)) if !row.title.is_empty() => TABLE.text(row.title).into(),
            (Class::Value | Class::Shift | Class::Literal, Some(row))
                if row.field.min < row.field.max && !Values::of(row).is_any() =>
            {
                ranges(&[row])
            }
            _ => return None,
        };
        Some(format!("{}: {limit}", self.letter(slot)))
    }
}

/// The multiples of `step` from `min` to `max`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Values {
    step: u32,
    min: i64,
    max: i64,
}

impl Values {
    /// For a type whose values lie all over a word.
    const ANY: Values = Values { step: 1, min: i64::MIN, max: i64::MAX };

    fn of(row: &NumberRow) -> Values {
        if row.field.wrap != 0 {
            return Values::ANY;
        }
        let stretch = row.mapping.and_then(|mapping| mapping.stretches.of(&TABLE.stretches).first());
        Values {
            step: stretch.map_or(row.field.step.into(), |stretch| stretch.step),
            min: row.field.min,
            max: row.field.max,
        }
    }

    fn is_any(self) -> bool {
        self == Values::ANY
    }

    /// Whether `later`, which sorts after this, continues it or lies within it.
    fn can_absorb(&self, later: Values) -> bool {
        if self.step == later.step {
            return later.min <= self.max.saturating_add(self.step.into());
        }
        self.min <= later.min && later.max <= self.max
    }

    fn describe(self) -> String {
        let Values { step, min, max } = self;
        match step {
            _ if min == max => min.to_string(),
            _ if self.is_any() => "32 bits".into(),
            1 => format!("{min} to {max}"),
            _ => format!("a multiple of {step} from {min} to {max}"),
        }
    }
}

/// The values that some types take together.
pub fn ranges(rows: &[&NumberRow]) -> String {
    let mut all: Vec<_> = rows.iter().map(|row| Values::of(row)).collect();
    all.sort_unstable();
    let mut merged: Vec<Values> = Vec::new();
    for values in all {
        match merged.iter_mut().find(|earlier| earlier.can_absorb(values)) {
            Some(earlier) => earlier.max = earlier.max.max(values.max),
            None => merged.push(values),
        }
    }
    alternatives(merged.into_iter().map(Values::describe))
}

/// The usage, encoding and limits of each form of a mnemonic, or of all. A mnemonic includes its data types and conditions.
pub fn reference(mnemonic: Option<&str>) -> Vec<Vec<String>> {
    let mnemonic =
        mnemonic.map(|name| ParsedMnemonic::parse(name.as_bytes()).map_or(name, |spelling| spelling.entry().name()));
    let is_wanted = |name: &str| mnemonic.is_none_or(|wanted| name == wanted || name.split('.').next() == Some(wanted));
    let entries = ENTRIES.iter().filter(|entry| is_wanted(ENTRIES[usize::from(entry.stem)].name()));
    let forms = entries
        .flat_map(|entry| entry.forms())
        .filter(|form| !matches!(form.rule().objection, Some(Objection::Refuse(_))));
    forms.map(Sketch::new).map(|sketch| vec![sketch.usage(), sketch.encoding(), sketch.limits()]).collect()
}
