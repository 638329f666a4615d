//! `.include` and `.incbin`.

use std::path::{Path, PathBuf};

use wes_core::{Cursor, Fallible, Token};

use super::Reader;
use super::directives::{expect_end, name};
use crate::shared::include::{self, FoundFile};
use crate::shared::scanner::Scanner;

impl Reader<'_> {
    /// Searches as vasm does, and last beside the including file.
    fn find_file(&mut self, scanner: &mut Scanner) -> Fallible<FoundFile> {
        let (file, span) = name(scanner, "a file name")?;
        let mut roots = vec![Path::new("")];
        if !self.options.skip_source_folder {
            roots.push(include::folder_of(self.unit.sources.first().map(|source| source.path.as_path())));
        }
        let mut folders: Vec<PathBuf> = roots.iter().map(PathBuf::from).collect();
        for folder in self.unit.include_paths.iter().chain(&self.include_folders) {
            folders.extend(roots.iter().map(|root| root.join(folder)));
        }
        folders.push(include::folder_of(self.input.current_file()).into());
        include::find(self.unit.files, file, folders.iter().map(PathBuf::as_path), span)
    }

    pub(super) fn include(&mut self, word: Token, mut scanner: Scanner, tokens: &mut Vec<Token>) -> Fallible {
        let FoundFile { path, text, span } = self.find_file(&mut scanner)?;
        self.operands(word, scanner, tokens).expect_end(&self.asm.names)?;
        if self.options.include_once && self.asm.sources.files().any(|read| read == path) {
            return Ok(());
        }
        self.input.push_file(&mut self.asm, &path, text, Some(span))
    }

    /// `.incbin file[, skip[, most]]`
    pub(super) fn include_binary(&mut self, word: Token, mut scanner: Scanner, tokens: &mut Vec<Token>) -> Fallible {
        let file = self.find_file(&mut scanner)?;
        let cursor = &mut self.operands(word, scanner, tokens);
        let number = |asm: &mut _, cursor: &mut Cursor| self.expressions.number(asm, cursor);
        include::emit_binary(&mut self.asm, &file, cursor, include::Count::AtMost, number)?;
        expect_end(&self.asm, cursor)
    }
}
