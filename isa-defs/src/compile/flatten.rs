//! Packing resolved forms into the lists of a [`Table`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use wes_core::{Fallible, Field, Kind, error};

use super::merge::Merged;
use super::resolve::{Form, Pattern, Resolved};
use crate::table::{
    FormRow, Member, MnemonicRow, Piece, Run, Shape, Spelling, Step, Table, ValueSlot, WordRow, WordSlot,
};

/// The most distinct fields, and the most registers and fixed words, in one table.
const DISTINCT: usize = 4_000;

#[derive(Default)]
struct Lists<'a> {
    text: String,
    texts: BTreeMap<&'a str, Run>,
    words: Vec<&'a str>,
    shapes: Vec<Shape>,
    pieces: Vec<Piece>,
    spellings: Vec<Spelling>,
    word_slots: Vec<WordSlot>,
    members: Vec<Member>,
    value_slots: Vec<ValueSlot>,
    formulas: Vec<Step>,
    fields: Vec<Field>,
}

/// Appends `items`, unless the list has the same run already. Searching only its end keeps large tables linear.
fn share<T: PartialEq + Copy>(list: &mut Vec<T>, items: &[T]) -> Run {
    if items.is_empty() {
        return Run::default();
    }
    let recent = list.len().saturating_sub(512);
    let found = (recent..list.len()).find(|&start| list[start..].starts_with(items));
    let start = found.unwrap_or_else(|| {
        list.extend_from_slice(items);
        list.len() - items.len()
    });
    Run(start as u32, (start + items.len()) as u32)
}

pub fn flatten(merged: &Merged, resolved: &Resolved) -> Fallible<Table> {
    let patterns = resolved.forms.iter().flat_map(|form| &form.format.patterns);
    let words: BTreeSet<&str> = patterns
        .flat_map(|pattern| &pattern.words)
        .flat_map(|words| &words.members)
        .map(|(word, _)| word.as_str())
        .collect();
    let mut lists = Lists { words: words.into_iter().collect(), ..Lists::default() };

    let mut by_mnemonic: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for (index, form) in resolved.forms.iter().enumerate() {
        by_mnemonic.entry(&form.row.mnemonic).or_default().push(index as u32);
    }
    let names: Vec<&str> = by_mnemonic.keys().copied().collect();
    let mut mnemonics = Vec::new();
    for (name, forms) in &by_mnemonic {
        let shapes = [0, 1].map(|notation| lists.add_shapes(resolved, forms, notation));
        mnemonics.push(MnemonicRow { name: lists.text(name), shapes });
        if lists.fields.len().max(lists.words.len()) > DISTINCT {
            return Err(error(
                merged.start,
                format!("the limit is {DISTINCT} registers and {DISTINCT} distinct fields in one CPU"),
            ));
        }
    }
    let forms = resolved.forms.iter().map(|form| lists.form_row(form, &names)).collect();
    Ok(Table {
        name: merged.cpu.name.clone(),
        description: merged.description.to_owned().into(),
        address_bits: merged.cpu.address_bits,
        unit_bits: merged.cpu.unit_bits,
        byte_order: merged.cpu.byte_order,
        initial_flags: merged.flags.values().rev().fold(0, |flags, &set| flags << 1 | u32::from(set)),
        flags: merged.flags.keys().map(|flag| lists.text(flag)).collect(),
        capitalized: merged.capitalized.iter().map(|word| lists.text(word)).collect(),
        longest_mnemonic: names.iter().map(|name| name.len()).max().unwrap_or(0),
        words: lists.word_rows().into(),
        text: lists.text.into(),
        mnemonics: mnemonics.into(),
        shapes: lists.shapes.into(),
        pieces: lists.pieces.into(),
        spellings: lists.spellings.into(),
        word_slots: lists.word_slots.into(),
        members: lists.members.into(),
        value_slots: lists.value_slots.into(),
        formulas: lists.formulas.into(),
        forms,
        fields: lists.fields.into(),
    })
}

impl<'a> Lists<'a> {
    fn text(&mut self, text: &'a str) -> Run {
        *self.texts.entry(text).or_insert_with(|| {
            self.text.push_str(text);
            Run((self.text.len() - text.len()) as u32, self.text.len() as u32)
        })
    }

    fn field(&mut self, field: Field) -> u16 {
        share(&mut self.fields, &[field]).0 as u16
    }

    fn word_rows(&mut self) -> Vec<WordRow> {
        let sets: BTreeSet<(u32, u32)> = self.word_slots.iter().map(|slot| (slot.members.0, slot.members.1)).collect();
        let mut memberships = vec![Vec::new(); self.words.len()];
        for (index, &(start, end)) in sets.iter().enumerate() {
            Run(start, end)
                .of(&self.members)
                .iter()
                .for_each(|member| memberships[usize::from(member.word)].push(index));
        }
        let mut classes = BTreeMap::new();
        let words = self.words.clone();
        let row = |(word, sets): (&'a str, Vec<usize>)| {
            let next = WordRow::FIRST_CLASS.saturating_add(classes.len().min(255) as u8);
            WordRow { text: self.text(word), class: *classes.entry(sets).or_insert(next) }
        };
        words.into_iter().zip(memberships).map(row).collect()
    }

    fn form_row(&mut self, form: &'a Form, mnemonics: &[&str]) -> FormRow {
        FormRow {
            mnemonic: mnemonics.partition_point(|name| *name < form.row.mnemonic.as_str()) as u32,
            mode: self.text(form.mode),
            title: self.text(form.format.title),
            size: form.format.layout.size,
            bits: form.bits,
            mask: form.format.layout.mask(),
            when_set: form.format.when_set,
            when_clear: form.format.when_clear,
            cycles: form.cycles,
            is_alias: form.row.is_alias,
        }
    }

    /// Groups the forms of one mnemonic by their pattern in one notation.
    fn add_shapes(&mut self, resolved: &'a Resolved, forms: &[u32], notation: usize) -> Run {
        let form = |index: u32| &resolved.forms[index as usize];
        let mut groups: BTreeMap<&[Piece], Vec<u32>> = BTreeMap::new();
        for &index in forms {
            groups.entry(&form(index).format.patterns[notation].pieces).or_default().push(index);
        }
        // `stx (p),y` must not pass for `stx p,y` with needless parentheses, so the modes that it lacks are listed too.
        let own: Vec<&[Piece]> = groups.keys().copied().collect();
        for mode in &resolved.modes {
            let pieces = &mode.patterns[notation].pieces;
            if own.iter().any(|own| could_pass_for(pieces, own)) {
                groups.entry(pieces).or_default();
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        let values = |pieces: &[Piece]| pieces.iter().filter(|&&piece| piece == Piece::Value).count();
        groups.sort_by_key(|(pieces, _)| (Reverse(pieces.len() - values(pieces)), values(pieces)));

        let start = self.shapes.len() as u32;
        for (pieces, mut forms) in groups {
            forms.sort_by_key(|&index| form(index).format.layout.size);
            let first_spelling = self.spellings.len() as u32;
            for index in forms {
                let spelling = self.spelling(index, &form(index).format.patterns[notation]);
                self.spellings.push(spelling);
            }
            self.shapes.push(Shape {
                pieces: share(&mut self.pieces, pieces),
                first: token_kind(pieces.first()),
                last: token_kind(pieces.last()),
                spellings: Run(first_spelling, self.spellings.len() as u32),
            });
        }
        Run(start, self.shapes.len() as u32)
    }

    fn spelling(&mut self, form: u32, pattern: &'a Pattern) -> Spelling {
        let mut word_slots = Vec::new();
        for words in &pattern.words {
            let word = |name: &str| self.words.partition_point(|word| *word < name) as u16;
            let member =
                |((name, number), rank): (&(String, i64), u16)| Member { word: word(name), rank, number: *number };
            let mut members: Vec<_> = words.members.iter().zip(0..=u16::MAX).map(member).collect();
            members.sort_by_key(|member| member.word);
            let members = share(&mut self.members, &members);
            word_slots.push(WordSlot { members, field: words.field.map(|field| self.field(field)) });
        }
        let values = pattern.values.iter();
        let value_slots: Vec<_> = values
            .map(|value| ValueSlot {
                operand: value.operand,
                formula: share(&mut self.formulas, &value.formula),
                field: self.field(value.field),
                offset: value.offset,
            })
            .collect();
        Spelling {
            form,
            display: self.text(&pattern.display),
            words: share(&mut self.word_slots, &word_slots),
            values: share(&mut self.value_slots, &value_slots),
        }
    }
}

/// Whether `pieces` are `other` with more around or beside one of its expressions, and no more commas.
fn could_pass_for(pieces: &[Piece], other: &[Piece]) -> bool {
    let commas = |pieces: &[Piece]| pieces.iter().filter(|&&piece| piece == Piece::Mark(b',')).count();
    let widens = |at: usize| {
        let middle = pieces.strip_prefix(&other[..at]).and_then(|rest| rest.strip_suffix(&other[at + 1..]));
        other[at] == Piece::Value && middle.is_some_and(|middle| middle.len() > 1 && middle.contains(&Piece::Value))
    };
    commas(pieces) == commas(other) && (0..other.len()).any(widens)
}

fn token_kind(piece: Option<&Piece>) -> u8 {
    match piece {
        None => Kind::END.0,
        Some(Piece::Mark(kind)) => *kind,
        Some(Piece::Number(_)) => Kind::NUMBER.0,
        Some(Piece::Word) => Kind::NAME.0,
        Some(Piece::Value) => Shape::ANY,
    }
}
