//! The forms of one description as they are written, whichever of its tables they stand in.

use wes_core::{Cycles, Diagnostics, Fallible, Span, error};

use super::Layer;
use crate::pattern::Quoted;
use crate::schema::{At, Mode, Named, Opcode, OwnForm, Pseudo, Timing};
use crate::table::ByStyle;

/// What a mnemonic may have besides letters and digits.
const MNEMONIC_MARKS: &str = "_.";

/// How operands are written and stored.
#[derive(Clone)]
pub struct Format<'a> {
    pub title: &'a str,
    pub patterns: ByStyle<Quoted<'a>>,
    pub encoding: Quoted<'a>,
    pub when: Vec<Quoted<'a>>,
}

pub enum RowFormat<'a> {
    Mode { mode: Quoted<'a>, opcode: u64 },
    Own(Format<'a>),
    Pseudo { patterns: ByStyle<Quoted<'a>>, expands: Vec<Quoted<'a>> },
}

/// One form, as written.
pub struct Row<'a> {
    /// In lower case.
    pub mnemonic: String,
    /// That of its opcode, or of its `syntax`.
    pub span: Span,
    pub format: RowFormat<'a>,
    pub cycles: Cycles,
    pub is_alias: bool,
}

/// What a row of an extending description must share with an inherited one to replace it, besides the mnemonic.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Operands<'a> {
    Mode(&'a str),
    /// Without spaces.
    Pattern(String),
}

impl<'a> Row<'a> {
    pub fn identity(&self) -> (String, Operands<'a>) {
        let operands = match &self.format {
            RowFormat::Mode { mode, .. } => Operands::Mode(mode.text),
            RowFormat::Own(Format { patterns, .. }) | RowFormat::Pseudo { patterns, .. } => {
                Operands::Pattern(patterns.plain.text.replace(' ', ""))
            }
        };
        (self.mnemonic.clone(), operands)
    }
}

impl<'a> Format<'a> {
    pub fn of_mode(layer: &Layer, name: &'a At<String>, mode: &'a Mode) -> Self {
        let plain =
            mode.syntax.as_ref().map_or(Quoted { text: "", span: layer.span(name) }, |syntax| layer.quoted(syntax));
        Format {
            title: mode.title.as_ref().unwrap_or(name.get_ref()),
            patterns: patterns(layer, plain, &mode.brackets),
            encoding: layer.quoted(&mode.encoding),
            when: mode.when.iter().map(|flag| layer.quoted(flag)).collect(),
        }
    }
}

pub fn rows<'a>(layer: &'a Layer, diagnostics: &mut Diagnostics) -> Vec<Row<'a>> {
    let description = &layer.content;
    let mut rows = rows_by_mode(layer, &description.instructions, diagnostics);
    let aliases = rows_by_mode(layer, &description.aliases, diagnostics);
    rows.extend(aliases.into_iter().map(|row| Row { is_alias: true, ..row }));
    rows.extend(description.forms.iter().filter_map(|form| diagnostics.check(own_row(layer, form))));
    rows.extend(description.pseudo.iter().filter_map(|pseudo| diagnostics.check(pseudo_row(layer, pseudo))));
    rows
}

fn rows_by_mode<'a>(layer: &Layer, table: &'a Named<Named<At<Opcode>>>, diagnostics: &mut Diagnostics) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for (name, modes) in table {
        let Some(mnemonic) = diagnostics.check(identifier(layer.quoted(name), MNEMONIC_MARKS)) else { continue };
        for (mode, written) in modes {
            let (opcode, cycles) = match *written.get_ref() {
                Opcode::Plain(opcode) => (opcode, Cycles::default()),
                Opcode::Timed(opcode, cycles) => (opcode, Cycles { least: cycles, most: cycles }),
                Opcode::Varying(opcode, least, most) => (opcode, Cycles { least, most }),
            };
            let format = RowFormat::Mode { mode: layer.quoted(mode), opcode };
            rows.push(Row { mnemonic: mnemonic.clone(), span: layer.span(written), format, cycles, is_alias: false });
        }
    }
    rows
}

fn own_row<'a>(layer: &Layer, form: &'a OwnForm) -> Fallible<Row<'a>> {
    let syntax = layer.quoted(&form.syntax);
    let (mnemonic, operands) = split_mnemonic(syntax)?;
    let patterns = patterns(layer, operands, &form.brackets);
    let format = Format { title: "", patterns, encoding: layer.quoted(&form.encoding), when: Vec::new() };
    let cycles = match form.cycles {
        None => Cycles::default(),
        Some(Timing::Fixed(cycles)) => Cycles { least: cycles, most: cycles },
        Some(Timing::Varying(least, most)) => Cycles { least, most },
    };
    Ok(Row { mnemonic, span: syntax.span, format: RowFormat::Own(format), cycles, is_alias: form.alias })
}

fn pseudo_row<'a>(layer: &Layer, pseudo: &'a Pseudo) -> Fallible<Row<'a>> {
    let syntax = layer.quoted(&pseudo.syntax);
    let (mnemonic, operands) = split_mnemonic(syntax)?;
    let expands = pseudo.expands.iter().map(|line| layer.quoted(line)).collect();
    let format = RowFormat::Pseudo { patterns: patterns(layer, operands, &pseudo.brackets), expands };
    Ok(Row { mnemonic, span: syntax.span, format, cycles: Cycles::default(), is_alias: true })
}

fn patterns<'a>(layer: &Layer, plain: Quoted<'a>, brackets: &'a Option<At<String>>) -> ByStyle<Quoted<'a>> {
    ByStyle { plain, brackets: brackets.as_ref().map_or(plain, |brackets| layer.quoted(brackets)) }
}

/// A mnemonic or register in lower case, if every syntax can read it as a name. It may have `marks` too.
pub fn identifier(name: Quoted, marks: &str) -> Fallible<String> {
    let starts_well = name.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && name.text.chars().all(|part| part.is_ascii_alphanumeric() || marks.contains(part)) {
        return Ok(name.text.to_ascii_lowercase());
    }
    Err(error(name.span, "this is not a name that source can spell")
        .help("use letters, digits and `_`, and start with a letter"))
}

/// The mnemonic that a line starts with, in lower case, and the rest of the line.
pub fn split_mnemonic(line: Quoted<'_>) -> Fallible<(String, Quoted<'_>)> {
    let split = line.text.find(' ').unwrap_or(line.text.len());
    Ok((identifier(line.part(0, split), MNEMONIC_MARKS)?, line.part(split, line.text.len())))
}
