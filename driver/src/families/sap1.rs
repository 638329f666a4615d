//! The SAP-1.

use wes_core::{Encoder, Fallible, Place};
use wes_isa_sap1::CPUS;

use crate::Options;
use crate::family::{CpuEntry, Family};

pub struct Sap1;

impl Family for Sap1 {
    fn cpus(&self) -> Vec<CpuEntry> {
        CPUS.iter().map(CpuEntry::from).collect()
    }

    fn encoder(&self, _: &str, _: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        Ok(wes_isa_sap1::encoder(&CPUS[0].table))
    }

    fn syntaxes(&self, _: &str) -> &'static [&'static str] {
        crate::registry::TABLE_SYNTAXES
    }
}
