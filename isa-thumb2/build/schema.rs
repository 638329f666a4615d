//! The tables as they are written. `tables/operands.toml` explains each key.

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use crate::table::{Class, Flow, LabelUse, Store};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(default)]
    pub types: IndexMap<String, Type>,
    #[serde(default)]
    pub groups: IndexMap<String, Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub rows: Vec<Row>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Type {
    pub class: Option<Spanned<String>>,
    pub allow: Option<Spanned<String>>,
    pub range: Option<[i32; 2]>,
    pub step: Option<u8>,
    pub store: Option<Spanned<String>>,
    pub bits: u32,
    pub omitted: u32,
    pub jumps: bool,
    pub words: Option<Spanned<String>>,
    pub target: Option<Spanned<String>>,
    pub relocation: u8,
    pub preemptible: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Suffix {
    Bit,
    It,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub is: Spanned<String>,
    pub s: Option<Suffix>,
    pub args: Option<Spanned<String>>,
    pub bits: Option<Spanned<String>>,
    pub needs: Option<Spanned<String>>,
    pub differ: Option<Spanned<String>>,
    pub within: Option<Spanned<String>>,
    pub leads: Option<Spanned<String>>,
    #[serde(default)]
    pub relaxes: bool,
    pub flow: Option<Spanned<String>>,
    #[serde(default)]
    pub alias: bool,
    #[serde(default)]
    pub refuse: String,
    #[serde(default)]
    pub warn: String,
}

// The tables name these variants in kebab case.
pub const CLASSES: &[Class] = {
    use Class::*;
    &[Core, Single, Double, Value, Literal, Shift, ShiftRegister, Word, List, SingleList, DoubleList, Option]
};
pub const STORES: &[Store] = {
    use Store::*;
    &[
        Negated,
        LessOne,
        SignMagnitude,
        SignedZero,
        BelowLimit,
        FieldWidth,
        FieldEnd,
        Successor,
        Modified,
        ModifiedNegated,
        ModifiedInverted,
        Float,
        SingleBits,
        DoubleBits,
        FloatZero,
        OnlyMember,
        FirstAndCount,
        LongBranch,
        AddOrSubtract,
        Skip,
    ]
};
pub const TARGETS: &[LabelUse] = &[LabelUse::Branch, LabelUse::Data];
pub const FLOWS: &[Flow] = &[Flow::Jump, Flow::Call, Flow::It, Flow::Always];
