//! Which opcodes a key of `[microcode.steps]` stands for.

use wes_core::text::nearest;
use wes_core::{Fallible, error};

use super::step::split;
use super::wiring::Wiring;
use crate::check::Known;
use crate::formula::split_radix;
use crate::pattern::Quoted;
use crate::table::{OperandStyle, Spelling, Table, WordSlot};

/// `key` is an opcode, or a mnemonic that a mode or some registers may follow.
pub fn of_key(table: &Table, key: Quoted, wiring: &Wiring) -> Fallible<Vec<usize>> {
    let (digits, radix) = split_radix(key.text);
    if let Ok(opcode) = usize::from_str_radix(digits, radix) {
        if opcode >> wiring.opcode.len() != 0 {
            return Err(error(key.span, format!("an opcode has {} bits", wiring.opcode.len())));
        }
        return Ok(vec![opcode]);
    }
    let words: Vec<Quoted> = split(key, &[' ', ',']).collect();
    let name = words.first().map_or(String::new(), |word| word.text.to_ascii_lowercase());
    let mnemonic = table.find_mnemonic(name.as_bytes()).ok_or_else(|| {
        let similar = nearest(name.as_bytes(), (0..table.mnemonics.len()).map(|index| table.mnemonic_name(index)));
        error(words.first().map_or(key.span, |word| word.span), format!("there is no instruction `{name}`"))
            .suggest(similar)
    })?;
    let mut opcodes = Vec::new();
    for (_, spelling) in table.spellings_of(mnemonic, OperandStyle::Plain) {
        let form = table.form(spelling);
        let registers = match &words[1..] {
            [mode, registers @ ..] if mode.text == table.text(form.mode) => registers,
            registers => registers,
        };
        if !form.is_alias {
            opcodes.extend(of_form(table, spelling, registers, wiring));
        }
    }
    if opcodes.is_empty() {
        return Err(error(key.span, format!("this names no form of {name} that has an encoding of its own"))
            .help("after the mnemonic may come one of its modes, and then its registers in order, with `*` for any"));
    }
    Ok(opcodes)
}

/// The opcodes of a form whose first registers are `wanted`.
pub fn of_form(table: &Table, spelling: &Spelling, wanted: &[Quoted], wiring: &Wiring) -> Vec<usize> {
    let slots = spelling.words.of(&table.word_slots);
    if wanted.len() > slots.len() {
        return Vec::new();
    }
    let is_possible = |&opcode: &usize| {
        let Some(known) = bits_of(opcode, wiring).with(Known::of(table.form(spelling))) else { return false };
        slots.iter().enumerate().all(|(index, slot)| has_register(table, slot, wanted.get(index), known))
    };
    (0..1 << wiring.opcode.len()).filter(is_possible).collect()
}

/// What an opcode says of an instruction's bits.
fn bits_of(opcode: usize, wiring: &Wiring) -> Known {
    let mut known = Known::default();
    for (bit, position) in wiring.opcode_bits.iter().enumerate() {
        known.bits |= ((opcode >> bit & 1) as u128) << position;
        known.mask |= 1 << position;
    }
    known
}

/// Whether a slot takes a register that is wanted and whose number agrees with the known bits.
fn has_register(table: &Table, slot: &WordSlot, wanted: Option<&Quoted>, known: Known) -> bool {
    slot.members.of(&table.members).iter().any(|member| {
        let name = table.word_text(member.word);
        let is_wanted = wanted.is_none_or(|wanted| wanted.text == "*" || wanted.text.eq_ignore_ascii_case(name));
        let agrees = |field| known.with(Known::register(table.field(field), member.number)).is_some();
        is_wanted && slot.field.is_none_or(agrees)
    })
}
