//! Statements: their labels, and the way to each instruction, macro and directive.

use std::num::NonZeroU32;
use std::path::Path;

use wes_core::text::brief;
use wes_core::{Assembler, Cursor, Diagnostic, Fallible, Kind, Level, Mnemonic, Name, Span, Token, error};
use wes_elf::{ElfEncoder, Streamer};

use super::Reader;
use super::keywords::{Directive, Keyword, directive_names, find_directive};
use super::lexer::{Lexer, end_statement, skip_line, skip_statement};
use crate::shared::include;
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
            scanner.at -= usize::from(scanner.line[start..scanner.at].ends_with(b"\r"));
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
            let Some(word) = scanner.token(&Lexer, &mut self.out.asm.names, Kind::END) else { return Ok(()) };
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
            Keyword::Directive(
                directive @ (Directive::If(_) | Directive::ElseIf | Directive::Else | Directive::EndIf),
            ) => self.conditional(directive, word, scanner, tokens),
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
        let of_cpu = || self.out.encoder().directives().iter().position(|known| known.as_bytes() == text);
        let keyword = match text.first() {
            Some(b'.') => of_cpu()
                .map(|index| Keyword::OfCpu(index as u16))
                .or_else(|| find_directive(text).map(Keyword::Directive)),
            _ => self.out.encoder().lookup(text).map(Keyword::Instruction),
        };
        let found = (keyword.unwrap_or(Keyword::Unknown), lower);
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
        self.out
            .asm
            .sources
            .place(span)
            .is_some_and(|place| place.text[..place.highlight.start].trim_end().ends_with(';'))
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
    fn line_marker(&mut self, cursor: Cursor, mut scanner: Scanner) {
        if let [line, file, ..] = cursor.rest()
            && (line.kind, file.kind) == (Kind::NUMBER, Kind::STRING)
            && let Ok(line) = u32::try_from(line.value)
        {
            skip_line(&mut scanner);
            scanner.take();
            let file = String::from_utf8_lossy(self.out.asm.names.bytes(file.name()));
            self.out.asm.sources.renumber(scanner.span_from(scanner.at).start, Path::new(&*file).into(), line);
        }
    }

    #[inline(always)]
    fn directive(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let span = word.span;
        match directive {
            Directive::Integers(_) | Directive::Leb128 { .. } if self.lone_number(directive, scanner) => return Ok(()),
            Directive::Strings { size, is_terminated } => return self.strings(size, is_terminated, scanner),
            Directive::Floats(size) => return self.floats(size, scanner),
            Directive::Macro => return self.define_macro(span, scanner),
            Directive::Iterate { by_character } => return self.iterate(by_character, span, scanner),
            Directive::Section | Directive::PushSection => return self.section(directive, word, scanner, tokens),
            Directive::Inert => {
                skip_statement(scanner);
                return Ok(());
            }
            _ => {}
        }
        let cursor = &mut self.operands(word, scanner, tokens);
        match directive {
            Directive::Integers(size) => self.integers(size, cursor),
            Directive::Leb128 { is_signed: false } => self.each_value(cursor, Streamer::uleb128),
            Directive::Leb128 { is_signed: true } => self.each_value(cursor, Streamer::sleb128),
            Directive::Loc => self.loc(span, cursor),
            _ => self.rarer_directive(directive, word, scanner, cursor),
        }?;
        cursor.expect_end(&self.out.asm.names)
    }

    #[inline(never)]
    fn rarer_directive(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        cursor: &mut Cursor,
    ) -> Fallible {
        let span = word.span;
        match directive {
            Directive::Octa => self.octas(cursor)?,
            Directive::Rel31 => self.rel31(cursor)?,
            Directive::Space(size) => self.space(size, cursor)?,
            Directive::Fill => self.fill(cursor)?,
            Directive::Nop => self.nops(span, cursor)?,
            Directive::Incbin => self.include_bytes(cursor)?,
            Directive::Align { .. } | Directive::DefaultAlign | Directive::Even => {
                self.align(directive, span, cursor)?
            }
            Directive::Org => self.org(cursor)?,
            Directive::Reloc => self.relocation(cursor)?,
            Directive::Standard => self.standard_section(word, cursor)?,
            Directive::Subsection => self.enter_subsection(self.out.asm.current_section(), cursor)?,
            Directive::PopSection => self.out.pop_section(span)?,
            Directive::Previous => self.out.previous_section(span)?,
            Directive::Struct => self.structure(span, cursor)?,
            Directive::Ident => self.ident(span, cursor)?,
            Directive::Set | Directive::Equiv | Directive::Eqv => self.set(directive, cursor)?,
            Directive::Bind(_) | Directive::Visibility(_) => self.declare(directive, cursor)?,
            Directive::Type => self.symbol_type(cursor)?,
            Directive::Size => self.symbol_size(cursor)?,
            Directive::Common(kind) => self.common(kind, cursor)?,
            Directive::WeakRef => self.weak_reference(cursor)?,
            Directive::Repeat => self.repeat(span, scanner, cursor)?,
            Directive::ExitMacro => self.exit_macro(span)?,
            Directive::PurgeMacro => self.purge_macros(cursor)?,
            Directive::AlternateMacros(is_alternate) => self.macros.is_alternate = is_alternate,
            Directive::EndMacro => return Err(error(span, "no `.macro` is open here").help("remove this line")),
            Directive::EndRepeat => {
                return Err(error(span, "no `.rept` or `.irp` is open here").help("remove this line"));
            }
            Directive::Include => {
                let (path, text) = self.find_file(cursor)?;
                cursor.expect_end(&self.out.asm.names)?;
                self.suspend(*scanner);
                self.input.push_file(&mut self.out.asm, &path, text, Some(span))?;
            }
            Directive::End => {
                cursor.skip(cursor.rest().len());
                self.is_suspended = true;
                self.macros.stop_iterating(0);
                self.input.skip_frames(0);
            }
            Directive::File => self.file(cursor)?,
            Directive::LineMarker => {
                self.line_marker(*cursor, *scanner);
                cursor.skip(cursor.rest().len());
            }
            Directive::Cfi(name) => self.cfi(name, span, cursor)?,
            Directive::Error | Directive::Warning | Directive::Print | Directive::Fail => {
                return Err(self.message(directive, word, cursor)?);
            }
            Directive::Listing(is_shown) => self.out.asm.hide_lines(!is_shown),
            _ => {
                let refusal = error(span, format!("wes does not support `{}`", self.out.asm.names.show(word.name())));
                return Err(refusal.help("remove it, or emit its bytes with data directives"));
            }
        }
        Ok(())
    }

    /// Looks in the current folder, then on the include path, and last beside the including file.
    pub(super) fn find_file(&mut self, cursor: &mut Cursor) -> Fallible<(std::path::PathBuf, wes_core::Text)> {
        let name = cursor.expect_kind(Kind::STRING, "a file's name in quotes", &self.out.asm.names)?;
        // A backslash in a path is no escape, unless it is doubled.
        let written = self.out.asm.sources.bytes(name.span);
        let written = &written[1..written.len() - 1];
        let is_literal =
            written.contains(&b'\\') && !written.windows(2).any(|pair| matches!(pair, [b'\\', b'\\' | b'"']));
        let folders = [Path::new("")].into_iter().chain(self.unit.include_paths.iter().map(|path| path.as_path()));
        let folders = folders.chain([include::folder_of(self.input.current_file())]);
        let path = if is_literal { written } else { self.out.asm.names.bytes(name.name()) };
        include::find(self.unit.files, path, folders, name.span)
    }

    fn message(&mut self, directive: Directive, word: Token, cursor: &mut Cursor) -> Fallible<Box<Diagnostic>> {
        if directive == Directive::Fail {
            let (code, _) = self.expressions.number(&mut self.out.asm, cursor)?;
            let level = if code < 500 { Level::Error } else { Level::Warning };
            return Ok(error(word.span, format!("the source fails with code {code}")).at_level(level));
        }
        let text = match cursor.at_end() {
            true => format!("the source has reached `{}`", self.out.asm.names.show(word.name())),
            false => {
                let text = cursor.expect_kind(Kind::STRING, "a message in quotes", &self.out.asm.names)?;
                String::from_utf8_lossy(self.out.asm.names.bytes(text.name())).into_owned()
            }
        };
        Ok(error(word.span, text).at_level(match directive {
            Directive::Print => Level::Note,
            Directive::Warning => Level::Warning,
            _ => Level::Error,
        }))
    }
}
