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
#[derive(Clone, Copy)]
pub enum VeneerKind {
    /// It loads the program counter from a word that follows.
    Mainline,
    /// For cores with no `ldr.w`: it loads that word through r0.
    Baseline,
    /// For memory that can only be executed: it builds the address with `movw` and `movt`.
    WithoutData,
}

impl VeneerKind {
    pub fn size(self) -> u32 {
        match self {
            VeneerKind::Mainline => 8,
            VeneerKind::Baseline | VeneerKind::WithoutData => 16,
        }
    }

    /// Where in the veneer its target's address is stored.
    pub fn data_offset(self) -> Option<u32> {
        match self {
            VeneerKind::Mainline | VeneerKind::Baseline => Some(self.size() - 4),
            VeneerKind::WithoutData => None,
        }
    }
}

/// One veneer for each address, in order.
pub fn veneers(kind: VeneerKind, addresses: &[u32]) -> Fallible<Vec<u8>, Place> {
    Code::make(|code| addresses.iter().try_for_each(|&address| code.veneer(kind, address)))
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
        selection.set_core("cortex-m3", None)?;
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

    fn veneer(&mut self, kind: VeneerKind, address: u32) -> Fallible {
        match kind {
            VeneerKind::Mainline => {
                self.instruction("ldr.w", &[PC, Open, PC, Close])?;
                self.0.bytes(&address.to_le_bytes(), Span::NONE)
            }
            VeneerKind::Baseline => {
                self.instruction("push", &[ONLY_R0])?;
                self.instruction("ldr", &[R0, Open, PC, Operand::number(8), Close])?;
                self.instruction("mov", &[IP, R0])?;
                self.instruction("pop", &[ONLY_R0])?;
                self.instruction("bx", &[IP])?;
                self.instruction("nop", &[])?;
                self.0.bytes(&address.to_le_bytes(), Span::NONE)
            }
            VeneerKind::WithoutData => {
                let address = Expr::number(address.into());
                self.instruction("movw", &[IP, Operand::Lower16(address)])?;
                self.instruction("movt", &[IP, Operand::Upper16(address)])?;
                self.instruction("bx", &[IP])?;
                self.0.bytes(&[0; 6], Span::NONE)
            }
        }
    }
}
