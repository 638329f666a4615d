//! From words back to an instruction, in the notation of Unix's assembler.

use crate::class::{ACCUMULATORS, Class, REGISTERS};
use crate::fields::{BACK, BRANCH};
use crate::operand::{AUTODECREMENT, AUTOINCREMENT, DEFERRED, INDEX, PC};
use crate::table;

/// An instruction that assembles back to the words that it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub text: String,
    /// In bytes.
    pub size: usize,
    /// Where it branches, jumps or calls to, if that is a fixed address.
    pub target: Option<u16>,
}

/// The words of one instruction while they are read.
struct Words<'a> {
    bytes: &'a [u8],
    address: u16,
    size: usize,
    /// The address that the last operand names.
    named: Option<u16>,
}

/// Decodes the instruction at the start of `bytes`, which lie at `address`.
pub fn decode(bytes: &[u8], address: u16) -> Option<Decoded> {
    let mut words = Words { bytes, address, size: 0, named: None };
    let word = words.next().filter(|_| address.is_multiple_of(2))?;
    let row = table().forms.iter().find(|row| !row.is_alias && u128::from(word) & row.mask == row.bits)?;
    let (name, class) = (table().mnemonic_name(row.mnemonic as usize), Class::of_row(row));
    let registers: &[&str] = if table().text(row.mode).starts_with("float") { &ACCUMULATORS } else { &REGISTERS };
    let (register, accumulator) = (REGISTERS[usize::from(word >> 6 & 7)], ACCUMULATORS[usize::from(word >> 6 & 3)]);
    let operands = match class {
        Class::Implied => return Some(Decoded { text: name.into(), size: 2, target: None }),
        Class::Single => words.general(word, registers)?,
        Class::Double => format!("{},{}", words.general(word >> 6, registers)?, words.general(word, registers)?),
        Class::Register => REGISTERS[usize::from(word & 7)].into(),
        Class::Number => format!("{:o}", word & !(row.mask as u16)),
        Class::FromRegister => format!("{register},{}", words.general(word, registers)?),
        Class::ToRegister => format!("{},{register}", words.general(word, registers)?),
        Class::FromAccumulator => format!("{accumulator},{}", words.general(word, registers)?),
        // Written out, a load from fr0 to fr3 would assemble as a store.
        Class::ToAccumulator if name == "movf" && word & 0o77 < 4 => return None,
        Class::ToAccumulator | Class::FloatMove => format!("{},{accumulator}", words.general(word, registers)?),
        Class::Branch | Class::Jump | Class::JumpIf => words.branch((BRANCH.read)(bytes)),
        Class::Loop => format!("{register},{}", words.branch((BACK.read)(bytes))),
    };
    let transfers = matches!(class, Class::Branch | Class::Loop) || matches!(name, "jmp" | "jsr");
    Some(Decoded { text: format!("{name} {operands}"), size: words.size, target: words.named.filter(|_| transfers) })
}

impl Words<'_> {
    fn next(&mut self) -> Option<u16> {
        let word = u16::from_le_bytes(*self.bytes.get(self.size..)?.first_chunk()?);
        self.size += 2;
        Some(word)
    }

    /// `distance` counts from the next word.
    fn branch(&mut self, distance: i64) -> String {
        let distance = distance + 2;
        self.named = Some(self.address.wrapping_add(distance as u16));
        format!(".{}{:o}", if distance < 0 { '-' } else { '+' }, distance.abs())
    }

    /// The operand in the low six bits. `direct` names the registers of mode 0.
    fn general(&mut self, bits: u16, direct: &[&str]) -> Option<String> {
        let (number, is_deferred) = (bits & 7, bits & DEFERRED != 0);
        let (register, star) = (REGISTERS[usize::from(number)], if is_deferred { "*" } else { "" });
        Some(match (bits & INDEX, number) {
            (AUTOINCREMENT, PC) => {
                let value = self.next()?;
                self.named = is_deferred.then_some(value);
                format!("{star}${value:o}")
            }
            (INDEX, PC) => {
                let address = self.next()?.wrapping_add(self.address).wrapping_add(self.size as u16);
                self.named = (!is_deferred).then_some(address);
                format!("{star}{address:o}")
            }
            (AUTOINCREMENT, _) => format!("{star}({register})+"),
            (AUTODECREMENT, _) => format!("{star}-({register})"),
            (INDEX, _) => format!("{star}{:o}({register})", self.next()?),
            _ if is_deferred => format!("({register})"),
            _ => direct.get(usize::from(number)).unwrap_or(&register).to_string(),
        })
    }
}
