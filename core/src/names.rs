//! Interned byte strings. A name is hashed once, when it is read; every later look-up is an array index.

use std::borrow::Cow;
use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;
use hashbrown::HashTable;

use crate::{Id, id_type};

id_type! {
    /// An identifier or string in [`Names`]. The default is the empty name.
    Name
}

/// A name's bytes, folded into a word. Up to eight fit whole, so most names are compared without looking at them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    #[inline]
    pub fn with(self, byte: u8) -> Digest {
        Digest(self.0.rotate_left(8) ^ u64::from(byte))
    }

    #[inline]
    fn of(text: &[u8]) -> Digest {
        text.iter().fold(Digest::default(), |digest, &byte| digest.with(byte))
    }

    #[inline]
    fn hash(self, text: &[u8]) -> u64 {
        let mut hasher = FoldHasher::with_seed(0x9e37_79b9_7f4a_7c15, SharedSeed::global_fixed());
        match text.first_chunk() {
            _ if text.len() > 16 => hasher.write(text),
            start => hasher
                .write_u128(u128::from(start.map_or(0, |start| u64::from_le_bytes(*start))) << 64 | u128::from(self.0)),
        }
        hasher.finish()
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    digest: Digest,
    start: u32,
    length: u32,
}

impl Entry {
    #[inline]
    fn text<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..][..self.length as usize]
    }
}

/// All the names of one unit.
#[derive(Clone, Debug)]
pub struct Names {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    table: HashTable<Name>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { bytes: Vec::new(), entries: Vec::new(), table: HashTable::with_capacity(400) };
        names.intern(b"");
        names
    }
}

impl Names {
    /// The name for `text`, if it has been interned.
    pub fn find(&self, text: &[u8]) -> Option<Name> {
        self.find_digested(text, Digest::of(text))
    }

    #[inline(always)]
    fn find_digested(&self, text: &[u8], digest: Digest) -> Option<Name> {
        let same = |name: &Name| {
            let entry = &self.entries[name.index()];
            (entry.digest, entry.length as usize) == (digest, text.len())
                && match text.len() {
                    ..=8 => true,
                    // With the first eight bytes equal, an equal digest means that the next eight are too.
                    9..=16 => self.bytes[entry.start as usize..].first_chunk::<8>() == text.first_chunk(),
                    _ => entry.text(&self.bytes) == text,
                }
        };
        self.table.iter_hash(digest.hash(text)).copied().find(same)
    }

    pub fn intern(&mut self, text: &[u8]) -> Name {
        self.intern_digested(text, Digest::of(text))
    }

    /// For a lexer that has worked out the digest of `text` as it went.
    #[inline(always)]
    pub fn intern_digested(&mut self, text: &[u8], digest: Digest) -> Name {
        match self.find_digested(text, digest) {
            Some(name) => name,
            None => self.insert(text, digest),
        }
    }

    #[inline(never)]
    fn insert(&mut self, text: &[u8], digest: Digest) -> Name {
        let name = Name::from_index(self.entries.len());
        self.entries.push(Entry { digest, start: self.bytes.len() as u32, length: text.len() as u32 });
        self.bytes.extend_from_slice(text);
        let rehash = |name: &Name| {
            let entry = &self.entries[name.index()];
            entry.digest.hash(entry.text(&self.bytes))
        };
        if self.table.len() == self.table.capacity() && self.table.len() < 1 << 16 {
            self.table.reserve(self.table.len() * 3, rehash);
        }
        self.table.insert_unique(digest.hash(text), name, rehash);
        name
    }

    /// A name that reads like `name` but equals no other, and that [`Names::find`] never returns.
    pub fn twin(&mut self, name: Name) -> Name {
        self.entries.push(self.entries[name.index()]);
        Name::from_index(self.entries.len() - 1)
    }

    /// The same name in lower case.
    pub fn lowercase(&mut self, name: Name) -> Name {
        let text = self.bytes(name);
        if text.iter().any(u8::is_ascii_uppercase) { self.intern(&text.to_ascii_lowercase()) } else { name }
    }

    #[inline]
    pub fn bytes(&self, name: Name) -> &[u8] {
        self.entries[name.index()].text(&self.bytes)
    }

    /// The name for a message, cut short if it is very long.
    pub fn show(&self, name: Name) -> Cow<'_, str> {
        crate::text::brief(self.bytes(name))
    }
}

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
    #[inline]
    pub fn get(&self, name: Name) -> Option<T> {
        self.slots.get(name.index()).copied().flatten()
    }

    #[inline]
    pub fn insert(&mut self, name: Name, value: T) {
        if self.slots.len() <= name.index() {
            self.slots.resize(name.index() + 64, None);
        }
        self.slots[name.index()] = Some(value);
    }

    pub fn remove(&mut self, name: Name) -> Option<T> {
        self.slots.get_mut(name.index())?.take()
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, name: Name, make: impl FnOnce() -> T) -> T {
        self.get(name).unwrap_or_else(|| {
            let value = make();
            self.insert(name, value);
            value
        })
    }

    pub fn clear(&mut self) {
        self.slots.clear();
    }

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
