//! Valid inputs to start from: the conformance cases and examples, and what wes makes of them.

use std::fs;
use std::path::Path;

use wes::{Disk, Files};

pub type Seeds = Vec<Vec<u8>>;

/// The files below a folder of the repository that have an extension.
pub fn files(folder: &str, extension: &str) -> Seeds {
    let paths = Disk.list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)).into_iter();
    paths.filter(|path| path.extension() == Some(extension.as_ref())).map(|path| fs::read(path).unwrap()).collect()
}

/// Every case, with its arguments.
fn cases() -> Vec<(String, toml::Value)> {
    let of_file = |text: Vec<u8>| {
        let file: toml::Table = toml::from_slice(&text).unwrap();
        let with_arguments = |case: &toml::Value| {
            let text = |value: Option<&toml::Value>| value.and_then(toml::Value::as_str).unwrap_or_default().to_owned();
            (text(case.get("args").or(file.get("args"))) + " " + &text(case.get("file")), case.clone())
        };
        file["case"].as_array().unwrap().iter().map(with_arguments).collect::<Vec<_>>()
    };
    files("cli/tests/cases", "toml").into_iter().flat_map(of_file).collect()
}

/// The sources of the cases whose arguments have one of `words`.
pub fn sources(words: &[&str]) -> Seeds {
    let chosen = cases().into_iter().filter(|(arguments, _)| words.iter().any(|word| arguments.contains(word)));
    chosen.map(|(_, case)| case["source"].as_str().unwrap().into()).collect()
}

/// The examples and the cases' further files that have an extension.
pub fn companions(extension: &str) -> Seeds {
    let all = cases().into_iter().filter_map(|(_, case)| case.get("files")?.as_table().cloned()).flatten();
    let chosen = all.filter(|(name, _)| name.ends_with(extension)).map(|(_, text)| text.as_str().unwrap().into());
    chosen.chain(files("examples", extension)).collect()
}

/// The outputs of those sources that assemble.
pub fn outputs(sources: Seeds, options: &wes::Options) -> Seeds {
    let made = sources.into_iter().filter_map(|source| wes::assemble(source, options).ok());
    made.filter(|bytes| bytes.len() < 4096).collect()
}

/// An ar65 library with one member.
pub fn ar65(member: &[u8]) -> Vec<u8> {
    let size = (member.len() as u32).to_le_bytes();
    let index_offset = (member.len() as u32 + 12).to_le_bytes();
    [b"naUz\x0d\0\0\0", &index_offset[..], member, b"\x01\x03a.o\0\0\0\0\0\0\x0c\0\0\0", &size].concat()
}

/// A Unix v7 archive with one member.
pub fn v7_archive(member: &[u8]) -> Vec<u8> {
    [b"\x65\xffa.o", &[0; 21][..], &(member.len() as u16).to_le_bytes(), member].concat()
}

/// A GNU archive with one member, which its index names as the definer of `main`.
pub fn ar(member: &[u8]) -> Vec<u8> {
    let header = |name: &str, size: usize| format!("{name:16}{:32}{size:<10}`\n", "").into_bytes();
    [b"!<arch>\n", &header("/", 14)[..], b"\0\0\0\x01\0\0\0\x52main\0\0", &header("a.o/", member.len()), member]
        .concat()
}
