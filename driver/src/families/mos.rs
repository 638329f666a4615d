//! The 6502 and its relatives.

use wes_core::{Encoder, Fallible, Place, error};
use wes_isa_6502::CPUS;

use crate::Options;
use crate::family::{CpuEntry, Family};

pub struct Mos;

/// The CPUs that lists show first.
const COMMON: [&str; 6] = ["6502", "6502x", "65sc02", "65c02", "w65c02s", "65816"];

impl Family for Mos {
    fn cpus(&self) -> Vec<CpuEntry> {
        let mut cpus: Vec<_> = CPUS.iter().chain(&wes_isa_65816::CPUS).map(CpuEntry::from).collect();
        cpus.sort_by_key(|cpu| COMMON.iter().position(|name| *name == cpu.name).unwrap_or(COMMON.len()));
        cpus
    }

    fn encoder(&self, cpu: &str, _: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        if cpu == wes_isa_65816::table().name {
            return Ok(wes_isa_65816::encoder());
        }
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
