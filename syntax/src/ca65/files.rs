//! `.include`, `.incbin` and `.macpack`.

use std::path::{Path, PathBuf};

use wes_core::annex::FileNote;
use wes_core::{Cursor, Fallible, Kind, Span, Text};

use super::Reader;
use crate::shared::include::{self, FoundFile};

const PACKAGES: [(&str, &str); 6] = [
    ("apple2", concat!(include_str!("packages/apple2.mac"), include_str!("packages/scrcode.mac"))),
    ("atari", concat!(include_str!("packages/atari.mac"), include_str!("packages/scrcode.mac"))),
    ("cbm", concat!(include_str!("packages/cbm.mac"), include_str!("packages/scrcode.mac"))),
    ("generic", include_str!("packages/generic.mac")),
    ("longbranch", include_str!("packages/longbranch.mac")),
    ("module", include_str!("packages/module.mac")),
];

impl Reader<'_> {
    pub(super) fn open_file(&mut self, path: &Path, text: Text, included_at: Option<Span>) -> Fallible {
        self.note_file(FileNote { path: path.into(), size: text.len() as u32, modified: 0 });
        self.input.push_file(&mut self.asm, path, text, included_at)?;
        self.folders.push(include::folder_of(Some(path)).into());
        Ok(())
    }

    /// The folders of the files being read, innermost first, and then those of the command line.
    fn source_folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().rev().chain(self.unit.include_paths).map(PathBuf::as_path)
    }

    fn find_source(&self, name: &[u8], span: Span) -> Fallible<FoundFile> {
        let installed = self.context.settings.installed_paths.iter().flat_map(|find| find()).map(PathBuf::as_path);
        include::find(self.unit.files, name, self.source_folders().chain(installed).chain([Path::new("")]), span)
    }

    /// `.include "file"`
    pub(super) fn include(&mut self, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::STRING, "a file name in double quotes", &self.asm.names)?;
        let file = self.find_source(self.asm.names.bytes(name.name()), name.span)?;
        self.open_file(&file.path, file.text, Some(file.span))
    }

    /// `.macpack name`. The project's own `name.mac` comes before the built-in one, and that before an installed one.
    pub(super) fn package(&mut self, cursor: &mut Cursor) -> Fallible {
        let token = cursor.expect_kind(Kind::NAME, "the package's name", &self.asm.names)?;
        let name = self.asm.names.bytes(token.name());
        if name.eq_ignore_ascii_case(b"cpu") {
            // Its symbols are predefined.
            return Ok(());
        }
        let file_name = [name, b".mac"].concat();
        let file = match PACKAGES.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name)) {
            Some((name, text)) => {
                include::find(self.unit.files, &file_name, self.source_folders(), token.span).unwrap_or_else(|_| {
                    FoundFile { path: format!("<{name}.mac>").into(), text: Text::from(*text), span: token.span }
                })
            }
            None => self.find_source(&file_name, token.span)?,
        };
        self.open_file(&file.path, file.text, Some(file.span))
    }

    /// `.incbin "file"[, skip[, count]]`. A negative count means all.
    pub(super) fn include_binary(&mut self, cursor: &mut Cursor) -> Fallible {
        let name = cursor.expect_kind(Kind::STRING, "a file name in double quotes", &self.asm.names)?;
        let listed =
            self.folders.iter().rev().chain(&self.context.settings.binary_paths).chain(self.unit.include_paths);
        let folders = [Path::new("")].into_iter().chain(listed.map(PathBuf::as_path));
        let file = include::find(self.unit.files, self.asm.names.bytes(name.name()), folders, name.span)?;
        self.note_file(FileNote { path: file.path.clone(), size: file.text.len() as u32, modified: 0 });
        let number = |asm: &mut _, cursor: &mut Cursor| self.context.constant(asm, cursor);
        include::emit_binary(&mut self.asm, &file, cursor, include::Count::NegativeIsAll, number)
    }
}
