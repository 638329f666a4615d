//! The instructions that the linker adds. The Thumb encoder makes their bytes, as it does everyone's.

use wes_core::{Expr, Fallible, Place, Span, error};
use wes_elf::{Settings, Streamer};
use wes_isa_thumb2::Operand::{self, Close, Open, Register, Registers};
use wes_isa_thumb2::{ImplicitIt, Selection, Thumb};

const R0: Operand = Register(0);
const ONLY_R0: Operand = Registers(1);
const IP: Operand = Register(12);
const PC: Operand = Register(15);

/// How a veneer reaches its target.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum VeneerKind {
    /// It loads the program counter from a word that follows.
    Mainline,
    /// For cores with no `ldr.w`: it loads that word through r0.
    #[default]
    Baseline,
    /// The same, but the word is a distance.
    Movable,
    /// For memory that can only be executed: it builds the address with `movw` and `movt`.
    WithoutData,
}

/// A veneer to make.
#[derive(Clone, Copy)]
pub struct Order {
    pub kind: VeneerKind,
    pub address: u32,
    /// With the Thumb bit.
    pub target: u32,
}

const WORD_BYTES: u32 = 4;
/// In the first byte of `ldr.w`.
const ADDS_OFFSET: u8 = 0x80;
/// What the `mov ip, pc` of a movable veneer reads, from the veneer's start.
const MOVABLE_ORIGIN: u32 = 8;

impl VeneerKind {
    pub fn size(self) -> u32 {
        match self {
            VeneerKind::Mainline => 8,
            VeneerKind::Baseline | VeneerKind::Movable => 16,
            VeneerKind::WithoutData => 10,
        }
    }

    /// Where in the veneer its word is stored.
    pub fn data_offset(self) -> Option<u32> {
        (self != VeneerKind::WithoutData).then(|| self.size() - WORD_BYTES)
    }

    pub fn alignment(self) -> u32 {
        if self.data_offset().is_some() { WORD_BYTES } else { 2 }
    }

    /// It is part of GNU ld's name for a veneer, and so decides their order.
    pub fn number_in_gnu_ld(self) -> u32 {
        match self {
            VeneerKind::Baseline => 3,
            VeneerKind::Movable => 12,
            VeneerKind::Mainline => 22,
            VeneerKind::WithoutData => 23,
        }
    }
}

/// The bytes of each veneer.
pub fn veneers(orders: impl Iterator<Item = Order> + Clone) -> Fallible<Vec<Vec<u8>>, Place> {
    if orders.clone().next().is_none() {
        return Ok(Vec::new());
    }
    let all = Code::make(|code| orders.clone().try_for_each(|order| code.veneer(order)))?;
    let mut rest = &all[..];
    let mut veneers = Vec::new();
    for Order { kind, .. } in orders {
        let mut code = rest.split_off(..kind.size() as usize).unwrap_or_default().to_vec();
        if kind == VeneerKind::Mainline {
            // GNU ld subtracts the offset of 0, which no source can ask for.
            code[0] &= !ADDS_OFFSET;
        }
        veneers.push(code);
    }
    Ok(veneers)
}

/// An `sg`, and a `b.w` that has no target yet.
pub fn gateway() -> Fallible<Vec<u8>, Place> {
    Code::make(|code| {
        let start = code.0.symbol(b".Lstart", Span::NONE);
        code.0.label(start, Span::NONE)?;
        code.instruction("sg", &[])?;
        code.instruction("b.w", &[Operand::Value(Expr::symbol(start))])
    })
}

/// So many bytes of the `nop` that every core has.
pub fn nops(size: u8) -> Fallible<Vec<u8>, Place> {
    Code::make(|code| (0..size / 2).try_for_each(|_| code.instruction("nop", &[])))
}

/// Four bytes that do nothing, to stand in for a call.
pub fn wide_nop() -> Fallible<Vec<u8>, Place> {
    Code::make(|code| code.instruction("nop.w", &[]))
}

/// The same for cores with no `nop.w`: a branch over a `nop`.
pub fn branch_over_nop() -> Fallible<Vec<u8>, Place> {
    Code::make(|code| {
        let end = code.0.symbol(b".Lend", Span::NONE);
        code.instruction("b.n", &[Operand::Value(Expr::symbol(end))])?;
        code.instruction("nop", &[])?;
        code.0.label(end, Span::NONE).map(drop)
    })
}

struct Code(Streamer<Thumb>);

impl Code {
    fn make(write: impl FnOnce(&mut Code) -> Fallible) -> Fallible<Vec<u8>, Place> {
        let mut selection = Selection::default();
        selection.set_core("cortex-m33", None)?;
        let mut thumb = Box::new(Thumb::new(selection, ImplicitIt::Never));
        thumb.use_unified_syntax();
        let mut code = Code(Streamer::new(thumb, Settings::default()));
        let written = write(&mut code);
        code.0.asm.diagnostics.check(written);
        let text = code.0.asm.current_section();
        let mut assembled = code.0.finish();
        if let Some(report) = assembled.reports.iter().find(|report| report.is_error()) {
            return Err(error(None, format!("cannot make a veneer: {}", report.message)));
        }
        Ok(std::mem::take(&mut assembled.object.sections[text].bytes))
    }

    fn instruction(&mut self, name: &str, operands: &[Operand]) -> Fallible {
        let mnemonic = self.0.encoder().mnemonic(name, Span::NONE)?;
        self.0.instruction(Span::NONE, |thumb, asm| thumb.emit(asm, mnemonic, operands, Span::NONE))
    }

    fn veneer(&mut self, Order { kind, address, target }: Order) -> Fallible {
        match kind {
            VeneerKind::Mainline => {
                self.instruction("ldr.w", &[PC, Open, PC, Close])?;
                self.0.bytes(&target.to_le_bytes(), Span::NONE)
            }
            VeneerKind::Baseline => {
                self.load_word()?;
                self.instruction("mov", &[IP, R0])?;
                self.instruction("pop", &[ONLY_R0])?;
                self.instruction("bx", &[IP])?;
                self.instruction("nop", &[])?;
                self.0.bytes(&target.to_le_bytes(), Span::NONE)
            }
            VeneerKind::Movable => {
                self.load_word()?;
                self.instruction("mov", &[IP, PC])?;
                self.instruction("add", &[IP, R0])?;
                self.instruction("pop", &[ONLY_R0])?;
                self.instruction("bx", &[IP])?;
                self.0.bytes(&target.wrapping_sub(address.wrapping_add(MOVABLE_ORIGIN)).to_le_bytes(), Span::NONE)
            }
            VeneerKind::WithoutData => {
                let target = Expr::number(target.into());
                self.instruction("movw", &[IP, Operand::Lower16(target)])?;
                self.instruction("movt", &[IP, Operand::Upper16(target)])?;
                self.instruction("bx", &[IP])
            }
        }
    }

    /// Saves r0, and loads the last word of a 16-byte veneer into it.
    fn load_word(&mut self) -> Fallible {
        self.instruction("push", &[ONLY_R0])?;
        self.instruction("ldr", &[R0, Open, PC, Operand::number(8), Close])
    }
}
