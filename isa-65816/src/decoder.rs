//! The decoder, which adds register widths and banks to what the table says.

use wes_core::{Decoded, Decoder, Notation, Shown};
use wes_isa_defs::TableDecoder;

use crate::banks::BANK_BITS;
use crate::table;

/// A decoder that follows the register widths through `rep` and `sep`, in the order of addresses.
pub fn decoder() -> Box<dyn Decoder> {
    Box::new(WithinBanks(Box::new(TableDecoder::new(table(), Some(follow_widths)))))
}

/// Leaves a branch that wraps around its bank as data, because ca65 refuses its true target.
struct WithinBanks(Box<dyn Decoder>);

impl Decoder for WithinBanks {
    fn decode(&mut self, bytes: &[u8], address: i64, notation: Notation, out: &mut Decoded) -> Option<usize> {
        let size = self.0.decode(bytes, address, notation, out)?;
        let leaves_bank = |part: &Shown| matches!(part, Shown::Target(target) if (target ^ address) & BANK_BITS != 0);
        if out.parts.iter().any(leaves_bank) { None } else { Some(size) }
    }

    fn alignment(&self) -> usize {
        self.0.alignment()
    }
}

fn follow_widths(bytes: &[u8], flags: &mut u32, directives: &mut Vec<&'static str>) {
    let &[opcode, status] = bytes else { return };
    let is = |name: &[u8]| {
        let mut forms =
            table().find_mnemonic(name).into_iter().flat_map(|mnemonic| table().spellings_of(mnemonic, false));
        forms.any(|(_, spelling)| table().form(spelling).bits == opcode.into())
    };
    let widens = is(b"rep");
    for (bit, flag, names) in [(0x20, table().flag("m16"), ["a8", "a16"]), (0x10, table().flag("x16"), ["i8", "i16"])] {
        if status & bit != 0 && (*flags & flag != 0) != widens && (widens || is(b"sep")) {
            *flags ^= flag;
            directives.push(names[usize::from(widens)]);
        }
    }
}
