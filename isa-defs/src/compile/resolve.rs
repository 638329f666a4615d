//! Giving each form its bits, its fields and its patterns.

use std::rc::Rc;

use indexmap::IndexMap;
use wes_core::text::nearest;
use wes_core::{Cycles, Diagnostics, Fallible, Field, Relative, Role, Span, error};

use super::merge::Merged;
use super::pseudo;
use super::rows::{Format, Row, RowFormat};
use super::types::{CountsFrom, Number, Register, Type};
use crate::layout::{Layout, OPCODE};
use crate::matcher::OPERANDS;
use crate::pattern::{self, Element, Quoted};
use crate::schema::Anchor;
use crate::table::{ByStyle, PatternPiece, Spelling, Step, When};

pub struct Resolved<'a> {
    pub modes: Vec<Rc<ResolvedFormat<'a>>>,
    pub forms: Vec<Form<'a>>,
}

pub struct Form<'a> {
    pub row: &'a Row<'a>,
    /// Empty if it has a format of its own.
    pub mode: &'a str,
    pub format: Rc<ResolvedFormat<'a>>,
    /// With every operand zero.
    pub bits: u128,
    pub cycles: Cycles,
}

/// A mode, or a form's own format, with its names looked up.
pub struct ResolvedFormat<'a> {
    pub title: &'a str,
    pub layout: Layout<'a>,
    pub patterns: ByStyle<Pattern>,
    pub when: When,
}

/// How operands are written in one style, and where each goes.
#[derive(Default)]
pub struct Pattern {
    pub pieces: Vec<PatternPiece>,
    pub display: String,
    pub words: Vec<WordOperand>,
    pub values: Vec<ValueOperand>,
}

/// The words that may stand at one place, and the field that takes their number.
pub struct WordOperand {
    pub members: Vec<Register>,
    pub field: Option<Field>,
}

/// See [`crate::table::ValueSlot`].
pub struct ValueOperand {
    pub operand: u8,
    pub formula: Vec<Step>,
    pub field: Field,
    pub offset: u8,
}

/// Each mode by its name. One that has an error is `None`.
type Modes<'a> = IndexMap<&'a str, Option<Rc<ResolvedFormat<'a>>>>;

pub fn resolve<'a>(merged: &'a Merged<'a>, diagnostics: &mut Diagnostics) -> Resolved<'a> {
    let mut modes = Modes::new();
    for (name, format) in &merged.modes {
        modes.insert(name, diagnostics.check(resolve_format(merged, format)).map(Rc::new));
    }
    let mut forms = Vec::new();
    for row in &merged.rows {
        let form = match row.format {
            RowFormat::Own(ref format) => own_form(merged, row, format),
            // The mode's own error is enough.
            RowFormat::Mode { mode, .. } if matches!(modes.get(mode.text), Some(None)) => continue,
            RowFormat::Mode { mode, opcode } => form_of_mode(merged, &modes, row, mode, opcode),
            RowFormat::Pseudo { .. } => continue,
        };
        forms.extend(diagnostics.check(form));
    }
    if !diagnostics.has_errors() {
        let real_count = forms.len();
        for row in &merged.rows {
            if let RowFormat::Pseudo { patterns, expands } = &row.format {
                forms.extend(diagnostics.check(pseudo::expand(merged, row, *patterns, expands, &forms[..real_count])));
            }
        }
    }
    Resolved { modes: modes.into_values().flatten().collect(), forms }
}

fn own_form<'a>(merged: &'a Merged, row: &'a Row, format: &Format<'a>) -> Fallible<Form<'a>> {
    let resolved = resolve_format(merged, format)?;
    if resolved.layout.bits_of(OPCODE).next().is_some() {
        return Err(error(format.encoding.span, "only a mode has an `op`").help("write the opcode's bits here"));
    }
    Ok(Form { row, mode: "", bits: resolved.layout.fixed, format: Rc::new(resolved), cycles: row.cycles })
}

fn form_of_mode<'a>(
    merged: &Merged,
    modes: &Modes<'a>,
    row: &'a Row,
    mode: Quoted<'a>,
    opcode: u64,
) -> Fallible<Form<'a>> {
    let Some(Some(format)) = modes.get(mode.text) else {
        let similar = nearest(mode.text.as_bytes(), modes.keys());
        return Err(error(mode.span, format!("there is no mode `{}`", mode.text)).suggest(similar));
    };
    let Some(bits) = format.layout.with_opcode(opcode) else {
        let message = format!("opcode {opcode:#x} does not fit the bits that mode `{}` has for it", mode.text);
        return Err(error(row.span, message).label(merged.modes[mode.text].encoding.span, "the mode's encoding"));
    };
    Ok(Form { row, mode: mode.text, format: format.clone(), bits, cycles: row.cycles })
}

/// A `{name:type}` of a pattern.
#[derive(Clone, Copy)]
pub struct DeclaredOperand<'a> {
    pub name: Quoted<'a>,
    pub type_name: &'a str,
    pub kind: &'a Type,
}

/// A pattern in one style, divided into its elements.
pub struct ParsedPattern<'a> {
    pub span: Span,
    pub elements: Vec<(Element<'a>, Quoted<'a>)>,
    pub operands: Vec<DeclaredOperand<'a>>,
}

/// Parses a pattern in both styles, which must declare the same operands.
pub fn parse_patterns<'a>(merged: &'a Merged, patterns: ByStyle<Quoted<'a>>) -> Fallible<ByStyle<ParsedPattern<'a>>> {
    let parsed = ByStyle::try_new(|style| parse_pattern(merged, *patterns.get(style)))?;
    let ByStyle { plain, brackets } = &parsed;
    let is_in_plain = |own: &DeclaredOperand| {
        plain.operands.iter().any(|other| other.name.text == own.name.text && other.type_name == own.type_name)
    };
    if brackets.operands.len() != plain.operands.len() || !brackets.operands.iter().all(is_in_plain) {
        return Err(error(brackets.span, "`brackets` must have the same operands as `syntax`"));
    }
    Ok(parsed)
}

fn parse_pattern<'a>(merged: &'a Merged, text: Quoted<'a>) -> Fallible<ParsedPattern<'a>> {
    let elements = pattern::operands(text)?;
    let mut operands: Vec<DeclaredOperand> = Vec::new();
    for (element, _) in &elements {
        let Element::Operand { name, kind: type_name } = *element else { continue };
        if name.text == OPCODE || operands.iter().any(|other| other.name.text == name.text) {
            let taken = error(name.span, format!("the name `{}` is taken", name.text));
            return Err(taken.help("give each operand a name of its own"));
        }
        let Some(kind) = merged.types.get(type_name.text) else {
            let message = format!("`{}` is neither under `[operands]` nor under `[registers]`", type_name.text);
            return Err(error(type_name.span, message).suggest(nearest(type_name.text.as_bytes(), merged.types.keys())));
        };
        operands.push(DeclaredOperand { name, type_name: type_name.text, kind });
    }
    Ok(ParsedPattern { span: text.span, elements, operands })
}

fn resolve_format<'a>(merged: &'a Merged, format: &Format<'a>) -> Fallible<ResolvedFormat<'a>> {
    let parsed = parse_patterns(merged, format.patterns)?;
    let operands = &parsed.plain.operands;
    let widths: Vec<_> = operands.iter().map(|operand| (operand.name.text, operand.kind.stored_bits())).collect();
    let layout = Layout::new(format.encoding, &merged.cpu, &widths)?;
    for operand in operands {
        require_stored(operand, &layout, format.encoding.span)?;
    }
    let when = resolve_flags(merged, &format.when)?;
    let patterns = ByStyle::try_new(|style| place_operands(merged, parsed.get(style), &layout))?;
    Ok(ResolvedFormat { title: format.title, layout, patterns, when })
}

/// An encoding that drops a bit of an operand would silently give wrong bytes.
fn require_stored(&DeclaredOperand { name, kind, .. }: &DeclaredOperand, layout: &Layout, encoding: Span) -> Fallible {
    if matches!(kind, Type::Number(number) if number.partial) {
        return Ok(());
    }
    let is_stored = |bit: u32| layout.bits_of(name.text).any(|placed| u32::from(placed.from) == bit);
    let Some(lost) = kind.stored_bits().find(|&bit| !is_stored(bit)) else { return Ok(()) };
    Err(error(encoding, format!("the encoding has no place for bit {lost} of `{}`", name.text))
        .label(name.span, format!("this operand has {} bits", kind.stored_bits().end))
        .help("store every bit, or give the operand a type with fewer"))
}

fn resolve_flags(merged: &Merged, conditions: &[Quoted]) -> Fallible<When> {
    let mut when = When::default();
    for condition in conditions {
        let negated = condition.text.strip_prefix('!');
        let name = negated.unwrap_or(condition.text);
        let Some(index) = merged.flags.get_index_of(name) else {
            return Err(error(condition.span, format!("there is no flag `{name}`")).help("declare it under `[flags]`"));
        };
        if negated.is_some() {
            when.clear |= 1 << index;
        } else {
            when.set |= 1 << index;
        }
    }
    Ok(when)
}

/// Gives each operand of a pattern its field in a layout.
pub fn place_operands(merged: &Merged, parsed: &ParsedPattern, layout: &Layout) -> Fallible<Pattern> {
    let mut pattern = Pattern { display: display(parsed), ..Pattern::default() };
    for &(element, written) in &parsed.elements {
        let piece = match element {
            Element::Mark(kind) => PatternPiece::Mark(kind.0),
            Element::Number(number) => PatternPiece::Number(number),
            Element::Word(word) => {
                let only = Register { name: word.text.to_ascii_lowercase(), number: 0 };
                pattern.words.push(WordOperand { members: vec![only], field: None });
                PatternPiece::Word
            }
            Element::Operand { name, kind } => match &merged.types[kind.text] {
                Type::Words(members) => {
                    let mut field = Field { min: 0, ..Field::new(Role::Immediate, u32::BITS as u8) };
                    layout.fill_slices(name, 0, &mut field)?;
                    pattern.words.push(WordOperand { members: members.clone(), field: Some(field) });
                    PatternPiece::Word
                }
                Type::Number(number) => {
                    let operand = pattern.values.len() as u8;
                    pattern.values.push(place_number(merged, name, number, operand, layout)?);
                    PatternPiece::Value
                }
            },
        };
        if piece == PatternPiece::Value && pattern.pieces.last() == Some(&PatternPiece::Value) {
            return Err(
                error(written.span, "two numbers in a row cannot be told apart").help("put a comma between them")
            );
        }
        pattern.pieces.push(piece);
    }
    if pattern.words.len().max(pattern.values.len()) > OPERANDS {
        return Err(error(parsed.span, format!("the limit is {OPERANDS} numbers and {OPERANDS} words in one pattern")));
    }
    pattern.values.sort_by_key(|value| value.offset);
    Ok(pattern)
}

fn place_number(
    merged: &Merged,
    name: Quoted,
    number: &Number,
    operand: u8,
    layout: &Layout,
) -> Fallible<ValueOperand> {
    // The field starts at the first address that holds any of its bits, as a relocation must.
    let unit_bytes = merged.cpu.unit_bytes() as u8;
    let first_byte = layout.bits_of(name.text).map(|bit| bit.to / 8).min().unwrap_or(0);
    let offset = first_byte - first_byte % unit_bytes;
    let mut field = number.field;
    layout.fill_slices(name, offset, &mut field)?;
    if let Some(CountsFrom { anchor, ahead }) = number.counts_from {
        let anchor_offset = match anchor {
            Anchor::Next => layout.size,
            Anchor::This => 0,
        };
        let to_anchor = (i16::from(anchor_offset) - i16::from(offset)) / i16::from(unit_bytes);
        field.relative = Some(Relative { bias: to_anchor + i16::from(ahead), align: 1 });
    }
    Ok(ValueOperand { operand, formula: Vec::new(), field, offset })
}

/// See [`Spelling::display`].
fn display(parsed: &ParsedPattern) -> String {
    let mut display = String::new();
    let mut previous_end = None;
    for &(element, written) in &parsed.elements {
        if let Some(end) = previous_end {
            display.push(Spelling::BREAK);
            if written.span.start > end {
                display.push(' ');
            }
        }
        previous_end = Some(written.span.end);
        display.push_str(match element {
            Element::Operand { kind, .. } => kind.text,
            // A brace is written twice.
            Element::Mark(_) if written.text.starts_with(['{', '}']) => &written.text[1..],
            _ => written.text,
        });
    }
    display
}
