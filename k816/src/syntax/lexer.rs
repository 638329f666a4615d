//! Source bytes to tokens, and the digest of them that the grammar reads.
//!
//! The lexer settles what a grammar cannot or would be slow at: which words the CPU's table makes mnemonics, and
//! where `dp`, `abs`, `loop`, `push` and `pull` are keywords.

use std::ops::Range;

use wes_core::{Name, Names};

use crate::isa::Mnemonic;

/// Words that are never names.
pub const RESERVED: [&str; 26] = [
    "abstract", "always", "break", "call", "const", "continue", "data", "else", "extern", "far", "func", "goto", "if",
    "import", "inline", "naked", "never", "nocross", "repeat", "return", "return_i", "segment", "unroll", "var",
    "when", "while",
];

/// Words that the lexer takes for keywords by what follows them.
pub const LOOKING_AHEAD: [&str; 5] = ["abs", "dp", "loop", "pull", "push"];

/// Words that the grammar takes for keywords by where they stand.
pub const CONTEXTUAL: [&str; 18] = [
    "address",
    "align",
    "binary",
    "byte",
    "charset",
    "code",
    "elif",
    "endif",
    "error",
    "eval",
    "evalfunc",
    "evaluator",
    "for",
    "main",
    "offsetof",
    "sizeof",
    "warn",
    "word",
];

pub const WIDTHS: [&str; 4] = ["@a8", "@a16", "@i8", "@i16"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Name,
    Keyword,
    /// One of [`CONTEXTUAL`].
    Contextual,
    Register,
    Flag,
    Mnemonic,
    Number,
    Character,
    String,
    Width,
    /// One byte of punctuation.
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub class: Class,
    pub starts_line: bool,
    pub start: u32,
    pub end: u32,
    /// Of any word.
    pub name: Name,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_word(self) -> bool {
        self.name != Name::default()
    }
}

#[derive(Default)]
pub struct Lexed {
    pub tokens: Vec<Token>,
    pub comments: Vec<Range<usize>>,
    pub digest: String,
    /// For each offset in the digest and its end, how many tokens start before it.
    pub tokens_before: Vec<u32>,
    /// Where a block comment starts that never ends.
    pub open_comment: Option<usize>,
    /// Where brackets first nest deeper than [`crate::limits::NESTING`]. Lexing stops there.
    pub too_deep: Option<usize>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What a word is, wherever it stands.
fn classify(word: &[u8]) -> Class {
    let is_in = |list: &[&str]| list.iter().any(|keyword| keyword.as_bytes() == word);
    match word {
        [letter] if b"axyspb".contains(&letter.to_ascii_lowercase()) => Class::Register,
        [letter] if b"cznvdio".contains(&letter.to_ascii_lowercase()) => Class::Flag,
        _ if word.eq_ignore_ascii_case(b"dpr") || word.eq_ignore_ascii_case(b"dbr") => Class::Register,
        _ if Mnemonic::find(word).is_some() => Class::Mnemonic,
        _ if is_in(&RESERVED) || is_in(&LOOKING_AHEAD) => Class::Keyword,
        _ if is_in(&CONTEXTUAL) => Class::Contextual,
        _ => Class::Name,
    }
}

/// Why a word cannot name a declaration, if it cannot.
pub fn reserved_as(word: &[u8]) -> Option<&'static str> {
    match classify(word) {
        Class::Register => Some("a register"),
        Class::Flag => Some("a flag"),
        Class::Mnemonic => Some("a mnemonic"),
        Class::Keyword if RESERVED.iter().any(|keyword| keyword.as_bytes() == word) => Some("a keyword"),
        _ => None,
    }
}

struct Lexer<'a> {
    text: &'a [u8],
    out: Lexed,
    /// For each open bracket, brace and parenthesis, whether the evaluator reads what is inside.
    open: Vec<bool>,
    /// The next brace or bracket is the body of an `evalfunc`.
    awaits_function: bool,
    classes: wes_core::NameMap<Class>,
}

pub fn lex(text: &[u8], names: &mut Names) -> Lexed {
    let out = Lexed::default();
    let mut lexer = Lexer { text, out, open: Vec::new(), awaits_function: false, classes: Default::default() };
    lexer.out.tokens.reserve(text.len() / 4);
    lexer.out.tokens_before.reserve(text.len() / 2);
    let mut at = if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    while lexer.out.too_deep.is_none() {
        let (start, has_break) = lexer.skip_space(at);
        if start == text.len() {
            break;
        }
        if start > at {
            lexer.write(if has_break { "\n" } else { " " });
        }
        at = lexer.token(start, has_break, names);
    }
    lexer.out.tokens_before.push(lexer.out.tokens.len() as u32);
    lexer.out
}

impl Lexer<'_> {
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(b'\n')
    }

    fn write(&mut self, digest: &str) {
        self.out.digest.push_str(digest);
        let before = self.out.tokens.len() as u32;
        self.out.tokens_before.extend(std::iter::repeat_n(before, digest.len()));
    }

    /// Where the next token starts, and whether a line ends before it.
    fn skip_space(&mut self, mut at: usize) -> (usize, bool) {
        let mut has_break = false;
        while let Some(&byte) = self.text.get(at) {
            match (byte, self.byte(at + 1)) {
                (b'\n' | b'\r', _) => (at, has_break) = (at + 1, true),
                (b' ' | b'\t' | 0x0b | 0x0c | 0x1a, _) => at += 1,
                (b'/', b'/') => {
                    let end = memchr::memchr2(b'\n', b'\r', &self.text[at..]).map_or(self.text.len(), |end| at + end);
                    self.out.comments.push(std::mem::replace(&mut at, end)..end);
                }
                (b'/', b'*') => {
                    let end = memchr::memmem::find(&self.text[at + 2..], b"*/").map(|length| at + length + 4);
                    self.out.open_comment = end.is_none().then_some(at);
                    let end = end.unwrap_or(self.text.len());
                    has_break |= self.text[at..end].contains(&b'\n');
                    self.out.comments.push(std::mem::replace(&mut at, end)..end);
                }
                _ => break,
            }
        }
        (at, has_break)
    }

    fn word_end(&self, from: usize) -> usize {
        from + self.text[from..].iter().take_while(|&&byte| is_word_byte(byte)).count()
    }

    /// The end of a string or character, if it has one on its line.
    fn quoted_end(&self, start: usize) -> Option<usize> {
        let mut at = start + 1;
        loop {
            match self.byte(at) {
                b'\n' | b'\r' => return None,
                b'\\' if !matches!(self.byte(at + 1), b'\n' | b'\r') => at += 2,
                byte if byte == self.text[start] => return Some(at + 1),
                _ => at += 1,
            }
        }
    }

    fn follows_value(&self) -> bool {
        self.out
            .tokens
            .last()
            .is_some_and(|last| last.class != Class::Mark || b")]".contains(&self.text[last.start as usize]))
    }

    fn token(&mut self, start: usize, starts_line: bool, names: &mut Names) -> usize {
        let first = self.text[start];
        let second = self.byte(start + 1);
        let in_evaluator = self.open.last() == Some(&true);
        let mut name = Name::default();
        let (class, end) = match first {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                let end = self.word_end(start);
                name = names.intern(&self.text[start..end]);
                (self.word_class(name, start, end), end)
            }
            b'0'..=b'9' => {
                let end = self.word_end(start);
                let has_fraction = self.byte(end) == b'.' && self.byte(end + 1).is_ascii_digit();
                (Class::Number, if has_fraction { self.word_end(end + 1) } else { end })
            }
            b'.' if in_evaluator && second.is_ascii_digit() => (Class::Number, self.word_end(start + 1)),
            b'$' if is_word_byte(second) => (Class::Number, self.word_end(start + 1)),
            b'%' if matches!(second, b'0' | b'1') && !(in_evaluator && self.follows_value()) => {
                (Class::Number, self.word_end(start + 1))
            }
            b'"' | b'\'' => match self.quoted_end(start) {
                Some(end) => (if first == b'"' { Class::String } else { Class::Character }, end),
                None => {
                    (Class::Mark, start + self.text[start..].iter().take_while(|byte| !b"\r\n".contains(byte)).count())
                }
            },
            b'@' if WIDTHS.iter().any(|width| width.as_bytes() == &self.text[start..self.word_end(start + 1)]) => {
                (Class::Width, self.word_end(start + 1))
            }
            0x80.. => (Class::Mark, start + self.text[start..].iter().take_while(|byte| !byte.is_ascii()).count()),
            _ => (Class::Mark, start + 1),
        };
        let text = &self.text[start..end];
        let symbol = match class {
            Class::Name => b'N',
            Class::Register => b'R',
            Class::Flag => b'F',
            Class::Mnemonic if Mnemonic::find(text).is_some_and(Mnemonic::is_only_implied) => b'I',
            Class::Mnemonic => b'M',
            Class::Number if text == b"0" => b'0',
            Class::Number | Class::Character => b'1',
            Class::String => b'S',
            Class::Width => b'W',
            Class::Contextual => b'_',
            Class::Keyword => first,
            Class::Mark if first.is_ascii_graphic() => first,
            Class::Mark => b'`',
        };
        self.out.digest.push(symbol.into());
        self.out.tokens_before.push(self.out.tokens.len() as u32);
        self.out.tokens.push(Token { class, starts_line, start: start as u32, end: end as u32, name });
        match (class, first) {
            (Class::Keyword | Class::Contextual, _) => {
                self.awaits_function |= text == b"evalfunc";
                self.write(str::from_utf8(&text[usize::from(class == Class::Keyword)..]).unwrap_or_default());
            }
            (Class::Mark, b'(') => self.open.push(in_evaluator),
            (Class::Mark, b'[' | b'{') => {
                self.open.push(std::mem::take(&mut self.awaits_function) || in_evaluator || first == b'[')
            }
            (Class::Mark, b')' | b']' | b'}') => drop(self.open.pop()),
            _ => {}
        }
        if self.open.len() > crate::limits::NESTING {
            self.out.too_deep = Some(start);
        }
        end
    }

    fn word_class(&mut self, name: Name, start: usize, end: usize) -> Class {
        let word = &self.text[start..end];
        if self.text[..start].ends_with(b".") && !self.text[..start].ends_with(b"..") {
            return Class::Name;
        }
        let class = self.classes.get_or_insert_with(name, || classify(word));
        if class != Class::Keyword {
            return class;
        }
        let at = end + self.text[end..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let next = self.byte(at);
        let next_word = || classify(&self.text[at..self.word_end(at)]);
        let touches = !self.byte(at + 1).is_ascii_whitespace();
        let starts_value = at > end && (is_word_byte(next) || b"$%'([.".contains(&next) || next == b'&' && touches);
        let is_keyword = match word {
            b"loop" => next == b'{',
            b"dp" | b"abs" => starts_value && !matches!(next_word(), Class::Register | Class::Mnemonic),
            b"push" | b"pull" => {
                starts_value
                    || next == b'#'
                    || at > end && b"-~".contains(&next) && touches && !b"->".contains(&self.byte(at + 1))
            }
            _ => true,
        };
        if is_keyword { Class::Keyword } else { Class::Name }
    }
}
