//! A quick, repeatable run of every fuzz target, on mutations of its seeds.
//!
//! For a longer one, set `ROUNDS`; `SEED` and `TARGET` too, if you like.

use std::{env, panic};

use fastrand::Rng;
use wes_fuzz::TARGETS;

const EXTREMES: &str =
    "-1 0 1 64 255 65535 65536 2147483647 4294967295 4294967296 9223372036854775807 (1<<63) . * ( \" \n";

/// A run of bytes: a word, a line, or just a few.
fn pick(bytes: &[u8], random: &mut Rng) -> std::ops::Range<usize> {
    let at = random.usize(..=bytes.len());
    let ends: fn(&u8) -> bool = match random.u8(..3) {
        0 => |byte| !byte.is_ascii_alphanumeric(),
        1 => |byte| *byte == b'\n',
        _ => return at..bytes.len().min(at + random.usize(..6)),
    };
    let start = bytes[..at].iter().rposition(ends).map_or(0, |end| end + 1);
    start..bytes[at..].iter().position(ends).map_or(bytes.len(), |length| at + length)
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let own = pick(input, random);
    let theirs = &other[pick(other, random)];
    // In a binary file, a change of length spoils every offset at once.
    match random.u8(if input.contains(&0) { 5..7 } else { 0..6 }) {
        0 => drop(input.drain(own)),
        1 => drop(input.splice(own.start..own.start, [theirs, b"\n"].concat())),
        2 => drop(input.splice(own, theirs.iter().copied())),
        3 | 4 => drop(input.splice(own, random.choice(EXTREMES.split(' ').collect::<Vec<_>>()).unwrap().bytes())),
        5 => input[own.start..].iter_mut().take(1).for_each(|byte| *byte = random.u8(..) >> random.u8(..8)),
        _ => input[own.start..].iter_mut().take(random.usize(1..5)).for_each(|byte| *byte = 0xff),
    }
    // The length picks how the target uses it.
    input.extend(b"\n".repeat(random.usize(..2) * random.usize(..16)));
}

#[test]
fn no_target_panics_on_mutated_seeds() {
    let setting = |name: &str, default: u64| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut findings = Vec::new();
    for target in TARGETS.iter().filter(|target| env::var("TARGET").map_or(true, |name| name == target.name)) {
        let seeds = (target.seeds)();
        let mut random = Rng::with_seed(setting("SEED", 1));
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        for _ in 0..setting("ROUNDS", 400) {
            let mut input = seeds[random.usize(..seeds.len())].clone();
            for _ in 0..random.usize(1..5) {
                mutate(&mut input, &seeds[random.usize(..seeds.len())], &mut random);
            }
            if panic::catch_unwind(|| (target.run)(&input)).is_err() {
                eprintln!("{} panics on {}", target.name, input.escape_ascii());
                findings.push(target.name);
            }
        }
    }
    assert_eq!(findings, [""; 0]);
}
