//! Linking for Cortex-M: what is Arm's own in a link by GNU scripts.

mod attributes;
mod branches;
mod input;
mod offsets;
mod pointers;
mod unwinding;
mod vectors;

use std::path::PathBuf;

use wes_core::{Cpu, Evaluator, Expr, Fallible, Fixup, Place, SectionKind, Symbol, Term, error};
use wes_link::elf::{Reference, executable};
use wes_link::gnu::{Gnu, Script, Settings, Target};
use wes_link::image::{Image, uf2};
use wes_link::linker::{self, Definer, GlobalId, Input, ObjectId, Program, SectionRef};

use self::attributes::Needs;
use self::branches::Veneers;
pub use self::input::{read, recognizes};
use self::pointers::OffsetTable;
use super::object::Eabi;
use crate::Options;
use crate::family::{Context, Link, ProgramFormat};

/// The options that come from GNU ld.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ld {
    /// Linker scripts, which are read as one.
    pub scripts: Vec<PathBuf>,
    /// Drop the sections that nothing uses.
    pub gc_sections: bool,
    /// The symbol at which execution starts.
    pub entry: Option<String>,
    /// Names that libraries must supply, and that are in use.
    pub undefined: Vec<String>,
    /// A reference to one of these means `__wrap_NAME`, and `__real_NAME` means the name itself.
    pub wrapped: Vec<String>,
    /// For the uf2 format. By default that of the Raspberry Pi chip with the program's core.
    pub uf2_family: Option<u32>,
}

pub const FORMATS: &[ProgramFormat] = &[
    ProgramFormat {
        name: "elf",
        description: "an ELF executable, for debuggers and QEMU",
        is_text: false,
        default_output: Some("a.out"),
        write: |program, _| {
            let flags = Needs::of(program).header_flags();
            executable::write(program, &Eabi, flags)
        },
    },
    ProgramFormat {
        name: "uf2",
        description: "for the USB boot loader of the RP2040, the RP2350 and others",
        is_text: false,
        default_output: None,
        write: write_uf2,
    },
];

fn write_uf2(program: &mut Program, options: &Options) -> Fallible<Vec<u8>, Place> {
    // Sources may name a smaller core than the one that they are to run on.
    let chosen = options.arm.cpu.as_ref().filter(|core| core.starts_with("cortex-m33")).map(|_| uf2::RP2350);
    let family = options.ld.uf2_family.or(chosen).or_else(|| Needs::of(program).pico()).ok_or_else(|| {
        error(None, "a uf2 file names its chip, and the core does not tell which this is")
            .help("give --uf2-family, or `--mcpu cortex-m0plus` for the RP2040 or `--mcpu cortex-m33` for the RP2350")
    })?;
    uf2::write(&Image::of(program, 0), family)
}

pub fn link(cpu: Cpu, inputs: Vec<Input>, Context { options, files }: Context) -> Fallible<Link, Place> {
    let ld = &options.ld;
    let script = Script::read(&ld.scripts, &options.library_paths, files)?;
    let named = script.input_files(files)?.iter().map(|file| read(file, &cpu)).collect::<Fallible<Vec<_>, _>>()?;
    let mut grouped = Vec::new();
    for input in inputs.into_iter().chain(named) {
        match (input, grouped.last_mut()) {
            (Input::Library(library), Some(Input::Group(neighbours))) => neighbours.push(library),
            (Input::Library(library), _) => grouped.push(Input::Group(vec![library])),
            (input, _) => grouped.push(input),
        }
    }
    let settings = Settings {
        origin: options.origin.unwrap_or(0),
        fallbacks: &options.defines,
        entry: ld.entry.as_deref(),
        undefined: &ld.undefined,
        wrapped: &ld.wrapped,
        collects_garbage: ld.gc_sections,
        keeps_debug_sections: options.format.as_deref() == Some("elf"),
    };
    let mut target = CortexM {
        has_script: !ld.scripts.is_empty(),
        is_for_debugger: settings.keeps_debug_sections,
        ..CortexM::default()
    };
    let program = linker::link(cpu, grouped, &mut Gnu::new(script, settings, &mut target));
    Ok(Link { program, binary: None, extras: Vec::new() })
}

#[derive(Default)]
struct CortexM {
    has_script: bool,
    /// The output is an ELF file.
    is_for_debugger: bool,
    offsets: Option<OffsetTable>,
    veneers: Veneers,
    is_adjusted: bool,
}

impl Target for CortexM {
    fn begin(&mut self, program: &mut Program, own: ObjectId) {
        program.advice = advice;
        let needs = Needs::of(program);
        needs.check(program);
        let gateways = refuse_secure_gateways(program);
        program.diagnostics.check(gateways);
        self.veneers = Veneers::new(own, &needs);
        self.offsets = OffsetTable::new(program, own);
    }

    fn is_vital(&self, program: &Program, section: SectionRef) -> bool {
        vectors::is_named_table(program, section)
    }

    fn has_code(&self, program: &Program, section: SectionRef) -> bool {
        vectors::marks(program, section).any(|(_, is_code)| is_code)
    }

    fn adjust(&mut self, program: &mut Program, insertions: &mut Vec<(SectionRef, SectionRef)>) -> bool {
        if !std::mem::replace(&mut self.is_adjusted, true) {
            let has_grown = self.offsets.as_mut().is_some_and(|table| table.allocate(program));
            if unwinding::cover(program) | has_grown | attributes::keep_one(program) {
                return true;
            }
        }
        self.veneers.extend(program, insertions)
    }

    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>) {
        self.veneers.finish(program);
        pointers::finish(program, self.offsets.as_ref());
        let reset = vectors::check(program, self.has_script).filter(|_| self.has_script || self.is_for_debugger);
        let named = entry.and_then(|global| match program.globals[global].definer {
            Definer::Object(object, symbol) => pointers::pointer(program, object, Expr::symbol(symbol)),
            _ => None,
        });
        program.entry = named.or(reset);
    }
}

/// The compiler gives an entry function of TrustZone a second name, and leaves its `sg` to the linker.
fn refuse_secure_gateways(program: &Program) -> Fallible<(), Place> {
    let place = |global: &linker::Global| match global.definer {
        Definer::Object(object, symbol) => Some((object, program.objects[object].object.symbols[symbol].definition)),
        _ => None,
    };
    let lacks_gateway = |special: &linker::Global| {
        let plain =
            &program.globals[program.find_global(program.names.bytes(special.name).strip_prefix(b"__acle_se_")?)?];
        (place(plain)? == place(special)?).then(|| program.names.show(plain.name))
    };
    program.globals.iter().find_map(lacks_gateway).map_or(Ok(()), |name| {
        Err(error(None, format!("wes does not support secure gateway veneers, and `{name}` needs one"))
            .help(format!("write the gateway as `{name}: sg; b.w __acle_se_{name}`, or link with GNU ld")))
    })
}

fn advice(name: &[u8]) -> Option<&'static str> {
    const SYSTEM: &str =
        "_sbrk _write _read _close _lseek _fstat _isatty _kill _getpid _exit _open _gettimeofday _times";
    if SYSTEM.split(' ').any(|call| call.as_bytes() == name) {
        Some("newlib leaves this system call to the program: define it, or add libnosys.a or librdimon.a")
    } else if name.starts_with(b"__aeabi_mem") {
        Some("the C library has it: add libc.a")
    } else if name.starts_with(b"__aeabi_") && name != b"__aeabi_read_tp" || name.starts_with(b"__gnu_thumb1_") {
        Some("the compiler's library has it: add the file that `arm-none-eabi-gcc FLAGS -print-libgcc-file-name` names")
    } else {
        None
    }
}

/// The sections that are part of the image.
fn loaded_sections(program: &Program) -> Vec<SectionRef> {
    let loaded = program.outputs.iter().filter(|output| output.kind == SectionKind::Contents);
    loaded.flat_map(|output| output.inputs.iter().copied()).collect()
}

/// A relocation as one target plus a number.
fn reference(program: &Program, object: ObjectId, fixup: &Fixup) -> Option<Reference> {
    Reference::of(fixup.expr, &program.objects[object].object, &mut Evaluator::default())
}

/// The definition of a target, if it is a symbol that has one.
fn definition(program: &Program, object: ObjectId, target: Term) -> Option<(ObjectId, &Symbol)> {
    let Term::Symbol(symbol) = target else { return None };
    let (definer, symbol) = program.definition(object, symbol)?;
    Some((definer, &program.objects[definer].object.symbols[symbol]))
}

/// A target in the terms of the object that defines it, so that every object's is the same.
fn identity(program: &Program, object: ObjectId, target: Term) -> (ObjectId, Term) {
    let defined = if let Term::Symbol(symbol) = target { program.definition(object, symbol) } else { None };
    defined.map_or((object, target), |(definer, symbol)| (definer, Term::Symbol(symbol)))
}

/// Whether a target is a weak reference to nothing.
fn is_absent(program: &Program, object: ObjectId, target: Term) -> bool {
    let Term::Symbol(symbol) = target else { return false };
    let global = program.objects[object].globals[symbol].map(|global| &program.globals[global]);
    global.is_some_and(|global| global.definer == Definer::Nothing && !global.is_required)
}
