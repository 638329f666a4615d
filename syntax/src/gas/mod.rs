//! The syntax of GNU as, for ELF targets. `docs/syntax-gas.md` is the reference.
//!
//! This module reads statements, and a [`Streamer`] makes the object of them.
//!
//! A line may hold several statements and a comment may span lines, so the reader walks a frame's whole text and
//! hands control back to the input stack only when a statement starts another frame.

mod arguments;
mod conditionals;
mod cpp_lines;
mod data;
mod debug;
mod directives;
mod expression;
mod floats;
mod keywords;
mod lexer;
mod macros;
mod outline;
mod sections;
mod statement;
mod symbols;

use std::num::NonZeroU32;

use wes_core::outline::Outline;
use wes_core::{
    Assembled, Assembler, Encoder, Fallible, Name, NameMap, Shortest, SourceFile, Syntax, Text, Unit, error,
};
use wes_elf::{Streamer, elf_encoder};

use self::cpp_lines::CppLines;
use self::debug::LocSetting;
use self::expression::Expressions;
use self::keywords::Keyword;
use self::macros::Macros;
use crate::shared::advice::binary_digits;
use crate::shared::format::format;
use crate::shared::input::{Input, Next};
use crate::shared::instruction::predefine;
use crate::shared::scanner::Scanner;
use crate::shared::unit::{UnitReader, read_unit};

/// The syntax, with the options of GNU as for it.
#[derive(Clone, Debug, Default)]
pub struct Gas {
    /// `--alternate`: start as after `.altmacro`.
    pub alternate_macros: bool,
    /// What goes into the object besides the program.
    pub object: wes_elf::Settings,
}

struct Reader<'a> {
    unit: &'a Unit<'a>,
    out: Streamer,
    input: Input,
    /// The text that is being read.
    text: Text,
    /// A statement has started or ended a frame, so the input stack must say what comes next.
    is_suspended: bool,
    expressions: Expressions,
    /// What each first word means unless it is a macro, with the word in lower case.
    keywords: Vec<(Keyword, Name)>,
    /// For each first word, its place in `keywords`, counted from 1. That keeps the map at four bytes for each name.
    keyword_of: NameMap<NonZeroU32>,
    macros: Macros,
    cpp_lines: CppLines,
    loc_settings: NameMap<LocSetting>,
    /// For the bytes of one string.
    scratch: Vec<u8>,
}

impl Syntax for Gas {
    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled {
        let cpu = encoder.cpu();
        let Some(encoder) = elf_encoder(encoder) else {
            let mut asm = Assembler::new(cpu, Box::new(Shortest));
            asm.diagnostics.push(error(None, format!("the gas syntax is not available for {}", asm.cpu.name)));
            return asm.finish();
        };
        let mut out = Streamer::for_unit(unit, encoder, self.object.clone());
        out.asm.range_advice = |field, _, written| binary_digits(field, written, "0b");
        predefine(&mut out.asm, unit);
        for predefined in out.asm.symbols.all.iter_mut() {
            predefined.is_variable = true;
        }
        let reader = Reader {
            unit,
            expressions: Expressions::new(&mut out.asm),
            out,
            input: Input::default(),
            text: Text::default(),
            is_suspended: false,
            keywords: Vec::new(),
            keyword_of: NameMap::default(),
            macros: Macros::new(self),
            cpp_lines: CppLines::default(),
            loc_settings: NameMap::default(),
            scratch: Vec::new(),
        };
        read_unit(reader, unit)
    }

    fn outline(&self, text: &[u8], encoder: &dyn Encoder) -> Outline {
        outline::outline(text, encoder)
    }

    fn format(&self, text: &[u8], encoder: &dyn Encoder) -> Vec<u8> {
        format(text, &self.outline(text, encoder))
    }

    fn directives(&self) -> Vec<String> {
        keywords::directive_names().collect()
    }
}

impl UnitReader for Reader<'_> {
    fn asm(&mut self) -> &mut Assembler {
        &mut self.out.asm
    }

    fn open(&mut self, source: &SourceFile) -> Fallible {
        self.input.push_file(&mut self.out.asm, &source.path, source.text.clone(), None)
    }

    fn read(&mut self) {
        let mut tokens = Vec::new();
        loop {
            match self.input.next(&mut self.out.asm, &mut self.text, &mut tokens) {
                Next::Text(line, mut span) => {
                    let text = self.text.clone();
                    let end = self.input.top().map_or(line.end, |frame| frame.end());
                    // The scanner covers the frame's whole text, so its span must start where that does.
                    span.start -= line.start as u32;
                    let mut scanner = Scanner::in_text(&text, 0..end, span);
                    scanner.at = line.start;
                    self.statements(scanner, &mut tokens);
                }
                Next::Iteration => {}
                Next::End(frame) => {
                    let ended = self.end_frame(&frame);
                    self.out.asm.diagnostics.check(ended);
                }
                Next::Tokens(_) | Next::Done => return,
            }
        }
    }

    fn end_source(&mut self) {
        self.input.conditionals.require_closed(0, ".endif", &mut self.out.asm.diagnostics);
        self.cpp_lines.report_defines(&mut self.out.asm);
        self.expressions.finish(&mut self.out.asm);
    }

    /// None: the streamer owns the encoder, and finishes it between its sections and its debug information.
    fn encoders(&mut self) -> (&mut Assembler, Vec<&mut Box<dyn Encoder>>) {
        (&mut self.out.asm, Vec::new())
    }

    fn into_assembled(self) -> Assembled {
        // These are large for a compiler's output, and the object can reuse their memory.
        drop((self.expressions, self.keyword_of));
        self.out.finish()
    }
}
