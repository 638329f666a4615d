//! The encoder's state, and its side of the contracts with a syntax.

use std::any::Any;

use hashbrown::HashMap;
use wes_core::{
    Assembler, Cpu, Cursor, Diagnostic, Encoder, Fallible, FieldId, Fill, Kind, Mnemonic, OperandReader, SectionId,
    SectionKind, Span, SymbolId, Token,
};
use wes_elf::{DwarfTraits, ElfEncoder, Padding, SHF_EXECINSTR, TEMPORARY, imply_function};
use wes_isa_defs::engine::Plans;

use crate::attributes::Attributes;
use crate::instruction::{Address, Late};
use crate::it::{ImplicitIt, ItBlock};
use crate::mapping::{Mapping, padding};
use crate::mnemonic::{ParsedMnemonic, explain_missing};
use crate::operands::{Args, Keyword, Keywords, LR, Part, SP};
use crate::pool::Pools;
use crate::table::{Class, Entry, Features, MAIN, NARROW, QUIET, TABLE, UNIFIED, stems};
use crate::unwind::Unwind;
use crate::{Selection, directives, fields};

/// The numbers that DWARF gives to s0 and d0.
const DWARF_S0: u32 = 64;
const DWARF_D0: u32 = 256;

/// Where GNU as would have switched from A32 to Thumb. It aligns that section, even if no instruction follows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ThumbSwitch {
    #[default]
    NotYet,
    In(SectionId),
    Before,
}

/// Thumb, with the state of one unit.
#[derive(Default)]
pub struct Thumb {
    pub(crate) selection: Selection,
    /// What `.object_arch` chose.
    pub(crate) recorded: Selection,
    pub(crate) thumb_switch: ThumbSwitch,
    pub(crate) is_unified: bool,
    /// The features and the states that follow from the selection and the syntax.
    pub(crate) state: Features,
    /// The features that some instruction needed.
    pub(crate) used: Features,
    pub(crate) keywords: Keywords,
    /// The operands of the current instruction.
    pub(crate) args: Args,
    pub(crate) it: ItBlock,
    pub(crate) pools: Pools,
    pub(crate) mapping: Mapping,
    pub(crate) unwind: Unwind,
    pub(crate) attributes: Attributes,
    pub(crate) plans: Plans,
    /// By the rule that has the field.
    pub(crate) fields: HashMap<(u32, Option<Part>), FieldId>,
    pub(crate) late: Vec<Late>,
    pub(crate) addresses: Vec<Address>,
    /// `.thumb_func` has spoken for the next label.
    pub(crate) awaits_function: bool,
    pub(crate) may_have_relaxed: bool,
}

impl Thumb {
    /// An encoder for a core, in divided syntax.
    pub fn new(selection: Selection, implicit_it: ImplicitIt) -> Self {
        let thumb_switch =
            if selection.has_architecture() { ThumbSwitch::In(SectionId::default()) } else { ThumbSwitch::NotYet };
        let mut thumb = Thumb { selection, thumb_switch, it: ItBlock::new(implicit_it), ..Thumb::default() };
        thumb.update_state();
        thumb
    }

    /// Does what GNU's `-mthumb` does, so that no section is aligned merely because Thumb starts in it.
    pub fn start_in_thumb(&mut self) {
        self.thumb_switch = ThumbSwitch::Before;
    }

    pub(crate) fn update_state(&mut self) {
        let features = self.selection.features();
        let of_syntax = if self.is_unified { UNIFIED } else { QUIET | NARROW };
        let of_core = if features & MAIN == 0 { NARROW } else { 0 };
        self.state = features | of_syntax | of_core;
    }
}

impl Encoder for Thumb {
    fn cpu(&self) -> Cpu {
        TABLE.cpu()
    }

    fn lookup(&self, name: &[u8]) -> Option<Mnemonic> {
        ParsedMnemonic::parse(name).map(ParsedMnemonic::pack)
    }

    fn instruction(
        &mut self,
        asm: &mut Assembler,
        mnemonic: Mnemonic,
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        self.assemble(asm, ParsedMnemonic::unpack(mnemonic), span, operands, reader)
    }

    fn explain_missing(&self, name: &[u8], span: Span) -> Option<Box<Diagnostic>> {
        explain_missing(name, span)
    }

    fn mnemonics(&self) -> Vec<&str> {
        stems().map(Entry::name).collect()
    }

    fn directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        span: Span,
        operands: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        self.run_directive(asm, name, span, operands, reader)
    }

    fn label(&mut self, asm: &mut Assembler, symbol: SymbolId) {
        self.it.close_implicit();
        if self.awaits_function
            && asm.symbols[symbol].attributes & TEMPORARY == 0
            && asm.header(asm.current_section()).attributes & SHF_EXECINSTR != 0
        {
            imply_function(&mut asm.symbols[symbol]);
            self.awaits_function = false;
        }
    }

    fn begin_data(&mut self, asm: &mut Assembler) {
        self.it.close_implicit();
        self.mapping.begin_data(asm);
    }

    fn flush(&mut self, asm: &mut Assembler) {
        self.flush_all_pools(asm);
        if let ThumbSwitch::In(section) = self.thumb_switch {
            asm.header_mut(section).align = asm.header(section).align.max(2);
        }
    }

    fn finish(&mut self, asm: &mut Assembler) {
        self.it.finish(asm);
        self.unwind.finish(asm);
        self.attributes.emit(asm, &self.selection.recording(self.recorded), self.used);
        self.set_thumb_bits(asm);
        if !asm.diagnostics.stopped() {
            // Debug sections wait for the addresses of the code.
            asm.lay_out_where(|header| header.kind != SectionKind::Metadata || header.attributes & SHF_EXECINSTR != 0);
            self.settle_late(asm);
            self.pools.check_reach(asm);
            self.mapping.finish(asm);
        }
    }

    fn extension(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self as Box<dyn ElfEncoder>))
    }
}

impl ElfEncoder for Thumb {
    fn dwarf(&self) -> DwarfTraits {
        DwarfTraits { code_step: 2, data_step: -4, stack_pointer: SP, return_address: LR }
    }

    fn dwarf_register(&mut self, asm: &mut Assembler, operands: &mut Cursor) -> Option<u32> {
        let Keyword::Register(class, number) = self.keywords.peek(operands, &asm.names) else { return None };
        operands.skip(1);
        Some(match class {
            Class::Single => DWARF_S0 + u32::from(number),
            Class::Double => DWARF_D0 + u32::from(number),
            _ => number.into(),
        })
    }

    fn begin_code_padding(&mut self, asm: &mut Assembler, kind: Padding) -> Fill {
        self.it.close_implicit();
        if kind == Padding::Certain {
            self.mapping.begin_padding(asm);
        }
        padding(self.state)
    }

    fn may_have_relaxed(&self) -> bool {
        self.may_have_relaxed
    }

    fn suffixed_field(&mut self, asm: &mut Assembler, name: &[u8]) -> Option<FieldId> {
        fields::suffixed(name, asm.cpu.data_field(32)).map(|field| asm.field(field))
    }

    #[inline]
    fn named_directive(&mut self, asm: &mut Assembler, name: Token, operands: &mut Cursor) -> Fallible<bool> {
        match operands.rest() {
            [directive, register] if directive.kind == Kind::NAME && register.kind == Kind::NAME => {
                if !asm.names.bytes(directive.name()).eq_ignore_ascii_case(b".req") {
                    return Ok(false);
                }
                operands.skip(1);
                self.define_alias(asm, name, operands).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    fn swaps_words_of_doubles(&self) -> bool {
        self.selection.foreign.swaps_words
    }

    fn directives(&self) -> &'static [&'static str] {
        directives::NAMES
    }

    fn emits_instructions(&self, directive: &str) -> bool {
        matches!(directive, ".inst" | ".inst.n" | ".inst.w")
    }

    fn jump_table_field(&mut self, asm: &mut Assembler) -> Option<FieldId> {
        Some(asm.field(fields::jump_table_entry(asm.cpu.data_field(8))))
    }
}
