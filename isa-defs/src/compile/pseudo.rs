//! Pseudo-instructions. Each becomes one form, whose bits are those of the instructions that it stands for and whose
//! fields take formulas over its own operands. So it is sized, listed and linked like any other.

use std::rc::Rc;

use wes_core::text::nearest;
use wes_core::{Cycles, Fallible, Field, RangeRule, error};

use super::merge::{Merged, Row, RowFormat, Type, split_mnemonic};
use super::resolve::{Declared, Form, Operands, Pattern, Shaped, Value, Words, declare, spell};
use crate::layout::{LONGEST, Layout};
use crate::pattern::{self, Argument, Element, Quoted, Term};
use crate::table::{Piece, Spelling, Step};

/// What the instructions add up to.
#[derive(Default)]
struct Expansion<'a> {
    /// It places the registers that are passed on.
    layout: Layout<'a>,
    /// The fields for numbers, each with its offset and its formula.
    values: Vec<(Field, u8, Vec<Term<'a>>)>,
    cycles: Vec<Cycles>,
    when: (u32, u32),
}

/// `None` for a row that is no pseudo-instruction.
pub fn expand<'a>(merged: &'a Merged, row: &'a Row, forms: &[Form<'a>]) -> Fallible<Option<Form<'a>>> {
    let RowFormat::Pseudo(patterns, lines) = &row.format else { return Ok(None) };
    if lines.is_empty() {
        return Err(error(row.span, "this stands for nothing").help("list at least one instruction under `expands`"));
    }
    let Declared { elements, operands } = declare(merged, *patterns)?;
    let mut expansion = Expansion::default();
    for &line in lines {
        expansion.append(line, &operands, forms)?;
    }
    let patterns =
        [expansion.pattern(merged, patterns[0], &elements[0])?, expansion.pattern(merged, patterns[1], &elements[1])?];
    let Expansion { layout, cycles, when: (when_set, when_clear), .. } = expansion;
    let sum = |total: Cycles, own: &Cycles| Cycles {
        least: total.least.saturating_add(own.least),
        most: total.most.saturating_add(own.most),
    };
    let cycles = cycles.iter().filter(|_| cycles.iter().all(|own| own.least > 0)).fold(Cycles::default(), sum);
    let bits = layout.fixed;
    Ok(Some(Form {
        row,
        mode: "",
        format: Rc::new(Shaped { title: "", layout, patterns, when_set, when_clear }),
        bits,
        cycles,
    }))
}

/// The set of the register operand that an argument is, if it is one.
fn register<'a>(argument: &Argument, operands: &Operands<'a>) -> Option<(&'a str, &'a [(String, i64)])> {
    let Argument::Formula(terms) = argument else { return None };
    let [Term::Name(used)] = terms[..] else { return None };
    operands.iter().find_map(|(name, kind)| match kind {
        Type::Words(members) if name.text == used.text => Some((name.text, &members[..])),
        _ => None,
    })
}

/// The words and the numbers among some arguments, if they have a form's pattern.
fn split<'r, 'a>(
    pattern: &Pattern,
    arguments: &'r [Argument<'a>],
    operands: &Operands,
) -> Option<[Vec<&'r Argument<'a>>; 2]> {
    let mut words = Vec::new();
    let mut numbers = Vec::new();
    for (piece, argument) in pattern.pieces.iter().zip(arguments) {
        let slot = pattern.words.get(words.len()).map_or(&[][..], |slot| &slot.members);
        let has = |name: &str, number: Option<i64>| {
            slot.iter().any(|own| own.0.eq_ignore_ascii_case(name) && number.is_none_or(|number| number == own.1))
        };
        match (piece, argument, register(argument, operands)) {
            (Piece::Mark(kind), Argument::Mark(mark), _) if *kind == mark.0 => {}
            (Piece::Word, Argument::Word(word), _) if has(word.text, None) => words.push(argument),
            (Piece::Word, _, Some((_, members))) if members.iter().all(|(name, number)| has(name, Some(*number))) => {
                words.push(argument)
            }
            (Piece::Number(own), Argument::Formula(terms), _) if matches!(terms[..], [Term::Step(Step::Constant(value))] if value == *own) =>
                {}
            (Piece::Value, Argument::Formula(_), None) => numbers.push(argument),
            _ => return None,
        }
    }
    (pattern.pieces.len() == arguments.len()).then_some([words, numbers])
}

/// Whether a field holds every value that a formula can have, as far as that is plain to see.
fn holds(field: &Field, formula: &[Term], operands: &Operands) -> bool {
    match *formula {
        [Term::Step(Step::Constant(value))] => field.relative.is_none() && field.check(value, RangeRule::AsField).is_ok(),
        [Term::Name(used)] => operands.iter().any(|(name, kind)| {
            matches!(kind, Type::Number(own) if name.text == used.text && own.anchor.is_some() == field.relative.is_some()
                && field.min <= own.field.min && own.field.max <= field.max)
        }),
        _ => false,
    }
}

impl<'a> Expansion<'a> {
    /// Adds the narrowest form that certainly holds the line's values, or else the widest.
    fn append(&mut self, line: Quoted<'a>, operands: &Operands<'a>, forms: &[Form<'a>]) -> Fallible {
        let (mnemonic, rest) = split_mnemonic(line)?;
        let arguments = pattern::call(rest)?;
        let formula =
            |argument: &Argument<'a>| if let Argument::Formula(terms) = argument { terms.clone() } else { Vec::new() };
        let named = forms.iter().filter(|form| form.row.mnemonic == mnemonic);
        let mut suitable: Vec<_> = named
            .clone()
            .filter_map(|form| Some((form, split(&form.format.patterns[0], &arguments, operands)?)))
            .collect();
        suitable.sort_by_key(|(form, _)| form.format.layout.size);
        let is_certain = |(form, [_, numbers]): &&(&Form, [Vec<&Argument<'a>>; 2])| {
            form.format.patterns[0]
                .values
                .iter()
                .all(|value| holds(&value.field, &formula(numbers[usize::from(value.operand)]), operands))
        };
        let Some((form, [words, numbers])) = suitable.iter().find(is_certain).or(suitable.last()) else {
            let spelt: Vec<_> = named
                .map(|form| format!("`{mnemonic} {}`", form.format.patterns[0].display.replace(Spelling::BREAK, "")))
                .collect();
            return Err(match nearest(mnemonic.as_bytes(), forms.iter().map(|form| &form.row.mnemonic)) {
                similar if spelt.is_empty() => {
                    error(line.part(0, mnemonic.len()).span, format!("there is no real instruction `{mnemonic}`"))
                        .suggest(similar)
                }
                _ => error(line.span, format!("{mnemonic} does not take these operands"))
                    .help(format!("it has {}; operands and formulas go in braces", spelt.join(", "))),
            });
        };

        let start = self.layout.size;
        let shaped = &form.format;
        if u32::from(start + shaped.layout.size) > LONGEST {
            return Err(error(
                line.span,
                format!("with this the pseudo-instruction passes the limit of {LONGEST} bytes"),
            )
            .help("make it a macro"));
        }
        self.layout.size += shaped.layout.size;
        self.layout.fixed |= form.bits << (start * 8);
        for (slot, argument) in shaped.patterns[0].words.iter().zip(words) {
            self.place_word(slot, argument, start, operands);
        }
        for value in &shaped.patterns[0].values {
            self.values.push((value.field, start + value.offset, formula(numbers[usize::from(value.operand)])));
        }
        self.cycles.push(form.cycles);
        self.when = (self.when.0 | shaped.when_set, self.when.1 | shaped.when_clear);
        Ok(())
    }

    fn place_word(&mut self, slot: &Words, argument: &Argument, start: u8, operands: &Operands<'a>) {
        let Some(field) = slot.field else { return };
        if let Some((name, _)) = register(argument, operands) {
            let bits = field.used_slices().flat_map(|slice| {
                (0..slice.width).map(move |bit| (name, slice.from + bit, slice.to + bit + start * 8))
            });
            self.layout.placed.extend(bits);
        } else if let Argument::Word(word) = argument {
            let number = slot
                .members
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(word.text))
                .map_or(0, |(_, number)| *number);
            self.layout.fixed |= field.spread(number) << (start * 8);
        }
    }

    /// The pattern in one notation. Its own numbers get fields without bits, which check their ranges.
    fn pattern(&self, merged: &Merged, text: Quoted, elements: &[(Element, Quoted)]) -> Fallible<Pattern> {
        let mut pattern = spell(merged, text, elements, &self.layout)?;
        let is_number = |kind: Quoted| matches!(merged.types[kind.text], Type::Number(_));
        let numbers: Vec<&str> = (elements.iter())
            .filter_map(|(element, _)| match *element {
                Element::Operand { name, kind } if is_number(kind) => Some(name.text),
                _ => None,
            })
            .collect();
        let step = |term: &Term| match *term {
            Term::Step(step) => Ok(step),
            Term::Name(name) => match numbers.iter().position(|own| *own == name.text) {
                Some(index) => Ok(Step::Operand(index as u8)),
                None if name.text == "here" => Ok(Step::Here),
                None => Err(error(name.span, format!("`{}` is neither a numeric operand nor `here`", name.text))
                    .suggest(nearest(name.text.as_bytes(), &numbers))),
            },
        };
        for (field, offset, terms) in &self.values {
            pattern.values.push(Value {
                operand: u8::MAX,
                formula: terms.iter().map(step).collect::<Fallible<_>>()?,
                field: *field,
                offset: *offset,
            });
        }
        Ok(pattern)
    }
}
