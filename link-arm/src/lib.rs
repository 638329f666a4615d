//! Linking for Cortex-M: what is Arm's own in a link by GNU scripts.

mod attributes;
mod branches;
mod gateways;
mod input;
mod object;
mod offset_table;
mod offsets;
mod pointers;
mod settings;
mod unwinding;
mod vectors;
mod veneer_code;
mod veneers;

use wes_core::{Cpu, Definition, Expr, Fallible, Files, Fixup, Place, SectionKind, Span, Symbol, SymbolId, Term};
use wes_elf::{SHF_EXECINSTR, STT_NOTYPE};
use wes_link::elf::Reference;
use wes_link::elf::executable::{self, KeptSymbols};
use wes_link::gnu::{self, Argument, Backend, Conventions, Gnu, Goal, Insertion, Rules, SectionNumbers};
use wes_link::linker::{Definer, GlobalId, Input, ObjectId, Program, SectionRef};

use self::attributes::Attributes;
use self::branches::Branch;
use self::gateways::{Earlier, Gateways};
pub use self::gateways::{Imports, import_library};
pub use self::input::{read, recognizes};
pub use self::object::Eabi;
use self::offset_table::OffsetTable;
pub use self::settings::{Mismatch, Settings, Target2};
use self::vectors::TableExtent;
use self::veneers::Veneers;

const CONVENTIONS: Conventions = Conventions {
    architecture: "arm",
    format: "elf32-littlearm",
    unwind_index: Some(".ARM.exidx"),
    attributes: Some(attributes::SECTION_NAME),
    stub_sections: &[".glue_7", ".glue_7t", ".vfp11_veneer", ".v4_bx"],
    section_flags: &[("SHF_ARM_PURECODE", object::SHF_ARM_PURECODE)],
    page_size: 0x1000,
    program_script: include_str!("../scripts/program.ld"),
    object_script: include_str!("../scripts/object.ld"),
    is_vital: vectors::is_named_table,
    read_object: input::object,
    read_symbols: input::symbols,
};

/// The script of a link that follows GNU ld's rules and names none.
pub const DEFAULT_SCRIPT: &str = CONVENTIONS.program_script;

/// Writes a linked program as an ELF executable.
pub fn write_executable(program: &mut Program, symbols: KeptSymbols) -> Fallible<Vec<u8>, Place> {
    let flags = Attributes::of(program).header_flags();
    executable::write(program, &Eabi, flags, symbols)
}

/// The uf2 family of the Raspberry Pi chip whose core the program's objects name, if there is one.
pub fn pico_family(program: &Program) -> Option<u32> {
    Attributes::of(program).pico()
}

/// Links `inputs` and the files that the settings name. The second result gives accounts of the link.
pub fn link<'a>(
    cpu: Cpu,
    inputs: Vec<Input>,
    general: &'a gnu::Settings,
    settings: &'a Settings,
    files: &dyn Files,
) -> Fallible<(Program, Gnu<'a>), Place> {
    let is_script = |argument: &Argument| matches!(argument, Argument::Script(_));
    let earlier = settings.earlier_gateways.as_ref().map(|path| Earlier::read(path, &cpu, files)).transpose()?;
    let backend = CortexM {
        settings,
        has_script: general.rules == Rules::Gnu || general.arguments.iter().any(is_script),
        is_for_debugger: !general.strips_debug_sections,
        linker_object: ObjectId::default(),
        is_mainline: false,
        offsets: None,
        irregular_branches: Vec::new(),
        veneers: Veneers::default(),
        gateways: Gateways::new(earlier),
        has_sized_tables: false,
    };
    gnu::link(cpu, inputs, general, Box::new(backend), files)
}

struct CortexM<'a> {
    settings: &'a Settings,
    has_script: bool,
    /// The output is an ELF file.
    is_for_debugger: bool,
    linker_object: ObjectId,
    is_mainline: bool,
    offsets: Option<OffsetTable>,
    /// In the latest layout.
    irregular_branches: Vec<Branch>,
    veneers: Veneers,
    gateways: Gateways,
    /// The tables whose sizes do not depend on addresses have been sized.
    has_sized_tables: bool,
}

impl Backend for CortexM<'_> {
    fn conventions(&self) -> Conventions {
        CONVENTIONS
    }

    fn begin(&mut self, program: &mut Program, linker_object: ObjectId, goal: Goal) {
        program.advice = advice;
        let attributes = Attributes::of(program);
        attributes.check(program, &self.settings.tolerated);
        attributes.merge(program, linker_object);
        let entries = self.gateways.find_entries(program, attributes.may_have_trustzone());
        program.diagnostics.check(entries);
        self.linker_object = linker_object;
        self.is_mainline = attributes.is_mainline();
        self.veneers = Veneers::new(linker_object, &attributes, self.settings);
        if goal == Goal::Program {
            self.offsets = OffsetTable::new(program, linker_object, self.settings);
        }
    }

    fn exported(&self) -> Vec<GlobalId> {
        self.gateways.exported()
    }

    fn has_code(&self, program: &Program, section: SectionRef) -> bool {
        vectors::marks(program, section).any(|mark| mark.is_code)
    }

    fn adjust(&mut self, program: &mut Program, numbers: &SectionNumbers, insertions: &mut Vec<Insertion>) -> bool {
        if !self.has_sized_tables {
            self.has_sized_tables = true;
            let has_offsets = self.offsets.as_mut().is_some_and(|table| table.allocate(program, self.settings));
            let has_unwind_index = unwinding::cover(program, self.settings);
            let has_gateways = self.gateways.allocate(program, self.linker_object, insertions);
            if has_offsets || has_unwind_index || has_gateways {
                return true;
            }
        }
        self.irregular_branches = branches::irregular(program);
        self.veneers.extend(program, &self.irregular_branches, numbers, insertions)
    }

    fn finish(&mut self, program: &mut Program, entry: Option<GlobalId>) {
        self.veneers.finish(program);
        branches::finish(program, &self.irregular_branches, self.is_mainline);
        let gateways = self.gateways.finish(program);
        program.diagnostics.check(gateways);
        pointers::finish(program, self.offsets.as_ref(), self.settings);
        if self.is_for_debugger {
            mark_data(program);
        }
        let extent = if self.has_script { TableExtent::Known } else { TableExtent::Guessed };
        let reset = vectors::check(program, extent);
        let named = entry.and_then(|global| match program.globals[global].definer {
            Definer::Object(object, symbol) => pointers::pointer(program, object, Expr::symbol(symbol)),
            _ => None,
        });
        program.entry = if self.has_script || self.is_for_debugger { named.or(reset) } else { named };
    }
}

/// Tells a disassembler where data follow code in an output section. A section of data alone may have no `$d`.
fn mark_data(program: &mut Program) {
    let mut starts = Vec::new();
    for output in program.outputs.iter().filter(|output| output.kind == SectionKind::Contents) {
        let mut follows_code = false;
        for &at in output.inputs.iter().filter(|&&at| program.section(at).size > 0) {
            let is_code = program.has_flag(at, SHF_EXECINSTR);
            if follows_code && !is_code {
                starts.push(at);
            }
            follows_code = is_code;
        }
    }
    for at in starts {
        if !vectors::marks(program, at).any(|mark| mark.offset == 0) {
            add_label(program, at, b"$d", 0, STT_NOTYPE);
        }
    }
}

/// Adds a local symbol at an offset into a section.
fn add_label(program: &mut Program, at: SectionRef, name: &[u8], offset: u32, symbol_type: u32) -> SymbolId {
    let id = program.add_symbol(at.object, name, Span::NONE);
    let symbol = &mut program.objects[at.object].object.symbols[id];
    symbol.definition = Definition::Expr(Expr { term: Term::Section(at.section), addend: offset.into() });
    symbol.section = Some(at.section);
    symbol.attributes = symbol_type;
    id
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
