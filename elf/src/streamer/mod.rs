//! The streamer: an object, made by one call for each label, datum, instruction or directive.

mod data;
mod sections;
mod subsections;
mod symbols;

use std::path::PathBuf;

use wes_core::{Assembled, Assembler, Fallible, Integer, Name, SectionId, Span, Unit};

pub use self::data::DATA_RULE;
use self::data::DataFields;
pub use self::sections::SectionRequest;
use self::sections::Sections;
pub(crate) use self::sections::string_section;
use self::symbols::Pending;
pub use self::symbols::{CommonKind, SymbolType, Visibility};
use crate::dwarf::{Frames, Lines};
use crate::relaxation::Relaxation;
use crate::{Cfi, ElfEncoder, ElfSections, LineFile, Loc};

/// The version of DWARF unless another is asked for.
const USUAL_DWARF_VERSION: u8 = 3;

/// What goes into an object besides the program. The flags named are those of GNU as.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `-L`: symbols whose names start with `.L` go into the object too.
    pub keeps_temporaries: bool,
    /// `--gdwarf-N`; 3 if it is not given.
    pub dwarf_version: Option<u8>,
    /// The folder that debug information names as the one in which the build ran.
    pub folder: PathBuf,
    /// `--debug-prefix-map`: prefixes of paths in debug information, each with its replacement. The last match wins.
    pub prefix_map: Vec<(String, String)>,
    /// `--execstack` or `--noexecstack`.
    pub executable_stack: Option<bool>,
}

/// Makes one object, with the sizes and the tables that GNU as would give it. It starts in `.text`.
///
/// `E` is the CPU's encoder. A syntax takes any; a compiler names its own, to call that one's methods in
/// [`Streamer::instruction`].
pub struct Streamer<E: ?Sized = dyn ElfEncoder> {
    /// For names, expressions and messages.
    pub asm: Assembler,
    encoder: Box<E>,
    settings: Settings,
    sections: Sections,
    pending: Pending,
    data_fields: DataFields,
    /// The section in which the encoder knows that data has begun.
    data_section: Option<SectionId>,
    lines: Lines,
    frames: Frames,
}

impl<E: ElfEncoder + ?Sized> Streamer<E> {
    /// A streamer for a relocatable object that has no source.
    pub fn new(encoder: Box<E>, settings: Settings) -> Self {
        let asm = Assembler::new(encoder.cpu(), Box::new(Relaxation));
        let mut streamer = Self::with_assembler(asm, encoder, settings);
        streamer.add_usual_sections();
        streamer
    }

    /// A streamer for what a syntax reads from a unit.
    pub fn for_unit(unit: &Unit, encoder: Box<E>, settings: Settings) -> Self {
        let asm = Assembler::for_unit(unit, encoder.cpu(), Box::new(Relaxation));
        let mut streamer = Self::with_assembler(asm, encoder, settings);
        // In a flat image, sections go in the order in which the source names them.
        if unit.origin.is_none() {
            streamer.add_usual_sections();
        }
        if unit.debug_info {
            streamer.lines.describe_source();
        }
        streamer
    }

    fn with_assembler(mut asm: Assembler, encoder: Box<E>, settings: Settings) -> Self {
        asm.exprs.integer = Integer::Wrapping(64);
        Self {
            sections: Sections::new(&mut asm),
            lines: Lines::new(settings.dwarf_version.unwrap_or(USUAL_DWARF_VERSION)),
            asm,
            encoder,
            settings,
            pending: Pending::default(),
            data_fields: DataFields::default(),
            data_section: None,
            frames: Frames::default(),
        }
    }

    /// The encoder, to look things up in.
    #[inline]
    pub fn encoder(&self) -> &E {
        &self.encoder
    }

    /// Has `emit` make one instruction, which gets its row in the line table.
    #[inline(always)]
    pub fn instruction<T>(
        &mut self,
        span: Span,
        emit: impl FnOnce(&mut E, &mut Assembler) -> Fallible<T>,
    ) -> Fallible<T> {
        self.lines.begin_instruction(&mut self.asm, span)?;
        self.require_code_section(span)?;
        self.with_encoder(emit)
    }

    /// Has `act` do something with the encoder that makes no instruction, such as a directive of the CPU's.
    #[inline(always)]
    pub fn with_encoder<T>(&mut self, act: impl FnOnce(&mut E, &mut Assembler) -> T) -> T {
        self.data_section = None;
        act(&mut self.encoder, &mut self.asm)
    }

    /// Names the source file in the symbol table, as `.file "name"` does.
    pub fn source_file(&mut self, name: Name) {
        self.asm.elf().files.push(name);
    }

    /// Gives a file its number in the line table, as `.file 1 "name"` does.
    pub fn line_file(&mut self, file: LineFile, span: Span) -> Fallible {
        self.lines.add_file(&self.asm, file, span)
    }

    /// Says where in the compiler's source the following instructions come from, as `.loc` does.
    #[inline]
    pub fn locate(&mut self, loc: &Loc, span: Span) -> Fallible {
        self.lines.locate(&mut self.asm, loc, span)
    }

    /// Adds to the call frame information, as a `.cfi_` directive does.
    pub fn cfi(&mut self, cfi: Cfi, span: Span) -> Fallible {
        self.frames.add(&self.asm, self.encoder.dwarf(), cfi, span)
    }

    /// Lays the object out, and writes its debug information.
    pub fn finish(mut self) -> Assembled {
        self.encoder.flush(&mut self.asm);
        self.lines.close(&self.asm);
        self.finish_symbols();
        self.finish_sections();
        self.encoder.finish(&mut self.asm);
        if !self.asm.diagnostics.stopped() {
            self.settle_sizes();
            let described = self.lines.emit(&mut self.asm, self.encoder.dwarf(), &self.settings);
            self.asm.diagnostics.check(described);
            self.frames.emit(&mut self.asm, self.encoder.dwarf());
        }
        // A compiler's debug information is large, and the object can reuse this memory.
        drop((self.lines, self.frames));
        let mut assembled = self.asm.finish();
        self.sections.parts.merge(&mut assembled.object);
        assembled
    }
}
