//! A rule that tells make which files an output depends on.

use std::collections::BTreeSet;
use std::path::Path;

use wes_core::{Fallible, Place, error};

/// Where in a rule a name stands: before the colon, or behind it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Target,
    Prerequisite,
}

/// Each prerequisite also gets an empty rule, so that make survives its removal.
pub fn write(targets: &[&Path], prerequisites: &[&Path]) -> Fallible<Vec<u8>, Place> {
    let mut seen = BTreeSet::new();
    let prerequisites: Vec<&Path> = prerequisites.iter().copied().filter(|path| seen.insert(*path)).collect();
    let mut rule = with_colon(list(targets, Side::Target)?);
    rule.push(b' ');
    rule.extend(list(&prerequisites, Side::Prerequisite)?);
    rule.push(b'\n');
    for path in prerequisites {
        rule.push(b'\n');
        rule.extend(with_colon(escape(path, Side::Target)?));
        rule.push(b'\n');
    }
    Ok(rule)
}

fn list(paths: &[&Path], side: Side) -> Fallible<Vec<u8>, Place> {
    let names = paths.iter().map(|path| escape(path, side)).collect::<Fallible<Vec<_>, Place>>()?;
    Ok(names.join(&b' '))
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

/// The default `.SUFFIXES` of GNU make, without their dots.
const SUFFIXES: &str = "out a ln o c cc C cpp p f F m r y l ym yl s S mod sym def h info dvi tex texinfo texi txinfo w \
                        ch web sh elc el";

/// Whether a name is one or two suffixes, like `.c.o`. A rule for it is a suffix rule, even with `./` before it, and
/// make runs that rule's recipe to remake the file.
fn is_suffix_rule(name: &[u8]) -> bool {
    let Some(rest) = name.strip_prefix(b".") else { return false };
    let is_suffix = |part: &[u8]| SUFFIXES.split(' ').any(|suffix| suffix.as_bytes() == part);
    rest.splitn(2, |&byte| byte == b'.').all(is_suffix)
}

/// A file name as make reads it back, and never as a variable, a pattern, a comment or a recipe.
pub fn escape(path: &Path, side: Side) -> Fallible<Vec<u8>, Place> {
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
    if is_suffix_rule(bare) {
        return Err(error(None, format!("a make rule cannot name the file {path:?}"))
            .help("rename it: make takes this name for a suffix rule"));
    }
    let mut escaped = Vec::new();
    if KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name) {
        escaped.extend(b"./");
    }
    for &byte in name {
        match byte {
            b'$' => escaped.push(b'$'),
            b' ' | b'#' | b':' | b'*' | b'?' | b'[' => escaped.push(b'\\'),
            b'%' if side == Side::Target => escaped.push(b'\\'),
            _ => {}
        }
        escaped.push(if byte == b'\\' { b'/' } else { byte });
    }
    Ok(escaped)
}
