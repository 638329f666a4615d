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
    let mut rule =
        [with_colon(list(targets, true)?), b" ".to_vec(), list(prerequisites, false)?, b"\n".to_vec()].concat();
    for path in prerequisites {
        rule.extend([b"\n".to_vec(), with_colon(escape(path, true)?), b"\n".to_vec()].concat());
    }
    Ok(rule)
}

fn with_colon(mut targets: Vec<u8>) -> Vec<u8> {
    // `&:` marks a group of targets.
    if targets.ends_with(b"&") {
        targets.push(b' ');
    }
    targets.push(b':');
    targets
}

/// The words that start a directive, or qualify a variable.
const KEYWORDS: &str = "define else endef endif export ifdef ifeq ifndef ifneq include -include load -load override \
                        private sinclude undefine unexport vpath";

/// Whether a name is like `.PHONY` or `.IGNORE`, whose rules change how make works.
fn is_special_target(name: &[u8]) -> bool {
    let is_capital = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    name.strip_prefix(b".").is_some_and(|rest| rest.len() > 1 && rest.iter().all(is_capital))
}

/// A file name as make reads it back, and never as a variable, a pattern, a comment or a recipe.
pub fn escape(path: &Path, is_target: bool) -> Fallible<Vec<u8>, Place> {
    let name = path.as_os_str().as_encoded_bytes();
    let is_hopeless = |byte: &u8| byte.is_ascii_control() || b";=|".contains(byte) || *byte == b'\\' && !cfg!(windows);
    // make drops a leading `./` before it looks at a name.
    let mut bare = name;
    while let [b'.', b'/', rest @ ..] = bare {
        bare = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    // `lib(member)` names a member of an archive, and `~` a home folder.
    let is_notation = bare.ends_with(b")") || bare.starts_with(b"~") || is_special_target(bare);
    if name.iter().any(is_hopeless) || is_notation || name.ends_with(b" ") {
        return Err(error(None, format!("a make rule cannot name the file {path:?}"))
            .help("rename it: make has no way to quote some characters"));
    }
    let mut escaped = Vec::new();
    if KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name) {
        escaped.extend(b"./");
    }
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
