//! Deciding which CPU and syntax a source is for: by the options, its `; wes:` line, its name, and the defaults.

use std::borrow::Cow;
use std::sync::Arc;

use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Decoder, Encoder, Fallible, Place, Report, SourceFile, Sources, Span, error};
use wes_isa_defs::{Table, TableDecoder, TableEncoder};

use crate::families::described::{self, Description};
use crate::family::{Context, CpuEntry, Family};
use crate::registry::{self, DEFAULT_CPU, FAMILIES, SyntaxEntry};
use crate::{Failure, Options};

/// A CPU, built in or described by the user.
#[derive(Clone)]
pub struct Arch {
    pub family: &'static dyn Family,
    pub name: Cow<'static, str>,
    /// For a described CPU.
    table: Option<Arc<Table>>,
}

pub fn built_in(name: &str) -> Result<(&'static dyn Family, CpuEntry), Failure> {
    let known = || registry::cpus().iter().map(|cpu| (cpu.name, "")).chain([("the path of a .toml", "")]).collect();
    registry::find_cpu(name).ok_or_else(|| unknown("CPU", name, known()))
}

impl Arch {
    pub fn find(name: &str, context: Context) -> Result<Arch, Failure> {
        if described::is_path(name) {
            let table = Description::load(name, context.files)?.definition.table;
            return Ok(Arch { family: &described::Described, name: table.name.clone(), table: Some(Arc::new(table)) });
        }
        built_in(name).map(|(family, cpu)| Arch { family, name: cpu.name.into(), table: None })
    }

    pub fn is_related_to(&self, other: &Arch) -> bool {
        self.name == other.name || self.family.cpus().iter().any(|cpu| cpu.name == other.name)
    }

    pub fn encoder(&self, options: &Options) -> Result<Box<dyn Encoder>, Failure> {
        match &self.table {
            Some(table) => Ok(Box::new(TableEncoder::new(table.clone(), &[]))),
            None => self.family.encoder(&self.name, options).map_err(Failure::options),
        }
    }

    pub fn reference(&self, mnemonic: Option<&str>) -> Option<String> {
        match &self.table {
            Some(table) => crate::family::reference(table, mnemonic),
            None => self.family.reference(&self.name, mnemonic),
        }
    }

    pub fn decoder(&self, options: &Options) -> Option<Box<dyn Decoder>> {
        match &self.table {
            Some(table) => Some(Box::new(TableDecoder::new(table.clone(), None))),
            None => self.family.decoder(&self.name, options),
        }
    }
}

#[derive(Clone)]
pub struct Target {
    pub arch: Arch,
    pub syntax: &'static SyntaxEntry,
}

pub fn unknown(what: &str, name: &str, known: Vec<(&str, &str)>) -> Failure {
    let names = known.iter().map(|(name, _)| name);
    let unknown = error(None, format!("there is no {what} `{}`", brief(name.as_bytes())))
        .suggest(nearest(name.as_bytes(), names.clone()));
    Failure::options(unknown.help(format!("choose {}", alternatives(names))))
}

impl Target {
    pub fn is_k816(&self) -> bool {
        self.syntax.name == "k816"
    }

    /// `fallback` is the CPU of the build's other inputs, if they say.
    pub fn of(source: &SourceFile, fallback: Option<&str>, context: Context) -> Result<Target, Failure> {
        let (options, line) = (context.options, SettingsLine::find(source).map_err(Failure::input)?);
        let blame = |failure: Failure, is_from_options: bool| match (&line.place, failure) {
            (Some(place), Failure::Options(report)) if !is_from_options => {
                Failure::input(Box::new(Report { place: Some(place.clone()), ..*report }))
            }
            (_, failure) => failure,
        };
        let syntax = match options.syntax.as_ref().or(line.syntax.as_ref()) {
            Some(name) => Some(
                registry::find_syntax(name)
                    .ok_or_else(|| blame(unknown("syntax", name, registry::syntaxes()), options.syntax.is_some()))?,
            ),
            None => registry::syntax_of_extension(&source.path),
        };
        let implied = syntax.and_then(|syntax| syntax.cpu).or(fallback).unwrap_or(DEFAULT_CPU);
        let arch = Arch::find(options.arch.as_deref().or(line.arch.as_deref()).unwrap_or(implied), context);
        let arch = arch.map_err(|failure| blame(failure, options.arch.is_some()))?;
        let supported = arch.family.syntaxes(&arch.name);
        let name = syntax.map_or(supported[0], |syntax| syntax.name);
        let syntax = registry::find_syntax(name).filter(|_| supported.contains(&name)).ok_or_else(|| {
            let choices = alternatives(supported.iter().map(|name| format!("-x {name}")));
            let unsupported = error(None, format!("the {name} syntax is not available for {}", arch.name))
                .help(format!("use {choices}"));
            blame(Failure::options(unsupported), options.arch.is_some() && options.syntax.is_some())
        })?;
        Ok(Target { arch, syntax })
    }
}

/// The CPU that an object or library is for.
pub fn recognize(file: &SourceFile) -> Option<&'static str> {
    FAMILIES.iter().find_map(|family| family.recognize(&file.text))
}

/// A comment such as `; wes: -a w65c02s -x vasm` in a source's first five lines.
#[derive(Default)]
pub struct SettingsLine {
    pub arch: Option<String>,
    pub syntax: Option<String>,
    place: Option<Place>,
}

impl SettingsLine {
    pub fn find(source: &SourceFile) -> Fallible<SettingsLine, Place> {
        /// Lines longer than this together are no heading.
        const HEAD: usize = 4096;
        let head = &source.text[..source.text.len().min(HEAD)];
        if memchr::memmem::find(head, b"wes:").is_none() {
            return Ok(SettingsLine::default());
        }
        let mut sources = Sources::default();
        let Ok((head, whole)) = sources.add_file(&source.path, head.to_vec().into(), None) else {
            return Ok(SettingsLine::default());
        };
        let mut start = whole.start;
        for line in head.split(|&byte| byte == b'\n').take(5) {
            let text = String::from_utf8_lossy(line);
            let comment = ["//", "/*", ";", "@", "/", "#", "*"].iter().find_map(|mark| text.trim().strip_prefix(mark));
            if let Some(settings) =
                comment.and_then(|comment| comment.trim_start_matches(';').trim_start().strip_prefix("wes:"))
                && settings.trim_start().starts_with('-')
            {
                let place = sources.place(Span { start, end: start + line.len() as u32 });
                return Self::parse(settings.trim_end_matches("*/"), place, source);
            }
            start += line.len() as u32 + 1;
        }
        Ok(SettingsLine::default())
    }

    fn parse(settings: &str, place: Option<Place>, source: &SourceFile) -> Fallible<SettingsLine, Place> {
        let mut line = SettingsLine { place, ..SettingsLine::default() };
        let mut words = settings.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        while let Some(flag) = words.next() {
            let setting = match flag {
                "-a" | "--arch" => &mut line.arch,
                "-x" | "--syntax" => &mut line.syntax,
                _ => {
                    return Err(error(
                        line.place,
                        format!("a `wes:` line takes only -a and -x, not `{}`", brief(flag.as_bytes())),
                    )
                    .help("give other options on the command line"));
                }
            };
            *setting = Some(
                words
                    .next()
                    .ok_or_else(|| error(line.place.clone(), format!("{flag} needs a name after it")))?
                    .to_owned(),
            );
        }
        // A description's path is relative to the source, so that the line means the same from any folder.
        if let Some(path) = line.arch.as_mut().filter(|arch| described::is_path(arch)) {
            *path = source.path.with_file_name(&path).to_string_lossy().into_owned();
        }
        Ok(line)
    }
}
