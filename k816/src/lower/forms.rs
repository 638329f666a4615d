//! Choosing the form of an instruction for its operand, which mostly means choosing the size of the address.

use wes_core::text::alternatives;
use wes_core::{Diagnostic, Fallible, error};

use super::operand::Operand;
use crate::effects::Flow;
use crate::ir::{Author, Instruction, fits};
use crate::isa::{Addressing, Form, Mnemonic};
use crate::resolve::expression::hex;
use crate::resolve::violation;
use crate::sizes::{ABSOLUTE, BYTE, DIRECT, FAR, MEMORY_BYTES, UNSTATED, WORD, address_size};

/// By the size of an address.
const PREFIXES: [&str; 4] = ["", "dp", "abs", "far"];
/// By the size of a datum.
const DATUM_SIZES: [&str; 4] = ["", "byte", "word", "far"];

const STACK_RANGE: &str = "a stack offset runs from 0 to 255";

pub fn instruction(mnemonic: Mnemonic, operand: Operand, author: Author) -> Fallible<Instruction> {
    let Operand { node, addressing, term, prefix } = operand;
    let narrowest = mnemonic.forms(addressing).next().ok_or_else(|| no_such_mode(mnemonic, operand))?;
    let flow = mnemonic.effects().flow;
    if narrowest.addressing == Addressing::Immediate {
        // The width analysis sizes and checks an immediate that goes by a register's width.
        if mnemonic.immediate_axis().is_none()
            && let Some(number) = term.value.number()
            && !fits(number, narrowest.size)
        {
            return Err(crate::widths::misfit(number, narrowest.size, node.span()));
        }
        return Ok(Instruction::new(narrowest, term.value, author));
    }
    if narrowest.addressing == Addressing::Relative && prefix == UNSTATED {
        return Ok(Instruction::new(narrowest, term.value, author));
    }
    if narrowest.addressing.is_plain() && flow == Flow::Next && term.is_code && term.value.offset == 0 {
        return Err(violation(
            "K816-E0115",
            node.span(),
            format!("`{}` names code, and this uses it as data", node.show()),
        )
        .help("write `#` before it for its address; to reach its bytes, put a label there"));
    }

    let size = wanted_size(operand, flow);
    // A jump has only one size for its operand, or chooses by the number, so a var's prefix has nothing to choose.
    let is_stated = prefix != UNSTATED || (term.is_size_stated && flow == Flow::Next);
    let form = match mnemonic.forms(addressing).find(|form| form.size == size || (form.size > size && !is_stated)) {
        Some(form) if form.addressing != Addressing::Relative => form,
        _ => return Err(no_such_size(mnemonic, operand, narrowest, size)),
    };
    check_address(operand, form.size)?;
    let mut instruction = Instruction::new(form, term.value, author);
    if term.is_place() {
        match pointer_size(addressing, form) {
            Some(pointer) => check_pointer(mnemonic, operand, pointer)?,
            None => instruction.datum = term.datum,
        }
    }
    Ok(instruction)
}

/// The size of address that an operand asks for.
fn wanted_size(Operand { addressing, term, prefix, .. }: Operand, flow: Flow) -> u8 {
    if prefix != UNSTATED {
        return prefix;
    }
    if addressing.is_stack() {
        return BYTE;
    }
    let number = term.value.number();
    // A jump goes by its target's number, unless only the linker knows that and the var states a size.
    let keeps_size = flow == Flow::Next || (term.is_size_stated && number.is_none());
    if keeps_size && term.address_size != UNSTATED { term.address_size } else { number.map_or(ABSOLUTE, address_size) }
}

/// The bytes of the pointer that an operand goes through. `jml (m)` is written with parentheses, and reads three.
fn pointer_size(written: Addressing, form: Form) -> Option<u8> {
    match written {
        Addressing::Indirect | Addressing::IndirectX | Addressing::IndirectY if form.addressing != Addressing::Long => {
            Some(WORD)
        }
        Addressing::Indirect | Addressing::Long | Addressing::LongY => Some(FAR),
        _ => None,
    }
}

fn check_address(operand: Operand, size: u8) -> Fallible {
    let Some(address) = operand.term.value.number() else { return Ok(()) };
    let bits = 8 * size;
    if (0..1 << bits).contains(&address) {
        return Ok(());
    }
    let help = if operand.addressing.is_stack() {
        STACK_RANGE
    } else if (0..MEMORY_BYTES as i32).contains(&address) {
        "a sum keeps the address size of its name: write `abs` or `far` before the operand"
    } else {
        "an address runs from 0 to $FFFFFF"
    };
    Err(error(operand.node.span(), format!("{} does not fit in an address of {bits} bits", hex(address))).help(help))
}

/// Checks that a var is declared as large as the pointer that is read from it.
fn check_pointer(mnemonic: Mnemonic, operand: Operand, pointer: u8) -> Fallible {
    let datum = operand.term.datum;
    let pushes_low_word = mnemonic.0 == *b"pei" && datum == FAR;
    if datum == UNSTATED || datum == pointer || pushes_low_word {
        return Ok(());
    }
    let has = DATUM_SIZES[usize::from(datum)];
    let wants = DATUM_SIZES[usize::from(pointer)];
    let message = format!("this mode reads a `:{wants}` pointer, but the var is `:{has}`");
    Err(violation("K816-E0172", operand.node.span(), message)
        .help(format!("`( )` reads two bytes and `[ ]` three; to override the var, write `:{wants}` after its name")))
}

fn no_such_size(
    mnemonic: Mnemonic,
    Operand { node, addressing, .. }: Operand,
    narrowest: Form,
    size: u8,
) -> Box<Diagnostic> {
    let help = if narrowest.addressing == Addressing::Relative {
        "a branch takes no prefix".to_owned()
    } else if addressing.is_stack() {
        STACK_RANGE.to_owned()
    } else if narrowest.size == DIRECT && !addressing.is_plain() {
        "a pointer must be in the direct page: declare it `var dp`, or pin it below $100".to_owned()
    } else {
        let sizes =
            alternatives(mnemonic.forms(addressing).map(|form| format!("`{}`", PREFIXES[usize::from(form.size)])));
        format!("it takes {sizes} here; write that before the operand if the address is reached that way")
    };
    error(node.span(), format!("`{}` has no `{}` form", spell(mnemonic, addressing), PREFIXES[usize::from(size)]))
        .help(help)
}

fn spell(mnemonic: Mnemonic, addressing: Addressing) -> String {
    let (before, after) = addressing.affixes();
    match addressing {
        Addressing::Implied => mnemonic.to_string(),
        Addressing::Move => format!("{mnemonic} from,to"),
        Addressing::Immediate | Addressing::Stack | Addressing::StackY => format!("{mnemonic} {before}n{after}"),
        _ => format!("{mnemonic} {before}m{after}"),
    }
}

#[cold]
pub fn no_such_mode(mnemonic: Mnemonic, operand: Operand) -> Box<Diagnostic> {
    let mut spellings: Vec<_> =
        mnemonic.addressings().map(|addressing| format!("`{}`", spell(mnemonic, addressing))).collect();
    spellings.sort_by(|one, other| one.len().cmp(&other.len()).then(one.cmp(other)));
    spellings.dedup();
    error(operand.node.span(), format!("there is no `{}`", spell(mnemonic, operand.addressing)))
        .help(format!("the 65816 has {}", alternatives(spellings)))
}
