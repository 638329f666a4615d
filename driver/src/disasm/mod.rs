//! The disassembler: from an image to source that assembles back to the same bytes.
//!
//! That promise is kept by trying it. The text is assembled, and each instruction that comes out differently, because
//! the assembler prefers another encoding or refuses it, is shown as data instead. A decoder that encodes each
//! instruction again by itself spares that trial.

mod items;
mod spelling;
mod text;

use std::collections::BTreeSet;

use wes_core::{Cpu, Files, Report, SourceFile, error, limits};
use wes_link::image::Image;
use wes_link::image::read::{self, Contents};
use wes_link::linker::Program;

use self::items::Items;
use self::text::{Rendered, render};
use crate::family::Context;
use crate::target::{self, Target};
use crate::trial::{Linking, Trial};
use crate::{Failure, Options};

/// After this many attempts, everything from the first remaining difference on becomes data.
const ATTEMPTS: usize = 100;

/// Disassembles a binary, Intel HEX, a.out or ELF file. `options` give the CPU, the syntax and a binary's origin.
///
/// ```
/// let file = wes::SourceFile { path: "rom.bin".into(), text: vec![0xa9, 0x01, 0x60].into() };
/// let source = wes::disassemble(&file, &wes::Options::default(), &wes::Disk)?;
/// assert!(source.contains("lda 0x01"));
/// # Ok::<(), wes::Failure>(())
/// ```
pub fn disassemble(file: &SourceFile, options: &Options, files: &dyn Files) -> Result<String, Failure> {
    let (context, unnamed) =
        (Context { options, files }, SourceFile { path: "<disassembly>".into(), text: Default::default() });
    let Target { arch, syntax } = Target::of(&unnamed, target::recognize(file), context)?;
    let (encoder, refuse) = (arch.encoder(options)?, |message: String| Failure::options(error(None, message)));
    let cpu = encoder.cpu();
    let spelling = spelling::of(syntax.name)
        .ok_or_else(|| refuse(format!("wes does not disassemble to the {} syntax", syntax.name)))?;
    let mut decoder = arch.decoder(options).ok_or_else(|| refuse(format!("wes cannot disassemble {}", cpu.name)))?;
    let (image, contents) = load(file, options.origin, &cpu, arch.family.radix() == 8).map_err(Failure::input)?;

    decoder.begin(image.start);
    let mut items = Items::decode(&image, &contents.data, decoder.as_mut(), spelling);
    items.name_labels(&contents.symbols, &cpu, |name| encoder.lookup(&name.to_ascii_lowercase()).is_none());
    let arch_name = options.arch.clone().unwrap_or_else(|| cpu.name.to_string());
    let heading = text::Heading { arch: &arch_name, preamble: &decoder.preamble() };
    let origin = (spelling.origin.is_none() || spelling.needs_origin_option).then_some(image.start);
    let options =
        Options { arch: Some(arch_name.clone()), syntax: Some(syntax.name.into()), origin, ..options.clone() };
    // A name from the file might still be misread.
    if decoder.is_exact() && contents.symbols.is_empty() {
        return Ok(render(&items, &image, &cpu, spelling, &heading, false).into_string());
    }
    for attempt in 0..ATTEMPTS + 3 {
        let rendered = render(&items, &image, &cpu, spelling, &heading, true);
        let source = SourceFile { text: rendered.text.clone(), ..unnamed.clone() };
        let context = Context { options: &options, files };
        let Trial { result, reports, .. } = Trial::run(&[source], context, Linking::Always, attempt > 0)?;
        let Some(program) = result.into_program() else { return Err(Failure::Input(reports)) };
        let has_errors = reports.iter().any(Report::is_error);
        if !has_errors && begins_with(&Image::of(&program, 0), &image) {
            return Ok(rendered.into_string());
        }
        let wrong = differences(&program, &reports, &rendered, &items, &image);
        let has_changed = match wrong.first() {
            _ if attempt == 0 => true,
            Some(&first) if attempt >= ATTEMPTS => items.demote(first..items.list.len()),
            _ => items.demote(wrong),
        };
        if !has_changed && !items.forget_names() {
            let stuck = error(None, format!("{} cannot be written in the {} syntax", file.path.display(), syntax.name));
            return Err(Failure::input(
                reports.iter().take(1).fold(stuck, |stuck, report| stuck.help(&report.message)),
            ));
        }
    }
    Err(Failure::input(error(None, "the disassembly does not settle")))
}

/// The file's image, and what else it says. `may_be_aout`: a.out has too short a mark to look for on other CPUs.
fn load(
    file: &SourceFile,
    origin: Option<i64>,
    cpu: &Cpu,
    may_be_aout: bool,
) -> Result<(Image, Contents), Box<Report>> {
    let addressed =
        read::intel_hex(file)?.or(read::elf(file)?).or_else(|| read::aout(&file.text).filter(|_| may_be_aout));
    let (name, unit) = (file.path.display(), i64::from(cpu.unit_bytes()));
    if addressed.is_some() && origin.is_some() {
        return Err(error(None, format!("{name} has addresses of its own")).help("leave out --org"));
    }
    let mut contents = addressed.unwrap_or_else(|| Contents {
        blocks: vec![(origin.unwrap_or(0) * unit, file.text.to_vec())],
        ..Contents::default()
    });
    contents.blocks.retain(|(_, bytes)| !bytes.is_empty());
    contents.blocks.sort_by_key(|(address, _)| *address);
    let start = contents.blocks.first().map_or(0, |(address, _)| address / unit);
    let mut image =
        Image { unit_bits: cpu.unit_bits, byte_order: cpu.byte_order, ..Image::from_bytes(start, Vec::new()) };
    for (address, bytes) in contents.blocks.drain(..) {
        if address % unit != 0 || bytes.len() as i64 % unit != 0 {
            return Err(error(None, format!("{name} does not hold whole words of {unit} bytes")).help("check -a"));
        }
        if address / unit < image.end {
            return Err(error(None, format!("{name} gives address {address:#x} twice")));
        }
        image.push(address / unit, &bytes);
    }
    if image.end > cpu.memory_size() || image.flat_size() > limits::IMAGE_BYTES {
        let message = format!(
            "{name} runs from {:#x} to {:#x}, which does not fit this CPU's memory or one image",
            image.start,
            image.end - 1
        );
        return Err(error(None, message).help("check -a and --org, or take the file one bank at a time"));
    }
    Ok((image, contents))
}

/// Some assemblers round a program's size up, so more may follow.
fn begins_with(made: &Image, wanted: &Image) -> bool {
    wanted.blocks.is_empty()
        || made.start == wanted.start
            && made.flat_size() <= limits::IMAGE_BYTES
            && made.flat().starts_with(&wanted.flat())
}

/// The items whose lines did not give their bytes.
fn differences(
    program: &Program,
    reports: &[Report],
    rendered: &Rendered,
    items: &Items,
    image: &Image,
) -> BTreeSet<usize> {
    let item_on = |line: u32| {
        rendered
            .instructions
            .binary_search_by_key(&line, |(line, _)| *line)
            .ok()
            .map(|index| rendered.instructions[index].1)
    };
    let errors = reports.iter().filter(|report| report.is_error());
    let refused: BTreeSet<usize> = errors.clone().filter_map(|report| item_on(report.place.as_ref()?.line)).collect();
    let (mut resized, mut changed) = (BTreeSet::new(), BTreeSet::new());
    for object in program.objects.iter().map(|linked| &linked.object) {
        for line in &object.lines {
            let Some(index) = object.sources.line(line.span.start).and_then(|(_, line)| item_on(line)) else {
                continue;
            };
            let (wanted, made) = (
                items.list[index].bytes(image),
                object.sections[line.section].bytes.get(line.bytes.start as usize..line.bytes.end as usize),
            );
            // Reading that stopped early leaves the sizes unsettled.
            if line.bytes.len() != wanted.len()
                && (line.bytes.is_empty() || errors.clone().nth(limits::MESSAGES - 1).is_none())
            {
                resized.insert(index);
            } else if made.is_some_and(|made| made != wanted) {
                changed.insert(index);
            }
        }
    }
    // A wrong size moves all that follows, and an error leaves other values unpatched, so those are put right first.
    [resized, refused, changed].into_iter().find(|wrong| !wrong.is_empty()).unwrap_or_default()
}
