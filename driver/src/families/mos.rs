//! The 6502 and its relatives.

use wes_core::{Encoder, Fallible, Place, error};
use wes_isa_6502::CPUS;

use crate::Options;
use crate::family::{CpuEntry, Family};

pub struct Mos;

impl Family for Mos {
    fn cpus(&self) -> Vec<CpuEntry> {
        CPUS.iter().map(CpuEntry::from).collect()
    }

    fn encoder(&self, cpu: &str, _: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        let entry = CPUS
            .iter()
            .find(|entry| entry.table.name == cpu)
            .ok_or_else(|| error(None, format!("there is no CPU `{cpu}`")))?;
        Ok(wes_isa_6502::encoder(&entry.table))
    }

    fn syntaxes(&self, _: &str) -> &'static [&'static str] {
        crate::registry::TABLE_SYNTAXES
    }
}
