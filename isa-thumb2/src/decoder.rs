//! From bytes back to instructions.
//!
//! The engine reads a form's operands out of the bits. They are then assembled again, so whatever is shown gives the same bits.

use std::fmt::Write;
use std::ops::Range;

use smallvec::SmallVec;
use wes_core::{Decoded, Decoder, Notation, RangeRule, Relative, Shown, Span};
use wes_isa_defs::decode::{Bits, Filling, Reader, Readers};
use wes_isa_defs::engine::Plans;
use wes_isa_defs::table::{self, Piece};

use crate::fit::find;
use crate::immediate::expand_float;
use crate::it::{IT_OPCODE, MASK_BITS, advance, flip_mask, next_condition};
use crate::mnemonic::{ALWAYS, CONDITIONS};
use crate::operands::{Arg, Args, Detail, PC, RRX};
use crate::reference::{REGISTERS, is_lane, punctuation, register_name, register_ranges};
use crate::request::{ANY_SIZE, Request};
use crate::shape::{FormOperand, SHIFTS, operands_of};
use crate::table::{
    CONDITIONAL, Class, ENTRIES, Entry, Features, Form, IN_IT, MOST_OPERANDS, NARROW, NARROW_SIZE, QUIET, TABLE,
    TAG_ALWAYS, TAG_CALL, TAG_CONDITIONAL, TAG_IT, TAG_JUMP, TAG_SHOWN, UNIFIED, WIDE,
};
use crate::{Selection, fields};

/// An instruction whose first halfword has this high byte or more is 32 bits long.
pub const FIRST_WIDE_BYTE: u8 = 0xe8;
/// The disassembler shows a run of this many equal bytes as padding.
const PADDING_RUN: usize = 32;
/// An immediate above this is shown in hexadecimal.
const LARGEST_DECIMAL: i64 = 4095;

pub struct ThumbDecoder {
    readers: Readers,
    /// For each of those that has been used, what it has.
    layouts: Vec<Option<Layout>>,
    plans: Plans,
    /// The last instruction outside an IT block, for each hash of its bits. Programs repeat themselves.
    known: Vec<Known>,
    /// The texts of those, and after them that of the instruction at hand.
    texts: String,
    /// As the processor holds it.
    it_state: u8,
    /// The first address. Unless it is that of a word, the assembler rounds pc differently from the processor.
    start: i64,
    /// What the chosen core has.
    features: Features,
    /// The lines that choose that core.
    choice: String,
}

/// The text of an instruction, up to its target if it has one.
#[derive(Clone, Copy, Default)]
struct Known {
    bits: u32,
    /// In [`ThumbDecoder::texts`].
    start: u32,
    /// 0 if the slot is empty.
    length: u8,
    target: Option<(Relative, i16)>,
}

struct Instruction {
    form: Form,
    entry: &'static Entry,
    args: Args,
    /// If the last operand is the distance to a label, from where that counts.
    target: Option<Relative>,
    condition: u8,
    width: Features,
    leaves: bool,
}

/// The operands of one reader.
#[derive(Clone)]
struct Layout {
    operands: Vec<FormOperand>,
    /// The field of its label.
    label: Option<Box<wes_core::Field>>,
}

impl Layout {
    fn new(reader: &Reader) -> Self {
        let form = Form(reader.derivation.form);
        let has_label = fields::address_operand(form).is_some_and(|(_, row)| row.origin.is_some());
        Layout {
            operands: operands_of(TABLE, &reader.derivation),
            label: has_label.then(|| Box::new(fields::of_form(form, None))),
        }
    }
}

impl ThumbDecoder {
    /// A decoder for the instructions of one core. `choice` has the directives that select that core in a source.
    pub fn new(core: Selection, choice: String) -> Self {
        let mut forms = TABLE.real_forms();
        forms.extend((0..TABLE.forms.len() as u32).filter(|&form| Form(form).is(TAG_SHOWN)));
        Self {
            readers: Readers::new(TABLE, &forms),
            layouts: Vec::new(),
            plans: Plans::default(),
            known: vec![Known::default(); 1 << 16],
            texts: String::new(),
            it_state: 0,
            start: 0,
            features: core.features() | UNIFIED,
            choice,
        }
    }
}

/// The size of the instruction that starts some bytes, and its bits, if it is all there.
fn fetch(bytes: &[u8]) -> Option<(usize, u32)> {
    match *bytes {
        [a, b @ ..FIRST_WIDE_BYTE, ..] => Some((2, u32::from_le_bytes([a, b, 0, 0]))),
        [a, b, c, d, ..] => Some((4, u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    }
}

impl ThumbDecoder {
    fn identify(&mut self, size: usize, bits: u32, it_state: u8) -> Option<Instruction> {
        let is_it = size == 2 && bits & !0xff == u32::from(IT_OPCODE) && bits as u8 & MASK_BITS != 0;
        let bits = if is_it { u32::from(IT_OPCODE) | u32::from(flip_mask(bits as u8)) } else { bits };
        let is_aligned = self.start % 4 == 0;
        let (_, readers) = self.readers.find(TABLE, &bits.to_le_bytes()[..size]);
        let mut readers: SmallVec<[_; 8]> =
            readers.filter(|(_, reader)| usize::from(reader.flat.size) == size).collect();
        for &(number, reader) in &readers {
            self.layouts.resize(self.layouts.len().max(number + 1), None);
            self.layouts[number].get_or_insert_with(|| Layout::new(reader));
        }
        let layout = |number: usize| self.layouts[number].as_ref().expect("it has been made");
        // A label says more than an offset from pc.
        readers.sort_by_key(|&(number, reader)| (layout(number).label.is_none(), reader.is_alias, reader.order));
        readers.into_iter().find_map(|(number, reader)| {
            let is_rounded = layout(number).label.is_some() && !Form(reader.derivation.form).is(TAG_JUMP | TAG_CALL);
            if is_rounded && !is_aligned {
                return None;
            }
            read(reader, layout(number), bits, self.features, it_state, &mut self.plans)
        })
    }

    /// Whether an assembler would take the block of an `it` that these bytes follow.
    fn is_sound_block(&mut self, mut bytes: &[u8], mut it_state: u8) -> bool {
        while it_state != 0 {
            let Some((size, bits)) = fetch(bytes) else { return false };
            let is_padding = bytes.starts_with(&[bytes[0]; PADDING_RUN]);
            match self.identify(size, bits, it_state) {
                Some(instruction) if !is_padding && (!instruction.leaves || advance(it_state) == 0) => {}
                _ => return false,
            }
            bytes = &bytes[size..];
            it_state = advance(it_state);
        }
        true
    }
}

/// The instruction that some bits are by one reader, if its text would give those bits.
fn read(
    reader: &Reader,
    layout: &Layout,
    bits: u32,
    features: Features,
    it_state: u8,
    plans: &mut Plans,
) -> Option<Instruction> {
    let form = Form(reader.derivation.form);
    let (state, condition) = match it_state {
        0 if form.is(TAG_CONDITIONAL) => (features | CONDITIONAL, form.row().suffixes[0] as u8),
        0 => (features, ALWAYS),
        _ => (features | IN_IT | QUIET, next_condition(it_state)),
    };
    let filling = reader.read(TABLE, Bits { bits: bits.into(), address: 0, flags: Some(state) })?;
    let distance = layout.label.as_ref().map(|field| field.read(&bits.to_le_bytes()));
    let mut args = Args::default();
    for &operand in &layout.operands {
        let mut arg = arg_of(operand, reader, &filling);
        if let (Some(distance), Class::Value) = (distance, operand.class) {
            arg.expr.addend = distance;
        }
        args.push(operand.class, arg);
    }
    let entry = &ENTRIES[usize::from(form.entry().stem)];
    let request = Request { entry, state, size: ANY_SIZE, condition };
    // The text gets `.n` or `.w` only if it would give other bits without.
    let own_width = if reader.flat.size == NARROW_SIZE { NARROW } else { WIDE };
    [0, own_width].into_iter().find_map(|width| {
        let request = request.at_width(width);
        let found = find(request.known_plan(&args, plans), request, &args).filter(|found| found.narrow.is_none())?;
        let is_refused = matches!(found.fit.form.rule().objection, Some(table::Objection::Refuse(_)));
        let mut made = found.fit.bits.to_le_bytes();
        if found.fit.has_fixup() {
            let field = layout.label.as_ref().filter(|_| found.fit.form.row().rule == form.row().rule)?;
            field.write(distance?, RangeRule::AsField, &mut made).ok()?;
        }
        let leaves = found.fit.writes_pc(&args) || form.is(TAG_JUMP | TAG_CALL);
        let target = layout.label.as_ref().and_then(|field| field.relative);
        (!is_refused && u32::from_le_bytes(made) == bits).then_some(Instruction {
            form,
            entry,
            args,
            target,
            condition,
            width,
            leaves,
        })
    })
}

/// An operand as reading its text would give it.
fn arg_of(operand: FormOperand, reader: &Reader, filling: &Filling) -> Arg {
    let value = operand.slot.map_or(0, |slot| filling.values[slot]);
    let shift = operand.shift.map(|piece| match piece {
        Piece::Slot(slot) => filling.words[usize::from(slot)],
        Piece::Word(word) => word,
        Piece::Mark(_) => unreachable!("a shift is a word"),
    });
    let detail = match (operand.class, operand.slot, shift) {
        (_, _, Some(word)) => {
            Detail::Shift(SHIFTS.iter().position(|&name| name == TABLE.word_text(word)).unwrap_or(0) as u8)
        }
        (Class::Word, Some(slot), _) => return Arg::word(filling.words[slot], Span::NONE),
        // The only value that a pattern spells out is `#-0`.
        (Class::Value, None, _) => Detail::MinusZero,
        (Class::Value, Some(slot), _) => match reader.derivation.class(TABLE, slot) {
            table::Class::Number(number) if TABLE.text(TABLE.number(number).codec) == "float" => {
                return Arg::new(expand_float(value as u32).to_bits() as i64, Detail::Float, Span::NONE);
            }
            _ => Detail::None,
        },
        _ => Detail::None,
    };
    Arg::new(value, detail, Span::NONE)
}

impl Instruction {
    /// Appends its text. A target comes last, and is left out and returned with its distance.
    fn show(&self, out: &mut String) -> Option<(Relative, i64)> {
        let name = self.entry.name();
        let (base, types) = name.split_at(name.find('.').unwrap_or(name.len()));
        let is_conditional = self.condition != ALWAYS && !self.form.is(TAG_ALWAYS);
        let width = match self.width {
            0 => "",
            NARROW => ".n",
            _ => ".w",
        };
        let condition = if is_conditional { CONDITIONS[usize::from(self.condition)] } else { "" };
        out.extend([base, condition, width, types]);
        if !self.args.is_empty() {
            out.push(' ');
        }
        let classes: SmallVec<[Class; MOST_OPERANDS]> =
            (0..self.args.len()).map(|position| self.args.class(position)).collect();
        for (position, arg) in self.args.iter().enumerate() {
            out.push_str(punctuation(&classes, position));
            match (classes[position], self.target) {
                (Class::Open | Class::Close | Class::Writeback, _) => {}
                (Class::Value, Some(target)) => return Some((target, arg.expr.addend)),
                _ if is_lane(&classes, position) => out.push_str(&arg.expr.addend.to_string()),
                (class, _) if self.entry.clears => out.push_str(&list_to_clear(class, arg.expr.addend as u32)),
                (class, _) => show_operand(class, arg, out),
            }
        }
        None
    }
}

fn list_to_clear(class: Class, members: u32) -> String {
    let flags = if class == Class::List { members & 1 << PC } else { 0 };
    let mut items = register_ranges(class, members & !flags);
    if class != Class::List {
        items.push("vpr".into());
    } else if flags != 0 {
        items.push("apsr".into());
    }
    format!("{{{}}}", items.join(", "))
}

fn show_operand(class: Class, arg: &Arg, out: &mut String) {
    let value = arg.expr.addend;
    let _ = match (class, arg.detail) {
        (Class::Core, _) => out.write_str(REGISTERS[value as usize]),
        (Class::Single | Class::Double, _) => out.write_str(&register_name(class, value as u32)),
        (Class::List | Class::SingleList | Class::DoubleList, _) => {
            write!(out, "{{{}}}", register_ranges(class, value as u32).join(", "))
        }
        (_, Detail::Word(word)) => out.write_str(TABLE.word_text(word)),
        (_, Detail::Shift(RRX)) => out.write_str("rrx"),
        (_, Detail::Shift(shift)) => write!(out, "{} #{value}", SHIFTS[usize::from(shift)]),
        (_, Detail::Float) => write!(out, "#{:?}", f64::from_bits(value as u64)),
        (_, Detail::MinusZero) => out.write_str("#-0"),
        (Class::Option, _) => write!(out, "{{{value}}}"),
        _ if value > LARGEST_DECIMAL => write!(out, "#{value:#x}"),
        _ => out.write_char('#').and_then(|()| out.write_str(itoa::Buffer::new().format(value))),
    };
}

fn push(text: &str, target: Option<(Relative, i64)>, address: i64, out: &mut Decoded) {
    out.push_text(text);
    if let Some((target, distance)) = target {
        out.parts.push(Shown::Target(target.origin(address) + distance));
    }
}

impl Known {
    fn new(bits: u32, text: Range<usize>, target: Option<(Relative, i64)>) -> Option<Known> {
        let target = match target {
            Some((target, distance)) => Some((target, distance.try_into().ok()?)),
            None => None,
        };
        Some(Known { bits, start: text.start.try_into().ok()?, length: text.len().try_into().ok()?, target })
    }
}

/// The place of an instruction in [`ThumbDecoder::known`]. No two 16-bit instructions share one.
fn hash(bits: u32) -> u16 {
    const GOLDEN_RATIO: u16 = 0x9e37;
    bits as u16 ^ ((bits >> 16) as u16).wrapping_mul(GOLDEN_RATIO)
}

impl Decoder for ThumbDecoder {
    fn decode(&mut self, bytes: &[u8], address: i64, _: Notation, out: &mut Decoded) -> Option<usize> {
        let (size, bits) = fetch(bytes)?;
        let slot = usize::from(hash(bits));
        let known = &self.known[slot];
        if known.bits == bits && known.length != 0 && self.it_state == 0 {
            let text = &self.texts[known.start as usize..][..known.length.into()];
            push(text, known.target.map(|(target, distance)| (target, distance.into())), address, out);
            return Some(size);
        }
        let Some(instruction) = self.identify(size, bits, self.it_state) else {
            out.push_text(if size == 2 { ".inst.n " } else { ".inst.w " });
            let value = if size == 2 { bits } else { bits.rotate_left(16) };
            out.parts.push(Shown::Number { value: value.into(), bits: 8 * size as u8 });
            return Some(size);
        };
        let start = self.texts.len();
        let target = instruction.show(&mut self.texts);
        match (instruction.form.is(TAG_IT), self.it_state) {
            (true, _) if !self.is_sound_block(&bytes[size..], bits as u8) => return None,
            (true, _) => self.it_state = bits as u8,
            (_, 0) => self.known[slot] = Known::new(bits, start..self.texts.len(), target).unwrap_or_default(),
            (_, state) => self.it_state = advance(state),
        }
        push(&self.texts[start..], target, address, out);
        Some(size)
    }

    fn begin(&mut self, address: i64) {
        self.start = address;
    }

    fn is_exact(&self) -> bool {
        self.start % 2 == 0
    }

    fn alignment(&self) -> usize {
        2
    }

    fn preamble(&self) -> String {
        format!("    .syntax unified\n{}    .thumb\n", self.choice)
    }
}
