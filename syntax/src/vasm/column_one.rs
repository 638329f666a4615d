//! Statements that start in column 1, where vasm takes them for labels and so leaves them out of the program.
//!
//! A name that something refers to is a label, however it is spelt. That is known only at the end of the source.

use std::collections::HashSet;

use wes_core::{Binding, Diagnostic, Fix, Kind, Level, Name, ScopeId, SymbolId, Token, error};

use super::Reader;
use super::keywords::{Directive, Keyword};
use crate::shared::locals::DOT_NAME;
use crate::shared::scanner::Scanner;

/// Labels without a colon that are spelt like statements.
#[derive(Default)]
pub struct Suspects {
    /// Each with the level of its message, should nothing refer to it.
    defined: Vec<(SymbolId, Token, Level)>,
    /// Those before a lone instruction or macro, with its name. In `jsr dec`, that name may be a symbol's too.
    before_word: Vec<(SymbolId, Token, Name)>,
    /// Conditional directives in column 1 of lines that a conditional skips.
    skipped: Vec<Token>,
    /// The names that operands in such lines refer to.
    skipped_operands: HashSet<Name>,
}

impl Reader<'_> {
    /// Notes a label without a colon, if it may be a statement. `word` follows it, and `rest` follows that.
    pub(super) fn suspect_label(&mut self, symbol: SymbolId, label: Token, word: Option<Token>, rest: &[u8]) {
        let keyword = self.keyword(label.name());
        if keyword == Keyword::None {
            return;
        }
        let is_last = matches!(rest.trim_ascii_start(), [] | [b';', ..]);
        if let Some(word) = word
            && is_last
            && word.kind == Kind::NAME
            && word.name() != label.name()
            && matches!(self.keyword(word.name()), Keyword::Instruction(_) | Keyword::Macro(_))
        {
            self.suspects.before_word.push((symbol, label, word.name()));
        }
        let level = match (keyword, word) {
            (Keyword::Directive(directive), None) if directive.is_whole_statement() => Level::Error,
            // `.end` and `.fail` are common names for local labels.
            (Keyword::Directive(_), None) if label.kind == DOT_NAME => Level::Warning,
            (Keyword::Directive(_), _) => return,
            (_, None) => Level::Error,
            // In `jmp end` and `bne .end`, the operand reads as a directive.
            (_, Some(word)) => {
                let is_operand = word.kind == Kind::NAME || (word.kind == DOT_NAME && is_last);
                if !is_operand || !matches!(self.keyword(word.name()), Keyword::Directive(_)) {
                    return;
                }
                Level::Error
            }
        };
        self.suspects.defined.push((symbol, label, level));
    }

    /// Notes a label without a colon in a skipped line, if it may have been meant to end the skipping.
    pub(super) fn suspect_skipped_label(&mut self, label: Token) {
        if self.keyword(label.name()).is_conditional() {
            self.suspects.skipped.push(label);
        }
    }

    /// Notes which names of conditional directives the operands of a skipped line use as labels.
    pub(super) fn note_skipped_operands(&mut self, mut operands: Scanner) {
        while let Some(token) = operands.token(&self.lexer, &mut self.asm.names, Kind::END) {
            if matches!(token.kind, Kind::NAME | DOT_NAME) && self.keyword(token.name()).is_conditional() {
                self.suspects.skipped_operands.insert(token.name());
            }
        }
    }

    /// Reports the suspects that nothing refers to.
    pub(super) fn report_lost_statements(&mut self) {
        let Suspects { mut defined, before_word, skipped, mut skipped_operands } = std::mem::take(&mut self.suspects);
        for (id, label, word) in before_word {
            if self
                .asm
                .symbols
                .find(ScopeId::GLOBAL, word)
                .is_some_and(|operand| self.asm.symbols[operand].is_defined())
            {
                defined.push((id, label, Level::Error));
            }
        }
        for (id, label, level) in defined {
            let symbol = &self.asm.symbols[id];
            let is_exported = symbol.binding != Binding::Local && !self.options.export_all;
            if !symbol.is_referenced && !is_exported && !skipped_operands.contains(&label.name()) {
                self.asm.diagnostics.push(self.unindented(label).at_level(level));
            }
        }
        if skipped.is_empty() {
            return;
        }
        let used = self.asm.symbols.all.iter().filter(|symbol| symbol.is_referenced);
        skipped_operands.extend(used.map(|symbol| symbol.name));
        for label in skipped {
            if !skipped_operands.contains(&label.name()) {
                self.asm.diagnostics.push(self.unindented(label));
            }
        }
    }

    pub(super) fn unindented(&self, token: Token) -> Box<Diagnostic> {
        let name = self.asm.names.show(token.name());
        let mut diagnostic = error(token.span, format!("`{name}` is in column 1, so it is a label and does nothing"))
            .help("indent it; or, if it is a label, put a `:` after it");
        diagnostic.fix = Some(Fix { place: token.span, replacement: format!("  {name}") });
        diagnostic
    }
}

impl Directive {
    /// Whether it needs no operand, and the output depends on it.
    fn is_whole_statement(self) -> bool {
        use Directive::*;
        matches!(self, Else | EndIf | Even | EndPhase | Dsect | EndDsect | Inline | EndInline | ExitMacro | EndStruct)
    }
}
