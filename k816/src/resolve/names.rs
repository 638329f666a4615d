//! Defining and finding top-level names. A unit sees its own and those of the units that it imports itself.

use wes_core::text::nearest;
use wes_core::{Diagnostic, Fallible, Name, error};

use super::{Meaning, Program, ROOT, Symbol, already_reported, violation};
use crate::ir::SymbolId;
use crate::isa::Mnemonic;
use crate::syntax::errors::{comment_hint, refused_feature};
use crate::syntax::lexer::{Class, RESERVED, reserved_as};
use crate::syntax::{Node, Rule, UnitId};

impl Meaning {
    /// Whether the evaluator made it. The linker never sees such a name.
    fn is_computed(&self) -> bool {
        matches!(self, Meaning::Evaluated(_) | Meaning::Functions(_))
    }
}

impl<'a> Program<'a> {
    /// The symbols of one name in all units, newest first.
    fn namesakes(&self, name: Name) -> impl Iterator<Item = SymbolId> + Clone + '_ {
        std::iter::successors(self.latest.get(name), |&symbol| self.symbols[symbol].namesake)
    }

    /// The symbol that a unit itself defines under a name.
    pub fn defined_in(&self, name: Name, unit: UnitId) -> Option<SymbolId> {
        self.namesakes(name).find(|&symbol| self.symbols[symbol].node.unit() == unit)
    }

    fn imports(&self, unit: UnitId, other: UnitId) -> bool {
        self.units[unit].imports.binary_search(&other).is_ok()
    }

    /// What a name means in a unit, among what has been declared so far.
    pub fn visible(&self, name: Name, unit: UnitId) -> Option<SymbolId> {
        let imported = || self.namesakes(name).find(|&symbol| self.imports(unit, self.symbols[symbol].node.unit()));
        self.defined_in(name, unit).or_else(imported)
    }

    /// Likewise, but it reads on in the unit's imports if it must.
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
        let undefined = violation("K816-E0101", node.span(), format!("`{}` is not defined", node.show()));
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
        let mut candidates: Vec<&[u8]> = symbols.map(|symbol| symbol.node.word()).collect();
        // A name that is a statement by itself may be a misspelled mnemonic or keyword.
        if node.parent().is(Rule::callee) {
            for word in Mnemonic::all().chain(RESERVED) {
                candidates.push(word.as_bytes());
            }
        }
        match nearest(node.word(), candidates) {
            None => undefined.help("define it, import the file that does, or declare it `extern`"),
            similar => undefined.suggest(similar),
        }
    }

    pub fn define(&mut self, node: Node<'a>, meaning: Meaning) -> Fallible<SymbolId> {
        if !node.is(Rule::declared) && !node.is(Rule::variable_name) {
            return Err(already_reported());
        }
        let is_computed = meaning.is_computed();
        if node.class() != Class::Name
            && !is_computed
            && let Some(what) = reserved_as(node.word())
        {
            let refusal = error(node.span(), format!("`{}` is {what}, and cannot be a name", node.show()))
                .help("choose another name");
            self.report(match node.class() {
                Class::Mnemonic => refusal.code("K816-E0173"),
                Class::Keyword => refusal,
                _ => refusal.code("K816-E0158"),
            });
        }
        if let Some(first) = self.defined_in(node.name(), node.unit()) {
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
            let mut older = std::iter::successors(self.symbols[id].namesake, |&symbol| self.symbols[symbol].namesake);
            if let Some(clash) = older.find_map(|other| self.clash(&self.symbols[id], &self.symbols[other])) {
                self.report(clash);
            }
        }
    }

    /// The error for two symbols of one name in different units, unless they may both exist.
    fn clash(&self, one: &Symbol, other: &Symbol) -> Option<Box<Diagnostic>> {
        // The error goes where the user is more likely to be looking: to an extern declaration, or nearer the root.
        let rank = |symbol: &Symbol| (!symbol.is_extern, symbol.node.unit());
        let (near, far) = if rank(one) < rank(other) { (one, other) } else { (other, one) };
        if matches!(near.meaning, Meaning::Broken) || matches!(far.meaning, Meaning::Broken) {
            return None;
        }
        if near.meaning.is_computed() && far.meaning.is_computed() {
            return None;
        }
        let span = near.node.span();
        let name = near.node.show();
        if near.is_extern && far.is_extern {
            if self.is_same_extern(&near.meaning, &far.meaning) {
                return None;
            }
            let differing = violation("K816-E0165", span, format!("the two extern declarations of `{name}` differ"));
            return Some(
                differing
                    .label(far.node.span(), "this is the other")
                    .help("declare it once, in a file that both import"),
            );
        }
        if near.is_extern && !far.meaning.is_computed() {
            let defined =
                violation("K816-E0164", span, format!("`{name}` is declared extern, but a K816 unit defines it"));
            return Some(
                defined
                    .label(far.node.span(), "it is defined here")
                    .help("remove the declaration, and import that file"),
            );
        }
        let here = near.node.unit();
        let there = far.node.unit();
        let one_sees_other = self.imports(here, there) || self.imports(there, here);
        let root_sees_both = self.imports(ROOT, here) && self.imports(ROOT, there);
        if one_sees_other || root_sees_both { Some(duplicate(near.node, far.node)) } else { None }
    }

    pub(super) fn is_same_extern(&self, one: &Meaning, other: &Meaning) -> bool {
        match (one, other) {
            (Meaning::ExternConst { size, .. }, Meaning::ExternConst { size: other, .. }) => size == other,
            (Meaning::Var(one), Meaning::Var(other)) => {
                one.prefix == other.prefix && one.count == other.count && one.layout == other.layout
            }
            (Meaning::Section(one), Meaning::Section(other)) => {
                self.sections[*one].header == self.sections[*other].header
            }
            _ => false,
        }
    }
}

fn too_early(name: Node) -> Box<Diagnostic> {
    violation("K816-E0101", name.span(), format!("`{}` is used above its definition", name.show()))
        .help("a compile-time value is known only below its definition: move that up")
}

fn duplicate(second: Node, first: Node) -> Box<Diagnostic> {
    error(second.span(), format!("`{}` is defined twice", second.show()))
        .label(first.span(), "this is the other definition")
        .help("rename one: all top-level names share one namespace")
}
