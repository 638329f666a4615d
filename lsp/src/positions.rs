//! The protocol's way to name places: URIs, and lines with columns in UTF-16 code units.

use std::ops::Range;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq)]
pub struct Extent {
    pub start: Position,
    pub end: Position,
}

/// A document that is no file, such as an unsaved one, gets a name that no file has.
pub fn path_of(uri: &str) -> PathBuf {
    let Some(rest) = uri.strip_prefix("file://") else { return uri.replace('/', ":").into() };
    let path = percent_decode_str(rest.strip_prefix("localhost").unwrap_or(rest)).decode_utf8_lossy();
    path.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&path).into()
}

pub fn uri_of(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    let path = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    format!("file:///{}", percent_encode(path.trim_start_matches('/').as_bytes(), ESCAPED))
}

/// The length of each character in bytes and in code units. A byte that is not UTF-8 is a character.
fn characters(text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|character| (character.len_utf8(), character.len_utf16()));
        valid.chain(chunk.invalid().iter().map(|_| (1, 1)))
    })
}

pub fn code_units(text: &[u8]) -> u32 {
    (if text.is_ascii() { text.len() } else { characters(text).map(|(_, units)| units).sum() }) as u32
}

pub struct Lines<'a> {
    text: &'a [u8],
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
        Self { text, starts: [0].into_iter().chain(ends.map(|at| at + 1)).collect() }
    }

    /// Without its end. Past the last line, the empty range at the end of the text.
    pub fn line(&self, number: u32) -> Range<usize> {
        let start = self.starts.get(number as usize).copied().unwrap_or(self.text.len());
        start..memchr::memchr2(b'\n', b'\r', &self.text[start..]).map_or(self.text.len(), |length| start + length)
    }

    /// The offset of a column of a line, where each character is as wide as `width` makes its code units.
    fn offset_by(&self, line: u32, column: usize, width: impl Fn(usize) -> usize) -> usize {
        let (line, mut passed) = (self.line(line), 0);
        let before = characters(&self.text[line.clone()]).take_while(|&(_, units)| {
            passed += width(units);
            passed <= column
        });
        line.start + before.map(|(bytes, _)| bytes).sum::<usize>()
    }

    pub fn offset(&self, position: Position) -> usize {
        self.offset_by(position.line, position.character as usize, |units| units)
    }

    /// For a column that counts characters.
    pub fn offset_of_character(&self, line: u32, column: usize) -> usize {
        self.offset_by(line, column, |_| 1)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position { line: line as u32, character: code_units(&self.text[self.starts[line]..offset]) }
    }

    pub fn extent(&self, range: Range<usize>) -> Extent {
        Extent { start: self.position(range.start), end: self.position(range.end) }
    }
}
