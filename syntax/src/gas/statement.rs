//! Statements: their labels, and the way to each instruction, macro and directive.

use std::num::NonZeroU32;
use std::path::Path;

use wes_core::elf::{sleb128, uleb128};
use wes_core::text::brief;
use wes_core::{Cursor, Diagnostic, Fallible, Kind, Level, Mnemonic, Name, Span, Token, error};

use super::Reader;
use super::keywords::{Directive, Keyword, directive_names, find_directive};
use super::lexer::{self, Lexer, end_statement, skip_line, skip_statement};
use crate::shared::include;
use crate::shared::instruction::unknown;
use crate::shared::scanner::Scanner;

impl Reader<'_> {
    /// Reads to the end of the top frame, or until a statement suspends it.
    pub(super) fn statements(&mut self, mut scanner: Scanner, tokens: &mut Vec<Token>) {
        let records_lines = self.asm.records_lines();
        self.is_suspended = false;
        while scanner.at < scanner.line.len() {
            if records_lines {
                self.record_line(scanner);
            }
            if let Err(diagnostic) = self.statement(&mut scanner, tokens) {
                self.asm.diagnostics.push(diagnostic);
                skip_statement(&mut scanner);
            }
            if self.is_suspended || self.asm.diagnostics.stopped() {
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
            self.asm.begin_line(scanner.span_from(start));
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
            let Some(word) = scanner.token(&Lexer, &mut self.asm.names, Kind::END) else { return Ok(()) };
            scanner.skip_blanks();
            match (word.kind, scanner.peek(0)) {
                (Kind(b'#'), _) => return self.hash_comment(word, scanner, tokens),
                (_, b':') => {
                    scanner.at += 1;
                    if is_active {
                        let defined = self.label(word);
                        self.asm.diagnostics.check(defined);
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
                let (name, cursor) =
                    (self.encoder.directives()[usize::from(index)], &mut self.operands(word, scanner, tokens));
                if name.starts_with(".inst") {
                    self.begin_instruction(word.span)?;
                }
                self.encoder.directive(
                    &mut self.asm,
                    &name.as_bytes()[1..],
                    word.span,
                    cursor,
                    &mut self.expressions,
                )?;
                cursor.expect_end(&self.asm.names)
            }
            _ if self.macros.has(lower) => self.call_macro(lower, word.span, scanner),
            Keyword::Instruction(mnemonic) => {
                let cursor = &mut self.operands(word, scanner, tokens);
                if cursor.rest().len() == 2 && self.encoder.named_directive(&mut self.asm, word, cursor)? {
                    return Ok(());
                }
                self.instruction(mnemonic, word.span, cursor)
            }
            Keyword::Unknown => {
                let cursor = &mut self.operands(word, scanner, tokens);
                if self.encoder.named_directive(&mut self.asm, word, cursor)? {
                    Ok(())
                } else {
                    Err(self.unknown(word))
                }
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
        let lower = self.asm.names.lowercase(name);
        let text = self.asm.names.bytes(lower);
        let of_cpu = || self.encoder.directives().iter().position(|known| known.as_bytes() == text);
        let keyword = match text.first() {
            Some(b'.') => of_cpu()
                .map(|index| Keyword::OfCpu(index as u16))
                .or_else(|| find_directive(text).map(Keyword::Directive)),
            _ => self.encoder.lookup(text).map(Keyword::Instruction),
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
        scanner.tokens(&Lexer, &mut self.asm.names, tokens);
        Cursor::new(tokens, word.span)
    }

    #[inline(always)]
    fn begin_instruction(&mut self, span: Span) -> Fallible {
        self.lines.begin_instruction(&mut self.asm, span)?;
        self.require_code_section(span)
    }

    #[inline(always)]
    pub(super) fn instruction(&mut self, mnemonic: Mnemonic, span: Span, cursor: &mut Cursor) -> Fallible {
        self.begin_instruction(span)?;
        self.encoder.instruction(&mut self.asm, mnemonic, span, cursor, &mut self.expressions)?;
        if self.encoder.may_have_relaxed() {
            self.expressions.end_run(&self.asm);
        }
        Ok(())
    }

    #[cold]
    fn not_a_statement(&self, word: Token) -> Box<Diagnostic> {
        Cursor::new(&[word], word.span).unexpected("a label, an instruction or a directive", &self.asm.names)
    }

    #[cold]
    fn unknown(&self, word: Token) -> Box<Diagnostic> {
        let name = self.asm.names.bytes(word.name());
        if !name.is_ascii() {
            let odd = error(word.span, format!("there is no instruction or macro `{}`", brief(name)));
            return odd
                .help("it has a character outside ASCII, such as a no-break space from a web page: type it again");
        }
        let directives: Vec<String> = directive_names().collect();
        let directives = directives.iter().map(String::as_str).chain(self.encoder.directives().iter().copied());
        let others = directives.map(str::as_bytes).chain(self.macros.names().map(|name| self.asm.names.bytes(name)));
        let unknown = unknown(self.encoder.as_ref(), name, word.span, others);
        match self.asm.sources.line(word.span.start) {
            Some((_, line)) if self.follows_semicolon(word.span) => Box::new(Diagnostic {
                help: vec![format!("the `;` on line {line} separates statements; a comment starts with `@`")],
                ..*unknown
            }),
            _ => unknown,
        }
    }

    fn follows_semicolon(&self, span: Span) -> bool {
        self.asm.sources.place(span).is_some_and(|place| place.text[..place.highlight.start].trim_end().ends_with(';'))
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
            let file = String::from_utf8_lossy(self.asm.names.bytes(file.name()));
            self.asm.sources.renumber(scanner.span_from(scanner.at).start, Path::new(&*file).into(), line);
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
            Directive::Leb128 { is_signed } => self.leb128(if is_signed { sleb128 } else { uleb128 }, cursor),
            Directive::Loc => self.lines.locate(&mut self.asm, &mut self.expressions, span, cursor),
            _ => self.rarer_directive(directive, word, scanner, cursor),
        }?;
        cursor.expect_end(&self.asm.names)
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
            Directive::Subsection => self.enter_part(self.asm.current_section(), cursor)?,
            Directive::PopSection => self.pop_section(span)?,
            Directive::Previous => self.previous_section(span)?,
            Directive::Struct => self.structure(span, cursor)?,
            Directive::Ident => self.ident(span, cursor)?,
            Directive::Set | Directive::Equiv | Directive::Eqv => self.set(directive, cursor)?,
            Directive::Bind(_) | Directive::Visibility(_) => self.declare(directive, cursor)?,
            Directive::Type => self.symbol_type(cursor)?,
            Directive::Size => self.symbol_size(cursor)?,
            Directive::Common { is_local } => self.common(is_local, cursor)?,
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
                cursor.expect_end(&self.asm.names)?;
                self.suspend(*scanner);
                self.input.push_file(&mut self.asm, &path, text, Some(span))?;
            }
            Directive::End => {
                cursor.skip(cursor.rest().len());
                self.is_suspended = true;
                self.macros.stop_iterating(0);
                self.input.skip_frames(0);
            }
            Directive::File => self.lines.file(&mut self.asm, &mut self.expressions, cursor)?,
            Directive::LineMarker => {
                self.line_marker(*cursor, *scanner);
                cursor.skip(cursor.rest().len());
            }
            Directive::Cfi(cfi) => self.frames.directive(
                &mut self.asm,
                self.encoder.as_mut(),
                &mut self.expressions,
                (cfi, span),
                cursor,
            )?,
            Directive::Error | Directive::Warning | Directive::Print | Directive::Fail => {
                return Err(self.message(directive, word, cursor)?);
            }
            Directive::Listing(is_shown) => self.asm.hide_lines(!is_shown),
            _ => {
                let refusal = error(span, format!("wes does not support `{}`", self.asm.names.show(word.name())));
                return Err(refusal.help("remove it, or emit its bytes with data directives"));
            }
        }
        Ok(())
    }

    /// Looks in the current folder, then on the include path, and last beside the including file.
    pub(super) fn find_file(&mut self, cursor: &mut Cursor) -> Fallible<(std::path::PathBuf, wes_core::Text)> {
        let name = cursor.expect_kind(Kind::STRING, "a file's name in quotes", &self.asm.names)?;
        // A backslash in a path is no escape, unless it is doubled.
        let written = self.asm.sources.bytes(name.span);
        let written = &written[1..written.len() - 1];
        let is_literal =
            written.contains(&b'\\') && !written.windows(2).any(|pair| matches!(pair, [b'\\', b'\\' | b'"']));
        let folders = [Path::new("")].into_iter().chain(self.unit.include_paths.iter().map(|path| path.as_path()));
        let folders = folders.chain([include::folder_of(self.input.current_file())]);
        let path = if is_literal { written } else { self.asm.names.bytes(name.name()) };
        include::find(self.unit.files, path, folders, name.span)
    }

    fn message(&mut self, directive: Directive, word: Token, cursor: &mut Cursor) -> Fallible<Box<Diagnostic>> {
        if directive == Directive::Fail {
            let (code, _) = self.expressions.number(&mut self.asm, cursor)?;
            let level = if code < 500 { Level::Error } else { Level::Warning };
            return Ok(error(word.span, format!("the source fails with code {code}")).at_level(level));
        }
        let text = match cursor.at_end() {
            true => format!("the source has reached `{}`", self.asm.names.show(word.name())),
            false => {
                let text = cursor.expect_kind(Kind::STRING, "a message in quotes", &self.asm.names)?;
                String::from_utf8_lossy(self.asm.names.bytes(text.name())).into_owned()
            }
        };
        Ok(error(word.span, text).at_level(match directive {
            Directive::Print => Level::Note,
            Directive::Warning => Level::Warning,
            _ => Level::Error,
        }))
    }

    #[inline]
    fn label(&mut self, word: Token) -> Fallible {
        let id = match word.kind {
            Kind::NAME | Kind::STRING => self.named_label(word)?,
            Kind::NUMBER | Kind::INVALID if self.asm.sources.bytes(word.span).iter().all(u8::is_ascii_digit) => {
                let digits = lexer::label_digits(self.asm.sources.bytes(word.span), &mut self.asm.names);
                self.expressions.define_numbered(&mut self.asm, digits, word.span)?
            }
            _ => return Err(self.not_a_statement(word)),
        };
        self.encoder.label(&mut self.asm, id);
        Ok(())
    }
}
