//! Compiles `tables/*.toml` to the static arrays whose types are in `src/table.rs`.

mod compile;
mod schema;
#[path = "../src/table.rs"]
#[allow(dead_code, reason = "the library reads what this script only prints")]
mod table;

use std::path::Path;

use wes_core::{Fallible, Sources, error};
use wes_isa_defs::codegen::{fail_build, write_generated};
use wes_isa_defs::parse_toml;

/// Where several rows have the same bits, the decoder prefers the earlier.
const TABLES: [&str; 6] = ["operands", "arithmetic", "memory", "float", "control", "dsp"];

fn generate(sources: &mut Sources) -> Fallible<String> {
    let mut compiler = compile::Compiler::default();
    for name in TABLES {
        let path = Path::new("tables").join(name).with_extension("toml");
        let text = std::fs::read(&path)
            .map(Into::into)
            .map_err(|cause| error(None, format!("{}: {cause}", path.display())))?;
        compiler.add(&parse_toml(sources, &path, text)?)?;
    }
    Ok(compiler.code())
}

fn main() {
    println!("cargo::rerun-if-changed=tables");
    let mut sources = Sources::default();
    match generate(&mut sources) {
        Ok(code) => write_generated("table.rs", &code),
        Err(diagnostic) => fail_build(&[sources.report(*diagnostic)]),
    }
}
