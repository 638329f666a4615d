//! One module for each family of CPUs.

pub mod mos;
pub mod sap1;
