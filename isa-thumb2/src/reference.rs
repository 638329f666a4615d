//! How forms are written: for messages, for the decoder and for `wes isa show`.

use crate::data::{ENTRIES, text};
use crate::mismatch::{REGISTERS, ranges, register_ranges};
use crate::mnemonic::ParsedMnemonic;
use crate::table::{Class, FEATURES, Form, FormOperand, MOST_OPERANDS, Source, Store, UNIFIED, class_at};

/// r0 to r7.
const LOW_REGISTERS: u32 = 0xff;

/// One operand of a form, or a bracket or `!`.
pub struct Part {
    /// The punctuation before the piece, or all of a part that has none.
    pub before: &'static str,
    pub piece: Option<&'static FormOperand>,
    /// It is the index in `d0[1]`.
    pub is_lane: bool,
}

impl Form {
    /// The class of each part.
    pub fn classes(&self) -> impl Iterator<Item = Class> + '_ {
        use Class::*;
        const ALL: [Class; 15] = [
            Core,
            Single,
            Double,
            Value,
            Literal,
            Shift,
            ShiftRegister,
            Word,
            List,
            SingleList,
            DoubleList,
            Option,
            Open,
            Close,
            Writeback,
        ];
        (0..MOST_OPERANDS).map_while(|position| Some(ALL[(class_at(self.shape, position) as usize).checked_sub(1)?]))
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> + '_ {
        let mut pieces = self.pieces().iter().filter(|piece| matches!(piece.source, Source::Operand(_)));
        let mut previous = None;
        let mut following = self.classes().skip(1);
        self.classes().map(move |class| {
            let previous = previous.replace(class);
            let next = following.next();
            let (before, has_piece) = match (previous, class) {
                (_, Class::Close) => ("]", false),
                (_, Class::Writeback) => ("!", false),
                (_, Class::Open) if previous.is_none() || next == Some(Class::Value) => ("[", false),
                (_, Class::Open) => (", [", false),
                (None | Some(Class::Open), _) => ("", true),
                _ => (", ", true),
            };
            let is_lane = (previous, class) == (Some(Class::Open), Class::Value);
            Part { before, piece: if has_piece { pieces.next() } else { None }, is_lane }
        })
    }

    /// Such as `add Rd, Rn, #i`.
    pub fn usage(&self) -> String {
        let mut usage = format!("{} ", text(ENTRIES[usize::from(self.mnemonic)].text));
        for part in self.parts() {
            usage += part.before;
            match part.piece {
                Some(piece) if part.is_lane => usage.push(piece.letter.into()),
                Some(piece) => usage += &piece.usage(),
                None => {}
            }
        }
        usage.trim_end().to_owned()
    }

    /// Its halfwords, each from the highest bit down, with an operand's letter for each of its bits.
    fn encoding(&self) -> String {
        let symbol = |bit: u8| {
            let holds =
                |piece: &&FormOperand| piece.placings().iter().any(|at| (at.to..at.to + at.width).contains(&bit));
            match self.pieces().iter().find(holds) {
                Some(piece) => char::from(piece.letter),
                None if self.mask >> bit & 1 == 0 => 'c',
                None => char::from(b'0' + (self.bits >> bit & 1) as u8),
            }
        };
        let halfword = |start: u8| (start..start + 16).rev().map(symbol).collect::<String>();
        (0..self.size / 2).map(|index| halfword(16 * index)).collect::<Vec<_>>().join(" ")
    }

    /// What it needs of the core and its place, and what its operands can be.
    fn limits(&self) -> String {
        let named = |set: u16, prefix: &'static str| {
            let names = FEATURES.split(' ').enumerate().filter(move |(bit, _)| set >> bit & 1 != 0);
            names.map(move |(_, name)| format!("{prefix}{}", name.replace("quiet", "it")))
        };
        let mut limits: Vec<String> = named(self.needs & !UNIFIED, "").chain(named(self.unless, "not ")).collect();
        for limit in self.parts().filter_map(|part| part.piece?.limit()) {
            if !limits.contains(&limit) {
                limits.push(limit);
            }
        }
        limits.join("; ")
    }
}

impl FormOperand {
    fn usage(&self) -> String {
        let kind = self.kind();
        let letter = char::from(self.letter);
        match kind.class {
            Class::Core if kind.allow.is_power_of_two() => REGISTERS[kind.allow.trailing_zeros() as usize].into(),
            Class::Core => format!("R{letter}"),
            Class::Single => format!("S{letter}"),
            Class::Double => format!("D{letter}"),
            Class::Literal => "=value".into(),
            Class::Shift => format!("shift #{letter}"),
            Class::ShiftRegister => format!("shift R{letter}"),
            Class::Word => "name".into(),
            Class::List => "{registers}".into(),
            Class::SingleList => "{Sn-Sm}".into(),
            Class::DoubleList => "{Dn-Dm}".into(),
            Class::Option => format!("{{{letter}}}"),
            _ if kind.target.is_some() => "label".into(),
            _ if kind.min == kind.max => format!("#{}", kind.min),
            _ => format!("#{letter}"),
        }
    }

    fn limit(&self) -> Option<String> {
        let kind = self.kind();
        let limit = match (kind.class, kind.store) {
            (Class::Core | Class::List, _) if kind.allow == LOW_REGISTERS || kind.class == Class::List => {
                register_ranges(kind.class, kind.allow).join(" ")
            }
            (_, Store::Modified) => "a modified immediate".into(),
            (_, Store::ModifiedNegated) => "a modified immediate, negated".into(),
            (_, Store::ModifiedInverted) => "a modified immediate, inverted".into(),
            (Class::Value | Class::Shift | Class::Literal, _) if kind.min < kind.max && kind.max < i32::MAX => {
                ranges(&[kind])
            }
            _ => return None,
        };
        Some(format!("{}: {limit}", char::from(self.letter)))
    }
}

/// The usage, encoding and limits of each form of a mnemonic, or of all. A mnemonic includes its data types.
pub fn reference(mnemonic: Option<&str>) -> Vec<Vec<String>> {
    let mnemonic = mnemonic
        .map(|name| ParsedMnemonic::parse(name.as_bytes()).map_or(name, |spelling| text(spelling.entry().text)));
    let is_wanted = |name: &str| mnemonic.is_none_or(|wanted| name == wanted || name.split('.').next() == Some(wanted));
    let forms = ENTRIES.iter().filter(|entry| is_wanted(text(entry.text))).flat_map(|entry| entry.forms());
    forms.filter(|form| !form.is_refused).map(|form| vec![form.usage(), form.encoding(), form.limits()]).collect()
}
