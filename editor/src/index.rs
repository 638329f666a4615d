//! Every name in one program: what it is, and where it is written.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use wes_core::outline::{Class, Outline, Piece};
use wes_core::{Cycles, Files, Text, without_editor_marks};
use wes_driver::trial::Trial;
use wes_driver::{Context, Options, Target};

use crate::{EntityKind, Workspace, analyzed, lexical, resolved};

/// A place in a file.
#[derive(Clone, Debug)]
pub struct Spot {
    /// As [`Workspace::resolve`] spells it.
    pub path: Arc<Path>,
    /// The whole file, from which a caller can work out the line and column.
    pub text: Text,
    /// In bytes of `text`.
    pub range: Range<usize>,
}

/// A place that names an entity.
#[derive(Clone, Debug)]
pub struct Reference {
    /// The name alone, without its scopes.
    pub spot: Spot,
    /// The name gets its meaning here.
    pub is_definition: bool,
}

/// One piece of one of an index's files.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PieceRef {
    pub file: usize,
    pub piece: usize,
}

impl Spot {
    /// Whether both start at the same byte of the same file.
    pub fn is_same(&self, other: &Spot) -> bool {
        self.position() == other.position()
    }

    /// What spots are sorted by.
    pub(crate) fn position(&self) -> (&Path, usize) {
        (&self.path, self.range.start)
    }
}

/// A number, or an offset in a section that has no address yet.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub section: Option<Arc<str>>,
    pub offset: i64,
}

/// Whatever a name stands for.
#[derive(Clone, Debug)]
pub struct Entity {
    /// Without its scopes, and with any mark that makes it local, as in `@loop`.
    pub name: String,
    /// The names of its scopes, as they would stand before its own.
    pub prefix: String,
    /// [`EntityKind::Unknown`] for a name that is only used.
    pub kind: EntityKind,
    /// `None` for a name that is predefined, undefined or made by a macro.
    pub definition: Option<Spot>,
    /// Other units know it by its name.
    pub is_shared: bool,
    /// Its `definition` only declares what another unit defines.
    pub(crate) is_extern: bool,
    pub(crate) value: Option<Address>,
    /// Its declaration in one line, from a compiler that has types.
    pub(crate) description: Option<String>,
}

impl Entity {
    pub(crate) fn new(name: &[u8], kind: EntityKind, definition: Option<Spot>) -> Self {
        let name = String::from_utf8_lossy(name).into_owned();
        Self {
            name,
            prefix: String::new(),
            kind,
            definition,
            is_shared: false,
            is_extern: false,
            value: None,
            description: None,
        }
    }

    /// Where it gets its value, if that is in this unit.
    pub(crate) fn own_definition(&self) -> Option<&Spot> {
        if self.is_extern { None } else { self.definition.as_ref() }
    }

    /// Whether an entity of another unit is this one too.
    pub(crate) fn is_same(&self, other: &Entity) -> bool {
        match (self.own_definition(), other.own_definition()) {
            (Some(here), Some(there)) => here.is_same(there),
            _ => self.is_shared && other.is_shared && self.name == other.name,
        }
    }
}

/// What a piece of a file names.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence {
    /// In [`Index::entities`].
    pub entity: u32,
    /// The name gets its meaning here.
    pub is_definition: bool,
}

/// What a line made.
#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub address: Address,
    /// The first few of its `size` bytes.
    pub bytes: Vec<u8>,
    pub size: u32,
    pub cycles: Cycles,
}

/// A source file, divided into pieces, with what each of its names stands for.
pub struct IndexedFile {
    /// As [`Workspace::resolve`] spells it.
    pub path: Arc<Path>,
    /// Without a byte-order mark.
    pub text: Text,
    pub(crate) target: Target,
    pub(crate) outline: Outline,
    /// For each piece.
    pub(crate) occurrences: Vec<Option<Occurrence>>,
    /// By the line's number, from 0.
    pub(crate) code: HashMap<usize, Code>,
}

impl IndexedFile {
    /// Whether its compiler has resolved all its names, so that none is left to guess.
    pub(crate) fn is_analyzed(&self) -> bool {
        self.target.frontend.analyze.is_some()
    }

    /// Its words, marks and comments in the order of the text, each with the entity that it names, if any.
    pub fn pieces(&self) -> impl Iterator<Item = (&Piece, Option<Occurrence>)> {
        self.outline.pieces.iter().zip(self.occurrences.iter().copied())
    }

    /// Where one of this file's pieces is.
    pub fn spot(&self, piece: &Piece) -> Spot {
        Spot { path: self.path.clone(), text: self.text.clone(), range: piece.range.clone() }
    }

    pub(crate) fn word(&self, piece: usize) -> &[u8] {
        &self.text[self.outline.pieces[piece].range.clone()]
    }

    pub(crate) fn line_at(&self, offset: usize) -> usize {
        self.outline.lines.partition_point(|line| line.range.start <= offset).saturating_sub(1)
    }

    /// The piece that a cursor is in, or else the word that it is just after.
    pub(crate) fn piece_at(&self, offset: usize) -> Option<usize> {
        let pieces = &self.outline.pieces;
        let first = pieces.partition_point(|piece| piece.range.end < offset);
        let touching = (first..pieces.len()).take_while(|&index| pieces[index].range.start <= offset);
        touching.max_by_key(|&index| !matches!(pieces[index].class, Class::Mark | Class::Comment))
    }

    /// The name at a cursor.
    pub fn occurrence_at(&self, offset: usize) -> Option<(Spot, Occurrence)> {
        let piece = self.piece_at(offset)?;
        Some((self.spot(&self.outline.pieces[piece]), self.occurrences[piece]?))
    }
}

/// The files and names of one program. [`Workspace::index`] makes it.
#[derive(Default)]
pub struct Index {
    /// The units of the program.
    pub inputs: Vec<PathBuf>,
    /// The inputs and all that they include or import, each once.
    pub files: Vec<IndexedFile>,
    /// What an [`Occurrence`] refers to by number.
    pub entities: Vec<Entity>,
    pub(crate) options: Options,
}

impl Index {
    pub(crate) fn new(workspace: &Workspace, inputs: &[PathBuf], mut trial: Trial) -> Index {
        let mut index = Index { inputs: inputs.to_vec(), options: workspace.options_for(inputs), ..Index::default() };
        for object in trial.result.objects() {
            let Some((source, target)) = trial.targets.iter().find(|(source, _)| source.path == object.path) else {
                continue;
            };
            if let Some(analyze) = target.frontend.analyze {
                let context = Context { registry: workspace.registry, options: &index.options, files: workspace };
                let analysis = analyze(source, context);
                analyzed::add(&mut index, workspace, &analysis, target);
                continue;
            }
            for path in object.sources.files() {
                index.add_file(workspace, path, target);
            }
        }
        resolved::add(&mut index, workspace, &mut trial.result);
        lexical::add(&mut index);
        index
    }

    /// Returns its number, unless it cannot be read.
    pub(crate) fn add_file(&mut self, workspace: &Workspace, path: &Path, target: &Target) -> Option<usize> {
        let path = workspace.resolve(path);
        if let Some(known) = self.files.iter().position(|file| *file.path == path) {
            return Some(known);
        }
        let text = without_editor_marks(workspace.read(&path).ok()?);
        let encoder = target.arch.encoder(&self.options).ok()?;
        let outline = target.syntax(&self.options).outline(&text, encoder.as_ref());
        let occurrences = vec![None; outline.pieces.len()];
        self.files.push(IndexedFile {
            path: path.into(),
            text,
            target: target.clone(),
            outline,
            occurrences,
            code: HashMap::new(),
        });
        Some(self.files.len() - 1)
    }

    pub(crate) fn add_entity(&mut self, entity: Entity) -> u32 {
        self.entities.push(entity);
        self.entities.len() as u32 - 1
    }

    pub(crate) fn occurrence_mut(&mut self, at: PieceRef) -> &mut Option<Occurrence> {
        &mut self.files[at.file].occurrences[at.piece]
    }

    pub(crate) fn spot(&self, at: PieceRef) -> Spot {
        let file = &self.files[at.file];
        file.spot(&file.outline.pieces[at.piece])
    }

    /// `None` if the program does not read the file. The path must be spelled as [`Workspace::resolve`] does.
    pub fn file(&self, path: &Path) -> Option<&IndexedFile> {
        self.files.iter().find(|file| *file.path == *path)
    }

    /// What an occurrence in one of this index's files names.
    pub fn entity(&self, occurrence: Occurrence) -> &Entity {
        &self.entities[occurrence.entity as usize]
    }

    /// Where this program names an entity.
    pub(crate) fn references_to(&self, entity: u32) -> Vec<Reference> {
        let mut references = Vec::new();
        for file in &self.files {
            for (piece, occurrence) in file.pieces() {
                if let Some(occurrence) = occurrence
                    && occurrence.entity == entity
                {
                    references.push(Reference { spot: file.spot(piece), is_definition: occurrence.is_definition });
                }
            }
        }
        references
    }

    /// The start of the file that the string at a cursor names.
    pub fn included_at(&self, file: &IndexedFile, offset: usize) -> Option<Spot> {
        let piece = file.piece_at(offset).filter(|&piece| file.outline.pieces[piece].class == Class::String)?;
        let name = String::from_utf8_lossy(file.word(piece)).replace('\\', "/");
        let name = name.trim_matches(['"', '\'']).trim_start_matches(['.', '/']);
        if name.is_empty() {
            return None;
        }
        let included = self.files.iter().find(|other| other.path.ends_with(name))?;
        Some(Spot { path: included.path.clone(), text: included.text.clone(), range: 0..0 })
    }
}
