//! Finding and reading included files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use wes_core::text::{alternatives, brief};
use wes_core::{Assembler, Fallible, Files, Span, Text, error};

/// Reads `name` from the first of `folders` that has it. Backslashes separate folders, as on Windows.
pub fn find<'a>(
    files: &dyn Files,
    name: &[u8],
    folders: impl IntoIterator<Item = &'a Path>,
    span: Span,
) -> Fallible<(PathBuf, Text)> {
    let relative = PathBuf::from(String::from_utf8_lossy(name).replace('\\', "/"));
    let mut tried = Vec::new();
    for folder in folders {
        let path = folder.join(&relative);
        match files.read(&path) {
            Ok(text) => return Ok((path, text)),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(cause) => return Err(error(span, format!("cannot read `{}`: {cause}", brief(name))).fatal()),
        }
        let folder =
            if folder.as_os_str().is_empty() { "the current folder".into() } else { format!("`{}`", folder.display()) };
        if !tried.contains(&folder) {
            tried.push(folder);
        }
    }
    let missing = error(span, format!("cannot find `{}`", brief(name))).fatal();
    Err(if relative.is_absolute() {
        missing
    } else {
        missing.help(format!("it is not in {}; name its folder with -I", alternatives(tried)))
    })
}

/// The folder that holds a file.
pub fn folder_of(file: Option<&Path>) -> &Path {
    file.and_then(Path::parent).unwrap_or(Path::new(""))
}

/// Emits `count` bytes of a file, or all of them, after skipping `skip`.
pub fn emit_binary(
    asm: &mut Assembler,
    (_, bytes): (PathBuf, Text),
    skip: i64,
    count: Option<i64>,
    span: Span,
) -> Fallible {
    let rest = usize::try_from(skip).ok().and_then(|skip| bytes.get(skip..));
    let rest = rest.ok_or_else(|| error(span, format!("cannot skip {skip} bytes of a file of {}", bytes.len())))?;
    let part = count.map_or(Some(rest), |count| rest.get(..usize::try_from(count).ok()?));
    let part = part.ok_or_else(|| {
        error(span, format!("cannot take {} bytes; the file has {} from there", count.unwrap_or(0), rest.len()))
    })?;
    let unit = asm.cpu.unit_bytes() as usize;
    if !part.len().is_multiple_of(unit) {
        return Err(error(
            span,
            format!("{} bytes are not a whole number of this CPU's {unit}-byte words", part.len()),
        ));
    }
    asm.emit_bulk(part, span)
}
