//! Reading a description, and those that it extends, from TOML.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use wes_core::text::brief;
use wes_core::{Diagnostics, Fallible, Report, Sources, Span, Text, error};

use crate::compile::compile;
use crate::pattern::Quoted;
use crate::schema::{self, Description};
use crate::table::{Spelling, Table};

/// A TOML file that has been read into `T`.
pub struct Document<T> {
    /// What the file says.
    pub content: T,
    span: Span,
}

impl<T> Document<T> {
    /// The start of the file.
    pub fn start(&self) -> Span {
        Span { start: self.span.start, end: self.span.start }
    }

    /// Where one of its values is written.
    pub fn span<V>(&self, value: &Spanned<V>) -> Span {
        within(self.span, value.span())
    }

    /// A string or key, with the span of what is between its quotes.
    pub fn quoted<'a>(&self, value: &'a Spanned<String>) -> Quoted<'a> {
        let span = self.span(value);
        let text = value.get_ref();
        let is_bare_key = ((span.end - span.start) as usize) < text.len() + 2;
        if is_bare_key {
            return Quoted { text, span };
        }
        Quoted { text, span: Span { start: span.start + 1, end: span.end - 1 } }
    }
}

fn within(file: Span, range: std::ops::Range<usize>) -> Span {
    Span { start: file.start + range.start as u32, end: file.start + range.end as u32 }
}

/// Reads TOML into `T`. Errors point into the file, which is added to `sources`.
pub fn parse_toml<T: DeserializeOwned>(sources: &mut Sources, path: &Path, text: Text) -> Fallible<Document<T>> {
    let (text, span) = sources.add_file(path, text, None)?;
    // A byte that is not UTF-8, as in a Latin-1 comment, becomes one `?`, so that positions stay right.
    let text: String = text.utf8_chunks().flat_map(|chunk| [chunk.valid(), &"????"[..chunk.invalid().len()]]).collect();
    let content = toml::from_str(&text).map_err(|failure| {
        error(within(span, failure.span().unwrap_or(0..0)), failure.message().trim_end().to_owned())
    })?;
    Ok(Document { content, span })
}

/// A compiled description, with what it was compiled from.
pub struct Definition {
    /// What the encoder and the decoder work from.
    pub table: Table,
    pub(crate) sources: Sources,
    /// The most basic first.
    pub(crate) layers: Vec<Document<Description>>,
    /// Where each of the table's forms is written.
    form_spans: Vec<Span>,
    pub(crate) warnings: Diagnostics,
}

impl Definition {
    /// Where a form is written.
    pub(crate) fn span_of(&self, spelling: &Spelling) -> Span {
        self.form_spans[spelling.form as usize]
    }

    /// The name of the CPU that the description extends.
    pub fn extended(&self) -> Option<&str> {
        Some(self.layers.last()?.content.extends.as_ref()?.get_ref())
    }
}

/// Compiles a CPU's description. `built_in` gives the TOML of a CPU that it may extend.
pub fn load(path: &Path, text: Text, built_in: &dyn Fn(&str) -> Option<Text>) -> Result<Definition, Vec<Report>> {
    let mut sources = Sources::default();
    let mut diagnostics = Diagnostics::default();
    let layers = diagnostics.check(read_layers(&mut sources, path, text, built_in)).unwrap_or_default();
    match compile(&layers, &mut diagnostics) {
        Some((table, form_spans)) if !diagnostics.has_errors() => {
            Ok(Definition { table, sources, layers, form_spans, warnings: diagnostics })
        }
        _ => Err(diagnostics.into_reports(&sources)),
    }
}

/// The description and those that it extends, the most basic first.
fn read_layers(
    sources: &mut Sources,
    path: &Path,
    text: Text,
    built_in: &dyn Fn(&str) -> Option<Text>,
) -> Fallible<Vec<Document<Description>>> {
    let layer = read_description(sources, path, text)?;
    let mut layers = Vec::new();
    if let Some(base) = layer.content.extends.as_ref().map(|base| layer.quoted(base)) {
        let text = built_in(base.text).ok_or_else(|| {
            error(base.span, format!("there is no built-in CPU `{}` to extend", brief(base.text.as_bytes())))
                .help("`wes isa list` shows the built-in CPUs")
        })?;
        layers = read_layers(sources, format!("{}.toml", base.text).as_ref(), text, built_in)?;
    }
    layers.push(layer);
    Ok(layers)
}

fn read_description(sources: &mut Sources, path: &Path, text: Text) -> Fallible<Document<Description>> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: Spanned<u32>,
    }
    let description = parse_toml::<Description>(sources, path, text.clone());
    // A file of a later version may well fail to parse, and then its version is the thing to say.
    let (version, span) = if let Ok(read) = &description {
        (*read.content.schema.get_ref(), read.span(&read.content.schema))
    } else if let Ok(read) = parse_toml::<Versioned>(sources, path, text) {
        (*read.content.schema.get_ref(), read.span(&read.content.schema))
    } else {
        return description;
    };
    if version != schema::VERSION {
        return Err(error(span, format!("this wes reads schema {}, not {version}", schema::VERSION))
            .help("if the file was written for a later wes, upgrade; otherwise write `schema = 1`"));
    }
    description
}
