//! The fields through which addresses get into instructions, in the assembler and in the linker alike.

use wes_core::text::count;
use wes_core::{Codec, Diagnostic, Field, Misfit, Relative, Role, Slice, Span, error};
use wes_isa_defs::table::{Class, NumberRow};

use crate::operands::Part;
use crate::table::{Form, TABLE};

/// The relocation of a 16-bit `b`. GNU as settles such a branch to a global of its own section, and no other.
const THM_JUMP11: u16 = 102;

/// The slot and the type of each of a form's operands that can be a label or a part of an address.
fn address_operands(form: Form) -> impl Iterator<Item = (usize, &'static NumberRow)> {
    form.rule().operands.of(&TABLE.operands).iter().enumerate().filter_map(|(slot, operand)| {
        let Class::Number(number) = operand.class else { return None };
        let row = TABLE.number(number);
        (row.origin.is_some() || row.field.relocation != 0).then_some((slot, row))
    })
}

/// The one of those that may be left to the linker, or else the first.
pub fn address_operand(form: Form) -> Option<(usize, &'static NumberRow)> {
    address_operands(form).min_by_key(|(_, row)| row.field.relocation == 0)
}

/// The field for a form's label, or for the operand that holds `part` of an address.
pub fn of_form(form: Form, part: Option<Part>) -> Field {
    of_operand(form, address_operand(form).expect("only such a form leaves a fixup"), part)
}

/// The field for each label of a form that has several.
pub fn of_labels(form: Form) -> impl Iterator<Item = Field> {
    address_operands(form).map(move |operand| of_operand(form, operand, None))
}

fn of_operand(form: Form, (slot, row): (usize, &NumberRow), part: Option<Part>) -> Field {
    let flat = TABLE.flat(form.0);
    let mut field = if row.origin.is_some() { row.field } else { Field::new(Role::Address, 32) };
    let from = part.map_or(0, |part| part.from);
    for placed in flat.placed_of(slot) {
        field.place(Slice { from: placed.slice.from + from, ..placed.slice });
    }
    field.size = flat.size;
    // The relocations for the parts of an address are numbered from the lowest part up.
    field.relocation = row.field.relocation + part.map_or(0, |part| u16::from(part.from / part.bits));
    let Some(origin) = row.origin else { return field };
    field.relative = Some(Relative { bias: origin.ahead.into(), align: origin.align });
    // Only for data is the program counter rounded.
    field.role = if origin.align == 1 { Role::Branch } else { Role::Address };
    field.preemptible = ![0, THM_JUMP11].contains(&field.relocation);
    let codecs = [&LONG_BRANCH, &ADD_OR_SUBTRACT, &WORD_OFFSET, &HALFWORD_OFFSET, &BYTE_OFFSET, &SKIP, &LOOP_START];
    field.codec = codecs.into_iter().find(|codec| codec.name.strip_prefix("thumb ") == Some(TABLE.text(row.codec)));
    if field.codec == Some(&SKIP) {
        // That codec has more to say about a target that lies behind.
        field.min = i32::MIN.into();
    }
    field
}

/// The field that an ELF relocation of this type fills, if it is an instruction's or an unwind table's.
pub fn of_relocation(relocation: u16) -> Option<Field> {
    if relocation == PREL31 {
        return Some(prel31());
    }
    (0..TABLE.forms.len() as u32).find_map(|form| relocated_field(Form(form), relocation))
}

/// A form's field, if it has this relocation.
fn relocated_field(form: Form, relocation: u16) -> Option<Field> {
    let (_, row) = address_operand(form).filter(|(_, row)| row.field.relocation != 0)?;
    if row.origin.is_some() {
        return (relocation == row.field.relocation).then(|| of_form(form, None));
    }
    let bits = row.field.bits;
    let from = u8::try_from(relocation.checked_sub(row.field.relocation)?).ok()?.checked_mul(bits)?;
    (u32::from(from) < u32::BITS).then(|| of_form(form, Some(Part { from, bits })))
}

/// The instruction as the manual draws it, with its first halfword on top.
fn load(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[2], bytes[3], bytes[0], bytes[1]])
}

fn replace(bytes: &mut [u8], mask: u32, bits: u32) -> Result<(), Misfit> {
    bytes.copy_from_slice(&(load(bytes) & !mask | bits).rotate_left(16).to_le_bytes());
    Ok(())
}

fn negate_if(is_negative: bool, magnitude: u32) -> i64 {
    if is_negative { -i64::from(magnitude) } else { magnitude.into() }
}

fn behind(distance: i64, span: Span) -> Box<Diagnostic> {
    error(
        span,
        format!("the target is {} back, and this can only branch ahead", count(distance.unsigned_abs(), "byte")),
    )
    .help("compare with 0 and use `beq` or `bne`")
}

/// The bit that says to add an offset.
const UP: u32 = 1 << 23;

/// The distance of `bl` and `b.w` is `S:I1:I2:imm10:imm11:0`. They store J1 and J2, which are I1 and I2 inverted unless
/// the sign S is set.
static LONG_BRANCH: Codec = Codec {
    name: "thumb long branch",
    write: |distance, bytes| {
        let value = distance as u32 ^ if distance < 0 { 0 } else { 3 << 22 };
        let high = (value >> 24 & 1) << 26 | (value >> 12 & 0x3ff) << 16;
        replace(bytes, 0x07ff_2fff, high | (value >> 23 & 1) << 13 | (value >> 22 & 1) << 11 | value >> 1 & 0x7ff)
    },
    read: |bytes| {
        let word = load(bytes);
        let value = (word >> 13 & 1) << 23 | (word >> 11 & 1) << 22 | (word >> 16 & 0x3ff) << 12 | (word & 0x7ff) << 1;
        if word >> 26 & 1 == 0 { i64::from(value ^ 3 << 22) } else { i64::from(value) - (1 << 24) }
    },
    explain: behind,
};

/// The offset of `ldr.w Rt, label` and its kin: a magnitude of 12 bits, and the bit that says to add it.
pub static BYTE_OFFSET: Codec = Codec {
    name: "thumb byte offset",
    write: |distance, bytes| {
        replace(bytes, UP | 0xfff, if distance < 0 { -distance as u32 } else { UP | distance as u32 })
    },
    read: |bytes| negate_if(load(bytes) & UP == 0, load(bytes) & 0xfff),
    explain: behind,
};

/// The offset of `ldrd` and `vldr` from a label: a number of words in 8 bits, and the bit that says to add it.
static WORD_OFFSET: Codec = Codec {
    name: "thumb word offset",
    write: |distance, bytes| {
        replace(bytes, UP | 0xff, (distance.unsigned_abs() / 4) as u32 | if distance < 0 { 0 } else { UP })
    },
    read: |bytes| negate_if(load(bytes) & UP == 0, (load(bytes) & 0xff) * 4),
    explain: behind,
};

/// The same for `vldr.16`, in halfwords.
static HALFWORD_OFFSET: Codec = Codec {
    name: "thumb halfword offset",
    write: |distance, bytes| (WORD_OFFSET.write)(distance * 2, bytes),
    read: |bytes| (WORD_OFFSET.read)(bytes) / 2,
    explain: behind,
};

/// The distance of `le` back to the start of its loop is `immh:imml:0`, and `imml` is stored above `immh`.
static LOOP_START: Codec = Codec {
    name: "thumb loop start",
    write: |distance, bytes| {
        let back = distance.unsigned_abs() as u32;
        replace(bytes, 0xffe, (back >> 1 & 1) << 11 | (back >> 2) << 1)
    },
    read: |bytes| -i64::from((load(bytes) >> 11 & 1) << 1 | (load(bytes) >> 1 & 0x3ff) << 2),
    explain: behind,
};

/// The offset of `adr.w Rd, label`, which is `addw` or `subw` with the magnitude `i:imm3:imm8`.
pub static ADD_OR_SUBTRACT: Codec = Codec {
    name: "thumb add or subtract",
    write: |distance, bytes| {
        let value = distance.unsigned_abs() as u32;
        let subtract = if distance < 0 { 0xa0 << 16 } else { 0 };
        replace(bytes, 0x04a0_70ff, subtract | (value >> 11) << 26 | (value >> 8 & 7) << 12 | value & 0xff)
    },
    read: |bytes| {
        let word = load(bytes);
        negate_if(word >> 23 & 1 == 1, (word >> 26 & 1) << 11 | (word >> 12 & 7) << 8 | word & 0xff)
    },
    explain: behind,
};

/// The distance of `cbz` and `cbnz` is `i:imm5:0`. They cannot reach the next instruction, so they become `nop` then.
static SKIP: Codec = Codec {
    name: "thumb compare and branch",
    write: |distance, bytes| {
        let opcode = u16::from_le_bytes([bytes[0], bytes[1]]) & !0x02f8;
        let halfword = match distance {
            ..-2 => return Err(Misfit::Unencodable),
            -2 => 0xbf00,
            _ => opcode | (distance as u16 & 0x40) << 3 | (distance as u16 & 0x3e) << 2,
        };
        bytes.copy_from_slice(&halfword.to_le_bytes());
        Ok(())
    },
    read: |bytes| i64::from((bytes[1] & 2) << 5 | bytes[0] >> 3 << 1),
    explain: behind,
};

pub const PREL31: u16 = 42;

/// Each suffix, with the type of its relocation.
const SUFFIXES: [(&str, u16); 11] = [
    ("sbrel", 9),
    ("gotoff", 24),
    ("got", 26),
    ("target1", 38),
    ("target2", 41),
    ("got_prel", 96),
    ("tlsgd", 104),
    ("tlsldm", 105),
    ("tlsldo", 106),
    ("gottpoff", 107),
    ("tpoff", 108),
];

/// The field of a word whose symbol has this suffix, as in `table(GOT)`.
pub fn suffixed(name: &[u8], word: Field) -> Option<Field> {
    let relocation = match name {
        b"prel31" => return Some(prel31()),
        _ => SUFFIXES.iter().find(|(suffix, _)| suffix.as_bytes() == name)?.1,
    };
    Some(Field { relocation, preemptible: true, ..word })
}

/// A distance in the low 31 bits of a word, as unwind tables hold it.
pub fn prel31() -> Field {
    let mut field = Field::new(Role::Address, 31);
    field.slices[0] = Slice { from: 0, width: 31, to: 0 };
    let relative = Some(Relative { bias: 0, align: 1 });
    Field { size: 4, max: (1 << 30) - 1, relative, relocation: PREL31, preemptible: true, ..field }
}

/// An entry of a table for `tbb`. Masking one that does not fit, as is the usual advice, would send a jump astray.
pub fn jump_table_entry(byte: Field) -> Field {
    static TABLE_ENTRY: Codec = Codec {
        name: "table entry",
        write: |value, bytes| {
            if !(-256..256).contains(&value) {
                return Err(Misfit::Unencodable);
            }
            bytes[0] = value as u8;
            Ok(())
        },
        read: |bytes| bytes[0].into(),
        explain: |value, span| {
            error(span, format!("this entry is {value}, and a byte holds at most 255"))
                .help("move the target nearer, or make the table one of `.2byte`, and its `tbb` a `tbh`")
        },
    };
    Field { min: i64::MIN, max: i64::MAX, codec: Some(&TABLE_ENTRY), ..byte }
}
