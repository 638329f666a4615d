//! What an editor wants to know: where each name is defined and used.
//!
//! The grammar takes any text, so this works on half-typed source too. Names are matched by scope from the tree alone,
//! which also covers the regions that `#if` skips; the compiler's resolution adds the values.

use std::ops::Range;
use std::path::PathBuf;

use hashbrown::HashMap;
use wes_core::{Files, Name, SourceFile, Sources};

use crate::Settings;
use crate::evaluator::{BUILT_IN, Datum, is_assigned};
use crate::load::Loaded;
use crate::resolve::expression::hex;
use crate::resolve::{Meaning, Program};
use crate::syntax::lexer::{CONTEXTUAL, Class, LOOKING_AHEAD, RESERVED, WIDTHS};
use crate::syntax::{Node, Rule, UnitId, errors};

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

/// A name in the scope of some node: a file, a section, a list of fields, an `evalfunc` or a `for`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    scope: (UnitId, u32),
    name: Name,
    is_dotted: bool,
}

struct Index<'p, 'a> {
    program: &'p Program<'a>,
    analysis: Analysis,
    by_key: HashMap<Key, usize>,
    /// For each symbol, the node of its declaration.
    declarations: Vec<Node<'a>>,
    by_declaration: HashMap<(UnitId, u32), usize>,
    imports: Vec<Vec<UnitId>>,
}

pub fn analyze(source: &SourceFile, files: &dyn Files, settings: &Settings) -> Analysis {
    let mut sources = Sources::default();
    let Ok(loaded) = Loaded::read(source, files, &mut sources) else { return Analysis::default() };
    let mut program = Program::new(&loaded, settings, files, sources);
    program.declare_all();
    let imports = |file: &crate::load::File| {
        file.tree
            .root()
            .all(Rule::import)
            .filter_map(|import| loaded.imports.get(&import.key())?.clone().ok())
            .collect()
    };
    let analysis =
        Analysis { files: loaded.files.iter().map(|file| file.path.clone()).collect(), ..Analysis::default() };
    let imports = loaded.files.iter().map(imports).collect();
    let mut index = Index {
        program: &program,
        analysis,
        by_key: HashMap::new(),
        declarations: Vec::new(),
        by_declaration: HashMap::new(),
        imports,
    };
    let nodes = || loaded.files.iter().flat_map(|file| file.tree.root().descendants());
    nodes().for_each(|node| index.define(node));
    let mut previous = None;
    nodes().for_each(|node| previous = index.refer(node, previous));
    index
        .analysis
        .occurrences
        .sort_by_key(|occurrence| (occurrence.file, occurrence.range.start, !occurrence.is_definition));
    index.analysis.occurrences.dedup_by_key(|occurrence| (occurrence.file, occurrence.range.start));
    index.analysis
}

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

    fn occur(&mut self, node: Node, token: usize, symbol: usize, is_definition: bool) {
        let range = self.in_file(node.unit(), node.tree.tokens[token].range());
        self.analysis.occurrences.push(Occurrence { file: node.unit().0 as usize, range, symbol, is_definition });
    }

    fn define(&mut self, node: Node<'a>) {
        let declaration = node.parent();
        let file = node.tree.root();
        let (kind, scope) = match (node.rule(), declaration.rule()) {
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
            _ => return,
        };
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
                description: self.describe(node, kind),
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
        self.occur(node, token, symbol, true);
    }

    fn describe(&self, name: Node, kind: SymbolKind) -> String {
        let declaration = name.parent();
        let program = self.program;
        let meaning = |name: Node| {
            program
                .own(name.name(), name.unit())
                .map(|symbol| &program.symbols[symbol])
                .filter(|symbol| symbol.node.index == name.index)
                .map(|symbol| &symbol.meaning)
        };
        let is_body = |part: &Node| {
            matches!(part.rule(), Rule::block | Rule::entries | Rule::fields | Rule::expr)
                || kind == SymbolKind::EvaluatorFunction && !part.is(Rule::declared)
        };
        let end = declaration.children().find(is_body).map_or(declaration.range().end, |body| body.range().start);
        let text = wes_core::text::brief(&name.tree.text[declaration.range().start..end]);
        let head = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let head = head.trim_end_matches(['=', ' ']);
        let prefix = declaration
            .ancestors()
            .find(|outer| matches!(outer.rule(), Rule::externs | Rule::abstracts))
            .map(|outer| format!("{} ", outer.word().escape_ascii()))
            .unwrap_or_default();
        let bytes = |size: u32| wes_core::text::count(size.into(), "byte");
        match (kind, meaning(name)) {
            (_, Some(&Meaning::Const { value, .. })) => format!(
                "const {head} = {value}{}",
                if value > 9 { format!(" ({})", hex(value)) } else { String::new() }
            ),
            (_, Some(Meaning::Evaluated(Datum::Number(value)))) => format!("[ {} = {value} ]", name.show()),
            (_, Some(Meaning::Var(var))) => {
                let address = var
                    .address
                    .and_then(|address| address.number())
                    .map(|address| format!(" = ${address:04X}"))
                    .unwrap_or_default();
                format!("{prefix}var {head}{address}, {}", bytes(var.layout.size * var.count.unwrap_or(1)))
            }
            (SymbolKind::Field, _) => {
                let mut path: Vec<_> = name
                    .ancestors()
                    .filter(|outer| matches!(outer.rule(), Rule::field | Rule::variable))
                    .filter_map(|outer| outer.child(Rule::declared))
                    .collect();
                let layout = path
                    .pop()
                    .and_then(meaning)
                    .and_then(|var| if let Meaning::Var(var) = var { Some((0, &var.layout)) } else { None });
                let field = path.iter().rev().fold(layout, |outer, name| {
                    outer.and_then(|(offset, layout)| {
                        layout.fields.get(&name.name()).map(|field| (offset + field.offset, &field.layout))
                    })
                });
                field.map_or(head.to_owned(), |(offset, layout)| {
                    format!("{head}, {} at offset {offset}", bytes(layout.size))
                })
            }
            (SymbolKind::Variable, _) => format!("{prefix}var {head}"),
            (SymbolKind::Constant, _) if declaration.is(Rule::constant) => format!("{prefix}const {head}"),
            (SymbolKind::Constant, _) => format!("[ {} ]", name.show()),
            (SymbolKind::Parameter, _) => {
                format!("parameter {}", if declaration.is(Rule::parameter) { declaration.show() } else { name.show() })
            }
            _ => format!("{prefix}{head}"),
        }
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
                    self.find(node, node.tree.tokens[token].name)
                        .into_iter()
                        .for_each(|symbol| self.occur(node, token, symbol, false));
                }
                return None;
            }
            _ => return previous,
        };
        symbol.into_iter().for_each(|symbol| self.occur(node, node.tokens().end - 1, symbol, false));
        let is_in_subscript = node
            .ancestors()
            .take(4)
            .any(|outer| outer.is(Rule::span) && !matches!(outer.parent().rule(), Rule::variable | Rule::field));
        if is_in_subscript { previous } else { symbol }
    }
}
