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

/// The first seven bytes and the length of a name, which is all of most mnemonics, registers and symbols.
#[inline]
fn head(text: &[u8]) -> u64 {
    let length = text.len();
    let word = |at: usize| u64::from(u32::from_le_bytes([text[at], text[at + 1], text[at + 2], text[at + 3]]));
    let byte = |at: usize| u64::from(text[at]) << (8 * at);
    match length {
        0 => 0,
        1..=3 => byte(0) | byte(length / 2) | byte(length - 1) | (length as u64) << 56,
        4..=7 => word(0) | word(length - 4) << (8 * (length - 4)) | (length as u64) << 56,
        _ => word(length - 8) | word(length - 4) << 32 | LONG,
    }
}

/// Marks the key of a name that is too long for [`head`] to hold whole.
const LONG: u64 = 1 << 63;

#[inline]
fn hash(head: u64, text: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(0x9e37_79b9_7f4a_7c15, SharedSeed::global_fixed());
    hasher.write_u64(head);
    if head & LONG != 0 {
        hasher.write(text);
    }
    hasher.finish()
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    head: u64,
    start: u32,
    end: u32,
}

impl Entry {
    fn text<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..self.end as usize]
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
    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<Name> {
        let head = head(text);
        let same = |name: &Name| {
            let entry = &self.entries[name.index()];
            entry.head == head && (head & LONG == 0 || entry.text(&self.bytes) == text)
        };
        self.table.find(hash(head, text), same).copied()
    }

    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> Name {
        self.find(text).unwrap_or_else(|| self.insert(text))
    }

    fn insert(&mut self, text: &[u8]) -> Name {
        let name = self.unlisted(text);
        let rehash = |name: &Name| {
            let entry = &self.entries[name.index()];
            hash(entry.head, entry.text(&self.bytes))
        };
        self.table.insert_unique(rehash(&name), name, rehash);
        name
    }

    /// A name that reads like `name` but equals no other, and that [`Names::find`] never returns.
    pub fn twin(&mut self, name: Name) -> Name {
        self.entries.push(self.entries[name.index()]);
        Name::from_index(self.entries.len() - 1)
    }

    fn unlisted(&mut self, text: &[u8]) -> Name {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(text);
        self.entries.push(Entry { head: head(text), start, end: self.bytes.len() as u32 });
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
