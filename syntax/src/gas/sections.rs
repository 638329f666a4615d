//! Sections: naming them, their flags and groups, and the stack of them.

use wes_core::elf::*;
use wes_core::text::brief;
use wes_core::{
    Assembler, Cursor, Fallible, Kind, Name, Origin, SectionHeader, SectionId, SectionKind, Span, Token, Unit, error,
};

use super::Reader;
use super::expression::read_symbol;
use super::keywords::Directive;
use super::lexer::{skip_space, string};
use super::subsections::Subsections;
use crate::shared::scanner::Scanner;

const CODE: u32 = SHF_ALLOC | SHF_EXECINSTR;
const DATA: u32 = SHF_ALLOC | SHF_WRITE;
/// The types of the arrays of constructors and destructors.
const POINTER_ARRAYS: std::ops::RangeInclusive<u32> = 14..=16;

const TYPES: [(&str, u32); 6] = [
    ("progbits", SHT_PROGBITS),
    ("nobits", SHT_NOBITS),
    ("note", SHT_NOTE),
    ("init_array", 14),
    ("fini_array", 15),
    ("preinit_array", 16),
];

/// The names that imply a type and flags. One that ends in `.` also stands for every name that starts so.
const CONVENTIONS: [(&str, u32, u32); 24] = [
    (".text.", SHT_PROGBITS, CODE),
    (".rodata.", SHT_PROGBITS, SHF_ALLOC),
    (".data.", SHT_PROGBITS, DATA),
    (".bss.", SHT_NOBITS, DATA),
    (".rodata1", SHT_PROGBITS, SHF_ALLOC),
    (".data1", SHT_PROGBITS, DATA),
    (".init", SHT_PROGBITS, CODE),
    (".fini", SHT_PROGBITS, CODE),
    (".plt", SHT_PROGBITS, CODE),
    (".got", SHT_PROGBITS, DATA),
    (".init_array.", 14, DATA),
    (".fini_array.", 15, DATA),
    (".preinit_array.", 16, DATA),
    (".noinit.", SHT_NOBITS, DATA),
    (".persistent.bss", SHT_NOBITS, DATA),
    (".persistent.", SHT_PROGBITS, DATA),
    (".tdata.", SHT_PROGBITS, DATA | SHF_TLS),
    (".tbss.", SHT_NOBITS, DATA | SHF_TLS),
    (".gnu.linkonce.b.", SHT_NOBITS, DATA),
    (".gnu.linkonce.n.", SHT_NOBITS, DATA),
    (".gnu.linkonce.p.", SHT_PROGBITS, DATA),
    (".note.GNU-stack", SHT_PROGBITS, 0),
    (".note.", SHT_NOTE, 0),
    (".comment", SHT_PROGBITS, 0),
];

fn convention(name: &[u8]) -> Option<(u32, u32)> {
    let applies = |known: &str| match known.strip_suffix('.') {
        Some(stem) => name == stem.as_bytes() || name.starts_with(known.as_bytes()),
        None => name == known.as_bytes(),
    };
    CONVENTIONS.iter().find(|(known, ..)| applies(known)).map(|&(_, kind, flags)| (kind, flags))
}

/// Finds or adds a section whose name says what it is.
fn conventional(asm: &mut Assembler, name: &[u8], span: Span) -> SectionId {
    let ((kind, flags), key) =
        (convention(name).unwrap_or((SHT_PROGBITS, 0)), SectionKey::named(asm.names.intern(name)));
    asm.elf_section(SectionFacts { key, kind, entry_size: 0 }, flags, span)
}

/// Finds or adds a section of strings that a linker may merge.
pub fn of_strings(asm: &mut Assembler, name: &[u8], span: Span) -> SectionId {
    let key = SectionKey::named(asm.names.intern(name));
    asm.elf_section(SectionFacts { key, kind: SHT_PROGBITS, entry_size: 1 }, SHF_MERGE | SHF_STRINGS, span)
}

#[derive(Default)]
pub struct Sections {
    pub parts: Subsections,
    previous: Option<SectionId>,
    /// What `.pushsection` left: the current section and the previous one.
    stack: Vec<(SectionId, Option<SectionId>)>,
    /// The last section in which an instruction was found to be in order.
    checked_for_code: Option<SectionId>,
}

impl Sections {
    pub fn new(asm: &mut Assembler, unit: &Unit) -> Self {
        let text = conventional(asm, b".text", Span::NONE);
        asm.switch_section(text);
        // An object starts with these three. In a flat image, sections go in the order in which the source names them.
        if unit.origin.is_none() {
            conventional(asm, b".data", Span::NONE);
            conventional(asm, b".bss", Span::NONE);
        }
        Self::default()
    }
}

impl Reader<'_> {
    fn enter(&mut self, section: SectionId) {
        self.sections.previous = Some(self.asm.current_section());
        self.asm.switch_section(section);
    }

    /// Enters the part of `.bss` that holds local commons.
    pub(super) fn enter_bss(&mut self, span: Span) {
        let bss = conventional(&mut self.asm, b".bss", span);
        let part = self.sections.parts.find(&mut self.asm, bss, 1);
        self.enter(part);
    }

    /// `.text`, `.data` or `.bss`, with an optional subsection.
    pub(super) fn standard_section(&mut self, word: Token, cursor: &mut Cursor) -> Fallible {
        let name = self.asm.names.bytes(word.name()).to_ascii_lowercase();
        let section = conventional(&mut self.asm, &name, word.span);
        self.enter_part(section, cursor)
    }

    /// Enters the subsection whose number comes next, or else number 0.
    pub(super) fn enter_part(&mut self, section: SectionId, cursor: &mut Cursor) -> Fallible {
        let number =
            if cursor.at_end() { 0 } else { self.expressions.count(&mut self.asm, cursor, "a subsection's number")? };
        let part = self.sections.parts.find(&mut self.asm, section, number);
        self.enter(part);
        Ok(())
    }

    pub(super) fn pop_section(&mut self, span: Span) -> Fallible {
        let Some((section, previous)) = self.sections.stack.pop() else {
            let unopened = error(span, "no `.pushsection` is open here");
            // With one section so far, what follows cannot land in the wrong one.
            if self.sections.previous.is_none() {
                return Err(unopened.help("remove this line").warning());
            }
            return Err(unopened.help("write `.previous`, or name the section to go back to"));
        };
        self.asm.switch_section(section);
        self.sections.previous = previous;
        Ok(())
    }

    pub(super) fn previous_section(&mut self, span: Span) -> Fallible {
        let first = || error(span, "no section came before this one").help("remove this line").warning();
        self.enter(self.sections.previous.ok_or_else(first)?);
        Ok(())
    }

    /// `.struct offset`: labels count from there, and nothing is emitted.
    pub(super) fn structure(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let origin = if cursor.at_end() { 0 } else { self.expressions.number(&mut self.asm, cursor)?.0 };
        let section =
            self.asm.add_section(SectionHeader::new(Name::default(), SectionKind::Offsets, Origin::At(origin), span));
        self.enter(section);
        Ok(())
    }

    pub(super) fn ident(&mut self, span: Span, cursor: &mut Cursor) -> Fallible {
        let text = cursor.expect_kind(Kind::STRING, "a string", &self.asm.names)?;
        let (current, comment) = (self.asm.current_section(), of_strings(&mut self.asm, b".comment", span));
        let start: &[u8] = if self.asm.is_empty(comment) { &[0] } else { &[] };
        self.asm.switch_section(comment);
        let emitted = self.asm.emit_bulk(&[start, self.asm.names.bytes(text.name()), &[0]].concat(), span);
        self.asm.switch_section(current);
        emitted
    }

    /// `.section name, "flags", %type, entry size, linked symbol, group, comdat, unique, number`
    pub(super) fn section(
        &mut self,
        directive: Directive,
        word: Token,
        scanner: &mut Scanner,
        tokens: &mut Vec<Token>,
    ) -> Fallible {
        skip_space(scanner);
        let (start, mut name) = (scanner.at, Vec::new());
        if scanner.peek(0) == b'"' {
            string(scanner, &mut name).map_err(|why| error(scanner.span_from(start), why))?;
        } else {
            name.extend(scanner.take_while(|byte| !b" \t\r\n,;@".contains(&byte)));
        }
        let span = scanner.span_from(start);
        if name.is_empty() || name.contains(&0) {
            return Err(error(span, "expected a section's name here"));
        }
        let cursor = &mut self.operands(Token { span, ..word }, scanner, tokens);
        let key = SectionKey::named(self.asm.names.intern(&name));
        let (mut facts, mut flags) = (SectionFacts { key, kind: 0, entry_size: 0 }, 0);
        let mut subsection = Cursor::new(&[], span);
        if directive == Directive::PushSection {
            self.sections.stack.push((self.asm.current_section(), self.sections.previous));
            if cursor.kind_at(1) == Kind::NUMBER {
                subsection = Cursor::new(&cursor.rest()[1..2], span);
                cursor.skip(2);
            }
        }
        if cursor.eat(b',') {
            flags = self.section_flags(&mut facts, cursor)?;
        }
        cursor.expect_end(&self.asm.names)?;
        let section = self.find_or_add_section(facts, flags, span)?;
        self.enter_part(section, &mut subsection)
    }

    fn section_flags(&mut self, facts: &mut SectionFacts, cursor: &mut Cursor) -> Fallible<u32> {
        let letters = cursor.expect_kind(Kind::STRING, "flags in quotes, such as \"ax\"", &self.asm.names)?;
        let (flags, joins_group) = parse_flags(self.asm.names.bytes(letters.name()), letters.span)?;
        // A comma may be all that `, @progbits` leaves, since `@` starts a comment.
        let mut has_more = cursor.eat(b',') && !cursor.at_end();
        if has_more && (cursor.eat(b'%') || cursor.kind() == Kind::STRING) {
            let word = cursor.take();
            let by_name = TYPES
                .iter()
                .find(|(name, _)| word.kind != Kind::NUMBER && name.as_bytes() == self.asm.names.bytes(word.name()));
            let by_number = u32::try_from(word.value).ok().filter(|_| word.kind == Kind::NUMBER);
            facts.kind = by_name.map(|&(_, kind)| kind).or(by_number).ok_or_else(|| {
                error(word.span, "there is no such type of section").help("write `%progbits` or `%nobits`")
            })?;
            has_more = cursor.eat(b',');
        }
        let mut lost_flags = 0;
        for (flag, what) in
            [(SHF_MERGE, "the size of an entry"), (SHF_LINK_ORDER, "a symbol"), (SHF_GROUP, "the group's name")]
        {
            if flags & flag == 0 {
                continue;
            }
            if !has_more {
                self.asm
                    .diagnostics
                    .push(cursor.unexpected(what, &self.asm.names).help("or remove its flag").warning());
                lost_flags |= flag;
                continue;
            }
            match flag {
                SHF_MERGE => facts.entry_size = self.expressions.count(&mut self.asm, cursor, what)?,
                SHF_LINK_ORDER if cursor.kind() == Kind::NUMBER => cursor.skip(1),
                SHF_LINK_ORDER => {
                    let (id, _) = read_symbol(&mut self.asm, cursor)?;
                    facts.key.linked_to = Some(self.asm.reference(id));
                }
                _ => facts.key.group = Some(self.group(cursor)?),
            }
            has_more = cursor.eat(b',');
        }
        if joins_group && facts.key.group.is_none() {
            let current = self.asm.current_section();
            facts.key.group = self.asm.elf().sections.get(&current).and_then(|facts| facts.key.group);
        }
        if has_more {
            if cursor.kind() != Kind::NAME || self.asm.names.bytes(cursor.peek().name()) != b"unique" {
                return Err(cursor.unexpected("`unique` or the end of the statement", &self.asm.names));
            }
            cursor.skip(1);
            cursor.expect(b',', &self.asm.names)?;
            facts.key.unique = Some(self.expressions.count(&mut self.asm, cursor, "the section's number")?);
        }
        Ok(flags & !lost_flags)
    }

    /// `name` or `name, comdat`. The name may be any text without a comma.
    fn group(&mut self, cursor: &mut Cursor) -> Fallible<Group> {
        let first = cursor.peek();
        cursor.skip(cursor.rest().iter().take_while(|token| token.kind != Kind::COMMA).count());
        let signature = match first.kind {
            Kind::STRING => first.name(),
            Kind::COMMA => return Err(cursor.unexpected("the group's name", &self.asm.names)),
            _ => self.asm.names.intern(self.asm.sources.bytes(first.span.to(cursor.previous()))),
        };
        let is_comdat = matches!(cursor.rest(), [_, word, ..] if word.kind == Kind::NAME && self.asm.names.bytes(word.name()) == b"comdat");
        cursor.skip(if is_comdat { 2 } else { 0 });
        Ok(Group { signature, is_comdat })
    }

    /// A type or flags of 0 were not given.
    fn find_or_add_section(&mut self, mut facts: SectionFacts, mut flags: u32, span: Span) -> Fallible<SectionId> {
        let implied = convention(self.asm.names.bytes(facts.key.name));
        // The same name with and without `R` makes two sections.
        facts.key.is_retained = flags & SHF_GNU_RETAIN != 0;
        if let Some(section) = self.asm.find_elf_section(facts.key) {
            let header = self.asm.header(section);
            let compared = DATA | CODE | SHF_MERGE | SHF_STRINGS | SHF_TLS;
            if flags != 0 && (flags ^ header.attributes) & compared != 0 {
                let changed = error(span, "this section had other flags before, and keeps them")
                    .label(header.span, "it is first named here");
                let changed = changed.help("give the same flags each time, or none");
                self.asm.diagnostics.push(if implied.is_some() { changed.warning() } else { changed });
            }
            self.asm.header_mut(section).attributes |= flags & !compared;
            return Ok(section);
        }
        if let Some((kind, usual)) = implied {
            // Old compilers call the arrays of constructors `%progbits`.
            if facts.kind == 0 || POINTER_ARRAYS.contains(&kind) {
                facts.kind = kind;
            }
            if flags & (DATA | CODE | SHF_TLS) & !usual == 0 {
                flags |= usual;
            }
        }
        facts.kind = facts.kind.max(SHT_PROGBITS);
        if POINTER_ARRAYS.contains(&facts.kind) {
            facts.entry_size = 4;
        }
        Ok(self.asm.elf_section(facts, flags, span))
    }

    #[inline(always)]
    pub(super) fn require_code_section(&mut self, span: Span) -> Fallible {
        if self.sections.checked_for_code == Some(self.asm.current_section()) {
            Ok(())
        } else {
            self.check_code_section(span)
        }
    }

    #[inline(never)]
    fn check_code_section(&mut self, span: Span) -> Fallible {
        self.require_contents(span)?;
        self.sections.checked_for_code = Some(self.asm.current_section());
        let header = self.asm.header(self.asm.current_section());
        if header.kind == SectionKind::Metadata && self.unit.origin.is_some() {
            let lost = error(header.span, "this section has code, but it is not allocated, so the image leaves it out");
            self.asm.diagnostics.push(lost.help("add `, \"ax\"` after its name").warning());
        }
        Ok(())
    }

    /// Whether the current section can hold something other than zeros.
    #[inline(always)]
    pub(super) fn has_contents(&self) -> bool {
        matches!(self.asm.header(self.asm.current_section()).kind, SectionKind::Contents | SectionKind::Metadata)
    }

    #[inline]
    pub(super) fn require_contents(&self, span: Span) -> Fallible {
        if self.has_contents() {
            return Ok(());
        }
        Err(error(span, "this section only reserves space, so it can hold nothing but zeros")
            .help("move this to `.data`, or to `.text` if it is code"))
    }

    pub(super) fn finish_sections(&mut self) {
        // Code ends at a multiple of its alignment, up to a word.
        for (section, last) in self.sections.parts.chain(&mut self.asm) {
            let SectionHeader { attributes, kind, align, span, .. } = *self.asm.header(section);
            if attributes & SHF_EXECINSTR != 0 && kind == SectionKind::Contents {
                self.asm.switch_section(last);
                let fill = self.encoder.begin_code_padding(&mut self.asm, true);
                let padded = self.asm.align(align.min(4), u32::MAX, fill, span);
                self.asm.diagnostics.check(padded);
            }
        }
        if let Some(is_executable) = self.options.executable_stack {
            let note = conventional(&mut self.asm, b".note.GNU-stack", Span::NONE);
            self.asm.header_mut(note).attributes = if is_executable { SHF_EXECINSTR } else { 0 };
        }
    }
}

/// The flags, and whether `?` asks for the current section's group.
fn parse_flags(letters: &[u8], span: Span) -> Fallible<(u32, bool)> {
    let (mut flags, mut joins_group, mut scanner) = (0, false, Scanner::new(letters, span));
    while let Some(letter) = scanner.take() {
        joins_group |= letter == b'?';
        let flag = match letter {
            b'a' => Some(SHF_ALLOC),
            b'w' => Some(SHF_WRITE),
            b'x' => Some(SHF_EXECINSTR),
            b'e' => Some(SHF_EXCLUDE),
            b'o' => Some(SHF_LINK_ORDER),
            b'M' => Some(SHF_MERGE),
            b'S' => Some(SHF_STRINGS),
            b'G' => Some(SHF_GROUP),
            b'T' => Some(SHF_TLS),
            b'R' => Some(SHF_GNU_RETAIN),
            // ARM's flag for code that is never read as data.
            b'y' => Some(0x2000_0000),
            b'?' => Some(0),
            b'0'..=b'9' => {
                let radix = if letter == b'0' && scanner.eat(b'x') { 16 } else { 10 };
                scanner.at -= usize::from(radix == 10);
                let digits = scanner.take_while(|byte| char::from(byte).is_digit(radix));
                u32::from_str_radix(&String::from_utf8_lossy(digits), radix).ok()
            }
            _ => None,
        };
        flags |= flag.ok_or_else(|| {
            error(span, format!("`{}` is no flag of a section", brief(&[letter])))
                .help("choose among a, w, x, e, o, y, M, S, G, T, R and ?")
        })?;
    }
    Ok((flags, joins_group))
}
