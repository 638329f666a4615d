//! For programs that generate code: from text to bytes that are ready to run at an address.

use std::collections::BTreeMap;

use wes_core::{Expr, MemoryFiles, Report, ScopeId, SectionKind, SourceFile};
use wes_link::image::Image;
use wes_link::linker::Program;

use crate::family::{Context, Family};
use crate::pipeline::{Loaded, Plan, has_errors};
use crate::{Failure, Options, outputs};

/// What [`assemble_at`] makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    /// Where the first byte belongs. It is the address that was asked for, unless the source chose another.
    pub address: i64,
    /// Code and data, followed by zeros for the variables that come after them.
    pub bytes: Vec<u8>,
    /// The labels, as pointers: that of a Thumb function is odd.
    pub labels: BTreeMap<String, i64>,
    pub warnings: Vec<Report>,
}

/// Assembles and links one source for `address`, with no files. `symbols` are the host's: addresses or any constants.
///
/// A Thumb function may be given with its Thumb bit or without, and a call that cannot reach it gets a veneer.
///
/// ```
/// let source = "
///     .syntax unified
///     .thumb_func
/// twice:
///     push {r4, lr}
///     bl report
///     bl report
///     pop {r4, pc}
/// ";
/// let mut options = wes::Options { arch: Some("thumb2".into()), ..Default::default() };
/// options.arm.cpu = Some("cortex-m33".into());
/// let code = wes::assemble_at(source, 0x2000_1000, &[("report", 0x1000_0231)], &options)?;
///
/// assert_eq!(code.labels["twice"], 0x2000_1001);
/// // Flash is out of range from RAM, so both calls go through `ldr.w pc, [pc]`.
/// assert_eq!(code.bytes[16..], [0xdf, 0xf8, 0x00, 0xf0, 0x31, 0x02, 0x00, 0x10]);
/// # Ok::<(), wes::Failure>(())
/// ```
pub fn assemble_at(
    source: impl Into<Vec<u8>>,
    address: i64,
    symbols: &[(&str, i64)],
    options: &Options,
) -> Result<Code, Failure> {
    let mut options = Options { origin: Some(address), format: Some("binary".into()), ..options.clone() };
    options.defines.extend(symbols.iter().map(|&(name, value)| (name.to_owned(), value)));
    let (sources, files) =
        ([SourceFile { path: "<source>".into(), text: source.into().into() }], MemoryFiles::default());
    let plan = Plan::new(&sources, Context { options: &options, files: &files })?;
    outputs::check_options(plan.arch.family, &options, 1).map_err(Failure::options)?;
    let Loaded { inputs, mut reports, .. } = plan.load(false)?;
    if has_errors(&reports) {
        return Err(Failure::Input(reports));
    }
    let (program, _, more) = plan.link(inputs, false);
    reports.extend(more);
    let Some(mut program) = program.filter(|_| !has_errors(&reports)) else { return Err(Failure::Input(reports)) };

    let mut image = Image::of(&program, options.rom.fill.unwrap_or(0));
    image.start = if image.blocks.is_empty() { address } else { image.start };
    let variables = program.extents(SectionKind::Reserved).into_iter().filter(|extent| extent.start < extent.end);
    image.end = variables.fold(image.end.max(image.start), |end, extent| {
        let align = program.section(extent.section).header.align.into();
        if (end..end.saturating_add(align)).contains(&extent.start) { extent.end } else { end }
    });
    image.require_flat().map_err(Failure::input)?;
    Ok(Code {
        address: image.start,
        bytes: image.flat(),
        labels: labels(&mut program, plan.arch.family),
        warnings: reports,
    })
}

fn labels(program: &mut Program, family: &dyn Family) -> BTreeMap<String, i64> {
    let mut labels = BTreeMap::new();
    for id in program.objects.ids() {
        for symbol in program.objects[id].globals.ids() {
            let address = program.evaluate(id, Expr::symbol(symbol));
            let (object, own) = (&program.objects[id].object, &program.objects[id].object.symbols[symbol]);
            let is_label = own.section.is_some() && own.scope == ScopeId::GLOBAL && object.symbols.is_current(symbol);
            if let Some(address) = address.ok().filter(|_| is_label && own.span != wes_core::Span::NONE) {
                labels
                    .insert(String::from_utf8_lossy(object.names.bytes(own.name)).into(), family.pointer(own, address));
            }
        }
    }
    labels
}
