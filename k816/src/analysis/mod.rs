//! What an editor wants to know: where each name is defined and used.
//!
//! The grammar takes any text, so this works on half-typed source too. Names are matched by scope from the tree alone,
//! which also covers the regions that `#if` skips; the compiler's resolution adds the values.

mod describe;

use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashMap;
use wes_core::{Files, Name, SourceFile, Sources};

use crate::Settings;
use crate::evaluator::{BUILT_IN, is_assigned};
use crate::load::Loaded;
use crate::resolve::Program;
use crate::syntax::lexer::{CONTEXTUAL, Class, LOOKING_AHEAD, RESERVED, WIDTHS};
use crate::syntax::{Node, NodeKey, Rule, UnitId, errors};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// A func or naked section, extern or not.
    Function,
    Inline,
    Data,
    Label,
    LocalLabel,
    Variable,
    Field,
    /// A const, or a name that a bracket assigns.
    Constant,
    EvaluatorFunction,
    /// Of an inline or an evaluator function, or the variable of a `for`.
    Parameter,
}

/// Whether the linker sees a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    None,
    Exported,
    /// Another object defines it.
    Extern,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    /// One line, for a hover.
    pub description: String,
    /// In [`Analysis::files`].
    pub file: usize,
    /// Of the name in its definition, and of the whole declaration.
    pub range: Range<usize>,
    pub extent: Range<usize>,
    /// The symbol whose declaration this one is inside.
    pub container: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    /// In [`Analysis::files`].
    pub file: usize,
    /// In bytes, without the dot of a field or local label.
    pub range: Range<usize>,
    /// In [`Analysis::symbols`].
    pub symbol: usize,
    pub is_definition: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The file itself, then what it imports, directly or not.
    pub files: Vec<PathBuf>,
    pub symbols: Vec<Symbol>,
    /// In all files, in order of file and position.
    pub occurrences: Vec<Occurrence>,
}

/// Every word of the language that is not a mnemonic, for completion.
pub fn keywords() -> Vec<&'static str> {
    let registers = ["dpr", "dbr", "pi"];
    let functions = BUILT_IN.map(|(name, _)| name);
    let mut words = [&RESERVED[..], &LOOKING_AHEAD, &CONTEXTUAL, &WIDTHS, &registers, &functions].concat();
    words.sort_unstable();
    words.dedup();
    words
}

/// How many nodes above a name a subscript is looked for.
const SUBSCRIPT_DEPTH: usize = 4;

/// A name in the scope of some node: a file, a section, a list of fields, an `evalfunc` or a `for`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    scope: NodeKey,
    name: Name,
    /// It is a field or a local label.
    is_dotted: bool,
}

struct Index<'p, 'a> {
    program: &'p Program<'a>,
    analysis: Analysis,
    by_key: HashMap<Key, usize>,
    /// For each symbol, the node of its declaration.
    declarations: Vec<Node<'a>>,
    by_declaration: HashMap<NodeKey, usize>,
    /// For each unit, those that it imports under any `#if`.
    imports: Vec<Vec<UnitId>>,
}

/// Finds the symbols of a file and of all that it imports. A file that cannot be loaded has none.
pub fn analyze(source: &SourceFile, files: &dyn Files, settings: &Settings) -> Analysis {
    let mut sources = Sources::default();
    let Ok(loaded) = Loaded::read(source, files, &mut sources) else { return Analysis::default() };
    let mut program = Program::new(&loaded, settings, files, sources);
    program.declare_all();
    let paths = loaded.files.iter().map(|file| file.path.clone()).collect();
    let analysis = Analysis { files: paths, ..Analysis::default() };
    let imports = loaded.files.iter().map(|file| imports_of(file.tree.root(), &loaded)).collect();
    let mut index = Index {
        program: &program,
        analysis,
        by_key: HashMap::new(),
        declarations: Vec::new(),
        by_declaration: HashMap::new(),
        imports,
    };
    let nodes = || loaded.files.iter().flat_map(|file| file.tree.root().descendants());
    for node in nodes() {
        index.define(node);
    }
    let mut previous = None;
    for node in nodes() {
        previous = index.refer(node, previous);
    }
    let mut analysis = index.analysis;
    // A name that a bracket assigns is found as a use too. Its definition sorts first, and stays.
    analysis.occurrences.sort_by_key(|occurrence| (occurrence.file, occurrence.range.start, !occurrence.is_definition));
    analysis.occurrences.dedup_by_key(|occurrence| (occurrence.file, occurrence.range.start));
    analysis
}

fn imports_of(root: Node, loaded: &Loaded) -> Vec<UnitId> {
    let mut units = Vec::new();
    for import in root.all(Rule::import) {
        if let Some(&Ok(unit)) = loaded.imports.get(&import.key()) {
            units.push(unit);
        }
    }
    units
}

/// The declaration of the file that a node is in.
fn top_level(node: Node) -> Node {
    std::iter::once(node).chain(node.ancestors()).find(|outer| outer.parent().is(Rule::unit)).unwrap_or(node)
}

fn linkage(declaration: Node, kind: SymbolKind) -> Linkage {
    let is_inside = |rule| declaration.ancestors().any(|outer| outer.is(rule));
    let has_value = match kind {
        SymbolKind::Function | SymbolKind::Data | SymbolKind::Label => true,
        SymbolKind::Variable => !is_inside(Rule::abstracts),
        SymbolKind::Constant => declaration.is(Rule::constant),
        _ => false,
    };
    if !has_value {
        Linkage::None
    } else if is_inside(Rule::externs) {
        Linkage::Extern
    } else {
        Linkage::Exported
    }
}

impl<'a> Index<'_, 'a> {
    fn in_file(&self, unit: UnitId, range: Range<usize>) -> Range<usize> {
        let skipped = self.program.loaded.files[unit].skipped;
        range.start + skipped..range.end + skipped
    }

    fn occurrence(&self, node: Node, token: usize, symbol: usize) -> Occurrence {
        let range = self.in_file(node.unit(), node.tree.tokens[token].range());
        Occurrence { file: node.unit().0 as usize, range, symbol, is_definition: false }
    }

    fn add_use(&mut self, node: Node, token: usize, symbol: usize) {
        self.analysis.occurrences.push(self.occurrence(node, token, symbol));
    }

    /// If a node defines a name: what kind of name, and the node that is its scope.
    fn definition(&self, node: Node<'a>) -> Option<(SymbolKind, Node<'a>)> {
        let declaration = node.parent();
        let file = node.tree.root();
        Some(match (node.rule(), declaration.rule()) {
            (Rule::local, Rule::label | Rule::data_label) => (SymbolKind::LocalLabel, top_level(node)),
            (Rule::declared, Rule::label | Rule::data_label) => (SymbolKind::Label, file),
            (Rule::declared, Rule::constant) => (SymbolKind::Constant, file),
            (Rule::declared, Rule::variable) => (SymbolKind::Variable, file),
            (Rule::declared, Rule::field) => (SymbolKind::Field, declaration.parent().parent()),
            (Rule::declared, Rule::data | Rule::binary_item) => (SymbolKind::Data, file),
            (Rule::declared, Rule::section)
                if declaration.child(Rule::kind).is_some_and(|kind| kind.word() == b"inline") =>
            {
                (SymbolKind::Inline, file)
            }
            (Rule::declared, Rule::section | Rule::signature) => (SymbolKind::Function, file),
            (Rule::declared, Rule::evalfunc) if declaration.first().index == node.index => {
                (SymbolKind::EvaluatorFunction, file)
            }
            (Rule::declared, Rule::evalfunc | Rule::for_eval) => (SymbolKind::Parameter, declaration),
            (Rule::declared, Rule::parameter) => (SymbolKind::Parameter, top_level(node)),
            _ if is_assigned(node) && self.find(node, node.name()).is_none() => {
                let body = node
                    .ancestors()
                    .find(|outer| matches!(outer.rule(), Rule::evalfunc | Rule::for_eval | Rule::evaluator));
                (SymbolKind::Constant, body.unwrap_or(file))
            }
            _ => return None,
        })
    }

    fn define(&mut self, node: Node<'a>) {
        let Some((kind, scope)) = self.definition(node) else { return };
        let declaration = node.parent();
        let key = Key {
            scope: scope.key(),
            name: node.name(),
            is_dotted: matches!(kind, SymbolKind::LocalLabel | SymbolKind::Field),
        };
        let token = node.tokens().end - 1;
        let new = self.analysis.symbols.len();
        let symbol = *self.by_key.entry(key).or_insert(new);
        if symbol == new {
            self.analysis.symbols.push(Symbol {
                name: self.program.show(node.name()).into_owned(),
                kind,
                linkage: linkage(declaration, kind),
                description: describe::describe(self.program, node, kind),
                file: node.unit().0 as usize,
                range: self.in_file(node.unit(), node.tree.tokens[token].range()),
                extent: self.in_file(node.unit(), declaration.range()),
                container: node.ancestors().find_map(|outer| self.by_declaration.get(&outer.key()).copied()),
            });
            self.declarations.push(declaration);
            if !matches!(kind, SymbolKind::Parameter | SymbolKind::Constant) {
                self.by_declaration.insert(declaration.key(), symbol);
            }
        }
        let definition = Occurrence { is_definition: true, ..self.occurrence(node, token, symbol) };
        self.analysis.occurrences.push(definition);
    }

    fn find(&self, at: Node, name: Name) -> Option<usize> {
        let imported =
            self.imports[at.unit().0 as usize].iter().map(|&unit| self.program.loaded.files[unit].tree.root());
        let is_scope = |outer: &Node| {
            matches!(outer.rule(), Rule::unit | Rule::section | Rule::evalfunc | Rule::for_eval | Rule::evaluator)
        };
        at.ancestors()
            .filter(is_scope)
            .chain(imported)
            .find_map(|scope| self.by_key.get(&Key { scope: scope.key(), name, is_dotted: false }).copied())
    }

    /// Takes and returns the symbol that a `.field` would select from if it came next.
    fn refer(&mut self, node: Node<'a>, previous: Option<usize>) -> Option<usize> {
        let dotted =
            |scope: Node| self.by_key.get(&Key { scope: scope.key(), name: node.name(), is_dotted: true }).copied();
        let symbol = match node.rule() {
            Rule::name | Rule::variable_name => self.find(node, node.name()),
            Rule::local => dotted(top_level(node)),
            Rule::member => previous.and_then(|owner| dotted(self.declarations[owner])),
            _ if errors::is_junk(node) => {
                for token in node.tokens().filter(|&token| node.tree.tokens[token].class == Class::Name) {
                    if let Some(symbol) = self.find(node, node.tree.tokens[token].name) {
                        self.add_use(node, token, symbol);
                    }
                }
                return None;
            }
            _ => return previous,
        };
        if let Some(symbol) = symbol {
            self.add_use(node, node.tokens().end - 1, symbol);
        }
        // In `table[i].field`, the field is the table's.
        let is_subscript =
            |outer: Node| outer.is(Rule::span) && !matches!(outer.parent().rule(), Rule::variable | Rule::field);
        let is_in_subscript = node.ancestors().take(SUBSCRIPT_DEPTH).any(is_subscript);
        if is_in_subscript { previous } else { symbol }
    }
}
