//! The order in which GNU ld walks one of its tables of names.
//!
//! It lays out veneers, commons and the global offset table in that order, so equal images need the same. The order is
//! that of a chained hash table on a computer whose `long` has 64 bits.

use std::cmp::Reverse;

/// The numbers of chains that a table has as it grows. It takes the next when it is three quarters full.
const CHAIN_COUNTS: [u64; 14] = [
    4051, 4093, 8191, 16381, 32749, 65521, 131_071, 262_139, 524_287, 1_048_573, 2_097_143, 4_194_301, 8_388_593,
    16_777_213,
];

fn hash(name: &[u8]) -> u64 {
    let step = |hash: u64, item: u32| {
        let sum = hash.wrapping_add(item.wrapping_add(item << 17).into());
        sum ^ sum >> 2
    };
    let of_bytes = name.iter().map(|&byte| u32::from(byte)).fold(0, step);
    step(of_bytes, name.len() as u32)
}

/// The positions of some names, which are given in the order of their arrival, in the order of the walk.
pub fn walk_order<T: AsRef<[u8]>>(names: impl IntoIterator<Item = T>) -> Vec<usize> {
    let hashes: Vec<u64> = names.into_iter().map(|name| hash(name.as_ref())).collect();
    // A chain has its latest entry first.
    let walk = |entered: Vec<usize>, chains: u64| {
        let mut entries: Vec<_> = entered.into_iter().enumerate().collect();
        entries.sort_unstable_by_key(|&(time, position)| (hashes[position] % chains, Reverse(time)));
        entries.into_iter().map(|(_, position)| position).collect::<Vec<_>>()
    };
    let mut entered = Vec::new();
    let mut size = 0;
    for position in 0..hashes.len() {
        entered.push(position);
        if entered.len() as u64 > CHAIN_COUNTS[size] * 3 / 4 && size + 1 < CHAIN_COUNTS.len() {
            // Growing enters everything anew, in the order of a walk.
            entered = walk(entered, CHAIN_COUNTS[size]);
            size += 1;
        }
    }
    walk(entered, CHAIN_COUNTS[size])
}
