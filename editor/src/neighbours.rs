//! Finding the program that a file is part of, and the other programs that use a name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use memchr::memmem;
use wes_core::{Files, Text};

use crate::Workspace;

/// What assembly sources and their includes are usually called.
const EXTENSIONS: &[&str] =
    &["s", "asm", "inc", "i", "a", "a65", "s65", "65s", "6502", "ca65", "sx", "mac", "h", "src", "def", "wes"];

/// The most programs that are assembled to learn whether they include a file.
const ATTEMPTS: usize = 20;

/// The sources on disk, each with its lines that may include a file.
#[derive(Clone)]
pub(crate) struct Neighbours(Vec<(PathBuf, Vec<u8>)>);

fn include_lines(text: &[u8]) -> Vec<u8> {
    let lower = text.to_ascii_lowercase();
    let lines = memmem::find_iter(&lower, b"include").map(|at| &lower[at..lower.len().min(at + 300)]);
    lines.flat_map(|rest| rest.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(rest)).copied().collect()
}

fn has_usual_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

impl Workspace<'_> {
    fn neighbours(&self) -> &[(PathBuf, Vec<u8>)] {
        let find = || {
            let is_source = |path: &Path| has_usual_extension(path) || self.is_unit(path);
            let paths = self.folders.iter().flat_map(|folder| self.disk.list(folder)).filter(|path| is_source(path));
            // An archive may have a source's extension.
            let read = |path: PathBuf| {
                let text = self.disk.read(&path).ok().filter(|text| !text.starts_with(b"!<arch>"))?;
                Some((self.resolve(&path), include_lines(&text)))
            };
            Neighbours(paths.filter_map(read).collect())
        };
        &self.neighbours.get_or_init(find).0
    }

    /// The files that seem to include one, open ones first and then the nearest.
    fn includers(&self, file: &Path) -> Vec<PathBuf> {
        let name = file.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase();
        let names_it = |lines: &[u8]| {
            memmem::find_iter(lines, &name).any(|at| !lines[..at].last().is_some_and(u8::is_ascii_alphanumeric))
        };
        let open = self.buffers.iter().filter(|(_, text)| names_it(&include_lines(text))).map(|(path, _)| path);
        let closed =
            self.neighbours().iter().filter(|(path, lines)| names_it(lines) && !self.buffers.contains_key(path));
        let mut closed: Vec<&PathBuf> = closed.map(|(path, _)| path).collect();
        let shared = |path: &Path| path.components().zip(file.components()).take_while(|(a, b)| a == b).count();
        closed.sort_by_key(|path| std::cmp::Reverse(shared(path)));
        open.chain(closed).filter(|path| *path != file).cloned().collect()
    }

    /// The inputs of the build that reads a file: the configured units, or the outermost source that includes it, or
    /// else the file itself.
    pub fn program_of(&self, file: &Path) -> Vec<PathBuf> {
        let file = self.resolve(file);
        let units: Vec<PathBuf> = self.units.iter().map(|unit| self.resolve(unit)).collect();
        if units.contains(&file) || !units.is_empty() && self.check(&units).files.contains(&file) {
            return units;
        }
        if self.is_unit(&file) {
            return vec![file];
        }
        let mut seen = BTreeSet::from([file.clone()]);
        let mut waiting = self.includers(&file);
        let mut attempts = 0;
        let mut inner = None;
        waiting.reverse();
        while let Some(candidate) = waiting.pop().filter(|_| attempts < ATTEMPTS) {
            if !seen.insert(candidate.clone()) {
                continue;
            }
            let outer: Vec<PathBuf> =
                self.includers(&candidate).into_iter().filter(|path| !seen.contains(path)).collect();
            if inner.is_none() || outer.is_empty() {
                attempts += 1;
                let reads_it = self.check(std::slice::from_ref(&candidate)).files.contains(&file);
                if reads_it && outer.is_empty() {
                    return vec![candidate];
                }
                inner = inner.or(reads_it.then_some(candidate));
            }
            waiting.extend(outer.into_iter().rev());
        }
        vec![inner.unwrap_or(file)]
    }

    /// Every source, open or not, with its text.
    pub fn sources(&self) -> impl Iterator<Item = (&Path, Text)> {
        let closed = self.neighbours().iter().map(|(path, _)| path).filter(|path| !self.buffers.contains_key(*path));
        self.buffers.keys().chain(closed).filter_map(|path| Some((path.as_path(), self.read(path).ok()?)))
    }
}
