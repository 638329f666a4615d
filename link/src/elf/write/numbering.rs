//! The numbers that an object's sections and symbols have in its file.

use hashbrown::HashMap;
use object::elf;
use object::write::elf::SectionIndex;
use wes_core::{
    Base, Binding, Definition, Evaluator, Expr, Fallible, Id, IdVec, Object, Origin, Place, ScopeId, SectionId,
    SectionKind, SymbolId, error,
};
use wes_elf::{Facts, Group, SHF_TLS, TEMPORARY, UNIQUE};

use super::Relocations;
use super::relocations::Referent;
use crate::elf::Machine;
use crate::elf::symbol_table::{ABSOLUTE, Entry, Home, SymbolTable};

/// The section that lists the members of a group.
pub struct GroupSection {
    pub group: Group,
    pub members: Vec<SectionIndex>,
    /// The number of the symbol that names it.
    pub signature: u32,
}

pub struct Numbering<'a> {
    object: &'a Object,
    facts: &'a Facts,
    machine: &'a dyn Machine,
    /// These sections come first.
    pub groups: Vec<GroupSection>,
    /// The relocations of a section, if it has any, are the next section.
    pub sections: IdVec<SectionId, Option<SectionIndex>>,
    pub table: SymbolTable,
    /// The number of each symbol's entry, or 0 if it has none.
    symbols: IdVec<SymbolId, u32>,
    /// The same for the sections and addresses that relocations refer to.
    others: HashMap<Referent, u32>,
}

impl<'a> Numbering<'a> {
    pub fn new(
        object: &'a Object,
        facts: &'a Facts,
        machine: &'a dyn Machine,
        relocations: &Relocations,
    ) -> Fallible<Self, Place> {
        let mut numbering = Numbering {
            object,
            facts,
            machine,
            groups: Vec::new(),
            sections: IdVec::default(),
            table: SymbolTable::new(),
            symbols: object.symbols.all.iter().map(|_| 0).collect(),
            others: HashMap::new(),
        };
        numbering.number_sections(relocations);
        numbering.add_files();
        let is_needed = numbering.find_needed_symbols(relocations);
        numbering.number_symbols(&is_needed)?;
        Ok(numbering)
    }

    #[inline]
    pub fn number_of(&self, referent: Referent) -> u32 {
        if let Referent::Symbol(symbol) = referent { self.symbols[symbol] } else { self.others[&referent] }
    }

    fn number_sections(&mut self, relocations: &Relocations) {
        let group_of = |id: SectionId| self.facts.sections.get(&id)?.key.group;
        let mut by_signature = HashMap::new();
        for group in self.object.sections.ids().filter_map(group_of) {
            if !by_signature.contains_key(&group.signature) {
                by_signature.insert(group.signature, self.groups.len());
                self.groups.push(GroupSection { group, members: Vec::new(), signature: 0 });
            }
        }
        let mut next = self.groups.len() as u32 + 1;
        for (id, section) in self.object.sections.entries() {
            if section.header.kind == SectionKind::Offsets {
                self.sections.push(None);
                continue;
            }
            let first = next;
            next += if relocations[id].is_empty() { 1 } else { 2 };
            if let Some(group) = group_of(id) {
                self.groups[by_signature[&group.signature]].members.extend((first..next).map(SectionIndex));
            }
            self.sections.push(Some(SectionIndex(first)));
        }
    }

    fn add_files(&mut self) {
        for &file in &self.facts.files {
            self.table.add_local(self.object.names.bytes(file), ABSOLUTE, elf::STT_FILE);
        }
    }

    fn add_section_symbol(&mut self, id: SectionId) {
        if let Some(index) = self.sections[id] {
            let number = self.table.add_local(b"", Home::Section(index), elf::STT_SECTION);
            self.others.insert(Referent::Section(id), number);
        }
    }

    fn signature_symbol(&self, group: Group) -> Option<SymbolId> {
        self.object.symbols.find(ScopeId::GLOBAL, group.signature)
    }

    /// Says of each symbol whether a relocation or a group names it. Adds an entry for each plain address that one names.
    fn find_needed_symbols(&mut self, relocations: &Relocations) -> Vec<bool> {
        let mut is_needed = vec![false; self.object.symbols.all.len()];
        for relocation in relocations.iter().flatten() {
            match relocation.target {
                Referent::Symbol(id) => is_needed[id.index()] = true,
                Referent::Address(value) if !self.others.contains_key(&relocation.target) => {
                    let name = self.table.add_name(format!("*ABS*{value:#x}").as_bytes());
                    let number = self.table.add(Entry { value, ..Entry::local(name, ABSOLUTE, elf::STT_NOTYPE) });
                    self.others.insert(relocation.target, number);
                }
                _ => {}
            }
        }
        for section in &self.groups {
            if let Some(id) = self.signature_symbol(section.group)
                && self.object.symbols[id].is_defined()
            {
                is_needed[id.index()] = true;
            }
        }
        is_needed
    }

    fn number_symbols(&mut self, is_needed: &[bool]) -> Fallible<(), Place> {
        let object = self.object;
        let mut evaluator = Evaluator::default();
        let mut globals = Vec::new();
        // Sections and symbols take turns as in the files of GNU as, since GNU ld orders veneers by these numbers.
        let mut sections = object.sections.ids().peekable();
        for (id, symbol) in object.symbols.all.entries() {
            while let Some(section) = sections.next_if(|&section| self.facts.comes_before(section, id)) {
                self.add_section_symbol(section);
            }
            let is_wanted = is_needed[id.index()] || symbol.attributes & TEMPORARY == 0 && symbol.is_defined();
            if symbol.binding != Binding::Local {
                globals.extend(self.entry(id, &mut evaluator)?.map(|entry| (id, entry)));
            } else if is_wanted && let Some(entry) = self.entry(id, &mut evaluator)? {
                self.symbols[id] = self.table.add(entry);
            }
        }
        for section in sections {
            self.add_section_symbol(section);
        }
        // A group whose name is no symbol's gets a local one of its own.
        let mut named_groups = Vec::new();
        for index in 0..self.groups.len() {
            let group = self.groups[index].group;
            let is_global = |id| globals.binary_search_by_key(&id, |&(global, _)| global).is_ok();
            if let Some(id) = self.signature_symbol(group)
                && (self.symbols[id] != 0 || is_global(id))
            {
                named_groups.push((index, id));
            } else {
                let home = Home::Section(SectionIndex(index as u32 + 1));
                self.groups[index].signature =
                    self.table.add_local(object.names.bytes(group.signature), home, elf::STT_NOTYPE);
            }
        }
        for (id, entry) in globals {
            self.symbols[id] = self.table.add(entry);
        }
        for (index, id) in named_groups {
            self.groups[index].signature = self.symbols[id];
        }
        Ok(())
    }

    /// `None` for a symbol that only stands for an undefined one, and for a local one that has no value.
    fn entry(&mut self, id: SymbolId, evaluator: &mut Evaluator) -> Fallible<Option<Entry>, Place> {
        let object = self.object;
        let symbol = &object.symbols[id];
        let mut entry = Entry::of(self.table.add_name(object.names.bytes(symbol.name)), symbol, self.machine);
        entry.size = self.facts.sizes.get(&id).copied().unwrap_or(0);
        if symbol.binding != Binding::Local && symbol.attributes & UNIQUE != 0 {
            entry.binding = elf::STB_GNU_UNIQUE;
        }
        let value = match symbol.definition {
            Definition::Undefined => return Ok(Some(Entry { home: Home::Special(elf::SHN_UNDEF), ..entry })),
            Definition::Common { size, align } => {
                return Ok(Some(Entry { home: Home::Special(elf::SHN_COMMON), value: align, size, ..entry }));
            }
            _ => evaluator.evaluate(Expr::symbol(id), object),
        };
        let Ok(value) = value else {
            if symbol.binding == Binding::Local {
                return Ok(None);
            }
            let message = format!("an ELF object cannot hold the value of `{}`", object.names.show(symbol.name));
            return Err(
                error(object.sources.place(symbol.span), message).help("export a number, or an address plus a number")
            );
        };
        let section = match value.base {
            Base::Section(section) => Some(section),
            Base::Absolute => symbol.section,
            _ => return Ok(None),
        };
        let mut offset = value.offset;
        if let Some(section) = section
            && let Some(index) = self.sections[section]
        {
            let header = &object.sections[section].header;
            entry.home = Home::Section(index);
            if let Origin::At(start) = header.origin {
                offset = offset.wrapping_sub(start);
            }
            if header.attributes & SHF_TLS != 0 {
                entry.kind = elf::STT_TLS;
            }
        }
        entry.value = self.machine.symbol_value(symbol, offset as u32);
        Ok(Some(entry))
    }
}
