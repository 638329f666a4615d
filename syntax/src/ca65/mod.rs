//! The syntax of ca65, the assembler of the cc65 suite. `docs/syntax-ca65.md` is the reference.
//!
//! Source is read once, and every size is final when its line has been read. A line is lexed, then rewritten by
//! `.define` macros and token functions, then parsed.

mod checks;
mod conditionals;
mod cpu;
mod data;
mod debug;
mod directives;
mod expand;
mod expression;
mod files;
mod functions;
mod instruction;
mod keywords;
mod lexer;
mod linkage;
mod macros;
mod outline;
mod records;
mod scopes;
mod segments;
mod settings;
mod sizes;
mod smart;
mod sprintf;
mod statement;
mod systems;
mod warnings;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::PathBuf;

use wes_core::annex::CompiledSymbol;
use wes_core::outline::Outline;
use wes_core::{
    Assembled, Assembler, Assertion, Definition, Encoder, Expr, Fallible, Integer, Location, Name, ScopeId, Shortest,
    SourceFile, Span, SymbolId, Syntax, Text, Token, Unit, Via, error,
};

use self::cpu::{Cpus, Encoders};
use self::expression::Context;
use self::lexer::Continuation;
use self::records::Record;
use self::segments::Segments;
pub use self::settings::{FEATURES, Feature, Features, Settings};
use self::sizes::Size;
pub use self::systems::{PROCESSORS, Processor, SYSTEMS, System};
use crate::shared::charmap::Charmap;
use crate::shared::data::DataFields;
use crate::shared::format::format;
use crate::shared::input::{Frame, Input, Next};
use crate::shared::scanner::Scanner;
use crate::shared::token_block::Arguments;
use crate::shared::unit::{UnitReader, read_unit};

#[derive(Clone, Debug, Default)]
pub struct Ca65(pub Settings);

struct Reader<'a> {
    unit: &'a Unit<'a>,
    asm: Assembler,
    context: Context<'a>,
    encoders: Encoders,
    input: Input,
    /// The text that the last line came from.
    text: Text,
    /// Of the files being read, outermost first.
    folders: Vec<PathBuf>,
    definitions: Vec<macros::MacroDefinition>,
    /// What each `.local` has stood for, in the order that ca65 numbers them.
    macro_locals: Vec<Name>,
    /// Some `.define` holds a conditional directive, so even skipped lines need expanding.
    has_conditional_defines: bool,
    /// An `.exitmacro` inside a repeat, and where the output was then.
    pending_exit: Option<(Span, Location)>,
    segments: Segments,
    records: Vec<Record>,
    cpu_stack: Vec<(Processor, Span)>,
    charmap_stack: Vec<(Charmap, Span)>,
    fields: DataFields,
    is_smart: bool,
    unfollowed_status: Option<smart::UnfollowedStatus>,
    imports_automatically: bool,
    /// The first use of each symbol that was taken for absolute for want of a size.
    guesses: Vec<(SymbolId, Span)>,
    /// Operands such as `<name`, without a `#`.
    bytes_as_addresses: Vec<(SymbolId, Span)>,
    /// The priority of each symbol in each of the linker's tables.
    table_entries: BTreeMap<(SymbolId, u8), u8>,
    linker_assertions: Vec<Assertion>,
    file_numbers: HashMap<PathBuf, usize>,
    compiled_line: Option<debug::OpenLine>,
    /// Each with the name of its symbol, which may be defined further down.
    compiled_symbols: Vec<(CompiledSymbol, Option<Name>)>,
    // Buffers, kept so that an ordinary line does not allocate.
    pending: Vec<Token>,
    respelled: Vec<Token>,
    bytes: Vec<u8>,
    spare_arguments: Vec<Arguments>,
    spare_lists: Vec<Vec<Token>>,
}

impl Syntax for Ca65 {
    fn outline(&self, text: &[u8], encoder: &dyn Encoder) -> Outline {
        outline::outline(&self.0, text, encoder)
    }

    fn format(&self, text: &[u8], encoder: &dyn Encoder) -> Vec<u8> {
        format(text, &self.outline(text, encoder))
    }

    fn directives(&self) -> Vec<String> {
        outline::directives()
    }

    fn assemble(&self, unit: &Unit, encoder: Box<dyn Encoder>) -> Assembled {
        let mut reader = Reader::new(unit, &self.0, encoder);
        reader.add_standard_segments();
        reader.predefine();
        read_unit(reader, unit)
    }
}

impl<'a> Reader<'a> {
    fn new(unit: &'a Unit, settings: &'a Settings, encoder: Box<dyn Encoder>) -> Self {
        let mut asm = Assembler::for_unit(unit, encoder.cpu(), Box::new(Shortest));
        asm.exprs.integer = Integer::Wrapping(64);
        asm.range_advice = checks::range_advice;
        let mut processor = PROCESSORS.iter().map(|&(_, known)| known).find(|known| known.arch() == asm.cpu.name);
        if settings.has_no_cpu && processor.is_some() {
            processor = Some(Processor::None);
        }
        let first = processor.unwrap_or(Processor::None) as usize;
        let mut encoders = Encoders::default();
        if !settings.has_no_cpu {
            encoders[first] = Some(encoder);
        }
        let cpus = Cpus::new(processor, encoders[first].as_deref(), &mut asm.names);
        Reader {
            unit,
            asm,
            context: Context::new(settings, cpus, unit),
            encoders,
            input: Input::default(),
            text: Text::default(),
            folders: Vec::new(),
            definitions: Vec::new(),
            macro_locals: Vec::new(),
            has_conditional_defines: false,
            pending_exit: None,
            segments: Segments::default(),
            records: Vec::new(),
            cpu_stack: Vec::new(),
            charmap_stack: Vec::new(),
            fields: DataFields::default(),
            is_smart: settings.smart,
            unfollowed_status: None,
            imports_automatically: settings.auto_import,
            guesses: Vec::new(),
            bytes_as_addresses: Vec::new(),
            table_entries: BTreeMap::new(),
            linker_assertions: Vec::new(),
            file_numbers: HashMap::new(),
            compiled_line: None,
            compiled_symbols: Vec::new(),
            pending: Vec::new(),
            respelled: Vec::new(),
            bytes: Vec::new(),
            spare_arguments: Vec::new(),
            spare_lists: Vec::new(),
        }
    }

    fn predefine(&mut self) {
        let mut define = |parts: &[&str], value: i64| {
            let name = self.context.lexer.name(parts.concat().as_bytes(), &mut self.asm.names);
            let symbol = self.asm.symbols.mention(ScopeId::GLOBAL, name, Span::NONE);
            self.asm.symbols[symbol].definition = Definition::Expr(Expr::number(value));
            self.context.scopes.state_mut(symbol).size = Size::of_value(value);
        };
        for (name, processor) in PROCESSORS {
            define(&["CPU_ISET_", name], 1 << processor as u32);
            define(&["CPU_", name], processor.instruction_sets());
        }
        if let Some(system) = self.context.settings.system {
            for name in system.symbols {
                define(&["__", name, "__"], 1);
            }
        }
        for (name, value) in self.unit.defines {
            define(&[name], *value);
        }
    }

    fn end_frame(&mut self, frame: Frame) {
        if matches!(frame.via, Some(Via::Macro | Via::Repeat)) {
            self.spare_arguments.push(frame.arguments);
            return self.finish_exit();
        }
        self.folders.pop();
        self.input.conditionals.require_closed(frame.conditionals, ".endif", &mut self.asm.diagnostics);
    }

    /// Lexes a line of text and those that continue it, and returns their span.
    #[inline]
    fn tokenize(&mut self, range: Range<usize>, span: Span, tokens: &mut Vec<Token>) -> Span {
        Scanner::in_text(&self.text, range, span).tokens(&self.context.lexer, &mut self.asm.names, tokens);
        if self.context.lexer.continuation.get().is_none() { span } else { self.continue_line(span, tokens) }
    }

    #[cold]
    fn continue_line(&mut self, first: Span, tokens: &mut Vec<Token>) -> Span {
        let lexer = &self.context.lexer;
        let mut whole = first;
        while let Some(continuation) = lexer.continuation.take() {
            let Some(Next::Text(range, span)) = self.input.next_in_frame(&mut self.asm, &mut self.text, tokens) else {
                if continuation == Continuation::Comment {
                    self.asm.diagnostics.push(error(first, "a comment on this line is never closed").help("add `*/`"));
                }
                break;
            };
            let mut scanner = Scanner::new(&self.text[range], span);
            if continuation == Continuation::Comment {
                lexer.skip_comment(&mut scanner);
            }
            scanner.tokens(lexer, &mut self.asm.names, tokens);
            whole = whole.to(span);
        }
        whole
    }

    /// Appends the tokens of the next line of the same file or macro.
    fn next_line(&mut self, tokens: &mut Vec<Token>) -> Option<Span> {
        match self.input.next_in_frame(&mut self.asm, &mut self.text, tokens)? {
            Next::Text(range, span) => Some(self.tokenize(range, span, tokens)),
            Next::Tokens(span) => Some(span),
            _ => None,
        }
    }

    fn require_closed_blocks(&mut self) {
        let record = self.records.last().map(|record| (record.span, record.closer()));
        let scope = self.context.scopes.block(self.context.scopes.current).map(|block| (block.span, block.closer()));
        if let Some((span, closer)) = record.or(scope) {
            self.asm.diagnostics.push(error(span, "this block is never closed").help(format!("add `{closer}`")));
        }
    }
}

impl UnitReader for Reader<'_> {
    fn asm(&mut self) -> &mut Assembler {
        &mut self.asm
    }

    fn open(&mut self, source: &SourceFile) -> Fallible {
        self.open_file(&source.path, source.text.clone(), None)
    }

    fn read(&mut self) {
        let mut tokens = Vec::new();
        loop {
            tokens.clear();
            let span = match self.input.next(&mut self.asm, &mut self.text, &mut tokens) {
                Next::Text(range, span) => self.tokenize(range, span, &mut tokens),
                Next::Tokens(span) => span,
                Next::Iteration => {
                    self.begin_iteration();
                    continue;
                }
                Next::End(frame) => {
                    self.end_frame(*frame);
                    continue;
                }
                Next::Done => return,
            };
            if let Err(diagnostic) = self.line(&mut tokens, span) {
                self.asm.diagnostics.push(self.with_advice_that_holds(diagnostic));
            }
        }
    }

    fn end_source(&mut self) {
        self.require_closed_blocks();
        self.context.unnamed.finish(&mut self.asm);
        self.bind_names();
        self.check_source();
    }

    fn encoders(&mut self) -> (&mut Assembler, Vec<&mut Box<dyn Encoder>>) {
        (&mut self.asm, self.encoders.iter_mut().flatten().collect())
    }

    fn into_assembled(mut self) -> Assembled {
        if self.context.wants_debug_info {
            self.finish_notes();
        }
        let mut assembled = self.asm.finish();
        let context = self.context;
        let object = &mut assembled.object;
        // After another error, a relocation may be left over only because of that error.
        if !assembled.reports.iter().any(|report| report.is_error()) && !context.cpus.is_described {
            let diagnostics = checks::check_relocations(object, &context.scopes, context.settings);
            assembled.reports.extend(diagnostics.into_reports(&object.sources));
        }
        macros::number_locals(object, &self.macro_locals, &context);
        object.assertions.extend(self.linker_assertions);
        object.annexes.push(Box::new(context.requests));
        if context.wants_debug_info {
            object.annexes.push(Box::new(context.notes));
        }
        assembled
    }
}
