//! vasm's oldstyle syntax.
//!
//! It gives vasm's bytes, except that what vasm truncates or drops with only a warning is an error.
//! `docs/syntax-vasm.md` is the reference.

mod column_one;
mod conditionals;
mod data;
mod directives;
mod expression;
mod files;
mod keywords;
mod lexer;
mod macros;
mod sections;
mod sizing;
mod statement;
mod substitution;

use std::path::PathBuf;

use wes_core::outline::{FirstColumn, Outline};
use wes_core::{
    Assembled, Assembler, Definition, Encoder, Expr, Fallible, Integer, Name, NameMap, ScopeId, SourceFile, Span,
    SymbolId, Syntax, Text, Token, Unit,
};

use self::column_one::Suspects;
use self::data::Structure;
use self::expression::Expressions;
use self::keywords::Keyword;
use self::lexer::Lexer;
use self::macros::Macros;
use self::sections::Sections;
use self::sizing::Settling;
use crate::shared::data::DataFields;
use crate::shared::format::format;
use crate::shared::input::{Input, Next};
use crate::shared::instruction::predefine;
use crate::shared::outline::LineRules;
use crate::shared::scanner::Scanner;
use crate::shared::unit::{UnitReader, read_unit};

/// The syntax, with vasm's options for it. The default is vasm's with `-dotdir`.
#[derive(Clone, Debug, Default)]
pub struct Vasm {
    /// `-esc`: a backslash in a string starts a C escape.
    pub escapes: bool,
    /// `.ascii` ends with a zero, as in vasm before 2.0b.
    pub ascii_ends_with_zero: bool,
    /// `-nocase`
    pub ignore_case: bool,
    /// `-ldots`: a dot may be part of a name.
    pub dots_in_names: bool,
    /// `-ast`: a line that starts with `*` is a comment.
    pub star_comments: bool,
    /// `-noc`: no `0x`, `0b` or leading zero for octal.
    pub no_c_numbers: bool,
    /// `-noi`: no `h`, `d`, `o`, `q` or `b` after a number.
    pub no_number_suffixes: bool,
    /// `-sect`: `text`, `data` and `bss` switch sections.
    pub section_words: bool,
    /// `-autoexp`
    pub export_all: bool,
    /// `-am`: immediates and data are truncated to fit.
    pub mask_values: bool,
    /// `-bbcade`: `<` and `>` trade their meanings.
    pub swap_selectors: bool,
    /// `-chklabels`: warn of every label that is spelt like a mnemonic or directive.
    pub check_labels: bool,
    /// `-ignore-mult-inc`
    pub include_once: bool,
    /// `-nocompdir`: do not search the main source's folder.
    pub skip_source_folder: bool,
    /// `-unsshift`
    pub unsigned_shift: bool,
    /// `-uspc`: what reserved space holds.
    pub space_fill: u8,
    /// vasm's own spellings of mnemonics, each with the CPU's.
    pub synonyms: &'static [(&'static str, &'static str)],
    /// The names that the `cpu` directive takes, each with the name on wes's command line.
    pub cpu_names: &'static [(&'static str, &'static str)],
}

struct Reader<'a> {
    unit: &'a Unit<'a>,
    options: &'a Vasm,
    lexer: Lexer,
    asm: Assembler,
    encoder: Box<dyn Encoder>,
    /// Those that `.cpu` has replaced. They finish with the unit.
    earlier_encoders: Vec<Box<dyn Encoder>>,
    input: Input,
    expressions: Expressions<'a>,
    sections: Sections,
    data: DataFields,
    keywords: NameMap<Keyword>,
    macros: Macros,
    structures: Vec<Structure>,
    include_folders: Vec<PathBuf>,
    /// The labels that locals belonged to outside each open `inline`.
    outer_owners: Vec<Name>,
    /// Variables that were used before they were set. Those uses get the last value.
    early_uses: Vec<SymbolId>,
    suspects: Suspects,
}

impl Syntax for Vasm {
    fn outline(&self, text: &[u8], encoder: &dyn Encoder) -> Outline {
        let rules = LineRules {
            first_column: FirstColumn::Label,
            has_text_arguments: true,
            ..LineRules::new(keywords::effect)
        };
        rules.outline(text, &Lexer::new(self), encoder)
    }

    fn format(&self, text: &[u8], encoder: &dyn Encoder) -> Vec<u8> {
        format(text, &self.outline(text, encoder))
    }

    fn directives(&self) -> Vec<String> {
        keywords::dotted_directives()
    }

    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled {
        let mut asm = Assembler::for_unit(unit, encoder.cpu(), Box::new(Settling::default()));
        asm.exprs.integer = Integer::Wrapping(32);
        asm.range_advice = expression::range_advice;
        predefine(&mut asm, unit);
        let mut reader = Reader {
            unit,
            options: self,
            lexer: Lexer::new(self),
            sections: Sections::new(&mut asm, unit),
            macros: Macros::default(),
            asm,
            encoder,
            earlier_encoders: Vec::new(),
            input: Input::default(),
            expressions: Expressions::new(self),
            data: DataFields::default(),
            keywords: NameMap::default(),
            structures: Vec::new(),
            include_folders: Vec::new(),
            outer_owners: Vec::new(),
            early_uses: Vec::new(),
            suspects: Suspects::default(),
        };
        reader.predefine();
        read_unit(reader, unit)
    }
}

impl Reader<'_> {
    fn define_constant(&mut self, name: &str, value: i64) {
        let name = self.asm.names.intern(name.as_bytes());
        let name = self.expressions.fold(&mut self.asm, name);
        let symbol = self.asm.symbols.mention(ScopeId::GLOBAL, name, Span::NONE);
        self.asm.symbols[symbol].definition = Definition::Expr(Expr::number(value));
    }

    fn predefine(&mut self) {
        if self.options.ignore_case {
            // The source will ask for the command line's symbols in lower case.
            for (name, value) in self.unit.defines {
                self.define_constant(name, *value);
            }
        }
        self.define_constant("__VASM", 0);
        self.define_constant("__UNIXFS", 0);
        self.update_repeat_count();
    }
}

impl UnitReader for Reader<'_> {
    fn asm(&mut self) -> &mut Assembler {
        &mut self.asm
    }

    fn open(&mut self, source: &SourceFile) -> Fallible {
        self.input.push_file(&mut self.asm, &source.path, source.text.clone(), None)
    }

    fn read(&mut self) {
        let mut text = Text::default();
        let mut tokens = Vec::<Token>::new();
        loop {
            tokens.clear();
            let result = match self.input.next(&mut self.asm, &mut text, &mut tokens) {
                Next::Text(range, span) => self.line(Scanner::in_text(&text, range, span), span, &mut tokens),
                Next::Iteration => self.begin_iteration(),
                Next::End(frame) => {
                    self.end_frame(&frame);
                    continue;
                }
                Next::Tokens(_) | Next::Done => return,
            };
            if let Err(failure) = result {
                self.asm.diagnostics.push(self.with_advice_that_holds(failure));
            }
        }
    }

    fn end_source(&mut self) {
        self.input.conditionals.require_closed(0, ".endif", &mut self.asm.diagnostics);
        let closed = self.require_blocks_closed();
        self.asm.diagnostics.check(closed);
        let symbols = &mut self.asm.symbols;
        for &early in &self.early_uses {
            let last = symbols.mention(symbols[early].scope, symbols[early].name, Span::NONE);
            symbols[early].definition = symbols[last].definition;
        }
        self.expressions.finish(&mut self.asm);
        self.report_lost_statements();
    }

    fn encoders(&mut self) -> (&mut Assembler, Vec<&mut Box<dyn Encoder>>) {
        (&mut self.asm, self.earlier_encoders.iter_mut().chain([&mut self.encoder]).collect())
    }

    fn into_assembled(self) -> Assembled {
        self.asm.finish()
    }
}
