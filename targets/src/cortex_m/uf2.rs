//! The format of the Raspberry Pi chips' boot loader.

use wes_core::{Fallible, Place, error};
use wes_driver::{Arch, Flag, FlagGroup, Format, Options, Writer, choose, parse_number};
use wes_link::image::{Image, uf2};
use wes_link::linker::Program;

use super::Arm;

/// The options of the format `uf2`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uf2 {
    /// The number of the chip. By default, that of the Raspberry Pi chip with the program's core.
    pub family: Option<u32>,
}

pub(super) const FORMAT: Format = Format {
    family: Some(super::CPU),
    flags: &[FlagGroup { heading: super::ld::HEADING, flags: FLAGS, check }],
    ..Format::new("uf2", "for the USB boot loader of the RP2040, the RP2350 and others", Writer::Program(write))
};

const FLAGS: &[Flag] = &[Flag::text(
    "--uf2-family",
    "FAMILY",
    "rp2040, rp2350-arm-s, rp2350-arm-ns, absolute, data, or a number [default: by the core]",
    set_family,
)];

fn set_family(options: &mut Options, text: &str) -> Fallible<(), Place> {
    let family = if text.starts_with(char::is_alphabetic) {
        choose("family", text, uf2::FAMILIES)?
    } else {
        let number = parse_number(text, 10).map_err(|why| error(None, format!("--uf2-family: {why}")))?;
        u32::try_from(number).map_err(|_| error(None, format!("--uf2-family: {text} is out of range")))?
    };
    options.settings.set(Uf2 { family: Some(family) });
    Ok(())
}

fn check(options: &Options, _: &Arch) -> Fallible<(), Place> {
    if options.settings.get::<Uf2>().family.is_some() && options.format.as_deref() != Some("uf2") {
        return Err(error(None, "--uf2-family is for the uf2 format").help("add `-f uf2`"));
    }
    Ok(())
}

fn write(program: &mut Program, options: &Options) -> Fallible<Vec<u8>, Place> {
    // Sources may name a smaller core than the one that they are to run on, so the option comes first.
    let is_for_m33 = options.settings.get::<Arm>().cpu.as_ref().is_some_and(|core| core.starts_with("cortex-m33"));
    let by_core = if is_for_m33 { Some(uf2::RP2350) } else { wes_link_arm::pico_family(program) };
    let family = options.settings.get::<Uf2>().family.or(by_core).ok_or_else(|| {
        error(None, "a uf2 file names its chip, and the core does not tell which this is")
            .help("give --uf2-family, or `--mcpu cortex-m0plus` for the RP2040 or `--mcpu cortex-m33` for the RP2350")
    })?;
    uf2::write(&Image::of(program, 0), family)
}
