//! Call frame information: for each address in a function, how to find its caller's registers (DWARF 5, section 6.4).
//!
//! The *CFA* is the canonical frame address: the stack pointer's value before the call.

use std::ops::Range;

use gimli::constants::*;
use wes_core::{Assembler, Expr, Fallible, Location, Span, error};

use super::Record;
use super::frame_table::{FrameTable, TableKind};
use crate::DwarfTraits;

/// The highest operand that fits in the low bits of an opcode.
pub const LARGEST_SHORT_OPERAND: u32 = 0x3f;

/// One statement about a function's frame, named as its `.cfi_` directive is. Registers go by DWARF's numbers.
#[derive(Clone, Copy, Debug)]
pub enum Cfi {
    /// Chooses the sections for the following functions.
    Sections(FrameSections),
    /// A function starts here.
    StartProc(FrameStart),
    /// The function ends here.
    EndProc,
    /// The CFA is a register plus an offset.
    DefCfa(u32, i32),
    /// The CFA is now measured from this register.
    DefCfaRegister(u32),
    /// The CFA is now this far above its register.
    DefCfaOffset(i32),
    /// The CFA is now this much further above its register.
    AdjustCfaOffset(i32),
    /// A register is saved at an offset from the CFA.
    Offset(u32, i32),
    /// A register is saved at an offset from the CFA's register.
    RelOffset(u32, i32),
    /// A register's value was the CFA plus an offset.
    ValOffset(u32, i32),
    /// The first register is saved in the second.
    Register(u32, u32),
    /// A register is found as it was at the function's start.
    Restore(u32),
    /// A register's value is lost.
    Undefined(u32),
    /// A register has not changed.
    SameValue(u32),
    /// Keeps all the rules for [`Cfi::RestoreState`].
    RememberState,
    /// Goes back to the rules that were last kept.
    RestoreState,
    /// One byte of a rule that has no name here.
    Escape(u8),
    /// The return address is in this register.
    ReturnColumn(u32),
    /// The function is a signal handler's trampoline.
    SignalFrame,
    /// The routine that handles exceptions in the function.
    Personality(Option<Pointer>),
    /// The function's language-specific data area.
    Lsda(Option<Pointer>),
}

/// The sections that call frame information goes to.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameSections {
    /// `.eh_frame`, which the program reads when it throws.
    pub eh_frame: bool,
    /// `.debug_frame`, which a debugger reads.
    pub debug_frame: bool,
}

/// The rules that hold at a function's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameStart {
    /// The CFA is the stack pointer.
    Usual,
    /// None.
    Simple,
}

/// An address, with the way that it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub(super) encoding: u8,
    pub(super) target: Expr,
}

impl Pointer {
    /// The `DW_EH_PE_` encoding that stands for no pointer.
    pub const OMITTED: u8 = DW_EH_PE_omit.0;

    /// A pointer with a `DW_EH_PE_` encoding, which must be one of a word.
    pub fn new(encoding: u8, target: Expr, span: Span) -> Fallible<Self> {
        let format = DwEhPe(encoding & !(DW_EH_PE_indirect.0 | DW_EH_PE_pcrel.0));
        if ![DW_EH_PE_absptr, DW_EH_PE_udata4, DW_EH_PE_sdata4].contains(&format) {
            return Err(error(span, "wes writes such a pointer only as a word").help("use the encoding 0 or 0x1b"));
        }
        Ok(Self { encoding, target })
    }
}

/// One instruction for the unwinder.
pub struct Step {
    pub location: Location,
    /// In [`Frames::encoded`].
    pub bytes: Range<usize>,
    /// At a function's start, it may go into an entry that several functions share.
    pub is_shareable: bool,
}

/// What functions must agree on to share an entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Conventions {
    pub return_column: u8,
    pub is_signal_frame: bool,
    pub personality: Option<Pointer>,
    pub data_encoding: Option<u8>,
}

pub struct Function {
    span: Span,
    pub start: Location,
    pub end: Location,
    /// In [`Frames::steps`].
    steps: Range<usize>,
    pub conventions: Conventions,
    /// Its language-specific data area.
    pub data: Expr,
}

/// The call frame information of one object.
#[derive(Default)]
pub struct Frames {
    /// What [`Cfi::Sections`] has said last.
    chosen: Option<FrameSections>,
    /// The sections that some function has wanted.
    wanted: FrameSections,
    functions: Vec<Function>,
    open: Option<Function>,
    steps: Vec<Step>,
    encoded: Record,
    /// How far the CFA is above its register.
    cfa_offset: i64,
    /// What each [`Cfi::RememberState`] has kept of that.
    remembered: Vec<i64>,
}

impl Frames {
    pub fn add(&mut self, asm: &Assembler, traits: DwarfTraits, cfi: Cfi, span: Span) -> Fallible {
        match cfi {
            Cfi::Sections(sections) => self.chosen = Some(sections),
            Cfi::StartProc(start) => {
                self.start_function(asm, traits, span)?;
                if start == FrameStart::Usual {
                    self.add_step(asm, traits, Cfi::DefCfa(traits.stack_pointer.into(), 0), span)?;
                }
            }
            Cfi::EndProc => {
                let end_of_steps = self.steps.len();
                let function = self.open_function(asm, span)?;
                function.end = asm.here();
                function.steps.end = end_of_steps;
                self.functions.extend(self.open.take());
            }
            Cfi::SignalFrame => self.open_function(asm, span)?.conventions.is_signal_frame = true,
            Cfi::ReturnColumn(register) => {
                let column = u8::try_from(register).map_err(|_| error(span, "the column must be below 256"))?;
                self.open_function(asm, span)?.conventions.return_column = column;
            }
            Cfi::Personality(routine) => self.open_function(asm, span)?.conventions.personality = routine,
            Cfi::Lsda(area) => {
                let function = self.open_function(asm, span)?;
                function.conventions.data_encoding = area.map(|area| area.encoding);
                function.data = area.map_or(function.data, |area| area.target);
            }
            _ => self.add_step(asm, traits, cfi, span)?,
        }
        Ok(())
    }

    fn open_function(&mut self, asm: &Assembler, span: Span) -> Fallible<&mut Function> {
        let outside = || error(span, "this belongs to a function, and none is open").help("add `.cfi_startproc` above");
        let function = self.open.as_mut().ok_or_else(outside)?;
        if asm.current_section() != function.start.section {
            return Err(error(span, "this is in another section than its function")
                .label(function.span, "the function starts here")
                .help("go back to that section first"));
        }
        Ok(function)
    }

    fn start_function(&mut self, asm: &Assembler, traits: DwarfTraits, span: Span) -> Fallible {
        if let Some(open) = &self.open {
            let nested = error(span, "a function cannot start inside another").label(open.span, "this is open");
            return Err(nested.help("end that one with `.cfi_endproc`"));
        }
        let conventions = Conventions {
            return_column: traits.return_address,
            is_signal_frame: false,
            personality: None,
            data_encoding: None,
        };
        let steps = self.steps.len()..self.steps.len();
        self.open =
            Some(Function { span, start: asm.here(), end: asm.here(), steps, conventions, data: Expr::number(0) });
        self.cfa_offset = 0;
        self.remembered.clear();
        let chosen = self.chosen.unwrap_or(FrameSections { eh_frame: true, debug_frame: false });
        self.wanted.eh_frame |= chosen.eh_frame;
        self.wanted.debug_frame |= chosen.debug_frame;
        Ok(())
    }

    fn add_step(&mut self, asm: &Assembler, traits: DwarfTraits, cfi: Cfi, span: Span) -> Fallible {
        self.open_function(asm, span)?;
        self.follow_cfa_offset(cfi, span)?;
        let start = self.encoded.bytes.len();
        self.encode(cfi, traits, span)?;
        let is_shareable = !matches!(cfi, Cfi::RememberState | Cfi::RestoreState | Cfi::Escape(_));
        self.steps.push(Step { location: asm.here(), bytes: start..self.encoded.bytes.len(), is_shareable });
        Ok(())
    }

    fn follow_cfa_offset(&mut self, cfi: Cfi, span: Span) -> Fallible {
        match cfi {
            Cfi::DefCfa(_, offset) | Cfi::DefCfaOffset(offset) => self.cfa_offset = offset.into(),
            Cfi::AdjustCfaOffset(change) => self.cfa_offset += i64::from(change),
            Cfi::RememberState => self.remembered.push(self.cfa_offset),
            Cfi::RestoreState => {
                let nothing = || error(span, "no state is remembered here").help("add `.cfi_remember_state` above");
                self.cfa_offset = self.remembered.pop().ok_or_else(nothing)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Appends the bytes of one step (DWARF 5, section 6.4.2).
    fn encode(&mut self, cfi: Cfi, traits: DwarfTraits, span: Span) -> Fallible {
        let slot = i64::from(traits.data_step);
        let in_slots = |offset: i64| match offset % slot {
            0 => Ok(offset / slot),
            _ => Err(error(span, format!("the offset is not a multiple of {}", slot.abs()))),
        };
        let out = &mut self.encoded;
        let cfa = self.cfa_offset;
        match cfi {
            Cfi::DefCfa(register, _) if cfa >= 0 => out.byte(DW_CFA_def_cfa.0).unsigned(register).unsigned(cfa),
            Cfi::DefCfa(register, _) => out.byte(DW_CFA_def_cfa_sf.0).unsigned(register).signed(in_slots(cfa)?),
            Cfi::DefCfaOffset(_) | Cfi::AdjustCfaOffset(_) if cfa >= 0 => {
                out.byte(DW_CFA_def_cfa_offset.0).unsigned(cfa)
            }
            Cfi::DefCfaOffset(_) | Cfi::AdjustCfaOffset(_) => {
                out.byte(DW_CFA_def_cfa_offset_sf.0).signed(in_slots(cfa)?)
            }
            Cfi::DefCfaRegister(register) => out.byte(DW_CFA_def_cfa_register.0).unsigned(register),
            Cfi::Offset(register, offset) => saved_at(out, register, in_slots(offset.into())?),
            Cfi::RelOffset(register, offset) => saved_at(out, register, in_slots(i64::from(offset) - cfa)?),
            Cfi::ValOffset(register, offset) => match in_slots(offset.into())? {
                slots @ 0.. => out.byte(DW_CFA_val_offset.0).unsigned(register).unsigned(slots),
                slots => out.byte(DW_CFA_val_offset_sf.0).unsigned(register).signed(slots),
            },
            Cfi::Restore(register @ ..=LARGEST_SHORT_OPERAND) => out.byte(DW_CFA_restore.0 | register as u8),
            Cfi::Restore(register) => out.byte(DW_CFA_restore_extended.0).unsigned(register),
            Cfi::Undefined(register) => out.byte(DW_CFA_undefined.0).unsigned(register),
            Cfi::SameValue(register) => out.byte(DW_CFA_same_value.0).unsigned(register),
            Cfi::Register(register, holder) => out.byte(DW_CFA_register.0).unsigned(register).unsigned(holder),
            Cfi::RememberState => out.byte(DW_CFA_remember_state.0),
            Cfi::RestoreState => out.byte(DW_CFA_restore_state.0),
            Cfi::Escape(byte) => out.byte(byte),
            _ => unreachable!("the other statements are about the whole function"),
        };
        Ok(())
    }

    /// Writes the sections, after layout.
    pub fn emit(&self, asm: &mut Assembler, traits: DwarfTraits) {
        if let Some(open) = &self.open {
            asm.diagnostics.push(error(open.span, "this function is never ended").help("add `.cfi_endproc`"));
        }
        if self.wanted.eh_frame {
            self.emit_table(FrameTable::new(asm, traits, TableKind::Exceptions, &self.encoded.bytes));
        }
        if self.wanted.debug_frame {
            self.emit_table(FrameTable::new(asm, traits, TableKind::Debug, &self.encoded.bytes));
        }
    }

    fn emit_table(&self, mut table: FrameTable) {
        for function in &self.functions {
            table.add_function(function, &self.steps[function.steps.clone()]);
        }
        table.emit();
    }
}

/// Says that a register is saved some stack slots from the CFA.
fn saved_at(out: &mut Record, register: u32, slots: i64) -> &mut Record {
    match slots {
        0.. if register <= LARGEST_SHORT_OPERAND => out.byte(DW_CFA_offset.0 | register as u8).unsigned(slots),
        0.. => out.byte(DW_CFA_offset_extended.0).unsigned(register).unsigned(slots),
        _ => out.byte(DW_CFA_offset_extended_sf.0).unsigned(register).signed(slots),
    }
}
