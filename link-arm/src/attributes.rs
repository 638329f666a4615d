//! What the objects' `.ARM.attributes` say about their core, and about the conventions that they must share.

use wes_core::{SectionKind, error};
use wes_link::image::uf2;
use wes_link::linker::{ObjectId, Program, SectionRef};

pub const SECTION_NAME: &str = ".ARM.attributes";

// The numbers of the tags, from the "Addenda to the ABI for the Arm Architecture".
const TAG_CPU_RAW_NAME: u64 = 4;
const TAG_CPU_NAME: u64 = 5;
const TAG_CPU_ARCH: u64 = 6;
const TAG_CPU_ARCH_PROFILE: u64 = 7;
const TAG_FP_ARCH: u64 = 10;
const TAG_ABI_PCS_R9_USE: u64 = 14;
const TAG_ABI_PCS_WCHAR_T: u64 = 18;
const TAG_ABI_FP_NUMBER_MODEL: u64 = 23;
const TAG_ABI_ENUM_SIZE: u64 = 26;
const TAG_ABI_VFP_ARGS: u64 = 28;
/// It has a number and a string. Above it, odd tags have strings and even ones numbers.
const TAG_COMPATIBILITY: u64 = 32;
const TAG_ABI_FP_16BIT_FORMAT: u64 = 38;

// Values of `Tag_CPU_arch`.
const V6T2: u64 = 8;
const V7: u64 = 10;
const V6_M: u64 = 11;
const V6S_M: u64 = 12;
const V7E_M: u64 = 13;
const V8_A: u64 = 14;
const V8_M_BASE: u64 = 16;
const V8_M_MAIN: u64 = 17;
const V8_1_M_MAIN: u64 = 21;
/// The architectures that have all of Thumb-2.
const MAINLINE: [u64; 6] = [V6T2, V7, V7E_M, V8_A, V8_M_MAIN, V8_1_M_MAIN];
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
}

const CONVENTIONS: [Convention; 5] = [
    Convention {
        tag: TAG_CPU_ARCH_PROFILE,
        subject: "the profile of the core",
        values: &[(b'M' as u64, "M"), (b'A' as u64, "A"), (b'R' as u64, "R"), (b'S' as u64, "A or R")],
        is_binding: false,
        help: "compile everything with the -mcpu of your Cortex-M",
    },
    Convention {
        tag: TAG_ABI_PCS_R9_USE,
        subject: "the use of r9",
        values: &[(0, "an ordinary register"), (1, "the static base"), (2, "the thread pointer")],
        is_binding: true,
        help: "compile everything with the same use of r9, or with -ffixed-r9",
    },
    Convention {
        tag: TAG_ABI_PCS_WCHAR_T,
        subject: "the size of wchar_t",
        values: &[(2, "2 bytes"), (4, "4 bytes")],
        is_binding: false,
        help: "if they share such values, compile both with or without -fshort-wchar",
    },
    Convention {
        tag: TAG_ABI_ENUM_SIZE,
        subject: "the size of enums",
        values: &[(1, "the smallest that fits"), (2, "32 bits")],
        is_binding: false,
        help: "if they share such values, compile both with -fshort-enums or -fno-short-enums",
    },
    Convention {
        tag: TAG_ABI_FP_16BIT_FORMAT,
        subject: "the format of 16-bit floating point",
        values: &[(1, "IEEE 754"), (2, "Arm's alternative")],
        is_binding: true,
        help: "compile everything with one -mfp16-format",
    },
];

/// The values of the tags that matter here.
#[derive(Clone, Copy, Default)]
struct Tags {
    is_core_named: bool,
    architecture: u64,
    fp_architecture: u64,
    /// 0 if the code has no floating point.
    number_model: u64,
    /// Where floating-point arguments go.
    arguments: u64,
    /// In the order of [`CONVENTIONS`].
    conventions: [u64; CONVENTIONS.len()],
}

/// Splits off an unsigned LEB128 number.
fn number(bytes: &mut &[u8]) -> Option<u64> {
    let digits = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80)?)?;
    Some(digits.iter().rev().fold(0, |value, &digit| value << 7 | u64::from(digit & 0x7f)))
}

/// Splits off a block whose length follows a heading of `skip` bytes, and counts that heading.
fn block<'a>(bytes: &mut &'a [u8], skip: usize) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(*bytes.get(skip..)?.first_chunk()?) as usize;
    bytes.split_off(..length)?.get(skip + 4..)
}

impl Tags {
    fn read(section: &[u8]) -> Option<Tags> {
        let mut vendors = section.strip_prefix(b"A")?;
        let mut tags = Tags::default();
        let mut subsections = std::iter::from_fn(|| block(&mut vendors, 0));
        let mut public = subsections.find_map(|vendor| vendor.strip_prefix(b"aeabi\0"))?;
        // The first block describes the whole file. Its heading is the one byte of `Tag_File`.
        let mut rest = block(&mut public, 1)?;
        while let Some(tag) = number(&mut rest) {
            let is_text = matches!(tag, TAG_CPU_RAW_NAME | TAG_CPU_NAME) || tag > TAG_COMPATIBILITY && tag % 2 == 1;
            let value = if is_text { 0 } else { number(&mut rest)? };
            if is_text || tag == TAG_COMPATIBILITY {
                rest.split_off(..=rest.iter().position(|&byte| byte == 0)?)?;
            }
            match tag {
                TAG_CPU_NAME => tags.is_core_named = true,
                TAG_CPU_ARCH => tags.architecture = value,
                TAG_FP_ARCH => tags.fp_architecture = value,
                TAG_ABI_FP_NUMBER_MODEL => tags.number_model = value,
                TAG_ABI_VFP_ARGS => tags.arguments = value,
                _ => {
                    if let Some(index) = CONVENTIONS.iter().position(|convention| convention.tag == tag) {
                        tags.conventions[index] = value;
                    }
                }
            }
        }
        Some(tags)
    }

    /// The higher, the better it describes a program that it is part of.
    fn rank(&self) -> impl Ord + use<> {
        (
            self.arguments == IN_VFP_REGISTERS,
            self.is_core_named,
            MAINLINE.contains(&self.architecture),
            self.architecture,
            self.fp_architecture,
        )
    }
}

/// The attributes of every object that has some.
pub struct Attributes(Vec<(SectionRef, Tags)>);

impl Attributes {
    pub fn of(program: &Program) -> Attributes {
        let of_object = |object: ObjectId| {
            let contents = &program.objects[object].object;
            let name = contents.names.find(SECTION_NAME.as_bytes())?;
            let (section, found) = contents.sections.entries().rfind(|(_, section)| section.header.name == name)?;
            Some((SectionRef { object, section }, Tags::read(&found.bytes)?))
        };
        Attributes(program.objects.ids().filter_map(of_object).collect())
    }

    fn tags(&self) -> impl Iterator<Item = &Tags> {
        self.0.iter().map(|(_, tags)| tags)
    }

    /// A source that names no core may be for any.
    pub fn is_mainline(&self) -> bool {
        self.tags().any(|tags| tags.is_core_named && MAINLINE.contains(&tags.architecture))
    }

    pub fn has_wide_moves(&self) -> bool {
        self.is_mainline() || self.tags().any(|tags| tags.is_core_named && tags.architecture == V8_M_BASE)
    }

    /// The float ABI, for `e_flags`.
    pub fn header_flags(&self) -> u32 {
        if self.tags().any(|tags| tags.arguments == IN_VFP_REGISTERS) {
            EF_ARM_ABI_FLOAT_HARD
        } else {
            EF_ARM_ABI_FLOAT_SOFT
        }
    }

    /// The uf2 family of the Raspberry Pi chip that has the program's core.
    pub fn pico(&self) -> Option<u32> {
        match self.tags().filter(|tags| tags.is_core_named).max_by_key(|tags| tags.rank())?.architecture {
            V8_M_MAIN => Some(uf2::RP2350),
            V6_M | V6S_M => Some(uf2::RP2040),
            _ => None,
        }
    }

    pub fn check(&self, program: &mut Program) {
        self.check_cores(program);
        self.check_float_abi(program);
        for index in 0..CONVENTIONS.len() {
            self.check_convention(program, index);
        }
    }

    fn check_convention(&self, program: &mut Program, index: usize) {
        let convention = &CONVENTIONS[index];
        // The first object with each value. 0 comes last, so that it cannot hide a conflict between two others.
        let mut sides = Vec::new();
        for &(value, meaning) in convention.values {
            if let Some((at, _)) = self.0.iter().find(|(_, tags)| tags.conventions[index] == value) {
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
        let named = || self.0.iter().filter(|(_, tags)| tags.is_core_named);
        let baseline = named().find(|(_, tags)| tags.architecture == V8_M_BASE);
        let older = named().find(|(_, tags)| V7_M.contains(&tags.architecture));
        if let Some(((baseline, _), (older, _))) = baseline.zip(older) {
            let [baseline, older] = [baseline, older].map(|at| program.objects[at.object].object.path.display());
            let message =
                format!("{baseline} is for the ARMv8-M baseline and {older} for ARMv7-M, and neither core runs both");
            program.diagnostics.push(error(None, message).help("compile everything with one -mcpu").warning());
        }
        let small = self.0.iter().find(|(_, tags)| tags.is_core_named && !self.is_mainline());
        let free = self.0.iter().find(|(_, tags)| !tags.is_core_named && MAINLINE.contains(&tags.architecture));
        if let Some(((small, _), (free, _))) = small.zip(free) {
            let [small, free] = [small, free].map(|at| program.objects[at.object].object.path.display());
            let message = format!("{free} names no core, and has instructions that the core of {small} may lack");
            program.diagnostics.push(error(None, message).help("name the core with --mcpu").warning());
        }
    }

    fn check_float_abi(&self, program: &mut Program) {
        let hard = self
            .0
            .iter()
            .filter(|(_, tags)| tags.arguments == IN_VFP_REGISTERS)
            .min_by_key(|(_, tags)| tags.number_model == 0);
        let soft = self.0.iter().find(|(_, tags)| tags.arguments == IN_CORE_REGISTERS && tags.number_model != 0);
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
            program.diagnostics.push(if tags.number_model == 0 { clash.warning() } else { clash });
        }
    }
}

/// Empties all attribute sections but the one that describes the program best. Says whether a size has changed.
pub fn keep_one(program: &mut Program) -> bool {
    let Attributes(mut placed) = Attributes::of(program);
    placed
        .retain(|&(at, _)| program.addresses(at).is_some() && program.section(at).header.kind == SectionKind::Metadata);
    let best = placed.iter().rev().max_by_key(|(_, tags)| tags.rank()).map(|&(at, _)| at);
    for &(at, _) in placed.iter().filter(|&&(at, _)| Some(at) != best) {
        let section = program.section_mut(at);
        section.size = 0;
        section.relocations = Vec::new();
    }
    placed.len() > 1
}
