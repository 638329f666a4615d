//! The SAP-1, as Ben Eater built it on breadboards. `tables/sap1.toml` says all there is to say.

include!(concat!(env!("OUT_DIR"), "/tables.rs"));
