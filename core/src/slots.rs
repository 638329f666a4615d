//! A hash table of positions in a list that the caller keeps.
//!
//! It serves the two look-ups that every line makes. With hashbrown's table in its place, a large source takes 2%
//! to 5% more instructions.

/// Arbitrary bits for hashing: the fractions of the golden ratio and of pi.
pub(crate) const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const PI_FIRST: u64 = 0x243f_6a88_85a3_08d3;
const PI_THIRD: u64 = 0xa409_3822_299f_31d1;

const FIRST_SLOTS: usize = 512;
/// A table with fewer positions than this grows fourfold, to rehash less often. A larger one doubles, to save memory.
const SMALL: usize = 1 << 16;

/// The table. It stores no keys: the caller hashes and compares the items themselves.
#[derive(Clone, Debug)]
pub struct Slots {
    /// A power of two of them, at most half in use. Each is a position plus one, or 0.
    slots: Vec<u32>,
    used: usize,
}

impl Default for Slots {
    fn default() -> Self {
        Self { slots: vec![0; FIRST_SLOTS], used: 0 }
    }
}

impl Slots {
    /// The first position with this hash for which `found` gives something.
    #[inline(always)]
    pub fn find<T>(&self, hash: u64, found: impl Fn(usize) -> Option<T>) -> Option<T> {
        let mask = self.slots.len().checked_sub(1)?;
        let mut at = hash as usize;
        loop {
            // An empty slot ends the search.
            let position = self.slots[at & mask].checked_sub(1)?;
            if let Some(item) = found(position as usize) {
                return Some(item);
            }
            at = at.wrapping_add(1);
        }
    }

    /// `hash_of` gives the hash of the item at any earlier position.
    #[inline]
    pub fn insert(&mut self, position: usize, hash: u64, hash_of: impl Fn(usize) -> u64) {
        self.used += 1;
        if self.used * 2 > self.slots.len() {
            let factor = if self.used < SMALL { 4 } else { 2 };
            self.grow(self.slots.len() * factor, hash_of);
        }
        self.place(position as u32 + 1, hash);
    }

    /// Makes room for `more` positions.
    pub fn reserve(&mut self, more: usize, hash_of: impl Fn(usize) -> u64) {
        let needed = ((self.used + more) * 2).next_power_of_two();
        if needed > self.slots.len() {
            self.grow(needed, hash_of);
        }
    }

    /// The position that a search for this hash tries first.
    #[inline]
    pub fn first(&self, hash: u64) -> Option<usize> {
        Some(self.slots[hash as usize & (self.slots.len() - 1)].checked_sub(1)? as usize)
    }

    fn grow(&mut self, size: usize, hash_of: impl Fn(usize) -> u64) {
        for old in std::mem::replace(&mut self.slots, vec![0; size]).into_iter().filter(|&slot| slot != 0) {
            self.place(old, hash_of(old as usize - 1));
        }
    }

    #[inline]
    fn place(&mut self, slot: u32, hash: u64) {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize;
        while self.slots[at & mask] != 0 {
            at = at.wrapping_add(1);
        }
        self.slots[at & mask] = slot;
    }
}

/// A hash of two words, each bit of which depends on all of theirs.
#[inline(always)]
pub fn mix(low: u64, high: u64) -> u64 {
    let fold = |product: u128| (product >> 64) as u64 ^ product as u64;
    let first = fold(u128::from(low ^ PI_FIRST) * u128::from(high ^ GOLDEN_RATIO));
    // One multiplication leaves names that differ only in their last digits in runs of neighbouring slots.
    first.wrapping_mul(PI_THIRD) >> 32
}
