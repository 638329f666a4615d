//! Keeping one copy of equal strings and constants. Each stays in the first section that has it, and a string that is
//! the tail of another is found there.

use hashbrown::{HashMap, HashSet};
use wes_core::{Definition, Expr, Id, IdVec, Node, Object, SectionId, SectionKind, Term, parallel};
use wes_elf::{SHF_ALLOC, SHF_MERGE, SHF_STRINGS};

use super::script::Script;
use super::section_facts;
use crate::linker::{ObjectId, Program, SectionRef};

const DEBUG_STRINGS: [&[u8]; 2] = [b".debug_str", b".debug_line_str"];

/// What sections must share to be merged.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct MergeKey {
    output: usize,
    has_strings: bool,
    /// They are part of the image, where each byte must be where GNU ld puts it.
    is_allocated: bool,
    /// They are strings of debug information, which nothing reads but through a relocation.
    is_reached_by_name: bool,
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
    length: u32,
    section: SectionRef,
    to: u32,
}

/// A section after merging.
struct Merged {
    old_size: usize,
    unit: usize,
    bytes: Vec<u8>,
    /// The old offsets, in order, and what has become of the bytes at each. Searching the first alone is quicker.
    starts: Vec<u32>,
    moves: Vec<Move>,
}

/// For a section that is marked for merging. `None` if it cannot be merged all the same.
fn merge_key(program: &Program, at: SectionRef, output: usize) -> Option<MergeKey> {
    let section = program.section(at);
    if !section.header.kind.has_bytes() {
        return None;
    }
    let flags = section.header.attributes;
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
    let is_allocated = flags & SHF_ALLOC != 0;
    let is_reached_by_name =
        has_strings && unit == 1 && !is_allocated && DEBUG_STRINGS.contains(&program.section_name(at));
    Some(MergeKey { output, has_strings, is_allocated, is_reached_by_name, unit, align })
}

/// The strings of a section that its object refers to. With `-g3`, nearly all others belong to duplicates.
fn referenced_strings(program: &Program, at: SectionRef) -> Vec<Element> {
    let object = program.object(at.object);
    let bytes = &object.sections[at.section].bytes;
    let definitions = object.symbols.all.iter().filter_map(|symbol| match symbol.definition {
        Definition::Expr(expr) => Some(expr),
        _ => None,
    });
    let aliases =
        object.exprs.nodes.iter().filter_map(|node| if let Node::Alias(expr) = node { Some(*expr) } else { None });
    let relocations = object.sections.iter().flat_map(|section| &section.relocations).map(|relocation| relocation.expr);
    let inward = definitions.chain(aliases).chain(relocations).filter(|expr| expr.term == Term::Section(at.section));
    let mut starts: Vec<usize> = inward.filter_map(|expr| usize::try_from(expr.addend).ok()).collect();
    starts.sort_unstable();
    let mut elements = Vec::new();
    let mut end = 0;
    for start in starts {
        if start >= end
            && let Some(last) = bytes.get(start..).and_then(|rest| memchr::memchr(0, rest))
        {
            elements.push(Element { start, length: last + 1, align: 1 });
            end = start + last + 1;
        }
    }
    elements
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
    let elements: Vec<_> = if key.is_reached_by_name {
        program.map_if_large(sections.to_vec(), |at| referenced_strings(program, at))
    } else {
        sections.iter().map(|&at| split(&program.section(at).bytes, key)).collect()
    };
    let count = elements.iter().map(Vec::len).sum();
    let mut entries = Vec::<Entry>::new();
    let mut known = HashMap::with_capacity(elements.iter().map(Vec::len).max().unwrap_or(0));
    let mut occurrences = Vec::with_capacity(count);
    for (section, (&at, elements)) in sections.iter().zip(elements).enumerate() {
        let whole = &program.section(at).bytes;
        for Element { start, length, align } in elements {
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
        starts: Vec::new(),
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
        merged[section].starts.push(from as u32);
        merged[section].moves.push(Move { length: length as u32, section: sections[host.section], to: to as u32 });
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
        let index = self.starts.partition_point(|&start| start as usize <= offset).checked_sub(1)?;
        let Move { length, section, to } = self.moves[index];
        let within = offset as u32 - self.starts[index];
        // A reference into the padding behind a string goes to the zero that ends it.
        let within = if within < length { within } else { length - self.unit as u32 };
        Some((section, i64::from(to) + i64::from(within)))
    }
}

/// Makes an object's references follow what they point to. Returns the sections of other objects that now hold some of
/// its strings. The references expect a stand-in for each, behind the object's own sections.
fn follow(id: ObjectId, object: &mut Object, merged: &[(SectionId, Merged)]) -> Vec<SectionRef> {
    let first = object.sections.len();
    let mut foreign = Vec::new();
    let mut known = HashMap::new();
    let mut by_section = vec![None; first];
    for (section, merged) in merged {
        by_section[section.index()] = Some(merged);
    }
    let mut update = |expr: &mut Expr| {
        let Term::Section(section) = expr.term else { return None };
        let (home, addend) = by_section[section.index()]?.find(expr.addend, SectionRef { object: id, section })?;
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
    foreign
}

fn replace_contents(object: &mut Object, merged: Vec<(SectionId, Merged)>) {
    // A listing cannot show bytes that have moved.
    if !object.lines.is_empty() {
        let has_moved = |(section, merged): &&(SectionId, Merged)| merged.bytes != object.sections[*section].bytes;
        let moved: HashSet<_> = merged.iter().filter(has_moved).map(|&(section, _)| section).collect();
        for line in object.lines.iter_mut().filter(|line| moved.contains(&line.section)) {
            line.bytes = 0..0;
        }
    }
    for (section, Merged { bytes, .. }) in merged {
        let section = &mut object.sections[section];
        if bytes.is_empty() {
            section.header.align = 1;
        }
        section.size = bytes.len() as u32;
        section.bytes = bytes;
        section.gaps = Vec::new();
        section.padding = Vec::new();
    }
}

pub fn merge(script: &Script, program: &mut Program) {
    let mut mergeable = Vec::new();
    for rule in &script.rules {
        let marked = parallel::filter(&rule.sections, |at| program.has_flag(at, SHF_MERGE));
        mergeable.extend(marked.into_iter().filter_map(|at| Some((merge_key(program, at, rule.output)?, at))));
    }
    mergeable.sort_unstable();
    let mut by_object: IdVec<ObjectId, Vec<_>> = program.objects.iter().map(|_| Vec::new()).collect();
    for group in mergeable.chunk_by(|left, right| left.0 == right.0) {
        let sections: Vec<_> = group.iter().map(|&(_, at)| at).collect();
        for (at, merged) in sections.iter().zip(merge_group(program, group[0].0, &sections)) {
            by_object[at.object].push((at.section, merged));
        }
    }
    let foreign = program.edit_objects(|id, object| match &by_object[id][..] {
        [] => Vec::new(),
        merged => follow(id, object, merged),
    });
    for (id, foreign) in program.objects.ids().zip(foreign) {
        replace_contents(&mut program.objects[id].object, std::mem::take(&mut by_object[id]));
        for home in foreign {
            let stand_in = program.add_section(id, b"", SectionKind::Offsets, 0);
            program.stand_in(stand_in, home);
        }
    }
}
