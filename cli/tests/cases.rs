//! Runs every case in `cases/*.toml` as `wes ARGS -o out FILE` in an empty folder.

mod support;

use std::collections::BTreeMap;
use std::fs;

use libtest_mimic::{Arguments, Failed, Trial};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use support::{Scratch, hex, repository, stderr};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    /// For the cases that have none of their own.
    #[serde(default)]
    args: String,
    case: Vec<Case>,
}

/// Expects one of `hex`, `text`, `sha256` with `size`, `error_line` or `status`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    args: Option<String>,
    /// The name that `source` is saved under; `input.s` by default.
    file: Option<String>,
    source: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    hex: Option<String>,
    text: Option<String>,
    sha256: Option<String>,
    size: Option<usize>,
    error_line: Option<u32>,
    /// The exit status of a failure that has no line.
    status: Option<i32>,
    /// Texts that standard error must have.
    #[serde(default)]
    says: Vec<String>,
    /// Texts that it must not have.
    #[serde(default)]
    never_says: Vec<String>,
    /// Other files that must be written, with their text.
    #[serde(default)]
    writes: BTreeMap<String, String>,
    /// Where the expected value came from.
    #[serde(rename = "oracle")]
    _oracle: Option<String>,
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(complaint().into()) }
}

fn run(case: &Case, args: &str) -> Result<(), Failed> {
    let (scratch, file) = (Scratch::new(), case.file.as_deref().unwrap_or("input.s"));
    scratch.write(file, &case.source);
    case.files.iter().for_each(|(name, text)| scratch.write(name, text));
    let output = scratch.attempt(&format!("wes {} -o out '{file}'", case.args.as_deref().unwrap_or(args)));
    let said = stderr(&output);
    let status = case.status.unwrap_or(case.error_line.is_some().into());
    require(output.status.code() == Some(status), || format!("{}, expected {status}:\n{said}", output.status))?;
    for text in &case.says {
        require(said.contains(text), || format!("`{text}` is missing from:\n{said}"))?;
    }
    for text in &case.never_says {
        require(!said.contains(text), || format!("`{text}` should not be in:\n{said}"))?;
    }
    for (name, expected) in &case.writes {
        require(scratch.text(name) == *expected, || format!("{name} is:\n{}", scratch.text(name)))?;
    }
    if let Some(line) = case.error_line {
        let place = format!("{file}:{line}");
        let is_named = said
            .match_indices(&place)
            .any(|(at, _)| !said[at + place.len()..].starts_with(|next: char| next.is_ascii_digit()));
        require(is_named, || format!("line {line} is not named:\n{said}"))?;
    }
    if status != 0 {
        return require(!scratch.path("out").exists(), || "wrote an output despite the error".into());
    }
    let bytes = scratch.read("out");
    match (&case.hex, &case.text, &case.sha256) {
        (Some(expected), ..) => require(
            hex(&bytes).split(' ').collect::<String>() == expected.split_whitespace().collect::<String>(),
            || format!("got {}", hex(&bytes)),
        ),
        (_, Some(expected), _) => {
            require(bytes == expected.as_bytes(), || format!("got:\n{}", String::from_utf8_lossy(&bytes)))
        }
        (.., Some(expected)) => {
            let digest = hex(&Sha256::digest(&bytes)).replace(' ', "");
            require(digest == *expected && case.size == Some(bytes.len()), || {
                format!("got {} bytes with hash {digest}", bytes.len())
            })
        }
        _ => Err("the case expects nothing".into()),
    }
}

fn main() {
    let mut paths: Vec<_> =
        fs::read_dir(repository("cli/tests/cases")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut trials = Vec::new();
    for path in paths {
        let file: CaseFile = toml::from_str(&fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
        for case in file.case {
            let (name, args) = (format!("{}/{}", path.file_stem().unwrap().display(), case.name), file.args.clone());
            trials.push(Trial::test(name, move || run(&case, &args)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
