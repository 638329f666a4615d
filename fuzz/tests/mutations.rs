//! A quick, repeatable run of every fuzz target, on mutations of its seeds.

use std::panic;

use fastrand::Rng;
use wes_fuzz::TARGETS;

const ROUNDS: usize = 400;
const EXTREMES: [&[u8]; 8] =
    [b"-1", b"0", b"65536", b"4294967296", b"9223372036854775807", b"\xff\xff\xff\x7f", b"\n", b"("];

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let end = input.len().min(at + random.usize(..8));
    let start = random.usize(..=other.len());
    let piece = &other[start..other.len().min(start + random.usize(..40))];
    match random.u8(..5) {
        0 => drop(input.drain(at..end)),
        1 => drop(input.splice(at..at, piece.iter().copied())),
        2 => drop(input.splice(at..end, EXTREMES[random.usize(..EXTREMES.len())].iter().copied())),
        _ => input[at..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
    }
}

#[test]
fn no_target_panics_on_mutated_seeds() {
    for target in TARGETS {
        let (seeds, mut random) = ((target.seeds)(), Rng::with_seed(1));
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        for _ in 0..ROUNDS {
            let mut input = seeds[random.usize(..seeds.len())].clone();
            for _ in 0..random.usize(1..4) {
                mutate(&mut input, &seeds[random.usize(..seeds.len())], &mut random);
            }
            let outcome = panic::catch_unwind(|| (target.run)(&input));
            assert!(outcome.is_ok(), "{} panics on {}", target.name, input.escape_ascii());
        }
    }
}
