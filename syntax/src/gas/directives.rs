//! Dispatching the directives, and those that are too small for a module of their own.

use std::path::Path;

use wes_core::{Cursor, Diagnostic, Fallible, Kind, Level, Token, error};
use wes_elf::Streamer;

use super::Reader;
use super::keywords::Directive;
use super::lexer::skip_statement;
use crate::shared::include;
use crate::shared::scanner::Scanner;

/// `.fail` with a lower code is an error.
const LEAST_WARNING_CODE: i64 = 500;

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn directive(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let span = word.span;
        // These read their operands as text.
        match directive {
            Directive::Integers(_) | Directive::Uleb128 | Directive::Sleb128
                if self.lone_number(directive, scanner) =>
            {
                return Ok(());
            }
            Directive::Strings { size, ending } => return self.strings(size, ending, scanner),
            Directive::Floats(size) => return self.floats(size, scanner),
            Directive::Macro => return self.define_macro(span, scanner),
            Directive::Iterate(over) => return self.iterate(over, span, scanner),
            Directive::Section | Directive::PushSection => return self.section(directive, word, scanner, tokens),
            Directive::Inert => {
                skip_statement(scanner);
                return Ok(());
            }
            _ => {}
        }
        let cursor = &mut self.operands(word, scanner, tokens);
        match directive {
            Directive::Integers(size) => self.integers(size, cursor)?,
            Directive::Uleb128 => self.each_value(cursor, Streamer::uleb128)?,
            Directive::Sleb128 => self.each_value(cursor, Streamer::sleb128)?,
            Directive::Loc => self.loc(span, cursor)?,
            _ => self.rarer_directive(directive, word, scanner, cursor)?,
        }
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
            Directive::AlternateMacros => self.macros.is_alternate = true,
            Directive::NoAlternateMacros => self.macros.is_alternate = false,
            Directive::EndMacro => return Err(error(span, "no `.macro` is open here").help("remove this line")),
            Directive::EndRepeat => {
                return Err(error(span, "no `.rept` or `.irp` is open here").help("remove this line"));
            }
            Directive::Include => {
                let file = self.find_file(cursor)?;
                cursor.expect_end(&self.out.asm.names)?;
                self.suspend(*scanner);
                self.input.push_file(&mut self.out.asm, &file.path, file.text, Some(span))?;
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
            Directive::List | Directive::NoList => self.out.asm.hide_lines(directive == Directive::NoList),
            _ => {
                let refusal = error(span, format!("wes does not support `{}`", self.out.asm.names.show(word.name())));
                return Err(refusal.help("remove it, or emit its bytes with data directives"));
            }
        }
        Ok(())
    }

    /// Looks in the current folder, then on the include path, and last beside the including file.
    pub(super) fn find_file(&mut self, cursor: &mut Cursor) -> Fallible<include::FoundFile> {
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

    /// What `.error`, `.warning`, `.print` or `.fail` says.
    fn message(&mut self, directive: Directive, word: Token, cursor: &mut Cursor) -> Fallible<Box<Diagnostic>> {
        if directive == Directive::Fail {
            let (code, _) = self.expressions.number(&mut self.out.asm, cursor)?;
            let level = if code < LEAST_WARNING_CODE { Level::Error } else { Level::Warning };
            return Ok(error(word.span, format!("the source fails with code {code}")).at_level(level));
        }
        let text = if cursor.at_end() {
            format!("the source has reached `{}`", self.out.asm.names.show(word.name()))
        } else {
            let text = cursor.expect_kind(Kind::STRING, "a message in quotes", &self.out.asm.names)?;
            String::from_utf8_lossy(self.out.asm.names.bytes(text.name())).into_owned()
        };
        let level = match directive {
            Directive::Print => Level::Note,
            Directive::Warning => Level::Warning,
            _ => Level::Error,
        };
        Ok(error(word.span, text).at_level(level))
    }
}
