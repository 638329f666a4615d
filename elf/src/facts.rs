//! What ELF records of sections and symbols, beyond what the core has fields for.

use hashbrown::HashMap;
use wes_core::{Assembler, Expr, Field, Id, Name, Origin, Role, SectionHeader, SectionId, SectionKind, Span, SymbolId};

use crate::{SHF_ALLOC, SHF_GROUP, SHT_NOBITS};

/// A field of no bits, whose relocation only makes the linker bring in a symbol.
pub fn dependency() -> Field {
    Field { always_relocated: true, ..Field::new(Role::Address, 64) }
}

/// Sections that a linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The group's name.
    pub signature: Name,
    /// Of several groups with this name, a linker keeps only the first.
    pub is_comdat: bool,
}

/// What tells one section from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionKey {
    /// Such as `.text`.
    pub name: Name,
    /// The group that it belongs to.
    pub group: Option<Group>,
    /// Its `sh_link` is the section that holds this address.
    pub linked_to: Option<Expr>,
    /// A number that keeps it apart from others of its name.
    pub unique: Option<u32>,
    /// It has [`crate::SHF_GNU_RETAIN`].
    pub is_retained: bool,
}

impl SectionKey {
    /// The key of a section that has only a name.
    pub fn named(name: Name) -> Self {
        Self { name, ..Self::default() }
    }
}

/// The parts of a section's ELF header that are no flags.
#[derive(Clone, Copy, Debug, Default)]
pub struct SectionFacts {
    /// Which section it is.
    pub key: SectionKey,
    /// Its `sh_type`.
    pub kind: u32,
    /// Its `sh_entsize`.
    pub entry_size: u32,
}

/// The annex of an ELF object.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// A section that has no entry has the type that its kind suggests.
    pub sections: HashMap<SectionId, SectionFacts>,
    /// How many bytes each symbol names, where that is stated.
    pub sizes: HashMap<SymbolId, u32>,
    /// The names for `STT_FILE` symbols.
    pub files: Vec<Name>,
    /// How many symbols there were when each section was added. GNU as puts the section's own symbol there.
    symbols_before: Vec<u32>,
    by_key: HashMap<SectionKey, SectionId>,
}

impl Facts {
    /// Whether a section was named before a symbol.
    pub fn comes_before(&self, section: SectionId, symbol: SymbolId) -> bool {
        self.symbols_before.get(section.index()).is_none_or(|&count| count <= symbol.0)
    }
}

/// An assembler's sections, found as ELF tells them apart.
pub trait ElfSections {
    /// The annex, which is added if there is none yet.
    fn elf(&mut self) -> &mut Facts;

    /// The section with this key, if there is one.
    fn find_elf_section(&mut self, key: SectionKey) -> Option<SectionId>;

    /// Finds the section with this key, or adds it with these `SHF_` flags.
    fn elf_section(&mut self, facts: SectionFacts, flags: u32, span: Span) -> SectionId;
}

impl ElfSections for Assembler {
    fn elf(&mut self) -> &mut Facts {
        self.annex_mut()
    }

    fn find_elf_section(&mut self, key: SectionKey) -> Option<SectionId> {
        self.elf().by_key.get(&key).copied()
    }

    fn elf_section(&mut self, facts: SectionFacts, flags: u32, span: Span) -> SectionId {
        if let Some(id) = self.find_elf_section(facts.key) {
            return id;
        }
        let kind = match (facts.kind, flags & SHF_ALLOC) {
            (SHT_NOBITS, _) => SectionKind::Reserved,
            (_, 0) => SectionKind::Metadata,
            _ => SectionKind::Contents,
        };
        let mut header = SectionHeader::new(facts.key.name, kind, Origin::Floating, span);
        header.attributes = if facts.key.group.is_some() { flags | SHF_GROUP } else { flags };
        let id = self.add_section(header);
        self.elf().by_key.insert(facts.key, id);
        self.elf().sections.insert(id, facts);
        let symbols = self.symbols.all.len() as u32;
        self.elf().symbols_before.resize(id.index() + 1, symbols);
        id
    }
}
