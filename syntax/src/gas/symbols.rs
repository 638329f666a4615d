//! Defining symbols, and saying what they are: their binding, type, size and visibility.

use std::collections::HashSet;

use wes_core::elf::{
    IMPLIED_TYPE, STT_FUNC, STT_NOTYPE, STT_OBJECT, STT_TLS, SYMBOL_TYPE, SectionKey, TEMPORARY, UNIQUE, VISIBILITY,
    set_symbol_type,
};
use wes_core::{Binding, Cursor, Definition, Expr, Fallible, Fill, Kind, ScopeId, Span, SymbolId, Term, Token, error};

use super::Reader;
use super::expression::{read_symbol, symbol};
use super::keywords::Directive;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

/// What can be done only at the end of the source.
#[derive(Default)]
pub struct Pending {
    sizes: Vec<(SymbolId, Expr, Span)>,
    /// The symbols that `.local` has named.
    declared_local: HashSet<SymbolId>,
    /// What goes at the end of `.bss`, each with its size and alignment.
    local_commons: Vec<(SymbolId, u32, u32, Span)>,
    /// The aliases of `.weakref`.
    weak_references: Vec<SymbolId>,
    /// Symbols that are defined as others, and so have their types and sizes.
    aliases: Vec<SymbolId>,
}

impl Reader<'_> {
    #[inline]
    pub(super) fn named_label(&mut self, word: Token) -> Fallible<SymbolId> {
        let mut id = symbol(&mut self.asm, word.name(), word.span);
        if self.asm.symbols[id].is_variable {
            id = self.reassign(id, Expr::number(0), word.span)?;
            (self.asm.symbols[id].definition, self.asm.symbols[id].is_variable) = (Definition::Undefined, false);
        }
        self.expressions.define_label(&mut self.asm, id, word.span).map(|()| id)
    }

    fn reassign(&mut self, old: SymbolId, value: Expr, span: Span) -> Fallible<SymbolId> {
        let new = self.asm.assign(old, value, span)?;
        if new != old {
            self.asm.symbols[old].attributes |= TEMPORARY;
        }
        Ok(new)
    }

    /// `name = value`, and `name == value` for `.eqv`.
    pub(super) fn assignment(&mut self, name: Token, scanner: &mut Scanner, tokens: &mut Vec<Token>) -> Fallible {
        scanner.at += 1;
        let directive = if scanner.eat(b'=') { Directive::Eqv } else { Directive::Set };
        let cursor = &mut self.operands(name, scanner, tokens);
        self.give_value(directive, name, cursor)?;
        cursor.expect_end(&self.asm.names)
    }

    /// `.set name, value`
    pub(super) fn set(&mut self, directive: Directive, cursor: &mut Cursor) -> Fallible {
        let kind = if cursor.kind() == Kind::STRING { Kind::STRING } else { Kind::NAME };
        let name = cursor.expect_kind(kind, "a symbol's name", &self.asm.names)?;
        cursor.expect(b',', &self.asm.names)?;
        self.give_value(directive, name, cursor)
    }

    fn give_value(&mut self, directive: Directive, name: Token, cursor: &mut Cursor) -> Fallible {
        if name.name() == self.expressions.dot {
            return self.org(cursor);
        }
        let (id, tokens) = (symbol(&mut self.asm, name.name(), name.span), cursor.rest());
        let (mut value, _) = self.expressions.expression(&mut self.asm, cursor)?;
        // Stepping a variable through addresses must not build a chain.
        if let (true, Definition::Expr(old)) = (value.term == Term::Symbol(id), self.asm.symbols[id].definition) {
            value = old.plus(value.addend);
        }
        let id = match directive {
            Directive::Set => self.reassign(id, value, name.span)?,
            _ => self.asm.define(id, Definition::Expr(value), name.span).map(|()| id)?,
        };
        if directive == Directive::Eqv && tokens.iter().any(|token| token.kind == Kind::NAME) {
            self.expressions.define_formula(name.name(), tokens);
        }
        if let Term::Symbol(_) = value.term {
            self.pending.aliases.push(id);
        }
        Ok(())
    }

    /// `.global`, `.weak`, `.hidden` and the like.
    pub(super) fn declare(&mut self, directive: Directive, cursor: &mut Cursor) -> Fallible {
        loop {
            let (id, _) = read_symbol(&mut self.asm, cursor)?;
            let symbol = &mut self.asm.symbols[id];
            match directive {
                Directive::Visibility(visibility) => {
                    symbol.attributes = symbol.attributes & !VISIBILITY | u32::from(visibility) << 4;
                }
                Directive::Bind(binding) if symbol.binding != Binding::Weak => symbol.binding = binding,
                _ => {}
            }
            if directive == Directive::Bind(Binding::Local) {
                self.pending.declared_local.insert(id);
            }
            if !cursor.eat(b',') || cursor.at_end() {
                return Ok(());
            }
        }
    }

    /// `.type name, %function`
    pub(super) fn symbol_type(&mut self, cursor: &mut Cursor) -> Fallible {
        let (id, _) = read_symbol(&mut self.asm, cursor)?;
        cursor.eat(b',');
        let _ = cursor.eat(b'%') || cursor.eat(b'#');
        if cursor.at_end() {
            let missing = cursor.unexpected("a type", &self.asm.names);
            return Err(missing.help("write `%function` or `%object`; on ARM, `@` starts a comment"));
        }
        let word = cursor.take();
        let (symbol, written) = (&mut self.asm.symbols[id], self.asm.sources.bytes(word.span));
        let kind = match written.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(written) {
            b"function" | b"STT_FUNC" | b"2" => STT_FUNC,
            b"object" | b"STT_OBJECT" | b"1" | b"common" | b"STT_COMMON" | b"5" => STT_OBJECT,
            b"tls_object" | b"STT_TLS" | b"6" => STT_TLS,
            b"notype" | b"STT_NOTYPE" | b"0" => STT_NOTYPE,
            b"gnu_unique_object" => {
                (symbol.attributes, symbol.binding) = (symbol.attributes | UNIQUE, Binding::Global);
                STT_OBJECT
            }
            _ => return Err(error(word.span, "wes has no such type of symbol").help("write `%function` or `%object`")),
        };
        set_symbol_type(symbol, kind);
        Ok(())
    }

    /// `.size name, value`
    pub(super) fn symbol_size(&mut self, cursor: &mut Cursor) -> Fallible {
        let (id, _) = read_symbol(&mut self.asm, cursor)?;
        cursor.expect(b',', &self.asm.names)?;
        let (size, span) = self.expressions.expression(&mut self.asm, cursor)?;
        self.pending.sizes.push((id, size, span));
        Ok(())
    }

    /// `.comm name, size, alignment` and `.lcomm name, size`
    pub(super) fn common(&mut self, is_local: bool, cursor: &mut Cursor) -> Fallible {
        let (id, span) = read_symbol(&mut self.asm, cursor)?;
        cursor.eat(b',');
        let size: u32 = self.expressions.count(&mut self.asm, cursor, "a size")?;
        let align = cursor.eat(b',').then(|| self.expressions.count::<u32>(&mut self.asm, cursor, "an alignment"));
        let align = align.transpose()?.filter(|&align| align != 0);
        if align.is_some_and(|align| !align.is_power_of_two()) {
            return Err(error(cursor.previous(), "an alignment must be a power of two"));
        }
        let align = align.unwrap_or(match size {
            _ if is_local => 1 << size.clamp(1, 8).ilog2(),
            _ if self.pending.declared_local.contains(&id) => 1,
            _ => size.min(16).next_power_of_two(),
        });
        let common = Definition::Common { size, align };
        if !matches!(self.asm.symbols[id].definition, Definition::Common { size: old, .. } if old == size) {
            self.asm.define(id, common, span)?;
        }
        set_symbol_type(&mut self.asm.symbols[id], STT_OBJECT);
        if is_local || self.pending.declared_local.contains(&id) && self.asm.symbols[id].binding == Binding::Local {
            self.pending.local_commons.push((id, size, align, span));
            self.pending.sizes.push((id, Expr::number(size.into()), span));
        } else if self.asm.symbols[id].binding == Binding::Local {
            self.asm.symbols[id].binding = Binding::Global;
        }
        Ok(())
    }

    /// `.weakref alias, target`
    pub(super) fn weak_reference(&mut self, cursor: &mut Cursor) -> Fallible {
        let (alias, span) = read_symbol(&mut self.asm, cursor)?;
        cursor.expect(b',', &self.asm.names)?;
        let (target, _) = read_symbol(&mut self.asm, cursor)?;
        self.asm.define(alias, Definition::Expr(Expr::symbol(target)), span)?;
        self.asm.symbols[alias].attributes |= TEMPORARY;
        self.pending.weak_references.push(alias);
        Ok(())
    }

    fn reserve_local_commons(&mut self) -> Fallible {
        for (id, size, align, span) in std::mem::take(&mut self.pending.local_commons) {
            self.enter_bss(span);
            self.asm.align(align, u32::MAX, Fill::byte(0), span)?;
            self.asm.symbols[id].definition = Definition::Undefined;
            self.asm.define_label(id, span)?;
            self.asm.emit_space(Expr::number(size.into()), 1, Fill::byte(0), span)?;
        }
        Ok(())
    }

    /// Settles what each symbol is. Layout depends on that.
    pub(super) fn finish_symbols(&mut self) {
        self.expressions.finish(&mut self.asm);
        let reserved = self.reserve_local_commons();
        self.asm.diagnostics.check(reserved);
        let asm = &mut self.asm;
        for &alias in &self.pending.weak_references {
            let target = originals(asm, alias).last().unwrap_or(alias);
            let (is_used, target) = (asm.symbols[alias].is_referenced, &mut asm.symbols[target]);
            if is_used && !target.is_defined() && !target.is_referenced {
                (target.binding, target.is_referenced) = (Binding::Weak, true);
            }
        }
        for section in asm.section_ids() {
            let name = asm.header(section).name;
            if let Some(id) = asm.symbols.find(ScopeId::GLOBAL, name).filter(|&id| !asm.symbols[id].is_defined())
                && asm.find_elf_section(SectionKey::named(name)) == Some(section)
            {
                asm.symbols[id].definition = Definition::Expr(Expr { term: Term::Section(section), addend: 0 });
                asm.symbols[id].attributes |= TEMPORARY;
            }
        }
        for symbol in asm.symbols.all.iter_mut() {
            match (symbol.is_defined(), symbol.binding) {
                (true, _) if self.options.keeps_temporaries && asm.names.bytes(symbol.name).starts_with(b".L") => {
                    symbol.attributes &= !TEMPORARY;
                }
                (false, Binding::Local) if symbol.attributes & TEMPORARY == 0 && symbol.is_referenced => {
                    symbol.binding = Binding::Global;
                }
                (false, Binding::Weak) if !symbol.is_referenced => symbol.binding = Binding::Local,
                _ => {}
            }
        }
        for &alias in &self.pending.aliases {
            let originals = originals(asm, alias).map(|id| asm.symbols[id].attributes & (SYMBOL_TYPE | IMPLIED_TYPE));
            let kind = [asm.symbols[alias].attributes & (SYMBOL_TYPE | IMPLIED_TYPE)]
                .into_iter()
                .chain(originals)
                .find(|&kind| kind != 0);
            set_symbol_type(&mut asm.symbols[alias], kind.unwrap_or(STT_NOTYPE));
        }
    }

    /// After layout.
    pub(super) fn settle_sizes(&mut self) {
        let asm = &mut self.asm;
        for &(id, size, span) in &self.pending.sizes {
            let size = asm.number_now(size, span);
            if let Some(size) = asm.diagnostics.check(size) {
                asm.elf().sizes.insert(id, size as u32);
            }
        }
        let mut sizes = std::mem::take(&mut asm.elf().sizes);
        for alias in
            asm.symbols.all.ids().filter(|&id| asm.symbols[id].is_variable).chain(self.pending.aliases.iter().copied())
        {
            if let Some(size) = originals(asm, alias).find_map(|id| sizes.get(&id).copied()) {
                sizes.entry(alias).or_insert(size);
            }
        }
        asm.elf().sizes = sizes;
    }
}

/// The symbol that an alias is defined as, the one that that is defined as, and so on.
fn originals(asm: &wes_core::Assembler, alias: SymbolId) -> impl Iterator<Item = SymbolId> {
    let original = |id: &SymbolId| match asm.symbols[*id].definition {
        Definition::Expr(Expr { term: Term::Symbol(original), .. }) => Some(original),
        _ => None,
    };
    // They may form a circle.
    std::iter::successors(original(&alias), original).take(64)
}
