//! The fields of the relocations for short offsets ("ELF for the Arm Architecture", section 5.6.1.5).
//!
//! GNU as and wes settle these within a section, so only the objects of other assemblers have them.

use wes_core::{Codec, Diagnostic, Field, Misfit, Relative, Role, Slice, Span, error};

use crate::object::{THM_ABS5, THM_ALU_PREL_11_0, THM_JUMP6, THM_PC8, THM_PC12};

/// What an instruction reads as `pc`, and the same rounded down to a word.
const FROM_PC: Option<Relative> = Some(Relative { bias: 4, align: 1 });
const FROM_ALIGNED_PC: Option<Relative> = Some(Relative { bias: 4, align: 4 });

/// In the first halfword of a load: add the offset.
const ADDS: u16 = 0x0080;
/// In the first halfword of `addw`: the bits that make it `subw`.
const SUBTRACTS: u16 = 0x00a0;

pub fn field(relocation: u32) -> Option<Field> {
    let wide = Field { size: 4, min: -4095, max: 4095, relative: FROM_ALIGNED_PC, ..Field::new(Role::Address, 13) };
    Some(match relocation {
        THM_ABS5 => narrow(Role::Address, &[Slice { from: 2, width: 5, to: 6 }]),
        THM_PC8 => Field { relative: FROM_ALIGNED_PC, ..narrow(Role::Address, &[Slice { from: 2, width: 8, to: 0 }]) },
        THM_JUMP6 => {
            let slices = [Slice { from: 1, width: 5, to: 3 }, Slice { from: 6, width: 1, to: 9 }];
            Field { relative: FROM_PC, ..narrow(Role::Branch, &slices) }
        }
        THM_PC12 => Field { codec: Some(&LOAD_OFFSET), ..wide },
        THM_ALU_PREL_11_0 => Field { codec: Some(&ADDRESS_OFFSET), ..wide },
        _ => return None,
    })
}

/// An unsigned offset in a 16-bit instruction. `slices` start with its lowest bits.
fn narrow(role: Role, slices: &[Slice]) -> Field {
    let lowest = slices[0].from;
    let bits = lowest + slices.iter().map(|slice| slice.width).sum::<u8>();
    let step = 1 << lowest;
    let mut field = Field { size: 2, min: 0, max: (1 << bits) - i64::from(step), step, ..Field::new(role, bits) };
    field.slices[..slices.len()].copy_from_slice(slices);
    field
}

fn halfwords(bytes: &[u8]) -> [u16; 2] {
    [u16::from_le_bytes([bytes[0], bytes[1]]), u16::from_le_bytes([bytes[2], bytes[3]])]
}

fn store(bytes: &mut [u8], halfwords: [u16; 2]) -> Result<(), Misfit> {
    bytes.copy_from_slice(halfwords.map(u16::to_le_bytes).as_flattened());
    Ok(())
}

fn unencodable(distance: i64, span: Span) -> Box<Diagnostic> {
    error(span, format!("the instruction cannot hold the distance {distance}"))
}

/// `ldr.w Rt, label` and its kin.
static LOAD_OFFSET: Codec = Codec {
    name: "thumb load offset",
    write: |distance, bytes| {
        let [first, second] = halfwords(bytes);
        let direction = if distance < 0 { 0 } else { ADDS };
        store(bytes, [first & !ADDS | direction, second & !0xfff | distance.unsigned_abs() as u16])
    },
    read: |bytes| {
        let [first, second] = halfwords(bytes);
        let magnitude = i64::from(second & 0xfff);
        if first & ADDS == 0 { -magnitude } else { magnitude }
    },
    explain: unencodable,
};

/// `adr.w Rd, label`, whose magnitude is `i:imm3:imm8`.
static ADDRESS_OFFSET: Codec = Codec {
    name: "thumb address offset",
    write: |distance, bytes| {
        let [first, second] = halfwords(bytes);
        let direction = if distance < 0 { SUBTRACTS } else { 0 };
        let magnitude = distance.unsigned_abs() as u16;
        let first = first & !(SUBTRACTS | 1 << 10) | direction | (magnitude >> 11) << 10;
        let second = second & !0x70ff | (magnitude >> 8 & 7) << 12 | magnitude & 0xff;
        store(bytes, [first, second])
    },
    read: |bytes| {
        let [first, second] = halfwords(bytes);
        let magnitude = i64::from((first >> 10 & 1) << 11 | (second >> 12 & 7) << 8 | second & 0xff);
        if first & SUBTRACTS == 0 { magnitude } else { -magnitude }
    },
    explain: unencodable,
};
