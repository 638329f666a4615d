//! The fields of the relocations for short offsets ("ELF for the Arm Architecture", section 5.6.1.5).
//!
//! GNU as and wes settle these within a section, so only the objects of other assemblers have them.

use wes_core::{Field, Relative, Role, Slice};
use wes_isa_thumb2::{ADD_OR_SUBTRACT, BYTE_OFFSET};

use crate::object::*;

/// What an instruction reads as `pc`, and the same rounded down to a word.
const FROM_PC: Option<Relative> = Some(Relative { bias: 4, align: 1 });
const FROM_ALIGNED_PC: Option<Relative> = Some(Relative { bias: 4, align: 4 });

pub fn field(relocation: u32) -> Option<Field> {
    let wide = Field { size: 4, min: -4095, max: 4095, relative: FROM_ALIGNED_PC, ..Field::new(Role::Address, 13) };
    Some(match relocation {
        THM_ABS5 => narrow(Role::Address, &[Slice { from: 2, width: 5, to: 6 }]),
        THM_PC8 => Field { relative: FROM_ALIGNED_PC, ..narrow(Role::Address, &[Slice { from: 2, width: 8, to: 0 }]) },
        THM_JUMP6 => {
            let slices = [Slice { from: 1, width: 5, to: 3 }, Slice { from: 6, width: 1, to: 9 }];
            Field { relative: FROM_PC, ..narrow(Role::Branch, &slices) }
        }
        THM_GOT_BREL12 => Field { relative: None, codec: Some(&BYTE_OFFSET), ..wide },
        THM_TLS_DESCSEQ16 => Field { size: 2, ..Field::new(Role::Address, 32) },
        THM_TLS_CALL | THM_TLS_DESCSEQ32 => Field { size: 4, ..Field::new(Role::Address, 31) },
        THM_PC12 => Field { codec: Some(&BYTE_OFFSET), ..wide },
        THM_ALU_PREL_11_0 => Field { codec: Some(&ADD_OR_SUBTRACT), ..wide },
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
