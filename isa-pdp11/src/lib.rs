//! The PDP-11. `tables/pdp11.toml` has the opcodes; the code here knows the addressing modes.

mod class;
mod decoder;
mod encoder;
mod fields;
mod operand;

pub use decoder::Pdp11Decoder;
pub use encoder::Pdp11;

include!(concat!(env!("OUT_DIR"), "/tables.rs"));

fn table() -> &'static wes_isa_defs::Table {
    &CPUS[0].table
}
