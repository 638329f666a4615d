//! Making one object of a link's sections and symbols, with its relocations still open.

use hashbrown::HashMap;
use wes_core::{
    Binding, Definition, Expr, Fallible, FieldId, Fixup, Id, IdVec, Object, ObjectSection, Origin, Place, RangeRule,
    ScopeId, SectionHeader, SectionId, Span, SymbolId, Term, error,
};
use wes_elf::{
    Facts, Group, NAMED, SHF_ALLOC, SHF_GROUP, SHF_LINK_ORDER, SHF_MERGE, SHF_STRINGS, SectionFacts, SectionKey,
};

use super::Gnu;
use super::collect::{linked_section, section_facts};
use super::references::describe;
use crate::linker::{Definer, GlobalId, ObjectId, OutputSection, Program, SectionRef};

struct Fuser<'a> {
    program: &'a Program,
    keeps_groups: bool,
    object: Object,
    facts: Facts,
    /// The new section of each input section, and its offset in that.
    places: HashMap<SectionRef, (SectionId, i64)>,
    locals: HashMap<(ObjectId, SymbolId), SymbolId>,
    globals: IdVec<GlobalId, Option<SymbolId>>,
}

impl Gnu<'_> {
    /// The result of a link whose goal is an object.
    pub fn fuse(&self, program: &Program) -> Fallible<Object, Place> {
        let mut fuser = Fuser {
            program,
            keeps_groups: self.keeps_groups(),
            object: Object::new("the output".as_ref(), program.cpu.clone()),
            facts: Facts::default(),
            places: HashMap::new(),
            locals: HashMap::new(),
            globals: program.globals.iter().map(|_| None).collect(),
        };
        for output in &program.outputs {
            fuser.add_section(output);
        }
        for (stand_in, real) in &program.stand_ins {
            fuser.places.extend(fuser.places.get(real).map(|&place| (*stand_in, place)));
        }
        for id in program.objects.ids() {
            fuser.add_locals(id);
        }
        for global in program.globals.ids() {
            fuser.add_global(global);
        }
        for (output, id) in program.outputs.iter().zip(fuser.object.sections.ids()) {
            fuser.tie(output, id);
            output.inputs.iter().try_for_each(|&at| fuser.add_relocations(at))?;
        }
        let Fuser { mut object, facts, .. } = fuser;
        object.annexes.push(Box::new(facts));
        Ok(object)
    }
}

impl Fuser<'_> {
    /// The inputs of an output section, without the places of symbols.
    fn proper_inputs(&self, output: &OutputSection) -> impl Iterator<Item = SectionRef> + Clone {
        output.inputs.iter().copied().filter(|&at| self.program.section(at).header.kind == output.kind)
    }

    fn add_section(&mut self, output: &OutputSection) {
        let program = self.program;
        let inputs = self.proper_inputs(output);
        let facts_of = |at: SectionRef| section_facts(program.object(at.object), at.section);
        let merging = |at| {
            let flags = program.section(at).header.attributes & (SHF_MERGE | SHF_STRINGS);
            (flags, facts_of(at).map_or(0, |facts| facts.entry_size))
        };
        let first = inputs.clone().next();
        let merges_alike = inputs.clone().all(|at| Some(merging(at)) == first.map(merging));
        let mut attributes = inputs.clone().fold(0, |flags, at| flags | program.section(at).header.attributes);
        if !merges_alike {
            attributes &= !(SHF_MERGE | SHF_STRINGS);
        }
        if !self.keeps_groups {
            attributes &= !SHF_GROUP;
        }
        if first.is_none() && output.size > 0 {
            attributes |= SHF_ALLOC;
        }
        let align = inputs.map(|at| program.section(at).header.align).max().unwrap_or(1);

        let name = self.object.names.intern(output.name.as_bytes());
        let header =
            SectionHeader { align, attributes, ..SectionHeader::new(name, output.kind, Origin::Floating, Span::NONE) };
        let mut section = ObjectSection { size: output.size as u32, ..ObjectSection::new(header) };
        if output.kind.has_bytes() {
            section.bytes = vec![0; output.size as usize];
        }
        let id = self.object.sections.next_id();
        for &at in &output.inputs {
            let offset = program.run_address(at).map_or(0, |address| address - output.addresses.run);
            self.places.insert(at, (id, offset));
            let bytes = &program.section(at).bytes;
            if !bytes.is_empty() {
                section.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        self.object.sections.push(section);
        if let Some(facts) = first.and_then(facts_of).filter(|_| output.kind.has_bytes() || self.keeps_groups) {
            let entry_size = if merges_alike { facts.entry_size } else { 0 };
            self.facts.sections.insert(id, SectionFacts { key: SectionKey::named(name), kind: facts.kind, entry_size });
        }
    }

    /// Carries over the group of an output section's first input, and the section that it describes.
    fn tie(&mut self, output: &OutputSection, id: SectionId) {
        let Some(first) = self.proper_inputs(output).next() else { return };
        let object = self.program.object(first.object);
        let Some((old, new)) = section_facts(object, first.section).zip(self.facts.sections.get_mut(&id)) else {
            return;
        };
        if let Some(group) = old.key.group.filter(|_| self.keeps_groups) {
            let signature = self.object.names.intern(object.names.bytes(group.signature));
            new.key.group = Some(Group { signature, ..group });
        }
        new.key.is_retained = self.object.sections[id].header.attributes & wes_elf::SHF_GNU_RETAIN != 0;
        match linked_section(object, first.section)
            .and_then(|section| self.places.get(&SectionRef { section, ..first }))
        {
            Some(&(section, _)) => new.key.linked_to = Some(Expr { term: Term::Section(section), addend: 0 }),
            None => self.object.sections[id].header.attributes &= !SHF_LINK_ORDER,
        }
    }

    /// An expression of an input object that names no symbol, in the new object's terms. `None` if its section is left out.
    fn moved(&self, object: ObjectId, expr: Expr) -> Option<Expr> {
        let Term::Section(section) = expr.term else { return Some(expr) };
        let &(section, offset) = self.places.get(&SectionRef { object, section })?;
        Some(Expr { term: Term::Section(section), addend: expr.addend.wrapping_add(offset) })
    }

    /// Copies a symbol that its object defines, unless its section is left out.
    fn copy_symbol(&mut self, object: ObjectId, id: SymbolId) -> Option<SymbolId> {
        let source = self.program.object(object);
        let old = &source.symbols[id];
        let Definition::Expr(expr) = old.definition else { return None };
        let expr = self.moved(object, expr)?;
        let new = self.add_symbol(source.names.bytes(old.name), old.binding, old.attributes);
        let symbol = &mut self.object.symbols[new];
        symbol.definition = Definition::Expr(expr);
        symbol.section = if let Term::Section(section) = expr.term { Some(section) } else { None };
        self.facts
            .sizes
            .extend(source.annex::<Facts>().and_then(|facts| facts.sizes.get(&id)).map(|&size| (new, size)));
        Some(new)
    }

    fn add_symbol(&mut self, name: &[u8], binding: Binding, attributes: u32) -> SymbolId {
        let id = self.object.symbols.add_version(ScopeId::GLOBAL, self.object.names.intern(name), Span::NONE);
        self.object.symbols[id].binding = binding;
        self.object.symbols[id].attributes = attributes | NAMED;
        id
    }

    fn add_locals(&mut self, id: ObjectId) {
        let source = self.program.object(id);
        for &file in source.annex::<Facts>().iter().flat_map(|facts| &facts.files) {
            self.facts.files.push(self.object.names.intern(source.names.bytes(file)));
        }
        for (symbol, _) in source.symbols.all.entries().filter(|(_, symbol)| symbol.binding == Binding::Local) {
            let copy = self.copy_symbol(id, symbol);
            self.locals.extend(copy.map(|copy| ((id, symbol), copy)));
        }
    }

    fn add_global(&mut self, id: GlobalId) {
        let global = &self.program.globals[id];
        let name = self.program.names.bytes(global.name);
        self.globals[id] = match global.definer {
            Definer::Object(object, symbol) => self.copy_symbol(object, symbol),
            Definer::Common { size, align } => {
                let symbol = self.add_symbol(name, Binding::Global, wes_elf::STT_OBJECT);
                self.object.symbols[symbol].definition = Definition::Common { size, align };
                Some(symbol)
            }
            Definer::Nothing | Definer::Placement => {
                Some(self.add_symbol(name, if global.is_required { Binding::Global } else { Binding::Weak }, 0))
            }
        };
    }

    fn target(&self, object: ObjectId, expr: Expr) -> Option<Expr> {
        let Term::Symbol(old) = expr.term else { return self.moved(object, expr) };
        let new = match self.program.objects[object].globals[old] {
            Some(global) => self.globals[global]?,
            None => *self.locals.get(&(object, old))?,
        };
        Some(Expr { term: Term::Symbol(new), ..expr })
    }

    fn add_relocations(&mut self, at: SectionRef) -> Fallible<(), Place> {
        let (section, start) = self.places[&at];
        for old in &self.program.section(at).relocations {
            let Some(expr) = self.target(at.object, old.expr) else {
                // Debug information may describe what has been left out.
                if !self.program.has_flag(at, SHF_ALLOC) {
                    continue;
                }
                let message = format!("{} refers to a section that is discarded", describe(self.program, at));
                return Err(error(None, message).help("keep that section, or discard this one too"));
            };
            let field = self.program.object(at.object).fields[old.field];
            let known = self.object.fields.iter().position(|known| *known == field).map(FieldId::from_index);
            let field = known.unwrap_or_else(|| self.object.fields.push(field));
            // The addend of a symbol is the one that the field has held all along.
            let rule = if matches!(expr.term, Term::Symbol(_)) { RangeRule::Truncate } else { old.rule };
            let fixup = Fixup { expr, span: Span::NONE, offset: old.offset + start as u32, field, rule };
            self.object.sections[section].relocations.push(fixup);
        }
        Ok(())
    }
}
