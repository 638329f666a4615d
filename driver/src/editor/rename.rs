//! A name across all the programs of a workspace, and renaming it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use wes_core::outline::Class;

use super::Workspace;
use super::index::{Entity, EntityKind, Index, IndexedFile, Occurrence, Spot};
use crate::trial::Linking;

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

    /// The other programs that know an entity, each with its own number for it.
    fn sharers(&self, index: &Index, entity: &Entity) -> Vec<(Index, u32)> {
        let is_in_include =
            entity.definition.as_ref().is_some_and(|spot| !index.inputs.iter().any(|input| **input == *spot.path));
        let is_importable = entity.description.is_some();
        let is_whole = index.inputs.len() > 1;
        if entity.kind == EntityKind::Parameter || is_whole || !entity.is_shared && !is_in_include && !is_importable {
            return Vec::new();
        }
        let others = self.programs(Some(index), |text| memmem::find(text, entity.name.as_bytes()).is_some());
        let is_related = |other: &Index| {
            other
                .files
                .first()
                .zip(index.files.first())
                .is_some_and(|(a, b)| a.target.arch.is_related_to(&b.target.arch))
        };
        let with_number = |other: Index| {
            let number = other.entities.iter().position(|candidate| candidate.is_same(entity))?;
            Some((other, number as u32))
        };
        others.into_iter().filter(is_related).filter_map(with_number).collect()
    }

    /// Where what an occurrence names is defined. An import may have several candidates.
    pub fn definitions(&self, index: &Index, occurrence: Occurrence) -> Vec<Spot> {
        let entity = index.entity(occurrence);
        if let Some(spot) = &entity.definition {
            return vec![spot.clone()];
        }
        let sharers = self.sharers(index, entity);
        let elsewhere =
            sharers.iter().filter_map(|(other, number)| other.entities[*number as usize].definition.clone());
        let found: Vec<Spot> = elsewhere.collect();
        let declaration =
            || index.spots_of(occurrence.entity).take(entity.is_shared.into()).map(|(spot, _)| spot).collect();
        if found.is_empty() { declaration() } else { found }
    }

    /// Every place that names the same, and whether it defines it.
    pub fn references(&self, index: &Index, occurrence: Occurrence) -> Vec<(Spot, bool)> {
        spots(index, occurrence, &self.sharers(index, index.entity(occurrence)))
    }

    /// The places to change and the text to put there, or why that would not be safe.
    pub fn rename(
        &self,
        index: &Index,
        file: &IndexedFile,
        occurrence: Occurrence,
        name: &str,
    ) -> Result<(Vec<Spot>, String), String> {
        let entity = index.entity(occurrence);
        if entity.definition.is_none() && entity.kind != EntityKind::Unknown {
            return Err(format!("`{}` is predefined, or made by a macro", entity.name));
        }
        let sharers = self.sharers(index, entity);
        let mut spots: Vec<Spot> = spots(index, occurrence, &sharers).into_iter().map(|(spot, _)| spot).collect();
        // The mark of a local name stays.
        let is_mark = |mark: char| ".@?".contains(mark);
        spots.iter_mut().for_each(|spot| spot.range.start += usize::from(is_mark(spot.text[spot.range.start].into())));
        let name = name.strip_prefix(is_mark).filter(|_| entity.name.starts_with(is_mark)).unwrap_or(name).to_owned();
        let encoder = file.target.arch.encoder(&index.options).map_err(|failure| failure.to_string())?;
        let outline =
            (file.target.syntax.make)(&index.options).outline(format!(" x {name}").as_bytes(), encoder.as_ref());
        if !matches!(&outline.pieces[..], [_, piece] if piece.class == Class::Name && piece.range.len() == name.len()) {
            return Err(format!("`{name}` is not a name in the {} syntax", file.target.syntax.name));
        }
        if encoder.lookup(name.to_ascii_lowercase().as_bytes()).is_some() {
            return Err(format!("`{name}` is an instruction"));
        }
        let mut renamed = self.clone();
        for in_file in spots.chunk_by(|left, right| left.path == right.path) {
            let (mut text, mut done) = (Vec::new(), 0);
            for spot in in_file {
                text.extend([&spot.text[done..spot.range.start], name.as_bytes()].concat());
                done = spot.range.end;
            }
            text.extend_from_slice(&in_file[0].text[done..]);
            *renamed.buffer(&in_file[0].path) = text.into();
        }
        for inputs in [&index.inputs].into_iter().chain(sharers.iter().map(|(other, _)| &other.inputs)) {
            let [before, after] = [self, &renamed].map(|workspace| workspace.trial(inputs, Linking::Never, false).ok());
            if let (Some((before, _)), Some((after, _))) = (before, after)
                && before.fingerprint() != after.fingerprint()
            {
                let is_new = |message: &&String| before.reports.iter().all(|old| old.message != **message);
                let cause = after.reports.iter().map(|report| &report.message).find(is_new);
                let cause = cause.map_or("another name would then mean something else", |message| message);
                return Err(format!("renaming `{}` to `{name}` would change the program: {cause}", entity.name));
            }
        }
        Ok((spots, name))
    }
}

/// In order, and each once.
fn spots(index: &Index, occurrence: Occurrence, sharers: &[(Index, u32)]) -> Vec<(Spot, bool)> {
    let elsewhere = sharers.iter().flat_map(|(other, number)| other.spots_of(*number));
    let mut all: Vec<_> = index.spots_of(occurrence.entity).chain(elsewhere).collect();
    all.sort_by(|(left, _), (right, _)| (&left.path, left.range.start).cmp(&(&right.path, right.range.start)));
    all.dedup_by(|(left, _), (right, _)| left.is_same(right));
    all
}
