//! Reading and writing the format's numbers, lists and strings. Every read is checked.

use std::path::Path;

use wes_core::{Diagnostic, Place, error};

use super::{DIRECTORY_ENTRY_BYTES, DIRECTORY_OFFSET, HEADER_BYTES, OBJECT_MAGIC, OBJECT_VERSION, Table};

/// What is wrong with a file.
pub type Parsed<T> = Result<T, &'static str>;

const SHORT: &str = "it is cut short";
/// A damaged count must not reserve much memory.
const MOST_RESERVED_ITEMS: usize = 4096;

pub fn damaged(path: &Path, why: &str) -> Box<Diagnostic<Place>> {
    error(None, format!("cannot read {}: {why}", path.display()))
        .help("build it again, with cc65 2.19 or later or with wes")
}

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    /// One table of an object.
    pub fn table(object: &'a [u8], table: Table) -> Parsed<Self> {
        let header = object.get(..HEADER_BYTES).ok_or(SHORT)?;
        if !header.strip_prefix(OBJECT_MAGIC).is_some_and(|rest| rest.starts_with(&OBJECT_VERSION.to_le_bytes())) {
            return Err("it is not an object of version 17");
        }
        let mut header = Bytes(&header[DIRECTORY_OFFSET + DIRECTORY_ENTRY_BYTES * table as usize..]);
        let offset = header.long()?;
        let size = header.long()?;
        Bytes(object.get(offset as usize..).ok_or(SHORT)?).take(size as usize).map(Bytes)
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Parsed<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(count).ok_or(SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn byte(&mut self) -> Parsed<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn long(&mut self) -> Parsed<u32> {
        let bytes = self.take(4)?;
        Ok(u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
    }

    /// A negative number may take ten bytes; its low 32 bits are kept.
    #[inline]
    pub fn number(&mut self) -> Parsed<u32> {
        let mut value = 0u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value as u32);
            }
        }
        Err("a number in it never ends")
    }

    /// The length of a list, each of whose items takes at least a byte.
    #[inline]
    pub fn count(&mut self) -> Parsed<usize> {
        let count = self.number()? as usize;
        if count <= self.0.len() { Ok(count) } else { Err(SHORT) }
    }

    #[inline]
    pub fn string(&mut self) -> Parsed<&'a [u8]> {
        self.count().and_then(|length| self.take(length))
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let count = self.count()?;
        let mut items = Vec::with_capacity(count.min(MOST_RESERVED_ITEMS));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The item of another list that a number names.
    #[inline]
    pub fn item<'l, T>(&mut self, list: &'l [T]) -> Parsed<&'l T> {
        self.index(list.len()).map(|index| &list[index])
    }

    #[inline]
    pub fn index(&mut self, count: usize) -> Parsed<usize> {
        let index = self.number()? as usize;
        if index < count { Ok(index) } else { Err("it refers to something that it does not hold") }
    }

    /// Passes over a list of numbers.
    #[inline]
    pub fn skip_list(&mut self) -> Parsed<()> {
        for _ in 0..self.count()? {
            self.number()?;
        }
        Ok(())
    }
}

/// A table that is being written.
#[derive(Default)]
pub struct Out(pub Vec<u8>);

impl Out {
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    #[inline]
    pub fn long(&mut self, value: u32) {
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    pub fn number(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Numbers that follow one another, with no count before them.
    #[inline]
    pub fn fields(&mut self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            self.number(number);
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.number(count as u32);
    }

    #[inline]
    pub fn string(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub fn list(&mut self, numbers: &[u32]) {
        self.numbers(numbers.iter().copied());
    }

    #[inline]
    pub fn numbers(&mut self, numbers: impl ExactSizeIterator<Item = u32>) {
        self.count(numbers.len());
        self.fields(numbers);
    }
}
