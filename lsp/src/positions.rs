//! The protocol's way to name places in a text: lines, with columns in UTF-16 code units.

use std::ops::Range;

use gen_lsp_types::Position;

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
        let line = self.line(line);
        let mut passed = 0;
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

    pub fn range(&self, range: Range<usize>) -> gen_lsp_types::Range {
        gen_lsp_types::Range { start: self.position(range.start), end: self.position(range.end) }
    }
}
