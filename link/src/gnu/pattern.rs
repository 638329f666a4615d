//! Wildcards for files and sections.

use wes_core::Object;

use super::order::Sort;
use crate::ar::Member;

/// Matches as the shell does, but `*` takes `/` too.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    // Only the last `*` is ever tried again, which bounds the work.
    let mut pattern = pattern;
    let mut text = text;
    let mut retry = None::<(&[u8], &[u8])>;
    loop {
        let rest = match (pattern, text.first()) {
            ([b'*'], _) | ([], None) => return true,
            ([b'*', rest @ ..], _) => {
                pattern = rest;
                retry = Some((rest, text));
                continue;
            }
            ([b'?', rest @ ..], Some(_)) => Some(rest),
            ([b'[', set @ ..], Some(&byte)) => after_set(set, byte),
            ([literal, rest @ ..], Some(byte)) if literal == byte => Some(rest),
            _ => None,
        };
        if let Some(rest) = rest {
            pattern = rest;
            text = &text[1..];
        } else if let Some((after_star, [_, later @ ..])) = retry {
            // The last `*` takes one more byte.
            pattern = after_star;
            text = later;
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

/// The pattern after a set such as `a-z]`, if the set holds `byte`.
fn after_set(set: &[u8], byte: u8) -> Option<&[u8]> {
    let (is_negated, set) = if let [b'!' | b'^', rest @ ..] = set { (true, rest) } else { (false, set) };
    let (mut members, rest) = set.split_at(set.iter().skip(1).position(|&byte| byte == b']')? + 1);
    let mut is_member = false;
    // A single byte is the range from itself to itself.
    while let [low, b'-', high, more @ ..] | [low @ high, more @ ..] = members {
        is_member = is_member || (*low..=*high).contains(&byte);
        members = more;
    }
    if is_member == is_negated { None } else { Some(&rest[1..]) }
}

/// The names by which a script knows an input file.
pub struct FileNames {
    /// Its path or its name in an archive. A source also goes by the name that its object would have.
    aliases: Vec<Vec<u8>>,
    archive: Option<Vec<u8>>,
}

impl FileNames {
    pub fn of(object: &Object) -> Self {
        let bytes = |path: &std::path::Path| path.to_string_lossy().replace('\\', "/").into_bytes();
        match object.annex::<Member>() {
            Some(member) => Self { aliases: vec![member.name.clone()], archive: Some(bytes(&member.archive)) },
            None => Self { aliases: vec![bytes(&object.path), bytes(&object.path.with_extension("o"))], archive: None },
        }
    }

    pub fn sort_key(&self) -> (&[u8], &[u8]) {
        (self.archive.as_deref().unwrap_or(&self.aliases[0]), &self.aliases[0])
    }
}

/// `file`, `archive:member`, `archive:` or `:file`.
#[derive(Default)]
pub struct FilePattern {
    archive: Option<Vec<u8>>,
    file: Vec<u8>,
}

impl FilePattern {
    pub fn new(text: &[u8]) -> Self {
        match text.iter().position(|&byte| byte == b':') {
            Some(colon) => Self { archive: Some(text[..colon].into()), file: text[colon + 1..].into() },
            None => Self { archive: None, file: text.into() },
        }
    }

    /// The name of the one file that it means, if it has no wildcard.
    pub fn plain_name(&self) -> Option<&[u8]> {
        (self.archive.is_none() && !self.file.iter().any(|byte| b"*?[".contains(byte))).then_some(&self.file)
    }

    pub fn selects(&self, names: &FileNames) -> bool {
        let is_named = || names.aliases.iter().any(|name| matches(&self.file, name));
        match (&self.archive, &names.archive) {
            (None, Some(archive)) => is_named() || *archive == self.file,
            (None, None) => {
                let is_in_folder = |name: &Vec<u8>| name.rsplit(|&byte| byte == b'/').next() == Some(&self.file);
                is_named() || names.aliases.iter().any(is_in_folder)
            }
            (Some(pattern), Some(archive)) => matches(pattern, archive) && (self.file.is_empty() || is_named()),
            (Some(pattern), None) => pattern.is_empty() && is_named(),
        }
    }

    /// In `EXCLUDE_FILE`, a pattern without a colon means archives too.
    pub fn excludes(&self, names: &FileNames) -> bool {
        self.selects(names) || self.archive.is_none() && names.archive.iter().any(|name| matches(&self.file, name))
    }
}

/// A pattern for the names of sections.
#[derive(Default)]
pub struct Selector {
    pub pattern: Vec<u8>,
    pub excluded: Vec<FilePattern>,
    /// The outermost first.
    pub sorts: Vec<Sort>,
    /// `SORT_NONE`: the command line does not sort it either.
    pub keeps_order: bool,
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn wildcards() {
        let cases = [
            (".text*", ".text", true),
            (".text.*", ".text", false),
            ("*crtend?.o", "lib/crtendS.o", true),
            ("*crtend?.o", "crtend.o", false),
            ("*a*b", "aabab", true),
            ("*a*b", "aaba", false),
            ("[a-c_]x", "_x", true),
            ("[!a-c]x", "bx", false),
            ("[]]", "]", true),
            ("[a", "a", false),
            ("", "a", false),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} on {text}");
        }
    }
}
