//! Formatting a file, and proving that it still gives the same bytes.

use std::path::Path;

use wes_core::{Report, error, without_editor_marks};

use crate::Workspace;
use wes_driver::Failure;
use wes_driver::trial::{Lines, Linking};

impl Workspace<'_> {
    /// The text of a file with its white space put in order. It is an error if the file does not parse.
    pub fn format(&self, file: &Path) -> Result<Vec<u8>, Failure> {
        let (file, source) = (self.resolve(file), self.source(file)?);
        let inputs = self.program_of(&file);
        let (before, _) = self.trial(&inputs, Linking::Never, Lines::Skipped)?;
        let reads_it = |object: &&wes_core::Object| object.sources.files().any(|path| self.resolve(path) == file);
        let unit = before.result.objects().into_iter().find(reads_it).map(|object| &object.path);
        let target = before.targets.iter().find(|(first, _)| Some(&first.path) == unit).or(before.targets.first());
        let Some((_, target)) = target.filter(|_| before.parses) else {
            let left = error(None, format!("{} is left as it is, because it does not parse", source.path.display()));
            return Err(Failure::Input(before.reports.into_iter().filter(Report::is_error).chain([*left]).collect()));
        };
        let options = self.options_for(&inputs);
        let plain = without_editor_marks(source.text.clone());
        let formatted = target.syntax(&options).format(&plain, target.arch.encoder(&options)?.as_ref());
        let formatted = with_editor_marks(formatted, &source.text, plain.len());
        if formatted != *source.text {
            let mut changed = self.clone();
            *changed.buffer(&file) = formatted.clone().into();
            let programs = [inputs];
            if self.outcome(&programs).change_to(&changed.outcome(&programs), None).is_some() {
                let message =
                    format!("{} is left as it is, because its white space affects its bytes", source.path.display());
                return Err(Failure::input(error(None, message)));
            }
        }
        Ok(formatted)
    }
}

/// Puts back what [`without_editor_marks`] took from `original`, of which it left `length` bytes.
fn with_editor_marks(mut text: Vec<u8>, original: &[u8], length: usize) -> Vec<u8> {
    if !original.contains(&b'\n') && original.contains(&b'\r') {
        text.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
    }
    let start = if original.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    [&original[..start], &text, &original[start + length..]].concat()
}
