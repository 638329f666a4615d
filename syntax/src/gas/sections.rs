//! Reading the directives that name sections.

use wes_core::text::brief;
use wes_core::{Cursor, Fallible, Kind, SectionId, Span, Token, error};
use wes_elf::*;

use super::Reader;
use super::expression::read_symbol;
use super::keywords::Directive;
use super::lexer::{skip_space, string};
use crate::shared::scanner::Scanner;

const TYPES: [(&str, u32); 6] = [
    ("progbits", SHT_PROGBITS),
    ("nobits", SHT_NOBITS),
    ("note", SHT_NOTE),
    ("init_array", SHT_INIT_ARRAY),
    ("fini_array", SHT_FINI_ARRAY),
    ("preinit_array", SHT_PREINIT_ARRAY),
];

/// Arm's flag for code that is never read as data.
const SHF_ARM_PURECODE: u32 = 0x2000_0000;

/// What the letters in quotes after a section's name say.
struct Letters {
    flags: u32,
    /// `?`: the section joins the current section's group.
    joins_group: bool,
}

impl Reader<'_> {
    /// `.text`, `.data` or `.bss`, with an optional subsection.
    pub(super) fn standard_section(&mut self, word: Token, cursor: &mut Cursor) -> Fallible {
        let name = self.out.asm.names.bytes(word.name()).to_ascii_lowercase();
        let section = self.out.named_section(&name, word.span);
        self.enter_subsection(section, cursor)
    }

    /// Enters the subsection whose number comes next, or else number 0.
    pub(super) fn enter_subsection(&mut self, section: SectionId, cursor: &mut Cursor) -> Fallible {
        let number = if cursor.at_end() { 0 } else { self.count(cursor, "a subsection's number")? };
        self.out.enter_subsection(section, number);
        Ok(())
    }

    /// `.struct offset`: labels count from there, and nothing is emitted.
    pub(super) fn structure(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let origin = if cursor.at_end() { 0 } else { self.number(cursor)? };
        self.out.enter_offsets(origin, span);
        Ok(())
    }

    pub(super) fn ident(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let text = cursor.expect_kind(Kind::STRING, "a string", &self.out.asm.names)?;
        self.out.comment(text.name(), span)
    }

    /// `.section name, "flags", %type, entry size, linked symbol, group, comdat, unique, number`
    pub(super) fn section(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        let (name, span) = section_name(scanner)?;
        let cursor = &mut self.operands(Token { span, ..word }, scanner, tokens);
        let key = SectionKey::named(self.out.asm.names.intern(&name));
        let mut request = SectionRequest { key, ..SectionRequest::default() };
        let mut subsection = Cursor::new(&[], span);
        if directive == Directive::PushSection {
            self.out.push_section();
            if cursor.kind_at(1) == Kind::NUMBER {
                subsection = Cursor::new(&cursor.rest()[1..2], span);
                cursor.skip(2);
            }
        }
        if cursor.eat(b',') {
            self.describe_section(&mut request, cursor)?;
        }
        cursor.expect_end(&self.out.asm.names)?;
        let section = self.out.section(request, span);
        self.enter_subsection(section, &mut subsection)
    }

    /// Reads all that follows a section's name.
    fn describe_section(&mut self, request: &mut SectionRequest, cursor: &mut Cursor) -> Fallible {
        let letters = cursor.expect_kind(Kind::STRING, "flags in quotes, such as \"ax\"", &self.out.asm.names)?;
        let letters = parse_letters(self.out.asm.names.bytes(letters.name()), letters.span)?;
        request.flags = letters.flags;
        // A comma may be all that `, @progbits` leaves, since `@` starts a comment.
        let mut has_more = cursor.eat(b',') && !cursor.at_end();
        if has_more && (cursor.eat(b'%') || cursor.kind() == Kind::STRING) {
            request.kind = self.section_type(cursor.take())?;
            has_more = cursor.eat(b',');
        }
        let with_operands =
            [(SHF_MERGE, "the size of an entry"), (SHF_LINK_ORDER, "a symbol"), (SHF_GROUP, "the group's name")];
        for (flag, operand) in with_operands.into_iter().filter(|(flag, _)| letters.flags & flag != 0) {
            if !has_more {
                let missing = cursor.unexpected(operand, &self.out.asm.names).help("or remove its flag");
                self.out.asm.diagnostics.push(missing.warning());
                request.flags &= !flag;
                continue;
            }
            match flag {
                SHF_MERGE => request.entry_size = self.count(cursor, operand)?,
                SHF_LINK_ORDER if cursor.kind() == Kind::NUMBER => cursor.skip(1),
                SHF_LINK_ORDER => {
                    let (id, _) = read_symbol(&mut self.out.asm, cursor)?;
                    request.key.linked_to = Some(self.out.asm.reference(id));
                }
                _ => request.key.group = Some(self.group(cursor)?),
            }
            has_more = cursor.eat(b',');
        }
        if letters.joins_group && request.key.group.is_none() {
            request.key.group = self.out.current_group();
        }
        if has_more {
            if !self.eat_word(cursor, b"unique") {
                return Err(cursor.unexpected("`unique` or the end of the statement", &self.out.asm.names));
            }
            cursor.expect(b',', &self.out.asm.names)?;
            request.key.unique = Some(self.count(cursor, "the section's number")?);
        }
        Ok(())
    }

    /// A type's name or number. The number 0 says nothing.
    fn section_type(&self, word: Token) -> Fallible<Option<u32>> {
        let is_named = |(name, _): &&(&str, u32)| name.as_bytes() == self.out.asm.names.bytes(word.name());
        let kind = match word.kind {
            Kind::NUMBER => u32::try_from(word.value).ok(),
            Kind::NAME | Kind::STRING => TYPES.iter().find(is_named).map(|&(_, kind)| kind),
            _ => None,
        };
        let unknown = || error(word.span, "there is no such type of section").help("write `%progbits` or `%nobits`");
        match kind.ok_or_else(unknown)? {
            0 => Ok(None),
            kind => Ok(Some(kind)),
        }
    }

    /// `name` or `name, comdat`. The name may be any text without a comma.
    fn group(&mut self, cursor: &mut Cursor) -> Fallible<Group> {
        let first = cursor.peek();
        cursor.skip(cursor.rest().iter().take_while(|token| token.kind != Kind::COMMA).count());
        let signature = match first.kind {
            Kind::STRING => first.name(),
            Kind::COMMA => return Err(cursor.unexpected("the group's name", &self.out.asm.names)),
            _ => self.out.asm.names.intern(self.out.asm.sources.bytes(first.span.to(cursor.previous()))),
        };
        let mut after_comma = *cursor;
        let is_comdat = after_comma.eat(b',') && self.eat_word(&mut after_comma, b"comdat");
        if is_comdat {
            *cursor = after_comma;
        }
        Ok(Group { signature, is_comdat })
    }
}

/// A section's name is text and no token, as it may hold `-` and the like.
fn section_name(scanner: &mut Scanner) -> Fallible<(Vec<u8>, Span)> {
    skip_space(scanner);
    let start = scanner.at;
    let mut name = Vec::new();
    if scanner.peek(0) == b'"' {
        string(scanner, &mut name).map_err(|why| error(scanner.span_from(start), why))?;
    } else {
        name.extend(scanner.take_while(|byte| !b" \t\r\n,;@".contains(&byte)));
    }
    let span = scanner.span_from(start);
    if name.is_empty() || name.contains(&0) {
        return Err(error(span, "expected a section's name here"));
    }
    Ok((name, span))
}

fn parse_letters(text: &[u8], span: Span) -> Fallible<Letters> {
    let mut letters = Letters { flags: 0, joins_group: text.contains(&b'?') };
    let mut scanner = Scanner::new(text, span);
    while let Some(&letter) = scanner.rest().first() {
        let flag = if letter.is_ascii_digit() { flag_number(&mut scanner) } else { scanner.take().and_then(flag_of) };
        letters.flags |= flag.ok_or_else(|| {
            error(span, format!("`{}` is no flag of a section", brief(&[letter])))
                .help("choose among a, w, x, e, o, y, M, S, G, T, R and ?")
        })?;
    }
    Ok(letters)
}

fn flag_of(letter: u8) -> Option<u32> {
    Some(match letter {
        b'a' => SHF_ALLOC,
        b'w' => SHF_WRITE,
        b'x' => SHF_EXECINSTR,
        b'e' => SHF_EXCLUDE,
        b'o' => SHF_LINK_ORDER,
        b'M' => SHF_MERGE,
        b'S' => SHF_STRINGS,
        b'G' => SHF_GROUP,
        b'T' => SHF_TLS,
        b'R' => SHF_GNU_RETAIN,
        b'y' => SHF_ARM_PURECODE,
        b'?' => 0,
        _ => return None,
    })
}

fn flag_number(scanner: &mut Scanner) -> Option<u32> {
    let mut radix = 10;
    if scanner.rest().starts_with(b"0x") {
        scanner.at += 2;
        radix = 16;
    }
    let digits = scanner.take_while(|byte| char::from(byte).is_digit(radix));
    u32::from_str_radix(&String::from_utf8_lossy(digits), radix).ok()
}
