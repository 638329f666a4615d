//! Writing `.debug_frame` and `.eh_frame`: an entry for each function, and *common* entries that they share.

use std::collections::HashMap;

use gimli::constants::*;
use wes_core::{Assembler, BinaryOp, Expr, Fill, Node, SectionId, Span, Term};

use super::frames::{Conventions, Function, LARGEST_SHORT_OPERAND, Pointer, Step};
use super::{ADDRESS_SIZE, Record, address, section};
use crate::{DwarfTraits, SHF_ALLOC};

/// The version of common entries.
const VERSION: u8 = 1;
/// How a function's start is stored in `.eh_frame`.
const START_ENCODING: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
/// Past this many steps, sharing more of them gains nothing.
const MOST_SHARED_STEPS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    /// `.eh_frame`, which is loaded with the program.
    Exceptions,
    /// `.debug_frame`.
    Debug,
}

/// One of the two sections, while it is written.
pub struct FrameTable<'a> {
    asm: &'a mut Assembler,
    traits: DwarfTraits,
    kind: TableKind,
    section: SectionId,
    /// Where in the section `out` will go.
    base: usize,
    out: Record,
    /// The bytes of all steps.
    encoded: &'a [u8],
    /// Where in `out` each common entry is, by its conventions and its steps.
    common_entries: HashMap<(Conventions, &'a [u8]), usize>,
}

impl<'a> FrameTable<'a> {
    pub fn new(asm: &'a mut Assembler, traits: DwarfTraits, kind: TableKind, encoded: &'a [u8]) -> Self {
        let section = match kind {
            TableKind::Exceptions => section(asm, ".eh_frame", SHF_ALLOC),
            TableKind::Debug => section(asm, ".debug_frame", 0),
        };
        asm.switch_section(section);
        let aligned = asm.align(ADDRESS_SIZE.into(), u32::MAX, Fill::byte(0), Span::NONE);
        asm.diagnostics.check(aligned);
        let base = asm.offset(asm.here()) as usize;
        Self { asm, traits, kind, section, base, out: Record::default(), encoded, common_entries: HashMap::new() }
    }

    pub fn emit(self) {
        self.out.emit(self.asm, self.section);
    }

    pub fn add_function(&mut self, function: &Function, steps: &[Step]) {
        let (common_entry, shared_steps) = self.common_entry(function, steps);
        let entry = self.out.open_length();
        let start = address(self.asm, function.start);
        let mut reached = self.asm.offset(function.start);
        let length = self.asm.offset(function.end) - reached;
        match self.kind {
            TableKind::Exceptions => {
                self.out.word((entry - common_entry) as u32);
                self.pointer(Pointer { encoding: START_ENCODING, target: start });
                self.out.word(length);
                let data =
                    function.conventions.data_encoding.map(|encoding| Pointer { encoding, target: function.data });
                self.out.byte(if data.is_some() { ADDRESS_SIZE } else { 0 });
                if let Some(data) = data {
                    self.pointer(data);
                }
            }
            TableKind::Debug => {
                let common_entry = self.address_at(common_entry);
                self.out.address(common_entry).address(start).word(length);
            }
        }
        for step in &steps[shared_steps..] {
            let offset = self.asm.offset(step.location);
            self.advance((offset - reached) / u32::from(self.traits.code_step));
            self.out.push(&self.encoded[step.bytes.clone()]);
            reached = offset;
        }
        self.close(entry);
    }

    /// Finds or adds a function's common entry. Gives its offset, and how many of the function's steps it holds.
    fn common_entry(&mut self, function: &Function, steps: &[Step]) -> (usize, usize) {
        let mut conventions = function.conventions;
        if self.kind == TableKind::Debug {
            conventions.personality = None;
            conventions.data_encoding = None;
        }
        let encoded = self.encoded;
        let first_steps = |count: usize| match steps[..count].last() {
            Some(last) => &encoded[steps[0].bytes.start..last.bytes.end],
            None => &[],
        };
        let initial = steps.iter().take_while(|step| step.is_shareable && step.location == function.start).count();
        // GNU as takes the newest entry whose steps this function starts with.
        let with_steps = |count| Some((*self.common_entries.get(&(conventions, first_steps(count)))?, count));
        if let Some(newest) = (0..=initial.min(MOST_SHARED_STEPS)).filter_map(with_steps).max() {
            return newest;
        }
        let offset = self.out.bytes.len();
        self.add_common_entry(conventions, first_steps(initial));
        self.common_entries.insert((conventions, first_steps(initial)), offset);
        (offset, initial)
    }

    fn add_common_entry(&mut self, conventions: Conventions, steps: &[u8]) {
        let Conventions { return_column, is_signal_frame, personality, data_encoding } = conventions;
        let is_loaded = self.kind == TableKind::Exceptions;
        let letters = [
            (b'z', is_loaded),
            (b'P', personality.is_some()),
            (b'L', data_encoding.is_some()),
            (b'R', is_loaded),
            (b'S', is_signal_frame),
        ];
        let augmentation: Vec<u8> = letters.iter().filter(|(_, applies)| *applies).map(|(letter, _)| *letter).collect();
        let common_entry_mark = if is_loaded { 0 } else { u32::MAX };

        let entry = self.out.open_length();
        self.out.word(common_entry_mark).byte(VERSION).text(&augmentation);
        self.out.unsigned(self.traits.code_step).signed(self.traits.data_step.into()).byte(return_column);
        if is_loaded {
            let personality_size = if personality.is_some() { 1 + ADDRESS_SIZE } else { 0 };
            self.out.byte(personality_size + u8::from(data_encoding.is_some()) + 1);
            if let Some(routine) = personality {
                self.out.byte(routine.encoding);
                self.pointer(routine);
            }
            self.out.push(data_encoding.as_slice()).byte(START_ENCODING);
        }
        self.out.push(steps);
        self.close(entry);
    }

    /// Moves on by a number of the shortest instructions.
    fn advance(&mut self, distance: u32) {
        if distance == 0 {
            return;
        }
        if distance <= LARGEST_SHORT_OPERAND {
            self.out.byte(DW_CFA_advance_loc.0 | distance as u8);
        } else if let Ok(distance) = u8::try_from(distance) {
            self.out.byte(DW_CFA_advance_loc1.0).byte(distance);
        } else if let Ok(distance) = u16::try_from(distance) {
            self.out.byte(DW_CFA_advance_loc2.0).half_word(distance);
        } else {
            self.out.byte(DW_CFA_advance_loc4.0).word(distance);
        }
    }

    fn address_at(&self, offset: usize) -> Expr {
        Expr { term: Term::Section(self.section), addend: (self.base + offset) as i64 }
    }

    fn pointer(&mut self, Pointer { encoding, mut target }: Pointer) {
        if encoding & DW_EH_PE_pcrel.0 != 0 {
            let here = self.address_at(self.out.bytes.len());
            target = self.asm.exprs.node(Node::Binary(BinaryOp::Subtract, target, here, Span::NONE));
        }
        self.out.address(target);
    }

    fn close(&mut self, entry: usize) {
        self.out.bytes.resize(self.out.bytes.len().next_multiple_of(ADDRESS_SIZE.into()), DW_CFA_nop.0);
        self.out.close_length(entry);
    }
}
