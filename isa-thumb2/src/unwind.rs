//! The unwind tables `.ARM.exidx` and `.ARM.extab`, from `.fnstart`, `.save` and the like (EHABI, sections 6 to 10).

use hashbrown::HashSet;
use wes_core::{
    Assembler, Binding, Cycles, Expr, Fallible, Field, Fill, Fixup, Form, Location, Node, RangeRule, ScopeId,
    SectionId, Span, Term, error,
};
use wes_elf::{ElfSections, SHF_ALLOC, SHF_LINK_ORDER, SHT_PROGBITS, SectionFacts, SectionKey, uleb128};

use crate::fields;
use crate::operands::{IP, LR, SP};

const SHT_ARM_EXIDX: u32 = 0x7000_0001;
/// An index entry's second word for a function that cannot unwind.
const EXIDX_CANTUNWIND: u32 = 1;
/// In a table entry's first byte: the rest is the number of a standard personality routine.
const COMPACT_MODEL: u8 = 0x80;
/// The ABI defines this many of those.
const STANDARD_ROUTINES: u8 = 3;
/// Routine 0 has room for this many bytes of instructions.
const SHORT_ENTRY: usize = 3;
/// More bytes of instructions than any entry holds.
const TOO_MANY_BYTES: i64 = 1024;

/// The unwinding instructions. Each has room for its operand in its low bits or in the bytes after it.
mod op {
    /// `vsp += 4 * n + 4`, and `vsp -= 4 * n + 4`.
    pub const ADD: u8 = 0x00;
    pub const SUBTRACT: u8 = 0x40;
    /// The largest n of those two, and the bytes that it stands for.
    pub const LARGEST_STEP: u8 = 0x3f;
    pub const STEP_BYTES: i64 = 0x100;
    /// `vsp += 4 * n + 0x204`, with n as LEB128.
    pub const ADD_LARGE: u8 = 0xb2;
    /// Pops r4 to r15 by a mask of 12 bits.
    pub const POP_HIGH: u16 = 0x8000;
    /// `vsp = r[n]`
    pub const SET_FROM_REGISTER: u8 = 0x90;
    /// Pops r4 to r[4 + n], without lr and with it.
    pub const POP_RUN: u8 = 0xa0;
    pub const POP_RUN_AND_LR: u8 = 0xa8;
    pub const FINISH: u8 = 0xb0;
    /// Pops r0 to r3 by a mask.
    pub const POP_LOW: u8 = 0xb1;
    /// Pops doubles that `fstmx` stored: any run, and one from d8.
    pub const POP_EXTENDED: u8 = 0xb3;
    pub const POP_EXTENDED_FROM_D8: u8 = 0xb8;
    /// Pops a run of doubles that `vpush` stored.
    pub const POP_DOUBLES: u8 = 0xc9;
}

/// How double registers were stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DoubleLayout {
    Plain,
    /// By the old `fstmx`, with one word more.
    Extended,
}

/// Whether `.handlerdata` follows a function's table entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandlerData {
    Follows,
    None,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Personality {
    Unspecified,
    CannotUnwind,
    Index(u8),
    Routine(Expr),
}

/// A function's second word in the index.
#[derive(Clone, Copy)]
pub enum Description {
    Inline(u32),
    Table(Location),
}

/// What the directives have said of one function.
pub struct Function {
    pub start: Location,
    pub span: Span,
    pub personality: Personality,
    /// The unwinding instructions, last byte first.
    reversed: Vec<u8>,
    /// How far sp has moved since the function's start, and how much of that has no instruction yet.
    pub frame_size: i64,
    pub pending: i64,
    pub frame_register: u8,
    /// The frame size at which the frame register points.
    pub frame_offset: i64,
    pub has_frame_pointer: bool,
    /// The last instruction was that of `.movsp`.
    pub has_moved_sp: bool,
    pub description: Option<Description>,
}

#[derive(Default)]
pub struct Unwind {
    pub function: Option<Function>,
    /// The standard personality routines that each index section refers to already.
    dependencies: HashSet<(SectionId, u8)>,
}

impl Function {
    pub fn new(start: Location, span: Span) -> Self {
        Self {
            start,
            span,
            personality: Personality::Unspecified,
            reversed: Vec::new(),
            frame_size: 0,
            pending: 0,
            frame_register: SP,
            frame_offset: 0,
            has_frame_pointer: false,
            has_moved_sp: false,
            description: None,
        }
    }

    /// Adds an instruction that runs before all those added so far.
    pub fn prepend(&mut self, bytes: &[u8]) {
        self.flush();
        self.has_moved_sp = false;
        self.reversed.extend(bytes.iter().rev());
    }

    /// Adds the instructions for the moves of sp that have none yet.
    fn flush(&mut self) {
        let offset = std::mem::take(&mut self.pending);
        let words_less_one = |bytes: i64| bytes / 4 - 1;
        let mut bytes = Vec::new();
        if offset > 2 * op::STEP_BYTES {
            bytes.push(op::ADD_LARGE);
            uleb128(words_less_one(offset - 2 * op::STEP_BYTES), &mut bytes);
        } else if offset > op::STEP_BYTES {
            bytes.extend([op::ADD | words_less_one(offset - op::STEP_BYTES) as u8, op::ADD | op::LARGEST_STEP]);
        } else if offset > 0 {
            bytes.push(op::ADD | words_less_one(offset) as u8);
        } else if offset < 0 {
            bytes.push(op::SUBTRACT | words_less_one(-offset) as u8 & op::LARGEST_STEP);
            // More than a table entry can hold is reported when the entry is written.
            let whole_steps = ((-offset - 4) / op::STEP_BYTES).min(TOO_MANY_BYTES);
            bytes.resize(1 + whole_steps as usize, op::SUBTRACT | op::LARGEST_STEP);
        } else {
            return;
        }
        self.prepend(&bytes);
    }

    /// Adds the instruction that takes sp from a register.
    pub fn restore_sp_from(&mut self, register: u8) {
        self.prepend(&[op::SET_FROM_REGISTER | register]);
    }

    /// `registers` has a bit for each.
    pub fn save_core(&mut self, mut registers: u32) {
        const R0_TO_R3: u32 = 0x000f;
        const R4_TO_R11: u32 = 0x0ff0;
        // After `mov ip, sp`, saving ip is saving sp.
        let ip_and_sp = 1 << IP | 1 << SP;
        if self.has_moved_sp && self.frame_register == IP && registers & ip_and_sp == 1 << IP {
            self.reversed.pop();
            self.has_moved_sp = false;
            self.pending = 0;
            registers ^= ip_and_sp;
        }
        let high = registers & !R0_TO_R3;
        let run = ((registers & R4_TO_R11) >> 4).trailing_ones();
        let is_run_alone = run > 0 && (high & !(1 << LR)).count_ones() == run;
        if is_run_alone {
            let opcode = if high & 1 << LR == 0 { op::POP_RUN } else { op::POP_RUN_AND_LR };
            self.prepend(&[opcode | (run - 1) as u8]);
        } else if high != 0 {
            self.prepend(&(op::POP_HIGH | (high >> 4) as u16).to_be_bytes());
        }
        if registers & R0_TO_R3 != 0 {
            self.prepend(&[op::POP_LOW, (registers & R0_TO_R3) as u8]);
        }
        self.frame_size += 4 * i64::from(registers.count_ones());
    }

    /// `registers` has a bit for each, and they are consecutive.
    pub fn save_doubles(&mut self, registers: u32, layout: DoubleLayout) {
        let first = registers.trailing_zeros() as u8;
        let count = registers.count_ones() as u8;
        let run = first << 4 | (count - 1);
        match layout {
            DoubleLayout::Plain => self.prepend(&[op::POP_DOUBLES, run]),
            DoubleLayout::Extended if first == 8 => self.prepend(&[op::POP_EXTENDED_FROM_D8 | (count - 1)]),
            DoubleLayout::Extended => self.prepend(&[op::POP_EXTENDED, run]),
        }
        self.frame_size += 8 * i64::from(count);
        if layout == DoubleLayout::Extended {
            self.frame_size += 4;
        }
    }

    /// The table section of this name that goes with the function's own section.
    fn enter_section(&self, asm: &mut Assembler, prefix: &[u8], kind: u32) {
        let code = self.start.section;
        let own = asm.elf().sections.get(&code).map(|facts| facts.key).unwrap_or_default();
        let suffix = Some(asm.names.bytes(own.name)).filter(|name| *name != b".text").unwrap_or_default();
        let name = asm.names.intern(&[prefix, suffix].concat());
        let linked_to = (kind == SHT_ARM_EXIDX).then_some(Expr { term: Term::Section(code), addend: 0 });
        let facts = SectionFacts { key: SectionKey { name, linked_to, ..own }, kind, entry_size: 0 };
        let flags = if linked_to.is_some() { SHF_ALLOC | SHF_LINK_ORDER } else { SHF_ALLOC };
        let section = asm.elf_section(facts, flags, self.span);
        asm.switch_section(section);
    }

    /// Packs the instructions: into the index's own word if they fit, or else into the table, which stays current.
    pub fn describe(&mut self, asm: &mut Assembler, data: HandlerData, span: Span) -> Fallible<Description> {
        let has_data = data == HandlerData::Follows;
        self.enter_section(asm, b".ARM.extab", SHT_PROGBITS);
        if self.has_frame_pointer {
            self.pending += self.frame_offset - self.frame_size;
            self.restore_sp_from(self.frame_register);
        }
        self.flush();
        let length = self.reversed.len();
        if self.personality == Personality::Unspecified {
            self.personality = Personality::Index(if length > SHORT_ENTRY { 1 } else { 0 });
        }
        let more_words = |header: usize| {
            u8::try_from((header + length - 1) / 4).map_err(|_| {
                error(span, "this function has more unwinding instructions than a table entry holds").help("split it")
            })
        };
        let mut bytes = match self.personality {
            Personality::Index(0) if length > SHORT_ENTRY => {
                return Err(error(
                    span,
                    format!("personality routine 0 takes 3 bytes of unwinding, and this needs {length}"),
                )
                .help("remove `.personalityindex`"));
            }
            Personality::Index(0) => vec![COMPACT_MODEL],
            Personality::Index(index) => vec![COMPACT_MODEL | index, more_words(2)?],
            Personality::Routine(_) => vec![more_words(1)?],
            _ if has_data => return Err(error(span, "a function that cannot unwind has no handler data")),
            _ => return Ok(Description::Inline(EXIDX_CANTUNWIND)),
        };
        bytes.extend(self.reversed.iter().rev());
        bytes.resize(bytes.len().next_multiple_of(4), op::FINISH);
        let mut words = bytes.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word));
        if self.personality == Personality::Index(0) && !has_data {
            return Ok(Description::Inline(words.next().unwrap_or_default()));
        }
        asm.align(4, u32::MAX, Fill::byte(0), span)?;
        let entry = asm.here();
        if let Personality::Routine(routine) = self.personality {
            emit_distance(asm, routine, None, span);
        }
        for word in words {
            asm.emit_bytes(&word.to_le_bytes());
        }
        if !has_data {
            // A zero word ends the empty list of handlers.
            asm.emit_bytes(&[0; 4]);
        }
        Ok(Description::Table(entry))
    }
}

/// A word with the distance to `target`. It may also make the linker keep the symbol `dependency`.
fn emit_distance(asm: &mut Assembler, target: Expr, dependency: Option<Expr>, span: Span) {
    let mut fixup =
        |expr, field: Field| Fixup { expr, span, offset: 0, field: asm.field(field), rule: RangeRule::AsField };
    let mut fixups = vec![fixup(target, fields::prel31())];
    if let Some(symbol) = dependency {
        fixups.push(fixup(symbol, wes_elf::dependency()));
    }
    asm.emit_form(Form { bytes: &[0; 4], fixups: &fixups, cycles: Cycles::default() });
}

impl Unwind {
    pub fn end_function(&mut self, asm: &mut Assembler, mut function: Function, span: Span) -> Fallible {
        let description = function.description.map_or_else(|| function.describe(asm, HandlerData::None, span), Ok)?;
        function.enter_section(asm, b".ARM.exidx", SHT_ARM_EXIDX);
        asm.align(4, u32::MAX, Fill::byte(0), span)?;
        let dependency = match function.personality {
            Personality::Index(index @ 0..STANDARD_ROUTINES)
                if self.dependencies.insert((asm.current_section(), index)) =>
            {
                let name = asm.names.intern(format!("__aeabi_unwind_cpp_pr{index}").as_bytes());
                let symbol = asm.symbols.mention(ScopeId::GLOBAL, name, span);
                if !asm.symbols[symbol].is_defined() && asm.symbols[symbol].binding == Binding::Local {
                    asm.symbols[symbol].binding = Binding::Global;
                }
                Some(asm.reference(symbol))
            }
            _ => None,
        };
        let start = asm.exprs.node(Node::Location(function.start));
        emit_distance(asm, start, dependency, span);
        match description {
            Description::Inline(word) => asm.emit_bytes(&word.to_le_bytes()),
            Description::Table(entry) => {
                let entry = asm.exprs.node(Node::Location(entry));
                emit_distance(asm, entry, None, span);
            }
        }
        Ok(())
    }

    pub fn finish(&self, asm: &mut Assembler) {
        if let Some(function) = &self.function {
            asm.diagnostics.push(error(function.span, "this function is never ended").help("add `.fnend`"));
        }
    }
}
