//! The contents of `.ARM.attributes`: reading them, merging those of several objects, and writing the result.
//!
//! The numbers and the rules are those of the "Addenda to the ABI for the Arm Architecture".

use std::collections::BTreeMap;

use wes_elf::uleb128;

const CPU_RAW_NAME: u64 = 4;
const CPU_NAME: u64 = 5;
pub const CPU_ARCH: u64 = 6;
pub const CPU_ARCH_PROFILE: u64 = 7;
const FP_ARCH: u64 = 10;
pub const ABI_PCS_R9_USE: u64 = 14;
const ABI_PCS_RW_DATA: u64 = 15;
const ABI_PCS_RO_DATA: u64 = 16;
const ABI_PCS_GOT_USE: u64 = 17;
pub const ABI_PCS_WCHAR_T: u64 = 18;
const ABI_FP_DENORMAL: u64 = 20;
pub const ABI_FP_NUMBER_MODEL: u64 = 23;
const ABI_ALIGN_NEEDED: u64 = 24;
const ABI_ALIGN_PRESERVED: u64 = 25;
pub const ABI_ENUM_SIZE: u64 = 26;
const ABI_HARDFP_USE: u64 = 27;
pub const ABI_VFP_ARGS: u64 = 28;
const ABI_OPTIMIZATION_GOALS: u64 = 30;
const ABI_FP_OPTIMIZATION_GOALS: u64 = 31;
/// It has a number and a string. Above it, odd tags have strings and even ones numbers.
const COMPATIBILITY: u64 = 32;
pub const ABI_FP_16BIT_FORMAT: u64 = 38;
const DSP_EXTENSION: u64 = 46;
const NO_DEFAULTS: u64 = 64;
const CONFORMANCE: u64 = 67;

/// Starts the attributes that hold for the whole file.
const TAG_FILE: u8 = 1;
const FORMAT_VERSION: &[u8] = b"A";
const VENDOR: &[u8] = b"aeabi\0";

/// Values of `Tag_CPU_arch`.
pub mod arch {
    pub const V6T2: u64 = 8;
    pub const V7: u64 = 10;
    pub const V6_M: u64 = 11;
    pub const V6S_M: u64 = 12;
    pub const V7E_M: u64 = 13;
    pub const V8_A: u64 = 14;
    pub const V8_M_BASE: u64 = 16;
    pub const V8_M_MAIN: u64 = 17;
    pub const V8_1_M_MAIN: u64 = 21;
    /// Those that have all of Thumb-2.
    pub const MAINLINE: [u64; 6] = [V6T2, V7, V7E_M, V8_A, V8_M_MAIN, V8_1_M_MAIN];
    /// From the least capable up. Any other comes before these.
    pub(super) const RANKED: [u64; 8] = [V6_M, V6S_M, V6T2, V7, V7E_M, V8_M_BASE, V8_M_MAIN, V8_1_M_MAIN];
}

/// The values of `Tag_FP_arch`, each as its version and its number of double registers.
const FP_UNITS: [(u8, u8); 9] = [(0, 0), (1, 16), (2, 16), (3, 32), (3, 16), (4, 32), (4, 16), (8, 32), (8, 16)];
/// The value of `Tag_ABI_PCS_R9_use`, `Tag_ABI_enum_size` and `Tag_ABI_VFP_args` that goes with any other.
const SUITS_ALL: u64 = 3;

/// A tag that is absent is 0, or empty.
#[derive(Clone, Default)]
pub struct Tags {
    numbers: BTreeMap<u64, u64>,
    texts: BTreeMap<u64, Vec<u8>>,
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
    pub fn read(section: &[u8]) -> Option<Tags> {
        let mut vendors = section.strip_prefix(FORMAT_VERSION)?;
        let mut tags = Tags::default();
        let mut subsections = std::iter::from_fn(|| block(&mut vendors, 0));
        let mut public = subsections.find_map(|vendor| vendor.strip_prefix(VENDOR))?;
        let mut rest = block(&mut public, size_of_val(&TAG_FILE))?;
        while let Some(tag) = number(&mut rest) {
            let is_text = matches!(tag, CPU_RAW_NAME | CPU_NAME) || tag > COMPATIBILITY && tag % 2 == 1;
            if !is_text {
                tags.numbers.insert(tag, number(&mut rest)?);
            }
            if is_text || tag == COMPATIBILITY {
                let text = rest.split_off(..=rest.iter().position(|&byte| byte == 0)?)?;
                tags.texts.insert(tag, text.into());
            }
        }
        Some(tags)
    }

    pub fn get(&self, tag: u64) -> u64 {
        self.numbers.get(&tag).copied().unwrap_or(0)
    }

    /// An assembler that is given no core guesses one from the instructions. LLVM names none for a generic core, but
    /// unlike an assembler it states a version of the ABI.
    pub fn is_core_known(&self) -> bool {
        self.texts.contains_key(&CPU_NAME) || self.texts.contains_key(&CONFORMANCE)
    }

    /// Makes these describe a program that also has the code of `other`.
    pub fn merge(&mut self, other: &Tags) {
        let before = self.clone();
        for &tag in before.numbers.keys().chain(other.numbers.keys()) {
            self.numbers.insert(tag, merged_number(tag, &before, other));
        }
        let architecture = self.get(CPU_ARCH);
        if architecture >= arch::V8_M_MAIN && [&before, other].iter().any(|tags| tags.get(CPU_ARCH) == arch::V7E_M) {
            self.numbers.insert(DSP_EXTENSION, 1);
        }
        self.texts.retain(|&tag, text| tag != CONFORMANCE || other.texts.get(&tag) == Some(text));
        if architecture != before.get(CPU_ARCH) {
            for tag in [CPU_RAW_NAME, CPU_NAME] {
                self.texts.remove(&tag);
                self.texts.extend(other.texts.get(&tag).map(|name| (tag, name.clone())));
            }
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let stated = self.numbers.iter().filter(|&(&tag, &value)| value != 0 || tag == NO_DEFAULTS);
        let mut tags: Vec<u64> = stated.map(|(&tag, _)| tag).chain(self.texts.keys().copied()).collect();
        // The ABI wants these two first.
        tags.sort_unstable_by_key(|&tag| (tag != CONFORMANCE, tag != NO_DEFAULTS, tag));
        tags.dedup();
        let mut contents = Vec::new();
        for tag in tags {
            uleb128(tag as i64, &mut contents);
            if let Some(&value) = self.numbers.get(&tag) {
                uleb128(value as i64, &mut contents);
            }
            contents.extend(self.texts.get(&tag).into_iter().flatten());
        }
        wes_isa_thumb2::attributes_section(&contents)
    }
}

fn merged_number(tag: u64, first: &Tags, second: &Tags) -> u64 {
    let [one, other] = [first.get(tag), second.get(tag)];
    let higher_by = |rank: fn(u64) -> u64| if rank(other) > rank(one) { other } else { one };
    match tag {
        CPU_ARCH => merged_architecture(one, other),
        CPU_ARCH_PROFILE => {
            if one == 0 || other == u64::from(b'M') {
                other
            } else {
                one
            }
        }
        FP_ARCH => merged_unit(one, other),
        // An object without a unit says nothing about precision.
        ABI_HARDFP_USE if first.get(FP_ARCH) == 0 => other,
        ABI_HARDFP_USE if second.get(FP_ARCH) == 0 || one == other => one,
        ABI_HARDFP_USE => 0,
        ABI_VFP_ARGS
            if second.get(ABI_FP_NUMBER_MODEL) != 0 && (first.get(ABI_FP_NUMBER_MODEL) == 0 || one == SUITS_ALL) =>
        {
            other
        }
        ABI_VFP_ARGS => {
            if first.get(ABI_FP_NUMBER_MODEL) == 0 {
                one.max(other)
            } else {
                one
            }
        }
        ABI_PCS_R9_USE => {
            if one == SUITS_ALL {
                other
            } else {
                one
            }
        }
        ABI_ENUM_SIZE => {
            if other != 0 && (one == 0 || one == SUITS_ALL) {
                other
            } else {
                one
            }
        }
        ABI_PCS_WCHAR_T | ABI_FP_16BIT_FORMAT | COMPATIBILITY => {
            if one == 0 {
                other
            } else {
                one
            }
        }
        ABI_OPTIMIZATION_GOALS | ABI_FP_OPTIMIZATION_GOALS => one,
        // These promise something, which holds only if all objects do.
        ABI_PCS_RW_DATA | ABI_PCS_RO_DATA | ABI_ALIGN_PRESERVED => one.min(other),
        // In these, 1 asks for more than 2.
        ABI_PCS_GOT_USE | ABI_FP_DENORMAL | ABI_ALIGN_NEEDED => {
            higher_by(|value| if matches!(value, 1 | 2) { 3 - value } else { value })
        }
        _ => one.max(other),
    }
}

fn merged_architecture(one: u64, other: u64) -> u64 {
    let rank = |architecture| (arch::RANKED.iter().position(|&known| known == architecture), architecture);
    let higher = rank(one).max(rank(other)).1;
    let needs_mainline = arch::MAINLINE.contains(&one) || arch::MAINLINE.contains(&other);
    if higher == arch::V8_M_BASE && needs_mainline { arch::V8_M_MAIN } else { higher }
}

fn merged_unit(one: u64, other: u64) -> u64 {
    let unit = |value: u64| FP_UNITS.get(value as usize).copied();
    let both = unit(one).zip(unit(other)).map(|(one, other)| (one.0.max(other.0), one.1.max(other.1)));
    let known = FP_UNITS.iter().position(|&unit| Some(unit) == both);
    known.map_or(one.max(other), |value| value as u64)
}
