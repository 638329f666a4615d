//! Defining and finding top-level names. A unit sees its own and those of the units that it imports itself.

use wes_core::text::nearest;
use wes_core::{Diagnostic, Fallible, Name, error};

use super::{Meaning, Program, ROOT, Symbol, already_reported, broken};
use crate::ir::SymbolId;
use crate::isa::Mnemonic;
use crate::syntax::errors::{comment_hint, refused_feature};
use crate::syntax::lexer::{Class, RESERVED, reserved_as};
use crate::syntax::{Node, Rule, UnitId};

impl<'a> Program<'a> {
    fn namesakes(&self, name: Name) -> impl Iterator<Item = SymbolId> + Clone + '_ {
        std::iter::successors(self.latest.get(name), |&symbol| self.symbols[symbol].namesake)
    }

    pub fn own(&self, name: Name, unit: UnitId) -> Option<SymbolId> {
        self.namesakes(name).find(|&symbol| self.symbols[symbol].node.unit() == unit)
    }

    fn imports(&self, unit: UnitId, other: UnitId) -> bool {
        self.units[unit].imports.binary_search(&other).is_ok()
    }

    /// Among what has been declared so far.
    pub fn visible(&self, name: Name, unit: UnitId) -> Option<SymbolId> {
        let imported = || self.namesakes(name).find(|&symbol| self.imports(unit, self.symbols[symbol].node.unit()));
        self.own(name, unit).or_else(imported)
    }

    pub fn find(&mut self, name: Name, unit: UnitId) -> Option<SymbolId> {
        self.visible(name, unit).or_else(|| self.find_unread(name, unit))
    }

    pub fn define_from_command_line(&self, name: Name) -> Option<i32> {
        self.defines.get(name)
    }

    /// Checks that a symbol may be used by what is at `user`.
    pub fn usable(&self, id: SymbolId, name: Node, user: Node) -> Fallible<&Meaning> {
        let symbol = &self.symbols[id];
        match symbol.meaning {
            Meaning::Broken => Err(already_reported()),
            _ if symbol.node.unit() == user.unit() && user.range().start < symbol.known_from => {
                Err(too_early(name).label(symbol.node.span(), "it is defined here"))
            }
            _ => Ok(&symbol.meaning),
        }
    }

    #[cold]
    pub fn undefined(&self, node: Node) -> Box<Diagnostic> {
        if let Some(hint) = comment_hint(node).or_else(|| refused_feature(node.word(), node.span())) {
            return hint;
        }
        let name = node.name();
        let unit = node.unit();
        let undefined = broken("K816-E0101", node.span(), format!("`{}` is not defined", node.show()));
        if let Some(hidden) = self.latest.get(name).map(|symbol| self.symbols[symbol].node) {
            let file = self.loaded.files[hidden.unit()].path.display();
            let help = format!("import {file} here too: a file sees only the names of those that it imports itself");
            return undefined.label(hidden.span(), "this is not visible there").help(help);
        }
        let is_definition =
            |later: &Node| later.is(Rule::declared) && later.name() == name && !later.parent().is(Rule::field);
        if let Some(later) = self.units[unit].unread().find(is_definition) {
            return too_early(node).label(later.span(), "it is defined here");
        }
        let symbols =
            self.symbols.iter().filter(|symbol| symbol.node.unit() == unit || self.imports(unit, symbol.node.unit()));
        let words = Mnemonic::all().chain(RESERVED).map(str::as_bytes).filter(|_| node.parent().is(Rule::callee));
        match nearest(node.word(), symbols.map(|symbol| symbol.node.word()).chain(words.map(|word| word as &[u8]))) {
            None => undefined.help("define it, import the file that does, or declare it `extern`"),
            similar => undefined.suggest(similar),
        }
    }

    pub fn define(&mut self, node: Node<'a>, meaning: Meaning) -> Fallible<SymbolId> {
        if !node.is(Rule::declared) && !node.is(Rule::variable_name) {
            return Err(already_reported());
        }
        let is_computed = matches!(meaning, Meaning::Evaluated(_) | Meaning::Functions(_));
        if let Some(what) = (node.class() != Class::Name && !is_computed).then(|| reserved_as(node.word())).flatten() {
            let refusal = error(node.span(), format!("`{}` is {what}, and cannot be a name", node.show()))
                .help("choose another name");
            self.report(match node.class() {
                Class::Mnemonic => refusal.code("K816-E0173"),
                Class::Keyword => refusal,
                _ => refusal.code("K816-E0158"),
            });
        }
        if let Some(first) = self.own(node.name(), node.unit()) {
            return Err(duplicate(node, self.symbols[first].node));
        }
        if self.defines.get(node.name()).is_some() {
            return Err(
                error(node.span(), format!("`{}` is also defined by -D", node.show())).help("remove one of the two")
            );
        }
        let known_from = if is_computed || matches!(meaning, Meaning::Const { .. }) { node.range().start } else { 0 };
        let symbol = self.symbols.push(Symbol {
            node,
            known_from,
            meaning,
            is_extern: false,
            namesake: self.latest.get(node.name()),
        });
        self.latest.insert(node.name(), symbol);
        Ok(symbol)
    }

    /// Reports the names that two units both define, once all have been read.
    pub(super) fn check_namesakes(&mut self) {
        for id in self.symbols.ids() {
            let older = std::iter::successors(self.symbols[id].namesake, |&symbol| self.symbols[symbol].namesake);
            if let Some(clash) = older.filter_map(|other| self.clash(&self.symbols[id], &self.symbols[other])).next() {
                self.report(clash);
            }
        }
    }

    fn clash(&self, one: &Symbol, other: &Symbol) -> Option<Box<Diagnostic>> {
        // The error goes where the user is more likely to be looking.
        let (near, far) = if (!one.is_extern, one.node.unit()) < (!other.is_extern, other.node.unit()) {
            (one, other)
        } else {
            (other, one)
        };
        let span = near.node.span();
        let name = near.node.show();
        let is_private = |symbol: &Symbol| matches!(symbol.meaning, Meaning::Evaluated(_) | Meaning::Functions(_));
        let [here, there] = [near, far].map(|symbol| symbol.node.unit());
        match (near.is_extern, far.is_extern) {
            _ if [near, far].iter().any(|symbol| matches!(symbol.meaning, Meaning::Broken))
                || is_private(near) && is_private(far) =>
            {
                None
            }
            (true, true) => (!self.is_same_extern(&near.meaning, &far.meaning)).then(|| {
                broken("K816-E0165", span, format!("the two extern declarations of `{name}` differ"))
                    .label(far.node.span(), "this is the other")
                    .help("declare it once, in a file that both import")
            }),
            (true, false) if !is_private(far) => Some(
                broken("K816-E0164", span, format!("`{name}` is declared extern, but a K816 unit defines it"))
                    .label(far.node.span(), "it is defined here")
                    .help("remove the declaration, and import that file"),
            ),
            _ => (self.imports(here, there)
                || self.imports(there, here)
                || self.imports(ROOT, here) && self.imports(ROOT, there))
            .then(|| duplicate(near.node, far.node)),
        }
    }

    pub(super) fn is_same_extern(&self, one: &Meaning, other: &Meaning) -> bool {
        match (one, other) {
            (Meaning::ExternConst { size, .. }, Meaning::ExternConst { size: other, .. }) => size == other,
            (Meaning::Var(one), Meaning::Var(other)) => {
                (one.prefix, one.count, &one.layout) == (other.prefix, other.count, &other.layout)
            }
            (Meaning::Section(one), Meaning::Section(other)) => {
                self.sections[*one].header == self.sections[*other].header
            }
            _ => false,
        }
    }
}

fn too_early(name: Node) -> Box<Diagnostic> {
    broken("K816-E0101", name.span(), format!("`{}` is used above its definition", name.show()))
        .help("a compile-time value is known only below its definition: move that up")
}

fn duplicate(second: Node, first: Node) -> Box<Diagnostic> {
    error(second.span(), format!("`{}` is defined twice", second.show()))
        .label(first.span(), "this is the other definition")
        .help("rename one: all top-level names share one namespace")
}
