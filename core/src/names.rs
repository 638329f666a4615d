//! Interned byte strings. A name is hashed once, when it is read; every later look-up is an array index.

use std::borrow::Cow;
use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use crate::slots::{GOLDEN_RATIO, Slots, mix};
use crate::{Id, id_type};

id_type! {
    /// An identifier or string in [`Names`]. The default is the empty name.
    Name
}

/// How many bytes of a name its entry holds. Most names are compared and hashed as that one number.
const HEAD: usize = 16;

/// The first bytes of `text` as a little-endian number, padded with zeros.
#[inline]
pub fn head_of(text: &[u8]) -> u128 {
    match text.first_chunk() {
        Some(head) => u128::from_le_bytes(*head),
        None => text.iter().rev().fold(0, |head, &byte| head << 8 | u128::from(byte)),
    }
}

#[inline(always)]
fn hash(head: u128, text: &[u8]) -> u64 {
    if text.len() > HEAD { hash_long(text) } else { mix(head as u64, (head >> 64) as u64) }
}

#[inline(never)]
fn hash_long(text: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(GOLDEN_RATIO, SharedSeed::global_fixed());
    hasher.write(text);
    hasher.finish()
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    head: [u8; HEAD],
    length: u32,
    /// In the shared bytes, if the head is not all of it.
    start: u32,
}

impl Entry {
    #[inline]
    fn text<'a>(&'a self, long_names: &'a [u8]) -> &'a [u8] {
        let length = self.length as usize;
        self.head.get(..length).unwrap_or_else(|| &long_names[self.start as usize..][..length])
    }

    #[inline]
    fn hash(&self, long_names: &[u8]) -> u64 {
        hash(u128::from_le_bytes(self.head), self.text(long_names))
    }
}

/// All the names of one unit.
#[derive(Clone, Debug)]
pub struct Names {
    long_names: Vec<u8>,
    entries: Vec<Entry>,
    table: Slots,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { long_names: Vec::new(), entries: Vec::new(), table: Slots::default() };
        names.intern(b"");
        names
    }
}

impl Names {
    /// The name for `text`, if it has been interned.
    pub fn find(&self, text: &[u8]) -> Option<Name> {
        let head = head_of(text);
        self.find_by_hash(text, head, hash(head, text))
    }

    #[inline(always)]
    fn find_by_hash(&self, text: &[u8], head: u128, hash: u64) -> Option<Name> {
        self.table.find(hash, |index| {
            let entry = &self.entries[index];
            let starts_alike = u128::from_le_bytes(entry.head) == head && entry.length as usize == text.len();
            let is_equal = starts_alike && (text.len() <= HEAD || entry.text(&self.long_names) == text);
            is_equal.then_some(Name(index as u32))
        })
    }

    /// The name for `text`. Equal texts get equal names.
    pub fn intern(&mut self, text: &[u8]) -> Name {
        self.intern_by_head(text, head_of(text))
    }

    /// For a lexer that has the [`head_of`] the text at hand.
    #[inline(always)]
    pub fn intern_by_head(&mut self, text: &[u8], head: u128) -> Name {
        let short = if text.len() <= HEAD { self.find_by_hash(text, head, hash(head, text)) } else { None };
        short.unwrap_or_else(|| self.intern_long_or_new(text, head))
    }

    #[inline(never)]
    fn intern_long_or_new(&mut self, text: &[u8], head: u128) -> Name {
        let hash = hash(head, text);
        let long = if text.len() > HEAD { self.find_by_hash(text, head, hash) } else { None };
        long.unwrap_or_else(|| self.add(text, head, hash))
    }

    #[inline]
    fn add(&mut self, text: &[u8], head: u128, hash: u64) -> Name {
        let name = Name::from_index(self.entries.len());
        self.entries.push(Entry {
            head: head.to_le_bytes(),
            length: text.len() as u32,
            start: self.long_names.len() as u32,
        });
        if text.len() > HEAD {
            self.long_names.extend_from_slice(text);
        }
        self.table.insert(name.index(), hash, |index| self.entries[index].hash(&self.long_names));
        name
    }

    /// Makes room for so many more names, with so many bytes in all.
    pub fn reserve(&mut self, names: usize, bytes: usize) {
        self.entries.reserve(names);
        self.long_names.reserve(bytes);
        self.table.reserve(names, |index| self.entries[index].hash(&self.long_names));
    }

    /// As [`Names::intern`] for each text.
    ///
    /// A look-up in a large table waits for memory three times in a row. Taking each step for all texts before the next
    /// lets those waits overlap. With [`Names::reserve`], that about halves the time to match up 48,000 symbols.
    pub fn intern_all(&mut self, texts: &[&[u8]]) -> Vec<Name> {
        let hashes: Vec<u64> = texts.iter().map(|text| hash(head_of(text), text)).collect();
        let firsts: Vec<usize> = hashes.iter().map(|&hash| self.table.first(hash).unwrap_or(0)).collect();
        let starts: Vec<u32> = firsts.iter().map(|&first| self.entries[first].start).collect();
        std::hint::black_box(starts.iter().filter_map(|&start| self.long_names.get(start as usize + HEAD)).max());
        let intern = |(&text, hash): (&&[u8], u64)| {
            let head = head_of(text);
            self.find_by_hash(text, head, hash).unwrap_or_else(|| self.add(text, head, hash))
        };
        texts.iter().zip(hashes).map(intern).collect()
    }

    /// A name that reads like `name` but equals no other, and that [`Names::find`] never returns.
    pub fn twin(&mut self, name: Name) -> Name {
        self.entries.push(self.entries[name.index()]);
        Name::from_index(self.entries.len() - 1)
    }

    /// For a name of up to 16 bytes that ends in a digit, and is likely to be one of a long series, as `.L123` is.
    ///
    /// The ten names of one stem, `.L120` to `.L129`, share one slot of the hash table, so that nine look-ups in ten
    /// miss no cache. That saves a fifth of the time on a compiler's output with debug information. These names are
    /// apart from those that [`Names::intern`] gives.
    #[inline]
    pub fn intern_in_series(&mut self, text: &[u8], head: u128) -> Name {
        let stem = &text[..text.len() - 1];
        let last_byte_shift = 8 * stem.len();
        // No ordinary name's head has a byte past the name's end, so this one finds only the stem of a series.
        let stem_head = head | 0xff << last_byte_shift;
        let next_name = Name::from_index(self.entries.len());
        let stem_name = self.intern_by_head(stem, stem_head);
        if stem_name == next_name {
            for digit in b'0'..=b'9' {
                let head = head & !(0xff << last_byte_shift) | u128::from(digit) << last_byte_shift;
                self.entries.push(Entry { head: head.to_le_bytes(), length: text.len() as u32, start: 0 });
            }
        }
        // The members follow their stem.
        Name(stem_name.0 + 1 + u32::from(text[stem.len()] - b'0'))
    }

    /// The same name in lower case.
    pub fn lowercase(&mut self, name: Name) -> Name {
        let text = self.bytes(name);
        if text.iter().any(u8::is_ascii_uppercase) { self.intern(&text.to_ascii_lowercase()) } else { name }
    }

    /// A name's text.
    #[inline]
    pub fn bytes(&self, name: Name) -> &[u8] {
        self.entries[name.index()].text(&self.long_names)
    }

    /// The name for a message, cut short if it is very long.
    pub fn show(&self, name: Name) -> Cow<'_, str> {
        crate::text::brief(self.bytes(name))
    }
}

/// A [`NameMap`] grows by this many slots more than it needs, because new names come one at a time.
const SPARE_SLOTS: usize = 64;

/// A value for some names, found without hashing.
#[derive(Clone, Debug)]
pub struct NameMap<T> {
    slots: Vec<Option<T>>,
}

impl<T> Default for NameMap<T> {
    fn default() -> Self {
        Self { slots: Vec::new() }
    }
}

impl<T: Copy> NameMap<T> {
    /// A name's value, if it has one.
    #[inline]
    pub fn get(&self, name: Name) -> Option<T> {
        self.slots.get(name.index()).copied().flatten()
    }

    /// Gives a name a value, in place of any that it had.
    #[inline]
    pub fn insert(&mut self, name: Name, value: T) {
        if self.slots.len() <= name.index() {
            self.slots.resize(name.index() + SPARE_SLOTS, None);
        }
        self.slots[name.index()] = Some(value);
    }

    /// Takes a name's value away.
    pub fn remove(&mut self, name: Name) -> Option<T> {
        self.slots.get_mut(name.index())?.take()
    }

    /// A name's value, which is made first if it has none.
    #[inline]
    pub fn get_or_insert_with(&mut self, name: Name, make: impl FnOnce() -> T) -> T {
        self.get(name).unwrap_or_else(|| {
            let value = make();
            self.insert(name, value);
            value
        })
    }

    /// Takes all values away.
    pub fn clear(&mut self) {
        self.slots.clear();
    }

    /// Each name that has a value, in the order in which the names were interned.
    pub fn iter(&self) -> impl Iterator<Item = (Name, T)> + '_ {
        self.slots.iter().enumerate().filter_map(|(index, slot)| Some((Name::from_index(index), (*slot)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_one_byte_or_in_length_stay_apart() {
        let mut texts = vec![Vec::new()];
        for length in 1..20 {
            texts.push(vec![0; length]);
            texts.extend((0..length).map(|at| (0..length).map(|i| if i == at { 0x80 } else { 0 }).collect()));
        }
        let mut names = Names::default();
        let interned: Vec<Name> = texts.iter().map(|text| names.intern(text)).collect();
        for (text, name) in texts.iter().zip(interned) {
            assert_eq!(names.bytes(name), text);
            assert_eq!(names.find(text), Some(name));
        }
    }
}
