//! Character maps: the code that each byte of a string or character constant stands for.

/// A code for each of the 256 bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charmap([u8; 256]);

type Maker = fn() -> Charmap;

/// The maps that a source can ask for by name.
pub const NAMED: [(&str, Maker); 7] = [
    ("ascii", Charmap::default),
    ("petscii", Charmap::petscii),
    ("screen", Charmap::commodore_screen),
    ("atascii", Charmap::atascii),
    ("atari_screen", Charmap::atari_screen),
    ("apple2", Charmap::apple2),
    ("osi", Charmap::ohio_scientific),
];

impl Default for Charmap {
    fn default() -> Self {
        Self(std::array::from_fn(|byte| byte as u8))
    }
}

impl Charmap {
    pub fn named(name: &[u8]) -> Option<Charmap> {
        NAMED.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, make)| make())
    }

    #[inline]
    pub fn code(&self, byte: u8) -> u8 {
        self.0[usize::from(byte)]
    }

    pub fn set(&mut self, byte: u8, code: u8) {
        self.0[usize::from(byte)] = code;
    }

    /// Gives each of `bytes` the code at the same place in `codes`.
    fn with(mut self, bytes: impl IntoIterator<Item = u8>, codes: impl IntoIterator<Item = u8>) -> Self {
        for (byte, code) in bytes.into_iter().zip(codes) {
            self.set(byte, code);
        }
        self
    }

    /// Commodore's character set with both cases. Codes that letters and controls displace go where those were.
    pub fn petscii() -> Self {
        Self::default()
            .with(b'a'..=b'z', 0x41..)
            .with(b'A'..=b'Z', 0xc1..)
            .with(0xc0..=0xdf, 0x60..)
            .with(*b"\\_`{|}~\x7f", [0xbf, 0xa4, 0xad, 0xb3, 0xdd, 0xab, 0xb1, 0xdf])
            .with([0x08, 0x0a, 0x0b, 0x0c, 0x0d, 0x11, 0x14, 0x93], [0x14, 0x0d, 0x11, 0x93, 0x0a, 0x0b, 0x08, 0x0c])
    }

    /// What goes into a Commodore's screen memory to show the PETSCII character.
    fn commodore_screen() -> Self {
        // By block of 32 codes.
        const FLIPPED_BITS: [u8; 8] = [0x80, 0x00, 0x40, 0x20, 0x40, 0xc0, 0x80, 0x80];
        Self(Self::petscii().0.map(|code| code ^ FLIPPED_BITS[usize::from(code >> 5)]))
    }

    /// ASCII, but for the bell, the tab, the line end and the form feed.
    pub fn atascii() -> Self {
        Self::default().with([0x07, 0x09, 0x0a, 0x0c], [0xfd, 0x7f, 0x9b, 0x7d])
    }

    /// What goes into an Atari's screen memory to show the ATASCII character.
    fn atari_screen() -> Self {
        Self(Self::atascii().0.map(|code| match code & 0x7f {
            0x00..=0x1f => code + 0x40,
            0x20..=0x5f => code - 0x20,
            _ => code,
        }))
    }

    /// Normal text on an Apple II has the high bit set.
    fn apple2() -> Self {
        Self(Self::default().0.map(|code| code | 0x80))
    }

    pub fn ohio_scientific() -> Self {
        Self::default().with(*b"|}~\x7f", [0x7d, 0x7c, 0x7f, 0x7e])
    }

    /// From KOI8-R to the Agat's character generator. What that lacks becomes a space.
    pub fn agat() -> Self {
        Self::default()
            .with(0x7f..=0xbf, std::iter::repeat(0xa0))
            .with(0x20..=0x5f, 0xa0..)
            .with(0x60..=0x7e, 0x40..)
            .with(0xc0..=0xdf, 0x60..)
            .with(0x80..=0x8a, [0x1b, 0x5c, 0x10, 0x12, 0x1d, 0x1f, 0x13, 0x1c, 0x11, 0x1e, 0x14])
            .with([0x8c, 0x8d, 0x95, 0x96, 0x98, 0x99], [0x02, 0x5f, 0x9e, 0x04, 0x3c, 0x3e])
            .with([0x9c, 0x9d, 0x9f, 0xa3, 0xb3], [0x30, 0x32, 0x2f, 0x0f, 0x9f])
    }
}
