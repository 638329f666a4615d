//! The files that a build makes of a program or an object.

use std::path::{Path, PathBuf};

use wes_core::text::{alternatives, nearest};
use wes_core::{Fallible, Object, Place, error};
use wes_link::image::formats::{Format as ImageFormat, Style};
use wes_link::image::{Image, Rom};

use crate::plan::Plan;
use crate::{Artifact, Context, Destination, Family, Format, Link, Options, Views, Writer, memories};

const MOST_LANES: u32 = 64;
const MOST_ADDRESS_LINES: u32 = 32;

/// Refuses options that contradict one another or the CPU.
pub fn check_options(plan: &Plan) -> Fallible<(), Place> {
    let Context { registry, options, .. } = plan.context;
    if options.objects_only {
        check_object_options(options, plan.jobs.len())?;
    }
    for group in registry.flag_groups() {
        (group.check)(options, &plan.arch)?;
    }
    let is_image = !options.objects_only && matches!(format(plan)?.writer, Writer::Image(_));
    if !is_image && options.rom != Rom::default() {
        return Err(error(None, "--base, --size, --fill and the other ROM options apply only to ROM images")
            .help("leave them out, or choose a format such as `-f binary`"));
    }
    memories::check_options(plan, is_image)?;
    check_rom(options)
}

fn check_object_options(options: &Options, units: usize) -> Fallible<(), Place> {
    let views = &options.views;
    if options.output.is_some() && units > 1 {
        return Err(error(None, "-c makes one object of each source, and -o can name only one").help("leave out -o"));
    }
    if views.map.is_some() || views.usage {
        return Err(error(None, "a map and --usage need a linked program").help("leave out -c"));
    }
    if units > 1 && (views.need_lines() || views.dependencies.is_some()) {
        return Err(error(None, "with -c, a listing, a symbol file or a make rule is of one source")
            .help("run wes once for each"));
    }
    if options.origin.is_some() {
        return Err(error(None, "--org has no effect on an object").help("give it when linking"));
    }
    Ok(())
}

pub fn check_rom(options: &Options) -> Fallible<(), Place> {
    let rom = &options.rom;
    if rom.mirror && rom.size.is_none() {
        return Err(error(None, "--mirror repeats the image up to a size").help("give the chip's size with --size"));
    }
    let has_odd_lanes = rom.lanes.is_some_and(|lanes| !(1..=MOST_LANES).contains(&lanes));
    if rom.size == Some(0) || rom.chip_size == Some(0) || has_odd_lanes {
        return Err(error(None, format!("a size must be at least 1, and --lanes 1 to {MOST_LANES}")));
    }
    if rom.lanes.is_some() && rom.word_bits.is_some() {
        return Err(error(None, "--lanes cuts words into bytes, and --word-bits joins them").help("leave one out"));
    }
    if rom.address_lines.is_some_and(|pinout| pinout.lines() > MOST_ADDRESS_LINES) {
        return Err(error(None, format!("--address-lines lists more than {MOST_ADDRESS_LINES} lines"))
            .help("list only the lines that the chip has"));
    }
    if is_split(rom) && Destination::of(options.output.as_deref()) == Destination::StandardOutput {
        return Err(error(None, "--lanes and --chip-size make several files")
            .help("name them with -o: rom.bin becomes rom.0.bin, rom.1.bin, ..."));
    }
    Ok(())
}

fn is_split(rom: &Rom) -> bool {
    rom.lanes.is_some() || rom.chip_size.is_some()
}

/// The format of a linked program.
fn format<'a>(plan: &Plan<'a>) -> Fallible<&'a Format, Place> {
    let Context { registry, options, .. } = plan.context;
    let family = plan.arch.family.as_ref();
    let name = options.format.as_deref().unwrap_or(family.default_format());
    if let Some(format) = registry.formats_of(family).find(|format| format.name == name) {
        return Ok(format);
    }
    let message = if registry.formats().iter().any(|format| format.name == name) {
        format!("the {name} format is not available for this CPU")
    } else {
        format!("there is no format `{name}`")
    };
    let names: Vec<&str> = registry.formats_of(family).map(|format| format.name).collect();
    Err(error(None, message).suggest(nearest(name.as_bytes(), &names)).help(format!("choose {}", alternatives(&names))))
}

pub fn of_object(object: &mut Object, family: &dyn Family, options: &Options) -> Fallible<Vec<Artifact>, Place> {
    // Standard input and text in memory have names such as `<stdin>`.
    let stem = object.path.file_stem().filter(|stem| !stem.as_encoded_bytes().starts_with(b"<"));
    let default = PathBuf::from(stem.unwrap_or("a".as_ref())).with_added_extension("o");
    let destination = Destination::of(options.output.as_deref().or(Some(&default)));
    // Writing the object may change it, so the views come first.
    let mut artifacts = options.views.of_object(object, family.radix());
    artifacts.insert(0, Artifact::binary(destination, family.object_file(object, options)?));
    Ok(artifacts)
}

pub fn of_program(link: &mut Link, plan: &Plan) -> Fallible<Vec<Artifact>, Place> {
    let options = plan.context.options;
    let family = &plan.arch.family;
    let format = format(plan)?;
    let program = &mut link.program;
    let is_default = format.name == family.default_format() && options.rom == Rom::default();
    let mut artifacts = match (link.default_output.take(), format.writer) {
        (Some(files), _) if is_default => files,
        (_, Writer::Program(write)) => {
            let destination = Destination::of(options.output.as_deref().or(format.default_output.map(Path::new)));
            vec![Artifact { destination, bytes: write(program, options)?, is_text: format.is_text }]
        }
        (_, Writer::Image(format)) => memories::images(program, format, options)?,
    };
    artifacts.append(&mut link.extras);
    artifacts.extend(options.views.of_program(program, &options.rom, family.radix()));
    Ok(artifacts)
}

/// The accounts of a link that has failed. Only an overflow replaces a file: the map, which shows what is too large.
pub fn of_failure(link: &mut Link, plan: &Plan) -> Vec<Artifact> {
    let options = plan.context.options;
    let overflows = link.program.overflows;
    let mut accounts = std::mem::take(&mut link.extras);
    accounts.retain(|artifact| artifact.is_text && (overflows || artifact.destination.path().is_none()));
    if overflows {
        let map_alone = Views { map: options.views.map.clone(), ..Views::default() };
        accounts.extend(map_alone.of_program(&mut link.program, &options.rom, plan.arch.family.radix()));
    }
    accounts
}

/// One file for each chip: `rom.bin` becomes `rom.0.bin`, `rom.1.bin` and so on.
pub fn of_images(images: &[Image], format: &ImageFormat, options: &Options) -> Fallible<Vec<Artifact>, Place> {
    format.check_size(images)?;
    let is_numbered = images.len() > 1 || is_split(&options.rom);
    let mut artifacts = Vec::new();
    for (number, image) in images.iter().enumerate() {
        let destination = match &options.output {
            Some(path) if is_numbered => Destination::File(tagged(path, &number.to_string())),
            path => Destination::of(path.as_deref()),
        };
        let name = destination.path().and_then(Path::file_stem).unwrap_or_default().to_string_lossy().into_owned();
        let bytes = (format.write)(image, &Style { name, ..options.style.clone() })?;
        artifacts.push(Artifact { destination, bytes, is_text: format.is_text });
    }
    Ok(artifacts)
}

/// `rom.bin` with the tag `data` is `rom.data.bin`.
pub fn tagged(path: &Path, tag: &str) -> PathBuf {
    match path.extension() {
        Some(extension) => path.with_extension(tag).with_added_extension(extension),
        None => path.with_added_extension(tag),
    }
}
