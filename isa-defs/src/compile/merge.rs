//! Laying each description over the one that it extends, and checking the parts that stand alone.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use wes_core::text::nearest;
use wes_core::{ByteOrder, Cpu, Diagnostics, Fallible, Span, error};

use super::Layer;
use super::rows::{Format, Row, rows};
use super::types::Type;
use crate::schema::{At, Description, Order};

/// The limits of one table.
const MOST_FORMS: usize = 20_000;
const MOST_FLAGS: usize = u32::BITS as usize;
const ADDRESS_BITS: RangeInclusive<u32> = 1..=32;
const UNIT_BITS: RangeInclusive<u32> = 8..=64;

/// A description together with all that it inherits.
pub struct Merged<'a> {
    pub cpu: Cpu,
    pub description: &'a str,
    pub start: Span,
    pub flags: IndexMap<&'a str, bool>,
    pub types: IndexMap<&'a str, Type>,
    pub modes: IndexMap<&'a str, Format<'a>>,
    pub rows: Vec<Row<'a>>,
    /// The mnemonics, registers and fixed words that are written with capitals, as written.
    pub capitalized: BTreeSet<&'a str>,
}

pub fn merge<'a>(layers: &'a [Layer], diagnostics: &mut Diagnostics) -> Option<Merged<'a>> {
    let top = layers.last()?;
    let mut merged = Merged {
        cpu: diagnostics.check(cpu(layers, top))?,
        description: &top.content.description,
        start: top.start(),
        flags: IndexMap::new(),
        types: IndexMap::new(),
        modes: IndexMap::new(),
        rows: Vec::new(),
        capitalized: BTreeSet::new(),
    };
    for layer in layers {
        for (name, is_set) in &layer.content.flags {
            merged.flags.insert(name.get_ref(), *is_set);
        }
        for (name, mode) in &layer.content.modes {
            merged.modes.insert(name.get_ref(), Format::of_mode(layer, name, mode));
        }
        merged.add_types(layer, diagnostics);
        merged.remove_rows(layer, diagnostics);
        merged.add_rows(rows(layer, diagnostics));
        merged.add_capitalized(&layer.content);
    }
    for (count, limit, what) in [(merged.flags.len(), MOST_FLAGS, "flags"), (merged.rows.len(), MOST_FORMS, "forms")] {
        if count > limit {
            diagnostics.push(error(top.start(), format!("the CPU has {count} {what}; the limit is {limit}")));
        }
    }
    if diagnostics.has_errors() { None } else { Some(merged) }
}

fn cpu(layers: &[Layer], top: &Layer) -> Fallible<Cpu> {
    let Some(address_bits) = width(layers, "address_bits", |layer| &layer.address_bits, ADDRESS_BITS)? else {
        return Err(
            error(top.start(), "`address_bits` is missing").help("for 64 KiB of memory, write `address_bits = 16`")
        );
    };
    let unit_bits = width(layers, "unit_bits", |layer| &layer.unit_bits, UNIT_BITS)?.unwrap_or(8);
    let byte_order = match layers.iter().rev().find_map(|layer| layer.content.byte_order) {
        Some(Order::Big) => ByteOrder::Big,
        Some(Order::Little) | None => ByteOrder::Little,
    };
    Ok(Cpu { name: top.content.name.clone().into(), address_bits, unit_bits, byte_order })
}

/// The last value that the layers give for `key`.
fn width(
    layers: &[Layer],
    key: &str,
    get: fn(&Description) -> &Option<At<u32>>,
    range: RangeInclusive<u32>,
) -> Fallible<Option<u32>> {
    for layer in layers.iter().rev() {
        let Some(written) = get(&layer.content) else { continue };
        let bits = *written.get_ref();
        if !range.contains(&bits) {
            let message = format!("`{key}` is {bits}; the range is {} to {}", range.start(), range.end());
            return Err(error(layer.span(written), message));
        }
        return Ok(Some(bits));
    }
    Ok(None)
}

impl<'a> Merged<'a> {
    fn add_capitalized(&mut self, description: &'a Description) {
        let mut texts: Vec<&At<String>> = Vec::new();
        texts.extend(description.instructions.keys().chain(description.aliases.keys()));
        texts.extend(description.registers.values().flat_map(|members| members.keys()));
        texts.extend(description.modes.values().flat_map(|mode| mode.syntax.iter().chain(&mode.brackets)));
        texts.extend(description.forms.iter().flat_map(|form| form.brackets.iter().chain([&form.syntax])));
        texts.extend(description.pseudo.iter().flat_map(|pseudo| pseudo.brackets.iter().chain([&pseudo.syntax])));
        let is_separator = |part: char| !part.is_ascii_alphanumeric() && !"_.:".contains(part);
        for word in texts.into_iter().flat_map(|text| text.get_ref().split(is_separator)) {
            // A word with a colon is the `name:type` of an operand.
            if !word.contains(':') && word.bytes().any(|byte| byte.is_ascii_uppercase()) {
                self.capitalized.insert(word);
            }
        }
    }

    fn add_types(&mut self, layer: &'a Layer, diagnostics: &mut Diagnostics) {
        for (name, members) in &layer.content.registers {
            self.types.insert(name.get_ref(), Type::of_registers(layer, members, diagnostics));
        }
        for (name, operand) in &layer.content.operands {
            if layer.content.registers.contains_key(name) {
                let clash = error(layer.span(name), format!("`{}` is also a set of registers", name.get_ref()));
                diagnostics.push(clash.help("rename one"));
            } else if let Some(number) = Type::of_number(layer, operand, diagnostics) {
                self.types.insert(name.get_ref(), number);
            }
        }
    }

    fn remove_rows(&mut self, layer: &Layer, diagnostics: &mut Diagnostics) {
        for name in layer.content.removes.iter().map(|name| layer.quoted(name)) {
            let before = self.rows.len();
            self.rows.retain(|row| !row.mnemonic.eq_ignore_ascii_case(name.text));
            if self.rows.len() == before {
                let similar = nearest(name.text.as_bytes(), self.rows.iter().map(|row| &row.mnemonic));
                let unknown = error(name.span, format!("there is no instruction `{}` to remove", name.text));
                diagnostics.push(unknown.suggest(similar));
            }
        }
    }

    fn add_rows(&mut self, rows: Vec<Row<'a>>) {
        let replaced: BTreeSet<_> = rows.iter().map(Row::identity).collect();
        self.rows.retain(|row| !replaced.contains(&row.identity()));
        self.rows.extend(rows);
    }
}
