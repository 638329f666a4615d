//! The one lexer. A [`Lexicon`] sorts bytes into classes, and a [`Dialect`] reads the literals.
//!
//! It is driven by a table rather than generated because directives change the rules in mid-file. It never fails:
//! what it cannot read becomes a [`Kind::INVALID`] token, which matters only if the line is assembled.

use std::ops::Range;

use wes_core::text::{first_character, pasted_character};
use wes_core::{Kind, Name, Names, Span, Token};

use super::window::Window;

pub const FORM_FEED: u8 = 0x0c;

/// What a byte does at the start of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteClass {
    Blank,
    /// Starts a name.
    Letter,
    /// A token by itself.
    Mark,
    /// A mark that may be the first half of one of the pairs of a [`Lexicon`].
    PairStart,
    /// Starts something that [`Dialect::literal`] reads.
    Literal,
    /// The rest of the line is a comment.
    Comment,
    Invalid,
}

/// The tables that drive the scanner.
#[derive(Clone)]
pub struct Lexicon {
    classes: [ByteClass; 256],
    continues_name: [bool; 256],
    pairs: &'static [(&'static [u8; 2], Kind)],
}

impl Lexicon {
    /// C's names and ASCII's punctuation, digits as literals, and the given operators of two characters.
    pub const fn new(pairs: &'static [(&'static [u8; 2], Kind)]) -> Self {
        let mut lexicon = Lexicon { classes: [ByteClass::Invalid; 256], continues_name: [false; 256], pairs };
        let mut byte = 0u8;
        while byte < 128 {
            lexicon.continues_name[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            lexicon.classes[byte as usize] = match byte {
                b' ' | b'\t' | b'\r' | FORM_FEED => ByteClass::Blank,
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => ByteClass::Letter,
                b'0'..=b'9' => ByteClass::Literal,
                b'!'..=b'~' => ByteClass::Mark,
                _ => ByteClass::Invalid,
            };
            byte += 1;
        }
        let mut pair = 0;
        while pair < pairs.len() {
            let ([first, _], _) = pairs[pair];
            lexicon.classes[*first as usize] = ByteClass::PairStart;
            pair += 1;
        }
        lexicon
    }

    pub const fn with(mut self, class: ByteClass, bytes: &[u8]) -> Self {
        let mut index = 0;
        while index < bytes.len() {
            self.classes[bytes[index] as usize] = class;
            index += 1;
        }
        self
    }

    /// Allows these bytes inside a name. Letters, digits and `_` are always allowed.
    pub const fn in_names(mut self, bytes: &[u8]) -> Self {
        let mut index = 0;
        while index < bytes.len() {
            self.continues_name[bytes[index] as usize] = true;
            index += 1;
        }
        self
    }

    /// Takes back what [`Lexicon::in_names`] has allowed.
    pub const fn not_in_names(mut self, bytes: &[u8]) -> Self {
        let mut index = 0;
        while index < bytes.len() {
            self.continues_name[bytes[index] as usize] = false;
            index += 1;
        }
        self
    }

    #[inline]
    pub fn class(&self, byte: u8) -> ByteClass {
        self.classes[usize::from(byte)]
    }

    #[inline]
    pub fn continues_name(&self, byte: u8) -> bool {
        self.continues_name[usize::from(byte)]
    }
}

/// The kind and value of a token, or the message for one that cannot be read.
pub type Lexeme = Result<(Kind, i64), String>;

#[inline]
pub fn named(kind: Kind, name: Name) -> Lexeme {
    Ok((kind, name.0.into()))
}

/// The lexical rules of one syntax.
pub trait Dialect {
    fn lexicon(&self) -> &Lexicon;

    /// Reads what starts with a byte of [`ByteClass::Literal`], and takes at least that byte. `previous` is the kind of
    /// the token before. Return [`Kind::END`] for a comment that does not end the line.
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, previous: Kind) -> Lexeme;

    /// Interns a name, given its [`wes_core::head_of`].
    #[inline(always)]
    fn intern(&self, names: &mut Names, text: &[u8], head: u128) -> Name {
        names.intern_by_head(text, head)
    }

    /// What to say about a character that this syntax has no use for.
    fn stray(&self, _byte: u8) -> Option<&'static str> {
        None
    }
}

/// A position in one line.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub line: &'a [u8],
    /// The line and whatever follows it.
    onward: &'a [u8],
    pub at: usize,
    /// The position of the line's first byte.
    start: u32,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(line: &'a [u8], span: Span) -> Self {
        Self::in_text(line, 0..line.len(), span)
    }

    /// For a line of a longer text. This scans faster than the line alone would.
    #[inline]
    pub fn in_text(text: &'a [u8], line: Range<usize>, span: Span) -> Self {
        Self { onward: &text[line.start..], line: &text[line], at: 0, start: span.start }
    }

    /// The byte `ahead` bytes on, or 0 past the end.
    #[inline]
    pub fn peek(&self, ahead: usize) -> u8 {
        self.line.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.line[self.at..]
    }

    #[inline]
    pub fn take(&mut self) -> Option<u8> {
        let byte = *self.line.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.line.get(self.at) == Some(&byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let taken = &rest[..rest.iter().position(|&byte| !accepts(byte)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub fn take_rest(&mut self) -> &'a [u8] {
        let rest = self.rest();
        self.at = self.line.len();
        rest
    }

    /// Takes one byte and whatever continues it as a name.
    #[inline(always)]
    pub fn take_name(&mut self, lexicon: &Lexicon) -> &'a [u8] {
        self.take_name_and_head(lexicon).0
    }

    /// As [`Scanner::take_name`], and interns it.
    #[inline(always)]
    pub fn intern_name(&mut self, lexicon: &Lexicon, names: &mut Names) -> Name {
        let (text, head) = self.take_name_and_head(lexicon);
        names.intern_by_head(text, head)
    }

    #[inline(always)]
    fn take_name_and_head(&mut self, lexicon: &Lexicon) -> (&'a [u8], u128) {
        let start = self.at;
        let window = Window::at(self.onward, self.at);
        self.at = (start + window.word_length()).min(self.line.len());
        while self.line.get(self.at).is_some_and(|&byte| lexicon.continues_name(byte)) {
            self.at += 1;
        }
        (&self.line[start..self.at], window.head(self.at - start))
    }

    #[inline]
    pub fn skip_blanks(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | FORM_FEED));
    }

    /// From byte `start` of the line to here.
    #[inline]
    pub fn span_from(&self, start: usize) -> Span {
        Span { start: self.start + start as u32, end: self.start + self.at as u32 }
    }

    /// Goes back or ahead to a position on this line.
    pub fn seek(&mut self, position: u32) {
        self.at = (position - self.start) as usize;
    }

    /// Appends the tokens of the rest of the line, and returns how many more brackets they open than they close.
    #[inline(always)]
    pub fn tokens(&mut self, dialect: &impl Dialect, names: &mut Names, out: &mut Vec<Token>) -> i32 {
        // A local copy of the scanner can stay in registers for the whole loop.
        let mut scanner = *self;
        let mut previous = Kind::END;
        let mut open = 0;
        while let Some(token) = scanner.token(dialect, names, previous) {
            previous = token.kind;
            open += brackets_opened(token.kind);
            out.push(token);
        }
        *self = scanner;
        open
    }

    /// The next token, if there is one before the line's end or its comment.
    #[inline(always)]
    pub fn token(&mut self, dialect: &impl Dialect, names: &mut Names, previous: Kind) -> Option<Token> {
        let lexicon = dialect.lexicon();
        loop {
            while *self.line.get(self.at)? == b' ' {
                self.at += 1;
            }
            let start = self.at;
            let byte = self.line[self.at];
            let (kind, value) = match lexicon.class(byte) {
                ByteClass::Blank => {
                    self.at += 1;
                    continue;
                }
                ByteClass::Letter => {
                    let (text, head) = self.take_name_and_head(lexicon);
                    (Kind::NAME, dialect.intern(names, text, head).0.into())
                }
                ByteClass::Mark => {
                    self.at += 1;
                    (Kind(byte), 0)
                }
                ByteClass::PairStart => (self.operator(lexicon), 0),
                ByteClass::Literal => match self.lend(|scanner| dialect.literal(scanner, names, previous)) {
                    Ok((Kind::END, _)) => continue,
                    Ok(lexeme) => lexeme,
                    Err(message) => invalid(&message, names),
                },
                ByteClass::Comment => return None,
                ByteClass::Invalid => invalid(&self.lend(|scanner| scanner.stray_character(dialect)), names),
            };
            return Some(Token { kind, value, span: self.span_from(start) });
        }
    }

    /// Runs `read` on a copy and takes over its position. If `read` is not inlined, only the copy has to be in memory.
    /// [`wes_core::Cursor::lend`] does the same for tokens, and gives the gain.
    #[inline(always)]
    pub fn lend<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let mut copy = *self;
        let result = read(&mut copy);
        self.at = copy.at;
        result
    }

    /// Takes an operator of two characters, or else one mark.
    #[inline]
    pub fn operator(&mut self, lexicon: &Lexicon) -> Kind {
        let next = [self.peek(0), self.peek(1)];
        match lexicon.pairs.iter().find(|(pair, _)| **pair == next) {
            Some(&(_, kind)) => {
                self.at += 2;
                kind
            }
            None => {
                self.at += 1;
                Kind(next[0])
            }
        }
    }

    #[cold]
    fn stray_character(&mut self, dialect: &impl Dialect) -> String {
        let byte = self.peek(0);
        let rest = self.rest();
        let decoded = first_character(rest);
        self.at += decoded.map_or(1, char::len_utf8);
        if byte.is_ascii_graphic() {
            return match dialect.stray(byte) {
                Some(explanation) => explanation.into(),
                None => format!("`{}` has no meaning here", char::from(byte)),
            };
        }
        if let Some(explanation) = pasted_character(rest) {
            return explanation;
        }
        match decoded {
            Some(character) if !character.is_control() => {
                format!("`{character}` can stand only in a string or a comment")
            }
            _ => format!("the byte {byte:#04x} can stand only in a string or a comment; is this file text?"),
        }
    }
}

/// 1 for an opening bracket, -1 for a closing one.
#[inline(always)]
pub fn brackets_opened(kind: Kind) -> i32 {
    static OPENED: [i8; 256] = {
        let mut opened = [0; 256];
        opened[b'(' as usize] = 1;
        opened[b'[' as usize] = 1;
        opened[b')' as usize] = -1;
        opened[b']' as usize] = -1;
        opened
    };
    OPENED[usize::from(kind.0)].into()
}

#[cold]
fn invalid(message: &str, names: &mut Names) -> (Kind, i64) {
    (Kind::INVALID, names.intern(message.as_bytes()).0.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_ends_at_the_first_byte_that_cannot_continue_it() {
        let lexicon = Lexicon::new(&[]).in_names(b"$");
        for length in 1..40 {
            for byte in 0..=255 {
                let text = [&b"aZ_9".repeat(10)[..length], &[byte, b'x', b' ', b'y']].concat();
                let expected = &text[..if lexicon.continues_name(byte) { length + 2 } else { length }];
                assert_eq!(
                    Scanner::new(&text, Span::NONE).take_name_and_head(&lexicon),
                    (expected, wes_core::head_of(expected))
                );
            }
        }
    }
}
