//! Keeping one copy of equal strings and constants. Each stays in the first section that has it, and a string that is
//! the tail of another is found there.

use hashbrown::{HashMap, HashSet};
use wes_core::{Definition, Expr, Node, SectionId, SectionKind, Term};
use wes_elf::{SHF_ALLOC, SHF_MERGE, SHF_STRINGS};

use super::script::Script;
use super::section_facts;
use crate::linker::{ObjectId, Program, SectionRef};

/// What sections must share to be merged.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct MergeKey {
    output: usize,
    has_strings: bool,
    /// They are part of the image, where each byte must be where GNU ld puts it.
    is_allocated: bool,
    /// The size of a constant, or of a character.
    unit: usize,
    align: usize,
}

/// Where a string or a constant is in its input section.
struct Element {
    start: usize,
    length: usize,
    align: usize,
}

/// A distinct string or constant.
struct Entry<'a> {
    bytes: &'a [u8],
    align: usize,
    /// An index into the sections that are merged.
    section: usize,
    offset: usize,
    /// It is the end of this other entry.
    host: Option<usize>,
}

/// Where some bytes of a section have gone.
struct Move {
    from: usize,
    length: usize,
    section: SectionRef,
    to: usize,
}

/// A section after merging.
struct Merged {
    old_size: usize,
    unit: usize,
    bytes: Vec<u8>,
    moves: Vec<Move>,
}

/// `None` for a section that cannot be merged.
fn merge_key(program: &Program, at: SectionRef, output: usize) -> Option<MergeKey> {
    let section = program.section(at);
    let flags = section.header.attributes;
    if flags & SHF_MERGE == 0 || !section.header.kind.has_bytes() {
        return None;
    }
    let unit = section_facts(program.object(at.object), at.section)?.entry_size as usize;
    let align = section.header.align as usize;
    let has_strings = flags & SHF_STRINGS != 0;
    let last = section.bytes.rchunks_exact(unit.max(1)).next()?;
    let is_regular = section.bytes.len().is_multiple_of(unit)
        && (unit.is_multiple_of(align) || has_strings && unit.is_power_of_two())
        && (!has_strings || last.iter().all(|&byte| byte == 0));
    if !is_regular || !section.relocations.is_empty() {
        return None;
    }
    Some(MergeKey { output, has_strings, is_allocated: flags & SHF_ALLOC != 0, unit, align })
}

/// The strings or constants of a section. Zeros that pad a string are left out, but for one empty string.
fn split(bytes: &[u8], MergeKey { has_strings, unit, align, .. }: MergeKey) -> Vec<Element> {
    let mut elements = Vec::new();
    let mut start = 0;
    let mut has_empty_string = false;
    for (index, character) in bytes.chunks(unit).enumerate() {
        let end = (index + 1) * unit;
        if !has_strings {
            elements.push(Element { start, length: unit, align: 1 });
            start = end;
        } else if character.iter().all(|&byte| byte == 0) {
            let is_padding = end - start == unit && start > 0;
            let counts_as_empty_string = is_padding && start % align == 0 && !has_empty_string;
            has_empty_string |= counts_as_empty_string;
            if !is_padding || counts_as_empty_string {
                // A string keeps whatever alignment it happens to have, up to that of its section.
                elements.push(Element { start, length: end - start, align: 1 << (start | align).trailing_zeros() });
            }
            start = end;
        }
    }
    elements
}

/// Finds the strings that are the ends of others. Sorted by their bytes backwards, each comes just before its host.
fn share_tails(entries: &mut [Entry], key: MergeKey) {
    let mut order: Vec<usize> = (0..entries.len()).filter(|&index| entries[index].host.is_none()).collect();
    let align = order.first().map_or(1, |&first| entries[first].align);
    let period = if order.iter().all(|&index| entries[index].align == align) { align } else { 1 };
    order.sort_by(|&left, &right| {
        let [left, right] = [left, right].map(|index| entries[index].bytes);
        let phase = |bytes: &[u8]| (bytes.len() - key.unit) % period;
        phase(left).cmp(&phase(right)).then_with(|| left.iter().rev().cmp(right.iter().rev()))
    });
    let Some(mut host) = order.pop() else { return };
    for index in order.into_iter().rev() {
        let long = &entries[host];
        let short = &entries[index];
        let is_tail = long.bytes.ends_with(short.bytes)
            && long.align >= short.align
            && (long.bytes.len() - short.bytes.len()).is_multiple_of(short.align);
        if is_tail {
            entries[index].host = Some(host);
        } else {
            host = index;
        }
    }
}

/// A place at which an input section has an entry.
struct Occurrence {
    section: usize,
    from: usize,
    entry: usize,
}

fn distinct_entries<'a>(
    program: &'a Program,
    key: MergeKey,
    sections: &[SectionRef],
) -> (Vec<Entry<'a>>, Vec<Occurrence>) {
    let mut entries = Vec::<Entry>::new();
    let mut known = HashMap::new();
    let mut occurrences = Vec::new();
    for (section, &at) in sections.iter().enumerate() {
        let whole = &program.section(at).bytes;
        for Element { start, length, align } in split(whole, key) {
            let bytes = &whole[start..start + length];
            let next = entries.len();
            let index = known.entry(bytes).or_insert(next);
            if *index != next && entries[*index].align < align {
                // The copy with the stricter alignment takes over.
                entries[*index].host = Some(next);
                *index = next;
            }
            if *index == next {
                // With all debug strings in one section, an object needs only one stand-in for them.
                let home = if key.is_allocated { section } else { 0 };
                entries.push(Entry { bytes, align, section: home, offset: 0, host: None });
            }
            occurrences.push(Occurrence { section, from: start, entry: *index });
        }
    }
    (entries, occurrences)
}

fn merge_group(program: &Program, key: MergeKey, sections: &[SectionRef]) -> Vec<Merged> {
    let (mut entries, occurrences) = distinct_entries(program, key, sections);
    // In debug information, the few bytes that shared tails save are not worth the sorting.
    if key.has_strings && key.is_allocated {
        share_tails(&mut entries, key);
    }
    let empty = |&at: &SectionRef| Merged {
        old_size: program.section(at).bytes.len(),
        unit: key.unit,
        bytes: Vec::new(),
        moves: Vec::new(),
    };
    let mut merged: Vec<_> = sections.iter().map(empty).collect();
    for entry in entries.iter_mut().filter(|entry| entry.host.is_none()) {
        let bytes = &mut merged[entry.section].bytes;
        entry.offset = bytes.len().next_multiple_of(entry.align);
        bytes.resize(entry.offset, 0);
        bytes.extend_from_slice(entry.bytes);
    }
    if let Some(last) = entries.last()
        && merged.iter().all(|section| section.old_size % key.align == 0)
    {
        let bytes = &mut merged[last.section].bytes;
        bytes.resize(bytes.len().next_multiple_of(key.align), 0);
    }
    for Occurrence { section, from, entry: index } in occurrences {
        let mut host = &entries[index];
        while let Some(outer) = host.host {
            host = &entries[outer];
        }
        let length = entries[index].bytes.len();
        let to = host.offset + host.bytes.len() - length;
        merged[section].moves.push(Move { from, length, section: sections[host.section], to });
    }
    merged
}

impl Merged {
    /// Where the byte at `offset` is now, if it has moved.
    fn find(&self, offset: i64, section: SectionRef) -> Option<(SectionRef, i64)> {
        let offset = usize::try_from(offset).ok()?;
        if offset >= self.old_size {
            return Some((section, (offset - self.old_size + self.bytes.len()) as i64));
        }
        let entry = self.moves[..self.moves.partition_point(|entry| entry.from <= offset)].last()?;
        let within = offset - entry.from;
        // A reference into the padding behind a string goes to the zero that ends it.
        let within = if within < entry.length { within } else { entry.length - self.unit };
        Some((entry.section, (entry.to + within) as i64))
    }
}

/// Makes an object's references follow what they point to.
fn follow(program: &mut Program, id: ObjectId, merged: &HashMap<SectionId, Merged>) {
    let object = &mut program.objects[id].object;
    let first = object.sections.len();
    // The sections of other objects that now hold some of these strings. Each gets a stand-in in this object.
    let mut foreign = Vec::new();
    let mut known = HashMap::new();
    let is_merged: Vec<bool> = object.sections.ids().map(|section| merged.contains_key(&section)).collect();
    let mut update = |expr: &mut Expr| {
        let Term::Section(section) = expr.term else { return None };
        if !is_merged[section.0 as usize] {
            return None;
        }
        let (home, addend) = merged[&section].find(expr.addend, SectionRef { object: id, section })?;
        let mut stand_in = || {
            foreign.push(home);
            SectionId((first + foreign.len() - 1) as u32)
        };
        let section = if home.object == id { home.section } else { *known.entry(home).or_insert_with(&mut stand_in) };
        *expr = Expr { term: Term::Section(section), addend };
        Some(section)
    };
    for symbol in object.symbols.all.iter_mut() {
        if let Definition::Expr(expr) = &mut symbol.definition {
            symbol.section = update(expr).or(symbol.section);
        }
    }
    for node in object.exprs.nodes.iter_mut() {
        if let Node::Alias(expr) = node {
            update(expr);
        }
    }
    for relocation in object.sections.iter_mut().flat_map(|section| &mut section.relocations) {
        update(&mut relocation.expr);
    }
    for home in foreign {
        let stand_in = program.add_section(id, b"", SectionKind::Offsets, 0);
        program.stand_in(stand_in, home);
    }
}

pub fn merge(script: &Script, program: &mut Program) {
    let taken = script.rules.iter().flat_map(|rule| rule.sections.iter().map(|&at| (at, rule.output)));
    let mut mergeable: Vec<_> = taken.filter_map(|(at, output)| Some((merge_key(program, at, output)?, at))).collect();
    mergeable.sort_unstable();
    let mut by_object = std::collections::BTreeMap::<_, HashMap<_, _>>::new();
    for group in mergeable.chunk_by(|left, right| left.0 == right.0) {
        let sections: Vec<_> = group.iter().map(|&(_, at)| at).collect();
        for (at, merged) in sections.iter().zip(merge_group(program, group[0].0, &sections)) {
            by_object.entry(at.object).or_default().insert(at.section, merged);
        }
    }
    for (id, merged) in by_object {
        follow(program, id, &merged);
        let object = &mut program.objects[id].object;
        // A listing cannot show bytes that have moved.
        let has_moved =
            |section| merged.get(&section).is_some_and(|merged| merged.bytes != object.sections[section].bytes);
        let moved: HashSet<_> = merged.keys().copied().filter(|&section| has_moved(section)).collect();
        for line in object.lines.iter_mut().filter(|line| moved.contains(&line.section)) {
            line.bytes = 0..0;
        }
        for (section, Merged { bytes, .. }) in merged {
            let section_now = &mut object.sections[section];
            if bytes.is_empty() {
                section_now.header.align = 1;
            }
            section_now.size = bytes.len() as u32;
            section_now.bytes = bytes;
            section_now.gaps = Vec::new();
            section_now.padding = Vec::new();
        }
    }
}
