//! The places in an instruction that take an address.

use wes_core::{Assembler, Codec, Field, FieldId, Misfit, Relative, Role, error};

/// Every distance counts from the word after the one that holds it.
const FROM_NEXT_WORD: Option<Relative> = Some(Relative { bias: 2, align: 1 });

/// Where `sob` holds the number of words to go back.
const BACK_BITS: u8 = 0o77;

#[derive(Clone, Copy)]
pub struct Fields {
    pub word: FieldId,
    pub relative_word: FieldId,
    pub branch: FieldId,
    pub back: FieldId,
}

impl Fields {
    pub fn register(asm: &mut Assembler) -> Fields {
        let word = asm.cpu.data_field(16);
        // The codecs check the reach, so that their messages can name the instruction to use instead.
        let distance =
            |codec| Field { size: 1, relative: FROM_NEXT_WORD, codec: Some(codec), ..Field::new(Role::Branch, 32) };
        Fields {
            word: asm.field(word),
            relative_word: asm.field(Field { relative: FROM_NEXT_WORD, always_relocated: true, ..word }),
            branch: asm.field(distance(&BRANCH)),
            back: asm.field(distance(&BACK)),
        }
    }
}

fn in_words(distance: i64) -> Result<i64, Misfit> {
    if distance % 2 == 0 { Ok(distance / 2) } else { Err(Misfit::Unencodable) }
}

fn odd_target(span: wes_core::Span) -> Box<wes_core::Diagnostic> {
    error(span, "the target is at an odd address").help("put `.even` before it")
}

pub static BRANCH: Codec = Codec {
    name: "pdp11 branch",
    write: |distance, bytes| {
        let words = i8::try_from(in_words(distance)?).map_err(|_| Misfit::Unencodable)?;
        bytes[0] = words.cast_unsigned();
        Ok(())
    },
    read: |bytes| 2 * i64::from(bytes[0].cast_signed()),
    explain: |distance, span| {
        if distance % 2 != 0 {
            return odd_target(span);
        }
        let (way, limit) = if distance < 0 { ("back", 256) } else { ("ahead", 254) };
        error(span, format!("branch is {} bytes {way}; the limit is {limit}", distance.abs()))
            .help("`jbr`, `jeq`, `jne` and so on become a `jmp` when the target is too far")
    },
};

pub static BACK: Codec = Codec {
    name: "pdp11 sob",
    write: |distance, bytes| {
        let words = in_words(-distance)?;
        if !(0..=BACK_BITS.into()).contains(&words) {
            return Err(Misfit::Unencodable);
        }
        bytes[0] |= words as u8;
        Ok(())
    },
    read: |bytes| -2 * i64::from(bytes[0] & BACK_BITS),
    explain: |distance, span| {
        let message = match distance {
            _ if distance % 2 != 0 => return odd_target(span),
            1.. => "`sob` can only branch backward".to_owned(),
            _ => format!("`sob` is {} bytes back; the limit is 126", -distance),
        };
        error(span, message).help("use `dec` and then `jne`, which reach anywhere but change the condition codes")
    },
};
