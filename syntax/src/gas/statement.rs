//! Statements: their labels, and what their first words mean.

use std::num::NonZeroU32;
use std::path::Path;

use wes_core::text::brief;
use wes_core::{Assembler, Cursor, Diagnostic, Fallible, Kind, Mnemonic, Name, Span, Token, error};
use wes_elf::ElfEncoder;

use super::Reader;
use super::keywords::{Keyword, directive_names, find_directive};
use super::lexer::{LEXICON, Lexer, end_statement, skip_line, skip_statement};
use crate::shared::instruction::unknown;
use crate::shared::scanner::Scanner;

impl Reader<'_> {
    /// Reads to the end of the top frame, or until a statement suspends it.
    pub(super) fn statements(&mut self, mut scanner: Scanner, tokens: &mut Vec<Token>) {
        let records_lines = self.out.asm.records_lines();
        self.is_suspended = false;
        while scanner.at < scanner.line.len() {
            if records_lines {
                self.record_line(scanner);
            }
            if let Err(diagnostic) = self.statement(&mut scanner, tokens) {
                self.out.asm.diagnostics.push(diagnostic);
                skip_statement(&mut scanner);
            }
            if self.is_suspended || self.out.asm.diagnostics.stopped() {
                return;
            }
            end_statement(&mut scanner);
        }
        self.suspend(scanner);
    }

    fn record_line(&mut self, mut scanner: Scanner) {
        let start = scanner.at;
        if start == 0 || scanner.line[start - 1] == b'\n' {
            skip_line(&mut scanner);
            if scanner.line[start..scanner.at].ends_with(b"\r") {
                scanner.at -= 1;
            }
            self.out.asm.begin_line(scanner.span_from(start));
        }
    }

    /// Leaves the top frame at the statement after this one, before another frame is started.
    pub(super) fn suspend(&mut self, mut scanner: Scanner) {
        skip_statement(&mut scanner);
        end_statement(&mut scanner);
        self.is_suspended = true;
        if let Some(frame) = self.input.top() {
            frame.seek(scanner.at);
        }
    }

    /// Leaves the scanner at whatever ends the statement, unless it fails.
    #[inline(always)]
    fn statement(&mut self, scanner: &mut Scanner, tokens: &mut Vec<Token>) -> Fallible {
        let is_active = self.input.conditionals.is_active();
        let word = loop {
            let Some(mut word) = scanner.token(&Lexer, &mut self.out.asm.names, Kind::END) else { return Ok(()) };
            if word.is(b'#') {
                word = self.dollar_as_name(word, scanner);
            }
            scanner.skip_blanks();
            match (word.kind, scanner.peek(0)) {
                (Kind(b'#'), _) => return self.hash_comment(word, scanner, tokens),
                (_, b':') => {
                    scanner.at += 1;
                    if is_active {
                        let defined = self.label(word);
                        self.out.asm.diagnostics.check(defined);
                    }
                }
                (Kind::NAME | Kind::STRING, b'=') if is_active => return self.assignment(word, scanner, tokens),
                (Kind::NAME, _) => break word,
                _ if is_active => return Err(self.not_a_statement(word)),
                _ => {
                    skip_statement(scanner);
                    return Ok(());
                }
            }
        };
        let (keyword, lower) = self.keyword(word.name());
        match keyword {
            Keyword::Directive(directive) if directive.is_conditional() => {
                self.conditional(directive, word, scanner, tokens)
            }
            Keyword::Unknown if !is_active => self.skipped_unknown_word(word, lower, scanner),
            _ if !is_active => {
                skip_statement(scanner);
                Ok(())
            }
            Keyword::Directive(directive) => self.directive(directive, word, scanner, tokens),
            Keyword::OfCpu(index) => {
                let cursor = &mut self.operands(word, scanner, tokens);
                self.directive_of_cpu(self.out.encoder().directives()[usize::from(index)], word.span, cursor)
            }
            _ if self.macros.has(lower) => self.call_macro(lower, word.span, scanner),
            Keyword::Instruction(mnemonic) => {
                let cursor = &mut self.operands(word, scanner, tokens);
                // In `b .req r1`, the first word is no instruction.
                if cursor.rest().len() == 2 && self.named_directive(word, cursor)? {
                    return Ok(());
                }
                self.instruction(mnemonic, word.span, cursor)
            }
            Keyword::Unknown => {
                let cursor = &mut self.operands(word, scanner, tokens);
                if self.named_directive(word, cursor)? { Ok(()) } else { Err(self.unknown(word)) }
            }
        }
    }

    #[inline(always)]
    fn keyword(&mut self, name: Name) -> (Keyword, Name) {
        match self.keyword_of.get(name) {
            Some(number) => self.keywords[number.get() as usize - 1],
            None => self.find_keyword(name),
        }
    }

    #[inline(never)]
    pub(super) fn find_keyword(&mut self, name: Name) -> (Keyword, Name) {
        let lower = self.out.asm.names.lowercase(name);
        let text = self.out.asm.names.bytes(lower);
        let encoder = self.out.encoder();
        let keyword = if !text.starts_with(b".") {
            encoder.lookup(text).map_or(Keyword::Unknown, Keyword::Instruction)
        } else if let Some(index) = encoder.directives().iter().position(|known| known.as_bytes() == text) {
            Keyword::OfCpu(index as u16)
        } else {
            find_directive(text).map_or(Keyword::Unknown, Keyword::Directive)
        };
        let found = (keyword, lower);
        self.keyword_of.insert(name, NonZeroU32::MIN.saturating_add(self.keywords.len() as u32));
        self.keywords.push(found);
        found
    }

    /// The tokens of the rest of the statement.
    #[inline]
    pub(super) fn operands<'t>(
        &mut self,
        word: Token,
        scanner: &mut Scanner,
        tokens: &'t mut Vec<Token>,
    ) -> Cursor<'t> {
        tokens.clear();
        scanner.tokens(&Lexer, &mut self.out.asm.names, tokens);
        Cursor::new(tokens, word.span)
    }

    /// Reads an expression whose value is needed at once.
    #[inline]
    pub(super) fn number(&mut self, cursor: &mut Cursor) -> Fallible<i64> {
        self.expressions.number(&mut self.out.asm, cursor).map(|(value, _)| value)
    }

    /// Reads a number that must be from 0 to what the type holds. `what` names it.
    #[inline]
    pub(super) fn count<T: TryFrom<u64>>(&mut self, cursor: &mut Cursor, what: &str) -> Fallible<T> {
        self.expressions.count(&mut self.out.asm, cursor, what)
    }

    /// Takes the next token if it is this word.
    pub(super) fn eat_word(&self, cursor: &mut Cursor, word: &[u8]) -> bool {
        let is_next = cursor.kind() == Kind::NAME && self.out.asm.names.bytes(cursor.peek().name()) == word;
        if is_next {
            cursor.skip(1);
        }
        is_next
    }

    /// `name` has its dot.
    fn directive_of_cpu(&mut self, name: &str, span: Span, cursor: &mut Cursor) -> Fallible {
        let emits_instructions = self.out.encoder().emits_instructions(name);
        let carry_out = |encoder: &mut (dyn ElfEncoder + 'static), asm: &mut Assembler| {
            encoder.directive(asm, &name.as_bytes()[1..], span, cursor, &mut self.expressions)
        };
        if emits_instructions {
            self.out.instruction(span, carry_out)?;
        } else {
            self.out.with_encoder(carry_out)?;
        }
        cursor.expect_end(&self.out.asm.names)
    }

    /// Carries out a directive of the CPU's that stands after `name`, if there is one.
    #[inline]
    fn named_directive(&mut self, name: Token, cursor: &mut Cursor) -> Fallible<bool> {
        self.out.with_encoder(|encoder, asm| encoder.named_directive(asm, name, cursor))
    }

    #[inline(always)]
    pub(super) fn instruction(&mut self, mnemonic: Mnemonic, span: Span, cursor: &mut Cursor) -> Fallible {
        self.out.instruction(span, |encoder, asm| {
            encoder.instruction(asm, mnemonic, span, cursor, &mut self.expressions)
        })?;
        if self.out.encoder().may_have_relaxed() {
            self.expressions.end_run(&self.out.asm);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn not_a_statement(&self, word: Token) -> Box<Diagnostic> {
        Cursor::new(&[word], word.span).unexpected("a label, an instruction or a directive", &self.out.asm.names)
    }

    #[cold]
    fn unknown(&self, word: Token) -> Box<Diagnostic> {
        let name = self.out.asm.names.bytes(word.name());
        if !name.is_ascii() {
            let odd = error(word.span, format!("there is no instruction or macro `{}`", brief(name)));
            return odd
                .help("it has a character outside ASCII, such as a no-break space from a web page: type it again");
        }
        let directives: Vec<String> = directive_names().collect();
        let directives = directives.iter().map(String::as_str).chain(self.out.encoder().directives().iter().copied());
        let others =
            directives.map(str::as_bytes).chain(self.macros.names().map(|name| self.out.asm.names.bytes(name)));
        let unknown = unknown(self.out.encoder(), name, word.span, others);
        match self.out.asm.sources.line(word.span.start) {
            Some((_, line)) if self.follows_semicolon(word.span) => Box::new(Diagnostic {
                help: vec![format!("the `;` on line {line} separates statements; a comment starts with `@`")],
                ..*unknown
            }),
            _ => unknown,
        }
    }

    fn follows_semicolon(&self, span: Span) -> bool {
        let Some(place) = self.out.asm.sources.place(span) else { return false };
        place.text[..place.highlight.start].trim_end().ends_with(';')
    }

    /// The lexer gives `#` for a `$` that marks an immediate. Where a statement starts, that `$` starts a name instead.
    #[inline(never)]
    fn dollar_as_name(&mut self, mark: Token, scanner: &mut Scanner) -> Token {
        let start = scanner.at - 1;
        if scanner.line[start] != b'$' {
            return mark;
        }
        scanner.at = start;
        let name = scanner.intern_name(&LEXICON, &mut self.out.asm.names);
        Token::named(Kind::NAME, name, scanner.span_from(start))
    }

    /// `#` starts a comment where a statement could start, unless it is a preprocessor's line marker.
    fn hash_comment(&mut self, hash: Token, scanner: &mut Scanner, tokens: &mut Vec<Token>) -> Fallible {
        let mut marker = *scanner;
        skip_line(scanner);
        if marker.peek(0).is_ascii_digit() {
            let cursor = self.operands(hash, &mut marker, tokens);
            self.line_marker(cursor, *scanner);
            return Ok(());
        }
        if !self.input.conditionals.is_active() {
            return Ok(());
        }
        let hash_at = marker.line[..marker.at].iter().rposition(|&byte| byte == b'#').unwrap_or(marker.at);
        self.cpp_lines.check(&scanner.line[hash_at + 1..scanner.at], hash.span)
    }

    /// `12 "file"`: the next line has that number.
    pub(super) fn line_marker(&mut self, cursor: Cursor, mut scanner: Scanner) {
        if let [line, file, ..] = cursor.rest()
            && line.kind == Kind::NUMBER
            && file.kind == Kind::STRING
            && let Ok(line) = u32::try_from(line.value)
        {
            skip_line(&mut scanner);
            scanner.take();
            let file = String::from_utf8_lossy(self.out.asm.names.bytes(file.name()));
            self.out.asm.sources.renumber(scanner.span_from(scanner.at).start, Path::new(&*file).into(), line);
        }
    }
}
