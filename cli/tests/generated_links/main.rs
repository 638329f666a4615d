//! Generated links, by wes and by GNU ld: the images and the addresses of the symbols must agree.
//!
//! `WES_LINK_SEEDS=0..2000` chooses the seeds. A failure leaves its files in a folder that the message names.

mod executable;
mod generator;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::ops::Range;

use executable::Executable;
use generator::generate;
use support::{Scratch, stderr};

const QUICK_SEEDS: Range<u64> = 0..150;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("WES_LINK_SEEDS") else { return QUICK_SEEDS };
    let (start, end) = text.split_once("..").expect("WES_LINK_SEEDS is START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// The addresses of an executable's global symbols.
fn symbols(scratch: &Scratch, file: &str) -> BTreeMap<String, String> {
    let table =
        String::from_utf8(scratch.run(&format!("arm-none-eabi-nm --extern-only --defined-only {file}"))).unwrap();
    let entry = |line: &str| (line.rsplit(' ').next().unwrap().to_owned(), line[..8].to_owned());
    table.lines().map(entry).collect()
}

enum Outcome {
    Agree,
    BothRefuse,
    /// They differ in a way that docs/differences.md lists.
    Listed,
    Differ(String),
}

fn compare(scratch: &Scratch, seed: u64) -> Outcome {
    let link = generate(seed);
    let mut inputs = link.options.to_owned();
    scratch.write("link.ld", &link.script);
    for (number, source) in link.sources.iter().enumerate() {
        scratch.write(&format!("part{number}.s"), source);
        scratch.run(&format!("arm-none-eabi-as -mcpu=cortex-m4 -o part{number}.o part{number}.s"));
        inputs += &format!(" part{number}.o");
    }
    // Last, as gcc puts it. GNU ld would otherwise load the files that the script names before the others.
    inputs += " -T link.ld";
    let gnu = scratch.attempt(&format!("arm-none-eabi-ld {inputs} -Map gnu.map -o gnu.elf"));
    let own = scratch.attempt(&format!("wes {inputs} -f elf -m wes.map -o wes.elf"));
    match (gnu.status.success(), own.status.code()) {
        (true, Some(0 | 1)) if stderr(&gnu).contains("dot moved backwards") => return Outcome::Listed,
        (true, Some(0)) => {}
        (false, Some(1)) => return Outcome::BothRefuse,
        (false, Some(0)) if stderr(&gnu).contains("TLS sections are not adjacent") => return Outcome::Listed,
        (false, Some(0)) if stderr(&gnu).contains("not enough room for program headers") => return Outcome::Listed,
        (true, Some(1)) if stderr(&own).contains("thread-local variables of") => return Outcome::Listed,
        _ => return Outcome::Differ(format!("GNU ld says {:?}, and wes {:?}", stderr(&gnu), stderr(&own))),
    }

    let executable = Executable(scratch.read("gnu.elf"));
    let differ = |how| if executable.has_misaligned_thread_block() { Outcome::Listed } else { Outcome::Differ(how) };
    let expected = symbols(scratch, "gnu.elf");
    let found = symbols(scratch, "wes.elf");
    if let Some(name) = expected.keys().chain(found.keys()).find(|&name| expected.get(name) != found.get(name)) {
        return differ(format!("{name} is {:?} and not {:?}", found.get(name), expected.get(name)));
    }
    // The image comes from the sources, so that both ways into the linker are compared.
    let sources = inputs.replace(".o", ".s");
    scratch.run(&format!("wes -a thumb2 --mcpu cortex-m4 {sources} -o wes.bin"));
    if scratch.read("wes.bin") != executable.loaded_image() {
        return differ("the images differ".into());
    }
    Outcome::Agree
}

#[test]
#[ignore = "needs GNU binutils for Arm"]
fn generated_links_agree_with_gnu_ld() {
    let mut agreed = 0;
    let mut refused = 0;
    let mut listed = 0;
    let mut failures = Vec::new();
    for seed in seeds() {
        let scratch = Scratch::new();
        match compare(&scratch, seed) {
            Outcome::Agree => agreed += 1,
            Outcome::BothRefuse => refused += 1,
            Outcome::Listed => listed += 1,
            Outcome::Differ(how) => {
                failures.push(format!("seed {seed} in {}: {how}", scratch.path("").display()));
                std::mem::forget(scratch);
            }
        }
    }
    println!(
        "{agreed} links agree, both linkers refuse {refused}, {listed} differ as listed and {} otherwise",
        failures.len()
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(agreed > 2 * (refused + listed), "too few of the generated links are valid");
}
