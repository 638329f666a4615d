//! The cores, architectures, extensions and floating-point units, by GNU's names.

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Fallible, error};

use crate::table::*;

const V7M: Features = BASE | MAIN | HINTS;
const FPV2: Features = FP | FP_REGISTERS;
const FPV3: Features = FPV2 | FP3;
const FPV4: Features = FPV3 | FP4 | HALVES;
const FPV5: Features = FPV4 | FP5;
/// All that the choice of a unit decides.
const ANY_FP: Features = FPV5 | DP;
const HELIUM: Features = MVE | DSP;
const HELIUM_FP: Features = HELIUM | MVE_FP | FPV5 | FP16;

/// The bits of [`Features`] that are a core's, and not the assembler's state.
pub const OF_CORE: Features = V7M | V8 | V8_1 | DSP | ANY_FP | HELIUM_FP | PACBTI;

/// The values of `Tag_CPU_arch`.
pub mod arch {
    pub const V4T: u8 = 2;
    pub const V6T2: u8 = 8;
    pub const V7: u8 = 10;
    pub const V6_M: u8 = 11;
    pub const V6S_M: u8 = 12;
    pub const V7E_M: u8 = 13;
    pub const V8_BASE: u8 = 16;
    pub const V8_MAIN: u8 = 17;
    pub const V8_1_MAIN: u8 = 21;
}

#[derive(Clone, Copy, Debug)]
pub struct Architecture {
    pub name: &'static str,
    features: Features,
    /// Its `Tag_CPU_arch`.
    pub tag: u8,
    /// What `+name` adds.
    extensions: &'static [(&'static str, Features)],
}

const fn architecture(name: &'static str, features: Features, tag: u8) -> Architecture {
    Architecture { name, features, tag, extensions: &[] }
}

const V6S_M: Architecture = Architecture { extensions: &[("os", 0)], ..architecture("armv6s-m", 0, arch::V6S_M) };
const V7_M: Architecture = architecture("armv7-m", V7M, arch::V7);
const V7E_M: Architecture = Architecture {
    extensions: &[("fp", FPV4), ("fpv5", FPV5), ("fp.dp", ANY_FP), ("vfpv4-sp-d16", FPV4), ("fpv5-d16", ANY_FP)],
    ..architecture("armv7e-m", V7M | DSP, arch::V7E_M)
};
const V8_BASE: Architecture = architecture("armv8-m.base", BASE | V8, arch::V8_BASE);
const V8_MAIN: Architecture = Architecture {
    extensions: &[("dsp", DSP), ("fp", FPV5), ("fp.dp", ANY_FP)],
    ..architecture("armv8-m.main", V7M | V8, arch::V8_MAIN)
};
const V8_1_MAIN: Architecture = Architecture {
    extensions: &[
        ("dsp", DSP),
        ("fp", FPV5 | FP16),
        ("fp.dp", ANY_FP | FP16),
        ("mve", HELIUM),
        ("mve.fp", HELIUM_FP),
        ("pacbti", PACBTI),
    ],
    ..architecture("armv8.1-m.main", V7M | V8 | V8_1, arch::V8_1_MAIN)
};

/// From the least capable up, then the spellings that are never recommended.
const ARCHITECTURES: [Architecture; 12] = [
    V6S_M,
    V7_M,
    V7E_M,
    V8_BASE,
    V8_MAIN,
    V8_1_MAIN,
    Architecture { name: "armv6-m", tag: arch::V6_M, ..V6S_M },
    Architecture { name: "armv7m", ..V7_M },
    Architecture { name: "armv7em", ..V7E_M },
    Architecture { extensions: &[("fp", FPV3 | DP)], ..architecture("armv7", V7M, arch::V7) },
    // Libraries for Cortex-M name these, so that their Thumb code suits older cores too.
    architecture("armv4t", 0, arch::V4T),
    architecture("armv6t2", V7M | DSP, arch::V6T2),
];

/// How many of [`ARCHITECTURES`] a message offers.
const RECOMMENDED_ARCHITECTURES: usize = 7;

#[derive(Clone, Copy, Debug)]
struct Core {
    name: &'static str,
    /// Its `Tag_CPU_name`.
    title: &'static str,
    architecture: Architecture,
    /// What it has besides its architecture's features.
    extensions: Features,
}

const fn core(name: &'static str, title: &'static str, architecture: Architecture) -> Core {
    Core { name, title, architecture, extensions: 0 }
}

const CORES: [Core; 12] = [
    core("cortex-m0", "Cortex-M0", V6S_M),
    core("cortex-m0plus", "Cortex-M0+", V6S_M),
    core("cortex-m1", "Cortex-M1", V6S_M),
    core("cortex-m3", "Cortex-M3", V7_M),
    core("cortex-m4", "Cortex-M4", V7E_M),
    core("cortex-m7", "Cortex-M7", V7E_M),
    core("cortex-m23", "Cortex-M23", V8_BASE),
    Core { extensions: DSP, ..core("cortex-m33", "Cortex-M33", V8_MAIN) },
    Core { extensions: DSP, ..core("cortex-m35p", "Cortex-M35P", V8_MAIN) },
    // For these, gcc and LLVM assume every option of the core unless one is taken away, as by `+nofp`.
    Core { extensions: HELIUM_FP | DP | PACBTI, ..core("cortex-m52", "Cortex-M52", V8_1_MAIN) },
    Core { extensions: HELIUM_FP | DP, ..core("cortex-m55", "Cortex-M55", V8_1_MAIN) },
    Core { extensions: HELIUM_FP | DP | PACBTI, ..core("cortex-m85", "Cortex-M85", V8_1_MAIN) },
];

/// A floating-point unit of Cortex-M.
struct FloatUnit {
    name: &'static str,
    features: Features,
    /// The cores that may have it.
    cores: &'static str,
}

const UNITS: [FloatUnit; 3] = [
    FloatUnit { name: "fpv4-sp-d16", features: FPV4, cores: "cortex-m4" },
    FloatUnit { name: "fpv5-sp-d16", features: FPV5, cores: "cortex-m7 or cortex-m33" },
    FloatUnit { name: "fpv5-d16", features: ANY_FP, cores: "cortex-m7" },
];
const NO_UNIT: &str = "softvfp";

/// What GNU as knows of a unit that no Cortex-M has. Its instructions beyond theirs stay refused.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Foreign {
    /// Its `Tag_FP_arch`, where that does not follow from its features.
    pub architecture: Option<u8>,
    /// Its `Tag_Advanced_SIMD_arch`.
    pub neon: u8,
    /// `.double` stores the high word first.
    pub swaps_words: bool,
}

const fn foreign(architecture: u8, neon: u8) -> Foreign {
    Foreign { architecture: Some(architecture), neon, swaps_words: false }
}

const PLAIN: Foreign = Foreign { architecture: None, neon: 0, swaps_words: false };

/// Further names that a source may give, with blanks between those that mean the same.
const OTHER_UNITS: [(&str, Features, Foreign); 20] = [
    (NO_UNIT, 0, PLAIN),
    ("softfpa", 0, PLAIN),
    ("fpa fpa10 fpa11 fpe fpe2 fpe3 arm7500fe maverick", 0, Foreign { swaps_words: true, ..PLAIN }),
    ("vfpxd", FPV2, foreign(1, 0)),
    ("vfp10-r0 arm1020t", FPV2 | DP, foreign(1, 0)),
    ("vfp softvfp+vfp vfpv2 vfp9 vfp10 arm1020e arm1136jfs arm1136jf-s", FPV2 | DP, PLAIN),
    ("vfpv3xd", FPV3, PLAIN),
    ("vfpv3xd-fp16", FPV3 | HALVES, PLAIN),
    ("vfpv3-d16", FPV3 | DP, PLAIN),
    ("vfpv3-d16-fp16", FPV3 | DP | HALVES, PLAIN),
    ("vfpv3 vfp3", FPV3 | DP, foreign(3, 0)),
    ("vfpv3-fp16", FPV3 | DP | HALVES, foreign(3, 0)),
    ("neon neon-vfpv3", FPV3 | DP, foreign(3, 1)),
    ("neon-fp16", FPV3 | DP | HALVES, foreign(3, 1)),
    ("vfpv4-d16", FPV4 | DP, PLAIN),
    ("vfpv4", FPV4 | DP, foreign(5, 0)),
    ("neon-vfpv4", FPV4 | DP, foreign(5, 2)),
    ("fp-armv8", ANY_FP, foreign(7, 0)),
    ("neon-fp-armv8 crypto-neon-fp-armv8", ANY_FP, foreign(7, 3)),
    ("neon-fp-armv8.1 crypto-neon-fp-armv8.1", ANY_FP, foreign(7, 4)),
];

/// What the options and directives have chosen. The default takes every instruction but those of floating point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    architecture: Option<Architecture>,
    core: Option<Core>,
    extensions: Features,
    unit: Features,
    pub(crate) foreign: Foreign,
}

fn unknown<P: Clone>(what: &str, name: &str, known: Vec<&str>, place: Option<P>) -> Box<wes_core::Diagnostic<P>> {
    let shown = brief(name.as_bytes());
    let refusal = if name.starts_with("arm") || name.starts_with("cortex-a") || name.starts_with("cortex-r") {
        error(place, format!("`{shown}` is no {what} of the M profile, and wes does not assemble A32"))
    } else {
        error(place, format!("there is no {what} `{shown}` here")).suggest(nearest(name.as_bytes(), &known))
    };
    if known.is_empty() {
        refusal.help("leave it out")
    } else {
        refusal.help(format!("choose {}", alternatives(known)))
    }
}

impl Selection {
    /// Takes a name such as `cortex-m33+nodsp`.
    pub fn set_core<P: Clone>(&mut self, text: &str, place: Option<P>) -> Fallible<(), P> {
        let mut parts = text.split('+');
        let name = parts.next().unwrap_or_default().trim_end_matches(".small-multiply");
        let Some(&core) = CORES.iter().find(|core| core.name == name) else {
            return Err(unknown("core", name, CORES.map(|core| core.name).into(), place));
        };
        self.architecture = Some(core.architecture);
        self.core = Some(core);
        self.extensions = core.extensions;
        parts.try_for_each(|extension| self.extend(extension, place.clone()))
    }

    /// Takes a name such as `armv8-m.main+dsp+fp`.
    pub fn set_architecture<P: Clone>(&mut self, text: &str, place: Option<P>) -> Fallible<(), P> {
        let mut parts = text.split('+');
        let name = parts.next().unwrap_or_default();
        let known = || ARCHITECTURES[..RECOMMENDED_ARCHITECTURES].iter().map(|known| known.name).collect();
        let found = ARCHITECTURES.iter().find(|known| known.name == name);
        let architecture = Some(*found.ok_or_else(|| unknown("architecture", name, known(), place.clone()))?);
        *self = Selection { architecture, core: None, extensions: 0, ..*self };
        parts.try_for_each(|extension| self.extend(extension, place.clone()))
    }

    /// Adds an extension, or with `no` before its name takes it away.
    pub fn extend<P: Clone>(&mut self, name: &str, place: Option<P>) -> Fallible<(), P> {
        // A custom datapath only adds instructions, which are refused by name.
        if name.strip_prefix("cdecp").is_some_and(|number| matches!(number.as_bytes(), [b'0'..=b'7'])) {
            return Ok(());
        }
        let known = self.architecture.unwrap_or(V8_1_MAIN).extensions;
        let find = |name: &str| known.iter().find(|known| known.0 == name).map(|known| known.1);
        match (find(name), name.strip_prefix("no").and_then(find)) {
            (Some(features), _) => self.extensions |= features,
            (_, Some(features)) => {
                let removed = match name {
                    "nofp" => ANY_FP | FP16 | MVE_FP,
                    "nodsp" => HELIUM | MVE_FP,
                    "nomve" => MVE | MVE_FP,
                    "nomve.fp" => MVE_FP,
                    "nofp.dp" => DP,
                    _ => features,
                };
                self.extensions &= !removed;
                self.unit &= !removed;
            }
            _ => return Err(unknown("extension", name, known.iter().map(|known| known.0).collect(), place)),
        }
        Ok(())
    }

    pub fn set_unit<P: Clone>(&mut self, name: &str, place: Option<P>) -> Fallible<(), P> {
        let mut all = UNITS.iter().map(|unit| (unit.name, unit.features, PLAIN)).chain(OTHER_UNITS);
        let Some((_, features, foreign)) = all.find(|(names, ..)| names.split(' ').any(|known| known == name)) else {
            let offered = UNITS.iter().map(|unit| unit.name).chain([NO_UNIT]).collect();
            return Err(unknown("floating-point unit", name, offered, place));
        };
        self.unit = features;
        self.foreign = foreign;
        self.extensions &= !ANY_FP;
        Ok(())
    }

    /// The architecture to record in the object instead of the chosen one.
    pub(crate) fn recording(self, other: Selection) -> Selection {
        Selection { architecture: other.architecture.or(self.architecture), ..self }
    }

    pub(crate) fn has_architecture(&self) -> bool {
        self.architecture.is_some()
    }

    pub(crate) fn features(&self) -> Features {
        let of_architecture = self.architecture.map_or(BASE | MAIN | V8 | V8_1 | DSP, |chosen| chosen.features);
        let mut features = of_architecture | self.extensions | self.unit;
        if features & MVE != 0 {
            features |= FP_REGISTERS;
        }
        if features & FP == 0 {
            features &= !FP16;
        }
        features
    }

    /// The chosen architecture, or else the least that has the features that were used.
    pub(crate) fn architecture(&self, used: Features) -> Architecture {
        let used = used & (BASE | MAIN | V8 | V8_1 | DSP);
        let least = || ARCHITECTURES.into_iter().find(|known| known.features & used == used);
        self.architecture.or_else(least).unwrap_or(if used & V8_1 == 0 { V8_MAIN } else { V8_1_MAIN })
    }

    /// Its `Tag_CPU_name`, if anything was chosen.
    pub(crate) fn title(&self) -> Option<String> {
        let of_architecture = || Some(self.architecture?.name.trim_start_matches("armv").to_uppercase());
        self.core.map(|core| core.title.to_owned()).or_else(of_architecture)
    }

    pub(crate) fn name(&self) -> &'static str {
        self.core.map(|core| core.name).or(self.architecture.map(|chosen| chosen.name)).unwrap_or("the chosen core")
    }

    /// Says what lacks some of `needed`, and what has it. `suffices` may accept the features of further cores.
    pub(crate) fn explain_lack(&self, needed: Features, suffices: impl Fn(Features) -> bool) -> Lack {
        // The cores that have these have a unit too.
        let needs_newest = needed & (V8_1 | MVE | FP16 | PACBTI) & !self.features() != 0;
        if needs_newest || needed & ANY_FP & !self.features() == 0 {
            let wanted = needed & OF_CORE & !ANY_FP;
            let has_it = |features| features & wanted == wanted || suffices(features);
            let cores: Vec<_> = CORES
                .iter()
                .filter(|core| has_it(core.architecture.features | core.extensions))
                .map(|core| core.name)
                .collect();
            let advice = format!("it needs {}; {{}} or `.cpu` chooses the core", alternatives(cores));
            return Lack { subject: self.name(), advice, flag: "--mcpu" };
        }
        let units = UNITS.iter().filter(|unit| unit.features & needed & ANY_FP == needed & ANY_FP);
        let units = alternatives(units.map(|FloatUnit { name, cores, .. }| format!("{name} ({cores})")));
        let subject =
            if self.features() & FP == 0 { "a core with no floating-point unit" } else { "this floating-point unit" };
        let advice = format!("it needs {units}; {{}} or `.fpu` chooses the unit, and the core alone implies none");
        Lack { subject, advice, flag: "--mfpu" }
    }
}

/// What lacks a feature, and how to choose something that has it.
pub(crate) struct Lack {
    pub subject: &'static str,
    /// With `{}` where the flag goes.
    pub advice: String,
    pub flag: &'static str,
}
