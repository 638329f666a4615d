//! Sections: what their names imply, and moving between them.

use wes_core::{Assembler, Fallible, Name, Origin, SectionHeader, SectionId, SectionKind, Span, error};

use super::Streamer;
use super::subsections::Subsections;
use crate::abi::*;
use crate::{ElfEncoder, ElfSections, Group, Padding, SectionFacts, SectionKey};

const CODE: u32 = SHF_ALLOC | SHF_EXECINSTR;
const DATA: u32 = SHF_ALLOC | SHF_WRITE;
/// The flags that a section keeps once it has them or lacks them.
const FIXED_FLAGS: u32 = DATA | CODE | SHF_MERGE | SHF_STRINGS | SHF_TLS;
const POINTER_BYTES: u32 = 4;
/// The end of code is aligned as its start is, up to this.
const COARSEST_END_ALIGNMENT: u32 = 4;
/// The subsection of `.bss` that holds local commons.
const LOCAL_COMMONS: u32 = 1;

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
    (".init_array.", SHT_INIT_ARRAY, DATA),
    (".fini_array.", SHT_FINI_ARRAY, DATA),
    (".preinit_array.", SHT_PREINIT_ARRAY, DATA),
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

/// The type and the flags that a name implies.
fn convention(name: &[u8]) -> Option<(u32, u32)> {
    let applies = |known: &str| match known.strip_suffix('.') {
        Some(stem) => name == stem.as_bytes() || name.starts_with(known.as_bytes()),
        None => name == known.as_bytes(),
    };
    CONVENTIONS.iter().find(|(known, ..)| applies(known)).map(|&(_, kind, flags)| (kind, flags))
}

fn is_pointer_array(kind: u32) -> bool {
    matches!(kind, SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY)
}

fn conventional(asm: &mut Assembler, name: &[u8], span: Span) -> SectionId {
    let (kind, flags) = convention(name).unwrap_or((SHT_PROGBITS, 0));
    let key = SectionKey::named(asm.names.intern(name));
    asm.elf_section(SectionFacts { key, kind, entry_size: 0 }, flags, span)
}

/// Finds or adds a section of strings that a linker may merge.
pub fn string_section(asm: &mut Assembler, name: &[u8], span: Span) -> SectionId {
    let key = SectionKey::named(asm.names.intern(name));
    asm.elf_section(SectionFacts { key, kind: SHT_PROGBITS, entry_size: 1 }, SHF_MERGE | SHF_STRINGS, span)
}

/// A section as `.section` describes it. What is left out follows from the name.
#[derive(Clone, Copy, Debug, Default)]
pub struct SectionRequest {
    /// Which section it is.
    pub key: SectionKey,
    /// Its `SHT_` type.
    pub kind: Option<u32>,
    /// Its `SHF_` flags; 0 if none are given.
    pub flags: u32,
    /// The size of what a linker may merge.
    pub entry_size: u32,
}

#[derive(Default)]
pub struct Sections {
    pub parts: Subsections,
    previous: Option<SectionId>,
    /// What each [`Streamer::push_section`] has left: the current section and the previous one.
    stack: Vec<(SectionId, Option<SectionId>)>,
    /// The last section that was found fit for instructions.
    checked_for_code: Option<SectionId>,
}

impl Sections {
    pub fn new(asm: &mut Assembler) -> Self {
        let text = conventional(asm, b".text", Span::NONE);
        asm.switch_section(text);
        Self::default()
    }
}

impl<E: ElfEncoder + ?Sized> Streamer<E> {
    /// An object from GNU as starts with `.text` and these two.
    pub(super) fn add_usual_sections(&mut self) {
        self.named_section(b".data", Span::NONE);
        self.named_section(b".bss", Span::NONE);
    }

    /// Finds or adds a section whose name says what it is, such as `.data` or `.text.main`.
    pub fn named_section(&mut self, name: &[u8], span: Span) -> SectionId {
        conventional(&mut self.asm, name, span)
    }

    /// Finds or adds any section.
    pub fn section(&mut self, request: SectionRequest, span: Span) -> SectionId {
        let SectionRequest { mut key, mut kind, mut flags, mut entry_size } = request;
        let implied = convention(self.asm.names.bytes(key.name));
        // The same name with and without this flag makes two sections.
        key.is_retained = flags & SHF_GNU_RETAIN != 0;
        if let Some(section) = self.asm.find_elf_section(key) {
            let header = self.asm.header(section);
            if flags != 0 && (flags ^ header.attributes) & FIXED_FLAGS != 0 {
                let changed = error(span, "this section had other flags before, and keeps them")
                    .label(header.span, "it is first named here")
                    .help("give the same flags each time, or none");
                // Compilers write other flags for a function that is put in `.data`, and it works.
                self.asm.diagnostics.push(if implied.is_some() { changed.warning() } else { changed });
            }
            self.asm.header_mut(section).attributes |= flags & !FIXED_FLAGS;
            return section;
        }
        if let Some((usual_kind, usual_flags)) = implied {
            // Old compilers call the arrays of constructors `%progbits`.
            if kind.is_none() || is_pointer_array(usual_kind) {
                kind = Some(usual_kind);
            }
            let has_unusual_flags = flags & (DATA | CODE | SHF_TLS) & !usual_flags != 0;
            if !has_unusual_flags {
                flags |= usual_flags;
            }
        }
        let kind = kind.unwrap_or(SHT_PROGBITS);
        if is_pointer_array(kind) {
            entry_size = POINTER_BYTES;
        }
        self.asm.elf_section(SectionFacts { key, kind, entry_size }, flags, span)
    }

    /// The group of the current section.
    pub fn current_group(&mut self) -> Option<Group> {
        let current = self.asm.current_section();
        self.asm.elf().sections.get(&current)?.key.group
    }

    /// Sends what follows to a section.
    pub fn enter(&mut self, section: SectionId) {
        self.enter_subsection(section, 0);
    }

    /// Sends what follows to a numbered part of a section. The parts end up in the order of their numbers.
    pub fn enter_subsection(&mut self, section: SectionId, number: u32) {
        let part = self.sections.parts.find(&mut self.asm, section, number);
        self.switch_to(part);
    }

    fn switch_to(&mut self, part: SectionId) {
        self.sections.previous = Some(self.asm.current_section());
        self.asm.switch_section(part);
    }

    pub(super) fn enter_local_commons(&mut self, span: Span) {
        let bss = self.named_section(b".bss", span);
        self.enter_subsection(bss, LOCAL_COMMONS);
    }

    /// Makes the following labels count from `origin`, with nothing emitted, until a section is entered.
    pub fn enter_offsets(&mut self, origin: i64, span: Span) {
        let header = SectionHeader::new(Name::default(), SectionKind::Offsets, Origin::At(origin), span);
        let section = self.asm.add_section(header);
        self.switch_to(section);
    }

    /// Remembers the current section for [`Streamer::pop_section`].
    pub fn push_section(&mut self) {
        self.sections.stack.push((self.asm.current_section(), self.sections.previous));
    }

    /// Goes back to the section of the last [`Streamer::push_section`].
    pub fn pop_section(&mut self, span: Span) -> Fallible {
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

    /// Goes back to the section before this one.
    pub fn previous_section(&mut self, span: Span) -> Fallible {
        let first = || error(span, "no section came before this one").help("remove this line").warning();
        self.switch_to(self.sections.previous.ok_or_else(first)?);
        Ok(())
    }

    /// Adds a string to `.comment`, where compilers leave their names.
    pub fn comment(&mut self, text: Name, span: Span) -> Fallible {
        let current = self.asm.current_section();
        let comment = string_section(&mut self.asm, b".comment", span);
        let empty_string: &[u8] = if self.asm.is_empty(comment) { &[0] } else { &[] };
        self.asm.switch_section(comment);
        let emitted = self.asm.emit_bulk(&[empty_string, self.asm.names.bytes(text), &[0]].concat(), span);
        self.asm.switch_section(current);
        emitted
    }

    #[inline(always)]
    pub(super) fn require_code_section(&mut self, span: Span) -> Fallible {
        let current = Some(self.asm.current_section());
        if self.sections.checked_for_code != current {
            self.require_contents(span)?;
            self.sections.checked_for_code = current;
        }
        Ok(())
    }

    /// Whether the current section can hold something other than zeros.
    #[inline(always)]
    pub fn has_contents(&self) -> bool {
        matches!(self.asm.header(self.asm.current_section()).kind, SectionKind::Contents | SectionKind::Metadata)
    }

    /// Fails unless the current section can hold something other than zeros.
    #[inline]
    pub fn require_contents(&self, span: Span) -> Fallible {
        if self.has_contents() {
            return Ok(());
        }
        Err(error(span, "this section only reserves space, so it can hold nothing but zeros")
            .help("move this to `.data`, or to `.text` if it is code"))
    }

    pub(super) fn finish_sections(&mut self) {
        for (section, last_part) in self.sections.parts.chain(&mut self.asm) {
            let SectionHeader { attributes, kind, align, span, .. } = *self.asm.header(section);
            if attributes & SHF_EXECINSTR != 0 && kind == SectionKind::Contents {
                self.asm.switch_section(last_part);
                let fill = self.encoder.begin_code_padding(&mut self.asm, Padding::Bounded);
                let padded = self.asm.align(align.min(COARSEST_END_ALIGNMENT), u32::MAX, fill, span);
                self.asm.diagnostics.check(padded);
            }
        }
        if let Some(is_executable) = self.settings.executable_stack {
            let note = self.named_section(b".note.GNU-stack", Span::NONE);
            self.asm.header_mut(note).attributes = if is_executable { SHF_EXECINSTR } else { 0 };
        }
    }
}
