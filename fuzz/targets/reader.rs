//! Fuzzes the target that `TARGET` names, and first puts its seeds into `fuzz/corpus/TARGET`. See `docs/limits.md`.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use wes_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("TARGET").unwrap_or_default();
    let names = TARGETS.iter().map(|target| target.name);
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("set TARGET to one of {:?}", names.collect::<Vec<_>>()))
});

fn write_seeds() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(TARGET.name);
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));
