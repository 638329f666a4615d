//! Scopes, and the symbols in them.
//!
//! A name binds to the innermost scope that defines it, even further down. So a use always mentions the name in the
//! current scope, and a symbol that is still undefined at the end becomes an alias of the one outside.

use hashbrown::HashMap;
use wes_core::annex::ScopeKind;
use wes_core::{
    Assembler, Cursor, Definition, Expr, Fallible, Id, IdVec, Kind, Name, Scope, ScopeId, SectionId, Span, SymbolId,
    Symbols, Term, Token, error,
};

use super::lexer::{CHEAP, PATH};
use super::segments::Mark;
use super::sizes::{Size, SizeAnalyzer};

/// The most scopes inside one another. Every look-up may walk through all of them.
const DEPTH: usize = 1_000;
/// The list of states grows by this many at a time.
const STATES_AHEAD: usize = 64;
/// How long a chain of `a = b` is followed in search of a plain number.
const ALIAS_CHAIN: usize = 8;

/// What label files and debuggers take a symbol for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    /// `name:` or `name := value`
    Label,
    Equate,
}

#[derive(Clone, Copy)]
pub enum Flag {
    Import,
    Export,
    /// Declared by `.global`, and so far neither defined nor imported.
    Global,
    Label,
    /// Its value is a number that came from addresses, so it has their size rather than that of the number.
    Derived,
    /// It was named through a scope that was not open, so no outer symbol can stand in for it.
    Pinned,
    /// A directive has used the value of the outer symbol of its name.
    Borrowed,
    /// An instruction has taken it for absolute, for want of a size.
    Guessed,
    /// [`SymbolState::extent`] is set.
    Measured,
}

/// What this syntax knows of a symbol besides what the core does.
#[derive(Clone, Copy, Default)]
pub struct SymbolState {
    pub size: Size,
    pub export_size: Size,
    flags: u16,
    /// The value of `.sizeof`.
    pub extent: u32,
}

impl SymbolState {
    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.flags & (1 << flag as u16) != 0
    }

    #[inline]
    pub fn set(&mut self, flag: Flag) {
        self.flags |= 1 << flag as u16;
    }

    #[inline]
    pub fn clear(&mut self, flag: Flag) {
        self.flags &= !(1 << flag as u16);
    }

    #[inline]
    pub fn measure(&mut self, extent: u32) {
        self.extent = extent;
        self.set(Flag::Measured);
    }
}

/// A scope that the source has opened.
#[derive(Clone, Copy)]
pub struct Block {
    pub kind: ScopeKind,
    pub span: Span,
    pub label: Option<SymbolId>,
    pub size: Size,
    pub start: Mark,
    /// The value of `.sizeof`, once it is closed.
    pub extent: Option<u32>,
    is_open: bool,
}

impl Block {
    /// The directive that ends it.
    pub fn closer(&self) -> &'static str {
        if self.label.is_some() { ".endproc" } else { ".endscope" }
    }
}

/// A name with the scope that it is in, or is looked up from.
#[derive(Clone, Copy)]
pub struct SymbolPath {
    pub scope: ScopeId,
    pub name: Name,
    pub span: Span,
    /// It names its scope, so no other is searched.
    pub is_explicit: bool,
}

/// The lines from one ordinary symbol's definition to the next, if they have cheap labels.
#[derive(Clone, Copy)]
pub struct CheapRange {
    pub scope: ScopeId,
    pub owner: Option<SymbolId>,
    /// Ranges that agree in this have only assignments between them.
    pub labels_before: u32,
}

#[derive(Default)]
pub struct Scopes {
    pub current: ScopeId,
    pub segment_sizes: IdVec<SectionId, Size>,
    /// In the order of their scopes.
    pub cheap_ranges: Vec<CheapRange>,
    states: Vec<SymbolState>,
    /// By scope. `None` for one that has only been named so far, and for one of cheap labels.
    blocks: Vec<Option<Block>>,
    children: HashMap<(ScopeId, Name), ScopeId>,
    depth: usize,
    /// The symbol that cheap labels belong to now, and their scope if there are any.
    owner: Option<SymbolId>,
    cheap: Option<ScopeId>,
    /// How many ordinary labels and ends of scopes there have been.
    labels: u32,
    /// For `.ifref`: the names that scopes mention, as far as the first `indexed` symbols.
    inner_mentions: HashMap<Name, Vec<SymbolId>>,
    indexed: usize,
}

impl Scopes {
    #[inline]
    pub fn state(&self, id: SymbolId) -> SymbolState {
        self.states.get(id.index()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn state_mut(&mut self, id: SymbolId) -> &mut SymbolState {
        if self.states.len() <= id.index() {
            self.states.resize(id.index() + STATES_AHEAD, SymbolState::default());
        }
        &mut self.states[id.index()]
    }

    #[inline]
    pub fn block(&self, scope: ScopeId) -> Option<&Block> {
        self.blocks.get(scope.index())?.as_ref()
    }

    fn child(&mut self, asm: &mut Assembler, parent: ScopeId, name: Name) -> ScopeId {
        let mut add = || asm.symbols.scopes.push(Scope { name, separator: "::", parent });
        if name == Name::default() { add() } else { *self.children.entry((parent, name)).or_insert_with(add) }
    }

    /// Opens a scope in the current one. An empty name makes it anonymous.
    pub fn open(
        &mut self,
        asm: &mut Assembler,
        name: Name,
        kind: ScopeKind,
        span: Span,
        start: Mark,
    ) -> Fallible<&mut Block> {
        if self.depth >= DEPTH {
            return Err(error(span, format!("scopes nest deeper than the limit of {DEPTH}")).fatal());
        }
        let mut scope = self.child(asm, self.current, name);
        if let Some(first) = self.block(scope) {
            let twice = error(span, format!("the scope `{}` is defined twice", asm.names.show(name)));
            asm.diagnostics.push(twice.label(first.span, "the first definition").help("rename one of them"));
            scope = self.child(asm, self.current, Name::default());
        }
        self.current = scope;
        self.depth += 1;
        self.blocks.resize(self.blocks.len().max(scope.index() + 1), None);
        let size = self.segment_sizes[asm.current_section()];
        Ok(self.blocks[scope.index()].insert(Block {
            kind,
            span,
            label: None,
            size,
            start,
            extent: None,
            is_open: true,
        }))
    }

    pub fn close(&mut self, asm: &Assembler, extent: Option<u32>) {
        let Some(Some(block)) = self.blocks.get_mut(self.current.index()) else { return };
        block.extent = extent;
        block.is_open = false;
        if let Some((label, extent)) = block.label.zip(extent) {
            self.state_mut(label).measure(extent);
        }
        if extent.is_some() {
            self.cheap = None;
            self.labels += 1;
        }
        self.current = asm.symbols.scopes[self.current].parent;
        self.depth -= 1;
    }

    /// The scope and those around it, innermost first.
    #[inline]
    fn outward(symbols: &Symbols, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| match scope {
            ScopeId::GLOBAL => None,
            _ => Some(symbols.scopes[scope].parent),
        })
    }

    /// The innermost symbol of a name that `accepts` takes.
    #[inline]
    pub fn find_outward(
        &self,
        symbols: &Symbols,
        from: ScopeId,
        name: Name,
        accepts: impl Fn(SymbolId) -> bool,
    ) -> Option<SymbolId> {
        Self::outward(symbols, from).filter_map(|scope| symbols.find(scope, name)).find(|&id| accepts(id))
    }

    /// Whether a symbol is defined or declared, rather than only used.
    #[inline]
    pub fn is_declared(&self, symbols: &Symbols, id: SymbolId) -> bool {
        symbols[id].is_defined() || self.state(id).has(Flag::Import) || self.state(id).has(Flag::Global)
    }

    /// The symbol of an outer scope that a name means unless its own scope defines it.
    pub fn outer_meaning(&self, symbols: &Symbols, id: SymbolId) -> Option<SymbolId> {
        let scope = symbols[id].scope;
        let name = symbols[id].name;
        if self.block(scope).is_none() || self.state(id).has(Flag::Pinned) || self.is_declared(symbols, id) {
            return None;
        }
        self.find_outward(symbols, symbols.scopes[scope].parent, name, |outer| self.is_declared(symbols, outer))
    }

    /// Reads `name`, `@name`, `scope::name` or `::name`.
    #[inline(always)]
    pub fn path(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<SymbolPath> {
        let first = cursor.peek();
        let (scope, is_explicit) = match first.kind {
            Kind::NAME if cursor.kind_at(1) != PATH => (self.current, false),
            CHEAP => (self.cheap_scope(asm), true),
            _ => return self.qualified_path(asm, cursor),
        };
        cursor.skip(1);
        Ok(SymbolPath { scope, name: first.name(), span: first.span, is_explicit })
    }

    #[inline(never)]
    fn qualified_path(&mut self, asm: &mut Assembler, cursor: &mut Cursor) -> Fallible<SymbolPath> {
        let first = cursor.peek();
        let mut scope = ScopeId::GLOBAL;
        if first.kind != PATH {
            let Token { span, .. } = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?;
            let known =
                self.find_scope(asm, SymbolPath { scope: self.current, name: first.name(), span, is_explicit: false });
            scope = known.unwrap_or_else(|| self.child(asm, self.current, first.name()));
        }
        for _ in 0..DEPTH {
            cursor.skip(1);
            let part = cursor.expect_kind(Kind::NAME, "a name", &asm.names)?;
            if cursor.kind() != PATH {
                return Ok(SymbolPath { scope, name: part.name(), span: first.span.to(part.span), is_explicit: true });
            }
            scope = self.child(asm, scope, part.name());
        }
        Err(error(first.span, format!("scopes nest deeper than the limit of {DEPTH}")))
    }

    #[inline(never)]
    fn cheap_scope(&mut self, asm: &mut Assembler) -> ScopeId {
        *self.cheap.get_or_insert_with(|| {
            let (name, parent) = match self.owner {
                Some(owner) => (asm.symbols[owner].name, asm.symbols[owner].scope),
                None => (Name::default(), ScopeId::GLOBAL),
            };
            let scope = asm.symbols.scopes.push(Scope { name, separator: "", parent });
            self.cheap_ranges.push(CheapRange { scope, owner: self.owner, labels_before: self.labels });
            scope
        })
    }

    pub fn find_scope(&self, asm: &Assembler, path: SymbolPath) -> Option<ScopeId> {
        let reach = if path.is_explicit { 1 } else { usize::MAX };
        let mut parents = Self::outward(&asm.symbols, path.scope).take(reach);
        parents.find_map(|parent| self.children.get(&(parent, path.name)).copied())
    }

    /// The symbol that a path names at this point, without mentioning it.
    #[inline]
    pub fn find(&self, asm: &Assembler, path: SymbolPath) -> Option<SymbolId> {
        if path.is_explicit {
            return asm.symbols.find(path.scope, path.name);
        }
        self.find_outward(&asm.symbols, path.scope, path.name, |id| self.is_declared(&asm.symbols, id))
    }

    /// Whether a scope has used a name that it does not define, and which so far means what `path` names.
    pub fn is_used_in_a_scope(&mut self, asm: &Assembler, path: SymbolPath) -> bool {
        let symbols = &asm.symbols;
        for id in (self.indexed..symbols.all.len()).map(SymbolId::from_index) {
            if self.block(symbols[id].scope).is_some() {
                self.inner_mentions.entry(symbols[id].name).or_default().push(id);
            }
        }
        self.indexed = symbols.all.len();
        let mut mentions = self.inner_mentions.remove(&path.name).unwrap_or_default();
        mentions.retain(|&id| !self.is_declared(symbols, id) && !self.state(id).has(Flag::Pinned));
        let meant = self.find(asm, path).filter(|&id| self.is_declared(symbols, id));
        let is_used = mentions.iter().any(|&id| {
            let would_find_it =
                meant.is_some() || Self::outward(symbols, symbols[id].scope).any(|scope| scope == path.scope);
            symbols[id].is_referenced && would_find_it && self.outer_meaning(symbols, id) == meant
        });
        self.inner_mentions.insert(path.name, mentions);
        is_used
    }

    #[inline]
    pub fn mention(&mut self, asm: &mut Assembler, path: SymbolPath) -> SymbolId {
        let id = asm.symbols.mention(path.scope, path.name, path.span);
        if path.is_explicit && !self.block(path.scope).is_some_and(|block| block.is_open) {
            self.state_mut(id).set(Flag::Pinned);
        }
        id
    }

    /// Uses a symbol in an expression. One that is a plain number becomes that number.
    #[inline]
    pub fn reference(&self, asm: &mut Assembler, id: SymbolId) -> Expr {
        if !matches!(asm.symbols[id].definition, Definition::Expr(_)) {
            return asm.reference(id);
        }
        let mut target = id;
        for _ in 0..ALIAS_CHAIN {
            match asm.symbols[target].definition {
                Definition::Expr(Expr { term: Term::Symbol(next), addend: 0 }) => target = next,
                _ => break,
            }
        }
        asm.symbols[id].is_referenced = true;
        let is_plain = !self.state(target).has(Flag::Derived) && (target == id || !asm.symbols[target].is_variable);
        if is_plain {
            let expr = asm.reference(target);
            if expr.term == Term::None {
                return expr;
            }
        }
        Expr::symbol(id)
    }

    /// Checks that a symbol may be given a definition, and ends the range of cheap labels.
    #[inline]
    fn admit(&mut self, asm: &Assembler, id: SymbolId, span: Span) -> Fallible {
        let state = self.state(id);
        let symbol = &asm.symbols[id];
        if state.has(Flag::Import) {
            let message = format!("`{}` is imported, so it cannot be defined here", asm.names.show(symbol.name));
            return Err(error(span, message)
                .label(symbol.span, "the import")
                .help("declare it with `.global`, which suits both the file that defines it and those that use it"));
        }
        if state.has(Flag::Borrowed) {
            let name = asm.names.show(symbol.name);
            let message = format!("this defines a new `{name}`, but its scope has used the value of the outer one");
            return Err(error(span, message)
                .label(symbol.span, "first used here")
                .help(format!("write `::{name}` wherever the outer one is meant")));
        }
        if !symbol.is_defined() && !matches!(asm.names.bytes(symbol.name), [b'@' | b'?', ..]) {
            self.owner = Some(id);
            self.cheap = None;
        }
        Ok(())
    }

    #[inline]
    fn note_definition(&mut self, id: SymbolId, size: Size, kind: SymbolKind) -> &mut SymbolState {
        let state = self.state_mut(id);
        state.size = size;
        match kind {
            SymbolKind::Label => state.set(Flag::Label),
            SymbolKind::Equate => state.clear(Flag::Label),
        }
        if state.has(Flag::Global) {
            state.set(Flag::Export);
            state.clear(Flag::Global);
        }
        state
    }

    /// Defines a symbol as the current address. `size` is one that the source states.
    #[inline]
    pub fn define_label(&mut self, asm: &mut Assembler, id: SymbolId, size: Size, span: Span) -> Fallible {
        self.admit(asm, id, span)?;
        asm.define_label(id, span)?;
        if self.owner == Some(id) {
            self.labels += 1;
        }
        let natural_size = match asm.address(asm.here()).as_absolute() {
            Some(address) => Size::of_value(address),
            None => self.segment_sizes[asm.current_section()],
        };
        self.note_definition(id, size.or(natural_size), SymbolKind::Label);
        Ok(())
    }

    pub fn define(&mut self, asm: &mut Assembler, id: SymbolId, expr: Expr, kind: SymbolKind, span: Span) -> Fallible {
        self.admit(asm, id, span)?;
        let (size, simple) = match expr.as_number() {
            Some(value) => (Size::of_value(value), expr),
            None => {
                let analysis = SizeAnalyzer::new(asm, self).analyze(expr);
                (analysis.size, analysis.simplified().unwrap_or(expr))
            }
        };
        asm.define(id, Definition::Expr(simple), span)?;
        let state = self.note_definition(id, size, kind);
        if expr.term != Term::None && simple.term == Term::None {
            state.set(Flag::Derived);
        } else {
            state.clear(Flag::Derived);
        }
        Ok(())
    }

    /// `.set`
    pub fn set(&mut self, asm: &mut Assembler, id: SymbolId, value: i64, span: Span) -> Fallible {
        self.admit(asm, id, span)?;
        if self.state(id).has(Flag::Export) || self.state(id).has(Flag::Global) {
            return Err(error(span, "a variable cannot be exported").help("define it with `=`"));
        }
        if !asm.symbols[id].is_defined() && asm.symbols[id].is_referenced {
            // Earlier uses take the first value, so they must hold this version.
            asm.reference(id);
        }
        let version = asm.assign(id, Expr::number(value), span)?;
        self.note_definition(version, Size::of_value(value), SymbolKind::Equate);
        Ok(())
    }
}
