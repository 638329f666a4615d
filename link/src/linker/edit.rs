//! What a placement may add to the objects that it has been given.

use wes_core::{Binding, ObjectSection, Origin, ScopeId, SectionHeader, SectionKind, Span, SymbolId};
use wes_elf::{Facts, SectionFacts, SectionKey};

use super::{Definer, GlobalId, ObjectId, Program, SectionRef};

impl Program {
    pub fn section_mut(&mut self, at: SectionRef) -> &mut ObjectSection {
        let linked = &mut self.objects[at.object];
        linked.possible_attributes = u32::MAX;
        &mut linked.object.sections[at.section]
    }

    /// Adds an empty section that has no place yet.
    pub fn add_section(&mut self, object: ObjectId, name: &[u8], kind: SectionKind, attributes: u32) -> SectionRef {
        let linked = &mut self.objects[object];
        let header = SectionHeader::new(linked.object.names.intern(name), kind, Origin::Floating, Span::NONE);
        linked.addresses.push(None);
        linked.possible_attributes |= attributes;
        let section = linked.object.sections.push(ObjectSection::new(SectionHeader { attributes, ..header }));
        SectionRef { object, section }
    }

    /// Adds a local symbol that has no definition yet.
    pub fn add_symbol(&mut self, object: ObjectId, name: &[u8], span: Span) -> SymbolId {
        let linked = &mut self.objects[object];
        linked.globals.push(None);
        linked.object.symbols.add_version(ScopeId::GLOBAL, linked.object.names.intern(name), span)
    }

    /// Makes a symbol the definition of a global, in place of any other.
    pub fn redefine(&mut self, global: GlobalId, object: ObjectId, symbol: SymbolId) {
        let linked = &mut self.objects[object];
        let known = &mut self.globals[global];
        linked.globals[symbol] = Some(global);
        linked.object.symbols[symbol].binding = Binding::Global;
        known.definer = Definer::Object(object, symbol);
        known.is_weak = false;
        known.value = None;
    }

    /// The symbol that one of an object's stands for. `None` if no object defines it.
    pub fn definition(&self, object: ObjectId, symbol: SymbolId) -> Option<(ObjectId, SymbolId)> {
        match self.objects[object].globals[symbol].map(|global| self.globals[global].definer) {
            Some(Definer::Object(definer, symbol)) => Some((definer, symbol)),
            Some(_) => None,
            None => Some((object, symbol)),
        }
    }

    /// Makes a section that is no part of the program stand for one that is, which may be another object's.
    pub fn stand_in(&mut self, stand_in: SectionRef, real: SectionRef) {
        let section = &mut self.objects[stand_in.object].object.sections[stand_in.section];
        section.header.kind = SectionKind::Offsets;
        section.bytes = Vec::new();
        section.relocations = Vec::new();
        self.stand_ins.push((stand_in, real));
    }

    /// Gives each stand-in the addresses that its section has now.
    pub fn settle_stand_ins(&mut self) {
        for &(stand_in, real) in &self.stand_ins {
            self.objects[stand_in.object].addresses[stand_in.section] = self.addresses(real);
        }
    }

    /// Gives a section its `sh_type`.
    pub fn set_section_type(&mut self, at: SectionRef, kind: u32) {
        let key = SectionKey::named(self.section(at).header.name);
        self.elf_facts(at.object).sections.insert(at.section, SectionFacts { key, kind, entry_size: 0 });
    }

    pub fn elf_facts(&mut self, object: ObjectId) -> &mut Facts {
        let annexes = &mut self.objects[object].object.annexes;
        if !annexes.iter().any(|annex| annex.is::<Facts>()) {
            annexes.push(Box::new(Facts::default()));
        }
        annexes.iter_mut().find_map(|annex| annex.downcast_mut()).expect("it has just been added")
    }
}
