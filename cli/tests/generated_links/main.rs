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
use generator::{Link, generate};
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
    // Last, as gcc puts them. GNU ld would otherwise load the files that a script names before the others.
    if let Some(insertion) = &link.insertion {
        scratch.write("insertion.ld", insertion);
        inputs += " -T insertion.ld";
    }
    inputs += " -T link.ld";
    let flags = link.gnu_options;
    let gnu = scratch.attempt(&format!("arm-none-eabi-ld {flags} {inputs} -Map gnu.map -o gnu.elf"));
    let own = scratch.attempt(&format!("wes ld --no-warnings {flags} {inputs} -Map wes.map -o wes.elf"));
    match (gnu.status.success(), own.status.code()) {
        (true, Some(0 | 1)) if stderr(&gnu).contains("dot moved backwards") => return Outcome::Listed,
        (true, Some(0)) => {}
        (false, Some(1)) => return Outcome::BothRefuse,
        (false, Some(0)) if stderr(&gnu).contains("TLS sections are not adjacent") => return Outcome::Listed,
        (false, Some(0)) if stderr(&gnu).contains("not enough room for program headers") => return Outcome::Listed,
        (false, Some(0)) if stderr(&gnu).contains("can't be allocated in segment") => return Outcome::Listed,
        (false, Some(0)) if stderr(&gnu).contains("internal error") => return Outcome::Listed,
        (false, Some(0)) if stderr(&gnu).contains("cross reference from .text to `symbol_") => return Outcome::Listed,
        (true, Some(1)) if stderr(&own).starts_with("error: `.bank") => return Outcome::Listed,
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
    if Executable(scratch.read("wes.elf")).loaded_image() != executable.loaded_image() {
        return differ("the executables load different bytes".into());
    }
    // The image comes from the sources, so that both ways into the linker are compared.
    if flags.is_empty() {
        let sources = inputs.replace(".o", ".s");
        scratch.run(&format!("wes -a thumb2 --mcpu cortex-m4 {sources} -o wes.bin"));
        if scratch.read("wes.bin") != executable.loaded_image() {
            return differ("the images differ".into());
        }
    }
    compare_fused(scratch, &link)
}

/// Each linker joins the objects with `-r`, and GNU ld links what it made.
fn compare_fused(scratch: &Scratch, link: &Link) -> Outcome {
    // GNU ld closes each unwind index already here, which is a listed difference.
    if link.sources.iter().any(|source| source.contains(".fnstart")) {
        return Outcome::Agree;
    }
    let objects: String = (0..link.sources.len()).map(|number| format!(" part{number}.o")).collect();
    let [expected, found] = [("arm-none-eabi-ld", "gnu"), ("wes ld", "wes")].map(|(linker, name)| {
        scratch.run(&format!("{linker} -r {objects} -o whole.o"));
        let linked = scratch.attempt(&format!("arm-none-eabi-ld whole.o -T link.ld -o {name}-whole.elf"));
        scratch.write(&format!("{name}-whole.o"), scratch.read("whole.o"));
        linked.status.success().then(|| Executable(scratch.read(&format!("{name}-whole.elf"))).loaded_image())
    });
    if expected == found { Outcome::Agree } else { Outcome::Differ("the objects of -r link differently".into()) }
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
