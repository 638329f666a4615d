//! The SAP-1, as Ben Eater built it on breadboards. `tables/sap1.toml` says all there is to say.

use wes_core::Encoder;
use wes_isa_defs::{Table, TableEncoder};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

pub fn encoder(table: &'static Table) -> Box<dyn Encoder> {
    Box::new(TableEncoder::new(table, &[]))
}
