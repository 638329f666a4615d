//! Views of a result for people and their tools: listing, symbols, map, usage and the make rule.

pub mod listing;
pub mod make_rule;
pub mod map;
pub mod symbols;
pub mod usage;

use wes_core::{Base, Cpu, Evaluator, Expr, IdVec, Object, SectionId, SymbolId, Value};

use crate::image::formats::push_digits;
use crate::linker::{Linked, ObjectId, Program};

/// How one CPU's addresses are written.
#[derive(Clone, Copy, Debug)]
pub struct Numerals {
    /// Bits to a digit: 3 or 4.
    bits: u32,
    address_digits: u32,
}

impl Numerals {
    /// `radix` is 8 or 16.
    pub fn new(cpu: &Cpu, radix: u32) -> Self {
        Self { bits: radix.ilog2(), address_digits: cpu.address_bits.div_ceil(radix.ilog2()) }
    }

    fn is_octal(self) -> bool {
        self.bits == 3
    }

    fn digits_for(self, bytes: usize) -> u32 {
        (bytes as u32 * u8::BITS).div_ceil(self.bits)
    }

    fn push(self, out: &mut Vec<u8>, value: u64, digits: u32) {
        push_digits(out, value, self.bits, digits, b"0123456789abcdef");
    }

    /// A value with at least as many digits as an address.
    fn show(self, value: i64) -> String {
        let mut text = if value < 0 { b"-".to_vec() } else { Vec::new() };
        self.push(&mut text, value.unsigned_abs(), self.address_digits);
        String::from_utf8_lossy(&text).into_owned()
    }
}

/// An object with the addresses of its sections and the values of its symbols.
pub struct Located<'a> {
    pub object: &'a Object,
    pub addresses: IdVec<SectionId, i64>,
    pub values: IdVec<SymbolId, Option<i64>>,
}

impl<'a> Located<'a> {
    /// An object that is not linked: each floating section counts from 0.
    pub fn unlinked(object: &'a Object) -> Self {
        let mut evaluator = Evaluator::default();
        let value = |symbol| match evaluator.evaluate(Expr::symbol(symbol), object) {
            Ok(Value { base: Base::Absolute | Base::Section(_), offset }) => Some(offset),
            _ => None,
        };
        Self {
            object,
            addresses: object.sections.iter().map(|_| 0).collect(),
            values: object.symbols.all.ids().map(value).collect(),
        }
    }

    /// The objects of a linked program.
    pub fn all(program: &'a mut Program) -> Vec<Self> {
        let objects = program.objects.ids();
        let values_of = |object: ObjectId| {
            let symbols = program.objects[object].object.symbols.all.ids();
            symbols.map(|symbol| program.evaluate(object, Expr::symbol(symbol)).ok()).collect()
        };
        let values: Vec<IdVec<_, _>> = objects.map(values_of).collect();
        let locate = |(linked, values): (&'a Linked, _)| {
            let addresses =
                linked.addresses.iter().map(|addresses| addresses.map_or(0, |addresses| addresses.run)).collect();
            Self { object: &linked.object, addresses, values }
        };
        program.objects.iter().zip(values).map(locate).collect()
    }

    fn address(&self, value: Value) -> i64 {
        value.offset + if let Base::Section(section) = value.base { self.addresses[section] } else { 0 }
    }
}
