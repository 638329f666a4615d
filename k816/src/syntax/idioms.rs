//! Recognising, at a syntax error, what ca65 or K65 would have taken.

use wes_core::text::brief;
use wes_core::{Diagnostic, Fix, Span, error};

use super::errors::{directive, is_junk, refused_feature, undocumented};
use super::lexer::Class;
use super::{Node, Rule, Tree};

type Hint = Option<Box<Diagnostic>>;

/// The tokens around a syntax error. A distance counts tokens from the one at which the error is.
struct Site<'a> {
    node: Node<'a>,
    tree: &'a Tree,
    /// The token at which the error is.
    at: usize,
    /// The first token of its line.
    line_start: usize,
}

pub fn recognize(node: Node) -> Hint {
    let at = node.tokens().start;
    // Something that is missing belongs to the line of the token before it.
    let line_start = node.tree.line_start(if is_junk(node) { at } else { at.saturating_sub(1) });
    let site = Site { node, tree: node.tree, at, line_start };
    site.refused_feature().or_else(|| site.idiom())
}

impl Site<'_> {
    fn word(&self, distance: isize) -> &[u8] {
        self.tree.token_text(self.at.wrapping_add_signed(distance))
    }

    fn is_letter(&self, distance: isize, letter: &str) -> bool {
        self.word(distance).eq_ignore_ascii_case(letter.as_bytes())
    }

    fn is_class(&self, distance: isize, class: Class) -> bool {
        self.tree.tokens.get(self.at.wrapping_add_signed(distance)).is_some_and(|token| token.class == class)
    }

    /// From the start of one token to the end of another, if the file has both.
    fn span(&self, first: usize, last: usize) -> Option<Span> {
        let start = self.tree.tokens.get(first)?.start;
        let end = self.tree.tokens.get(last)?.end;
        Some(self.tree.span(start as usize..end as usize))
    }

    fn refused_feature(&self) -> Hint {
        (self.line_start..=self.at)
            .find_map(|token| refused_feature(self.tree.token_text(token), self.span(token, token)?))
    }

    /// An error with a fix, which replaces `count` tokens.
    fn respell(&self, count: usize, message: &str, replacement: String) -> Hint {
        let place = self.span(self.at, self.at + count - 1)?;
        let mut hint = error(place, message).help(format!("write `{replacement}`"));
        hint.fix = Some(Fix { place, replacement });
        Some(hint)
    }

    fn idiom(&self) -> Hint {
        let here = self.span(self.at, self.at)?;
        match (self.word(-1), self.word(0), self.word(1)) {
            (b"&", b".", _) => Some(undocumented("a&.n", here)),
            (b"-", b"+", b"+") => Some(undocumented("a-++m", here)),
            (b"&", b"=", _) => Some(undocumented("x&=a-n", here)),
            (_, b"&", _) if self.is_letter(-1, "a") && self.is_letter(1, "x") => Some(undocumented("m=a&x", here)),
            (_, b":", b":") => self.respell(2, "`::` is ca65's way to name a field", ".".into()),
            (b"#", sign @ (b"<" | b">"), _) => {
                self.respell(1, "this is ca65's way to take a byte of an address", format!("&{}", brief(sign)))
            }
            (b"#", b"^", _) => {
                Some(error(here, "`^` is ca65's way to take the bank of an address").help("write `#NAME >> 16`"))
            }
            (_, b"@", name) if self.tree.tokens.get(self.at + 1)?.is_word() => {
                let message = "this is neither a width nor, as in ca65, a local label";
                let hint = self.respell(2, message, format!(".{}", brief(name)))?;
                Some(hint.help("the widths are @a8, @a16, @i8 and @i16"))
            }
            (_, b":", _) => Some(self.stray_colon(here)),
            (_, _, b":") if self.is_letter(0, "a") => Some(size_prefix(here)),
            _ if self.has_register_as_value() => Some(error(here, "a register cannot be part of an expression").help(
                "`a`, `b`, `p`, `s`, `x` and `y` are registers in any case: rename a var or const that is called so",
            )),
            (callee, b"(", _) if self.follows(Class::Name) && self.node.parent().is(Rule::block) => {
                Some(error(here, "a call has no parentheses").help(format!("write `{} a, #5 -> a`", brief(callee))))
            }
            (_, b".", name) if name.eq_ignore_ascii_case(b"sizeof") => {
                Some(error(self.span(self.at, self.at + 1), "`.sizeof( )` is ca65's").help("write `NAME:sizeof`"))
            }
            (_, b".", name) => directive(name, self.span(self.at, self.at + 1)?),
            _ if self.node.parent().is(Rule::unit) && self.tree.tokens[self.at].is_word() => self.bare_definition(here),
            (name, ..) if self.at == self.line_start + 2 && self.word(-2) == b"." => {
                directive(name, self.span(self.at - 2, self.at - 1)?)
            }
            (mnemonic, ..) if is_junk(self.node) && self.follows(Class::Mnemonic) => Some(
                error(here, format!("`{}` cannot take this as its operand", brief(mnemonic)))
                    .help("check the instruction's addressing modes with `wes isa show 65816`"),
            ),
            _ => None,
        }
    }

    /// Whether the token before is on the same line, and of this class.
    fn follows(&self, class: Class) -> bool {
        self.at > self.line_start && self.is_class(-1, class)
    }

    fn has_register_as_value(&self) -> bool {
        let wants_value = self.node.is(Rule::no_value) && !self.tree.tokens[self.at].starts_line;
        let is_stray_operator =
            is_junk(self.node) && matches!(self.word(0), [b'+' | b'-' | b'*' | b'&' | b'|' | b'^', ..]);
        (wants_value && self.is_class(0, Class::Register)) || (is_stray_operator && self.is_class(1, Class::Register))
    }

    fn stray_colon(&self, here: Span) -> Box<Diagnostic> {
        if self.is_letter(-1, "z") || self.is_letter(-1, "f") {
            size_prefix(here)
        } else if self.at == self.line_start || self.follows(Class::Mnemonic) {
            error(here, "K816 has no unnamed labels")
                .help("write a local label such as `.skip:`, or use `if` or `loop`")
        } else {
            error(here, "this `:` starts no size")
                .help("a size is `:byte`, `:word` or `:far`, after a var's or field's name and before any `[N]`")
        }
    }

    /// `NAME = 1`, `NAME := 1` or `NAME:` outside any section.
    fn bare_definition(&self, here: Span) -> Hint {
        let name = brief(self.word(0));
        match (self.word(1), self.word(2)) {
            (b"=", _) | (b":", b"=") => Some(
                error(here, "a definition starts with `const` or `var`")
                    .help(format!("write `const {name} = ...` for a value, or `var {name} = ...` for an address")),
            ),
            (b":", _) => Some(
                error(here, "a label belongs inside a section or data block")
                    .help(format!("write `func {name} {{ }}` or `data {name} {{ }}`")),
            ),
            _ => None,
        }
    }
}

fn size_prefix(span: Span) -> Box<Diagnostic> {
    error(span, "`z:`, `a:` and `f:` are ca65's address sizes").help("write `dp m`, `abs m` or `far m`")
}
