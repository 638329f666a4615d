//! The instructions as the compiler sees them. Mnemonics, modes and sizes come from the 65816's table.

use std::fmt;
use std::sync::LazyLock;

use crate::effects::{self, Effects};
use crate::ir::Axis;

/// In lower case.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mnemonic(pub [u8; 3]);

/// How an operand is written, whatever its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Implied,
    Immediate,
    Plain,
    PlainX,
    PlainY,
    Indirect,
    IndirectX,
    IndirectY,
    Long,
    LongY,
    Stack,
    StackY,
    Relative,
    Move,
}

impl Shape {
    /// What ca65 writes before and after the value.
    pub fn affixes(self) -> (&'static str, &'static str) {
        match self {
            Shape::Implied | Shape::Plain | Shape::Relative | Shape::Move => ("", ""),
            Shape::Immediate => ("#", ""),
            Shape::PlainX => ("", ",x"),
            Shape::PlainY => ("", ",y"),
            Shape::Indirect => ("(", ")"),
            Shape::IndirectX => ("(", ",x)"),
            Shape::IndirectY => ("(", "),y"),
            Shape::Long => ("[", "]"),
            Shape::LongY => ("[", "],y"),
            Shape::Stack => ("", ",s"),
            Shape::StackY => ("(", ",s),y"),
        }
    }

    fn of_mode(mode: &str) -> Option<Shape> {
        Some(match mode {
            "imp" | "acc" => Shape::Implied,
            "imm" | "imm_m8" | "imm_m16" | "imm_x8" | "imm_x16" | "push" | "signature" => Shape::Immediate,
            "zp" | "abs" | "long" | "jump" | "far" | "far_jump" => Shape::Plain,
            "zpx" | "absx" | "longx" => Shape::PlainX,
            "zpy" | "absy" => Shape::PlainY,
            "izp" | "ind" => Shape::Indirect,
            "izx" | "iax" => Shape::IndirectX,
            "izy" => Shape::IndirectY,
            "ilp" | "ial" => Shape::Long,
            "ily" => Shape::LongY,
            "sr" => Shape::Stack,
            "sry" => Shape::StackY,
            "rel" | "rel16" => Shape::Relative,
            "move" => Shape::Move,
            _ => return None,
        })
    }
}

impl Form {
    /// An immediate that goes by a register's width has its 8-bit size here.
    pub fn of_opcode(opcode: u8) -> Option<Form> {
        ROWS.by_opcode[usize::from(opcode)]
    }
}

/// One encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub mnemonic: Mnemonic,
    pub shape: Shape,
    /// Of the operand, in bytes.
    pub size: u8,
}

struct Row {
    name: Mnemonic,
    /// Each way to write it, narrowest first, with the encoding under that one's usual name.
    forms: Vec<(Shape, Form)>,
    immediate_axis: Option<Axis>,
    effects: Effects,
}

struct Rows {
    rows: Vec<Row>,
    /// By [`Mnemonic::key`]: the row's number from 1.
    numbers: Vec<u8>,
    by_opcode: [Option<Form>; 256],
}

static ROWS: LazyLock<Rows> = LazyLock::new(|| {
    let table = wes_isa_65816::table();
    let mut rows = Vec::<Row>::new();
    let mut numbers = vec![0; 1 << 15];
    let mut usual = [None; 256];
    let aliases_last =
        [false, true].into_iter().flat_map(|alias| table.forms.iter().filter(move |form| form.is_alias == alias));
    for row in aliases_last {
        let name = table.mnemonic_name(row.mnemonic as usize).as_bytes();
        let mode = table.text(row.mode);
        let (Ok(name), Some(shape)) = (name.try_into().map(Mnemonic), Shape::of_mode(mode)) else { continue };
        let own = Form { mnemonic: name, shape, size: row.size - 1 };
        let first: Form = *usual[(row.bits & 0xff) as usize].get_or_insert(own);
        let form = if first.size == own.size {
            first
        } else {
            Form { mnemonic: first.mnemonic, shape: Shape::Immediate, ..own }
        };
        if form.shape == Shape::Immediate && form.size == 0 {
            continue;
        }
        if numbers[name.key()] == 0 {
            rows.push(Row {
                name,
                forms: Vec::new(),
                immediate_axis: None,
                effects: effects::of_mnemonic(form.mnemonic),
            });
            numbers[name.key()] = rows.len() as u8;
        }
        let row = &mut rows[usize::from(numbers[name.key()]) - 1];
        row.forms.push((shape, form));
        row.immediate_axis = [("imm_m8", Axis::M), ("imm_x8", Axis::X)]
            .iter()
            .find(|(key, _)| *key == mode)
            .map(|(_, axis)| *axis)
            .or(row.immediate_axis);
    }
    rows.iter_mut().for_each(|row| row.forms.sort_by_key(|(_, form)| form.size));
    Rows { rows, numbers, by_opcode: usual }
});

/// Each conditional branch beside its opposite.
const BRANCHES: [&[u8; 3]; 8] = [b"bcc", b"bcs", b"bne", b"beq", b"bpl", b"bmi", b"bvc", b"bvs"];

impl Mnemonic {
    fn key(self) -> usize {
        self.0.iter().fold(0, |key, letter| key << 5 | usize::from(letter & 31))
    }

    fn row(self) -> &'static Row {
        &ROWS.rows[usize::from(ROWS.numbers[self.key()]) - 1]
    }

    /// In any case.
    pub fn find(word: &[u8]) -> Option<Mnemonic> {
        let name = Mnemonic(<[u8; 3]>::try_from(word).ok()?.map(|letter| letter.to_ascii_lowercase()));
        (name.0.iter().all(u8::is_ascii_lowercase) && ROWS.numbers[name.key()] != 0).then_some(name)
    }

    pub fn all() -> impl Iterator<Item = &'static str> {
        ROWS.rows.iter().map(|row| row.name.as_str())
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }

    /// The encodings of the operands that are written in a shape, narrowest first.
    pub fn forms(self, shape: Shape) -> impl Iterator<Item = Form> + Clone {
        self.row().forms.iter().filter(move |(written, _)| *written == shape).map(|(_, form)| *form)
    }

    pub fn shapes(self) -> impl Iterator<Item = Shape> {
        self.row().forms.iter().map(|(written, _)| *written)
    }

    pub fn is_only_implied(self) -> bool {
        self.shapes().all(|shape| shape == Shape::Implied)
    }

    /// The width that sizes its immediate.
    pub fn immediate_axis(self) -> Option<Axis> {
        self.row().immediate_axis
    }

    pub(crate) fn effects(self) -> Effects {
        self.row().effects
    }

    /// For a conditional branch.
    pub fn opposite(self) -> Option<Mnemonic> {
        BRANCHES.iter().position(|branch| **branch == self.0).map(|index| Mnemonic(*BRANCHES[index ^ 1]))
    }
}

impl fmt::Display for Mnemonic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl fmt::Debug for Mnemonic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
