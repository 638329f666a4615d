//! Reading the directives that describe a function's frame: `.fnstart`, `.save`, `.pad` and the like.

use wes_core::{Assembler, Cursor, Fallible, OperandReader, Role, Span, error};
use wes_elf::constant;

use crate::Thumb;
use crate::operands::{Keyword, Keywords, PC, SP};
use crate::table::Class;
use crate::unwind::{DoubleLayout, Function, HandlerData, Personality};

/// d0 to d15, the only double registers that Cortex-M has.
const DOUBLES: u32 = 0xffff;

/// A directive that adds to an open function's description, with its operands still to be read.
struct Statement<'a, 't> {
    asm: &'a mut Assembler,
    function: &'a mut Function,
    keywords: &'a mut Keywords,
    cursor: &'a mut Cursor<'t>,
    reader: &'a mut dyn OperandReader,
    span: Span,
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
        let read: fn(&mut Statement) -> Fallible = match name {
            b"fnstart" => return self.start_function(asm, span).map(|()| true),
            b"fnend" => return self.end_function(asm, span).map(|()| true),
            b"cantunwind" => |statement| statement.set_personality(Personality::CannotUnwind),
            b"personality" => |statement| statement.personality(),
            b"personalityindex" => |statement| statement.personality_index(),
            b"handlerdata" => |statement| statement.handler_data(),
            b"save" => |statement| statement.save(DoubleLayout::Extended),
            b"vsave" => |statement| statement.save(DoubleLayout::Plain),
            b"pad" => |statement| statement.pad(),
            b"setfp" => |statement| statement.set_frame_pointer(),
            b"movsp" => |statement| statement.move_stack_pointer(),
            b"unwind_raw" => |statement| statement.raw(),
            _ => return Ok(false),
        };
        let function = self.unwind.function.as_mut().ok_or_else(|| outside_function(span))?;
        if function.description.is_some() {
            return Err(
                error(span, "the function's table entry has been written").help("move this above `.handlerdata`")
            );
        }
        read(&mut Statement { asm, function, keywords: &mut self.keywords, cursor, reader, span })?;
        Ok(true)
    }

    fn start_function(&mut self, asm: &Assembler, span: Span) -> Fallible {
        let Some(open) = self.unwind.function.replace(Function::new(asm.here(), span)) else { return Ok(()) };
        let nested = error(span, "a function cannot start inside another").label(open.span, "this is open");
        Err(nested.help("end that one with `.fnend`"))
    }

    fn end_function(&mut self, asm: &mut Assembler, span: Span) -> Fallible {
        let function = self.unwind.function.take().ok_or_else(|| outside_function(span))?;
        let section = function.start.section;
        let ended = self.unwind.end_function(asm, function, span);
        asm.switch_section(section);
        ended
    }
}

fn outside_function(span: Span) -> Box<wes_core::Diagnostic> {
    error(span, "this belongs to a function, and none is open").help("add `.fnstart` above")
}

impl Statement<'_, '_> {
    fn offset(&mut self) -> Fallible<i64> {
        let (offset, span) = constant(self.asm, self.cursor, self.reader)?;
        if offset % 4 != 0 || i32::try_from(offset).is_err() {
            return Err(error(span, "the stack moves by whole words").help("give a multiple of 4 that fits in 32 bits"));
        }
        Ok(offset)
    }

    /// An offset after a comma, or 0.
    fn optional_offset(&mut self) -> Fallible<i64> {
        if self.cursor.eat(b',') { self.offset() } else { Ok(0) }
    }

    fn frame_register(&mut self) -> Fallible<u8> {
        match self.keywords.register(self.cursor, &self.asm.names)? {
            (Class::Core, number) if number != PC => Ok(number),
            _ => {
                Err(error(self.cursor.previous(), "this register cannot point to a frame")
                    .help("name one of r0 to r14"))
            }
        }
    }

    fn set_personality(&mut self, personality: Personality) -> Fallible {
        if std::mem::replace(&mut self.function.personality, personality) != Personality::Unspecified {
            return Err(error(self.span, "the function has its personality already").help("keep only one of them"));
        }
        Ok(())
    }

    fn personality(&mut self) -> Fallible {
        let routine = self.reader.operand(self.asm, self.cursor, Role::Address)?.expr;
        self.set_personality(Personality::Routine(routine))
    }

    fn personality_index(&mut self) -> Fallible {
        match constant(self.asm, self.cursor, self.reader)? {
            (index @ 0..=15, _) => self.set_personality(Personality::Index(index as u8)),
            (_, span) => Err(error(span, "there is no such routine").help("they are 0 to 15")),
        }
    }

    fn handler_data(&mut self) -> Fallible {
        self.function.description = Some(self.function.describe(self.asm, HandlerData::Follows, self.span)?);
        Ok(())
    }

    /// `.save` takes core registers, and doubles in the old layout. `.vsave` takes only doubles.
    fn save(&mut self, layout: DoubleLayout) -> Fallible {
        let tokens = self.cursor.rest();
        let (class, mut registers) = self.keywords.list(self.asm, self.cursor)?;
        let is_consecutive = (registers >> registers.trailing_zeros()).trailing_ones() == registers.count_ones();
        if class == Class::Double && is_consecutive && registers & !DOUBLES == 0 {
            self.function.save_doubles(registers, layout);
            return Ok(());
        }
        if class != Class::Core || layout == DoubleLayout::Plain {
            return Err(error(self.span.to(self.cursor.previous()), "the unwinder cannot restore this list")
                .help("`.save` takes core registers, and `.vsave` consecutive ones of d0 to d15"));
        }
        // GNU as 2.40 ends an unwinding instruction after each range, such as `r4-r7`. The same bytes need the same.
        let list = &tokens[..tokens.len() - self.cursor.rest().len()];
        for pair in list.windows(2).rev().filter(|pair| pair[0].is(b'-')) {
            if let Keyword::Register(_, last) = self.keywords.of(pair[1].name(), &self.asm.names) {
                let above_range = u32::MAX << last << 1;
                self.function.save_core(registers & above_range);
                registers &= !above_range;
            }
        }
        self.function.save_core(registers);
        Ok(())
    }

    fn pad(&mut self) -> Fallible {
        let offset = self.offset()?;
        self.function.frame_size += offset;
        self.function.pending += offset;
        Ok(())
    }

    /// `.setfp register, base[, #offset]`
    fn set_frame_pointer(&mut self) -> Fallible {
        let register = self.frame_register()?;
        self.cursor.expect(b',', &self.asm.names)?;
        let base = self.frame_register()?;
        if base != SP && base != self.function.frame_register {
            return Err(error(self.cursor.previous(), "the frame's distance from this register is not known")
                .help("name sp, or the register of the last `.movsp` or `.setfp`"));
        }
        let from = if base == SP { self.function.frame_size } else { self.function.frame_offset };
        self.function.frame_offset = from - self.optional_offset()?;
        self.function.frame_register = register;
        self.function.has_frame_pointer = true;
        Ok(())
    }

    /// `.movsp register[, #offset]`
    fn move_stack_pointer(&mut self) -> Fallible {
        let register = self.frame_register()?;
        if register == SP || self.function.frame_register != SP {
            return Err(error(self.span, "`.movsp` must be the first to move the frame out of sp").help("use `.setfp`"));
        }
        let offset = self.optional_offset()?;
        self.function.restore_sp_from(register);
        self.function.frame_offset = self.function.frame_size - offset;
        self.function.frame_register = register;
        self.function.has_moved_sp = true;
        Ok(())
    }

    /// `.unwind_raw offset, byte, ...`
    fn raw(&mut self) -> Fallible {
        self.function.frame_size += self.offset()?;
        let mut bytes = Vec::new();
        while self.cursor.eat(b',') {
            let (value, span) = constant(self.asm, self.cursor, self.reader)?;
            bytes.push(u8::try_from(value).map_err(|_| error(span, "an unwinding opcode is one byte"))?);
        }
        self.function.prepend(&bytes);
        Ok(())
    }
}
