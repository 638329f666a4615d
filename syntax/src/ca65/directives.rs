//! Dispatching the directives, and those that are too small for a module of their own.

use wes_core::annex::ScopeKind;
use wes_core::text::brief;
use wes_core::{Assertion, Cursor, Fallible, Kind, Level, Name, ScopeId, Span, Token, error, limits};

use super::Reader;
use super::functions::{choice, string};
use super::keywords::{Keyword, spelling};
use super::segments::Segments;
use super::settings::{FEATURES, Feature};
use super::sizes::Size;

/// Each with its level, and whether only the linker checks it.
const ASSERT_ACTIONS: [(&str, (Level, bool)); 6] = [
    ("warning", (Level::Warning, false)),
    ("error", (Level::Error, false)),
    ("ldwarning", (Level::Warning, true)),
    ("lderror", (Level::Error, true)),
    ("warn", (Level::Warning, false)),
    ("ldwarn", (Level::Warning, true)),
];

/// A source with so many scopes is likely to go on with them, and to mention a name in one every so many bytes.
const MANY_SCOPES: usize = 16;
const BYTES_PER_SYMBOL: usize = 48;

fn push<T>(stack: &mut Vec<(T, Span)>, item: T, token: Token) -> Fallible {
    if stack.len() >= limits::BLOCK_DEPTH {
        return Err(error(
            token.span,
            format!("`{}` nests deeper than the limit of {}", spelling(&token), limits::BLOCK_DEPTH),
        )
        .fatal());
    }
    stack.push((item, token.span));
    Ok(())
}

fn pop<T>(stack: &mut Vec<(T, Span)>, token: Token) -> Fallible<T> {
    let pusher = || spelling(&token).replace("pop", "push");
    stack
        .pop()
        .map(|(item, _)| item)
        .ok_or_else(|| error(token.span, "there is nothing to restore").help(format!("put `{}` above", pusher())))
}

impl Reader<'_> {
    /// `cursor` is at the keyword.
    pub(super) fn directive(&mut self, keyword: Keyword, cursor: &mut Cursor) -> Fallible {
        let token = cursor.take();
        let span = token.span;
        let unopened = |opener: &str| error(span, format!("no `{opener}` is open here"));
        match keyword {
            Keyword::Data(datum) => self.data(datum, cursor)?,
            Keyword::Asciiz => self.terminated_string(cursor)?,
            Keyword::Res => self.reserve(span, cursor)?,
            Keyword::Align => self.align(span, cursor)?,
            Keyword::Tag => self.tag(span, cursor)?,
            Keyword::If(..) | Keyword::ElseIf | Keyword::Else | Keyword::EndIf => {
                self.conditional(keyword, span, cursor)?
            }

            Keyword::Macro => self.define_macro(span, cursor)?,
            Keyword::Define => self.define(cursor)?,
            Keyword::DeleteMacro | Keyword::Undefine => self.delete_macro(keyword, cursor)?,
            Keyword::Repeat => self.repeat(span, cursor)?,
            Keyword::ExitMacro if self.exit_macro(span) => {}
            Keyword::EndMacro | Keyword::ExitMacro | Keyword::Local => return Err(unopened(".macro")),
            Keyword::EndRepeat => return Err(unopened(".repeat")),
            Keyword::Include => self.include(cursor)?,
            Keyword::IncBin => self.include_binary(cursor)?,
            Keyword::MacPack => self.package(cursor)?,
            Keyword::End => {
                cursor.skip(cursor.rest().len());
                self.input.skip_frames(0);
            }

            Keyword::Proc | Keyword::Scope => self.open_scope(keyword == Keyword::Proc, span, cursor)?,
            Keyword::EndProc | Keyword::EndScope => self.end_scope(keyword == Keyword::EndProc, span)?,
            Keyword::Record(layout) => self.open_record(layout, None, span, cursor)?,
            Keyword::Enum => self.open_enumeration(span, cursor)?,
            Keyword::EndRecord(_) | Keyword::EndEnum => return Err(unopened(&spelling(&token).replace("end", ""))),
            Keyword::Share(sharing, size) => self.share(sharing, size, cursor)?,
            Keyword::Table(table) => self.table_entry(table, cursor)?,
            Keyword::AutoImport => self.imports_automatically = self.switch(cursor)?,
            Keyword::ReferTo => {
                let (symbol, _) = self.context.symbol(&mut self.asm, cursor)?;
                self.asm.symbols[symbol].is_referenced = true;
            }

            Keyword::Segment => self.segment(cursor)?,
            Keyword::Standard(name) => {
                let name = self.asm.names.intern(name.as_bytes());
                self.use_segment(name, Size::UNKNOWN, span)?;
            }
            Keyword::PushSeg => push(&mut self.segments.stack, self.asm.current_section(), token)?,
            Keyword::PopSeg => pop(&mut self.segments.stack, token).map(|segment| self.switch_segment(segment))?,
            Keyword::Org => self.origin(cursor)?,
            Keyword::Reloc => self.asm.set_phase(None),

            Keyword::Cpu(processor) => self.select_cpu(processor, span)?,
            Keyword::SetCpu => self.set_cpu(cursor)?,
            Keyword::PushCpu => push(&mut self.cpu_stack, self.context.cpus.current, token)?,
            Keyword::PopCpu => self.context.cpus.current = pop(&mut self.cpu_stack, token)?,
            Keyword::Width(directive) => self.set_width(directive, span)?,
            Keyword::Smart => self.is_smart = self.switch(cursor)?,

            Keyword::Charmap => {
                let byte = self.context.bounded(&mut self.asm, cursor, "the character", 0, u8::MAX)?;
                cursor.expect(b',', &self.asm.names)?;
                let code = self.context.bounded(&mut self.asm, cursor, "the code", 0, u8::MAX)?;
                self.context.charmap.set(byte, code);
            }
            Keyword::PushCharmap => push(&mut self.charmap_stack, self.context.charmap.clone(), token)?,
            Keyword::PopCharmap => self.context.charmap = pop(&mut self.charmap_stack, token)?,
            Keyword::Feature | Keyword::Case | Keyword::LineCont | Keyword::LocalChar => {
                let changed = self.change_lexer(keyword, cursor);
                self.context.lexer.update();
                changed?;
            }

            Keyword::Assert => self.assert(cursor)?,
            Keyword::Message(level) => {
                let text = String::from_utf8_lossy(string(&self.asm, cursor)?).into_owned();
                // Printed text has no place, which keeps it in the order printed.
                self.asm.diagnostics.push(error((level != Level::Note).then_some(span), text).at_level(level));
                if level != Level::Note {
                    cursor.skip(cursor.rest().len());
                }
            }
            Keyword::List => self.switch(cursor).map(|is_on| self.asm.hide_lines(!is_on))?,
            Keyword::ListingLayout
                if cursor.kind() == Kind::NAME && self.asm.names.bytes(cursor.peek().name()) == b"unlimited" =>
            {
                cursor.skip(1)
            }
            Keyword::ListingLayout => self.context.constant(&mut self.asm, cursor).map(drop)?,
            Keyword::FileOption => self.file_option(cursor)?,
            Keyword::DebugInfo => self.switch(cursor).map(|is_on| self.set_debug_info(is_on))?,
            Keyword::Dbg => self.debug_directive(cursor)?,

            Keyword::Set => {
                return Err(error(span, "`.set` goes after the variable's name").help("write `name .set value`"));
            }
            Keyword::Function(_)
            | Keyword::Variable(_)
            | Keyword::ParamCount
            | Keyword::Operator(_)
            | Keyword::Rewrite(_) => {
                return Err(error(
                    span,
                    format!("`{}` belongs in an expression, and cannot start a statement", spelling(&token)),
                ));
            }
        }
        Ok(())
    }

    /// Reads `on`, `off`, `+` or `-`. Nothing means on.
    fn switch(&mut self, cursor: &mut Cursor) -> Fallible<bool> {
        match cursor.kind() {
            Kind::END | Kind::COMMA => Ok(true),
            Kind(b'+' | b'-') => Ok(cursor.take().is(b'+')),
            _ => choice(&self.asm, cursor, "a setting", &[("on", true), ("off", false)]),
        }
    }

    fn change_lexer(&mut self, keyword: Keyword, cursor: &mut Cursor) -> Fallible {
        match keyword {
            Keyword::Case => self.context.lexer.ignores_case = !self.switch(cursor)?,
            Keyword::LineCont => {
                self.switch(cursor).map(|is_on| self.context.lexer.features.set(Feature::LineContinuations, is_on))?
            }
            Keyword::LocalChar => match cursor.expect_kind(Kind::CHARACTER, "`'@'` or `'?'`", &self.asm.names)? {
                mark if matches!(mark.value as u8, b'@' | b'?') => self.context.lexer.local_mark = mark.value as u8,
                other => return Err(error(other.span, "a local label can start only with `@` or `?`")),
            },
            _ => loop {
                let feature = choice(&self.asm, cursor, "a feature", &FEATURES)?;
                self.switch(cursor).map(|is_on| self.context.lexer.features.set(feature, is_on))?;
                if !cursor.eat(b',') {
                    break;
                }
            },
        }
        Ok(())
    }

    /// `.proc name[: size]` and `.scope [name][: size]`
    fn open_scope(&mut self, is_procedure: bool, mut span: Span, cursor: &mut Cursor) -> Fallible {
        let mut name = Name::default();
        let mut label = None;
        if cursor.kind() == Kind::NAME {
            name = cursor.peek().name();
            span = cursor.peek().span;
            let symbol =
                is_procedure.then(|| self.context.symbol(&mut self.asm, &mut Cursor::new(&cursor.rest()[..1], span)));
            label = symbol.and_then(|symbol| self.asm.diagnostics.check(symbol)).map(|(symbol, _)| symbol);
            cursor.skip(1);
        }
        let size = self.optional_size(cursor);
        let size = self.asm.diagnostics.check(size).unwrap_or_default();
        if let Some(label) = label {
            let defined = self.context.scopes.define_label(&mut self.asm, label, size, span);
            if self.asm.diagnostics.check(defined).is_none() {
                name = Name::default();
            }
        }
        if self.context.notes.scopes.len() == MANY_SCOPES && self.context.scopes.current == ScopeId::GLOBAL {
            self.asm.symbols.reserve_scoped(self.text.len() / BYTES_PER_SYMBOL);
        }
        let start = self.segments.mark(&self.asm);
        let block = self.context.scopes.open(&mut self.asm, name, ScopeKind::Block, span, start)?;
        (block.label, block.size) = (label, size.or(block.size));
        Ok(())
    }

    fn end_scope(&mut self, is_procedure: bool, span: Span) -> Fallible {
        let opener = if is_procedure { ".proc" } else { ".scope" };
        let unopened = || error(span, format!("no `{opener}` is open here"));
        let block = *self.context.scopes.block(self.context.scopes.current).ok_or_else(unopened)?;
        let own = Some(Segments::growth(&self.asm, block.start)).filter(|&bytes| bytes > 0);
        let elsewhere = || Some(self.segments.since(&self.asm, block.start).first()?.bytes.len() as u32);
        self.close_scope(own.or_else(elsewhere));
        if block.label.is_some() != is_procedure {
            let closer = if is_procedure { ".endscope" } else { ".endproc" };
            return Err(unopened().label(block.span, "this is open").help(format!("write `{closer}`")));
        }
        Ok(())
    }

    /// `.assert condition, action[, "message"]`
    fn assert(&mut self, cursor: &mut Cursor) -> Fallible {
        let (condition, span) = self.context.value(&mut self.asm, cursor)?;
        cursor
            .expect(b',', &self.asm.names)
            .map_err(|missing| missing.help("write `.assert condition, error, \"message\"`"))?;
        let (level, is_for_linker) = choice(&self.asm, cursor, "an action", &ASSERT_ACTIONS)?;
        let text = if cursor.eat(b',') { string(&self.asm, cursor)? } else { b"assertion failed" };
        if condition.as_number().is_none_or(|value| value == 0) {
            let assertion = Assertion::required(condition, level, brief(text).into_owned(), span);
            if is_for_linker { &mut self.linker_assertions } else { &mut self.asm.assertions }.push(assertion);
        }
        Ok(())
    }

    /// `.fileopt kind, "text"`. The text is a remark in ca65's object, which no tool but od65 reads.
    fn file_option(&mut self, cursor: &mut Cursor) -> Fallible {
        match cursor.kind() {
            Kind::NAME => {
                choice(&self.asm, cursor, "a kind of remark", &[("author", ()), ("comment", ()), ("compiler", ())])?
            }
            _ => self.context.bounded(&mut self.asm, cursor, "the kind", 0, u8::MAX).map(drop)?,
        }
        cursor.expect(b',', &self.asm.names)?;
        string(&self.asm, cursor).map(drop)
    }
}
