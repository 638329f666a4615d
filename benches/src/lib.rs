//! Seeded programs to time wes on, and the harness that times it beside other tools.

pub mod chart;
pub mod race;
pub mod workloads;
