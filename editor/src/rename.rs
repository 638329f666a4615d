//! A name across all the programs of a workspace, and renaming it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use wes_core::outline::Class;

use crate::index::{Entity, Index, IndexedFile, Occurrence, Reference, Spot};
use crate::{EntityKind, Workspace};

/// The characters that make a name local. A rename keeps them.
const LOCAL_MARKS: [char; 3] = ['.', '@', '?'];

/// An edit that has been shown to leave every program's bytes as they are.
pub struct Renaming {
    /// The places to change, in order of file and position.
    pub spots: Vec<Spot>,
    /// What goes in each. It lacks the mark of a local name, which stays in the text.
    pub text: String,
}

impl Workspace<'_> {
    /// The index of each program that has a file for which `is_wanted` holds, apart from files that `known` has.
    pub fn programs(&self, known: Option<&Index>, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Index> {
        let paths = |index: &Index| index.files.iter().map(|file| file.path.clone()).collect::<Vec<_>>();
        let mut seen: BTreeSet<Arc<Path>> = known.into_iter().flat_map(paths).collect();
        let mut found = Vec::new();
        for (path, text) in self.sources() {
            if !seen.contains(path) && is_wanted(&text) {
                let index = self.index(&self.program_of(path));
                seen.extend(paths(&index));
                found.push(index);
            }
        }
        found
    }

    /// The other programs for a related CPU that have an entity called `name` for which `is_wanted` holds.
    fn others_with(&self, index: &Index, name: &str, is_wanted: impl Fn(&Entity) -> bool) -> Vec<Index> {
        // The user has named all the units of this program.
        if index.inputs.len() > 1 {
            return Vec::new();
        }
        let Some(first) = index.files.first() else { return Vec::new() };
        let mut others = self.programs(Some(index), |text| memmem::find(text, name.as_bytes()).is_some());
        others.retain(|other| {
            let is_related = other.files.first().is_some_and(|file| file.target.arch.is_related_to(&first.target.arch));
            is_related && other.entities.iter().any(&is_wanted)
        });
        others
    }

    /// The other programs that know an entity.
    fn sharers(&self, index: &Index, entity: &Entity) -> Vec<Index> {
        let is_in_include =
            entity.definition.as_ref().is_some_and(|spot| !index.inputs.iter().any(|input| **input == *spot.path));
        // A language whose compiler describes its names has imports, which see every name of a file.
        let is_importable = entity.description.is_some();
        let is_visible = entity.is_shared || is_in_include || is_importable;
        if entity.kind == EntityKind::Parameter || !is_visible {
            return Vec::new();
        }
        self.others_with(index, &entity.name, |other| other.is_same(entity))
    }

    /// Where what an occurrence names is defined. An import may have several candidates.
    pub fn definitions(&self, index: &Index, occurrence: Occurrence) -> Vec<Spot> {
        let entity = index.entity(occurrence);
        if let Some(spot) = entity.own_definition() {
            return vec![spot.clone()];
        }
        let sharers = self.sharers(index, entity);
        let candidates = [index].into_iter().chain(&sharers).flat_map(|program| &program.entities);
        let mut found: Vec<Spot> =
            candidates.filter(|other| other.is_same(entity)).filter_map(Entity::own_definition).cloned().collect();
        found.dedup_by(|left, right| left.is_same(right));
        if found.is_empty() && entity.is_shared {
            let first_mention = || index.references_to(occurrence.entity).into_iter().next().map(|first| first.spot);
            found.extend(entity.definition.clone().or_else(first_mention));
        }
        found
    }

    /// Every place, in any program, that names what an occurrence names.
    pub fn references(&self, index: &Index, occurrence: Occurrence) -> Vec<Reference> {
        references(index, occurrence, &self.sharers(index, index.entity(occurrence)))
    }

    /// Plans to give `name` to what an occurrence in `file` names. The error says why that would not be safe.
    pub fn rename(
        &self,
        index: &Index,
        file: &IndexedFile,
        occurrence: Occurrence,
        name: &str,
    ) -> Result<Renaming, String> {
        let entity = index.entity(occurrence);
        if entity.definition.is_none() && entity.kind != EntityKind::Unknown {
            return Err(format!("`{}` is predefined, or made by a macro", entity.name));
        }
        let is_local = entity.name.starts_with(LOCAL_MARKS);
        let name = if is_local { name.strip_prefix(LOCAL_MARKS).unwrap_or(name) } else { name };
        check_name(name, file, index)?;

        let mut others = self.sharers(index, entity);
        let mut spots: Vec<Spot> =
            references(index, occurrence, &others).into_iter().map(|reference| reference.spot).collect();
        for spot in &mut spots {
            if LOCAL_MARKS.contains(&spot.text[spot.range.start].into()) {
                spot.range.start += 1;
            }
        }
        if entity.is_shared {
            // A unit that has the new name already may be linked with this one.
            others.extend(self.others_with(index, name, |other| other.is_shared && other.name == name));
        }
        let programs = units_of(self, [index].into_iter().chain(&others));
        let before = self.outcome(&programs);
        let after = self.with_text_at(&spots, name).outcome(&programs);
        match before.change_to(&after, Some(&entity.name)) {
            None => Ok(Renaming { spots, text: name.to_owned() }),
            Some(_) if entity.is_shared && !is_defined(entity, index, &others) => {
                Err(format!("`{}` is defined outside the workspace's sources, so it cannot be renamed", entity.name))
            }
            Some(cause) => Err(format!("renaming `{}` to `{name}` would change the program: {cause}", entity.name)),
        }
    }

    /// A copy of the workspace with `new` in place of each of `spots`, which are in order.
    fn with_text_at(&self, spots: &[Spot], new: &str) -> Self {
        let mut edited = self.clone();
        for in_file in spots.chunk_by(|left, right| left.path == right.path) {
            let old = &in_file[0].text;
            let mut text = Vec::new();
            let mut copied = 0;
            for spot in in_file {
                text.extend_from_slice(&old[copied..spot.range.start]);
                text.extend_from_slice(new.as_bytes());
                copied = spot.range.end;
            }
            text.extend_from_slice(&old[copied..]);
            *edited.buffer(&in_file[0].path) = text.into();
        }
        edited
    }
}

/// Checks that the syntax of a file reads `name` as one name.
fn check_name(name: &str, file: &IndexedFile, index: &Index) -> Result<(), String> {
    let encoder = file.target.arch.encoder(&index.options).map_err(|failure| failure.to_string())?;
    let syntax = file.target.syntax(&index.options);
    // As the operand of some mnemonic, so that the syntax takes it for no label or instruction.
    let outline = syntax.outline(format!(" x {name}").as_bytes(), encoder.as_ref());
    if !matches!(&outline.pieces[..], [_, piece] if piece.class == Class::Name && piece.range.len() == name.len()) {
        return Err(format!("`{name}` is not a name in the {} syntax", file.target.frontend.name));
    }
    if encoder.lookup(name.to_ascii_lowercase().as_bytes()).is_some() {
        return Err(format!("`{name}` is an instruction"));
    }
    Ok(())
}

fn is_defined(entity: &Entity, index: &Index, others: &[Index]) -> bool {
    let mut entities = [index].into_iter().chain(others).flat_map(|program| &program.entities);
    entities.any(|other| other.is_same(entity) && other.own_definition().is_some())
}

/// The inputs of each program, and each unit that they import, all once.
fn units_of<'a>(workspace: &Workspace, programs: impl Iterator<Item = &'a Index>) -> Vec<Vec<PathBuf>> {
    let mut seen = BTreeSet::new();
    let mut units = Vec::new();
    for program in programs {
        let mut inputs = Vec::new();
        for path in &program.inputs {
            if seen.insert(path.as_path()) {
                inputs.push(path.clone());
            }
        }
        if !inputs.is_empty() {
            units.push(inputs);
        }
        for file in &program.files {
            if workspace.is_unit(&file.path) && seen.insert(&file.path) {
                units.push(vec![file.path.to_path_buf()]);
            }
        }
    }
    units
}

/// The places that name an entity in its program and in `sharers`: in order, and each once.
fn references(index: &Index, occurrence: Occurrence, sharers: &[Index]) -> Vec<Reference> {
    let entity = index.entity(occurrence);
    let mut all = index.references_to(occurrence.entity);
    for program in [index].into_iter().chain(sharers) {
        for (number, other) in program.entities.iter().enumerate() {
            if other.is_same(entity) {
                all.extend(program.references_to(number as u32));
            }
        }
    }
    all.sort_by(|left, right| left.spot.position().cmp(&right.spot.position()));
    all.dedup_by(|left, right| left.spot.is_same(&right.spot));
    all
}
