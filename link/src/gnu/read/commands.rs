//! The commands of a script that stand outside its sections, such as `ENTRY` and `PHDRS`.

use object::elf;
use wes_core::text::{alternatives, brief, nearest};
use wes_core::{Fallible, Span, error};

use super::Reader;
use crate::gnu::Conventions;
use crate::gnu::expression::number;
use crate::gnu::grammar::{Item, Rule};
use crate::gnu::script::{Barrier, Segment};
use crate::gnu::settings::{Argument, InputFormat};

const COMMANDS: [&str; 15] = [
    "ENTRY",
    "EXTERN",
    "GROUP",
    "INPUT",
    "STARTUP",
    "TARGET",
    "OUTPUT_ARCH",
    "OUTPUT_FORMAT",
    "REGION_ALIAS",
    "SEARCH_DIR",
    "NOCROSSREFS",
    "NOCROSSREFS_TO",
    "ASSERT",
    "PROVIDE",
    "PROVIDE_HIDDEN",
];

const SEGMENT_TYPES: [(&str, u32); 12] = [
    ("PT_NULL", elf::PT_NULL.0),
    ("PT_LOAD", elf::PT_LOAD.0),
    ("PT_DYNAMIC", elf::PT_DYNAMIC.0),
    ("PT_INTERP", elf::PT_INTERP.0),
    ("PT_NOTE", elf::PT_NOTE.0),
    ("PT_SHLIB", elf::PT_SHLIB.0),
    ("PT_PHDR", elf::PT_PHDR.0),
    ("PT_TLS", elf::PT_TLS.0),
    ("PT_GNU_EH_FRAME", elf::PT_GNU_EH_FRAME.0),
    ("PT_GNU_STACK", elf::PT_GNU_STACK.0),
    ("PT_GNU_RELRO", elf::PT_GNU_RELRO.0),
    ("PT_GNU_PROPERTY", elf::PT_GNU_PROPERTY.0),
];

/// The value of one of ELF's constants, which a script gives by its name or as a number. `what` says what it is.
pub fn elf_constant(item: &Item, known: &[(&str, u32)], what: &str) -> Fallible<u32> {
    let value = match item.rule() {
        Rule::number => u32::try_from(number(item)?).ok(),
        _ => named_constant(item.text(), known),
    };
    value.ok_or_else(|| unknown_constant(item, known, what))
}

pub fn named_constant(name: &str, known: &[(&str, u32)]) -> Option<u32> {
    known.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

pub fn unknown_constant(item: &Item, known: &[(&str, u32)], what: &str) -> Box<wes_core::Diagnostic> {
    let names = || known.iter().map(|&(name, _)| name);
    error(item.span(), format!("`{}` is no {what}", brief(item.word())))
        .suggest(nearest(item.word(), names()))
        .help(format!("choose {}", alternatives(names())))
}

fn text_of(item: &Item) -> String {
    String::from_utf8_lossy(item.word()).into_owned()
}

fn file_argument(item: &Item) -> (Argument, Span) {
    let name = text_of(item);
    match name.strip_prefix("-l") {
        Some(library) => (Argument::Library(library.into()), item.span()),
        None => (Argument::File(name.into()), item.span()),
    }
}

impl Reader<'_> {
    pub(super) fn command(&mut self, item: &Item) -> Fallible {
        let command = item.first_part();
        let arguments = item.parts().skip(1).collect::<Vec<_>>();
        let Conventions { architecture, format, .. } = self.script.conventions;
        match (command.text(), &arguments[..]) {
            ("ENTRY", [symbol]) => self.script.entry = Some(self.name(symbol)),
            ("EXTERN", _) => {
                self.script.externs.extend(arguments.iter().map(|symbol| self.script.names.intern(symbol.word())))
            }
            ("INPUT", _) => self.named_files.extend(arguments.iter().map(file_argument)),
            ("GROUP", _) => {
                self.named_files.push((Argument::StartGroup, item.span()));
                self.named_files.extend(arguments.iter().map(file_argument));
                self.named_files.push((Argument::EndGroup, item.span()));
            }
            ("STARTUP", [file]) => self.startup_files.push(file_argument(file)),
            ("SEARCH_DIR", [folder]) => self.script.search_paths.push(text_of(folder).into()),
            ("REGION_ALIAS", [alias, region]) => {
                let alias = (self.name(alias).0, self.name(region));
                self.aliases.push(alias);
            }
            (name @ ("NOCROSSREFS" | "NOCROSSREFS_TO"), _) => {
                let sections = arguments.iter().map(|section| self.name(section).0).collect();
                let guards_only_first = name == "NOCROSSREFS_TO";
                self.script.barriers.push(Barrier { span: item.span(), sections, guards_only_first });
            }
            ("TARGET", [name]) if name.word() == b"binary" => {
                self.named_files.push((Argument::Format(InputFormat::Raw), item.span()))
            }
            ("TARGET", [name]) if name.word() == format.as_bytes() || name.word() == b"default" => {
                self.named_files.push((Argument::Format(InputFormat::Recognized), item.span()))
            }
            ("OUTPUT_ARCH", [name]) if name.word().starts_with(architecture.as_bytes()) => {}
            ("OUTPUT_FORMAT", [name, ..]) if name.word() == format.as_bytes() => {}
            ("OUTPUT_ARCH" | "OUTPUT_FORMAT" | "TARGET", [name, ..]) => {
                let help = format!(
                    "scripts are for `{architecture}` and `{format}`; choose another format on the command line"
                );
                return Err(
                    error(name.span(), format!("wes does not support `{}` here", brief(name.word()))).help(help)
                );
            }
            (known, _) if COMMANDS.contains(&known) => {
                return Err(error(item.span(), format!("these are not the arguments of `{known}`"))
                    .help("write `ENTRY(name)`, `PROVIDE(name = value)` or `ASSERT(condition, \"message\")`"));
            }
            _ => {
                return Err(error(
                    command.span(),
                    format!("wes does not support the command `{}`", brief(command.word())),
                )
                .suggest(nearest(command.word(), COMMANDS))
                .help(format!("it has {}", alternatives(COMMANDS))));
            }
        }
        Ok(())
    }

    /// A command that has no arguments.
    pub(super) fn switch(&mut self, item: &Item) {
        match item.text() {
            "FORCE_COMMON_ALLOCATION" => self.script.allocates_commons = true,
            _ => self.script.dissolves_groups = true,
        }
    }

    /// An entry of `PHDRS`.
    pub(super) fn segment(&mut self, item: &Item) -> Fallible {
        let [name, kind] = item.first_parts();
        let (name, span) = self.name(&name);
        if let Some(first) = self.script.segments.iter().find(|segment| segment.name == name) {
            return Err(error(span, format!("there are two program headers named `{}`", self.script.names.show(name)))
                .label(first.span, "the first")
                .help("rename or remove one"));
        }
        let mut segment = Segment {
            name,
            span,
            kind: elf_constant(&kind, &SEGMENT_TYPES, "type of program header")?,
            has_file_header: false,
            has_program_headers: false,
            load_address: None,
            flags: None,
        };
        for part in item.parts().skip(2) {
            match part.rule() {
                Rule::load_address => segment.load_address = Some(self.argument(&part)?),
                Rule::segment_flags => segment.flags = Some(self.argument(&part)?),
                _ if part.text() == "FILEHDR" => segment.has_file_header = true,
                _ => segment.has_program_headers = true,
            }
        }
        self.script.segments.push(segment);
        Ok(())
    }
}
