//! What a syntax that thinks in ELF's terms, its encoder and the ELF writer tell one another.
//!
//! A section's `attributes` are its `sh_flags`. A symbol's hold its type, its visibility and the flags below. The rest
//! is in the [`Facts`] annex.

use hashbrown::HashMap;

use crate::{
    Assembler, Cursor, Encoder, Expr, Fallible, Field, FieldId, Fill, Name, OperandReader, Origin, SectionHeader,
    SectionId, SectionKind, Span, Symbol, SymbolId, Token,
};

pub const SHF_WRITE: u32 = 0x1;
pub const SHF_ALLOC: u32 = 0x2;
pub const SHF_EXECINSTR: u32 = 0x4;
pub const SHF_MERGE: u32 = 0x10;
pub const SHF_STRINGS: u32 = 0x20;
pub const SHF_LINK_ORDER: u32 = 0x80;
pub const SHF_GROUP: u32 = 0x200;
pub const SHF_TLS: u32 = 0x400;
pub const SHF_GNU_RETAIN: u32 = 0x20_0000;
pub const SHF_EXCLUDE: u32 = 0x8000_0000;

pub const SHT_PROGBITS: u32 = 1;
pub const SHT_NOTE: u32 = 7;
pub const SHT_NOBITS: u32 = 8;

pub const STT_NOTYPE: u32 = 0;
pub const STT_OBJECT: u32 = 1;
pub const STT_FUNC: u32 = 2;
pub const STT_TLS: u32 = 6;

/// The bits of a symbol's attributes that hold its `STT_` type.
pub const SYMBOL_TYPE: u32 = 0xf;
/// The bits that hold its `STV_` visibility.
pub const VISIBILITY: u32 = 0x30;
/// In those bits.
pub const STV_HIDDEN: u32 = 0x20;
/// It is written only if a relocation has to name it.
pub const TEMPORARY: u32 = 0x40;
/// Its binding is `STB_GNU_UNIQUE`.
pub const UNIQUE: u32 = 0x80;

/// No `.type` has given it its type.
pub const IMPLIED_TYPE: u32 = 0x100;

/// `kind` may include [`IMPLIED_TYPE`].
pub fn set_symbol_type(symbol: &mut Symbol, kind: u32) {
    symbol.attributes = symbol.attributes & !(SYMBOL_TYPE | IMPLIED_TYPE) | kind;
}

/// Whether a distance to a symbol is one to a function. To GNU as, a local one is a plain label there without `.type`.
pub fn is_function_at_distance(symbol: &Symbol) -> bool {
    is_function(symbol) && (symbol.attributes & IMPLIED_TYPE == 0 || symbol.binding != crate::Binding::Local)
}

/// Makes a symbol a function, if it is none yet.
pub fn imply_function(symbol: &mut Symbol) {
    if !is_function(symbol) {
        set_symbol_type(symbol, STT_FUNC | IMPLIED_TYPE);
    }
}

pub fn is_function(symbol: &Symbol) -> bool {
    symbol.attributes & SYMBOL_TYPE == STT_FUNC
}

/// A field of no bits, whose relocation only makes the linker bring in a symbol.
pub fn dependency() -> Field {
    Field { always_relocated: true, ..Field::new(crate::Role::Address, 64) }
}

/// Sections that a linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    pub signature: Name,
    pub is_comdat: bool,
}

/// What tells one section from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionKey {
    pub name: Name,
    pub group: Option<Group>,
    /// Its `sh_link` is the section that holds this address.
    pub linked_to: Option<Expr>,
    pub unique: Option<u32>,
    /// It has [`SHF_GNU_RETAIN`].
    pub is_retained: bool,
}

impl SectionKey {
    pub fn named(name: Name) -> Self {
        Self { name, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SectionFacts {
    pub key: SectionKey,
    /// Its `sh_type`.
    pub kind: u32,
    pub entry_size: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// A section that has no entry has the type that its kind suggests.
    pub sections: HashMap<SectionId, SectionFacts>,
    pub sizes: HashMap<SymbolId, u32>,
    /// The names for `STT_FILE` symbols.
    pub files: Vec<Name>,
    by_key: HashMap<SectionKey, SectionId>,
}

impl Assembler {
    pub fn elf(&mut self) -> &mut Facts {
        self.elf.get_or_insert_default()
    }

    pub fn find_elf_section(&mut self, key: SectionKey) -> Option<SectionId> {
        self.elf().by_key.get(&key).copied()
    }

    /// Finds the section with this key, or adds it.
    pub fn elf_section(&mut self, facts: SectionFacts, flags: u32, span: Span) -> SectionId {
        self.find_elf_section(facts.key).unwrap_or_else(|| {
            let kind = match (facts.kind, flags & SHF_ALLOC) {
                (SHT_NOBITS, _) => SectionKind::Reserved,
                (_, 0) => SectionKind::Metadata,
                _ => SectionKind::Contents,
            };
            let attributes = flags | facts.key.group.map_or(0, |_| SHF_GROUP);
            let id = self.add_section(SectionHeader {
                attributes,
                ..SectionHeader::new(facts.key.name, kind, Origin::Floating, span)
            });
            self.elf().by_key.insert(facts.key, id);
            self.elf().sections.insert(id, facts);
            id
        })
    }
}

/// Appends an unsigned LEB128 number.
pub fn uleb128(value: i64, out: &mut Vec<u8>) {
    let mut rest = value as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Appends a signed LEB128 number.
pub fn sleb128(mut value: i64, out: &mut Vec<u8>) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// What DWARF needs to know of a CPU.
#[derive(Clone, Copy, Debug)]
pub struct DwarfTraits {
    /// The size of the shortest instruction.
    pub code_step: u8,
    /// The signed size of a stack slot.
    pub data_step: i8,
    pub stack_pointer: u8,
    pub return_address: u8,
}

/// An encoder for a CPU whose sections mix code and data in ways that an ELF object records.
///
/// Its [`Encoder::finish`] lays out the sections that have addresses.
pub trait ElfEncoder: Encoder {
    fn dwarf(&self) -> DwarfTraits;

    /// Reads a register's name, if one comes next, and gives DWARF's number for it.
    fn dwarf_register(&mut self, asm: &mut Assembler, operands: &mut Cursor) -> Option<u32>;

    /// A named label has just been defined.
    fn label(&mut self, asm: &mut Assembler, symbol: SymbolId);

    /// Data comes next.
    fn begin_data(&mut self, asm: &mut Assembler);

    /// Padding that may be executed comes next. `is_bounded` if it may be skipped for its length.
    fn begin_code_padding(&mut self, asm: &mut Assembler, is_bounded: bool) -> Fill;

    /// Emits what is pending and belongs to the source's own bytes, such as literal pools.
    fn flush(&mut self, asm: &mut Assembler);

    /// Whether GNU as would leave the last instruction's size to layout, even if its size is plain already.
    fn may_have_relaxed(&self) -> bool;

    /// The field for a word whose symbol has a suffix, as in `table(GOT)`. `name` is in lower case.
    fn suffixed_field(&mut self, asm: &mut Assembler, name: &[u8]) -> Option<FieldId>;

    /// Carries out a directive that stands after a name, if the operands start with one.
    fn named_directive(&mut self, asm: &mut Assembler, name: Token, operands: &mut Cursor) -> Fallible<bool>;

    /// The names of its directives, for suggestions.
    fn directives(&self) -> &'static [&'static str];
}

/// Reads an expression whose value is needed at once, after an optional `#`.
pub fn constant(asm: &mut Assembler, cursor: &mut Cursor, reader: &mut dyn OperandReader) -> Fallible<(i64, Span)> {
    cursor.eat(b'#');
    let operand = reader.operand(asm, cursor, crate::Role::Immediate)?;
    Ok((asm.number_now(operand.expr, operand.span)?, operand.span))
}
