//! Laying each description over the one that it extends, and checking the parts that stand alone.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use wes_core::text::nearest;
use wes_core::{ByteOrder, Cpu, Cycles, Diagnostics, Fallible, Field, Role, Span, error};

use crate::load::Document;
use crate::pattern::Quoted;
use crate::schema::{Anchor, At, Description, Mode, Opcode, OperandKind, OperandType, Order, Sign, Timing};

type Layer = Document<Description>;

/// The most forms in one table.
const FORMS: usize = 20_000;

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

/// What `{name:type}` may name.
#[derive(Clone)]
pub enum Type {
    /// Names in lower case, with their numbers.
    Words(Vec<(String, i64)>),
    Number(Box<Number>),
}

#[derive(Clone)]
pub struct Number {
    /// Without slices, and not yet relative.
    pub field: Field,
    pub anchor: Option<(Anchor, i8)>,
    pub partial: bool,
}

/// How operands are written and stored.
#[derive(Clone)]
pub struct Format<'a> {
    pub title: &'a str,
    /// For the plain notation and for brackets.
    pub patterns: [Quoted<'a>; 2],
    pub encoding: Quoted<'a>,
    pub when: Vec<Quoted<'a>>,
}

pub enum RowFormat<'a> {
    Mode {
        mode: Quoted<'a>,
        opcode: u64,
        opcode_span: Span,
    },
    Own(Format<'a>),
    /// The patterns of a pseudo-instruction, and what it stands for.
    Pseudo([Quoted<'a>; 2], Vec<Quoted<'a>>),
}

/// One form, as written.
pub struct Row<'a> {
    /// In lower case.
    pub mnemonic: String,
    pub span: Span,
    pub format: RowFormat<'a>,
    pub cycles: Cycles,
    pub is_alias: bool,
}

impl Row<'_> {
    /// What a row of an extending description must share with this one to replace it.
    fn identity(&self) -> (String, String) {
        let operands = match &self.format {
            RowFormat::Mode { mode, .. } => mode.text.to_owned(),
            RowFormat::Own(Format { patterns, .. }) | RowFormat::Pseudo(patterns, _) => {
                format!(" {}", patterns[0].text.replace(' ', ""))
            }
        };
        (self.mnemonic.clone(), operands)
    }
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
        merged.flags.extend(layer.content.flags.iter().map(|(name, value)| (name.get_ref().as_str(), *value)));
        merged.modes.extend(
            layer.content.modes.iter().map(|(name, mode)| (name.get_ref().as_str(), format(layer, name, mode))),
        );
        merged.add_types(layer, diagnostics);
        merged.add_rows(layer, diagnostics);
        merged.add_capitalized(&layer.content);
    }
    for (count, limit, what) in [(merged.flags.len(), 32, "flags"), (merged.rows.len(), FORMS, "forms")] {
        if count > limit {
            diagnostics.push(error(top.start(), format!("the CPU has {count} {what}; the limit is {limit}")));
        }
    }
    (!diagnostics.has_errors()).then_some(merged)
}

fn cpu(layers: &[Layer], top: &Layer) -> Fallible<Cpu> {
    let width = |key: &str, get: fn(&Description) -> &Option<At<u32>>, least: u32, most: u32| {
        let given = layers
            .iter()
            .rev()
            .find_map(|layer| get(&layer.content).as_ref().map(|bits| (*bits.get_ref(), layer.span(bits))));
        match given {
            Some((bits, span)) if !(least..=most).contains(&bits) => {
                Err(error(span, format!("`{key}` is {bits}; the range is {least} to {most}")))
            }
            _ => Ok(given.map(|(bits, _)| bits)),
        }
    };
    let missing =
        || error(top.start(), "`address_bits` is missing").help("for 64 KiB of memory, write `address_bits = 16`");
    Ok(Cpu {
        name: top.content.name.clone().into(),
        address_bits: width("address_bits", |layer| &layer.address_bits, 1, 32)?.ok_or_else(missing)?,
        unit_bits: width("unit_bits", |layer| &layer.unit_bits, 8, 64)?.unwrap_or(8),
        byte_order: match layers.iter().rev().find_map(|layer| layer.content.byte_order) {
            Some(Order::Big) => ByteOrder::Big,
            _ => ByteOrder::Little,
        },
    })
}

fn format<'a>(layer: &Layer, name: &'a At<String>, mode: &'a Mode) -> Format<'a> {
    let plain = mode.syntax.as_ref().map_or(Quoted { text: "", span: layer.span(name) }, |syntax| layer.quoted(syntax));
    Format {
        title: mode.title.as_ref().unwrap_or(name.get_ref()),
        patterns: [plain, mode.brackets.as_ref().map_or(plain, |brackets| layer.quoted(brackets))],
        encoding: layer.quoted(&mode.encoding),
        when: mode.when.iter().map(|flag| layer.quoted(flag)).collect(),
    }
}

/// A mnemonic or register in lower case, if every syntax can read it as a name.
fn identifier(name: Quoted, extra: &str) -> Fallible<String> {
    let starts_well = name.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && name.text.chars().all(|part| part.is_ascii_alphanumeric() || extra.contains(part)) {
        return Ok(name.text.to_ascii_lowercase());
    }
    Err(error(name.span, "this is not a name that source can spell")
        .help("use letters, digits and `_`, and start with a letter"))
}

/// The mnemonic that a line starts with, in lower case, and the rest of the line.
pub fn split_mnemonic(line: Quoted<'_>) -> Fallible<(String, Quoted<'_>)> {
    let split = line.text.find(' ').unwrap_or(line.text.len());
    Ok((identifier(line.part(0, split), "_.")?, line.part(split, line.text.len())))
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
            let member = |(word, number): (&At<String>, &At<i64>)| match *number.get_ref() {
                value @ 0..=0xffff_ffff => Ok((identifier(layer.quoted(word), "_")?, value)),
                value => Err(error(layer.span(number), format!("a register's number is 0 to 4294967295, not {value}"))),
            };
            let members = members.iter().filter_map(|entry| diagnostics.check(member(entry))).collect();
            self.types.insert(name.get_ref(), Type::Words(members));
        }
        for (name, operand) in &layer.content.operands {
            if layer.content.registers.contains_key(name) {
                diagnostics.push(
                    error(layer.span(name), format!("`{}` is also a set of registers", name.get_ref()))
                        .help("rename one"),
                );
            } else if let Some(number) = diagnostics.check(number(layer, operand)) {
                self.types.insert(name.get_ref(), Type::Number(Box::new(number)));
            }
        }
    }

    fn add_rows(&mut self, layer: &'a Layer, diagnostics: &mut Diagnostics) {
        for name in layer.content.removes.iter().map(|name| layer.quoted(name)) {
            let before = self.rows.len();
            self.rows.retain(|row| !row.mnemonic.eq_ignore_ascii_case(name.text));
            if self.rows.len() == before {
                let similar = nearest(name.text.as_bytes(), self.rows.iter().map(|row| &row.mnemonic));
                diagnostics.push(
                    error(name.span, format!("there is no instruction `{}` to remove", name.text)).suggest(similar),
                );
            }
        }
        let mut rows = Vec::new();
        for (table, is_alias) in [(&layer.content.instructions, false), (&layer.content.aliases, true)] {
            for (name, modes) in table {
                let Some(mnemonic) = diagnostics.check(identifier(layer.quoted(name), "_.")) else { continue };
                rows.extend(modes.iter().map(|(mode, opcode)| {
                    let opcode_span = layer.span(opcode);
                    let (opcode, least, most) = match *opcode.get_ref() {
                        Opcode::Plain(opcode) => (opcode, 0, 0),
                        Opcode::Timed(opcode, cycles) => (opcode, cycles, cycles),
                        Opcode::Varying(opcode, least, most) => (opcode, least, most),
                    };
                    let format = RowFormat::Mode { mode: layer.quoted(mode), opcode, opcode_span };
                    Row {
                        mnemonic: mnemonic.clone(),
                        span: opcode_span,
                        format,
                        cycles: Cycles { least, most },
                        is_alias,
                    }
                }));
            }
        }
        for form in &layer.content.forms {
            let syntax = layer.quoted(&form.syntax);
            let Some((mnemonic, operands)) = diagnostics.check(split_mnemonic(syntax)) else { continue };
            let patterns = [operands, form.brackets.as_ref().map_or(operands, |brackets| layer.quoted(brackets))];
            let format = RowFormat::Own(Format {
                title: "",
                patterns,
                encoding: layer.quoted(&form.encoding),
                when: Vec::new(),
            });
            let cycles = match form.cycles {
                None => Cycles::default(),
                Some(Timing::Fixed(cycles)) => Cycles { least: cycles, most: cycles },
                Some(Timing::Varying(least, most)) => Cycles { least, most },
            };
            rows.push(Row { mnemonic, span: syntax.span, format, cycles, is_alias: form.alias });
        }
        for pseudo in &layer.content.pseudo {
            let syntax = layer.quoted(&pseudo.syntax);
            let Some((mnemonic, operands)) = diagnostics.check(split_mnemonic(syntax)) else { continue };
            let patterns = [operands, pseudo.brackets.as_ref().map_or(operands, |brackets| layer.quoted(brackets))];
            let format = RowFormat::Pseudo(patterns, pseudo.expands.iter().map(|line| layer.quoted(line)).collect());
            rows.push(Row { mnemonic, span: syntax.span, format, cycles: Cycles::default(), is_alias: true });
        }
        let replaced: BTreeSet<_> = rows.iter().map(Row::identity).collect();
        self.rows.retain(|row| !replaced.contains(&row.identity()));
        self.rows.extend(rows);
    }
}

fn number(layer: &Layer, operand: &OperandType) -> Fallible<Number> {
    let bits = *operand.bits.get_ref();
    if !(1..=63).contains(&bits) {
        return Err(error(layer.span(&operand.bits), format!("`bits` is {bits}; the range is 1 to 63")));
    }
    let (role, sign) = match operand.kind {
        OperandKind::Immediate => (Role::Immediate, Sign::Either),
        OperandKind::Address => (Role::Address, Sign::Unsigned),
        OperandKind::Relative => (Role::Branch, Sign::Signed),
    };
    let mut field = Field::new(role, bits);
    match operand.sign.unwrap_or(sign) {
        Sign::Signed => field.max = !field.min,
        Sign::Unsigned => field.min = 0,
        Sign::Either => {}
    }
    if let Some(step) = &operand.step {
        field.step = *step.get_ref();
        if !field.step.is_power_of_two() || field.step.ilog2() >= bits.into() {
            return Err(error(layer.span(step), format!("`step` must be a power of two that fits in {bits} bits")));
        }
        field.max &= -i64::from(field.step);
    }
    field.offset = operand.offset;
    let min = field.min.saturating_sub(operand.offset.into());
    let max = field.max.saturating_sub(operand.offset.into());
    let bound = |given: &Option<At<i64>>, least: i64, default: i64| match given {
        Some(given) if !(least..=max).contains(given.get_ref()) => Err(error(
            layer.span(given),
            format!("{} does not fit this operand; the range is {least} to {max}", given.get_ref()),
        )),
        _ => Ok(given.as_ref().map_or(default, |given| *given.get_ref())),
    };
    field.min = bound(&operand.min, min, min)?;
    field.max = bound(&operand.max, field.min, max)?;
    let anchor = (operand.kind == OperandKind::Relative).then_some((operand.from, operand.ahead));
    Ok(Number { field, anchor, partial: operand.partial })
}
