//! The files that a build makes of a program or an object.

use std::path::{Path, PathBuf};

use wes_core::text::{alternatives, nearest};
use wes_core::{Fallible, Object, Place, error};
use wes_link::image::formats::{FORMATS, Format, Style};
use wes_link::image::{Image, Rom};

use crate::family::{Family, Link};
use crate::{Options, registry};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    File(PathBuf),
    StandardOutput,
    StandardError,
}

impl Destination {
    /// `-` and no path at all mean standard output.
    pub fn of(path: Option<&Path>) -> Destination {
        path.filter(|path| *path != Path::new("-"))
            .map_or(Destination::StandardOutput, |path| Destination::File(path.into()))
    }
}

/// The contents of a file that a build made. Writing it is up to the caller.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub destination: Destination,
    pub bytes: Vec<u8>,
    /// It may be shown on a terminal.
    pub is_text: bool,
}

fn format_name<'a>(family: &dyn Family, options: &'a Options) -> &'a str {
    options.format.as_deref().unwrap_or(family.default_format())
}

/// Refuses options that contradict one another or the CPU.
pub fn check_options(family: &dyn Family, options: &Options, units: usize) -> Fallible<(), Place> {
    let (name, rom) = (format_name(family, options), &options.rom);
    let is_image = !options.objects_only && FORMATS.iter().any(|format| format.name == name);
    if options.objects_only && options.output.is_some() && units > 1 {
        return Err(error(None, "-c makes one object of each source, and -o can name only one").help("leave out -o"));
    }
    let views = &options.views;
    if options.objects_only && (views.map.is_some() || views.usage) {
        return Err(error(None, "a map and --usage need a linked program").help("leave out -c"));
    }
    if options.objects_only && units > 1 && (views.need_lines() || views.dependencies.is_some()) {
        return Err(error(None, "with -c, a listing, a symbol file or a make rule is of one source")
            .help("run wes once for each"));
    }
    let is_for = |name: &str| family.cpus().iter().any(|cpu| cpu.name == name);
    if (options.cc65.config.is_some() || options.cc65.debug_file.is_some()) && (options.objects_only || !is_for("6502"))
    {
        return Err(error(None, "-C and --dbgfile are for linking a program for the 6502 family")
            .help("check -a, and leave out -c"));
    }
    if options.v7 != crate::V7::default() && !is_for("pdp11") {
        return Err(error(None, "--sys, -u, --strictv7, --magic and --strip are for the PDP-11").help("add `-a pdp11`"));
    }
    if options.arm.chooses_core() && !is_for("thumb2") {
        return Err(error(None, "--mcpu, --march, --mfpu and --mimplicit-it are for Thumb-2").help("add `-a thumb2`"));
    }
    if options.ld != crate::Ld::default() && (options.objects_only || !is_for("thumb2")) {
        return Err(error(None, "-T, --gc-sections and the other options of GNU ld are for linking a Thumb-2 program")
            .help("add `-a thumb2`, and leave out -c"));
    }
    if options.origin.is_some() && !options.ld.scripts.is_empty() {
        return Err(error(None, "--org has no effect with a linker script").help("set the address in the script"));
    }
    if options.ld.uf2_family.is_some() && name != "uf2" {
        return Err(error(None, "--uf2-family is for the uf2 format").help("add `-f uf2`"));
    }
    if options.objects_only && options.origin.is_some() {
        return Err(error(None, "--org has no effect on an object").help("give it when linking"));
    }
    if !options.objects_only && !is_image && family.formats().iter().all(|format| format.name != name) {
        let names: Vec<_> =
            FORMATS.iter().map(|format| format.name).chain(family.formats().iter().map(|format| format.name)).collect();
        let exists = registry::formats().iter().any(|(other, _)| *other == name);
        let message = if exists {
            format!("the {name} format is not available for this CPU")
        } else {
            format!("there is no format `{name}`")
        };
        return Err(error(None, message)
            .suggest(nearest(name.as_bytes(), &names))
            .help(format!("choose {}", alternatives(&names))));
    }
    if !is_image && *rom != Rom::default() {
        return Err(error(None, "--base, --size, --fill, --mirror, --lanes and --chip-size apply only to ROM images")
            .help("leave them out, or choose a format such as `-f binary`"));
    }
    check_rom(rom, options.output.as_deref())
}

pub fn check_rom(rom: &Rom, output: Option<&Path>) -> Fallible<(), Place> {
    if rom.mirror && rom.size.is_none() {
        return Err(error(None, "--mirror repeats the image up to a size").help("give the chip's size with --size"));
    }
    if rom.size == Some(0) || rom.chip_size == Some(0) || rom.lanes.is_some_and(|lanes| !(1..=64).contains(&lanes)) {
        return Err(error(None, "a size must be at least 1, and --lanes 1 to 64"));
    }
    if (rom.lanes.is_some() || rom.chip_size.is_some()) && Destination::of(output) == Destination::StandardOutput {
        return Err(error(None, "--lanes and --chip-size make several files")
            .help("name them with -o: rom.bin becomes rom.0.bin, rom.1.bin, ..."));
    }
    Ok(())
}

pub fn of_object(object: &mut Object, family: &dyn Family, options: &Options) -> Fallible<Vec<Artifact>, Place> {
    let stem =
        object.path.file_stem().filter(|stem| !stem.as_encoded_bytes().starts_with(b"<")).unwrap_or("a".as_ref());
    let default = PathBuf::from(stem).with_added_extension("o");
    let destination = Destination::of(options.output.as_deref().or(Some(&default)));
    let views = options.views.of_object(object, family.radix());
    Ok([Artifact { destination, bytes: family.object_file(object, options)?, is_text: false }]
        .into_iter()
        .chain(views)
        .collect())
}

pub fn of_program(link: &mut Link, family: &dyn Family, options: &Options) -> Fallible<Vec<Artifact>, Place> {
    let (name, output, program) = (format_name(family, options), options.output.as_deref(), &mut link.program);
    let mut artifacts = Vec::new();
    if let Some(format) = family.formats().iter().find(|format| format.name == name) {
        let destination = Destination::of(output.or(format.default_output.map(Path::new)));
        artifacts.push(Artifact { destination, bytes: (format.write)(program, options)?, is_text: format.is_text });
    } else if let Some(files) = link.binary.take().filter(|_| name == "binary" && options.rom == Rom::default()) {
        artifacts = files;
    } else if let Some(format) = FORMATS.iter().find(|format| format.name == name) {
        program.check_overlaps(&program.extents(wes_core::SectionKind::Contents))?;
        options.rom.check(program)?;
        artifacts = of_images(&options.rom.cut(Image::of(program, options.rom.fill.unwrap_or(0)))?, format, options)?;
    }
    artifacts.append(&mut link.extras);
    artifacts.extend(options.views.of_program(program, &options.rom, family.radix()));
    Ok(artifacts)
}

/// One file for each chip: `rom.bin` becomes `rom.0.bin`, `rom.1.bin` and so on.
pub fn of_images(images: &[Image], format: &Format, options: &Options) -> Fallible<Vec<Artifact>, Place> {
    let (rom, output) = (&options.rom, options.output.as_deref());
    format.check_size(images)?;
    let is_numbered = images.len() > 1 || rom.lanes.is_some() || rom.chip_size.is_some();
    let artifact = |(index, image): (usize, &Image)| {
        let path = output.map(|path| match path.extension() {
            _ if !is_numbered => path.to_owned(),
            Some(extension) => path.with_extension(index.to_string()).with_added_extension(extension),
            None => path.with_added_extension(index.to_string()),
        });
        let destination = Destination::of(path.as_deref());
        let stem = path.as_deref().filter(|_| destination != Destination::StandardOutput).and_then(Path::file_stem);
        let name = stem.unwrap_or_default().to_string_lossy().into_owned();
        let bytes = (format.write)(image, &Style { name, ..options.style.clone() })?;
        Ok(Artifact { destination, bytes, is_text: format.is_text })
    };
    images.iter().enumerate().map(artifact).collect()
}
