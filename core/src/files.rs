//! The only way that the libraries reach files.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use crate::limits;

/// The bytes of a file or of an expansion, shared rather than copied.
pub type Text = bytes::Bytes;

/// Where included files and other inputs come from.
pub trait Files: Sync {
    fn read(&self, path: &Path) -> io::Result<Text>;

    /// The files in and below a folder. Only an editor asks, to find the rest of a program.
    fn list(&self, _folder: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// A path that is the same for every way to name one file or folder. Where there are links, they are followed.
    fn canonical(&self, path: &Path) -> PathBuf {
        normalize(path)
    }

    /// A path without `.` and `..` that leads where `path` does. After a link to a folder, `..` is the parent of the
    /// link's target, and so cannot just be struck out.
    fn simplify(&self, path: &Path) -> PathBuf {
        let plain = normalize(path);
        if !path.components().any(|part| part == Component::ParentDir) {
            return plain;
        }
        let canonical = self.canonical(path);
        if canonical == self.canonical(&plain) { plain } else { canonical }
    }
}

/// The file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Disk {
    pub const LARGEST: u64 = limits::FILE_BYTES;

    /// Reads a stream that is expected to hold about `size` bytes, up to the limit on files.
    pub fn read_stream(stream: impl Read, size: u64) -> io::Result<Text> {
        let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20));
        if size > limits::FILE_BYTES {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        let length = stream.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if length as u64 > limits::FILE_BYTES { Err(too_large()) } else { Ok(bytes.into()) }
    }
}

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Text> {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        Self::read_stream(file, size)
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let is_visible = |entry: &walkdir::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries =
            walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_visible);
        let files = entries.take(limits::FOLDER_ENTRIES).flatten().filter(|entry| entry.file_type().is_file());
        files.map(walkdir::DirEntry::into_path).collect()
    }

    fn canonical(&self, path: &Path) -> PathBuf {
        // The end of the path need not exist.
        for start in path.ancestors() {
            let existing = if start.as_os_str().is_empty() { Path::new(".") } else { start };
            if let (Ok(real), Ok(rest)) = (existing.canonicalize(), path.strip_prefix(start)) {
                return normalize(&real.join(rest));
            }
        }
        normalize(path)
    }
}

/// Files held in memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles {
    files: BTreeMap<PathBuf, Text>,
}

impl MemoryFiles {
    pub fn insert(&mut self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) {
        self.files.insert(normalize(path.as_ref()), bytes.into().into());
    }
}

impl Files for MemoryFiles {
    fn read(&self, path: &Path) -> io::Result<Text> {
        self.files.get(&normalize(path)).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> Vec<PathBuf> {
        self.files.keys().filter(|path| path.starts_with(normalize(folder))).cloned().collect()
    }
}

/// The path without `.` and `..`. Links are not followed.
pub fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}
