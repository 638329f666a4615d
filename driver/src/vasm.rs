//! vasm's names for things that belong to CPUs.

use wes_core::Syntax;
use wes_syntax::vasm::Vasm;

use crate::Options;

const SYNONYMS: &[(&str, &str)] = &[("bge", "bcs"), ("blt", "bcc"), ("cpa", "cmp")];

/// The names that vasm's `cpu` directive takes.
const CPU_NAMES: &[(&str, &str)] = &[
    ("6502", "6502"),
    ("6507", "6502"),
    ("6510", "6502"),
    ("illegal", "6502x"),
    ("6502i", "6502x"),
    ("65c02", "65sc02"),
    ("c02", "65sc02"),
    ("wdc02", "w65c02s"),
    ("wdc65c02", "w65c02s"),
    ("65816", "65816"),
    ("65802", "65816"),
    ("816", "65816"),
    ("802", "65816"),
];

pub fn syntax(options: &Options) -> Box<dyn Syntax> {
    Box::new(Vasm { synonyms: SYNONYMS, cpu_names: CPU_NAMES, ..options.vasm.clone() })
}
