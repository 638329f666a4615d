//! The PDP-11, with the formats of Unix v7 and simh.

use wes_core::{Cpu, Decoder, Encoder, Fallible, Object, Place, Report, SourceFile, Syntax, error};
use wes_link::aout::{self, Archive, Ld, Magic, Strip, simh};
use wes_link::linker::{self, Input};

use crate::Options;
use crate::family::{Context, CpuEntry, Family, Link, ProgramFormat};

/// The options of Unix v7's `as` and `ld`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct V7 {
    /// Define the names of the system calls.
    pub system_calls: bool,
    /// Take every undefined name as external.
    pub undefined_is_external: bool,
    /// Know only the names that the original knows.
    pub strict: bool,
    /// The kind of program that the `aout` format is.
    pub magic: Option<Magic>,
    pub strip: Option<Strip>,
}

pub fn syntax(options: &Options) -> Box<dyn Syntax> {
    let V7 { system_calls, undefined_is_external, strict, .. } = options.v7;
    let loads_at_relocation = !options.objects_only && !matches!(options.format.as_deref(), Some("407" | "aout"));
    Box::new(wes_syntax::v7::V7 { system_calls, undefined_is_external, strict, loads_at_relocation })
}

static FORMATS: [ProgramFormat; 4] = [
    ProgramFormat {
        name: "do",
        description: "PDP-11: deposit commands for simh's `do` (its default)",
        is_text: true,
        default_output: None,
        write: |program, _| Ok(simh::deposits(program)),
    },
    ProgramFormat {
        name: "load",
        description: "PDP-11: an absolute loader tape, for simh's `load`",
        is_text: false,
        default_output: Some("a.simh"),
        write: |program, _| Ok(simh::tape(program)),
    },
    ProgramFormat {
        name: "407",
        description: "PDP-11: a Unix v7 a.out without symbols",
        is_text: false,
        default_output: Some("a.out"),
        write: |program, _| aout::write_bare(program),
    },
    ProgramFormat {
        name: "aout",
        description: "PDP-11: a Unix v7 program as `ld` links it",
        is_text: false,
        default_output: Some("a.out"),
        write: |program, options| aout::write_program(program, options.v7.magic.unwrap_or_default(), options.v7.strip),
    },
];

fn check_options(options: &Options) -> Fallible<(), Place> {
    let format = options.format.as_deref();
    if (options.v7.magic.is_some() || options.v7.strip.is_some()) && (format != Some("aout") || options.objects_only) {
        return Err(error(None, "--magic and --strip apply only to a linked program").help("use `-f aout`, without -c"));
    }
    if options.objects_only && format.is_some_and(|format| format != "aout") {
        return Err(error(None, "a PDP-11 object is always an a.out").help("leave out -f, or -c"));
    }
    if let Some(origin) = options.origin.filter(|origin| origin % 2 != 0 || !(0..1 << 16).contains(origin)) {
        return Err(error(None, format!("--org {origin:o} is not an even address from 0 to 177776"))
            .help("a bare number is octal; write decimal as `512.` and hexadecimal as `0x200`"));
    }
    Ok(())
}

pub struct Pdp11;

impl Family for Pdp11 {
    fn cpus(&self) -> Vec<CpuEntry> {
        wes_isa_pdp11::CPUS.iter().map(CpuEntry::from).collect()
    }

    fn encoder(&self, _: &str, options: &Options) -> Fallible<Box<dyn Encoder>, Place> {
        check_options(options)?;
        Ok(Box::new(wes_isa_pdp11::Pdp11::default()))
    }

    fn decoder(&self, _: &str, _: &Options) -> Option<Box<dyn Decoder>> {
        Some(Box::new(wes_isa_pdp11::Pdp11Decoder))
    }

    fn syntaxes(&self, _: &str) -> &'static [&'static str] {
        &["v7"]
    }

    fn formats(&self) -> &'static [ProgramFormat] {
        &FORMATS
    }

    fn default_format(&self) -> &'static str {
        "do"
    }

    fn radix(&self) -> u32 {
        8
    }

    fn object_file(&self, object: &mut Object, _: &Options) -> Fallible<Vec<u8>, Place> {
        aout::write_object(object)
    }

    fn recognize(&self, bytes: &[u8]) -> Option<&'static str> {
        aout::recognize(bytes).then_some("pdp11")
    }

    fn read(&self, file: &SourceFile, cpu: &Cpu, _: Context) -> Fallible<Input, Place> {
        Ok(if Archive::recognize(&file.text) {
            Input::Library(Box::new(Archive::read(file, cpu)?))
        } else {
            Input::Object(Box::new(aout::read_object(&file.path, &file.text, cpu)?))
        })
    }

    fn link(&self, cpu: Cpu, inputs: Vec<Input>, Context { options, .. }: Context) -> Result<Link, Vec<Report>> {
        let mut placement = Ld { origin: options.origin.unwrap_or(0), magic: options.v7.magic.unwrap_or_default() };
        Ok(Link { program: linker::link(cpu, inputs, &mut placement), binary: None, extras: Vec::new() })
    }
}
