//! Arm's objects and libraries as input.

use std::path::Path;
use std::sync::OnceLock;

use wes_core::{Cpu, Fallible, Field, Files, Object, Place, RangeRule, Relative, SourceFile, Symbol, error};
use wes_elf::{STT_NOTYPE, dependency, is_function, set_symbol_type};
use wes_link::ar::{self, Archive};
use wes_link::elf::read::{MAGIC, MachineReader, read_object};
use wes_link::elf::substitutes;
use wes_link::linker::Input;

use crate::object::*;
use crate::offsets;

const WRONG_STATE: &str = "Cortex-M runs only Thumb: compile with -mthumb and -mcpu, and take the libraries that \
                           `arm-none-eabi-gcc -mthumb -mcpu=CORE -print-file-name=libc.a` names";

/// In [`Symbol::attributes`] while an object is read: a function whose address is even.
const IS_EVEN: u32 = 1 << 31;

struct Arm;

/// The field of an instruction. It is cached, since searching the table takes longer than reading a small object.
fn instruction_field(relocation: u32) -> Option<Field> {
    static FOUND: [OnceLock<Option<Box<Field>>>; 256] = [const { OnceLock::new() }; 256];
    let find = || wes_isa_thumb2::of_relocation(relocation as u16).map(Box::new);
    FOUND.get(relocation as usize)?.get_or_init(find).as_deref().copied()
}

impl MachineReader for Arm {
    const MACHINE: (u16, &'static str) = (EM_ARM, "Arm");

    fn field(&self, relocation: u32, cpu: &Cpu) -> Result<(Field, RangeRule), String> {
        let relative = Some(Relative { bias: 0, align: 1 });
        let numbered = |field| Field { relocation: relocation as u16, ..field };
        let field = match relocation {
            NONE | V4BX | GNU_VTENTRY | GNU_VTINHERIT => return Ok((dependency(), RangeRule::Truncate)),
            ABS8 => return Ok((numbered(cpu.data_field(8)), RangeRule::AsField)),
            ABS16 => return Ok((numbered(cpu.data_field(16)), RangeRule::AsField)),
            ABS32 | ABS32_NOI | PLT32_ABS | TARGET1 | TARGET2 | SBREL32 => Some(cpu.data_field(32)),
            BASE_ABS | GOTOFF32 | GOT_BREL | GOT_ABS | GOT_PREL => Some(cpu.data_field(32)),
            TLS_GOTDESC | TLS_GD32..=TLS_LE32 => Some(cpu.data_field(32)),
            THM_XPC22 => return self.field(THM_CALL, cpu),
            THM_MOVW_BREL_NC => instruction_field(THM_MOVW_ABS_NC),
            THM_MOVT_BREL => instruction_field(THM_MOVT_ABS),
            THM_MOVW_BREL => {
                instruction_field(THM_MOVW_ABS_NC).map(|field| Field { bits: 16, min: 0, max: 0xffff, ..field })
            }
            REL32 | REL32_NOI | BASE_PREL => Some(Field { relative, ..cpu.data_field(32) }),
            THM_MOVW_PREL_NC => instruction_field(THM_MOVW_ABS_NC).map(|field| Field { relative, ..field }),
            THM_MOVT_PREL => instruction_field(THM_MOVT_ABS).map(|field| Field { relative, ..field }),
            // These patch A32 instructions.
            PC24 | PLT32..=JUMP24 | MOVW_ABS_NC..=MOVT_PREL => return Err(WRONG_STATE.into()),
            _ => offsets::field(relocation).or_else(|| instruction_field(relocation)),
        };
        let field = field.ok_or("\"ELF for the Arm Architecture\" lists the types; compile without -mfdpic")?;
        // Addresses wrap around, as the 32 bits of a register do.
        let rule = if field.bits == 32 { RangeRule::Truncate } else { RangeRule::AsField };
        Ok((numbered(field), rule))
    }

    #[inline]
    fn implicit_addend(&self, field: &Field, bytes: &[u8]) -> i64 {
        let part = || field.read(bytes) >> field.used_slices().map(|slice| slice.from).min().unwrap_or(0);
        match (u32::from(field.relocation), bytes) {
            (THM_MOVW_ABS_NC..=THM_MOVT_PREL | THM_MOVW_BREL_NC..=THM_MOVW_BREL, _) => (part() as i16).into(),
            // These fields have no sign, so their highest values stand for the -4 that makes up for `pc`.
            (THM_PC8 | THM_JUMP6, _) => (field.read(bytes) + 4) % (1 << field.bits),
            (THM_ALU_ABS_G0_NC..=THM_ALU_ABS_G3, _) => part(),
            (ABS8, &[byte]) => (byte as i8).into(),
            (ABS16, &[low, high]) => i16::from_le_bytes([low, high]).into(),
            (_, &[first, second, third, last]) if field.bits == 32 => {
                i32::from_le_bytes([first, second, third, last]).into()
            }
            _ => field.read(bytes) + field.relative.map_or(0, |relative| i64::from(relative.bias)),
        }
    }

    fn symbol(&self, symbol: &mut Symbol, _: u8, value: u32) -> u32 {
        if is_function(symbol) && value & 1 == 0 && !symbol.is_referenced {
            set_symbol_type(symbol, STT_NOTYPE);
            symbol.attributes |= IS_EVEN;
        }
        value & !u32::from(is_function(symbol))
    }
}

pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || ar::recognizes(bytes)
}

/// Reads an object or an archive.
pub fn read(file: &SourceFile, cpu: &Cpu, files: &dyn Files) -> Fallible<Input, Place> {
    if ar::recognizes(&file.text) {
        return Ok(Input::Library(Box::new(Archive::new(file, cpu, object, files)?)));
    }
    Ok(Input::Object(Box::new(object(&file.path, &file.text, cpu)?)))
}

/// Reads a linked program as an object that has only its symbols.
pub fn symbols(path: &Path, bytes: &[u8], cpu: &Cpu) -> Fallible<Object, Place> {
    substitutes::symbols_only(path, bytes, cpu, &Arm)
}

/// Makes `bl` of each `blx label`, which Cortex-M lacks. The assembler leaves the choice to the linker.
fn keep_calls_in_thumb(object: &mut Object) {
    /// In the last byte of the instruction.
    const STAYS_IN_THUMB: u8 = 0x10;
    for section in object.sections.iter_mut() {
        for fixup in &section.relocations {
            if u32::from(object.fields[fixup.field].relocation) == THM_CALL {
                section.bytes[fixup.offset as usize + 3] |= STAYS_IN_THUMB;
            }
        }
    }
}

pub fn object(path: &Path, bytes: &[u8], cpu: &Cpu) -> Fallible<Object, Place> {
    let mut object = read_object(path, bytes, cpu, &Arm)?;
    keep_calls_in_thumb(&mut object);
    let even = object.symbols.all.iter().find(|symbol| symbol.attributes & IS_EVEN != 0 && symbol.section.is_some());
    let is_a32 = |symbol: &Symbol| matches!(object.names.bytes(symbol.name), b"$a" | [b'$', b'a', b'.', ..]);
    if let Some(function) = even
        && object.symbols.all.iter().any(is_a32)
    {
        let name = object.names.show(function.name);
        return Err(error(None, format!("`{name}` in {} is A32 code", path.display())).help(WRONG_STATE));
    }
    Ok(object)
}
