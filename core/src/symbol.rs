//! Symbols and the scopes that hold them. Which scopes a name is looked up in is the syntax's business.

use std::ops::{Index, IndexMut};

use hashbrown::HashMap;

use crate::{Expr, IdVec, Location, Name, NameMap, Names, SectionId, Span, id_type};

id_type! {
    /// One version of a symbol. Assigning a variable again makes a new one, so earlier uses keep their value.
    SymbolId
}

id_type! {
    /// A scope in [`Symbols`].
    ScopeId
}

impl ScopeId {
    /// The outermost scope, which every unit has.
    pub const GLOBAL: ScopeId = ScopeId(0);
}

/// What gives a symbol its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Nothing yet.
    Undefined,
    /// Layout replaces it with an [`Definition::Expr`].
    Label(Location),
    /// An expression, as in `name = value`.
    Expr(Expr),
    /// Space that the linker reserves, unless some object defines the name.
    Common {
        /// In bytes.
        size: u32,
        /// Its address is a multiple of this.
        align: u32,
    },
}

/// Who sees a symbol. An undefined symbol that is not local is an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Only its own unit.
    Local,
    /// Every unit.
    Global,
    /// Yields to a global definition; is 0 if nothing defines it.
    Weak,
}

/// A name that stands for a value.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// Without those of its scopes.
    pub name: Name,
    /// The scope that holds it.
    pub scope: ScopeId,
    /// What gives it its value.
    pub definition: Definition,
    /// The definition or, while there is none, the first mention.
    pub span: Span,
    /// Who sees it.
    pub binding: Binding,
    /// The section in which it names a place, if it is a label.
    pub section: Option<SectionId>,
    /// It may be assigned again.
    pub is_variable: bool,
    /// Some expression has used it.
    pub is_referenced: bool,
    /// Some expression holds its id, and so would see a change of its definition.
    pub(crate) is_captured: bool,
    /// What a syntax and its object format record besides: a type, an address size, a visibility.
    pub attributes: u32,
}

impl Symbol {
    /// Whether its own unit gives it a value.
    #[inline]
    pub fn is_defined(&self) -> bool {
        self.definition != Definition::Undefined
    }
}

/// A set of symbols whose names are apart from those of others.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// What stands before the names of this scope's symbols in a symbol list.
    pub name: Name,
    /// What stands between the two.
    pub separator: &'static str,
    /// The scope around it. That of the global scope is itself.
    pub parent: ScopeId,
}

/// The symbols of one unit. A [`SymbolId`] indexes this.
#[derive(Clone, Debug)]
pub struct Symbols {
    /// Every version of every symbol.
    pub all: IdVec<SymbolId, Symbol>,
    /// The first is [`ScopeId::GLOBAL`].
    pub scopes: IdVec<ScopeId, Scope>,
    /// Every place that names a symbol, if lines are recorded.
    pub mentions: Option<Vec<(SymbolId, Span)>>,
    global: NameMap<SymbolId>,
    scoped: HashMap<(ScopeId, Name), SymbolId>,
}

impl Default for Symbols {
    fn default() -> Self {
        let scopes = [Scope { name: Name::default(), separator: "", parent: ScopeId::GLOBAL }].into_iter().collect();
        Self { all: IdVec::default(), scopes, mentions: None, global: NameMap::default(), scoped: HashMap::new() }
    }
}

impl Symbols {
    /// Makes room for about so many symbols in scopes, which spares moving them as they grow.
    pub fn reserve_scoped(&mut self, count: usize) {
        self.scoped.reserve(count);
        self.all.reserve(count);
    }

    /// The current version of a name in exactly this scope.
    #[inline]
    pub fn find(&self, scope: ScopeId, name: Name) -> Option<SymbolId> {
        if scope == ScopeId::GLOBAL { self.global.get(name) } else { self.scoped.get(&(scope, name)).copied() }
    }

    /// Finds the symbol, or adds it as undefined.
    #[inline(always)]
    pub fn mention(&mut self, scope: ScopeId, name: Name, span: Span) -> SymbolId {
        let id = self.find(scope, name).unwrap_or_else(|| self.add_version(scope, name, span));
        if let Some(mentions) = &mut self.mentions {
            record(mentions, id, span);
        }
        id
    }

    /// Adds an undefined symbol that takes over the name from any earlier one.
    #[inline(never)]
    pub fn add_version(&mut self, scope: ScopeId, name: Name, span: Span) -> SymbolId {
        let id = self.add_unlisted(scope, name, span);
        if scope == ScopeId::GLOBAL {
            self.global.insert(name, id);
        } else {
            self.scoped.insert((scope, name), id);
        }
        id
    }

    /// Adds an undefined symbol that no look-up finds, such as an unnamed label.
    #[inline]
    pub fn add_unlisted(&mut self, scope: ScopeId, name: Name, span: Span) -> SymbolId {
        self.all.push(Symbol {
            name,
            scope,
            definition: Definition::Undefined,
            span,
            binding: Binding::Local,
            section: None,
            is_variable: false,
            is_referenced: false,
            is_captured: false,
            attributes: 0,
        })
    }

    /// Whether a look-up of the symbol's name finds this very symbol.
    pub fn is_current(&self, id: SymbolId) -> bool {
        self.find(self[id].scope, self[id].name) == Some(id)
    }

    /// The symbol that a nameless one stands for, or else the symbol itself.
    pub fn behind_alias(&self, id: SymbolId) -> SymbolId {
        match self[id].definition {
            Definition::Expr(Expr { term: crate::Term::Symbol(target), addend: 0 })
                if self[id].name == Name::default() =>
            {
                target
            }
            _ => id,
        }
    }

    /// The defined name that this one may be a typo for.
    pub fn similar(&self, id: SymbolId, names: &Names) -> Option<String> {
        let in_reach = |other: &&Symbol| other.is_defined() && [ScopeId::GLOBAL, self[id].scope].contains(&other.scope);
        crate::text::nearest(
            names.bytes(self[id].name),
            self.all.iter().filter(in_reach).map(|other| names.bytes(other.name)),
        )
    }

    /// The symbol's name behind those of its scopes.
    pub fn qualified_name(&self, id: SymbolId, names: &Names) -> Vec<u8> {
        let mut parts = vec![names.bytes(self[id].name)];
        let mut scope = self[id].scope;
        while scope != ScopeId::GLOBAL {
            let Scope { name, separator, parent } = self.scopes[scope];
            parts.extend([separator.as_bytes(), names.bytes(name)]);
            scope = parent;
        }
        parts.reverse();
        parts.concat()
    }
}

#[cold]
fn record(mentions: &mut Vec<(SymbolId, Span)>, id: SymbolId, span: Span) {
    mentions.push((id, span));
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        &self.all[id]
    }
}

impl IndexMut<SymbolId> for Symbols {
    #[inline]
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.all[id]
    }
}
