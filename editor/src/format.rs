//! Formatting a file, and proving that it still gives the same bytes.

use std::path::{Path, PathBuf};

use wes_core::parallel;
use wes_core::{Object, Report, error, without_editor_marks};
use wes_driver::trial::{Lines, Linking, Trial};
use wes_driver::{Failure, Target};

use crate::{Workspace, byte_order_mark_length};

/// From this many bytes on, building a file takes longer than starting a thread.
const LARGE_FILE: usize = 64 << 10;

impl Workspace<'_> {
    /// The text of a file with its white space put in order. It is an error if the file does not parse.
    pub fn format(&self, file: &Path) -> Result<Vec<u8>, Failure> {
        let source = self.source(file)?;
        let file = self.resolve(file);
        let inputs = self.program_of(&file);
        let (before, _) = self.trial(&inputs, Linking::Never, Lines::Skipped)?;
        let target = if before.parses { self.target_of(&file, &before) } else { None };
        let Some(target) = target else {
            let left = error(None, format!("{} is left as it is, because it does not parse", source.path.display()));
            let mut errors = before.reports;
            errors.retain(Report::is_error);
            errors.push(*left);
            return Err(Failure::Input(errors));
        };
        let options = self.options_for(&inputs);
        let plain = without_editor_marks(source.text.clone());
        let formatted = target.syntax(&options).format(&plain, target.arch.encoder(&options)?.as_ref());
        let formatted = with_editor_marks(formatted, &source.text, plain.len());
        if formatted != *source.text && self.changes_bytes(inputs, &file, &formatted) {
            let message =
                format!("{} is left as it is, because its white space affects its bytes", source.path.display());
            return Err(Failure::input(error(None, message)));
        }
        Ok(formatted)
    }

    /// The target of the unit that reads a file, or else that of the first unit.
    fn target_of<'t>(&self, file: &Path, trial: &'t Trial) -> Option<&'t Target> {
        let reads_file = |object: &&Object| object.sources.files().any(|path| self.resolve(path) == file);
        let unit = trial.result.objects().into_iter().find(reads_file).map(|object| &object.path);
        let (_, target) =
            trial.targets.iter().find(|(source, _)| Some(&source.path) == unit).or(trial.targets.first())?;
        Some(target)
    }

    /// Whether a program builds to anything else with `text` in place of one of its files.
    fn changes_bytes(&self, inputs: Vec<PathBuf>, file: &Path, text: &[u8]) -> bool {
        let mut changed = self.clone();
        *changed.buffer(file) = text.to_vec().into();
        let programs = [inputs];
        let build = |workspace: &Self| workspace.outcome(&programs);
        let outcomes = if text.len() >= LARGE_FILE {
            parallel::map(vec![self, &changed], build)
        } else {
            vec![build(self), build(&changed)]
        };
        outcomes[0].change_to(&outcomes[1], None).is_some()
    }
}

/// Puts back what [`without_editor_marks`] took from `original`, of which it left `length` bytes.
fn with_editor_marks(mut text: Vec<u8>, original: &[u8], length: usize) -> Vec<u8> {
    if !original.contains(&b'\n') && original.contains(&b'\r') {
        for byte in &mut text {
            if *byte == b'\n' {
                *byte = b'\r';
            }
        }
    }
    let start = byte_order_mark_length(original);
    [&original[..start], &text, &original[start + length..]].concat()
}
