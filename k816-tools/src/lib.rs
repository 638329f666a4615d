//! Moving to K816 from ca65: [`convert()`] turns sources into units, and [`bind()`] declares the symbols of those
//! that stay.

#![warn(missing_docs)]

mod bind;
mod convert;

use std::path::{Component, Path, PathBuf};

use wes_core::{Files, normalize};

pub use self::bind::{Binding, bind};
pub use self::convert::{Converted, Note, UnitPaths, convert};

/// What the file `importer` must write to import `unit`.
fn import_path(unit: &Path, importer: &Path, files: &dyn Files) -> PathBuf {
    let folder = normalize(importer.parent().unwrap_or(Path::new("")));
    let plain = way_between(&folder, &normalize(unit));
    let real_unit = files.canonical(unit);
    if files.canonical(&importer.with_file_name(&plain)) == real_unit {
        return plain;
    }
    // The importer's folder is a link, or only one of the two paths is absolute.
    way_between(&files.canonical(importer.parent().unwrap_or(Path::new(""))), &real_unit)
}

/// An import has no escapes, so a character that would end its string is replaced, and the file is not found.
fn import_line(path: &Path) -> String {
    let path = path.to_string_lossy().replace('\\', "/");
    format!("import \"{}\"", path.replace(|character: char| character == '"' || character.is_control(), "?"))
}

/// Both are without `.` and `..`.
fn way_between(folder: &Path, path: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    if shared == 0 && path.is_absolute() {
        return path.to_owned();
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// Whether a text has only the characters of a K816 name.
fn has_name_characters(text: &[u8]) -> bool {
    text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// What follows a field's name, for the sizes in bytes that have a word of their own.
fn size_suffix(bytes: i64) -> Option<&'static str> {
    match bytes {
        0 => Some(""),
        1 => Some(":byte"),
        2 => Some(":word"),
        3 => Some(":far"),
        _ => None,
    }
}
