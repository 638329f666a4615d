//! What the objects' `.ARM.attributes` say about their core, and about the conventions that they must share.

mod tags;

use hashbrown::HashSet;
use wes_core::{SectionKind, error};
use wes_link::image::uf2;
use wes_link::linker::{ObjectId, Program, SectionRef};

use self::tags::arch::*;
use self::tags::*;
use crate::Mismatch;
use crate::object::SHT_ARM_ATTRIBUTES;

pub const SECTION_NAME: &str = ".ARM.attributes";

/// These have instructions that the later baseline lacks, and the reverse.
const V7_M: [u64; 2] = [V7, V7E_M];

// Values of `Tag_ABI_VFP_args`. Code with any other value works with both.
const IN_CORE_REGISTERS: u64 = 0;
const IN_VFP_REGISTERS: u64 = 1;

const EF_ARM_ABI_FLOAT_SOFT: u32 = 0x200;
const EF_ARM_ABI_FLOAT_HARD: u32 = 0x400;

/// A tag on which the objects of a program must agree.
struct Convention {
    tag: u64,
    subject: &'static str,
    /// The values that commit an object, and what each means. Any other value goes with all.
    values: &'static [(u64, &'static str)],
    /// A difference is an error. It is only a warning against 0, which an object also has if it says nothing.
    is_binding: bool,
    help: &'static str,
    /// What a command line calls it.
    mismatch: Mismatch,
}

const CONVENTIONS: [Convention; 5] = [
    Convention {
        tag: CPU_ARCH_PROFILE,
        subject: "the profile of the core",
        values: &[(b'M' as u64, "M"), (b'A' as u64, "A"), (b'R' as u64, "R"), (b'S' as u64, "A or R")],
        is_binding: false,
        help: "compile everything with the -mcpu of your Cortex-M",
        mismatch: Mismatch::Any,
    },
    Convention {
        tag: ABI_PCS_R9_USE,
        subject: "the use of r9",
        values: &[(0, "an ordinary register"), (1, "the static base"), (2, "the thread pointer")],
        is_binding: true,
        help: "compile everything with the same use of r9, or with -ffixed-r9",
        mismatch: Mismatch::Any,
    },
    Convention {
        tag: ABI_PCS_WCHAR_T,
        subject: "the size of wchar_t",
        values: &[(2, "2 bytes"), (4, "4 bytes")],
        is_binding: false,
        help: "if they share such values, compile both with or without -fshort-wchar",
        mismatch: Mismatch::WideCharacters,
    },
    Convention {
        tag: ABI_ENUM_SIZE,
        subject: "the size of enums",
        values: &[(1, "the smallest that fits"), (2, "32 bits")],
        is_binding: false,
        help: "if they share such values, compile both with -fshort-enums or -fno-short-enums",
        mismatch: Mismatch::Enums,
    },
    Convention {
        tag: ABI_FP_16BIT_FORMAT,
        subject: "the format of 16-bit floating point",
        values: &[(1, "IEEE 754"), (2, "Arm's alternative")],
        is_binding: true,
        help: "compile everything with one -mfp16-format",
        mismatch: Mismatch::Any,
    },
];

/// The attributes of a program's objects. Of several with the same, it has only the first.
pub struct Attributes {
    distinct: Vec<(SectionRef, Tags)>,
    /// The sections of all the objects.
    sections: Vec<SectionRef>,
}

impl Attributes {
    pub fn of(program: &Program) -> Attributes {
        let mut attributes = Attributes { distinct: Vec::new(), sections: Vec::new() };
        let mut seen = HashSet::new();
        for (object, linked) in program.objects.entries() {
            let name = linked.object.names.find(SECTION_NAME.as_bytes());
            let mut sections = linked.object.sections.entries();
            let Some((section, found)) =
                name.and_then(|name| sections.rfind(|(_, section)| section.header.name == name))
            else {
                continue;
            };
            let at = SectionRef { object, section };
            if !seen.contains(&found.bytes) {
                let Some(tags) = Tags::read(&found.bytes) else { continue };
                attributes.distinct.push((at, tags));
                seen.insert(&found.bytes);
            }
            attributes.sections.push(at);
        }
        attributes
    }

    /// Replaces the objects' sections by one that describes them all.
    pub fn merge(&self, program: &mut Program, linker_object: ObjectId) {
        let Some(mut merged) = self.tags().next().cloned() else { return };
        for tags in self.tags().skip(1) {
            merged.merge(tags);
        }
        for &at in &self.sections {
            program.section_mut(at).header.kind = SectionKind::Offsets;
        }
        let at = program.add_section(linker_object, SECTION_NAME.as_bytes(), SectionKind::Metadata, 0);
        program.set_section_type(at, SHT_ARM_ATTRIBUTES);
        let section = program.section_mut(at);
        section.bytes = merged.to_bytes();
        section.size = section.bytes.len() as u32;
    }

    fn tags(&self) -> impl Iterator<Item = &Tags> {
        self.distinct.iter().map(|(_, tags)| tags)
    }

    /// The architectures of the objects that name their core.
    fn architectures(&self) -> impl Iterator<Item = u64> {
        self.tags().filter(|tags| tags.is_core_known()).map(|tags| tags.get(CPU_ARCH))
    }

    /// A source that names no core may be for any.
    pub fn is_mainline(&self) -> bool {
        self.architectures().any(|architecture| MAINLINE.contains(&architecture))
    }

    pub fn has_wide_moves(&self) -> bool {
        self.is_mainline() || self.architectures().any(|architecture| architecture == V8_M_BASE)
    }

    pub fn may_have_trustzone(&self) -> bool {
        self.architectures().max().is_none_or(|architecture| architecture >= V8_M_BASE)
    }

    /// The float ABI, for `e_flags`.
    pub fn header_flags(&self) -> u32 {
        if self.tags().any(|tags| tags.get(ABI_VFP_ARGS) == IN_VFP_REGISTERS) {
            EF_ARM_ABI_FLOAT_HARD
        } else {
            EF_ARM_ABI_FLOAT_SOFT
        }
    }

    /// The uf2 family of the Raspberry Pi chip that has the program's core.
    pub fn pico(&self) -> Option<u32> {
        match self.architectures().max_by_key(|architecture| (MAINLINE.contains(architecture), *architecture))? {
            V8_M_MAIN => Some(uf2::RP2350),
            V6_M | V6S_M => Some(uf2::RP2040),
            _ => None,
        }
    }

    pub fn check(&self, program: &mut Program, tolerated: &[Mismatch]) {
        if tolerated.contains(&Mismatch::Any) {
            return;
        }
        self.check_cores(program);
        self.check_float_abi(program);
        for convention in CONVENTIONS.iter().filter(|convention| !tolerated.contains(&convention.mismatch)) {
            self.check_convention(program, convention);
        }
    }

    fn check_convention(&self, program: &mut Program, convention: &Convention) {
        // The first object with each value. 0 comes last, so that it cannot hide a conflict between two others.
        let mut sides = Vec::new();
        for &(value, meaning) in convention.values {
            if let Some((at, _)) = self.distinct.iter().find(|(_, tags)| tags.get(convention.tag) == value) {
                sides.push((value, meaning, program.objects[at.object].object.path.display()));
            }
        }
        sides.sort_by_key(|&(value, ..)| value == 0);
        let [(_, meaning, path), (other_value, other_meaning, other_path), ..] = &sides[..] else { return };
        let message = format!(
            "the objects disagree on {}: {meaning} in {path}, {other_meaning} in {other_path}",
            convention.subject
        );
        let clash = error(None, message).help(convention.help);
        let is_error = convention.is_binding && *other_value != 0;
        program.diagnostics.push(if is_error { clash } else { clash.warning() });
    }

    fn check_cores(&self, program: &mut Program) {
        let named = || self.distinct.iter().filter(|(_, tags)| tags.is_core_known());
        let baseline = named().find(|(_, tags)| tags.get(CPU_ARCH) == V8_M_BASE);
        let older = named().find(|(_, tags)| V7_M.contains(&tags.get(CPU_ARCH)));
        if let Some(((baseline, _), (older, _))) = baseline.zip(older) {
            let [baseline, older] = [baseline, older].map(|at| program.objects[at.object].object.path.display());
            let message =
                format!("{baseline} is for the ARMv8-M baseline and {older} for ARMv7-M, and neither core runs both");
            program.diagnostics.push(error(None, message).help("compile everything with one -mcpu").warning());
        }
        let small = self.distinct.iter().find(|(_, tags)| tags.is_core_known() && !self.is_mainline());
        let free =
            self.distinct.iter().find(|(_, tags)| !tags.is_core_known() && MAINLINE.contains(&tags.get(CPU_ARCH)));
        if let Some(((small, _), (free, _))) = small.zip(free) {
            let [small, free] = [small, free].map(|at| program.objects[at.object].object.path.display());
            let message = format!("{free} names no core, and has instructions that the core of {small} may lack");
            program.diagnostics.push(error(None, message).help("name the core with --mcpu").warning());
        }
    }

    fn check_float_abi(&self, program: &mut Program) {
        let hard = self
            .distinct
            .iter()
            .filter(|(_, tags)| tags.get(ABI_VFP_ARGS) == IN_VFP_REGISTERS)
            .min_by_key(|(_, tags)| tags.get(ABI_FP_NUMBER_MODEL) == 0);
        let soft = self
            .distinct
            .iter()
            .find(|(_, tags)| tags.get(ABI_VFP_ARGS) == IN_CORE_REGISTERS && tags.get(ABI_FP_NUMBER_MODEL) != 0);
        if let Some(((hard, tags), (soft, _))) = hard.zip(soft) {
            let [hard, soft] = [hard, soft].map(|at| program.objects[at.object].object.path.display());
            let clash = error(
                None,
                format!(
                    "the float ABIs differ: {hard} passes floating-point values in VFP registers, and {soft} does not"
                ),
            )
            .help("compile everything with one -mfloat-abi, and take the libraries that gcc names for those flags");
            // An object that declares no use of floating point may well have none.
            program.diagnostics.push(if tags.get(ABI_FP_NUMBER_MODEL) == 0 { clash.warning() } else { clash });
        }
    }
}
