//! An editor's settings, which become words of the command line so that the same code reads both.

use std::path::PathBuf;

use serde_json::Value;
use wes::Options;

/// The sections of an editor's configuration that are ours.
pub const SECTIONS: [&str; 2] = ["wes", "k816"];

pub struct Setup {
    pub options: Options,
    /// The inputs of the whole program, if any are named.
    pub units: Vec<PathBuf>,
}

/// Reads the server's own command line with further words after it, or says what is wrong with them.
pub type CommandLine<'a> = &'a dyn Fn(&[String]) -> Result<Setup, String>;

/// The words for each setting: `"args"` as it is, and any other key as the option of that name.
pub fn words(settings: &Value) -> Vec<Vec<String>> {
    if let Value::Array(sections) = settings {
        return sections.iter().flat_map(words).collect();
    }
    let of_entry = |(key, value): (&String, &Value)| {
        let flag = format!("{}{key}", if key.len() == 1 { "-" } else { "--" });
        let word = |value: &Value| match value {
            Value::String(text) if key == "args" => Some(text.clone()),
            Value::String(text) if !text.is_empty() => Some(format!("{flag}={text}")),
            Value::Number(number) => Some(format!("{flag}={number}")),
            Value::Bool(true) => Some(flag.clone()),
            _ => None,
        };
        match value {
            _ if SECTIONS.contains(&key.as_str()) => words(value),
            Value::Array(values) => vec![values.iter().filter_map(word).collect()],
            Value::String(line) if key == "args" => vec![line.split_whitespace().map(Into::into).collect()],
            value => vec![word(value).into_iter().collect()],
        }
    };
    settings.as_object().into_iter().flatten().flat_map(of_entry).filter(|words| !words.is_empty()).collect()
}
