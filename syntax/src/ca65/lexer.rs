//! The tokens of the ca65 syntax. Features change the rules, so the lexer is a value that directives update.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use wes_core::{Kind, Name, NameMap, Names};

use super::keywords;
use super::settings::{Feature, Features, Settings};
use crate::shared::literal::{c_escape, digits};
use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner, named};

pub const KEYWORD: Kind = Kind::private(0);
/// A keyword that is a [`keywords::Rewrite`].
pub const REWRITE: Kind = Kind::private(1);
/// A word with a dot that is no keyword.
pub const UNKNOWN_KEYWORD: Kind = Kind::private(2);
/// A cheap local label. The name includes its `@`.
pub const CHEAP: Kind = Kind::private(3);
/// `:+`, `:--` and so on. The value is the distance.
pub const UNNAMED: Kind = Kind::private(4);
/// `z:`, `a:` or `f:`. The value is the width in bits.
pub const SIZE_PREFIX: Kind = Kind::private(5);
/// `::`
pub const PATH: Kind = Kind::private(6);
/// `:=`
pub const LABEL_ASSIGN: Kind = Kind::private(7);
pub const MODULO: Kind = Kind::private(8);
pub const LOGICAL_XOR: Kind = Kind::private(9);

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";

const PLAIN: Lexicon = Lexicon::new(&[
    (b"<<", Kind::SHIFT_LEFT),
    (b">>", Kind::SHIFT_RIGHT),
    (b"<>", Kind::NOT_EQUAL),
    (b"<=", Kind::LESS_EQUAL),
    (b">=", Kind::GREATER_EQUAL),
    (b"&&", Kind::LOGICAL_AND),
    (b"||", Kind::LOGICAL_OR),
])
.with(ByteClass::Literal, b".\"'$%:aAfFzZ")
.with(ByteClass::Comment, b";")
.with(ByteClass::Invalid, b"@?\\`");

/// Why a line's statement goes on in the next line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    Backslash,
    Comment,
}

pub struct Lexer {
    lexicon: Lexicon,
    pub features: Features,
    pub ignores_case: bool,
    /// What cheap local labels start with.
    pub local_mark: u8,
    pub continuation: Cell<Option<Continuation>>,
    keywords: RefCell<NameMap<(Kind, i64)>>,
    /// For a string that has numeric escapes, which of its bytes they are. The character map leaves those alone.
    pub exact_bytes: RefCell<HashMap<Name, Vec<bool>>>,
}

/// One byte of a string or character.
struct Character {
    byte: u8,
    /// An escape gave it as a number.
    is_exact: bool,
}

impl Lexer {
    pub fn new(settings: &Settings) -> Self {
        let mut lexer = Self {
            lexicon: PLAIN,
            features: settings.features,
            ignores_case: settings.ignore_case,
            local_mark: b'@',
            continuation: Cell::new(None),
            keywords: RefCell::default(),
            exact_bytes: RefCell::default(),
        };
        lexer.update();
        lexer
    }

    /// Call this after changing a setting.
    pub fn update(&mut self) {
        let mut lexicon = PLAIN.with(ByteClass::Literal, &[self.local_mark]);
        if self.ignores_case {
            lexicon = lexicon.with(ByteClass::Literal, LETTERS);
        }
        if self.features.has(Feature::CComments) {
            lexicon = lexicon.with(ByteClass::Literal, b"/");
        }
        if self.features.has(Feature::LineContinuations) {
            lexicon = lexicon.with(ByteClass::Literal, b"\\");
        }
        if self.features.has(Feature::AtInIdentifiers) {
            lexicon = lexicon.in_names(b"@");
        }
        if self.features.has(Feature::DollarInIdentifiers) {
            lexicon = lexicon.in_names(b"$");
        }
        self.lexicon = lexicon;
    }

    #[inline]
    pub fn name(&self, text: &[u8], names: &mut Names) -> Name {
        if self.ignores_case { names.intern(&text.to_ascii_uppercase()) } else { names.intern(text) }
    }

    #[inline]
    fn take_name(&self, scanner: &mut Scanner, names: &mut Names) -> Name {
        if self.ignores_case {
            self.name(scanner.take_name(&self.lexicon), names)
        } else {
            scanner.intern_name(&self.lexicon, names)
        }
    }

    /// Skips to just after the end of a C comment, or else notes that it goes on.
    pub fn skip_comment(&self, scanner: &mut Scanner) {
        match memchr::memmem::find(scanner.rest(), b"*/") {
            Some(length) => {
                scanner.at += length + b"*/".len();
                self.continuation.set(None);
            }
            None => {
                scanner.at = scanner.line.len();
                self.continuation.set(Some(Continuation::Comment));
            }
        }
    }

    /// A name, or a size prefix.
    #[inline]
    fn word(&self, scanner: &mut Scanner, names: &mut Names) -> Lexeme {
        let bits = match scanner.rest() {
            [b'z' | b'Z', b':', ..] => 8,
            [b'a' | b'A', b':', ..] => 16,
            [b'f' | b'F', b':', ..] => 24,
            _ => return named(Kind::NAME, self.take_name(scanner, names)),
        };
        scanner.at += 2;
        Ok((SIZE_PREFIX, bits))
    }

    #[inline]
    fn dot(&self, scanner: &mut Scanner, names: &mut Names) -> Lexeme {
        if !matches!(scanner.peek(1), b'a'..=b'z' | b'A'..=b'Z' | b'_') {
            return Ok((scanner.operator(&self.lexicon), 0));
        }
        let start = scanner.at;
        let name = scanner.intern_name(&self.lexicon, names);
        let word = &scanner.line[start..scanner.at];
        let unknown = (UNKNOWN_KEYWORD, name.0.into());
        match self.keywords.borrow_mut().get_or_insert_with(name, || keywords::find(word).unwrap_or(unknown)) {
            (UNKNOWN_KEYWORD, _) if self.features.has(Feature::LeadingDotInIdentifiers) => {
                named(Kind::NAME, self.name(word, names))
            }
            lexeme => Ok(lexeme),
        }
    }

    #[inline]
    fn number(&self, scanner: &mut Scanner, radix: u32) -> Lexeme {
        let separator = self.features.has(Feature::UnderlineInNumbers).then_some(b'_');
        // Digits that are too high for the radix are taken too, so that the error can name them.
        let is_digit = |byte: u8| if radix == 2 { byte.is_ascii_digit() } else { byte.is_ascii_hexdigit() };
        let text = scanner.take_while(|byte| byte == b'_' || is_digit(byte));
        let radix = match (radix, text, scanner.peek(0)) {
            (10, _, b'h' | b'H') => {
                scanner.at += 1;
                16
            }
            (10, b"0", b'x' | b'X') => {
                scanner.take_name(&self.lexicon);
                return Err("a hexadecimal number starts with `$`, not with `0x`".into());
            }
            (2, [], _) => return Err("`%` starts a binary number; the remainder operator is `.mod`".into()),
            (16, [], _) => return Err("`$` starts a hexadecimal number; the current address is `*`".into()),
            _ => radix,
        };
        if separator.is_some() && text.ends_with(b"_") {
            return Err("a `_` in a number must have a digit after it".into());
        }
        match digits(text, radix, separator) {
            Ok(value @ 0..=0xffff_ffff) => Ok((Kind::NUMBER, value)),
            Ok(_) => Err("this number does not fit in 32 bits".into()),
            Err(_) if separator.is_none() && text.contains(&b'_') => {
                Err("a `_` in a number needs `.feature underline_in_numbers`".into())
            }
            Err(message) => Err(message),
        }
    }

    /// Reads one byte of a string or character. `None` is the end of the line.
    fn character(&self, scanner: &mut Scanner) -> Option<Result<Character, String>> {
        let byte = scanner.take()?;
        if byte != b'\\' || !self.features.has(Feature::StringEscapes) {
            return Some(Ok(Character { byte, is_exact: false }));
        }
        if scanner.eat(b'?') {
            return Some(Ok(Character { byte: b'?', is_exact: false }));
        }
        let is_exact = matches!(scanner.peek(0), b'0'..=b'7' | b'x' | b'X');
        Some(c_escape(scanner).map(|byte| Character { byte, is_exact }))
    }

    fn string(&self, scanner: &mut Scanner, names: &mut Names, quote: u8) -> Lexeme {
        let unclosed = || format!("this string has no closing `{}`", char::from(quote));
        let name = if self.features.has(Feature::StringEscapes) {
            let mut characters = Vec::new();
            while !scanner.eat(quote) {
                characters.push(self.character(scanner).ok_or_else(unclosed)?);
            }
            // A bad escape is reported only now, so that its token takes in the whole string.
            let mut bytes = Vec::new();
            let mut exact = Vec::new();
            for character in characters {
                let character = character?;
                bytes.push(character.byte);
                exact.push(character.is_exact);
            }
            let mut name = names.intern(&bytes);
            if exact.contains(&true) {
                name = names.twin(name);
                self.exact_bytes.borrow_mut().insert(name, exact);
            }
            name
        } else {
            let bytes = scanner.take_while(|byte| byte != quote);
            scanner.take().ok_or_else(unclosed)?;
            names.intern(bytes)
        };
        match names.bytes(name) {
            &[byte] if quote == b'\'' => Ok((Kind::CHARACTER, byte.into())),
            _ => named(Kind::STRING, name),
        }
    }

    fn character_constant(&self, scanner: &mut Scanner) -> Lexeme {
        let is_lone_backslash = scanner.rest().starts_with(b"\\'") && scanner.peek(2) != b'\'';
        let byte = if is_lone_backslash {
            scanner.take()
        } else {
            self.character(scanner).transpose()?.map(|character| character.byte)
        };
        match byte {
            Some(byte) if scanner.eat(b'\'') || self.features.has(Feature::MissingCharTerm) => {
                Ok((Kind::CHARACTER, byte.into()))
            }
            _ => Err("a character is one byte between two `'`; a string goes in double quotes".into()),
        }
    }

    /// What follows the first byte of a token that does not start a name.
    #[inline]
    fn marked(&self, first: u8, scanner: &mut Scanner, names: &mut Names) -> Lexeme {
        match first {
            b'$' if !scanner.peek(0).is_ascii_hexdigit() && self.features.has(Feature::DollarIsPc) => {
                Ok((Kind(b'$'), 0))
            }
            b'$' => self.number(scanner, 16),
            b'%' => self.number(scanner, 2),
            b':' if scanner.eat(b':') => Ok((PATH, 0)),
            b':' if scanner.eat(b'=') => Ok((LABEL_ASSIGN, 0)),
            b':' => Ok(match distance(scanner) {
                0 => (Kind(b':'), 0),
                distance => (UNNAMED, distance),
            }),
            b'\'' if !self.features.has(Feature::LooseStringTerm) => self.character_constant(scanner),
            b'"' | b'\'' => self.string(scanner, names, first),
            b'/' if scanner.eat(b'*') => {
                self.skip_comment(scanner);
                Ok((Kind::END, 0))
            }
            b'/' => Ok((Kind(b'/'), 0)),
            b'\\' if scanner.rest().trim_ascii().is_empty() => {
                self.continuation.set(Some(Continuation::Backslash));
                Ok((Kind::END, 0))
            }
            b'\\' => Err("a `\\` that continues a line must be the last thing on it".into()),
            _ => Ok((UNNAMED, distance(scanner))),
        }
    }
}

/// Takes a run of `+` or `-`, or of `>` or `<`.
fn distance(scanner: &mut Scanner) -> i64 {
    match scanner.peek(0) {
        mark @ (b'+' | b'>') => scanner.take_while(|byte| byte == mark).len() as i64,
        mark @ (b'-' | b'<') => -(scanner.take_while(|byte| byte == mark).len() as i64),
        _ => 0,
    }
}

impl Dialect for Lexer {
    #[inline]
    fn lexicon(&self) -> &Lexicon {
        &self.lexicon
    }

    #[inline]
    fn literal(&self, scanner: &mut Scanner, names: &mut Names, _: Kind) -> Lexeme {
        match scanner.peek(0) {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(scanner, names),
            b'0'..=b'9' => self.number(scanner, 10),
            b'.' => self.dot(scanner, names),
            b'@' | b'?' if self.lexicon.continues_name(scanner.peek(1)) => named(CHEAP, self.take_name(scanner, names)),
            first => {
                scanner.at += 1;
                self.marked(first, scanner, names)
            }
        }
    }

    fn stray(&self, byte: u8) -> Option<&'static str> {
        match byte {
            b'\\' => Some("a `\\` continues a line only after `.feature line_continuations`"),
            b'?' => Some("a local label starts with `?` only after `.localchar '?'`"),
            _ => None,
        }
    }
}
