//! The part of an index that comes from assembling: symbols with their scopes and values, and each line's bytes.

use std::sync::Arc;

use hashbrown::HashMap;
use wes_core::outline::Class;
use wes_core::{
    Base, Binding, Evaluator, Expr, IdVec, LineRecord, Name, Object, ScopeId, SectionId, Span, Symbol, SymbolId, Value,
    Via,
};
use wes_driver::trial::Made;
use wes_link::report::Located;

use crate::index::{Address, Code, Entity, Index, Occurrence, PieceRef};
use crate::{EntityKind, Workspace};

/// The most pieces of a span that are searched for a name and its scopes.
const LONGEST_NAME: usize = 32;

/// The most bytes of one line that are kept.
const BYTES_KEPT: usize = 24;

/// What makes two symbols one entity, within a unit or across units.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Shared(Vec<u8>),
    DefinedAt(PieceRef),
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
    match made {
        Made::Program(program) if program.is_placed() => {
            for located in &Located::all(program) {
                Unit::new(index, workspace, located.object, Some(located)).add(&mut known);
            }
        }
        _ => {
            for object in made.objects() {
                Unit::new(index, workspace, object, None).add(&mut known);
            }
        }
    }
}

fn kind_of(symbol: &Symbol) -> EntityKind {
    if !symbol.is_defined() {
        EntityKind::Unknown
    } else if symbol.is_variable {
        EntityKind::Variable
    } else if symbol.section.is_some() {
        EntityKind::Label
    } else {
        EntityKind::Constant
    }
}

impl<'a> Unit<'a> {
    fn new(index: &'a mut Index, workspace: &Workspace, object: &'a Object, located: Option<&'a Located<'a>>) -> Self {
        let mut files = HashMap::new();
        for path in object.sources.files() {
            let resolved = workspace.resolve(path);
            if let Some(number) = index.files.iter().position(|file| *file.path == resolved) {
                files.insert(path.as_os_str(), number);
            }
        }
        let section_names =
            object.sections.iter().map(|section| object.names.show(section.header.name).into()).collect();
        Unit { index, object, located, files, section_names, entities: HashMap::new() }
    }

    /// `known` has the entities of the units before this one.
    fn add(mut self, known: &mut HashMap<Identity, u32>) {
        if self.files.values().any(|&file| self.index.files[file].is_analyzed()) {
            self.add_addresses();
        } else {
            self.add_symbols(known);
            self.add_mentions();
        }
        self.add_code();
    }

    fn address(&self, value: Value) -> Option<Address> {
        let (section, start) = match (value.base, self.located) {
            (Base::Absolute, _) => (None, 0),
            (Base::Section(section), Some(located)) => (None, located.addresses[section]),
            (Base::Section(section), None) => (Some(self.section_names[section].clone()), 0),
            _ => return None,
        };
        Some(Address { section, offset: value.offset.wrapping_add(start) })
    }

    /// The number of the file that a position is in, and the offset there.
    fn locate(&self, position: u32) -> Option<(usize, usize)> {
        let (path, offset) = self.object.sources.in_file(position)?;
        Some((*self.files.get(path.as_os_str())?, offset))
    }

    /// The words of a span, last first.
    fn words(&self, span: Span) -> Vec<PieceRef> {
        let Some((file, start)) = self.locate(span.start) else { return Vec::new() };
        let pieces = &self.index.files[file].outline.pieces;
        let first = pieces.partition_point(|piece| piece.range.start < start);
        let end = start + (span.end - span.start) as usize;
        let inside = pieces[first..].iter().take(LONGEST_NAME).take_while(|piece| piece.range.end <= end).count();
        let words = (first..first + inside).rev().filter(|&piece| pieces[piece].class != Class::Mark);
        words.map(|piece| PieceRef { file, piece }).collect()
    }

    /// A syntax may fold a name's case, or put a dot before it.
    fn spells(&self, PieceRef { file, piece }: PieceRef, name: Name) -> bool {
        let word = self.index.files[file].word(piece);
        let name = self.object.names.bytes(name);
        word.eq_ignore_ascii_case(name) || name.strip_prefix(b".") == Some(word)
    }

    /// The piece at which a symbol is defined. There is none if a macro put its name together.
    fn definition(&self, symbol: &Symbol) -> Option<PieceRef> {
        if !symbol.is_defined() {
            return None;
        }
        let last_word = *self.words(symbol.span).first()?;
        self.spells(last_word, symbol.name).then_some(last_word)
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
            if !is_placed || entity.value.is_some() {
                continue;
            }
            if let Some(name) = object.names.find(entity.name.as_bytes())
                && let Some(id) = object.symbols.find(ScopeId::GLOBAL, name)
            {
                self.index.entities[number].value = self.value(id, &mut evaluator);
            }
        }
    }

    /// The number of a symbol's entity, which is made if this unit or an earlier one has not made it.
    fn entity_of(&mut self, symbol: &Symbol, definition: Option<PieceRef>, known: &mut HashMap<Identity, u32>) -> u32 {
        if let Some(&number) = self.entities.get(&(symbol.scope, symbol.name)) {
            return number;
        }
        let name = self.object.names.bytes(symbol.name);
        let identity = match symbol.binding {
            Binding::Local => definition.map(Identity::DefinedAt),
            _ => Some(Identity::Shared(name.to_vec())),
        };
        let mut add = || self.index.add_entity(Entity::new(name, EntityKind::Unknown, None));
        let number = match identity {
            Some(identity) => *known.entry(identity).or_insert_with(add),
            None => add(),
        };
        self.entities.insert((symbol.scope, symbol.name), number);
        number
    }

    fn add_symbols(&mut self, known: &mut HashMap<Identity, u32>) {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        for (id, symbol) in object.symbols.all.entries().filter(|(_, symbol)| symbol.name != Name::default()) {
            let definition = self.definition(symbol);
            let number = self.entity_of(symbol, definition, known);
            if let Some(piece) = definition {
                *self.index.occurrence_mut(piece) = Some(Occurrence { entity: number, is_definition: true });
            }
            let spot = definition.map(|piece| self.index.spot(piece));
            let value = self.value(id, &mut evaluator);
            let entity = &mut self.index.entities[number as usize];
            entity.is_shared |= symbol.binding != Binding::Local;
            // A variable has its first definition, and its last value.
            if entity.kind == EntityKind::Unknown || symbol.is_variable {
                let qualified = object.symbols.qualified_name(id, &object.names);
                let prefix_length = qualified.len() - object.names.bytes(symbol.name).len();
                entity.prefix = String::from_utf8_lossy(&qualified[..prefix_length]).into_owned();
                entity.definition = entity.definition.take().or(spot);
                entity.value = value;
                entity.kind = kind_of(symbol);
            }
        }
    }

    fn add_mentions(&mut self) {
        let symbols = &self.object.symbols;
        for &(id, span) in symbols.mentions.iter().flatten() {
            if span == Span::NONE {
                continue;
            }
            let symbol = &symbols[symbols.behind_alias(id)];
            let mut scope = symbol.scope;
            let mut name = symbol.name;
            // The words before the last name its scopes.
            for word in self.words(span) {
                if self.spells(word, name)
                    && let Some(&entity) = self.entities.get(&(scope, name))
                {
                    let class = self.index.files[word.file].outline.pieces[word.piece].class;
                    let is_definition = matches!(class, Class::Label | Class::Constant);
                    self.index.occurrence_mut(word).get_or_insert(Occurrence { entity, is_definition });
                }
                name = symbols.scopes[scope].name;
                scope = symbols.scopes[scope].parent;
            }
        }
    }

    /// What a macro makes counts for the line of the file that calls it.
    fn span_in_file(&self, record: &LineRecord) -> Span {
        let mut span = record.span;
        for (via, call) in self.object.sources.callers(record.span.start) {
            match via {
                Via::Include => break,
                Via::Macro => span = call,
                _ => {}
            }
        }
        span
    }

    fn add_code(&mut self) {
        let object = self.object;
        for record in object.lines.iter().filter(|record| !record.bytes.is_empty()) {
            let Some((file, offset)) = self.locate(self.span_in_file(record).start) else { continue };
            let Some(address) = self.address(record.address) else { continue };
            let file = &mut self.index.files[file];
            let new = || Code { address, bytes: Vec::new(), size: 0, cycles: record.cycles };
            let line = file.line_at(offset);
            let code = file.code.entry(line).or_insert_with(new);
            // Cycles are shown only for a line that is one instruction.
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
