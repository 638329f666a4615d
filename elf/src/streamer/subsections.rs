//! Subsections: numbered parts of a section, which are written in any order and end up in the order of their numbers.
//!
//! Each but number 0 is a section of its own that starts where the one before it ends, until the object is made.

use std::collections::{BTreeMap, HashMap};

use wes_core::{
    Assembler, Definition, Expr, Node, Object, ObjectSection, Origin, SectionHeader, SectionId, SectionKind, Term,
};

use crate::{ElfSections, Facts};

#[derive(Default)]
pub struct Subsections {
    by_number: BTreeMap<(SectionId, u32), SectionId>,
    owners: HashMap<SectionId, SectionId>,
}

impl Subsections {
    /// Finds or adds a part of the section that `part` is, or belongs to.
    pub fn find(&mut self, asm: &mut Assembler, part: SectionId, number: u32) -> SectionId {
        let owner = self.owners.get(&part).copied().unwrap_or(part);
        if number == 0 {
            return owner;
        }
        *self.by_number.entry((owner, number)).or_insert_with(|| {
            let part = asm.add_section(SectionHeader { origin: Origin::After(owner), ..asm.header(owner).clone() });
            let facts = asm.elf().sections.get(&owner).copied();
            asm.elf().sections.extend(facts.map(|facts| (part, facts)));
            self.owners.insert(part, owner);
            part
        })
    }

    /// Puts the parts in order, and gives each section with its last part.
    pub fn chain(&self, asm: &mut Assembler) -> BTreeMap<SectionId, SectionId> {
        let owners = asm.section_ids().filter(|id| !self.owners.contains_key(id));
        let mut last: BTreeMap<SectionId, SectionId> = owners.map(|id| (id, id)).collect();
        for (&(owner, _), &part) in &self.by_number {
            asm.header_mut(part).origin = Origin::After(last.insert(owner, part).unwrap_or(owner));
            asm.header_mut(owner).align = asm.header(owner).align.max(asm.header(part).align);
        }
        last
    }

    /// Moves each part into its section. What stays behind is empty, and is no part of any output.
    pub fn merge(&self, object: &mut Object) {
        let mut places = HashMap::new();
        for (&(owner, _), &part) in &self.by_number {
            let header = SectionHeader {
                kind: SectionKind::Offsets,
                origin: Origin::At(0),
                ..object.sections[part].header.clone()
            };
            let mut moved = std::mem::replace(&mut object.sections[part], ObjectSection::new(header));
            let whole = &mut object.sections[owner];
            places.insert(part, (owner, whole.size));
            for relocation in &mut moved.relocations {
                relocation.offset += whole.size;
            }
            whole.relocations.append(&mut moved.relocations);
            whole.bytes.append(&mut moved.bytes);
            whole.size = whole.size.saturating_add(moved.size);
        }
        if !places.is_empty() {
            follow_moves(object, &places);
        }
    }
}

/// `places` has, for each part that has moved, its section and its offset there.
fn follow_moves(object: &mut Object, places: &HashMap<SectionId, (SectionId, u32)>) {
    let follow = |expr: &mut Expr| {
        if let Term::Section(part) = expr.term
            && let Some(&(owner, offset)) = places.get(&part)
        {
            *expr = Expr { term: Term::Section(owner), ..expr.plus(offset.into()) };
        }
    };
    for symbol in object.symbols.all.iter_mut() {
        symbol.section = symbol.section.map(|part| places.get(&part).map_or(part, |&(owner, _)| owner));
        if let Definition::Expr(expr) = &mut symbol.definition {
            follow(expr);
        }
    }
    for node in object.exprs.nodes.iter_mut() {
        if let Node::Binary(_, left, right, _) = node {
            follow(left);
            follow(right);
        }
    }
    for relocation in object.sections.iter_mut().flat_map(|section| &mut section.relocations) {
        follow(&mut relocation.expr);
    }
    for line in &mut object.lines {
        if let Some(&(owner, offset)) = places.get(&line.section) {
            line.section = owner;
            line.bytes = line.bytes.start.saturating_add(offset)..line.bytes.end.saturating_add(offset);
        }
    }
    for facts in object.annexes.iter_mut().filter_map(|annex| annex.downcast_mut::<Facts>()) {
        for linked_to in facts.sections.values_mut().filter_map(|section| section.key.linked_to.as_mut()) {
            follow(linked_to);
        }
    }
}
