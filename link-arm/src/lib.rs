//! Linking for Cortex-M: what is Arm's own in a link by GNU scripts.

mod attributes;
mod branches;
mod input;
mod object;
mod offsets;
mod pointers;
mod unwinding;
mod vectors;
mod veneer_code;

use std::path::PathBuf;

use wes_core::{Cpu, Expr, Fallible, Files, Fixup, Place, SectionKind, Symbol, Term, error};
use wes_link::elf::{Reference, executable};
use wes_link::gnu::{Backend, Conventions, Gnu, Insertion, Script, Settings};
use wes_link::linker::{self, Definer, GlobalId, Input, ObjectId, Program, SectionRef};

use self::attributes::Attributes;
use self::branches::Veneers;
pub use self::input::{read, recognizes};
pub use self::object::Eabi;
use self::pointers::OffsetTable;
use self::vectors::TableExtent;

/// Writes a linked program as an ELF executable.
pub fn write_executable(program: &mut Program) -> Fallible<Vec<u8>, Place> {
    let flags = Attributes::of(program).header_flags();
    executable::write(program, &Eabi, flags)
}

/// The uf2 family of the Raspberry Pi chip whose core the program's objects name, if there is one.
pub fn pico_family(program: &Program) -> Option<u32> {
    Attributes::of(program).pico()
}

/// Links by scripts, which are read as one. With none, sections follow one another.
pub fn link(
    cpu: Cpu,
    inputs: Vec<Input>,
    scripts: &[PathBuf],
    library_paths: &[PathBuf],
    settings: Settings,
    files: &dyn Files,
) -> Fallible<Program, Place> {
    let mut backend = CortexM {
        has_script: !scripts.is_empty(),
        is_for_debugger: settings.keeps_debug_sections,
        ..CortexM::default()
    };
    let script = Script::read(scripts, library_paths, files, &backend)?;
    let named = script.input_files(files)?.iter().map(|file| read(file, &cpu)).collect::<Fallible<Vec<_>, _>>()?;
    // Libraries that follow one another are searched together, so their order does not matter.
    let mut grouped = Vec::new();
    for input in inputs.into_iter().chain(named) {
        match (input, grouped.last_mut()) {
            (Input::Library(library), Some(Input::Group(neighbours))) => neighbours.push(library),
            (Input::Library(library), _) => grouped.push(Input::Group(vec![library])),
            (input, _) => grouped.push(input),
        }
    }

    Ok(linker::link(cpu, grouped, &mut Gnu::new(script, settings, &mut backend)))
}

#[derive(Default)]
struct CortexM {
    has_script: bool,
    /// The output is an ELF file.
    is_for_debugger: bool,
    offsets: Option<OffsetTable>,
    veneers: Veneers,
    /// The tables whose sizes do not depend on addresses have been sized.
    has_sized_tables: bool,
}

impl Backend for CortexM {
    fn conventions(&self) -> Conventions {
        Conventions {
            architecture: "arm",
            format: "elf32-littlearm",
            unwind_index: Some(".ARM.exidx"),
            attributes: Some(attributes::SECTION_NAME),
            stub_sections: &[".glue_7", ".glue_7t", ".vfp11_veneer", ".v4_bx"],
        }
    }

    fn begin(&mut self, program: &mut Program, linker_object: ObjectId) {
        program.advice = advice;
        let attributes = Attributes::of(program);
        attributes.check(program);
        let gateways = refuse_secure_gateways(program);
        program.diagnostics.check(gateways);
        self.veneers = Veneers::new(linker_object, &attributes);
        self.offsets = OffsetTable::new(program, linker_object);
    }

    fn is_vital(&self, program: &Program, section: SectionRef) -> bool {
        vectors::is_named_table(program, section)
    }

    fn has_code(&self, program: &Program, section: SectionRef) -> bool {
        vectors::marks(program, section).any(|mark| mark.is_code)
    }

    fn adjust(&mut self, program: &mut Program, insertions: &mut Vec<Insertion>) -> bool {
        if !self.has_sized_tables {
            self.has_sized_tables = true;
            let has_offsets = self.offsets.as_mut().is_some_and(|table| table.allocate(program));
            let has_unwind_index = unwinding::cover(program);
            let has_dropped_attributes = attributes::keep_one(program);
            if has_offsets || has_unwind_index || has_dropped_attributes {
                return true;
            }
        }
        self.veneers.extend(program, insertions)
    }

    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>) {
        self.veneers.finish(program);
        pointers::finish(program, self.offsets.as_ref());
        let extent = if self.has_script { TableExtent::Known } else { TableExtent::Guessed };
        let reset = vectors::check(program, extent);
        let named = entry.and_then(|global| match program.globals[global].definer {
            Definer::Object(object, symbol) => pointers::pointer(program, object, Expr::symbol(symbol)),
            _ => None,
        });
        program.entry = if self.has_script || self.is_for_debugger { named.or(reset) } else { named };
    }
}

/// The compiler gives an entry function of TrustZone a second name, and leaves its `sg` to the linker.
fn refuse_secure_gateways(program: &Program) -> Fallible<(), Place> {
    let place = |global: &linker::Global| match global.definer {
        Definer::Object(object, symbol) => Some((object, program.objects[object].object.symbols[symbol].definition)),
        _ => None,
    };
    for special in program.globals.iter() {
        if let Some(name) = program.names.bytes(special.name).strip_prefix(b"__acle_se_")
            && let Some(plain) = program.find_global(name)
            && place(special).is_some()
            && place(special) == place(&program.globals[plain])
        {
            let name = program.names.show(program.globals[plain].name);
            return Err(error(None, format!("wes does not support secure gateway veneers, and `{name}` needs one"))
                .help(format!("write the gateway as `{name}: sg; b.w __acle_se_{name}`, or link with GNU ld")));
        }
    }
    Ok(())
}

/// How to get a definition of a well-known name.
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
    program.reference(object, fixup.expr)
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
