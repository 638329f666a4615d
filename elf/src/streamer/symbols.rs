//! Defining symbols, and saying what they are: their binding, type, size and visibility.

use hashbrown::HashSet;
use wes_core::{Assembler, Binding, Definition, Expr, Fallible, Fill, ScopeId, Span, SymbolId, Term};

use super::Streamer;
use crate::abi::*;
use crate::symbol::*;
use crate::{ElfEncoder, ElfSections, SectionKey};

/// Unless it is given one, a common is aligned by its size, up to this many bytes.
const COARSEST_COMMON_ALIGNMENT: u32 = 16;
const COARSEST_LOCAL_COMMON_ALIGNMENT: u32 = 8;

/// What a symbol names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolType {
    /// Nothing in particular.
    None,
    /// A function.
    Function,
    /// A variable or other data.
    Object,
    /// Data of which a whole process has one copy.
    UniqueObject,
    /// A thread-local variable.
    ThreadLocal,
}

/// Who sees a global symbol after linking, with the ABI's `STV_` numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// It is hidden, and no pointer to it leaves its program.
    Internal = 1,
    /// Only its own program or library does.
    Hidden = 2,
    /// All do, but none can replace it.
    Protected = 3,
}

/// Who reserves the space of a common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommonKind {
    /// The linker, unless the symbol has been declared local.
    Shared,
    /// This object, at the end of `.bss`.
    Local,
}

struct LocalCommon {
    symbol: SymbolId,
    size: u32,
    align: u32,
    span: Span,
}

/// What can be done only at the end of the object.
#[derive(Default)]
pub struct Pending {
    sizes: Vec<(SymbolId, Expr, Span)>,
    declared_local: HashSet<SymbolId>,
    local_commons: Vec<LocalCommon>,
    /// The aliases of [`Streamer::weak_reference`].
    weak_references: Vec<SymbolId>,
    /// Symbols that are defined as others, and so have their types and sizes.
    aliases: Vec<SymbolId>,
}

impl<E: ElfEncoder + ?Sized> Streamer<E> {
    /// Finds or adds the symbol of a name.
    pub fn symbol(&mut self, name: &[u8], span: Span) -> SymbolId {
        let name = self.asm.names.intern(name);
        named_symbol(&mut self.asm, name, span)
    }

    /// Defines a symbol as the current address. If it was a variable, gives the new version that is the label.
    #[inline]
    pub fn label(&mut self, mut symbol: SymbolId, span: Span) -> Fallible<SymbolId> {
        // A naked function of C may repeat its own label.
        if self.asm.symbols[symbol].definition == Definition::Label(self.asm.here()) {
            return Ok(symbol);
        }
        if self.asm.symbols[symbol].is_variable {
            symbol = self.next_version(symbol, Expr::number(0), span)?;
            self.asm.symbols[symbol].definition = Definition::Undefined;
            self.asm.symbols[symbol].is_variable = false;
        }
        self.asm.define_label(symbol, span)?;
        self.encoder.label(&mut self.asm, symbol);
        Ok(symbol)
    }

    fn next_version(&mut self, old: SymbolId, value: Expr, span: Span) -> Fallible<SymbolId> {
        let new = self.asm.assign(old, value, span)?;
        if new != old {
            self.asm.symbols[old].attributes |= TEMPORARY;
        }
        Ok(new)
    }

    /// Gives a symbol a value that may be replaced later.
    pub fn assign(&mut self, symbol: SymbolId, mut value: Expr, span: Span) -> Fallible {
        // Stepping a variable through addresses must not build a chain.
        if value.term == Term::Symbol(symbol)
            && let Definition::Expr(old) = self.asm.symbols[symbol].definition
        {
            value = old.plus(value.addend);
        }
        let version = self.next_version(symbol, value, span)?;
        self.note_alias(version, value);
        Ok(())
    }

    /// Gives a symbol its only value.
    pub fn define(&mut self, symbol: SymbolId, value: Expr, span: Span) -> Fallible {
        self.asm.define(symbol, Definition::Expr(value), span)?;
        self.note_alias(symbol, value);
        Ok(())
    }

    fn note_alias(&mut self, symbol: SymbolId, value: Expr) {
        if let Term::Symbol(_) = value.term {
            self.pending.aliases.push(symbol);
        }
    }

    /// Says who sees a symbol. One that is weak stays so.
    pub fn set_binding(&mut self, symbol: SymbolId, binding: Binding) {
        if self.asm.symbols[symbol].binding != Binding::Weak {
            self.asm.symbols[symbol].binding = binding;
        }
        if binding == Binding::Local {
            self.pending.declared_local.insert(symbol);
        }
    }

    /// Says who sees a global symbol after linking.
    pub fn set_visibility(&mut self, symbol: SymbolId, visibility: Visibility) {
        let attributes = &mut self.asm.symbols[symbol].attributes;
        *attributes = *attributes & !VISIBILITY | (visibility as u32) << VISIBILITY.trailing_zeros();
    }

    /// Says what a symbol names.
    pub fn set_type(&mut self, symbol: SymbolId, kind: SymbolType) {
        let symbol = &mut self.asm.symbols[symbol];
        if kind == SymbolType::UniqueObject {
            symbol.attributes |= UNIQUE;
            symbol.binding = Binding::Global;
        }
        let number = match kind {
            SymbolType::None => STT_NOTYPE,
            SymbolType::Function => STT_FUNC,
            SymbolType::Object | SymbolType::UniqueObject => STT_OBJECT,
            SymbolType::ThreadLocal => STT_TLS,
        };
        set_symbol_type(symbol, number);
    }

    /// Says how many bytes a symbol names. The value is needed only after layout.
    pub fn set_size(&mut self, symbol: SymbolId, size: Expr, span: Span) {
        self.pending.sizes.push((symbol, size, span));
    }

    /// Defines a symbol as `size` bytes of zeros. `align` is a power of two; without one, the size decides.
    pub fn common(
        &mut self,
        symbol: SymbolId,
        kind: CommonKind,
        size: u32,
        align: Option<u32>,
        span: Span,
    ) -> Fallible {
        let is_declared_local = self.pending.declared_local.contains(&symbol);
        let align = align.unwrap_or(match kind {
            CommonKind::Local => 1 << size.clamp(1, COARSEST_LOCAL_COMMON_ALIGNMENT).ilog2(),
            CommonKind::Shared if is_declared_local => 1,
            CommonKind::Shared => size.min(COARSEST_COMMON_ALIGNMENT).next_power_of_two(),
        });
        let is_repeated =
            matches!(self.asm.symbols[symbol].definition, Definition::Common { size: old, .. } if old == size);
        if !is_repeated {
            self.asm.define(symbol, Definition::Common { size, align }, span)?;
        }
        self.set_type(symbol, SymbolType::Object);
        let is_local = self.asm.symbols[symbol].binding == Binding::Local;
        if kind == CommonKind::Local || is_declared_local && is_local {
            self.pending.local_commons.push(LocalCommon { symbol, size, align, span });
            self.set_size(symbol, Expr::number(size.into()), span);
        } else if is_local {
            self.asm.symbols[symbol].binding = Binding::Global;
        }
        Ok(())
    }

    /// Makes `alias` a name for `target`, which is a weak import if it is used only through the alias.
    pub fn weak_reference(&mut self, alias: SymbolId, target: SymbolId, span: Span) -> Fallible {
        self.asm.define(alias, Definition::Expr(Expr::symbol(target)), span)?;
        self.asm.symbols[alias].attributes |= TEMPORARY;
        self.pending.weak_references.push(alias);
        Ok(())
    }

    /// Settles what each symbol is. Layout depends on that.
    pub(super) fn finish_symbols(&mut self) {
        let reserved = self.reserve_local_commons();
        self.asm.diagnostics.check(reserved);
        self.weaken_referenced_targets();
        self.define_section_names();
        self.settle_bindings();
        self.pass_types_to_aliases();
    }

    fn reserve_local_commons(&mut self) -> Fallible {
        for LocalCommon { symbol, size, align, span } in std::mem::take(&mut self.pending.local_commons) {
            self.enter_local_commons(span);
            self.asm.align(align, u32::MAX, Fill::byte(0), span)?;
            self.asm.symbols[symbol].definition = Definition::Undefined;
            self.asm.define_label(symbol, span)?;
            self.asm.emit_space(Expr::number(size.into()), 1, Fill::byte(0), span)?;
        }
        Ok(())
    }

    fn weaken_referenced_targets(&mut self) {
        for &alias in &self.pending.weak_references {
            let is_used = self.asm.symbols[alias].is_referenced;
            let target = originals(&self.asm, alias).last().unwrap_or(alias);
            let target = &mut self.asm.symbols[target];
            if is_used && !target.is_defined() && !target.is_referenced {
                target.binding = Binding::Weak;
                target.is_referenced = true;
            }
        }
    }

    /// A section's name that is used as a symbol, and not defined otherwise, stands for the section's start.
    fn define_section_names(&mut self) {
        let asm = &mut self.asm;
        for section in asm.section_ids() {
            let name = asm.header(section).name;
            if let Some(id) = asm.symbols.find(ScopeId::GLOBAL, name)
                && !asm.symbols[id].is_defined()
                && asm.find_elf_section(SectionKey::named(name)) == Some(section)
            {
                asm.symbols[id].definition = Definition::Expr(Expr { term: Term::Section(section), addend: 0 });
                asm.symbols[id].attributes |= TEMPORARY;
            }
        }
    }

    /// What is used and not defined is an import, and what is weak and not used is left out.
    fn settle_bindings(&mut self) {
        for symbol in self.asm.symbols.all.iter_mut() {
            if symbol.is_defined() {
                if self.settings.keeps_temporaries && self.asm.names.bytes(symbol.name).starts_with(b".L") {
                    symbol.attributes &= !TEMPORARY;
                }
            } else if symbol.binding == Binding::Local && symbol.is_referenced && symbol.attributes & TEMPORARY == 0 {
                symbol.binding = Binding::Global;
            } else if symbol.binding == Binding::Weak && !symbol.is_referenced {
                symbol.binding = Binding::Local;
            }
        }
    }

    fn pass_types_to_aliases(&mut self) {
        for &alias in &self.pending.aliases {
            let chain = std::iter::once(alias).chain(originals(&self.asm, alias));
            let mut types = chain.map(|id| self.asm.symbols[id].attributes & (SYMBOL_TYPE | IMPLIED_TYPE));
            let kind = types.find(|&kind| kind != STT_NOTYPE).unwrap_or(STT_NOTYPE);
            drop(types);
            set_symbol_type(&mut self.asm.symbols[alias], kind);
        }
    }

    /// Works out the sizes after layout, and passes them on to aliases.
    pub(super) fn settle_sizes(&mut self) {
        let asm = &mut self.asm;
        let mut sizes = std::mem::take(&mut asm.elf().sizes);
        for &(id, size, span) in &self.pending.sizes {
            let size = asm.number_now(size, span);
            if let Some(size) = asm.diagnostics.check(size) {
                sizes.insert(id, size as u32);
            }
        }
        let variables = asm.symbols.all.ids().filter(|&id| asm.symbols[id].is_variable);
        for alias in variables.chain(self.pending.aliases.iter().copied()) {
            if let Some(size) = originals(asm, alias).find_map(|id| sizes.get(&id).copied()) {
                sizes.entry(alias).or_insert(size);
            }
        }
        asm.elf().sizes = sizes;
    }
}

/// The symbol that an alias is defined as, the one that that is defined as, and so on.
fn originals(asm: &Assembler, alias: SymbolId) -> impl Iterator<Item = SymbolId> {
    let original = |id: &SymbolId| match asm.symbols[*id].definition {
        Definition::Expr(Expr { term: Term::Symbol(original), .. }) => Some(original),
        _ => None,
    };
    std::iter::successors(original(&alias), original).take(LONGEST_ALIAS_CHAIN)
}
