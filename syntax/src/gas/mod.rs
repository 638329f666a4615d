//! The syntax of GNU as, for ELF targets. `docs/syntax-gas.md` is the reference.
//!
//! A line may hold several statements and a comment may span lines, so the reader walks a frame's whole text and
//! hands control back to the input stack only when a statement starts another frame.

mod arguments;
mod conditionals;
mod cpp_lines;
mod data;
mod dwarf;
mod expression;
mod keywords;
mod lexer;
mod macros;
mod outline;
mod relaxation;
mod sections;
mod statement;
mod subsections;
mod symbols;

use std::num::NonZeroU32;
use std::path::PathBuf;

use wes_core::elf::ElfEncoder;
use wes_core::outline::Outline;
use wes_core::{Assembled, Assembler, Encoder, Integer, Name, NameMap, Syntax, Text, Unit, error};

use self::cpp_lines::CppLines;
use self::dwarf::{Frames, Lines};
use self::expression::Expressions;
use self::keywords::Keyword;
use self::macros::Macros;
use self::relaxation::Relaxation;
use self::sections::Sections;
use self::symbols::Pending;
use crate::shared::data::DataFields;
use crate::shared::input::{Input, Next};
use crate::shared::instruction::predefine;
use crate::shared::scanner::Scanner;

/// The syntax, with the options of GNU as for it.
#[derive(Clone, Debug, Default)]
pub struct Gas {
    /// `-L`: symbols whose names start with `.L` go into the object too.
    pub keeps_temporaries: bool,
    /// `--alternate`: start as after `.altmacro`.
    pub alternate_macros: bool,
    /// `--gdwarf-N`; 3 if it is not given.
    pub dwarf_version: Option<u8>,
    /// The folder that debug information names as the one in which the build ran.
    pub folder: PathBuf,
    /// `--debug-prefix-map`: prefixes of paths in debug information, each with its replacement. The last match wins.
    pub prefix_map: Vec<(String, String)>,
    /// `--execstack` or `--noexecstack`.
    pub executable_stack: Option<bool>,
}

struct Reader<'a> {
    unit: &'a Unit<'a>,
    options: &'a Gas,
    asm: Assembler,
    encoder: Box<dyn ElfEncoder>,
    input: Input,
    /// The text that is being read.
    text: Text,
    /// A statement has started or ended a frame, so the input stack must say what comes next.
    is_suspended: bool,
    expressions: Expressions,
    /// What each first word means unless it is a macro, with the word in lower case.
    keywords: Vec<(Keyword, Name)>,
    keyword_of: NameMap<NonZeroU32>,
    macros: Macros,
    cpp_lines: CppLines,
    sections: Sections,
    pending: Pending,
    data: DataFields,
    /// For the bytes of one string.
    scratch: Vec<u8>,
    lines: Lines,
    frames: Frames,
}

impl Syntax for Gas {
    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled {
        let mut asm = Assembler::for_unit(unit, encoder.cpu(), Box::new(Relaxation));
        let Some(encoder) = encoder.into_elf() else {
            asm.diagnostics.push(error(None, format!("the gas syntax is not available for {}", asm.cpu.name)));
            return asm.finish();
        };
        asm.exprs.integer = Integer::Wrapping(64);
        predefine(&mut asm, unit);
        asm.symbols.all.iter_mut().for_each(|symbol| symbol.is_variable = true);
        let mut reader = Reader {
            unit,
            options: self,
            expressions: Expressions::new(&mut asm),
            sections: Sections::new(&mut asm, unit),
            asm,
            encoder,
            input: Input::default(),
            text: Text::default(),
            is_suspended: false,
            keywords: Vec::new(),
            keyword_of: NameMap::default(),
            macros: Macros::new(self.alternate_macros),
            cpp_lines: CppLines::default(),
            pending: Pending::default(),
            data: DataFields::default(),
            scratch: Vec::new(),
            lines: Lines::new(self.dwarf_version.unwrap_or(3), unit.debug_info),
            frames: Frames::default(),
        };
        for source in unit.sources {
            let opened = reader.input.push_file(&mut reader.asm, &source.path, source.text.clone(), None);
            reader.asm.diagnostics.check(opened);
            reader.read();
        }
        reader.finish()
    }

    fn outline(&self, text: &[u8], encoder: &dyn Encoder) -> Outline {
        outline::outline(text, encoder)
    }

    fn directives(&self) -> Vec<String> {
        keywords::directive_names().collect()
    }
}

impl Reader<'_> {
    fn read(&mut self) {
        let mut tokens = Vec::new();
        loop {
            match self.input.next(&mut self.asm, &mut self.text, &mut tokens) {
                Next::Text(line, mut span) => {
                    let (text, end) = (self.text.clone(), self.input.top().map_or(line.end, |frame| frame.end()));
                    span.start -= line.start as u32;
                    let mut scanner = Scanner::in_text(&text, 0..end, span);
                    scanner.at = line.start;
                    self.statements(scanner, &mut tokens);
                }
                Next::Iteration => {}
                Next::End(frame) => {
                    let ended = self.end_frame(&frame);
                    self.asm.diagnostics.check(ended);
                }
                Next::Tokens(_) | Next::Done => return,
            }
        }
    }

    fn finish(mut self) -> Assembled {
        self.input.conditionals.require_closed(0, ".endif", &mut self.asm.diagnostics);
        self.encoder.flush(&mut self.asm);
        self.lines.close(&mut self.asm);
        self.finish_symbols();
        self.finish_sections();
        self.encoder.finish(&mut self.asm);
        if !self.asm.diagnostics.stopped() {
            self.settle_sizes();
            let described = self.lines.emit(&mut self.asm, self.encoder.dwarf(), self.options);
            self.asm.diagnostics.check(described);
            self.frames.emit(&mut self.asm, self.encoder.dwarf());
        }
        // A compiler's debug information is large, and the object can reuse this memory.
        drop((self.lines, self.frames, self.expressions, self.keyword_of));
        let mut assembled = self.asm.finish();
        self.sections.parts.merge(&mut assembled.object);
        assembled
    }
}
