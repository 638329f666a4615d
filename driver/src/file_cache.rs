//! Reading each file of a build once, and knowing afterwards which they were.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use wes_core::{Files, Text};

/// Files that are each read only once.
pub struct FileCache<'a> {
    files: &'a dyn Files,
    /// `None` for a file that does not exist, which an include path is searched for again and again.
    known: Mutex<BTreeMap<PathBuf, Option<Text>>>,
}

impl<'a> FileCache<'a> {
    /// A cache that starts empty.
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, known: Mutex::default() }
    }

    /// The files that were read, in the order of their paths.
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.known
            .into_inner()
            .unwrap_or_default()
            .into_iter()
            .filter_map(|(path, text)| text.and(Some(path)))
            .collect()
    }
}

impl Files for FileCache<'_> {
    fn read(&self, path: &Path) -> io::Result<Text> {
        if let Some(known) = self.known.lock().ok().and_then(|known| known.get(path).cloned()) {
            return known.ok_or_else(|| io::ErrorKind::NotFound.into());
        }
        let text = self.files.read(path);
        if let Ok(mut known) = self.known.lock()
            && text.as_ref().err().is_none_or(|cause| cause.kind() == io::ErrorKind::NotFound)
        {
            known.insert(path.to_owned(), text.as_ref().ok().cloned());
        }
        text
    }

    fn canonical(&self, path: &Path) -> PathBuf {
        self.files.canonical(path)
    }
}
