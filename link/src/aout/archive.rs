//! v7 archives, as libraries for the linker.

use std::ops::Range;

use wes_core::{Cpu, Fallible, Object, Place, SourceFile, error};

use super::read::{Entry, Parts, read_object};
use super::{GLOBAL, TEXT, UNDEFINED, unpadded, word_at};
use crate::linker::{Library, Search};

pub(super) const MAGIC: u16 = 0o177545;
const HEADER_BYTES: usize = 26;
const NAME_BYTES: usize = 14;
const SIZE_OFFSET: usize = 22;
/// The member that `ranlib` adds.
const INDEX: &[u8] = b"__.SYMDEF";

/// The annex of an object that came from an archive.
pub(super) struct MemberName(pub Vec<u8>);

struct Member {
    name: Vec<u8>,
    bytes: Range<usize>,
}

pub struct Archive {
    file: SourceFile,
    cpu: Cpu,
    members: Vec<Member>,
    has_index: bool,
}

impl Archive {
    pub fn recognize(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC.to_le_bytes())
    }

    pub fn read(file: &SourceFile, cpu: &Cpu) -> Fallible<Archive, Place> {
        let damaged =
            |what: String| error(None, format!("{}{what}", file.path.display())).help("make the archive again");
        let mut archive = Archive { file: file.clone(), cpu: cpu.clone(), members: Vec::new(), has_index: false };
        let mut at = size_of_val(&MAGIC);
        while at < file.text.len() {
            let cut_short = || damaged(" is cut short".into());
            let (header, rest) = file.text[at..].split_at_checked(HEADER_BYTES).ok_or_else(cut_short)?;
            let size = usize::from(word_at(header, SIZE_OFFSET)) << 16 | usize::from(word_at(header, SIZE_OFFSET + 2));
            let name = unpadded(&header[..NAME_BYTES]);
            let contents = rest.get(..size).ok_or_else(cut_short)?;
            at += HEADER_BYTES;
            if name == INDEX {
                archive.has_index = true;
            } else {
                Parts::of(contents).map_err(|why| damaged(format!("({}) {why}", name.escape_ascii())))?;
                archive.members.push(Member { name: name.to_vec(), bytes: at..at + size });
            }
            at += size.next_multiple_of(2);
        }
        Ok(archive)
    }

    fn exports(&self, member: usize) -> impl Iterator<Item = Entry<'_>> {
        let parts = Parts::of(&self.file.text[self.members[member].bytes.clone()]);
        let symbols = parts.into_iter().flat_map(|parts| parts.symbols());
        symbols.filter(|entry| entry.kind & GLOBAL != 0 && entry.kind != GLOBAL | UNDEFINED)
    }
}

impl Library for Archive {
    fn search(&self) -> Search {
        if self.has_index { Search::Repeated } else { Search::Once }
    }

    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn defines(&self, member: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        self.exports(member).any(|entry| is_wanted(entry.name))
    }

    fn initializes(&self, member: usize, is_common: &dyn Fn(&[u8]) -> bool) -> bool {
        self.exports(member).any(|entry| entry.kind != GLOBAL | TEXT && is_common(entry.name))
    }

    fn read(&self, member: usize) -> Fallible<Object, Place> {
        let Member { name, bytes } = &self.members[member];
        let path = format!("{}({})", self.file.path.display(), name.escape_ascii());
        let mut object = read_object(path.as_ref(), &self.file.text[bytes.clone()], &self.cpu)?;
        object.annexes.push(Box::new(MemberName(name.clone())));
        Ok(object)
    }
}
