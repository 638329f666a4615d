//! What ca65's command line and `.feature` can switch.

use std::path::PathBuf;

use super::systems::System;

/// The options that only this syntax has.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub system: Option<&'static System>,
    pub features: Features,
    /// Start with no instructions at all, whatever the encoder.
    pub has_no_cpu: bool,
    pub auto_import: bool,
    pub ignore_case: bool,
    pub smart: bool,
    /// The `CODE` segment, and what is imported automatically, have 24-bit addresses.
    pub far_code: bool,
    /// Leave it to the linker whether a value fits a field that is narrower than its address size.
    pub relax_checks: bool,
    /// `-W2`: warn of symbols and imports that nothing uses.
    pub warns_of_unused: bool,
    pub binary_paths: Vec<PathBuf>,
    /// Finds the include folders of a cc65 installation. It is called only for a file that no other folder has.
    pub installed_paths: Option<fn() -> &'static [PathBuf]>,
    /// The value of `.time`.
    pub time: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    AddressSize,
    AtInIdentifiers,
    BracketAsIndirect,
    CComments,
    DollarInIdentifiers,
    DollarIsPc,
    ForceRange,
    LabelsWithoutColons,
    LeadingDotInIdentifiers,
    LineContinuations,
    LongJsrJmpRts,
    LooseCharTerm,
    LooseStringTerm,
    MissingCharTerm,
    OrgPerSeg,
    PcAssignment,
    StringEscapes,
    UbiquitousIdents,
    UnderlineInNumbers,
}

pub const FEATURES: [(&str, Feature); 19] = [
    ("addrsize", Feature::AddressSize),
    ("at_in_identifiers", Feature::AtInIdentifiers),
    ("bracket_as_indirect", Feature::BracketAsIndirect),
    ("c_comments", Feature::CComments),
    ("dollar_in_identifiers", Feature::DollarInIdentifiers),
    ("dollar_is_pc", Feature::DollarIsPc),
    ("force_range", Feature::ForceRange),
    ("labels_without_colons", Feature::LabelsWithoutColons),
    ("leading_dot_in_identifiers", Feature::LeadingDotInIdentifiers),
    ("line_continuations", Feature::LineContinuations),
    ("long_jsr_jmp_rts", Feature::LongJsrJmpRts),
    ("loose_char_term", Feature::LooseCharTerm),
    ("loose_string_term", Feature::LooseStringTerm),
    ("missing_char_term", Feature::MissingCharTerm),
    ("org_per_seg", Feature::OrgPerSeg),
    ("pc_assignment", Feature::PcAssignment),
    ("string_escapes", Feature::StringEscapes),
    ("ubiquitous_idents", Feature::UbiquitousIdents),
    ("underline_in_numbers", Feature::UnderlineInNumbers),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u32);

impl Features {
    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.0 & (1 << feature as u32) != 0
    }

    pub fn set(&mut self, feature: Feature, is_on: bool) {
        let bit = 1 << feature as u32;
        if is_on {
            self.0 |= bit;
        } else {
            self.0 &= !bit;
        }
    }
}
