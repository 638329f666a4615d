//! Sizing and checking one instruction, once the widths at it are known.

use wes_core::{Diagnostic, Fallible, Span};

use crate::effects::Flow;
use crate::ir::{Axis, Instruction, fits};
use crate::isa::Addressing;
use crate::resolve::expression::hex;
use crate::resolve::violation;
use crate::sizes::{BYTE, FAR, NARROW, UNSTATED, WIDE};

pub fn misfit(number: i32, size: u8, span: Span) -> Box<Diagnostic> {
    let help = if size == BYTE {
        "take a byte with `&<` or `&>`, or widen the register"
    } else {
        "take the low word with `&&`"
    };
    violation("K816-E0103", span, format!("{} does not fit in an immediate of {} bits", hex(number), 8 * size))
        .help(help)
}

pub fn size_and_check(instruction: &mut Instruction, span: Span) -> Fallible {
    if instruction.addressing == Addressing::Immediate
        && let Some(axis) = instruction.mnemonic.immediate_axis()
    {
        return size_immediate(instruction, axis, span);
    }
    match &instruction.mnemonic.0 {
        b"tax" | b"tay" | b"txa" | b"tya" => check_transfer(instruction, span),
        // These move no datum into or out of a register.
        b"inc" | b"dec" | b"stz" | b"asl" | b"lsr" | b"rol" | b"ror" => Ok(()),
        _ if instruction.datum == UNSTATED || instruction.flow() != Flow::Next => Ok(()),
        _ => check_datum(instruction, span),
    }
}

fn size_immediate(instruction: &mut Instruction, axis: Axis, span: Span) -> Fallible {
    let Some(size) = instruction.widths.get(axis) else {
        let message = format!("the width of {} is unknown here, so this immediate has no size", axis.registers());
        let help = format!(
            "state `{}` or `{}` in the section's header, at the top of the file or before this; \
             paths that meet at two widths, `plp` and `xce` leave it unknown",
            axis.spell(NARROW),
            axis.spell(WIDE)
        );
        return Err(violation("K816-E0104", span, message).help(help));
    };
    instruction.size = size;
    match instruction.value.number() {
        Some(number) if !fits(number, size) => Err(misfit(number, size, span)),
        _ => Ok(()),
    }
}

fn check_transfer(&Instruction { mnemonic, widths, .. }: &Instruction, span: Span) -> Fallible {
    match (widths.get(Axis::M), widths.get(Axis::X)) {
        (Some(accumulator), Some(index)) if accumulator != index => {
            let message = format!("`{mnemonic}` copies between registers of different widths, at `{widths}`");
            Err(violation("K816-E0171", span, message).help("give both the same width first, as in `@a16 @i16 { }`"))
        }
        _ => Ok(()),
    }
}

/// Checks that a var is declared as wide as the register that it meets.
fn check_datum(&Instruction { mnemonic, widths, datum, .. }: &Instruction, span: Span) -> Fallible {
    let axis = if mnemonic.effects().reads & Axis::M.mask() != 0 { Axis::M } else { Axis::X };
    let message = match widths.get(axis) {
        _ if datum == FAR => "a `:far` datum has 24 bits, and fits no register".to_owned(),
        Some(bytes) if datum != bytes => {
            format!("this datum has {} bits, but `{mnemonic}` works at `{}`", 8 * datum, axis.spell(bytes))
        }
        _ => return Ok(()),
    };
    Err(violation("K816-E0140", span, message)
        .help("switch the width, or take a view such as `name:byte` or `(name+1):word`"))
}
