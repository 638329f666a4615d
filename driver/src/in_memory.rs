//! For programs that generate code: from text in memory to bytes.

use std::collections::BTreeMap;

use wes_core::{Expr, MemoryFiles, Report, ScopeId, SectionKind, SourceFile, Span};
use wes_link::image::Image;
use wes_link::linker::Program;

use crate::failure::has_errors;
use crate::pipeline::{Lines, Loaded};
use crate::plan::Plan;
use crate::{Context, Failure, Family, Options, Registry, outputs};

/// What [`Registry::assemble_at`] makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// Where the first byte belongs. It is the address that was asked for, unless the source chose another.
    pub address: i64,
    /// Code and data, followed by zeros for the variables that come after them.
    pub bytes: Vec<u8>,
    /// The labels, as [pointers](Family::pointer).
    pub labels: BTreeMap<String, i64>,
    /// The messages, none of which is an error.
    pub warnings: Vec<Report>,
}

fn source_file(text: impl Into<Vec<u8>>) -> SourceFile {
    SourceFile { path: "<source>".into(), text: text.into().into() }
}

impl Registry {
    /// Assembles one source that includes no files, and returns the output in the format that `options` name.
    pub fn assemble(&self, source: impl Into<Vec<u8>>, options: &Options) -> Result<Vec<u8>, Failure> {
        let built = self.build(&[source_file(source)], options, &MemoryFiles::default())?;
        Ok(built.artifacts.into_iter().next().map(|artifact| artifact.bytes).unwrap_or_default())
    }

    /// Assembles and links one source for `address`, with no files. `symbols` are the host's: addresses or constants.
    pub fn assemble_at(
        &self,
        source: impl Into<Vec<u8>>,
        address: i64,
        symbols: &[(&str, i64)],
        options: &Options,
    ) -> Result<Code, Failure> {
        let mut options = Options { origin: Some(address), format: Some("binary".into()), ..options.clone() };
        options.defines.extend(symbols.iter().map(|&(name, value)| (name.to_owned(), value)));
        let sources = [source_file(source)];
        let files = MemoryFiles::default();
        let plan = Plan::new(&sources, Context { registry: self, options: &options, files: &files })?;
        outputs::check_options(&plan).map_err(Failure::Options)?;
        let Loaded { inputs, mut reports, .. } = plan.load(Lines::Skipped)?;
        if has_errors(&reports) {
            return Err(Failure::Input(reports));
        }
        let linked = plan.link(inputs, &reports);
        reports.extend(linked.reports);
        match linked.program {
            Some(mut program) if !has_errors(&reports) => {
                let image = image_with_variables(&program, address, options.rom.fill.unwrap_or(0));
                image.require_flat().map_err(Failure::input)?;
                let labels = labels(&mut program, plan.arch.family.as_ref());
                Ok(Code { address: image.start, bytes: image.flat(), labels, warnings: reports })
            }
            _ => Err(Failure::Input(reports)),
        }
    }
}

/// The program's image, lengthened over the variables that directly follow it.
fn image_with_variables(program: &Program, address: i64, fill: u8) -> Image {
    let mut image = Image::of(program, fill);
    if image.blocks.is_empty() {
        image.start = address;
    }
    image.end = image.end.max(image.start);
    for extent in program.extents(SectionKind::Reserved) {
        let align = program.section(extent.section).header.align.into();
        let follows_directly = (image.end..image.end.saturating_add(align)).contains(&extent.start);
        if follows_directly && extent.start < extent.end {
            image.end = extent.end;
        }
    }
    image
}

fn labels(program: &mut Program, family: &dyn Family) -> BTreeMap<String, i64> {
    let mut labels = BTreeMap::new();
    for object_id in program.objects.ids() {
        for id in program.objects[object_id].globals.ids() {
            let Ok(address) = program.evaluate(object_id, Expr::symbol(id)) else { continue };
            let object = &program.objects[object_id].object;
            let symbol = &object.symbols[id];
            let is_label = symbol.section.is_some() && symbol.scope == ScopeId::GLOBAL && object.symbols.is_current(id);
            let is_in_source = symbol.span != Span::NONE;
            if is_label && is_in_source {
                let name = String::from_utf8_lossy(object.names.bytes(symbol.name));
                labels.insert(name.into(), family.pointer(symbol, address));
            }
        }
    }
    labels
}
