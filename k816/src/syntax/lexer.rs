//! Source bytes to tokens, and the digest of them that the grammar reads.
//!
//! In the digest a token is one character for its class, and a keyword is spelled out: `func f1 { a = 7 }` becomes
//! `func N { R = 1 }`.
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

/// 0 if the text does not start with one.
pub fn byte_order_mark_length(text: &[u8]) -> usize {
    const MARK: &[u8] = b"\xef\xbb\xbf";
    if text.starts_with(MARK) { MARK.len() } else { 0 }
}

const VERTICAL_TAB: u8 = 0x0b;
const FORM_FEED: u8 = 0x0c;
/// Ends a text file in DOS and CP/M.
const CONTROL_Z: u8 = 0x1a;

/// The character that stands for a token in the digest.
fn digest_symbol(class: Class, text: &[u8]) -> u8 {
    match class {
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
        Class::Keyword => text[0],
        Class::Mark if text[0].is_ascii_graphic() => text[0],
        Class::Mark => b'`',
    }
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
    let mut lexer =
        Lexer { text, out: Lexed::default(), open: Vec::new(), awaits_function: false, classes: Default::default() };
    // Typical source has a token in every four bytes, and a digest of half its length.
    lexer.out.tokens.reserve(text.len() / 4);
    lexer.out.tokens_before.reserve(text.len() / 2);
    let mut at = byte_order_mark_length(text);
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
                (b'\n' | b'\r', _) => {
                    has_break = true;
                    at += 1;
                }
                (b' ' | b'\t' | VERTICAL_TAB | FORM_FEED | CONTROL_Z, _) => at += 1,
                (b'/', b'/') => {
                    let end = self.line_end(at);
                    self.out.comments.push(at..end);
                    at = end;
                }
                (b'/', b'*') => {
                    let end = self.block_comment_end(at);
                    has_break |= self.text[at..end].contains(&b'\n');
                    self.out.comments.push(at..end);
                    at = end;
                }
                _ => break,
            }
        }
        (at, has_break)
    }

    fn line_end(&self, from: usize) -> usize {
        memchr::memchr2(b'\n', b'\r', &self.text[from..]).map_or(self.text.len(), |length| from + length)
    }

    fn block_comment_end(&mut self, start: usize) -> usize {
        let inside = start + "/*".len();
        let Some(length) = memchr::memmem::find(&self.text[inside..], b"*/") else {
            self.out.open_comment = Some(start);
            return self.text.len();
        };
        inside + length + "*/".len()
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

    /// After a value, the evaluator's `%` is the remainder, and starts no binary number.
    fn follows_value(&self) -> bool {
        let Some(last) = self.out.tokens.last() else { return false };
        last.class != Class::Mark || matches!(self.text[last.start as usize], b')' | b']')
    }

    fn is_in_evaluator(&self) -> bool {
        self.open.last() == Some(&true)
    }

    /// The class and the end of a token that is not a word.
    fn scan_literal_or_mark(&self, start: usize) -> (Class, usize) {
        let first = self.text[start];
        let second = self.byte(start + 1);
        match first {
            b'0'..=b'9' => {
                let end = self.word_end(start);
                let has_fraction = self.byte(end) == b'.' && self.byte(end + 1).is_ascii_digit();
                (Class::Number, if has_fraction { self.word_end(end + 1) } else { end })
            }
            b'.' if self.is_in_evaluator() && second.is_ascii_digit() => (Class::Number, self.word_end(start + 1)),
            b'$' if is_word_byte(second) => (Class::Number, self.word_end(start + 1)),
            b'%' if self.is_in_evaluator() && self.follows_value() => (Class::Mark, start + 1),
            b'%' if matches!(second, b'0' | b'1') => (Class::Number, self.word_end(start + 1)),
            b'"' | b'\'' => match self.quoted_end(start) {
                Some(end) if first == b'"' => (Class::String, end),
                Some(end) => (Class::Character, end),
                None => (Class::Mark, self.line_end(start)),
            },
            b'@' => {
                let end = self.word_end(start + 1);
                let is_width = WIDTHS.iter().any(|width| width.as_bytes() == &self.text[start..end]);
                if is_width { (Class::Width, end) } else { (Class::Mark, start + 1) }
            }
            _ if first.is_ascii() => (Class::Mark, start + 1),
            _ => (Class::Mark, start + self.text[start..].iter().take_while(|byte| !byte.is_ascii()).count()),
        }
    }

    /// Reads one token, and returns its end.
    fn token(&mut self, start: usize, starts_line: bool, names: &mut Names) -> usize {
        let first = self.text[start];
        let mut name = Name::default();
        let (class, end) = if first.is_ascii_alphabetic() || first == b'_' {
            let end = self.word_end(start);
            name = names.intern(&self.text[start..end]);
            (self.word_class(name, start, end), end)
        } else {
            self.scan_literal_or_mark(start)
        };
        let text = &self.text[start..end];
        self.out.digest.push(digest_symbol(class, text).into());
        self.out.tokens_before.push(self.out.tokens.len() as u32);
        self.out.tokens.push(Token { class, starts_line, start: start as u32, end: end as u32, name });
        match class {
            // A keyword's symbol is its first letter.
            Class::Keyword => self.write(str::from_utf8(&text[1..]).unwrap_or_default()),
            Class::Contextual => {
                self.awaits_function |= text == b"evalfunc";
                self.write(str::from_utf8(text).unwrap_or_default());
            }
            Class::Mark => self.track_brackets(first),
            _ => {}
        }
        if self.open.len() > crate::limits::NESTING {
            self.out.too_deep = Some(start);
        }
        end
    }

    fn track_brackets(&mut self, mark: u8) {
        match mark {
            b'(' => self.open.push(self.is_in_evaluator()),
            b'[' | b'{' => {
                let is_function_body = std::mem::take(&mut self.awaits_function);
                self.open.push(is_function_body || self.is_in_evaluator() || mark == b'[');
            }
            b')' | b']' | b'}' => {
                self.open.pop();
            }
            _ => {}
        }
    }

    fn word_class(&mut self, name: Name, start: usize, end: usize) -> Class {
        let word = &self.text[start..end];
        // Any word may name a field or a local label. `..` makes a range.
        if self.text[..start].ends_with(b".") && !self.text[..start].ends_with(b"..") {
            return Class::Name;
        }
        let class = self.classes.get_or_insert_with(name, || classify(word));
        if class == Class::Keyword && !self.acts_as_keyword(word, end) {
            return Class::Name;
        }
        class
    }

    /// For one of [`LOOKING_AHEAD`], this goes by what follows: `dp ptr` has a prefix, and `dp = a` stores to a var.
    fn acts_as_keyword(&self, word: &[u8], end: usize) -> bool {
        let at = end + self.text[end..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let is_apart = at > end;
        let next = self.byte(at);
        let second = self.byte(at + 1);
        // A sign that touches what follows is unary, as in `push -1`.
        let is_unary = !second.is_ascii_whitespace();
        let starts_atom = is_word_byte(next) || b"$%'([.".contains(&next);
        let starts_value = is_apart && (starts_atom || (next == b'&' && is_unary));
        match word {
            b"loop" => next == b'{',
            b"dp" | b"abs" => {
                let next_word = &self.text[at..self.word_end(at)];
                starts_value && !matches!(classify(next_word), Class::Register | Class::Mnemonic)
            }
            b"push" | b"pull" => {
                // `push --` is a step, and `push ->` a call with outputs.
                let is_negation = matches!(next, b'-' | b'~') && is_unary && !matches!(second, b'-' | b'>');
                starts_value || next == b'#' || (is_apart && is_negation)
            }
            _ => true,
        }
    }
}
