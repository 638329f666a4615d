//! One line: its label, then an assignment, an instruction, a macro call or a directive.

use wes_core::text::{brief, nearest};
use wes_core::{Assembler, Cursor, Diagnostic, Expr, Fallible, Kind, Mnemonic, Span, SymbolId, Token, error};

use super::Reader;
use super::cpu::{Word, lacking};
use super::expand::Replacing;
use super::instruction::Quirk;
use super::keywords::{KEYWORDS, Keyword};
use super::lexer::{CHEAP, KEYWORD, LABEL_ASSIGN, PATH, SIZE_PREFIX, UNKNOWN_KEYWORD, UNNAMED};
use super::scopes::SymbolKind;
use super::segments::Segments;
use super::settings::Feature;
use super::sizes::Size;
use super::systems::Processor;
use crate::shared::instruction::{dotted_word, unknown};

/// Directives of other assemblers, with ca65's for them. The nearest name would mislead: `.asciiz` is no `.ascii`.
const OTHER_SPELLINGS: [(&[&str], &str); 5] = [
    (&[".db", ".ascii", ".text"], ".byte"),
    (&[".dw"], ".word"),
    (&[".ds", ".blk", ".fill", ".space"], ".res"),
    (&[".rept"], ".repeat"),
    (&[".elif", ".elsif"], ".elseif"),
];

impl Reader<'_> {
    #[inline]
    pub(super) fn line(&mut self, tokens: &mut Vec<Token>, span: Span) -> Fallible {
        if !self.input.conditionals.is_active() {
            return self.skipped_line(tokens, span);
        }
        self.asm.begin_line(span);
        let Some(first) = tokens.first() else { return Ok(()) };
        // After a branch that was taken, the next one's condition need not make sense.
        if Keyword::of(first) != Some(Keyword::ElseIf)
            && let Err(failure) = self.expand(tokens, Replacing::ALL)
        {
            return Err(self.abandon_line(tokens, failure));
        }
        if tokens.is_empty() {
            return Ok(());
        }
        let cursor = &mut Cursor::new(tokens, span);
        if self.records.is_empty() {
            self.statement(cursor, span)?
        } else {
            self.member(cursor)?
        }
        cursor.expect_end(&self.asm.names).map_err(|unexpected| match cursor.kind() {
            Kind(b'!') => unexpected.help("the comparisons are `=` and `<>`"),
            _ => unexpected,
        })
    }

    /// Keeps the conditionals paired when the line of an `.if` cannot even be expanded.
    #[cold]
    fn abandon_line(&mut self, tokens: &[Token], failure: Box<Diagnostic>) -> Box<Diagnostic> {
        if let Some(first) = tokens.first()
            && matches!(Keyword::of(first), Some(Keyword::If(..)))
            && let Err(reported) = self.input.conditionals.begin(first.span, || Err(failure.clone()))
        {
            return reported;
        }
        failure
    }

    #[inline]
    fn statement(&mut self, cursor: &mut Cursor, line: Span) -> Fallible {
        if matches!(cursor.kind(), Kind(b':') | UNNAMED) {
            self.unnamed_label(cursor)?;
        }
        if cursor.kind() == Kind::NAME && self.call(cursor)? {
            return Ok(());
        }
        if !matches!(cursor.kind(), Kind::NAME | CHEAP | PATH) {
            return self.operation(cursor);
        }
        let Some(label) = self.definition(cursor, line)? else { return Ok(()) };
        let start = self.segments.mark(&self.asm);
        let is_call = cursor.kind() == Kind::NAME && self.call(cursor)?;
        let result = if is_call { Ok(()) } else { self.operation(cursor) };
        // The label's `.sizeof` is what its line emits.
        self.context.scopes.state_mut(label).measure(Segments::growth(&self.asm, start));
        result
    }

    /// `:` or `@:`
    fn unnamed_label(&mut self, cursor: &mut Cursor) -> Fallible {
        let token = cursor.take();
        let defines_label = match token.kind {
            UNNAMED => token.value == 0 && (cursor.eat(b':') || self.context.has(Feature::LabelsWithoutColons)),
            _ => true,
        };
        if !defines_label {
            return Err(error(token.span, "this refers to an unnamed label, and cannot start a line")
                .help("a lone `:` defines one"));
        }
        self.context.unnamed.define(&mut self.asm, token.span)?;
        Ok(())
    }

    /// Carries out the instruction or macro that the next token names. Returns false if it is neither.
    #[inline]
    fn call(&mut self, cursor: &mut Cursor) -> Fallible<bool> {
        let first = cursor.peek();
        if self.context.cpus.is_described
            && let Some((mnemonic, span, length)) = self.dotted_mnemonic(cursor)
        {
            cursor.skip(length);
            self.instruction(mnemonic, Quirk::None, span, cursor)?;
            return Ok(true);
        }
        let word = self.context.cpus.word(&self.asm.names, first.name());
        let is_instruction = matches!(word, Word::Instruction(..)) && !self.context.has(Feature::UbiquitousIdents);
        let called = if is_instruction { None } else { self.context.macros.get(first.name()) };
        match (called, word) {
            (Some(index), _) => {
                cursor.skip(1);
                self.call_macro(index, first.span, cursor)?;
            }
            (_, Word::Instruction(..)) if matches!(cursor.kind_at(1), Kind(b':' | b'=') | LABEL_ASSIGN) => {
                let name = self.asm.names.show(first.name());
                return Err(error(first.span, format!("`{name}` is an instruction, and cannot be a symbol"))
                    .help("choose another name"));
            }
            (_, Word::Instruction(mnemonic, quirk)) => {
                cursor.skip(1);
                self.instruction(mnemonic, quirk, first.span, cursor)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A mnemonic such as `add.b`, with its span and the number of its tokens.
    fn dotted_mnemonic(&mut self, cursor: &Cursor) -> Option<(Mnemonic, Span, usize)> {
        let (text, span, length) = dotted_word(&self.asm, cursor.rest())?;
        self.bytes.clear();
        self.bytes.extend(text.iter().map(u8::to_ascii_lowercase));
        let mnemonic = self.encoders[self.context.cpus.current as usize].as_ref()?.lookup(&self.bytes)?;
        Some((mnemonic, span, length))
    }

    /// Reads an assignment, or else a label, which it returns.
    #[inline]
    fn definition(&mut self, cursor: &mut Cursor, line: Span) -> Fallible<Option<SymbolId>> {
        let first = cursor.peek();
        let (symbol, span) = self.context.symbol(&mut self.asm, cursor)?;
        let next = cursor.peek();
        match next.kind {
            Kind(b':') => cursor.skip(1),
            Kind(b'=') | LABEL_ASSIGN => {
                self.assignment(symbol, span, cursor)?;
                return Ok(None);
            }
            KEYWORD if Keyword::of(&next) == Some(Keyword::Set) => {
                cursor.skip(1);
                let (value, _) = self.context.constant(&mut self.asm, cursor)?;
                self.context.scopes.set(&mut self.asm, symbol, value, span)?;
                return Ok(None);
            }
            _ if self.context.has(Feature::LabelsWithoutColons) && self.starts_line(first.span, line) => {}
            _ => return Err(self.unknown_statement(first)),
        }
        let defined = self.context.scopes.define_label(&mut self.asm, symbol, Size::UNKNOWN, span);
        self.asm.diagnostics.check(defined);
        Ok(Some(symbol))
    }

    /// Whether no blank stands before a token, on its own line or on that of the call which passed it in.
    fn starts_line(&self, token: Span, line: Span) -> bool {
        let before = self.asm.sources.bytes(Span { start: token.start.saturating_sub(1), end: token.start });
        token.start == line.start || !matches!(before, b" " | b"\t")
    }

    /// `= value` or `:= value`. After an error the symbol is still defined, to spare further ones.
    pub(super) fn assignment(&mut self, symbol: SymbolId, span: Span, cursor: &mut Cursor) -> Fallible {
        let kind = if cursor.take().kind == LABEL_ASSIGN { SymbolKind::Label } else { SymbolKind::Equate };
        let value = self.context.value(&mut self.asm, cursor);
        let expr = value.as_ref().map_or(Expr::number(0), |(expr, _)| *expr);
        self.context.scopes.define(&mut self.asm, symbol, expr, kind, span)?;
        value?;
        Ok(())
    }

    /// What is left of a line that holds no instruction or macro call.
    #[inline]
    fn operation(&mut self, cursor: &mut Cursor) -> Fallible {
        let first = cursor.peek();
        if let Some(keyword) = Keyword::of(&first) {
            return self.directive(keyword, cursor);
        }
        match first.kind {
            Kind::END => Ok(()),
            Kind(b'*' | b'$') if cursor.kind_at(1) == Kind(b'=') => {
                if !self.context.has(Feature::PcAssignment) {
                    return Err(error(first.span, "the current address cannot be assigned")
                        .help("write `.org`, or put `.feature pc_assignment` above"));
                }
                cursor.skip(2);
                self.origin(cursor)
            }
            UNKNOWN_KEYWORD if self.described_directive(cursor)? => Ok(()),
            UNKNOWN_KEYWORD => Err(unknown_keyword(&self.asm, first)),
            Kind::NAME | CHEAP if cursor.kind_at(1) == Kind(b':') => {
                Err(error(first.span, "a line can have only one label").help("put this one on a line of its own"))
            }
            Kind::NAME => Err(self.unknown_statement(first)),
            SIZE_PREFIX => Err(error(first.span, "`a:`, `f:` and `z:` are size prefixes, and cannot be labels")
                .help("choose another name")),
            _ => Err(cursor.unexpected("a label, an instruction or a directive", &self.asm.names)),
        }
    }

    #[cold]
    fn unknown_statement(&self, first: Token) -> Box<Diagnostic> {
        match &self.encoders[self.context.cpus.current as usize] {
            Some(encoder) if first.kind == Kind::NAME => {
                let macros = self.context.macros.iter().map(|(name, _)| self.asm.names.bytes(name));
                let name = self.asm.names.bytes(first.name());
                let unknown = unknown(encoder.as_ref(), name, first.span, macros);
                match (self.context.cpus.current, &name.to_ascii_lowercase()[..]) {
                    (Processor::C02, b"wai" | b"stp") => unknown.help(
                        "or write `.setcpu \"W65C02\"`: cc65 counted this as the 65C02's only up to version 2.19",
                    ),
                    _ => unknown,
                }
            }
            _ if self.context.cpus.current.is_lacking() => lacking(self.context.cpus.current, first.span),
            _ => error(first.span, "this is no macro, label or assignment").help("a label needs a `:` after it"),
        }
    }
}

#[cold]
pub fn unknown_keyword(asm: &Assembler, token: Token) -> Box<Diagnostic> {
    let name = asm.names.bytes(token.name());
    let unknown = error(token.span, format!("there is no directive or function `{}`", brief(name)));
    let is_it =
        |(spellings, _): &&(&[&str], &str)| spellings.iter().any(|other| other.as_bytes().eq_ignore_ascii_case(name));
    if let Some((_, own)) = OTHER_SPELLINGS.iter().find(is_it) {
        return unknown.help(format!("write `{own}`"));
    }
    match nearest(name, KEYWORDS.iter().map(|(name, _)| name)) {
        None => unknown.help("a local label starts with `@`; other names start with a dot only after `.feature leading_dot_in_identifiers`"),
        similar => unknown.suggest(similar),
    }
}
