//! `.ARM.attributes`: what the code needs of its core and which conventions it follows, for the linker to compare.

use std::collections::BTreeMap;

use wes_core::text::nearest;
use wes_core::{Assembler, Cursor, Fallible, Kind, OperandReader, Span, error};
use wes_elf::{ElfSections, SectionFacts, SectionKey, constant, uleb128};

use crate::Selection;
use crate::cores::arch;
use crate::table::{DP, DSP, FP, FP3, FP4, FP5, Features, HALVES, MVE, MVE_FP};

const SHT_ARM_ATTRIBUTES: u32 = 0x7000_0003;
const FORMAT_VERSION: u8 = b'A';
const VENDOR: &[u8] = b"aeabi\0";
/// Starts the attributes that hold for the whole file.
const TAG_FILE: u8 = 1;

/// The values of `Tag_THUMB_ISA_use`.
const THUMB_1: u8 = 1;
const THUMB_2: u8 = 2;
const THUMB_AS_ARCHITECTURE: u8 = 3;
/// The values of `Tag_FP_arch` for 16 double registers, the latest first.
const FP_ARCHITECTURES: [(Features, u8); 4] = [(FP5, 8), (FP4, 6), (FP3, 4), (FP, 2)];

/// The tags that the code here names.
const CPU_RAW_NAME: i64 = 4;
const CPU_NAME: i64 = 5;
const CPU_ARCH: i64 = 6;
const CPU_ARCH_PROFILE: i64 = 7;
const ARM_ISA_USE: i64 = 8;
const THUMB_ISA_USE: i64 = 9;
const FP_ARCH: i64 = 10;
const ADVANCED_SIMD_ARCH: i64 = 12;
const ABI_HARDFP_USE: i64 = 27;
const COMPATIBILITY: i64 = 32;
const FP_HP_EXTENSION: i64 = 36;
const DSP_EXTENSION: i64 = 46;
const MVE_ARCH: i64 = 48;
const NO_DEFAULTS: i64 = 64;
const CONFORMANCE: i64 = 67;

/// The names that follow `Tag_`, each with its number.
const TAGS: &str = "CPU_raw_name=4 CPU_name=5 CPU_arch=6 CPU_arch_profile=7 ARM_ISA_use=8 THUMB_ISA_use=9 FP_arch=10 \
    VFP_arch=10 WMMX_arch=11 Advanced_SIMD_arch=12 PCS_config=13 ABI_PCS_R9_use=14 ABI_PCS_RW_data=15 \
    ABI_PCS_RO_data=16 ABI_PCS_GOT_use=17 ABI_PCS_wchar_t=18 ABI_FP_rounding=19 ABI_FP_denormal=20 \
    ABI_FP_exceptions=21 ABI_FP_user_exceptions=22 ABI_FP_number_model=23 ABI_align_needed=24 ABI_align8_needed=24 \
    ABI_align_preserved=25 ABI_align8_preserved=25 ABI_enum_size=26 ABI_HardFP_use=27 ABI_VFP_args=28 \
    ABI_WMMX_args=29 ABI_optimization_goals=30 ABI_FP_optimization_goals=31 compatibility=32 CPU_unaligned_access=34 \
    FP_HP_extension=36 VFP_HP_extension=36 ABI_FP_16bit_format=38 MPextension_use=42 DIV_use=44 DSP_extension=46 \
    MVE_arch=48 PAC_extension=50 BTI_extension=52 nodefaults=64 also_compatible_with=65 T2EE_use=66 conformance=67 \
    Virtualization_use=68 BTI_use=74 PACRET_use=76";

/// The encoded values that `.eabi_attribute` gave, by tag. They win over those that follow from the core.
#[derive(Default)]
pub struct Attributes(BTreeMap<i64, Vec<u8>>);

fn named_tag(asm: &Assembler, cursor: &mut Cursor) -> Fallible<i64> {
    let token = cursor.take();
    let tags = || TAGS.split(' ').filter_map(|tag| tag.split_once('='));
    let name = asm.names.bytes(token.name());
    let found = tags().find(|(known, _)| name.strip_prefix(b"Tag_") == Some(known.as_bytes()));
    found.and_then(|(_, number)| number.parse().ok()).ok_or_else(|| {
        error(token.span, format!("there is no attribute `{}`", asm.names.show(token.name())))
            .suggest(nearest(name, tags().map(|(known, _)| format!("Tag_{known}"))))
            .help("a number can stand for any attribute")
    })
}

impl Attributes {
    /// `.eabi_attribute tag, value`
    pub fn set(&mut self, asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible {
        let is_named = cursor.kind() == Kind::NAME && asm.names.bytes(cursor.peek().name()).starts_with(b"Tag_");
        let tag = if is_named { named_tag(asm, cursor)? } else { constant(asm, cursor, reader)?.0 };
        // Above `Tag_compatibility`, an odd number says that the value is a string.
        let is_text = matches!(tag, CPU_RAW_NAME | CPU_NAME) || tag > COMPATIBILITY && tag % 2 == 1;
        let mut value = Vec::new();
        if !is_text {
            cursor.expect(b',', &asm.names)?;
            uleb128(constant(asm, cursor, reader)?.0, &mut value);
        }
        if is_text || tag == COMPATIBILITY {
            cursor.expect(b',', &asm.names)?;
            value.extend(asm.names.bytes(cursor.expect_kind(Kind::STRING, "a string", &asm.names)?.name()));
            value.push(0);
        }
        self.0.insert(tag, value);
        Ok(())
    }

    /// Writes the section, unless the source has filled it itself.
    pub fn emit(&mut self, asm: &mut Assembler, selection: &Selection, used: Features) {
        for (tag, value) in implied(selection, used) {
            self.0.entry(tag).or_insert(vec![value]);
        }
        self.0.entry(CPU_NAME).or_insert([selection.title().unwrap_or_default().as_bytes(), &[0]].concat());

        let key = SectionKey::named(asm.names.intern(b".ARM.attributes"));
        let section = asm.elf_section(SectionFacts { key, kind: SHT_ARM_ATTRIBUTES, entry_size: 0 }, 0, Span::NONE);
        if asm.is_empty(section) {
            asm.switch_section(section);
            asm.emit_bytes(&attributes_section(&self.encode()));
        }
    }

    /// Each tag with its value. One whose value is 0 or empty is left out, since that is the default.
    fn encode(&self) -> Vec<u8> {
        let mut tags: Vec<_> = self.0.iter().collect();
        tags.retain(|&(&tag, value)| tag == NO_DEFAULTS || value.iter().any(|&byte| byte != 0));
        // The ABI wants these two first.
        tags.sort_by_key(|&(&tag, _)| (tag != CONFORMANCE, tag != NO_DEFAULTS));
        let mut bytes = Vec::new();
        for (&tag, value) in tags {
            uleb128(tag, &mut bytes);
            bytes.extend(value);
        }
        bytes
    }
}

/// The bytes of `.ARM.attributes`, from those of the tags that hold for the whole file.
pub fn attributes_section(tags: &[u8]) -> Vec<u8> {
    let of_file = with_length(&[TAG_FILE], tags);
    [vec![FORMAT_VERSION], with_length(&[], &[VENDOR, &of_file].concat())].concat()
}

/// A part of the section: its tag if it has one, the length of the whole part, and its contents.
fn with_length(tag: &[u8], contents: &[u8]) -> Vec<u8> {
    let length = (tag.len() + size_of::<u32>() + contents.len()) as u32;
    [tag, &length.to_le_bytes(), contents].concat()
}

/// The numeric attributes that follow from the core, and from the features that were used.
fn implied(selection: &Selection, used: Features) -> [(i64, u8); 10] {
    let architecture = selection.architecture(used);
    let has = |feature| selection.features() & feature != 0;
    let is_m_profile = architecture.name.contains("-m") || architecture.name.ends_with('m');
    let thumb = match architecture.tag {
        arch::V4T | arch::V6_M | arch::V6S_M => THUMB_1,
        arch::V6T2 | arch::V7 | arch::V7E_M => THUMB_2,
        _ => THUMB_AS_ARCHITECTURE,
    };
    let float = FP_ARCHITECTURES.into_iter().find(|&(feature, _)| has(feature)).map_or(0, |(_, value)| value);
    let is_single_only = has(FP) && !has(DP);
    [
        (CPU_ARCH, architecture.tag),
        (CPU_ARCH_PROFILE, if is_m_profile { b'M' } else { 0 }),
        (ARM_ISA_USE, (architecture.tag < arch::V7).into()),
        (THUMB_ISA_USE, thumb),
        (FP_ARCH, selection.foreign.architecture.unwrap_or(float)),
        (ADVANCED_SIMD_ARCH, selection.foreign.neon),
        // From the fourth version on, a unit has these conversions without saying so.
        (FP_HP_EXTENSION, (has(HALVES) && !has(FP4)).into()),
        (MVE_ARCH, u8::from(has(MVE)) + u8::from(has(MVE) && has(MVE_FP))),
        (ABI_HARDFP_USE, is_single_only.into()),
        (DSP_EXTENSION, (architecture.tag >= arch::V8_MAIN && has(DSP)).into()),
    ]
}
