//! The unwind tables `.ARM.exidx` and `.ARM.extab`, from `.fnstart`, `.save` and the like (EHABI, sections 6 to 10).

use hashbrown::HashSet;
use wes_core::{
    Assembler, Binding, Cursor, Cycles, Expr, Fallible, Fill, Fixup, Form, Location, Node, OperandReader, RangeRule,
    Role, ScopeId, SectionId, Span, Term, error,
};
use wes_elf::{ElfSections, SHF_ALLOC, SHF_LINK_ORDER, SHT_PROGBITS, SectionFacts, SectionKey, constant, uleb128};

use crate::operands::{Keyword, PC, SP};
use crate::table::Class;
use crate::{Thumb, fields};

const SHT_ARM_EXIDX: u32 = 0x7000_0001;
const FINISH: u8 = 0xb0;
const IP: u8 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Personality {
    Unspecified,
    CannotUnwind,
    Index(u8),
    Routine(Expr),
}

/// A function's second word in the index.
#[derive(Clone, Copy)]
enum Description {
    Inline(u32),
    Table(Location),
}

struct Function {
    start: Location,
    span: Span,
    personality: Personality,
    /// The unwinding instructions, last byte first.
    reversed: Vec<u8>,
    /// How far sp has moved since the function's start, and how much of that has no instruction yet.
    frame_size: i64,
    pending: i64,
    frame_register: u8,
    /// The frame size at which the frame register points.
    frame_offset: i64,
    has_frame_pointer: bool,
    /// The last instruction was that of `.movsp`.
    has_moved_sp: bool,
    description: Option<Description>,
}

#[derive(Default)]
pub struct Unwind {
    function: Option<Function>,
    /// The standard personality routines that each index section refers to already.
    dependencies: HashSet<(SectionId, u8)>,
}

impl Function {
    /// Adds an instruction that runs before all those added so far.
    fn prepend(&mut self, bytes: &[u8]) {
        self.flush();
        self.has_moved_sp = false;
        self.reversed.extend(bytes.iter().rev());
    }

    fn flush(&mut self) {
        let mut bytes = Vec::new();
        match std::mem::take(&mut self.pending) {
            0 => return,
            offset @ 0x201.. => {
                bytes.push(0xb2);
                uleb128((offset - 0x204) >> 2, &mut bytes);
            }
            offset @ 0x101.. => bytes.extend([((offset - 0x104) >> 2) as u8, 0x3f]),
            offset @ 1.. => bytes.push(((offset - 4) >> 2) as u8),
            offset => {
                bytes.push(0x40 | ((-offset - 4) >> 2 & 0x3f) as u8);
                // More than a table entry can hold is reported when the entry is written.
                bytes.resize(1 + ((-offset - 4) >> 8).clamp(0, 1024) as usize, 0x7f);
            }
        }
        self.prepend(&bytes);
    }

    fn save_core(&mut self, mut registers: u32) {
        // After `mov ip, sp`, saving ip is saving sp.
        if self.has_moved_sp && self.frame_register == IP && registers >> IP & 3 == 1 {
            self.reversed.pop();
            self.has_moved_sp = false;
            self.pending = 0;
            registers = registers ^ 3 << IP;
        }
        let run = (registers >> 4 & 0xff).trailing_ones();
        match registers & 0xfff0 {
            0 => {}
            high if run > 0 && (high & !0x4000) >> (4 + run) == 0 => {
                self.prepend(&[0xa0 | (high >> 11 & 8) as u8 | (run - 1) as u8]);
            }
            high => self.prepend(&(0x8000 | (high >> 4) as u16).to_be_bytes()),
        }
        if registers & 0xf != 0 {
            self.prepend(&[0xb1, registers as u8 & 0xf]);
        }
        self.frame_size += 4 * i64::from(registers.count_ones());
    }

    /// `is_extended` for the old `fstmx` layout, which has one word more.
    fn save_doubles(&mut self, registers: u32, is_extended: bool) {
        let first = registers.trailing_zeros() as u8;
        let count = registers.count_ones() as u8;
        match (is_extended, first) {
            (true, 8) => self.prepend(&[0xb8 | (count - 1)]),
            _ => self.prepend(&[if is_extended { 0xb3 } else { 0xc9 }, first << 4 | (count - 1)]),
        }
        self.frame_size += 8 * i64::from(count) + 4 * i64::from(is_extended);
    }

    /// The table section of this name that goes with the function's own section.
    fn enter_section(&self, asm: &mut Assembler, prefix: &[u8], kind: u32) {
        let code = self.start.section;
        let own = asm.elf().sections.get(&code).map(|facts| facts.key).unwrap_or_default();
        let suffix = Some(asm.names.bytes(own.name)).filter(|name| *name != b".text").unwrap_or_default();
        let name = asm.names.intern(&[prefix, suffix].concat());
        let linked_to = (kind == SHT_ARM_EXIDX).then_some(Expr { term: Term::Section(code), addend: 0 });
        let facts = SectionFacts { key: SectionKey { name, linked_to, ..own }, kind, entry_size: 0 };
        let section = asm.elf_section(facts, SHF_ALLOC | linked_to.map_or(0, |_| SHF_LINK_ORDER), self.span);
        asm.switch_section(section);
    }

    /// Packs the instructions: into the index's own word if they fit, or else into the table, which stays current.
    fn describe(&mut self, asm: &mut Assembler, has_data: bool, span: Span) -> Fallible<Description> {
        self.enter_section(asm, b".ARM.extab", SHT_PROGBITS);
        if self.has_frame_pointer {
            self.pending += self.frame_offset - self.frame_size;
            self.prepend(&[0x90 | self.frame_register]);
        }
        self.flush();
        let length = self.reversed.len();
        if self.personality == Personality::Unspecified {
            self.personality = Personality::Index((length > 3).into());
        }
        let more_words = |header: usize| {
            u8::try_from((header + length - 1) / 4).map_err(|_| {
                error(span, "this function has more unwinding instructions than a table entry holds").help("split it")
            })
        };
        let mut bytes = match self.personality {
            Personality::Index(0) if length > 3 => {
                return Err(error(
                    span,
                    format!("personality routine 0 takes 3 bytes of unwinding, and this needs {length}"),
                )
                .help("remove `.personalityindex`"));
            }
            Personality::Index(0) => vec![0x80],
            Personality::Index(index) => vec![0x80 | index, more_words(2)?],
            Personality::Routine(_) => vec![more_words(1)?],
            _ if has_data => return Err(error(span, "a function that cannot unwind has no handler data")),
            _ => return Ok(Description::Inline(1)),
        };
        bytes.extend(self.reversed.iter().rev());
        bytes.resize(bytes.len().next_multiple_of(4), FINISH);
        let mut words = bytes.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word));
        if self.personality == Personality::Index(0) && !has_data {
            return Ok(Description::Inline(words.next().unwrap_or_default()));
        }
        asm.align(4, u32::MAX, Fill::byte(0), span)?;
        let entry = asm.here();
        if let Personality::Routine(routine) = self.personality {
            emit_distance(asm, routine, None, span);
        }
        words.chain((!has_data).then_some(0)).for_each(|word| asm.emit_bytes(&word.to_le_bytes()));
        Ok(Description::Table(entry))
    }
}

fn emit_distance(asm: &mut Assembler, target: Expr, dependency: Option<Expr>, span: Span) {
    let wanted = [(Some(target), fields::prel31()), (dependency, wes_elf::dependency())];
    let mut fixup = |(expr, field): (Option<Expr>, _)| {
        Some(Fixup { expr: expr?, span, offset: 0, field: asm.field(field), rule: RangeRule::AsField })
    };
    let fixups: Vec<_> = wanted.into_iter().filter_map(&mut fixup).collect();
    asm.emit_form(Form { bytes: &[0; 4], fixups: &fixups, cycles: Cycles::default() });
}

impl Unwind {
    fn end_function(&mut self, asm: &mut Assembler, mut function: Function, span: Span) -> Fallible {
        let description = function.description.map_or_else(|| function.describe(asm, false, span), Ok)?;
        function.enter_section(asm, b".ARM.exidx", SHT_ARM_EXIDX);
        asm.align(4, u32::MAX, Fill::byte(0), span)?;
        let dependency = match function.personality {
            Personality::Index(index @ 0..3) if self.dependencies.insert((asm.current_section(), index)) => {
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

fn offset(asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible<i64> {
    let (offset, span) = constant(asm, cursor, reader)?;
    if offset % 4 != 0 || i32::try_from(offset).is_err() {
        return Err(error(span, "the stack moves by whole words").help("give a multiple of 4 that fits in 32 bits"));
    }
    Ok(offset)
}

impl Thumb {
    pub(crate) fn unwind_directive(
        &mut self,
        asm: &mut Assembler,
        name: &[u8],
        span: Span,
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible<bool> {
        match name {
            b"fnstart" => {
                let function = Function {
                    start: asm.here(),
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
                };
                if let Some(open) = self.unwind.function.replace(function) {
                    let nested = error(span, "a function cannot start inside another").label(open.span, "this is open");
                    return Err(nested.help("end that one with `.fnend`"));
                }
            }
            b"fnend" | b"cantunwind" | b"personality" | b"personalityindex" | b"handlerdata" | b"save" | b"vsave"
            | b"pad" | b"setfp" | b"movsp" | b"unwind_raw" => {
                let outside =
                    || error(span, "this belongs to a function, and none is open").help("add `.fnstart` above");
                let mut function = self.unwind.function.take().ok_or_else(outside)?;
                if name == b"fnend" {
                    let section = function.start.section;
                    let ended = self.unwind.end_function(asm, function, span);
                    asm.switch_section(section);
                    return ended.map(|()| true);
                }
                let described = self.describe_frame(asm, &mut function, (name, span), cursor, reader);
                self.unwind.function = Some(function);
                described?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn describe_frame(
        &mut self,
        asm: &mut Assembler,
        function: &mut Function,
        (name, span): (&[u8], Span),
        cursor: &mut Cursor,
        reader: &mut dyn OperandReader,
    ) -> Fallible {
        if function.description.is_some() {
            return Err(
                error(span, "the function's table entry has been written").help("move this above `.handlerdata`")
            );
        }
        let list = cursor.rest();
        let mut core_register = |asm: &Assembler, cursor: &mut Cursor| match self
            .keywords
            .register(cursor, &asm.names)?
        {
            (Class::Core, number) if number != PC => Ok(number),
            _ => Err(error(cursor.previous(), "this register cannot point to a frame").help("name one of r0 to r14")),
        };
        match name {
            b"cantunwind" | b"personality" | b"personalityindex" => {
                let personality = match name {
                    b"cantunwind" => Personality::CannotUnwind,
                    b"personality" => Personality::Routine(reader.operand(asm, cursor, Role::Address)?.expr),
                    _ => match constant(asm, cursor, reader)? {
                        (index @ 0..16, _) => Personality::Index(index as u8),
                        (_, span) => return Err(error(span, "there is no such routine").help("they are 0 to 15")),
                    },
                };
                if std::mem::replace(&mut function.personality, personality) != Personality::Unspecified {
                    return Err(error(span, "the function has its personality already").help("keep only one of them"));
                }
            }
            b"handlerdata" => function.description = Some(function.describe(asm, true, span)?),
            b"save" | b"vsave" => match self.keywords.list(asm, cursor)? {
                (Class::Core, mut registers) if name == b"save" => {
                    // GNU as 2.40 ends an instruction after each range, and only the same tables give the same image.
                    for pair in
                        list[..list.len() - cursor.rest().len()].windows(2).rev().filter(|pair| pair[0].is(b'-'))
                    {
                        if let Keyword::Register(_, last) = self.keywords.of(pair[1].name(), &asm.names) {
                            function.save_core(registers & u32::MAX << last << 1);
                            registers &= !(u32::MAX << last << 1);
                        }
                    }
                    function.save_core(registers);
                }
                (Class::Double, registers)
                    if registers <= 0xffff && ((registers >> registers.trailing_zeros()) + 1).is_power_of_two() =>
                {
                    function.save_doubles(registers, name == b"save");
                }
                _ => {
                    return Err(error(span.to(cursor.previous()), "the unwinder cannot restore this list")
                        .help("`.save` takes core registers, and `.vsave` consecutive ones of d0 to d15"));
                }
            },
            b"pad" => {
                let offset = offset(asm, cursor, reader)?;
                function.frame_size += offset;
                function.pending += offset;
            }
            b"setfp" => {
                let register = core_register(asm, cursor)?;
                cursor.expect(b',', &asm.names)?;
                let base = core_register(asm, cursor)?;
                if base != SP && base != function.frame_register {
                    return Err(error(cursor.previous(), "the frame's distance from this register is not known")
                        .help("name sp, or the register of the last `.movsp` or `.setfp`"));
                }
                let from = if base == SP { function.frame_size } else { function.frame_offset };
                function.frame_offset = from - if cursor.eat(b',') { offset(asm, cursor, reader)? } else { 0 };
                function.frame_register = register;
                function.has_frame_pointer = true;
            }
            b"movsp" => {
                let register = core_register(asm, cursor)?;
                if register == SP || function.frame_register != SP {
                    return Err(
                        error(span, "`.movsp` must be the first to move the frame out of sp").help("use `.setfp`")
                    );
                }
                let offset = if cursor.eat(b',') { offset(asm, cursor, reader)? } else { 0 };
                function.prepend(&[0x90 | register]);
                function.frame_offset = function.frame_size - offset;
                function.frame_register = register;
                function.has_moved_sp = true;
            }
            _ => {
                function.frame_size += offset(asm, cursor, reader)?;
                let mut bytes = Vec::new();
                while cursor.eat(b',') {
                    let (value, span) = constant(asm, cursor, reader)?;
                    bytes.push(u8::try_from(value).map_err(|_| error(span, "an unwinding opcode is one byte"))?);
                }
                function.prepend(&bytes);
            }
        }
        Ok(())
    }
}
