//! Which opcodes a key of `[microcode.steps]` stands for.

use wes_core::text::nearest;
use wes_core::{Fallible, error};

use super::step::split;
use super::wiring::Wiring;
use crate::check::Known;
use crate::pattern::Quoted;
use crate::table::{Spelling, Table};

/// `key` is an opcode, or a mnemonic that a mode or some registers may follow.
pub fn of_key(table: &Table, key: Quoted, wiring: &Wiring) -> Fallible<Vec<usize>> {
    let literal = |(prefix, radix)| usize::from_str_radix(key.text.strip_prefix(prefix)?, radix).ok();
    if let Some(opcode) = [("0x", 16), ("0b", 2), ("", 10)].into_iter().find_map(literal) {
        let fits = opcode >> wiring.opcode.len() == 0;
        return fits
            .then(|| vec![opcode])
            .ok_or_else(|| error(key.span, format!("an opcode has {} bits", wiring.opcode.len())));
    }
    let words: Vec<Quoted> = split(key, &[' ', ',']).collect();
    let name = words.first().map_or(String::new(), |word| word.text.to_ascii_lowercase());
    let mnemonic = table.find_mnemonic(name.as_bytes()).ok_or_else(|| {
        let similar = nearest(name.as_bytes(), (0..table.mnemonics.len()).map(|index| table.mnemonic_name(index)));
        error(words.first().map_or(key.span, |word| word.span), format!("there is no instruction `{name}`"))
            .suggest(similar)
    })?;
    let mut opcodes = Vec::new();
    for (_, spelling) in table.spellings_of(mnemonic, false).filter(|(_, spelling)| !table.form(spelling).is_alias) {
        let has_mode = words.get(1).is_some_and(|word| word.text == table.text(table.form(spelling).mode));
        opcodes.extend(of_form(table, spelling, &words[1 + usize::from(has_mode)..], wiring));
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
    let is_possible = |opcode: &usize| {
        let place = |known: Known, (bit, position): (usize, &u32)| Known {
            bits: known.bits | ((opcode >> bit & 1) as u128) << position,
            mask: known.mask | 1 << position,
        };
        let known = wiring
            .opcode_bits
            .iter()
            .enumerate()
            .fold(Known { bits: 0, mask: 0 }, place)
            .with(Known::of(table.form(spelling)));
        known.is_some_and(|known| {
            slots.iter().enumerate().all(|(index, slot)| {
                slot.members.of(&table.members).iter().any(|member| {
                    let name = table.text(table.words[usize::from(member.word)].text);
                    wanted.get(index).is_none_or(|wanted| wanted.text == "*" || wanted.text.eq_ignore_ascii_case(name))
                        && slot.field.is_none_or(|field| {
                            known.with(Known::register(&table.fields[usize::from(field)], member.number)).is_some()
                        })
                })
            })
        })
    };
    (0..1 << wiring.opcode.len()).filter(|_| wanted.len() <= slots.len()).filter(is_possible).collect()
}
