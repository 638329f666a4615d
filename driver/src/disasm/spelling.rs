//! How each syntax writes what a disassembly needs.

use wes_core::{Notation, Shown};
use wes_syntax::ca65::PROCESSORS;

pub struct Spelling {
    pub syntax: &'static str,
    pub notation: Notation,
    pub comment: &'static str,
    /// What hexadecimal numbers start with. `None`: numbers are octal.
    pub hexadecimal: Option<&'static str>,
    /// The line that sets the address. `{}` stands for it, and `#` for the block's number. `None`: `--org` must say.
    pub origin: Option<&'static str>,
    /// That line only numbers the labels, so the image starts at its address only if `--org` says so too.
    pub needs_origin_option: bool,
    /// The line that selects a CPU, if the syntax has a name for it.
    pub select_cpu: fn(&str) -> Option<String>,
    /// The line that skips `{}` addresses. `None`: another origin does that.
    pub gap: Option<&'static str>,
    /// The line for `#` copies of the value `{}`. `None`: only zeros can be repeated, as a gap.
    pub fill: Option<&'static str>,
    /// The directive for two bytes, where data is best shown so.
    pub pairs: Option<&'static str>,
    /// What keeps an address in 16 and in 24 bits.
    pub widen: Option<[&'static str; 2]>,
    /// The current address, where a branch cannot go to a plain number.
    pub here: Option<&'static str>,
    /// What keeps a last odd byte from being padded.
    pub before_odd_end: &'static str,
}

const PLAIN: Notation = Notation { brackets: false, case_sensitive: false, looser_than_sum: &[] };

const MOS: Spelling = Spelling {
    syntax: "vasm",
    notation: PLAIN,
    comment: ";",
    hexadecimal: Some("$"),
    origin: Some("    .org {}"),
    needs_origin_option: false,
    select_cpu: |_| None,
    gap: None,
    fill: Some("    .ds #, {}"),
    pairs: None,
    widen: Some(["!", ">"]),
    here: None,
    before_odd_end: "",
};

static SPELLINGS: [Spelling; 5] = [
    MOS,
    Spelling {
        syntax: "ca65",
        needs_origin_option: true,
        select_cpu: |arch| {
            let (name, _) = PROCESSORS.into_iter().find(|(_, processor)| processor.arch() == arch)?;
            Some(format!("    .setcpu \"{name}\"\n"))
        },
        gap: Some("    .res {}"),
        fill: Some("    .res #, {}"),
        widen: Some(["a:", "f:"]),
        ..MOS
    },
    Spelling {
        syntax: "wes",
        notation: Notation { brackets: true, ..PLAIN },
        hexadecimal: Some("0x"),
        origin: Some(".section part#, {}"),
        fill: Some("    .fill #, {}"),
        widen: None,
        ..MOS
    },
    Spelling {
        syntax: "gas",
        comment: "@",
        hexadecimal: Some("0x"),
        origin: None,
        gap: Some("    .space {}"),
        fill: Some("    .space #, {}"),
        pairs: Some(".short "),
        widen: None,
        here: Some("."),
        before_odd_end: "    .data\n",
        ..MOS
    },
    Spelling {
        syntax: "v7",
        comment: "/",
        hexadecimal: None,
        gap: Some("    .=.+{}"),
        fill: None,
        pairs: Some(""),
        widen: None,
        here: Some("."),
        ..MOS
    },
];

pub fn of(syntax: &str) -> Option<&'static Spelling> {
    SPELLINGS.iter().find(|spelling| spelling.syntax == syntax)
}

impl Spelling {
    pub fn can_fill(&self, unit: &[u8]) -> bool {
        self.fill.is_some() || unit.iter().all(|&byte| byte == 0)
    }

    pub fn can_show(&self, part: &Shown) -> bool {
        !matches!(part, Shown::Widen(_)) || self.widen.is_some()
    }
}
