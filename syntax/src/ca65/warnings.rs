//! What is checked at the end of the source, when every name has its meaning.

use std::collections::HashMap;

use wes_core::annex::Declared;
use wes_core::{Definition, Expr, Kind, Mnemonic, Name, Node, Span, SymbolId, Term, Token, UnaryOp, error};

use super::Reader;
use super::cpu::Word;
use super::scopes::Flag;
use super::sizes::Size;

/// The instructions that take both an immediate and a zero-page operand.
const WITH_IMMEDIATE: [&str; 12] = ["adc", "and", "bit", "cmp", "cpx", "cpy", "eor", "lda", "ldx", "ldy", "ora", "sbc"];

impl Reader<'_> {
    /// Notes `lda <name` and `lda >name`, in which the `#` may have been forgotten. `value` is the operand.
    #[inline(never)]
    pub(super) fn note_byte_as_address(&mut self, mnemonic: Mnemonic, value: Expr, tokens: &[Token]) {
        let Expr { term: Term::Node(node), addend: 0 } = value else { return };
        let Node::Unary(UnaryOp::Bits { from: 0 | 8, width: 8 }, address, _) = self.asm.exprs.nodes[node] else {
            return;
        };
        let Expr { term: Term::Symbol(symbol), addend: 0 } = address else { return };
        let is_named = |name: &&str| {
            let word = self.asm.names.find(name.as_bytes()).and_then(|name| self.context.cpus.known_word(name));
            matches!(word, Some(Word::Instruction(known, _)) if known == mnemonic)
        };
        if let [first, .., last] = tokens
            && tokens.iter().all(|token| token.kind != Kind::COMMA)
            && WITH_IMMEDIATE.iter().any(is_named)
        {
            self.bytes_as_addresses.push((symbol, first.span.to(last.span)));
        }
    }

    /// Runs after the names have been bound.
    pub(super) fn check_source(&mut self) {
        self.explain_cut_off_labels();
        self.warn_of_wasted_guesses();
        self.warn_of_forgotten_hashes();
        self.warn_of_unbalanced_pushes();
        if self.context.settings.warns_of_unused {
            self.warn_of_unused_symbols();
        }
    }

    fn warn(&mut self, span: Span, message: String, help: impl Into<String>) {
        self.asm.diagnostics.push(error(span, message).help(help).warning());
    }

    fn is_zero_page(&self, id: SymbolId) -> bool {
        Declared::from_attributes(self.asm.symbols[id].attributes).address_bytes == Size::ZERO_PAGE.0
    }

    fn warn_of_wasted_guesses(&mut self) {
        for (id, span) in std::mem::take(&mut self.guesses) {
            let meant = self.asm.symbols.behind_alias(id);
            if !self.is_zero_page(meant) {
                continue;
            }
            let symbol = &self.asm.symbols[meant];
            let name = self.asm.names.show(symbol.name);
            let wasted = error(span, format!("`{name}` is in the zero page, but this uses absolute addressing"));
            let wasted = if meant == id {
                wasted
                    .label(symbol.span, "its size is known only from here on")
                    .help("define it above this line, or write `z:` or `a:` before it")
            } else {
                wasted.label(symbol.span, "this scope does not see its size").help("write `z:` or `a:` before it")
            };
            self.asm.diagnostics.push(wasted.warning());
        }
    }

    fn warn_of_forgotten_hashes(&mut self) {
        for (id, span) in std::mem::take(&mut self.bytes_as_addresses) {
            let meant = self.asm.symbols.behind_alias(id);
            if !self.is_zero_page(meant) {
                let message = "this uses a byte of an address as an address in the zero page".into();
                self.warn(span, message, "for the byte itself put `#` before it; if this is meant, put `z:` before it");
            }
        }
    }

    fn warn_of_unbalanced_pushes(&mut self) {
        let last_pushes = [
            ("seg", self.segments.stack.last().map(|(_, span)| *span)),
            ("cpu", self.cpu_stack.last().map(|(_, span)| *span)),
            ("charmap", self.charmap_stack.last().map(|(_, span)| *span)),
        ];
        for (what, span) in last_pushes {
            if let Some(span) = span {
                self.warn(span, format!("this `.push{what}` is never popped"), format!("add `.pop{what}`"));
            }
        }
    }

    fn warn_of_unused_symbols(&mut self) {
        for id in self.asm.symbols.all.ids() {
            let symbol = &self.asm.symbols[id];
            let is_written = symbol.span != Span::NONE && symbol.name != Name::default();
            if symbol.is_referenced || !is_written || !self.asm.symbols.is_current(id) {
                continue;
            }
            let state = self.context.scopes.state(id);
            let how = if state.has(Flag::Import) {
                "imported"
            } else if symbol.is_defined() && !state.has(Flag::Export) {
                "defined"
            } else {
                continue;
            };
            let message = format!("`{}` is {how}, but never used", self.asm.names.show(symbol.name));
            self.warn(symbol.span, message, "remove it, or count it as used with `.refto`");
        }
    }

    /// Reports each `@name` that is undefined only because an assignment stands between it and its definition.
    fn explain_cut_off_labels(&mut self) {
        let ranges = &self.context.scopes.cheap_ranges;
        let range_of = |id: SymbolId| {
            let scope = self.asm.symbols[id].scope;
            ranges.binary_search_by_key(&scope, |range| range.scope).ok().map(|index| ranges[index])
        };
        let mut missing = Vec::new();
        for (id, symbol) in self.asm.symbols.all.entries() {
            if symbol.is_referenced
                && !symbol.is_defined()
                && let Some(range) = range_of(id)
            {
                missing.push((id, range));
            }
        }
        if missing.is_empty() {
            return;
        }
        let mut definitions = HashMap::new();
        for (id, symbol) in self.asm.symbols.all.entries().filter(|(_, symbol)| symbol.is_defined()) {
            if let Some(range) = range_of(id) {
                definitions.insert((range.labels_before, symbol.name), (symbol.span, range));
            }
        }
        for (id, range) in missing {
            let symbol = &self.asm.symbols[id];
            let Some(&(definition, other)) = definitions.get(&(range.labels_before, symbol.name)) else { continue };
            let later = if other.scope > range.scope { other } else { range };
            let name = self.asm.names.show(symbol.name);
            let cut_off = error(symbol.span, format!("an assignment cuts this off from the label `{name}`"))
                .label(
                    later.owner.map(|owner| self.asm.symbols[owner].span),
                    "like a label, this ends the range of `@` labels",
                )
                .label(definition, "the label")
                .help(
                    "move the assignment above the label that starts the range, or give the label a name without `@`",
                );
            self.asm.diagnostics.push(cut_off);
            self.asm.symbols[id].definition = Definition::Label(self.asm.here());
        }
    }
}
