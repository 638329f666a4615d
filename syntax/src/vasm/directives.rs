//! The directives: which does what, and those that need no module of their own.

use std::path::{Path, PathBuf};

use wes_core::text::{alternatives, brief};
use wes_core::{Assertion, Binding, Cursor, Expr, Fallible, Kind, Level, Span, Text, Token, error};

use super::Reader;
use super::expression::guess;
use super::keywords::{Assignment, Directive, Keyword, Test};
use super::sections::claim_address;
use crate::shared::include;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

/// Takes a file or section name: in quotes, or up to a blank or comma. A backslash in it is no escape.
fn name<'a>(scanner: &mut Scanner<'a>, what: &str) -> Fallible<(&'a [u8], Span)> {
    scanner.skip_blanks();
    let start = scanner.at;
    let quote = scanner.peek(0);
    let text = if scanner.eat(b'"') || scanner.eat(b'\'') {
        Some(scanner.take_while(|byte| byte != quote)).filter(|_| scanner.eat(quote))
    } else {
        Some(scanner.take_while(|byte| !byte.is_ascii_whitespace() && byte != b',' && byte != b';'))
    };
    let span = scanner.span_from(start);
    Ok((text.filter(|text| !text.is_empty()).ok_or_else(|| error(span, format!("expected {what} here")))?, span))
}

/// The rest of a line as a message, without any quotes around it.
fn message(mut scanner: Scanner) -> String {
    scanner.skip_blanks();
    let quoted = matches!(scanner.peek(0), b'"' | b'\'').then(|| name(&mut { scanner }, "").ok()).flatten();
    brief(quoted.map_or_else(|| scanner.take_while(|byte| byte != b';').trim_ascii(), |(text, _)| text)).into_owned()
}

impl Reader<'_> {
    pub(super) fn directive(
        &mut self,
        directive: Directive,
        word: Token,
        mut scanner: Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        // These read their operands as text.
        let mut file = None;
        if let Directive::Data(_)
        | Directive::Characters
        | Directive::Ascii
        | Directive::Space(_)
        | Directive::Align
        | Directive::Even
        | Directive::Assert
        | Directive::Phase = directive
        {
            claim_address(&mut self.asm);
        }
        match directive {
            Directive::Macro => return self.define_macro(None, word, scanner, tokens),
            Directive::ListingLayout => return Ok(()),
            Directive::Fail => return Err(error(word.span, format!("fail: {}", message(scanner)))),
            Directive::Text(mark) => self.delimited_text(&mut scanner, mark)?,
            Directive::TextOrSection if !self.options.section_words => self.delimited_text(&mut scanner, 0)?,
            Directive::Include | Directive::IncludeBinary => file = Some(self.find_file(&mut scanner)?),
            Directive::IncludeFolder => {
                let (folder, _) = name(&mut scanner, "a folder")?;
                self.include_folders.push(String::from_utf8_lossy(folder).replace('\\', "/").into());
            }
            Directive::Section => {
                let (text, span) = name(&mut scanner, "the section's name")?;
                scanner.skip_blanks();
                let flags = scanner.eat(b',').then(|| name(&mut scanner, "attributes such as \"acrx\"")).transpose()?;
                let name = self.asm.names.intern(text);
                self.section(name, flags.map(|(flags, _)| flags), span)?;
            }
            Directive::Cpu => {
                name(&mut scanner, "the name of a CPU").and_then(|(name, span)| self.select_cpu(name, span))?
            }
            _ => {}
        }
        let span = word.span;
        let cursor = &mut self.operands(word, scanner, tokens);
        match (directive, file) {
            (Directive::Include, Some((file, span))) => {
                cursor.expect_end(&self.asm.names).and_then(|()| self.include(file, span))?
            }
            (_, Some(((_, bytes), span))) => self.include_binary(&bytes, span, cursor)?,
            (Directive::Assert, _) => return self.assert(cursor, scanner),
            (Directive::If(test), _) => return self.condition(test, span, cursor),
            _ => self.token_directive(directive, word, cursor)?,
        }
        cursor
            .expect_end(&self.asm.names)
            .map_err(|extra| extra.help("separate items with commas; a comment starts with `;`"))
    }

    fn token_directive(&mut self, directive: Directive, word: Token, cursor: &mut Cursor) -> Fallible {
        let span = word.span;
        match directive {
            Directive::ZeroSection
            | Directive::TextOrSection
            | Directive::DataOrSection
            | Directive::SpaceOrSection
                if self.options.section_words || directive == Directive::ZeroSection =>
            {
                let name = self.asm.names.bytes(word.name()).to_ascii_lowercase();
                let name = self.asm.names.intern(name.strip_prefix(b".").unwrap_or(&name));
                self.section(name, None, span)
            }
            Directive::Data(size) => self.data_list(cursor, size),
            Directive::DataOrSection if cursor.at_end() => {
                Err(error(span, "`data` is a list of bytes, and this has none")
                    .help("remove the line; for a section, write `.section data`"))
            }
            Directive::Ascii if self.options.ascii_ends_with_zero => self.string(cursor, 0),
            Directive::Characters | Directive::Ascii | Directive::DataOrSection => self.characters(cursor),
            Directive::Address => self.data_list(cursor, self.asm.cpu.address_bits.div_ceil(8) as u8),
            Directive::String(terminator) => self.string(cursor, terminator),
            Directive::ModifiedBytes => self.modified_bytes(cursor),
            Directive::Space(size) => self.space(cursor, size),
            Directive::SpaceOrSection => self.space(cursor, 1),
            Directive::Align => {
                self.expressions.number(&mut self.asm, cursor).and_then(|(bits, span)| self.align(bits, span))
            }
            Directive::Even => self.align(1, span),
            Directive::Org => self.org(cursor),
            Directive::Phase => self.phase(cursor),
            Directive::EndPhase => self.end_phase(span),
            Directive::PadToOffset => self.pad_to_offset(cursor),
            Directive::Dsect => self.begin_dsect(span),
            Directive::EndDsect => self.end_dsect(span),
            Directive::Assign(_) => {
                Err(error(span, "the name to define must come before this").help("write `name = value`"))
            }
            Directive::Define => {
                let (symbol, span) = self.expressions.symbol(&mut self.asm, cursor)?;
                cursor.expect(b'=', &self.asm.names)?;
                self.assign(symbol, span, Assignment::Once, cursor)
            }
            Directive::Global | Directive::Weak | Directive::Local | Directive::ZeroPage => {
                self.declare(directive, cursor)
            }
            Directive::Else => self.input.conditionals.last_branch(span),
            Directive::EndIf => self.input.conditionals.end(span),
            Directive::Repeat => self.repeat(word, cursor),
            Directive::ExitMacro if self.input.exit_macro() => Ok(()),
            Directive::EndMacro | Directive::ExitMacro => Err(error(span, "no `.macro` is open here")),
            Directive::EndRepeat => Err(error(span, "no `.rept` is open here")),
            Directive::Struct => cursor
                .expect_kind(Kind::NAME, "the structure's name", &self.asm.names)
                .and_then(|name| self.begin_structure(name)),
            Directive::EndStruct => self.end_structure(span),
            Directive::Inline => {
                let owner = self.expressions.locals.owner;
                self.outer_owners.push(owner);
                self.expressions.locals.owner = self.asm.names.twin(owner);
                Ok(())
            }
            Directive::EndInline => {
                self.expressions.locals.owner =
                    self.outer_owners.pop().ok_or_else(|| error(span, "no `.inline` is open here"))?;
                Ok(())
            }
            Directive::End => {
                // Other assemblers name the entry point here. It has no effect on an image.
                cursor.skip(cursor.rest().len());
                self.input.skip_frames(0);
                Ok(())
            }
            Directive::List(is_on) => {
                self.asm.hide_lines(!is_on);
                Ok(())
            }
            Directive::DirectPage => match self.expressions.number(&mut self.asm, cursor)? {
                (0, _) => Ok(()),
                (_, span) => Err(error(span, "wes does not support `setdp` with a base other than 0")
                    .help("write direct-page operands with `<`")),
            },
            Directive::Unsupported => {
                Err(error(span, format!("wes does not support `{}`", self.asm.names.show(word.name())))
                    .help("remove it"))
            }
            // `directive` has done these.
            Directive::Text(_)
            | Directive::TextOrSection
            | Directive::ZeroSection
            | Directive::Section
            | Directive::IncludeFolder
            | Directive::Cpu => Ok(()),
            Directive::Include
            | Directive::IncludeBinary
            | Directive::Macro
            | Directive::Fail
            | Directive::ListingLayout
            | Directive::Assert
            | Directive::If(_) => Ok(()),
        }
    }

    fn condition(&mut self, test: Test, span: Span, cursor: &mut Cursor) -> Fallible {
        let Self { asm, expressions, input, .. } = self;
        input.conditionals.begin(span, || {
            let holds = match test {
                Test::Blank(wanted) => return Ok(cursor.at_end() == wanted),
                Test::Compare(op) => {
                    let (expr, span) = expressions.expression(asm, cursor)?;
                    let truth = asm.exprs.binary(op, expr, Expr::number(0), span)?;
                    guess(asm, truth, span)? != 0
                }
                Test::Defined(wanted) | Test::Used(wanted) => {
                    let (scope, name, _) = expressions.symbol_name(asm, cursor)?;
                    let symbol = asm.symbols.find(scope, name).map(|symbol| &asm.symbols[symbol]);
                    let asks_for_use = matches!(test, Test::Used(_));
                    symbol.is_some_and(|symbol| {
                        if asks_for_use { symbol.is_referenced && !symbol.is_defined() } else { symbol.is_defined() }
                    }) == wanted
                }
            };
            cursor.expect_end(&asm.names).map(|()| holds)
        })
    }

    fn declare(&mut self, directive: Directive, cursor: &mut Cursor) -> Fallible {
        loop {
            let (symbol, _) = self.expressions.symbol(&mut self.asm, cursor)?;
            let symbol = &mut self.asm.symbols[symbol];
            match directive {
                Directive::Global => symbol.binding = Binding::Global,
                Directive::Weak => symbol.binding = Binding::Weak,
                Directive::Local => symbol.binding = Binding::Local,
                _ => symbol.attributes = 8,
            }
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    /// `.assert condition[, message]`
    fn assert(&mut self, cursor: &mut Cursor, mut scanner: Scanner) -> Fallible {
        let (condition, span) = self.expressions.expression(&mut self.asm, cursor)?;
        let mut text = String::new();
        if cursor.eat(b',') {
            scanner.seek(cursor.previous().end);
            text = format!("assertion failed: {}", message(scanner));
        } else {
            cursor.expect_end(&self.asm.names)?;
        }
        if condition.as_number().is_none_or(|value| value == 0) {
            self.asm.assertions.push(Assertion::required(condition, Level::Error, text, span));
        }
        Ok(())
    }

    /// Searches as vasm does, and last beside the including file.
    fn find_file(&mut self, scanner: &mut Scanner) -> Fallible<((PathBuf, Text), Span)> {
        let (file, span) = name(scanner, "a file name")?;
        let main = include::folder_of(self.unit.sources.first().map(|source| source.path.as_path()));
        let roots = &[Path::new(""), main][..if self.options.skip_source_folder { 1 } else { 2 }];
        let given = self.unit.include_paths.iter().chain(&self.include_folders);
        let below: Vec<PathBuf> = given.flat_map(|folder| roots.iter().map(move |root| root.join(folder))).collect();
        let folders = roots
            .iter()
            .copied()
            .chain(below.iter().map(PathBuf::as_path))
            .chain([include::folder_of(self.input.current_file())]);
        Ok((include::find(self.unit.files, file, folders, span)?, span))
    }

    fn include(&mut self, (path, text): (PathBuf, Text), span: Span) -> Fallible {
        if self.options.include_once && self.asm.sources.files().any(|read| read == path) {
            return Ok(());
        }
        self.input.push_file(&mut self.asm, &path, text, Some(span))
    }

    /// `.incbin file[, skip[, most]]`
    fn include_binary(&mut self, bytes: &[u8], span: Span, cursor: &mut Cursor) -> Fallible {
        let number = |asm: &mut _, cursor: &mut Cursor| self.expressions.number(asm, cursor);
        include::emit_binary(&mut self.asm, bytes, span, cursor, include::Count::AtMost, number)
    }

    fn select_cpu(&mut self, name: &[u8], span: Span) -> Fallible {
        let known = self.options.cpu_names.iter().find(|(own, _)| own.as_bytes().eq_ignore_ascii_case(name));
        let unknown = || {
            let names = alternatives(self.options.cpu_names.iter().map(|(own, _)| own));
            error(span, format!("there is no CPU `{}` here", brief(name))).help(format!("choose {names}"))
        };
        let encoder = known.and_then(|(_, real)| (self.unit.cpus)(real)).ok_or_else(unknown)?;
        self.earlier_encoders.push(std::mem::replace(&mut self.encoder, encoder));
        self.asm.cpu = self.encoder.cpu();
        let stale: Vec<_> = self
            .keywords
            .iter()
            .filter(|(_, keyword)| matches!(keyword, Keyword::Instruction(_) | Keyword::Directive(_)))
            .collect();
        for (name, _) in stale {
            self.keywords.remove(name);
        }
        Ok(())
    }
}
