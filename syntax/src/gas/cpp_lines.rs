//! Telling a directive of the C preprocessor from a comment, in a source that has not been through it.
//!
//! To GNU as both are comments, so it assembles both branches of an `#ifdef`. A line counts as a directive only if it
//! reads as one: `# if carry is set` does not.

use std::collections::HashSet;

use wes_core::{Assembler, Diagnostic, Fallible, Name, ScopeId, Span, error};

const HELP: &str = "run cpp first: name the file with a capital `.S` and build it with gcc";

/// What has been seen of a source's `#` lines.
#[derive(Default)]
pub struct CppLines {
    /// An `#if` that is a directive if an `#endif` follows.
    open_if: Option<Span>,
    defines: Vec<Define>,
    /// The names that `.ifdef` or `.ifndef` has tested below a `#define`.
    tested: HashSet<Name>,
}

struct Define {
    name: Vec<u8>,
    hash: Span,
    /// A blank follows the `#`, so it may be a remark.
    is_spaced: bool,
}

impl CppLines {
    /// Checks the `text` after a `#` that starts a comment.
    pub fn check(&mut self, text: &[u8], hash: Span) -> Fallible {
        let is_spaced = text.first().is_some_and(u8::is_ascii_whitespace);
        let text = without_comment(text).trim_ascii();
        let (word, rest) = text.split_at(text.iter().take_while(|&&byte| is_in_name(byte)).count());
        let rest = rest.trim_ascii();
        match word {
            b"ifdef" | b"ifndef" if is_name(rest) => Err(both_branches(hash)),
            // cpp ignores the remark in `#ifdef A old`, and people write one after `#if 0` too.
            b"ifdef" | b"ifndef" | b"if" if !is_spaced && (word != b"if" || rest.starts_with(b"0 ")) => {
                self.open_if.get_or_insert(hash);
                Ok(())
            }
            b"if" if is_condition(rest) && (!is_spaced || has_only_macros(rest)) => {
                self.open_if.get_or_insert(hash);
                Ok(())
            }
            b"endif" => match self.open_if.take() {
                Some(opening) => Err(both_branches(opening)),
                None => Ok(()),
            },
            b"include" if matches!(rest, [b'"', .., b'"'] | [b'<', .., b'>']) => Err(lost_include(rest, hash)),
            b"define" => {
                let name = rest.split(|&byte| !is_in_name(byte)).next().unwrap_or_default();
                if !is_spaced || has_only_macros(name) {
                    self.defines.push(Define { name: name.to_vec(), hash, is_spaced });
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn note_tested(&mut self, name: Name) {
        if !self.defines.is_empty() {
            self.tested.insert(name);
        }
    }

    /// At the end of the source, reports each `#define`: as an error if the source needs its name and lacks it.
    pub fn report_defines(&self, asm: &mut Assembler) {
        for define in &self.defines {
            let is_missed = asm.names.find(&define.name).is_some_and(|name| self.is_missed(asm, name));
            let lost = error(define.hash, "`#define` is a comment to the assembler").help(HELP).help("or use `.equ`");
            if is_missed {
                asm.diagnostics.push(lost);
            } else if !define.is_spaced {
                asm.diagnostics.push(lost.warning());
            }
        }
    }

    fn is_missed(&self, asm: &Assembler, name: Name) -> bool {
        match asm.symbols.find(ScopeId::GLOBAL, name) {
            Some(symbol) => !asm.symbols[symbol].is_defined(),
            None => self.tested.contains(&name),
        }
    }
}

fn both_branches(hash: Span) -> Box<Diagnostic> {
    error(hash, "this conditional of cpp is a comment to the assembler, so every branch would be assembled")
        .help(HELP)
        .help("or write `.if` or `.ifdef`, `.else` and `.endif`")
}

/// A header holds definitions, each of which is an error where it is missed. Any other file holds code or data.
fn lost_include(quoted_name: &[u8], hash: Span) -> Box<Diagnostic> {
    let lost = error(hash, "`#include` is a comment to the assembler, so this file is not read").help(HELP);
    let is_header = quoted_name[..quoted_name.len() - 1].ends_with(b".h");
    if is_header { lost.warning() } else { lost.help("or write `.include`") }
}

fn without_comment(text: &[u8]) -> &[u8] {
    let start = (0..text.len()).find(|&at| matches!(text[at..], [b'/', b'/' | b'*', ..] | [b'@', ..]));
    &text[..start.unwrap_or(text.len())]
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|&byte| is_in_name(byte))
}

/// Whether the text could be an expression: it has only C's operators, and no two words in a row as prose has.
fn is_condition(text: &[u8]) -> bool {
    let is_operator = |byte: &u8| b"()!=<>&|^+-*/%~?:,.'\"\\".contains(byte);
    let is_operand = |between_operators: &[u8]| {
        let words = between_operators.split(u8::is_ascii_whitespace);
        let mut words = words.filter(|word| !word.is_empty() && *word != b"defined");
        words.next().is_none_or(is_name) && words.next().is_none()
    };
    !text.is_empty() && text.split(is_operator).all(is_operand)
}

/// Whether every word is spelled as macros are. That tells `# if DEBUG > 1` from the remark `# if r0 == 0`.
fn has_only_macros(condition: &[u8]) -> bool {
    let mut words = condition.split(|&byte| !is_in_name(byte));
    let is_macro_or_number = |word: &[u8]| !word.first().is_some_and(u8::is_ascii_lowercase);
    words.clone().any(|word| word == b"defined") || words.all(is_macro_or_number)
}
