//! The real file system.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Files, Text, limits, normalize};

/// The file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Disk {
    /// The size in bytes of the largest file that can be read.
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
