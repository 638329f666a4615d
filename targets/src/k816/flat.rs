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

/// A section whose address is left to the link.
struct Floating {
    at: SectionRef,
    is_reserved: bool,
    /// Its segment's place in the order of first mention.
    rank: usize,
}

/// Gives the section of each part its K816 segment's name and any address, and records their order for [`arrange`].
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

/// The sections of an object in the order of their placement. Another syntax's empty ones have no place.
fn ordered_sections(object: &Object) -> Vec<SectionId> {
    match object.annex::<Plan>() {
        Some(Plan(order)) => order.clone(),
        None => object.sections.ids().filter(|&id| object.sections[id].size > 0).collect(),
    }
}

/// In the order of their placement. Those with no contents come last, so that they are not in the image.
fn floating_sections(program: &Program) -> Vec<Floating> {
    let mut ranks = HashMap::from([(b"CODE".to_vec(), 0)]);
    let mut floating = Vec::new();
    for (object, linked) in program.objects.entries() {
        for section in ordered_sections(&linked.object) {
            let header = &linked.object.sections[section].header;
            let takes_memory = matches!(header.kind, SectionKind::Contents | SectionKind::Reserved);
            if header.origin == Origin::Floating && takes_memory {
                let at = SectionRef { object, section };
                let next_rank = ranks.len();
                let rank = *ranks.entry(program.section_name(at).to_vec()).or_insert(next_rank);
                floating.push(Floating { at, is_reserved: header.kind == SectionKind::Reserved, rank });
            }
        }
    }
    floating.sort_by_key(|section| (section.is_reserved, section.rank));
    floating
}

/// Gives every floating section its address, if any object is from K816.
pub fn arrange(program: &mut Program, origin: i64) {
    if program.objects.iter().all(|linked| linked.object.annex::<Plan>().is_none()) {
        return;
    }
    let mut next = origin;
    let mut previous = None::<SectionRef>;
    for Floating { at, .. } in floating_sections(program) {
        let alignment = i64::from(program.section(at).header.align.max(1));
        let padding = next.wrapping_neg().rem_euclid(alignment);
        // Padding is part of the image, even at its start. There, the empty section before it holds it.
        if next == origin
            && padding > 0
            && let Some(first) = previous
        {
            let section = &mut program.objects[first.object].object.sections[first.section];
            section.size = padding as u32;
            section.bytes = vec![0; padding as usize];
            section.gaps.push(0..section.size);
        }
        program.objects[at.object].object.sections[at.section].header.origin = Origin::At(next + padding);
        next += padding + program.section_size(at);
        previous = Some(at);
    }
}
