//! The `.cfi_` directives, and the call frame information in `.debug_frame` and `.eh_frame`.

use std::collections::HashMap;
use std::ops::Range;

use wes_core::elf::{DwarfTraits, ElfEncoder, SHF_ALLOC};
use wes_core::{Assembler, BinaryOp, Cursor, Expr, Fallible, Fill, Kind, Location, Node, SectionId, Span, Term, error};

use super::{Record, address, section};
use crate::gas::expression::Expressions;
use crate::gas::keywords::Cfi;
use crate::shared::pratt::Grammar;

/// How a pointer is stored: here always in four bytes, and as a distance if it has this bit.
const RELATIVE: u8 = 0x10;
const SIGNED_WORD: u8 = 0x0b;

/// One instruction for the unwinder.
struct Step {
    location: Location,
    /// In [`Frames::encoded`].
    bytes: Range<usize>,
    /// At a function's start, it may go into an entry that several functions share.
    is_shareable: bool,
}

/// What functions must agree on to share an entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Conventions {
    return_column: u8,
    is_signal_frame: bool,
    /// Each with its encoding.
    personality: Option<(u8, Expr)>,
    data_encoding: Option<u8>,
}

struct Function {
    span: Span,
    start: Location,
    end: Location,
    /// In [`Frames::steps`].
    steps: Range<usize>,
    conventions: Conventions,
    /// Its language-specific data area.
    data: Expr,
}

#[derive(Default)]
pub struct Frames {
    /// Whether `.eh_frame` and `.debug_frame` are wanted, if `.cfi_sections` has said.
    chosen: Option<[bool; 2]>,
    /// Whether some function wanted them.
    wanted: [bool; 2],
    functions: Vec<Function>,
    open: Option<Function>,
    steps: Vec<Step>,
    encoded: Record,
    /// How far the frame's address is above its register, and what `.cfi_remember_state` kept of that.
    offset: i64,
    remembered: Vec<i64>,
}

/// What the operands of a directive are read with.
struct Operands<'a, 'b> {
    asm: &'a mut Assembler,
    encoder: &'a mut dyn ElfEncoder,
    expressions: &'a mut Expressions,
    cursor: &'a mut Cursor<'b>,
}

impl Operands<'_, '_> {
    fn register(&mut self) -> Fallible<u32> {
        self.cursor.eat(b'%');
        let register = self.encoder.dwarf_register(self.asm, self.cursor);
        let register =
            register.map_or_else(|| self.expressions.count(self.asm, self.cursor, "a register's number"), Ok)?;
        self.cursor.eat(b',');
        Ok(register)
    }

    fn offset(&mut self) -> Fallible<i64> {
        self.cursor.eat(b'#');
        let (offset, span) = self.expressions.number(self.asm, self.cursor)?;
        i32::try_from(offset).map(i64::from).map_err(|_| error(span, "an offset must fit in 32 bits"))
    }

    /// An offset in stack slots.
    fn slots(&self, offset: i64) -> Fallible<i64> {
        let step = i64::from(self.encoder.dwarf().data_step);
        let uneven = || error(self.cursor.previous(), format!("this offset is not a multiple of {}", step.abs()));
        (offset % step == 0).then_some(offset / step).ok_or_else(uneven)
    }

    /// `encoding, address`; the encoding 0xff means that there is none.
    fn pointer(&mut self) -> Fallible<Option<(u8, Expr)>> {
        let encoding: u8 = self.expressions.count(self.asm, self.cursor, "an encoding")?;
        if encoding == 0xff {
            return Ok(None);
        }
        if !matches!(encoding & !(0x80 | RELATIVE), 0 | 3 | SIGNED_WORD) {
            return Err(error(self.cursor.previous(), "wes writes such a pointer only as a word")
                .help("use the encoding 0 or 0x1b"));
        }
        self.cursor.expect(b',', &self.asm.names)?;
        Ok(Some((encoding, self.expressions.expression(self.asm, self.cursor)?.0)))
    }
}

impl Frames {
    pub fn directive(
        &mut self,
        asm: &mut Assembler,
        encoder: &mut dyn ElfEncoder,
        expressions: &mut Expressions,
        (cfi, span): (Cfi, Span),
        cursor: &mut Cursor,
    ) -> Fallible {
        match cfi {
            Cfi::Sections => return self.choose_sections(asm, cursor),
            Cfi::StartProc => return self.start_function(asm, encoder.dwarf(), span, cursor),
            _ => {}
        }
        let outside = || error(span, "this belongs to a function, and none is open").help("add `.cfi_startproc` above");
        let (function, here) = (self.open.as_mut().ok_or_else(outside)?, asm.here());
        if here.section != function.start.section {
            let moved = error(span, "this is in another section than its function")
                .label(function.span, "the function starts here");
            return Err(moved.help("go back to that section first"));
        }
        let operands = &mut Operands { asm, encoder, expressions, cursor };
        match cfi {
            Cfi::EndProc => {
                (function.end, function.steps.end) = (here, self.steps.len());
                self.functions.extend(self.open.take());
            }
            Cfi::SignalFrame => function.conventions.is_signal_frame = true,
            Cfi::ReturnColumn => {
                function.conventions.return_column =
                    u8::try_from(operands.register()?).map_err(|_| error(span, "the column must be below 256"))?;
            }
            Cfi::Personality => function.conventions.personality = operands.pointer()?,
            Cfi::Lsda => {
                let (encoding, data) = operands.pointer()?.unzip();
                (function.conventions.data_encoding, function.data) = (encoding, data.unwrap_or(function.data));
            }
            _ => loop {
                let start = self.encoded.bytes.len();
                self.encode(cfi, span, operands)?;
                let is_shareable = !matches!(cfi, Cfi::RememberState | Cfi::RestoreState | Cfi::Escape);
                self.steps.push(Step { location: here, bytes: start..self.encoded.bytes.len(), is_shareable });
                if operands.cursor.at_end() || !matches!(cfi, Cfi::Restore | Cfi::Undefined | Cfi::Escape) {
                    break;
                }
            },
        }
        Ok(())
    }

    fn choose_sections(&mut self, asm: &Assembler, cursor: &mut Cursor) -> Fallible {
        let wanted = self.chosen.insert([false; 2]);
        while cursor.kind() == Kind::NAME {
            let index = [&b".eh_frame"[..], b".debug_frame"]
                .iter()
                .position(|&name| name == asm.names.bytes(cursor.peek().name()));
            wanted[index.ok_or_else(|| cursor.unexpected("`.eh_frame` or `.debug_frame`", &asm.names))?] = true;
            cursor.skip(1);
            cursor.eat(b',');
        }
        Ok(())
    }

    fn start_function(&mut self, asm: &Assembler, traits: DwarfTraits, span: Span, cursor: &mut Cursor) -> Fallible {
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
        let (start, steps) = (asm.here(), self.steps.len()..self.steps.len());
        self.open = Some(Function { span, start, end: start, steps, conventions, data: Expr::number(0) });
        (self.offset, self.remembered) = (0, Vec::new());
        self.wanted = std::array::from_fn(|index| self.wanted[index] || self.chosen.unwrap_or([true, false])[index]);
        if cursor.kind() == Kind::NAME && asm.names.bytes(cursor.peek().name()) == b"simple" {
            cursor.skip(1);
        } else {
            let bytes = self.encoded.bytes.len()..self.encoded.push(&[0x0c, traits.stack_pointer, 0]).bytes.len();
            self.steps.push(Step { location: start, bytes, is_shareable: true });
        }
        Ok(())
    }

    /// Appends the bytes of one step (DWARF 5, section 6.4.2).
    fn encode(&mut self, cfi: Cfi, span: Span, operands: &mut Operands) -> Fallible {
        let out = &mut self.encoded;
        match cfi {
            Cfi::DefCfa | Cfi::DefCfaOffset | Cfi::AdjustCfaOffset => {
                let register = (cfi == Cfi::DefCfa).then(|| operands.register()).transpose()?;
                self.offset = operands.offset()? + if cfi == Cfi::AdjustCfaOffset { self.offset } else { 0 };
                match (register, self.offset) {
                    (Some(register), 0..) => out.push(&[0x0c]).unsigned(register).unsigned(self.offset),
                    (Some(register), _) => out.push(&[0x12]).unsigned(register).signed(operands.slots(self.offset)?),
                    (None, 0..) => out.push(&[0x0e]).unsigned(self.offset),
                    (None, _) => out.push(&[0x13]).signed(operands.slots(self.offset)?),
                }
            }
            Cfi::Offset | Cfi::RelOffset | Cfi::ValOffset => {
                let register = operands.register()?;
                let offset = operands.offset()? - if cfi == Cfi::RelOffset { self.offset } else { 0 };
                match (cfi, operands.slots(offset)?) {
                    (Cfi::ValOffset, slots @ 0..) => out.push(&[0x14]).unsigned(register).unsigned(slots),
                    (Cfi::ValOffset, slots) => out.push(&[0x15]).unsigned(register).signed(slots),
                    (_, slots @ 0..) if register < 64 => out.push(&[0x80 | register as u8]).unsigned(slots),
                    (_, slots @ 0..) => out.push(&[0x05]).unsigned(register).unsigned(slots),
                    (_, slots) => out.push(&[0x11]).unsigned(register).signed(slots),
                }
            }
            Cfi::Restore => match operands.register()? {
                register @ 0..64 => out.push(&[0xc0 | register as u8]),
                register => out.push(&[0x06]).unsigned(register),
            },
            Cfi::Undefined => out.push(&[0x07]).unsigned(operands.register()?),
            Cfi::SameValue => out.push(&[0x08]).unsigned(operands.register()?),
            Cfi::Register => out.push(&[0x09]).unsigned(operands.register()?).unsigned(operands.register()?),
            Cfi::DefCfaRegister => out.push(&[0x0d]).unsigned(operands.register()?),
            Cfi::RememberState => {
                self.remembered.push(self.offset);
                out.push(&[0x0a])
            }
            Cfi::RestoreState => {
                let nothing = || error(span, "no state is remembered here").help("add `.cfi_remember_state` above");
                self.offset = self.remembered.pop().ok_or_else(nothing)?;
                out.push(&[0x0b])
            }
            _ => {
                let byte = operands.expressions.count(operands.asm, operands.cursor, "a byte")?;
                operands.cursor.eat(b',');
                out.push(&[byte])
            }
        };
        Ok(())
    }

    /// After layout.
    pub fn emit(&self, asm: &mut Assembler, traits: DwarfTraits) {
        if let Some(open) = &self.open {
            asm.diagnostics.push(error(open.span, "this function is never ended").help("add `.cfi_endproc`"));
        }
        let sections = [(".eh_frame", SHF_ALLOC), (".debug_frame", 0)].into_iter().zip(self.wanted);
        for ((name, flags), _) in sections.filter(|&(_, is_wanted)| is_wanted) {
            let section = section(asm, name, flags);
            asm.switch_section(section);
            let aligned = asm.align(4, u32::MAX, Fill::byte(0), Span::NONE);
            asm.diagnostics.check(aligned);
            let base = asm.offset(asm.here()) as usize;
            let mut table = Table { asm, traits, section, base, is_loaded: flags != 0, out: Record::default() };
            let mut shared = HashMap::new();
            for function in &self.functions {
                self.write_function(function, &mut table, &mut shared);
            }
            table.out.emit(table.asm, section);
        }
    }

    fn write_function<'a>(
        &'a self,
        function: &Function,
        table: &mut Table,
        shared: &mut HashMap<(Conventions, &'a [u8]), usize>,
    ) {
        let steps = &self.steps[function.steps.clone()];
        let initial = steps.iter().take_while(|step| step.is_shareable && step.location == function.start).count();
        let bytes = |count: usize| {
            steps[..count].last().map_or(&[][..], |last| &self.encoded.bytes[steps[0].bytes.start..last.bytes.end])
        };
        let mut conventions = function.conventions;
        if !table.is_loaded {
            (conventions.personality, conventions.data_encoding) = (None, None);
        }
        // The newest entry whose steps this function starts with will do. Past a few, sharing gains nothing.
        let known =
            (0..=initial.min(32)).filter_map(|count| Some((*shared.get(&(conventions, bytes(count)))?, count))).max();
        let (entry, skipped) = known.unwrap_or_else(|| {
            let entry = table.write_shared(conventions, bytes(initial));
            shared.insert((conventions, bytes(initial)), entry);
            (entry, initial)
        });

        let (whole, start) = (table.out.open_length(), address(table.asm, function.start));
        let length = table.asm.offset(function.end) - start.addend as u32;
        if table.is_loaded {
            table.out.word((whole - entry) as u32);
            table.pointer(RELATIVE, start);
            table.out.word(length).push(&[conventions.data_encoding.map_or(0, |_| 4)]);
            conventions.data_encoding.into_iter().for_each(|encoding| table.pointer(encoding, function.data));
        } else {
            let entry = table.address_at(entry);
            table.out.address(entry).address(start).word(length);
        }
        let mut reached = start.addend as u32;
        for step in &steps[skipped..] {
            let offset = table.asm.offset(step.location);
            match (offset - std::mem::replace(&mut reached, offset)) / u32::from(table.traits.code_step) {
                0 => &mut table.out,
                distance @ ..0x40 => table.out.push(&[0x40 | distance as u8]),
                distance @ ..0x100 => table.out.push(&[2, distance as u8]),
                distance @ ..0x1_0000 => table.out.push(&[3]).push(&(distance as u16).to_le_bytes()),
                distance => table.out.push(&[4]).word(distance),
            }
            .push(&self.encoded.bytes[step.bytes.clone()]);
        }
        table.close(whole);
    }
}

/// One of the two sections, while it is written.
struct Table<'a> {
    asm: &'a mut Assembler,
    traits: DwarfTraits,
    section: SectionId,
    /// Where in the section `out` will go.
    base: usize,
    /// It is `.eh_frame`.
    is_loaded: bool,
    out: Record,
}

impl Table<'_> {
    fn address_at(&self, offset: usize) -> Expr {
        Expr { term: Term::Section(self.section), addend: (self.base + offset) as i64 }
    }

    fn pointer(&mut self, encoding: u8, target: Expr) {
        let distance = Node::Binary(BinaryOp::Subtract, target, self.address_at(self.out.bytes.len()), Span::NONE);
        self.out.address(if encoding & RELATIVE == 0 { target } else { self.asm.exprs.node(distance) });
    }

    fn close(&mut self, length: usize) {
        self.out.bytes.resize(self.out.bytes.len().next_multiple_of(4), 0);
        self.out.close_length(length);
    }

    /// Writes a common information entry, and gives its offset.
    fn write_shared(&mut self, conventions: Conventions, steps: &[u8]) -> usize {
        let Conventions { return_column, is_signal_frame, personality, data_encoding } = conventions;
        let (entry, whole) = (self.out.bytes.len(), self.out.open_length());
        let letters = [
            (b'z', self.is_loaded),
            (b'P', personality.is_some()),
            (b'L', data_encoding.is_some()),
            (b'R', self.is_loaded),
            (b'S', is_signal_frame),
        ];
        let letters: Vec<u8> = letters.into_iter().filter_map(|(letter, applies)| applies.then_some(letter)).collect();
        self.out.word(if self.is_loaded { 0 } else { u32::MAX }).push(&[1]).text(&letters);
        self.out.unsigned(self.traits.code_step).signed(self.traits.data_step.into()).push(&[return_column]);
        if self.is_loaded {
            self.out.push(&[1 + personality.map_or(0, |_| 5) + data_encoding.map_or(0, |_| 1)]);
            if let Some((encoding, routine)) = personality {
                self.out.push(&[encoding]);
                self.pointer(encoding, routine);
            }
            self.out.push(data_encoding.as_slice()).push(&[RELATIVE | SIGNED_WORD]);
        }
        self.out.push(steps);
        self.close(whole);
        entry
    }
}
