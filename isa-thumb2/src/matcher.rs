//! Finding the first form that some operands fit, and its bits.

use crate::data::RULES;
use crate::operands::{Arg, Args, Detail, LR, PC};
use crate::store::store;
use crate::table::{
    BASE, Class, Entry, Features, Form, FormOperand, NARROW, NARROW_SIZE, Rule, Source, Type, UNIFIED, WIDE, WIDE_SIZE,
};

/// A [`Request::size`] that every form has.
pub const ANY_SIZE: u8 = 0;
/// The bits of a list that has both lr and pc.
const BOTH_RETURNS: i64 = 1 << LR | 1 << PC;

/// What is being assembled, apart from its operands.
#[derive(Clone, Copy)]
pub struct Request {
    pub entry: &'static Entry,
    pub state: Features,
    /// The size in bytes that it must have, or [`ANY_SIZE`].
    pub size: u8,
    pub condition: u8,
}

impl Request {
    /// Asks for [`NARROW`] or [`WIDE`] forms, or with 0 for either.
    #[inline]
    pub fn at_width(self, width: Features) -> Request {
        let size = match width {
            0 => ANY_SIZE,
            NARROW => NARROW_SIZE,
            _ => WIDE_SIZE,
        };
        Request { state: self.state | width, size, ..self }
    }

    #[inline]
    pub fn admits(&self, form: &Form) -> bool {
        form.suits(self.state) && (self.size == ANY_SIZE || self.size == form.size)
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
    pub fixup: Option<&'static FormOperand>,
    /// Some constant is not known yet, so the bits are only a placeholder.
    pub is_late: bool,
}

impl Fit {
    #[inline]
    fn has_label(&self) -> bool {
        self.fixup.is_some_and(|piece| piece.kind().target.is_some())
    }
}

/// Why operands of the right classes do not fit a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Operand(usize),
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

/// The first form that takes the operands. A 16-bit form whose fit only layout can tell is noted, and the search goes on.
#[inline]
pub fn find(request: Request, args: &Args) -> Option<Found> {
    let may_relax = request.state & (UNIFIED | BASE | WIDE) == UNIFIED | BASE && request.size == ANY_SIZE;
    let mut narrow = None;
    let mut relaxes = false;
    for form in request.entry.forms_of(args.shape) {
        if !request.admits(form) || narrow.is_some() && form.size == NARROW_SIZE {
            continue;
        }
        let is_relaxing = form.relaxes && may_relax;
        match fit(form, args, request) {
            Ok(fit) if is_relaxing && (fit.is_late || fit.has_label()) => {
                narrow = Some(fit);
                relaxes = true;
            }
            Ok(fit) => {
                let relaxes = relaxes || is_relaxing && request.state & NARROW == 0;
                return Some(Found { fit, narrow: narrow.filter(|narrow: &Fit| !narrow.is_late), relaxes });
            }
            Err(Miss::Operand(index)) if is_relaxing => relaxes |= form.pieces()[index].kind().class == Class::Value,
            Err(_) => {}
        }
    }
    narrow.map(|fit| Found { fit, narrow: None, relaxes: false })
}

#[inline]
pub fn operand_of(piece: &FormOperand, args: &Args) -> Arg {
    match piece.source {
        Source::Operand(position) => args[usize::from(position)],
        Source::First(plus) => Arg { expr: args[0].expr.plus(plus.into()), ..args[0] },
    }
}

/// One bit for each register that a piece names.
#[inline]
fn registers(piece: &FormOperand, args: &Args) -> i64 {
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
            (_, Detail::MinusZero)
                if form.size == NARROW_SIZE && args.has(1, Class::Open) && request.state & NARROW == 0 =>
            {
                None
            }
            (Some(value), _) => store(kind, value, arg.detail, previous, request.state),
            (None, detail) => {
                fit.is_late = true;
                let is_shift_wrong = matches!(detail, Detail::Shift(shift) if kind.allow >> shift & 1 == 0);
                (kind.min != kind.max && kind.class != Class::Literal && !is_shift_wrong).then_some(0)
            }
        };
        let stored = stored.ok_or(Miss::Operand(index))?;
        for placing in piece.placings() {
            fit.bits |= (stored >> placing.from & !(u32::MAX << placing.width)) << placing.to;
        }
        if kind.jumps {
            let written = registers(piece, args);
            fit.writes_pc |= written >> PC != 0;
            if written & BOTH_RETURNS == BOTH_RETURNS {
                return Err(Miss::TwoReturns(index));
            }
        }
        previous = value;
    }
    if let Some(&broken) = RULES[form.rules.range()].iter().find(|&&rule| !holds(rule, pieces, args)) {
        return Err(Miss::Rule(broken));
    }
    if let Some(at) = form.condition_at {
        // In the 32-bit form the condition straddles two bytes, which follow one another.
        fit.bits |= u32::from(request.condition) << at;
    }
    Ok(fit)
}

#[inline]
fn holds(rule: Rule, pieces: &[FormOperand], args: &Args) -> bool {
    let set = |piece: u8| registers(&pieces[usize::from(piece)], args);
    let share = |first: u8, second: u8| set(first) & set(second) != 0;
    match rule {
        Rule::Share(first, second) => share(first, second),
        Rule::Differ(first, second) => !share(first, second),
        Rule::Lead(first, list) => !share(first, list) || set(first).trailing_zeros() == set(list).trailing_zeros(),
    }
}

/// The width of the part of an address that a type can hold, or 0.
fn part_bits(kind: &Type) -> u8 {
    if kind.relocation != 0 && kind.target.is_none() { kind.max.count_ones() as u8 } else { 0 }
}
