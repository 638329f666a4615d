//! Where K816's segments go in a link with no configuration.
//!
//! `CODE` starts at the origin, and the others follow with no gaps, in order of first mention. A block with an address
//! of its own is no part of that sequence.

use std::collections::HashMap;

use wes_core::{Object, Origin, SectionId, SectionKind};
use wes_k816::SegmentPart;
use wes_link::linker::{Program, SectionRef};

/// An object's sections in the order of their placement.
struct Plan(Vec<SectionId>);

pub fn plan(object: &mut Object, parts: Vec<SegmentPart>) {
    let by_name: HashMap<_, _> = object.sections.entries().map(|(id, section)| (section.header.name, id)).collect();
    let mut order = Vec::new();
    for part in parts {
        let Some(&id) = object.names.find(part.name.as_bytes()).and_then(|name| by_name.get(&name)) else { continue };
        let header = &mut object.sections[id].header;
        header.name = object.names.intern(part.segment.as_bytes());
        header.origin = part.address.map_or(Origin::Floating, |address| Origin::At(address.into()));
        // ca65's `BSS` is left out of the image, but K816's is a segment like any other.
        if part.segment == "BSS" {
            header.attributes = 0;
        }
        order.push(id);
    }
    object.annexes.push(Box::new(Plan(order)));
}

/// Gives every floating section its address, if any object is from K816.
pub fn arrange(program: &mut Program, origin: i64) {
    if program.objects.iter().all(|linked| linked.object.annex::<Plan>().is_none()) {
        return;
    }
    let mut ranks = HashMap::from([(b"CODE".to_vec(), 0)]);
    let mut floating = Vec::new();
    for (object, linked) in program.objects.entries() {
        let sections = &linked.object.sections;
        let in_use = || sections.ids().filter(|&id| sections[id].size > 0).collect();
        for section in linked.object.annex::<Plan>().map_or_else(in_use, |plan| plan.0.clone()) {
            let at = SectionRef { object, section };
            let header = &sections[section].header;
            let new = ranks.len();
            if header.origin == Origin::Floating && matches!(header.kind, SectionKind::Contents | SectionKind::Reserved)
            {
                floating.push((
                    header.kind == SectionKind::Reserved,
                    *ranks.entry(program.section_name(at).to_vec()).or_insert(new),
                    at,
                ));
            }
        }
    }
    floating.sort_by_key(|&(is_reserved, rank, _)| (is_reserved, rank));
    let mut next = origin;
    let mut previous = None::<SectionRef>;
    for (_, _, at) in floating {
        let padding = next.wrapping_neg().rem_euclid(program.section(at).header.align.max(1).into());
        // Padding is part of the image, even at its start.
        if let Some(first) = previous.filter(|_| next == origin && padding > 0) {
            let section = &mut program.objects[first.object].object.sections[first.section];
            section.size = padding as u32;
            section.bytes = vec![0; padding as usize];
            section.gaps.push(0..section.size);
        }
        program.objects[at.object].object.sections[at.section].header.origin = Origin::At(next + padding);
        next = next + padding + program.section_size(at);
        previous = Some(at);
    }
}
