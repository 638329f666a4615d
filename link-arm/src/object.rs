//! What is ARM's own in an ELF object ("ELF for the Arm Architecture", section 5.6).

use wes_core::{Field, Symbol};
use wes_elf::is_function;
use wes_link::elf::{Machine, Measure, SpecialSegment};

use crate::{Settings, Target2};

pub const EM_ARM: u16 = 40;
const EF_ARM_EABI_VER5: u32 = 0x0500_0000;
pub const SHT_ARM_EXIDX: u32 = 0x7000_0001;
pub const SHT_ARM_ATTRIBUTES: u32 = 0x7000_0003;
const PT_ARM_EXIDX: u32 = 0x7000_0001;
/// The section is in memory that can only be executed.
pub const SHF_ARM_PURECODE: u32 = 0x2000_0000;

// The types of relocation, without their prefix `R_ARM_`.
pub const NONE: u32 = 0;
pub const PC24: u32 = 1;
pub const ABS32: u32 = 2;
pub const REL32: u32 = 3;
pub const ABS16: u32 = 5;
pub const THM_ABS5: u32 = 7;
pub const ABS8: u32 = 8;
pub const SBREL32: u32 = 9;
pub const THM_CALL: u32 = 10;
pub const THM_PC8: u32 = 11;
/// An older number for the relocation of `blx`.
pub const THM_XPC22: u32 = 16;
pub const GOTOFF32: u32 = 24;
pub const BASE_PREL: u32 = 25;
pub const GOT_BREL: u32 = 26;
pub const PLT32: u32 = 27;
pub const JUMP24: u32 = 29;
pub const THM_JUMP24: u32 = 30;
pub const BASE_ABS: u32 = 31;
pub const TARGET1: u32 = 38;
pub const V4BX: u32 = 40;
pub const TARGET2: u32 = 41;
pub const PREL31: u32 = 42;
pub const MOVW_ABS_NC: u32 = 43;
pub const MOVT_PREL: u32 = 46;
pub const THM_MOVW_ABS_NC: u32 = 47;
pub const THM_MOVT_ABS: u32 = 48;
pub const THM_MOVW_PREL_NC: u32 = 49;
pub const THM_MOVT_PREL: u32 = 50;
pub const THM_JUMP19: u32 = 51;
pub const THM_JUMP6: u32 = 52;
pub const THM_ALU_PREL_11_0: u32 = 53;
pub const THM_PC12: u32 = 54;
pub const ABS32_NOI: u32 = 55;
pub const REL32_NOI: u32 = 56;
pub const THM_MOVW_BREL_NC: u32 = 87;
pub const THM_MOVT_BREL: u32 = 88;
pub const THM_MOVW_BREL: u32 = 89;
pub const TLS_GOTDESC: u32 = 90;
pub const THM_TLS_CALL: u32 = 93;
pub const PLT32_ABS: u32 = 94;
pub const GOT_ABS: u32 = 95;
pub const GOT_PREL: u32 = 96;
/// These two describe the classes of C++ to a linker that could drop unused methods.
pub const GNU_VTENTRY: u32 = 100;
pub const GNU_VTINHERIT: u32 = 101;
pub const TLS_GD32: u32 = 104;
pub const TLS_LDM32: u32 = 105;
pub const TLS_LDO32: u32 = 106;
pub const TLS_IE32: u32 = 107;
pub const TLS_LE32: u32 = 108;
pub const THM_TLS_DESCSEQ16: u32 = 129;
pub const THM_TLS_DESCSEQ32: u32 = 130;
pub const THM_GOT_BREL12: u32 = 131;
pub const THM_ALU_ABS_G0_NC: u32 = 132;
pub const THM_ALU_ABS_G3: u32 = 135;

/// The type that a relocation stands for, where the platform decides.
pub fn meaning(relocation: u32, settings: &Settings) -> u32 {
    match (relocation, settings.target2) {
        (TARGET1, _) if settings.target1_is_relative => REL32,
        (TARGET2, Target2::Relative) => REL32,
        (TARGET2, Target2::Absolute) => ABS32,
        (TARGET2, Target2::InOffsetTable) => GOT_PREL,
        _ => relocation,
    }
}

/// The type of relocation for the address that a field holds.
pub fn absolute_relocation(field: &Field) -> Option<u32> {
    if field.relocation != 0 {
        return Some(field.relocation.into());
    }
    if field.relative.is_some() {
        return None;
    }
    match field.size {
        0 => Some(NONE),
        1 => Some(ABS8),
        2 => Some(ABS16),
        4 => Some(ABS32),
        _ => None,
    }
}

/// Version 5 of the embedded ABI.
pub struct Eabi;

impl Machine for Eabi {
    fn identity(&self) -> (u16, u32) {
        (EM_ARM, EF_ARM_EABI_VER5)
    }

    fn special_segment(&self) -> Option<SpecialSegment> {
        Some(SpecialSegment { section_type: SHT_ARM_EXIDX, segment_type: PT_ARM_EXIDX })
    }

    fn has_explicit_addends(&self) -> bool {
        false
    }

    fn relocation(&self, field: &Field, symbol: &[u8], measure: Measure) -> Option<u32> {
        match (absolute_relocation(field)?, measure) {
            (ABS32, _) if symbol == b"_GLOBAL_OFFSET_TABLE_" => Some(BASE_PREL),
            (absolute, Measure::Address) => Some(absolute),
            (ABS32, Measure::Distance) => Some(REL32),
            (THM_MOVW_ABS_NC, Measure::Distance) => Some(THM_MOVW_PREL_NC),
            (THM_MOVT_ABS, Measure::Distance) => Some(THM_MOVT_PREL),
            _ => None,
        }
    }

    fn needs_symbol(&self, relocation: u32) -> bool {
        matches!(relocation, GOTOFF32 | GOT_BREL | GOT_PREL | TARGET2 | TLS_GOTDESC | TLS_GD32..=TLS_LE32)
            || self.addend_range(relocation).is_some()
    }

    fn addend_range(&self, relocation: u32) -> Option<(i64, i64)> {
        match relocation {
            THM_MOVW_ABS_NC..=THM_MOVT_PREL | THM_MOVW_BREL_NC..=THM_MOVW_BREL => Some((-0x8000, 0x7fff)),
            THM_ALU_ABS_G0_NC..=THM_ALU_ABS_G3 => Some((0, 0xff)),
            _ => None,
        }
    }

    fn symbol_value(&self, symbol: &Symbol, address: u32) -> u32 {
        address | u32::from(is_function(symbol))
    }
}
