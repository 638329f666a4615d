//! What an editor and the formatter see of a file.

use wes_core::outline::{Effect, Outline};
use wes_core::{Encoder, Kind, Names};

use super::keywords::{Directive, find_directive};
use super::lexer::{LEXICON, Lexer};
use crate::shared::outline::LineRules;
use crate::shared::scanner::{ByteClass, Dialect, Lexeme, Lexicon, Scanner};

/// Reads a line that may have several statements, and the parameters of a macro.
struct LineLexer(Lexicon);

impl Dialect for LineLexer {
    fn lexicon(&self) -> &Lexicon {
        &self.0
    }

    fn literal(&self, scanner: &mut Scanner, names: &mut Names, previous: Kind) -> Lexeme {
        if !scanner.eat(b'\\') {
            return Lexer.literal(scanner, names, previous);
        }
        scanner.eat(b'@');
        Ok((Kind(b'\\'), 0))
    }
}

fn effect(word: &[u8]) -> Option<Effect> {
    Some(match find_directive(&word.to_ascii_lowercase()) {
        Some(Directive::If(_)) => Effect::Opens,
        Some(Directive::ElseIf | Directive::Else) => Effect::Divides,
        Some(Directive::EndIf) => Effect::Closes,
        Some(Directive::Macro) => Effect::OpensMacro,
        Some(Directive::Repeat | Directive::Iterate(_)) => Effect::OpensBody,
        Some(Directive::EndMacro | Directive::EndRepeat) => Effect::ClosesBody,
        Some(Directive::Inert) => Effect::TakesText,
        Some(_) => Effect::None,
        None if word.eq_ignore_ascii_case(b".req") => Effect::Assigns,
        // The CPU has directives of its own.
        None if word.starts_with(b".") && !word.starts_with(b".L") => Effect::None,
        None => return None,
    })
}

pub fn outline(text: &[u8], encoder: &dyn Encoder) -> Outline {
    let rules = LineRules {
        separator: Some(b';'),
        has_block_comments: true,
        comment_line_mark: Some(b'#'),
        has_text_arguments: true,
        ..LineRules::new(effect)
    };
    rules.outline(
        text,
        &LineLexer(LEXICON.clone().with(ByteClass::Mark, b";").with(ByteClass::Literal, b"\\")),
        encoder,
    )
}
