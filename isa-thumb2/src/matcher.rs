//! Finding the first form that some operands fit, and its bits.

use crate::data::{RULES, WORDS};
use crate::immediate::{float, modified};
use crate::operands::{Arg, Args, Detail, PC, RRX};
use crate::table::{BASE, Class, Entry, Features, Form, NARROW, Piece, Rule, Source, Store, Type, UNIFIED, WIDE};

/// What is being assembled, apart from its operands.
#[derive(Clone, Copy)]
pub struct Request {
    pub entry: &'static Entry,
    pub state: Features,
    /// The size in bytes that it must have, or 0.
    pub size: u8,
    pub condition: u8,
}

impl Request {
    /// Asks for [`NARROW`] or [`WIDE`] forms, or with 0 for either.
    #[inline]
    pub fn at_width(self, width: Features) -> Request {
        let size = if width == 0 {
            0
        } else if width == NARROW {
            2
        } else {
            4
        };
        Request { state: self.state | width, size, ..self }
    }

    #[inline]
    pub fn admits(&self, form: &Form) -> bool {
        form.suits(self.state) && (self.size == 0 || self.size == form.size)
    }
}

/// A form with its operands in place.
#[derive(Clone, Copy)]
pub struct Fit {
    pub form: &'static Form,
    pub bits: u32,
    /// An operand makes it write to pc.
    pub writes_pc: bool,
    /// The piece that is an address, or a part of one, and so is left to a fixup.
    pub fixup: Option<&'static Piece>,
    /// Some constant is not known yet, so the bits are only a placeholder.
    pub is_late: bool,
}

/// Why operands of the right classes do not fit a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Piece(usize),
    Rule(Rule),
    /// A list loads both lr and pc.
    TwoReturns(usize),
}

/// The outcome of trying the forms in order.
#[derive(Clone, Copy)]
pub struct Found {
    pub fit: Fit,
    /// A 16-bit form that layout may take in place of `fit`.
    pub narrow: Option<Fit>,
    /// GNU as would have started it at 16 bits and left the rest to layout.
    pub relaxes: bool,
}

#[inline]
pub fn find(request: Request, args: &Args) -> Option<Found> {
    let may_relax = request.state & (UNIFIED | BASE | WIDE) == UNIFIED | BASE && request.size == 0;
    let mut narrow = None;
    let mut relaxes = false;
    for form in request.entry.forms_of(args.shape) {
        if !request.admits(form) || narrow.is_some() && form.size == 2 {
            continue;
        }
        let is_relaxing = form.relaxes && may_relax;
        match fit(form, args, request) {
            Ok(fit) if is_relaxing && (fit.is_late || fit.fixup.is_some_and(|piece| piece.kind().target.is_some())) => {
                narrow = Some(fit);
                relaxes = true;
            }
            Ok(fit) => {
                let relaxes = relaxes || is_relaxing && request.state & NARROW == 0;
                return Some(Found { fit, narrow: narrow.filter(|narrow: &Fit| !narrow.is_late), relaxes });
            }
            Err(Miss::Piece(index)) if is_relaxing => relaxes |= form.pieces()[index].kind().class == Class::Value,
            Err(_) => {}
        }
    }
    narrow.map(|fit| Found { fit, narrow: None, relaxes: false })
}

#[inline]
pub fn operand_of(piece: &Piece, args: &Args) -> Arg {
    match piece.source {
        Source::Operand(position) => args[usize::from(position)],
        Source::First(plus) => Arg { expr: args[0].expr.plus(plus.into()), ..args[0] },
    }
}

/// One bit for each register that a piece names.
#[inline]
fn registers(piece: &Piece, args: &Args) -> i64 {
    let value = operand_of(piece, args).expr.addend;
    if piece.kind().class == Class::List { value } else { 1 << value }
}

#[inline]
pub fn fit(form: &'static Form, args: &Args, request: Request) -> Result<Fit, Miss> {
    let mut fit = Fit { form, bits: form.bits, writes_pc: false, fixup: None, is_late: false };
    let pieces = form.pieces();
    let mut previous = Some(0);
    for (index, piece) in pieces.iter().enumerate() {
        let kind = piece.kind();
        let arg = operand_of(piece, args);
        let value = arg.expr.as_number();
        let stored = match (value, arg.detail) {
            _ if kind.class == Class::Core => {
                (kind.allow >> arg.expr.addend & 1 != 0).then_some(arg.expr.addend as u32)
            }
            (_, Detail::Part(part)) if part.bits == part_bits(kind) => {
                fit.fixup = Some(piece);
                continue;
            }
            (_, Detail::None | Detail::MinusZero) if kind.target.is_some() => {
                fit.fixup = Some(piece);
                continue;
            }
            (_, Detail::Part(_)) => None,
            // GNU as takes such an offset to be negative, and so too much for 16 bits.
            (_, Detail::MinusZero) if form.size == 2 && args.has(1, Class::Open) && request.state & NARROW == 0 => None,
            (Some(value), _) => store(kind, value, arg.detail, previous, request.state),
            (None, detail) => {
                fit.is_late = true;
                let is_shift_wrong = matches!(detail, Detail::Shift(shift) if kind.allow >> shift & 1 == 0);
                (kind.min != kind.max && kind.class != Class::Literal && !is_shift_wrong).then_some(0)
            }
        };
        let stored = stored.ok_or(Miss::Piece(index))?;
        for placing in piece.placings() {
            fit.bits |= (stored >> placing.from & !(u32::MAX << placing.width)) << placing.to;
        }
        if kind.jumps {
            let written = registers(piece, args);
            fit.writes_pc |= written >> PC != 0;
            if written >> 14 == 3 {
                return Err(Miss::TwoReturns(index));
            }
        }
        previous = value;
    }
    for &rule in &RULES[form.rules.range()] {
        let (Rule::Share(first, second) | Rule::Differ(first, second)) = rule;
        let shares = registers(&pieces[usize::from(first)], args) & registers(&pieces[usize::from(second)], args) != 0;
        if shares != matches!(rule, Rule::Share(..)) {
            return Err(Miss::Rule(rule));
        }
    }
    if let Some(at) = form.condition_at {
        // In the 32-bit form the condition straddles two bytes, which follow one another.
        fit.bits |= u32::from(request.condition) << at;
    }
    Ok(fit)
}

/// The width of the part of an address that a type can hold, or 0.
fn part_bits(kind: &Type) -> u8 {
    if kind.relocation != 0 && kind.target.is_none() { kind.max.count_ones() as u8 } else { 0 }
}

/// A number as a register holds it, if it is no wider than that.
#[inline]
pub fn as_word(value: i64) -> Option<i32> {
    (-(1 << 32)..1 << 32).contains(&value).then_some(value as i32)
}

/// The bits that a type makes of a value. `previous` is the value of the piece before, if that is known.
#[inline]
fn store(kind: &Type, value: i64, detail: Detail, previous: Option<i64>, state: Features) -> Option<u32> {
    let in_range = |value: i32| (kind.min..=kind.max).contains(&value) && value & (i32::from(kind.step) - 1) == 0;
    let is_allowed = || value < 32 && kind.allow >> value & 1 != 0;
    match (kind.class, detail) {
        (Class::Single | Class::Double, _) => {
            (is_allowed() && (kind.store != Store::Successor || previous == Some(value - 1))).then_some(value as u32)
        }
        (Class::List | Class::SingleList | Class::DoubleList, _) => {
            let members = value as u32;
            let first = value.trailing_zeros();
            let count = value.count_ones();
            match kind.store {
                _ if members & !kind.allow != 0 || !in_range(count as i32) => None,
                Store::OnlyMember => Some(first),
                Store::FirstAndCount => ((members >> first).trailing_ones() == count).then_some(first << 8 | count),
                _ => Some(members),
            }
        }
        (Class::Word, Detail::Word(text)) => {
            let word = WORDS[kind.words.range()].iter().find(|word| word.text == text && word.needs & !state == 0);
            word.map(|word| word.bits.into())
        }
        (Class::Word, _) => None,
        (Class::ShiftRegister, Detail::Shift(shift)) => {
            (is_allowed() && in_range(shift.into())).then_some(u32::from(shift) << 5 | value as u32)
        }
        (_, Detail::Shift(shift)) => {
            let amount = as_word(value).filter(|&amount| in_range(amount))?;
            match (shift, amount) {
                _ if kind.allow >> shift & 1 == 0 => None,
                (RRX, _) => Some(3 << 5),
                (0 | 3, 32) => None,
                (_, 0) => Some(0),
                _ => Some(u32::from(shift) << 5 | amount as u32 & 31),
            }
        }
        (_, Detail::Float) => match kind.store {
            Store::Float => float(f64::from_bits(value as u64)),
            Store::FloatZero => (value == 0).then_some(0),
            _ => None,
        },
        _ if kind.store == Store::DoubleBits => float(f64::from_bits(value as u64)),
        _ => {
            let value = as_word(value).filter(|&value| in_range(value))?;
            let is_up = value > 0 || value == 0 && (detail, kind.store) != (Detail::MinusZero, Store::SignedZero);
            let field_fits = previous.unwrap_or(0) + i64::from(value) <= 32;
            match kind.store {
                Store::Negated => Some(value.unsigned_abs()),
                Store::LessOne => Some(value as u32 - 1),
                Store::SignMagnitude | Store::SignedZero => Some(u32::from(is_up) << 12 | value.unsigned_abs()),
                Store::BelowLimit => Some((kind.max - value) as u32),
                Store::FieldWidth => field_fits.then_some(value as u32 - 1),
                Store::FieldEnd => field_fits.then_some(previous.unwrap_or(0) as u32 + value as u32 - 1),
                Store::Modified => modified(value as u32),
                Store::ModifiedNegated => modified(value.wrapping_neg() as u32),
                Store::ModifiedInverted => modified(!value as u32),
                Store::Float => float(value.into()).or_else(|| float(f32::from_bits(value as u32).into())),
                Store::SingleBits => float(f32::from_bits(value as u32).into()),
                _ => Some(value as u32),
            }
        }
    }
}
