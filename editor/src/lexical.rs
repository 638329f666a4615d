//! The part of an index that assembling does not give: macros and their parameters, and names in text that was skipped,
//! substituted, or not reached after an error. Such a name is taken for the nearest entity that is spelt the same.

use hashbrown::HashMap;
use wes_core::outline::{Class, Effect, Line};

use crate::EntityKind;
use crate::index::{Entity, Index, IndexedFile, Occurrence};

struct Names<'a> {
    entities: &'a mut Vec<Entity>,
    by_name: HashMap<Vec<u8>, Vec<u32>>,
}

pub fn add(index: &mut Index) {
    let mut by_name: HashMap<Vec<u8>, Vec<u32>> = HashMap::new();
    for (number, entity) in index.entities.iter().enumerate() {
        by_name.entry(entity.name.clone().into()).or_default().push(number as u32);
    }
    let mut names = Names { entities: &mut index.entities, by_name };
    let has_gaps = |file: &&mut IndexedFile| !file.is_analyzed();
    index.files.iter_mut().filter(has_gaps).for_each(|file| names.add_definitions(file));
    // In the order of their definitions, for a search by position.
    let position = |entity: &Entity| entity.definition.as_ref().map(|spot| (spot.path.clone(), spot.range.start));
    names.by_name.values_mut().for_each(|all| all.sort_by_key(|&number| position(&names.entities[number as usize])));
    index.files.iter_mut().filter(has_gaps).for_each(|file| names.add_uses(file));
}

fn is_word(class: Class) -> bool {
    matches!(class, Class::Name | Class::Call | Class::Label | Class::Constant)
}

/// The directive of a line, and the words before and after it.
fn heading(file: &IndexedFile, line: &Line) -> Option<(Effect, Vec<usize>)> {
    let class = |piece: usize| file.outline.pieces[piece].class;
    let directive = line.pieces.start + line.label_pieces;
    let Class::Directive(effect) = class(Some(directive).filter(|&piece| piece < line.pieces.end)?) else {
        return None;
    };
    if !matches!(effect, Effect::OpensMacro | Effect::OpensScope | Effect::DefinesMacro) {
        return Some((effect, Vec::new()));
    }
    // The parameters of a one-line macro are in parentheses.
    let end = (directive..line.pieces.end).find(|&piece| file.word(piece) == b")");
    let end = match effect {
        Effect::DefinesMacro
            if end.is_some() && file.word(directive + 2.min(line.pieces.end - directive - 1)) == b"(" =>
        {
            end
        }
        Effect::DefinesMacro | Effect::OpensScope => Some(line.pieces.end.min(directive + 2)),
        _ => None,
    };
    let start = if line.label_pieces == 1 || file.outline.marks_parameters { line.pieces.start } else { directive };
    Some((effect, (start..end.unwrap_or(line.pieces.end)).filter(|&piece| is_word(class(piece))).collect()))
}

impl Names<'_> {
    fn define(&mut self, file: &mut IndexedFile, piece: usize, kind: EntityKind) -> u32 {
        let word = file.word(piece);
        let spot = file.spot(&file.outline.pieces[piece]);
        let same = self.by_name.entry_ref(word).or_default();
        // Both branches of a conditional may define a name, and a use may have come before reading stopped.
        let is_it = |number: &u32| {
            let entity = &self.entities[*number as usize];
            entity.kind == EntityKind::Unknown || entity.prefix.is_empty() && word[0].is_ascii_alphabetic()
        };
        let number =
            same.iter().take(8).copied().find(is_it).filter(|_| kind != EntityKind::Parameter).unwrap_or_else(|| {
                self.entities.push(Entity::new(word, EntityKind::Unknown, None));
                same.extend((kind != EntityKind::Parameter).then_some(self.entities.len() as u32 - 1));
                self.entities.len() as u32 - 1
            });
        let entity = &mut self.entities[number as usize];
        if entity.kind == EntityKind::Unknown {
            entity.kind = kind;
        }
        entity.definition.get_or_insert(spot);
        file.occurrences[piece] = Some(Occurrence { entity: number, is_definition: true });
        number
    }

    fn add_definitions(&mut self, file: &mut IndexedFile) {
        // The parameters of each body that is open.
        let mut bodies: Vec<(Effect, HashMap<Vec<u8>, u32>)> = Vec::new();
        for number in 0..file.outline.lines.len() {
            let line = file.outline.lines[number].clone();
            let (effect, words) = heading(file, &line).unwrap_or((Effect::None, Vec::new()));
            match (effect, words.split_first()) {
                (Effect::OpensMacro | Effect::DefinesMacro, Some((&name, parameters))) => {
                    self.define(file, name, EntityKind::Macro);
                    let mut parameter =
                        |&piece: &usize| (file.word(piece).to_vec(), self.define(file, piece, EntityKind::Parameter));
                    bodies.push((effect, parameters.iter().map(&mut parameter).collect()));
                }
                (Effect::OpensScope, Some((&name, _))) if file.occurrences[name].is_none() => {
                    self.define(file, name, EntityKind::Scope);
                }
                _ => {}
            }
            for piece in line.pieces.clone() {
                let class = file.outline.pieces[piece].class;
                if file.occurrences[piece].is_some() || !is_word(class) {
                    continue;
                }
                let is_marked = !file.outline.marks_parameters || piece > 0 && file.word(piece - 1) == b"\\";
                let parameter =
                    bodies.iter().rev().take(8).find_map(|(_, parameters)| parameters.get(file.word(piece)));
                match (parameter.filter(|_| is_marked), class) {
                    (Some(&entity), _) => file.occurrences[piece] = Some(Occurrence { entity, is_definition: false }),
                    (None, Class::Label) => drop(self.define(file, piece, EntityKind::Label)),
                    (None, Class::Constant) => drop(self.define(file, piece, EntityKind::Constant)),
                    _ => {}
                }
            }
            match effect {
                Effect::OpensBody => bodies.push((effect, HashMap::new())),
                Effect::ClosesBody => drop(bodies.pop()),
                _ => drop(bodies.pop_if(|(opener, _)| *opener == Effect::DefinesMacro)),
            }
        }
    }

    fn add_uses(&self, file: &mut IndexedFile) {
        for piece in 0..file.occurrences.len() {
            let class = file.outline.pieces[piece].class;
            let at = file.outline.pieces[piece].range.start;
            let unresolved = file.occurrences[piece].is_none() && is_word(class);
            let Some(same) = unresolved.then(|| self.by_name.get(file.word(piece))).flatten() else { continue };
            let definition = |number: u32| self.entities[number as usize].definition.as_ref();
            let next = same.partition_point(|&number| {
                definition(number).is_none_or(|spot| (&spot.path, spot.range.start) < (&file.path, at))
            });
            let distance = |&number: &u32| {
                let here = definition(number).filter(|spot| spot.path == file.path);
                let is_macro = self.entities[number as usize].kind == EntityKind::Macro;
                (is_macro != (class == Class::Call), here.map_or(usize::MAX, |spot| spot.range.start.abs_diff(at)))
            };
            let near = &same[next.saturating_sub(2)..same.len().min(next + 2)];
            file.occurrences[piece] =
                near.iter().copied().min_by_key(distance).map(|entity| Occurrence { entity, is_definition: false });
        }
    }
}
