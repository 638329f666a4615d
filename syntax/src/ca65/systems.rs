//! The CPUs and the computers that ca65 knows by name.

use crate::shared::charmap::Charmap;

/// A CPU. Its number is its bit in the value of `.cpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    None,
    Nmos,
    Undocumented,
    Dtv,
    Sc02,
    C02,
    W65816,
    Sweet16,
    Huc6280,
    M740,
    C4510,
    Gs02,
    W65c02,
    Ce02,
}

use Processor::{C02, C4510, Ce02, Dtv, Gs02, Huc6280, M740, Nmos, Sc02, Sweet16, Undocumented, W65c02, W65816};

pub const PROCESSORS: [(&str, Processor); 14] = [
    ("NONE", Processor::None),
    ("6502", Nmos),
    ("6502X", Undocumented),
    ("6502DTV", Dtv),
    ("65SC02", Sc02),
    ("65C02", C02),
    ("65816", W65816),
    ("SWEET16", Sweet16),
    ("HUC6280", Huc6280),
    ("M740", M740),
    ("4510", C4510),
    ("45GS02", Gs02),
    ("W65C02", W65c02),
    ("65CE02", Ce02),
];

/// What `.cap` asks about, each with the CPUs that have it.
pub const CAPABILITIES: [(&str, &[Processor]); 6] = [
    ("CPU_HAS_BITIMM", &[Sc02, C02, W65816, Huc6280, W65c02]),
    ("CPU_HAS_BRA8", &[Sc02, C02, W65816, Huc6280, W65c02, M740, C4510, Gs02, Ce02]),
    ("CPU_HAS_INA", &[Sc02, C02, W65816, Huc6280, W65c02, M740, C4510, Gs02, Ce02]),
    ("CPU_HAS_PUSHXY", &[Sc02, C02, W65816, Huc6280, W65c02, C4510, Gs02, Ce02]),
    ("CPU_HAS_STZ", &[Sc02, C02, W65816, Huc6280, W65c02, Ce02]),
    ("CPU_HAS_ZPIND", &[Sc02, C02, W65816, Huc6280, W65c02]),
];

impl Processor {
    /// By ca65's name, in any case.
    pub fn named(name: &[u8]) -> Option<Processor> {
        PROCESSORS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name)).map(|&(_, cpu)| cpu)
    }

    /// The name that `-a` takes.
    pub fn arch(self) -> String {
        if self == W65c02 { "w65c02s".into() } else { PROCESSORS[self as usize].0.to_ascii_lowercase() }
    }

    /// The value of `.cpu`: its own bit, and those of the CPUs whose programs it runs.
    pub(super) fn instruction_sets(self) -> i64 {
        let others: &[Processor] = match self {
            Processor::None | Nmos | Sweet16 => &[],
            Undocumented | Dtv | Sc02 | M740 => &[Nmos],
            C02 | W65816 => &[Nmos, Sc02],
            Huc6280 | W65c02 => &[Nmos, Sc02, C02],
            Ce02 => &[Nmos, C02],
            C4510 => &[Nmos, C02, Ce02],
            Gs02 => &[Nmos, C02, Ce02, C4510],
        };
        let mut bits = 1 << self as u32;
        for &other in others {
            bits |= 1 << other as u32;
        }
        bits
    }

    /// Whether wes has no table for it. A source may select it, as long as it uses none of its instructions.
    pub(super) fn is_lacking(self) -> bool {
        matches!(self, Sweet16 | M740)
    }

    /// The names that cannot be symbols.
    pub(super) fn registers(self) -> &'static [&'static str] {
        match self {
            W65816 => &["a", "x", "y", "s"],
            Ce02 | C4510 => &["a", "x", "y", "s", "z", "sp"],
            Gs02 => &["a", "x", "y", "s", "z", "sp", "q"],
            _ => &["a", "x", "y"],
        }
    }

    /// Whether a mnemonic of the CPU's table is one that only other assemblers have. Sources may use it as a name.
    pub(super) fn is_foreign(self, mnemonic: &str) -> bool {
        const UNDOCUMENTED: [&str; 19] = [
            "aax", "ahx", "aso", "asr", "axa", "dcm", "ins", "isb", "kil", "lae", "lar", "lse", "say", "sbx", "shs",
            "sxa", "sya", "xaa", "xas",
        ];
        matches!(mnemonic, "bbr" | "bbs" | "rmb" | "smb")
            || (matches!(self, Undocumented | Dtv) && UNDOCUMENTED.contains(&mnemonic))
    }
}

/// A computer, as `-t` names it.
#[derive(Debug)]
pub struct System {
    pub name: &'static str,
    pub processor: Processor,
    /// Each is predefined as 1, between two pairs of underscores.
    pub(super) symbols: &'static [&'static str],
    pub(super) charmap: fn() -> Charmap,
}

const fn ascii(name: &'static str, processor: Processor, symbols: &'static [&'static str]) -> System {
    System { name, processor, symbols, charmap: Charmap::default }
}

const fn commodore(name: &'static str, processor: Processor, symbols: &'static [&'static str]) -> System {
    System { name, processor, symbols, charmap: Charmap::petscii }
}

pub static SYSTEMS: &[System] = &[
    System { charmap: Charmap::agat, ..ascii("agat", Nmos, &["AGAT"]) },
    ascii("apple2", Nmos, &["APPLE2"]),
    ascii("apple2enh", C02, &["APPLE2", "APPLE2ENH"]),
    System { charmap: Charmap::atascii, ..ascii("atari", Nmos, &["ATARI"]) },
    ascii("atari2600", Nmos, &["ATARI2600"]),
    System { charmap: Charmap::atascii, ..ascii("atari5200", Nmos, &["ATARI5200"]) },
    ascii("atari7800", Nmos, &["ATARI7800"]),
    System { charmap: Charmap::atascii, ..ascii("atarixl", Nmos, &["ATARI", "ATARIXL"]) },
    ascii("atmos", Nmos, &["ATMOS"]),
    ascii("bbc", Nmos, &["BBC"]),
    commodore("c128", Nmos, &["CBM", "C128"]),
    commodore("c16", Nmos, &["CBM", "C16"]),
    commodore("c64", Nmos, &["CBM", "C64"]),
    commodore("c65", C4510, &["CBM", "C65"]),
    commodore("cbm510", Nmos, &["CBM", "CBM510"]),
    commodore("cbm610", Nmos, &["CBM", "CBM610"]),
    ascii("creativision", Nmos, &["CREATIVISION"]),
    commodore("cx16", W65c02, &["CBM", "CX16"]),
    ascii("gamate", Nmos, &["GAMATE"]),
    ascii("geos", Nmos, &["GEOS", "GEOS_CBM"]),
    ascii("geos-apple", C02, &["GEOS", "GEOS_APPLE"]),
    ascii("geos-cbm", Nmos, &["GEOS", "GEOS_CBM"]),
    ascii("kim1", Nmos, &["KIM1"]),
    ascii("lunix", Nmos, &["LUNIX"]),
    ascii("lynx", Sc02, &["LYNX"]),
    commodore("mega65", Gs02, &["CBM", "MEGA65"]),
    ascii("nes", Nmos, &["NES"]),
    ascii("none", Nmos, &[]),
    System { charmap: Charmap::ohio_scientific, ..ascii("osic1p", Nmos, &["OSIC1P"]) },
    ascii("pce", Huc6280, &["PCE"]),
    commodore("pet", Nmos, &["CBM", "PET"]),
    commodore("plus4", Nmos, &["CBM", "C16", "PLUS4"]),
    ascii("rp6502", W65c02, &["RP6502"]),
    ascii("sim6502", Nmos, &["SIM6502"]),
    ascii("sim65c02", C02, &["SIM65C02"]),
    ascii("supervision", Sc02, &["SUPERVISION"]),
    ascii("sym1", Nmos, &["SYM1"]),
    ascii("telestrat", Nmos, &["TELESTRAT"]),
    commodore("vic20", Nmos, &["CBM", "VIC20"]),
];
