//! Keeping one copy of equal strings and constants. Each stays in the first section that has it, and a string that is
//! the tail of another is found there.

use hashbrown::{HashMap, HashSet};
use wes_core::{Definition, Expr, Node, SectionId, SectionKind, Term};
use wes_elf::{Facts, SHF_ALLOC, SHF_MERGE, SHF_STRINGS};

use super::script::Script;
use crate::linker::{ObjectId, Program, SectionRef};

/// What sections must share to be merged.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Shape {
    output: usize,
    has_strings: bool,
    unit: usize,
    align: usize,
}

struct Entry<'a> {
    bytes: &'a [u8],
    align: usize,
    /// Among the sections that are merged.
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

struct Merged {
    old_size: usize,
    unit: usize,
    bytes: Vec<u8>,
    moves: Vec<Move>,
}

fn shape(program: &Program, at: SectionRef, output: usize) -> Option<Shape> {
    let section = program.section(at);
    let flags = section.header.attributes;
    if flags & (SHF_MERGE | SHF_ALLOC) != SHF_MERGE | SHF_ALLOC || section.header.kind != SectionKind::Contents {
        return None;
    }
    let unit = program.objects[at.object].object.annex::<Facts>()?.sections.get(&at.section)?.entry_size as usize;
    let align = section.header.align as usize;
    let has_strings = flags & SHF_STRINGS != 0;
    let last = section.bytes.rchunks_exact(unit.max(1)).next()?;
    let is_regular = section.bytes.len().is_multiple_of(unit)
        && (unit.is_multiple_of(align) || has_strings && unit.is_power_of_two())
        && (!has_strings || last.iter().all(|&byte| byte == 0));
    (is_regular && section.relocations.is_empty()).then_some(Shape { output, has_strings, unit, align })
}

/// The offset, the length and the alignment of each entry. Zeros that pad a string are none, but for one empty string.
fn split(bytes: &[u8], Shape { has_strings, unit, align, .. }: Shape) -> Vec<(usize, usize, usize)> {
    let mut entries = Vec::new();
    let mut start = 0;
    let mut has_empty = false;
    for (index, own) in bytes.chunks(unit).enumerate() {
        let end = (index + 1) * unit;
        if !has_strings {
            entries.push((start, unit, 1));
        } else if own.iter().any(|&byte| byte != 0) {
            continue;
        } else if end - start > unit || start == 0 || start % align == 0 && !std::mem::replace(&mut has_empty, true) {
            entries.push((start, end - start, 1 << (start | align).trailing_zeros()));
        }
        start = end;
    }
    entries
}

fn share_tails(entries: &mut [Entry], shape: Shape) {
    let mut order: Vec<usize> = (0..entries.len()).filter(|&index| entries[index].host.is_none()).collect();
    let align = order.first().map_or(1, |&first| entries[first].align);
    let period = if order.iter().all(|&index| entries[index].align == align) { align } else { 1 };
    order.sort_by(|&left, &right| {
        let [left, right] = [left, right].map(|index| entries[index].bytes);
        let phase = |bytes: &[u8]| (bytes.len() - shape.unit) % period;
        phase(left).cmp(&phase(right)).then_with(|| left.iter().rev().cmp(right.iter().rev()))
    });
    let Some(mut host) = order.pop() else { return };
    for index in order.into_iter().rev() {
        let long = &entries[host];
        let short = &entries[index];
        let is_tail = long.bytes.ends_with(short.bytes)
            && long.align >= short.align
            && (long.bytes.len() - short.bytes.len()) % short.align == 0;
        if is_tail { entries[index].host = Some(host) } else { host = index }
    }
}

fn merge_group(program: &Program, shape: Shape, sections: &[SectionRef]) -> Vec<Merged> {
    let mut entries = Vec::<Entry>::new();
    let mut known = HashMap::new();
    let mut uses = Vec::new();
    for (section, &at) in sections.iter().enumerate() {
        let whole = &program.section(at).bytes;
        for (start, length, align) in split(whole, shape) {
            let bytes = &whole[start..start + length];
            let next = entries.len();
            let index = known.entry(bytes).or_insert(next);
            if *index != next && entries[*index].align < align {
                entries[std::mem::replace(index, next)].host = Some(next);
            }
            if *index == next {
                entries.push(Entry { bytes, align, section, offset: 0, host: None });
            }
            uses.push((section, start, *index));
        }
    }
    if shape.has_strings {
        share_tails(&mut entries, shape);
    }
    let empty = |&at: &SectionRef| Merged {
        old_size: program.section(at).bytes.len(),
        unit: shape.unit,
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
    if let Some(last) = entries.last().filter(|_| merged.iter().all(|section| section.old_size % shape.align == 0)) {
        let bytes = &mut merged[last.section].bytes;
        bytes.resize(bytes.len().next_multiple_of(shape.align), 0);
    }
    for (section, from, index) in uses {
        let host = &entries[std::iter::successors(Some(index), |&index| entries[index].host).last().unwrap_or(index)];
        let length = entries[index].bytes.len();
        let to = host.offset + host.bytes.len() - length;
        merged[section].moves.push(Move { from, length, section: sections[host.section], to });
    }
    merged
}

impl Merged {
    /// Where the byte at `offset` is now, if it has moved.
    fn find(&self, offset: i64, own: SectionRef) -> Option<(SectionRef, i64)> {
        let offset = usize::try_from(offset).ok()?;
        if offset >= self.old_size {
            return Some((own, (offset - self.old_size + self.bytes.len()) as i64));
        }
        let entry = self.moves[..self.moves.partition_point(|entry| entry.from <= offset)].last()?;
        let within = offset - entry.from;
        Some((entry.section, (entry.to + if within < entry.length { within } else { entry.length - self.unit }) as i64))
    }
}

/// Makes an object's references follow what they point to.
fn follow(program: &mut Program, id: ObjectId, merged: &HashMap<SectionId, Merged>) {
    let object = &mut program.objects[id].object;
    let first = object.sections.len();
    let mut foreign = Vec::new();
    let mut known = HashMap::new();
    let is_merged: Vec<bool> = object.sections.ids().map(|section| merged.contains_key(&section)).collect();
    let mut update = |expr: &mut Expr| {
        let Term::Section(section) = expr.term else { return None };
        let own = is_merged[section.0 as usize].then(|| &merged[&section])?;
        let (home, addend) = own.find(expr.addend, SectionRef { object: id, section })?;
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
    let mut mergeable: Vec<_> = taken.filter_map(|(at, output)| Some((shape(program, at, output)?, at))).collect();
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
        let has_moved = |section| merged.get(&section).is_some_and(|it| it.bytes != object.sections[section].bytes);
        let moved: HashSet<_> = merged.keys().copied().filter(|&section| has_moved(section)).collect();
        object.lines.iter_mut().filter(|line| moved.contains(&line.section)).for_each(|line| line.bytes = 0..0);
        for (section, Merged { bytes, .. }) in merged {
            let own = &mut object.sections[section];
            if bytes.is_empty() {
                own.header.align = 1;
            }
            own.size = bytes.len() as u32;
            own.bytes = bytes;
            own.gaps = Vec::new();
            own.padding = Vec::new();
        }
    }
}
