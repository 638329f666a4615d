//! Giving each form its bits, its fields and its patterns.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use wes_core::text::nearest;
use wes_core::{Cycles, Diagnostics, Fallible, Field, Relative, Role, error};

use super::merge::{Format, Merged, Row, RowFormat, Type};
use super::pseudo;
use crate::layout::{Layout, OPCODE};
use crate::matcher::OPERANDS;
use crate::pattern::{self, Element, Quoted};
use crate::schema::Anchor;
use crate::table::{Piece, Spelling, Step};

pub struct Resolved<'a> {
    pub modes: Vec<Rc<Shaped<'a>>>,
    pub forms: Vec<Form<'a>>,
}

pub struct Form<'a> {
    pub row: &'a Row<'a>,
    pub mode: &'a str,
    pub format: Rc<Shaped<'a>>,
    pub bits: u128,
    pub cycles: Cycles,
}

/// A mode, or a form's own format, with its names resolved.
pub struct Shaped<'a> {
    pub title: &'a str,
    pub layout: Layout<'a>,
    /// For the plain notation and for brackets.
    pub patterns: [Pattern; 2],
    pub when_set: u32,
    pub when_clear: u32,
}

#[derive(Default)]
pub struct Pattern {
    pub pieces: Vec<Piece>,
    pub display: String,
    pub words: Vec<Words>,
    pub values: Vec<Value>,
}

/// The words that may stand at one place, with their numbers, and the field that takes the number.
pub struct Words {
    pub members: Vec<(String, i64)>,
    pub field: Option<Field>,
}

pub struct Value {
    pub operand: u8,
    pub formula: Vec<Step>,
    pub field: Field,
    pub offset: u8,
}

pub fn resolve<'a>(merged: &'a Merged<'a>, diagnostics: &mut Diagnostics) -> Resolved<'a> {
    let shape = |(name, format)| (name, diagnostics.check(shape(merged, format)).map(Rc::new));
    let modes: IndexMap<&&str, Option<Rc<Shaped>>> = merged.modes.iter().map(shape).collect();
    let form = |row: &'a Row| {
        let (mode, format, bits) = match &row.format {
            RowFormat::Own(format) => {
                let shaped = self::shape(merged, format)?;
                if shaped.layout.bits_of(OPCODE).next().is_some() {
                    return Err(
                        error(format.encoding.span, "only a mode has an `op`").help("write the opcode's bits here")
                    );
                }
                let bits = shaped.layout.fixed;
                ("", Rc::new(shaped), bits)
            }
            RowFormat::Pseudo(..) => return Ok(None),
            RowFormat::Mode { mode, opcode, opcode_span } => {
                let Some(shaped) = modes.get(&mode.text) else {
                    let similar = nearest(mode.text.as_bytes(), modes.keys());
                    return Err(error(mode.span, format!("there is no mode `{}`", mode.text)).suggest(similar));
                };
                let Some(shaped) = shaped.clone() else { return Ok(None) };
                let bits = shaped.layout.with_opcode(*opcode).ok_or_else(|| {
                    error(
                        *opcode_span,
                        format!("opcode {opcode:#x} does not fit the bits that mode `{}` has for it", mode.text),
                    )
                    .label(merged.modes[mode.text].encoding.span, "the mode's encoding")
                })?;
                (mode.text, shaped, bits)
            }
        };
        Ok(Some(Form { row, mode, format, bits, cycles: row.cycles }))
    };
    let mut forms: Vec<Form> = merged.rows.iter().filter_map(|row| diagnostics.check(form(row)).flatten()).collect();
    if !diagnostics.has_errors() {
        let pseudo: Vec<Form> = merged
            .rows
            .iter()
            .filter_map(|row| diagnostics.check(pseudo::expand(merged, row, &forms)).flatten())
            .collect();
        forms.extend(pseudo);
    }
    Resolved { modes: modes.into_values().flatten().collect(), forms }
}

pub type Operands<'a> = Vec<(Quoted<'a>, &'a Type)>;

/// A pattern in both notations, and the operands that it declares.
pub struct Declared<'a> {
    pub elements: [Vec<(Element<'a>, Quoted<'a>)>; 2],
    pub operands: Operands<'a>,
}

pub fn declare<'a>(merged: &'a Merged, patterns: [Quoted<'a>; 2]) -> Fallible<Declared<'a>> {
    let elements = [pattern::operands(patterns[0])?, pattern::operands(patterns[1])?];
    let declared = operands(merged, &elements[0])?;
    let in_brackets = operands(merged, &elements[1])?;
    let is_declared = |(name, kind): &(Quoted, &Type)| {
        declared.iter().any(|other| other.0.text == name.text && std::ptr::eq(other.1, *kind))
    };
    if in_brackets.len() != declared.len() || !in_brackets.iter().all(is_declared) {
        return Err(error(patterns[1].span, "`brackets` must have the same operands as `syntax`"));
    }
    Ok(Declared { elements, operands: declared })
}

fn shape<'a>(merged: &'a Merged, format: &Format<'a>) -> Fallible<Shaped<'a>> {
    let Declared { elements: [plain, brackets], operands: declared } = declare(merged, format.patterns)?;
    let widths: Vec<_> = declared.iter().map(|(name, kind)| (name.text, stored_bits(kind))).collect();
    let layout = Layout::new(format.encoding, &merged.cpu, &widths)?;
    for (name, kind) in &declared {
        let is_stored = |bit: &u32| layout.bits_of(name.text).any(|(from, _)| u32::from(from) == *bit);
        if let Some(lost) = stored_bits(kind).find(|bit| !is_stored(bit))
            && !matches!(kind, Type::Number(number) if number.partial)
        {
            return Err(error(
                format.encoding.span,
                format!("the encoding has no place for bit {lost} of `{}`", name.text),
            )
            .label(name.span, format!("this operand has {} bits", stored_bits(kind).end))
            .help("store every bit, or give the operand a type with fewer"));
        }
    }
    let mut when_set = 0;
    let mut when_clear = 0;
    for flag in &format.when {
        let (name, flags) =
            flag.text.strip_prefix('!').map_or((flag.text, &mut when_set), |name| (name, &mut when_clear));
        let unknown = || error(flag.span, format!("there is no flag `{name}`")).help("declare it under `[flags]`");
        *flags |= 1 << merged.flags.get_index_of(name).ok_or_else(unknown)?;
    }
    let patterns =
        [spell(merged, format.patterns[0], &plain, &layout)?, spell(merged, format.patterns[1], &brackets, &layout)?];
    Ok(Shaped { title: format.title, layout, patterns, when_set, when_clear })
}

/// The `{name:type}` items of a pattern.
fn operands<'a>(merged: &'a Merged, elements: &[(Element<'a>, Quoted)]) -> Fallible<Operands<'a>> {
    let mut operands: Operands = Vec::new();
    for (element, _) in elements {
        let Element::Operand { name, kind } = *element else { continue };
        if name.text == OPCODE || operands.iter().any(|(other, _)| other.text == name.text) {
            return Err(error(name.span, format!("the name `{}` is taken", name.text))
                .help("give each operand a name of its own"));
        }
        let unknown = || {
            error(kind.span, format!("`{}` is neither under `[operands]` nor under `[registers]`", kind.text))
                .suggest(nearest(kind.text.as_bytes(), merged.types.keys()))
        };
        operands.push((name, merged.types.get(kind.text).ok_or_else(unknown)?));
    }
    Ok(operands)
}

/// The bits of an operand that are not always zero.
fn stored_bits(kind: &Type) -> Range<u32> {
    match kind {
        Type::Words(members) => 0..64 - members.iter().fold(0, |all, (_, number)| all | number).leading_zeros(),
        Type::Number(number) => number.field.step.ilog2()..number.field.bits.into(),
    }
}

pub fn spell(merged: &Merged, text: Quoted, elements: &[(Element, Quoted)], layout: &Layout) -> Fallible<Pattern> {
    let mut pattern = Pattern::default();
    let mut written_to = text.span.start;
    for &(element, written) in elements {
        if !pattern.display.is_empty() {
            pattern.display.push(Spelling::BREAK);
            pattern.display.extend((written.span.start > written_to).then_some(' '));
        }
        written_to = written.span.end;
        pattern.display.push_str(match element {
            Element::Operand { kind, .. } => kind.text,
            Element::Mark(_) if written.text.starts_with(['{', '}']) => &written.text[1..],
            _ => written.text,
        });
        let piece = match element {
            Element::Mark(kind) => Piece::Mark(kind.0),
            Element::Number(number) => Piece::Number(number),
            Element::Word(word) => {
                pattern.words.push(Words { members: vec![(word.text.to_ascii_lowercase(), 0)], field: None });
                Piece::Word
            }
            Element::Operand { name, kind } => {
                add_operand(merged, name, &merged.types[kind.text], layout, &mut pattern)?
            }
        };
        if piece == Piece::Value && pattern.pieces.last() == Some(&Piece::Value) {
            return Err(
                error(written.span, "two numbers in a row cannot be told apart").help("put a comma between them")
            );
        }
        pattern.pieces.push(piece);
    }
    if pattern.words.len().max(pattern.values.len()) > OPERANDS {
        return Err(error(text.span, format!("the limit is {OPERANDS} numbers and {OPERANDS} words in one pattern")));
    }
    pattern.values.sort_by_key(|value| value.offset);
    Ok(pattern)
}

fn add_operand(merged: &Merged, name: Quoted, kind: &Type, layout: &Layout, pattern: &mut Pattern) -> Fallible<Piece> {
    match kind {
        Type::Words(members) => {
            let mut field = Field { min: 0, ..Field::new(Role::Immediate, 32) };
            layout.fill_slices(name, 0, &mut field)?;
            pattern.words.push(Words { members: members.clone(), field: Some(field) });
            Ok(Piece::Word)
        }
        Type::Number(number) => {
            // The field starts at the first address that holds any of its bits, as a relocation must.
            let unit = merged.cpu.unit_bytes() as u8;
            let offset = layout.bits_of(name.text).map(|(_, to)| to / 8 / unit * unit).min().unwrap_or(0);
            let mut field = number.field;
            layout.fill_slices(name, offset, &mut field)?;
            field.relative = number.anchor.map(|(anchor, ahead)| {
                let from = if let Anchor::Next = anchor { layout.size } else { 0 };
                Relative { bias: (i16::from(from) - i16::from(offset)) / i16::from(unit) + i16::from(ahead), align: 1 }
            });
            pattern.values.push(Value { operand: pattern.values.len() as u8, formula: Vec::new(), field, offset });
            Ok(Piece::Value)
        }
    }
}
