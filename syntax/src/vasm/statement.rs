//! One line: its label, then an assignment, an instruction, a directive or a macro call.

use wes_core::{Binding, Cursor, Definition, Diagnostic, Expr, Fallible, Kind, ScopeId, Span, SymbolId, Token, error};

use super::Reader;
use super::keywords::{Assignment, Directive, Keyword, dotted_directives};
use super::sections::{NO_ADDRESS_SIZE, ZERO_PAGE_BITS, claim_address};
use crate::shared::instruction::unknown;
use crate::shared::locals::DOT_NAME;
use crate::shared::pratt::Grammar;
use crate::shared::scanner::Scanner;

/// What to write for `.elseif`, which vasm lacks.
const FOR_ELSE_IF: &str = "`.else`, with an `.if` inside it and a second `.endif`";

/// The name at the start of a line.
#[derive(Clone, Copy)]
pub struct Label {
    /// `name`, `.name`, `name` and `.local`, or a lone `:`.
    tokens: [Token; 2],
    length: usize,
    has_colon: bool,
}

impl Label {
    pub fn token(&self) -> Token {
        self.tokens[0]
    }

    fn cursor(&self) -> Cursor<'_> {
        Cursor::new(&self.tokens[..self.length], Span::NONE)
    }
}

fn is_name(token: &Token) -> bool {
    matches!(token.kind, Kind::NAME | DOT_NAME)
}

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn line(&mut self, mut scanner: Scanner, span: Span, tokens: &mut Vec<Token>) -> Fallible {
        let is_active = self.input.conditionals.is_active();
        if is_active {
            self.asm.begin_line(span);
        }
        if scanner.peek(0) == b'*' && self.options.star_comments {
            return Ok(());
        }
        let Some(first) = scanner.token(&self.lexer, &mut self.asm.names, Kind::END) else { return Ok(()) };
        if first.kind == Kind::NAME
            && is_active
            && first.span.start != span.start
            && scanner.peek(0) != b'.'
            && let Keyword::Instruction(mnemonic) = self.keyword(first.name())
        {
            scanner.skip_blanks();
            if !matches!(scanner.peek(0), b':' | b'=') {
                scanner.tokens(&self.lexer, &mut self.asm.names, tokens);
                let cursor = &mut Cursor::new(tokens, first.span);
                return self.encoder.instruction(&mut self.asm, mnemonic, first.span, cursor, &mut self.expressions);
            }
            scanner.seek(first.span.end);
        }
        self.other_line(first, scanner, span, tokens)
    }

    /// A line that is not just an indented instruction.
    #[inline(never)]
    fn other_line(&mut self, first: Token, mut scanner: Scanner, span: Span, tokens: &mut Vec<Token>) -> Fallible {
        let label = self.label_field(first, span, &mut scanner);
        let word =
            if label.is_some() { scanner.token(&self.lexer, &mut self.asm.names, Kind::END) } else { Some(first) };
        let keyword = word.filter(is_name).map_or(Keyword::None, |word| self.keyword(word.name()));
        if !self.input.conditionals.is_active() {
            return self.skipped_line(label, word, keyword, scanner, span, tokens);
        }
        let result = self.statement(label, word, keyword, scanner, tokens);
        // A statement in column 1 fails on its operands, which hides the real cause.
        if result.is_err()
            && keyword == Keyword::None
            && let Some(label) = label
            && !label.has_colon
            && word.is_some_and(|word| !word.is(b'='))
            && self.keyword(label.token().name()) != Keyword::None
        {
            return Err(self.unindented(label.token()));
        }
        result.map_err(|failure| self.explain_section_word(word, scanner, failure))
    }

    /// A lone `.text`, `.data` or `.bss` fails for want of an operand, which hides that it was meant to start a section.
    #[cold]
    fn explain_section_word(&self, word: Option<Token>, rest: Scanner, failure: Box<Diagnostic>) -> Box<Diagnostic> {
        let Some(word) = word.filter(is_name) else { return failure };
        let lower = self.asm.names.show(word.name()).to_ascii_lowercase();
        let name = lower.trim_start_matches('.');
        let is_alone = matches!(rest.rest().trim_ascii_start(), [] | [b';', ..]);
        if !is_alone || !matches!(name, "text" | "data" | "bss") || self.options.section_words {
            return failure;
        }
        error(word.span, format!("`{lower}` emits its operands, and has none here"))
            .help(format!("to start a section, write `.section {name}`, or build with `wes vasm -sect`"))
    }

    /// Reads the rest of the label, if `first` starts one.
    #[inline]
    fn label_field(&mut self, first: Token, line: Span, scanner: &mut Scanner) -> Option<Label> {
        let is_in_column_one = first.span.start == line.start;
        let mut label = Label { tokens: [first; 2], length: 1, has_colon: first.is(b':') };
        if !is_name(&first) {
            return if label.has_colon { Some(label) } else { None };
        }
        let mut ahead = *scanner;
        let is_statement = !is_in_column_one && self.keyword(first.name()) != Keyword::None;
        if ahead.peek(0) == b'.' && first.kind == Kind::NAME && !is_statement {
            label.tokens[1] = ahead.token(&self.lexer, &mut self.asm.names, Kind::END)?;
            label.length = 2;
        }
        let is_spaced = matches!(ahead.peek(0), b' ' | b'\t');
        ahead.skip_blanks();
        // `bne :-` has no label.
        let is_unnamed_reference = is_spaced && matches!(ahead.peek(1), b'+' | b'-');
        label.has_colon = !is_unnamed_reference && ahead.eat(b':');
        let may_be_assigned =
            !is_statement || (matches!(self.keyword(first.name()), Keyword::Directive(_)) && first.kind == Kind::NAME);
        if is_in_column_one
            || label.has_colon
            || ahead.peek(0) == b'='
            || (may_be_assigned && self.starts_assignment(ahead))
        {
            *scanner = ahead;
            return Some(label);
        }
        None
    }

    /// Whether `.equ` or one of its kin comes next, and a value after that.
    fn starts_assignment(&mut self, mut scanner: Scanner) -> bool {
        let next = scanner.token(&self.lexer, &mut self.asm.names, Kind::END).filter(is_name);
        let Some(word) = next else { return false };
        let has_value = word.kind == DOT_NAME || !matches!(scanner.rest().trim_ascii_start(), [] | [b';' | b',', ..]);
        has_value && matches!(self.keyword(word.name()), Keyword::Directive(Directive::Assign(_)))
    }

    fn skipped_line(
        &mut self,
        label: Option<Label>,
        word: Option<Token>,
        keyword: Keyword,
        scanner: Scanner,
        span: Span,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        if let (Some(word), Keyword::Directive(directive)) = (word, keyword)
            && keyword.is_conditional()
        {
            self.asm.begin_line(span);
            return self.directive(directive, word, scanner, tokens);
        }
        if let Some(label) = label.filter(|label| !label.has_colon) {
            self.suspect_skipped_label(label.token());
        }
        self.note_skipped_operands(scanner);
        // In column 1 it reads as a label, and its condition as the statement.
        let statement = match label {
            Some(label) if !label.has_colon && keyword == Keyword::None => Some(label.token()),
            _ => word,
        };
        let is_assignment = word.is_some_and(|word| word.is(b'='));
        match statement {
            Some(first) if is_name(&first) && word.is_some() && !is_assignment => self.refuse_else_if(first),
            _ => Ok(()),
        }
    }

    fn refuse_else_if(&mut self, word: Token) -> Fallible {
        if self.keyword(word.name()) != Keyword::None {
            return Ok(());
        }
        self.input.conditionals.refuse_foreign_branch(self.asm.names.bytes(word.name()), word.span, FOR_ELSE_IF)
    }

    #[inline]
    fn instruction(
        &mut self,
        mnemonic: wes_core::Mnemonic,
        word: Token,
        scanner: Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let cursor = &mut self.operands(word, scanner, tokens);
        self.encoder.instruction(&mut self.asm, mnemonic, word.span, cursor, &mut self.expressions)
    }

    /// The tokens after `word`.
    #[inline]
    pub(super) fn operands<'t>(&mut self, word: Token, mut scanner: Scanner, tokens: &'t mut Vec<Token>) -> Cursor<'t> {
        scanner.tokens(&self.lexer, &mut self.asm.names, tokens);
        Cursor::new(tokens, word.span)
    }

    fn statement(
        &mut self,
        label: Option<Label>,
        word: Option<Token>,
        mut keyword: Keyword,
        mut scanner: Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        if word.is_some_and(|word| word.is(b'*')) {
            scanner.skip_blanks();
            keyword = if scanner.eat(b'=') { Keyword::Directive(Directive::Org) } else { Keyword::None };
        } else if word.is_some_and(|word| word.is(b'=')) {
            keyword = Keyword::Directive(Directive::Assign(Assignment::Once));
        }
        let Some(word) = word else {
            return match label {
                Some(label) => self.define_label(label, None, &[]),
                None => Ok(()),
            };
        };
        let Some(label) = label else { return self.unlabelled(word, keyword, scanner, tokens) };
        match keyword {
            Keyword::Directive(Directive::Assign(how)) => {
                let (symbol, span) = self.expressions.symbol(&mut self.asm, &mut label.cursor())?;
                let cursor = &mut self.operands(word, scanner, tokens);
                self.assign(symbol, span, how, cursor)
            }
            Keyword::Directive(Directive::Macro) => self.define_macro(Some(label.token()), word, scanner, tokens),
            Keyword::Directive(Directive::Struct) => self.begin_structure(label.token()),
            // The label belongs to the new place, unless this is `* = * + n`, which reserves space.
            Keyword::Directive(Directive::Org | Directive::Section)
                if !scanner.rest().trim_ascii_start().starts_with(b"*") =>
            {
                self.unlabelled(word, keyword, scanner, tokens)?;
                self.define_label(label, Some(word), scanner.rest())
            }
            _ => {
                let defined = self.define_label(label, Some(word), scanner.rest());
                self.asm.diagnostics.check(defined);
                self.unlabelled(word, keyword, scanner, tokens)
            }
        }
    }

    fn unlabelled(&mut self, word: Token, keyword: Keyword, scanner: Scanner, tokens: &mut Vec<Token>) -> Fallible {
        if word.kind == Kind::NAME && scanner.peek(0) == b'.' {
            // `add.b` is a mnemonic if the CPU has it, and otherwise `add` with a local label.
            let mut after = scanner;
            let (text, span) = self.whole_word(word, &mut after);
            if let Some(mnemonic) = self.encoder.lookup(&text.to_ascii_lowercase()) {
                return self.instruction(mnemonic, Token { span, ..word }, after, tokens);
            }
        }
        match keyword {
            Keyword::Instruction(mnemonic) => self.instruction(mnemonic, word, scanner, tokens),
            Keyword::Directive(directive) => self.directive(directive, word, scanner, tokens),
            Keyword::Macro(index) => self.call_macro(index, word.span, scanner),
            Keyword::Shadowed(index) => Err(self.shadowed_macro(index, word.span)),
            Keyword::Structure(index) => {
                let cursor = &mut self.operands(word, scanner, tokens);
                self.emit_structure(index, cursor)
            }
            Keyword::None if is_name(&word) => self.other_statement(word, scanner, tokens),
            Keyword::None => {
                Err(Cursor::new(&[word], word.span)
                    .unexpected("a label, an instruction or a directive", &self.asm.names))
            }
        }
    }

    /// The text and span of a word together with any dotted parts that follow it directly.
    fn whole_word(&self, word: Token, scanner: &mut Scanner) -> (Vec<u8>, Span) {
        let rest = scanner.take_while(|byte| byte == b'.' || byte == b'_' || byte.is_ascii_alphanumeric());
        ([self.asm.names.bytes(word.name()), rest].concat(), word.span.to(scanner.span_from(0)))
    }

    /// A directive of the CPU, or a mistake.
    fn other_statement(&mut self, word: Token, mut scanner: Scanner, tokens: &mut Vec<Token>) -> Fallible {
        let (text, span) = self.whole_word(word, &mut scanner);
        let lower = text.to_ascii_lowercase();
        let cursor = &mut self.operands(word, scanner, tokens);
        let name = lower.strip_prefix(b".").unwrap_or(&lower);
        if self.encoder.directive(&mut self.asm, name, span, cursor, &mut self.expressions)? {
            return cursor.expect_end(&self.asm.names);
        }
        let directives = if word.kind == DOT_NAME { dotted_directives() } else { Vec::new() };
        let macros = self
            .keywords
            .iter()
            .filter(|(_, keyword)| matches!(keyword, Keyword::Macro(_)))
            .map(|(name, _)| self.asm.names.bytes(name));
        let others = directives.iter().map(String::as_bytes).chain(macros);
        let diagnostic = unknown(self.encoder.as_ref(), &text, span, others);
        let instead = match &lower[..] {
            b".res" => "`.ds`",
            b".setcpu" => "`.cpu`",
            b".segment" => "`.section`",
            b".export" | b".import" => "`.global`",
            b".dword" => "`.di32`",
            b".elseif" | b".elif" => FOR_ELSE_IF,
            _ => return Err(diagnostic),
        };
        Err(error(span, diagnostic.message).help(format!("write {instead}")))
    }

    /// `word` follows the label on its line, and `rest` follows that.
    fn define_label(&mut self, label: Label, word: Option<Token>, rest: &[u8]) -> Fallible {
        let token = label.token();
        claim_address(&mut self.asm);
        if token.is(b':') {
            self.expressions.unnamed.define(&mut self.asm, token.span)?;
            return Ok(());
        }
        let (mut scope, mut name, span) = self.expressions.symbol_name(&mut self.asm, &mut label.cursor())?;
        if scope == ScopeId::GLOBAL && self.sections.is_in_structure() {
            name = self.asm.names.intern(&[b".", self.asm.names.bytes(name)].concat());
            scope = self.expressions.locals.current(&mut self.asm);
        } else if scope == ScopeId::GLOBAL {
            self.expressions.locals.owner = name;
        }
        let symbol = self.asm.symbols.mention(scope, name, span);
        self.asm.define_label(symbol, span)?;
        let bits = self.asm.header(self.asm.current_section()).attributes;
        self.describe(symbol, bits);
        if !label.has_colon && label.length == 1 {
            self.suspect_label(symbol, token, word, rest);
        }
        if self.options.check_labels
            && matches!(self.keyword(token.name()), Keyword::Instruction(_) | Keyword::Directive(_))
        {
            let alike = error(span, "this label is spelt like an instruction or a directive");
            self.asm.diagnostics.push(alike.help("rename it, or indent it").warning());
        }
        Ok(())
    }

    /// Gives a new symbol its address size in bits, unless it has one, and exports it if all symbols are exported.
    fn describe(&mut self, symbol: SymbolId, bits: u32) {
        let symbol = &mut self.asm.symbols[symbol];
        if symbol.attributes == NO_ADDRESS_SIZE {
            symbol.attributes = bits;
        }
        if self.options.export_all && symbol.scope == ScopeId::GLOBAL && symbol.binding == Binding::Local {
            symbol.binding = Binding::Global;
        }
    }

    pub(super) fn assign(&mut self, symbol: SymbolId, span: Span, how: Assignment, cursor: &mut Cursor) -> Fallible {
        if how != Assignment::Again {
            self.expressions.defining = Some(symbol);
        }
        let value = self.expressions.expression(&mut self.asm, cursor);
        self.expressions.defining = None;
        // After an error the symbol is still defined, to spare further ones.
        let expr = value.as_ref().map_or(Expr::number(0), |(expr, _)| *expr);
        if how == Assignment::Again {
            self.set_variable(symbol, expr, span)?;
        } else {
            self.asm.define(symbol, Definition::Expr(expr), span)?;
            let bits = if how == Assignment::ZeroPage { ZERO_PAGE_BITS } else { NO_ADDRESS_SIZE };
            self.describe(symbol, bits);
        }
        value?;
        cursor.expect_end(&self.asm.names)
    }

    pub(super) fn set_variable(&mut self, mut id: SymbolId, value: Expr, span: Span) -> Fallible {
        let symbol = &self.asm.symbols[id];
        if symbol.span != span && !symbol.is_defined() && symbol.binding == Binding::Local {
            self.early_uses.push(id);
            id = self.asm.symbols.add_version(symbol.scope, symbol.name, span);
        }
        self.asm.assign(id, value, span)?;
        Ok(())
    }
}
