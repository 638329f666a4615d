//! The part of an index that assembling does not give: macros and their parameters, and names in text that was skipped,
//! substituted, or not reached after an error. Such a name is taken for the nearest entity that is spelt the same.

use hashbrown::HashMap;
use wes_core::outline::{Class, Effect, Line};

use crate::EntityKind;
use crate::index::{Entity, Index, IndexedFile, Occurrence, Spot};

/// How many entities of one name are searched for one that a definition may belong to.
const NAMESAKES_TRIED: usize = 8;
/// How many of the macro bodies around a name are searched for a parameter.
const BODIES_TRIED: usize = 8;
/// How many definitions on each side of a use are candidates for it.
const NEAREST_DEFINITIONS: usize = 2;

struct Names<'a> {
    entities: &'a mut Vec<Entity>,
    /// The numbers of all entities but parameters.
    by_name: HashMap<Vec<u8>, Vec<u32>>,
}

/// The body of a macro or a repeat that has not ended yet.
struct Body {
    opener: Effect,
    parameters: HashMap<Vec<u8>, u32>,
}

pub fn add(index: &mut Index) {
    let mut by_name: HashMap<Vec<u8>, Vec<u32>> = HashMap::new();
    for (number, entity) in index.entities.iter().enumerate() {
        by_name.entry(entity.name.clone().into()).or_default().push(number as u32);
    }
    let mut names = Names { entities: &mut index.entities, by_name };
    let mut files: Vec<_> = index.files.iter_mut().filter(|file| !file.is_analyzed()).collect();
    for file in &mut files {
        names.add_definitions(file);
    }
    // In the order of their definitions, for a search by position.
    for namesakes in names.by_name.values_mut() {
        namesakes.sort_by_key(|&number| names.entities[number as usize].definition.as_ref().map(Spot::position));
    }
    for file in files {
        names.add_uses(file);
    }
}

fn is_word(class: Class) -> bool {
    matches!(class, Class::Name | Class::Call | Class::Label | Class::Constant)
}

/// The piece after a line's labels, and its effect if it is a directive.
fn directive(file: &IndexedFile, line: &Line) -> (usize, Effect) {
    let piece = line.pieces.start + line.label_pieces;
    if piece < line.pieces.end
        && let Class::Directive(effect) = file.outline.pieces[piece].class
    {
        return (piece, effect);
    }
    (piece, Effect::None)
}

/// For a line that opens a macro or a scope: the piece of its name, then those of any parameters.
fn heading(file: &IndexedFile, line: &Line) -> Vec<usize> {
    let (directive, effect) = directive(file, line);
    let after_name = line.pieces.end.min(directive + 2);
    let end = match effect {
        Effect::OpensMacro => line.pieces.end,
        Effect::OpensScope => after_name,
        // The parameters of a one-line macro are in parentheses.
        Effect::DefinesMacro if after_name < line.pieces.end && file.word(after_name) == b"(" => {
            (directive..line.pieces.end).find(|&piece| file.word(piece) == b")").unwrap_or(after_name)
        }
        Effect::DefinesMacro => after_name,
        _ => return Vec::new(),
    };
    // The name may stand before the directive, as a label does.
    let start = if line.label_pieces == 1 || file.outline.marks_parameters { line.pieces.start } else { directive };
    (start..end).filter(|&piece| is_word(file.outline.pieces[piece].class)).collect()
}

/// The parameter of an open body that a piece names.
fn parameter_at(file: &IndexedFile, piece: usize, bodies: &[Body]) -> Option<u32> {
    let follows_mark = piece > 0 && file.word(piece - 1) == b"\\";
    if file.outline.marks_parameters && !follows_mark {
        return None;
    }
    bodies.iter().rev().take(BODIES_TRIED).find_map(|body| body.parameters.get(file.word(piece)).copied())
}

impl Names<'_> {
    fn new_entity(&mut self, word: &[u8]) -> u32 {
        self.entities.push(Entity::new(word, EntityKind::Unknown, None));
        self.entities.len() as u32 - 1
    }

    /// Both branches of a conditional may define a name, and a use may have come before reading stopped.
    /// So a definition may belong to an entity that exists.
    fn find_or_add(&mut self, word: &[u8]) -> u32 {
        for &number in self.by_name.get(word).into_iter().flatten().take(NAMESAKES_TRIED) {
            let entity = &self.entities[number as usize];
            let is_global = entity.prefix.is_empty() && word[0].is_ascii_alphabetic();
            if entity.kind == EntityKind::Unknown || is_global {
                return number;
            }
        }
        let number = self.new_entity(word);
        self.by_name.entry_ref(word).or_default().push(number);
        number
    }

    fn define(&mut self, file: &mut IndexedFile, piece: usize, kind: EntityKind) -> u32 {
        let word = file.word(piece);
        let spot = file.spot(&file.outline.pieces[piece]);
        let number = if kind == EntityKind::Parameter { self.new_entity(word) } else { self.find_or_add(word) };
        let entity = &mut self.entities[number as usize];
        if entity.kind == EntityKind::Unknown {
            entity.kind = kind;
        }
        entity.definition.get_or_insert(spot);
        file.occurrences[piece] = Some(Occurrence { entity: number, is_definition: true });
        number
    }

    fn add_definitions(&mut self, file: &mut IndexedFile) {
        let mut bodies = Vec::new();
        for number in 0..file.outline.lines.len() {
            let line = file.outline.lines[number].clone();
            let (_, effect) = directive(file, &line);
            match (effect, heading(file, &line).split_first()) {
                (Effect::OpensMacro | Effect::DefinesMacro, Some((&name, parameter_pieces))) => {
                    self.define(file, name, EntityKind::Macro);
                    let mut parameters = HashMap::new();
                    for &piece in parameter_pieces {
                        let entity = self.define(file, piece, EntityKind::Parameter);
                        parameters.insert(file.word(piece).to_vec(), entity);
                    }
                    bodies.push(Body { opener: effect, parameters });
                }
                (Effect::OpensScope, Some((&name, _))) if file.occurrences[name].is_none() => {
                    self.define(file, name, EntityKind::Scope);
                }
                _ => {}
            }
            for piece in line.pieces {
                self.add_word(file, piece, &bodies);
            }
            let is_in_one_line_macro = bodies.last().is_some_and(|body| body.opener == Effect::DefinesMacro);
            if effect == Effect::OpensBody {
                bodies.push(Body { opener: effect, parameters: HashMap::new() });
            } else if effect == Effect::ClosesBody || is_in_one_line_macro {
                bodies.pop();
            }
        }
    }

    /// Gives an unresolved piece its entity, if it uses a parameter or defines a label or constant.
    fn add_word(&mut self, file: &mut IndexedFile, piece: usize, bodies: &[Body]) {
        let class = file.outline.pieces[piece].class;
        if file.occurrences[piece].is_some() || !is_word(class) {
            return;
        }
        if let Some(entity) = parameter_at(file, piece, bodies) {
            file.occurrences[piece] = Some(Occurrence { entity, is_definition: false });
        } else if class == Class::Label {
            self.define(file, piece, EntityKind::Label);
        } else if class == Class::Constant {
            self.define(file, piece, EntityKind::Constant);
        }
    }

    fn add_uses(&self, file: &mut IndexedFile) {
        for piece in 0..file.occurrences.len() {
            let is_unresolved = file.occurrences[piece].is_none() && is_word(file.outline.pieces[piece].class);
            if is_unresolved && let Some(entity) = self.nearest(file, piece) {
                file.occurrences[piece] = Some(Occurrence { entity, is_definition: false });
            }
        }
    }

    /// The entity of a piece's name that is defined nearest to it. A call prefers a macro, and any other use does not.
    fn nearest(&self, file: &IndexedFile, piece: usize) -> Option<u32> {
        let namesakes = self.by_name.get(file.word(piece))?;
        let at = file.outline.pieces[piece].range.start;
        let is_call = file.outline.pieces[piece].class == Class::Call;
        let definition = |number: u32| self.entities[number as usize].definition.as_ref();
        let next = namesakes
            .partition_point(|&number| definition(number).is_none_or(|spot| spot.position() < (&*file.path, at)));
        let candidates =
            &namesakes[next.saturating_sub(NEAREST_DEFINITIONS)..namesakes.len().min(next + NEAREST_DEFINITIONS)];
        candidates.iter().copied().min_by_key(|&number| {
            let is_macro = self.entities[number as usize].kind == EntityKind::Macro;
            let is_wrong_kind = is_macro != is_call;
            let distance = match definition(number) {
                Some(spot) if spot.path == file.path => spot.range.start.abs_diff(at),
                _ => usize::MAX,
            };
            (is_wrong_kind, distance)
        })
    }
}
