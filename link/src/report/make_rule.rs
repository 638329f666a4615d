//! A rule that tells make which files an output depends on.

use std::collections::BTreeSet;
use std::path::Path;

use wes_core::{Fallible, Place, error};

/// Each prerequisite also gets an empty rule, so that make survives its removal.
pub fn write(targets: &[&Path], prerequisites: &[&Path]) -> Fallible<Vec<u8>, Place> {
    let mut seen = BTreeSet::new();
    let prerequisites: &[&Path] = &prerequisites.iter().copied().filter(|path| seen.insert(*path)).collect::<Vec<_>>();
    let list = |paths: &[&Path], is_target| {
        Ok::<_, Box<_>>(
            paths.iter().map(|path| escape(path, is_target)).collect::<Fallible<Vec<_>, Place>>()?.join(&b' '),
        )
    };
    let mut rule = [list(targets, true)?, b": ".to_vec(), list(prerequisites, false)?, b"\n".to_vec()].concat();
    for path in prerequisites {
        rule.extend([b"\n".to_vec(), escape(path, true)?, b":\n".to_vec()].concat());
    }
    Ok(rule)
}

/// A file name as make reads it back, and never as a variable, a pattern, a comment or a recipe.
pub fn escape(path: &Path, is_target: bool) -> Fallible<Vec<u8>, Place> {
    let name = path.as_os_str().as_encoded_bytes();
    let is_hopeless = |byte: &u8| byte.is_ascii_control() || b";=|".contains(byte) || *byte == b'\\' && !cfg!(windows);
    // `lib(member)` names a member of an archive, and `~` a home folder.
    if name.iter().any(is_hopeless) || name.ends_with(b")") || name.starts_with(b"~") {
        return Err(error(None, format!("a make rule cannot name the file {path:?}"))
            .help("rename it: make has no way to quote some characters"));
    }
    let mut escaped = Vec::new();
    for &byte in name {
        match byte {
            b'$' => escaped.push(b'$'),
            b' ' | b'#' | b':' | b'*' | b'?' | b'[' => escaped.push(b'\\'),
            b'%' if is_target => escaped.push(b'\\'),
            _ => {}
        }
        escaped.push(if byte == b'\\' { b'/' } else { byte });
    }
    Ok(escaped)
}
