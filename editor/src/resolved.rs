//! The part of an index that comes from assembling: symbols with their scopes and values, and each line's bytes.

use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use wes_core::outline::Class;
use wes_core::{Base, Binding, Evaluator, Expr, IdVec, Name, Object, ScopeId, SectionId, Span, SymbolId, Value, Via};
use wes_link::report::Located;

use crate::EntityKind;
use crate::Workspace;
use crate::index::{Address, Code, Entity, Index, Occurrence};
use wes_driver::trial::Made;

/// The most bytes of one line that are kept.
const BYTES_KEPT: usize = 24;

/// What makes two symbols one entity, within a unit or across units.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Shared(Vec<u8>),
    /// A file and a piece.
    DefinedAt(usize, usize),
}

struct Unit<'a> {
    index: &'a mut Index,
    object: &'a Object,
    /// If the unit has been linked.
    located: Option<&'a Located<'a>>,
    /// The number in the index of each file, by the path that the unit has for it.
    files: HashMap<&'a std::ffi::OsStr, usize>,
    section_names: IdVec<SectionId, Arc<str>>,
    /// The versions of a variable share theirs.
    entities: HashMap<(ScopeId, Name), u32>,
}

pub fn add(index: &mut Index, workspace: &Workspace, made: &mut Made) {
    let mut known = HashMap::new();
    let mut add = |object: &Object, located: Option<&Located>| {
        let number = |path: &Path| index.files.iter().position(|file| *file.path == workspace.resolve(path));
        let files = object.sources.files().filter_map(|path| Some((path.as_os_str(), number(path)?))).collect();
        let section_names =
            object.sections.iter().map(|section| object.names.show(section.header.name).into()).collect();
        let mut unit = Unit { index, object, located, files, section_names, entities: HashMap::new() };
        if unit.files.values().any(|&file| unit.index.files[file].is_analyzed()) {
            unit.add_addresses();
        } else {
            unit.add_symbols(&mut known);
            unit.add_mentions();
        }
        unit.add_code();
    };
    match made {
        Made::Program(program) if program.is_placed() => {
            Located::all(program).iter().for_each(|located| add(located.object, Some(located)));
        }
        _ => made.objects().into_iter().for_each(|object| add(object, None)),
    }
}

impl Unit<'_> {
    fn address(&self, value: Value) -> Option<Address> {
        let (section, start) = match (value.base, self.located) {
            (Base::Absolute, _) => (None, 0),
            (Base::Section(section), Some(located)) => (None, located.addresses[section]),
            (Base::Section(section), None) => (Some(self.section_names[section].clone()), 0),
            _ => return None,
        };
        Some(Address { section, offset: value.offset.wrapping_add(start) })
    }

    fn locate(&self, position: u32) -> Option<(usize, usize)> {
        let (path, offset) = self.object.sources.in_file(position)?;
        Some((*self.files.get(path.as_os_str())?, offset))
    }

    /// The file and the words of a span, last first.
    fn words(&self, span: Span) -> Option<(usize, Vec<usize>)> {
        let (file, start) = self.locate(span.start)?;
        let pieces = &self.index.files[file].outline.pieces;
        let first = pieces.partition_point(|piece| piece.range.start < start);
        let end = start + (span.end - span.start) as usize;
        let inside = (first..pieces.len()).take_while(|&piece| pieces[piece].range.end <= end).take(32);
        let mut words: Vec<usize> = inside.filter(|&piece| pieces[piece].class != Class::Mark).collect();
        words.reverse();
        Some((file, words))
    }

    /// A syntax may fold a name's case, or put a dot before it.
    fn spells(&self, file: usize, piece: usize, name: Name) -> bool {
        let word = self.index.files[file].word(piece);
        let name = self.object.names.bytes(name);
        word.eq_ignore_ascii_case(name) || name.strip_prefix(b".") == Some(word)
    }

    /// The file and piece at which a symbol is defined.
    fn definition(&self, id: SymbolId) -> Option<(usize, usize)> {
        let symbol = Some(&self.object.symbols[id]).filter(|symbol| symbol.is_defined())?;
        let (file, words) = self.words(symbol.span)?;
        Some((file, *words.first().filter(|&&piece| self.spells(file, piece, symbol.name))?))
    }

    fn value(&self, id: SymbolId, evaluator: &mut Evaluator) -> Option<Address> {
        match self.located {
            Some(located) => located.values[id].map(|offset| Address { section: None, offset }),
            None => self.address(evaluator.evaluate(Expr::symbol(id), self.object).ok()?),
        }
    }

    /// For a compiled unit, whose entities are known already.
    fn add_addresses(&mut self) {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        for number in 0..self.index.entities.len() {
            let entity = &self.index.entities[number];
            let is_placed =
                matches!(entity.kind, EntityKind::Label | EntityKind::Variable) && entity.description.is_some();
            let name = object.names.find(entity.name.as_bytes()).filter(|_| is_placed && entity.value.is_none());
            if let Some(id) = name.and_then(|name| object.symbols.find(ScopeId::GLOBAL, name)) {
                self.index.entities[number].value = self.value(id, &mut evaluator);
            }
        }
    }

    fn add_symbols(&mut self, known: &mut HashMap<Identity, u32>) {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        for (id, symbol) in object.symbols.all.entries().filter(|(_, symbol)| symbol.name != Name::default()) {
            let name = object.names.bytes(symbol.name);
            let place = self.definition(id);
            let is_shared = symbol.binding != Binding::Local;
            let identity = match place {
                _ if is_shared => Some(Identity::Shared(name.to_vec())),
                place => place.map(|(file, piece)| Identity::DefinedAt(file, piece)),
            };
            let number = *self.entities.entry((symbol.scope, symbol.name)).or_insert_with(|| {
                let mut add = || self.index.add_entity(Entity::new(name, EntityKind::Unknown, None));
                match identity {
                    Some(identity) => *known.entry(identity).or_insert_with(add),
                    None => add(),
                }
            });
            let value = self.value(id, &mut evaluator);
            let spot = place.map(|(file, piece)| {
                let file = &mut self.index.files[file];
                file.occurrences[piece] = Some(Occurrence { entity: number, is_definition: true });
                file.spot(&file.outline.pieces[piece])
            });
            let entity = &mut self.index.entities[number as usize];
            entity.is_shared |= is_shared;
            if entity.kind == EntityKind::Unknown || symbol.is_variable {
                let qualified = object.symbols.qualified_name(id, &object.names);
                entity.prefix = String::from_utf8_lossy(&qualified[..qualified.len() - name.len()]).into_owned();
                entity.definition = entity.definition.take().or(spot);
                entity.value = value;
                entity.kind = match symbol.section {
                    _ if !symbol.is_defined() => EntityKind::Unknown,
                    _ if symbol.is_variable => EntityKind::Variable,
                    Some(_) => EntityKind::Label,
                    None => EntityKind::Constant,
                };
            }
        }
    }

    fn add_mentions(&mut self) {
        let symbols = &self.object.symbols;
        for &(id, span) in symbols.mentions.iter().flatten() {
            let Some((file, words)) = self.words(span) else { continue };
            let symbol = &symbols[symbols.behind_alias(id)];
            let mut scope = symbol.scope;
            let mut name = symbol.name;
            // The words before the last name its scopes.
            for piece in words.into_iter().take_while(|_| span != Span::NONE) {
                if let Some(&entity) = self.entities.get(&(scope, name)).filter(|_| self.spells(file, piece, name)) {
                    let file = &mut self.index.files[file];
                    let is_definition = matches!(file.outline.pieces[piece].class, Class::Label | Class::Constant);
                    file.occurrences[piece].get_or_insert(Occurrence { entity, is_definition });
                }
                (scope, name) = (symbols.scopes[scope].parent, symbols.scopes[scope].name);
            }
        }
    }

    /// What a macro makes counts for the line that calls it.
    fn add_code(&mut self) {
        let object = self.object;
        for record in object.lines.iter().filter(|record| !record.bytes.is_empty()) {
            let callers = object.sources.callers(record.span.start).take_while(|(via, _)| *via != Via::Include);
            let span = callers.filter(|(via, _)| *via == Via::Macro).last().map_or(record.span, |(_, call)| call);
            let Some(((file, offset), address)) = self.locate(span.start).zip(self.address(record.address)) else {
                continue;
            };
            let file = &mut self.index.files[file];
            let new = || Code { address, bytes: Vec::new(), size: 0, cycles: record.cycles };
            let line = file.line_at(offset);
            let code = file.code.entry(line).or_insert_with(new);
            if code.size > 0 {
                code.cycles = Default::default();
            }
            let bytes =
                object.sections[record.section].bytes.get(record.bytes.start as usize..record.bytes.end as usize);
            code.bytes.extend(bytes.unwrap_or_default().iter().take(BYTES_KEPT - code.bytes.len()));
            code.size = code.size.saturating_add(record.bytes.len() as u32);
        }
    }
}
