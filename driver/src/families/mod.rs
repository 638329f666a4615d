//! One module for each family of CPUs.

pub mod described;
pub mod mos;
pub mod pdp11;
pub mod sap1;
pub mod thumb2;
