//! wes's own format for objects, which suits any CPU: it holds each field and each expression whole.
//!
//! A file is [`MAGIC`], a byte for its version, the CRC-32 of the rest with the lowest byte first, a
//! `records::Header` and a `records::Body`. The last two are in the wire format of `postcard`, version 1.
//!
//! Users keep these files. So a change to `records` or `codes` needs a new version, and a reader for the old one.

mod codes;
mod read;
mod records;
mod rules;
mod write;

use wes_core::{Cpu, Fallible, MemoryFiles, Place, SourceFile, Text, without_editor_marks};

pub use self::read::read_object;
pub use self::write::write_object;
use crate::ar::{self, Archive};
use crate::linker::Input;

/// What an object starts with.
pub const MAGIC: &[u8] = b"\x7fWES";
const VERSION: u8 = 1;

/// An annex: what an object was assembled for, besides its [`Cpu`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// The [`fingerprint`] of the CPU's description, if that is a user's.
    pub description: Option<u32>,
    /// Where a program starts if this object comes first.
    pub origin: i64,
}

/// What an object says of itself.
pub struct Identity {
    pub cpu: Cpu,
    pub provenance: Provenance,
}

/// The CRC-32 of the files of a description, however their lines end.
pub fn fingerprint(texts: &[Text]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for text in texts {
        let text = without_editor_marks(text.clone());
        text.split(|byte| b"\r\n".contains(byte)).for_each(|line| hasher.update(line));
    }
    hasher.finalize()
}

/// Whether a file is such an object, or an archive that starts with one.
pub fn recognize(bytes: &[u8]) -> bool {
    objects(bytes).next().is_some_and(|object| object.starts_with(MAGIC))
}

/// That of each object in a file that [`recognize`] knows.
pub fn identities(file: &SourceFile) -> Fallible<Vec<Identity>, Place> {
    objects(&file.text).map(|object| read::identity(&file.path, object)).collect()
}

/// Reads a file that [`recognize`] knows.
pub fn read(file: &SourceFile, cpu: &Cpu) -> Fallible<Input, Place> {
    if file.text.starts_with(MAGIC) {
        return Ok(Input::Object(Box::new(read_object(&file.path, &file.text, cpu)?)));
    }
    Ok(Input::Library(Box::new(Archive::new(file, cpu, read_object, &MemoryFiles::default())?)))
}

/// The members of an archive, or else the file itself.
fn objects(bytes: &[u8]) -> Box<dyn Iterator<Item = &[u8]> + '_> {
    if bytes.starts_with(ar::MAGIC) { Box::new(ar::contents(bytes)) } else { Box::new([bytes].into_iter()) }
}
