//! `wes k816 bind`: K816 declarations for the symbols of a linked program, from ld65's debug file.

mod debug_file;
mod layouts;
mod symbols;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use wes_core::{Files, SourceFile, error};
use wes_driver::Failure;

use self::debug_file::DebugFile;
use crate::has_name_characters;

const HEADING: &str = "// Written by `wes k816 bind`. It knows no register widths: add them to each `extern func`.";

/// What [`bind()`] is to declare. The default is every symbol that one module imports from another.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    /// Keep only what the module of this source imports.
    pub importer: Option<PathBuf>,
    /// Add the exports that nothing uses.
    pub is_all: bool,
    /// Write the structures instead.
    pub is_layouts: bool,
    /// Write a pinned structure as one var for each member.
    pub is_flat: bool,
    /// Where the result goes, which its imports are relative to.
    pub output: PathBuf,
}

/// Gives the text of a K816 unit for the debug file `file`.
/// `files` supplies the sources that the debug file names, as far as they still exist.
pub fn bind(file: &SourceFile, binding: &Binding, files: &dyn Files) -> Result<Vec<u8>, Failure> {
    let debug = DebugFile::read(file, files).map_err(Failure::input)?;
    if debug.all("sym").next().is_none() {
        let empty = error(None, format!("{} has no symbols", file.path.display()));
        return Err(Failure::input(empty.help("assemble the sources with -g")));
    }
    let mut importer = None;
    if let Some(source) = &binding.importer {
        importer = module_made_from(&debug, source);
        if importer.is_none() {
            let missing =
                error(None, format!("no module of {} was made from {}", file.path.display(), source.display()));
            return Err(Failure::input(missing.help("name the source as it was named to the assembler")));
        }
    }
    let body =
        if binding.is_layouts { debug.layouts(importer, binding) } else { debug.symbols(importer, binding, files) };
    Ok(format!("{HEADING}\n{body}").into_bytes())
}

/// The first module that read a source. Either path may have more folders in front than the other.
fn module_made_from(debug: &DebugFile, source: &Path) -> Option<i64> {
    let is_source = |path: &Path| path.ends_with(source) || source.ends_with(path);
    let files = debug.all("file").filter(|file| is_source(Path::new(file.text("name"))));
    files.flat_map(|file| file.numbers("mod")).min()
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && has_name_characters(name.as_bytes())
}

/// Writes a declaration, or a comment if K816 cannot have its name.
fn declare(out: &mut String, name: &str, declaration: &str) {
    let objection = if is_name(name) { wes_k816::reserved_as(name.as_bytes()) } else { Some("not a name") };
    let _ = match objection {
        Some(what) => writeln!(out, "// `{}` is {what} in K816: export it under another name", name.escape_default()),
        None => writeln!(out, "{declaration}"),
    };
}
