//! Archives of ELF objects, as `ar` writes them.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};
use wes_core::{Binding, Cpu, Definition, Fallible, Files, Object, Place, SourceFile, Text, error};

use crate::linker::{Library, Search};

pub const MAGIC: &[u8] = b"!<arch>\n";
const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_BYTES: u64 = 60;
/// The names of an index may overlap in the file. Together they may be this many times as large as it.
const INDEX_GROWTH: usize = 16;

/// An annex of an object that comes from an archive.
pub struct Member {
    pub archive: PathBuf,
    pub name: Vec<u8>,
}

pub type ReadObject = fn(&Path, &[u8], &Cpu) -> Fallible<Object, Place>;

pub struct Archive {
    file: SourceFile,
    cpu: Cpu,
    read_object: ReadObject,
    /// The names that members define, one after another, and where each ends.
    names: Vec<u8>,
    ends: Vec<usize>,
    members: Vec<IndexedMember>,
    /// The files that a thin archive lists, by their names in it.
    listed: HashMap<Vec<u8>, std::io::Result<Text>>,
}

struct IndexedMember {
    /// Of its header.
    offset: u64,
    /// Which of the archive's names it defines.
    names: Range<usize>,
}

/// Whether a file is an archive, thin or not.
pub fn recognizes(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

/// The contents of the members, as far as they can be read.
pub fn contents(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let members = ArchiveFile::parse(bytes).ok().into_iter().flat_map(|archive| archive.members());
    members.map_while(move |member| member.ok()?.data(bytes).ok())
}

impl Archive {
    /// `files` supplies the members of a thin archive.
    pub fn new(file: &SourceFile, cpu: &Cpu, read_object: ReadObject, files: &dyn Files) -> Fallible<Archive, Place> {
        let mut archive = Archive {
            file: file.clone(),
            cpu: cpu.clone(),
            read_object,
            names: Vec::new(),
            ends: vec![0],
            members: Vec::new(),
            listed: HashMap::new(),
        };
        let parsed = ArchiveFile::parse(&file.text[..]).map_err(|cause| archive.damaged(cause))?;
        if parsed.is_thin() {
            for member in parsed.members() {
                let member = member.map_err(|cause| archive.damaged(cause))?;
                let text = files.read(&archive.listed_path(&member));
                archive.listed.insert(member.name().into(), text);
            }
        }
        if let Some(index) = parsed.symbols().map_err(|cause| archive.damaged(cause))? {
            for symbol in index {
                let symbol = symbol.map_err(|cause| archive.damaged(cause))?;
                archive.add(symbol.offset().0, symbol.name())?;
            }
            return Ok(archive);
        }
        for offset in archive.offsets()? {
            let object = archive.read_at(offset)?;
            for symbol in
                object.symbols.all.iter().filter(|symbol| symbol.binding != Binding::Local && symbol.is_defined())
            {
                archive.add(offset, object.names.bytes(symbol.name))?;
            }
        }
        Ok(archive)
    }

    /// Where the header of each member is, whether or not the index has it.
    pub fn offsets(&self) -> Fallible<Vec<u64>, Place> {
        let bytes = &self.file.text[..];
        let mut offsets = Vec::new();
        for member in ArchiveFile::parse(bytes).map_err(|cause| self.damaged(cause))?.members() {
            let member = member.map_err(|cause| self.damaged(cause))?;
            // A member's header has a fixed place in the file, whatever kind of name follows it.
            let header = member.header().map_or(0, |header| std::ptr::from_ref(header).addr() - bytes.as_ptr().addr());
            offsets.push(header as u64);
        }
        Ok(offsets)
    }

    /// A thin archive names its members from its own folder.
    fn listed_path(&self, member: &ArchiveMember) -> PathBuf {
        self.file.path.with_file_name("").join(&*String::from_utf8_lossy(member.name()))
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Box<wes_core::Report> {
        error(None, format!("{} is damaged: {cause}", self.file.path.display())).help("build the archive again")
    }

    fn add(&mut self, offset: u64, name: &[u8]) -> Fallible<(), Place> {
        if self.names.len() > self.file.text.len() * INDEX_GROWTH
            || offset.saturating_add(HEADER_BYTES) > self.file.text.len() as u64
        {
            return Err(self.damaged("its index does not fit it"));
        }
        let number = self.ends.len() - 1;
        self.names.extend_from_slice(name);
        self.ends.push(self.names.len());
        match self.members.last_mut() {
            Some(last) if last.offset == offset => last.names.end += 1,
            _ => self.members.push(IndexedMember { offset, names: number..number + 1 }),
        }
        Ok(())
    }

    /// Reads the member at one of the [`Archive::offsets`].
    pub fn read_at(&self, offset: u64) -> Fallible<Object, Place> {
        let bytes = &self.file.text[..];
        let member = ArchiveFile::parse(bytes).and_then(|archive| archive.member(ArchiveOffset(offset)));
        let member = member.map_err(|cause| self.damaged(cause))?;
        let archive = self.file.path.clone();
        let mut name = member.name().to_vec();
        let mut object = match self.listed.get(&name) {
            None => {
                let contents = member.data(bytes).map_err(|cause| self.damaged(cause))?;
                let path = format!("{}({})", archive.display(), wes_core::text::brief(&name));
                (self.read_object)(path.as_ref(), contents, &self.cpu)?
            }
            Some(text) => {
                let path = self.listed_path(&member);
                let text = text.as_ref().map_err(|cause| {
                    error(None, format!("cannot read {}, which {} lists: {cause}", path.display(), archive.display()))
                        .help("a thin archive holds no copies: keep its members where they were, or make it again")
                })?;
                name = path.as_os_str().as_encoded_bytes().into();
                (self.read_object)(&path, text, &self.cpu)?
            }
        };
        object.annexes.push(Box::new(Member { archive, name }));
        Ok(object)
    }
}

impl Library for Archive {
    fn search(&self) -> Search {
        Search::Repeated
    }

    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn defines(&self, member: usize, is_wanted: &dyn Fn(&[u8]) -> bool) -> bool {
        self.members[member].names.clone().any(|name| is_wanted(&self.names[self.ends[name]..self.ends[name + 1]]))
    }

    fn initializes(&self, member: usize, is_common: &dyn Fn(&[u8]) -> bool) -> bool {
        let has_contents = |object: Object| {
            let is_data = |symbol: &&wes_core::Symbol| {
                symbol.binding == Binding::Global
                    && matches!(symbol.definition, Definition::Expr(_))
                    && !wes_elf::is_function(symbol)
            };
            object.symbols.all.iter().filter(is_data).any(|symbol| is_common(object.names.bytes(symbol.name)))
        };
        self.defines(member, is_common) && self.read(member).is_ok_and(has_contents)
    }

    fn read(&self, member: usize) -> Fallible<Object, Place> {
        self.read_at(self.members[member].offset)
    }
}
