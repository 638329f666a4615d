//! The only way that the libraries reach files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

/// The bytes of a file or of an expansion, shared rather than copied.
pub type Text = bytes::Bytes;

/// Where included files and other inputs come from.
pub trait Files: Sync {
    /// All of a file.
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

/// Files held in memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles {
    files: BTreeMap<PathBuf, Text>,
}

impl MemoryFiles {
    /// Adds a file, or replaces it.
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
