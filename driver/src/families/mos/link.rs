//! Linking for the 6502 family, with an ld65 configuration or without.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use wes_core::annex::{Declared, LinkRequests};
use wes_core::{Cpu, Fallible, Place, SectionKind, SourceFile, error};
use wes_link::ld65::{self, FileName, Ld65, Settings};
use wes_link::linker::{self, Input, Placement, Program};
use wes_link::sequential::Sequential;

use crate::family::{Context, Link};
use crate::{Artifact, Destination, Options};

fn find_config(name: &Path, Context { options, files }: Context) -> Fallible<SourceFile, Place> {
    let installed = options.cc65.installed_config_paths.iter().flat_map(|find| find());
    let folders = options.library_paths.iter().chain(&options.cc65.config_paths).chain(installed);
    for path in [name.to_owned()].into_iter().chain(folders.map(|folder| folder.join(name))) {
        match files.read(&path) {
            Ok(text) => return Ok(SourceFile { path, text }),
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(cause) => return Err(error(None, format!("cannot read {}: {cause}", path.display()))),
        }
    }
    Err(error(None, format!("cannot find the configuration {}", name.display()))
        .help("check its name; for one of cc65's own, set CC65_HOME or put cc65 in PATH"))
}

fn grouped(inputs: Vec<Input>, groups: &[Range<usize>]) -> Vec<Input> {
    let (mut rest, mut grouped, mut taken) = (inputs.into_iter(), Vec::new(), 0);
    for group in groups {
        grouped.extend(rest.by_ref().take(group.start.saturating_sub(taken)));
        grouped.extend(ld65::group(rest.by_ref().take(group.len())));
        taken = group.end;
    }
    grouped.into_iter().chain(rest).collect()
}

pub fn by_config(config: &Path, cpu: Cpu, inputs: Vec<Input>, context: Context) -> Fallible<Link, Place> {
    let (options, cc65) = (context.options, &context.options.cc65);
    let main = Destination::of(options.output.as_deref());
    let output = options.output.as_deref().filter(|_| main != Destination::StandardOutput);
    let settings = Settings {
        output,
        start: options.origin,
        exports: &cc65.exports,
        fallbacks: &options.defines,
        imports: &cc65.imports,
        allows_duplicates: cc65.allows_duplicates,
    };
    let mut ld65 = Ld65::new(&find_config(config, context)?, &cpu, settings)?;
    let mut program = ld65.link(cpu, grouped(inputs, &cc65.groups));
    let (mut binary, mut extras) = (Vec::new(), Vec::new());
    if !program.diagnostics.has_errors() {
        for (name, bytes) in ld65.files(&mut program)? {
            match name {
                FileName::Other(path) => {
                    extras.push(Artifact { destination: Destination::File(path), bytes, is_text: false })
                }
                _ => binary.push(Artifact { destination: main.clone(), bytes, is_text: false }),
            }
        }
        let text = |path: &PathBuf, bytes| Artifact { destination: Destination::of(Some(path)), bytes, is_text: true };
        extras.extend(cc65.map.as_ref().map(|path| text(path, ld65.map(&mut program, cc65.is_map_verbose))));
        extras.extend(cc65.labels.as_ref().map(|path| text(path, Ld65::labels(&mut program))));
        extras.extend(cc65.debug_file.as_ref().map(|path| text(path, ld65.debug_file(&mut program, output))));
    }
    Ok(Link { program, binary: Some(binary), extras })
}

pub fn in_sequence(cpu: Cpu, inputs: Vec<Input>, options: &Options) -> Fallible<Link, Place> {
    if options.cc65.debug_file.is_some() {
        return Err(
            error(None, "a debug file describes the segments of an ld65 configuration").help("name one with -C")
        );
    }
    let program = linker::link(cpu, inputs, &mut WithZeroPage(Sequential { origin: options.origin.unwrap_or(0) }));
    Ok(Link { program, binary: None, extras: Vec::new() })
}

/// Sections in sequence, where ca65's `BSS` and its zero-page segments are no part of the image if they only reserve
/// space. The latter start at address 0.
struct WithZeroPage(Sequential);

impl Placement for WithZeroPage {
    fn place(&mut self, program: &mut Program) {
        let mut next = 0;
        for at in program.sections().collect::<Vec<_>>() {
            let is_bss = program.section_name(at) == b"BSS";
            let section = &mut program.objects[at.object].object.sections[at.section];
            let address_bytes = Declared::from_attributes(section.header.attributes).address_bytes;
            let is_blank = section.gaps.iter().map(|gap| gap.end - gap.start).sum::<u32>() == section.size;
            if is_blank && (address_bytes == 1 || address_bytes == 2 && is_bss) {
                (section.header.kind, section.bytes, section.gaps) = (SectionKind::Reserved, Vec::new(), Vec::new());
                if address_bytes == 1 {
                    let start = u64::next_multiple_of(next, section.header.align.into());
                    (section.header.origin, next) =
                        (wes_core::Origin::At(start as i64), start + u64::from(section.size));
                }
            }
        }
        for linked in program.objects.iter() {
            if let Some(&(bank, _)) = linked.object.annex::<LinkRequests>().and_then(|requests| requests.banks.first())
            {
                let place = linked.object.sources.place(linked.object.symbols[bank].span);
                program.diagnostics.push(
                    error(place, "`.bank` needs the `bank` of a memory area").help("name a configuration with -C"),
                );
            }
        }
        crate::k816::arrange(program, self.0.origin);
        self.0.place(program);
    }
}
